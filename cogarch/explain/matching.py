"""A read-only matcher that evaluates one condition at a time, to report on each.

The kernel's Rete matches only whole rules, and a query there would count against the agent's
partial match limit. This matcher raises TooManyMatches after MAX_MATCH_ATTEMPTS.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from typing import Any, NamedTuple

from cogarch.errors import CommandError
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Element, Identifier, Value
from cogarch.language import walk
from cogarch.language.model import (
    Comparison,
    Condition,
    Constant,
    Disjunction,
    Negation,
    Pattern,
    Test,
    UnaryTest,
    Variable,
)
from cogarch.language.printing import format_test

MAX_MATCH_ATTEMPTS = 500_000  # Tests of an element against a condition, per query.
# This many full scans for one attribute cost as much as an index by value.
MAX_SCANS_BEFORE_INDEXING = 10
CONVERSE_RELATIONS = frozendict({"<": ">", ">": "<", "<=": ">=", ">=": "<="})
type Bindings = dict[str, Value]
type TypedKey = tuple[type, Any]


class TooManyMatches(CommandError):
    """A query exceeded its limit of match attempts."""


class PartialMatch(NamedTuple):
    """A partial match that represents `multiplicity` matches with equal live variables."""

    bindings: Bindings
    elements: tuple[Element, ...] = ()
    multiplicity: int = 1


class MatchStep(NamedTuple):
    """One condition of a match plan."""

    source_condition: Condition
    condition: Condition  # With each comparison moved to where both operands are bound.
    # Variables that are bound after this step and used by later steps.
    live_variables: frozenset[str]


class NegationCache(NamedTuple):
    """The match plan of a negation, and its result for each binding of its variables."""

    negation: Negation  # Keeps the object alive, so that its id() is not reused.
    variable_names: set[str]
    steps: list[MatchStep]
    blocking_matches: dict[tuple[TypedKey, ...], tuple[Element, ...] | None]


def make_typed_key(value: object) -> TypedKey:
    """Return a key for `value` that distinguishes 1 from 1.0, as rule matching does."""
    return type(value), value


def get_bound_variables(pattern: Pattern) -> set[str]:
    """Return the names of the variables that `pattern` binds."""
    tests = pattern.identifier + pattern.attribute + pattern.value
    return {variable.name for variable in walk.get_bound_variables(tests)}


def get_slot_key(pattern: Pattern) -> tuple[str, str]:
    """Return the identifier variable and the attribute test of `pattern`."""
    return walk.get_identifier_variable(pattern).name, format_test(pattern.attribute)


def reorder_conditions(
    conditions: Sequence[Condition], bound_names: Collection[str] = ()
) -> list[Condition]:
    """Return `conditions` in source order, each deferred until the variables it needs are bound.

    `bound_names` are bound initially. In ^block <a> ^block <b>, the second condition is also
    deferred after all other ready conditions, because the tests on <a> reduce the cross product.
    """
    outer_variables = {
        name
        for condition in conditions
        if isinstance(condition, Pattern)
        for name in get_bound_variables(condition)
    }
    bound_variables = set(bound_names)
    visited_slots: set[tuple[str, str]] = set()

    def compute_priority(condition: Condition) -> int:
        if isinstance(condition, Negation):
            required_names = walk.collect_variable_names([condition]) & outer_variables
            return 0 if required_names <= bound_variables else 3
        if not (
            condition.is_state or walk.get_identifier_variable(condition).name in bound_variables
        ):
            return 2
        is_repeated_slot = get_slot_key(condition) in visited_slots
        return int(is_repeated_slot and not get_bound_variables(condition) <= bound_variables)

    indexes_by_variable: dict[str, list[int]] = {}
    for index, condition in enumerate(conditions):
        for name in walk.collect_variable_names([condition]):
            indexes_by_variable.setdefault(name, []).append(index)
    queue = sorted(
        (compute_priority(condition), index) for index, condition in enumerate(conditions)
    )
    ordered: dict[int, Condition] = {}
    while queue:
        queued_priority, index = heappop(queue)
        if index in ordered:
            continue
        if (priority := compute_priority(condition := conditions[index])) > queued_priority:
            heappush(queue, (priority, index))
            continue
        ordered[index] = condition
        if isinstance(condition, Pattern):
            visited_slots.add(get_slot_key(condition))
            new_variables = get_bound_variables(condition) - bound_variables
            bound_variables |= new_variables
            dependent_indexes = {i for name in new_variables for i in indexes_by_variable[name]}
            for dependent_index in dependent_indexes:
                heappush(queue, (compute_priority(conditions[dependent_index]), dependent_index))
    return list(ordered.values())


def sort_by_selectivity(conditions: Sequence[Condition]) -> list[Condition]:
    """Sort `conditions` so that those that bind no value come first. For unreported orders only."""

    def binds_value(condition: Condition) -> bool:
        return isinstance(condition, Pattern) and bool(walk.get_bound_variables(condition.value))

    return sorted(
        conditions,
        key=lambda condition: (
            binds_value(condition) or isinstance(condition, Pattern) and condition.is_state
        ),
    )


def build_match_steps(
    conditions: Sequence[Condition], bound_names: Collection[str] = ()
) -> list[MatchStep]:
    """Return the match plan for `conditions`, where `bound_names` are bound initially."""
    ordered = reorder_conditions(conditions, bound_names)
    bound_variables = set(bound_names)
    deferred_comparisons: dict[str, list[Comparison]] = {}

    def rewrite_test(test: Test, generated_name: str) -> Test:
        """Defer each comparison in `test` with an unbound operand, through `generated_name`."""
        parts = list(test)
        for part in test:
            if isinstance(part, Variable):
                parts += deferred_comparisons.pop(part.name, ())
            elif isinstance(part, Comparison) and isinstance(part.term, Variable):
                if part.term.name not in bound_variables:
                    converse = CONVERSE_RELATIONS.get(part.relation, part.relation)
                    comparisons = deferred_comparisons.setdefault(part.term.name, [])
                    comparisons.append(Comparison(converse, Variable(generated_name)))
                    parts[parts.index(part)] = Variable(generated_name)
        return tuple(parts)

    rewritten_conditions: list[Condition] = []
    for index, condition in enumerate(ordered):
        if isinstance(condition, Pattern):
            bound_variables |= get_bound_variables(condition)
            # Spaces prevent a collision with a source variable.
            generated_name = f" {len(bound_names)} {index} "
            condition = replace(
                condition,
                identifier=rewrite_test(condition.identifier, generated_name + "identifier"),
                attribute=rewrite_test(condition.attribute, generated_name + "attribute"),
                value=rewrite_test(condition.value, generated_name + "value"),
            )
        rewritten_conditions.append(condition)
    variables_by_step = [
        walk.collect_variable_names([condition]) for condition in rewritten_conditions
    ]
    last_use_index = {
        name: index for index, names in enumerate(variables_by_step) for name in names
    }
    steps, live_variables = [], frozenset[str]()
    for index, names in enumerate(variables_by_step):
        live_variables = frozenset(
            name for name in live_variables | names if last_use_index[name] > index
        )
        steps.append(MatchStep(ordered[index], rewritten_conditions[index], live_variables))
    return steps


def find_known_value(test: Test, bindings: Bindings) -> Value | None:
    """Return the single value that `test` allows under `bindings`, or None if undetermined."""
    for part in test:
        if type(part) is Variable:
            if part.name in bindings:
                return bindings[part.name]
        elif isinstance(part, (str, int, float)):
            return part
    return None


class WorkingMemoryView:
    """A caching view of working memory. Invalid after any working-memory change."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.states = dict.fromkeys(self.kernel.list_states())
        self.selection_cache: dict[object, list[Element]] = {}
        self.negation_caches: dict[int, NegationCache] = {}  # Keyed by id() of the negation.
        self.scan_counts: Counter[TypedKey] = Counter()
        self.value_indexes: dict[TypedKey, dict[TypedKey, list[Element]]] = {}
        self.attempt_count = 0
        self.attempt_limit = MAX_MATCH_ATTEMPTS

    def set_attempt_limit(self, max_attempts: int) -> None:
        """Allow `max_attempts` more match attempts, but at most half of the remaining total."""
        remaining_count = MAX_MATCH_ATTEMPTS - self.attempt_count
        self.attempt_limit = self.attempt_count + min(max_attempts, remaining_count // 2)

    def select_elements(
        self, identifier: Value | None, attribute: Value | None, value: Value | None
    ) -> list[Element]:
        """Return the elements with `identifier`, `attribute` and `value`. None is a wildcard."""
        key = identifier, make_typed_key(attribute), make_typed_key(value)
        if key not in self.selection_cache:
            can_have_elements = identifier is None or isinstance(identifier, Identifier)
            self.selection_cache[key] = (
                self.kernel.find_wmes(identifier, attribute, value) if can_have_elements else []
            )
        return self.selection_cache[key]

    def find_candidates(
        self,
        pattern: Pattern,
        bindings: Bindings,
        attribute: Value | None,
        value: Value | None = None,
    ) -> list[Element]:
        """Return the elements that could match the identifier test of `pattern` under `bindings`.

        `attribute` and `value` filter the result unless None.
        """
        if (identifier := find_known_value(pattern.identifier, bindings)) is not None:
            return self.select_elements(identifier, attribute, value)
        if pattern.is_state:
            return [
                element
                for state in self.states
                for element in self.select_elements(state, attribute, value)
            ]
        if isinstance(value, Constant):
            attribute_key = make_typed_key(attribute)
            self.scan_counts[attribute_key] += 1
            if self.scan_counts[attribute_key] > MAX_SCANS_BEFORE_INDEXING:
                return self.get_value_index(attribute).get(make_typed_key(value), [])
        return self.select_elements(None, attribute, value)

    def get_value_index(self, attribute: Value | None) -> dict[TypedKey, list[Element]]:
        """Return the elements with `attribute`, keyed by value. Built on first use."""
        if make_typed_key(attribute) not in self.value_indexes:
            index = self.value_indexes[make_typed_key(attribute)] = {}
            for element in self.select_elements(None, attribute, None):
                index.setdefault(make_typed_key(element.value), []).append(element)
        return self.value_indexes[make_typed_key(attribute)]

    def evaluate_test(self, test: Test, value: Value, bindings: Bindings) -> bool:
        """Return whether `value` satisfies `test`. A variable missing from `bindings` passes."""
        for part in test:
            if isinstance(part, Disjunction):
                is_satisfied = make_typed_key(value) in map(make_typed_key, part.choices)
            elif isinstance(part, UnaryTest):
                has_lti = self.kernel.evaluate_relation(value, "@", value)
                is_satisfied = part.sign == "$" or (
                    isinstance(value, Identifier) and has_lti == (part.sign == "@+")
                )
            elif isinstance(part, Comparison):
                operand = find_known_value((part.term,), bindings)
                is_satisfied = operand is None or self.kernel.evaluate_relation(
                    value, part.relation, operand
                )
            else:
                operand = find_known_value((part,), bindings)
                is_satisfied = operand is None or make_typed_key(operand) == make_typed_key(value)
            if not is_satisfied:
                return False
        return True

    def match_element(
        self, pattern: Pattern, element: Element, bindings: Bindings
    ) -> Bindings | None:
        """Return `bindings` extended by matching `element` to `pattern`, or None if it fails."""
        self.attempt_count += 1
        if self.attempt_count > self.attempt_limit:
            raise TooManyMatches(
                f"These conditions need over {MAX_MATCH_ATTEMPTS:,} match attempts. Put the most"
                " selective ones first, or test fewer combinations."
            )
        if element.acceptable != pattern.acceptable:
            return None
        if pattern.is_state and element.identifier not in self.states:
            return None
        tests = pattern.identifier, pattern.attribute, pattern.value
        bindings = bindings.copy()
        deferred_tests = []
        for test, value in zip(tests, element, strict=False):
            for part in test:
                if type(part) is not Variable:
                    deferred_tests.append(((part,), value))
                elif (bound_value := bindings.setdefault(part.name, value)) is not value:
                    if make_typed_key(bound_value) != make_typed_key(value):
                        return None
        for test, value in deferred_tests:
            if not self.evaluate_test(test, value, bindings):
                return None
        return bindings

    def iter_extensions(
        self, condition: Condition, partial: PartialMatch
    ) -> Iterator[PartialMatch]:
        """Yield each extension of `partial` that satisfies `condition`."""
        bindings, elements, multiplicity = partial
        if isinstance(condition, Negation):
            if self.find_blocking_match(condition, bindings) is None:
                yield partial
            return
        attribute = find_known_value(condition.attribute, bindings)
        value = find_known_value(condition.value, bindings)
        for element in self.find_candidates(condition, bindings, attribute, value):
            if (extended_bindings := self.match_element(condition, element, bindings)) is not None:
                yield PartialMatch(extended_bindings, (*elements, element), multiplicity)

    def find_blocking_match(
        self, negation: Negation, bindings: Bindings
    ) -> tuple[Element, ...] | None:
        """Return the elements of one match of `negation`'s conditions under `bindings`, or None."""
        if id(negation) not in self.negation_caches:
            steps = build_match_steps(negation.conditions, bindings)
            self.negation_caches[id(negation)] = NegationCache(
                negation, walk.collect_variable_names([negation]), steps, {}
            )
        _, names, steps, blocking_matches = self.negation_caches[id(negation)]
        key = tuple([make_typed_key(bindings.get(name)) for name in names])
        if key not in blocking_matches:
            partials = [PartialMatch(bindings)]
            for step in steps:
                partials = self.extend_matches(partials, step)
            blocking_matches[key] = partials[0].elements if partials else None
        return blocking_matches[key]

    def extend_matches(
        self, partials: Iterable[PartialMatch], step: MatchStep
    ) -> list[PartialMatch]:
        """Extend `partials` by `step`, merging those with equal live variables.

        Merging keeps cross products small.
        """
        merged: dict[tuple[object, ...], PartialMatch] = {}
        for partial in partials:
            for extended_match in self.iter_extensions(step.condition, partial):
                bindings = extended_match.bindings
                key = tuple([make_typed_key(bindings.get(name)) for name in step.live_variables])
                representative = merged.setdefault(key, extended_match)
                if representative is not extended_match:
                    multiplicity = representative.multiplicity + extended_match.multiplicity
                    merged[key] = representative._replace(multiplicity=multiplicity)
        return list(merged.values())

    def iter_match_counts(self, conditions: Sequence[Condition]) -> Iterator[tuple[Condition, int]]:
        """Yield each of `conditions` with the number of partial matches up to and including it."""
        partials = [PartialMatch({})]
        for step in build_match_steps(conditions):
            partials = self.extend_matches(partials, step)
            yield step.source_condition, sum(partial.multiplicity for partial in partials)

    def find_matches(
        self, conditions: Sequence[Condition], bindings: Bindings
    ) -> list[PartialMatch]:
        """Return every complete match of `conditions` that extends `bindings`."""
        partials = [PartialMatch(bindings)]
        for step in build_match_steps(sort_by_selectivity(conditions), bindings):
            partials = [
                extended_match
                for partial in partials
                for extended_match in self.iter_extensions(step.condition, partial)
            ]
        return partials
