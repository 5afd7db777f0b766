"""Semantic memory: storage and cue-based retrieval, through rules, commands and Python."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.engines import CogarchEngine, Engine
from benchmarks.harness import WORK_COUNT, BenchmarkRunner, Metrics, measure_cpu_seconds

STORE_TIME, QUERY_TIME = "µs to store a fact", "µs per query"
FACTS_PER_CONCEPT = 5
QUERY_COUNT = 5_000
SETUP_SCRIPT = """
smem --enable
smem --set activation-mode {mode}
sp {{begin (state <s> ^superstate nil -^step) --> (<s> ^operator <o> +) (<o> ^name begin)}}
sp {{apply*begin (state <s> ^operator.name begin) --> (<s> ^step 0 ^found 0)}}
sp {{step (state <s> ^step <n>) --> (<s> ^operator <o> +) (<o> ^step <n>)}}
sp {{apply*step (state <s> ^operator.step <n>) --> (<s> ^step <n> - (+ <n> 1))}}
sp {{apply*step*withdraw (state <s> ^operator.step ^smem.command <c>) (<c> ^<part> <old>)
    --> (<c> ^<part> <old> -)}}
sp {{apply*step*count (state <s> ^operator.step ^smem.result.retrieved.id ^found <n>)
    --> (<s> ^found <n> - (+ <n> 1))}}
"""
STORE_RULE = """
sp {command (state <s> ^operator.step <n> ^smem.command <c>) --> (<c> ^store <x>)
    (<x> ^id <n> ^kind thing ^group (mod <n> 100) ^size (mod <n> 997) ^name (concat n <n>))}
"""
QUERY_RULE = """
sp {{command (state <s> ^operator.step <n> ^smem.command <c>) --> (<c> ^query <q>) {cue}}}
"""
CUES = {
    "selective": "(<q> ^kind thing ^id (mod (* <n> 7919) {concepts}))",
    "unselective": "(<q> ^kind thing ^name <any>)",
    "one in a hundred, with a negative cue and a bound": """
        (<q> ^group (mod <n> 100)) (<c> ^neg-query.size 3 ^math-query.size.less 500)""",
}


def build_facts(index: int) -> dict[str, object]:
    """Return the attributes and values of the concept numbered `index`."""
    return {
        "id": index,
        "kind": "thing",
        "group": index % 100,
        "size": index % 997,
        "name": f"n{index}",
    }


def time_storage_by_rules(engine: Engine, concept_count: int) -> float:
    """Store `concept_count` concepts, one per decision, and return the CPU seconds."""
    engine.load_rule_text(STORE_RULE)
    return engine.run_decisions(concept_count)


def format_clause(index: int) -> str:
    """Return the `smem --add` clause for the concept numbered `index`."""
    facts = " ".join(f"^{name} {value}" for name, value in build_facts(index).items())
    return f"(<c{index}> {facts})\n"


def time_storage_by_command(engine: Engine, concept_count: int) -> float:
    """Store `concept_count` concepts with one `smem --add`, and return the CPU seconds."""
    clauses = "".join(map(format_clause, range(concept_count)))
    return engine.load_rule_text(f"smem --add {{\n{clauses}}}")


def measure_store_and_query(
    engine: Engine, store_method: str, fact_count: int, activation_mode: str
) -> Metrics:
    """Measure storing `fact_count` facts by `store_method`, then each cue in `CUES`.

    Where a rule issues the command, the time includes its decision.
    """
    concept_count = fact_count // FACTS_PER_CONCEPT
    engine.load_rule_text(SETUP_SCRIPT.format(mode=activation_mode))
    engine.run_decisions(2)
    metrics = {STORE_TIME: STORE_METHODS[store_method](engine, concept_count) / fact_count * 1e6}
    for name, cue in CUES.items():
        engine.load_rule_text(QUERY_RULE.format(cue=cue.format(concepts=concept_count)))
        metrics[f"{QUERY_TIME}, {name}"] = engine.run_decisions(QUERY_COUNT) / QUERY_COUNT * 1e6
    output = engine.execute_command("print --exact (s1 ^found *)")
    retrieved_count = int(output.split("^found")[1].split(")")[0])
    edge_count = int(engine.execute_command("smem --stats edges"))
    return metrics | {WORK_COUNT: retrieved_count + edge_count}


STORE_METHODS = {"rules": time_storage_by_rules, "smem --add": time_storage_by_command}


def measure_single_commands(engine: Engine, concept_count: int, use_file: bool) -> Metrics:
    """Measure one `smem --add` and one `smem --query` per concept.

    If `use_file` is true, cogarch commits after each command, whereas Soar commits only on exit.
    """
    add_commands = [f"smem --add {{{format_clause(index)}}}" for index in range(concept_count)]
    query_commands = [f"smem --query {{(<cue> ^id {index})}}" for index in range(concept_count)]
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        if use_file:
            engine.execute_command("smem --set database file")
            engine.execute_command(f'smem --set path "{Path(directory, "facts.db").as_posix()}"')
        add_seconds = sum(map(engine.time_command, add_commands))
        query_seconds = sum(map(engine.time_command, query_commands))
    return {
        "µs per `smem --add`": add_seconds / concept_count * 1e6,
        "µs per `smem --query`": query_seconds / concept_count * 1e6,
    }


def measure_python_api(fact_count: int, use_file: bool) -> Metrics:
    """Measure `add` and `query` of `Agent.semantic` with `fact_count` facts."""
    agent, concept_count = CogarchEngine().agent, fact_count // FACTS_PER_CONCEPT
    memory = agent.semantic
    with TemporaryDirectory() as directory:
        if use_file:
            agent.settings["smem path"] = str(Path(directory, "facts.db"))
        store_seconds = measure_cpu_seconds(
            lambda: [memory.add(build_facts(index)) for index in range(concept_count)]
        )
        query_seconds = measure_cpu_seconds(
            lambda: [memory.query({"id": index % concept_count}) for index in range(QUERY_COUNT)]
        )
        agent.settings["smem database"] = "memory"
    return {
        STORE_TIME: store_seconds / fact_count * 1e6,
        QUERY_TIME: query_seconds / QUERY_COUNT * 1e6,
    }


def run_benchmarks(runner: BenchmarkRunner) -> None:
    sizes = runner.select_by_mode([10_000, 100_000], [10_000, 100_000, 1_000_000])
    cases = [(store_method, "recency") for store_method in STORE_METHODS]
    cases.append(("rules", "base-level"))
    for store_method, activation_mode in cases:
        name = f"by {store_method}, {activation_mode}"
        results = [
            runner.compare_engines(
                f"{fact_count:,} facts {name}",
                measure_store_and_query,
                store_method,
                fact_count,
                activation_mode,
            )
            for fact_count in sizes
        ]
        series = [result.cogarch for result in results]
        for cue in "selective", "unselective":
            runner.check_growth(f"Facts {name}", series, f"{QUERY_TIME}, {cue}")
        ratios = [soar[metric] / cogarch[metric] for cogarch, soar in results for metric in soar]
        label = f"Facts {name}, minimum Soar ÷ cogarch"
        runner.check_target(label, min(ratios, default=None), minimum=1)
    for use_file in False, True:
        storage_label = "a file" if use_file else "memory"
        name = f"10,000 facts in {storage_label}, one command per concept"
        runner.compare_engines(name, measure_single_commands, 10_000 // FACTS_PER_CONCEPT, use_file)
        name = f"{sizes[1]:,} facts from Python, in {storage_label}"
        runner.measure_case(name, measure_python_api, sizes[1], use_file)
