"""Accepted formats and validation of training data."""

import csv
import io

import numpy as np
import pytest

from cogarch import Agent
from cogarch.models import Linear, ModelError, QLearner, Transition, Tree, pruning, tree_rules
from cogarch.world import Connection, World

ROWS = [(x, y) for x in range(4) for y in (10, 20)] * 2
TARGETS = [x + y for x, y in ROWS]
CSV_TEXT = "y,note,x\r\n" + "".join(f" {y},=1+1,{x}\r\n" for x, y in ROWS)
ROW_FORMATS = {
    "array": lambda: np.array(ROWS),
    "generator": lambda: iter(ROWS),
    "dicts": lambda: [{"y": y, "x": x} for x, y in ROWS],
    "columns": lambda: {"y": [y for _, y in ROWS], "x": [x for x, _ in ROWS]},
    "spreadsheet": lambda: csv.DictReader(io.StringIO(CSV_TEXT)),
}


@pytest.mark.parametrize("fit", [Tree.fit, Linear.fit, pruning.cart])
@pytest.mark.parametrize("row_format", ROW_FORMATS)
def test_all_row_formats_fit_the_same_model(fit, row_format):
    assert fit(["x", "y"], ROW_FORMATS[row_format](), iter(TARGETS)) == fit(
        ["x", "y"], ROWS, TARGETS
    )


@pytest.mark.parametrize(
    ("inputs", "rows", "targets", "expected_message"),
    [
        (["x"], [[1], ["1,5"]], [1, 2], r"example 2 is \['1,5'\]"),
        (["x"], [[1], [None]], [1, 2], "example 2"),
        (["x"], [[1], [2]], [1, None], "Each (label|target) must"),
        (["x"], [[1], [2]], [1, float("nan")], "Each (label|target) must"),
        (["speed"], [{"Speed": 1}], [1], "no column speed. Did you mean Speed"),
        (["x", "x"], [[1, 2]], [1], "x is repeated"),
        ("xy", [[1, 2]], [1], "list of names"),
    ],
)
@pytest.mark.parametrize("fit", [Tree.fit, Linear.fit])
def test_invalid_training_data_error_states_the_cause(fit, inputs, rows, targets, expected_message):
    with pytest.raises(ModelError, match=expected_message):
        fit(inputs, rows, targets)


def test_missing_reward_is_rejected():
    with pytest.raises(ModelError, match="reward"):
        QLearner({"x": (0, 1)}, ["go"]).learn([Transition([0], "go", None, None)])


@pytest.mark.parametrize(("start", "step"), [(1_700_000_000, 1), (0, 1e-12), (0, 1e300)])
def test_tree_distinguishes_values_at_any_scale(start, step):
    values = [start + step * index for index in range(8)]
    tree = Tree.fit(["time"], values, [index > 2 for index in range(8)])
    assert [tree(value) for value in values] == ["false"] * 3 + ["true"] * 5


@pytest.mark.parametrize("example_count", [1, 2, 4])
def test_cross_validation_accepts_fewer_examples_than_folds(example_count):
    assert pruning.cart(["x"], range(example_count), ["a"] * example_count)(0) == "a"


def test_tree_rules_index_tuples_and_escape_special_characters():
    class Grid(World):
        def perceive(self):
            return {"at": ((0, 3), 0), "a|b) (halt": 1}

    inputs, rows = ["at.0.1", "a|b) (halt"], [(x, y) for x in (0, 3) for y in (0, 1)] * 2
    tree = Tree.fit(inputs, rows, [f"}} {x + y}|" for x, y in rows])
    agent = Agent()
    agent.add_rules(tree_rules(tree, "the answer"))
    Connection(agent, Grid()).run(1)
    assert agent.state["the answer"] == "} 4|"
