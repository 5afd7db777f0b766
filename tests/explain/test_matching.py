"""Differential tests of WorkingMemoryView against the kernel's Rete."""

from collections import Counter
from random import Random

import pytest

from cogarch import Agent, CommandError
from cogarch.explain import matching
from cogarch.explain.matching import WorkingMemoryView
from cogarch.language.parser import parse_conditions

CONSTANTS = ["1", "2", "1.0", "|1|", "red"]
RELATIONS = ["<>", "<", ">", "<=", ">=", "<=>"]


def create_random_agent(random):
    agent = Agent()
    objects = [agent.state.add("thing", {}) for _ in range(4)]
    for _ in range(22):
        value = random.choice([1, 2, 1.0, "1", "red", *objects])
        random.choice(objects).add(random.choice("ab"), value)
    return agent


def generate_conditions(random):
    """Return the text of a random left-hand side, drawn from the generator `random`."""

    def generate_test():
        variable, constant = f"<{random.choice('xyvw')}>", random.choice(CONSTANTS)
        return random.choice(
            [
                variable,
                variable,
                constant,
                f"{random.choice(RELATIONS)} {random.choice([constant, '<y>', '<u>'])}",
                f"{{ {variable} {random.choice(RELATIONS)} <u> }}",
                f"<< {constant} {random.choice(CONSTANTS)} >>",
            ]
        )

    def generate_pattern():
        attribute = random.choice(["a", "b", "<k>", "a.b"])
        return f"(<{random.choice('xy')}> ^{attribute} {generate_test()})"

    generators = [
        generate_pattern,
        generate_pattern,
        lambda: f"-{generate_pattern()}",
        lambda: f"-{{{generate_pattern()} -{generate_pattern()}}}",
    ]
    parts = [random.choice(generators)() for _ in range(random.randint(1, 3))] + ["(<x> ^b <u>)"]
    random.shuffle(parts)
    return "(state <s> ^thing <x> ^thing <y>)" + " ".join(parts)


def count_timetag_sets(matches):
    """Return `matches` as a multiset of sorted timetag tuples."""
    return Counter(tuple(sorted(element.timetag for element in match)) for match in matches)


def list_match_counts(agent, conditions):
    """Return the number of partial matches in `agent` after each of `conditions`."""
    view = WorkingMemoryView(agent.runtime.kernel)
    return [match_count for _, match_count in view.iter_match_counts(conditions)]


def test_random_conditions_match_as_in_the_kernel():
    random, matched_case_count = Random(1), 0
    for _ in range(25):
        agent = create_random_agent(random)
        for _ in range(12):
            text = generate_conditions(random)
            conditions = parse_conditions(text)
            agent.add_rules(f"sp {{probe {text} --> (halt)}}")
            expected = agent.runtime.kernel.list_matches("probe")
            agent.excise("probe")
            matches = WorkingMemoryView(agent.runtime.kernel).find_matches(conditions, {})
            actual = [match.elements for match in matches]
            assert count_timetag_sets(actual) == count_timetag_sets(expected), text
            assert list_match_counts(agent, conditions)[-1] == len(expected), text
            matched_case_count += bool(expected)
    assert matched_case_count > 100


def test_cross_product_is_counted_without_enumeration():
    agent = Agent()
    agent.state.add("n", list(range(300)))
    conditions = parse_conditions("(state <s> ^n <a> ^n <b> ^n <c> ^n <d>)")
    assert list_match_counts(agent, conditions) == [300**exponent for exponent in (1, 2, 3, 4)]


def test_query_over_attempt_limit_raises_and_leaves_agent_usable(monkeypatch):
    monkeypatch.setattr(matching, "MAX_MATCH_ATTEMPTS", 5000)
    agent = Agent("counter")
    agent.state.add("n", list(range(100)))
    rules = agent.rules
    with pytest.raises(CommandError, match="over 5,000 match attempts"):
        agent.command("query (state <s> ^n <a> ^n <b> ^n <c>)")
    assert agent.rules == rules
    assert agent.run(3).decisions == 3
