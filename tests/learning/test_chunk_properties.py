"""Chunks reduce a random agent's impasses and never change its answers."""

from learning.random_programs import Program, generate_task_rule, solve_tasks
from support.soar_reference import run_on_soar

from cogarch import Agent


def create_agent(seed, extra_source=""):
    agent = Agent(seed=0)
    agent.add_rules(f"{Program(seed)}\n{extra_source}")
    return agent


def format_chunks(agent):
    return [agent.rule(name) for name in agent.rules if name.startswith("chunk")]


def check_transfer(seed):
    """Check the program for `seed`, and return the number of impasses saved on held-out tasks."""
    training_tasks, test_tasks = (
        generate_task_rule(2 * seed, 6),
        generate_task_rule(2 * seed + 1, 12),
    )
    baseline_agent, learning_agent = create_agent(seed), create_agent(seed, "chunk always")
    expected, baseline_impasses = solve_tasks(baseline_agent, training_tasks)
    answers, training_impasses = solve_tasks(learning_agent, training_tasks)
    assert answers == expected and training_impasses <= baseline_impasses
    learning_agent.command("chunk never")
    assert solve_tasks(learning_agent, training_tasks) == (expected, 0)

    expected, baseline_impasses = solve_tasks(baseline_agent, test_tasks)
    answers, test_impasses = solve_tasks(learning_agent, test_tasks)
    assert answers == expected and test_impasses <= baseline_impasses
    reloaded_agent = create_agent(seed, "\n".join(format_chunks(learning_agent)))
    assert solve_tasks(reloaded_agent, test_tasks) == (expected, test_impasses)
    return baseline_impasses - test_impasses


def test_learned_and_reloaded_chunks_preserve_answers_without_extra_impasses():
    assert sum(check_transfer(seed) for seed in range(10)) > 20


def test_soar_solves_tasks_with_printed_chunks_without_substates():
    scripts = []
    for seed in range(10):
        learning_agent = create_agent(seed, "chunk always")
        solve_tasks(learning_agent, generate_task_rule(seed, 4))
        rule_names = ["propose*solve", "finish", "tasks"]
        scripts.append(
            [
                *map(learning_agent.rule, rule_names),
                *format_chunks(learning_agent),
                "run 50",
                "print --stack",
            ]
        )
    for *_, run_output, stack_output in run_on_soar(scripts):
        assert "halted" in run_output and stack_output.count("==>S") == 1
