"""Adds and excises rules, in the registry and the Rete network together, with rollback."""

from dataclasses import replace

from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import Rule
from cogarch.kernel.components import KernelComponents
from cogarch.kernel.rete.network import Network
from cogarch.kernel.rule_compactor import RuleCompactor
from cogarch.kernel.rules.builder import RuleBuilder
from cogarch.kernel.rules.rendering import Renderer
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.rules.translation import Translator
from cogarch.language import model


class RuleEditor:
    """Implements the methods of `Kernel` that change the set of rules, which document them."""

    def __init__(self, components: KernelComponents) -> None:
        self.rule_builder: RuleBuilder = components.rule_builder
        self.rule_registry: RuleRegistry = components.rule_registry
        self.network: Network = components.network
        self.translator: Translator = components.translator
        self.renderer: Renderer = components.renderer
        self.compactor = RuleCompactor(components)
        self.transaction_start = 0  # First rule number of the open transaction; 0 if none is open.
        # Rules that predate the transaction and were excised in it. Holds one reference to each.
        self.excised_rules = Stack[Rule]()
        self.excised_entries: list[tuple[str, model.Rule | None]] = []  # Kind and source of each.

    def add_rule(self, source: model.Rule) -> str | None:
        rule = self.translator.translate_rule(source)
        if source.name in self.rule_registry.numbers:
            self.excise_rule(source.name)
        duplicate = self.rule_registry.find_duplicate(rule)
        if not duplicate:
            self.rule_registry.register_source_rule(rule, source)
            self.network.add_rule(rule)
            self.network.propagate_tokens()
        self.rule_builder.release_rule(rule)
        return self.rule_registry.names[duplicate.number] if duplicate else None

    def find_duplicate_rule(self, source: model.Rule) -> str | None:
        rule = self.translator.translate_rule(source)
        duplicate = self.rule_registry.find_duplicate(rule)
        self.rule_builder.release_rule(rule)
        return self.rule_registry.names[duplicate.number] if duplicate else None

    def excise_rule(self, name: str) -> None:
        rule = self.rule_registry.get_rule(name)
        if rule.number < self.transaction_start:
            rule.reference_count += 1
            self.excised_rules.push(rule)
            source = self.rule_registry.sources.get(rule.number)
            self.excised_entries.append((self.rule_registry.kinds[rule.number], source))
        self.network.remove_rule(rule)
        self.rule_registry.unregister_rule(rule)
        self.network.propagate_tokens()
        if self.compactor.should_compact():
            self.compact_numbers()

    def compact_numbers(self) -> None:
        """Free the unreferenced numbers of excised rules, and update `transaction_start`."""
        new_numbers = self.compactor.compact_numbers()
        if self.transaction_start:
            previous_numbers = set(new_numbers[: self.transaction_start])
            reserved_numbers = self.rule_registry.reserved_numbers.values()
            self.transaction_start = max(previous_numbers.difference(reserved_numbers)) + 1

    def begin_transaction(self) -> None:
        self.transaction_start = self.rule_registry.rules_by_number.size

    def revert_changes(self) -> None:
        """Excise the rules that the transaction added, and restore those that it excised."""
        for name in self.rule_registry.names[self.transaction_start :]:
            if self.rule_registry.numbers.get(name, 0) >= self.transaction_start:
                self.excise_rule(name)
        for index in range(self.excised_rules.size):
            rule = self.excised_rules.items[index]
            kind, source = self.excised_entries[index]
            self.rule_registry.register_rule(rule, self.rule_registry.names[rule.number], kind)
            if source is not None:
                self.rule_registry.sources[rule.number] = source
            self.network.add_rule(rule)
        self.network.propagate_tokens()

    def end_transaction(self) -> None:
        self.transaction_start = 0
        self.excised_entries = []
        while self.excised_rules.size:
            self.rule_builder.release_rule(self.excised_rules.pop())

    def get_rule(self, name: str) -> model.Rule:
        rule = self.rule_registry.get_rule(name)
        source = self.rule_registry.sources.get(rule.number)
        if source is None:
            source = self.renderer.render_rule(rule, name, self.rule_registry.kinds[rule.number])
        action = source.actions[0] if rule.is_rl_rule else None
        value = rule.expected_current_reward + rule.expected_future_reward
        if isinstance(action, model.MakeAction) and action.referent != value:
            return replace(source, actions=(replace(action, referent=value),))
        return source
