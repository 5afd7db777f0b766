"""Whether the matcher finds an efficient join order without `multi-attributes` hints."""

from benchmarks.engines import AGENT_DIRECTORY, CogarchEngine, Engine
from benchmarks.harness import WORK_COUNT, BenchmarkRunner, Metrics, get_peak_megabytes

DECISION_TIME = "µs per decision"
# Counts every record type: tokens, WMEs, symbols and others.
RECORDS_PER_PAIR = "kernel records per pair"
HINTS = {
    "puzzle": ({"cell": 16, "tile": 16, "placing": 16, "next": 4}, 20_000),
    "all-paths": ({"area": 64, "gateway": 4, "knows": 64, "member": 8}, 2_000),
}
EQUIJOIN_RULES = """
sp {{begin (state <s> ^superstate nil -^made) --> (<s> ^operator <o> +) (<o> ^name begin)}}
sp {{apply*begin (state <s> ^operator.name begin) --> (<s> ^made 0)}}
sp {{make (state <s> ^made {{ <n> < {size} }}) --> (<s> ^operator <o> +) (<o> ^name make ^n <n>)}}
sp {{apply*make (state <s> ^operator <o>) (<o> ^name make ^n <n>)
    --> (<s> ^made <n> - (+ <n> 1) ^lock <l> ^key <k>) (<l> ^cut <n>) (<k> ^cut (- {size} <n> 1))}}
sp {{join (state <s> {guard} ^lock <l> ^key <k>) (<l> ^cut <cut>) (<k> ^cut <cut>)
    --> (<k> ^opens <l>)}}
sp {{done (state <s> ^made {size}) -{{(<s> ^key <k>) (<k> -^opens)}} --> (halt)}}
"""


def measure_with_hints(
    engine: Engine, agent_name: str, hints: dict[str, int], max_decisions: int
) -> Metrics:
    """Measure decision time after declaring `hints` (attribute -> count) as multi-attributes."""
    for attribute, count in hints.items():
        engine.execute_command(f"multi-attributes {attribute} {count}")
    engine.load_rule_file(AGENT_DIRECTORY / f"{agent_name}.soar")
    seconds = engine.time_command(f"run {max_decisions}")
    return {DECISION_TIME: seconds / engine.decision_count * 1e6, WORK_COUNT: engine.decision_count}


def measure_equijoin(engine: Engine, size: int, is_batched: bool) -> Metrics:
    """Measure a join of two sets of `size` objects, incrementally unless `is_batched`."""
    initial_megabytes = get_peak_megabytes()
    guard = f"^made {size}" if is_batched else ""
    engine.load_rule_text(EQUIJOIN_RULES.format(size=size, guard=guard))
    seconds = engine.time_command(f"run {size + 10}")
    metrics = {"µs per pair": seconds / size * 1e6, "MB": get_peak_megabytes() - initial_megabytes}
    if isinstance(engine, CogarchEngine):
        if engine.agent.firing_counts()["join"] != size:
            raise RuntimeError(f"The rule `join` did not fire exactly {size} times.")
        record_counts = engine.agent.runtime.kernel.count_live_records()
        metrics[RECORDS_PER_PAIR] = sum(record_counts.values()) / size
    return metrics | {WORK_COUNT: engine.decision_count}


def run_benchmarks(runner: BenchmarkRunner) -> None:
    for agent_name, (hints, max_decisions) in HINTS.items():
        with_hints = runner.compare_engines(
            f"{agent_name}, with hints", measure_with_hints, agent_name, hints, max_decisions
        ).cogarch
        without_hints = runner.compare_engines(
            f"{agent_name}, no hints", measure_with_hints, agent_name, {}, max_decisions
        ).cogarch
        if with_hints and without_hints:
            ratio = without_hints[DECISION_TIME] / with_hints[DECISION_TIME]
            runner.check_target(f"{agent_name}, no hints ÷ hints", ratio, maximum=1.2)
    for label, is_batched in ("incrementally", False), ("in one batch", True):
        series = [
            runner.compare_engines(
                f"two sets of {size:,}, joined {label}", measure_equijoin, size, is_batched
            ).cogarch
            for size in runner.select_by_mode([1_000], [1_000, 10_000])
        ]
        runner.check_target(
            f"Two sets joined {label}, {RECORDS_PER_PAIR}", series[0].get(RECORDS_PER_PAIR), 100
        )
        runner.check_growth(f"Two sets joined {label}", series, "µs per pair")
