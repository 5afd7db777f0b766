"""Measures the results in docs/how-to/multiple-agents.md, each beside its control.

python -m benchmarks.multi_agent {search,tic-tac-toe} SEED_COUNT
"""

import argparse
from random import Random
from statistics import mean

import numpy as np

from cogarch import Agent
from cogarch.domains.urban import Problem, Scenario, UrbanTeamWorld, load_bundled_map
from cogarch.experiments.runner.statistics import compute_paired_interval
from cogarch.world import MultiAgentConnection, load_world
from cogarch.world.multi_agent_connection import derive_agent_seed

FIRST_SEED = 1000  # Lower seeds are for development and tests.
TRAINING_GAMES = 2000
SCORED_GAMES = 500


def count_search_steps(agent: Agent, seed: int) -> int:
    """Return the steps that two forks of `agent` need, for a start and flag drawn from `seed`."""
    urban_map = load_bundled_map()
    start, flag = Random(seed).sample(list(urban_map.areas), 2)
    world = UrbanTeamWorld(Scenario(urban_map, start, Problem(flag), Problem(flag)), Problem(flag))
    agents = {name: agent.fork() for name in world.agent_names}
    for index, searcher in enumerate(agents.values()):
        searcher.seed(derive_agent_seed(seed, index))
    episodes = MultiAgentConnection(agents, world, seed=seed).run_episode()
    assert any(episode.outcome == "flag" for episode in episodes.values())
    return world.step_count


def compute_game_reward(is_learning: bool, seed: int) -> float:
    """Return the mean reward of the first player in the last games against a random player."""
    learner = Agent("gym/q-learning", seed=seed)
    learner.settings["rl learning"] = "on" if is_learning else "off"
    opponent = Agent("gym/random", seed=derive_agent_seed(seed, 1))
    world = load_world("pettingzoo:classic/tictactoe_v3")
    connection = MultiAgentConnection({"player_1": learner, "player_2": opponent}, world, seed=seed)
    games = connection.run_episodes(TRAINING_GAMES if is_learning else SCORED_GAMES)
    return mean(game["player_1"].reward for game in games[-SCORED_GAMES:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["search", "tic-tac-toe"])
    parser.add_argument("seed_count", type=int)
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seed_count)
    rows: list[list[float]]
    if arguments.task == "search":
        agents = Agent("urban/talking"), Agent("urban/exploring")
        rows = [[count_search_steps(agent, seed) for seed in seeds] for agent in agents]
    else:
        rows = [[compute_game_reward(flag, seed) for seed in seeds] for flag in (True, False)]
    treatment, control = np.array(rows, float)
    low, high = compute_paired_interval(np.subtract, treatment, control)
    print(f"mean {treatment.mean():.2f}, control {control.mean():.2f}")
    print(f"difference {(treatment - control).mean():.2f}, 95% interval {low:.2f} to {high:.2f}")
    print(f"lower in {(treatment < control).sum()} seeds, higher in {(treatment > control).sum()}")


if __name__ == "__main__":
    main()
