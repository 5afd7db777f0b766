"""Measures the reward that an agent reaches in Gymnasium tasks, beside its untrained control.

Run `python benchmarks/gym_learning.py gym/tile-sarsa CartPole-v1 MountainCar-v0`.
"""

from contextlib import closing
from statistics import mean

import click

from cogarch import Agent
from cogarch.world import Connection, load_world

WINDOW_SIZE = 100


def measure_final_reward(agent: Agent, environment_id: str, seed: int, episode_count: int) -> float:
    """Return the mean reward of the last WINDOW_SIZE of `episode_count` episodes."""
    with closing(load_world(f"gym:{environment_id}")) as world:
        episodes = Connection(agent, world, seed=seed).run_episodes(episode_count)
    return mean(episode.reward for episode in episodes[-WINDOW_SIZE:])


@click.command()
@click.argument("agent_name")
@click.argument("environment_ids", nargs=-1, required=True)
@click.option("--episodes", "episode_count", default=1000, show_default=True)
@click.option("--seeds", "seed_count", default=5, show_default=True)
def main(agent_name: str, environment_ids: list[str], episode_count: int, seed_count: int) -> None:
    """Print the final reward of AGENT_NAME in each environment, for seeds 1, 2 and so on."""
    for environment_id in environment_ids:
        for seed in range(1, seed_count + 1):
            learner, control = Agent(agent_name, seed=seed), Agent(agent_name, seed=seed)
            control.settings["rl learning"] = "off"
            trained = measure_final_reward(learner, environment_id, seed, episode_count)
            untrained = measure_final_reward(control, environment_id, seed, WINDOW_SIZE)
            click.echo(f"{environment_id}, seed {seed}: {trained:.1f}; untrained: {untrained:.1f}")


if __name__ == "__main__":
    main()
