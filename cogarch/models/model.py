"""Errors common to all learned models, and installation of a model in an agent."""

from collections.abc import Callable
from typing import Any

from cogarch.agent import Agent
from cogarch.errors import CogarchError
from cogarch.language.model import Rule
from cogarch.models.dependent_chunks import find_dependent_chunks


class ModelError(CogarchError, ValueError):
    """The training data or the parameters of a model are invalid."""


def get_agent_rules(agent: Agent) -> dict[str, Rule]:
    """Return the rules of `agent`, keyed by name."""
    return {name: agent.runtime.kernel.get_rule(name) for name in agent.rules}


def install(agent: Agent, name: str, model: Callable[..., Any]) -> list[str]:
    """Register `model` as the function `name` of `agent`, and excise the dependent chunks.

    Returns the names of the chunks whose derivation used the previous function. A fitted
    model is immutable, so replacing it is the only way for such a chunk to become stale.
    """
    stale_chunks = []
    if agent.chunks and agent.runtime.kernel.has_function(name):
        origins = {chunk: agent.runtime.chunker.get_origin(chunk) for chunk in agent.chunks}
        stale_chunks = find_dependent_chunks(get_agent_rules(agent), origins, name)
    agent.register(name, model)
    agent.excise(*stale_chunks)
    return stale_chunks
