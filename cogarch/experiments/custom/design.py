"""The description of an experiment: what a user specifies, and its resolved form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from cogarch.agent import Agent
from cogarch.experiments.custom.worlds import WorldFactory
from cogarch.world import World

KNOWLEDGE_KINDS = ("rules", "values", "semantic", "episodic")
# Keeps an episode that never ends from hanging the study.
DEFAULT_MAX_DECISIONS = 100_000

# A name that `load_world` accepts, a World class or factory, or an instance to copy.
type WorldArgument = str | Callable[..., World] | World


@dataclass(frozen=True)
class Source:
    """A world to train in, with the keyword arguments `options`, for `episodes` episodes.

    If `world` is None, it is the target world, and `options` override the target's options.
    `episodes` defaults to that of the Transfer.
    """

    world: WorldArgument | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    episodes: int | None = None


type SourceArgument = Source | WorldArgument | Mapping[str, Any]


@dataclass(frozen=True)
class Transfer:
    """Training in each of `sources` in order, before the target world.

    A source is a Source, a world, or a mapping of options for the target world. `episodes` is the
    training in each source, by default the target's. `carry` selects from `KNOWLEDGE_KINDS`, and
    `memory` lists the top-state attributes whose working memory is also carried. `threshold` is the
    reward for the time to threshold, and `optimum` the best possible mean reward of an episode.
    """

    sources: SourceArgument | Sequence[SourceArgument]
    _: KW_ONLY
    episodes: int | None = None
    carry: Sequence[str] = KNOWLEDGE_KINDS
    memory: Sequence[str] = ()
    threshold: float | None = None
    optimum: float | None = None


class Stage(NamedTuple):
    """A world, and the number of episodes to run in it."""

    world: WorldFactory
    episode_count: int


class Variant(NamedTuple):
    """One agent at one point of the sweep."""

    agent_name: str
    parameters: dict[str, Any]  # The swept values, by column name.
    agent: Agent  # Never run: each run uses a fork.
    settings: dict[str, Any]
    target: Stage
    sources: list[Stage]
    players: dict[str, Agent]  # The players of a multi-agent world that are not `agent`, by name.

    def format_label(self) -> str:
        """Return the agent's name and the swept values, as in "walker, size=3"."""
        values = (f"{name}={value}" for name, value in self.parameters.items())
        return ", ".join([self.agent_name, *values])


class Design(NamedTuple):
    """The validated options that all trials share."""

    max_decisions: int
    keep_memory: bool
    transfer: Transfer | None  # Its sources are in each Variant.
