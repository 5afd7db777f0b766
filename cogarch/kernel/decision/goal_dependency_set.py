"""The goal dependency set (GDS): removing a WME in a substate's GDS removes the substate."""

from cogarch.kernel.base.allocators import never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import Goal, Instantiation, Preference, Wme
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.instantiations.instantiations import is_supporting


class GoalDependencySet:
    """Marks the WMEs that a substate's o-supported WMEs depend on. Membership is stored per WME."""

    def __init__(self, goal_stack: GoalStack) -> None:
        self.goal_stack = goal_stack
        self.worklist = Stack[Instantiation]()

    def add_dependencies(self, instantiation: Instantiation) -> None:
        """Extend the GDS by backtracing the o-supported `instantiation` through i-support."""
        goal = instantiation.goal
        self.enqueue_instantiation(instantiation)
        while self.worklist.size:
            instantiation = self.worklist.pop()
            for index in range(instantiation.wme_count):
                source = instantiation.sources[index]
                if not source or instantiation.wmes[index].id.level < goal.level:
                    self.add_dependency(goal, instantiation.wmes[index])
                elif not source.instantiation.is_o_supported:
                    self.enqueue_supporters(source, goal)

    def enqueue_instantiation(self, instantiation: Instantiation) -> None:
        """Add `instantiation` to the worklist unless it has already been traced."""
        if not instantiation.is_in_gds:
            instantiation.is_in_gds = True
            self.worklist.push(instantiation)

    def enqueue_supporters(self, source: Preference, goal: Goal) -> None:
        """Enqueue the untraced instantiations of `goal` that support the WME of `source`."""
        preference = source.wme.preferences
        while preference:
            if preference.instantiation.goal is goal and is_supporting(preference):
                if preference.is_in_gds:
                    return
                preference.is_in_gds = True
                self.enqueue_instantiation(preference.instantiation)
            preference = preference.next

    @never_raises
    def add_dependency(self, goal: Goal, wme: Wme) -> None:
        """Add `wme` to the GDS of `goal`, unless it is absent or in the GDS of a higher goal."""
        current_goal = self.goal_stack.find_dependent_goal(wme)
        if wme.is_present and not (current_goal and current_goal.level < goal.level):
            wme.gds_goal_number = goal.number
