"""The SQLite representation of an episode store. All data read from a file is validated."""

import json
import sqlite3
from typing import Final

from cogarch.memories.backend import EpisodeStore
from cogarch.memories.database import DatabaseFormat, decode_cell, encode_cell
from cogarch.memories.episodic.serialization import build_store
from cogarch.memories.episodic.store import NO_NODE, Edge
from cogarch.memories.persistence import PersistentStore

FORMAT: Final = DatabaseFormat(
    b"cgem",
    1,
    """
    CREATE TABLE edges (edge INTEGER PRIMARY KEY, node, attribute, value, child);
    CREATE TABLE episodes (episode INTEGER PRIMARY KEY, changes TEXT);
    """,
)


class PersistentEpisodeStore(PersistentStore[EpisodeStore]):
    """Persists an episode store by appending the edges and episodes added since the last commit."""

    file_format = FORMAT
    command_name = "epmem"
    committed_edge_count = committed_episode_count = 0

    def create_store(self) -> EpisodeStore:
        return EpisodeStore()

    def includes_store(self, store: EpisodeStore, other_store: EpisodeStore) -> bool:
        return store.has_prefix(other_store)

    def read_store(self, connection: sqlite3.Connection) -> EpisodeStore:
        return read_episodes(connection)

    def write_store(self, connection: sqlite3.Connection, store: EpisodeStore) -> None:
        write_episodes(connection, store, 0, 0)

    def has_changes(self) -> bool:
        return self.current_store.last_time > self.committed_episode_count

    def write_changes(self, connection: sqlite3.Connection) -> None:
        write_episodes(
            connection, self.current_store, self.committed_edge_count, self.committed_episode_count
        )

    def mark_committed(self) -> None:
        self.committed_edge_count = len(self.current_store.edges)
        self.committed_episode_count = self.current_store.last_time


def write_episodes(
    connection: sqlite3.Connection, store: EpisodeStore, edge_offset: int, episode_offset: int
) -> None:
    """Write `store` to `connection`, skipping `edge_offset` edges and `episode_offset` episodes."""
    connection.executemany(
        "REPLACE INTO edges VALUES (?, ?, ?, ?, ?)",
        [
            (
                edge_id,
                node,
                None if attribute is None else encode_cell(attribute),
                None if value is None else encode_cell(value),
                None if child == NO_NODE else child,
            )
            for edge_id, (node, attribute, value, child) in enumerate(
                store.edges[edge_offset:], edge_offset
            )
        ],
    )
    connection.executemany(
        "REPLACE INTO episodes VALUES (?, ?)",
        [
            (time, repr(store.get_changed_edges(time)))
            for time in range(episode_offset + 1, store.last_time + 1)
        ],
    )


def read_episodes(connection: sqlite3.Connection) -> EpisodeStore:
    """Load a store from `connection`.

    Raises ValueError, TypeError or LookupError if it is corrupt.
    """
    edges: list[Edge] = []
    edge_rows = connection.execute(
        "SELECT edge, node, attribute, value, child FROM edges ORDER BY 1"
    )
    for edge_id, node, attribute, value, child in edge_rows:
        if edge_id != len(edges):
            raise ValueError(f"edge {len(edges)} is missing")
        attribute = decode_cell(attribute) if type(attribute) is bytes else attribute
        value = decode_cell(value) if type(value) is bytes else value
        edges.append((node, attribute, value, NO_NODE if child is None else child))
    episode_rows = connection.execute("SELECT episode, changes FROM episodes ORDER BY 1").fetchall()
    if episode_rows and (episode_rows[0][0], episode_rows[-1][0]) != (1, len(episode_rows)):
        raise ValueError(f"episode numbers must be consecutive from 1 to {len(episode_rows)}")
    deltas = json.loads(f"[{','.join(delta_json for _, delta_json in episode_rows)}]")
    if len(deltas) != len(episode_rows):
        raise ValueError("the `changes` column of each episode must contain one JSON list")
    return build_store(edges, deltas)
