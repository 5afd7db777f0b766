"""Chunk conditions and actions, the limits on chunking, and chunk origins."""

import warnings

import pytest
from support.scripted_agent import (
    FIRST_SUBSTATE,
    TOP_STATE,
    ScriptedAgent,
    format_proposal,
    format_proposed_test,
    format_selected_test,
)

from cogarch import Agent, CogarchWarning
from cogarch.kernel.backend import COMPILED

SUBSTATE = "(state <s> ^superstate <top> ^impasse)"
COPY_RULE = f"copy: {SUBSTATE} (<top> ^a <x>) --> (<s> ^local <x>)"
RESULT_RULE = f"return: {SUBSTATE} (<s> ^local <x>) --> (<top> ^r <x>)"


def train_agent(state_values, *lines, cycle_count=1):
    """Return an agent with `lines` and `state_values`, after `cycle_count` chunking cycles."""
    agent = ScriptedAgent("chunk always", *lines)
    for name, values in state_values.items():
        agent.state.add(name, values)
    return agent.run_cycles(cycle_count)


def apply_chunks(agent, **state_values):
    """Run the printed chunks of `agent` in a new agent with `state_values`. Return its ^r."""
    test_agent = Agent()
    test_agent.add_rules("\n".join(map(agent.rule, agent.chunks)))
    for name, values in state_values.items():
        test_agent.state.add(name, values)
    test_agent.run(1)
    return sorted(test_agent.state.all("r"))


def test_copied_value_is_variablized():
    assert apply_chunks(train_agent({"a": 1}, COPY_RULE, RESULT_RULE), a="other") == ["other"]


def test_coincidentally_equal_values_get_distinct_variables():
    agent = train_agent(
        {"a": 1, "b": 1}, COPY_RULE, f"{SUBSTATE} (<s> ^local <x>) (<top> ^b) --> (<top> ^r <x>)"
    )
    assert apply_chunks(agent, a=2, b=3) == [2]


def test_values_tested_for_equality_share_variable():
    agent = train_agent(
        {"a": 1, "b": 1}, COPY_RULE, f"{SUBSTATE} (<s> ^local <x>) (<top> ^b <x>) --> (<top> ^r 0)"
    )
    assert (apply_chunks(agent, a=2, b=2), apply_chunks(agent, a=2, b=3)) == ([0], [])


def test_function_call_in_result_is_preserved():
    agent = train_agent(
        {"a": 1}, COPY_RULE, f"{SUBSTATE} (<s> ^local <x>) --> (<top> ^r (* <x> 2))"
    )
    assert apply_chunks(agent, a=21) == [42]


@pytest.mark.parametrize(
    ("constraint", "matching_value"), [("< 5", 4), ("<> 9", 7), ("<< 1 2 >>", 2)]
)
def test_constraint_on_local_copy_transfers_to_ground(constraint, matching_value):
    agent = train_agent(
        {"a": 1}, COPY_RULE, f"{SUBSTATE} (<s> ^local {{<x> {constraint}}}) --> (<top> ^r <x>)"
    )
    assert apply_chunks(agent, a=matching_value) == [matching_value]
    assert apply_chunks(agent, a=9) == []


def test_superstate_negation_is_preserved():
    agent = train_agent(
        {"a": 1}, COPY_RULE, f"{SUBSTATE} (<s> ^local <x>) (<top> ^a -^b <x>) --> (<top> ^r <x>)"
    )
    assert (apply_chunks(agent, a=2, b=1), apply_chunks(agent, a=2, b=2)) == ([2], [])


def test_negation_on_literalized_variable_is_dropped():
    copy_rule = f"{SUBSTATE} (<top> ^a <x>) (<x> -^name) --> (<s> ^local <x>)"
    agent = train_agent({"a": "word"}, copy_rule, f"{SUBSTATE} (<s> ^local word) --> (<top> ^r 0)")
    assert apply_chunks(agent, a="word") == [0]


def test_local_negation_is_dropped_or_prevents_chunk_if_disallowed():
    rules = COPY_RULE, f"{SUBSTATE} (<s> ^local <x> -^doubt) --> (<top> ^r <x>)"
    assert apply_chunks(train_agent({"a": 1}, *rules), a=2, doubt="yes") == [2]
    agent = train_agent({"a": 1}, *rules, "chunk allow-local-negations off")
    assert agent.chunks == [] and agent.state["r"] == 1


def test_quiescence_test_in_backtrace_prevents_chunk():
    agent = train_agent(
        {"a": 1}, f"{SUBSTATE} (<s> ^quiescence t) (<top> ^a <x>) --> (<s> ^local <x>)", RESULT_RULE
    )
    assert agent.chunks == [] and agent.state["r"] == 1


def test_unconnected_condition_is_repaired_with_path_from_state():
    agent = ScriptedAgent(
        "chunk always", f"{SUBSTATE} (<s> ^thing.size <x>) --> (<top> ^r <x>)"
    ).run_cycles(1)
    nested_object = agent.state.add("container", {}).add("contents", {"size": 1})
    agent.states[1].add("thing", nested_object)
    assert apply_chunks(agent.run_cycles(1), container={"contents": {"size": 2}}) == [2]


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ([], [2, 4]),
        (["chunk automatically-create-singletons off"], [2, 3, 4]),
        (["chunk automatically-create-singletons off", "chunk singleton state a constant"], [2, 4]),
    ],
)
def test_conditions_on_singleton_wme_are_merged(commands, expected):
    sum_rule = f"{SUBSTATE} (<s> ^local <x>) (<top> ^a <y>) --> (<top> ^r (+ <x> <y>))"
    assert apply_chunks(train_agent({"a": 1}, COPY_RULE, sum_rule, *commands), a=[1, 2]) == expected


@pytest.mark.parametrize(
    ("preference", "setting", "is_traced"),
    [
        ("<a> >", "on", True),
        ("<a> > <b>", "on", True),
        ("<b> <", "on", True),
        ("<b> -", "on", True),
        ("<a> >", "off", False),
        ("<b> -", "off", False),
        ("<b> ~", "off", True),
    ],
)
def test_chunk_includes_operator_selection_knowledge(preference, setting, is_traced):
    agent = train_agent(
        {"reason": 1},
        f"chunk add-osk {setting}",
        format_proposal("a", FIRST_SUBSTATE),
        format_proposal("b", FIRST_SUBSTATE),
        f"{format_proposed_test('a', 'b')} (<s> ^superstate.reason 1) --> (<s> ^operator"
        f" {preference})",
        f"{FIRST_SUBSTATE} {format_selected_test('a')} --> (<top> ^r 0)",
        cycle_count=2,
    )
    assert (apply_chunks(agent, reason=1), apply_chunks(agent)) == ([0], [] if is_traced else [0])


def test_chunk_is_refracted_and_not_learned_twice():
    agent = train_agent({"a": 1}, COPY_RULE, RESULT_RULE)
    [chunk] = agent.chunks
    assert agent.firing_counts()[chunk] == 0
    agent.state.add("a", 2)
    assert agent.run_cycles(1).chunks == [chunk] and agent.firing_counts()[chunk] == 1


THREE_LEVELS = (
    f"{FIRST_SUBSTATE} (<top> ^a <x>) --> (<s> ^b <x>)",
    "inner: (state <s> ^superstate <up>) (<up> ^b <x>) --> (<up> ^c <x>)",
    f"outer: {FIRST_SUBSTATE} (<s> ^c <x>) --> (<top> ^r <x>)",
)


def list_source_rules(agent):
    return [agent.origin(chunk).firings[0].rule for chunk in agent.chunks]


def test_every_level_learns_unless_bottom_only():
    agent = train_agent({"a": 1}, *THREE_LEVELS, cycle_count=2)
    assert list_source_rules(agent) == ["inner", "outer"] and apply_chunks(agent, a=2) == [2]
    agent = train_agent({"a": 1}, *THREE_LEVELS, "chunk bottom-only on", cycle_count=2)
    assert list_source_rules(agent) == ["inner"] and agent.state["r"] == 1


@pytest.mark.parametrize(
    ("mode", "function_name", "expected_sources"),
    [
        ("never", "force-learn", []),
        ("always", "dont-learn", ["inner", "outer"]),
        ("only", "force-learn", ["outer"]),
        ("except", "dont-learn", ["inner"]),
    ],
)
def test_chunk_mode_determines_which_states_learn(mode, function_name, expected_sources):
    agent = train_agent(
        {"a": 1},
        *THREE_LEVELS,
        f"chunk {mode}",
        f"{FIRST_SUBSTATE} --> ({function_name} <s>)",
        cycle_count=2,
    )
    assert list_source_rules(agent) == expected_sources and agent.state["r"] == 1


def test_results_beyond_max_chunks_get_only_justifications():
    rules = [f"{SUBSTATE} (<top> ^a) --> (<top> ^r {number})" for number in range(5)]
    with pytest.warns(CogarchWarning, match="max-chunks"):
        agent = train_agent({"a": 1}, *rules, "chunk max-chunks 2")
    assert len(agent.chunks) == 2 and sorted(agent.state.all("r")) == [0, 1, 2, 3, 4]


def test_max_dupes_stops_chunk_attempts_without_losing_results():
    agent = train_agent({"a": list(range(9))}, COPY_RULE, RESULT_RULE, "chunk max-dupes 2")
    assert len(agent.chunks) == 1 and sorted(agent.state.all("r")) == list(range(9))
    assert "Duplicates ignored: 2" in agent.command("chunk stats")


def test_chunk_interrupt_and_numbered_naming_style():
    agent = ScriptedAgent(
        "chunk always", "chunk interrupt on", "chunk naming-style numbered", COPY_RULE, RESULT_RULE
    )
    assert agent.add_lines(f"{TOP_STATE} --> (<s> ^a 1)").run(9)[:2] == ("interrupted", 1)
    assert agent.chunks == ["chunk-1"]


def test_origin_lists_backtraced_firings():
    agent = train_agent(
        {"a": 1, "b": 1}, COPY_RULE, RESULT_RULE, f"aside: {SUBSTATE} (<top> ^b) --> (<s> ^other 1)"
    )
    assert agent.chunks == ["chunk*return*t1-1"]
    assert agent.origin(agent.chunks[0]) == ((("return", 1), ("copy", 1)), (), ((), ()))


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ([f"source: {SUBSTATE} (<s> ^local 1) --> (<top> ^r 0)"], "tests for it"),
        ([f"source: {SUBSTATE} (<s> ^local $ <x>) --> (<top> ^r 0)"], "marks it with $"),
        (
            [
                f"source: {SUBSTATE} --> (<s> ^target 1)",
                f"{SUBSTATE} (<s> ^local <x> ^target <x>) --> (<top> ^r 0)",
            ],
            "wrote it as a constant",
        ),
        (
            [
                f"source: {SUBSTATE} (<s> ^local <x>) --> (<s> ^next (+ <x> 1))",
                f"{SUBSTATE} (<s> ^next > 0) --> (<top> ^r 0)",
            ],
            "computed with it",
        ),
    ],
)
def test_origin_reports_literalized_constants_with_reasons(rules, reason):
    agent = train_agent({"a": 1}, COPY_RULE, *rules)
    assert (apply_chunks(agent, a=1), apply_chunks(agent, a=2)) == ([0], [])
    [constant] = agent.origin(agent.chunks[0]).constants
    assert constant[:3] == ("a", 1, "source") and constant.reason.startswith(reason)


@pytest.mark.skipif(not COMPILED, reason="too slow in the uncompiled kernel")
@pytest.mark.parametrize(("target", "expected_chunk_count"), [(50, 1), (10_500, 0)])
def test_oversized_chunk_is_not_learned_and_result_persists(target, expected_chunk_count):
    agent = Agent()
    agent.add_rules("""chunk always
    sp {begin :o-support (state <s> ^superstate.superstate nil) --> (<s> ^n 0)}
    sp {count (state <s> ^superstate.target <t> ^n {<n> < <t>}) --> (<s> ^operator <o> +)}
    sp {apply (state <s> ^operator <o> ^n <n>) --> (<s> ^n <n> - (+ <n> 1))}
    sp {done (state <s> ^superstate <u> ^n >= <t>) (<u> ^target <t>) --> (<u> ^done yes)}
    """)
    agent.state.add("target", target)
    with warnings.catch_warnings(record=True, action="always") as caught_warnings:
        agent.run(target + 2)
    assert (len(agent.chunks), agent.state["done"]) == (expected_chunk_count, "yes")
    assert len(caught_warnings) == 1 - expected_chunk_count
    assert all("over 10,000 tests" in str(warning.message) for warning in caught_warnings)


def test_max_chunks_applies_to_each_episode():
    agent = ScriptedAgent(
        "chunk always", "chunk max-chunks 1", f"{SUBSTATE} (<top> ^a $ <x>) --> (<top> ^r <x>)"
    )
    for episode in range(3):
        agent.reset()
        agent.state.add("a", episode)
        agent.run_cycles(1)
    assert len(agent.chunks) == 3


def test_new_result_beyond_max_dupes_outlasts_its_substate():
    agent = train_agent(
        {"a": [1, 2, 3], "b": 0},
        "chunk max-dupes 1",
        COPY_RULE,
        f"{SUBSTATE} (<top> ^b <x>) --> (<s> ^pending <x>)",
        f"{SUBSTATE} (<s> ^pending <x>) --> (<s> ^local <x>)",
        RESULT_RULE,
        "(state <s> ^superstate nil ^r 0) --> (<s> ^operator <o> +)",
    )
    agent.add_lines("(state <s> ^superstate nil ^r 1) --> (<s> ^operator <o> + !)").run_cycles(1)
    assert sorted(agent.state.all("r")) == [0, 1, 2, 3]
