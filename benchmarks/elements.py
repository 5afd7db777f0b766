"""Large working memories: construction time, size per element and time per decision."""

from benchmarks.engines import Engine
from benchmarks.harness import BenchmarkRunner, Metrics, get_peak_megabytes

ADD_TIME = "µs to add an element"
DECISION_TIME = "µs per decision that accesses it"
UNRELATED_DECISION_TIME = "µs per unrelated decision"
ELEMENT_SIZE = "bytes per element"
INITIAL_RULES = """
sp {begin (state <s> ^superstate nil -^built) --> (<s> ^operator <o> +) (<o> ^name begin)}
sp {apply*begin (state <s> ^operator.name begin) --> (<s> ^built 0 ^tree <t> ^at <t> ^tick 1)}
"""
BUILD_RULES = """
sp {{build (state <s> ^built {{ <n> < {steps} }})
    --> (<s> ^operator <o> +) (<o> ^name build ^n <n>)}}
sp {{apply*build (state <s> ^operator <o>) (<o> ^name build ^n <n>)
    --> (<s> ^built <n> - (+ <n> 1))}}
sp {{step (state <s> ^built {steps} ^tick <tick>)
    --> (<s> ^operator <o> +) (<o> ^name step ^tick <tick> ^pick (mod (div <tick> 7) {choices}))}}
sp {{apply*step (state <s> ^operator <o>) (<o> ^name step ^tick <tick>)
    --> (<s> ^tick <tick> - (mod (* <tick> 48271) 2147483647))}}
"""
COUNTER_RULES = """
excise step
sp {count (state <s> ^tick <tick>) --> (<s> ^operator <o> +) (<o> ^name count ^from <tick>)}
sp {apply*count (state <s> ^operator.from <tick> ^tick <tick>)
    --> (<s> ^tick <tick> - (+ <tick> 1))}
"""
TRAVERSAL_RULES = """
sp {down (state <s> ^operator <o> ^at <node> ^tick <tick>) (<o> ^name step ^pick <i> ^tick <tick>)
    (<node> ^<i> <child> -^0 leaf) --> (<s> ^at <node> - <child>)}
sp {again (state <s> ^operator <o> ^at <node> ^tick <tick> ^tree <root>) (<o> ^tick <tick>)
    (<node> ^0 leaf) --> (<s> ^at <node> - <root>)}
"""


def generate_tree_agent(exponent: int) -> tuple[str, int, int]:
    """Return (rules, build decisions, element count) for a 10-ary tree of depth `exponent`.

    The agent builds one level per decision, then follows random paths from the root to a leaf.
    """
    rules = [BUILD_RULES.format(steps=exponent, choices=10), TRAVERSAL_RULES]
    for level in range(exponent):
        path = "".join(f".<a{step}>" for step in range(level))
        branches = (f"^{i} <c{i}>" if level < exponent - 1 else f"^{i} leaf" for i in range(10))
        rules.append(
            f"sp {{grow*{level} (state <s> ^operator <o> ^tree{path} <node>)"
            f" (<o> ^name build ^n {level}) --> (<node> {' '.join(branches)})}}"
        )
    return "\n".join(rules), exponent, sum(10 ** (level + 1) for level in range(exponent))


def generate_number_agent(exponent: int) -> tuple[str, int, int]:
    """Return (rules, build decisions, element count) for 10**`exponent` numbers under ^item.

    The agent adds 100 numbers per decision, then negates a random one per decision.
    """
    size = 10**exponent
    values = " ".join(f"(+ (* <n> 100) {i + 1})" for i in range(100))
    rules = f"""
    sp {{grow (state <s> ^operator <o>) (<o> ^name build ^n <n>) --> (<s> ^item {values})}}
    sp {{aim (state <s> ^operator <o> +) (<o> ^name step ^pick <i>)
        --> (<o> ^either (+ <i> 1) (- -1 <i>))}}
    sp {{swap (state <s> ^operator <o> ^item <i> ^tick <tick>) (<o> ^either <i> ^tick <tick>)
        --> (<s> ^item <i> - (- 0 <i>))}}
    """
    return BUILD_RULES.format(steps=size // 100, choices=size) + rules, size // 100, size


def generate_object_agent(exponent: int) -> tuple[str, int, int]:
    """Return (rules, build decisions, element count) for 10**`exponent` elements in objects.

    The agent adds objects under ^item, then looks up a random one by ^id and replaces it.
    """
    size = 10**exponent
    items = " ".join(f"(<s> ^item <i{i}>) (<i{i}> ^id (+ (* <n> 50) {i}))" for i in range(50))
    rules = f"""
    sp {{grow (state <s> ^operator <o>) (<o> ^name build ^n <n>) --> {items}}}
    sp {{replace (state <s> ^operator <o> ^item <old> ^tick <tick>) (<o> ^pick <id> ^tick <tick>)
        (<old> ^id <id>) --> (<s> ^item <old> - <new>) (<new> ^id <id>)}}
    """
    return BUILD_RULES.format(steps=size // 100, choices=size // 2) + rules, size // 100, size


SHAPES = {
    "as a tree": generate_tree_agent,
    "as numbers under one attribute": generate_number_agent,
    "as objects under one attribute": generate_object_agent,
}


def measure_large_memory(engine: Engine, shape: str, exponent: int) -> Metrics:
    """Measure a memory of the given `shape` and about 10**`exponent` elements.

    Times its construction, decisions that access it, and decisions that do not.
    """
    rules, build_decisions, element_count = SHAPES[shape](exponent)
    engine.load_rule_text(INITIAL_RULES + rules)
    initial_megabytes = get_peak_megabytes()
    build_seconds = engine.run_decisions(build_decisions + 2)
    decision_time = engine.measure_decision_microseconds()
    byte_count = (get_peak_megabytes() - initial_megabytes) * 2**20
    engine.load_rule_text(COUNTER_RULES)
    unrelated_decision_time = engine.measure_decision_microseconds()
    return {
        ADD_TIME: build_seconds / element_count * 1e6,
        UNRELATED_DECISION_TIME: unrelated_decision_time,
        DECISION_TIME: decision_time,
        ELEMENT_SIZE: byte_count / element_count,
    }


def run_benchmarks(runner: BenchmarkRunner) -> None:
    for shape in SHAPES:
        series = [
            runner.compare_engines(
                f"{10**exponent:,} {shape}", measure_large_memory, shape, exponent
            ).cogarch
            for exponent in runner.select_by_mode([4, 5], [4, 5, 6])
        ]
        for metric in ADD_TIME, UNRELATED_DECISION_TIME, DECISION_TIME:
            runner.check_growth(f"Elements {shape}", series, metric)
        if runner.is_full:
            label = f"A million elements {shape}, {ELEMENT_SIZE}"
            runner.check_target(label, series[-1].get(ELEMENT_SIZE), maximum=400)
