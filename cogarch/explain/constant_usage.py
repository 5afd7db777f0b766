"""Counts the constants that rules test and create, to distinguish typos from distinct names."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from cogarch.common.suggestions import compute_similarity
from cogarch.explain.explanation import Suspect
from cogarch.explain.external_actions import ExternalStructure
from cogarch.explain.matching import TypedKey, WorkingMemoryView, make_typed_key
from cogarch.explain.notation import format_value
from cogarch.kernel.base.values import Value
from cogarch.language import walk
from cogarch.language.model import Comparison, Constant, Disjunction, MakeAction, Rule, Test

# The architecture creates these on demand, so their absence does not indicate a typo.
ARCHITECTURAL_CONSTANTS = """
    operator superstate nil type state io input-link output-link impasse attribute
    choices none multiple tie conflict no-change constraint-failure quiescence t item item-count
    non-numeric non-numeric-count reward-link reward value name status complete""".split()
MAX_COMMON_CONSTANTS = 300
MAX_RARE_CONSTANTS = 50


def iter_constants(test: Test) -> Iterator[Constant]:
    """Yield the constants in `test`, including those in disjunctions and comparisons."""
    for part in test:
        if isinstance(part, Disjunction):
            yield from part.choices
        elif isinstance(term := part.term if isinstance(part, Comparison) else part, Constant):
            yield term


class ConstantUsage:
    """How often rules test and create each constant."""

    def __init__(self, rules: Iterable[Rule], view: WorkingMemoryView) -> None:
        self.view = view
        self.rules = list(rules)
        self.tested_counts: Counter[TypedKey] = Counter()
        self.created_counts: Counter[TypedKey] = Counter()
        self.actions_by_attribute: dict[object, list[tuple[Rule, MakeAction]]] = defaultdict(list)
        for rule in self.rules:
            # Count once per source location: ^block a b c expands to three uses of block.
            tested = dict.fromkeys(
                (make_typed_key(constant), pattern.place)
                for pattern in walk.iter_patterns(rule.conditions)
                for constant in iter_constants(pattern.attribute + pattern.value)
            )
            created: dict[tuple[TypedKey, object], None] = {}
            for action in rule.actions:
                if isinstance(action, MakeAction) and action.sign in "+!":
                    parts = [
                        field
                        for field in (action.attribute, action.value)
                        if isinstance(field, Constant)
                    ]
                    created |= dict.fromkeys((make_typed_key(part), action.place) for part in parts)
                    if isinstance(action.attribute, Constant):
                        attribute_key = make_typed_key(action.attribute)
                        self.actions_by_attribute[attribute_key].append((rule, action))
            self.tested_counts.update(constant for constant, _ in tested)
            self.created_counts.update(constant for constant, _ in created)

    @cached_property
    def present_constants(self) -> set[TypedKey]:
        """The constants in working memory, and the architectural ones."""
        return {
            *map(make_typed_key, self.view.kernel.list_constants(True)),
            *map(make_typed_key, ARCHITECTURAL_CONSTANTS),
        }

    @cached_property
    def external_structure(self) -> ExternalStructure:
        """The parts of the rules that the world or a long-term memory reads."""
        return ExternalStructure(self.rules)

    def is_untested(self, rule: Rule, action: MakeAction, constant: str) -> bool:
        """Return whether `action` of `rule` has created `constant`, and nothing can read it."""
        return (
            make_typed_key(constant) not in self.tested_counts
            and self.view.kernel.get_rule_info(rule.name).firing_count > 0
            and not self.external_structure.is_external_action(rule, action)
        )

    def can_appear(self, value: Value) -> bool:
        """Return whether `value` is created by a rule or is present in working memory."""
        key = make_typed_key(value)
        return key in self.created_counts or key in self.present_constants

    def is_possible_typo(self, expected: Value, actual: Value) -> bool:
        """Return whether `actual` is created but never tested, or `expected` can never appear.

        This excludes similar constants that are both in use, such as move-left and move-right.
        """
        key = make_typed_key(actual)
        is_untested = key in self.created_counts and key not in self.tested_counts
        return is_untested or not self.can_appear(expected)

    def iter_rare_constant_suspects(
        self, rules: list[Rule], include_actions: bool = True
    ) -> Iterator[Suspect]:
        """Yield the constants in `rules` that occur once and resemble a common constant.

        These are reported even without a current failure, since one may have occurred earlier.
        Without `include_actions`, only conditions are searched.
        """
        never_created = (
            (rule, pattern.place, constant)
            for rule in rules
            for pattern in walk.iter_patterns(rule.conditions)
            for constant in iter_constants(pattern.attribute + pattern.value)
            if not self.can_appear(constant)
        )
        never_tested = (
            (rule, action.place, constant)
            for rule in rules
            for action in rule.actions
            if include_actions and isinstance(action, MakeAction)
            for constant in (action.attribute, action.value)
            if isinstance(constant, str) and self.is_untested(rule, action, constant)
        )
        for occurrences, counts, verb in (
            (never_created, self.created_counts, "makes"),
            (never_tested, self.tested_counts, "tests"),
        ):
            common_constants = [
                constant for (_, constant), _ in counts.most_common(MAX_COMMON_CONSTANTS)
            ] + ARCHITECTURAL_CONSTANTS
            rare_occurrences = (
                occurrence for occurrence in occurrences if self.count_uses(occurrence[2]) <= 1
            )
            for rule, location, constant in islice(rare_occurrences, MAX_RARE_CONSTANTS):
                scored = [
                    (similarity[1], common_constant)
                    for common_constant in common_constants
                    if (similarity := compute_similarity(constant, common_constant))
                ]
                if location and scored and constant not in ARCHITECTURAL_CONSTANTS:
                    intended = format_value(max(scored, key=lambda pair: pair[0])[1])
                    reason = f"nothing {verb} {format_value(constant)}. Should it be {intended}?"
                    yield Suspect(location, rule.name, reason)

    def count_uses(self, value: Value) -> int:
        """Return the number of conditions and actions that contain `value`."""
        key = make_typed_key(value)
        return self.tested_counts[key] + self.created_counts[key]

    def find_producers(
        self, attribute: Value, value: Value | None
    ) -> list[tuple[Rule, MakeAction]]:
        """Return the (rule, action) pairs that can create `attribute` with `value` (None: any)."""
        return [
            (rule, action)
            for rule, action in self.actions_by_attribute.get(make_typed_key(attribute), ())
            if value is None
            or not isinstance(action.value, Constant)
            or make_typed_key(action.value) == make_typed_key(value)
        ]
