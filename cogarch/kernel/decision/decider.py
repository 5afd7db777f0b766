"""The decision procedure, and the consistency check of previous decisions."""

from collections.abc import Callable

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.events import Impasse, Selected, Waited
from cogarch.kernel.base.records import (
    IDENTIFIER,
    NO_IMPASSE,
    OPERATOR_NO_CHANGE,
    STATE_NO_CHANGE,
    TOP_LEVEL,
    Goal,
)
from cogarch.kernel.decision.commit import Committer
from cogarch.kernel.decision.exploration import Exploration
from cogarch.kernel.decision.goal_stack import IMPASSE_AUGMENTATIONS, GoalStack
from cogarch.kernel.decision.impasse_items import ImpasseItems
from cogarch.kernel.decision.preference_semantics import PreferenceSemantics
from cogarch.kernel.instantiations.instantiations import InstantiationManager, find_first_support


class Decider:
    """Selects an operator or creates an impasse, once per decision cycle."""

    def __init__(self, committer: Committer, exploration: Exploration) -> None:
        self.committer = committer
        self.exploration = exploration
        self.goal_stack: GoalStack = committer.goal_stack
        self.instantiations: InstantiationManager = committer.instantiations
        self.dispatcher: EventDispatcher = committer.dispatcher
        self.preference_semantics = PreferenceSemantics(committer.memory.symbols)
        self.items = ImpasseItems(
            committer.memory, committer.instantiations, self.preference_semantics, "item"
        )
        self.non_numeric_items = ImpasseItems(
            committer.memory, committer.instantiations, self.preference_semantics, "non-numeric"
        )
        self.decision_count = 0
        self.impasse_count = 0
        self.max_goal_depth = 100
        # If true, a state no-change impasse creates no substate.
        self.waits_on_state_no_change = False
        # If true, a state no-change impasse creates no substate below another one.
        self.expects_input = False
        self.has_waited = False  # Whether the last decision created no operator and no substate.
        # Called after the RL update.
        self.after_selection: Callable[[], None] | None = None
        self.forced_operator: object = None  # Selected the next time that it is proposed.

    def make_decision(self) -> None:
        """Make one decision, at the highest goal that needs one, and commit it."""
        self.decision_count += 1
        self.has_waited = False
        goal = self.goal_stack.get_goal(
            min(self.instantiations.highest_changed_level, self.goal_stack.bottom.level)
        )
        while not self.try_decide_goal(goal):
            goal = goal.child
        self.instantiations.highest_changed_level = self.goal_stack.bottom.level
        if self.exploration.auto_reduce:
            self.exploration.decay_parameters()
        self.committer.commit_changes()

    def try_decide_goal(self, goal: Goal) -> bool:
        """Decide `goal`. Return False if its current decision is unchanged."""
        if goal.child and (goal.operator_wme or not goal.has_changed_preferences):
            return False
        goal.has_changed_preferences = False
        if goal.operator_wme:
            self.preference_semantics.clear_candidates()
            self.create_substate(goal, OPERATOR_NO_CHANGE)
            return True
        impasse = self.preference_semantics.run_preference_semantics(goal, goal.level > TOP_LEVEL)
        if self.forced_operator is not None and self.preference_semantics.force_candidate(
            self.forced_operator
        ):
            self.forced_operator = None
            impasse = NO_IMPASSE
        if impasse == NO_IMPASSE:
            if self.preference_semantics.candidates.size:
                self.select_operator(goal)
                return True
            impasse = STATE_NO_CHANGE
        if goal.child and goal.child.impasse == impasse:
            self.update_items(goal.child)
            return False
        self.goal_stack.remove_substates(goal)
        self.has_waited = impasse == STATE_NO_CHANGE and (
            self.waits_on_state_no_change
            or (self.expects_input and goal.impasse == STATE_NO_CHANGE)
        )
        if not self.has_waited:
            self.create_substate(goal, impasse)
        elif self.dispatcher.has_decision_listeners:
            self.dispatcher.commit_events.append(
                Waited(describe_impasse(self.goal_stack, goal, self.decision_count))
            )
        return True

    def select_operator(self, goal: Goal) -> None:
        """Select one of the remaining candidates, run the RL update and install it in `goal`."""
        selected = self.preference_semantics.candidates.items[0]
        if (
            self.preference_semantics.candidates.size > 1
            or self.goal_stack.reinforcement_hook.active
        ):
            self.preference_semantics.compute_values()
        if self.preference_semantics.candidates.size > 1:
            selected = self.exploration.select_candidate(self.preference_semantics.candidates)
            self.preference_semantics.record_indifference(selected)
        if self.goal_stack.reinforcement_hook.active:
            self.goal_stack.reinforcement_hook.handle_operator_selection(goal, selected)
        if self.after_selection is not None:
            self.after_selection()
        self.goal_stack.install_operator(goal, find_first_support(selected.wme))
        if self.preference_semantics.selection_knowledge.size:
            goal.selection_knowledge = self.instantiations.create_selection_knowledge(
                self.preference_semantics.selection_knowledge
            )
        self.goal_stack.remove_substates(goal)
        if self.dispatcher.has_decision_listeners:
            self.dispatcher.commit_events.append(
                describe_selection(self.goal_stack, goal, self.decision_count)
            )

    def create_substate(self, goal: Goal, impasse: int) -> None:
        """Create a substate of type `impasse` below `goal`. Halt if it exceeds `max_goal_depth`."""
        self.impasse_count += 1
        substate = self.goal_stack.push_goal(impasse)
        if self.preference_semantics.candidates.size:
            self.update_items(substate)
        if self.dispatcher.has_decision_listeners:
            self.dispatcher.commit_events.append(
                describe_impasse(self.goal_stack, substate, self.decision_count)
            )
        if substate.level > self.max_goal_depth:
            self.dispatcher.is_halted = True
            self.dispatcher.report_error(
                f"The agent halted {self.max_goal_depth} substates deep: no rule resolves its"
                " impasses. To allow a deeper goal stack, increase `soar max-goal-depth`."
            )

    def update_items(self, substate: Goal) -> None:
        """Update ^item and ^non-numeric of `substate`, unless its impasse is a no-change."""
        if substate.impasse < OPERATOR_NO_CHANGE:
            self.items.update_items(substate)
            self.non_numeric_items.update_items(substate)

    def check_decision_consistency(self, level: int) -> bool:
        """Check the decisions down to `level`. Undo the first inconsistent one and return False."""
        goal = self.goal_stack.get_goal(self.instantiations.highest_changed_level)
        while goal and goal.level <= level:
            if (
                goal.has_changed_preferences
                and (goal.operator_wme or goal.child)
                and not self.is_decision_consistent(goal)
            ):
                self.goal_stack.undo_decision(goal)
                self.committer.commit_changes()
                return False
            # This goal needs no further check.
            if goal.operator_wme or not goal.has_changed_preferences:
                goal.has_changed_preferences = False
                if self.instantiations.highest_changed_level == goal.level and goal.child:
                    self.instantiations.highest_changed_level += 1
            goal = goal.child
        return True

    def is_decision_consistent(self, goal: Goal) -> bool:
        """Return whether the operator or impasse of `goal` agrees with its current preferences."""
        impasse = self.preference_semantics.run_preference_semantics(goal, False)
        if goal.operator_wme:
            return (
                impasse == NO_IMPASSE
                and self.preference_semantics.find_candidate(goal.operator_wme.value) is not NULL
            )
        return impasse == goal.child.impasse


def describe_selection(goal_stack: GoalStack, goal: Goal, decision: int) -> Selected:
    """Return the Selected event for the operator of `goal`, numbered `decision`."""
    symbols = goal_stack.symbols
    operator = goal.operator_wme.value
    name = None
    if operator.kind == IDENTIFIER:
        wme = goal_stack.memory.find_first_wme(operator, symbols.name)
        while wme and not wme.is_present:
            wme = wme.next
        if wme:
            name = symbols.get_value(wme.value)
    return Selected(
        decision, goal.level, symbols.get_value(goal.id), symbols.get_value(operator), name
    )


def describe_impasse(goal_stack: GoalStack, goal: Goal, decision: int) -> Impasse:
    """Return the Impasse event for the state of `goal`, numbered `decision`."""
    attribute, impasse, _ = IMPASSE_AUGMENTATIONS[goal.impasse]
    return Impasse(decision, goal.level, goal_stack.symbols.get_value(goal.id), attribute, impasse)


DECIDER_PARAMETERS: FieldGetters[Decider] = {
    "soar max-goal-depth": lambda decider: decider.max_goal_depth,
    "soar wait-snc": lambda decider: decider.waits_on_state_no_change,
}


DECIDER_COUNTERS: FieldGetters[Decider] = {
    "decisions": lambda decider: decider.decision_count,
    "impasses": lambda decider: decider.impasse_count,
}
