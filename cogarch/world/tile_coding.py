"""Tile coding of Gymnasium observations (Sutton and Barto, Reinforcement Learning, 9.5.4)."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
from gymnasium import Env, Space, spaces

from cogarch.world.base import WorldError
from cogarch.world.gym_spaces import ARRAY_SPACES, iter_leaves

MAX_CONTINUOUS_DIMENSIONS = 64
MAX_DIMENSIONS = 1000  # Including discrete ones, such as the cells of a board.
MAX_TILINGS = 1000
# A wider range is treated as unbounded: some environments use a large finite bound for infinity.
MAX_INFORMATIVE_RANGE = 1e6
SAMPLE_STEP_COUNT = 2000
TILES_PER_TILING = 4096  # The default resolution gives a tiling about this many tiles in range.


class TileCoder:
    """Maps an observation of `space` to one tile in each of `tiling_count` offset grids.

    A grid has `tile_count` tiles across the range of each continuous dimension, and continues
    beyond it. The range comes from the bounds of `space` or, where it has none, from observations
    of the environment that `create_environment` returns. A discrete dimension is kept exactly.
    """

    def __init__(
        self,
        space: Space[Any],
        create_environment: Callable[[], Env[Any, Any]],
        tiling_count: int,
        tile_count: int | None,
    ) -> None:
        self.space = space
        low, high = get_bounds(space)
        is_continuous = ~np.isnan(low)
        dimension_count = int(is_continuous.sum())
        is_unbounded = high - low > MAX_INFORMATIVE_RANGE
        if is_unbounded.any():
            samples = self.sample_observations(create_environment())
            low = np.where(is_unbounded, samples.min(axis=0), low)
            high = np.where(is_unbounded, samples.max(axis=0), high)
        if tile_count is None:
            tile_count = min(max(round(TILES_PER_TILING ** (1 / max(dimension_count, 1))), 2), 8)
        self.origins = np.where(is_continuous, low, 0.0)
        self.widths = np.where(high > low, (high - low) / tile_count, 1.0)
        # Displacing dimension d by 2d + 1 units per tiling avoids artifacts along the diagonal.
        tiling_count = tiling_count if dimension_count else 1
        displacements = (2 * np.cumsum(is_continuous) - 1) * is_continuous
        self.offsets = np.outer(range(tiling_count), displacements) % tiling_count / tiling_count
        self.name_formats = [f"{index}:" + " %d" * len(low) for index in range(tiling_count)]

    def compute_tiles(self, observation: Any) -> list[str]:
        """Return the name of each tile that contains `observation`, as "TILING: X Y ..."."""
        position = (self.flatten_observation(observation) - self.origins) / self.widths
        if not np.isfinite(position).all():
            raise WorldError(f"An observation must be finite to be tiled, not {observation!r:.80}.")
        rows = np.floor(position + self.offsets).tolist()
        return [name % tuple(row) for name, row in zip(self.name_formats, rows, strict=True)]

    def flatten_observation(self, observation: Any) -> np.ndarray:
        parts = [value for _, value in iter_leaves(self.space, observation)]
        return np.concatenate(parts, axis=None, dtype=float)

    def sample_observations(self, environment: Env[Any, Any]) -> np.ndarray:
        """Return one row per step of a random policy with a fixed seed, and close `environment`."""
        with closing(environment):
            environment.action_space.seed(0)
            rows = [self.flatten_observation(environment.reset(seed=0)[0])]
            for _ in range(SAMPLE_STEP_COUNT):
                action = environment.action_space.sample()
                observation, _, terminated, truncated, _ = environment.step(action)
                rows.append(self.flatten_observation(observation))
                if terminated or truncated:
                    environment.reset()
        return np.array(rows)


def get_bounds(space: Space[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bound of each dimension of `space`, or NaN if it is discrete."""
    columns = []
    for leaf, _ in iter_leaves(space, space):  # A space can be indexed like its members.
        if not isinstance(leaf, ARRAY_SPACES):
            raise WorldError(f"An observation of the space {leaf} cannot be tiled.")
        bounds = np.full((2, *leaf.shape), np.nan)
        if isinstance(leaf, spaces.Box):
            bounds[:] = leaf.low, leaf.high
            if leaf.dtype.kind != "f":  # An integer with few values is discrete.
                bounds = np.where(bounds[1] - bounds[0] > 16, bounds, np.nan)
        columns.append(bounds.reshape(2, -1))
    low, high = np.concatenate(columns, axis=1).clip(-1e300, 1e300)
    if len(low) > MAX_DIMENSIONS or np.isfinite(low).sum() > MAX_CONTINUOUS_DIMENSIONS:
        raise WorldError(
            f"The observation has {len(low):,} dimensions, and at most {MAX_DIMENSIONS:,} can be"
            f" tiled, of which {MAX_CONTINUOUS_DIMENSIONS} may be continuous. Wrap the environment"
            " so that it returns fewer features."
        )
    return low, high
