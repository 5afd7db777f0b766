"""Decision tree pruning: pessimistic error, minimum description length and cost-complexity."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from math import lgamma, log, log2

import numpy as np
from scipy.special import betaincinv

from cogarch.common.integers import normalize_integer_arguments
from cogarch.language.model import Constant
from cogarch.models.folds import shuffle_examples, split_folds
from cogarch.models.training_data import IndexArray, Rows, build_feature_matrix, encode_labels
from cogarch.models.trees import Tree

CONFIDENCE = 0.25  # The default confidence factor of C4.5.
# From this example count, one validation fold suffices to select the leaf penalty.
SINGLE_FOLD_THRESHOLD = 10_000


def count_errors(class_counts: list[int]) -> int:
    """Return the number of examples in `class_counts` that are not in the majority class."""
    return sum(class_counts) - max(class_counts)


def by_pessimistic_error(tree: Tree) -> Tree:
    """Prune `tree` as C4.5 does: a leaf costs the upper confidence limit of its error count."""

    @cache
    def estimate_errors(error_count: int, example_count: int) -> float:
        return example_count * float(
            betaincinv(error_count + 1, example_count - error_count, 1 - CONFIDENCE)
        )

    return tree.prune_by_cost(
        lambda class_counts: estimate_errors(count_errors(class_counts), sum(class_counts))
    )


def by_description_length(tree: Tree) -> Tree:
    """Prune `tree` to minimize the bits that encode the tree and the training labels together."""

    def compute_leaf_bits(class_counts: list[int]) -> float:
        # One bit for the node type, plus the class counts and the order of the labels.
        class_count = len(class_counts)
        log_encoding_count = lgamma(sum(class_counts) + class_count) - lgamma(class_count)
        return 1 + (log_encoding_count - sum(lgamma(count + 1) for count in class_counts)) / log(2)

    def compute_split_bits(class_counts: list[int]) -> float:
        # One bit for the node type, plus the input index and the threshold position.
        return 1 + log2(len(tree.inputs)) + log2(sum(class_counts) - 1)

    return tree.prune_by_cost(compute_leaf_bits, compute_split_bits)


@normalize_integer_arguments
def cart(inputs: Sequence[str], rows: Rows, labels: Iterable[Constant], seed: int = 0) -> Tree:
    """Fit a Gini tree to `rows` and `labels`, and prune it with a cross-validated leaf penalty.

    The result depends on `seed`, and not on the order of the examples.
    """
    classes, class_indices = encode_labels(labels)
    features = build_feature_matrix(inputs, rows, len(class_indices))
    order = shuffle_examples(features, class_indices, seed)
    features, class_indices = features[order], class_indices[order]

    def fit_tree(training_indices: IndexArray) -> Tree:
        return Tree.fit(
            inputs,
            features[training_indices],
            class_indices[training_indices].tolist(),
            criterion="gini",
            min_leaf=1,
            seed=seed,
        )

    def prune_tree(tree: Tree, leaf_penalty: float) -> Tree:
        return tree.prune_by_cost(lambda class_counts: count_errors(class_counts) + leaf_penalty)

    all_indices = np.arange(len(features))
    leaf_penalties = [2.0**power for power in range(-2, int(log2(len(features))))]
    # Descending order breaks ties in favor of the highest penalty.
    error_counts = dict.fromkeys(reversed(leaf_penalties), 0)
    folds = split_folds(class_indices) if len(features) > 1 else []
    for validation_indices in folds[-1:] if len(features) >= SINGLE_FOLD_THRESHOLD else folds:
        tree = fit_tree(np.delete(all_indices, validation_indices))
        validation_rows = features[validation_indices].tolist()
        for leaf_penalty in leaf_penalties:
            # Pruned trees are nested: a higher penalty yields a subtree of the previous tree.
            tree = prune_tree(tree, leaf_penalty)
            error_counts[leaf_penalty] += int(
                np.sum(class_indices[validation_indices] != [tree(*row) for row in validation_rows])
            )
    tree = prune_tree(fit_tree(all_indices), min(error_counts, key=error_counts.__getitem__))
    return replace(tree, labels=[classes[int(class_index)] for class_index in tree.labels])
