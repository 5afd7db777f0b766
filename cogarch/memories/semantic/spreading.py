"""Spreading activation along links, from the concepts that are linked to working memory."""

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass

from cogarch.memories.semantic.options import SemanticOptions
from cogarch.memories.semantic.store import Concept, ConceptStore

WeightedLink = tuple[int, float]  # (target concept number, weight)


@dataclass(slots=True)
class SpreadingPath:
    """A path from a source.

    Ordered by descending `flow`, so that heapq pops the strongest first.
    """

    flow: float
    links: tuple[WeightedLink, ...]

    def __lt__(self, other: SpreadingPath) -> bool:
        return self.flow > other.flow


class ActivationSpreader:
    """Computes spreading activation, caching each source's distribution until a link changes."""

    def __init__(self, store: ConceptStore, options: SemanticOptions) -> None:
        self.store = store
        self.options = options
        # By source number, then by recipient number.
        self.share_cache: dict[int, dict[int, float]] = {}
        self.cached_revision = store.link_revision
        self.traversed_link_count = 0

    def compute_spread(self, sources: Mapping[int, float]) -> dict[int, float]:
        """Return the activation that each recipient gains.

        `sources` maps concept numbers to odds.
        """
        previous_shares = (
            self.share_cache if self.cached_revision == self.store.link_revision else {}
        )
        self.cached_revision = self.store.link_revision
        self.share_cache = {
            source: previous_shares[source]
            if source in previous_shares
            else self.compute_shares(source)
            for source in sorted(sources)
            if source in self.store.concepts
        }
        continue_probability = self.options.spreading_continue_probability
        maximum_spread = (
            continue_probability * (1 + continue_probability) ** self.options.spreading_depth_limit
        )
        minimum_spread = self.options.spreading_baseline / maximum_spread
        totals: dict[int, float] = {}
        for source, shares in self.share_cache.items():
            strength = sources[source] / (1 + sources[source])
            for number, share in shares.items():
                totals[number] = totals.get(number, 0.0) + max(strength * share, minimum_spread)
        return {
            number: math.log(total) - math.log(minimum_spread) for number, total in totals.items()
        }

    def compute_shares(self, source: int) -> dict[int, float]:
        """Return each recipient's share of the spread from concept `source`. The shares sum to 1.

        Expands the paths with the highest flow first, until a spreading limit is reached.
        """
        options = self.options
        continue_probability = options.spreading_continue_probability
        minimum_flow = options.spreading_baseline
        remaining_link_count = options.spreading_limit
        flow_by_recipient: dict[int, float] = {}
        paths = [SpreadingPath(1.0, ((source, 1.0),))]
        while paths and remaining_link_count:
            path = heapq.heappop(paths)
            flow = continue_probability * path.flow
            concept = self.store.concepts[path.links[-1][0]]
            for link in get_weighted_links(concept) if flow > minimum_flow else ():
                number, weight = link
                self.traversed_link_count += 1
                if (
                    link in path.links
                    if options.spreading_loop_avoidance
                    else weight < minimum_flow
                ):
                    continue
                flow_by_recipient[number] = flow_by_recipient.get(number, 0.0) + flow * weight
                if not (remaining_link_count := remaining_link_count - 1):
                    break
                if (
                    len(path.links) < options.spreading_depth_limit
                    and continue_probability * flow * weight > minimum_flow
                ):
                    heapq.heappush(paths, SpreadingPath(flow * weight, (*path.links, link)))
        total = sum(flow_by_recipient.values())
        return {number: amount / total for number, amount in flow_by_recipient.items() if amount}

    def update_link_weights(self, concept: Concept, reference_counts: Mapping[int, int]) -> None:
        """Update and normalize the link weights of `concept` from one cycle's `reference_counts`.

        A referenced link gains weight per reference. The others decay once per reference to any
        fact. Nothing changes unless at least one link was referenced.
        """
        update_factor = self.options.spreading_edge_update_factor
        weights = dict(get_weighted_links(concept))
        if weights.keys().isdisjoint(reference_counts):
            return
        decay_factor = update_factor ** sum(reference_counts.values())
        for number, weight in weights.items():
            gain = reference_counts.get(number, 0) * (1 - weight) * (1 - update_factor)
            weights[number] = weight + gain if number in reference_counts else weight * decay_factor
        if total := sum(weights.values()):
            self.store.set_link_weights(
                concept, {number: weights[number] / total for number in weights}
            )


def get_weighted_links(concept: Concept) -> list[WeightedLink]:
    """Return the links of `concept`, sorted by target number. The default weights are uniform."""
    numbers = sorted(target.number for target in concept.get_linked_concepts())
    weights = concept.weights or {}
    return [(number, weights.get(number, 1 / len(numbers))) for number in numbers]
