"""Entry point of an experiment in any world."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from typing import Any

from cogarch.experiments.custom.agents import (
    AgentsArgument,
    Functions,
    list_world_functions,
    load_agent,
    name_agents,
)
from cogarch.experiments.custom.design import (
    DEFAULT_MAX_DECISIONS,
    Design,
    Stage,
    Transfer,
    Variant,
    WorldArgument,
)
from cogarch.experiments.custom.results import ExperimentResults
from cogarch.experiments.custom.trial import Task, Trial, run_trial
from cogarch.experiments.custom.validation import (
    attribute_errors,
    is_collection,
    is_integer,
    require_argument,
    validate_count,
    validate_mapping,
    validate_names,
)
from cogarch.experiments.custom.variants import (
    MAX_EPISODES,
    SweepPoint,
    iter_sweep_points,
    validate_sweep,
    validate_transfer,
)
from cogarch.experiments.custom.worlds import resolve_world
from cogarch.experiments.runner.output_directory import OutputDestination
from cogarch.experiments.runner.replays import RuleFileSnapshot
from cogarch.experiments.runner.study import StudyPlan, execute_study
from cogarch.experiments.runner.user_code import compute_code_fingerprint, compute_file_digest
from cogarch.runtime.settings import validate_setting
from cogarch.world import MultiAgentWorld, World
from cogarch.world.functions import load_functions
from cogarch.world.multi_agent import validate_multi_agent_world

MAX_SEEDS = 100_000
MAX_TRIALS = 1_000_000
MAX_DEFAULT_WINDOW = 10


def run_experiment(
    agents: AgentsArgument,
    world: WorldArgument,
    *,
    options: Mapping[str, Any] | None = None,
    players: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    functions: Functions | Sequence[str] = (),
    sweep: Mapping[str, Iterable[Any]] | None = None,
    transfer: Transfer | None = None,
    episodes: int = 100,
    seeds: int | Iterable[int] = 10,
    seed: int = 0,
    max_decisions: int = DEFAULT_MAX_DECISIONS,
    keep_memory: bool = False,
    window: int | None = None,
    replays: bool | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: OutputDestination | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> ExperimentResults:
    """Run each of `agents` for `episodes` in `world`, with each seed at each point of `sweep`.

    `options` are the world's keyword arguments, and `settings` override the agents' settings.
    In a multi-agent world, every player is a copy of the agent, unless `players` maps its name to
    another agent, to which `settings`, `sweep` and `transfer` do not apply.
    `functions` maps names to callables for rules, or lists their modules. `sweep` maps the names of
    settings and options to lists of values. `seeds` is a list, or a count that starts at `seed`.
    `transfer` adds training in source worlds, and a control without it. `window` is the number of
    episodes in an initial, final or moving mean. `replays` defaults to whether `out` is set.

    If `out` is set, the results are saved in that directory, and the same call resumes after an
    interruption. Trials that raise are listed in the result's `failures`, with a warning. If all
    raise, so does this function, with TrialError.
    """
    episodes = validate_count(episodes, MAX_EPISODES, "episodes")
    if window is None:
        window = min(max(episodes // 10, 1), MAX_DEFAULT_WINDOW)
    window = validate_count(window, episodes, "window")
    seed_list = validate_seeds(seeds, seed)
    require_argument(isinstance(keep_memory, bool), "a boolean", keep_memory, "keep_memory")
    require_argument(isinstance(replays, bool | None), "a boolean", replays, "replays")
    if transfer is not None:
        transfer = validate_transfer(transfer)
    design = Design(
        validate_count(max_decisions, 2**62, "max_decisions"),
        # A reset after the first episode would discard the carried working memory.
        keep_memory or bool(transfer and transfer.memory),
        transfer and replace(transfer, sources=()),
    )
    settings = validate_mapping(settings, "settings")
    for name, value in settings.items():
        with attribute_errors("settings", name):
            validate_setting(name, value)
    with attribute_errors("world"):
        target = Stage(
            resolve_world(world).override_options(validate_mapping(options, "options")), episodes
        )
    sweep = validate_sweep(sweep, transfer is not None)
    points = list(iter_sweep_points(sweep, settings, target, transfer))
    players = validate_mapping(players, "players")
    variants = create_variants(agents, players, functions, points, design)
    trial_count = len(variants) * len(seed_list)
    expected = f"few enough for at most {MAX_TRIALS:,} trials over all agents and swept values"
    require_argument(trial_count <= MAX_TRIALS, expected, len(seed_list), "seeds")
    has_replays = out is not None if replays is None else replays
    tasks = [
        Task(design, variant, trial_seed, has_replays and trial_seed == seed_list[0])
        for variant in variants
        for trial_seed in seed_list
    ]
    named_agents = {variant.agent_name: variant.agent for variant in variants if has_replays}
    rule_files = {name: RuleFileSnapshot(agent) for name, agent in named_agents.items()}
    plan = StudyPlan(
        name="study",
        tasks=tasks,
        run_trial=run_trial,
        trial_result_type=Trial,
        describe_task=Task.format_label,
        aggregate_results=lambda outcomes: ExperimentResults(tasks, outcomes, window, rule_files),
        accepts_failures=True,
        describe_inputs=lambda: [describe_inputs(design, variants), seed_list, has_replays],
        shared_values=variants,
    )
    return execute_study(
        plan, out=out, overwrite=overwrite, jobs=jobs, scheduler=scheduler, progress=progress
    )


def validate_seeds(seeds: Any, first_seed: Any) -> list[int]:
    """Return the list `seeds`, or that many consecutive seeds from `first_seed`."""
    require_argument(is_integer(first_seed) and first_seed >= 0, "0 or more", first_seed, "seed")
    if not is_collection(seeds):
        return list(range(first_seed, first_seed + validate_count(seeds, MAX_SEEDS, "seeds")))
    seeds = list(seeds)
    # `Random` ignores the sign of a seed.
    is_valid = all(is_integer(seed) and seed >= 0 for seed in seeds)
    expected = "a count, or a list of distinct non-negative integers"
    require_argument(is_valid and 0 < len(seeds) == len(set(seeds)), expected, seeds, "seeds")
    return list(map(int, seeds))


def create_variants(
    agents: AgentsArgument,
    players: Mapping[str, Any],
    functions: Functions | Sequence[str],
    points: list[SweepPoint],
    design: Design,
) -> list[Variant]:
    """Load `agents` and `players` with `functions`. Return a Variant per agent and point."""
    with attribute_errors("functions"):
        if not isinstance(functions, Mapping):
            functions = load_functions(validate_names(functions, "functions"))
    world_function_names = list_world_functions(iter_worlds(points, players))
    with attribute_errors("players"):
        player_agents = {
            name: load_agent(argument, functions, world_function_names)
            for name, argument in players.items()
        }
    variants = []
    with attribute_errors("agents"):
        for name, argument in name_agents(agents).items():
            agent = load_agent(argument, functions, world_function_names)
            # The carried elements replace the working memory of an agent that has run.
            if design.transfer and design.transfer.memory and agent.statistics.decisions:
                agent.reset()
            variants += [
                Variant(
                    name,
                    point.parameters,
                    agent,
                    point.settings,
                    point.target,
                    point.sources,
                    player_agents,
                )
                for point in points
            ]
    return variants


def iter_worlds(points: list[SweepPoint], players: Mapping[str, Any]) -> Iterator[World]:
    """Create, yield and close each distinct world of `points`, to reject invalid input early.

    Each target world must have the names of `players`.
    """
    seen_keys = set()
    for point in points:
        for index, stage in enumerate([point.target, *point.sources]):
            if (key := (index, repr(stage.world.options))) not in seen_keys:
                seen_keys.add(key)
                with attribute_errors(*("transfer", "sources", index - 1) if index else ["world"]):
                    world = stage.world.create_world()
                with closing(world):
                    with attribute_errors("players"):
                        validate_players(world, players, is_target=not index)
                    yield world


def validate_players(world: World, players: Mapping[str, Any], *, is_target: bool) -> None:
    """Raise unless `world` has a player outside `players` and, if `is_target`, all of them."""
    if not isinstance(world, MultiAgentWorld):
        require_argument(not (is_target and players), "empty for one agent", players, "players")
        return
    validate_multi_agent_world(world)
    for name in players if is_target else ():
        world.get_agent_status(name)
    has_studied_player = any(name not in players for name in world.agent_names)
    require_argument(has_studied_player, "only some of the players", list(players), "players")


def describe_inputs(design: Design, variants: list[Variant]) -> object:
    """Return digests of what determines the trials of `design` and `variants`, for the journal."""
    transfer = design.transfer
    # The threshold and the optimum affect only the analysis.
    design = design._replace(transfer=transfer and replace(transfer, threshold=None, optimum=None))
    option_files = {
        str(value): compute_file_digest(value)
        for variant in variants
        for stage in (variant.target, *variant.sources)
        for value in stage.world.options.values()
        if isinstance(value, str | PathLike)
    }
    return [compute_code_fingerprint((design, variants)), option_files]
