import pytest
from explain.helpers import run_new_agent

from cogarch import Agent, CommandError
from cogarch.saving.portable_paths import get_bundled_directory

pytestmark = pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")

TWO_PROPOSALS = """
sp {propose*a (state <s> ^superstate nil) --> (<s> ^operator <o> +) (<o> ^name a)}
sp {propose*b (state <s> ^superstate nil) --> (<s> ^operator <o> +) (<o> ^name b)}
"""


def make_preference_rule(operator_name, preference):
    """Return a rule that gives `preference` to the operator named `operator_name`."""
    return (
        f"sp {{prefer*{operator_name} (state <s> ^operator <o> + ^operator <p> +)"
        f" (<o> ^name {operator_name}) (<p> ^name <> {operator_name})"
        f" --> (<s> ^operator <o> {preference})}}\n"
    )


def run_bundled_agent(name, decision_count, setup_command="trace 0"):
    """Return bundled agent `name` after `setup_command` and `decision_count` decisions."""
    agent = Agent(name, seed=1, output=lambda text: None)
    agent.command(setup_command)
    agent.run(decision_count)
    return agent


@pytest.mark.parametrize(
    ("preferences", "reason", "expected_text"),
    [
        (make_preference_rule("a", ">"), "dominates the other candidates", "Best by prefer*a"),
        (make_preference_rule("a", "> <p>"), "dominates the other candidates", "Better than O"),
        (make_preference_rule("b", "-"), "dominates the other candidates", "rejected by prefer*b"),
        (make_preference_rule("a", "!"), "it is required", "Required by prefer*a"),
        (
            make_preference_rule("a", "= 3") + make_preference_rule("b", "= 1"),
            "probability 75.0%",
            "valued 1 by prefer*b",
        ),
    ],
)
def test_a_selection_is_explained_by_its_preferences(preferences, reason, expected_text):
    explanation = run_new_agent(TWO_PROPOSALS + preferences).why()
    assert explanation.chosen.label.endswith("(a)")
    assert reason in explanation.reason
    assert expected_text in str(explanation)
    assert [candidate.label[-3:] for candidate in explanation.rivals] == ["(b)"]


@pytest.mark.parametrize(
    ("rules", "decisions", "kind", "candidate_count"),
    [
        ("", 1, "state no-change", 0),
        (TWO_PROPOSALS, 1, "operator tie", 2),
        (
            TWO_PROPOSALS + make_preference_rule("a", "> <p>") + make_preference_rule("b", "> <p>"),
            1,
            "operator conflict",
            2,
        ),
        (
            TWO_PROPOSALS + make_preference_rule("a", "!") + make_preference_rule("b", "!"),
            1,
            "operator constraint-failure",
            2,
        ),
        (TWO_PROPOSALS + make_preference_rule("a", ">"), 2, "operator no-change", 1),
    ],
)
def test_impasse_is_explained_at_any_goal_stack_depth(rules, decisions, kind, candidate_count):
    for agent in run_new_agent(rules, decisions), run_new_agent(rules, None):
        explanation = agent.why("impasse")
        assert (explanation.kind, len(explanation.candidates)) == (kind, candidate_count)
        assert (repr(explanation.state), repr(explanation.substate)) == ("S1", "S2")
        assert str(agent.why(agent.states[1])) == str(explanation)


def test_tie_without_preferences_has_proposal_as_first_suspect():
    assert run_new_agent(TWO_PROPOSALS, None).why().suspects[0].rule.startswith("propose*")


def test_missing_proposal_is_explained_with_wait_snc():
    agent = run_new_agent(
        "soar wait-snc on\n" + TWO_PROPOSALS.replace("superstate", "superstat"), 2
    )
    assert agent.why().nearest[0].failure.near_miss.actual == "superstate"


@pytest.mark.parametrize(
    ("name", "correct_text", "misspelled_text"),
    [
        ("counter", "^superstate nil -^count", "^superstate nill -^count"),
        ("counter", "(<s> ^count 0 ^target 10)", "(<s> ^count 0 ^traget 10)"),
        ("counter", "^operator.name increment ^count", "^operator.name increment ^cuont"),
        ("counter", "nil -^count", "nil -^cuont"),
        ("blocks", "(<gripper> ^holds nothing)", "(<gripper> ^holds Nothing)"),
        ("blocks", "^impasse no-change", "^impasse no-chnage"),
        ("blocks", "(<s> ^name move ^moving", "(<s> ^name move ^movng"),
        ("blocks", "(<block> ^clear yes)}", "(<block> ^claer yes)}"),
    ],
)
def test_stuck_run_reports_typo_as_first_suspect(tmp_path, name, correct_text, misspelled_text):
    text = (get_bundled_directory() / f"{name}.soar").read_text()
    line_number = text.count("\n", 0, text.index(correct_text)) + 1
    (tmp_path / "agent.soar").write_text(text.replace(correct_text, misspelled_text, 1))
    agent = Agent(tmp_path / "agent.soar", seed=1, output=lambda text: None)
    output = agent.command("trace 0; run 500")
    assert agent.why().suspects[0].place.line == line_number
    assert f"Look first at {tmp_path / 'agent.soar'}:{line_number}:" in output


def test_missing_element_is_traced_to_producer_rule():
    agent = run_new_agent(
        "sp {propose (state <s> ^ready yes) --> (<s> ^operator <o> +)}\n"
        "sp {ready (state <s> ^io.input-link.light green) --> (<s> ^ready yes)}"
    )
    assert [suspect.rule for suspect in agent.why().suspects] == ["ready", "propose"]


def test_element_explanation_includes_supporting_firings():
    agent = run_bundled_agent("water-jugs", 2)
    room_element = next(element for element in agent.elements() if element[1:3] == ("room", 5))
    explanation = agent.why(room_element, depth=2)
    (support,) = explanation.supports
    assert explanation.origin == "i-support"
    assert support.preference.rule == "water-jugs*elaborate*room"
    volume_element = next(element for element in support.matched if element.attribute == "volume")
    volume_explanation = explanation.grounds[volume_element.timetag]
    assert volume_explanation.origin == "o-support"
    assert volume_explanation.supports[0].preference.rule == "water-jugs*apply*start"


def test_firing_log_supplies_match_of_persistent_element():
    (unrecorded_support,) = run_bundled_agent("counter", 4).why("s1 ^count").supports
    recording_agent = run_bundled_agent("counter", 4, "explain all on")
    (recorded_support,) = recording_agent.why("s1 ^count").supports
    assert (unrecorded_support.decision, unrecorded_support.matched) == (3, None)
    assert ("count", 1) in [element[1:3] for element in recorded_support.matched]


def test_input_and_architectural_elements_report_origin():
    agent = Agent()
    agent.input_link.add("type", "door")
    assert agent.why("i2 ^type").origin == "input"
    assert agent.why("(s1 ^type state)").origin == "architecture"
    assert agent.why(agent.output_link).origin == "architecture"


def test_chunk_explanation_includes_origin_constants_and_firings():
    agent = run_bundled_agent("blocks", None, "chunk always; explain all on")
    explanation = agent.why(agent.chunks[0])
    assert explanation.origin.firings[0].rule == "blocks*apply*pick-up"
    assert ("holds", "nothing") in [constant[:2] for constant in explanation.origin.constants]
    assert len(explanation.uses) == explanation.firing_count > 0
    assert "^holds nothing: blocks*propose*pick-up" in str(explanation)
    assert f"used in episode 1, after decision {explanation.uses[0].decision}" in str(explanation)


def test_query_returns_and_accepts_objects():
    agent = run_bundled_agent("water-jugs", 2)
    rows = agent.query("(state <s> ^jug <jug>) (<jug> ^volume { <v> > 3 })")
    assert [(row["s"], row["v"]) for row in rows] == [(agent.state, 5)]
    assert agent.query("(<j> ^room <r>)", j=rows[0]["jug"]) == [{"j": rows[0]["jug"], "r": 5}]


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ("s1 ^cuont", "Did you mean count"),
        ("s9", "no S9"),
        ("9999", "timetag 9999"),
        ("counter*finsh", "Did you mean counter\\*finish"),
        ("impasse", "no impasse"),
        ("s1 ^*", "Several elements"),
        ("(s1)", "Expected a pattern"),
        ("", "no rule"),
    ],
)
def test_invalid_subject_raises_descriptive_error(subject, message):
    with pytest.raises(CommandError, match=message):
        run_bundled_agent("counter", 3).why(subject)


def test_rule_with_large_cross_product_is_analyzed():
    agent = Agent()
    agent.state.add("disk", [{"size": size} for size in range(12)])
    agent.add_rules(
        f"sp {{tower (state <s> ^disk {' '.join(f'<d{index}>' for index in range(12))})"
        + "".join(f" (<d{index}> ^size {index})" for index in range(11))
        + " (<d11> ^szie 11) --> (<s> ^operator <o> +)}"
    )
    agent.run(1)
    assert agent.why().nearest[0].failure.text == "(<d11> ^szie 11)"


def test_substate_with_selected_operator_has_no_suspects():
    explanation = run_bundled_agent("blocks", 4).why("impasse")
    assert explanation.summary.endswith(
        "no rule applies it. S2 is resolving it, with O4 (pick-up)."
    )
    assert explanation.suspects == ()
