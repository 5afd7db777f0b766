"""Synchronizes a substate's ^item and ^non-numeric WMEs with its superstate's candidates."""

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    ACCEPTABLE,
    FINISHED,
    NUMERIC_INDIFFERENT,
    Goal,
    Rule,
    Symbol,
    Wme,
)
from cogarch.kernel.decision.preference_semantics import Candidate, PreferenceSemantics
from cogarch.kernel.instantiations.instantiations import (
    InstantiationManager,
    find_backtrace_source,
    find_first_support,
)
from cogarch.kernel.rules.builder import RuleBuilder
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory


class ImpasseItems:
    """Maintains one attribute (^item or ^non-numeric) and its count.

    Each WME is supported by an instantiation of a synthetic rule, so that backtracing reaches the
    operator's proposal.
    """

    def __init__(
        self,
        memory: WorkingMemory,
        instantiations: InstantiationManager,
        preference_semantics: PreferenceSemantics,
        attribute: str,
    ) -> None:
        self.symbols: SymbolTable = memory.symbols
        self.memory = memory
        self.instantiations = instantiations
        self.preference_semantics = preference_semantics
        self.includes_numeric: bool = attribute == "item"
        self.attribute: Symbol = self.symbols.intern_value(attribute)
        self.count_attribute: Symbol = self.symbols.intern_value(f"{attribute}-count")
        self.rule: Rule = self.build_item_rule(instantiations.rule_builder)

    def build_item_rule(self, rule_builder: RuleBuilder) -> Rule:
        """Build the rule (<s> ^superstate <ss>) (<ss> ^operator <o> +) --> (<s> ^item <o>)."""
        state = self.symbols.get_variable(0)
        superstate = self.symbols.get_variable(1)
        operator = self.symbols.get_variable(2)
        rule = rule_builder.create_rule()
        rule_builder.add_condition(
            rule.scope, state, self.symbols.intern_value("superstate"), superstate, False
        )
        rule_builder.add_condition(rule.scope, superstate, self.symbols.operator, operator, True)
        action = rule_builder.add_action(rule, state, ACCEPTABLE)
        action.attribute = rule_builder.create_term_expression(self.attribute)
        action.value = rule_builder.create_term_expression(operator)
        letters = Stack[int]()
        letters.fill_items(3, 1)
        rule_builder.finalize_rule(rule, letters)
        return rule

    @never_raises
    def includes_candidate(self, candidate: Candidate) -> bool:
        """Return whether `candidate`, which may be NULL, belongs under this attribute."""
        if candidate is NULL:
            return False
        return self.includes_numeric or not candidate.kind_mask & 1 << NUMERIC_INDIFFERENT

    def update_items(self, goal: Goal) -> None:
        """Make the item WMEs and the count of the substate `goal` equal the current candidates."""
        wme = self.memory.find_first_wme(goal.id, self.attribute)
        while wme:
            if wme.is_architectural and not self.includes_candidate(
                self.preference_semantics.find_candidate(wme.value)
            ):
                self.memory.remove_architectural_support(wme)
                self.instantiations.retract_wme_preferences(wme)
            wme = wme.next
        item_count: int = 0
        for index in range(self.preference_semantics.candidates.size):
            candidate = self.preference_semantics.candidates.items[index]
            if self.includes_candidate(candidate):
                item_count += 1
                self.add_item(goal, candidate.wme)
        count_symbol = self.symbols.intern_integer(item_count)
        self.memory.set_architectural_value(
            goal.id, self.count_attribute, count_symbol if item_count else NULL
        )
        self.symbols.release_symbol(count_symbol)

    def add_item(self, goal: Goal, proposal_wme: Wme) -> None:
        """Add the item for `proposal_wme` to `goal`, or update its support if it exists."""
        item = self.memory.add_architectural_wme(goal.id, self.attribute, proposal_wme.value)
        previous_support = find_first_support(item)
        if previous_support and previous_support.instantiation.rule is self.rule:
            if previous_support.instantiation.sources[1] is find_backtrace_source(proposal_wme):
                return
            self.instantiations.retract_preference(previous_support)
        instantiation = self.instantiations.create_instantiation(self.rule, 2)
        instantiation.wmes[0] = goal.superstate_wme
        instantiation.wmes[1] = proposal_wme
        instantiation.goal = goal
        instantiation.level = goal.level
        instantiation.stage = FINISHED
        self.instantiations.store_sources(instantiation)
        item.reference_count += 1
        preference = self.instantiations.add_preference(instantiation, NULL, item, ACCEPTABLE, NULL)
        preference.action = self.rule.actions
        self.instantiations.assert_preference(preference)
        self.instantiations.release_instantiation(instantiation)
