"""A cue as a directed acyclic graph, with the stored edges that can match each cue edge."""

from collections.abc import Collection
from typing import Any

from cogarch.memories.episodic.store import ROOT_NODE, EpisodeStore, Row, make_exact_key
from cogarch.memories.episodic.windows import EpisodeSet


class CueNode:
    """An object of a cue, with its search state. `code` identifies the object."""

    def __init__(self, code: Any, is_positive: bool) -> None:
        self.code = code
        self.is_positive = is_positive  # True in the positive cue, False in the negative cue.
        self.constant_edges: list[CueEdge] = []
        self.link_edges: list[CueEdge] = []
        self.incoming_edges: list[CueEdge] = []
        # Store nodes that its paths reach in any episode.
        self.reachable_nodes: Collection[int] = ()
        # The reachable nodes that lead to a matching leaf in any episode.
        self.relevant_nodes: set[int] = set()
        # By store node: the episodes of the current window in which all its paths reach that node.
        self.path_episodes: dict[int, EpisodeSet] = {}
        # Graph-match state.
        self.match_episodes: dict[int, EpisodeSet] = self.path_episodes
        self.candidates: list[tuple[int, EpisodeSet]] = []
        self.trial_node: Any = ROOT_NODE
        self.owns_trial_node = False
        self.bound_node: Any = ROOT_NODE


class CueEdge:
    """A WME of a cue. It is a leaf if its value is a constant or an empty object."""

    def __init__(self, owner: CueNode, row: Row, target: CueNode | None, is_positive: bool) -> None:
        self.owner = owner
        self.row = row
        self.target = target
        self.is_positive = is_positive
        self.weight: float = 1.0 if is_positive else -1.0
        # By store node: the edge ID or, for a link, the edge IDs by child node.
        self.edges_by_node: dict[int, Any] = {}
        self.edge_ids: list[int] = []  # For a leaf: all edge IDs in `edges_by_node`.
        # For a leaf: the episodes of the current window that match it.
        self.matching_episodes: EpisodeSet = 0


class Cue:
    """The positive and negative cues, merged under one root.

    An edge that closes a cycle is omitted, as is every object that leads only to such edges.
    Each link to an empty object has a separate node, so that it matches independently.
    """

    def __init__(
        self, rows_by_code: dict[int, list[Row]], positive_code: Any, negative_code: Any
    ) -> None:
        self.rows_by_code = rows_by_code
        self.root = CueNode(positive_code, True)
        self.nodes: list[CueNode] = []  # In topological order, excluding the root.
        self.leaves: list[CueEdge] = []
        self.edges: list[CueEdge] = []
        # None for an object that is on the traversal stack or was omitted.
        self.nodes_by_code: dict[int, CueNode | None] = {positive_code: None, negative_code: None}
        self.add_subgraph(positive_code, True)
        if negative_code and negative_code != positive_code:
            self.add_subgraph(negative_code, False)
        self.nodes.reverse()

    def add_subgraph(self, start_code: Any, is_positive: bool) -> None:
        """Add the objects reachable from `start_code`, by iterative depth-first traversal."""
        cue_node: CueNode = self.root
        rows = iter(self.rows_by_code[start_code])
        ancestor_stack: list[Any] = []
        while True:
            row = next(rows, None)
            if row is None:
                if not ancestor_stack:
                    return
                finished_node: CueNode = cue_node
                cue_node, rows, row = ancestor_stack.pop()
                if finished_node.constant_edges or finished_node.link_edges:
                    self.nodes_by_code[finished_node.code] = finished_node
                    self.nodes.append(finished_node)
                    self.add_edge(cue_node, row, finished_node, is_positive)
                continue
            child = row[4]
            if not child:
                self.leaves.append(self.add_edge(cue_node, row, None, is_positive))
            elif child in self.nodes_by_code:
                if self.nodes_by_code[child] is not None:
                    self.add_edge(cue_node, row, self.nodes_by_code[child], is_positive)
            elif self.rows_by_code[child]:
                self.nodes_by_code[child] = None
                ancestor_stack.append((cue_node, rows, row))
                cue_node = CueNode(child, is_positive)
                rows = iter(self.rows_by_code[child])
            else:
                empty_node = CueNode(child, is_positive)
                self.nodes.append(empty_node)
                self.leaves.append(self.add_edge(cue_node, row, empty_node, is_positive))

    def add_edge(
        self, owner: CueNode, row: Row, target: CueNode | None, is_positive: bool
    ) -> CueEdge:
        """Add and return the edge for `row` from `owner` to `target` (None for a constant)."""
        cue_edge = CueEdge(owner, row, target, is_positive)
        self.edges.append(cue_edge)
        if target is None:
            owner.constant_edges.append(cue_edge)
        else:
            owner.link_edges.append(cue_edge)
            target.incoming_edges.append(cue_edge)
        return cue_edge

    def compute_perfect_score(self) -> float:
        """Return the sum of the weights of the positive leaves."""
        leaf: CueEdge
        score: float = 0.0
        for leaf in self.leaves:
            if leaf.is_positive:
                score += leaf.weight
        return score

    def resolve_edges(self, store: EpisodeStore) -> None:
        """Find the edges of `store` that can match each cue edge.

        A top-down pass finds the reachable nodes; a bottom-up pass keeps those that lead to a leaf.
        """
        self.root.reachable_nodes = (ROOT_NODE,)
        for cue_node in self.nodes:
            find_reachable_nodes(cue_node, store)
        for cue_node in reversed(self.nodes):
            find_relevant_nodes(cue_node, store)
        find_relevant_nodes(self.root, store)


def find_reachable_nodes(cue_node: CueNode, store: EpisodeStore) -> None:
    """Set `cue_node.reachable_nodes` to the nodes of `store` that all its incoming edges reach."""
    link: CueEdge
    for link in cue_node.incoming_edges:
        link.edges_by_node = filter_by_nodes(
            store.link_index.get(make_exact_key(link.row[2])), link.owner.reachable_nodes
        )
        child_maps = list(link.edges_by_node.values())
        child_nodes: Any = child_maps[0] if len(child_maps) == 1 else set().union(*child_maps)
        cue_node.reachable_nodes = (
            child_nodes
            if link is cue_node.incoming_edges[0]
            else set(child_nodes) & set(cue_node.reachable_nodes)
        )


def find_relevant_nodes(cue_node: CueNode, store: EpisodeStore) -> None:
    """Set `cue_node.relevant_nodes`, and keep only the edges of `store` that lead to a leaf."""
    cue_edge: CueEdge
    for cue_edge in cue_node.constant_edges:
        edges_by_value = store.constant_index.get(make_exact_key(cue_edge.row[2]))
        if edges_by_value:
            cue_edge.edges_by_node = filter_by_nodes(
                edges_by_value.get(make_exact_key(cue_edge.row[3])), cue_node.reachable_nodes
            )
            cue_edge.edge_ids = list(cue_edge.edges_by_node.values())
            cue_node.relevant_nodes.update(cue_edge.edges_by_node)
    for cue_edge in cue_node.link_edges:
        assert cue_edge.target is not None
        target: CueNode = cue_edge.target
        relevant_edges = {}
        for node, children in cue_edge.edges_by_node.items():
            if target.constant_edges or target.link_edges:
                children = filter_by_nodes(children, target.relevant_nodes)
            else:
                cue_edge.edge_ids.extend(children.values())
            if children:
                relevant_edges[node] = children
                cue_node.relevant_nodes.add(node)
        cue_edge.edges_by_node = relevant_edges


def filter_by_nodes(
    entries_by_node: dict[int, Any] | None, nodes: Collection[int]
) -> dict[int, Any]:
    """Return the entries of `entries_by_node` for `nodes`, iterating over the smaller one."""
    if not entries_by_node:
        return {}
    entries: dict[int, Any] = entries_by_node
    if len(nodes) < len(entries):
        return {node: entries[node] for node in nodes if node in entries}
    return {node: entry for node, entry in entries.items() if node in nodes}
