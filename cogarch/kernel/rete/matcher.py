"""Incremental matching: a Rete that uses working memory's slots in place of alpha memories.

A token looks up the slots that can extend it and subscribes to them, so a new WME is joined only
with the subscribed tokens. Sibling nodes that differ in a constant are selected by hashing, and
those that differ in numeric bounds by an interval tree.
"""

from typing import Final

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import HashTable, combine_hashes
from cogarch.kernel.base.records import (
    IDENTIFIER,
    IS_STATE,
    JOIN_BY_IDENTIFIER,
    JOIN_BY_SLOT,
    JOIN_BY_VALUE,
    JOIN_DISPATCH,
    NO_LOCATION,
    STRING,
    BetaNode,
    Join,
    Slot,
    Symbol,
    Token,
    Wme,
    get_wme_field,
)
from cogarch.kernel.instantiations.match_set import MatchSet
from cogarch.kernel.rete.range_index import RangeIndex
from cogarch.kernel.rete.relations import evaluate_binary_relation, evaluate_unary_test
from cogarch.kernel.rete.tokens import TokenManager, get_ancestor
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory

MAX_SCANNED_NODES: Final = 24


class Matcher:
    """Performs the left (new token) and right (new WME) activations of the beta network."""

    def __init__(
        self, symbols: SymbolTable, memory: WorkingMemory, tokens: TokenManager, match_set: MatchSet
    ) -> None:
        self.symbols = symbols
        self.memory = memory
        self.tokens = tokens
        self.match_set = match_set
        self.wildcard: Symbol = symbols.wildcard
        self.node_table = HashTable[BetaNode]()
        self.join_table = HashTable[Join]()
        self.range_index = RangeIndex(symbols)
        self.estimates_changed = False

    def add_wme(self, wme: Wme) -> None:
        """Mark `wme` present and join it with each subscribed token. New tokens are only queued."""
        slot = wme.slot
        if not slot.is_activated:
            self.activate_slot(slot)
        wme.is_present = True
        if slot.wme_count > 1 or wme.value.goal:
            self.update_fanout_estimates(wme)
        if slot.subscriptions:
            self.notify_subscribers(slot, wme)
        if slot.redirected_subscription_count:
            value_slot = self.memory.find_slot(wme.id, wme.attribute, wme.value, slot.is_acceptable)
            if value_slot:
                self.notify_subscribers(value_slot, wme)
        if wme.attribute.value_fanin and not slot.is_acceptable:
            self.notify_subscribers(self.add_to_value_index(wme), wme)
        if wme.attribute.attribute_index_slot:
            self.notify_wildcard_subscribers(wme.attribute.attribute_index_slot, wme)
        if wme.id.wildcard_slot:
            self.notify_wildcard_subscribers(wme.id.wildcard_slot, wme)
        if self.wildcard.wildcard_slot:
            self.notify_wildcard_subscribers(self.wildcard.wildcard_slot, wme)

    @never_raises
    def update_fanout_estimates(self, wme: Wme) -> None:
        """Update the planner's estimates for the attribute of `wme` if its fanout has doubled.

        States have a separate estimate, because an attribute is often multi-valued only on states.
        """
        attribute = wme.attribute
        wme_count = wme.slot.wme_count
        if wme.value.goal and not attribute.has_state_values:
            attribute.has_state_values = True
        elif wme.id.goal and wme_count >= 2 * attribute.state_fanout:
            attribute.state_fanout = wme_count
        elif not wme.id.goal and wme_count >= 2 * attribute.fanout:
            attribute.fanout = wme_count
        else:
            return
        self.estimates_changed = True

    def remove_wme(self, wme: Wme) -> None:
        """Mark `wme` absent, and remove its tokens and its value index entry."""
        wme.is_present = False
        while wme.tokens:
            self.tokens.remove_token_subtree(wme.tokens, False)
        if wme.attribute_link and wme.attribute.kind != IDENTIFIER:
            slot = self.memory.find_slot(self.wildcard, wme.attribute, wme.value, False)
            slot.index_entries = self.memory.remove_link(slot.index_entries, wme.attribute_link)
            slot.wme_count -= 1
            wme.attribute_link = NULL
            self.memory.release_slot(slot)

    def add_to_value_index(self, wme: Wme) -> Slot:
        """Add `wme` to the value index of its attribute, and return the index slot."""
        slot = self.memory.acquire_slot(self.wildcard, wme.attribute, wme.value, False)
        wme.attribute_link = slot.index_entries = self.memory.prepend_link(slot.index_entries, wme)
        slot.wme_count += 1
        if slot.wme_count >= 2 * wme.attribute.value_fanin:
            wme.attribute.value_fanin = slot.wme_count
            self.estimates_changed = True
        return slot

    def create_value_index(self, attribute: Symbol) -> None:
        """Start indexing `attribute` by value, and index its existing WMEs."""
        attribute.value_fanin = 1
        if not attribute.slot_count:
            return
        wmes = self.memory.collect_wmes()
        for index in range(wmes.size):
            wme = wmes.items[index]
            if wme.attribute is attribute and not wme.slot.is_acceptable:
                self.add_to_value_index(wme)

    def notify_subscribers(self, slot: Slot, wme: Wme) -> None:
        """Join `wme` with each token that subscribes to `slot` and whose value filter it passes."""
        subscription = slot.subscriptions
        while subscription:
            if not subscription.value or subscription.value is wme.value:
                self.join_wme(subscription.token, subscription.join, wme, NULL)
            subscription = subscription.next

    def notify_wildcard_subscribers(self, slot: Slot, wme: Wme) -> None:
        """Join `wme` with the subscribers of the wildcard `slot`, except dispatch joins."""
        subscription = slot.subscriptions
        while subscription:
            if subscription.join.kind != JOIN_DISPATCH:
                self.join_wme_if_eligible(subscription.token, subscription.join, wme, NULL)
            subscription = subscription.next

    def activate_slot(self, slot: Slot) -> None:
        """Mark `slot` activated, and run the joins that dispatch on its attribute."""
        slot.is_activated = True
        if slot.id.wildcard_slot:
            subscription = slot.id.wildcard_slot.subscriptions
            while subscription:
                if subscription.join.kind == JOIN_DISPATCH:
                    self.dispatch_slot(subscription.token, subscription.join, slot)
                subscription = subscription.next

    def dispatch_slot(self, token: Token, dispatch_join: Join, slot: Slot) -> None:
        """Left-activate for `token` each join under `dispatch_join` that selects `slot`."""
        join = self.join_table.get_bucket_head(
            compute_join_hash(dispatch_join.parent, dispatch_join.id_location, slot.attribute)
        )
        while join:
            if join.dispatch_join is dispatch_join and join.attribute is slot.attribute:
                if join.is_acceptable == slot.is_acceptable:
                    self.activate_join(token, join, NULL)
            join = join.next_in_bucket

    def join_wme(self, token: Token, join: Join, wme: Wme, target_node: BetaNode) -> None:
        """Extend `token` with `wme` at each node of `join`, or only at `target_node` if set."""
        if target_node:
            if not target_node.value or target_node.value is wme.value:
                self.try_extend_token(target_node, token, wme)
            return
        if join.constant_node_count == 1:
            if join.constant_nodes.value is wme.value:
                self.try_extend_token(join.constant_nodes, token, wme)
        elif join.constant_node_count:
            node = self.node_table.get_bucket_head(
                combine_hashes(join.serial_hash, wme.value.serial_hash)
            )
            while node:
                if node.join is join and node.value is wme.value:
                    self.try_extend_token(node, token, wme)
                node = node.next_in_bucket
        if join.range_tree is not NULL and join.range_tree.size > 0 and wme.value.kind < STRING:
            self.join_by_range(token, join, wme)
            return
        scanned_count: int = 0
        node = join.variable_nodes
        while node:
            self.try_extend_token(node, token, wme)
            scanned_count += 1
            node = node.next
        if scanned_count > MAX_SCANNED_NODES and wme.value.kind < STRING:
            self.range_index.record_scan(join)

    def join_by_range(self, token: Token, join: Join, wme: Wme) -> None:
        """Extend `token` with the numeric `wme` at the nodes in the range tree of `join`."""
        candidates = self.range_index.candidates
        candidates.size = 0
        self.range_index.collect_candidates(
            join.range_tree, 0, join.range_tree.size, self.range_index.compute_search_key(wme.value)
        )
        for index in range(candidates.size):
            self.try_extend_token(candidates.items[index], token, wme)

    def join_wme_if_eligible(
        self, token: Token, join: Join, wme: Wme, target_node: BetaNode
    ) -> None:
        """Call `join_wme` if `wme` is present, not hidden, and has the `join` acceptable flag."""
        if wme.is_present and wme.slot.is_acceptable == join.is_acceptable and wme.id.letter:
            self.join_wme(token, join, wme, target_node)

    def try_extend_token(self, node: BetaNode, token: Token, wme: Wme) -> None:
        """Create a child of `token` for `wme` at `node`, if all tests of `node` pass."""
        node.attempt_count += 1
        test = node.tests
        while test:
            left = test.left if test.left else fetch_symbol(token, wme, test.left_location)
            if test.relation >= IS_STATE:
                if not evaluate_unary_test(test, left):
                    return
            else:
                right = test.right if test.right else fetch_symbol(token, wme, test.right_location)
                if not evaluate_binary_relation(self.symbols, left, test.relation, right):
                    return
            test = test.next
        self.tokens.extend_token(node, token, wme)

    def activate_join(self, token: Token, join: Join, target_node: BetaNode) -> None:
        """Join `token` with the present WMEs that `join` selects, and subscribe it to future ones.

        If `target_node` is not NULL, the token is already subscribed, and only that node is
        activated.
        """
        if join.kind != JOIN_BY_SLOT:
            self.activate_wildcard_join(token, join, target_node)
            return
        identifier = join.id if join.id else fetch_symbol(token, NULL, join.id_location)
        if identifier.kind != IDENTIFIER:
            return
        attribute = (
            join.attribute if join.attribute else fetch_symbol(token, NULL, join.attribute_location)
        )
        value: Symbol = NULL
        if join.value_location != NO_LOCATION:
            value = fetch_symbol(token, NULL, join.value_location)
        if target_node:
            slot = self.memory.find_slot(identifier, attribute, self.wildcard, join.is_acceptable)
            if not slot:
                return
            if target_node.value:
                value = target_node.value
        else:
            slot = self.memory.acquire_slot(
                identifier, attribute, self.wildcard, join.is_acceptable
            )
            self.tokens.subscribe_token(token, join, slot, value)
        if slot.wme_count > 2:
            if value:
                wme = self.memory.find_wme(slot, value)
                if wme and wme.is_present:
                    self.join_wme(token, join, wme, target_node)
                return
            if not join.variable_nodes and join.constant_node_count < slot.wme_count:
                self.join_constant_nodes(token, join, slot)
                return
        wme = slot.wmes
        while wme:
            if wme.is_present and (not value or wme.value is value):
                self.join_wme(token, join, wme, target_node)
            wme = wme.next

    def join_constant_nodes(self, token: Token, join: Join, slot: Slot) -> None:
        """Extend `token` by looking up the value of each constant node of `join` in `slot`."""
        node = join.constant_nodes
        while node:
            wme = self.memory.find_wme(slot, node.value)
            if wme and wme.is_present:
                self.try_extend_token(node, token, wme)
            node = node.next

    def activate_wildcard_join(self, token: Token, join: Join, target_node: BetaNode) -> None:
        """Implement `activate_join` for a `join` whose identifier or attribute is not bound."""
        identifier = attribute = value = self.wildcard
        if join.kind == JOIN_BY_VALUE:
            attribute = join.attribute
            if join.value or join.value_location != NO_LOCATION:
                value = join.value if join.value else fetch_symbol(token, NULL, join.value_location)
        elif join.kind == JOIN_BY_IDENTIFIER or join.kind == JOIN_DISPATCH:
            identifier = join.id if join.id else fetch_symbol(token, NULL, join.id_location)
            if identifier.kind != IDENTIFIER:
                return
        elif join.attribute_location != NO_LOCATION:
            attribute = fetch_symbol(token, NULL, join.attribute_location)
        slot = self.memory.acquire_slot(identifier, attribute, value, False)
        if target_node:
            slot.reference_count -= 1  # The token's existing subscription holds a reference.
        else:
            self.tokens.subscribe_token(token, join, slot, NULL)
        if join.kind == JOIN_BY_VALUE:
            if value is self.wildcard:
                slot = attribute.slots
            while slot:
                entry = slot.index_entries
                while entry:
                    self.join_wme(token, join, entry.wme, target_node)
                    entry = entry.next
                slot = slot.next if value is self.wildcard else NULL
        elif identifier is not self.wildcard:
            self.scan_identifier(token, join, identifier, target_node)
        elif attribute.slot_count or attribute is self.wildcard:
            self.scan_working_memory(token, join, target_node)

    def scan_identifier(
        self, token: Token, join: Join, identifier: Symbol, target_node: BetaNode
    ) -> None:
        """Join `token` with the WMEs of `identifier`; a dispatch `join` visits its slots."""
        slot = identifier.slots
        while slot:
            if join.kind != JOIN_DISPATCH:
                wme = slot.wmes
                while wme:
                    self.join_wme_if_eligible(token, join, wme, target_node)
                    wme = wme.next
            elif slot.is_activated:
                self.dispatch_slot(token, join, slot)
            slot = slot.next

    def scan_working_memory(self, token: Token, join: Join, target_node: BetaNode) -> None:
        """Join `token` with every WME in working memory."""
        wmes = self.memory.collect_wmes()
        for index in range(wmes.size):
            wme = wmes.items[index]
            self.join_wme_if_eligible(token, join, wme, target_node)

    def process_token_queue(self) -> bool:
        """Expand queued tokens. Return True if it stopped early because a plan review is due."""
        while self.tokens.queue.size:
            if self.tokens.tokens_until_replan < 0:
                return True
            token = self.tokens.queue.pop()
            token.is_queued = False
            if token.is_removed:
                self.tokens.pool.free_record(token)
            elif not token.is_expanded:
                self.expand_token(token)
            elif not (token.blocker_count or token.output_token):
                token.output_token = self.tokens.extend_token(token.node.output_node, token, NULL)
        return False

    def expand_token(self, token: Token) -> None:
        """Left-activate the joins and negative nodes below `token`, and add its matches."""
        token.is_expanded = True
        node = token.node
        # Requeue a negative node's token, to check it after its subnetwork has been matched.
        if node.output_node:
            self.tokens.enqueue_token(token)
        join = node.joins
        while join:
            self.activate_join(token, join, NULL)
            join = join.next
        negative_node = node.negative_nodes
        while negative_node:
            self.tokens.extend_token(negative_node, token, NULL)
            negative_node = negative_node.next
        rule = node.rules
        while rule:
            self.match_set.add_match(token, rule)
            rule = rule.next


@never_raises
def fetch_symbol(parent: Token, wme: Wme, location: int) -> Symbol:
    """Return the symbol at `location`, relative to the new `wme` and its `parent` token."""
    if location >= 4:
        wme = get_ancestor(parent, (location >> 2) - 1).wme
    return get_wme_field(wme, location & 3)


@never_raises
def compute_join_hash(parent: BetaNode, id_location: int, attribute: Symbol) -> int:
    """Return the join table hash for `parent`, `id_location` and `attribute`, which may be NULL."""
    return combine_hashes(
        parent.serial_hash ^ (id_location + 1), attribute.serial_hash if attribute else 0
    )
