"""The token tree: creation, removal and slot subscriptions."""

from typing import Final

from cogarch.kernel.base.allocators import NULL, Pool, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    CHILD_TOKENS,
    SUBSCRIPTIONS,
    TOKENS_AT_NODE,
    TOKENS_OF_WME,
    BetaNode,
    Join,
    Slot,
    Subscription,
    Symbol,
    Token,
    Wme,
)
from cogarch.kernel.instantiations.match_set import MatchSet
from cogarch.kernel.working_memory.wmes import WorkingMemory

# Above this count, value subscriptions are redirected to a per-value slot.
MAX_VALUE_SUBSCRIPTIONS: Final = 8


class TokenManager:
    """Owns the Token and Subscription records."""

    def __init__(self, memory: WorkingMemory, match_set: MatchSet) -> None:
        self.memory = memory
        self.match_set = match_set
        self.pool = Pool(Token)
        self.subscription_pool = Pool(Subscription)
        # New tokens, and negative-node tokens that may be unblocked.
        self.queue = Stack[Token]()
        self.tokens_until_replan = 0  # When negative, matching pauses to review the join plans.

    def create_token(self, node: BetaNode, parent: Token, wme: Wme) -> Token:
        """Allocate a token at `node`, linked to `parent` and `wme`. Either may be NULL."""
        token = self.pool.allocate_record()
        token.node = node
        node.tokens = TOKENS_AT_NODE.insert_item(node.tokens, token)
        if parent:
            token.parent = parent
            parent.children = CHILD_TOKENS.insert_item(parent.children, token)
        if wme:
            token.wme = wme
            wme.tokens = TOKENS_OF_WME.insert_item(wme.tokens, token)
        return token

    def extend_token(self, node: BetaNode, parent: Token, wme: Wme) -> Token:
        """Create and return a child of `parent` at `node` for `wme`, which may be NULL.

        Queue the child for expansion or, at the end of a subnetwork, count it as a blocker of its
        negative node's token.
        """
        self.tokens_until_replan -= 1
        # Attempts with a WME are counted by the matcher, including failed ones.
        if not wme:
            node.attempt_count += 1
        token = self.create_token(node, parent, wme)
        if not node.negative_node_distance:
            self.enqueue_token(token)
            return token
        negative_token = get_ancestor(token, node.negative_node_distance)
        negative_token.blocker_count += 1
        if negative_token.output_token:
            self.remove_token_subtree(negative_token.output_token, True)
        return token

    def enqueue_token(self, token: Token) -> None:
        token.is_queued = True
        self.queue.push(token)

    def remove_token_subtree(self, root: Token, is_blocked: bool) -> None:
        """Remove `root` and its descendants.

        `is_blocked` means that a negation caused the removal.
        """
        token = root
        while True:
            token.is_removed = True
            if token.children:
                token = token.children
                continue
            parent = token.parent
            is_root = token is root
            self.remove_leaf_token(token, is_blocked)
            if is_root:
                return
            token = parent

    def remove_leaf_token(self, token: Token, is_blocked: bool) -> None:
        """Remove the childless `token` with its subscriptions and matches.

        If it was the last blocker of a negative node's token, queue that token.
        """
        unlink_token(token)
        while token.subscriptions:
            subscription = token.subscriptions
            token.subscriptions = subscription.next_of_token
            self.free_subscription(subscription)
        while token.instantiations:
            instantiation = token.instantiations
            token.instantiations = instantiation.next_of_token
            self.match_set.remove_match(instantiation, is_blocked)
        if token.node.negative_node_distance:
            negative_token = get_ancestor(token, token.node.negative_node_distance)
            negative_token.blocker_count -= 1
            if not (
                negative_token.blocker_count
                or negative_token.is_removed
                or negative_token.is_queued
            ):
                self.enqueue_token(negative_token)
        if not token.is_queued:  # A queued token is freed when it is dequeued.
            self.pool.free_record(token)

    def subscribe_token(self, token: Token, join: Join, slot: Slot, value: Symbol) -> None:
        """Subscribe `token` to `slot` for `join`, filtered by `value` unless NULL.

        Consumes one reference to `slot`.
        """
        subscription = self.subscription_pool.allocate_record()
        subscription.token = token
        subscription.join = join
        subscription.next_of_token = token.subscriptions
        token.subscriptions = subscription
        if value and slot.value_subscription_count < MAX_VALUE_SUBSCRIPTIONS:
            slot.value_subscription_count += 1
            subscription.value = value
        elif value:
            slot.redirected_subscription_count += 1
            subscription.original_slot = slot
            slot = self.memory.acquire_slot(slot.id, slot.attribute, value, slot.is_acceptable)
        subscription.slot = slot
        slot.subscriptions = SUBSCRIPTIONS.insert_item(slot.subscriptions, subscription)

    def free_subscription(self, subscription: Subscription) -> None:
        """Unlink `subscription` from its slot and free it. The caller unlinks it from its token."""
        slot = subscription.slot
        slot.subscriptions = SUBSCRIPTIONS.remove_item(slot.subscriptions, subscription)
        if subscription.value:
            slot.value_subscription_count -= 1
        elif subscription.original_slot:
            subscription.original_slot.redirected_subscription_count -= 1
            self.memory.release_slot(subscription.original_slot)
        self.memory.release_slot(slot)
        self.subscription_pool.free_record(subscription)

    def unsubscribe_token(self, token: Token, join: Join) -> None:
        """Remove the subscription of `token` for `join`, if there is one."""
        previous: Subscription = NULL
        subscription = token.subscriptions
        while subscription and subscription.join is not join:
            previous = subscription
            subscription = subscription.next_of_token
        if subscription:
            if previous:
                previous.next_of_token = subscription.next_of_token
            else:
                token.subscriptions = subscription.next_of_token
            self.free_subscription(subscription)


@never_raises
def get_ancestor(token: Token, distance: int) -> Token:
    """Return the token `distance` levels above `token`."""
    for _ in range(distance):
        token = token.parent
    return token


@never_raises
def unlink_token(token: Token) -> None:
    """Remove `token` from the lists of its node, its parent and its WME."""
    token.node.tokens = TOKENS_AT_NODE.remove_item(token.node.tokens, token)
    if token.parent:
        token.parent.children = CHILD_TOKENS.remove_item(token.parent.children, token)
    if token.wme:
        token.wme.tokens = TOKENS_OF_WME.remove_item(token.wme.tokens, token)
    elif token.parent and token.parent.output_token is token:
        token.parent.output_token = NULL
