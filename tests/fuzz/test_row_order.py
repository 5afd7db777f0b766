"""A fitted tree depends on neither the order of the rows nor their container."""

import numpy as np
import pytest

from cogarch.models import Tree, pruning


@pytest.mark.parametrize("fit", [Tree.fit, pruning.cart])
def test_tree_is_independent_of_row_order_and_format(seed, fit):
    generator = np.random.default_rng(seed)
    row_count, inputs = generator.integers(1, 80), ["x", "y", "z"]
    rows = generator.integers(-5, 5, (row_count, 3)) * generator.choice([1e-9, 0.1, 1, 2**60])
    labels = (rows[:, 0] > 0) + generator.integers(0, generator.integers(1, 4), row_count)
    expected_tree = fit(inputs, rows, labels, seed=seed)
    for order in np.argsort(labels), generator.permutation(row_count):
        records = [dict(zip(inputs, map(repr, row), strict=True)) for row in rows[order].tolist()]
        assert fit(inputs, records, labels[order].tolist(), seed=seed) == expected_tree
