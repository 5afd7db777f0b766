"""Search for the episode that best matches a cue.

The search proceeds backward in time, one window of episodes at a time. Before each window it skips
to the newest episode whose leaves could exceed the best score, so a rare leaf prunes most windows.
"""

from collections.abc import Callable, Collection
from typing import Any, Final

from cogarch.memories.episodic.cues import Cue, CueEdge, CueNode
from cogarch.memories.episodic.graph_match import match_cue_graph
from cogarch.memories.episodic.store import ROOT_NODE, EpisodeStore
from cogarch.memories.episodic.windows import (
    EpisodeSet,
    EpisodeWindow,
    find_last_occurrence,
    make_suffix_mask,
)

MIN_WINDOW_WIDTH: Final = 30  # The number of bits in one digit of a CPython integer.
MAX_WINDOW_WIDTH: Final = 16_384


class EpisodeSearch:
    """The constraints and the result of one query.

    Constrain it with `limit_before`, `limit_after` and `prohibited_times`. `find_best_episode`
    stores the result in `time`, `score`, `cardinality` and `is_graph_match`.
    """

    def __init__(
        self, store: EpisodeStore, uses_graph_match: bool, check_interrupt: Callable[[], None]
    ) -> None:
        self.store = store
        self.uses_graph_match = uses_graph_match
        self.check_interrupt = check_interrupt
        self.maximum_time: int = store.last_time
        self.minimum_time = 1
        self.prohibited_times: Collection[int] = ()
        self.perfect_score = 0.0
        # May be False if a leaf's activation is not positive.
        self.is_perfect_score_maximal = True
        # As in Soar, candidates start at the newest episode that matches any leaf.
        self.has_matched_leaf = False
        self.time = 0
        self.score = 0.0
        self.cardinality = 0
        self.is_graph_match = False

    def limit_before(self, time: Any) -> None:
        """Restrict the search to episodes before `time`."""
        if time <= self.maximum_time:
            self.maximum_time = max(time - 1, 0)

    def limit_after(self, time: Any) -> None:
        """Restrict the search to episodes after `time`."""
        if time >= self.minimum_time:
            self.minimum_time = min(time, self.store.last_time) + 1

    def find_best_episode(self, cue: Cue) -> bool:
        """Search for the best match of `cue`, and return whether an episode was found."""
        cue.resolve_edges(self.store)
        self.perfect_score = cue.compute_perfect_score()
        leaf: CueEdge
        for leaf in cue.leaves:
            if (leaf.weight > 0) != leaf.is_positive:
                self.is_perfect_score_maximal = False
        time_limit: int = self.maximum_time
        width: int = MIN_WINDOW_WIDTH
        while time_limit >= self.minimum_time:
            last_time = self.find_next_candidate_time(cue, time_limit)
            if last_time < self.minimum_time:
                break
            if time_limit - last_time > width:
                width = MIN_WINDOW_WIDTH
            first_time: int = max(last_time - width + 1, self.minimum_time)
            if self.search_window(
                cue, EpisodeWindow(self.store.toggle_times, first_time, last_time)
            ):
                break
            time_limit = first_time - 1
            width = min(8 * width, MAX_WINDOW_WIDTH)
        return self.time > 0

    def find_next_candidate_time(self, cue: Cue, time_limit: int) -> int:
        """Return an upper bound on the times up to `time_limit` that can match `cue` better."""
        if self.has_matched_leaf and (not self.time or self.score < 0):
            return time_limit
        leaf: CueEdge
        any_leaf_time: int = 0
        all_leaves_time: int = time_limit if self.can_accept_perfect_match() else 0
        leaf_weights: list[tuple[int, float]] = []
        for leaf in cue.leaves:
            time = find_last_occurrence(self.store.toggle_times, leaf.edge_ids, time_limit)
            any_leaf_time = max(any_leaf_time, time)
            if leaf.is_positive:
                all_leaves_time = min(all_leaves_time, time)
            if self.time and leaf.weight > 0:
                leaf_weights.append((time, leaf.weight))
        if not self.time:
            return any_leaf_time
        leaf_weights.sort()
        score_bound: float = 0.0
        while leaf_weights:
            time, weight = leaf_weights.pop()
            score_bound += weight
            if exceeds_score(score_bound, self.score):
                return max(all_leaves_time, time)
        return all_leaves_time

    def search_window(self, cue: Cue, window: EpisodeWindow) -> bool:
        """Update the best match of `cue` from `window`; return whether the search is complete."""
        cue.root.path_episodes = {ROOT_NODE: window.all_episodes}
        for cue_node in cue.nodes:
            compute_path_episodes(cue_node, window)
        leaf: CueEdge
        any_leaf_episodes: EpisodeSet = 0
        perfect_episodes: EpisodeSet = window.all_episodes
        for leaf in cue.leaves:
            compute_leaf_episodes(leaf, window)
            any_leaf_episodes |= leaf.matching_episodes
            perfect_episodes &= (
                leaf.matching_episodes if leaf.is_positive else ~leaf.matching_episodes
            )
        candidates: EpisodeSet = window.all_episodes
        if not self.has_matched_leaf:
            candidates = ~make_suffix_mask(any_leaf_episodes.bit_length())
            self.has_matched_leaf = any_leaf_episodes > 0
        if self.prohibited_times:
            candidates &= ~window.encode_times(self.prohibited_times)
        perfect_episodes &= candidates
        if perfect_episodes and self.can_accept_perfect_match():
            if self.uses_graph_match:
                perfect_episodes = match_cue_graph(
                    cue, window, perfect_episodes, self.check_interrupt
                )
            if perfect_episodes and not self.is_perfect_score_maximal:
                self.rank_candidates(
                    cue, window, candidates & make_suffix_mask(perfect_episodes.bit_length())
                )
            if perfect_episodes and self.can_accept_perfect_match():
                self.update_best_match(cue, window, perfect_episodes, True)
                self.is_graph_match = self.uses_graph_match
                return True
        self.rank_candidates(cue, window, candidates)
        return False

    def can_accept_perfect_match(self) -> bool:
        """Return whether the best score so far does not exceed the perfect score."""
        return not (self.time and exceeds_score(self.score, self.perfect_score))

    def rank_candidates(self, cue: Cue, window: EpisodeWindow, candidates: EpisodeSet) -> None:
        """Score `candidates` in `window` against `cue`, and update the best match."""
        if not candidates:
            return
        leaf: CueEdge
        episodes_by_score: dict[float, EpisodeSet] = {0.0: candidates}
        for leaf in cue.leaves:
            leaf_episodes: EpisodeSet = leaf.matching_episodes & candidates
            if leaf_episodes and leaf_episodes != candidates:
                episodes_by_score = add_score_weight(episodes_by_score, leaf_episodes, leaf.weight)
        self.update_best_match(cue, window, episodes_by_score[max(episodes_by_score)], False)

    def update_best_match(
        self, cue: Cue, window: EpisodeWindow, episodes: EpisodeSet, wins_ties: bool
    ) -> None:
        """Make the newest of `episodes` the best match if it scores higher, or if `wins_ties`."""
        leaf: CueEdge
        bit_index = episodes.bit_length() - 1
        score: float = 0.0
        cardinality: int = 0
        for leaf in cue.leaves:
            if leaf.matching_episodes >> bit_index & 1:
                score += leaf.weight
                cardinality += 1 if leaf.is_positive else -1
        if wins_ties or not self.time or exceeds_score(score, self.score):
            self.time = window.first_time + bit_index
            self.score = score
            self.cardinality = cardinality


def exceeds_score(score: float, other_score: float) -> bool:
    """Return whether `score` exceeds `other_score` by more than floating-point summation error."""
    return score > other_score + 1e-9


def compute_path_episodes(cue_node: CueNode, window: EpisodeWindow) -> None:
    """Set `cue_node.path_episodes` for `window`. Its parents' must already be set."""
    link: CueEdge
    for link in cue_node.incoming_edges:
        episodes_by_child: dict[int, EpisodeSet] = {}
        for node, path in link.owner.path_episodes.items():
            if node in link.edges_by_node:
                children: dict[int, int] = link.edges_by_node[node]
                for child, edge_id in children.items():
                    episodes: EpisodeSet = path & window.get_edge_episodes(edge_id)
                    if episodes:
                        episodes_by_child[child] = episodes_by_child.get(child, 0) | episodes
        if link is not cue_node.incoming_edges[0]:
            episodes_by_child = {
                node: episodes_by_child.get(node, 0) & path
                for node, path in cue_node.path_episodes.items()
            }
        cue_node.path_episodes = episodes_by_child


def compute_leaf_episodes(leaf: CueEdge, window: EpisodeWindow) -> None:
    """Set `leaf.matching_episodes` to the episodes of `window` that match `leaf`."""
    leaf.matching_episodes = 0
    if leaf.target is not None:
        for path in leaf.target.path_episodes.values():
            leaf.matching_episodes |= path
        return
    for node, edge_id in leaf.edges_by_node.items():
        if node in leaf.owner.path_episodes:
            edge_episodes: EpisodeSet = window.get_edge_episodes(edge_id)
            leaf.matching_episodes |= leaf.owner.path_episodes[node] & edge_episodes


def add_score_weight(
    episodes_by_score: dict[float, EpisodeSet], episodes: EpisodeSet, weight: float
) -> dict[float, EpisodeSet]:
    """Return a copy of `episodes_by_score` with `weight` added to the score of `episodes`."""
    groups: dict[float, EpisodeSet] = {}
    for score, group in episodes_by_score.items():
        overlap: EpisodeSet = group & episodes
        if overlap:
            new_score = score + weight
            groups[new_score] = groups.get(new_score, 0) | overlap
        if overlap != group:
            groups[score] = groups.get(score, 0) | group ^ overlap
    return groups
