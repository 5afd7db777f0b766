"""Decision trees, fitted by scikit-learn and stored in a form that predicts one row quickly."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
lazy from sklearn.tree import DecisionTreeClassifier

from cogarch.common.integers import normalize_integer_arguments
from cogarch.language.model import Constant
from cogarch.models.model import ModelError
from cogarch.models.training_data import FloatArray, Rows, build_feature_matrix, encode_labels
from cogarch.models.values import are_python_numbers, convert_arguments, convert_number

LEAF = -1
# The input index (or LEAF), the threshold, and the child indices for <= and for >.
type Node = tuple[int, float, int, int]
# Maps an input name to its exclusive lower and inclusive upper bound.
type Bounds = dict[str, tuple[float, float]]


@dataclass(frozen=True, repr=False)
class Tree:
    """A classification tree.

    Call it with one value per input to get a label. The root is node 0.
    """

    inputs: tuple[str, ...]
    nodes: list[Node]  # Each node precedes its descendants.
    labels: list[Constant]  # The majority class of each node.
    counts: list[list[int]]  # The number of training examples per node and class.

    @classmethod
    @normalize_integer_arguments
    def fit(
        cls,
        inputs: Sequence[str],
        rows: Rows,
        labels: Iterable[Constant],
        *,
        criterion: str = "entropy",
        min_leaf: int = 2,
        seed: int = 0,
    ) -> Tree:
        """Fit a tree to `rows` and `labels`, with the column names `inputs`.

        `criterion` is the impurity measure, `min_leaf` is the minimum number of examples per leaf,
        and `seed` breaks ties between splits.
        """
        if not len(inputs):
            raise ModelError("inputs must contain at least one name, but is empty.")
        classes, class_indices = encode_labels(labels)
        features = build_feature_matrix(inputs, rows, len(class_indices))
        # scikit-learn converts to float32, which would merge close timestamps or IDs. Splits depend
        # only on order, so fit on ranks.
        ranks = np.column_stack(
            [np.unique(column, return_inverse=True)[1] for column in features.T]
        )
        classifier = DecisionTreeClassifier(
            criterion=criterion, min_samples_leaf=min_leaf, random_state=seed % 2**32
        )
        sklearn_tree = classifier.fit(ranks, class_indices).tree_
        class_fractions = sklearn_tree.value[:, 0]
        counts = np.rint(class_fractions * sklearn_tree.n_node_samples[:, None]).astype(int)
        input_indices = np.maximum(sklearn_tree.feature, LEAF)
        thresholds = compute_thresholds(
            sklearn_tree, features, classifier.decision_path(ranks).tocsc()
        )
        columns = (
            input_indices,
            thresholds,
            sklearn_tree.children_left,
            sklearn_tree.children_right,
        )
        return cls(
            tuple(inputs),
            list(zip(*(column.tolist() for column in columns), strict=True)),
            [classes[class_index] for class_index in counts.argmax(axis=1)],
            counts.tolist(),
        )

    def __repr__(self) -> str:
        return f"<Tree with {self.size} leaves over {', '.join(self.inputs)}>"

    def __call__(self, *values: Any) -> Constant:
        if len(values) != len(self.inputs) or not are_python_numbers(values):
            # Python compares an int of any size with a threshold exactly.
            values = convert_arguments(self.inputs, values, (), convert_number)
        nodes = self.nodes
        node_index = 0
        while True:
            input_index, threshold, left_child, right_child = nodes[node_index]
            if input_index < 0:
                return self.labels[node_index]
            node_index = left_child if values[input_index] <= threshold else right_child

    @property
    def size(self) -> int:
        """The number of leaves."""
        return sum(1 for _ in self.iter_leaves())

    def iter_leaves(self) -> Iterator[tuple[int, Bounds]]:
        """Yield the node index of each leaf, with the input bounds that select it."""
        stack: list[tuple[int, Bounds]] = [(0, {})]
        while stack:
            node_index, bounds = stack.pop()
            input_index, threshold, left_child, right_child = self.nodes[node_index]
            if input_index == LEAF:
                yield node_index, bounds
                continue
            name = self.inputs[input_index]
            lower_bound, upper_bound = bounds.get(name, (-inf, inf))
            stack.append((right_child, bounds | {name: (threshold, upper_bound)}))
            stack.append((left_child, bounds | {name: (lower_bound, threshold)}))

    def prune_by_cost(
        self,
        leaf_cost: Callable[[list[int]], float],
        split_cost: Callable[[list[int]], float] = lambda _: 0.0,
    ) -> Tree:
        """Return the pruned copy of this tree that has the minimum total cost.

        `leaf_cost` and `split_cost` each map the class counts of a node to its cost.
        """
        nodes, costs = list(self.nodes), [leaf_cost(counts) for counts in self.counts]
        for node_index in reversed(range(len(nodes))):
            input_index, _, left_child, right_child = nodes[node_index]
            if input_index == LEAF:
                continue
            cost = split_cost(self.counts[node_index]) + costs[left_child] + costs[right_child]
            if cost < costs[node_index]:
                costs[node_index] = cost
            else:
                nodes[node_index] = (LEAF, 0.0, LEAF, LEAF)
        reachable_indices = [0]  # The old indices of the remaining nodes, in breadth-first order.
        for node_index in reachable_indices:
            input_index, threshold, left_child, right_child = nodes[node_index]
            if input_index != LEAF:
                next_index = len(reachable_indices)
                nodes[node_index] = (input_index, threshold, next_index, next_index + 1)
                reachable_indices += left_child, right_child
        return Tree(
            self.inputs,
            [nodes[node_index] for node_index in reachable_indices],
            [self.labels[node_index] for node_index in reachable_indices],
            [self.counts[node_index] for node_index in reachable_indices],
        )


def compute_thresholds(sklearn_tree: Any, features: FloatArray, decision_paths: Any) -> FloatArray:
    """Return, for each split of `sklearn_tree`, the midpoint between its two sides in `features`.

    `decision_paths` is a CSC matrix whose columns list the examples at each node.
    """
    thresholds = np.zeros(sklearn_tree.node_count)
    node_examples = np.split(decision_paths.indices, decision_paths.indptr[1:-1])
    splits = zip(
        sklearn_tree.feature, sklearn_tree.children_left, sklearn_tree.children_right, strict=True
    )
    for node_index, (input_index, left_child, right_child) in enumerate(splits):
        if input_index >= 0:
            left_maximum = features[node_examples[left_child], input_index].max()
            right_minimum = features[node_examples[right_child], input_index].min()
            midpoint = left_maximum / 2 + right_minimum / 2
            thresholds[node_index] = midpoint if midpoint < right_minimum else left_maximum
    return thresholds
