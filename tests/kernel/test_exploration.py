"""Selection among indifferent operators."""

import math
from collections import Counter

import pytest
from support.scripted_agent import TOP_STATE, ScriptedAgent, format_proposal, format_proposed_test

SAMPLE_COUNT = 600
EACH_STEP = f"{TOP_STATE} (<s> ^step <n>)"


def run_selections(values, *commands, sample_count=SAMPLE_COUNT, seed=0):
    """Return an agent after `sample_count` selections among operators with the numeric `values`."""
    agent = ScriptedAgent(
        f"{TOP_STATE} --> (<s> ^step 0)",
        *[
            format_proposal(name, EACH_STEP, f"+ = {value}")
            for name, value in zip("abc", values, strict=False)
        ],
        "(state <s> ^operator <o> ^step <n>) --> (<s> ^step <n> - (+ <n> 1))",
        *commands,
        seed=seed,
    )
    return agent.run_cycles(sample_count)


def format_policy_commands(*options):
    return [f"decide indifferent-selection --{option}" for option in options]


def assert_selection_frequencies(agent, weights):
    """Assert that the selection counts of `agent` are within 4 standard deviations of `weights`."""
    counts = Counter(agent.decision_log)
    for name, weight in zip("abc", weights, strict=False):
        probability = weight / sum(weights)
        standard_deviation = math.sqrt(SAMPLE_COUNT * probability * (1 - probability))
        assert abs(counts[name] - SAMPLE_COUNT * probability) <= 4 * standard_deviation


@pytest.mark.parametrize(
    ("values", "options", "weights"),
    [
        ((1, 3, -5), (), (1, 3, 0)),
        ((0, -1, -2), (), (1, 1, 1)),
        ((1, 2, 0), ("epsilon-greedy", "epsilon 0.3"), (1, 8, 1)),
        ((2, 2, 0), ("epsilon-greedy", "epsilon 0"), (1, 1, 0)),
        ((0, 2, 4), ("boltzmann", "temperature 2"), (1, math.e, math.e**2)),
        ((5000, 5002, 0), ("boltzmann", "temperature 2"), (1, math.e, 0)),
    ],
)
def test_policy_selects_with_expected_frequencies(values, options, weights):
    assert_selection_frequencies(run_selections(values, *format_policy_commands(*options)), weights)


def test_first_and_last_policies_ignore_values():
    first, last = (
        run_selections((1, 9, 1), *format_policy_commands(policy), sample_count=9).decision_log
        for policy in ("first", "last")
    )
    assert len(set(first)) == len(set(last)) == 1 and {first[0], last[0]} == {"a", "c"}


@pytest.mark.parametrize(("mode", "expected_operator"), [("sum", "a"), ("avg", "b")])
def test_numeric_preferences_count_once_per_instantiation(mode, expected_operator):
    agent = run_selections(
        (2, 5),
        f"{TOP_STATE} --> (<s> ^bonus x y)",
        f"{format_proposed_test('a')} (<s> ^bonus) --> (<s> ^operator <a> = 2)",
        f"decide numeric-indifferent-mode --{mode}",
        *format_policy_commands("epsilon-greedy", "epsilon 0"),
        sample_count=3,
    )
    assert agent.decision_log == [expected_operator] * 3


@pytest.mark.parametrize(
    ("parameter", "reduction_policy", "rate", "expected"),
    [
        ("epsilon", "exponential", 0.5, 0.1 / 16),
        ("epsilon", "linear", 0.01, 0.06),
        ("epsilon", "linear", 0.04, 0),
        ("temperature", "exponential", 0.5, 25 / 16),
    ],
)
def test_auto_reduce_decays_parameter_each_decision(parameter, reduction_policy, rate, expected):
    commands = format_policy_commands(
        f"reduction-policy {parameter} {reduction_policy}",
        f"reduction-rate {parameter} {reduction_policy} {rate}",
    )
    setting_name = f"decide {parameter}"
    assert (
        run_selections((1, 1), *commands, sample_count=4).settings[setting_name]
        == ScriptedAgent().settings[setting_name]
    )
    reduced_agent = run_selections(
        (1, 1), *commands, *format_policy_commands("auto-reduce on"), sample_count=4
    )
    assert reduced_agent.settings[setting_name] == pytest.approx(expected)


def test_seed_determines_selections_independently_of_other_agents():
    expected = run_selections((1, 1, 1), sample_count=40).decision_log
    same_seed_agent, other_seed_agent = (
        run_selections((1, 1, 1), sample_count=0),
        run_selections((1, 1, 1), sample_count=0, seed=1),
    )
    for _ in range(40):
        same_seed_agent.run_cycles(1), other_seed_agent.run_cycles(1)
    assert same_seed_agent.decision_log == expected != other_seed_agent.decision_log
