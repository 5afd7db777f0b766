"""Tracks the user-defined functions that a chunk may depend on, for `models.install`."""

from typing import Any

from cogarch.kernel.base.records import TOP_LEVEL, Action, Expression, Goal, Instantiation, Rule
from cogarch.kernel.decision.backtrace import Backtrace
from cogarch.kernel.instantiations.actions import is_arithmetic_only
from cogarch.kernel.instantiations.support import get_bound_value
from cogarch.kernel.rules.function_table import FunctionTable
from cogarch.learning.origins import FunctionUsage, decode_function_usage


class FunctionUsageTracker:
    """Records the calls in each substate, and computes the FunctionUsage of each learned rule."""

    def __init__(self, backtrace: Backtrace, functions: FunctionTable) -> None:
        self.backtrace = backtrace
        self.functions = functions
        # Interned values, indexed by `Rule.function_usage_index`.
        self.usages = [FunctionUsage((), ())]
        self.usage_indexes = {self.usages[0]: 0}
        # By level: the number of a goal, and the functions called in it or below it.
        self.calls_by_level: dict[int, tuple[int, set[str]]] = {}
        self.names: set[str] = set()  # The output of the `collect` methods.

    def record_firing(self, instantiation: Instantiation) -> None:
        """Add the functions that `instantiation` used to the calls of its goal and superstates."""
        action = instantiation.rule.actions
        while action:
            self.collect_action_calls(instantiation, action)
            action = action.next
        if instantiation.rule.function_usage_index:
            self.names.update(self.get_usage(instantiation.rule).in_substate)
        if self.names:
            goal = instantiation.goal
            while goal.level > TOP_LEVEL:
                self.get_goal_calls(goal).update(self.names)
                goal = goal.parent
            self.names.clear()

    def get_goal_calls(self, goal: Goal) -> set[str]:
        """Return the mutable set of the functions called in `goal` or below it."""
        entry = self.calls_by_level.get(goal.level)
        if entry is None or entry[0] != goal.number:
            entry = self.calls_by_level[goal.level] = (goal.number, set())
        return entry[1]

    def record_backtrace(self, rule: Rule) -> None:
        """Store in `rule` the usage of the current backtrace."""
        backtrace = self.backtrace
        for index in range(backtrace.results.size):
            result = backtrace.results.items[index]
            self.collect_action_calls(result.instantiation, result.action)
        indirect_names: set[str] = set()
        relies_on_absence: bool = backtrace.has_local_negation
        for index in range(backtrace.visited.size):
            instantiation = backtrace.visited.items[index]
            if instantiation.rule.function_usage_index:
                self.names.update(self.get_usage(instantiation.rule).in_backtrace)
                indirect_names.update(self.get_usage(instantiation.rule).in_substate)
            for wme_index in range(instantiation.wme_count):
                source = backtrace.get_local_source(instantiation, wme_index)
                if source and not backtrace.is_in_superstate(instantiation.wmes[wme_index].id):
                    self.collect_action_calls(source.instantiation, source.action)
                    relies_on_absence = relies_on_absence or source.wme.slot.is_acceptable
        if relies_on_absence:
            indirect_names.update(self.get_goal_calls(backtrace.goal))
        if self.names or indirect_names:
            usage = FunctionUsage(
                tuple(sorted(self.names)), tuple(sorted(self.names | indirect_names))
            )
            self.set_usage(rule, usage)
            self.names.clear()

    def get_usage(self, rule: Rule) -> FunctionUsage:
        return self.usages[rule.function_usage_index]

    def set_usage(self, rule: Rule, usage: FunctionUsage) -> None:
        if usage not in self.usage_indexes:
            self.usage_indexes[usage] = len(self.usages)
            self.usages.append(usage)
        rule.function_usage_index = self.usage_indexes[usage]

    def export_state(self) -> Any:
        """Return the interned usages except the empty one, and the calls of each substate."""
        goal_stack = self.backtrace.goal_stack
        calls = []
        for level in range(TOP_LEVEL + 1, goal_stack.bottom.level + 1):
            calls.append(sorted(self.get_goal_calls(goal_stack.get_goal(level))))
        return self.usages[1:], calls

    def restore_state(self, state: Any, max_usage_index: int) -> None:
        """Load `state`, from `export_state`. The restored rules use up to `max_usage_index`."""
        usages, calls = state
        if max_usage_index > len(usages):
            raise ValueError(f"function usage {max_usage_index} does not exist")
        for usage in map(decode_function_usage, usages):
            self.usage_indexes[usage] = len(self.usages)
            self.usages.append(usage)
        goal = self.backtrace.goal_stack.get_goal(TOP_LEVEL).child
        for names in calls:
            if not goal:
                raise ValueError("function calls are listed for a substate that does not exist")
            self.get_goal_calls(goal).update(map(str, names))
            goal = goal.child

    def collect_action_calls(self, instantiation: Instantiation, action: Action) -> None:
        """Add to `names` the functions that compute the preference of `action`, if it has one."""
        if action.id and not is_arithmetic_only(action):
            self.collect_calls(instantiation, action.attribute)
            self.collect_calls(instantiation, action.value)
            self.collect_calls(instantiation, action.referent)

    def collect_calls(self, instantiation: Instantiation, expression: Expression) -> None:
        """Add to `names` the user-defined functions in `expression`, which may be NULL."""
        if not expression or expression.symbol:
            return
        name = self.functions.names[expression.function_number]
        argument = expression.arguments
        if name == "exec" and argument.symbol and get_bound_value(instantiation, argument.symbol):
            target = get_bound_value(instantiation, argument.symbol)
            self.names.add(str(self.backtrace.symbols.get_value(target)))
        elif name not in self.functions.built_in_names:
            self.names.add(name)
        while argument:
            self.collect_calls(instantiation, argument)
            argument = argument.next
