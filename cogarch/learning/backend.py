"""Selects the compiled or uncompiled learning classes, and attaches them to a kernel."""

from typing import TYPE_CHECKING

from cogarch.common.build import load_compiled_unit
from cogarch.kernel.backend import KernelComponents

__all__ = [
    "CHUNKING_COUNTERS",
    "CHUNKING_PARAMETERS",
    "RL_COUNTERS",
    "RL_PARAMETERS",
    "Chunker",
    "ReinforcementLearner",
    "attach_chunking",
    "attach_reinforcement_learning",
]

unit = load_compiled_unit()

if TYPE_CHECKING or unit is None:
    from cogarch.learning.chunking import CHUNKING_COUNTERS, CHUNKING_PARAMETERS, Chunker
    from cogarch.learning.reinforcement import RL_COUNTERS, RL_PARAMETERS, ReinforcementLearner
else:
    Chunker, ReinforcementLearner = unit.Chunker, unit.ReinforcementLearner
    CHUNKING_COUNTERS, CHUNKING_PARAMETERS = unit.CHUNKING_COUNTERS, unit.CHUNKING_PARAMETERS
    RL_COUNTERS, RL_PARAMETERS = unit.RL_COUNTERS, unit.RL_PARAMETERS


def attach_chunking(components: KernelComponents) -> Chunker:
    """Create a chunker and install it as the chunking hook of `components`."""
    chunker = Chunker(
        components.result_processor.backtrace,
        components.rule_registry,
        components.actions.functions,
        components.dispatcher,
    )
    components.result_processor.chunking_hook = chunker
    return chunker


def attach_reinforcement_learning(components: KernelComponents) -> ReinforcementLearner:
    """Create an RL learner and install it as the reinforcement hook of `components`."""
    learner = ReinforcementLearner(components.goal_stack, components.decider.preference_semantics)
    components.goal_stack.reinforcement_hook = learner
    return learner
