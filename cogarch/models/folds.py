"""Splits of examples for cross-validation."""

import numpy as np

from cogarch.models.training_data import FloatArray, IndexArray

FOLD_COUNT = 5


def shuffle_examples(features: FloatArray, class_indices: IndexArray, seed: int) -> IndexArray:
    """Return the example indices in a random order that depends on `seed` and the values only.

    Any permutation of the rows of `features` and `class_indices` yields the same examples in order.
    """
    sorted_indices = np.lexsort((*features.T, class_indices))
    return np.random.default_rng(seed % 2**32).permutation(sorted_indices)


def split_folds(class_indices: IndexArray) -> list[IndexArray]:
    """Return the example indices of at most FOLD_COUNT non-empty, stratified folds.

    Each fold has a consecutive share of the examples of each class in `class_indices`. Unlike
    scikit-learn's StratifiedKFold, this accepts classes with fewer examples than folds.
    """
    positions = np.argsort(class_indices, kind="stable")
    fold_indices = np.arange(len(positions)) % FOLD_COUNT
    fold_indices = fold_indices[np.lexsort((fold_indices, class_indices[positions]))]
    return [
        np.sort(positions[fold_indices == fold_index])
        for fold_index in range(min(FOLD_COUNT, len(positions)))
    ]
