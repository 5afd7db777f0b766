"""Conversion of changes in an object graph to the edge delta of an episode.

A new object reuses a free node that was created under the same parent node and attribute (its
origin). Transient objects therefore add no edges, and replacing an object with an equal one
produces no change.
"""

from collections.abc import Callable, Collection, Hashable, Iterable
from heapq import heappop, heappush
from typing import Any

from cogarch.kernel.base.snapshot_tables import require_count, require_index
from cogarch.language.model import Constant
from cogarch.memories.episodic.store import ROOT_NODE, EpisodeStore, Row


class EpisodeRecorder:
    """Maps objects, identified by their codes, to the nodes of a store.

    `watch_object` and `unwatch_object` start and stop change tracking for an object, and return
    its rows.
    """

    def __init__(
        self,
        store: EpisodeStore,
        exclusions: Collection[str],
        watch_object: Callable[[int], Iterable[Row]],
        unwatch_object: Callable[[int], Iterable[Row]],
    ) -> None:
        self.store = store
        self.excluded_attributes: set[str] = set(exclusions)
        if "operator" in exclusions:
            self.excluded_attributes.add("operator*")
        self.watch_object = watch_object
        self.unwatch_object = unwatch_object
        self.nodes_by_code: dict[int, int] = {}
        # By object code: the number of recorded WMEs that have the object as value.
        self.reference_counts: dict[int, int] = {}
        # By node: the ID of the edge that stores its long-term identifier.
        self.concept_edges: dict[int, int] = {}
        # By origin; each heap is built on first use.
        self.free_nodes: dict[Hashable, list[int]] = {}
        self.reserved_nodes: set[int] = set()  # Nodes that were in use when recording began.
        self.changed_edges: set[int] = set()

    def begin_recording(self, root_code: int, known_nodes: dict[int, int]) -> set[int]:
        """Read the graph under `root_code`, and return its delta from the store's newest episode.

        Objects in `known_nodes` keep their nodes.
        """
        rows = list(self.watch_object(root_code))
        self.nodes_by_code[root_code] = ROOT_NODE
        self.reference_counts[root_code] = 1
        self.restore_known_nodes(rows, root_code, known_nodes)
        self.reserved_nodes = set(self.nodes_by_code.values())
        self.add_rows(sorted(rows))
        return self.changed_edges ^ self.store.current_edges

    def restore_known_nodes(
        self, rows: list[Row], root_code: int, known_nodes: dict[int, int]
    ) -> None:
        """Bind the `known_nodes` reachable from `root_code`, and append their rows to `rows`."""
        pending_rows: list[Row] = list(rows) if known_nodes else []
        visited_codes = {root_code}
        for _, _, attribute, concept_number, child in pending_rows:
            if child and child not in visited_codes and attribute not in self.excluded_attributes:
                visited_codes.add(child)
                child_rows = list(self.watch_object(child))
                pending_rows.extend(child_rows)
                if child in known_nodes:
                    self.bind_object(child, known_nodes[child], concept_number)
                    rows.extend(child_rows)

    def export_state(self) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the reference counts, in order of object code, and the concept edges by node."""
        reference_counts = [count for _, count in sorted(self.reference_counts.items())]
        return reference_counts, sorted(self.concept_edges.items())

    def restore_state(
        self, nodes_by_code: dict[int, int], reference_counts: Any, concept_edges: Any
    ) -> None:
        """Continue a recording that has `nodes_by_code`, from the output of `export_state`."""
        self.nodes_by_code = nodes_by_code
        self.reserved_nodes = set(nodes_by_code.values())
        for code, count in zip(sorted(nodes_by_code), reference_counts, strict=True):
            self.reference_counts[code] = require_count(count)
        for node, edge_id in concept_edges:
            self.concept_edges[node] = require_index(edge_id, len(self.store.edges))

    def apply_changes(self, added_rows: list[Row], removed_rows: list[Row]) -> set[int]:
        """Apply `added_rows` and `removed_rows`, and return the IDs of the edges that changed."""
        self.changed_edges = set()
        orphans = self.remove_rows(removed_rows)
        self.add_rows(added_rows)
        # Orphans are still in working memory, and `added_rows` may have linked them again.
        while orphans:
            code = orphans.pop()
            if self.reference_counts.get(code) == 0:
                orphans.extend(self.remove_rows(self.unwatch_object(code)))
                self.release_object(code)
        return self.changed_edges

    def add_rows(self, rows: list[Row]) -> None:
        """Toggle the edges for `rows`, and for the rows of each object that they make reachable."""
        nodes = self.nodes_by_code
        rows = [row for row in rows if row[1] in nodes]
        for _, owner, attribute, value, child in rows:
            if attribute in self.excluded_attributes:
                continue
            node = nodes[owner]
            if child:
                if child not in nodes:
                    free_nodes = self.get_free_nodes((node, attribute))
                    self.bind_object(
                        child, heappop(free_nodes) if free_nodes else self.store.node_count, value
                    )
                    rows.extend(self.watch_object(child))
                self.reference_counts[child] += 1
                edge_id = self.store.intern_link_edge(node, attribute, nodes[child])
            else:
                edge_id = self.store.intern_constant_edge(node, attribute, value)
            self.toggle_edge(edge_id)

    def remove_rows(self, rows: Iterable[Row]) -> list[int]:
        """Toggle the edges for `rows`; return the non-empty objects that became unreferenced."""
        nodes = self.nodes_by_code
        empty_orphans: list[int] = []
        orphans: list[int] = []
        for _, owner, attribute, value, child in rows:
            if attribute in self.excluded_attributes or owner not in nodes:
                continue
            if child:
                edge_id = self.store.intern_link_edge(nodes[owner], attribute, nodes[child])
                self.reference_counts[child] -= 1
                if not self.reference_counts[child]:
                    (orphans if value else empty_orphans).append(child)
            else:
                edge_id = self.store.intern_constant_edge(nodes[owner], attribute, value)
            self.toggle_edge(edge_id)
        for code in empty_orphans:
            self.release_object(code)
        return orphans

    def toggle_edge(self, edge_id: Any) -> None:
        """Toggle the membership of `edge_id` in `changed_edges`."""
        if edge_id in self.changed_edges:
            self.changed_edges.remove(edge_id)
        else:
            self.changed_edges.add(edge_id)

    def bind_object(self, code: int, node: int, concept_number: Constant) -> None:
        """Map object `code` to `node`, and record its `concept_number` unless that is 0."""
        self.nodes_by_code[code] = node
        self.reference_counts[code] = 0
        if concept_number:
            self.concept_edges[node] = self.store.intern_constant_edge(node, None, concept_number)
            self.toggle_edge(self.concept_edges[node])

    def release_object(self, code: int) -> None:
        """Unmap object `code` and return its node to the free heap."""
        node = self.nodes_by_code.pop(code)
        del self.reference_counts[code]
        if node in self.concept_edges:
            self.toggle_edge(self.concept_edges.pop(node))
        heappush(self.get_free_nodes(self.store.node_origins[node]), node)

    def get_free_nodes(self, origin: tuple[int, Constant]) -> list[int]:
        """Return the free nodes for `origin` as a min-heap, so that reuse is deterministic."""
        if origin not in self.free_nodes:
            origin_nodes = self.store.nodes_by_origin.get(origin, ())
            self.free_nodes[origin] = [
                node for node in origin_nodes if node not in self.reserved_nodes
            ]
        return self.free_nodes[origin]
