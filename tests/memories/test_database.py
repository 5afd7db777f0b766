import math
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from cogarch.memories.database import (
    Database,
    DatabaseError,
    DatabaseFormat,
    clear_tables,
    decode_cell,
    encode_cell,
    write_backup,
)

TEST_FORMAT = DatabaseFormat(b"cgsm", 1, "CREATE TABLE notes (note);")
OPEN_DATABASE_SCRIPT = (
    "import sys; from pathlib import Path; from cogarch.memories.database import *\n"
    f"database = Database(Path(sys.argv[1]), {TEST_FORMAT!r})\n"
)


def insert_values(database, *values):
    """Insert `values` into `database` in one transaction."""
    with database.open_transaction() as connection:
        connection.executemany(
            "INSERT INTO notes VALUES (?)", [(encode_cell(value),) for value in values]
        )


def read_values(path):
    """Return the values stored in the database at `path`."""
    with closing(Database(path, TEST_FORMAT)) as database, database.open_reader() as connection:
        return [decode_cell(cell) for (cell,) in connection.execute("SELECT note FROM notes")]


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_constants_round_trip_with_their_types(tmp_path):
    values = [1, 1.0, "1", "", -(2**70), 2**63, math.inf, math.nan, "\ud800", "a\0b'; --"]
    with closing(Database(tmp_path / "a.db", TEST_FORMAT)) as database:
        insert_values(database, *values)
    assert repr(read_values(tmp_path / "a.db")) == repr(values)
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]


def test_failed_transaction_is_rolled_back(tmp_path):
    with closing(Database(tmp_path / "a.db", TEST_FORMAT)) as database:
        insert_values(database, "kept")
        with pytest.raises(KeyboardInterrupt), database.open_transaction() as connection:
            clear_tables(connection, TEST_FORMAT)
            raise KeyboardInterrupt
    assert read_values(tmp_path / "a.db") == ["kept"]


@pytest.mark.parametrize(
    ("create_file", "message"),
    [
        (lambda path: path.write_text("plain text"), "not a SQLite database"),
        (lambda path: run_sql(path, "CREATE TABLE t (x)"), "another program's"),
        (lambda path: run_sql(path, "CREATE TABLE smem_lti (x)"), "Soar's database format"),
        (lambda path: Database(path, TEST_FORMAT._replace(version=2)).close(), "Upgrade cogarch"),
        (
            lambda path: Database(path, TEST_FORMAT._replace(application_id=b"cgem")).close(),
            "contains episodic",
        ),
    ],
)
def test_unsupported_file_is_rejected_and_not_modified(tmp_path, create_file, message):
    path = tmp_path / "foreign.db"
    create_file(path)
    original_bytes = path.read_bytes()
    with pytest.raises(DatabaseError, match=rf"foreign\.db .*{message}"):
        Database(path, TEST_FORMAT)
    assert path.read_bytes() == original_bytes and list(tmp_path.iterdir()) == [path]


def test_trigger_is_named_and_truncated_file_is_reported_as_damaged(tmp_path):
    path = tmp_path / "a.db"
    Database(path, TEST_FORMAT).close()
    run_sql(path, "CREATE TRIGGER t AFTER INSERT ON notes BEGIN DELETE FROM notes; END")
    with pytest.raises(DatabaseError, match="has the trigger 't'.*DROP TRIGGER"):
        Database(path, TEST_FORMAT)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(DatabaseError, match="damaged"):
        Database(path, TEST_FORMAT)


def test_open_database_is_locked_exclusively(tmp_path):
    path = tmp_path / "a.db"
    database = Database(path, TEST_FORMAT)
    with pytest.raises(DatabaseError, match="in use"):
        Database(path, TEST_FORMAT)
    child_process = subprocess.run(
        [sys.executable, "-c", OPEN_DATABASE_SCRIPT, path], capture_output=True, text=True
    )
    assert "in use by another agent" in child_process.stderr
    insert_values(database, 1)
    del database
    assert read_values(path) == [1]


def test_backup_replaces_existing_file_only_with_overwrite(tmp_path):
    path = tmp_path / "a.db"
    path.write_text("original")

    def write_contents(connection):
        connection.execute("INSERT INTO notes VALUES (7)")

    with pytest.raises(DatabaseError, match="--force"):
        write_backup(path, TEST_FORMAT, write_contents, overwrite=False)
    assert path.read_text() == "original"
    write_backup(path, TEST_FORMAT, write_contents, overwrite=True)
    assert read_values(path) == [7]


def test_view_of_the_user_is_allowed_unless_it_replaces_a_table(tmp_path):
    path = tmp_path / "a.db"
    Database(path, TEST_FORMAT).close()
    run_sql(path, "CREATE VIEW summary AS SELECT count(*) FROM notes")
    Database(path, TEST_FORMAT).close()
    run_sql(path, "DROP TABLE notes")
    run_sql(path, "CREATE VIEW Notes AS SELECT 1")
    with pytest.raises(DatabaseError, match="has the view 'Notes'"):
        Database(path, TEST_FORMAT)
