"""The SQLite representation of a concept store."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

from cogarch.memories.database import DatabaseFormat, decode_cell, encode_cell
from cogarch.memories.persistence import PersistentStore
from cogarch.memories.semantic import merging, tables
from cogarch.memories.semantic.store import Concept, ConceptStore, UncommittedChanges

FORMAT = DatabaseFormat(
    b"cgsm",
    1,
    """
    CREATE TABLE state (clock INTEGER, next_number INTEGER, activation_mode TEXT);
    CREATE TABLE concepts (
        number INTEGER PRIMARY KEY, activation REAL, uses INTEGER, first_use INTEGER,
        last_use INTEGER, doubt INTEGER, recent_uses TEXT, weights TEXT
    );
    CREATE TABLE facts (
        serial INTEGER PRIMARY KEY, concept INTEGER, attribute, value, link INTEGER
    );
    CREATE TABLE aliases (alias PRIMARY KEY, concept INTEGER);
    """,
)


class PersistentConceptStore(PersistentStore[ConceptStore]):
    """Persists a concept store by writing its UncommittedChanges at each commit."""

    file_format = FORMAT
    command_name = "smem"

    def create_store(self) -> ConceptStore:
        return ConceptStore()

    def includes_store(self, store: ConceptStore, other_store: ConceptStore) -> bool:
        return merging.includes_store(store, other_store)

    def read_store(self, connection: sqlite3.Connection) -> ConceptStore:
        state = connection.execute("SELECT * FROM state").fetchone()
        if state is None and not connection.execute("SELECT 1 FROM concepts").fetchone():
            return ConceptStore()
        concepts = connection.execute("SELECT * FROM concepts")
        facts = connection.execute("SELECT * FROM facts ORDER BY serial")
        aliases = connection.execute("SELECT * FROM aliases")
        concept_rows = (
            (*row, parse_json_column(recent_uses), parse_json_column(weights))
            for *row, recent_uses, weights in concepts
        )
        fact_rows = (
            (serial, number, decode_cell(key), decode_cell(value) if link is None else None, link)
            for serial, number, key, value, link in facts
        )
        alias_rows = ((decode_cell(alias), number) for alias, number in aliases)
        return tables.deserialize_store(state, concept_rows, fact_rows, alias_rows)

    def write_store(self, connection: sqlite3.Connection, store: ConceptStore) -> None:
        write_rows(
            connection, store, store.concepts.values(), tables.serialize_facts(store), store.aliases
        )

    def has_changes(self) -> bool:
        return bool(self.current_store.uncommitted_changes)

    def write_changes(self, connection: sqlite3.Connection) -> None:
        changes = self.current_store.uncommitted_changes
        assert changes is not None
        connection.executemany("DELETE FROM facts WHERE serial = ?", zip(changes.removed_serials))
        facts = (
            tables.serialize_fact(serial, *concept_and_fact)
            for serial, concept_and_fact in changes.added_facts.items()
        )
        write_rows(
            connection, self.current_store, changes.modified_concepts, facts, changes.added_aliases
        )

    def mark_committed(self) -> None:
        self.current_store.uncommitted_changes = UncommittedChanges() if self.database else None


def parse_json_column(text: str | None) -> Any:
    """Parse `text` as JSON. Return an empty tuple if it is None or empty."""
    return json.loads(text) if text else ()


def write_rows(
    connection: sqlite3.Connection,
    store: ConceptStore,
    concepts: Iterable[Concept],
    facts: Iterable[tables.FactTuple],
    aliases: Iterable[str],
) -> None:
    """Insert or replace the state row of `store` and the `concepts`, `facts` and `aliases`."""
    connection.execute(
        "REPLACE INTO state (rowid, clock, next_number, activation_mode) VALUES (1, ?, ?, ?)",
        tables.serialize_state(store),
    )
    connection.executemany(
        "REPLACE INTO concepts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (
                *row,
                json.dumps(recent_uses) if recent_uses else None,
                json.dumps(weights) if weights else None,
            )
            for *row, recent_uses, weights in map(tables.serialize_concept, concepts)
        ),
    )
    connection.executemany(
        "REPLACE INTO facts VALUES (?, ?, ?, ?, ?)",
        (
            (
                serial,
                number,
                encode_cell(attribute),
                None if value is None else encode_cell(value),
                link,
            )
            for serial, number, attribute, value, link in facts
        ),
    )
    connection.executemany(
        "REPLACE INTO aliases VALUES (?, ?)",
        ((encode_cell(alias), store.aliases[alias].number) for alias in aliases),
    )
