"""Search for the most active concepts that match a cue."""

import heapq
import math
import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from cogarch.memories.semantic.activation import ConceptActivator, compute_log_probability
from cogarch.memories.semantic.store import Concept, ConceptStore, Feature, Key

type Number = int | float
COMPARISONS: dict[str, Callable[[Number, Number], bool]] = {
    "less": operator.lt,
    "greater": operator.gt,
    "less-or-equal": operator.le,
    "greater-or-equal": operator.ge,
}
EXTREMUM_SIGNS = frozendict(max=1, min=-1)


class MathTest(NamedTuple):
    """A comparison or extremum test on the numeric values of an attribute."""

    attribute: Key
    operator_name: str  # A key of COMPARISONS or EXTREMUM_SIGNS.
    bound: Number = 0


class SemanticCue(NamedTuple):
    """The constraints of one query."""

    positive_features: Sequence[Feature]
    negative_features: Sequence[Feature] = ()
    prohibited_numbers: Collection[int] = ()
    math_tests: Sequence[MathTest] = ()


def find_concepts(
    activator: ConceptActivator,
    cue: SemanticCue,
    limit: int,
    compute_spread: Callable[[], Mapping[int, float]] | None,
) -> list[Concept]:
    """Return the concepts that match `cue`, most active first, stopping after `limit` matches.

    Scans the concepts that have the rarest feature. A max or min test scans all of them and returns
    at most one. `compute_spread`, unless None, returns the spreading activation by concept number.
    """
    store = activator.store
    index = store.feature_index
    features, comparisons = cue.positive_features, cue.math_tests
    if comparisons:
        features = [*features, *[(test.attribute, None) for test in comparisons]]
        comparisons = [test for test in comparisons if test.operator_name in COMPARISONS]
    try:
        required_postings = [index[feature] for feature in features]
    except KeyError:
        return []
    if not cue.positive_features:
        return []
    posting_sizes = list(map(len, required_postings))
    rarest_index = posting_sizes.index(min(posting_sizes))
    rarest_feature, rarest_postings = features[rarest_index], required_postings.pop(rarest_index)
    excluded_postings = [cue.prohibited_numbers]
    for feature in cue.negative_features:
        excluded_postings.append(index.get(feature, ()))
    if store.activation_mode == "base-level" and activator.options.base_update_policy == "naive":
        for number in rarest_postings:
            activator.recompute_activation(store.concepts[number])
    if compute_spread and len(rarest_postings) > 1:
        candidates = iter_concepts_with_spread(activator, rarest_feature, compute_spread())
    else:
        candidates = store.iter_by_activation(rarest_feature)
    has_extremum_test = len(comparisons) < len(cue.math_tests)
    matches = []
    for concept in candidates:
        number = concept.number
        for postings in required_postings:
            if number not in postings:
                break
        else:
            for excluded_numbers in excluded_postings:
                if number in excluded_numbers:
                    break
            else:
                if not comparisons or are_comparisons_satisfied(concept, comparisons):
                    matches.append(concept)
                    if len(matches) >= limit and not has_extremum_test:
                        break
    return select_extremum(matches, cue.math_tests) if has_extremum_test else matches


def iter_concepts_with_spread(
    activator: ConceptActivator, feature: Feature, spread: Mapping[int, float]
) -> Iterator[Concept]:
    """Iterate over the concepts with `feature`, by descending activation including `spread`."""
    store: ConceptStore = activator.store
    postings = store.feature_index[feature]

    def compute_total_activation(concept: Concept) -> float:
        if concept.number in spread:
            return compute_base_activation(activator, concept) + spread[concept.number]
        return -math.inf if concept.activation is None else concept.activation

    recipients = [store.concepts[number] for number in spread if number in postings]
    recipients.sort(
        key=lambda concept: (compute_total_activation(concept), -postings[concept.number]),
        reverse=True,
    )
    other_concepts = (
        concept for concept in store.iter_by_activation(feature) if concept.number not in spread
    )
    return iter(heapq.merge(recipients, other_concepts, key=compute_total_activation, reverse=True))


def compute_base_activation(activator: ConceptActivator, concept: Concept) -> float:
    """Return the activation of `concept` to which spread is added; a default if it has no uses."""
    if concept.activation is None or not concept.recent_uses:
        return compute_log_probability(activator.compute_unused_odds())
    return concept.activation


def get_numeric_values(concept: Concept, attribute: Key) -> list[Number]:
    """Return the integer and float values of `attribute` in `concept`."""
    values: list[Number] = []
    for fact_attribute, value in concept.facts:
        if fact_attribute == attribute:
            if type(value) is int:
                values.append(value)
            elif type(value) is tuple:
                values.append(value[0])
    return values


def are_comparisons_satisfied(concept: Concept, tests: Sequence[MathTest]) -> bool:
    """Return whether each of `tests` holds for at least one value in `concept`."""
    for attribute, operator_name, bound in tests:
        for value in get_numeric_values(concept, attribute):
            if COMPARISONS[operator_name](value, bound):
                break
        else:
            return False
    return True


def select_extremum(concepts: list[Concept], tests: Sequence[MathTest]) -> list[Concept]:
    """Return the optimum of the max and min `tests` among `concepts`, as a list of at most one.

    `concepts` is ordered most active first. A concept replaces the current optimum only if it is
    strictly better in every test.
    """
    objectives = [
        (test.attribute, EXTREMUM_SIGNS[test.operator_name])
        for test in tests
        if test.operator_name in EXTREMUM_SIGNS
    ]
    selection, best_scores = [], dict.fromkeys(objectives, -math.inf)
    for concept in concepts:
        scores = {}
        for objective, best_score in best_scores.items():
            attribute, sign = objective
            for value in get_numeric_values(concept, attribute):
                if sign * value > best_score:
                    best_score = scores[objective] = sign * value
        if len(scores) == len(best_scores):
            selection, best_scores = [concept], scores
    return selection
