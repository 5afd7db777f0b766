"""Simulation of one episode of the NRL Navigation task: a vehicle, a mine field and a target."""

from cmath import phase, rect
from dataclasses import dataclass
from enum import StrEnum
from math import degrees, pi, radians
from numbers import Integral, Real
from operator import add
from random import Random

from cogarch.common.integers import normalize_integer
from cogarch.domains.navigation.geometry import (
    SECTOR_COUNT,
    SONAR_RANGE,
    compute_sonar_readings,
    find_contact_fraction,
)
from cogarch.world import WorldError

SONARS = tuple(f"sonar-{number + 1}" for number in range(SECTOR_COUNT))
SENSORS = (*SONARS, "range", "bearing", "fuel", "last-turn", "last-speed")
RANGE_INDEX, BEARING_INDEX, LAST_TURN_INDEX = map(SENSORS.index, ("range", "bearing", "last-turn"))
Readings = tuple[float, ...]  # In the order of `SENSORS`.

MAX_TURN = 32  # In degrees; positive is to the right.
TURNS = (-MAX_TURN, 0, MAX_TURN)
CRUISING_SPEED = 20
MAX_SPEED = 40
# The discrete speeds of the terminal and Gymnasium interfaces.
SPEEDS = (0, 10, 20, 30, 40)
INITIAL_FUEL = 200  # In steps.
BEARING_STEP = 30

MINE_RADIUS = 20
MINE_SPEEDS = frozendict({"stationary": 0.0, "drifting": 0.5, "seeking": 4.0})
MAX_MINES = 1000
FIELD_X, FIELD_Y = (-500, 500), (150, 1150)
TARGET_X, TARGET_Y = (-300, 300), 1300
TARGET_RADIUS = 40


class NavigationError(WorldError, ValueError):
    """A setting or an action is invalid in the navigation world."""


class Outcome(StrEnum):
    """The reason that an episode ended."""

    TARGET = "target"
    MINE = "mine"
    FUEL = "fuel"


@dataclass(frozen=True)
class Conditions:
    """The parameters of the mine field and sensors. The defaults are those of the paper."""

    mines: int = 25
    motion: str = "drifting"
    noise: float = 0.0  # Maximum relative error of a reading.

    def __post_init__(self) -> None:
        validate_integer("mines", self.mines, 0, MAX_MINES)
        if self.motion not in tuple(MINE_SPEEDS):
            raise NavigationError(
                f"motion must be one of {', '.join(MINE_SPEEDS)}, not {self.motion!r}."
            )
        validate_number("noise", self.noise, 0, 1)


def validate_integer(parameter_name: str, value: int, minimum: int, maximum: int) -> None:
    """Raise NavigationError unless `value` is an integer from `minimum` to `maximum`."""
    if not (isinstance(value, Integral) and minimum <= value <= maximum):
        raise NavigationError(
            f"{parameter_name} must be an integer from {minimum} to {maximum:,}, not {value!r}."
        )


def validate_number(parameter_name: str, value: float, minimum: float, maximum: float) -> None:
    """Raise NavigationError unless `value` is a real number from `minimum` to `maximum`."""
    if not (isinstance(value, (int, float, Real)) and minimum <= value <= maximum):
        raise NavigationError(
            f"{parameter_name} must be a number from {minimum} to {maximum}, not {value!r}."
        )


PAPER_CONDITIONS = Conditions()


class Simulation:
    """The state of one episode. `seed` determines the target, the mines and the sensor noise."""

    def __init__(self, seed: int | None, conditions: Conditions = PAPER_CONDITIONS) -> None:
        self.generator = Random(normalize_integer(seed))
        uniform = self.generator.uniform
        self.conditions = conditions
        self.target = complex(uniform(*TARGET_X), TARGET_Y)
        self.mines = [
            complex(uniform(*FIELD_X), uniform(*FIELD_Y)) for _ in range(conditions.mines)
        ]
        self.mine_speed = MINE_SPEEDS[conditions.motion]
        self.velocities = [rect(self.mine_speed, uniform(-pi, pi)) for _ in self.mines]
        self.position = 0j
        self.course = 0.0  # In degrees, clockwise from +y.
        self.heading = 1j
        self.fuel = INITIAL_FUEL
        self.outcome: Outcome | None = None
        self.update_readings(0, 0)

    def advance_step(self, turn: float, speed: float = CRUISING_SPEED) -> None:
        """Turn by `turn` degrees, then move at `speed` for one step or until a collision."""
        if self.outcome:
            raise NavigationError(f"The episode has ended ({self.outcome}). Reset the world.")
        validate_number("turn", turn, -MAX_TURN, MAX_TURN)
        validate_number("speed", speed, 0, MAX_SPEED)
        self.course += turn
        self.heading = rect(1, radians(90 - self.course))
        if self.conditions.motion == "seeking":
            self.velocities = [
                rect(self.mine_speed, phase(self.position - mine)) for mine in self.mines
            ]
        displacement = self.heading * speed
        self.fuel -= 1
        if collision := self.find_first_collision(displacement, speed):
            fraction, self.outcome = collision
            self.position += displacement * fraction
            self.mines = [
                mine + velocity * fraction
                for mine, velocity in zip(self.mines, self.velocities, strict=True)
            ]
        else:
            self.position += displacement
            self.mines = list(map(add, self.mines, self.velocities, strict=False))
            if not self.fuel:
                self.outcome = Outcome.FUEL
        self.update_readings(turn, speed)

    def find_first_collision(
        self, displacement: complex, speed: float
    ) -> tuple[float, Outcome] | None:
        """Return the fraction of `displacement` and the outcome of the first collision, or None."""
        position, collisions = self.position, []
        if abs(self.target - position) <= TARGET_RADIUS + speed:
            fraction = find_contact_fraction(self.target - position, displacement, TARGET_RADIUS)
            collisions.append((fraction, Outcome.TARGET))
        collision_range = MINE_RADIUS + speed + self.mine_speed
        if self.nearest_mine_distance <= collision_range:
            collisions += [
                (
                    find_contact_fraction(mine - position, displacement - velocity, MINE_RADIUS),
                    Outcome.MINE,
                )
                for mine, velocity in zip(self.mines, self.velocities, strict=True)
                if abs(mine - position) <= collision_range
            ]
        if not collisions:
            return None
        return min(
            ((fraction, outcome) for fraction, outcome in collisions if fraction is not None),
            default=None,
        )

    def update_readings(self, turn: float, speed: float) -> None:
        """Recompute `readings`, with `turn` and `speed` as the last action."""
        position, detection_range = self.position, SONAR_RANGE + MINE_RADIUS
        mine_offsets = [
            mine - position for mine in self.mines if abs(mine - position) < detection_range
        ]
        self.nearest_mine_distance = (
            min(map(abs, mine_offsets)) if mine_offsets else detection_range
        )
        sonars = compute_sonar_readings(mine_offsets, self.heading, MINE_RADIUS)
        to_target = self.target - position
        distance, bearing = abs(to_target), degrees(phase(self.heading / to_target))
        if noise := self.conditions.noise:
            uniform = self.generator.uniform
            sonars = [
                min(reading * uniform(1 - noise, 1 + noise), SONAR_RANGE) for reading in sonars
            ]
            distance *= uniform(1 - noise, 1 + noise)
            bearing = max(-180, min(bearing * uniform(1 - noise, 1 + noise), 180))
        self.readings: Readings = (
            *map(round, sonars),
            round(distance),
            round(bearing / BEARING_STEP) * BEARING_STEP,
            self.fuel,
            turn,
            speed,
        )
