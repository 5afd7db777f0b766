"""Graph match: binds each object of a cue to a distinct node, in many episodes at once."""

from collections.abc import Callable
from typing import Final

from cogarch.memories.episodic.cues import Cue, CueEdge, CueNode
from cogarch.memories.episodic.store import ROOT_NODE
from cogarch.memories.episodic.windows import EpisodeSet, EpisodeWindow, make_suffix_mask

# A match with fewer backtracks runs to completion despite a pending SIGINT.
BACKTRACKS_PER_INTERRUPT_CHECK: Final = 50_000


def match_cue_graph(
    cue: Cue, window: EpisodeWindow, episodes: EpisodeSet, check_interrupt: Callable[[], None]
) -> EpisodeSet:
    """Return a subset of `episodes` that graph-match `cue`, including the newest match, or 0.

    Sets each positive cue node's `bound_node` to its binding in that newest episode.
    """
    cue_node: CueNode
    cue_nodes: list[CueNode] = []
    for cue_node in reversed(cue.nodes):
        if cue_node.is_positive:
            cue_nodes.append(cue_node)
            compute_match_episodes(cue_node, window, episodes)
            if not cue_node.match_episodes:
                return 0
    if not cue_nodes:
        return episodes
    compute_match_episodes(cue.root, window, episodes)
    cue_nodes.reverse()
    return bind_cue_nodes(
        cue_nodes, window, cue.root.match_episodes.get(ROOT_NODE, 0), check_interrupt
    )


def compute_match_episodes(cue_node: CueNode, window: EpisodeWindow, episodes: EpisodeSet) -> None:
    """Set `cue_node.match_episodes`: by store node, the `episodes` in which its subgraph matches.

    Ignores the constraints that shared objects agree and that bindings are distinct.
    """
    cue_edge: CueEdge
    cue_node.match_episodes = {}
    cue_node.owns_trial_node = False
    for node, path in cue_node.path_episodes.items():
        remaining_episodes: EpisodeSet = path & episodes
        for cue_edge in cue_node.constant_edges:
            if remaining_episodes and cue_edge.is_positive:
                remaining_episodes &= (
                    window.get_edge_episodes(cue_edge.edges_by_node[node])
                    if node in cue_edge.edges_by_node
                    else 0
                )
        for cue_edge in cue_node.link_edges:
            if remaining_episodes and cue_edge.is_positive and cue_edge.target is not None:
                remaining_episodes &= compute_link_episodes(
                    cue_edge.edges_by_node.get(node, {}), cue_edge.target, window
                )
        if remaining_episodes:
            cue_node.match_episodes[node] = remaining_episodes


def compute_link_episodes(
    children: dict[int, int], target: CueNode, window: EpisodeWindow
) -> EpisodeSet:
    """Return the episodes of `window` in which an edge in `children` matches `target`."""
    episodes: EpisodeSet = 0
    for child, edge_id in children.items():
        if child in target.match_episodes:
            episodes |= target.match_episodes[child] & window.get_edge_episodes(edge_id)
    return episodes


def bind_cue_nodes(
    cue_nodes: list[CueNode],
    window: EpisodeWindow,
    episodes: EpisodeSet,
    check_interrupt: Callable[[], None],
) -> EpisodeSet:
    """Bind `cue_nodes` by backtracking, and return the `episodes` in which the best binding holds.

    After each complete binding, the search continues with newer episodes only.
    """
    codes_by_node: dict[int, int] = {}  # The cue object to which each store node is bound.
    best_episodes: EpisodeSet = 0
    depth: int = 0
    backtrack_count: int = 0
    cue_node: CueNode
    find_binding_candidates(cue_nodes[0], window, episodes)
    while depth >= 0 and episodes:
        cue_node = cue_nodes[depth]
        if cue_node.owns_trial_node:
            cue_node.owns_trial_node = False
            del codes_by_node[cue_node.trial_node]
        if not cue_node.candidates:
            depth -= 1
            backtrack_count += 1
            if backtrack_count % BACKTRACKS_PER_INTERRUPT_CHECK == 0:
                check_interrupt()
            continue
        node, remaining_episodes = cue_node.candidates.pop()
        remaining_episodes &= episodes
        if not remaining_episodes or codes_by_node.get(node, cue_node.code) != cue_node.code:
            continue
        cue_node.trial_node = node
        cue_node.owns_trial_node = node not in codes_by_node
        codes_by_node[node] = cue_node.code
        if depth + 1 < len(cue_nodes):
            depth += 1
            find_binding_candidates(cue_nodes[depth], window, remaining_episodes)
        else:
            best_episodes = remaining_episodes
            episodes &= make_suffix_mask(remaining_episodes.bit_length())
            for cue_node in cue_nodes:
                cue_node.bound_node = cue_node.trial_node
    return best_episodes


def find_binding_candidates(cue_node: CueNode, window: EpisodeWindow, episodes: EpisodeSet) -> None:
    """Set `cue_node.candidates` to the children of its bound parents, in descending order."""
    link: CueEdge
    child_maps: list[dict[int, int]] = []
    for link in cue_node.incoming_edges:
        if link.is_positive:
            child_maps.append(link.edges_by_node.get(link.owner.trial_node, {}))
    cue_node.candidates = []
    for node in child_maps[0].keys() & cue_node.match_episodes.keys():
        remaining_episodes: EpisodeSet = episodes & cue_node.match_episodes[node]
        for children in child_maps:
            remaining_episodes &= (
                window.get_edge_episodes(children[node]) if node in children else 0
            )
        if remaining_episodes:
            cue_node.candidates.append((node, remaining_episodes))
    cue_node.candidates.sort(reverse=True)
