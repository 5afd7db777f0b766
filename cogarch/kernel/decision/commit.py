"""Commits buffered assertions and retractions to working memory and the Rete."""

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import never_raises
from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.events import Added, Removed, StateRemoved
from cogarch.kernel.base.records import UNREACHABLE_LEVEL, Symbol, Wme
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.decision.hooks import ActivationHook
from cogarch.kernel.instantiations.instantiations import InstantiationManager
from cogarch.kernel.rete.matcher import Matcher
from cogarch.kernel.rete.network import Network
from cogarch.kernel.working_memory.change_log import ChangeLog
from cogarch.kernel.working_memory.reachability import Reachability
from cogarch.kernel.working_memory.wmes import WorkingMemory, is_supported, should_be_present


class Committer:
    """Applies pending WME changes, assigns timetags and collects unreachable identifiers."""

    def __init__(self, goal_stack: GoalStack, dispatcher: EventDispatcher) -> None:
        self.goal_stack = goal_stack
        self.dispatcher = dispatcher
        self.memory: WorkingMemory = goal_stack.memory
        self.reachability: Reachability = goal_stack.reachability
        self.instantiations: InstantiationManager = goal_stack.instantiations
        self.network: Network = goal_stack.network
        self.matcher: Matcher = goal_stack.network.matcher
        self.change_log = ChangeLog(goal_stack.memory)
        self.activation_hook = ActivationHook()
        self.timetag = 0
        self.addition_count = 0
        self.removal_count = 0
        self.output_change_count = 0

    @never_raises
    def count_wmes(self) -> int:
        """Return the number of WMEs in working memory."""
        return self.addition_count - self.removal_count

    def commit_changes(self) -> None:
        """Apply the pending WME changes, propagate them through the Rete, and report them.

        No listener runs earlier, because it could read a record that is about to be freed.
        """
        while True:
            self.apply_pending_changes()
            self.network.propagate_tokens()
            if self.dispatcher.commit_events:
                self.dispatcher.emit_commit_events()
            if not self.memory.dirty_wmes.size:  # Otherwise a listener made further changes.
                return

    def apply_pending_changes(self) -> None:
        """Apply removals, then additions, so that no token joins a new value with a removed one."""
        changed_wmes = self.memory.dirty_wmes
        # WMEs to add are compacted at the bottom of the stack and keep their references.
        addition_count: int = 0
        while changed_wmes.size > addition_count:
            index: int = addition_count
            while index < changed_wmes.size:  # A removal can push further changes.
                wme = changed_wmes.items[index]
                if self.process_changed_wme(wme):
                    changed_wmes.items[addition_count] = wme
                    addition_count += 1
                index += 1
            changed_wmes.size = addition_count
            self.collect_garbage()
        for index in range(addition_count):
            wme = changed_wmes.items[index]
            if not wme.is_present and should_be_present(wme):
                self.add_wme(wme)
            self.memory.release_wme(wme)
        changed_wmes.size = 0

    def process_changed_wme(self, wme: Wme) -> bool:
        """Update the links of `wme`, and remove it from working memory if it must be absent.

        Return True if it must be added. Otherwise release one reference to it and return False.
        """
        wme.is_dirty = False
        if is_supported(wme):
            self.reachability.link_wme(wme)
        else:
            self.reachability.unlink_wme(wme)
            self.memory.remove_from_slot_list(wme)
        if should_be_present(wme):
            if not wme.is_present:
                return True
        elif wme.is_present:
            self.remove_wme(wme)
        self.memory.release_wme(wme)
        return False

    def add_wme(self, wme: Wme) -> None:
        """Insert `wme` into the Rete, assign its timetag and report the addition."""
        self.matcher.add_wme(wme)
        if self.matcher.tokens.tokens_until_replan < 0:
            self.network.check_plans_and_limit()
        if wme.id.letter:  # Excludes the hidden WMEs that list the states.
            self.timetag += 1
            wme.timetag = self.timetag
            self.addition_count += 1
            self.output_change_count += wme.id is self.goal_stack.output_link
            if wme.id.is_watched:
                self.change_log.log_change(wme)
            if self.dispatcher.has_wme_listeners:
                self.dispatcher.commit_events.append(Added(self.memory.convert_to_element(wme)))

    def remove_wme(self, wme: Wme) -> None:
        """Remove `wme` from the Rete, with any substate or selection that depends on it."""
        self.matcher.remove_wme(wme)
        if not wme.id.letter:
            return
        self.removal_count += 1
        if wme.id.is_watched:
            self.change_log.log_change(wme)
        if wme.activation_index:
            self.activation_hook.handle_wme_removal(wme)
        if self.dispatcher.has_wme_listeners:
            self.dispatcher.commit_events.append(Removed(self.memory.convert_to_element(wme)))
        if wme.gds_goal_number:
            self.remove_dependent_goal(wme)
        goal = wme.id.goal
        if (
            wme.slot.is_acceptable
            and goal
            and goal.operator_wme
            and goal.operator_wme.value is wme.value
        ):
            self.goal_stack.undo_decision(goal)

    def remove_dependent_goal(self, wme: Wme) -> None:
        """Remove the highest goal whose GDS contains `wme`, and its substates."""
        goal = self.goal_stack.find_dependent_goal(wme)
        if goal:
            if self.dispatcher.has_listeners(StateRemoved):
                state = self.memory.symbols.get_value(goal.id)
                self.dispatcher.commit_events.append(
                    StateRemoved(state, self.memory.convert_to_element(wme))
                )
            self.instantiations.mark_goal_changed(goal.parent)
            self.goal_stack.remove_substates(goal.parent)
        wme.gds_goal_number = 0

    def collect_garbage(self) -> None:
        """Recompute reachability and remove the WMEs of unreachable identifiers."""
        self.reachability.resolve_orphans()
        while self.reachability.garbage_candidates.size:
            identifier = self.reachability.garbage_candidates.pop()
            identifier.mark = 0
            if identifier.level == UNREACHABLE_LEVEL:
                self.remove_augmentations(identifier)
            self.memory.symbols.release_symbol(identifier)

    def remove_augmentations(self, identifier: Symbol) -> None:
        """Withdraw all support from the WMEs of `identifier`."""
        slot = identifier.slots
        while slot:
            wme = slot.wmes
            while wme:
                wme.is_architectural = False
                self.instantiations.retract_wme_preferences(wme)
                wme = wme.next
            slot = slot.next


COMMIT_COUNTERS: FieldGetters[Committer] = {
    "timetag": lambda committer: committer.timetag,
    "removals": lambda committer: committer.removal_count,
    "output changes": lambda committer: committer.output_change_count,
}
