"""Chunking changes no answer of a random deterministic program."""

import pytest
from learning.random_programs import Program, generate_task_rule, solve_tasks

from cogarch import Agent


@pytest.mark.filterwarnings("ignore:.*A chunk cannot test that")
def test_chunking_preserves_answers_across_episodes(seed):
    program = Program(seed, has_hidden_dependencies=True)
    baseline_agent, learning_agent = Agent(seed=0), Agent(seed=0)
    baseline_agent.add_rules(str(program))
    learning_agent.add_rules(f"chunk always\n{program}")
    for episode in range(4):
        task_rule = generate_task_rule(4 * seed + episode, 6)
        expected, baseline_impasses = solve_tasks(baseline_agent, task_rule)
        answers, impasses = solve_tasks(learning_agent, task_rule)
        assert answers == expected and impasses <= baseline_impasses
