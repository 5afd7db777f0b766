"""Concept activation by recency, frequency or both (base-level activation)."""

import math

from cogarch.memories.semantic.options import SemanticOptions
from cogarch.memories.semantic.store import Concept, ConceptStore

MAX_RECENT_USES = 10  # Only this many of the most recent uses contribute to the base level.
INHIBITION_TIME_SCALE = 10
# Values of Concept.prohibition_state. DISCOUNTED means that the prohibited use has been removed
# from the history.
NOT_PROHIBITED, PROHIBITED, DISCOUNTED = range(3)


class ConceptActivator:
    """Updates the activations in a store.

    Time is measured in uses of any concept, not in decisions.
    """

    def __init__(self, store: ConceptStore, options: SemanticOptions) -> None:
        self.store = store
        self.options = options
        self.update_count = 0
        self.concepts_by_last_use = {
            concept.last_use: concept for concept in store.concepts.values() if concept.last_use
        }

    def record_use(self, concept: Concept) -> None:
        """Advance the clock, add a use to the history of `concept` and recompute its activation."""
        store = self.store
        current_time = store.clock
        store.clock += 1
        if concept.prohibition_state:
            self.discard_prohibited_use(concept)
            concept.prohibition_state = NOT_PROHIBITED
        if (
            store.activation_mode == "base-level"
            and self.options.base_update_policy == "incremental"
        ):
            for age in self.options.get_incremental_ages():
                if current_time - age in self.concepts_by_last_use:
                    self.recompute_activation(self.concepts_by_last_use[current_time - age])
        self.concepts_by_last_use.pop(concept.last_use, None)
        self.concepts_by_last_use[current_time] = concept
        if not concept.use_count:
            concept.first_use = current_time
        concept.use_count += 1
        concept.last_use = current_time
        concept.recent_uses = (current_time, *concept.recent_uses[: MAX_RECENT_USES - 1])
        self.update_count += 1
        store.set_activation(concept, self.compute_activation(concept))

    def record_store(self, concept: Concept) -> None:
        """Update the activation of `concept` after a rule stores it.

        This counts as a use only with `activate_on_add`. Otherwise, in recency mode, `concept`
        still becomes the most recent.
        """
        if self.options.activate_on_add:
            self.record_use(concept)
        elif self.store.activation_mode == "recency":
            self.update_count += 1
            self.store.set_activation(concept, float(self.store.clock))
        else:
            self.recompute_activation(concept)

    def recompute_activation(self, concept: Concept) -> None:
        """Recompute the activation of `concept` at the current time, without adding a use."""
        self.discard_prohibited_use(concept)
        self.update_count += 1
        self.store.set_activation(concept, self.compute_activation(concept))

    def mark_prohibited(self, concept: Concept) -> None:
        """In base-level mode, mark the last use of `concept` for deferred removal."""
        if (
            concept.prohibition_state == NOT_PROHIBITED
            and self.store.activation_mode == "base-level"
        ):
            concept.prohibition_state = PROHIBITED
            self.store.mark_modified(concept)

    def discard_prohibited_use(self, concept: Concept) -> None:
        """Remove the last use of `concept` if it is marked PROHIBITED."""
        if concept.prohibition_state == PROHIBITED:
            concept.prohibition_state = DISCOUNTED
            if concept.recent_uses:
                concept.recent_uses = concept.recent_uses[1:]
                concept.use_count -= 1

    def apply_activation_mode(self) -> None:
        """Recompute all activations if the mode changed, since modes have different scales."""
        store = self.store
        if store.activation_mode != self.options.activation_mode:
            store.activation_mode = self.options.activation_mode
            for concept in store.concepts.values():
                if concept.activation is not None:
                    concept.activation = self.compute_activation(concept)
                    store.mark_modified(concept)
            store.rebuild_rankings()

    def compute_activation(self, concept: Concept) -> float:
        """Return the activation of `concept` in the store's activation mode."""
        activation_mode = self.store.activation_mode
        if activation_mode == "recency":
            return float(concept.last_use)
        if activation_mode == "frequency" and concept.use_count:
            return float(concept.use_count)
        return self.compute_base_level(concept)

    def compute_base_level(self, concept: Concept) -> float:
        """Return log(s / (1 + s)), where s sums age ** -decay over the uses of `concept`."""
        current_time = self.store.clock
        decay = self.options.base_decay
        recent_uses = concept.recent_uses
        if not recent_uses:
            return compute_log_probability(self.compute_unused_odds())
        odds: float = sum([(current_time - time) ** -decay for time in recent_uses])
        if self.options.base_inhibition:
            age = current_time - recent_uses[0]
            return compute_log_probability(odds) + compute_log_probability(
                age / (age + INHIBITION_TIME_SCALE)
            )
        return compute_log_probability(odds)

    def compute_unused_odds(self) -> float:
        """Return the odds of an unused concept: one use at time -`base_unused_age_offset`."""
        age = self.store.clock + self.options.base_unused_age_offset
        return math.pow(age, -self.options.base_decay)


def compute_log_probability(odds: float) -> float:
    """Convert `odds` to a log probability, or to -1e9 if they are not positive."""
    return math.log(odds / (1 + odds)) if odds > 0 else -1e9
