"""`cogarch run`: runs an agent, with or without a world."""

import inspect
import math
import os
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from cogarch.agent import Agent
from cogarch.cli import EXIT_FAILURE
from cogarch.cli.options.paths import USER_PATH, UserPath
from cogarch.cli.options.players import (
    load_agent,
    load_players,
    player_option,
    require_multi_agent_world,
)
from cogarch.cli.options.world import functions_option, world_arguments_option, world_option
from cogarch.common.files import check_writable, translate_write_errors
from cogarch.common.interrupts import finalize
from cogarch.errors import CogarchWarning
from cogarch.explain.impasses import describe_stuck_agent
from cogarch.explain.notation import format_count
from cogarch.kernel.base.events import Impasse
from cogarch.runtime.runtime import RunResult, Stop
from cogarch.saving.file_format import is_saved_agent
from cogarch.world import Connection, Episode, MultiAgentConnection, MultiAgentWorld, load_world
from cogarch.world.functions import load_functions
lazy from cogarch.world.recording import Recorder

MAX_PROGRESS_LINES = 20
STUCK_IMPASSE_DEPTH = 3  # This many nested state no-change impasses indicate a stuck agent.


@click.command("run")
@click.argument("files", nargs=-1, required=True, type=UserPath(readable=False))
@world_option
@world_arguments_option
@player_option
@functions_option
@click.option("--episodes", type=click.IntRange(1), help="Number of episodes.  [default: 1]")
@click.option("--keep-memory", is_flag=True, help="Keep working memory between episodes.")
@click.option("--decisions", type=click.IntRange(0), help="Maximum decisions per run or episode.")
@click.option(
    "--decision-rate",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="HZ",
    help="Maximum decisions per second of real time.",
)
@click.option("--seed", type=int, help="Random seed for the agent and the world.")
@click.option(
    "--trace",
    type=click.IntRange(0, 5),
    help="0 nothing, 1 decisions, 2 phases, 3 firings, 4 elements, 5 preferences."
    "  [default: 1, or 0 for several episodes or agents]",
)
@click.option(
    "--record",
    type=USER_PATH,
    metavar="FILE",
    help="Write a recording for `cogarch replay`.",
)
@click.option(
    "--save",
    type=USER_PATH,
    metavar="FILE",
    help="Save the agent at the end. It can be the first of the FILES of another run.",
)
@click.option("--overwrite", is_flag=True, help="Replace existing --record and --save files.")
def handle_run(
    files: tuple[str, ...],
    world: str | None,
    options: dict[str, Any],
    players: dict[str, list[str]],
    functions: tuple[str, ...],
    episodes: int | None,
    keep_memory: bool,
    decisions: int | None,
    decision_rate: float | None,
    seed: int | None,
    trace: int | None,
    record: Path | None,
    save: Path | None,
    overwrite: bool,
) -> None:
    """Load rule files, bundled agents by name or a saved agent, and run until the agent stops.

    Exits with 0 on success, 1 if an action failed or the agent got stuck, 2 if the input is
    invalid, 130 after Ctrl-C, and 143 after SIGTERM.
    """
    if world is None and (options or episodes or keep_memory):
        raise click.UsageError("--episodes, --keep-memory and --option require --world.")
    if decision_rate is not None and (world is None or math.isnan(decision_rate)):
        raise click.UsageError("--decision-rate requires a positive number and --world.")
    if record and save and os.path.realpath(record) == os.path.realpath(save):
        raise click.UsageError(f"--record and --save must be different files; both are {save}.")
    episode_count = episodes or 1
    check_output_paths(record, save, overwrite, files)
    with ExitStack() as cleanup:
        world_instance = None if world is None else load_world(world, **options)
        if world_instance is not None:
            cleanup.enter_context(finalize(world_instance.close, is_interruptible=True))
        user_functions = load_functions(functions)
        connection: Connection | MultiAgentConnection | None = None
        subjects: Mapping[str, Connection] = {}
        if players or isinstance(world_instance, MultiAgentWorld):
            shared_world = require_multi_agent_world(world_instance, "--player")
            if decision_rate:
                raise click.UsageError("--decision-rate requires a world with one agent.")
            agents = load_players(shared_world, files, players, seed, user_functions)
            connection = MultiAgentConnection(agents, shared_world, seed=seed)
            subjects = connection.connections
        else:
            agents = {"": load_agent(files, seed, world_instance, user_functions)}
            if world_instance is not None:
                connection = Connection(
                    agents[""], world_instance, seed=seed, decision_rate=decision_rate
                )
                subjects = {"": connection}
        if connection:
            cleanup.callback(connection.close)  # Cancels pending commands before the world closes.
        input_paths = {*files, *(file for names in players.values() for file in names)}
        for agent in agents.values() if overwrite else ():
            input_paths |= collect_input_paths(
                agent, [world_instance, *user_functions.values()], options
            )
        paths = {name: (insert_name(record, name), insert_name(save, name)) for name in agents}
        for record_path, save_path in paths.values():
            check_output_paths(record_path, save_path, overwrite, input_paths)
        for name, agent in agents.items():
            title = name or " ".join(Path(file).stem for file in files)
            register_outputs(cleanup, agent, subjects.get(name), title, *paths[name], overwrite)
        cleanup.enter_context(warnings.catch_warnings())
        # Each RunResult also lists its warnings.
        warnings.simplefilter("ignore", CogarchWarning)
        is_quiet = trace is None and (episode_count > 1 or len(agents) > 1)
        for agent in agents.values():
            cleanup.enter_context(agent.printing_trace(0 if is_quiet else trace))
        if connection:
            has_failed = run_episodes(connection, agents, episode_count, keep_memory, decisions)
        else:
            has_failed = run_without_world(agents[""], decisions)
    # `errors` covers `run` commands inside the files.
    if has_failed or any(agent.interpreter.context.errors for agent in agents.values()):
        raise SystemExit(EXIT_FAILURE)


def insert_name(path: Path | None, name: str) -> Path | None:
    """Return `path` with the agent's `name`, if any, before the suffix, as in run.NAME.json."""
    return path.with_stem(f"{path.stem}.{quote(name, safe='')}") if path and name else path


def register_outputs(
    cleanup: ExitStack,
    agent: Agent,
    connection: Connection | None,
    title: str,
    record_path: Path | None,
    save_path: Path | None,
    overwrite: bool,
) -> None:
    """Make `cleanup` write the outputs of `agent`, after an error or an interrupt too."""
    outputs = cleanup.enter_context(
        finalize(agent.runtime.memories.commit_databases, agent.runtime.printer.raise_log_error)
    )
    if record_path:
        recorder = Recorder(connection or agent, title=title)
        outputs.append(lambda: recorder.recording.save(record_path, overwrite=overwrite))
    if save_path:
        with translate_write_errors(save_path):
            save_path.parent.mkdir(parents=True, exist_ok=True)
        outputs.insert(0, partial(agent.save, save_path, overwrite=overwrite))


def check_output_paths(
    record_path: Path | None, save_path: Path | None, overwrite: bool, input_paths: Collection[str]
) -> None:
    """Raise unless `record_path` and `save_path` are writable and are not in `input_paths`.

    `save_path` may replace an input that is a saved agent.
    """
    if record_path:
        check_writable(record_path, overwrite, input_paths)
    if save_path:
        check_writable(
            save_path, overwrite, [file for file in input_paths if not is_saved_agent(file)]
        )


def collect_input_paths(
    agent: Agent, python_objects: list[object], world_options: dict[str, Any]
) -> set[str]:
    """Return the paths that a run reads, and which must not be overwritten.

    These are the rule files and databases of `agent`, the modules that define `python_objects`,
    and the strings in `world_options`.
    """
    rules = agent.runtime.kernel.list_rule_sources()
    paths = [
        *(rule.place.file for rule in rules if rule.place),
        *(agent.settings[f"{memory} path"] for memory in ("smem", "epmem")),
        *(
            getattr(inspect.getmodule(python_object), "__file__", None)
            for python_object in python_objects
        ),
        *world_options.values(),
    ]
    return {path for path in paths if isinstance(path, str)}


def run_without_world(agent: Agent, max_decisions: int | None) -> bool:
    """Run `agent` for up to `max_decisions`, print the outcome, and return whether it failed."""
    result = agent.run(max_decisions)
    print_diagnostics(agent, result, set())
    explain_if_stuck(agent, result)
    click.echo(f"Stopped at decision {agent.statistics.decisions}: {result.reason}.", err=True)
    return bool(result.errors)


def run_episodes(
    connection: Connection | MultiAgentConnection,
    agents: dict[str, Agent],
    episode_count: int,
    keep_memory: bool,
    max_decisions: int | None,
) -> bool:
    """Run up to `episode_count` episodes of `agents`, and return whether any had errors.

    Prints one line per agent and episode, or per batch if there are over `MAX_PROGRESS_LINES`.
    """
    has_failed = False
    batches: defaultdict[str, list[Episode]] = defaultdict(list)
    reported_messages: set[str] = set()
    for episode_number in range(1, episode_count + 1):
        if isinstance(connection, Connection):
            episodes = {"": connection.start(keep_memory=keep_memory)}
            results = {"": connection.finish(max_decisions)}
        else:
            connection.start(keep_memory=keep_memory)
            results, episodes = connection.finish(max_decisions), connection.episodes
        is_last = (
            episode_number == episode_count
            or any(result.reason is Stop.STUCK for result in results.values())
            or not all(episode.ending for episode in episodes.values())
        )
        for name, result in results.items():
            has_failed |= bool(result.errors)
            print_diagnostics(agents[name], result, reported_messages)
            if is_last:
                explain_if_stuck(agents[name], result)
            if name in episodes:
                batches[name].append(episodes[name])
        if is_last or max(map(len, batches.values())) * MAX_PROGRESS_LINES >= episode_count:
            for name, batch in batches.items():
                click.echo(f"{name}: " * bool(name) + format_episode_summary(batch))
            batches.clear()
        if is_last:
            break
    return has_failed


def format_episode_summary(episodes: list[Episode]) -> str:
    """Return one line with the reward, steps and endings of `episodes`, as means if several."""
    first, last, episode_count = episodes[0], episodes[-1], len(episodes)
    ending_counts = Counter(
        episode.outcome or episode.ending or "interrupted" for episode in episodes
    )
    if episode_count == 1:
        return (
            f"Episode {first.number}: reward {first.reward:g}, {format_count(first.steps, 'step')},"
            f" {format_count(first.decisions, 'decision')}, {next(iter(ending_counts))}"
        )
    return (
        f"Episodes {first.number}-{last.number}:"
        f" mean reward {sum(episode.reward for episode in episodes) / episode_count:.2f},"
        f" {sum(episode.steps for episode in episodes) / episode_count:.1f} steps; "
    ) + ", ".join(
        f"{ending_count} {ending}" for ending, ending_count in ending_counts.most_common()
    )


def print_diagnostics(agent: Agent, result: RunResult, reported_messages: set[str]) -> None:
    """Print each warning and error of `result` once, tracked in `reported_messages`."""
    agent.runtime.printer.end_line()
    # Keeps the trace before the diagnostics when both streams share a pipe.
    sys.stdout.flush()
    for label, messages in ("Warning", result.warnings), ("Error", result.errors):
        for message in messages:
            if message not in reported_messages:
                reported_messages.add(message)
                click.echo(f"{label}: {message}", err=True)


def explain_if_stuck(agent: Agent, result: RunResult) -> None:
    """Print an explanation if `agent` is stuck, or reached its limit in nested state impasses."""
    deepest_entries = agent.runtime.kernel.get_goal_stack()[-STUCK_IMPASSE_DEPTH:]
    state_impasse_count = sum(
        isinstance(entry, Impasse) and entry.attribute == "state" for entry in deepest_entries
    )
    if result.reason is Stop.STUCK or (
        result.reason is Stop.LIMIT and state_impasse_count == STUCK_IMPASSE_DEPTH
    ):
        click.echo(describe_stuck_agent(agent.runtime.kernel), err=True)
