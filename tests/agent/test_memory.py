"""Tests of reading and editing working memory through `Object`."""

import numpy
import pytest

from cogarch import Agent, CommandError


def test_nested_values_round_trip():
    agent = Agent()
    scene = {"jug": [{"volume": 3}, {"volume": 5.0}], "name": "two words", "big": 10**30}
    assert agent.input_link.add("scene", scene).to_dict() == scene


def test_equal_int_float_and_string_are_distinct_values():
    link = Agent().input_link
    link.add("x", [1, 1.0, "1", 1])
    assert [type(value) for value in link.all("x")] == [int, float, str]
    link.remove("x", 1.0)
    assert [type(value) for value in link.all("x")] == [int, str]


def test_numpy_scalars_and_booleans_become_constants():
    link = Agent().input_link
    link.add("x", [numpy.int64(2), numpy.float32(0.5), numpy.str_("a"), True])
    assert link.all("x") == [2, 0.5, "a", "true"]


@pytest.mark.parametrize("value", [b"1", float("nan"), object(), [[1j]], 10**5000], ids=type)
def test_invalid_value_leaves_memory_unchanged(value):
    agent = Agent()
    original_elements = agent.elements()
    with pytest.raises(ValueError, match="bad"):
        agent.input_link.add("thing", {"good": 1, "bad": value})
    assert agent.elements() == original_elements


def test_getitem_raises_for_multi_valued_or_missing_attribute():
    link = Agent().input_link
    link.add("colour", ["red", "blue"])
    with pytest.raises(ValueError, match="2 values"):
        link["colour"]
    with pytest.raises(KeyError, match="Did you mean colour"):
        link["color"]


def test_architectural_elements_cannot_be_removed():
    agent = Agent()
    for owner, attribute in [(agent.state, "io"), (agent.state["io"], "input-link")]:
        with pytest.raises(CommandError):
            owner.remove(attribute)


def test_operator_cannot_be_added_to_state():
    with pytest.raises(CommandError, match="Propose the operator"):
        Agent().state.add("operator", {})


def test_object_of_another_agent_is_rejected():
    with pytest.raises(ValueError, match="another agent"):
        Agent().input_link.add("x", Agent().state)


def test_graph_stores_constants_as_node_data():
    agent = Agent()
    jug = agent.input_link.add("jug", {"volume": 3})
    graph = agent.graph()
    assert graph.has_edge("I2", repr(jug), key="jug")
    assert graph.nodes[repr(jug)] == {"volume": 3}


def test_deep_structure_is_added_printed_and_freed_without_recursion():
    agent = Agent()
    original_counts = agent.runtime.kernel.count_live_records()
    chain = {"end": "here"}
    for _ in range(5000):
        chain = {"next": chain}
    agent.input_link.add("chain", chain)
    assert "^end here" in agent.command("print --depth 6000 s1")
    agent.input_link.remove("chain")
    assert agent.runtime.kernel.count_live_records() == original_counts


def test_output_callback_reads_response_to_input():
    agent = Agent()
    agent.add_rules(
        """sp {echo (state <s> ^io <io>) (<io> ^input-link.heard <x> ^output-link <out>)
           --> (<out> ^say <x>)}"""
    )
    outputs = []
    agent.on_input(lambda: agent.input_link.add("heard", agent.statistics.decisions))
    agent.on_output(lambda: outputs.append(agent.output_link.all("say")))
    agent.run(3)
    assert outputs == [[0], [0, 1]]
