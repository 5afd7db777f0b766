"""One elaboration cycle: fire new instantiations, retract stale ones, commit the changes."""

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import never_raises
from cogarch.kernel.base.containers import Sorter, Stack
from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.events import Fired, PreferenceChanged, Retracted
from cogarch.kernel.base.records import (
    ACCEPTABLE,
    IDENTIFIER,
    MATCHING,
    PENDING,
    REJECT,
    TOP_LEVEL,
    Goal,
    Instantiation,
    InstantiationQueue,
    Preference,
)
from cogarch.kernel.decision.commit import Committer
from cogarch.kernel.decision.goal_dependency_set import GoalDependencySet
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.decision.results import ResultProcessor
from cogarch.kernel.instantiations.actions import ActionExecutor
from cogarch.kernel.instantiations.instantiations import InstantiationManager, update_sort_order
from cogarch.kernel.instantiations.match_set import MatchSet
from cogarch.kernel.instantiations.support import get_bound_value
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.rules.translation import build_preference_info


class ElaborationCycle:
    """Runs elaboration cycles and counts them and their firings."""

    def __init__(
        self, committer: Committer, actions: ActionExecutor, result_processor: ResultProcessor
    ) -> None:
        self.committer = committer
        self.actions = actions
        self.result_processor = result_processor
        self.goal_stack: GoalStack = committer.goal_stack
        self.instantiations: InstantiationManager = committer.instantiations
        self.match_set: MatchSet = committer.goal_stack.match_set
        self.dispatcher: EventDispatcher = committer.dispatcher
        self.rule_registry: RuleRegistry = actions.rule_registry
        self.goal_dependency_set = GoalDependencySet(committer.goal_stack)
        self.ready = Stack[Instantiation]()  # Holds one reference to each entry.
        self.fired = Stack[Instantiation]()  # Holds one reference to each entry.
        self.sorter = Sorter[Instantiation]()
        self.count = 0
        self.firing_count = 0
        self.decision = 0
        self.max_wme_count = 2_000_000
        self.has_exceeded_limit = False

    def run_elaboration(self, active_goal: Goal, is_o_supported: bool) -> None:
        """Run one elaboration cycle at `active_goal`. `is_o_supported` selects the queue to fire.

        Lower goals also fire, except for instantiations that would modify an active goal above
        them.
        """
        self.count += 1
        self.actions.set_allocation_limits(
            self.max_wme_count, self.committer.count_wmes(), self.match_set.pending_count
        )
        if self.committer.activation_hook.active:
            self.committer.activation_hook.handle_elaboration_start()
        protected_level: int = 0
        goal = active_goal
        while goal and self.match_set.pending_count:
            queue = goal.application_queue if is_o_supported else goal.elaboration_queue
            if queue.head or goal is active_goal:
                self.fire_queue(queue, protected_level)
                protected_level = goal.level
            goal = goal.child
        self.has_exceeded_limit = self.actions.exceeds_allocation_limits()
        while self.dequeue_ready(active_goal.retraction_queue, 0):
            for index in range(self.ready.size):
                self.retract_instantiation(self.ready.items[index])
                self.instantiations.release_instantiation(self.ready.items[index])
        self.committer.commit_changes()

    def fire_queue(self, queue: InstantiationQueue, protected_level: int) -> None:
        """Fire the instantiations in `queue` that modify nothing at or above `protected_level`."""
        # Repeat, because a rule that is learned in this loop may match immediately.
        while not self.actions.exceeds_allocation_limits() and self.dequeue_ready(
            queue, protected_level
        ):
            for index in range(self.ready.size):
                instantiation = self.ready.items[index]
                if instantiation.stage == PENDING and not self.actions.exceeds_allocation_limits():
                    self.fire_instantiation(instantiation)
                    continue
                if instantiation.stage == PENDING:
                    self.match_set.enqueue_instantiation(instantiation, queue)
                self.instantiations.release_instantiation(instantiation)
        for index in range(self.fired.size):
            if self.fired.items[index].is_o_supported:
                self.apply_rejects(self.fired.items[index])
        for index in range(self.fired.size):
            self.assert_preferences(self.fired.items[index])
            self.instantiations.release_instantiation(self.fired.items[index])
        self.fired.size = 0

    def dequeue_ready(self, queue: InstantiationQueue, protected_level: int) -> bool:
        """Move the instantiations of `queue` that may fire to `ready`. Return whether any did.

        They are sorted so that they fire or retract in an order that no join plan affects.
        """
        self.ready.size = 0
        instantiation = queue.head
        while instantiation:
            next_instantiation = instantiation.next
            if not (protected_level and has_action_at_or_above(instantiation, protected_level)):
                self.match_set.dequeue_instantiation(instantiation)
                instantiation.reference_count += 1
                update_sort_order(instantiation)
                self.ready.push(instantiation)
            instantiation = next_instantiation
        if self.ready.size > 1:
            self.sorter.sort_items(self.ready.items, self.ready.size)
        return self.ready.size > 0

    def fire_instantiation(self, instantiation: Instantiation) -> None:
        """Execute the actions of `instantiation`, then process its results or its template."""
        rule = instantiation.rule
        instantiation.stage = MATCHING
        instantiation.decision = self.decision
        rule.firing_count += 1
        rule.last_fired_cycle = self.count
        self.firing_count += 1
        self.fired.push(instantiation)
        if self.dispatcher.has_firing_listeners:
            self.report_firing(instantiation)
        if self.instantiations.should_store_sources(instantiation):
            self.instantiations.store_sources(instantiation)
        self.actions.execute_actions(instantiation)
        if rule.is_template:
            self.goal_stack.reinforcement_hook.handle_template_firing(instantiation)
        elif instantiation.level > TOP_LEVEL:
            self.result_processor.support_results(self.fired)

    def apply_rejects(self, instantiation: Instantiation) -> None:
        """Withdraw all support from the WMEs that the o-supported `instantiation` rejects."""
        preference = instantiation.preferences
        while preference:
            if preference.kind == REJECT and not (
                preference.wme.is_architectural or preference.is_cancelled
            ):
                self.instantiations.retract_wme_preferences(preference.wme)
            preference = preference.next_of_instantiation

    def assert_preferences(self, instantiation: Instantiation) -> None:
        """Assert the preferences of `instantiation`, unless a template or no longer supported."""
        if instantiation.rule.is_template or (
            not instantiation.is_o_supported and instantiation.stage != MATCHING
        ):
            return
        preference = instantiation.preferences
        while preference:
            if not (preference.is_cancelled or preference.is_consumed):
                self.assert_preference(instantiation, preference)
            preference = preference.next_of_instantiation
        if instantiation.is_o_supported and instantiation.level > TOP_LEVEL:
            self.result_processor.compress_explanation(instantiation)

    def assert_preference(self, instantiation: Instantiation, preference: Preference) -> None:
        """Assert `preference` of `instantiation`. A new local o-supported WME extends the GDS."""
        if self.dispatcher.has_preference_listeners:
            self.report_preference(preference, True)
        if self.committer.activation_hook.active:
            self.committer.activation_hook.handle_assertion(preference)
        if not instantiation.is_o_supported:
            self.instantiations.assert_preference(preference)
        elif preference.kind != REJECT:
            self.instantiations.assert_preference(preference)
            if instantiation.level > TOP_LEVEL and is_new_local_wme(preference):
                self.goal_dependency_set.add_dependencies(instantiation)

    def retract_instantiation(self, instantiation: Instantiation) -> None:
        """Discard `instantiation`, and withdraw its preferences if it is i-supported."""
        if self.dispatcher.has_firing_listeners or self.dispatcher.has_preference_listeners:
            self.report_retraction(instantiation)
        if not instantiation.is_o_supported:
            self.instantiations.retract_instantiation_preferences(instantiation)
        self.goal_stack.network.detach_instantiation(instantiation)

    def report_firing(self, instantiation: Instantiation) -> None:
        memory = self.committer.memory
        elements = [
            memory.convert_to_element(instantiation.wmes[index])
            for index in range(instantiation.wme_count)
        ]
        self.dispatcher.emit_event(
            Fired(self.rule_registry.names[instantiation.rule.number], tuple(elements))
        )

    def report_retraction(self, instantiation: Instantiation) -> None:
        if instantiation.is_o_supported:
            return
        self.dispatcher.emit_event(Retracted(self.rule_registry.names[instantiation.rule.number]))
        preference = instantiation.preferences
        while preference:
            if preference.is_asserted:
                self.report_preference(preference, False)
            preference = preference.next_of_instantiation

    def report_preference(self, preference: Preference, is_asserted: bool) -> None:
        preference_info = build_preference_info(
            self.instantiations.symbols, self.rule_registry, preference
        )
        self.dispatcher.emit_event(PreferenceChanged(preference_info, is_asserted))


@never_raises
def has_action_at_or_above(instantiation: Instantiation, level: int) -> bool:
    """Return whether `instantiation` has an action on an identifier at or above `level`."""
    action = instantiation.rule.actions
    while action and not instantiation.rule.is_template:
        if action.id:
            identifier = get_bound_value(instantiation, action.id)
            if identifier and identifier.kind == IDENTIFIER and identifier.level <= level:
                return True
        action = action.next
    return False


@never_raises
def is_new_local_wme(preference: Preference) -> bool:
    """Return whether `preference` adds a new non-operator WME at its instantiation's level."""
    wme = preference.wme
    if preference.kind != ACCEPTABLE or wme.is_present or wme.slot.is_acceptable:
        return False
    return wme.id.level == preference.instantiation.level


ELABORATION_PARAMETERS: FieldGetters[ElaborationCycle] = {
    "soar max-elements": lambda elaboration: elaboration.max_wme_count,
}


ELABORATION_COUNTERS: FieldGetters[ElaborationCycle] = {
    "waves": lambda elaboration: elaboration.count,
    "firings": lambda elaboration: elaboration.firing_count,
}
