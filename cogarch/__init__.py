"""A cognitive architecture in the style of Soar."""

from cogarch.agent import Agent, RuleValue
from cogarch.agent.objects import Object
from cogarch.common.version import VERSION as __version__
from cogarch.errors import (
    ActionError,
    BusyError,
    CogarchError,
    CogarchWarning,
    CommandError,
    LoadError,
    SavedAgentError,
    StaleError,
)
from cogarch.kernel.base import events
from cogarch.kernel.base.values import Element, Identifier
from cogarch.runtime.runtime import RunResult, Statistics, Stop
from cogarch.saving.knowledge import Knowledge

__all__ = [
    "ActionError",
    "Agent",
    "BusyError",
    "CogarchError",
    "CogarchWarning",
    "CommandError",
    "Element",
    "Identifier",
    "Knowledge",
    "LoadError",
    "Object",
    "RuleValue",
    "RunResult",
    "SavedAgentError",
    "StaleError",
    "Statistics",
    "Stop",
    "__version__",
    "events",
]
