"""Tile coding of continuous observations, and the agents that use it."""

import warnings
from random import Random
from statistics import mean

import numpy as np
import pytest
from gymnasium import spaces

from cogarch import Agent
from cogarch.check import check
from cogarch.world import Connection, WorldError, load_world
from cogarch.world.tile_coding import TileCoder


def count_shared_tiles(coder, first, second):
    return len(set(coder.compute_tiles(first)) & set(coder.compute_tiles(second)))


@pytest.mark.parametrize("seed", range(5))
def test_the_number_of_shared_tiles_falls_linearly_with_distance(seed):
    generator = Random(seed)
    coder = TileCoder(spaces.Box(0, 8, (3,), np.float64), None, tiling_count=8, tile_count=8)
    for _ in range(50):
        point = np.array([generator.uniform(-20, 20) for _ in range(3)])
        neighbor, distance = point.copy(), generator.uniform(0, 1.2)
        neighbor[generator.randrange(3)] += distance
        assert abs(count_shared_tiles(coder, point, neighbor) - max(8 * (1 - distance), 0)) < 1


def test_observations_that_differ_in_a_discrete_part_share_no_tile():
    space = spaces.Dict(key=spaces.Discrete(2), position=spaces.Box(0, 1, (1,)))
    coder = TileCoder(space, None, tiling_count=4, tile_count=None)
    without_key, with_key = ({"key": key, "position": [0.5]} for key in (0, 1))
    assert count_shared_tiles(coder, without_key, with_key) == 0
    assert count_shared_tiles(coder, with_key, with_key) == 4


@pytest.mark.parametrize(
    ("space", "message"),
    [(spaces.Text(3), "cannot be tiled"), (spaces.Box(0, 1, (10, 10)), "100 dimensions")],
)
def test_an_observation_space_that_cannot_be_tiled_is_rejected(space, message):
    with pytest.raises(WorldError, match=message):
        TileCoder(space, None, tiling_count=8, tile_count=None)


def test_tiles_are_perceived_only_if_a_rule_tests_them_and_do_not_change_the_episode():
    agents = Agent(), Agent("gym/tile-sarsa")
    for agent in agents:
        Connection(agent, load_world("gym:CartPole-v1", tilings=4)).start(seed=1)
    assert [len(agent.input_link.all("observation-tile")) for agent in agents] == [0, 4]
    first, second = (agent.input_link["observation"].to_dict() for agent in agents)
    assert first == second


def test_a_continuous_action_space_is_offered_as_a_grid():
    agent = Agent("gym/tile-sarsa", seed=1)
    episode = Connection(agent, load_world("gym:Pendulum-v1", max_episode_steps=5)).run_episode()
    assert episode.steps == 5
    assert sorted(agent.input_link.all("action")) == ["-2.0", "0.0", "2.0"]


@pytest.mark.parametrize("agent_name", ["gym/q-learning", "gym/tile-sarsa"])
@pytest.mark.parametrize("environment_id", ["Blackjack-v1", "CartPole-v1", "FrozenLake-v1"])
def test_the_bundled_agents_run_and_pass_the_checker(agent_name, environment_id):
    agent = Agent(agent_name, seed=1)
    episodes = Connection(agent, load_world(f"gym:{environment_id}"), seed=1).run_episodes(3)
    assert all(episode.steps and episode.ending for episode in episodes)
    assert any(value.updates for value in agent.values().values())
    assert check(agent_name, world=f"gym:{environment_id}") == []


def test_tile_sarsa_balances_the_pole_longer_than_its_untrained_control():
    def measure_reward(learning):
        agent = Agent("gym/tile-sarsa", seed=1)
        agent.settings["rl learning"] = learning
        episodes = Connection(agent, load_world("gym:CartPole-v1"), seed=1).run_episodes(80)
        return mean(episode.reward for episode in episodes[-20:])

    assert measure_reward("on") > 2 * measure_reward("off")


@pytest.mark.parametrize(("expression", "should_warn"), [("<x>", True), ("(floor <x>)", False)])
def test_a_template_whose_rules_are_not_reused_is_reported(expression, should_warn):
    agent = Agent()
    agent.add_rules(f"""
        sp {{discretize (state <s> ^io.input-link.x <x>) --> (<s> ^feature {expression})}}
        sp {{propose (state <s> ^feature <f> ^io.input-link.x) --> (<s> ^operator <o> +)}}
        sp {{value :template (state <s> ^feature <f> ^operator <o> +) --> (<s> ^operator <o> = 0)}}
    """)
    messages = []
    with warnings.catch_warnings(action="ignore"):
        for step in range(2200):
            agent.input_link.remove("x")
            agent.input_link.add("x", step / 2 - 100)
            messages += agent.run(1).warnings
    assert len(agent.values()) == (2200 if should_warn else 1100)
    assert any("almost never used twice" in message for message in messages) == should_warn
