"""Large rule sets: load time per rule, and time per decision in which one of the rules fires."""

from collections.abc import Callable

from benchmarks.engines import Engine
from benchmarks.harness import BenchmarkRunner, Metrics, get_peak_megabytes

LOAD_TIME, DECISION_TIME = "µs to load a rule", "µs per decision"
# Visits the integers below `size` with a prime stride, and encodes each as ^number and as ^x ^y ^z.
DRIVER_RULES = """
sp {{begin (state <s> ^superstate nil -^n) --> (<s> ^operator <o> +) (<o> ^name begin)}}
sp {{apply*begin (state <s> ^operator.name begin) --> (<s> ^n 0)}}
sp {{step (state <s> ^n <n>) --> (<s> ^operator <o> + ^place <p>) (<o> ^name step)
    (<p> ^number <n> ^x (mod <n> 50) ^y (mod (div <n> 50) 50) ^z (div <n> 2500))}}
sp {{apply*step (state <s> ^operator.name step ^n <n> ^seen <n>)
    --> (<s> ^n <n> - (mod (+ <n> 7919) {size}))}}
"""
SHAPES: dict[str, Callable[[int], str]] = {
    "alike": lambda index: f"^x {index % 50} ^y {index // 50 % 50} ^z {index // 2500}",
    "with distinct constants": lambda index: f"^number {index}",
    "with distinct bounds": lambda index: f"^number {{ >= {index} < {index + 1} }}",
}


def generate_rule_set(shape: str, rule_count: int) -> str:
    """Return `rule_count` rules of `shape`, and a driver that waits for each rule to fire."""
    format_tests = SHAPES[shape]
    return DRIVER_RULES.format(size=rule_count) + "".join(
        f"sp {{see*{index} (state <s> ^place <p>) (<p> {format_tests(index)})"
        f" --> (<s> ^seen {index})}}\n"
        for index in range(rule_count)
    )


def measure_rule_set(engine: Engine, shape: str, rule_count: int) -> Metrics:
    """Measure load time, decision time and memory growth for `rule_count` rules of `shape`."""
    text = generate_rule_set(shape, rule_count)
    initial_megabytes = get_peak_megabytes()
    load_seconds = engine.load_rule_text(text)
    decision_time = engine.measure_decision_microseconds()
    return {
        LOAD_TIME: load_seconds / rule_count * 1e6,
        DECISION_TIME: decision_time,
        "MB": get_peak_megabytes() - initial_megabytes,
    }


def run_benchmarks(runner: BenchmarkRunner) -> None:
    for shape in SHAPES:
        series = [
            runner.compare_engines(
                f"{rule_count:,} {shape}", measure_rule_set, shape, rule_count
            ).cogarch
            for rule_count in runner.select_by_mode([1_000, 10_000], [1_000, 10_000, 100_000])
        ]
        runner.check_growth(f"Rules {shape}", series, LOAD_TIME)
        runner.check_growth(f"Rules {shape}", series, DECISION_TIME)
