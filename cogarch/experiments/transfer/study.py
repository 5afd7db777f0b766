"""Entry point of the transfer study."""

from collections.abc import Iterable
from os import PathLike

from cogarch.agent import FilePath
from cogarch.common.integers import normalize_integer_arguments
from cogarch.domains.urban import Map, Scenario, iter_scenarios
from cogarch.domains.urban.generation import MIN_AREAS
from cogarch.domains.urban.map_files import serialize_map
from cogarch.experiments.runner.agents import list_python_functions
from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.fingerprints import compute_agent_fingerprint, compute_fingerprint
from cogarch.experiments.runner.output_directory import OutputDestination
from cogarch.experiments.runner.replays import RuleFileSnapshot
from cogarch.experiments.runner.study import StudyPlan, execute_study
from cogarch.experiments.transfer.learners import BUNDLED_AGENTS, Learner, load_learner
from cogarch.experiments.transfer.results import Study
from cogarch.experiments.transfer.trial import Task, Trial, run_trial
from cogarch.saving.portable_paths import format_path_label

MAX_TRIALS = 100_000  # Per agent and level, summed over all maps.
MAX_GENERATED_AREAS = 1_000_000  # Summed over all maps.


@normalize_integer_arguments
def run_study(
    *,
    levels: Iterable[int] | None = None,
    agents: Iterable[FilePath | Learner] | FilePath | Learner = BUNDLED_AGENTS,
    map: Map | Scenario | FilePath | None = None,
    generated: int | None = None,
    maps: int = 1,
    trials: int = 40,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: OutputDestination | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Study:
    """Run each agent on each level's target, with and without transfer from its source.

    `map` is a Map, a Scenario, or the path of either. `generated` is a number of areas, and `maps`
    is the number of such maps to generate, from the seeds `seed`, `seed + 1` and so on. `scheduler`
    is the address of a Dask scheduler. If `out` is set, the results are saved in that directory,
    and the same call resumes after an interruption.
    """
    learners = resolve_learners(
        [agents] if isinstance(agents, str | PathLike | Learner) else agents
    )
    rule_files = {learner.name: RuleFileSnapshot(learner.agent) for learner in learners}
    validate_study_size(trials, maps, generated)
    levels = list(levels or ())
    scenarios = [
        (map_index + 1, scenario)
        for map_index in range(maps)
        for scenario in iter_scenarios(map, generated, levels, seed + map_index)
    ]
    for learner in learners:
        learner.validate_map_size(scenarios[0][1].map)
    tasks = [
        Task(learner, scenario, map_number, trial_index + 1, seed)
        for map_number, scenario in scenarios
        for trial_index in range(trials)
        for learner in learners
    ]
    map_description = describe_maps(map, generated, maps)
    plan = StudyPlan(
        name="transfer",
        tasks=tasks,
        run_trial=run_trial,
        trial_result_type=Trial,
        describe_task=Task.format_label,
        aggregate_results=lambda results: Study(tasks, results, map_description, rule_files, jobs),
        describe_inputs=lambda: describe_inputs(tasks),
        unjournaled_indices=find_unjournaled_indices(tasks, learners),
        shared_values=[*learners, *(scenario for _, scenario in scenarios)],
    )
    return execute_study(
        plan, out=out, overwrite=overwrite, jobs=jobs, scheduler=scheduler, progress=progress
    )


def validate_study_size(trial_count: int, map_count: int, area_count: int | None) -> None:
    """Raise StudyError if the counts exceed the limits, or if several maps have no `area_count`."""
    if min(trial_count, map_count) < 1 or trial_count * map_count > MAX_TRIALS:
        raise StudyError(
            f"A study must have from 1 to {MAX_TRIALS:,} trials over all maps, not {trial_count:,}"
            f" trials on each of {map_count:,} maps."
        )
    if area_count is None:
        if map_count > 1:
            raise StudyError(
                f"--maps {map_count} requires generated maps. Add a size, as in --generated 100."
            )
    elif 0 < area_count < MIN_AREAS:
        raise StudyError(
            f"--generated is a number of areas and must be at least {MIN_AREAS}, not {area_count}."
            f" For {area_count} maps, use --generated 100 --maps {area_count}."
        )
    elif map_count > 1 and map_count * area_count > MAX_GENERATED_AREAS:
        raise StudyError(
            f"--maps times --generated must be at most {MAX_GENERATED_AREAS:,} areas, not"
            f" {map_count * area_count:,}."
        )


def describe_inputs(tasks: list[Task]) -> object:
    """Return the agents, maps, scenarios and seed of `tasks`, for the journal's fingerprint."""
    learners = {task.learner.name: task.learner for task in tasks}.values()
    scenarios = {(task.map_number, task.scenario.level): task.scenario for task in tasks}.values()
    return [
        [
            vars(learner) | {"agent": compute_agent_fingerprint(learner.agent)}
            for learner in learners
        ],
        [
            compute_fingerprint(serialize_map(urban_map))
            for urban_map in dict.fromkeys(scenario.map for scenario in scenarios)
        ],
        [
            [scenario.start, flag, sorted(sorted(map(str, pair)) for pair in blocked)]
            for scenario in scenarios
            for flag, blocked in (scenario.source, scenario.target)
        ],
        [len(tasks), tasks[0].seed],
    ]


def find_unjournaled_indices(tasks: list[Task], learners: list[Learner]) -> set[int]:
    """Return the indices in `tasks` of those `learners` that have Python functions.

    Their trials are always rerun, because a change to a function cannot be detected.
    """
    names = {learner.name for learner in learners if list_python_functions(learner.agent)}
    return {index for index, task in enumerate(tasks) if task.learner.name in names}


def resolve_learners(agents: Iterable[FilePath | Learner]) -> list[Learner]:
    """Return `agents` as Learners.

    Raise StudyError if there are none, or if two have the same name.
    """
    learners = [agent if isinstance(agent, Learner) else load_learner(agent) for agent in agents]
    names = [learner.name for learner in learners]
    if not names:
        raise StudyError("agents must contain at least one agent.")
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise StudyError(f"agents contains {duplicates[0]} more than once.")
    return learners


def describe_maps(
    map: Map | Scenario | FilePath | None, area_count: int | None, map_count: int
) -> str:
    """Return a description of the study's maps, for the report heading."""
    if area_count:
        description = "a generated map" if map_count == 1 else f"{map_count} generated maps"
        return f"{description} of {area_count:,} areas"
    if isinstance(map, Map | Scenario):
        return "the given map"
    return "the bundled map" if map is None else format_path_label(map)
