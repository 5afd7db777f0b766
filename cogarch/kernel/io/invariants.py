"""Checks the kernel's invariants by recomputing them, for tests. Changes only scratch marks."""

from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    IDENTIFIER,
    PENDING,
    REJECT,
    TOP_LEVEL,
    InstantiationQueue,
    Slot,
    Symbol,
    Token,
    Wme,
)
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.instantiations.instantiations import is_supporting
from cogarch.kernel.rete.tokens import get_ancestor
from cogarch.kernel.working_memory.wmes import WorkingMemory, is_supported, should_be_present


class InvariantChecker:
    """Performs one check, between elaboration cycles."""

    def __init__(self, goal_stack: GoalStack) -> None:
        self.goal_stack = goal_stack
        self.memory: WorkingMemory = goal_stack.memory
        self.base_mark: int = goal_stack.symbols.reserve_marks(1)
        self.pending_identifiers = Stack[Symbol]()
        self.pending_tokens = Stack[Token]()
        self.reachable_wme_count = 0

    def check_invariants(self) -> None:
        """Raise AssertionError for the first violated invariant."""
        assert_invariant(self.memory.dirty_wmes.size == 0, "all changes must be committed")
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            self.check_level(level)
        assert_invariant(
            self.reachable_wme_count == self.memory.collect_wmes().size,
            "every WME must be reachable",
        )
        self.check_tokens()
        queued_count: int = 0
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            goal = self.goal_stack.get_goal(level)
            queued_count += self.check_queue(goal.elaboration_queue, level)
            queued_count += self.check_queue(goal.application_queue, level)
            queued_count += self.check_queue(goal.retraction_queue, level)
        assert_invariant(
            queued_count == self.goal_stack.match_set.pending_count,
            "the match set count must equal the queue lengths",
        )

    def check_level(self, level: int) -> None:
        """Check the identifiers whose highest reaching state is the one at `level`."""
        self.pending_identifiers.push(self.goal_stack.get_goal(level).id)
        while self.pending_identifiers.size:
            identifier = self.pending_identifiers.pop()
            assert_invariant(
                identifier.level == level, "an identifier must have its highest state's level"
            )
            if not identifier.goal:
                self.check_tree_link(identifier)
            slot = identifier.slots
            while slot:
                self.check_slot(slot)
                slot = slot.next

    def check_tree_link(self, identifier: Symbol) -> None:
        """Check that `identifier` has a tree link from the same level and from a lower rank."""
        if not identifier.tree_link:
            raise AssertionError("a non-state identifier must have a tree link")
        source = identifier.tree_link.wme.id
        assert_invariant(
            source.level == identifier.level, "a tree link's source must have the same level"
        )
        assert_invariant(
            source.rank < identifier.rank, "a tree link's source must have a lower rank"
        )

    def check_slot(self, slot: Slot) -> None:
        """Check the size and each WME of `slot`, and enqueue the identifiers that they link to."""
        wme_count: int = 0
        wme = slot.wmes
        while wme:
            wme_count += 1
            self.reachable_wme_count += wme.is_present
            self.check_wme(wme)
            self.enqueue_identifier(wme.attribute)
            self.enqueue_identifier(wme.value)
            wme = wme.next
        assert_invariant(wme_count == slot.wme_count, "a slot's size must equal its WME count")

    def enqueue_identifier(self, symbol: Symbol) -> None:
        """Enqueue `symbol` if it is an unvisited identifier other than a state."""
        if symbol.kind == IDENTIFIER and symbol.mark != self.base_mark and not symbol.goal:
            symbol.mark = self.base_mark
            self.pending_identifiers.push(symbol)

    def check_wme(self, wme: Wme) -> None:
        """Check the index entry, presence and preference counts of `wme`."""
        assert_invariant(
            self.memory.find_wme(wme.slot, wme.value) is wme, "a WME must be indexed in its slot"
        )
        assert_invariant(is_supported(wme), "a WME in a slot must have support")
        assert_invariant(
            wme.is_present == should_be_present(wme), "a WME's presence must agree with its support"
        )
        support_count: int = 0
        reject_count: int = 0
        preference = wme.preferences
        while preference:
            assert_invariant(preference.is_asserted, "a listed preference must be asserted")
            support_count += is_supporting(preference)
            reject_count += preference.kind == REJECT and not wme.slot.is_acceptable
            preference = preference.next
        assert_invariant(
            support_count == wme.support_count and reject_count == wme.reject_count,
            "a WME's support and reject counts must be exact",
        )

    def check_tokens(self) -> None:
        """Check the token tree and the blocker counts of the negative nodes."""
        blocker_balance: int = 0
        self.pending_tokens.push(self.goal_stack.network.root.tokens)
        while self.pending_tokens.size:
            token = self.pending_tokens.pop()
            assert_invariant(not token.is_removed, "a token in the tree must not be removed")
            assert_invariant(not token.wme or token.wme.is_present, "a token's WME must be present")
            if token.node.negative_node_distance:
                assert_invariant(
                    get_ancestor(token, token.node.negative_node_distance).blocker_count > 0,
                    "a blocking token must be counted",
                )
                blocker_balance += 1
            blocker_balance -= token.blocker_count
            if token.node.output_node and not token.is_queued:
                assert_invariant(
                    (not token.output_token) == (token.blocker_count > 0),
                    "a negative node must pass exactly the unblocked tokens",
                )
            child = token.children
            while child:
                assert_invariant(child.parent is token, "a child token must point to its parent")
                self.pending_tokens.push(child)
                child = child.next
        assert_invariant(
            blocker_balance == 0, "blocker counts must equal the number of blocking tokens"
        )

    def check_queue(self, queue: InstantiationQueue, level: int) -> int:
        """Check the instantiations in `queue` of the goal at `level`, and return their count."""
        count: int = 0
        instantiation = queue.head
        while instantiation:
            count += 1
            assert_invariant(
                instantiation.queue is queue and instantiation.level == level,
                "an instantiation must have its queue and level",
            )
            assert_invariant(
                instantiation.stage != PENDING or instantiation.token is not NULL,
                "a pending instantiation must have a token",
            )
            instantiation = instantiation.next
        return count


def assert_invariant(condition: bool, message: str) -> None:
    """Raise AssertionError with `message` unless `condition` is true."""
    if not condition:
        raise AssertionError(message)
