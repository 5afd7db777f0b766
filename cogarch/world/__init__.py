"""Environments written in Python, and their connection to an agent."""

from cogarch.world import shapes
from cogarch.world.base import Ending, Refused, World, WorldError, command
from cogarch.world.connection import Connection, Episode
from cogarch.world.loader import list_bundled_worlds, load_world
from cogarch.world.multi_agent import MultiAgentWorld
from cogarch.world.multi_agent_connection import MultiAgentConnection
from cogarch.world.schema import WorldSchema, infer_world_schema

__all__ = [
    "Connection",
    "Ending",
    "Episode",
    "MultiAgentConnection",
    "MultiAgentWorld",
    "Refused",
    "WorldSchema",
    "World",
    "WorldError",
    "list_bundled_worlds",
    "command",
    "load_world",
    "shapes",
    "infer_world_schema",
]
