"""Each input of a model is converted exactly, or rejected with its row, column and value."""

import csv
import re
from collections import namedtuple
from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from cogarch import ActionError
from cogarch.models import ByCase, Linear, ModelError, QLearner, Transition, Tree, pruning


def fit_q_networks(inputs, rows, rewards):
    learner = QLearner(dict.fromkeys(inputs, (0, 10)), ["go"])
    steps = zip(rows, rewards, strict=True)
    learner.learn(Transition(row, "go", reward, None) for row, reward in steps)
    return lambda *values: learner.model()("go", *values)


FITS = [Tree.fit, Linear.fit, pruning.cart, fit_q_networks]
INVALID_VALUES = [
    None,
    float("nan"),
    float("inf"),
    np.ma.masked,
    1 + 2j,
    np.complex64(1 + 2j),
    date(2020, 1, 1),
    np.datetime64(1, "ns"),
    np.timedelta64(1, "ns"),
    Decimal("NaN"),
    Decimal(2**53 + 1),
    b"1",
]
Point = namedtuple("Point", "y x")


@pytest.mark.parametrize("fit", FITS)
def test_invalid_feature_is_reported_with_row_column_and_value(fit):
    inexact_values = 2**53 + 1, np.int64(2**53 + 1), str(2**53 + 1), Fraction(1, 3)
    for value in *INVALID_VALUES, *inexact_values, "1_0", "", [1]:
        with pytest.raises(ModelError, match=f"example 2 .*y is {re.escape(repr(value))}"):
            fit(["x", "y"], [[0.5, 1], [0.5, value]], [1, 2])


@pytest.mark.parametrize("fit", FITS)
def test_invalid_label_or_argument_is_rejected(fit):
    model = fit(["x", "y"], [[0, 1], [1, 1]], [1, 2])
    for value in INVALID_VALUES:
        with pytest.raises(ModelError, match=f"example 2 .*is {re.escape(repr(value))}"):
            fit(["x"], [[0], [1]], [1, value])
        with pytest.raises(ModelError, match=f"y is {re.escape(repr(value))}") as raised:
            model(0, value)
        assert isinstance(raised.value, ActionError)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ma.masked_equal([[1, 2], [3, -9]], -9), "example 2 .*y is masked"),
        (np.ma.array(np.ones(2, [("x", int), ("y", int)]), mask=[(0, 0), (0, 1)]), "y is masked"),
        (np.array([[1, 2], [3, 2**53 + 1]]), "example 2 .*9007199254740993"),
        (np.array([[1, 2], [3, 4]], "datetime64[ns]"), "example 1 .*is a date"),
        ([[1, 2], [3]], r"example 2 is \[3\]"),
        ([{1, 2}, {3, 4}], "Example 1 must be a sequence"),
        ({"x": [1, 2], "y": [1, 2, 3]}, "x has 2 values and y has 3"),
        ({"x": {0: 5, 1: 6}, "y": [1, 2]}, "Column x must be a sequence"),
        (list(csv.DictReader(["x,y", "1,2", "1,5,2"])), "Example 2 has more cells"),
    ],
)
def test_invalid_table_is_rejected(rows, message):
    with pytest.raises(ModelError, match=message):
        Tree.fit(["x", "y"], rows, "ab")


@pytest.mark.parametrize(
    "rows",
    [
        np.array([(1, 0.1), (0, 2.0)], [("y", int), ("x", float)]),
        list(np.array([(1, 0.1), (0, 2.0)], [("y", int), ("x", float)])),
        [Point(1, 0.1), Point(0, 2)],
        [[Decimal("0.1"), True], [Fraction(2), np.False_]],
        [iter([f"{0.1:.18e}", " 1"]), (cell for cell in ["2", "0"])],
        np.ma.array([[0.1, 1], [2, 0]]),
    ],
)
def test_exact_conversions_fit_the_same_model(rows):
    assert Linear.fit(["x", "y"], rows, [1, 2]) == Linear.fit(
        ["x", "y"], [[0.1, 1], [2, 0]], [1, 2]
    )


def test_prediction_does_not_round_to_the_dtype_of_its_arguments():
    value = np.float32(0.1)
    tree = Tree.fit(["x"], [float(value) - 1e-12, float(value)], "ab", min_leaf=1)
    assert tree(value) == "b"
    assert Tree.fit(["x"], [2**53, 2**53 + 2], "ab", min_leaf=1)(np.int64(2**53 + 1)) == "b"
    assert Linear(("x",), (3,))(np.int8(100)) == 300


@pytest.mark.parametrize("fit", [Tree.fit, pruning.cart])
def test_labels_of_different_types_stay_distinct(fit):
    labels = [1, 1.0, "1", 2**53, 2**53 + 1]
    tree = fit(["x"], list(range(5)) * 10, labels * 10)
    assert [repr(tree(x)) for x in range(5)] == list(map(repr, labels))


def test_cart_recovers_classes_from_sorted_rows():
    rows = [100 * label + offset for label in range(5) for offset in range(20)]
    labels = [x // 100 for x in rows]
    assert list(map(pruning.cart(["x"], rows, labels), rows)) == labels


def test_invalid_parameters_and_cases_are_rejected():
    with pytest.raises(ModelError, match="x is nan"):
        QLearner({"x": (0, float("nan"))}, "ab")
    with pytest.raises(ModelError, match="example 2, x is -1e"):
        Linear.fit(["x"], [1, -1e300], [1, 2])
    with pytest.raises(ModelError, match="distinct"):
        QLearner({"x": (0, 1)}, [1, 1.0])
    with pytest.raises(ModelError, match="case must be one of up"):
        ByCase({"up": abs})(np.ma.masked, 1)
