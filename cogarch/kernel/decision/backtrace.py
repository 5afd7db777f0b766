"""Backtracing: finds an instantiation's results and their grounds (the superstate WMEs tested)."""

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    ACCEPTABLE,
    IDENTIFIER,
    Goal,
    Instantiation,
    Preference,
    Scope,
    SelectionKnowledge,
    Symbol,
    Wme,
)
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.decision.preference_semantics import is_first_equivalent_preference
from cogarch.kernel.instantiations.support import get_bound_value
from cogarch.kernel.working_memory.symbols import SymbolTable


class Backtrace:
    """The output of one backtrace. Holds no references, so any WME change invalidates it."""

    def __init__(self, goal_stack: GoalStack) -> None:
        self.goal_stack = goal_stack
        self.symbols: SymbolTable = goal_stack.symbols
        self.goal: Goal = NULL  # The substate that is being backtraced.
        self.results = Stack[Preference]()
        # Indexed by an instantiation's mark minus `first_mark`.
        self.visited = Stack[Instantiation]()
        self.first_mark = 1
        self.grounds = Stack[Wme]()
        self.sources = Stack[Preference]()
        # Negations of the grounds; parallel to `negation_instantiations`.
        self.negations = Stack[Scope]()
        self.negation_instantiations = Stack[Instantiation]()
        # The level of the lowest state that the grounds and results belong to.
        self.level = 0
        self.blocks_chunking = False
        self.has_local_negation = False
        self.has_retrieval = False
        # If true, any superstate identifier may become part of the grounds later.
        self.is_partial = False
        self.base_mark = 0
        self.frontier = Stack[Symbol]()

    @never_raises
    def is_in_superstate(self, identifier: Symbol) -> bool:
        """Return whether `identifier` belongs to a state above `goal`."""
        return identifier.last_reachable_level < self.goal.level

    def find_results(self, instantiation: Instantiation) -> None:
        """Collect the results of `instantiation`.

        These are its preferences on superstate identifiers and, transitively, all preferences on
        the local identifiers that they link to.
        """
        self.goal = instantiation.goal
        self.results.size = self.level = 0
        self.base_mark = self.symbols.reserve_marks(1)
        previous_count: int = -1
        # Iterate to a fixed point: its own preferences are not in their slots yet.
        while previous_count < self.results.size:
            previous_count = self.results.size
            preference = instantiation.preferences
            while preference:
                identifier = preference.wme.id
                if not preference.is_returned and (
                    identifier.mark == self.base_mark or self.is_in_superstate(identifier)
                ):
                    self.add_result(preference)
                preference = preference.next_of_instantiation
            while self.frontier.size:
                self.add_identifier_results(self.frontier.pop())

    def add_result(self, preference: Preference) -> None:
        """Add `preference` to the results unless it is a duplicate, and enqueue its identifiers."""
        preference.is_returned = True
        wme = preference.wme
        if preference.kind == ACCEPTABLE:
            if wme.mark == self.base_mark:
                return
            wme.mark = self.base_mark
        self.results.push(preference)
        if self.is_in_superstate(wme.id):
            self.level = max(self.level, wme.id.last_reachable_level)
        self.enqueue_identifier(wme.attribute)
        self.enqueue_identifier(wme.value)
        if preference.referent:
            self.enqueue_identifier(preference.referent)

    def enqueue_identifier(self, symbol: Symbol) -> None:
        """Add `symbol` to the frontier if it is an unvisited local identifier."""
        if (
            symbol.kind == IDENTIFIER
            and symbol.mark != self.base_mark
            and not self.is_in_superstate(symbol)
        ):
            symbol.mark = self.base_mark
            self.frontier.push(symbol)

    def add_identifier_results(self, identifier: Symbol) -> None:
        """Add the local preferences on `identifier` to the results."""
        slot = identifier.slots
        while slot:
            wme = slot.wmes
            while wme:
                if wme.is_present:
                    self.enqueue_identifier(wme.value)
                preference = wme.preferences
                while preference:
                    if (
                        preference.instantiation.goal is self.goal
                        and is_first_equivalent_preference(preference)
                    ):
                        self.add_result(preference)
                    preference = preference.next
                wme = wme.next
            slot = slot.next

    def find_grounds(self) -> None:
        """Backtrace from all results and collect their grounds."""
        self.reset_traversal(False)
        for index in range(self.results.size):
            self.enqueue_instantiation(self.results.items[index].instantiation)
        self.traverse_instantiations()

    def find_partial_grounds(self, instantiation: Instantiation) -> None:
        """Collect the grounds of `instantiation` alone, for use by a later backtrace."""
        self.goal = instantiation.goal
        self.reset_traversal(True)
        self.enqueue_instantiation(instantiation)
        self.traverse_instantiations()

    def reset_traversal(self, is_partial: bool) -> None:
        """Clear the previous traversal and invalidate its marks.

        `is_partial` sets that attribute.
        """
        self.is_partial = is_partial
        self.first_mark += self.visited.size
        self.visited.size = self.grounds.size = self.sources.size = 0
        self.blocks_chunking = self.has_local_negation = self.has_retrieval = False
        self.base_mark = self.symbols.reserve_marks(1)

    def traverse_instantiations(self) -> None:
        """Process the enqueued instantiations in breadth-first order."""
        index: int = 0
        while index < self.visited.size:
            self.process_instantiation(self.visited.items[index])
            index += 1

    def enqueue_instantiation(self, instantiation: Instantiation) -> None:
        if instantiation.mark < self.first_mark:
            instantiation.mark = self.first_mark + self.visited.size
            self.visited.push(instantiation)

    def enqueue_selection_knowledge(self, selection_knowledge: SelectionKnowledge) -> None:
        """Enqueue the instantiations of `selection_knowledge`, which may be NULL."""
        if selection_knowledge:
            for index in range(selection_knowledge.instantiation_count):
                self.enqueue_instantiation(selection_knowledge.instantiations[index])

    @never_raises
    def get_local_source(self, instantiation: Instantiation, index: int) -> Preference:
        """Return the local preference that supported WME `index` of `instantiation`, or NULL."""
        source = instantiation.sources[index]
        return source if source and source.instantiation.goal is self.goal else NULL

    def process_instantiation(self, instantiation: Instantiation) -> None:
        """Add the superstate WMEs of `instantiation` as grounds; enqueue its local sources."""
        self.blocks_chunking = self.blocks_chunking or instantiation.blocks_chunking
        self.has_retrieval = self.has_retrieval or instantiation.rule.is_retrieval
        self.enqueue_selection_knowledge(instantiation.selection_knowledge)
        if self.goal.proposal and self.goal.proposal.instantiation is instantiation:
            self.enqueue_selection_knowledge(self.goal.selection_knowledge)
        for index in range(instantiation.wme_count):
            wme = instantiation.wmes[index]
            if self.is_in_superstate(wme.id):
                if wme.mark != self.base_mark:
                    wme.mark = wme.id.mark = wme.value.mark = self.base_mark
                    self.grounds.push(wme)
                    self.sources.push(instantiation.sources[index])
                    self.level = max(self.level, wme.id.last_reachable_level)
            elif self.get_local_source(instantiation, index):
                self.enqueue_instantiation(instantiation.sources[index].instantiation)
            elif wme.attribute is self.goal_stack.predefined.quiescence and wme.id is self.goal.id:
                self.blocks_chunking = True

    def find_negations(self) -> None:
        """Collect the negations that test the grounds. Requires the marks set by `find_grounds`."""
        self.negations.size = self.negation_instantiations.size = 0
        for index in range(self.visited.size):
            instantiation = self.visited.items[index]
            negation = instantiation.rule.scope.negations
            while negation:
                if self.count_grounded_conditions(negation, instantiation) > 0:
                    self.negations.push(negation)
                    self.negation_instantiations.push(instantiation)
                else:
                    self.has_local_negation = True
                negation = negation.next

    @never_raises
    def count_grounded_conditions(self, scope: Scope, instantiation: Instantiation) -> int:
        """Count the conditions of `scope` whose identifier is in the grounds.

        Return -1 if `instantiation` binds any condition's identifier outside the grounds.
        """
        count: int = 0
        condition = scope.conditions
        while condition:
            identifier = get_bound_value(instantiation, condition.id)
            if identifier:
                if identifier.mark != self.base_mark and not (
                    self.is_partial and self.is_in_superstate(identifier)
                ):
                    return -1
                count += 1
            condition = condition.next
        negation = scope.negations
        while negation:
            nested_count = self.count_grounded_conditions(negation, instantiation)
            if nested_count < 0:
                return -1
            count += nested_count
            negation = negation.next
        return count
