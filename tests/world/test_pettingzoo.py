"""PettingZoo environments as worlds."""

from statistics import mean

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec

from cogarch import Agent
from cogarch.world import MultiAgentConnection, WorldError, load_world
from cogarch.world.pettingzoo import PettingZooWorld

TIC_TAC_TOE = "pettingzoo:classic/tictactoe_v3"


class Attrition(ParallelEnv):
    """Agent 0 terminates at step 2, and agent 1 is truncated at step 4. Actions are rewards."""

    metadata = {"name": "attrition"}
    possible_agents = [0, 1, 2]  # Agent 2 never appears.
    render_mode = None

    def observation_space(self, agent):
        return spaces.Box(-np.inf, np.inf, (1,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe_agents(self):
        observations = {agent: np.array([self.time], np.float32) for agent in self.agents}
        return observations, {agent: {"action_mask": np.eye(3)[agent + 1]} for agent in self.agents}

    def reset(self, seed=None, options=None):
        self.agents, self.time = [0, 1], 0
        return self.observe_agents()

    def step(self, actions):
        self.time += 1
        observations, infos = self.observe_agents()
        rewards = {agent: actions[agent] for agent in self.agents}
        terminations = {agent: (agent, self.time) == (0, 2) for agent in self.agents}
        truncations = dict.fromkeys(self.agents, self.time == 4)
        self.agents = [agent for agent in self.agents if not terminations[agent] and self.time < 4]
        return observations, rewards, terminations, truncations, infos


@pytest.mark.parametrize("convert", [lambda environment: environment, parallel_to_aec])
@pytest.mark.parametrize("rules", ["gym/q-learning", "gym/tile-sarsa"])
def test_both_apis_apply_masks_and_end_each_agent_separately(convert, rules):
    world = PettingZooWorld(convert(Attrition()))
    agents = {"0": Agent(rules, seed=0), "1": Agent(rules, seed=1), "2": Agent("gym/acting")}
    for episodes in MultiAgentConnection(agents, world, seed=0).run_episodes(2):
        assert [
            (episode.reward, episode.steps, episode.ending) for episode in episodes.values()
        ] == [
            (2, 2, "terminated"),
            (8, 4, "truncated"),
            (0, 0, "truncated"),
        ]


def test_a_halted_player_is_replaced_by_seeded_legal_moves():
    def play_games():
        halting_agent = Agent()
        halting_agent.command("sp {stop (state <s> ^io.input-link.step) --> (halt)}")
        agents = {"player_1": Agent("gym/random", seed=0), "player_2": halting_agent}
        return MultiAgentConnection(agents, load_world(TIC_TAC_TOE), seed=0).run_episodes(10)

    games = play_games()
    assert games == play_games()
    assert {game["player_2"].ending for game in games} == {"halted"}
    # An illegal move would end a game before the third move of the first player.
    assert all(game["player_1"].steps >= 3 for game in games)


@pytest.mark.filterwarnings("ignore:.*almost never used twice")
def test_q_learning_beats_its_untrained_control_at_tic_tac_toe():
    def compute_final_reward(learning, count):
        agent = Agent("gym/q-learning", seed=1)
        agent.settings["rl learning"] = learning
        agents = {"player_1": agent, "player_2": Agent("gym/random", seed=2)}
        games = MultiAgentConnection(agents, load_world(TIC_TAC_TOE), seed=1).run_episodes(count)
        return mean(game["player_1"].reward for game in games[-300:])

    assert compute_final_reward("on", 600) > compute_final_reward("off", 300) + 0.15


def test_a_board_of_many_discrete_cells_is_playable():
    world = load_world("pettingzoo:classic/connect_four_v3")
    agents = {name: Agent("gym/q-learning", seed=0) for name in world.agent_names}
    episodes = MultiAgentConnection(agents, world, seed=0).run_episode()
    assert sorted(episode.reward for episode in episodes.values()) == [-1, 1]


def test_the_api_option_selects_turns():
    assert not load_world("pettingzoo:classic/rps_v2").is_turn_based
    assert load_world("pettingzoo:classic/rps_v2", api="aec").is_turn_based


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pettingzoo:classic/none_v0", {}, "Specify FAMILY/ID"),
        ("pettingzoo:tictactoe_v3", {}, "Specify FAMILY/ID"),
        (TIC_TAC_TOE, {"size": 4}, "size"),
        (TIC_TAC_TOE, {"api": "turns"}, "api must be aec or parallel"),
    ],
)
def test_an_invalid_name_or_option_is_reported(name, options, message):
    with pytest.raises(WorldError, match=message):
        load_world(name, **options)
