"""The saved-agent file format: a header line with the version, then zlib-compressed JSON."""

import json
import os
import re
import zlib
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from cogarch.common.files import replace_content
from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.errors import CogarchError, SavedAgentError
from cogarch.runtime.runtime import Runtime
from cogarch.saving.encoding import decode_snapshot, encode_node, encode_snapshot
from cogarch.saving.migrations import MIGRATIONS
from cogarch.saving.portable_paths import decode_path, encode_path
from cogarch.saving.snapshot import Snapshot, restore_snapshot

FORMAT_VERSION = 3
HEADER_PATTERN = re.compile(rb"cogarch agent (\d{1,9})\n")
MAX_DECOMPRESSED_SIZE = 1_000_000_000
CORRUPTION_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    AttributeError,
    RecursionError,
)


@pause_garbage_collection()
def serialize_snapshot(snapshot: Snapshot, directory: Path = Path()) -> bytes:
    """Return `snapshot` as the contents of a saved-agent file in `directory`."""
    encode = partial(encode_node, encode_file=cache(partial(encode_path, directory=directory)))
    text = json.dumps(encode_snapshot(snapshot), default=encode, separators=(",", ":"))
    return b"cogarch agent %d\n" % FORMAT_VERSION + zlib.compress(text.encode(), 3)


@pause_garbage_collection()
def deserialize_agent(runtime: Runtime, data: bytes, source_name: str) -> None:
    """Restore the saved agent `data` into `runtime`, which must be newly constructed.

    `source_name` is the path of the file, near which rule files are located, or a description.
    Raise SavedAgentError, naming it, if `data` is invalid or has a newer format.
    """
    header = HEADER_PATTERN.match(data)
    if not header:
        raise SavedAgentError(
            f"{source_name} is not a saved agent. Load a rule file with Agent(path)."
        )
    if int(header[1]) > FORMAT_VERSION:
        raise SavedAgentError(
            f"{source_name} has format {int(header[1])}, and this cogarch reads up to"
            f" {FORMAT_VERSION}. Upgrade cogarch."
        )
    decompressor = zlib.decompressobj()
    try:
        text = decompressor.decompress(data[header.end() :], MAX_DECOMPRESSED_SIZE)
        if len(text) == MAX_DECOMPRESSED_SIZE:
            raise ValueError(f"decompressed size exceeds {MAX_DECOMPRESSED_SIZE:,} bytes")
        if not decompressor.eof:
            raise ValueError("the data is truncated")
        document = json.loads(text)
        for version in range(int(header[1]), FORMAT_VERSION):
            MIGRATIONS[version](document)
        decode_file = cache(partial(decode_path, directory=Path(source_name).parent))
        restore_snapshot(runtime, decode_snapshot(document, decode_file))
    except (zlib.error, CogarchError, *CORRUPTION_ERRORS) as error:
        raise SavedAgentError(
            f"{source_name} is damaged ({error}). Use another copy of it."
        ) from error


def is_saved_agent(path: str | Path) -> bool:
    """Return whether `path` is a regular file that starts with the saved-agent header."""
    if os.path.isfile(path):  # Opening a named pipe would block until it has a writer.
        with suppress(OSError), open(path, "rb") as stream:
            return bool(HEADER_PATTERN.match(stream.read(32)))
    return False


def read_agent_file(path: Path) -> bytes:
    """Return at most MAX_DECOMPRESSED_SIZE bytes of `path`, or raise SavedAgentError."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_DECOMPRESSED_SIZE)
    except OSError as error:
        raise SavedAgentError(f"{path} cannot be read: {error.strerror}.") from error


def require_loadable(path: Path, data: bytes) -> None:
    """Raise SavedAgentError unless `data`, which is about to be written to `path`, loads."""
    try:
        deserialize_agent(Runtime(None, None), data, "The agent")
    except SavedAgentError as error:
        raise SavedAgentError(
            f"{path} was not written, because it could not be loaded again ({error.__cause__})."
            " Reset the agent and save it again, or save its rules to a .soar file."
        ) from error


def write_agent_file(path: Path, data: bytes, overwrite: bool) -> None:
    """Write `data` to `path` atomically, preserving the permissions of an existing file.

    Without `overwrite`, replace only a saved agent or an empty file.
    """
    require_loadable(path, data)
    try:
        if path.is_file() and not overwrite:
            with path.open("rb") as file:
                if (prefix := file.read(32)) and not HEADER_PATTERN.match(prefix):
                    raise SavedAgentError(
                        f"{path} exists, and is not a saved agent. Specify another path."
                    )
        replace_content(path, data)
    except OSError as error:
        raise SavedAgentError(f"{path} cannot be written: {error.strerror}.") from error
