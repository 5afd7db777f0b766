"""Intentional differences from Soar, in cases where Soar gives a wrong result or loses data.

Differences in goal dependency sets, learning and random numbers are tested with those features.
"""

import pytest
from support.scripted_agent import TOP_STATE, ScriptedAgent

from cogarch import Agent, CogarchWarning, LoadError


def capture_write_output(augmentations, conditions, write_arguments="x"):
    """Return the output of a rule with `conditions`, on a top state with `augmentations`."""
    agent = ScriptedAgent(
        f"{TOP_STATE} --> (<s> {augmentations})",
        f"{TOP_STATE} {conditions} --> (write {write_arguments})",
    )
    return agent.run_cycles(1).output_text


def evaluate_expression(expression):
    return ScriptedAgent(f"{TOP_STATE} --> (<s> ^value {expression})").run_cycles(1).state["value"]


def test_comparison_with_unbound_variable_raises_load_error():
    with pytest.raises(LoadError, match="<limit>"):
        ScriptedAgent("(state <s> ^size < <limit>) --> (write x)")


def test_conjunctive_test_enforces_every_conjunct():
    assert capture_write_output("^colour green red", "(<s> ^colour {green <c>})", "<c>") == "green"
    assert capture_write_output("^a 1 2 ^b 2 3", "(<s> ^a {<x> <y>} ^b <y>)", "<x>") == "2"


def test_double_negation_matches_once():
    assert capture_write_output("^a 1 2 3", "-{-(<s> ^a <any>)}") == "x"
    assert capture_write_output("^a 1 2 3", "-(<s> -^a <any>)") == "x"
    assert capture_write_output("^b 1", "-(<s> -^a <any>)") == ""


@pytest.mark.parametrize("conditions", ["(<s> -^b <x> ^a <x>)", "-{(<s> ^b <x>)} (<s> ^a <x>)"])
def test_negation_may_precede_its_variable_bindings(conditions):
    assert capture_write_output("^a 1 2 ^b 1", conditions, "<x>") == "2"


def test_integers_are_exact_up_to_digit_limit():
    assert evaluate_expression(f"(* {2**62} 4)") == 2**64
    rule = f"{TOP_STATE} --> (<s> ^value (* {10**3000} {10**3000}))"
    with pytest.warns(CogarchWarning, match="digits"):
        agent = ScriptedAgent(rule).run_cycles(1)
    assert "value" not in agent.state


def test_constants_are_parsed_without_loss():
    assert [evaluate_expression(text) for text in ("1e-3", "v0", "café")] == [0.001, "v0", "café"]


def test_integer_float_and_string_are_distinct_symbols():
    assert capture_write_output("^a 1 1.0 |1|", "(<s> ^a <any>)") == "xxx"
    assert capture_write_output("^a 1.0 |1|", "(<s> ^a 1)") == ""
    assert capture_write_output("^a 1.0", "(<s> ^a {>= 1 <= 1})") == "x"


@pytest.mark.parametrize("relation", ["<", ">", "<=", ">="])
def test_order_comparison_of_string_and_number_is_false(relation):
    assert capture_write_output("^a word", f"(<s> ^a {relation} 5)") == ""


def test_print_round_trips_floats_and_write_uses_six_decimals():
    rule_text = ScriptedAgent(f"tiny: {TOP_STATE} --> (<s> ^value 1.2345678912e-9)").command(
        "print tiny"
    )
    agent = ScriptedAgent()
    agent.add_rules(rule_text)
    assert agent.run_cycles(1).state["value"] == 1.2345678912e-9
    assert capture_write_output("^a 0.5", "(<s> ^a <a>)", "<a>") == "0.500000"


def test_round_off_supports_fractional_step():
    values = [evaluate_expression(f"(round-off {number} 0.25)") for number in (0.3, 0.4, -1.7)]
    assert values == [0.25, 0.5, -1.75]


def test_failed_action_reports_rule_and_line_and_other_actions_execute(tmp_path):
    path = tmp_path / "root.soar"
    path.write_text(f"sp {{take-root {TOP_STATE} -->\n(<s> ^good 1)\n(<s> ^bad (sqrt -1))}}")
    agent = Agent(path)
    with pytest.warns(CogarchWarning, match="take-root"):
        [error] = agent.run(1).errors
    assert "root.soar:3" in error
    assert "good" in agent.state and "bad" not in agent.state


def test_unregistered_function_raises_load_error_with_suggestion():
    rule = f"sp {{greet {TOP_STATE} --> (writ hello)}}"
    with pytest.raises(LoadError, match="Did you mean write"):
        Agent().add_rules(rule)
    received_arguments = []
    agent = Agent(functions={"writ": received_arguments.append})
    agent.add_rules(rule)
    agent.run(1)
    assert received_arguments == ["hello"]


def test_invalid_source_reports_all_errors_and_loads_nothing():
    agent = ScriptedAgent()
    with pytest.raises(LoadError) as exception_info:
        agent.add_lines(
            "chunk always", f"{TOP_STATE} --> (<s> ^a 1)", "(state <s> a) -->", "(<s> ^b 1 -->"
        )
    assert [problem.place.line for problem in exception_info.value.problems] == [3, 4]
    assert agent.rules == [] and agent.settings["chunk mode"] == "never"


def test_saved_agent_preserves_settings_and_update_counts(tmp_path):
    agent = Agent("corridor", seed=0, output=len)
    agent.run(100)
    agent.save(tmp_path / "walker")
    loaded_agent = Agent.load(tmp_path / "walker")
    assert dict(loaded_agent.settings) == dict(agent.settings) != dict(Agent().settings)
    assert loaded_agent.values() == agent.values()
    assert any(value.updates for value in loaded_agent.values().values())
