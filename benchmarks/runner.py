"""CPU time of `run_experiment`, relative to a plain loop and to the number of trials."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import BenchmarkRunner, Metrics, measure_cpu_seconds
from cogarch import Agent
from cogarch.experiments import run_experiment
from cogarch.world import Connection, load_world

AGENT = "gym/q-learning"
EPISODE_COUNT = 200
SHORT_EPISODE_COUNT = 5
TRIAL_TIME = "ms per trial"


def run_plain_loop(world_name: str, episode_count: int, seed_count: int) -> None:
    """Run the episodes that `run_study` does, without the runner."""
    for seed in range(seed_count):
        with closing(load_world(world_name)) as world:
            Connection(Agent(AGENT, seed=seed), world, seed=seed).run_episodes(episode_count)


def run_study(world_name: str, episode_count: int, seed_count: int, has_files: bool) -> None:
    """Run an experiment in this process. If `has_files`, write the journal and all results."""
    with TemporaryDirectory() as directory:
        out = Path(directory) if has_files else None
        run_experiment(AGENT, world_name, episodes=episode_count, seeds=seed_count, jobs=1, out=out)


def measure_overhead(world_name: str, seed_count: int, has_files: bool) -> Metrics:
    """Measure the runner and the plain loop on the same episodes, after imports."""
    run_study(world_name, 1, 1, has_files)
    sizes = world_name, EPISODE_COUNT, seed_count
    loop_seconds = measure_cpu_seconds(run_plain_loop, *sizes)
    runner_seconds = measure_cpu_seconds(run_study, *sizes, has_files)
    return {"s in a plain loop": loop_seconds, "s in the runner": runner_seconds}


def measure_trial_time(seed_count: int) -> Metrics:
    """Measure the time per trial of a study with `seed_count` short trials and all its files."""
    run_study("gym:FrozenLake-v1", 1, 1, True)
    seconds = measure_cpu_seconds(
        run_study, "gym:FrozenLake-v1", SHORT_EPISODE_COUNT, seed_count, True
    )
    return {"s": seconds, TRIAL_TIME: 1000 * seconds / seed_count}


def run_benchmarks(runner: BenchmarkRunner) -> None:
    for world_name, seed_count, has_files in (
        ("gym:FrozenLake-v1", runner.select_by_mode(10, 30), False),
        ("gym:Taxi-v4", runner.select_by_mode(4, 30), True),
    ):
        name = f"{world_name}, {seed_count} seeds{', with files' * has_files}"
        if metrics := runner.measure_case(
            name, measure_overhead, world_name, seed_count, has_files
        ):
            ratio = metrics["s in the runner"] / metrics["s in a plain loop"]
            runner.check_target(f"{name}, time over a plain loop's", ratio, maximum=1.1)
    series = [
        runner.measure_case(f"{seed_count:,} short trials", measure_trial_time, seed_count)
        for seed_count in runner.select_by_mode((100, 1000), (100, 1000, 10_000))
    ]
    runner.check_growth("Short trials", series, TRIAL_TIME, max_ratio=1.1)
