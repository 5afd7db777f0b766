import pytest
from explain.helpers import run_new_agent

from cogarch import Agent

pytestmark = pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")

DOOR_RULES_TEMPLATE = """\
sp {{start (state <s> ^superstate nil) --> (<s> ^door <d>) (<d> ^locked yes)}}
sp {{propose*go (state <s> ^door <d> -^at) --> (<s> ^operator <o> +) (<o> ^name go ^to <d>)}}
sp {{apply*go (state <s> ^operator <op>) (<op> ^name go ^to <{intended_name}>)
   --> (<s> ^at <{actual_name}>)}}
sp {{propose*unlock (state <s> {test}) --> (<s> ^operator <o> +) (<o> ^name unlock)}}
"""


@pytest.mark.parametrize("test", ["^at.locked yes", "^at <x> ^door <x>", "^door <x> ^at <x>"])
@pytest.mark.parametrize(("intended", "actual"), [("place", "plase"), ("p", "l")])
def test_misspelled_variable_that_created_empty_object_is_first_suspect(test, intended, actual):
    agent = run_new_agent(
        DOOR_RULES_TEMPLATE.format(intended_name=intended, actual_name=actual, test=test), 5
    )
    for explanation in agent.why("impasse"), agent.why_not("propose*unlock"):
        location, rule, reason = explanation.suspects[0]
        assert (location.line, rule) == (4, "apply*go")
        assert f"Should it be <{intended}>?" in reason


def test_misspelled_variable_in_reject_action_is_first_suspect():
    agent = run_new_agent(
        "sp {propose (state <s> ^superstate nil -^done) --> (<s> ^operator <o> +) (<o> ^name x)}\n"
        "sp {apply (state <s> ^operator.name x ^io <thing>) -->\n"
        "(<s> ^busy 1)\n(<s> ^io <thign> -)}",
        2,
    )
    assert agent.why("impasse").suspects[0].place.line == 4


@pytest.mark.parametrize(("intended", "actual"), [("place", "visits"), ("place1", "place2")])
def test_intentionally_empty_object_is_not_reported(intended, actual):
    agent = run_new_agent(
        DOOR_RULES_TEMPLATE.format(
            intended_name=intended, actual_name=actual, test="^at.locked yes"
        ),
        5,
    )
    assert "empty object" not in str(agent.why("impasse"))


def test_typo_is_found_when_rule_count_exceeds_analysis_limit():
    unmatched_rules = "".join(
        f"sp {{r{index} (state <s> ^k{index} v{index}) --> (<s> ^z 1)}}\n" for index in range(1100)
    )
    explanation = run_new_agent(
        unmatched_rules
        + DOOR_RULES_TEMPLATE.format(intended_name="p", actual_name="p", test="^at.lokced yes"),
        5,
    ).why("impasse")
    assert explanation.suspects[0].rule == "propose*unlock"
    assert "Skipped at the analysis limit: 104 rules." in str(explanation)


def test_report_of_large_tie_is_truncated():
    values = " ".join(map(str, range(300)))
    explanation = run_new_agent(
        f"sp {{start (state <s> ^superstate nil) --> (<s> ^n {values})}}"
        "sp {propose (state <s> ^n <n>) --> (<s> ^operator <o> +) (<o> ^name pick ^n <n>)}",
        1,
    ).why("impasse")
    assert len(explanation.candidates) == 300
    assert len(str(explanation)) < 1000


def test_expensive_rules_do_not_starve_typo_analysis():
    expensive_rules = "".join(
        f"sp {{r{index} (state <s> ^n <a> ^n {{ <b> > <a> }} ^n {{ > <b> < <a> }})"
        f" --> (<s> ^z {index})}}\n"
        for index in range(60)
    )
    agent = run_new_agent(
        expensive_rules
        + DOOR_RULES_TEMPLATE.format(intended_name="p", actual_name="p", test="^at.lokced yes"),
        2,
    )
    agent.state.add("n", list(range(40)))
    assert agent.why("impasse").suspects[0].rule == "propose*unlock"


def test_item_attribute_on_top_state_has_input_origin():
    agent = Agent()
    agent.state.add("item", 1)
    assert agent.why("s1 ^item").origin == "input"


COUNTER_RULES = """
sp {start (state <s> ^superstate nil ^io.output-link <out>) --> (<s> ^count 0 ^outbox <out>)}
sp {propose*left (state <s> ^superstate nil ^count 0) --> (<s> ^operator <o> +) (<o> ^name left)}
"""


@pytest.mark.parametrize(
    "rules",
    [
        "sp {send (state <s> ^io.output-link <out>) --> (<out> ^deposit.amount 20)}",
        "sp {send (state <s> ^outbox <out>) --> (<out> ^deposit <d>) (<d> ^amount 20)}",
        "sp {send (state <s> ^smem.command <c>) --> (<c> ^query.amount 20)}",
        "sp {send (state <s> ^outbox <out> ^draft <d>) --> (<out> ^deposit <d>)}"
        "\nsp {build (state <s> ^superstate nil) --> (<s> ^draft.amount 20)}",
        "sp {send (state <s> ^operator.name left ^outbox <out>) --> (<out> ^deposit.amount 20)}",
    ],
)
@pytest.mark.parametrize("is_tie", [False, True])
def test_command_argument_is_not_reported_as_typo(rules, is_tie):
    rival = "sp {propose*right (state <s> ^count 0) --> (<s> ^operator <o> +) (<o> ^name right)}"
    suspects = (
        run_new_agent(COUNTER_RULES + rules + "\n" + rival * is_tie, 2).why("impasse").suspects
    )
    assert not any("count" in suspect.reason for suspect in suspects)
    if is_tie:
        assert suspects[0].rule.startswith("propose*")


def test_tied_proposal_precedes_unrelated_untested_attribute():
    agent = run_new_agent(
        COUNTER_RULES + "sp {propose*right (state <s> ^count 0) -->"
        " (<s> ^operator <o> +) (<o> ^name right ^amount 2)}"
    )
    assert "level with its rivals" in agent.why("impasse").suspects[0].reason
