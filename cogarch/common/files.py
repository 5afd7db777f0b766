"""Validation and atomic writing of output files. No other module opens a file for writing."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import shutil

from cogarch.errors import CogarchError


class OutputError(CogarchError):
    """An output file cannot be written at the requested path."""


def expand_user_path(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~` in `path`.

    The shell does not expand it in `--out=~/a` or in Python code.
    """
    return Path(os.path.expanduser(path))


def check_writable(path: Path, overwrite: bool, input_paths: Iterable[str | Path] = ()) -> None:
    """Raise OutputError unless a regular file can be written at `path`.

    An existing file requires `overwrite`, and is rejected regardless if it is one of `input_paths`.
    Call this before computing the output, so that an invalid path fails early.
    """
    try:
        if path.exists() and any(
            os.path.exists(input_path) and path.samefile(input_path) for input_path in input_paths
        ):
            raise OutputError(f"{path} is an input of this command. Specify another path.")
        if path.is_dir():
            raise OutputError(f"{path} is a directory. Specify a file path.")
        if path.exists() and not path.is_file():
            raise OutputError(f"{path} is a device or a pipe. Specify a regular file.")
        if os.path.lexists(path) and not overwrite:
            raise OutputError(f"{path} exists. Specify another path, or --overwrite to replace it.")
        if path.exists() and not os.access(path, os.W_OK):
            raise OutputError(f"{path} cannot be written: it is read-only.")
        directory = next(parent for parent in path.resolve().parents if parent.exists())
    except OSError as error:
        raise OutputError(f"{path} cannot be written: {error.strerror}.") from None
    if not (directory.is_dir() and os.access(directory, os.W_OK)):
        raise OutputError(f"{path} cannot be written: {directory} is not a writable directory.")


@contextmanager
def translate_write_errors(
    path: Path, error_type: type[CogarchError] = OutputError
) -> Iterator[None]:
    """Convert an OSError in the `with` block to an `error_type` that names `path`."""
    try:
        yield
    except OSError as error:
        raise error_type(f"{path!s:.300} cannot be written: {error.strerror}.") from None


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield the path of an empty temporary file, then sync that file and rename it to `path`.

    Preserve the permissions of an existing file, and follow `path` if it is a symbolic link. If the
    `with` block raises, delete the temporary file and leave `path` unchanged.
    """
    target = path.resolve()
    # A rename ignores the type and the permissions of the file that it replaces.
    if is_replacement := os.path.lexists(target):
        if not target.is_file():
            raise OSError(errno.EINVAL, "it is not a regular file")
        if not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
    temporary_path = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        # A replacement is private until it is complete and has the original's permissions.
        temporary_path.touch(0o600 if is_replacement else 0o666, exist_ok=False)
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        if is_replacement:
            copy_permissions(target, temporary_path)
        temporary_path.replace(target)
    except BaseException:
        with suppress(OSError):
            temporary_path.unlink()
        raise


def copy_permissions(source: Path, destination: Path) -> None:
    """Give `destination` the mode and ACL of `source` and, if permitted, its owner and group."""
    status = source.stat()
    if os.name == "posix":
        for owner, group in (-1, status.st_gid), (status.st_uid, -1):
            with suppress(OSError):
                os.chown(destination, owner, group)
    shutil.copystat(source, destination)
    if destination.stat().st_gid != status.st_gid:
        # The new group gets no more access than other users had.
        destination.chmod(status.st_mode & ~0o070 | (status.st_mode & 0o007) << 3)
    os.utime(destination)  # `copystat` also copied the modification time.


def encode_content(content: str | bytes) -> bytes:
    """Return `content` as bytes. Text is encoded as UTF-8, with unpaired surrogates escaped."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def replace_content(path: Path, content: str | bytes) -> None:
    """Atomically create or replace `path` with `content`. Raise OSError on failure."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_content(content))


def append_record(path: Path, record: str | bytes, *, must_create: bool = False) -> None:
    """Append all of `record` to `path`, or leave the file as it was and raise OSError.

    A missing file is created. With `must_create`, an existing file is an error.
    """
    data = memoryview(encode_content(record))
    is_new = not path.exists()
    # Unbuffered, so that closing the file cannot write after the rollback.
    with path.open("xb" if must_create else "ab", buffering=0) as file:
        original_size = os.fstat(file.fileno()).st_size
        try:
            while data:
                data = data[file.write(data) :]
        except BaseException:
            with suppress(OSError):  # A device or a pipe cannot be truncated.
                file.truncate(original_size)
                if is_new:
                    path.resolve().unlink()
            raise


def write_file(path: str | os.PathLike[str], content: str | bytes, overwrite: bool = False) -> Path:
    """Write `content` to `path` atomically, creating parent directories. Return the expanded path.

    Replacing a file requires `overwrite`, and preserves its permissions and symbolic links to it.
    """
    path = expand_user_path(path)
    check_writable(path, overwrite)
    with translate_write_errors(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        replace_content(path, content)
    return path
