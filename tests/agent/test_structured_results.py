"""Objects that Python functions return, and the encoding that they share with `add`."""

from collections import namedtuple

import numpy
import pytest

from cogarch import Agent
from cogarch.errors import CogarchWarning
from cogarch.world import Connection, World
from cogarch.world.recording import Recorder, Recording
from cogarch.world.replay import replay

Point = namedtuple("Point", "x y")
CALL_RULE = "sp {call (state <s> ^superstate nil) --> (<s> ^data (produce))}"
CYCLIC_DICT = {}
CYCLIC_DICT["next"] = [CYCLIC_DICT]
CYCLIC_LIST = []
CYCLIC_LIST.append(CYCLIC_LIST)


def create_agent(result, rules=CALL_RULE):
    agent = Agent(functions={"produce": lambda *_: result})
    agent.add_rules(rules)
    return agent


@pytest.mark.parametrize(
    "data",
    [
        {},
        {"a": 1, "b": None, "c": True, 4: 2.5, "d": {"e": [1, None, 2], "f": []}},
        {"set": {"x", "y"}, "range": range(3), "rows": [[1, 2], (3, [4, 5])]},
        {"item": [{"id": 1, "at": Point(1, 2)}, {"id": 2}]},
        (1, (2, 3)),
        numpy.arange(6).reshape(2, 3),
    ],
)
def test_function_and_add_encode_data_as_perceive_does(data):
    class DataWorld(World):
        def perceive(self):
            return {"data": data}

    agent = create_agent(data)
    Connection(agent, DataWorld()).run(1)
    expected = agent.input_link["data"].to_dict()
    assert agent.state["data"].to_dict() == expected
    assert agent.state.add("added", data).to_dict() == expected


def test_returned_list_is_an_indexed_object():
    agent = create_agent(["a", {"b": [1, 2]}, "a"])
    agent.run(1)
    assert agent.state["data"].to_dict() == {0: "a", 1: {"b": [1, 2]}, 2: "a"}


def test_object_retracts_with_its_firing_after_saving_and_forking(tmp_path):
    rule = "sp {call (state <s> ^io.input-link.on) --> (<s> ^data (produce))}"
    agent = create_agent({"a": {"b": 1}}, f"{rule}\nsoar wait-snc on")
    element_count = len(agent.elements())
    agent.input_link.add("on", 1)
    agent.run(1)
    agent.save(tmp_path / "agent")
    for copy in agent.fork(), Agent.load(tmp_path / "agent"), agent:
        assert copy.state["data"].to_dict() == {"a": {"b": 1}}
        copy.input_link.remove("on")
        copy.run(1)
        assert len(copy.elements()) == element_count


@pytest.mark.parametrize(
    "rules",
    [
        "sp {return (state <s> ^superstate <t>) (<t> ^superstate nil) --> (<t> ^data (produce))}",
        """sp {call (state <s> ^superstate.superstate nil) --> (<s> ^local (produce))}
        sp {return (state <s> ^superstate <t> ^local <x>) --> (<t> ^data <x>)}""",
        """sp {call (state <s> ^superstate.superstate nil) --> (<s> ^local (produce))}
        sp {return (state <s> ^superstate <t> ^local.a.b <b>) --> (<t> ^data.a.b <b>)}""",
    ],
)
def test_result_that_depends_on_an_object_is_complete_and_not_chunked(rules):
    agent = create_agent({"a": {"b": 1}}, f"chunk always\n{rules}")
    agent.run(3)
    assert agent.state["data"].to_dict() == {"a": {"b": 1}}
    assert not agent.chunks
    assert agent.fork().state["data"].to_dict() == {"a": {"b": 1}}


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"a": {"b": float("nan")}}, r"produce returned an invalid \^a.b: nan is not a finite"),
        ({"a": b"bytes"}, r"invalid \^a: b'bytes' is not a string"),
        (CYCLIC_DICT, "cyclic"),
        (CYCLIC_LIST, "cyclic"),
    ],
)
def test_invalid_result_is_an_error_only_if_a_rule_uses_it(result, message):
    agent = create_agent(result)
    with pytest.warns(CogarchWarning, match=message):
        agent.run(1)
    assert "data" not in agent.state
    assert not create_agent(result, "sp {call (state <s> ^type) --> (produce)}").run(1).errors


def test_new_object_is_rejected_as_an_argument():
    agent = create_agent({"a": 1}, "sp {call (state <s> ^type) --> (<s> ^n (size (produce)))}")
    with pytest.warns(CogarchWarning, match="can only be the value of an attribute"):
        agent.run(1)


def test_replay_creates_recorded_objects_without_the_function(tmp_path):
    agent = Agent(functions={"wrap": lambda link: {"link": link, "rows": [(1, 2), {"": 3.5}]}})
    agent.add_rules("sp {call (state <s> ^io.input-link <in>) --> (<s> ^data (wrap <in>))}")
    with Recorder(agent) as recorder:
        agent.run(1)
    recorder.recording.save(tmp_path / "run.json")
    result = replay(Recording.load(tmp_path / "run.json"))
    assert result.departure is None
    assert result.agent.state["data"]["link"] == result.agent.input_link
    assert result.agent.state["data"].to_dict() == agent.state["data"].to_dict()
