"""Episodic memory: time to record an episode, and time per decision that retrieves one.

At each step the agent increments a counter, moves on a grid, and changes the color of one item.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.engines import Engine
from benchmarks.harness import WORK_COUNT, BenchmarkRunner, Metrics, get_peak_megabytes

RECORD_TIME = "µs to record"
BASE_RULES = """
sp {start (state <s> ^superstate nil -^count) --> (<s> ^operator.name start)}
sp {apply*start (state <s> ^operator.name start) -->
    (<s> ^count 1 ^odd 1 ^even 0 ^digit 1 ^size ITEMS ^place <p> ^items <i>) (<p> ^x 0 ^y 0)}
sp {count (state <s> ^count <n> -^asking) --> (<s> ^operator.name count)}
sp {apply*count (state <s> ^operator.name count ^count <n> ^odd <o> ^even <e> ^digit <d>) -->
    (<s> ^count <n> - (+ <n> 1) ^odd <o> - <e> ^even <e> - <o> ^digit <d> - (mod (+ <n> 1) 10))}
sp {apply*count*walk (state <s> ^operator.name count ^count <n> ^place <p>) (<p> ^x <x>) -->
    (<p> ^x <x> - (mod (+ <x> 1) 97))}
sp {apply*count*turn (state <s> ^operator.name count ^place <p>) (<p> ^x 96 ^y <y>) -->
    (<p> ^y <y> - (+ <y> 1))}
sp {aim (state <s> ^count <n> ^size {<size> > 0}) --> (<s> ^aim (mod <n> <size>))}
sp {apply*count*paint (state <s> ^operator.name count ^count <n> ^aim <k> ^items.item <i>)
    (<i> ^number <k> ^colour <c>) --> (<i> ^colour <c> - <n>)}
"""
ITEM_RULE = """
sp {item*NUMBER (state <s> ^operator.name count ^count 1 ^items <all>) -->
    (<all> ^item <i>) (<i> ^number NUMBER ^kind thing ^colour 0)}
"""
TRANSIENT_OBJECT_RULE = """
sp {sight*NUMBER (state <s> ^count <n>) -->
    (<s> ^sight <v>) (<v> ^way NUMBER ^distance (mod (+ <n> NUMBER) 7))}
"""
QUERY_DRIVER_RULES = """
sp {stop :o-support (state <s> ^count -^asking) --> (<s> ^asking 0)}
sp {ask (state <s> ^asking <n>) --> (<s> ^operator.name ask)}
sp {apply*ask (state <s> ^operator.name ask ^asking <n>) --> (<s> ^asking <n> - (+ <n> 1))}
"""
QUERY_RULE = "sp {question (state <s> ^asking <n> ^epmem.command <c>) --> (<c> ^query <q>) CUE}"


def build_cues(episode_count: int, item_count: int) -> dict[str, str]:
    """Return the actions that create each cue, by case name."""
    cues_by_name = {
        "selective, recent": f"(<q> ^count {episode_count - 5})",
        "selective, old": "(<q> ^count 7)",
        "selective with common leaves, old": "(<q> ^count 7 ^odd 1 ^type state)",
        "two leaves in an object, old": "(<q> ^place <p>) (<p> ^x 5 ^y 1)",
        "unselective, recent": "(<q> ^odd 1 ^digit 3)",
        "unselective, no full match": "(<q> ^odd 1 ^even 1)",
        "negative, old": "(<q> ^odd 1) (<c> ^neg-query.digit 3 ^before 100)",
    }
    if item_count:
        cues_by_name["one item of many, old"] = "(<q> ^items.item <i>) (<i> ^kind thing ^colour 7)"
    return cues_by_name


def generate_rules(item_count: int, transient_count: int = 0) -> str:
    """Return rules for `item_count` persistent items and `transient_count` objects per step."""
    rules = [BASE_RULES.replace("ITEMS", str(item_count))]
    rules += [ITEM_RULE.replace("NUMBER", str(number)) for number in range(item_count)]
    rules += [
        TRANSIENT_OBJECT_RULE.replace("NUMBER", str(number)) for number in range(transient_count)
    ]
    return "".join(rules)


def measure_recording(
    engine: Engine, episode_count: int, rules: str, database_path: Path | None = None
) -> Metrics:
    """Measure the time per decision that recording adds, to `database_path` if it is not None."""
    engine.load_rule_text(rules)
    baseline_seconds = engine.run_decisions(episode_count)
    engine.execute_command("init-soar")
    if database_path:
        engine.execute_command("epmem --set database file")
        engine.execute_command(f'epmem --set path "{database_path.as_posix()}"')
    initial_megabytes = get_peak_megabytes()
    seconds = engine.time_command("epmem --set learning on") + engine.run_decisions(episode_count)
    recorded_count = int(engine.execute_command("epmem --stats time"))
    if database_path:
        seconds += engine.time_command("epmem --close")
    record_time = (seconds - baseline_seconds) / episode_count * 1e6
    return {
        RECORD_TIME: record_time,
        "MB": get_peak_megabytes() - initial_megabytes,
        WORK_COUNT: recorded_count,
    }


def measure_file_recording(engine: Engine, episode_count: int) -> Metrics:
    with TemporaryDirectory() as directory:
        database_path = Path(directory, "episodes.db")
        return measure_recording(engine, episode_count, generate_rules(0), database_path)


def measure_retrieval(engine: Engine, episode_count: int, item_count: int) -> Metrics:
    """Measure recording and each cue. `WORK_COUNT` sums the numbers of the retrieved episodes."""
    metrics = measure_recording(engine, episode_count, generate_rules(item_count))
    engine.load_rule_text(f"epmem --set trigger none\n{QUERY_DRIVER_RULES}")
    engine.run_decisions(3)
    for name, cue in build_cues(episode_count, item_count).items():
        engine.load_rule_text(QUERY_RULE.replace("CUE", cue))
        engine.run_decisions(2)
        metrics[f"µs per query: {name}"] = engine.measure_decision_microseconds()
        metrics[WORK_COUNT] += int(engine.execute_command("epmem --stats qry-ret"))
    return metrics


def run_benchmarks(runner: BenchmarkRunner) -> None:
    sizes = runner.select_by_mode([10_000, 30_000], [10_000, 100_000])
    for item_count in runner.select_by_mode([0], [0, 1000]):
        state_label = f"{item_count:,} items" if item_count else "a small state"
        results = [
            runner.compare_engines(
                f"{size:,} episodes of {state_label}", measure_retrieval, size, item_count
            )
            for size in sizes
        ]
        for name in "selective, old", "selective with common leaves, old":
            series = [result.cogarch for result in results]
            runner.check_growth(f"Episodes of {state_label}", series, f"µs per query: {name}")
        ratios = [
            soar[metric] / cogarch[metric]
            for cogarch, soar in results
            for metric in soar
            if metric.startswith("µs")
        ]
        label = f"Episodes of {state_label}, minimum ratio"
        runner.check_target(label, min(ratios, default=None), minimum=1)
    name = f"{sizes[0]:,} episodes of 50 new objects"
    runner.compare_engines(name, measure_recording, sizes[0], generate_rules(0, 50))
    runner.compare_engines(f"{sizes[1]:,} episodes to a file", measure_file_recording, sizes[1])
