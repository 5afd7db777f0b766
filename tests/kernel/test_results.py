"""Results, justifications and goal dependency sets."""

import pytest
from support.scripted_agent import (
    FIRST_SUBSTATE,
    TOP_STATE,
    ScriptedAgent,
    format_proposal,
    format_selected_test,
)

from cogarch import Agent, events

UNTIL_DONE = f"{TOP_STATE} (<s> -^done)"


def add_state_values(agent, **values):
    for name, value in values.items():
        agent.state.add(name, value)
    return agent


def remove_substates(agent):
    """Retract the proposal of `task` in `agent`, which removes its substates."""
    return add_state_values(agent, done="yes").run_cycles(1)


def create_agent_with_substate(*lines, **values):
    return add_state_values(
        ScriptedAgent("soar wait-snc on", format_proposal("task", UNTIL_DONE), *lines), **values
    ).run_cycles(2)


def test_result_that_tests_superstate_operator_is_o_supported():
    agent = create_agent_with_substate(
        f"{FIRST_SUBSTATE} (<top> ^operator.name task ^a 1) --> (<top> ^r 1)", a=1
    )
    agent.state.remove("a")
    assert remove_substates(agent).state["r"] == 1


@pytest.mark.parametrize("flag", ["", ":o-support"])
def test_i_supported_result_outlives_substate_while_grounds_match(flag):
    agent = create_agent_with_substate(
        f"{FIRST_SUBSTATE} (<top> ^a 1) --> (<s> ^local 1)",
        f"{flag} {FIRST_SUBSTATE} (<s> ^local 1) --> (<top> ^r 1)",
        a=1,
    )
    assert remove_substates(agent).state["r"] == 1 and len(agent.states) == 1
    agent.state.remove("a")
    assert "r" not in agent.run_cycles(1).state


def test_justification_includes_negations_and_never_fires_again():
    agent = remove_substates(
        create_agent_with_substate(f"{FIRST_SUBSTATE} (<top> -^veto) --> (<top> ^r 1)")
    )
    assert "r" in agent.state
    assert "r" not in add_state_values(agent, veto=1).run_cycles(1).state
    agent.state.remove("veto")
    assert "r" not in agent.run_cycles(1).state


def test_result_without_grounds_is_retracted_with_substate():
    agent = create_agent_with_substate(
        "(state <s> ^impasse no-change ^superstate <up>) --> (<up> ^r 1)"
    )
    assert "r" in agent.state
    assert "r" not in remove_substates(agent).state


def test_result_is_justified_through_every_level():
    agent = create_agent_with_substate(
        format_proposal("inner", FIRST_SUBSTATE),
        f"{FIRST_SUBSTATE} (<top> ^a <a>) --> (<s> ^copy <a> ^top <top>)",
        "(state <s> ^superstate <up>) (<up> ^copy <a> ^top <top>) --> (<top> ^r <a>)",
        a=7,
    ).run_cycles(2)
    assert remove_substates(agent).state["r"] == 7
    agent.state.remove("a")
    assert "r" not in agent.run_cycles(1).state


def test_linked_local_structure_and_later_additions_become_results():
    agent = create_agent_with_substate(
        f"{FIRST_SUBSTATE} --> (<s> ^draft <d>) (<d> ^part.size 1)",
        f"{FIRST_SUBSTATE} (<s> ^draft <d>) --> (<top> ^r <d>)",
        f"{FIRST_SUBSTATE} (<top> ^r) (<s> ^draft.part <p>) --> (<p> ^later yes)",
    )
    assert remove_substates(agent).state["r"].to_dict() == {"part": {"size": 1, "later": "yes"}}


def test_object_reachable_only_from_substate_is_removed_with_it():
    agent = create_agent_with_substate(thing={"size": 1})
    shared_object = agent.state["thing"]
    agent.states[1].add("borrowed", shared_object)
    agent.state.remove("thing")
    assert shared_object["size"] == 1
    assert "size" not in [element.attribute for element in remove_substates(agent).elements()]


def test_link_to_substate_does_not_prevent_its_removal():
    agent = create_agent_with_substate(f"{FIRST_SUBSTATE} --> (<s> ^local 1)")
    agent.state.add("below", agent.states[1])
    assert "local" not in [element.attribute for element in remove_substates(agent).elements()]


def test_o_supported_reject_result_applies_once():
    agent = create_agent_with_substate(
        format_proposal("b", FIRST_SUBSTATE),
        f"{FIRST_SUBSTATE} {format_selected_test('b')} --> (<top> ^q 1 ^q 0 -)",
    )
    agent.run_cycles(1).add_lines(f"{TOP_STATE} --> (<s> ^q 0)").run_cycles(1)
    assert sorted(agent.state.all("q")) == [0, 1]


def create_agent_with_gds():
    """Return an agent whose substate has two o-supported WMEs, derived from ^a and from ^b."""
    return create_agent_with_substate(
        format_proposal("note", f"{FIRST_SUBSTATE} (<s> -^second)"),
        f"{FIRST_SUBSTATE} (<top> ^a <a> -^veto) --> (<s> ^copy <a>)",
        f"{format_selected_test('note')} (<s> ^copy <a>) --> (<s> ^first <a>)",
        f"{format_selected_test('note')} (<s> ^first ^superstate.b <b>) --> (<s> ^second <b>)",
        f"{FIRST_SUBSTATE} (<top> ^c <c>) --> (<s> ^derived <c>)",
        a=1,
        b=2,
        c=3,
    ).run_cycles(1)


@pytest.mark.parametrize("attribute", ["a", "b"])
def test_removing_gds_wme_removes_substate_immediately(attribute):
    agent = create_agent_with_gds()
    with agent.trace(events.StateRemoved) as removals:
        agent.state.remove(attribute)
    assert len(agent.states) == 1
    assert [removal.cause.attribute for removal in removals] == [attribute]


def test_gds_excludes_negations_and_grounds_of_i_supported_wmes():
    agent = create_agent_with_gds()
    substate = agent.states[1]
    agent.state.remove("c")
    add_state_values(agent, veto=1).run_cycles(1)
    assert agent.states[1] == substate and substate["first"] == 1
    assert "derived" not in substate and "copy" not in substate


LONG_TASK = """
soar wait-snc on
sp {task (state <s> ^superstate nil -^answer) --> (<s> ^operator <o> +) (<o> ^name task)}
sp {begin :o-support (state <s> ^superstate <u>) (<u> ^start <n> -^veto) --> (<s> ^n <n>)}
sp {count (state <s> ^n {<n> < 600}) --> (<s> ^operator <o> +)}
sp {apply (state <s> ^operator <o> ^n <n>) --> (<s> ^n <n> - (+ <n> 1))}
sp {done (state <s> ^n 600 ^superstate <u>) (<u> ^asked) --> (<u> ^answer 600)}
"""


def run_long_task(decision_count):
    agent = Agent()
    agent.add_rules(LONG_TASK)
    agent.state.add("start", 0)
    agent.state.add("asked", "yes")
    agent.run(decision_count)
    return agent


def test_long_lived_substate_retains_few_instantiations():
    instantiation_count = run_long_task(590).runtime.kernel.count_live_records()["instantiations"]
    assert instantiation_count < 100


@pytest.mark.parametrize("command", ["wm remove s1 ^start", "wm add s1 ^veto yes"])
def test_result_depends_on_grounds_of_compressed_chain(command):
    agent = run_long_task(610)
    assert agent.state["answer"] == 600
    agent.command(command)
    agent.run(1)
    assert "answer" not in agent.state


def test_gds_removes_substate_after_goal_number_wraps():
    agent = run_long_task(0)
    agent.runtime.kernel._goal_stack.last_goal_number = 2**31 - 1
    agent.run(5)
    agent.state.remove("start")
    assert len(agent.states) == 1
