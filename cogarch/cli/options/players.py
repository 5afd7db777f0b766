"""The --player option, and the loading of the agents of a world."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from cogarch.agent import Agent
from cogarch.saving.file_format import is_saved_agent
from cogarch.world import MultiAgentWorld, World
from cogarch.world.multi_agent import validate_multi_agent_world
from cogarch.world.multi_agent_connection import derive_agent_seed


def parse_players(
    _: click.Context, __: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, list[str]]:
    """Return the files of each NAME in the NAME=FILE `pairs`."""
    player_files: dict[str, list[str]] = {}
    for pair in pairs:
        name, _separator, file = pair.partition("=")
        if not (name and file):
            raise click.BadParameter(f"{pair} is not NAME=FILE.")
        player_files.setdefault(name, []).append(file)
    return player_files


player_option = click.option(
    "--player",
    "players",
    metavar="NAME=FILE",
    multiple=True,
    callback=parse_players,
    help="In a multi-agent world, a different file for the agent NAME.",
)


def load_agent(
    files: Sequence[str], seed: int | None, world: World | None, functions: dict[str, Any]
) -> Agent:
    """Return an agent loaded from `files`, of which the first may be a saved agent.

    Registers `functions` and the functions of `world`. `seed` overrides a seed set in the files.
    """
    starts_from_saved_agent = bool(files) and is_saved_agent(files[0])
    agent = Agent.load(files[0]) if starts_from_saved_agent else Agent(seed=seed)
    for name, function in functions.items():
        agent.register(name, function)
    if world is not None:
        world.register_functions(agent)
    agent.source(*files[starts_from_saved_agent:])
    if seed is not None:
        agent.seed(seed)
    return agent


def load_players(
    world: MultiAgentWorld,
    files: Sequence[str],
    player_files: Mapping[str, Sequence[str]],
    seed: int | None,
    functions: dict[str, Any],
    excluded_name: str | None = None,
) -> dict[str, Agent]:
    """Load each agent of `world` but `excluded_name` from its `player_files`, or from `files`.

    Each line that an agent prints starts with its name.
    """
    validate_multi_agent_world(world)
    for name in player_files:
        world.get_agent_status(name)
    agents = {}
    # The excluded agent has index 0, and so `seed` itself.
    for index, name in enumerate(sorted(world.agent_names, key=lambda name: name != excluded_name)):
        if name != excluded_name:
            agent_seed = derive_agent_seed(seed, index)
            agents[name] = load_agent(player_files.get(name, files), agent_seed, world, functions)
            prefix_output(agents[name], f"{name}: ")
    return agents


def prefix_output(agent: Agent, prefix: str) -> None:
    """Make `agent` print each write on its own lines, which start with `prefix`."""
    printer = agent.runtime.printer
    write = printer.sink

    def write_lines(text: str) -> None:
        if lines := [f"{prefix}{line}\n" for line in text.splitlines() if line]:
            write("".join(lines))

    printer.sink = write_lines


def require_multi_agent_world(world: World | None, option_name: str) -> MultiAgentWorld:
    """Return `world`, or raise a UsageError for `option_name` if it does not have agent names."""
    if not isinstance(world, MultiAgentWorld):
        raise click.UsageError(f"{option_name} requires a --world with several agents.")
    return world
