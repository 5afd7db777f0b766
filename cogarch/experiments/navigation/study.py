"""Entry point of the navigation study."""

import math
from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path

from cogarch.agent import Agent, FilePath
from cogarch.common.integers import normalize_integer_arguments
from cogarch.domains.navigation.simulation import PAPER_CONDITIONS, Conditions
from cogarch.domains.navigation.world import MAX_TRAINING_EPISODES
from cogarch.experiments.navigation.analysis import (
    PAPER_REPEAT_COUNT,
    PAPER_TEST_COUNT,
    PAPER_TRAINING_LENGTHS,
)
from cogarch.experiments.navigation.learners import Learner, load_agent
from cogarch.experiments.navigation.results import Results
from cogarch.experiments.navigation.traces import compute_learning_curve
from cogarch.experiments.navigation.trial import RepeatResult, RepeatTask, run_repeat
from cogarch.experiments.runner.agents import find_bundled_name, resolve_rule_file
from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.fingerprints import compute_agent_fingerprint
from cogarch.experiments.runner.output_directory import OutputDestination
from cogarch.experiments.runner.replays import RuleFileSnapshot
from cogarch.experiments.runner.study import StudyPlan, execute_study
from cogarch.experiments.runner.tables import label_fields
from cogarch.saving.portable_paths import format_path_label

PAPER_AGENTS = ("a-rel", "a-remrel", "q-rel", "q-remrel")
DEFAULT_AGENTS = (*PAPER_AGENTS, "q-rel-epochs", "q-remrel-epochs", "online")
BUNDLED_AGENTS = (*DEFAULT_AGENTS, "a-chunk", "homing")
ONLINE_TRAINING_LENGTHS = (1, 2, 5)
MAX_REPEATS, MAX_TESTS = 10_000, 1_000_000

# The keys of a RepeatTask in the journal's fingerprint, in field order.
TASK_KEYS = ("agent", "rules", "lengths", "repeat", "tests", "seed", "conditions", "temperature")


@normalize_integer_arguments
def navigation_study(
    agents: FilePath | Sequence[FilePath] = DEFAULT_AGENTS,
    *,
    training: Sequence[int] | None = None,
    repeats: int = PAPER_REPEAT_COUNT,
    tests: int = PAPER_TEST_COUNT,
    seed: int = 0,
    conditions: Conditions = PAPER_CONDITIONS,
    temperature: float | None = None,
    human: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: OutputDestination | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Results:
    """Train and test `agents`, which are names of bundled agents or paths of rule files.

    `temperature` enables Boltzmann selection in Q agents. `human` is the path of a trace to plot
    with the learning curves. `scheduler` is the address of a Dask scheduler. If `out` is set, the
    results are saved in that directory, and the same call resumes after an interruption.
    """
    if not (0 < repeats <= MAX_REPEATS and 0 < tests <= MAX_TESTS):
        raise StudyError(
            f"repeats must be from 1 to {MAX_REPEATS:,} and tests from 1 to {MAX_TESTS:,}, not"
            f" {repeats} and {tests}."
        )
    if training is not None and not (
        training and all(0 < length <= MAX_TRAINING_EPISODES for length in training)
    ):
        raise StudyError(
            f"training must list episode counts from 1 to {MAX_TRAINING_EPISODES:,}, not"
            f" {list(training)}."
        )
    if temperature is not None and not 0 < temperature < math.inf:
        raise StudyError(f"temperature must be finite and above 0, not {temperature}.")
    pilot_curve = compute_learning_curve(human) if human else None
    files = resolve_agent_files([agents] if isinstance(agents, str | PathLike) else agents)
    loaded_agents = {name: load_agent(file) for name, file in files.items()}
    rule_files = {name: RuleFileSnapshot(agent) for name, agent in loaded_agents.items()}
    tasks = []
    for name, agent in loaded_agents.items():
        lengths = sorted(set(training or get_default_lengths(agent)))
        tasks += [
            RepeatTask(name, agent, tuple(lengths), repeat, tests, seed, conditions, temperature)
            for repeat in range(1, repeats + 1)
        ]
    plan = StudyPlan(
        name="navigation",
        tasks=tasks,
        run_trial=run_repeat,
        trial_result_type=RepeatResult,
        describe_task=lambda task: f"{task.agent}, repeat {task.repeat}, seed {task.seed}",
        aggregate_results=lambda results: Results(tasks, results, pilot_curve, rule_files),
        describe_inputs=lambda: describe_inputs(tasks),
        shared_values=loaded_agents.values(),
        progress_label="Repeats",
    )
    return execute_study(
        plan, out=out, overwrite=overwrite, jobs=jobs, scheduler=scheduler, progress=progress
    )


def get_default_lengths(agent: Agent) -> Sequence[int]:
    """Return the training lengths of `agent` if the study specifies none."""
    return ONLINE_TRAINING_LENGTHS if Learner(agent).is_online else PAPER_TRAINING_LENGTHS


def describe_inputs(tasks: list[RepeatTask]) -> object:
    """Return each agent's last task in `tasks`, as data for the journal's fingerprint."""
    last_tasks = {task.agent: task for task in tasks}.values()
    return [
        label_fields(TASK_KEYS, task) | {"rules": compute_agent_fingerprint(task.rules)}
        for task in last_tasks
    ]


def resolve_agent_files(agents: Sequence[FilePath]) -> dict[str, Path]:
    """Return the rule file of each of `agents`, keyed by a unique name for the results."""
    files: dict[str, Path] = {}
    for agent in dict.fromkeys(fspath(agent) for agent in agents):
        # A user's file must not get the name of a bundled agent or of another file.
        label = format_path_label(agent)
        unused_names = (
            candidate
            for candidate in (Path(agent).stem, label, f"./{label}", f"{label} {len(files) + 1}")
            if candidate not in {*BUNDLED_AGENTS, *files}
        )
        name = find_bundled_name(agent, "navigation", BUNDLED_AGENTS) or next(unused_names)
        files[name] = resolve_rule_file(agent, "navigation", BUNDLED_AGENTS)
    if not files:
        raise StudyError("agents must contain at least one agent.")
    return files
