"""Resolves user-supplied paths, and restricts where untrusted commands may write."""

import os
import unicodedata
from collections.abc import Collection
from pathlib import Path

from cogarch.commands.context import Context
from cogarch.common.files import append_record, replace_content, translate_write_errors
from cogarch.errors import CommandError

DATA_SUFFIXES = (".soar", ".agent", ".txt", ".log", ".out", ".csv", ".db", ".sqlite")
OVERWRITE_FLAGS = frozenset({"force", "append"})


def resolve_agent_path(context: Context, name: str) -> Path:
    """Resolve the path `name` against the agent's working directory."""
    return resolve_user_path(context.get_working_directory(), name)


def resolve_user_path(directory: Path, name: str) -> Path:
    """Resolve the path `name` against `directory`, accepting ~, backslashes and any letter case."""
    try:
        if (path := directory / os.path.expanduser(name)).exists():
            return path
        path = directory
        for part in Path(os.path.expanduser(name.replace("\\", "/"))).parts:
            path = find_directory_entry(path, part)
        return path
    except (OSError, ValueError) as error:
        raise CommandError(f"{name!r:.80} cannot be opened: {error!s:.80}") from None


def find_directory_entry(directory: Path, name: str) -> Path:
    """Return `directory / name`, matching `name` case-insensitively if it has no exact match."""
    if (directory / name).exists() or not directory.is_dir():
        return directory / name
    matching_entries = sorted(
        entry
        for entry in os.listdir(directory)
        if normalize_file_name(entry) == normalize_file_name(name)
    )
    if len(matching_entries) > 1:
        raise CommandError(
            f"{name} could be {' or '.join(matching_entries)}. Use the exact letter case."
        )
    return directory / (matching_entries[0] if matching_entries else name)


def normalize_file_name(name: str) -> str:
    """Case-fold `name` and normalize it to NFC: macOS stores NFD, and keyboards produce NFC."""
    return unicodedata.normalize("NFC", name).casefold()


def resolve_output_path(context: Context, name: str, flags: Collection[str] = ()) -> Path:
    """Return the output path for `name`, after checking that the command may write there.

    An untrusted command may only create a data file in the working directory, and `flags` may
    not allow overwriting. Call this before a handler's `yield`, and `require_writable_path` after.
    """
    file_name = name.replace("\\", "/").rpartition("/")[2]
    if not file_name or not file_name.isprintable():
        raise CommandError(f"{name!r:.80} is not a valid file name.")
    path = resolve_agent_path(context, name[: len(name) - len(file_name)]) / file_name
    if context.is_trusted:
        return path
    if forbidden_flags := OVERWRITE_FLAGS.intersection(flags):
        raise CommandError(
            f"A rule file or a rule cannot use --{min(forbidden_flags)}, because it is untrusted."
            " Type the command, or pass it to Agent.command."
        )
    try:
        parts = path.resolve().relative_to(Path.cwd().resolve()).parts
    except OSError, RuntimeError, ValueError:
        parts = ("..",)
    # ":" selects an NTFS alternate data stream.
    is_hidden = any(part.startswith(".") for part in parts) or ":" in file_name
    if is_hidden or not file_name.lower().endswith(DATA_SUFFIXES):
        raise CommandError(
            "A rule file or a rule can write only within the working directory, to a name that is"
            f" not hidden and ends in one of {' '.join(DATA_SUFFIXES)}, not to {name!r:.80}."
            " Type the command instead."
        )
    return path


def require_writable_path(path: Path, flags: Collection[str] = ()) -> None:
    """Raise CommandError if `path` exists and `flags` has neither "force" nor "append"."""
    if os.path.lexists(path) and OVERWRITE_FLAGS.isdisjoint(flags):
        raise CommandError(f"{path} exists. Choose another name, or add --force to replace it.")


def write_text(path: Path, text: str, flags: Collection[str] = ()) -> None:
    """Write all of `text` to `path` or none. An existing file requires "append" or "force"."""
    require_writable_path(path, flags)
    with translate_write_errors(path, CommandError):
        # A device or a pipe, such as /dev/stderr, has no content to replace.
        if "append" in flags or path.is_char_device() or path.is_fifo():
            append_record(path, text)
        else:
            replace_content(path, text)
