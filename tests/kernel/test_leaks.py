"""Every kernel record is freed by its owner."""

import pytest
from kernel.random_agents import LEARNING_RULES, RandomAgent, iter_run_commands
from kernel.record_counts import count_records_after_teardown

from cogarch import Agent

pytestmark = pytest.mark.filterwarnings("ignore::cogarch.CogarchWarning")


def check_random_agent(seed, is_learning):
    """Run the agent for `seed` twice, assert that nothing leaks, and return its firing count."""
    agent = Agent(seed=seed)
    agent.add_rules(str(RandomAgent(seed)) + LEARNING_RULES * is_learning)
    for _ in range(2):
        for command in iter_run_commands():
            agent.command(command)
            agent.runtime.kernel.check_invariants()
        firing_count = agent.statistics.firings
        agent.reset()
        assert len(agent.elements()) == len(Agent().elements())
    assert count_records_after_teardown(agent) == count_records_after_teardown(Agent())
    return firing_count


@pytest.mark.parametrize("is_learning", [False, True])
def test_random_agent_leaks_no_records(is_learning):
    assert sum(check_random_agent(seed, is_learning) for seed in range(8)) > 100


@pytest.mark.parametrize("agent_name", ["counter", "water-jugs", "blocks"])
@pytest.mark.parametrize("decision_count", [2, 4, 5, 1000])
def test_reset_frees_all_records_allocated_by_run(agent_name, decision_count):
    agent = Agent(agent_name, seed=0)
    initial_counts = agent.runtime.kernel.count_live_records()
    agent.run(decision_count)
    assert agent.runtime.kernel.count_live_records() != initial_counts
    agent.reset()
    assert agent.runtime.kernel.count_live_records() == initial_counts
