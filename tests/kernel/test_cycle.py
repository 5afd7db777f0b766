"""Phases, elaboration cycles and stop conditions."""

import pytest
from support.scripted_agent import (
    FIRST_SUBSTATE,
    TOP_STATE,
    ScriptedAgent,
    format_proposal,
    format_selected_test,
)

from cogarch import CogarchWarning, Stop, events


def test_decision_cycle_runs_five_phases_in_order():
    agent = ScriptedAgent()
    with agent.trace(events.PhaseBegan) as phases:
        agent.run(phases=6)
    expected = ["input", "propose", "decide", "apply", "output", "input"]
    assert [event.phase for event in phases] == expected


def test_one_decision_selects_operator_without_applying_it():
    agent = ScriptedAgent(format_proposal("a"), f"{format_selected_test('a')} --> (<s> ^done yes)")
    agent.run(1)
    assert agent.decision_log == ["a"] and "done" not in agent.state
    agent.run(phases=1)
    assert agent.state["done"] == "yes"


def test_rules_in_one_elaboration_cycle_match_same_working_memory():
    agent = ScriptedAgent(
        f"{TOP_STATE} (<s> -^b) --> (<s> ^a 1)", f"{TOP_STATE} (<s> -^a) --> (<s> ^b 1)"
    )
    agent.run(elaborations=2)
    assert "a" in agent.state and "b" in agent.state


def test_propose_phase_fires_no_o_supported_rule():
    agent = ScriptedAgent(
        f":o-support {TOP_STATE} --> (<s> ^persistent yes)", f"{TOP_STATE} --> (<s> ^derived yes)"
    )
    agent.run(1)
    assert "derived" in agent.state and "persistent" not in agent.state
    assert "persistent" in agent.run_cycles(1).state


def test_i_supported_rules_reach_quiescence_before_o_supported_rules_fire():
    agent = ScriptedAgent(
        format_proposal("a"),
        f"{format_selected_test('a')} --> (<s> ^first yes)",
        "(state <s> ^first yes) --> (<s> ^one yes)",
        "(state <s> ^one yes) --> (<s> ^two yes)",
        f"{format_selected_test('a')} (<s> ^first yes -^two) --> (<s> ^too-early yes)",
    ).run_cycles(1)
    assert "two" in agent.state and "too-early" not in agent.state


def test_substate_fires_in_same_elaboration_cycle_unless_it_modifies_active_state():
    agent = ScriptedAgent(
        f"{TOP_STATE} (<s> ^go 1) --> (write |top |) (<s> ^b 1)",
        f"{TOP_STATE} (<s> ^b 1) --> (write |top-again |)",
        f"{FIRST_SUBSTATE} (<top> ^go 1) --> (write |local |) (<s> ^l 1)",
        f"{FIRST_SUBSTATE} (<top> ^go 1) --> (write |result |) (<top> ^r 1)",
    ).run_cycles(1)
    agent.state.add("go", 1)
    assert agent.run_cycles(1).output_text == "top local top-again result "


def test_halt_takes_effect_after_current_elaboration_cycle():
    agent = ScriptedAgent(f"{TOP_STATE} --> (halt) (<s> ^a 1)", "(state <s> ^a 1) --> (<s> ^b 1)")
    assert agent.run().reason == Stop.HALTED
    assert "a" in agent.state and "b" not in agent.state
    assert agent.run(5)[:2] == (Stop.HALTED, 0)


def test_interrupt_takes_effect_after_current_phase_and_run_can_resume():
    agent = ScriptedAgent(
        f"{TOP_STATE} --> (interrupt) (<s> ^a 1)", "(state <s> ^a 1) --> (<s> ^b 1)"
    )
    assert agent.run()[:2] == (Stop.INTERRUPTED, 0)
    assert "b" in agent.state
    assert agent.run(2)[:2] == (Stop.LIMIT, 2)


def test_max_elaborations_terminates_phase_and_reports_looping_rules():
    agent = ScriptedAgent(
        f"toggle: {TOP_STATE} (<s> -^on) --> (<s> ^on yes)", f"stable: {TOP_STATE} --> (<s> ^a 1)"
    )
    expected_warning = "100 elaboration cycles. These rules kept firing: toggle\\."
    with pytest.warns(CogarchWarning, match=expected_warning):
        agent.run(1)
    assert agent.statistics.elaboration_cycles == 100


def test_agent_without_rules_halts_at_max_goal_depth():
    with pytest.warns(CogarchWarning, match="max-goal-depth"):
        assert ScriptedAgent().run()[:2] == (Stop.STUCK, 100)


def test_wait_snc_suppresses_state_no_change_substates():
    agent = ScriptedAgent("soar wait-snc on").run_cycles(200)
    assert len(agent.states) == 1 and agent.statistics.decisions == 200
