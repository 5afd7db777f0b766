"""Loading and naming of an experiment's agents."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from cogarch.agent import Agent, FilePath
from cogarch.common.files import expand_user_path
from cogarch.experiments.runner.agents import list_python_functions
from cogarch.experiments.runner.errors import StudyError
from cogarch.saving.file_format import is_saved_agent
from cogarch.world import World

type AgentArgument = FilePath | Agent
# In a mapping from names, a sequence lists the files of one agent.
type AgentsArgument = (
    AgentArgument | Sequence[AgentArgument] | Mapping[str, AgentArgument | Sequence[FilePath]]
)
type Functions = Mapping[str, Callable[..., Any]]


def name_agents(agents: AgentsArgument) -> dict[str, Any]:
    """Return `agents` by name. A file is named by its stem, unless another agent has that name."""
    if isinstance(agents, Mapping):
        named_agents = {str(name): agent for name, agent in agents.items()}
    else:
        items: list[Any] = list(agents) if isinstance(agents, list | tuple) else [agents]
        short_names = [get_short_name(item, number) for number, item in enumerate(items, 1)]
        named_agents = {}
        for item, name in zip(items, short_names, strict=True):
            if short_names.count(name) > 1 and isinstance(item, str | os.PathLike):
                name = os.fspath(item)
            if name in named_agents:
                raise StudyError(f"agents contains {name} more than once. Remove one.")
            named_agents[name] = item
    if not named_agents:
        raise StudyError("agents must contain at least one agent.")
    return named_agents


def get_short_name(agent: object, number: int) -> str:
    """Return the stem of a file, a bundled agent's name, or a name with `number`."""
    if not isinstance(agent, str | os.PathLike):
        return f"agent-{number}"
    return Path(agent).stem if expand_user_path(agent).is_file() else os.fspath(agent)


def load_agent(argument: object, functions: Functions, world_function_names: list[str]) -> Agent:
    """Return a new agent with `functions` from `argument`: an Agent, or one or more files.

    The first file may be a saved agent. Each run's world defines `world_function_names`.
    """
    files: list[Any] = list(argument) if isinstance(argument, list | tuple) else [argument]
    if isinstance(argument, Agent):
        agent, files = argument.fork(), []
    elif not (files and all(isinstance(file, str | os.PathLike) for file in files)):
        raise StudyError(
            "An agent must be a rule file, a saved agent, a bundled agent's name or an Agent, not"
            f" {argument!r:.60}."
        )
    elif is_saved_agent(os.path.expanduser(files[0])):
        agent = Agent.load(files.pop(0))
    else:
        agent = Agent(seed=0)
    for name in world_function_names:
        agent.register(name, partial(raise_undefined_function, name))
    for name, function in functions.items():
        agent.register(name, function)
    if files:
        agent.source(*map(os.path.expanduser, files))
    return agent


def list_world_functions(worlds: Iterable[World]) -> list[str]:
    """Return the names of the functions that `worlds` register."""
    agent = Agent(seed=0)
    for world in worlds:
        world.register_functions(agent)
    return list_python_functions(agent)


def raise_undefined_function(name: str, *_: object) -> None:
    raise StudyError(f"A rule called {name}, which only another world of this study registers.")
