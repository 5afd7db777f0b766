"""The interface through which a long-term memory reads and writes working memory."""

from typing import Any

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    ACCEPTABLE,
    FINISHED,
    IDENTIFIER,
    TOP_LEVEL,
    Goal,
    Instantiation,
    Preference,
    Rule,
    Symbol,
    Wme,
)
from cogarch.kernel.base.values import Identifier
from cogarch.kernel.decision.commit import Committer
from cogarch.kernel.decision.elaboration import ElaborationCycle
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.instantiations.instantiations import InstantiationManager
from cogarch.kernel.io.wme_queries import WmeQueries
from cogarch.kernel.rules.builder import RuleBuilder, get_creator_number
from cogarch.kernel.working_memory.change_log import ChangeLog
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory


class MemoryPort:
    """Serves the memory link `name` on every state.

    Changes are committed after the memory's callback.
    """

    def __init__(
        self, elaboration_cycle: ElaborationCycle, wme_queries: WmeQueries, name: str
    ) -> None:
        self.elaboration_cycle = elaboration_cycle
        self.wme_queries = wme_queries
        self.committer: Committer = elaboration_cycle.committer
        self.change_log: ChangeLog = elaboration_cycle.committer.change_log
        self.goal_stack: GoalStack = elaboration_cycle.goal_stack
        self.instantiations: InstantiationManager = elaboration_cycle.instantiations
        self.rule_builder: RuleBuilder = elaboration_cycle.instantiations.rule_builder
        self.memory: WorkingMemory = elaboration_cycle.instantiations.memory
        self.symbols: SymbolTable = elaboration_cycle.instantiations.symbols
        self.name: Symbol = self.symbols.intern_value(name)
        self.rule_number: int = elaboration_cycle.rule_registry.reserve_number(name)
        # Holds one reference to each entry, until `release_temporaries`.
        self.temporaries = Stack[Symbol]()
        # Flattened (identifier, attribute, value) triples.
        self.output_triples = Stack[Symbol]()
        self.grounds = Stack[Wme]()
        self.frontier = Stack[Symbol]()
        self.tested_wmes = Stack[Wme]()
        self.letters = Stack[int]()
        self.base_mark = 0

    @never_raises
    def find_link_wme(self, goal: Goal, attribute: Symbol) -> Wme:
        """Return the `attribute` WME (^command or ^result) on the link of `goal`, or NULL."""
        link = self.memory.find_architectural_link(goal.id, self.name)
        return self.memory.find_architectural_link(link.value, attribute) if link else NULL

    def compute_fingerprint(self, identifier: Identifier, depth: int) -> tuple[int, int]:
        """Return the count and maximum timetag of the WMEs within `depth` links of `identifier`.

        A negative `depth` is unbounded.
        """
        self.base_mark = self.symbols.reserve_marks(1)
        self.frontier.size = 0
        self.enqueue_identifier(self.symbols.resolve_identifier(identifier))
        wme_count: int = 0
        max_timetag: int = 0
        index: int = 0
        while depth and index < self.frontier.size:
            depth -= 1
            level_end = self.frontier.size
            while index < level_end:
                slot = self.frontier.items[index].slots
                index += 1
                while slot:
                    wme = slot.wmes
                    while wme:
                        if wme.is_present:
                            wme_count += 1
                            max_timetag = max(max_timetag, wme.timetag)
                            self.enqueue_identifier(wme.value)
                        wme = wme.next
                    slot = slot.next
        return wme_count, max_timetag

    def enqueue_identifier(self, symbol: Symbol) -> None:
        """Add `symbol` to the frontier if it is an unvisited identifier."""
        if symbol.kind == IDENTIFIER and symbol.mark != self.base_mark:
            symbol.mark = self.base_mark
            self.frontier.push(symbol)

    def get_long_term_id(self, identifier: Identifier) -> int:
        """Return the long-term identifier that `identifier` is linked to, or 0."""
        return self.wme_queries.get_long_term_id(identifier)

    def set_long_term_id(self, identifier: Identifier, number: int) -> None:
        """Link `identifier` to the long-term identifier `number`."""
        self.symbols.resolve_identifier(identifier).lti_number = number

    @never_raises
    def needs_grounds(self, goal: Goal) -> bool:
        """Return whether backtracing or activation needs the cue WMEs of a retrieval in `goal`."""
        return goal.level > TOP_LEVEL or self.committer.activation_hook.active

    def queue_wme(self, identifier: Symbol, attribute: Symbol, value: Symbol) -> None:
        """Queue the WME (`identifier` ^`attribute` `value`) for `assert_queued_wmes`."""
        self.output_triples.push(identifier)
        self.output_triples.push(attribute)
        self.output_triples.push(value)

    def assert_queued_wmes(self, goal: Goal) -> None:
        """Assert the queued WMEs in `goal`, by a synthetic rule that tests the link and cue.

        Backtracing then passes through the retrieval to the cue. The caller must call
        `release_temporaries` afterwards.
        """
        rule = self.rule_builder.create_rule()
        rule.source_rule_number = self.rule_number
        rule.is_retrieval = True
        try:
            self.base_mark = self.symbols.reserve_marks(
                3 * (self.grounds.size + 3) + self.output_triples.size
            )
            self.letters.size = self.tested_wmes.size = 0
            if self.needs_grounds(goal):
                self.add_condition(rule, self.memory.find_architectural_link(goal.id, self.name))
                self.add_condition(
                    rule, self.find_link_wme(goal, self.goal_stack.predefined.command)
                )
                self.add_condition(
                    rule, self.find_link_wme(goal, self.goal_stack.predefined.result)
                )
                for index in range(self.grounds.size):
                    self.add_condition(rule, self.grounds.items[index])
            self.assert_retrieval(self.create_instantiation(rule, goal))
        finally:
            self.rule_builder.release_rule(rule)

    def release_temporaries(self) -> None:
        """Clear `grounds` and the queued WMEs, and release the temporary symbols."""
        self.grounds.size = self.output_triples.size = 0
        while self.temporaries.size:
            self.symbols.release_symbol(self.temporaries.pop())

    def add_condition(self, rule: Rule, wme: Wme) -> None:
        """Add a condition for `wme` to `rule`, unless `wme` is NULL, absent or already tested."""
        if wme and wme.is_present and wme.mark != self.base_mark:
            wme.mark = self.base_mark
            self.tested_wmes.push(wme)
            identifier = self.get_term(wme.id)
            attribute = self.get_term(wme.attribute)
            value = self.get_term(wme.value)
            self.rule_builder.add_condition(
                rule.scope, identifier, attribute, value, wme.slot.is_acceptable
            )

    def get_term(self, symbol: Symbol) -> Symbol:
        """Return the variable for the identifier `symbol`, or a constant unchanged.

        Constants are not variablized, because the retrieval depends on their values.
        """
        if symbol.kind != IDENTIFIER:
            return symbol
        if symbol.mark < self.base_mark:
            symbol.mark = self.base_mark + self.letters.size
            self.letters.push(symbol.letter)
        return self.symbols.get_variable(symbol.mark - self.base_mark)

    def create_instantiation(self, rule: Rule, goal: Goal) -> Instantiation:
        """Create an instantiation of `rule` in `goal` that matches `tested_wmes`."""
        instantiation = self.instantiations.create_instantiation(rule, self.tested_wmes.size)
        for index in range(instantiation.wme_count):
            instantiation.wmes[index] = self.tested_wmes.items[index]
        instantiation.goal = goal
        instantiation.level = goal.level
        instantiation.stage = FINISHED
        # In a substate, o-support would add the cue to the GDS.
        instantiation.is_o_supported = goal.level == TOP_LEVEL
        instantiation.decision = self.elaboration_cycle.decision
        if goal.level > TOP_LEVEL:
            self.instantiations.store_sources(instantiation)
        return instantiation

    def assert_retrieval(self, instantiation: Instantiation) -> None:
        """Create and assert a preference for each queued WME.

        Consumes a reference to `instantiation`.
        """
        last_preference: Preference = NULL
        try:
            triples = self.output_triples
            for start in range(0, triples.size, 3):
                wme = self.memory.acquire_wme(
                    triples.items[start], triples.items[start + 1], triples.items[start + 2], False
                )
                last_preference = self.instantiations.add_preference(
                    instantiation, last_preference, wme, ACCEPTABLE, NULL
                )
                # Only backtracing reads the actions, and it never enters the top state.
                if instantiation.level > TOP_LEVEL:
                    last_preference.action = self.rule_builder.add_action(
                        instantiation.rule, self.get_term(wme.id), ACCEPTABLE
                    )
                    last_preference.action.attribute = self.rule_builder.create_term_expression(
                        self.get_term(wme.attribute)
                    )
                    last_preference.action.value = self.rule_builder.create_term_expression(
                        self.get_term(wme.value)
                    )
            self.rule_builder.finalize_rule(instantiation.rule, self.letters)
            preference = instantiation.preferences
            while preference:
                self.elaboration_cycle.assert_preference(instantiation, preference)
                preference = preference.next_of_instantiation
        finally:
            self.instantiations.release_instantiation(instantiation)

    def intern_temporary(self, value: Any) -> Symbol:
        """Return the symbol for `value`, retained until `release_temporaries`."""
        symbol = self.symbols.intern_value(value)
        self.temporaries.push(symbol)
        return symbol

    def retract_results(self, goal: Goal) -> None:
        """Remove the WMEs that this memory added under ^result in `goal`."""
        result = self.find_link_wme(goal, self.goal_stack.predefined.result)
        slot = result.value.slots if result else NULL
        while slot:
            wme = slot.wmes
            while wme:
                if self.is_retrieved(wme):
                    self.instantiations.retract_wme_preferences(wme)
                wme = wme.next
            slot = slot.next

    @never_raises
    def is_retrieved(self, wme: Wme) -> bool:
        """Return whether this memory supports `wme`."""
        if wme.is_o_supported:
            return wme.creator_rule_number == self.rule_number
        preference = wme.preferences
        while preference and get_creator_number(preference.instantiation.rule) != self.rule_number:
            preference = preference.next
        return preference is not NULL

    def collect_grounds(self, retrieved_wme: Wme, grounds: Stack[Wme]) -> None:
        """Push onto `grounds` the cue WMEs of `retrieved_wme`, which has no stored sources.

        These are the older WMEs under ^command. An identifier that is linked to a long-term
        identifier is not expanded.
        """
        top_goal = self.goal_stack.get_goal(TOP_LEVEL)
        command = self.find_link_wme(top_goal, self.goal_stack.predefined.command)
        if not command:
            return
        index: int = grounds.size
        visited: set[int] = set()
        grounds.push(command)
        while index < grounds.size:
            value = grounds.items[index].value
            index += 1
            if value.kind == IDENTIFIER and not value.lti_number and value.serial not in visited:
                visited.add(value.serial)
                slot = value.slots
                while slot:
                    wme = slot.wmes
                    while wme:
                        if wme.is_present and wme.timetag < retrieved_wme.timetag:
                            grounds.push(wme)
                        wme = wme.next
                    slot = slot.next

    def set_present_id(self, number: int) -> None:
        """Set ^epmem.present-id to `number` on all current and future states."""
        self.goal_stack.set_present_id(number)


@never_raises
def has_wmes(identifier: Symbol) -> bool:
    slot = identifier.slots
    while slot and not slot.wmes:
        slot = slot.next
    return slot is not NULL
