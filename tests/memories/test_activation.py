"""Tests of working-memory activation. The expected reference counts are those of Soar 9.6.5."""

import math
import pickle

import pytest

from cogarch import Agent, events

COUNTER_RULES = """
wma --set activation on
sp {begin (state <s> ^superstate nil -^n) --> (<s> ^operator <o> +) (<o> ^name begin)}
sp {apply*begin (state <s> ^operator.name begin) --> (<s> ^n 0 ^idle 1 ^needed 1)}
sp {count (state <s> ^n <n> ^needed) --> (<s> ^operator <o> +) (<o> ^name count)}
sp {apply*count (state <s> ^operator.name count ^n <n>) --> (<s> ^n <n> - (+ <n> 1))}
"""
ENABLE_FORGETTING = "wma --set forgetting on"


def create_counter_agent(*lines, decisions=0):
    """Return an agent with COUNTER_RULES and the script `lines`, after `decisions` decisions."""
    agent = Agent()
    agent.add_rules("\n".join([COUNTER_RULES, *lines]))
    agent.run(decisions)
    return agent


def find_element(agent, attribute):
    """Return the first element of `agent` that has `attribute`."""
    return next(element for element in agent.elements() if element.attribute == attribute)


def get_activations(agent):
    return [agent.activation(element) for element in agent.elements()]


def test_unreferenced_element_decays_by_power_law():
    agent = create_counter_agent(decisions=10)
    assert agent.activation(find_element(agent, "idle")) == pytest.approx(math.log(3 * 9**-0.5))
    assert agent.activation(find_element(agent, "superstate")) == 1


def test_testing_operator_references_elements_supporting_its_proposal():
    agent = create_counter_agent(decisions=4)
    history = agent.command(f"wma --history {find_element(agent, 'needed').timetag}")
    assert history == "history (14/14, first @ d1):\n 5 @ d3 (-1)\n 5 @ d2 (-2)\n 4 @ d1 (-3)\n"


@pytest.mark.parametrize(("decay", "threshold"), [(0.5, 2), (0.8, 1), (1, 0.1), (0.5, 0)])
def test_element_is_forgotten_in_first_cycle_below_threshold(decay, threshold):
    agent = create_counter_agent(
        ENABLE_FORGETTING, f"wma -s decay-rate {decay}", f"wma -s decay-thresh {threshold}"
    )
    age = next(age for age in range(1, 999) if math.log(3 * age**-decay) < -threshold)
    agent.run(age + 1)
    assert "idle" in agent.state
    with agent.trace(events.Forgotten) as forgotten_events:
        agent.run(1)
    assert [event.element.attribute for event in forgotten_events] == ["idle"]
    assert "idle" not in agent.state and "needed" in agent.state
    assert agent.command("wma --stats") == "Forgotten WMEs: 1\n"


@pytest.mark.parametrize("setting", ["forgetting off", "fake-forgetting on", "forget-wme lti"])
def test_settings_can_disable_forgetting(setting):
    agent = create_counter_agent(ENABLE_FORGETTING, f"wma --set {setting}", decisions=600)
    assert "idle" in agent.state


def test_linked_object_is_forgotten_only_when_all_elements_decay():
    agent = create_counter_agent(
        ENABLE_FORGETTING,
        "wma --set forget-wme lti; wma --set decay-thresh 0.5; smem --add {(@1 ^a 1)}",
        "sp {make (state <s> ^operator.name begin)"
        " --> (<s> ^held <h>) (<h> ^old 1 ^used 1) (link-stm-to-ltm <h> 1)}",
        "sp {use (state <s> ^held.used ^n < 40) --> (<s> ^busy yes)}",
        decisions=45,
    )
    assert agent.state["held"].to_dict() == {"old": 1, "used": 1}
    agent.run(1200)
    assert agent.state["held"].to_dict() == {}


def test_petrov_approximation_is_close_to_exact_sum():
    agent = create_counter_agent("wma --set petrov-approx on", decisions=200)
    exact_strength = 4 * 199**-0.5 + sum(5 * age**-0.5 for age in range(1, 199))
    assert agent.activation(find_element(agent, "needed")) == pytest.approx(
        math.log(exact_strength), abs=0.02
    )


@pytest.mark.parametrize(
    "copy_agent", [Agent.fork, lambda agent: pickle.loads(pickle.dumps(agent))]
)
def test_copied_agent_has_same_activations_and_forgetting(copy_agent):
    agent = create_counter_agent(ENABLE_FORGETTING, "wma --set decay-thresh 1", decisions=20)
    agent_copy = copy_agent(agent)
    for _ in range(7):
        assert (agent_copy.elements(), get_activations(agent_copy)) == (
            agent.elements(),
            get_activations(agent),
        )
        agent.run(10)
        agent_copy.run(10)
    assert "idle" not in agent_copy.state


def test_reset_clears_histories_and_frees_records():
    agent = create_counter_agent(ENABLE_FORGETTING, decisions=30)
    new_agent = create_counter_agent(ENABLE_FORGETTING)
    agent.reset()
    assert (
        agent.runtime.kernel.count_live_records() == new_agent.runtime.kernel.count_live_records()
    )
    agent.run(5)
    new_agent.run(5)
    assert get_activations(agent) == get_activations(new_agent)


RETRIEVAL_RULES = """
smem --enable
epmem --enable
smem --add {(@1 ^name rex)}
wma --set decay-thresh 0.5
sp {ask (state <s> ^operator.name begin ^smem.command <c> ^epmem.command <e>)
    --> (<c> ^query.name rex) (<e> ^retrieve 1)}
"""


def test_retrieved_elements_do_not_decay_and_reference_their_cue():
    testing_rule = """sp {use (state <s> ^n <n> ^smem.result.retrieved.name ^epmem.result.memory-id)
        --> (<s> ^seen <n>)}"""
    agent = create_counter_agent(
        ENABLE_FORGETTING, RETRIEVAL_RULES, testing_rule, decisions=5
    ).fork()
    agent.run(200)
    assert agent.state.get("idle") is None
    assert agent.state["smem"]["result"]["retrieved"]["name"] == "rex"
    assert agent.state["epmem"]["result"]["retrieved"]["type"] == "state"
    assert agent.activation(find_element(agent, "memory-id")) == 1
    control_agent = create_counter_agent(ENABLE_FORGETTING, RETRIEVAL_RULES, decisions=200)
    assert control_agent.state["smem"]["command"].get("query") is None
