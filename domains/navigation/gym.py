"""The navigation task as a Gymnasium environment. Importing this module registers its id."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from cogarch.domains.navigation.geometry import SECTOR_COUNT, SONAR_RANGE
from cogarch.domains.navigation.simulation import (
    INITIAL_FUEL,
    MAX_SPEED,
    MAX_TURN,
    SPEEDS,
    TARGET_X,
    TARGET_Y,
    TURNS,
    Conditions,
    NavigationError,
    Outcome,
    Simulation,
)

# Noise can double a reading.
MAX_RANGE_READING = 2 * (TARGET_X[1] + TARGET_Y + INITIAL_FUEL * MAX_SPEED)
Observation = NDArray[np.float32]


class NavigationEnv(gymnasium.Env[Observation, NDArray[np.integer]]):  # type: ignore[misc]
    """An observation is the 12 sensor readings. An action is indices into TURNS and SPEEDS.

    The reward is 1 at the target and 0 otherwise. Fuel is observable and part of the task, so
    running out of it terminates the episode. Episodes are never truncated.
    """

    def __init__(self, render_mode: None = None, **conditions: Any) -> None:
        self.conditions = Conditions(**conditions)
        self.observation_space = gymnasium.spaces.Box(
            np.array([0] * SECTOR_COUNT + [0, -180, 0, -MAX_TURN, 0], np.float32),
            np.array(
                [SONAR_RANGE] * SECTOR_COUNT
                + [MAX_RANGE_READING, 180, INITIAL_FUEL, MAX_TURN, MAX_SPEED],
                np.float32,
            ),
        )
        self.action_space = gymnasium.spaces.MultiDiscrete([len(TURNS), len(SPEEDS)])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.simulation = Simulation(int(self.np_random.integers(2**63)), self.conditions)
        return np.array(self.simulation.readings, np.float32), {}

    def step(
        self, action: NDArray[np.integer]
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != (2,) or not (
            action[0] in range(len(TURNS)) and action[1] in range(len(SPEEDS))
        ):
            raise NavigationError(
                f"action must be [turn, speed], as indices into {TURNS} and {SPEEDS}, not {action}."
            )
        self.simulation.advance_step(TURNS[int(action[0])], SPEEDS[int(action[1])])
        outcome = self.simulation.outcome
        return (
            np.array(self.simulation.readings, np.float32),
            float(outcome is Outcome.TARGET),
            outcome is not None,
            False,
            {"outcome": str(outcome)} if outcome else {},
        )


gymnasium.register("cogarch/Navigation-v0", f"{__name__}:NavigationEnv")
