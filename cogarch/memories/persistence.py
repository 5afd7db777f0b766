"""The lifecycle of a memory's store: in memory only, or mirrored in a database file."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import ClassVar, Final, Protocol

from cogarch.common.files import expand_user_path
from cogarch.common.interrupts import defer_interrupts
from cogarch.memories.database import (
    MEMORY_NAMES_BY_APPLICATION_ID,
    Database,
    DatabaseError,
    DatabaseFormat,
    clear_tables,
    write_backup,
)

COMMIT_INTERVAL: Final = 1.0  # Seconds between lazy commits during a run.


class FileOptions(Protocol):
    """The settings that control a memory's database file."""

    database: str
    path: str
    append: bool
    lazy_commit: bool
    optimization: str


class PersistentStore[StoreType](ABC):
    """Holds a memory's store and keeps it synchronized with an optional database.

    A file is read when `path` is set, but its contents are adopted or erased only at the next use,
    because `append` may change in between.
    """

    file_format: ClassVar[DatabaseFormat]
    command_name: ClassVar[str]

    def __init__(self, options: FileOptions, report_warning: Callable[[str], object]) -> None:
        self.options = options
        self.report_warning = report_warning
        self.memory_name = MEMORY_NAMES_BY_APPLICATION_ID[self.file_format.application_id]
        self.current_store = self.create_store()
        # Called with each new `current_store`.
        self.on_store_replaced: Callable[[StoreType], object] = lambda store: None
        self.applied_path_setting = ""  # The value of `options.path` at the last `apply_settings`.
        # The resolved database path, also while the database is closed.
        self.path: Path | None = None
        self.database: Database | None = None
        # The file's contents, until they are adopted or erased.
        self.pending_store: StoreType | None = None
        # False while a file remains to be reopened, adopted or erased.
        self.is_ready = True
        self.next_commit_time = 0.0

    @abstractmethod
    def create_store(self) -> StoreType:
        """Return a new, empty store."""

    @abstractmethod
    def includes_store(self, store: StoreType, other_store: StoreType) -> bool:
        """Return whether `store` can replace `other_store` without loss of data."""

    @abstractmethod
    def read_store(self, connection: sqlite3.Connection) -> StoreType:
        """Load a store from `connection`.

        Raises ValueError, TypeError or LookupError if it is corrupt.
        """

    @abstractmethod
    def write_store(self, connection: sqlite3.Connection, store: StoreType) -> None:
        """Write all of `store` into the empty tables of `connection`."""

    @abstractmethod
    def has_changes(self) -> bool:
        """Return whether `current_store` has uncommitted changes."""

    @abstractmethod
    def write_changes(self, connection: sqlite3.Connection) -> None:
        """Write the uncommitted changes to `connection`.

        Must be idempotent: KeyboardInterrupt can occur between the commit and `mark_committed`.
        """

    @abstractmethod
    def mark_committed(self) -> None:
        """Record that the database, if there is one, matches `current_store`."""

    def prepare_store(self) -> StoreType:
        """Return the store after adopting or erasing a pending file. Call before every use.

        Raises DatabaseError if `append` is on and neither the store nor the file includes the
        other.
        """
        if not self.is_ready:
            self.peek_store()
            if not self.options.append:
                self.replace_store(self.current_store)
            elif not self.is_ready:
                raise DatabaseError(
                    f"{self.memory_name.capitalize()} and {self.path} have conflicting contents."
                    f" Load the file with `{self.command_name} --init`, or set another path to keep"
                    " the in-memory contents. To combine both, set the path before adding data."
                )
        return self.current_store

    def peek_store(self) -> StoreType:
        """Return the store for copying.

        Unlike `prepare_store`, never erase a file or report a conflict.
        """
        if self.path and not self.database:
            self.open_database(self.path)
        if (
            self.pending_store is not None
            and self.options.append
            and self.includes_store(self.pending_store, self.current_store)
        ):
            self.set_store(self.pending_store)
        return self.current_store

    def set_store(self, store: StoreType, pending_store: StoreType | None = None) -> None:
        """Make `store` current.

        `pending_store` is the file's contents if they are not yet adopted.
        """
        is_new_store = store is not self.current_store
        self.current_store = store
        self.pending_store = pending_store
        self.is_ready = pending_store is None
        self.mark_committed()
        if is_new_store:
            self.on_store_replaced(store)

    def apply_settings(self) -> None:
        """Open, switch or detach the database to match `options`."""
        options = self.options
        path = self.path if options.database == "file" else None
        if options.path != self.applied_path_setting or (options.database == "file" and not path):
            path = Path(options.path).expanduser().resolve() if options.path else None
        if path and path != self.path:
            self.open_database(path)
        elif self.path and not path:
            self.detach_database()
        if path:  # Setting `path` implies database = "file".
            options.database = "file"
        if self.database:
            self.database.set_durable(options.optimization == "safety")
        self.applied_path_setting = options.path

    @defer_interrupts()
    def open_database(self, path: Path) -> None:
        """Open the database at `path` and close the previous one.

        An unsaved store is written to the file if it includes the file's contents. Otherwise those
        contents become `pending_store`.
        """
        unsaved_store = self.create_store() if self.try_commit() else self.current_store
        database = Database(path, self.file_format, durable=self.options.optimization == "safety")
        try:
            with database.open_reader() as connection:
                file_store = self.read_store(connection)
            can_overwrite = self.includes_store(unsaved_store, file_store)
            if can_overwrite:
                self.rewrite_database(database, unsaved_store)
        except BaseException:
            database.close()
            raise
        if self.database:
            self.database.close()
        self.database, self.path = database, path
        self.set_store(unsaved_store, None if can_overwrite else file_store)

    def try_commit(self) -> bool:
        """Commit before closing the database, and return whether it contains the entire store.

        A failure is only a warning, so that a full disk does not prevent switching to another file.
        """
        if not (self.database and self.is_ready):
            return False
        try:
            self.database.require_original_file()
            self.commit_changes()
        except DatabaseError:
            self.report_warning(
                f"{self.path} is incomplete: the last commit failed. The in-memory copy of"
                f" {self.memory_name} is intact."
            )
            return False
        return True

    @defer_interrupts()
    def detach_database(self) -> None:
        """Commit and close the database, and keep its contents as an in-memory store."""
        if self.database:
            self.peek_store()
            self.try_commit()
            self.database.close()
        self.database = self.path = None
        self.set_store(self.current_store)

    @defer_interrupts()
    def close_database(self) -> None:
        """Commit and close the database. The next use reopens it."""
        if self.database:
            if self.is_ready:
                self.database.require_original_file()
                self.commit_changes()
            self.database.close()
            self.database = None
            self.set_store(self.create_store() if self.is_ready else self.current_store)
            self.is_ready = False

    def clear_store(self) -> None:
        """Erase the store and the database."""
        self.replace_store(self.create_store())

    @defer_interrupts()
    def replace_store(self, store: StoreType) -> None:
        """Make `store` current and overwrite the database with it."""
        if self.path and not self.database:
            self.open_database(self.path)
        if self.database:
            self.rewrite_database(self.database, store)
        self.set_store(store)

    def rewrite_database(self, database: Database, store: StoreType) -> None:
        """Replace the contents of `database` with `store` in one transaction."""
        with database.open_transaction() as connection:
            clear_tables(connection, self.file_format)
            self.write_store(connection, store)

    def initialize_store(self) -> None:
        """Adopt the file's contents or, if `append` is off, erase them."""
        if self.path and not self.options.append:
            self.clear_store()
        elif not self.is_ready:
            self.peek_store()
            if self.pending_store is not None:
                self.set_store(self.pending_store)

    def commit_changes(self) -> None:
        """Write uncommitted changes in one transaction, if the database is open and adopted."""
        if self.database and self.is_ready and self.has_changes():
            with self.database.open_transaction() as connection:
                self.write_changes(connection)
            self.mark_committed()

    def commit_if_due(self) -> None:
        """Commit if `lazy_commit` is off or COMMIT_INTERVAL has elapsed."""
        if not self.options.lazy_commit or monotonic() > self.next_commit_time:
            self.commit_changes()
            self.next_commit_time = monotonic() + COMMIT_INTERVAL

    def save_backup(self, path: Path, overwrite: bool) -> None:
        """Write the store to a database at `path`. Replace a file only if `overwrite`."""
        store = self.peek_store()
        write_backup(
            expand_user_path(path),
            self.file_format,
            lambda connection: self.write_store(connection, store),
            overwrite=overwrite,
        )
