"""Tests of the episodes, decisions and data frames of `Agent.trace`."""

import pickle

import pytest
from support.bandit import LEARNER_RULES, WORLD_SOURCE

from cogarch import Agent, events
from cogarch.world import Connection


@pytest.mark.parametrize("keep_memory", [False, True])
def test_events_carry_episode_of_world(keep_memory):
    exec(WORLD_SOURCE, namespace := {})
    agent = Agent(seed=0)
    agent.add_rules(LEARNER_RULES)
    connection = Connection(agent, namespace["Bandit"](), seed=0)
    connection.run_episode()
    with agent.trace(events.Selected) as trace:
        connection.run_episodes(2, keep_memory=keep_memory)
    assert [event.episode for event in trace] == [2, 3]
    assert [event.decision for event in trace] == ([2, 3] if keep_memory else [1, 1])


def test_events_remain_documented_tuples_and_resets_start_episodes():
    agent = Agent("counter")
    with agent.trace(events.Fired) as trace:
        agent.run(2)
        agent.reset()
        agent.run(1)
    rule, elements = event = trace[-1]
    assert type(event) is events.Fired and event == events.Fired(rule, elements)
    assert [(item.episode, item.decision) for item in (trace[0], trace[-2], event)] == [
        (1, 0),
        (1, 1),
        (2, 0),
    ]
    assert pickle.loads(pickle.dumps(trace))[-1].episode == 2


def test_data_frame_has_columns_for_fields_of_nested_elements():
    agent = Agent("counter")
    with agent.trace(events.Added, events.Selected) as trace:
        assert list(trace.to_dataframe()) == ["episode", "decision", "event"]
        agent.run(3)
    frame = trace.to_dataframe()
    counts = frame[frame.attribute == "count"]
    assert len(frame) == len(trace) and set(counts.identifier) == {"S1"}
    assert list(counts.decision) == [1, 2] and counts.value.iloc[-1] == agent.state["count"]
