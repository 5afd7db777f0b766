"""All episodes, stored as one append-only graph with time-varying edges.

Node 0 is the top state. Each distinct edge is stored once, and an episode is stored as the list
of the edges that were added or removed since the previous episode.
"""

from array import array
from bisect import bisect_right
from collections.abc import Collection, Hashable
from itertools import chain
from sys import getsizeof
from typing import Any, Final

from cogarch.language.model import Constant

ROOT_NODE: Final = 0
NO_NODE: Final = -1
MIN_CHECKPOINT_INTERVAL: Final = 16  # Measured in edge changes.

# (node, attribute, constant, NO_NODE) or (node, attribute, None, child node). If the attribute is
# None, the constant is the node's long-term identifier.
Edge = tuple[int, Constant | None, Any, int]
# A WME as the kernel's ChangeLog reports it: (timetag, object code, attribute, value, child code).
Row = tuple[int, int, Constant, Constant, int]


def make_exact_key(constant: Constant | None) -> Hashable:
    """Return a dictionary key for `constant` that distinguishes 1.0 from 1."""
    return (constant,) if type(constant) is float else constant


class EpisodeStore:
    """The edge table, its indexes, and the deltas and checkpoints of all episodes."""

    def __init__(self) -> None:
        self.last_time = 0  # Time of the newest episode, or 0. Times start at 1.
        self.node_count = 1
        self.edges: list[Edge] = []
        # By edge ID: alternating times of addition and removal.
        self.toggle_times: list[list[int]] = []
        # Edge IDs by attribute, value and node.
        self.constant_index: dict[Hashable, dict[Hashable, dict[int, int]]] = {}
        # Edge IDs by attribute, node and child.
        self.link_index: dict[Hashable, dict[int, dict[int, int]]] = {}
        # By node: the (parent, attribute) under which it was created.
        self.node_origins: list[tuple[int, Constant]] = [(NO_NODE, "")]
        self.nodes_by_origin: dict[tuple[int, Constant], list[int]] = {}
        self.current_edges: set[int] = set()  # The edge IDs of the newest episode.
        self.changes = array("i")
        # By time: the end offset of the episode's delta in `changes`.
        self.change_offsets = array("q", [0])
        self.checkpoint_times: list[int] = [0]
        self.checkpoints: list[array[int]] = [array("i")]
        self.changes_since_checkpoint = 0

    def intern_constant_edge(
        self, node: Any, attribute: Constant | None, value: Constant | None
    ) -> int:
        """Return the ID of the edge (`node`, `attribute`, `value`), creating it if needed."""
        attribute_key = make_exact_key(attribute)
        value_key = make_exact_key(value)
        edges_by_value = self.constant_index.get(attribute_key)
        if edges_by_value is None:
            edges_by_value = self.constant_index[attribute_key] = {}
        edges_by_node = edges_by_value.get(value_key)
        if edges_by_node is None:
            edges_by_node = edges_by_value[value_key] = {}
        edge_id = edges_by_node.get(node)
        if edge_id is None:
            edge_id = edges_by_node[node] = len(self.edges)
            self.edges.append((node, attribute, value, NO_NODE))
            self.toggle_times.append([])
        return edge_id

    def intern_link_edge(self, node: Any, attribute: Constant, child: Any) -> int:
        """Return the ID of the edge (`node`, `attribute`, `child`), creating it if needed.

        If `child` equals `node_count`, this also allocates that node.
        """
        attribute_key = make_exact_key(attribute)
        try:
            return self.link_index[attribute_key][node][child]
        except KeyError:
            edge_id = len(self.edges)
        self.link_index.setdefault(attribute_key, {}).setdefault(node, {})[child] = edge_id
        self.edges.append((node, attribute, None, child))
        self.toggle_times.append([])
        if child == self.node_count:
            self.node_count += 1
            self.node_origins.append((node, attribute))
            self.nodes_by_origin.setdefault((node, attribute), []).append(child)
        return edge_id

    def append_episode(self, changed_edges: Collection[int]) -> int:
        """Append the episode whose delta is `changed_edges`, and return its time."""
        self.last_time += 1
        # Boxed once, so that all lists in `toggle_times` share one Python integer.
        time: Any = self.last_time
        for edge_id in changed_edges:
            times: list[int] = self.toggle_times[edge_id]
            times.append(time)
        self.current_edges.symmetric_difference_update(changed_edges)
        self.changes.extend(changed_edges)
        self.change_offsets.append(len(self.changes))
        self.changes_since_checkpoint += len(changed_edges)
        # This interval bounds the checkpoints' total size by the number of changes, and the cost of
        # a reconstruction by the episode's size.
        if self.changes_since_checkpoint > len(self.current_edges) + MIN_CHECKPOINT_INTERVAL:
            self.checkpoint_times.append(time)
            self.checkpoints.append(array("i", self.current_edges))
            self.changes_since_checkpoint = 0
        return self.last_time

    def append_store(self, other_store: EpisodeStore) -> None:
        """Append the episodes of `other_store`, renumbering its nodes and edges."""
        node_map, edge_ids = {ROOT_NODE: ROOT_NODE}, []
        for node, attribute, value, child in other_store.edges:
            owner = node_map.setdefault(node, self.node_count)
            if attribute is None or child == NO_NODE:
                edge_ids.append(self.intern_constant_edge(owner, attribute, value))
            else:
                edge_ids.append(
                    self.intern_link_edge(
                        owner, attribute, node_map.setdefault(child, self.node_count)
                    )
                )
        edges_to_remove = set(self.current_edges)
        for time in range(1, other_store.last_time + 1):
            self.append_episode(
                edges_to_remove
                ^ set(map(edge_ids.__getitem__, other_store.get_changed_edges(time)))
            )
            edges_to_remove = set()

    def has_prefix(self, other_store: EpisodeStore) -> bool:
        """Return whether the edges and episodes of `other_store` are a prefix of this store's."""
        return (
            self.change_offsets[: len(other_store.change_offsets)] == other_store.change_offsets
            and self.changes[: len(other_store.changes)] == other_store.changes
            and self.edges[: len(other_store.edges)] == other_store.edges
        )

    def estimate_memory_usage(self) -> int:
        """Return the size of the store's containers in bytes, excluding the constants."""
        indexes: list[dict[Any, Any]] = [*self.constant_index.values(), *self.link_index.values()]
        inner_indexes = [edges for index in indexes for edges in index.values()]
        containers: list[Any] = [
            indexes,
            inner_indexes,
            self.edges,
            self.toggle_times,
            self.checkpoints,
        ]
        return sum(
            map(getsizeof, chain([self.changes, self.change_offsets], containers, *containers))
        )

    def get_changed_edges(self, time: int) -> list[int]:
        """Return the IDs of the edges that were added or removed at `time`."""
        return self.changes[self.change_offsets[time - 1] : self.change_offsets[time]].tolist()

    def build_episode(self, time: int) -> list[Edge]:
        """Return the edges reachable from the top state at `time`, in breadth-first order."""
        checkpoint_index = bisect_right(self.checkpoint_times, time) - 1
        edge_ids = set(self.checkpoints[checkpoint_index])
        for edge_id in self.changes[
            self.change_offsets[self.checkpoint_times[checkpoint_index]] : self.change_offsets[time]
        ]:
            if edge_id in edge_ids:
                edge_ids.remove(edge_id)
            else:
                edge_ids.add(edge_id)
        edges_by_node: dict[int, list[Edge]] = {}
        for edge_id in sorted(edge_ids):
            stored_edge = self.edges[edge_id]
            if stored_edge[0] in edges_by_node:
                edges_by_node[stored_edge[0]].append(stored_edge)
            else:
                edges_by_node[stored_edge[0]] = [stored_edge]
        reachable_edges: list[Edge] = edges_by_node.pop(ROOT_NODE, [])
        for stored_edge in reachable_edges:
            if stored_edge[3] in edges_by_node:
                reachable_edges.extend(edges_by_node.pop(stored_edge[3]))
        return reachable_edges
