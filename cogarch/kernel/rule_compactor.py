"""Frees the numbers and names of excised rules, and the function names that only they used."""

from typing import Final

from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import Expression, Rule, Wme
from cogarch.kernel.components import KernelComponents
from cogarch.kernel.rules.function_table import FunctionTable
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.working_memory.wmes import WorkingMemory

MIN_EXCISIONS_PER_COMPACTION: Final = 64
RECORDS_PER_EXCISION: Final = 8  # Records that a compaction may visit for each excised rule.


class RuleCompactor:
    """A mark-and-compact garbage collector for rule numbers. It preserves their order.

    An excised rule keeps its number while a WME, an instantiation or the lineage of a learned rule
    refers to it, so that explanations can name it. Code that stores a rule number elsewhere must
    add a callback to `RuleRegistry.renumbering_callbacks`.
    """

    def __init__(self, components: KernelComponents) -> None:
        self.registry: RuleRegistry = components.rule_registry
        self.memory: WorkingMemory = components.memory
        self.functions: FunctionTable = components.actions.functions
        self.retained_count = 0  # The numbers without a rule, after the last compaction.
        # By old number. While marking, it is the identity, and `is_referenced` is the output.
        self.new_numbers = Stack[int]()
        self.is_referenced = Stack[int]()

    def count_vacant_numbers(self) -> int:
        """Return how many of the allocated numbers have no registered rule."""
        return len(self.registry.names) - len(self.registry.numbers)

    def should_compact(self) -> bool:
        """Return whether enough rules have been excised to amortize the cost of a compaction."""
        record_count: int = (
            self.registry.rule_builder.condition_pool.live_count + self.memory.slot_table.capacity
        ) + self.memory.wme_pool.live_count
        return self.count_vacant_numbers() - self.retained_count >= max(
            MIN_EXCISIONS_PER_COMPACTION, record_count // RECORDS_PER_EXCISION
        )

    def compact_numbers(self) -> list[int]:
        """Renumber the rules, and return the new number for each old one, or 0 if it was freed.

        This must not be called during an elaboration cycle.
        """
        size: int = self.registry.rules_by_number.size
        self.is_referenced.fill_items(size, 0)
        self.new_numbers.size = 0
        for number in range(size):
            self.new_numbers.push(number)
        self.translate_references()
        # A reserved number is fixed, because its component stores it.
        reserved_numbers = {0, *self.registry.reserved_numbers.values()}
        new_numbers = [0] * size
        next_number: int = 0
        for number in range(size):
            if number in reserved_numbers:
                new_numbers[number] = number
            elif self.is_referenced.items[number]:
                while next_number in reserved_numbers:
                    next_number += 1
                new_numbers[number] = next_number
                next_number += 1
            self.new_numbers.items[number] = new_numbers[number]
        self.translate_references()
        self.registry.renumber_entries(new_numbers)
        self.retained_count = self.count_vacant_numbers()
        self.free_function_names()
        return new_numbers

    def translate_number(self, number: int) -> int:
        """Mark the old rule `number` as referenced, and return its entry in `new_numbers`."""
        self.is_referenced.items[number] = 1
        return self.new_numbers.items[number]

    def translate_references(self) -> None:
        """Apply `translate_number` to each rule number in an allocated rule or WME."""
        rule = self.registry.rule_builder.allocated_rules
        while rule:
            self.translate_rule_fields(rule)
            rule = rule.next_allocated
        for bucket in range(self.memory.slot_table.capacity):
            slot = self.memory.slot_table.buckets[bucket]
            while slot:
                if slot.inline_wme:
                    self.translate_creator(slot.inline_wme)
                slot = slot.next_in_bucket
        for bucket in range(self.memory.wme_table.capacity):
            wme = self.memory.wme_table.buckets[bucket]
            while wme:
                self.translate_creator(wme)
                wme = wme.next_in_bucket

    def translate_creator(self, wme: Wme) -> None:
        wme.creator_rule_number = self.translate_number(wme.creator_rule_number)

    def translate_rule_fields(self, rule: Rule) -> None:
        rule.number = self.translate_number(rule.number)
        rule.source_rule_number = self.translate_number(rule.source_rule_number)
        for index in range(0, rule.lineage_size, 2):
            rule.lineage[index] = self.translate_number(rule.lineage[index])
        condition = rule.scope.conditions
        while condition:
            cause: int = condition.literalization_cause  # 8 * rule number + reason.
            condition.literalization_cause = 8 * self.translate_number(cause >> 3) + (cause & 7)
            condition = condition.next

    def free_function_names(self) -> None:
        """Free the name of each undefined function that no allocated rule calls."""
        unused_numbers = self.functions.find_undefined_numbers()
        rule = self.registry.rule_builder.allocated_rules if unused_numbers else NULL
        while rule:
            action = rule.actions
            while action:
                discard_called_functions(action.attribute, unused_numbers)
                discard_called_functions(action.value, unused_numbers)
                discard_called_functions(action.referent, unused_numbers)
                action = action.next
            rule = rule.next_allocated
        self.functions.free_numbers(unused_numbers)


def discard_called_functions(expression: Expression, function_numbers: set[int]) -> None:
    """Remove from `function_numbers` the functions that `expression`, which may be NULL, calls."""
    if expression and not expression.symbol:
        function_numbers.discard(expression.function_number)
        argument = expression.arguments
        while argument:
            discard_called_functions(argument, function_numbers)
            argument = argument.next
