"""The timing and size of RL updates, and the rules that templates generate."""

import math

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

RL_SETTINGS = ("rl --set learning on", "rl --set learning-rate 0.5", "rl --set discount-rate 0.5")


def format_rl_rule(operator_name, initial_value, rule_name=None):
    return (
        f"{rule_name or operator_name}: {format_proposed_test(operator_name)} --> (<s> ^operator"
        f" <{operator_name}> = {initial_value})"
    )


def format_reward_rule(step, amount):
    return f"(state <s> ^step {step} ^reward-link <r>) --> (<r> ^reward.value {amount})"


def create_sequence_agent(operators, *lines):
    """Return an agent with `lines` that applies `operators` in order and then halts."""
    return ScriptedAgent(
        *RL_SETTINGS,
        f"{TOP_STATE} --> (<s> ^step 0)",
        *[
            format_proposal(name, f"{TOP_STATE} (<s> ^step {step})")
            for step, name in enumerate(operators)
        ],
        f"next: {TOP_STATE} (<s> ^operator <o> ^step <n>) --> (<s> ^step <n> - (+ <n> 1))",
        f"finish: {TOP_STATE} (<s> ^step {len(operators)}) --> (halt)",
        *lines,
    )


def run_and_get_values(agent, decision_count=50):
    agent.run(decision_count)
    return {name: pytest.approx(rule_value.value) for name, rule_value in agent.values().items()}


def test_rl_is_disabled_by_default():
    agent = create_sequence_agent(
        "ab",
        format_rl_rule("a", 1),
        format_rl_rule("b", 2),
        format_reward_rule(1, 8),
        "rl --set learning off",
    )
    assert run_and_get_values(agent) == {"a": 1, "b": 2}
    defaults = ScriptedAgent().settings
    names = ["learning", "learning-policy", "learning-rate", "discount-rate", "hrl-discount"]
    assert [defaults[f"rl {name}"] for name in names] == [False, "sarsa", 0.3, 0.9, False]


def test_rl_rule_has_single_literal_numeric_preference():
    agent = ScriptedAgent(
        format_rl_rule("a", 1),
        f"no-proposal: {TOP_STATE} (<s> ^favourite <o>) --> (<s> ^operator <o> = 1)",
        f"two-actions: {format_proposed_test('a')} --> (<s> ^operator <a> = 1 ^seen yes)",
        f"computed: {format_proposed_test('a')} (<s> ^x <x>) --> (<s> ^operator <a> = <x>)",
    )
    assert list(agent.values()) == ["a", "no-proposal"]


def test_update_occurs_at_next_selection_and_halt_is_terminal():
    agent = create_sequence_agent(
        "ab",
        format_rl_rule("a", 1),
        format_rl_rule("b", 2),
        format_reward_rule(1, 8),
        format_reward_rule(2, 4),
    )
    assert run_and_get_values(agent, 1) == {"a": 1, "b": 2}
    assert run_and_get_values(agent, 1) == {"a": 1 + 0.5 * (8 + 0.5 * 2 - 1), "b": 2}
    assert run_and_get_values(agent)["b"] == 2 + 0.5 * (4 - 2)
    assert [rule_value.updates for rule_value in agent.values().values()] == [1, 1]


def test_numeric_rewards_are_summed_at_every_selection():
    constant_reward_rule = (
        f"{TOP_STATE} (<s> ^reward-link <r>) --> (<r> ^reward.value 1 2.5 word ^reward.value 4)"
    )
    agent = create_sequence_agent(
        "ab", format_rl_rule("a", 0), format_rl_rule("b", 0), constant_reward_rule
    )
    assert run_and_get_values(agent) == {"a": 3.75, "b": 3.75}


def test_td_error_is_divided_among_contributing_rules():
    second_rule = f"again: {format_proposed_test('a')} (<s> ^io) --> (<s> ^operator <a> = 3)"
    agent = create_sequence_agent(
        "a", format_rl_rule("a", 1), second_rule, format_reward_rule(1, 12)
    )
    assert run_and_get_values(agent) == {"a": 3, "again": 5}


def test_non_rl_numeric_preference_counts_only_in_next_value():
    non_rl_rules = [
        f"{format_proposed_test(name)} --> (<s> ^operator <{name}> = 4 ^seen {name})"
        for name in "ab"
    ]
    agent = create_sequence_agent(
        "ab", format_rl_rule("a", 0), format_rl_rule("b", 0), *non_rl_rules
    )
    assert run_and_get_values(agent) == {"a": 0.5 * 0.5 * 4, "b": 0}


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("temporal-extension on", 0.5 * (1 + 0.5 * 2 + 0.25 * 16)),
        ("temporal-discount off", 0.5 * (1 + 2 + 0.5 * 16)),
        ("temporal-extension off", 0.5 * 1),
    ],
)
def test_operator_without_rl_rules_is_one_step_gap(setting, expected):
    rules = (
        format_rl_rule("a", 0),
        format_rl_rule("c", 16),
        format_reward_rule(1, 1),
        format_reward_rule(2, 2),
    )
    agent = create_sequence_agent("abc", *rules, f"rl --set {setting}")
    assert run_and_get_values(agent)["a"] == expected


@pytest.mark.parametrize(
    ("mode", "second_rate"), [("normal", 0.5), ("exp", 1 / 2), ("log", 1 / (math.log(2) + 1))]
)
def test_learning_rate_decays_with_update_count(mode, second_rate):
    agent = create_sequence_agent(
        "aa", format_rl_rule("a", 0), format_reward_rule(1, 8), f"rl --set decay-mode {mode}"
    )
    first_value = 4 if mode == "normal" else 8
    assert run_and_get_values(agent)["a"] == first_value - second_rate * first_value


def test_eligibility_trace_below_tolerance_is_dropped():
    rules = [format_rl_rule(name, 0) for name in "abc"] + [format_reward_rule(3, 8)]
    trace_settings = (
        "rl --set eligibility-trace-decay-rate 1",
        "rl --set eligibility-trace-tolerance 0.3",
    )
    agent = create_sequence_agent("abc", *rules, *trace_settings)
    assert run_and_get_values(agent) == {"a": 0, "b": 2, "c": 4}


def test_update_changes_rule_and_asserted_preference_without_refiring():
    agent = ScriptedAgent(
        *RL_SETTINGS,
        f"{TOP_STATE} (<s> ^reward-link <r>) --> (<s> ^step 0 ^move <o>) (<r> ^reward.value 8)",
        "(state <s> ^move <o> ^step < 5) --> (<s> ^operator <o> +)",
        "move-value: (state <s> ^move <o>) --> (<s> ^operator <o> = 0)",
        "(state <s> ^operator <o> ^step <n>) --> (<s> ^step <n> - (+ <n> 1))",
        format_proposal("other", f"{TOP_STATE} (<s> ^step 5)"),
        format_rl_rule("other", 0),
    )
    assert run_and_get_values(agent, 2)["move-value"] == 4
    assert "= 4.0" in agent.rule("move-value") and agent.firing_counts()["move-value"] == 1
    assert "= 4.0" in agent.command("preferences S1 operator")


def test_reset_performs_no_update_and_learning_resumes():
    agent = create_sequence_agent(
        "ab", format_rl_rule("a", 0), format_rl_rule("b", 0), format_reward_rule(1, 8)
    )
    agent.run_cycles(1).reset()
    assert agent.values()["a"] == (0, 0)
    assert run_and_get_values(agent)["a"] == 4


def create_subtask_agent(*lines):
    return ScriptedAgent(
        *RL_SETTINGS,
        format_proposal("task", f"{TOP_STATE} (<s> -^done)"),
        format_rl_rule("task", 0),
        format_proposal("step", f"{FIRST_SUBSTATE} (<top> ^operator.name task)"),
        format_rl_rule("step", 2),
        *lines,
    )


def test_substate_removal_updates_only_immediate_value_from_local_reward():
    agent = create_subtask_agent(
        f"{FIRST_SUBSTATE} (<s> ^reward-link <r>) --> (<r> ^reward.value 8)",
        f"{FIRST_SUBSTATE} {format_selected_test('step')} --> (<top> ^done yes)",
    )
    assert run_and_get_values(agent, 5) == {"task": 0, "step": 2 + 0.5 * 8}


def test_halt_updates_state_that_has_substate():
    agent = create_subtask_agent(
        f"{FIRST_SUBSTATE} {format_selected_test('step')} (<top> ^reward-link <r>) --> (<r>"
        " ^reward.value 8)",
        f"{FIRST_SUBSTATE} (<top> ^reward-link.reward) --> (halt)",
    )
    assert run_and_get_values(agent) == {"task": 4, "step": 1}


@pytest.mark.parametrize(("setting", "expected"), [("off", 0.5 * (8 + 8)), ("on", 0.5 * (8 + 4))])
def test_reward_is_collected_at_selections_in_any_state_but_not_at_impasses(setting, expected):
    agent = create_subtask_agent(
        f"rl --set hrl-discount {setting}",
        f"{TOP_STATE} (<s> ^reward-link <r>) --> (<r> ^reward.value 8)",
        f"{FIRST_SUBSTATE} {format_selected_test('step')} --> (<top> ^done yes)",
        f"{TOP_STATE} (<s> ^done) --> (halt)",
    )
    assert run_and_get_values(agent)["task"] == expected


TEMPLATE = """table: :template (state <s> ^operator <o> +) (<o> ^name <name>)
    --> (<s> ^operator <o> = 0)"""


def test_template_generates_rule_per_constant_set_before_decision():
    agent = create_sequence_agent("ab", TEMPLATE, format_reward_rule(1, 8))
    assert run_and_get_values(agent) == {"rl*table*1": 4, "rl*table*2": 0}
    assert "^name a" in agent.rule("rl*table*1")


def test_template_generates_no_duplicates_after_reset():
    agent = create_sequence_agent("abc", TEMPLATE, format_reward_rule(1, 8))
    agent.run_cycles(1).reset()
    assert run_and_get_values(agent) == {"rl*table*1": 4, "rl*table*2": 0, "rl*table*3": 0}
    assert agent.values()["rl*table*3"].updates == 1


def test_template_generates_rules_with_learning_disabled():
    agent = create_sequence_agent("ab", TEMPLATE, "rl --set learning off")
    assert len(run_and_get_values(agent)) == 2


def test_template_initial_value_comes_from_numeric_binding():
    agent = create_sequence_agent(
        "a",
        f"{TOP_STATE} --> (<s> ^guess 3 word)",
        ":template (state <s> ^guess <g> ^operator <o> +) --> (<s> ^operator <o> = <g>)",
    )
    assert list(run_and_get_values(agent, 1).values()) == [3]


def test_template_substitutes_constants_into_negations():
    template = "table: :template (state <s> ^step <n> -^skip <n> ^operator <o> +)"
    agent = create_sequence_agent("a", f"{template} --> (<s> ^operator <o> = 0)").run_cycles(1)
    assert "-^skip 0" in agent.rule("rl*table*1")


def test_overflowing_update_is_reported_and_skipped():
    agent = create_sequence_agent("a", format_rl_rule("a", 0), format_reward_rule(1, "1.0e308"))
    with pytest.warns(CogarchWarning, match="diverges"):
        assert run_and_get_values(agent) == {"a": 0}


def test_template_generates_no_rule_if_existing_rule_matches_operator():
    agent = Agent()
    agent.add_rules("""soar wait-snc on
    sp {offer (state <s> ^io.input-link.pair <p>) --> (<s> ^operator <o> +) (<o> ^pair <p>)}
    sp {value :template (state <s> ^operator <o> +) (<o> ^pair <p>) (<p> ^a <x> ^b <y>)
        --> (<s> ^operator <o> = 0)}""")
    agent.input_link.add("pair", {"a": {}, "b": {}})
    agent.run(1)
    agent.input_link.remove("pair")
    pair = agent.input_link.add("pair", {"a": {}})
    pair.add("b", pair["a"])
    agent.run(3)
    assert len(agent.values()) == 1
