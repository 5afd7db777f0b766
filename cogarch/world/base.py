"""The `World` base class, which provides perceptions and executes commands."""

import math
from collections.abc import Callable, Container, Iterable, Mapping
from enum import StrEnum
from functools import partial
from inspect import isasyncgenfunction, iscoroutinefunction
from numbers import Real
from typing import Any, ClassVar, overload

from cogarch.common.suggestions import find_similar_names
from cogarch.errors import CogarchError
lazy from cogarch.agent import Agent
lazy from cogarch.world.shapes import Shape

# isinstance is much faster for float and int than for the Real ABC.
NUMBER_TYPES = (float, int, Real)


class WorldError(CogarchError):
    """A world cannot be loaded, or a perception, command or reward is invalid."""


class Refused(Exception):
    """Raised by a command that cannot execute now. The agent gets `^status error` and continues."""


class Ending(StrEnum):
    """The reason why an episode ended."""

    # The task succeeded or failed, and no further reward is possible.
    TERMINATED = "terminated"
    TRUNCATED = "truncated"  # A time limit was reached before the task ended.
    HALTED = "halted"  # A rule called (halt).
    STUCK = "stuck"  # The goal stack exceeded `soar max-goal-depth`.


@overload
def command[Method: Callable[..., Any]](method: Method, /) -> Method: ...
@overload
def command[Method: Callable[..., Any]](*, timeout: float | None) -> Callable[[Method], Method]: ...
def command(method: Any = None, *, timeout: float | None = None) -> Any:
    """Expose `method` as a command: `^pick-up.block-name a` calls `pick_up(block_name="a")`.

    If `method` is async or returns a future, it fails after `timeout` seconds.
    """
    if timeout is not None and not (isinstance(timeout, NUMBER_TYPES) and timeout > 0):
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r:.60}.")
    if method is None:
        return partial(command, timeout=timeout)
    if not callable(method):
        raise TypeError(f"method must be callable, not {method!r:.60}. Use @command(timeout=...).")
    method.is_command, method.command_timeout = True, timeout
    return method


class World:
    """Base class of environments. Define `reset`, `perceive` and `@command` methods.

    Overriding the other methods is optional.
    """

    # For `cogarch check`: a perception that contains every possible attribute, with a list for each
    # enumeration of strings. If None, the checker samples several initial perceptions.
    perceives: ClassVar[Mapping[str, Any] | None] = None

    # Read by Connection. These are class attributes so that subclasses need not call __init__.
    pending_reward: float | None = None
    episode_ending: Ending | None = None
    episode_outcome: str = ""

    def reset(self, seed: int) -> None:
        """Start an episode. All randomness in the episode should derive from `seed`."""

    def perceive(self) -> Mapping[Any, Any]:
        """Return the current perception. Called after `reset` and after each step."""
        return {}

    def select_attributes(self, tested_attributes: Container[object]) -> None:
        """Enable costly parts of the perception if their names are in `tested_attributes`.

        Called before the first perception of each episode, with the attributes that rules test.
        """

    def tick(self) -> None:
        """Advance the world by one step. If a subclass overrides this, every decision is a step."""

    def scenery(self) -> Iterable[Shape]:
        """Return the replay shapes that are static for the whole episode."""
        return ()

    def draw(self) -> Iterable[Shape]:
        """Return the replay shapes that represent the world at the current step."""
        return ()

    def draw_knowledge(self, agent: Agent, values: Mapping[str, float]) -> Iterable[Shape]:
        """Return the replay shapes that represent the knowledge of `agent` at the current step.

        `values` maps RL rule names to values: all rules at an episode's first step, and afterwards
        those updated since the previous step.
        """
        return ()

    def register_functions(self, agent: Agent) -> None:
        """Register functions on `agent`.

        `cogarch run` and the REPL call this before loading rules.
        """

    def close(self) -> None:
        """Release the world's resources, such as a window."""

    def reward(self, amount: float) -> None:
        """Add `amount` to the reward of the current step."""
        if not (isinstance(amount, NUMBER_TYPES) and math.isfinite(amount)):
            raise WorldError(f"A reward must be a finite number, not {amount!r:.60}.")
        self.pending_reward = (self.pending_reward or 0.0) + float(amount)

    def terminate(self, outcome: str = "") -> None:
        """End the episode because the task is over. `outcome` is a label for reports."""
        self.episode_ending, self.episode_outcome = Ending.TERMINATED, str(outcome)

    def truncate(self, outcome: str = "") -> None:
        """End the episode because of a time limit, unless it has already ended.

        `outcome` is a label for reports. RL does not treat the state as terminal.
        """
        if self.episode_ending is None:
            self.episode_ending, self.episode_outcome = Ending.TRUNCATED, str(outcome)


def validate_world_class(world_class: type[World]) -> None:
    """Raise WorldError if a method of `world_class` would silently never run.

    That is an `async` override of a method of `World`, or a misspelled `perceive`.
    """
    for name in vars(World):
        method = getattr(world_class, name, None)
        if iscoroutinefunction(method) or isasyncgenfunction(method):
            raise WorldError(
                f"{world_class.__name__}.{name} is async, but it is called without await. Define"
                " it with a plain `def`."
            )
    if world_class.perceive is World.perceive:
        subclass_names = (
            name for name in dir(world_class) if name[0] in "pP" and name not in vars(World)
        )
        for name in find_similar_names("perceive", subclass_names):
            method = getattr(world_class, name)
            if callable(method) and not hasattr(method, "is_command"):
                raise WorldError(
                    f"{world_class.__name__} has no perceive method. Rename {name} to that."
                )


def validate_world_methods(world: World) -> None:
    """Raise WorldError if `world` has overwritten `reward`, `terminate` or `truncate` with a value.

    An assignment such as `self.reward = 1` would silently give no reward.
    """
    for name in "reward", "terminate", "truncate":
        if not callable(getattr(world, name)):
            raise WorldError(
                f"{type(world).__name__} assigns to self.{name}. Call it instead: self.{name}(...)."
            )
