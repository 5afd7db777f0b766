"""Memory growth in long runs, measured after a warm-up of one tenth of the run."""

from collections.abc import Callable

from benchmarks.engines import AGENT_DIRECTORY, CogarchEngine
from benchmarks.harness import BenchmarkRunner, Metrics, get_peak_megabytes
from cogarch import Agent, Stop

MEMORY_GROWTH = "MB of growth"


def measure_memory_growth(run_batch: Callable[[], object]) -> Metrics:
    """Call `run_batch` ten times, and return the growth of peak memory after the first call."""
    run_batch()
    initial_megabytes = get_peak_megabytes()
    for _ in range(9):
        run_batch()
    return {MEMORY_GROWTH: get_peak_megabytes() - initial_megabytes}


def measure_long_run(agent_name: str, decision_count: int) -> Metrics:
    engine = CogarchEngine()
    engine.load_rule_file(AGENT_DIRECTORY / f"{agent_name}.soar")
    return measure_memory_growth(lambda: engine.run_decisions(decision_count // 10))


def measure_resets(agent_name: str, chunk_mode: str, episode_count: int) -> Metrics:
    """Measure memory growth over `episode_count` episodes, excising the chunks after each."""
    agent = Agent(agent_name, seed=1, output=lambda text: None)
    agent.settings["chunk mode"] = chunk_mode

    def run_batch() -> None:
        for _ in range(episode_count // 10):
            if agent.run().reason != Stop.HALTED:
                raise RuntimeError(f"The agent {agent_name} stopped without halting.")
            agent.excise(*agent.chunks)
            agent.reset()

    return measure_memory_growth(run_batch)


def run_benchmarks(runner: BenchmarkRunner) -> None:
    decision_count, episode_count = runner.select_by_mode((500_000, 2_000), (10_000_000, 100_000))
    results = {}
    for label, agent_name in ("counting", "counting"), ("products in substates", "products"):
        name = f"{decision_count:,} decisions, {label}"
        results[name] = runner.measure_case(name, measure_long_run, agent_name, decision_count)
    for label, mode in ("blocks", "never"), ("blocks, relearning chunks", "always"):
        name = f"{episode_count:,} episodes of {label}"
        results[name] = runner.measure_case(name, measure_resets, "blocks", mode, episode_count)
    for name, metrics in results.items():
        runner.check_target(f"{name}, {MEMORY_GROWTH}", metrics.get(MEMORY_GROWTH), maximum=1)
