"""O-support, i-support and reject preferences."""

import pytest
from support.scripted_agent import (
    TOP_STATE,
    ScriptedAgent,
    format_proposal,
    format_proposed_test,
    format_selected_test,
)

from cogarch import CogarchWarning

WHILE_ON = "(state <s> ^io.input-link.on)"
OPERATOR_SELECTED = format_selected_test("a")


def create_enabled_agent(*lines):
    """Return an agent with `lines` after one cycle.

    Operator `a` is proposed while input has ^on.
    """
    agent = ScriptedAgent("soar wait-snc on", format_proposal("a", WHILE_ON), *lines)
    agent.input_link.add("on", "yes")
    return agent.run_cycles(1)


def disable_input(agent):
    agent.input_link.remove("on")
    return agent.run_cycles(1)


@pytest.mark.parametrize(
    ("rule", "is_o_supported"),
    [
        (f"{WHILE_ON} --> (<s> ^made yes)", False),
        (f"{format_proposed_test('a')} --> (<s> ^made yes)", False),
        (f"{OPERATOR_SELECTED} --> (<s> ^made yes)", True),
        (f"{OPERATOR_SELECTED} --> (<s> ^made yes ^operator <o> >)", True),
        (f"{OPERATOR_SELECTED} --> (<s> ^made yes ^operator <new> + <)", False),
        (f":o-support {WHILE_ON} --> (<s> ^made yes)", True),
        (f":i-support {OPERATOR_SELECTED} --> (<s> ^made yes)", False),
    ],
)
def test_only_operator_application_is_o_supported_unless_declared(rule, is_o_supported):
    agent = create_enabled_agent(rule)
    assert "made" in agent.state
    assert ("made" in disable_input(agent).state) == is_o_supported


def test_rule_modifying_operator_and_state_warns_and_is_i_supported():
    with pytest.warns(CogarchWarning, match="mixed.*all of its actions get i-support"):
        agent = create_enabled_agent(
            f"mixed: {OPERATOR_SELECTED} --> (<s> ^made yes) (<o> ^noted yes)"
        )
    assert "made" not in disable_input(agent).state


def test_operator_augmentations_are_i_supported_and_nested_changes_o_supported():
    agent = create_enabled_agent(
        f"{TOP_STATE} --> (<s> ^thing <t>)",
        f"{OPERATOR_SELECTED} (<s> ^thing <t>) --> (<o> ^target <t>)",
        f"{OPERATOR_SELECTED} (<o> ^target <t>) --> (<t> ^made yes)",
    )
    assert "  yes + :O" in agent.command(f"preferences {agent.state['thing']} made")
    assert " :I" in agent.command(f"preferences {agent.state['operator']} target")


def test_match_goal_is_deepest_tested_state():
    agent = create_enabled_agent(
        "(state <s> ^superstate.operator.name a ^superstate.flag) --> (<s> ^made yes)",
    )
    agent.state.add("flag", 1)
    substate = agent.run_cycles(1).states[1]
    assert "made" in substate
    agent.state.remove("flag")
    assert "made" not in agent.run_cycles(1).states[1] and agent.states[1] == substate


def test_o_supported_reject_removes_i_supported_wme_once():
    agent = create_enabled_agent(
        f"{TOP_STATE} --> (<s> ^x 1)", f"{OPERATOR_SELECTED} --> (<s> ^x 1 -)"
    )
    assert "x" not in disable_input(agent).state
    assert agent.add_lines("(state <s> ^io) --> (<s> ^x 1)").run_cycles(1).state["x"] == 1


def test_rejecting_and_adding_same_value_preserves_wme():
    agent = ScriptedAgent(
        format_proposal("a"),
        f"{TOP_STATE} --> (<s> ^x 1)",
        f"{OPERATOR_SELECTED} --> (<s> ^x 1 - 1)",
    )
    agent.run(1)
    expected = agent.state.elements()
    assert agent.run_cycles(1).state.elements() == expected


def test_i_supported_reject_masks_value_until_retracted():
    agent = create_enabled_agent(f"{TOP_STATE} --> (<s> ^x 1)", f"{WHILE_ON} --> (<s> ^x 1 -)")
    assert "x" not in agent.state
    assert disable_input(agent).state["x"] == 1


def test_architectural_wmes_cannot_be_rejected():
    agent = create_enabled_agent(f"{OPERATOR_SELECTED} --> (<s> ^type state - ^superstate nil -)")
    assert (agent.state["type"], agent.state["superstate"]) == ("state", "nil")


def test_wme_exists_while_any_preference_supports_it():
    agent = create_enabled_agent(
        f"{WHILE_ON} --> (<s> ^x 1)", f"{TOP_STATE} (<s> -^stop) --> (<s> ^x 1)"
    )
    assert disable_input(agent).state["x"] == 1
    agent.state.add("stop", "yes")
    assert "x" not in agent.run_cycles(1).state


def test_recreating_tested_wme_creates_new_instantiation():
    agent = create_enabled_agent(f"{WHILE_ON} --> (write x)")
    agent.input_link.remove("on")
    agent.input_link.add("on", "yes")
    assert agent.run_cycles(1).output_text == "xx"


def test_negation_unblocked_before_retraction_creates_no_new_instantiation():
    agent = create_enabled_agent(f"{TOP_STATE} (<s> -^block) --> (write x)")
    agent.state.add("block", 1)
    agent.state.remove("block")
    assert agent.run_cycles(1).output_text == "x"


def test_unreachable_cycle_of_o_supported_wmes_is_collected():
    agent = create_enabled_agent(
        f"{OPERATOR_SELECTED} --> (<s> ^ring <x>) (<x> ^next <y>) (<y> ^next <x>)",
        ":o-support (state <s> ^ring <x> -^io.input-link.on) --> (<s> ^ring <x> -)",
    )
    assert [element.attribute for element in agent.elements()].count("next") == 2
    assert "next" not in [element.attribute for element in disable_input(agent).elements()]
