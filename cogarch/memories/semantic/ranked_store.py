"""A concept store combined with the components that rank its concepts."""

from collections.abc import Callable

from cogarch.memories.semantic.activation import ConceptActivator
from cogarch.memories.semantic.options import SemanticOptions
from cogarch.memories.semantic.search import SemanticCue, compute_base_activation, find_concepts
from cogarch.memories.semantic.spreading import ActivationSpreader
from cogarch.memories.semantic.store import Concept, ConceptStore


class RankedStore:
    """A store with its activator and spreader. `collect_sources` returns the spreading sources."""

    def __init__(
        self,
        store: ConceptStore,
        options: SemanticOptions,
        collect_sources: Callable[[bool], dict[int, float]],
    ) -> None:
        self.store = store
        self.options = options
        self.collect_sources = collect_sources
        self.activator = ConceptActivator(store, options)
        self.spreader = ActivationSpreader(store, options)
        self.activator.apply_activation_mode()

    def find_concepts(self, cue: SemanticCue, limit: int) -> list[Concept]:
        """Return at most `limit` concepts that match `cue`, most active first."""
        return find_concepts(
            self.activator, cue, limit, self.compute_spread if self.options.spreading else None
        )

    def compute_spread(self) -> dict[int, float]:
        """Return the activation that spreads from working memory to each concept, by number."""
        if not (self.options.spreading and self.store.activation_mode == "base-level"):
            return {}
        default_odds = self.activator.compute_unused_odds()
        strengths = self.collect_sources(self.options.spreading_wma_source)
        return self.spreader.compute_spread(
            {number: odds or default_odds for number, odds in strengths.items()}
        )

    def make_activation_function(self) -> Callable[[Concept], float | None]:
        """Return a function from a concept to its activation including spread, or to None."""
        spread = self.compute_spread()

        def get_activation(concept: Concept) -> float | None:
            if concept.number in spread:
                return compute_base_activation(self.activator, concept) + spread[concept.number]
            return concept.activation

        return get_activation
