"""Preference semantics, operator retraction and impasses."""

from collections import Counter

import pytest
from support.scripted_agent import (
    TOP_STATE,
    ScriptedAgent,
    format_proposal,
    format_proposed_test,
    format_selected_test,
)

TIE, CONFLICT = "operator tie", "operator conflict"
CONSTRAINT_FAILURE, STATE_NO_CHANGE = "operator constraint-failure", "state no-change"


def create_agent_with_preferences(preferences, *extra_lines):
    """Return an agent that proposes a, b and c, with `preferences` such as "<a> > <b>, <c> -"."""
    actions = " ".join(
        f"(<s> ^operator {preference})" for preference in preferences.split(", ") if preference
    )
    return ScriptedAgent(
        *map(format_proposal, "abc"), f"{format_proposed_test(*'abc')} --> {actions}", *extra_lines
    )


def join_operator_names(operators):
    return "".join(sorted(operator["name"] for operator in operators))


@pytest.mark.parametrize(
    ("preferences", "expected_decision", "expected_items"),
    [
        ("", TIE, "abc"),
        ("<a> -", TIE, "bc"),
        ("<a> -, <b> ~", "c", ""),
        ("<a> -, <b> -, <c> ~", STATE_NO_CHANGE, ""),
        ("<a> !, <b> >", "a", ""),
        ("<a> !, <a> -", "a", ""),
        ("<a> !, <b> !", CONSTRAINT_FAILURE, "ab"),
        ("<a> !, <a> ~", CONSTRAINT_FAILURE, "a"),
        ("<a> > <b>, <c> < <b>", "a", ""),
        ("<a> > <b>", TIE, "ac"),
        ("<a> > <b>, <b> > <a>", "c", ""),
        ("<a> > <b>, <b> > <a>, <c> -", CONFLICT, "ab"),
        ("<a> > <b>, <b> > <c>, <c> > <a>", CONFLICT, "abc"),
        ("<a> > <b>, <a> -, <c> -", "b", ""),
        ("<a> >", "a", ""),
        ("<a> >, <b> >", TIE, "ab"),
        ("<a> >, <b> > <a>, <c> <", "b", ""),
        ("<a> >, <a> <", "a", ""),
        ("<a> <, <b> <", "c", ""),
        ("<a> <, <b> <, <c> <", TIE, "abc"),
        ("<a> =, <b> =", TIE, "abc"),
        ("<a> = <b>, <a> = <c>", TIE, "abc"),
        ("<a> = 9, <b> = 1", TIE, "abc"),
        ("<a> = 9, <b> >", "b", ""),
    ],
)
def test_preferences_determine_operator_or_impasse(preferences, expected_decision, expected_items):
    agent = create_agent_with_preferences(preferences).run_cycles(1)
    assert agent.decision_log == [expected_decision]
    assert join_operator_names(agent.states[-1].all("item")) == expected_items


@pytest.mark.parametrize(
    "preferences",
    ["<a> =, <b> =, <c> =", "<a> = <b>, <c> = <b>, <a> = <c>", "<a> = 0, <b> =, <c> = -1"],
)
def test_every_indifferent_operator_can_be_selected(preferences):
    agent = create_agent_with_preferences(preferences)
    for _ in range(40):
        agent.run_cycles(1).reset()
    assert Counter(agent.decision_log).keys() == set("abc")


def test_require_preference_needs_no_acceptable_preference():
    agent = ScriptedAgent(
        format_proposal("a", preferences="!"), f"{format_proposed_test('a')} --> (write offered)"
    ).run_cycles(1)
    assert (agent.decision_log, agent.output_text) == (["a"], "offered")


def test_operator_that_remains_selected_causes_operator_no_change():
    agent = ScriptedAgent(format_proposal("a")).run_cycles(3)
    assert agent.decision_log == ["a", "operator no-change", STATE_NO_CHANGE]


def test_proposal_retraction_deselects_operator_and_elaboration_continues():
    agent = ScriptedAgent(
        format_proposal("a", f"{TOP_STATE} (<s> -^one)"),
        f"{format_selected_test('a')} --> (<s> ^one yes)",
        f"{format_selected_test('a')} (<s> ^one yes) --> (<s> ^too-late yes)",
        "(state <s> ^one yes) --> (<s> ^two yes)",
        "(state <s> ^two yes) --> (<s> ^three yes)",
    ).run_cycles(1)
    assert "three" in agent.state
    assert "operator" not in agent.state and "too-late" not in agent.state


@pytest.mark.parametrize(
    ("other_preferences", "remains_selected"), [("+ = 9", True), ("+", False), ("+ >", False)]
)
def test_operator_remains_selected_only_while_consistent_with_preferences(
    other_preferences, remains_selected
):
    agent = ScriptedAgent(
        format_proposal("a", preferences="+ = 1"),
        f"{format_selected_test('a')} --> (<s> ^begun yes)",
        format_proposal("b", f"{TOP_STATE} (<s> ^begun yes)", other_preferences),
    ).run_cycles(1)
    assert ("operator" in agent.state) == remains_selected


def test_decision_changes_only_highest_changed_state():
    agent = ScriptedAgent().run_cycles(3)
    agent.add_lines(
        format_proposal("high"), format_proposal("low", "(state <s> ^impasse)")
    ).run_cycles(1)
    assert agent.decision_log[3:] == ["high"] and len(agent.states) == 1


def test_tie_substate_persists_when_items_change():
    agent = create_agent_with_preferences("").run_cycles(1)
    substate = agent.states[1]
    agent.add_lines(f"{format_proposed_test('a')} --> (<s> ^operator <a> -)").run_cycles(1)
    assert agent.states[1] == substate and agent.decision_log == [TIE, STATE_NO_CHANGE]
    assert (join_operator_names(substate.all("item")), substate["item-count"]) == ("bc", 2)


@pytest.mark.parametrize(
    ("preferences", "expected_choices", "expected_counts"),
    [
        ("<a> = 1", "multiple", (3, 2)),
        ("<a> > <b>, <b> > <a>, <c> -", "multiple", (2, 2)),
        ("<a> !, <b> !", "none", (2, 2)),
        ("<a> -, <b> -, <c> -", "none", (None, None)),
    ],
)
def test_substate_has_impasse_augmentations(preferences, expected_choices, expected_counts):
    agent = create_agent_with_preferences(preferences).run_cycles(1)
    top, substate = agent.states
    assert (substate["type"], substate["superstate"], substate["quiescence"]) == ("state", top, "t")
    assert substate["choices"] == expected_choices
    assert (substate.get("item-count"), substate.get("non-numeric-count")) == expected_counts
    assert {"reward-link", "epmem", "smem"} <= set(substate)
    assert "io" in top and "io" not in substate


def test_result_preference_that_resolves_tie_persists_with_proposal():
    agent = create_agent_with_preferences(
        "", "(state <s> ^item <i> ^superstate <top>) (<i> ^name b) --> (<top> ^operator <i> >)"
    )
    assert agent.run_cycles(3).decision_log == [TIE, "b", "operator no-change"]
