"""Attaches join plan steps to the beta network and detaches them, sharing common prefixes."""

from typing import Final

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import HASH_MASK, combine_hashes
from cogarch.kernel.base.records import (
    BETA_NODES,
    IDENTIFIER,
    JOIN_BY_SLOT,
    JOIN_BY_VALUE,
    JOIN_DISPATCH,
    JOINS,
    BetaNode,
    Join,
    Token,
)
from cogarch.kernel.rete.join_plans import (
    JoinPlanBuilder,
    are_joins_equal,
    are_steps_equal,
    compute_step_hash,
)
from cogarch.kernel.rete.matcher import Matcher, compute_join_hash, fetch_symbol
from cogarch.kernel.rete.planner import Planner
from cogarch.kernel.rete.tokens import TokenManager

# Further joins of a node are activated through a dispatch join.
MAX_DIRECT_JOINS: Final = 32


class BetaNodeManager:
    """Maintains the beta network's structure and the reference counts of nodes and joins."""

    def __init__(self, planner: Planner, matcher: Matcher) -> None:
        self.planner = planner
        self.matcher = matcher
        self.plan_builder: JoinPlanBuilder = planner.plan_builder
        self.tokens: TokenManager = matcher.tokens
        self.last_serial = 0

    def generate_serial_hash(self) -> int:
        self.last_serial += 1
        return combine_hashes(self.last_serial & HASH_MASK, 7)

    def create_root_node(self) -> BetaNode:
        """Return a new reference to a node that has no parent."""
        node = self.plan_builder.node_pool.allocate_record()
        node.serial_hash = self.generate_serial_hash()
        node.reference_count = 1
        return node

    def attach_plan(self, node: BetaNode, step: BetaNode) -> BetaNode:
        """Attach the plan that starts at `step` below `node`, and return its terminal node."""
        while step:
            next_step = step.successor
            step = self.attach_step(node, step)
            node = step.output_node if step.output_node else step
            step = next_step
        return node

    def attach_step(self, parent: BetaNode, step: BetaNode) -> BetaNode:
        """Attach `step` below `parent` and return it, or free it and return an equal node."""
        join = self.find_join(parent, step.join) if step.join else step.join
        if join or not step.join:
            node = self.matcher.node_table.get_bucket_head(compute_node_hash(parent, join, step))
            while node:
                if node.parent is parent and are_steps_equal(node, step):
                    self.plan_builder.free_step(step)
                    return node
                node = node.next_in_bucket
        if join:
            self.plan_builder.free_join(step.join)
            step.join = join
        elif step.join:
            self.attach_join(parent, step.join)
        step.parent = parent
        parent.reference_count += 1
        step.serial_hash = self.generate_serial_hash()
        step.hash = compute_node_hash(parent, step.join, step)
        self.matcher.node_table.insert_item(step)
        link_node(step)
        if step.join and not step.value:
            self.matcher.range_index.discard_tree(step.join)
        if not step.join:
            step.output_node = self.plan_builder.node_pool.allocate_record()
            step.output_node.parent = step
            step.output_node.serial_hash = self.generate_serial_hash()
            last_node = self.attach_plan(step, step.subnetwork)
            last_node.negative_node_distance = compute_node_distance(last_node, step)
        self.populate_node(step, join is NULL)
        return step

    @never_raises
    def find_join(self, parent: BetaNode, template: Join) -> Join:
        """Return the join of `parent` that equals `template`, or NULL."""
        join = self.matcher.join_table.get_bucket_head(
            compute_join_hash(parent, template.id_location, template.attribute)
        )
        while join and not (join.parent is parent and are_joins_equal(join, template)):
            join = join.next_in_bucket
        return join

    def attach_join(self, parent: BetaNode, join: Join) -> None:
        """Attach `join` to `parent`, directly or by a dispatch join, and create its index."""
        join.parent = parent
        join.serial_hash = self.generate_serial_hash()
        if (
            join.kind == JOIN_BY_SLOT
            and join.attribute
            and not join.id
            and has_max_direct_joins(parent)
        ):
            join.dispatch_join = self.acquire_dispatch_join(parent, join.id_location)
        else:
            parent.joins = JOINS.insert_item(parent.joins, join)
        join.hash = compute_join_hash(parent, join.id_location, join.attribute)
        self.matcher.join_table.insert_item(join)
        if join.kind == JOIN_BY_VALUE and not join.attribute.value_fanin:
            self.matcher.create_value_index(join.attribute)
        if join.value:
            self.planner.constant_lookup_count += 1

    def acquire_dispatch_join(self, parent: BetaNode, id_location: int) -> Join:
        """Return a new reference to the dispatch join of `parent` for `id_location`.

        Create the join if it does not exist.
        """
        template = self.plan_builder.create_join(JOIN_DISPATCH)
        template.id_location = id_location
        dispatch_join = self.find_join(parent, template)
        if dispatch_join:
            self.plan_builder.free_join(template)
        else:
            dispatch_join = template
            self.attach_join(parent, dispatch_join)
            token = parent.tokens
            while token:
                if token.is_expanded:
                    self.matcher.activate_join(token, dispatch_join, NULL)
                token = token.next_at_node
        dispatch_join.reference_count += 1
        return dispatch_join

    def populate_node(self, node: BetaNode, is_new_join: bool) -> None:
        """Left-activate the new `node` with the expanded tokens of its parent.

        If `is_new_join`, also subscribe those tokens for its join.
        """
        token = node.parent.tokens
        while token:
            if token.is_expanded:
                if not node.join:
                    self.tokens.extend_token(node, token, NULL)
                elif not is_new_join:
                    self.matcher.activate_join(token, node.join, node)
                elif not node.join.dispatch_join or self.is_slot_activated(token, node.join):
                    self.matcher.activate_join(token, node.join, NULL)
            token = token.next_at_node

    @never_raises
    def is_slot_activated(self, token: Token, join: Join) -> bool:
        """Return whether the slot that `join` looks up for `token` exists and is activated."""
        identifier = fetch_symbol(token, NULL, join.id_location)
        if identifier.kind != IDENTIFIER:
            return False
        wildcard = self.matcher.wildcard
        slot = self.matcher.memory.find_slot(
            identifier, join.attribute, wildcard, join.is_acceptable
        )
        return slot is not NULL and slot.is_activated

    def release_node(self, node: BetaNode) -> None:
        """Release one reference to `node`, and remove it and its ancestors if unreferenced."""
        node.reference_count -= 1
        while not node.reference_count:
            node = self.remove_step(node)

    def remove_step(self, node: BetaNode) -> BetaNode:
        """Remove the step whose matches are stored at `node`, and return the step's parent."""
        step = node.parent if node.parent.output_node is node else node
        while step.tokens:
            self.tokens.remove_token_subtree(step.tokens, False)
        unlink_node(step)
        self.matcher.node_table.remove_item(step)
        if step.join:
            self.matcher.range_index.discard_tree(step.join)
            self.release_join(step.join)
        else:
            subnetwork_node = step.subnetwork
            while subnetwork_node.successor:
                subnetwork_node = subnetwork_node.successor
            subnetwork_node = (
                subnetwork_node.output_node if subnetwork_node.output_node else subnetwork_node
            )
            while subnetwork_node is not step:
                subnetwork_node = self.remove_step(subnetwork_node)
            self.plan_builder.free_node(step.output_node)
        parent = step.parent
        parent.reference_count -= 1
        self.plan_builder.free_node(step)
        return parent

    def release_join(self, join: Join) -> None:
        """Release one reference to `join`.

        If it was the last, unsubscribe its tokens and free it.
        """
        join.reference_count -= 1
        if join.reference_count:
            return
        token = join.parent.tokens
        while token:
            self.tokens.unsubscribe_token(token, join)
            token = token.next_at_node
        self.matcher.join_table.remove_item(join)
        if join.dispatch_join:
            self.release_join(join.dispatch_join)
        else:
            join.parent.joins = JOINS.remove_item(join.parent.joins, join)
        if join.value:
            self.planner.constant_lookup_count -= 1
        self.plan_builder.free_join(join)


@never_raises
def has_max_direct_joins(node: BetaNode) -> bool:
    join_count: int = 0
    join = node.joins
    while join and join_count < MAX_DIRECT_JOINS:
        join_count += 1
        join = join.next
    return join_count == MAX_DIRECT_JOINS


@never_raises
def compute_node_hash(parent: BetaNode, join: Join, step: BetaNode) -> int:
    """Return the node table hash of `step`, as a child of `parent` through `join`."""
    if step.value:
        # Must equal the key that Matcher.join_wme computes.
        return combine_hashes(join.serial_hash, step.value.serial_hash)
    return combine_hashes(parent.serial_hash, compute_step_hash(step))


@never_raises
def compute_node_distance(node: BetaNode, ancestor: BetaNode) -> int:
    """Return the number of parent links from `node` to `ancestor`."""
    distance: int = 0
    while node is not ancestor:
        node = node.parent
        distance += 1
    return distance


@never_raises
def get_first_sibling(node: BetaNode) -> BetaNode:
    """Return the head of the sibling list in which `node` belongs."""
    if not node.join:
        return node.parent.negative_nodes
    return node.join.constant_nodes if node.value else node.join.variable_nodes


@never_raises
def set_first_sibling(node: BetaNode, head: BetaNode) -> None:
    """Make `head` the head of the sibling list in which `node` belongs."""
    if not node.join:
        node.parent.negative_nodes = head
    elif node.value:
        node.join.constant_nodes = head
    else:
        node.join.variable_nodes = head


@never_raises
def link_node(node: BetaNode) -> None:
    """Insert `node` into its sibling list, and add a reference to its join."""
    set_first_sibling(node, BETA_NODES.insert_item(get_first_sibling(node), node))
    if node.join:
        node.join.reference_count += 1
    if node.value:
        node.join.constant_node_count += 1


@never_raises
def unlink_node(node: BetaNode) -> None:
    """Remove `node` from its sibling list. The caller releases its join."""
    set_first_sibling(node, BETA_NODES.remove_item(get_first_sibling(node), node))
    if node.value:
        node.join.constant_node_count -= 1
