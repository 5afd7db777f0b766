"""The range index, for many rules that differ only in their numeric bounds."""

import operator
from random import Random

import pytest
from kernel.record_counts import count_records_after_teardown

from cogarch import Agent

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
NUMBERS = [*range(-9, 10), 0.5, -2.5, 3.0, 2**53, 2**53 + 1, 2.0**53, 10**400, -(10**400), 1.7e308]


def are_constraints_satisfied(value, constraints):
    return all(
        isinstance(value, str) == isinstance(bound, str) and RELATIONS[relation](value, bound)
        for relation, bound in constraints
    )


@pytest.mark.parametrize("seed", range(3))
def test_range_matches_are_exact_while_rules_are_added_and_excised(seed):
    random, agent, constraints_by_rule = Random(seed), Agent(), {}
    values, list_matches = [*NUMBERS, "m"], agent.runtime.kernel.list_matches
    for step in range(300):
        for number in range(step, step + 60 if step % 100 == 0 else step):
            constraints = [(random.choice([*RELATIONS]), random.choice(values)) for _ in range(2)]
            text = " ".join(f"{relation} {bound}" for relation, bound in constraints)
            agent.add_rules(f"sp {{r*{number} (state <s> ^x {{{text}}}) --> (<s> ^y {number})}}")
            constraints_by_rule[f"r*{number}"] = constraints
        if step == 170:
            agent.excise(constraints_by_rule.popitem()[0])
        value = agent.state.add("x", random.choice(values))
        expected = [
            name
            for name, constraints in constraints_by_rule.items()
            if are_constraints_satisfied(value, constraints)
        ]
        assert [name for name in constraints_by_rule if list_matches(name)] == expected
        agent.state.remove("x")
    assert agent.runtime.kernel.count_live_records()["range trees"] == 1
    assert count_records_after_teardown(agent) == count_records_after_teardown(Agent())


def test_range_index_limits_join_attempts():
    agent = Agent()
    rule_template = "sp {{r*{0} (state <s> ^x {{ >= {0} < {1} }}) --> (<s> ^y {0})}}\n"
    agent.add_rules("".join(rule_template.format(number, number + 1) for number in range(200)))

    def count_attempts_after_adding(numbers):
        agent.state.add("x", list(numbers))
        return sum(
            attempt_count for _, attempt_count in agent.runtime.kernel.get_match_costs().values()
        )

    initial_count = count_attempts_after_adding(range(100))
    assert count_attempts_after_adding(range(100, 200)) - initial_count < 100 * 10
