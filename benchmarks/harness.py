"""Measures each case in new processes, alternating between engines, and prints a table."""

import multiprocessing
import resource
import signal
import sys
import time
from collections.abc import Callable
from math import inf
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from benchmarks.engines import CogarchEngine, Engine, SoarEngine

# Metric name -> value, such as {"s to load": 0.5}. Lower is better.
type Metrics = dict[str, float]
# An unprinted metric, such as a decision count, that must be equal for both engines.
WORK_COUNT = "work"
COGARCH_TIMEOUT_SECONDS = 600
# A child of the fork server does not inherit this process's peak resident set size.
PROCESS_CONTEXT = multiprocessing.get_context("forkserver")


def measure_cpu_seconds(function: Callable[..., object], *arguments: object) -> float:
    """Return the CPU time that `function(*arguments)` takes in this thread."""
    start = time.thread_time()
    function(*arguments)
    return time.thread_time() - start


def get_peak_megabytes() -> float:
    """Return this process's peak resident set size. Subtract a previous value to get its growth."""
    units_per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / units_per_megabyte


class Comparison(NamedTuple):
    """The minimum of each metric per engine. Empty for an engine that was skipped or failed."""

    cogarch: Metrics
    soar: Metrics


class BenchmarkRunner:
    """Runs cases, prints their metrics and checks targets.

    A case is a module-level function, so that it can be pickled, and returns `Metrics`.
    """

    def __init__(self, full: bool, rounds: int, only: str, soar: bool, soar_timeout: float) -> None:
        self.is_full, self.round_count, self.name_filter = full, rounds, only
        self.has_soar, self.soar_timeout = soar, soar_timeout
        self.failures: list[str] = []
        self.notes: list[str] = []

    def select_by_mode[T](self, quick: T, full: T) -> T:
        """Return `full` if --full was passed, otherwise `quick`."""
        return full if self.is_full else quick

    def begin_group(self, group: str) -> None:
        """Print the heading and the table header for `group`."""
        print(f"\n### {group}\n")
        self.print_row("Case", "Metric", "cogarch", "Soar", "Soar ÷ cogarch")
        print("|---" * (5 if self.has_soar else 3) + "|")

    def end_group(self) -> None:
        """Print and clear the notes of the current group."""
        print(*(f"\n- {note}" for note in self.notes), sep="", flush=True)
        self.notes.clear()

    def print_row(self, *cells: str) -> None:
        print("|", " | ".join(cells if self.has_soar else cells[:3]), "|", flush=True)

    def measure_case(self, name: str, case: Callable[..., Metrics], *arguments: object) -> Metrics:
        """Measure `case(*arguments)`, for a case that has no Soar equivalent."""
        return self.run_rounds(name, [(case, *arguments)]).cogarch

    def compare_engines(
        self, name: str, case: Callable[..., Metrics], *arguments: object
    ) -> Comparison:
        """Measure `case(engine, *arguments)` with a new instance of each engine."""
        engine_classes = [CogarchEngine, SoarEngine] if self.has_soar else [CogarchEngine]
        return self.run_rounds(
            name,
            [(run_with_engine, engine_class, case, *arguments) for engine_class in engine_classes],
        )

    def run_rounds(self, name: str, calls: list[tuple[Any, ...]]) -> Comparison:
        """Run `calls` (cogarch's, then Soar's) in each round; print and return the minimum metrics.

        The case `name` fails if cogarch's call fails or the engines differ in `WORK_COUNT`.
        """
        best, errors = Comparison({}, {}), ["", ""]
        if self.name_filter.lower() not in name.lower():
            return best
        timeouts = COGARCH_TIMEOUT_SECONDS, self.soar_timeout
        for _ in range(self.round_count):
            for engine_index, call in enumerate(calls):
                if errors[engine_index]:
                    continue
                outcome = run_in_subprocess(call, timeouts[engine_index])
                if isinstance(outcome, str):
                    errors[engine_index] = outcome
                    continue
                minimums = best[engine_index]
                for metric, value in outcome.items():
                    minimums[metric] = min(value, minimums.get(metric, value))
        cogarch_work, soar_work = (metrics.pop(WORK_COUNT, None) for metrics in best)
        if soar_work is not None and cogarch_work != soar_work:
            errors[0] = errors[0] or f"did {cogarch_work} units of work where Soar did {soar_work}"
        if errors[0]:
            self.failures.append(f"{name}: {errors[0]}")
            self.print_row(name, "", "failed", "", "")
            return Comparison({}, {})
        self.print_comparison(name, best, errors[1])
        return best

    def print_comparison(self, name: str, comparison: Comparison, soar_error: str) -> None:
        """Print one row per metric of `comparison`. `soar_error` replaces a missing Soar value."""
        for metric, cogarch_value in comparison.cogarch.items():
            soar_value = comparison.soar.get(metric)
            ratio = format_value(soar_value / cogarch_value) if soar_value and cogarch_value else ""
            soar_text = soar_error if soar_value is None else format_value(soar_value)
            self.print_row(name, metric, format_value(cogarch_value), soar_text, ratio)
            name = soar_error = ""

    def check_target(
        self, label: str, value: float | None, maximum: float = inf, minimum: float = 0
    ) -> None:
        """Record a failure unless `value` is from `minimum` to `maximum`, or None (unmeasured)."""
        if value is not None:
            target = f"at least {minimum:,g}" if minimum else f"at most {maximum:,g}"
            line = f"{label}: {format_value(value)} (target: {target})"
            is_met = minimum <= value <= maximum
            self.notes.append(line if is_met else f"{line}, **missed**")
            if not is_met:
                self.failures.append(line)

    def check_growth(
        self, label: str, series: list[Metrics], metric: str, max_ratio: float = 2
    ) -> None:
        """Check that no later `metric` in `series` exceeds `max_ratio` times the first."""
        values = [metrics[metric] for metrics in series if metrics]
        if len(values) > 1:
            growth = max(values[1:]) / values[0]
            self.check_target(f"{label}, growth of {metric}", growth, max_ratio)


def format_value(value: float) -> str:
    """Format `value` with three significant digits, or as an integer from 100 up."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def run_with_engine(
    engine_class: type[Engine], case: Callable[..., Metrics], *arguments: object
) -> Metrics:
    return case(engine_class(), *arguments)


def run_in_subprocess(call: tuple[Any, ...], timeout: float) -> Metrics | str:
    """Run `call` (a function and its arguments) with `timeout` CPU seconds.

    Return its metrics, or an error message if the process timed out or crashed.
    """
    reader, writer = PROCESS_CONTEXT.Pipe(duplex=False)
    process = PROCESS_CONTEXT.Process(target=run_worker, args=(writer, timeout, *call))
    process.start()
    writer.close()
    try:
        metrics: Metrics = reader.recv()
        return metrics
    except EOFError:
        process.join()
        return f"over {timeout:g} s" if process.exitcode == -signal.SIGPROF else "crashed"
    finally:
        process.kill()
        process.join()


def run_worker(
    writer: Connection, timeout: float, case: Callable[..., Metrics], *arguments: object
) -> None:
    """Send the result of `case(*arguments)` to `writer`. This is the subprocess's entry point."""
    # SIGPROF terminates the process after `timeout` CPU seconds.
    signal.setitimer(signal.ITIMER_PROF, timeout)
    writer.send(case(*arguments))
