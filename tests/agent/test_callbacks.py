"""Tests of calls made from callbacks, and of handles to what has been removed."""

import pytest

from cogarch import Agent, BusyError, CogarchError, StaleError, events

# A result links the top state to S2, so (S2 ^operator O2 +) outlives the substate.
LINKED_SUBSTATE_RULES = """
sp {propose*outer (state <s> ^superstate nil -^sub) --> (<s> ^operator <o> +) (<o> ^name outer)}
sp {propose*inner (state <s> ^superstate.superstate nil)
    --> (<s> ^operator <o> +) (<o> ^name inner)}
sp {link*substate (state <s> ^superstate <top> ^operator.name inner) --> (<top> ^sub <s>)}
"""
FIRST_RULE = "sp {first (state <s> ^superstate nil) --> (<s> ^first 1)}"
SECOND_RULE = "sp {second (state <s> ^superstate nil) --> (<s> ^second 1)}"


def make_agent(rules=LINKED_SUBSTATE_RULES, **options):
    agent = Agent(**options)
    agent.add_rules(rules)
    return agent


def test_an_operator_of_a_removed_substate_is_explained_as_an_element():
    agent = make_agent()
    agent.run(4)
    assert agent.state["sub"] not in agent.states
    assert "(S2 ^operator O2 +)" in str(agent.why("o2"))
    assert agent.runtime.kernel.list_candidates(agent.state["sub"].identifier) == []


@pytest.mark.parametrize(
    "event_type", [events.Added, events.Removed, events.Selected, events.Impasse]
)
def test_a_listener_sees_a_completed_commit(event_type):
    agent = make_agent()
    state_counts = []

    def check_agent(_event):
        agent.runtime.kernel.check_invariants()
        assert len(agent.elements()) == agent.statistics.elements
        assert agent.input_link == agent.state["io"]["input-link"]
        state_counts.append(len(agent.query("(state <s> ^type state)")))
        assert state_counts[-1] == len(agent.states)
        agent.command("print --stack; preferences; decide predict; production matches")

    agent.listen(check_agent, event_type)
    agent.run(4)
    agent.reset()
    assert state_counts


def test_a_reset_reports_each_removal_and_then_each_addition():
    agent = make_agent()
    agent.run(3)
    old_elements = agent.elements()
    with agent.trace(events.Added, events.Removed) as trace:
        agent.reset()
    removals, additions = trace[: len(old_elements)], trace[len(old_elements) :]
    assert {event.element for event in removals} == set(old_elements)
    assert [event.element for event in additions] == agent.elements()


def test_a_listener_can_record_an_episode_while_an_edit_is_committed():
    agent = Agent()
    unsubscribe_listener = agent.listen(
        lambda _event: (unsubscribe_listener(), agent.episodic.record()), events.Added
    )
    agent.on_input(lambda: (agent.input_link.add("a", [1, 2]), agent.episodic.record()))
    agent.run(phases=1)
    assert [episode["io"]["input-link"] for episode in agent.episodic] == [{"a": [1, 2]}] * 2
    agent.runtime.kernel.check_invariants()


def test_a_change_made_by_the_last_listener_is_committed():
    agent = Agent()
    agent.episodic.record()
    agent.listen(lambda _event: agent.command("epmem --init"), events.Added)
    agent.reset()
    agent.runtime.kernel.check_invariants()


def test_a_change_made_by_the_output_function_is_committed():
    agent = Agent(output=lambda _text: agent.command("epmem --init"))
    agent.episodic.record()
    agent.add_rules("echo text")
    assert agent.state["epmem"]["present-id"] == 1


def test_an_object_that_is_removed_before_its_first_commit_leaves_no_elements():
    agent = Agent()
    initial_count = len(agent.elements())
    objects = []

    def add_and_remove():
        objects.append(agent.input_link.add("box", {"inner": {"size": 1}}))
        agent.input_link.remove("box", objects[-1])

    agent.on_input(add_and_remove)
    agent.run(phases=1)
    assert len(agent.elements()) == initial_count
    with pytest.raises(StaleError):
        objects[0].items()


def test_an_identifier_from_before_a_reset_has_no_concept():
    agent = make_agent("sp {link (state <s> ^superstate nil) --> (link-stm-to-ltm <s> 1)}")
    agent.semantic.add({"size": 1})
    stale_state = agent.state
    agent.reset()
    agent.run(phases=2)
    assert agent.state in agent.semantic
    assert stale_state not in agent.semantic


def test_a_rule_that_the_output_function_excises_outlives_the_command():
    lines = []
    agent = make_agent(
        FIRST_RULE + SECOND_RULE, output=lambda text: (lines.append(text), agent.excise("second"))
    )
    agent.add_rules("production firing-counts")
    assert "second" in "".join(lines)
    assert agent.rules == ["first"]


def test_a_load_from_the_output_function_does_not_end_the_outer_transaction():
    agent = make_agent(FIRST_RULE, output=lambda _text: agent.add_rules(SECOND_RULE))
    with pytest.raises(CogarchError, match="X9"):
        agent.add_rules("sp {third (state <s> ^a 1) --> (<s> ^b 1)}\necho text\nprint X9")
    assert agent.rules == ["first", "second"]


def test_the_output_function_cannot_reset_the_agent():
    agent = Agent(output=lambda _text: agent.reset())
    state = agent.state
    with pytest.raises(BusyError):
        agent.add_rules("print s1")
    assert state["type"] == "state"
