"""Tests of the Gymnasium adapter."""

import pytest

from cogarch import Agent
from cogarch.world import Connection, Ending, WorldError, load_world

gymnasium = pytest.importorskip("gymnasium")


def connect_constant_agent(name, action):
    """Connect the environment `name` to an agent that issues `^act` with `action` at every step."""
    agent = Agent()
    agent.add_rules(
        "sp {act (state <s> ^superstate nil ^io <io>) (<io> ^input-link.step ^output-link <out>)"
        f" --> (<out> ^act <a>) {action}}}\nsoar wait-snc on"
    )
    return Connection(agent, load_world(f"gym:{name}"))


def test_q_learning_finds_shortest_path_in_frozen_lake():
    agent = Agent("gym/q-learning", seed=1)
    # The environment is deterministic, so a learning rate of 1 converges.
    agent.settings["rl learning-rate"] = 1
    connection = Connection(agent, load_world("gym:FrozenLake-v1", is_slippery=False), seed=1)
    episodes = connection.run_episodes(100)
    assert episodes[0].reward == 0
    agent.settings["decide epsilon"] = 0
    greedy_episode = connection.run_episode()
    assert (greedy_episode.reward, greedy_episode.steps) == (1, 6)
    assert greedy_episode.ending is Ending.TERMINATED


@pytest.mark.parametrize(
    ("name", "rule_action", "action"),
    [
        ("CartPole-v1", "(<a> ^action 1)", 1),
        ("Pendulum-v1", "(<a> ^action <v>) (<v> ^0 0.5)", [0.5]),
        ("Pendulum-v1", "(<a> ^action 1)", [1.0]),
        ("Blackjack-v1", "(<a> ^action 0)", 0),
    ],
)
def test_episode_matches_direct_gymnasium_rollout(name, rule_action, action):
    environment = gymnasium.make(name)
    environment.reset(seed=3)
    rewards, terminated, truncated = [], False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, _ = environment.step(action)
        rewards.append(reward)
    connection = connect_constant_agent(name, rule_action)
    episode = connection.run_episode(seed=3)
    assert (episode.steps, episode.reward) == (len(rewards), pytest.approx(sum(rewards), rel=1e-4))
    assert episode.ending is (Ending.TERMINATED if terminated else Ending.TRUNCATED)
    perceived_observation = connection.agent.input_link["observation"].to_dict()
    assert perceived_observation == pytest.approx(dict(enumerate(observation)), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "action"),
    [("CartPole-v1", "2"), ("CartPole-v1", "left"), ("Pendulum-v1", "9"), ("Pendulum-v1", "x")],
)
def test_action_outside_space_is_rejected(name, action):
    with pytest.raises(WorldError, match=f"must be in .*, but got '?{action}"):
        connect_constant_agent(name, f"(<a> ^action {action})").run_episode()


def test_unknown_environment_or_option_is_rejected():
    with pytest.raises(WorldError, match="FrozenLak-v1 cannot be created.*FrozenLake"):
        load_world("gym:FrozenLak-v1")
    with pytest.raises(WorldError, match="slipery"):
        load_world("gym:FrozenLake-v1", slipery=False)
