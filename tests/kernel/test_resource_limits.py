"""Limits that are too large to reach in a test, so each test presets the kernel's counter."""

import pytest
from support.scripted_agent import TOP_STATE, ScriptedAgent, format_proposal

from cogarch import Agent, CogarchWarning, Stop


def create_counter_agent(*lines):
    """Return an agent with `lines` that increments ^count in every decision cycle."""
    return ScriptedAgent(
        f"{TOP_STATE} --> (<s> ^count 0)",
        format_proposal("increment", f"{TOP_STATE} (<s> ^count <n>)"),
        "(state <s> ^operator.name increment ^count <n>) --> (<s> ^count <n> - (+ <n> 1))",
        *lines,
    )


def test_rules_that_never_reach_quiescence_halt_and_are_named():
    agent = create_counter_agent(f"toggle: {TOP_STATE} (<s> -^on) --> (<s> ^on yes)")
    # The remaining 1000 changes take several decision cycles.
    agent.runtime.kernel._decision_cycle.unsettled_change_count = 10_000_000 - 1000
    with pytest.warns(CogarchWarning):
        result = agent.run(50)
    assert result.reason is Stop.HALTED
    assert "did not reach quiescence" in result.errors[0] and "toggle" in result.errors[0]


def test_quiescence_resets_unsettled_change_count():
    agent = create_counter_agent()
    agent.runtime.kernel._decision_cycle.unsettled_change_count = 10_000_000 - 100
    assert agent.run(200).reason is Stop.LIMIT


def test_long_integers_count_toward_character_limit():
    agent = Agent()
    symbols = agent.runtime.kernel._symbols
    symbols.total_text_length = initial_character_count = 300_000_000 - 1500
    agent.input_link.add("n", 10**999)
    with pytest.raises(ValueError, match="long integers may have 300,000,000"):
        agent.input_link.add("n", 10**998)
    agent.reset()
    assert symbols.total_text_length == initial_character_count
