"""The REPL: time to the first prompt in a terminal, and command latency on large agents."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pexpect

from benchmarks.engines import AGENT_DIRECTORY
from benchmarks.harness import BenchmarkRunner, Metrics, measure_cpu_seconds
from benchmarks.loading import REPEAT_COUNT, build_bytecode_environment
from cogarch.repl.loop import Repl
from cogarch.session.session import Session

RULE_TEMPLATE = """sp {{r{0} (state <s> ^superstate nil ^thing <t>) (<t> ^kind k{0} ^size <z>)
    --> (<s> ^operator <o> +) (<o> ^name op{0})}}
"""


def measure_seconds_to_prompt(files: list[str], directory: str) -> float:
    """Return the wall time until `cogarch repl` prompts, with cache and history in `directory`."""
    environment = build_bytecode_environment(directory)
    environment |= {"TERM": "xterm", "XDG_STATE_HOME": directory}
    start = time.perf_counter()
    with pexpect.spawn(sys.executable, ["-m", "cogarch", "repl", *files], env=environment) as child:
        child.expect("cogarch>")
        return time.perf_counter() - start


def measure_startup(*files: str) -> Metrics:
    with TemporaryDirectory() as directory:
        times = [measure_seconds_to_prompt(list(files), directory) for _ in range(REPEAT_COUNT)]
    return {"s wall time": min(times)}


def measure_commands(file: Path, *lines: str) -> Metrics:
    """Load `file`, run three decisions, and measure the CPU time of each command in `lines`."""
    repl = Repl(Session(lambda text: None, 1), print)
    repl.load_files([str(file)], 1)
    repl.execute_input("trace 0; run 3")
    return {f"s for `{line}`": measure_cpu_seconds(repl.execute_input, line) for line in lines}


def measure_large_rule_set() -> Metrics:
    with TemporaryDirectory() as directory:
        path = Path(directory, "many.soar")
        path.write_text("".join(map(RULE_TEMPLATE.format, range(10_000))), "utf-8")
        return measure_commands(path, "why", "why-not r77", "reload")


def run_benchmarks(runner: BenchmarkRunner) -> None:
    runner.measure_case("To the prompt", measure_startup)
    runner.measure_case("To the prompt, with `water-jugs`", measure_startup, "water-jugs")
    counting_path = AGENT_DIRECTORY / "counting.soar"
    runner.measure_case("Counting", measure_commands, counting_path, "run 1000000", "back")
    runner.measure_case("An impasse among 10,000 rules", measure_large_rule_set)
