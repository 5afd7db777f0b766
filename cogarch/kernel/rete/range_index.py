"""An interval tree over sibling beta nodes that compare one value with numeric constants."""

import math
from typing import Final

from cogarch.kernel.base.allocators import NULL, ArrayPool, Pool
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    GREATER,
    GREATER_OR_EQUAL,
    LESS,
    LESS_OR_EQUAL,
    STRING,
    BetaNode,
    Join,
    RangeTree,
    Symbol,
)
from cogarch.kernel.working_memory.symbols import SymbolTable

NEW_WME_VALUE_LOCATION: Final = 2
# One build costs about this many scans, which bounds the overhead of frequent rule additions.
SCANS_PER_BUILD: Final = 50


class RangeIndex:
    """Owns the RangeTree records, and builds one for each join that is scanned often."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols
        self.pool = Pool(RangeTree)
        self.node_arrays = ArrayPool[BetaNode]()
        self.bound_arrays = ArrayPool[float]()
        self.candidates = Stack[BetaNode]()

    def record_scan(self, join: Join) -> None:
        """Count one linear scan of the nodes of `join`, and build its tree at SCANS_PER_BUILD."""
        if not join.range_tree:
            join.range_tree = self.pool.allocate_record()
        join.range_tree.scan_count += 1
        if join.range_tree.scan_count == SCANS_PER_BUILD:
            self.build_tree(join)

    def discard_tree(self, join: Join) -> None:
        """Free the range tree of `join`, if it has one."""
        tree = join.range_tree
        if tree and tree.size:
            self.node_arrays.free_array(tree.nodes, tree.size)
            self.bound_arrays.free_array(tree.lower_bounds, tree.size)
            self.bound_arrays.free_array(tree.max_upper_bounds, tree.size)
        if tree:
            self.pool.free_record(tree)
            join.range_tree = NULL

    def build_tree(self, join: Join) -> None:
        """Build the range tree of `join` from its `variable_nodes`."""
        self.candidates.size = 0
        # Two lists, because allocating tuples would trigger garbage collection.
        lower_bounds: list[float] = []
        upper_bounds: list[float] = []
        node = join.variable_nodes
        while node:
            lower_bound, upper_bound = self.compute_bounds(node)
            lower_bounds.append(lower_bound)
            upper_bounds.append(upper_bound)
            self.candidates.push(node)
            node = node.next
        tree = join.range_tree
        tree.nodes = self.node_arrays.allocate_array(len(lower_bounds))
        tree.lower_bounds = self.bound_arrays.allocate_array(len(lower_bounds))
        tree.max_upper_bounds = self.bound_arrays.allocate_array(len(lower_bounds))
        for boxed_index in sorted(range(len(lower_bounds)), key=lower_bounds.__getitem__):
            index: int = boxed_index
            tree.nodes[tree.size] = self.candidates.items[index]
            tree.lower_bounds[tree.size] = lower_bounds[index]
            tree.max_upper_bounds[tree.size] = upper_bounds[index]
            tree.size += 1
        propagate_upper_bounds(tree, 0, tree.size)

    def compute_search_key(self, number: Symbol) -> float:
        """Convert `number` to a finite float. The mapping is monotonic, but not injective."""
        return max(-1e308, min(1e308, self.symbols.convert_to_float(number)))

    def compute_bounds(self, node: BetaNode) -> tuple[float, float]:
        """Return inclusive float bounds on the values that `node` accepts.

        Its tests still apply.
        """
        lower_bound, upper_bound = -math.inf, math.inf
        test = node.tests
        while test:
            if (
                test.left_location == NEW_WME_VALUE_LOCATION
                and test.right
                and test.right.kind < STRING
            ):
                if test.relation == GREATER or test.relation == GREATER_OR_EQUAL:
                    lower_bound = max(lower_bound, self.compute_search_key(test.right))
                elif test.relation == LESS or test.relation == LESS_OR_EQUAL:
                    upper_bound = min(upper_bound, self.compute_search_key(test.right))
            test = test.next
        return lower_bound, upper_bound

    def collect_candidates(self, tree: RangeTree, start: int, end: int, search_key: float) -> None:
        """Push onto `candidates` the nodes in `tree`[`start`:`end`] that accept `search_key`.

        The result can include false positives.
        """
        while start < end:
            middle = (start + end) >> 1
            if tree.max_upper_bounds[middle] < search_key:
                return
            self.collect_candidates(tree, start, middle, search_key)
            if tree.lower_bounds[middle] > search_key:
                return
            self.candidates.push(tree.nodes[middle])
            start = middle + 1


def propagate_upper_bounds(tree: RangeTree, start: int, end: int) -> None:
    """Compute `max_upper_bounds` for the subtree of `tree` that spans `start` to `end`."""
    middle = (start + end) >> 1
    if start < middle:
        propagate_upper_bounds(tree, start, middle)
        tree.max_upper_bounds[middle] = max(
            tree.max_upper_bounds[middle], tree.max_upper_bounds[(start + middle) >> 1]
        )
    if middle + 1 < end:
        propagate_upper_bounds(tree, middle + 1, end)
        tree.max_upper_bounds[middle] = max(
            tree.max_upper_bounds[middle], tree.max_upper_bounds[(middle + 1 + end) >> 1]
        )
