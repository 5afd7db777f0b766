"""Time per decision in complete agents, with and without learning."""

import statistics
from pathlib import Path

from benchmarks.engines import AGENT_DIRECTORY, Engine
from benchmarks.harness import WORK_COUNT, BenchmarkRunner, Metrics, get_peak_megabytes

BUNDLED_DIRECTORY = Path(__file__).parent.parent / "rules"
DECISION_TIME = "µs per decision"
# Case name -> (agent name, command to execute after loading, maximum decisions).
LONG_RUNS = {
    "counting": ("counting", "chunk never", 200_000),
    "Towers of Hanoi": ("hanoi", "chunk never", 100_000),
    "sliding puzzle": ("puzzle", "chunk never", 10_000),
    "all paths": ("all-paths", "chunk never", 2_000),
    "products in substates": ("products", "chunk never", 100_000),
    "products, chunking": ("products", "chunk always", 40_000),
    "grid, no RL": ("rl-grid", "rl --set learning off", 20_000),
    "grid, RL": ("rl-grid", "rl --set learning on", 20_000),
}
# Bundled agents that halt quickly. The last item is the number of episodes to sum.
EPISODIC_RUNS = {
    "water jugs": ("water-jugs", "chunk never", 200),
    "river by look-ahead": ("river", "chunk never", 10),
    "river, chunking": ("river", "chunk always", 10),
}


def measure_long_run(
    engine: Engine, agent_name: str, setting_command: str, max_decisions: int
) -> Metrics:
    """Measure decision time and memory growth over one run of up to `max_decisions`."""
    initial_megabytes = get_peak_megabytes()
    engine.load_rule_file(AGENT_DIRECTORY / f"{agent_name}.soar")
    engine.execute_command(setting_command)
    seconds = engine.time_command(f"run {max_decisions}")
    decision_count = engine.decision_count
    return {
        DECISION_TIME: seconds / decision_count * 1e6,
        "MB": get_peak_megabytes() - initial_megabytes,
        WORK_COUNT: decision_count,
    }


def measure_episodes(
    engine: Engine, agent_name: str, setting_command: str, episode_count: int
) -> Metrics:
    """Measure decision time over `episode_count` episodes.

    The agents choose randomly, so the engines' decision counts differ and are not compared.
    """
    engine.load_rule_file(BUNDLED_DIRECTORY / f"{agent_name}.soar")
    engine.execute_command(setting_command)
    seconds, decision_count = 0.0, 0
    for _ in range(episode_count):
        seconds += engine.time_command("run 20000")
        decision_count += engine.decision_count
        engine.execute_command("production excise --chunks")
        engine.execute_command("soar init")
    return {DECISION_TIME: seconds / decision_count * 1e6}


def run_benchmarks(runner: BenchmarkRunner) -> None:
    results = [
        runner.compare_engines(name, case, *arguments)
        for case, table in ((measure_long_run, LONG_RUNS), (measure_episodes, EPISODIC_RUNS))
        for name, arguments in table.items()
    ]
    ratios = [soar[DECISION_TIME] / cogarch[DECISION_TIME] for cogarch, soar in results if soar]
    if ratios:
        mean = statistics.geometric_mean(ratios)
        runner.notes.append(f"Speedup over Soar: {mean:.1f} (geometric mean of {len(ratios)})")
