import pytest

from cogarch import Agent, CommandError


def create_agent(conditions, **state_values):
    """Return an agent with `state_values` on its top state and a rule r that tests `conditions`."""
    agent = Agent()
    for attribute, value in state_values.items():
        agent.state.add(attribute, value)
    agent.add_rules(f"sp {{r\n(state <s> ^superstate nil)\n{conditions}\n--> (<s> ^done yes)}}")
    return agent


def test_reports_first_failed_condition_and_actual_elements():
    explanation = create_agent("(<s> ^jug <j>)\n(<j> ^litres > 5)", jug={"litres": 3}).why_not("r")
    assert (explanation.passed_count, explanation.condition_count, explanation.matches) == (2, 3, 0)
    assert explanation.failure.text == "(<j> ^litres > 5)"
    assert explanation.failure.place[1:] == (4, 6)
    assert [element[1:3] for element in explanation.failure.instead] == [("litres", 3)]
    assert explanation.failure.near_miss is None
    assert "condition 3 of 3 fails" in str(explanation)
    assert "Memory holds (J1 ^litres 3)." in str(explanation)


@pytest.mark.parametrize(
    ("condition", "actual_value", "kind", "field", "expected_text"),
    [
        ("^cuont 1", 1, "spelling", "attribute", "^cuont is tested and ^count is there"),
        ("^Count 1", 1, "case", "attribute", "letter case"),
        ("^count mnay", "many", "spelling", "value", "mnay is tested and many is there"),
        ("^count Many", "many", "case", "value", "letter case"),
        ("^count 1.0", 1, "type", "value", "the float 1.0 is tested and the integer 1 is there"),
        ("^count 1", "1", "type", "value", "the integer 1 is tested and the string |1| is there"),
        ("^count << 1 2 >>", 2.0, "type", "value", "the integer 2 is tested and the float 2.0"),
        ("^count > 0", "5", None, None, "Memory holds (S1 ^count |5|)"),
        ("^count 1 +", 1, "proposed", "value", "needs a proposal"),
        ("^count 2", 1, None, None, "Memory holds (S1 ^count 1)"),
    ],
)
def test_near_miss_reports_kind_and_field(condition, actual_value, kind, field, expected_text):
    explanation = create_agent(f"(<s> {condition})", count=actual_value).why_not("r")
    near_miss = explanation.failure.near_miss
    assert (near_miss[:2] if near_miss else (None, None)) == (kind, field)
    assert expected_text in str(explanation)


def test_a_variable_that_differs_only_in_type_is_a_near_miss():
    explanation = create_agent("(<s> ^a <x> ^b <x>)", a=1, b=1.0).why_not("r")
    assert explanation.failure.near_miss.kind == "type"
    assert "<x> is 1" in str(explanation)


def test_similar_constants_both_in_use_are_not_a_near_miss():
    agent = create_agent("(<s> ^side left1)", side="left2")
    agent.add_rules("sp {other (state <s> ^side left2 ^x) --> (<s> ^side left1)}")
    assert agent.why_not("r").failure.near_miss is None


def test_failed_negation_reports_blocking_elements():
    agent = create_agent("-{(<s> ^box <b>) (<b> ^open yes)}", box={"open": "yes"})
    explanation = agent.why_not("r")
    assert "It is blocked by (S1 ^box B1) (B1 ^open yes)." in str(explanation)


def test_analysis_continues_after_near_miss_and_skips_unbound_conditions():
    conditions = "(<s> ^jgu <j> ^lid <l>) (<j> ^litres 4) (<l> ^shut yes -^gone)"
    explanation = create_agent(conditions, jug={"litres": 3}).why_not("r")
    texts = [failure.text for failure in explanation.failures]
    assert texts == ["(<s> ^jgu <j>)", "(<s> ^lid <l>)", "(<j> ^litres 4)"]


def test_less_frequent_spelling_in_another_rule_is_first_suspect():
    agent = create_agent("(<s> ^colour red)")
    agent.add_rules(
        "sp {also (state <s> ^colour blue) --> (<s> ^sad yes)}\n"
        "sp {maker (state <s> ^superstate nil) -->\n(<s> ^cloour red)}"
    )
    agent.run(phases=2)
    first_suspect = agent.why_not("r").suspects[0]
    assert (first_suspect.rule, first_suspect.place.line) == ("maker", 3)


def test_matching_rule_is_reported_as_pending_or_fired():
    agent = create_agent("")
    assert (agent.why_not("r").matches, agent.why_not("r").pending_count) == (1, 1)
    agent.run(phases=2)
    assert agent.why_not("r").failure is None
    assert "has fired for each already" in str(agent.why_not("r"))


def test_state_argument_restricts_analysis():
    agent = create_agent("")
    agent.run(1)
    assert agent.why_not("r").matches == 1
    assert "(S2 ^superstate S1)" in str(agent.why_not("r", agent.states[1]))
    with pytest.raises(CommandError, match="I2 is not a state"):
        agent.why_not("r", agent.input_link)


def test_explanations_do_not_affect_run():
    traces = []
    for requests_explanations in False, True:
        agent = Agent("water-jugs", seed=4, output=lambda text: None)
        with agent.trace() as decisions:
            for _ in range(12):
                agent.run(1)
                if requests_explanations:
                    agent.why()
                    agent.command("preferences; predict; profile; why-not water-jugs*finish")
        traces.append((decisions, agent.elements()))
    assert traces[0] == traces[1]
