"""Startup time, loading of rules and saved agents, forking, and call overhead."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.engines import AGENT_DIRECTORY, CogarchEngine, Engine
from benchmarks.harness import BenchmarkRunner, Metrics, measure_cpu_seconds
from benchmarks.rules import generate_rule_set
from cogarch import Agent
lazy from cogarch.domains.urban import make_world
lazy from cogarch.world import Connection

RULE_COUNT, CALL_COUNT, REPEAT_COUNT = 10_000, 10_000, 5


def build_bytecode_environment(cache_directory: str) -> dict[str, str]:
    """Return environment variables that cache bytecode in `cache_directory`, as an install does."""
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache_directory}


def measure_wall_seconds(arguments: list[str], environment: dict[str, str] | None = None) -> float:
    """Return the wall time of `python -m cogarch` with `arguments`."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "cogarch", *arguments]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def measure_startup(*arguments: str) -> Metrics:
    """Return the minimum wall time of `REPEAT_COUNT` runs of cogarch with `arguments`."""
    with TemporaryDirectory() as directory:
        times = [
            measure_wall_seconds(list(arguments), build_bytecode_environment(directory))
            for _ in range(REPEAT_COUNT)
        ]
    return {"s wall time": min(times)}


def measure_rule_loading(engine: Engine) -> Metrics:
    return {"s": engine.load_rule_text(generate_rule_set("alike", RULE_COUNT))}


def measure_save_and_load() -> Metrics:
    agent = Agent()
    agent.add_rules(generate_rule_set("alike", RULE_COUNT))
    with TemporaryDirectory() as directory:
        path = Path(directory, "many.agent")
        return {
            "s to save": measure_cpu_seconds(agent.save, path),
            "s": measure_cpu_seconds(Agent.load, path),
        }


def measure_fork() -> Metrics:
    """Measure `Agent.fork` on the urban memory agent after one training episode."""
    agent = Agent("urban/memory", seed=1, output=lambda text: None)
    world = make_world(level=0, problem="source", mission="survey")
    with Connection(agent, world, seed=0) as connection:
        connection.run_episode(keep_memory=True, max_decisions=200_000)
    return {"ms": min(measure_cpu_seconds(agent.fork) for _ in range(REPEAT_COUNT)) * 1e3}


def measure_single_steps(engine: Engine) -> Metrics:
    """Measure a run of one decision, through the command interpreter and through the API."""
    engine.load_rule_file(AGENT_DIRECTORY / "counting.soar")

    def time_calls(function: Callable[[Any], object], argument: object) -> float:
        seconds = measure_cpu_seconds(lambda: [function(argument) for _ in range(CALL_COUNT)])
        return seconds / CALL_COUNT * 1e6

    run_method = engine.agent.run if isinstance(engine, CogarchEngine) else engine.agent.RunSelf
    method_time = time_calls(run_method, 1)
    return {
        "µs as a command": time_calls(engine.execute_command, "run 1"),
        "µs as a method": method_time,
    }


def run_benchmarks(runner: BenchmarkRunner) -> None:
    name = "`cogarch run water-jugs`"
    metrics = runner.measure_case(name, measure_startup, "run", "water-jugs", "--seed", "1")
    runner.check_target(f"{name}, seconds", metrics.get("s wall time"), 0.25)
    name = f"{RULE_COUNT:,} rules from text"
    metrics = runner.compare_engines(name, measure_rule_loading).cogarch
    runner.check_target(f"{name}, seconds", metrics.get("s"), 2)
    name = f"{RULE_COUNT:,} rules from a saved agent"
    metrics = runner.measure_case(name, measure_save_and_load)
    runner.check_target(f"{name}, seconds", metrics.get("s"), 0.5)
    name = "Forking the trained urban memory agent"
    runner.check_target(f"{name}, ms", runner.measure_case(name, measure_fork).get("ms"), 50)
    runner.compare_engines("A run of one decision", measure_single_steps)
