"""Tests of converting perceptions to input-link elements and of incremental updates."""

from collections import namedtuple
from copy import deepcopy
from random import Random

import numpy as np
import pytest

from cogarch import Agent, Object
from cogarch.world import Connection, World, WorldError


class StubWorld(World):
    """A world that returns `data` as its perception at every decision."""

    data = {}  # Tests rebind this attribute and never mutate the shared default.

    def perceive(self):
        return self.data

    def tick(self):
        pass


class PerceptionHarness:
    """An agent without rules that is connected to a StubWorld."""

    def __init__(self):
        self.agent, self.world = Agent(), StubWorld()
        self.agent.settings["soar wait-snc"] = True
        self.agent.settings["soar stop-phase"] = "propose"
        self.connection = Connection(self.agent, self.world)
        self.connection.start()

    def send_perception(self, data):
        """Run one decision with the perception `data`, and return the input link."""
        self.world.data = data
        self.connection.run(1)
        return self.agent.input_link

    def count_changes(self, data):
        """Send the perception `data`, and return the numbers of added and removed elements."""
        before = self.agent.statistics
        self.send_perception(data)
        after = self.agent.statistics
        return after.additions - before.additions, after.removals - before.removals


@pytest.fixture
def harness():
    return PerceptionHarness()


def test_each_python_type_converts_to_expected_elements(harness):
    point_type = namedtuple("Point", "x y")
    link = harness.send_perception(
        {
            "flags": [True, np.False_],
            "scalars": {"i": np.int8(3), "f": np.float32(0.5), "s": np.str_("a"), "z": np.array(2)},
            "pair": (3, 3),
            "named": point_type(1, 2),
            "matrix": np.array([[1, 2], [3, 4]]),
            "rows": [[7, 7]],
            "set": {2, 1},
            "absent": None,
            "empty": [],
            7: {},
        }
    )
    assert link.to_dict() == {
        "flags": ["true", "false"],
        "scalars": {"i": 3, "f": 0.5, "s": "a", "z": 2},
        "pair": {0: 3, 1: 3},
        "named": {"x": 1, "y": 2},
        "matrix": {0: {0: 1, 1: 2}, 1: {0: 3, 1: 4}},
        "rows": {0: 7, 1: 7},
        "set": [1, 2],
        7: {},
    }


def test_only_changed_values_are_replaced_when_dict_is_mutated(harness):
    data = {"a": 1, "b": {"c": 2, "d": [1, 2, 3]}, "e": np.zeros(3)}
    harness.send_perception(data)
    assert harness.count_changes(data) == (0, 0)
    data["b"]["c"], data["e"][1] = 5, 1.0
    assert harness.count_changes(data) == (2, 2)
    data["b"]["d"] = [3, 4, 1]
    assert harness.count_changes(data) == (1, 1)
    data["a"] = 1.0
    assert harness.count_changes(data) == (1, 1)
    assert type(harness.agent.input_link["a"]) is float


def test_item_with_id_keeps_its_identifier(harness):
    def index_by_id(link):
        return {item["id"]: item for item in link.all("car")}

    before = index_by_id(
        harness.send_perception({"car": [{"id": "a", "x": 1}, {"id": "b", "x": 2}]})
    )
    after = index_by_id(
        harness.send_perception({"car": [{"id": "c", "x": 1}, {"id": "b", "x": 3}]})
    )
    assert after["b"] == before["b"] and after["b"]["x"] == 3
    assert after["c"] != before["a"]


def test_unchanged_item_without_id_is_retained_when_index_changes(harness):
    harness.send_perception({"coin": [{"x": -1}, {"x": -2}, {"x": 3}]})
    assert harness.count_changes({"coin": [{"x": 3}, {"x": -2}]}) == (0, 2)


def test_changed_items_without_ids_are_paired_in_order(harness):
    harness.send_perception({"ball": [{"colour": "red", "x": 1}, {"colour": "blue", "x": 2}]})
    moved = {"ball": [{"colour": "red", "x": 5}, {"colour": "blue", "x": 6}]}
    assert harness.count_changes(moved) == (2, 2)


def test_user_added_input_elements_are_retained(harness):
    harness.send_perception({"a": 1}).add("hint", 2)
    assert harness.send_perception({"b": 3}).to_dict() == {"hint": 2, "b": 3}


CYCLIC_DATA = {}
CYCLIC_DATA["next"] = [CYCLIC_DATA]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": {"b": float("nan")}}, r"StubWorld returned an invalid \^input-link.a.b: nan is not"),
        ({"a": [{"b": object()}]}, r"\^input-link.a.b: <object"),
        ({"v": np.array([0, np.inf])}, r"\^input-link.v.1: inf"),
        ({"a": b"bytes"}, r"\^input-link.a: b'bytes' is not"),
        ({(1, 2): 3}, r"\^input-link.\(1, 2\)"),
        ({"a": [{"id": 4}, {"id": 4}]}, r"\^input-link.a: two items have the id 4"),
        (CYCLIC_DATA, "contains a reference cycle"),
        ([1], "StubWorld.perceive must return a dict"),
    ],
)
def test_invalid_value_is_reported_and_agent_remains_usable(harness, data, message):
    harness.send_perception({"a": [{"b": 1}]})
    with pytest.raises(WorldError, match=message):
        harness.send_perception(data)
    assert harness.send_perception({"a": 1}).to_dict() == {"a": 1}


def generate_object(random, depth):
    """Generate a dict of up to three attributes with `random`, nested at most `depth` levels."""
    return {
        name: generate_value(random, depth) for name in random.sample("abcd", random.randrange(4))
    }


def generate_value(random, depth):
    """Generate a scalar, a list of scalars or, if `depth` is positive, one or more objects."""
    kind = random.randrange(5 if depth else 2)
    if kind == 0:
        return random.choice([1, 1.0, "1", -1, -2, None])
    if kind == 1:
        return random.sample([1, 2.5, "x", 4], random.randrange(3))
    if kind == 2:
        return generate_object(random, depth - 1)
    ids = random.sample([None, None, None, 1, "1", 2], random.randrange(4))
    return [generate_object(random, depth - 1) | {"id": item_id} for item_id in ids]


def canonicalize_value(value):
    """Return an order-independent string for `value`, which is an Object, a dict or a constant."""
    if isinstance(value, Object):
        pairs = value.items()
    elif isinstance(value, dict):
        pairs = [
            (attribute, member)
            for attribute, values in value.items()
            for member in (values if type(values) is list else [values])
        ]
    else:
        return repr(value)
    return repr(
        sorted((name, canonicalize_value(item)) for name, item in pairs if item is not None)
    )


def shuffle_value(value, random):
    """Return a deep copy of `value` with dict keys and list items shuffled by `random`."""
    if isinstance(value, dict):
        return {
            key: shuffle_value(value[key], random) for key in random.sample(list(value), len(value))
        }
    if isinstance(value, list):
        return [shuffle_value(item, random) for item in random.sample(value, len(value))]
    return value


def test_input_link_equals_data_and_reordering_causes_no_changes(harness):
    random = Random(1)
    harness.send_perception({})
    records = harness.agent.runtime.kernel.count_live_records()
    for _ in range(300):
        data = generate_object(random, 3)
        expected = deepcopy(data)
        assert canonicalize_value(harness.send_perception(data)) == canonicalize_value(expected)
        assert harness.count_changes(shuffle_value(data, random)) == (0, 0)
    harness.send_perception({})
    assert harness.agent.runtime.kernel.count_live_records() == records
