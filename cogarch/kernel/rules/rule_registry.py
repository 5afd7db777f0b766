"""An agent's rules, indexed by name, by number and by canonical form."""

from collections.abc import Callable

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import HashTable, Stack
from cogarch.kernel.base.records import NUMERIC_INDIFFERENT, STRING, Rule
from cogarch.kernel.base.snapshot_tables import require_integer
from cogarch.kernel.rules.builder import RuleBuilder
from cogarch.kernel.rules.canonical import Canonicalizer
from cogarch.language import model


class RuleRegistry:
    """Holds a reference to each registered rule.

    Numbers increase in load order. RuleCompactor changes them, between elaboration cycles.
    """

    def __init__(self, rule_builder: RuleBuilder) -> None:
        self.rule_builder = rule_builder
        self.canonicalizer = Canonicalizer()
        self.rules_by_form = HashTable[Rule]()
        self.rules_by_number = Stack[Rule]()
        self.rules_by_number.push(NULL)
        self.names: list[str] = ["justification"]
        self.numbers: dict[str, int] = {}
        self.reserved_numbers: dict[str, int] = {}
        # "user", "default", "chunk" or "template"; "" after excision.
        self.kinds: list[str] = [""]
        # Only for rules that were loaded, not learned.
        self.sources: dict[int, model.Rule] = {}
        # Each is called with the argument of `renumber_entries`.
        self.renumbering_callbacks: list[Callable[[list[int]], object]] = []

    def find_duplicate(self, rule: Rule) -> Rule:
        """Return a registered rule that is equivalent to `rule`, or NULL.

        This also sets the hash and the RL fields of `rule`, so it must precede `register_rule`.
        """
        rule.is_rl_rule = not rule.is_template and has_rl_form(rule)
        if rule.is_rl_rule:
            rule.expected_future_reward = self.rule_builder.symbols.convert_to_float(
                rule.actions.referent.symbol
            )
        rule.hash = self.canonicalizer.compute_rule_hash(rule)
        candidate = self.rules_by_form.get_bucket_head(rule.hash)
        while candidate and not (
            candidate.hash == rule.hash and self.canonicalizer.are_equivalent(rule, candidate)
        ):
            candidate = candidate.next_in_bucket
        return candidate

    def register_rule(self, rule: Rule, name: str, kind: str) -> None:
        """Register `rule` under `name` with a new number, and add a reference to it."""
        rule.number = self.allocate_number(name)
        self.register_numbered_rule(rule, kind)

    def register_numbered_rule(self, rule: Rule, kind: str) -> None:
        """Register `rule` of `kind` under its allocated number, and add a reference to it."""
        rule.reference_count += 1
        self.rules_by_number.items[rule.number] = rule
        self.kinds[rule.number] = kind
        self.rules_by_form.insert_item(rule)
        self.numbers[self.names[rule.number]] = rule.number

    def allocate_number(self, name: str) -> int:
        """Append an entry for `name`, without a rule, and return its number."""
        self.rules_by_number.push(NULL)
        self.names.append(name)
        self.kinds.append("")
        return self.rules_by_number.size - 1

    def register_source_rule(self, rule: Rule, source: model.Rule) -> None:
        """Register `rule` under the name and kind of `source`, and store `source` for printing."""
        kinds = source.flags & {"chunk", "default", "template"}
        self.register_rule(rule, source.name, max(kinds) if kinds else "user")
        self.sources[rule.number] = source

    def reserve_number(self, name: str) -> int:
        """Return the rule number for `name`, an architectural component that creates WMEs."""
        if name not in self.reserved_numbers:
            self.reserved_numbers[name] = self.allocate_number(name)
        return self.reserved_numbers[name]

    def restore_names(self, names: list[str], reserved_numbers: dict[str, int]) -> None:
        """Allocate the numbers of a snapshot's `names` and `reserved_numbers` in a new registry."""
        for name in names[1:]:
            self.allocate_number(name)
        for name, number in reserved_numbers.items():
            self.reserved_numbers[name] = require_integer(number, 1, len(self.names))

    def unregister_rule(self, rule: Rule) -> None:
        """Unregister `rule` and release the registry's reference.

        Its number still maps to its name.
        """
        self.rules_by_form.remove_item(rule)
        self.rules_by_number.items[rule.number] = NULL
        del self.numbers[self.names[rule.number]]
        self.kinds[rule.number] = ""
        self.sources.pop(rule.number, None)
        self.rule_builder.release_rule(rule)

    def renumber_entries(self, new_numbers: list[int]) -> None:
        """Move the entry of each number to `new_numbers[number]`, or delete it if that is 0."""
        size: int = max(new_numbers) + 1
        names = [self.names[0]] + [""] * (size - 1)
        kinds = [""] * size
        for number in range(1, len(new_numbers)):
            new_number: int = new_numbers[number]
            if new_number:
                names[new_number], kinds[new_number] = self.names[number], self.kinds[number]
                rule = self.rules_by_number.items[number]
                self.rules_by_number.items[number] = NULL
                self.rules_by_number.items[new_number] = rule
        self.rules_by_number.size = size
        self.names, self.kinds = names, kinds
        self.numbers = {name: new_numbers[old] for name, old in self.numbers.items()}
        self.sources = {new_numbers[old]: source for old, source in self.sources.items()}
        for callback in self.renumbering_callbacks:
            callback(new_numbers)

    def get_rule(self, name: str) -> Rule:
        """Return a borrowed reference to the rule called `name`.

        Raise KeyError if there is none.
        """
        number: int = self.numbers[name]
        return self.rules_by_number.items[number]

    def format_rule_label(self, number: int, line: int) -> str:
        """Return "file:line: rule name" for rule `number`, omitting an unknown location.

        If `line` is 0, use the line on which the rule starts.
        """
        location = self.sources[number].place if number in self.sources else None
        prefix = f"{location.file}:{line or location.line}: " if location else ""
        return f"{prefix}rule {self.names[number]}"

    def set_interrupt(self, name: str, has_interrupt: bool) -> None:
        self.get_rule(name).has_interrupt = has_interrupt

    def list_rules_fired_since(self, elaboration_cycle: int) -> list[str]:
        """Return the names of the rules that fired after `elaboration_cycle`."""
        return [
            name
            for name in self.numbers
            if self.get_rule(name).last_fired_cycle > elaboration_cycle
        ]

    def reset_firing_statistics(self) -> None:
        for number in range(self.rules_by_number.size):
            rule = self.rules_by_number.items[number]
            if rule:
                rule.firing_count = rule.last_fired_cycle = 0
                rule.duplicate_count_decision = rule.duplicate_count = 0


@never_raises
def has_rl_form(rule: Rule) -> bool:
    """Return whether the only action of `rule` is a numeric preference with a literal value."""
    action = rule.actions
    if (
        action is NULL
        or action.next is not NULL
        or action.id is NULL
        or action.kind != NUMERIC_INDIFFERENT
    ):
        return False
    return action.referent.symbol is not NULL and action.referent.symbol.kind < STRING


RULE_REGISTRY_PARAMETERS: FieldGetters[RuleRegistry] = {
    "rl chunk-stop": lambda registry: registry.canonicalizer.ignores_rl_values,
}
