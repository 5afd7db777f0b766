"""Selects the compiled or uncompiled memory classes, and attaches them to a kernel."""

from typing import TYPE_CHECKING

from cogarch.common.build import load_compiled_unit
from cogarch.kernel.backend import KernelComponents, MemoryPort

__all__ = [
    "ACTIVATION_COUNTERS",
    "ACTIVATION_PARAMETERS",
    "WorkingMemoryActivation",
    "EpisodicCommandHandler",
    "Cue",
    "EpisodeRecorder",
    "SemanticLink",
    "EpisodeStore",
    "attach_activation",
    "create_memory_port",
]

unit = load_compiled_unit()

if TYPE_CHECKING or unit is None:
    from cogarch.memories.activation import (
        ACTIVATION_COUNTERS,
        ACTIVATION_PARAMETERS,
        WorkingMemoryActivation,
    )
    from cogarch.memories.episodic.command_handler import EpisodicCommandHandler
    from cogarch.memories.episodic.cues import Cue
    from cogarch.memories.episodic.recorder import EpisodeRecorder
    from cogarch.memories.episodic.store import EpisodeStore
    from cogarch.memories.semantic.link import SemanticLink
else:
    WorkingMemoryActivation = unit.WorkingMemoryActivation
    SemanticLink = unit.SemanticLink
    EpisodicCommandHandler = unit.EpisodicCommandHandler
    Cue = unit.Cue
    EpisodeRecorder = unit.EpisodeRecorder
    EpisodeStore = unit.EpisodeStore
    ACTIVATION_COUNTERS = unit.ACTIVATION_COUNTERS
    ACTIVATION_PARAMETERS = unit.ACTIVATION_PARAMETERS


def attach_activation(components: KernelComponents) -> WorkingMemoryActivation:
    """Create working-memory activation and install it as the activation hook of `components`."""
    activation = WorkingMemoryActivation(components.wme_queries)
    components.committer.activation_hook = activation
    return activation


def create_memory_port(components: KernelComponents, link_name: str) -> MemoryPort:
    """Return a port that serves the `link_name` link (smem or epmem) of every state."""
    return MemoryPort(components.elaboration_cycle, components.wme_queries, link_name)
