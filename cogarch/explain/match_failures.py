"""Explains why a rule does not match: failed conditions, actual elements and near misses."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from cogarch.common.suggestions import compute_similarity
from cogarch.errors import SourceLocation
from cogarch.explain.constant_usage import ConstantUsage, iter_constants
from cogarch.explain.explanation import Explanation, Suspect, format_with_location
from cogarch.explain.matching import (
    Bindings,
    MatchStep,
    PartialMatch,
    WorkingMemoryView,
    build_match_steps,
    find_known_value,
    make_typed_key,
)
from cogarch.explain.notation import (
    format_count,
    format_element,
    format_omitted_count,
    format_value,
)
from cogarch.explain.unbound_variables import iter_misspelled_variables
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Element, Identifier, Value
from cogarch.language import walk
from cogarch.language.model import Condition, Constant, Negation, Pattern, Rule, Variable
from cogarch.language.printing import format_condition

MAX_PRINTED_ELEMENTS = 6  # Per list.
# Partial matches, and elements per partial match, searched for a near miss.
MAX_EXAMINED_ITEMS = 200
MAX_COMPARISONS = 2000  # Total elements per condition.
TYPE_NAMES = frozendict({int: "the integer", float: "the float", str: "the string"})


class NearMiss(NamedTuple):
    """An element that fails a condition only because of one small difference."""

    kind: str  # "spelling", "case", "type" or "proposed"
    field: str  # "attribute" or "value"
    expected: Value
    element: Element

    @property
    def actual(self) -> Value:
        """The element's value in `field`."""
        return self.element.attribute if self.field == "attribute" else self.element.value

    def __str__(self) -> str:
        prefix = "^" if self.field == "attribute" else ""
        expected, actual = prefix + format_value(self.expected), prefix + format_value(self.actual)
        if self.kind == "proposed" and self.element.acceptable:
            return f"{actual} is proposed, but not selected. A test of a proposal ends in +."
        if self.kind == "proposed":
            return f"{actual} is not an acceptable preference: a test ending in + needs a proposal."
        if self.kind == "type":
            type_names = TYPE_NAMES[type(self.expected)], TYPE_NAMES[type(self.actual)]
            return (
                f"{type_names[0]} {expected} is tested and {type_names[1]} {actual} is there:"
                " never equal."
            )
        difference = "letter case" if self.kind == "case" else "spelling"
        return f"{expected} is tested and {actual} is there: they differ in {difference}."


@dataclass(frozen=True, repr=False)
class Failure(Explanation):
    """A condition that no partial match of the preceding conditions satisfies."""

    condition: Condition
    place: SourceLocation | None
    bindings: Bindings  # The condition's variables in one of those partial matches.
    # The actual elements or, for a negation, the blocking ones.
    instead: tuple[Element, ...]
    near_miss: NearMiss | None
    # An action whose unbound variable created the empty object.
    stray_variable: Suspect | None

    @property
    def is_typo(self) -> bool:
        """Whether a misspelled constant or variable is the likely cause."""
        has_similar_constant = self.near_miss is not None and self.near_miss.kind != "proposed"
        return has_similar_constant or self.stray_variable is not None

    @property
    def text(self) -> str:
        """The condition on one line."""
        return " ".join(format_condition(self.condition).split())

    def iter_lines(self) -> Iterator[str]:
        bindings_text = ", ".join(
            f"<{name}> is {format_value(value)}" for name, value in self.bindings.items()
        )
        yield format_with_location(
            self.place, self.text + (f", where {bindings_text}" if bindings_text else "")
        )
        elements_text = " ".join(
            format_element(element, False) for element in self.instead[:MAX_PRINTED_ELEMENTS]
        )
        overflow_text = format_omitted_count(len(self.instead), MAX_PRINTED_ELEMENTS)
        if isinstance(self.condition, Negation):
            elements_text = elements_text or "the absence of what it negates"
            yield f"  It is blocked by {elements_text}{overflow_text}."
        else:
            yield f"  Memory holds {elements_text or 'nothing there'}{overflow_text}."
        if self.near_miss:
            yield f"  Near miss: {self.near_miss}"


@dataclass(frozen=True, repr=False)
class WhyNot(Explanation):
    """The match status of a rule. Each failure assumes that the preceding ones are fixed."""

    rule: str
    place: SourceLocation | None
    condition_count: int
    passed_count: int  # Conditions before the first failure.
    failures: tuple[Failure, ...]
    matches: int
    pending_count: int  # Matches that have not fired yet.
    firing_count: int
    suspects: tuple[Suspect, ...]

    @property
    def failure(self) -> Failure | None:
        """The first failure, or None if the rule matches."""
        return self.failures[0] if self.failures else None

    def iter_lines(self) -> Iterator[str]:
        if self.failure is None:
            yield f"{self.rule} does match, in {format_count(self.matches, 'way')}."
            if self.pending_count:
                yield f"Matches pending in the match set: {self.pending_count}."
            else:
                yield "It has fired for each already. Only a match with new elements fires again."
            return
        position = f"{self.passed_count + 1} of {self.condition_count}"
        heading = f"{self.rule} does not match: condition {position} fails."
        if self.firing_count:
            heading += f" It has fired {format_count(self.firing_count, 'time')} before."
        yield heading
        yield from (f"  {line}" for line in self.failure.iter_lines())
        yield from (
            f"  {suspect}" for suspect in self.suspects if suspect.place != self.failure.place
        )
        for later_failure in self.failures[1:4]:
            yield f"  It would also fail at {later_failure.text}."


class MatchAnalyzer:
    """Analyzes rule matches against working memory, which must not change in the meantime."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.view = WorkingMemoryView(kernel)

    @cached_property
    def rules(self) -> list[Rule]:
        """The rules loaded from source text. Learned rules cannot introduce typos."""
        return self.kernel.list_rule_sources()

    @cached_property
    def constant_usage(self) -> ConstantUsage:
        return ConstantUsage(self.rules, self.view)

    @cached_property
    def pending_counts(self) -> Counter[str]:
        """The number of unfired matches per rule name."""
        match_set = self.kernel.get_match_set()
        return Counter(name for name, _ in match_set["o"] + match_set["i"])

    def analyze_rule(self, rule: Rule, state: Identifier | None = None) -> WhyNot:
        """Match `rule` in `state`, or in any state if None, and diagnose each failed condition."""
        initial_bindings: Bindings = {get_state_variable(rule): state} if state else {}
        steps = build_match_steps(rule.conditions)
        partials, passed_count = [PartialMatch(initial_bindings)], len(steps)
        failures: list[Failure] = []
        for index, step in enumerate(steps):
            if failures and depends_on_unbound_variable(step.condition, partials[0].bindings, rule):
                continue
            if extended := self.view.extend_matches(partials, step):
                partials = extended
                continue
            passed_count = min(passed_count, index)
            failures.append(self.diagnose_failure(step, partials))
            if (near_miss := failures[-1].near_miss) and isinstance(step.condition, Pattern):
                corrected_step = step._replace(condition=apply_near_miss(step.condition, near_miss))
                partials = self.view.extend_matches(partials, corrected_step)
        return WhyNot(
            rule.name,
            rule.place,
            len(steps),
            passed_count,
            tuple(failures),
            0 if failures else sum(partial.multiplicity for partial in partials),
            self.pending_counts[rule.name],
            self.kernel.get_rule_info(rule.name).firing_count,
            tuple(self.list_suspects(rule.name, failures[0])) if failures else (),
        )

    def diagnose_failure(self, step: MatchStep, partials: list[PartialMatch]) -> Failure:
        """Return the Failure for `step`, which extends none of `partials`."""
        condition, bindings = step.condition, partials[0].bindings
        near_miss = variable_suspect = None
        if isinstance(condition, Negation):
            actual_elements = list(self.view.find_blocking_match(condition, bindings) or ())
        else:
            examined_bindings = [partial.bindings for partial in partials[:MAX_EXAMINED_ITEMS]]
            if best := self.find_best_near_miss(condition, examined_bindings):
                near_miss, bindings = best
            actual_elements = self.find_actual_elements(condition, examined_bindings)
            if near_miss:
                actual_elements.sort(key=lambda element: element != near_miss.element)
            else:
                suspects = self.iter_empty_object_suspects(
                    condition, partials[:MAX_PRINTED_ELEMENTS]
                )
                variable_suspect = next(suspects, None)
        names = (
            walk.collect_variable_names([step.source_condition])
            if len(partials) == 1 or near_miss
            else set()
        )
        reported_bindings = {name: value for name, value in bindings.items() if name in names}
        location = next(walk.iter_patterns([step.source_condition])).place
        return Failure(
            step.source_condition,
            location,
            reported_bindings,
            tuple(actual_elements),
            near_miss,
            variable_suspect,
        )

    def find_best_near_miss(
        self, pattern: Pattern, examined_bindings: list[Bindings]
    ) -> tuple[NearMiss, Bindings] | None:
        """Return the best near miss of `pattern` under `examined_bindings`, with its bindings."""
        candidates = (
            (bindings, element)
            for bindings in examined_bindings
            for element in self.iter_near_miss_candidates(pattern, bindings)
        )
        scored = []
        for bindings, element in islice(candidates, MAX_COMPARISONS):
            for score, near_miss in self.iter_near_misses(pattern, bindings, element):
                corrected_pattern = apply_near_miss(pattern, near_miss)
                if self.view.match_element(corrected_pattern, element, bindings) is not None:
                    scored.append((score, (near_miss, bindings)))
        return max(scored, key=lambda pair: pair[0])[1] if scored else None

    def iter_empty_object_suspects(
        self, pattern: Pattern, partials: list[PartialMatch]
    ) -> Iterator[Suspect]:
        """Yield the unbound variables behind the empty objects that `pattern` tests or finds."""
        names = walk.collect_variable_names([pattern])
        for bindings, elements, _ in partials:
            bound_values = [value for name, value in bindings.items() if name in names]
            links = [element for element in elements if element.value in bound_values]
            if (attribute := find_known_value(pattern.attribute, bindings)) is not None:
                candidates = self.view.find_candidates(pattern, bindings, attribute)
                links += candidates[-MAX_PRINTED_ELEMENTS:]
            for link in links:
                value = link.value
                if not isinstance(value, Identifier) or self.view.select_elements(
                    value, None, None
                ):
                    continue
                for name in self.list_supporting_rules(link):
                    if rule := self.kernel.find_rule_source(name):
                        for action, suspect in iter_misspelled_variables(rule, is_suspected=True):
                            if action.attribute == link.attribute:
                                yield suspect

    def list_supporting_rules(self, element: Element) -> list[str]:
        """Return the names of the rules that support `element`."""
        return [preference.rule for preference, _, _ in self.kernel.list_preferences(*element[:3])]

    def find_actual_elements(
        self, pattern: Pattern, examined_bindings: list[Bindings]
    ) -> list[Element]:
        """Return the elements with the attribute of `pattern`, for each of `examined_bindings`.

        If there are none, return the other elements of the same objects, newest first.
        """
        find_candidates = self.view.find_candidates
        slots = [
            find_candidates(pattern, bindings, find_known_value(pattern.attribute, bindings))
            for bindings in examined_bindings
        ]
        object_elements = (
            reversed(find_candidates(pattern, bindings, None)) for bindings in examined_bindings
        )
        elements = chain(*slots) if any(slots) else chain.from_iterable(object_elements)
        return list(dict.fromkeys(islice(elements, MAX_EXAMINED_ITEMS)))

    def iter_near_miss_candidates(self, pattern: Pattern, bindings: Bindings) -> Iterator[Element]:
        """Yield the elements to search for a near miss of `pattern` under `bindings`."""
        attribute = find_known_value(pattern.attribute, bindings)
        slot = self.view.find_candidates(pattern, bindings, attribute)
        for element in (slot or self.view.find_candidates(pattern, bindings, None))[
            -MAX_EXAMINED_ITEMS:
        ]:
            self.view.attempt_count += 1
            yield element

    def iter_near_misses(
        self, pattern: Pattern, bindings: Bindings, element: Element
    ) -> Iterator[tuple[float, NearMiss]]:
        """Yield (score, near miss) for each small difference between `element` and `pattern`."""
        if element.acceptable != pattern.acceptable:
            yield 0.0, NearMiss("proposed", "value", element.value, element)
            return
        for field in ("attribute", "value"):
            test, actual = getattr(pattern, field), getattr(element, field)
            if self.view.evaluate_test(test, actual, bindings):
                continue
            literal_values = list(iter_constants(test))
            bound_values = [
                bindings[variable.name]
                for variable in walk.get_test_variables(test)
                if variable.name in bindings
            ]
            for expected in literal_values + bound_values:
                if similarity := compute_similarity(expected, actual):
                    kind, score = similarity
                    if kind != "spelling" or self.constant_usage.is_possible_typo(expected, actual):
                        yield score, NearMiss(kind, field, expected, element)

    def list_suspects(self, rule_name: str, failure: Failure) -> list[Suspect]:
        """Return the condition of `failure` and the actions that created its near miss.

        The suspect with the less frequent spelling comes first.
        """
        near_miss = failure.near_miss
        reason = str(near_miss) if near_miss else f"{failure.text} fails."
        suspects = [Suspect(failure.place, rule_name, reason)] if failure.place else []
        if failure.stray_variable:
            return [failure.stray_variable, *suspects]
        if near_miss is None or near_miss.kind == "proposed":
            return suspects
        constant_usage = self.constant_usage
        expected, actual = format_value(near_miss.expected), format_value(near_miss.actual)
        prefix = "^" if near_miss.field == "attribute" else ""
        reason = f"makes {prefix}{actual}, where {rule_name} tests {prefix}{expected}."
        producers = constant_usage.find_producers(*near_miss.element[1:3])
        supporting_rules = self.list_supporting_rules(near_miss.element)
        producers = [pair for pair in producers if pair[0].name in supporting_rules] or producers
        action_suspects = [
            Suspect(action.place, producer.name, reason)
            for producer, action in producers
            if action.place
            and make_typed_key(getattr(action, near_miss.field)) == make_typed_key(near_miss.actual)
        ][:2]
        count_uses = constant_usage.count_uses
        is_action_likelier = count_uses(near_miss.actual) < count_uses(near_miss.expected)
        return action_suspects + suspects if is_action_likelier else suspects + action_suspects


def get_state_variable(rule: Rule) -> str:
    """Return the name of the variable that `rule` binds to its state."""
    patterns = sorted(walk.iter_patterns(rule.conditions), key=lambda pattern: not pattern.is_state)
    return walk.get_identifier_variable(patterns[0]).name


def depends_on_unbound_variable(condition: Condition, bindings: Bindings, rule: Rule) -> bool:
    """Return whether `condition` of `rule` needs a variable that is missing from `bindings`.

    This happens when the condition that binds the variable has failed.
    """
    if isinstance(condition, Pattern):
        return (
            not condition.is_state and walk.get_identifier_variable(condition).name not in bindings
        )
    positive_names = walk.collect_variable_names(
        rule_condition for rule_condition in rule.conditions if isinstance(rule_condition, Pattern)
    )
    return not walk.collect_variable_names([condition]) & positive_names <= bindings.keys()


def apply_near_miss(pattern: Pattern, near_miss: NearMiss) -> Pattern:
    """Return `pattern` changed to match the element of `near_miss`."""
    if near_miss.kind == "proposed":
        return replace(pattern, acceptable=near_miss.element.acceptable)
    test = getattr(pattern, near_miss.field)
    is_literal = make_typed_key(near_miss.expected) in map(make_typed_key, iter_constants(test))
    variables = [part for part in test if isinstance(part, Variable) and is_literal]
    assert isinstance(near_miss.actual, Constant)
    if near_miss.field == "attribute":
        return replace(pattern, attribute=(*variables, near_miss.actual))
    return replace(pattern, value=(*variables, near_miss.actual))
