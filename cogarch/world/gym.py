"""Adapts a Gymnasium environment to `World`. Importing this module requires Gymnasium."""

import reprlib
from collections.abc import Callable, Container, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Env, Space, spaces

from cogarch.world.base import World, WorldError, command
from cogarch.world.gym_spaces import convert_action, convert_observation, enumerate_actions
from cogarch.world.tile_coding import MAX_TILINGS, TileCoder

MAX_LISTED_ACTIONS = 10_000
TILE_ATTRIBUTE = "observation-tile"


class SpaceAdapter:
    """Builds one agent's perceptions from `observation_space`, and its actions in `action_space`.

    `create_environment`, `tilings` and `tiles` configure the `TileCoder`.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        create_environment: Callable[[], Env[Any, Any]],
        tilings: int,
        tiles: int | None,
    ) -> None:
        for name, count in ("tilings", tilings), ("tiles", 1 if tiles is None else tiles):
            if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_TILINGS):
                raise WorldError(f"{name} must be an integer from 1 to {MAX_TILINGS}, not {count}.")
        self.observation_space, self.action_space = observation_space, action_space
        self.create_tile_coder = partial(
            TileCoder, observation_space, create_environment, tilings, tiles
        )
        self.compute_tiles: Callable[[Any], object] | None = None
        self.named_actions: Mapping[str, Any] = {}
        self.discrete_actions = range(0)
        if isinstance(action_space, spaces.Discrete) and action_space.n <= MAX_LISTED_ACTIONS:
            start = int(action_space.start)
            self.discrete_actions = range(start, start + int(action_space.n))

    def enable_discretization(self, tested_attributes: Container[object]) -> None:
        """Provide tiles and a finite list of actions, if `tested_attributes` has the tiles."""
        if self.compute_tiles or TILE_ATTRIBUTE not in tested_attributes:
            return
        if not self.discrete_actions:
            self.named_actions = enumerate_actions(self.action_space)
        is_discrete = isinstance(self.observation_space, spaces.Discrete)
        # A Discrete observation is its own tile.
        self.compute_tiles = int if is_discrete else self.create_tile_coder().compute_tiles

    def build_perception(
        self, observation: Any, info: Mapping[str, Any], step_count: int
    ) -> dict[str, Any]:
        """Return the perception for `observation` and `info` after `step_count` steps."""
        mask = observation.get("action_mask") if isinstance(observation, dict) else None
        perception = {
            "observation": convert_observation(observation),
            "step": step_count,
            "action": self.list_allowed_actions(info.get("action_mask", mask)),
            "info": {name: value for name, value in info.items() if is_scalar(value)},
        }
        if self.compute_tiles:
            perception[TILE_ATTRIBUTE] = self.compute_tiles(observation)
        return perception

    def list_allowed_actions(self, mask: Any) -> Sequence[int | str]:
        """Return the values of ^action. `mask` is None, or has one flag per discrete action."""
        if not self.discrete_actions:
            return list(self.named_actions)
        if mask is None:
            return self.discrete_actions
        flags = np.ravel(mask).tolist()
        if len(flags) != len(self.discrete_actions):
            raise WorldError(
                f"action_mask must have {len(self.discrete_actions)} items, one for each action,"
                f" not {len(flags)}."
            )
        return [action for action, flag in zip(self.discrete_actions, flags, strict=True) if flag]

    def validate_action(self, action: Any) -> Any:
        """Return `action` converted to a member of the action space, or raise WorldError."""
        if type(action) is int and action in self.discrete_actions:
            return action
        if type(action) is str and action in self.named_actions:
            return self.named_actions[action].copy()
        try:
            if self.action_space.contains(converted := convert_action(self.action_space, action)):
                return converted
        except TypeError, ValueError, LookupError, ArithmeticError:
            pass
        raise WorldError(
            f"^act.action must be in {self.action_space}, but got {reprlib.repr(action)}."
        )


class GymWorld(World):
    """A world that wraps the Gymnasium `environment`.

    The perception has ^observation, ^step, ^info and, for a discrete action space, one ^action per
    currently allowed action. The only command is `^act.action ACTION`. If a rule tests
    ^observation-tile, it has one value for each of `tilings` grids with `tiles` tiles a dimension.
    Unbounded dimensions are sampled in `create_environment()`, by default a copy of `environment`.
    """

    def __init__(
        self,
        environment: Env[Any, Any],
        *,
        tilings: int = 8,
        tiles: int | None = None,
        create_environment: Callable[[], Env[Any, Any]] | None = None,
    ) -> None:
        self.environment = environment
        self.adapter = SpaceAdapter(
            getattr(environment, "observation_space", None),
            environment.action_space,
            create_environment or partial(deepcopy, environment),
            tilings,
            tiles,
        )

    def select_attributes(self, tested_attributes: Container[object]) -> None:
        self.adapter.enable_discretization(tested_attributes)

    def reset(self, seed: int) -> None:
        self.observation, self.info = self.environment.reset(seed=seed)
        self.step_count = 0

    def perceive(self) -> dict[str, Any]:
        return self.adapter.build_perception(self.observation, self.info, self.step_count)

    @command
    def act(self, action: Any) -> None:
        """Step the environment with `action`, and forward its reward and termination flags."""
        result = self.environment.step(self.adapter.validate_action(action))
        self.observation, reward, terminated, truncated, self.info = result
        self.step_count += 1
        self.reward(float(reward.item() if isinstance(reward, np.ndarray) else reward))
        if terminated:
            self.terminate()
        elif truncated:
            self.truncate()

    def close(self) -> None:
        self.environment.close()


def is_scalar(value: Any) -> bool:
    """Return whether `value` is a string or a finite number, the only perceived `info` types."""
    is_number = isinstance(value, int | float | np.number | np.bool_)
    return isinstance(value, str) or (is_number and abs(value) < np.inf)


def make_gym_world(
    name: str, /, *, tilings: int = 8, tiles: int | None = None, **options: Any
) -> GymWorld:
    """Return a world for the environment ID `name`, passing `options` to `gymnasium.make`."""
    try:
        environment = gymnasium.make(name, **options)
    except (gymnasium.error.Error, TypeError, ValueError, KeyError, ImportError) as error:
        raise WorldError(f"gym:{name} cannot be created: {error}") from None
    options.pop("render_mode", None)  # Sampling must not open a window.
    create_environment = partial(gymnasium.make, name, **options)
    return GymWorld(
        environment, tilings=tilings, tiles=tiles, create_environment=create_environment
    )
