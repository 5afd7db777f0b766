"""Creates, compares and frees join plan steps: beta nodes that are not yet in the network."""

from cogarch.kernel.base.allocators import Pool, never_raises
from cogarch.kernel.base.containers import combine_hashes
from cogarch.kernel.base.records import NO_LOCATION, BetaNode, Join, JoinTest, Symbol
from cogarch.kernel.rules.builder import RuleBuilder
from cogarch.kernel.working_memory.symbols import SymbolTable


class JoinPlanBuilder:
    """Owns the BetaNode, Join and JoinTest records."""

    def __init__(self, symbols: SymbolTable, rule_builder: RuleBuilder) -> None:
        self.symbols = symbols
        self.rule_builder = rule_builder
        self.node_pool = Pool(BetaNode)
        self.join_pool = Pool(Join)
        self.test_pool = Pool(JoinTest)

    def create_join(self, kind: int) -> Join:
        """Allocate a join of `kind` with all locations set to NO_LOCATION."""
        join = self.join_pool.allocate_record()
        join.kind = kind
        join.id_location = join.attribute_location = join.value_location = NO_LOCATION
        return join

    def add_join_test(self, node: BetaNode, relation: int) -> JoinTest:
        """Prepend a test of `relation` to `node` and return it. The caller sets its operands."""
        test = self.test_pool.allocate_record()
        test.relation = relation
        test.left_location = test.right_location = NO_LOCATION
        test.next = node.tests
        node.tests = test
        return test

    def release_constant(self, symbol: Symbol) -> None:
        """Release one reference to `symbol`, unless it is NULL."""
        if symbol:
            self.symbols.release_symbol(symbol)

    def free_join(self, join: Join) -> None:
        self.release_constant(join.id)
        self.release_constant(join.attribute)
        self.release_constant(join.value)
        self.join_pool.free_record(join)

    def free_node(self, node: BetaNode) -> None:
        """Free `node` and its tests, but not its join or subnetwork."""
        self.release_constant(node.value)
        while node.tests:
            test = node.tests
            node.tests = test.next
            self.release_constant(test.left)
            self.release_constant(test.right)
            self.rule_builder.free_choices(test.choices, test.choice_count)
            self.test_pool.free_record(test)
        self.node_pool.free_record(node)

    def free_step(self, step: BetaNode) -> None:
        """Free the unattached `step` with its join and subnetwork."""
        if step.join:
            self.free_join(step.join)
        self.free_plan(step.subnetwork)
        self.free_node(step)

    def free_plan(self, step: BetaNode) -> None:
        """Free the unattached `step` and all of its successors."""
        while step:
            next_step = step.successor
            self.free_step(step)
            step = next_step


@never_raises
def get_serial_hash(symbol: Symbol) -> int:
    """Return the serial hash of `symbol`, or 0 if it is NULL."""
    return symbol.serial_hash if symbol else 0


@never_raises
def compute_step_hash(step: BetaNode) -> int:
    """Hash the join and tests of `step`, or its subnetwork if it is a negative node."""
    if not step.join:
        return compute_plan_hash(step.subnetwork)
    join = step.join
    hash_code = combine_hashes(
        get_serial_hash(join.attribute) ^ get_serial_hash(join.id), get_serial_hash(step.value)
    )
    hash_code = combine_hashes(
        hash_code, join.id_location + 1 + 1021 * (join.value_location + 1) + join.kind
    )
    test = step.tests
    while test:
        hash_code = combine_hashes(
            hash_code ^ test.relation, get_serial_hash(test.right) ^ (test.right_location + 1)
        )
        if test.choice_count:
            hash_code = combine_hashes(hash_code, test.choices[0].serial_hash)
        test = test.next
    return hash_code


@never_raises
def compute_plan_hash(step: BetaNode) -> int:
    """Hash `step` and all of its successors."""
    hash_code: int = 1
    while step:
        hash_code = combine_hashes(hash_code, compute_step_hash(step))
        step = step.successor
    return hash_code


@never_raises
def are_joins_equal(first: Join, second: Join) -> bool:
    return (
        first.kind == second.kind
        and first.attribute is second.attribute
        and first.id is second.id
        and first.value is second.value
        and first.id_location == second.id_location
        and first.attribute_location == second.attribute_location
        and first.value_location == second.value_location
        and first.is_acceptable == second.is_acceptable
    )


@never_raises
def are_join_tests_equal(first: JoinTest, second: JoinTest) -> bool:
    """Return whether the test lists that start at `first` and `second` are equal in order."""
    while first and second:
        if first.relation != second.relation or first.choice_count != second.choice_count:
            return False
        if first.left is not second.left or first.left_location != second.left_location:
            return False
        if first.right is not second.right or first.right_location != second.right_location:
            return False
        for index in range(first.choice_count):
            if first.choices[index] is not second.choices[index]:
                return False
        first = first.next
        second = second.next
    return first is second


@never_raises
def are_steps_equal(first: BetaNode, second: BetaNode) -> bool:
    """Return whether `first` and `second` perform the same match, and so can share a node."""
    if first.join and second.join:
        return (
            first.value is second.value
            and are_joins_equal(first.join, second.join)
            and are_join_tests_equal(first.tests, second.tests)
        )
    if first.join or second.join:
        return False
    first = first.subnetwork
    second = second.subnetwork
    while first and second and are_steps_equal(first, second):
        first = first.successor
        second = second.successor
    return first is second
