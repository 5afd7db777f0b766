"""Describes a world's perceptions and commands, for the static checker."""

from itertools import product
from typing import Any, NamedTuple

from cogarch.agent import Agent
from cogarch.agent.objects import Object
from cogarch.language.model import Constant
from cogarch.world.base import World
from cogarch.world.commands import CommandTable, WorldCommand
from cogarch.world.connection import Connection
from cogarch.world.multi_agent import (
    AgentView,
    MultiAgentWorld,
    create_view_class,
    validate_multi_agent_world,
)

SAMPLE_COUNT = 5
BOOLEAN_VALUES = "true", "false"
# The attributes that AgentLink adds to a command, with their known values. ^result is arbitrary.
RESPONSE_ATTRIBUTES = {"status": {"complete", "error", "pending"}, "reason": set(), "result": set()}

AttributePath = tuple[Constant, ...]


class WorldSchema(NamedTuple):
    """The input-link attribute paths and the commands of a world."""

    # Maps each attribute path from the input link to the constants observed there. The set is empty
    # for an object.
    perceptions: dict[AttributePath, set[Constant]]
    commands: dict[str, WorldCommand]
    # True if taken from `World.perceives`. A sampled schema may be incomplete.
    is_declared: bool


class ConstantWorld(World):
    """A world that always returns `perception`."""

    def __init__(self, perception: Any) -> None:
        self.perception = perception

    def perceive(self) -> Any:
        return self.perception


class InitialView(AgentView):
    """A view that resets its world, to sample the agent's initial perceptions."""

    def reset(self, seed: int) -> None:
        self._world.reset(seed)


def infer_world_schema(world: World) -> WorldSchema:
    """Return the schema of `world` from its `perceives` attribute or, if None, by sampling.

    Sampling resets `world` SAMPLE_COUNT times, for each agent of a multi-agent world.
    """
    views = [world]
    if isinstance(world, MultiAgentWorld):
        validate_multi_agent_world(world)
        views = [create_view_class(InitialView, world)(world, name) for name in world.agent_names]
    is_declared = world.perceives is not None
    perceptions: dict[AttributePath, set[Constant]] = {}
    for view, seed in product(views, range(1 if is_declared else SAMPLE_COUNT)):
        agent = Agent()
        sampled_world = ConstantWorld(world.perceives) if is_declared else view
        with Connection(agent, sampled_world) as connection:
            connection.start(seed=seed)
        pending: list[tuple[AttributePath, Object]] = [((), agent.input_link)]
        while pending:
            path, owner = pending.pop()
            for attribute, value in owner.items():
                values = perceptions.setdefault((*path, attribute), set())
                if isinstance(value, Object):
                    pending.append(((*path, attribute), value))
                else:
                    values.add(value)
    for values in perceptions.values():
        if not values.isdisjoint(BOOLEAN_VALUES):  # One bool implies both values.
            values.update(BOOLEAN_VALUES)
    return WorldSchema(perceptions, dict(CommandTable(views[0])), is_declared)
