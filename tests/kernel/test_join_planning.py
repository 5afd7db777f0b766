"""Join planning. Cost is measured in join attempts, so no test depends on timing."""

import pytest

from cogarch import Agent

OBJECT_COUNT = 1000


def count_join_attempts(agent):
    return agent.runtime.kernel.get_match_costs()["subject"][1]


@pytest.mark.parametrize(
    "conditions",
    [
        "(<w> ^left <a> ^right <b>) (<a> ^key <k>) (<b> ^key <k>)",
        "(<w> ^left <a> ^right <b> ^by <name>) (<a> ^<name> <k>) (<b> ^key <k>)",
        "(<w> ^left <a>) (<a> ^key <k>) -{(<w> ^right <b>) (<b> ^key <k> ^odd 1)}",
    ],
)
def test_equality_join_avoids_cross_product(conditions):
    agent = Agent()
    agent.add_rules(f"sp {{subject (state <s> ^world <w>) {conditions} --> (<a> ^seen yes)}}")
    objects = [{"key": key, "odd": key % 2} for key in range(OBJECT_COUNT)]
    world = agent.state.add("world", {"left": objects, "right": objects, "by": "key"})
    agent.run(1)
    assert sum("seen" in item for item in world.all("left")) >= OBJECT_COUNT / 2
    assert count_join_attempts(agent) < 50 * OBJECT_COUNT


def test_lookup_by_value_avoids_linear_scan():
    agent = Agent()
    agent.add_rules(
        """sp {step (state <s> ^count <c>) --> (<s> ^operator <o> +) (<o> ^key <c>)}
           sp {begin :o-support (state <s> ^superstate nil) --> (<s> ^count 0)}
           sp {subject (state <s> ^operator.key <k> ^item <i>) (<i> ^key <k> ^next <n>)
               --> (<s> ^count <k> - <n>)}"""
    )
    agent.state.add("item", [{"key": key, "next": key + 1} for key in range(OBJECT_COUNT)])
    agent.run(100)
    initial_attempts = count_join_attempts(agent)
    agent.run(500)
    assert agent.state["count"] == 598
    assert count_join_attempts(agent) - initial_attempts < 10 * 500
