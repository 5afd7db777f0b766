"""Updates RL rules by Sarsa or Q-learning. Each state learns from its own reward link."""

import math
from typing import Any

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.events import ValueUpdated
from cogarch.kernel.base.records import (
    IDENTIFIER,
    NUMERIC_INDIFFERENT,
    STRING,
    TOP_LEVEL,
    Goal,
    Instantiation,
    Rule,
    Symbol,
)
from cogarch.kernel.base.snapshot_tables import SnapshotTables, require_count, require_float
from cogarch.kernel.decision.exploration import find_best_candidate
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.decision.hooks import ReinforcementHook
from cogarch.kernel.decision.preference_semantics import Candidate, PreferenceSemantics
from cogarch.kernel.rules.builder import RuleBuilder
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.learning.templates import TemplateExpander


class RlStateData:
    """One state's reward and eligibility traces since its last RL update. Retains its rules."""

    def __init__(self, rule_builder: RuleBuilder) -> None:
        self.rule_builder = rule_builder
        # One entry per RL preference for the previous operator.
        self.previous_rules = Stack[Rule]()
        self.traced_rules = Stack[Rule]()
        self.traces = Stack[float]()
        self.reward = 0.0
        self.gap_length = 0  # The number of consecutive operators without RL rules.
        self.substate_steps = 0

    def add_previous_rule(self, rule: Rule) -> None:
        rule.reference_count += 1
        self.previous_rules.push(rule)

    def clear_previous_rules(self) -> None:
        while self.previous_rules.size:
            self.rule_builder.release_rule(self.previous_rules.pop())

    def reset_counters(self) -> None:
        self.reward = 0.0
        self.gap_length = self.substate_steps = 0

    def decay_traces(self, factor: float, tolerance: float) -> None:
        """Multiply each eligibility trace by `factor`.

        Drop those that are zero or below `tolerance`.
        """
        size: int = 0
        for index in range(self.traced_rules.size):
            trace = self.traces.items[index] * factor
            if trace > 0 and trace >= tolerance:
                self.traced_rules.items[size] = self.traced_rules.items[index]
                self.traces.items[size] = trace
                size += 1
            else:
                self.rule_builder.release_rule(self.traced_rules.items[index])
        self.traced_rules.size = self.traces.size = size

    def increment_trace(self, rule: Rule, amount: float) -> None:
        """Add `amount` to the eligibility trace of `rule`."""
        for index in range(self.traced_rules.size):
            if self.traced_rules.items[index] is rule:
                self.traces.items[index] += amount
                return
        rule.reference_count += 1
        self.traced_rules.push(rule)
        self.traces.push(amount)

    def build_row(self, tables: SnapshotTables) -> Any:
        """Return the data as a snapshot row, with its rules registered in `tables`."""
        previous_rules = []
        for index in range(self.previous_rules.size):
            previous_rules.append(tables.register_rule(self.previous_rules.items[index]))
        traces = []
        for index in range(self.traced_rules.size):
            rule_index = tables.register_rule(self.traced_rules.items[index])
            traces.append((rule_index, self.traces.items[index]))
        return previous_rules, traces, self.reward, self.gap_length, self.substate_steps

    def restore_row(self, tables: SnapshotTables, row: Any) -> None:
        """Validate and load `row`, from `build_row`. Its rule indexes refer to `tables`."""
        previous_rules, traces, reward, gap_length, substate_steps = row
        for rule_index in previous_rules:
            self.add_previous_rule(tables.get_rule(rule_index))
        for rule_index, trace in traces:
            self.increment_trace(tables.get_rule(rule_index), require_float(trace))
        self.reward = require_float(reward)
        self.gap_length = require_count(gap_length)
        self.substate_steps = require_count(substate_steps)


class ReinforcementLearner(ReinforcementHook):
    """The RL hook. A rule's value is the sum of its expected immediate and future rewards."""

    def __init__(self, goal_stack: GoalStack, preference_semantics: PreferenceSemantics) -> None:
        ReinforcementHook.__init__(self)
        self.goal_stack = goal_stack
        self.preference_semantics = preference_semantics
        self.rule_registry: RuleRegistry = goal_stack.network.rule_registry
        self.dispatcher: EventDispatcher = goal_stack.network.dispatcher
        self.templates = TemplateExpander(goal_stack.network)
        self.reward_attribute: Symbol = goal_stack.symbols.intern_value("reward")
        self.value_attribute: Symbol = goal_stack.symbols.intern_value("value")
        self.state_data_by_level: list[RlStateData] = []
        self.is_off_policy = False
        self.learning_rate = 0.3
        self.rate_decay = "normal"
        self.discount = 0.9
        self.trace_decay = 0.0
        self.trace_tolerance = 0.001
        self.temporal_extension = True
        self.discounts_gaps = True
        self.discounts_substates = False
        self.last_error = 0.0
        self.last_reward = 0.0
        self.total_reward = 0.0

    def get_state_data(self, level: int) -> RlStateData:
        """Return the RL data of the state at `level`, creating it if necessary."""
        while len(self.state_data_by_level) <= level:
            self.state_data_by_level.append(RlStateData(self.rule_registry.rule_builder))
        return self.state_data_by_level[level]

    def handle_template_firing(self, instantiation: Instantiation) -> None:
        self.templates.expand_template(instantiation)

    def handle_operator_selection(self, goal: Goal, selected: Candidate) -> None:
        """Collect rewards, update the previous rules of `goal`, record those of `selected`."""
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            self.collect_reward(self.goal_stack.get_goal(level))
        state_data = self.get_state_data(goal.level)
        target = (
            find_best_candidate(self.preference_semantics.candidates)
            if self.is_off_policy
            else selected
        )
        if target.has_rl_rule or not self.temporal_extension:
            self.update_values(state_data, target.value, True)
        # Watkins's Q(lambda): a non-greedy selection clears the traces.
        if selected.value != target.value:
            state_data.decay_traces(0.0, 0.0)
        if selected.has_rl_rule or not self.temporal_extension:
            state_data.clear_previous_rules()
        elif state_data.previous_rules.size:
            state_data.gap_length += 1
        preference = selected.wme.preferences
        while preference:
            rule = preference.instantiation.rule
            if (
                preference.kind == NUMERIC_INDIFFERENT
                and rule.is_rl_rule
                and not preference.is_returned
            ):
                state_data.add_previous_rule(rule)
            preference = preference.next

    def handle_goal_removal(self, goal: Goal) -> None:
        """Run the final update of `goal` if it is a substate, and clear its RL data."""
        if goal.level < len(self.state_data_by_level):
            if self.active and goal.level > TOP_LEVEL:
                self.run_final_update(goal, False)
            self.clear_state_data(self.get_state_data(goal.level))

    def handle_halt(self) -> None:
        """Run a terminal update in every state, bottom first."""
        for level in range(self.goal_stack.goals_by_level.size - 1, 0, -1):
            self.run_final_update(self.goal_stack.get_goal(level), True)
            self.clear_state_data(self.get_state_data(level))

    def handle_truncation(self) -> None:
        """Update only the immediate reward, because a truncated episode has no next value."""
        top_goal = self.goal_stack.get_goal(TOP_LEVEL)
        state_data = self.get_state_data(TOP_LEVEL)
        if not top_goal.operator_wme:
            self.run_final_update(top_goal, False)
        # The reward was collected when this operator was selected.
        elif state_data.gap_length:
            self.update_values(state_data, 0.0, False)

    def run_final_update(self, goal: Goal, update_future: bool) -> None:
        """Collect the reward of `goal` and update with a next value of 0. See `update_values`."""
        self.collect_reward(goal)
        self.update_values(self.get_state_data(goal.level), 0.0, update_future)

    def clear_state_data(self, state_data: RlStateData) -> None:
        state_data.clear_previous_rules()
        state_data.decay_traces(0.0, 0.0)
        state_data.reset_counters()

    def count_discount_steps(self, state_data: RlStateData) -> int:
        """Return the number of extra discount steps in `state_data`, from gaps and substates."""
        return state_data.substate_steps + (state_data.gap_length if self.discounts_gaps else 0)

    def collect_reward(self, goal: Goal) -> None:
        """Add the discounted sum of ^reward-link.reward.value to the RL data of `goal`."""
        state_data = self.get_state_data(goal.level)
        if not state_data.previous_rules.size:
            return
        reward = 0.0
        wme = self.goal_stack.memory.find_first_wme(goal.reward_link, self.reward_attribute)
        while wme:
            if wme.is_present and wme.value.kind == IDENTIFIER:
                value_wme = self.goal_stack.memory.find_first_wme(wme.value, self.value_attribute)
                while value_wme:
                    if value_wme.is_present and value_wme.value.kind < STRING:
                        reward += self.goal_stack.symbols.convert_to_float(value_wme.value)
                    value_wme = value_wme.next
            wme = wme.next
        state_data.reward += reward * compute_power(
            self.discount, self.count_discount_steps(state_data)
        )
        self.last_reward = reward
        self.total_reward += reward
        if self.discounts_substates and goal.child:
            state_data.substate_steps += 1

    def update_values(
        self, state_data: RlStateData, next_value: float, update_future: bool
    ) -> None:
        """Apply the temporal-difference update for `next_value` to the rules in `state_data`.

        If `update_future` is false, change only the immediate component.
        """
        if not state_data.previous_rules.size:
            return
        discount = compute_power(self.discount, self.count_discount_steps(state_data) + 1)
        state_data.decay_traces(self.trace_decay * discount, self.trace_tolerance)
        immediate_error = state_data.reward
        future_error = discount * next_value
        for index in range(state_data.previous_rules.size):
            rule = state_data.previous_rules.items[index]
            immediate_error -= rule.expected_current_reward
            future_error -= rule.expected_future_reward
            state_data.increment_trace(rule, 1.0 / state_data.previous_rules.size)
        self.last_error = immediate_error + future_error
        for index in range(state_data.traced_rules.size):
            rule = state_data.traced_rules.items[index]
            step_size = self.compute_learning_rate(rule) * state_data.traces.items[index]
            self.adjust_value(
                rule,
                step_size * immediate_error,
                step_size * future_error if update_future else 0.0,
            )
        state_data.reset_counters()

    def compute_learning_rate(self, rule: Rule) -> float:
        """Return the learning rate for `rule`, decayed by its update count and `rate_decay`."""
        if self.rate_decay == "normal":
            return self.learning_rate
        if self.rate_decay == "exp":
            return 1.0 / (rule.update_count + 1)
        return 1.0 / (math.log(rule.update_count + 1) + 1)

    def adjust_value(self, rule: Rule, immediate_delta: float, future_delta: float) -> None:
        """Add `immediate_delta` and `future_delta` to `rule`, or report that it diverges."""
        previous_value = rule.expected_current_reward + rule.expected_future_reward
        if not -1e300 < previous_value + immediate_delta + future_delta < 1e300:
            self.dispatcher.report_error(
                f"{self.rule_registry.format_rule_label(rule.number, 0)}: its value diverges, so"
                " the update was skipped. Decrease `rl learning-rate` or `rl discount-rate`."
            )
            return
        rule.expected_current_reward += immediate_delta
        rule.expected_future_reward += future_delta
        rule.update_count += 1
        if self.dispatcher.listeners and self.dispatcher.has_listeners(ValueUpdated):
            name = self.rule_registry.names[rule.number]
            self.dispatcher.deferred_events.append(
                ValueUpdated(
                    name, previous_value, rule.expected_current_reward + rule.expected_future_reward
                )
            )

    def export_state(self, tables: SnapshotTables) -> Any:
        """Return the RL data of each state, and the template instances, for a snapshot."""
        rows = []
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            rows.append(self.get_state_data(level).build_row(tables))
        return rows, self.templates.export_instances(tables)

    def restore_state(self, tables: SnapshotTables, state: Any) -> None:
        rows, template_instances = state
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            self.get_state_data(level).restore_row(tables, rows[level - TOP_LEVEL])
        self.templates.restore_instances(tables, template_instances)

    def get_rule_value(self, name: str) -> tuple[float, float, int]:
        """Return the immediate value, future value and update count of the rule `name`."""
        rule = self.rule_registry.get_rule(name)
        return rule.expected_current_reward, rule.expected_future_reward, rule.update_count

    def set_rule_value(self, name: str, immediate: float, future: float, update_count: int) -> None:
        """Set the `immediate` value, `future` value and `update_count` of the rule `name`."""
        rule = self.rule_registry.get_rule(name)
        rule.expected_current_reward = immediate
        rule.expected_future_reward = future
        rule.update_count = update_count


def compute_power(base: float, exponent: int) -> float:
    """Return `base` raised to the non-negative `exponent`, with a fast path for 0 and 1."""
    if exponent <= 1:
        return base if exponent else 1.0
    return math.pow(base, exponent)


RL_PARAMETERS: FieldGetters[ReinforcementLearner] = {
    "rl learning": lambda learner: learner.active,
    "rl learning-policy": lambda learner: learner.is_off_policy,
    "rl learning-rate": lambda learner: learner.learning_rate,
    "rl decay-mode": lambda learner: learner.rate_decay,
    "rl discount-rate": lambda learner: learner.discount,
    "rl eligibility-trace-decay-rate": lambda learner: learner.trace_decay,
    "rl eligibility-trace-tolerance": lambda learner: learner.trace_tolerance,
    "rl temporal-extension": lambda learner: learner.temporal_extension,
    "rl temporal-discount": lambda learner: learner.discounts_gaps,
    "rl hrl-discount": lambda learner: learner.discounts_substates,
}


RL_COUNTERS: FieldGetters[ReinforcementLearner] = {
    "template rules": lambda learner: learner.templates.rule_count,
    "total reward": lambda learner: learner.total_reward,
    "last reward": lambda learner: learner.last_reward,
    "last update error": lambda learner: learner.last_error,
}
