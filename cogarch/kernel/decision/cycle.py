"""The decision cycle: the input, propose, decide, apply and output phases."""

from collections.abc import Callable
from typing import Final

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import NULL, check_signals, never_raises
from cogarch.kernel.base.constants import PHASES
from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.events import PhaseBegan
from cogarch.kernel.base.records import NO_IMPASSE, TOP_LEVEL, Goal
from cogarch.kernel.decision.commit import Committer
from cogarch.kernel.decision.decider import Decider
from cogarch.kernel.decision.elaboration import ElaborationCycle
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.instantiations.match_set import MatchSet

# Indexes into PHASES.
INPUT: Final = 0
PROPOSE: Final = 1
DECIDE: Final = 2
APPLY: Final = 3
OUTPUT: Final = 4

# Indexes into RUN_UNITS.
BY_DECISIONS: Final = 0
BY_PHASES: Final = 1
BY_ELABORATIONS: Final = 2
BY_OUTPUTS: Final = 3
BY_CYCLES: Final = 4

# The type of elaboration cycle that a goal was in when a higher goal became active.
NOT_PAUSED: Final = 0
PAUSED_ELABORATING: Final = 1
PAUSED_APPLYING: Final = 2

# Diagnostics list the rules fired in this many elaboration cycles.
RECENT_ELABORATION_WINDOW: Final = 10
MAX_REPORTED_RULES: Final = 10
# Firings plus WME additions. Lower memory limits do not reduce it.
MIN_UNSETTLED_CHANGE_LIMIT: Final = 10_000_000


class DecisionCycle:
    """Sequences the phases, calls the phase callbacks and enforces the run limits."""

    def __init__(self, elaboration_cycle: ElaborationCycle, decider: Decider) -> None:
        self.elaboration_cycle = elaboration_cycle
        self.decider = decider
        self.committer: Committer = elaboration_cycle.committer
        self.goal_stack: GoalStack = elaboration_cycle.goal_stack
        self.match_set: MatchSet = elaboration_cycle.match_set
        self.dispatcher: EventDispatcher = elaboration_cycle.dispatcher
        self.input_callbacks: list[Callable[[], object]] = []
        self.output_callbacks: list[Callable[[], object]] = []
        self.after_phase: list[Callable[[], object]] = []
        # Callbacks of the long-term memories and of activation.
        self.after_elaboration: list[Callable[[], object]] = []
        self.after_decision: list[Callable[[], object]] = []
        self.after_output: list[Callable[[], object]] = []
        self.after_run: list[Callable[[], object]] = []
        # Each is called once, after the current elaboration cycle.
        self.deferred_calls: list[Callable[[], object]] = []
        self.phase = INPUT
        self.stop_phase = APPLY
        self.max_elaborations = 100
        self.max_nil_output_cycles = 15
        # Firings plus WME additions since the last cycle in which every phase reached quiescence.
        self.unsettled_change_count = 0
        self.has_reached_max_elaborations = False
        self.phase_count = 0
        self.output_count = 0
        self.nil_output_cycle_count = 0
        self.elaborations_in_phase = -1  # -1 until the phase has started.
        self.active_level = 0
        self.is_applying = False
        self.has_paused_goal = False
        # After a stop request: 1 until the cycle ends, then 2 until the stop phase.
        self.stop_stage = 0
        self.is_resumed = False
        self.elaboration_count_at_decision = 0

    def run_cycle(self, unit: int, count: int) -> None:
        """Call `run_steps` with `unit` and `count`, then the `after_run` callbacks."""
        self.run_steps(unit, count)
        if self.after_run:
            self.invoke_callbacks(self.after_run)

    def run_steps(self, unit: int, count: int) -> None:
        """Run `count` units of type `unit`, or until a halt, an exception or an interrupt.

        A negative `count` is unbounded. A run by decisions or cycles ends before `stop_phase`.
        """
        self.committer.commit_changes()
        self.nil_output_cycle_count = self.stop_stage = 0
        # Working memory may have been edited since the next elaboration cycle was prepared.
        self.is_resumed = True
        initial_decision_count = self.decider.decision_count
        initial_output_count = self.output_count
        completed_count: int = 0
        while not self.dispatcher.is_halted and self.dispatcher.pending_exception is None:
            if 0 <= count <= completed_count:
                return
            if unit == BY_OUTPUTS and self.nil_output_cycle_count >= self.max_nil_output_cycles:
                return
            self.run_step()
            if unit == BY_DECISIONS:
                if self.is_at_stop_phase():
                    completed_count = self.decider.decision_count - initial_decision_count
            elif unit == BY_OUTPUTS:
                completed_count = self.output_count - initial_output_count
            elif unit == BY_CYCLES:
                completed_count += self.is_at_stop_phase()
            elif unit == BY_ELABORATIONS or self.elaborations_in_phase < 0:
                completed_count += 1
            if self.dispatcher.is_halted:
                if self.goal_stack.reinforcement_hook.active:
                    self.goal_stack.reinforcement_hook.handle_halt()
                    self.run_deferred_calls()
            elif self.elaborations_in_phase < 0 and (
                self.dispatcher.is_interrupted or self.update_stop_stage()
            ):
                self.dispatcher.is_interrupted = True
                return

    @never_raises
    def update_stop_stage(self) -> bool:
        """Advance a pending stop request, and return whether the run must stop now."""
        if self.stop_stage and self.phase == INPUT:
            self.stop_stage = 2
        return self.stop_stage == 2 and self.phase == self.stop_phase

    @never_raises
    def is_at_stop_phase(self) -> bool:
        """Return whether `stop_phase` is the next phase to start."""
        return self.phase == self.stop_phase and self.elaborations_in_phase < 0

    def is_idle(self) -> bool:
        """Return whether the next decision would wait as the last one did, without new input."""
        return (
            self.decider.has_waited
            and self.elaboration_count_at_decision == self.elaboration_cycle.count
            and not self.match_set.pending_count
        )

    def get_cycle_number(self) -> int:
        """Return the 1-based number of the current decision cycle."""
        return self.decider.decision_count + (self.phase <= DECIDE)

    def run_step(self) -> None:
        """Run one elaboration cycle, or one complete phase if it has no elaboration cycles."""
        if self.elaborations_in_phase < 0 and self.dispatcher.has_phase_listeners:
            self.dispatcher.emit_event(PhaseBegan(PHASES[self.phase]))
        if self.phase == PROPOSE or self.phase == APPLY:
            if self.run_next_elaboration():
                return
        elif self.phase == DECIDE:
            self.decider.make_decision()
            self.elaboration_cycle.decision = self.decider.decision_count
            self.elaboration_count_at_decision = self.elaboration_cycle.count
            if self.after_decision:
                self.invoke_callbacks(self.after_decision)
        elif self.phase == INPUT:
            if self.input_callbacks:
                self.invoke_callbacks(self.input_callbacks)
            if self.decider.decision_count & 15 == 0:
                self.poll_signals()
        else:
            self.run_output_phase()
        if self.deferred_calls or self.dispatcher.deferred_events:
            self.run_deferred_calls()
        self.phase = INPUT if self.phase == OUTPUT else self.phase + 1
        self.phase_count += 1
        self.elaborations_in_phase = -1
        if self.after_phase:
            self.invoke_callbacks(self.after_phase)
            self.run_deferred_calls()

    def poll_signals(self) -> None:
        """Run Python's signal handlers, and record any exception that they raise."""
        try:
            check_signals()
        except BaseException as exception:
            self.dispatcher.report_exception(exception)

    def run_output_phase(self) -> None:
        """Update the per-cycle counters and call the output callbacks."""
        if not self.has_reached_max_elaborations:
            self.unsettled_change_count = 0
        self.has_reached_max_elaborations = False
        self.nil_output_cycle_count += 1
        if self.committer.output_change_count:
            self.output_count += 1
            self.nil_output_cycle_count = 0
        if self.output_callbacks:
            self.invoke_callbacks(self.output_callbacks)
        self.committer.output_change_count = 0
        # Commit after each callback, so that the next one sees its changes.
        for callback in self.after_output:
            self.invoke_callbacks([callback])

    def invoke_callbacks(self, callbacks: list[Callable[[], object]]) -> None:
        """Call each of `callbacks`, record any exception, then commit their changes."""
        for callback in callbacks:
            try:
                callback()
            except BaseException as exception:
                self.dispatcher.report_exception(exception)
        self.committer.commit_changes()

    def run_next_elaboration(self) -> bool:
        """Run the phase's next elaboration cycle, and return whether another one follows."""
        if self.elaborations_in_phase < 0:
            self.begin_elaboration_phase()
            if not self.prepare_elaboration():
                return False
        elif self.is_resumed and not self.prepare_elaboration():
            return False
        self.is_resumed = False
        previous_change_count = self.elaboration_cycle.firing_count + self.committer.addition_count
        self.elaboration_cycle.run_elaboration(
            self.goal_stack.get_goal(self.active_level), self.is_applying
        )
        self.unsettled_change_count += (
            self.elaboration_cycle.firing_count
            + self.committer.addition_count
            - previous_change_count
        )
        self.elaborations_in_phase += 1
        if self.after_elaboration:
            self.invoke_callbacks(self.after_elaboration)
        if self.elaborations_in_phase & 15 == 0 or self.elaboration_cycle.ready.capacity > 1024:
            self.poll_signals()
        if (
            self.elaboration_cycle.has_exceeded_limit
            or self.committer.count_wmes() > self.elaboration_cycle.max_wme_count
        ):
            self.halt_on_wme_limit()
        elif self.unsettled_change_count > MIN_UNSETTLED_CHANGE_LIMIT:
            self.check_unsettled_change_limit()
        if self.deferred_calls or self.dispatcher.deferred_events:
            self.run_deferred_calls()
        return self.prepare_elaboration()

    def run_deferred_calls(self) -> None:
        """Emit the events and run the calls that were deferred until the kernel is consistent."""
        self.dispatcher.emit_deferred_events()
        while self.deferred_calls:
            callbacks = self.deferred_calls
            self.deferred_calls = []
            self.invoke_callbacks(callbacks)

    def begin_elaboration_phase(self) -> None:
        self.elaborations_in_phase = self.active_level = 0
        self.is_applying = self.phase == APPLY
        if self.has_paused_goal:
            self.has_paused_goal = False
            for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
                self.goal_stack.get_goal(level).paused_elaboration = NOT_PAUSED

    def prepare_elaboration(self) -> bool:
        """Select the goal and support type of the next elaboration cycle, and check decisions.

        Return False if the phase must end.
        """
        goal = self.find_highest_active_goal()
        if not goal:
            if not self.is_applying:
                self.decider.check_decision_consistency(self.goal_stack.bottom.level)
            return False
        if self.elaborations_in_phase >= self.max_elaborations:
            self.report_max_elaborations()
            return False
        level: int = goal.level
        previous_goal = self.goal_stack.get_goal(self.active_level)
        self.active_level = level
        if previous_goal:
            if level < previous_goal.level:
                self.has_paused_goal = True
                previous_goal.paused_elaboration = (
                    PAUSED_APPLYING if self.is_applying else PAUSED_ELABORATING
                )
                if not self.decider.check_decision_consistency(level):
                    return False
            elif not self.is_applying and not has_pending_elaborations(previous_goal):
                if not self.decider.check_decision_consistency(previous_goal.level):
                    return False
            if level > previous_goal.level and goal.paused_elaboration == PAUSED_ELABORATING:
                if not has_pending_elaborations(goal):
                    if not self.decider.check_decision_consistency(level):
                        return False
        self.is_applying = not has_pending_elaborations(goal)
        return True

    @never_raises
    def find_highest_active_goal(self) -> Goal:
        """Return the highest goal that has match set changes for the current phase, or NULL."""
        if not self.match_set.pending_count:
            self.match_set.highest_pending_level = self.goal_stack.bottom.level
            return NULL
        goal = self.goal_stack.get_goal(self.match_set.highest_pending_level)
        while not (has_pending_elaborations(goal) or goal.application_queue.head):
            goal = goal.child
        self.match_set.highest_pending_level = goal.level
        if self.phase == PROPOSE:
            while goal and not has_pending_elaborations(goal):
                goal = goal.child
        return goal

    def format_recent_rules(self) -> str:
        """Return the names of the most recently fired rules, separated by commas."""
        window = min(RECENT_ELABORATION_WINDOW, max(1, self.elaborations_in_phase))
        names = self.elaboration_cycle.rule_registry.list_rules_fired_since(
            self.elaboration_cycle.count - window
        )
        suffix = ", ..." if len(names) > MAX_REPORTED_RULES else ""
        return ", ".join(names[:MAX_REPORTED_RULES]) + suffix

    def halt_on_wme_limit(self) -> None:
        """Halt the agent because working memory exceeds `soar max-elements`."""
        self.dispatcher.is_halted = True
        self.dispatcher.report_error(
            f"The agent halted: its rules created over {self.elaboration_cycle.max_wme_count:,}"
            f" elements. These rules fired last: {self.format_recent_rules()}. To allow more,"
            " increase `soar max-elements`."
        )

    def check_unsettled_change_limit(self) -> None:
        """Halt the agent if `unsettled_change_count` exceeds its limit.

        Rules that undo their own changes never reach the memory limits, and could run for hours.
        """
        half_limit = max(
            MIN_UNSETTLED_CHANGE_LIMIT // 2,
            self.elaboration_cycle.max_wme_count + self.goal_stack.network.max_matches,
        )
        if self.unsettled_change_count // 2 > half_limit:
            self.dispatcher.is_halted = True
            self.dispatcher.report_error(
                "The agent halted: its rules did not reach quiescence in"
                f" {2 * half_limit:,} firings and additions."
                f" These rules fired last: {self.format_recent_rules()}."
                " If this is not an infinite loop, increase `soar max-elements`."
            )

    def report_max_elaborations(self) -> None:
        """Warn that the current phase ended at `max_elaborations`, before quiescence."""
        self.has_reached_max_elaborations = True
        self.dispatcher.report_warning(
            f"The {PHASES[self.phase]} phase was terminated after"
            f" {self.max_elaborations} elaboration cycles."
            f" These rules kept firing: {self.format_recent_rules()}."
            " If this is not an infinite loop, increase `soar max-elaborations`."
        )

    def reset_state(self) -> None:
        """Empty working memory and create a new top state. Keep the rules and settings."""
        top_goal = self.goal_stack.get_goal(TOP_LEVEL)
        if top_goal:
            self.goal_stack.remove_substates(top_goal)
            self.goal_stack.remove_state_wmes(top_goal)
            self.committer.commit_changes()
            self.committer.change_log.take_changes()
            self.goal_stack.pop_goal()
        self.decider.preference_semantics.clear_candidates()
        self.decider.forced_operator = None
        self.goal_stack.symbols.reset_identifier_counters()
        self.elaboration_cycle.rule_registry.reset_firing_statistics()
        self.elaboration_cycle.count = self.elaboration_cycle.firing_count = 0
        self.elaboration_cycle.decision = 0
        self.committer.timetag = self.committer.addition_count = self.committer.removal_count = 0
        self.decider.decision_count = self.decider.impasse_count = 0
        self.elaboration_cycle.result_processor.reset_counters()
        self.dispatcher.is_halted = self.has_reached_max_elaborations = False
        self.unsettled_change_count = 0
        self.phase = INPUT
        self.elaborations_in_phase = -1
        self.match_set.highest_pending_level = TOP_LEVEL
        self.goal_stack.instantiations.highest_changed_level = TOP_LEVEL
        self.goal_stack.push_goal(NO_IMPASSE)
        self.committer.commit_changes()


@never_raises
def has_pending_elaborations(goal: Goal) -> bool:
    """Return whether `goal` has queued i-supported instantiations or retractions."""
    return goal.elaboration_queue.head is not NULL or goal.retraction_queue.head is not NULL


DECISION_CYCLE_PARAMETERS: FieldGetters[DecisionCycle] = {
    "soar max-elaborations": lambda cycle: cycle.max_elaborations,
    "soar max-nil-output-cycles": lambda cycle: cycle.max_nil_output_cycles,
    "soar stop-phase": lambda cycle: cycle.stop_phase,
}


DECISION_CYCLE_COUNTERS: FieldGetters[DecisionCycle] = {
    "phase": lambda cycle: cycle.phase,
    "elaborations in phase": lambda cycle: cycle.elaborations_in_phase,
    "active level": lambda cycle: cycle.active_level,
    "applying": lambda cycle: cycle.is_applying,
    "paused goal": lambda cycle: cycle.has_paused_goal,
    "unsettled changes": lambda cycle: cycle.unsettled_change_count,
    "reached max elaborations": lambda cycle: cycle.has_reached_max_elaborations,
}
