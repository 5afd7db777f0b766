"""Conversion of an episode store to and from plain data, with validation."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from cogarch.kernel.base.limits import BIG_INTEGER_LIMIT, MAX_TEXT_LENGTH
from cogarch.memories.backend import EpisodeStore
from cogarch.memories.episodic.store import NO_NODE


def serialize_store(store: EpisodeStore) -> dict[str, Any]:
    """Return the edges and episode deltas of `store` as JSON-serializable data."""
    return {
        "edges": list(store.edges),
        "episodes": [store.get_changed_edges(time) for time in range(1, store.last_time + 1)],
    }


def deserialize_store(snapshot: Any) -> EpisodeStore:
    """Return the store that `serialize_store` converted to `snapshot`."""
    return build_store(snapshot["edges"], snapshot["episodes"])


def build_store(edges: Iterable[Sequence[Any]], episodes: Iterable[list[int]]) -> EpisodeStore:
    """Build a store from `edges` and the deltas in `episodes`.

    Raises ValueError, TypeError or IndexError if they violate the store's invariants.
    """
    store = EpisodeStore()
    for edge_id, (node, attribute, value, child) in enumerate(edges):
        # A new node's long-term identifier edge precedes the link edge that creates the node.
        is_valid = type(node) is int and 0 <= node < store.node_count + (attribute is None)
        if child != NO_NODE:
            is_valid &= (
                type(child) is int
                and 0 <= child <= store.node_count
                and is_valid_constant(attribute)
            )
        elif attribute is None:
            is_valid &= type(value) is int and 0 < value < 2**31
        else:
            is_valid &= is_valid_constant(attribute) and is_valid_constant(value)
        if not is_valid or edge_id != (
            store.intern_constant_edge(node, attribute, value)
            if child == NO_NODE
            else store.intern_link_edge(node, attribute, child)
        ):
            raise ValueError(
                f"edge {edge_id} is invalid or a duplicate: {(node, attribute, value, child)!r:.60}"
            )
    for delta in episodes:
        if type(delta) is not list or len(set(delta)) < len(delta) or min(delta, default=0) < 0:
            raise ValueError(
                f"episode {store.last_time + 1} must be a list of distinct edge IDs, not"
                f" {delta!r:.40}"
            )
        store.append_episode(delta)
    return store


def is_valid_constant(value: object) -> bool:
    """Return whether `value` is a string or number within the limits of working memory."""
    if isinstance(value, str):
        return len(value) <= MAX_TEXT_LENGTH
    if isinstance(value, float):
        return math.isfinite(value)
    return type(value) is int and abs(value) < BIG_INTEGER_LIMIT
