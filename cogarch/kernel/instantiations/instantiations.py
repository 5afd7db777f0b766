"""Manages the lifetime of instantiations and of the preferences that they assert."""

from cogarch.kernel.base.allocators import NULL, ArrayPool, Pool, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    ACCEPTABLE,
    INSTANTIATIONS_OF_GOAL,
    PREFERENCES,
    REJECT,
    REQUIRE,
    TOP_LEVEL,
    Goal,
    Instantiation,
    Preference,
    Rule,
    SelectionKnowledge,
    Symbol,
    Wme,
)
from cogarch.kernel.rules.builder import RuleBuilder, get_creator_number
from cogarch.kernel.working_memory.symbols import SymbolTable, add_reference
from cogarch.kernel.working_memory.wmes import WorkingMemory


class InstantiationManager:
    """Owns the Instantiation, Preference and SelectionKnowledge records.

    An instantiation is referenced by its match, by its asserted preferences, and by each record
    whose backtrace passes through it.
    """

    def __init__(
        self, symbols: SymbolTable, memory: WorkingMemory, rule_builder: RuleBuilder
    ) -> None:
        self.symbols = symbols
        self.memory = memory
        self.rule_builder = rule_builder
        self.pool = Pool(Instantiation)
        self.preference_pool = Pool(Preference)
        self.selection_knowledge_pool = Pool(SelectionKnowledge)
        self.wme_arrays = ArrayPool[Wme]()
        self.source_arrays = ArrayPool[Preference]()
        self.instantiation_arrays = ArrayPool[Instantiation]()
        self.unreferenced = Stack[Instantiation]()
        # If False, sources are stored only in substates.
        self.stores_all_sources = False
        self.matched_wme_count = 0  # Sum of `wme_count` over all live instantiations.
        self.highest_changed_level = TOP_LEVEL  # No goal above this level has changed preferences.

    def create_instantiation(self, rule: Rule, wme_count: int) -> Instantiation:
        """Return a new reference to an instantiation of `rule`.

        The caller sets its `wme_count` WMEs.
        """
        instantiation = self.pool.allocate_record()
        instantiation.reference_count = 1
        instantiation.rule = rule
        rule.reference_count += 1
        instantiation.wme_count = wme_count
        self.matched_wme_count += wme_count
        instantiation.wmes = self.wme_arrays.allocate_array(wme_count)
        return instantiation

    @never_raises
    def should_store_sources(self, instantiation: Instantiation) -> bool:
        return instantiation.level > TOP_LEVEL or self.stores_all_sources

    def link_to_goal(self, instantiation: Instantiation) -> None:
        """Allocate the sources of `instantiation` and add it to its goal's list.

        Removal of the goal then retracts the instantiation's preferences.
        """
        goal = instantiation.goal
        instantiation.sources = self.source_arrays.allocate_array(instantiation.wme_count)
        goal.instantiations = INSTANTIATIONS_OF_GOAL.insert_item(goal.instantiations, instantiation)

    @never_raises
    def unlink_from_goal(self, instantiation: Instantiation) -> None:
        instantiation.goal.instantiations = INSTANTIATIONS_OF_GOAL.remove_item(
            instantiation.goal.instantiations, instantiation
        )
        instantiation.goal = NULL

    @never_raises
    def store_source(self, instantiation: Instantiation, index: int, source: Preference) -> None:
        """Store `source` (or NULL) as the support of the WME at `index` of `instantiation`.

        Add a reference to that WME and to the instantiation of `source`.
        """
        instantiation.wmes[index].reference_count += 1
        instantiation.sources[index] = source
        if source:
            source.instantiation.reference_count += 1
            update_chain_depth(instantiation, source.instantiation)

    def store_sources(self, instantiation: Instantiation) -> None:
        """Store the support of each WME that `instantiation` matched, for backtracing."""
        self.link_to_goal(instantiation)
        goal = instantiation.goal
        for index in range(instantiation.wme_count):
            wme = instantiation.wmes[index]
            self.store_source(instantiation, index, find_backtrace_source(wme))
            if (
                wme is goal.operator_wme
                and goal.selection_knowledge
                and not instantiation.selection_knowledge
            ):
                instantiation.selection_knowledge = goal.selection_knowledge
                goal.selection_knowledge.reference_count += 1
                for knowledge_index in range(goal.selection_knowledge.instantiation_count):
                    update_chain_depth(
                        instantiation, goal.selection_knowledge.instantiations[knowledge_index]
                    )

    def replace_sources(self, instantiation: Instantiation, summary: Preference) -> None:
        """Replace the same-goal sources of `instantiation` with `summary`, and release them."""
        for index in range(instantiation.wme_count):
            source = instantiation.sources[index]
            if source and source.instantiation.goal is instantiation.goal:
                self.release_deferred(source.instantiation)
                instantiation.sources[index] = summary
                summary.instantiation.reference_count += 1
        if instantiation.selection_knowledge:
            self.release_selection_knowledge(instantiation.selection_knowledge)
            instantiation.selection_knowledge = NULL
        instantiation.chain_depth = 1
        self.free_unreferenced()

    def release_instantiation(self, instantiation: Instantiation) -> None:
        """Release one reference to `instantiation`, and free all that becomes unreferenced."""
        instantiation.reference_count -= 1
        if not instantiation.reference_count:
            self.free_instantiation(instantiation)
            self.free_unreferenced()

    def free_unreferenced(self) -> None:
        """Free the instantiations that `release_deferred` has queued."""
        # Iterative, because source chains can exceed the recursion limit.
        while self.unreferenced.size:
            self.free_instantiation(self.unreferenced.pop())

    def release_deferred(self, instantiation: Instantiation) -> None:
        """Release one reference to `instantiation`.

        If it was the last, queue `instantiation` for `free_unreferenced`.
        """
        instantiation.reference_count -= 1
        if not instantiation.reference_count:
            self.unreferenced.push(instantiation)

    def free_instantiation(self, instantiation: Instantiation) -> None:
        """Free `instantiation` and its preferences.

        The caller must then call `free_unreferenced`.
        """
        while instantiation.preferences:
            preference = instantiation.preferences
            instantiation.preferences = preference.next_of_instantiation
            self.memory.release_wme(preference.wme)
            if preference.referent:
                self.symbols.release_symbol(preference.referent)
            self.preference_pool.free_record(preference)
        if instantiation.sources is not NULL:
            for index in range(instantiation.wme_count):
                self.memory.release_wme(instantiation.wmes[index])
                if instantiation.sources[index]:
                    self.release_deferred(instantiation.sources[index].instantiation)
            self.source_arrays.free_array(instantiation.sources, instantiation.wme_count)
            if instantiation.goal:
                self.unlink_from_goal(instantiation)
            if instantiation.selection_knowledge:
                self.release_selection_knowledge(instantiation.selection_knowledge)
        self.matched_wme_count -= instantiation.wme_count
        self.wme_arrays.free_array(instantiation.wmes, instantiation.wme_count)
        self.rule_builder.release_rule(instantiation.rule)
        self.pool.free_record(instantiation)

    def create_selection_knowledge(
        self, instantiations: Stack[Instantiation]
    ) -> SelectionKnowledge:
        """Return a new reference to a record that references each of `instantiations`."""
        selection_knowledge = self.selection_knowledge_pool.allocate_record()
        selection_knowledge.reference_count = 1
        selection_knowledge.instantiation_count = instantiations.size
        selection_knowledge.instantiations = self.instantiation_arrays.allocate_array(
            instantiations.size
        )
        for index in range(instantiations.size):
            selection_knowledge.instantiations[index] = instantiations.items[index]
            instantiations.items[index].reference_count += 1
        return selection_knowledge

    def release_selection_knowledge(self, selection_knowledge: SelectionKnowledge) -> None:
        """Release one reference to `selection_knowledge`.

        The caller must then call `free_unreferenced`.
        """
        selection_knowledge.reference_count -= 1
        if not selection_knowledge.reference_count:
            for index in range(selection_knowledge.instantiation_count):
                self.release_deferred(selection_knowledge.instantiations[index])
            self.instantiation_arrays.free_array(
                selection_knowledge.instantiations, selection_knowledge.instantiation_count
            )
            self.selection_knowledge_pool.free_record(selection_knowledge)

    def add_preference(
        self,
        instantiation: Instantiation,
        last_preference: Preference,
        wme: Wme,
        kind: int,
        referent: Symbol,
    ) -> Preference:
        """Append a preference to `instantiation` after `last_preference` (NULL for the first).

        Consumes one reference to `wme`. The preference is not yet asserted.
        """
        preference = self.preference_pool.allocate_record()
        preference.instantiation = instantiation
        preference.wme = wme
        preference.kind = kind
        if referent:
            preference.referent = add_reference(referent)
        if last_preference:
            last_preference.next_of_instantiation = preference
        else:
            instantiation.preferences = preference
        return preference

    def assert_preference(self, preference: Preference) -> None:
        """Add `preference` to the preference list of its WME, which is sorted by level.

        A top-state o-supported preference is not stored, unless it is for an operator. If it is
        acceptable, it sets `is_o_supported` on the WME instead.
        """
        instantiation = preference.instantiation
        wme = preference.wme
        self.memory.mark_dirty(wme)
        if (
            instantiation.is_o_supported
            and instantiation.level == TOP_LEVEL
            and not wme.slot.is_acceptable
        ):
            if preference.kind == ACCEPTABLE:
                wme.is_o_supported = True
                wme.creator_rule_number = get_creator_number(instantiation.rule)
                wme.creation_decision = instantiation.decision
            return
        preference.is_asserted = True
        instantiation.reference_count += 1
        previous: Preference = NULL
        successor = wme.preferences
        while successor and successor.instantiation.level < instantiation.level:
            previous = successor
            successor = successor.next
        if previous:
            previous.next = PREFERENCES.insert_item(successor, preference)
            preference.previous = previous
        else:
            wme.preferences = PREFERENCES.insert_item(successor, preference)
        self.update_support_counts(preference, 1)

    def retract_preference(self, preference: Preference) -> None:
        """Remove the asserted `preference` from its WME and release its instantiation."""
        wme = preference.wme
        self.memory.mark_dirty(wme)
        preference.is_asserted = False
        wme.preferences = PREFERENCES.remove_item(wme.preferences, preference)
        self.update_support_counts(preference, -1)
        self.release_instantiation(preference.instantiation)

    @never_raises
    def update_support_counts(self, preference: Preference, delta: int) -> None:
        """Add `delta` to the support or reject count for `preference`; flag a changed goal."""
        wme = preference.wme
        if is_supporting(preference):
            wme.support_count += delta
        elif preference.kind == REJECT and not wme.slot.is_acceptable:
            wme.reject_count += delta
        if wme.slot.is_acceptable and wme.id.goal:
            self.mark_goal_changed(wme.id.goal)

    @never_raises
    def mark_goal_changed(self, goal: Goal) -> None:
        """Record that the operator preferences of `goal` changed since its last decision."""
        goal.has_changed_preferences = True
        self.highest_changed_level = min(self.highest_changed_level, goal.level)

    def retract_instantiation_preferences(self, instantiation: Instantiation) -> None:
        """Retract all asserted preferences of `instantiation`.

        The caller must hold a reference to it.
        """
        preference = instantiation.preferences
        while preference:
            if preference.is_asserted:
                self.retract_preference(preference)
            preference = preference.next_of_instantiation

    def retract_wme_preferences(self, wme: Wme) -> None:
        """Retract all preferences for `wme` and clear its o-support."""
        self.memory.mark_dirty(wme)
        wme.is_o_supported = False
        while wme.preferences:
            self.retract_preference(wme.preferences)


@never_raises
def update_chain_depth(instantiation: Instantiation, source: Instantiation) -> None:
    """Make the chain depth of `instantiation` exceed that of `source`, if they share a goal."""
    if source.goal is instantiation.goal:
        instantiation.chain_depth = max(instantiation.chain_depth, source.chain_depth + 1)


@never_raises
def is_supporting(preference: Preference) -> bool:
    """Return whether `preference` is acceptable, or is a require preference for an operator."""
    if preference.kind == REQUIRE:
        return preference.wme.slot.is_acceptable
    return preference.kind == ACCEPTABLE


@never_raises
def find_first_support(wme: Wme) -> Preference:
    """Return the first preference that supports `wme`, or NULL."""
    preference = wme.preferences
    while preference and not is_supporting(preference):
        preference = preference.next
    return preference


@never_raises
def find_backtrace_source(wme: Wme) -> Preference:
    """Return the preference that a backtrace follows from `wme`; NULL for a top-level WME."""
    if wme.id.level == TOP_LEVEL:
        return NULL
    if wme.id.goal and wme.id.goal.operator_wme is wme:
        return wme.id.goal.proposal
    return find_first_support(wme)


@never_raises
def update_sort_order(instantiation: Instantiation) -> None:
    """Set the `order` of `instantiation` to its rule's number, which compaction may have changed.

    A justification keeps its negative serial number.
    """
    if instantiation.order >= 0:
        instantiation.order = instantiation.rule.number
