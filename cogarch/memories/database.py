"""A memory's SQLite file: format identification, exclusive locking and atomic writes.

A memory operates on in-memory structures, reads its file once and writes only the changes.
A file therefore has one owner at a time: a second owner would operate on a stale copy.
"""

import gc
import os
import sqlite3
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
lazy import ctypes

from cogarch.common.files import replace_atomically
from cogarch.errors import CogarchError
from cogarch.language.model import Constant

SQLITE_MAGIC = b"SQLite format 3\0"
MEMORY_NAMES_BY_APPLICATION_ID = frozendict(
    {b"cgsm": "semantic memory", b"cgem": "episodic memory"}
)
SOAR_TABLE_PREFIXES = (b"smem_", b"epmem_")
CORRUPTION_ERRORS = (ValueError, TypeError, LookupError, OverflowError, RecursionError)
RECOVERY_HINT = (
    " The in-memory store is intact: set `path` to another file, or `database` to memory."
)

type Cell = int | float | str | bytes


class DatabaseError(CogarchError):
    """A memory's database file could not be opened, read or written."""


class DatabaseFormat(NamedTuple):
    """The identity and schema of one type of memory database."""

    # A key of MEMORY_NAMES_BY_APPLICATION_ID, stored as SQLite's application_id.
    application_id: bytes
    version: int  # Stored as SQLite's user_version.
    schema: str  # CREATE statements, each terminated by a semicolon.


_open_databases: weakref.WeakValueDictionary[tuple[int, int], Database] = (
    weakref.WeakValueDictionary()
)


class Database:
    """An exclusively locked SQLite file, created if missing. A rejected file is not modified.

    A commit always survives process termination. With `durable`, it is also synced to disk and
    survives power loss; otherwise power loss discards only the most recent commits.
    """

    def __init__(self, path: Path, file_format: DatabaseFormat, *, durable: bool = False) -> None:
        self.path, self.file_format = path, file_format
        self._owner_pid = os.getpid()
        with _translate_errors(path, "opened"):
            _require_not_open(path)
            _require_format(path, file_format)
            is_new = not path.exists()
            # An agent may be used from several threads; its AgentLock serializes access.
            connection = sqlite3.connect(
                path.resolve(), timeout=0, isolation_level=None, check_same_thread=False
            )
            try:
                _initialize_connection(connection, path, file_format)
            except BaseException as error:
                connection.close()
                # A busy file belongs to another process, which created it at the same time.
                if is_new and getattr(error, "sqlite_errorname", "") != "SQLITE_BUSY":
                    path.resolve().unlink(missing_ok=True)
                raise
            self._file_id = _get_file_id(path)
        self._connection = connection
        # Also runs at interpreter exit.
        self._finalizer = weakref.finalize(self, _close_connection, connection, self._owner_pid)
        _open_databases[self._file_id] = self
        self.set_durable(durable)

    @contextmanager
    def open_reader(self) -> Iterator[sqlite3.Connection]:
        """Yield the connection.

        One of CORRUPTION_ERRORS in the block is raised as DatabaseError.
        """
        with _translate_errors(self.path, "read"):
            try:
                yield self._connection
            except CORRUPTION_ERRORS as error:
                raise _create_corruption_error(self.path, error) from error

    @contextmanager
    def open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield the connection inside a transaction, which is committed unless the block raises."""
        self.require_original_file()
        with _translate_errors(self.path, "written", RECOVERY_HINT), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def require_original_file(self) -> None:
        """Raise DatabaseError if the process has forked or `path` no longer names the open file.

        SQLite would otherwise silently keep writing to the moved or unlinked file.
        """
        if os.getpid() != self._owner_pid:
            raise DatabaseError(
                f"{self.path} was opened by process {self._owner_pid} and cannot be written by"
                f" process {os.getpid()}. Use agent.fork() to copy the agent for a child process."
            )
        try:
            is_same_file = _get_file_id(self.path) == self._file_id
        except OSError:
            is_same_file = False
        if not is_same_file:
            raise DatabaseError(
                f"{self.path} was moved or deleted while it was open.{RECOVERY_HINT}"
            )

    def set_durable(self, durable: bool) -> None:
        """Sync each commit to disk if `durable` is true."""
        with _translate_errors(self.path, "written"):
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")

    def close(self) -> None:
        """Checkpoint the write-ahead log and release the file lock."""
        if self._finalizer.alive:
            del _open_databases[self._file_id]
            self._finalizer()


def _close_connection(connection: sqlite3.Connection, owner_pid: int) -> None:
    """Checkpoint and close `connection`, or leak it if this process is not `owner_pid`."""
    # Closing or deallocating it in a forked child would delete the parent's write-ahead log.
    if os.getpid() != owner_pid:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(connection))
        return
    # close() also checkpoints, but not if the file has been moved.
    with suppress(sqlite3.Error):
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    connection.close()


def clear_tables(connection: sqlite3.Connection, file_format: DatabaseFormat) -> None:
    """Delete all rows of the tables of `file_format`.

    Call inside the transaction that refills them.
    """
    for table_name in _list_table_names(file_format):
        connection.execute(f"DELETE FROM {table_name}")


def write_backup(
    path: Path,
    file_format: DatabaseFormat,
    write_contents: Callable[[sqlite3.Connection], object],
    *,
    overwrite: bool,
) -> None:
    """Atomically create a database at `path` and populate it by calling `write_contents`.

    Raises DatabaseError if `path` exists and `overwrite` is false, or if it is in use.
    """
    with _translate_errors(path, "written"):
        if os.path.lexists(path):
            if not overwrite:
                raise DatabaseError(
                    f"{path} exists. Choose another name, or add --force to replace it."
                )
            _require_not_open(path)
            if _has_journal_file(path):
                raise DatabaseError(
                    f"{path} is in use, or was not closed. Choose another name for the copy."
                )
        with replace_atomically(path) as temporary_path:
            with (
                closing(sqlite3.connect(temporary_path, isolation_level=None)) as connection,
                connection,
            ):
                # A failed copy is deleted, so it needs no journal file.
                connection.execute("PRAGMA journal_mode = MEMORY")
                connection.execute("BEGIN")
                _create_schema(connection, file_format)
                write_contents(connection)


def encode_cell(value: Constant) -> Cell:
    """Encode `value` for an untyped column, as a tagged blob if SQLite would alter or reject it."""
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            return b"s" + value.encode(errors="surrogatepass")
    elif isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            return b"i%x" % value
    elif value != value:
        return b"fnan"
    return value


def decode_cell(cell: object) -> Constant:
    """Return the constant that `encode_cell` encoded as `cell`.

    Raises ValueError if it is invalid.
    """
    if isinstance(cell, str | int | float):
        return cell
    if isinstance(cell, bytes):
        match cell[:1]:
            case b"s":
                return cell[1:].decode(errors="surrogatepass")
            case b"i":
                return int(cell[1:], 16)
            case b"f":
                return float(cell[1:])
    raise ValueError(f"a cell must be a string, a number or a tagged blob, not {cell!r:.40}")


def _get_file_id(path: Path) -> tuple[int, int]:
    """Return the device and inode numbers of `path`."""
    file_status = path.stat()
    return file_status.st_dev, file_status.st_ino


def _has_journal_file(path: Path) -> bool:
    """Return whether `path` has a WAL or journal, which SQLite would replay into a replacement."""
    return any(Path(f"{path.resolve()}{suffix}").exists() for suffix in ("-wal", "-journal"))


def _create_in_use_error(path: Path) -> DatabaseError:
    return DatabaseError(
        f"{path} is in use by another agent or program. Close it there, for example with `--set"
        " database memory`, or use a separate file for each agent."
    )


def _create_corruption_error(path: Path, cause: object) -> DatabaseError:
    return DatabaseError(f"{path} is damaged ({cause}). Restore it from a backup.")


def _require_not_open(path: Path) -> None:
    """Raise DatabaseError if this process has `path` open.

    Call before opening `path`: closing any descriptor of a file drops the process's lock on it.
    """
    if path.exists() and _get_file_id(path) in _open_databases:
        # The owner may be an unreachable agent that has not been collected.
        gc.collect()
        if _get_file_id(path) in _open_databases:
            raise _create_in_use_error(path)


def _require_format(path: Path, file_format: DatabaseFormat) -> None:
    """Raise DatabaseError unless `path` can be created, is empty or has `file_format`.

    Reads the bytes directly, because SQLite may modify a file that it opens in order to recover it.
    """
    if not path.exists():
        if not path.resolve().parent.is_dir():
            raise DatabaseError(
                f"{path} cannot be created: the directory {path.parent} does not exist."
            )
        return
    if not path.is_file():
        raise DatabaseError(f"{path} is not a file. Choose another path.")
    with path.open("rb") as file:
        header = file.read(1 << 16)
    if not header:
        return
    application_id, version = header[68:72], int.from_bytes(header[60:64])
    if not header.startswith(SQLITE_MAGIC):
        problem = "is not a SQLite database"
    elif application_id == file_format.application_id:
        if version == file_format.version:
            return
        remedy = "Upgrade cogarch." if version > file_format.version else "Choose another path."
        raise DatabaseError(
            f"{path} has format version {version}, but this cogarch reads version"
            f" {file_format.version}. {remedy}"
        )
    elif application_id in MEMORY_NAMES_BY_APPLICATION_ID:
        problem = f"contains {MEMORY_NAMES_BY_APPLICATION_ID[application_id]}"
    elif any(prefix in header for prefix in SOAR_TABLE_PREFIXES):
        problem = "is in Soar's database format, which is not supported"
    else:
        problem = "is another program's SQLite database"
    raise DatabaseError(
        f"{path} {problem}, so it was not modified. Choose another path for"
        f" {MEMORY_NAMES_BY_APPLICATION_ID[file_format.application_id]}."
    )


def _initialize_connection(
    connection: sqlite3.Connection, path: Path, file_format: DatabaseFormat
) -> None:
    """Lock `connection` to `path`, create the schema of `file_format` if absent, and enable WAL."""
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    with connection:
        connection.execute("BEGIN EXCLUSIVE")
        schema_objects = connection.execute(
            "SELECT type, name, tbl_name FROM sqlite_master"
        ).fetchall()
        table_names = _list_table_names(file_format)
        # The user's own tables, views and triggers are never accessed, so they are harmless.
        for object_type, name, table_name in schema_objects:
            if object_type not in ("table", "index") and str(table_name).lower() in table_names:
                raise DatabaseError(
                    f"{path} has the {object_type} {name!r:.60}, which would alter access to the"
                    f" table {table_name}. Remove it with DROP {str(object_type).upper()}."
                )
        # Create it before enabling WAL, so that the header is written to the main file.
        if not schema_objects:
            _create_schema(connection, file_format)
    connection.execute("PRAGMA journal_mode = WAL")


def _split_schema(file_format: DatabaseFormat) -> list[str]:
    """Return the SQL statements of the schema of `file_format`."""
    return [statement.strip() for statement in file_format.schema.split(";")[:-1]]


def _list_table_names(file_format: DatabaseFormat) -> list[str]:
    """Return the names of the tables of `file_format`."""
    return [
        statement.split()[2]
        for statement in _split_schema(file_format)
        if statement.upper().startswith("CREATE TABLE")
    ]


def _create_schema(connection: sqlite3.Connection, file_format: DatabaseFormat) -> None:
    """Write the application ID, version and tables of `file_format` to `connection`."""
    connection.execute(f"PRAGMA application_id = {int.from_bytes(file_format.application_id)}")
    connection.execute(f"PRAGMA user_version = {file_format.version}")
    for statement in _split_schema(file_format):
        connection.execute(statement)


@contextmanager
def _translate_errors(path: Path, operation: str, hint: str = "") -> Iterator[None]:
    """Convert OS and SQLite errors in the block to DatabaseError.

    The message says that `path` cannot be `operation` (a past participle), and may end with `hint`.
    """
    try:
        yield
    except OSError as error:
        raise DatabaseError(f"{path} cannot be {operation}: {error.strerror}.") from error
    except sqlite3.Error as error:
        error_name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if error_name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise _create_in_use_error(path) from error
        if error_name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise _create_corruption_error(path, error) from error
        raise DatabaseError(f"{path} cannot be {operation}: {error}.{hint}") from error
