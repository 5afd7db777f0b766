"""Fixed steering policies, used as baselines and to generate training trajectories."""

from collections.abc import Callable
from itertools import chain, repeat
from random import Random
from typing import NamedTuple

from cogarch.common.integers import normalize_integer_arguments
from cogarch.domains.navigation.simulation import (
    BEARING_INDEX,
    MAX_TURN,
    PAPER_CONDITIONS,
    RANGE_INDEX,
    TURNS,
    Conditions,
    Outcome,
    Readings,
    Simulation,
)

STRAIGHT_STEPS = 3  # As in the paper, so that the random policy enters the mine field.
MIN_CLEARANCE = 110
Policy = Callable[[Readings], float]


class Trajectory(NamedTuple):
    """An episode's readings in order. Each reading includes the action that preceded it."""

    readings: list[Readings]
    outcome: Outcome


@normalize_integer_arguments
def run_policy(policy: Policy, seed: int, conditions: Conditions = PAPER_CONDITIONS) -> Trajectory:
    """Run one episode under `policy`, in the mine field that `seed` and `conditions` determine."""
    simulation = Simulation(seed, conditions)
    readings = [simulation.readings]
    while not simulation.outcome:
        simulation.advance_step(policy(simulation.readings))
        readings.append(simulation.readings)
    return Trajectory(readings, simulation.outcome)


@normalize_integer_arguments
def run_random_policy(seed: int, conditions: Conditions = PAPER_CONDITIONS) -> Trajectory:
    """Run the episode for `seed` with `STRAIGHT_STEPS` straight steps, followed by random turns."""
    generator = Random(f"turns {seed}")
    turns = chain([0] * STRAIGHT_STEPS, map(generator.choice, repeat(TURNS)))
    return run_policy(lambda _: next(turns), seed, conditions)


def choose_homing_turn(readings: Readings) -> float:
    """Return the turn closest to the bearing in `readings`, ignoring mines."""
    return min(TURNS, key=lambda turn: abs(readings[BEARING_INDEX] - turn))


def choose_scripted_turn(readings: Readings) -> float:
    """Return the unobstructed turn closest to the bearing in `readings`, or else the clearest."""
    sonars_by_turn = {-MAX_TURN: readings[0:2], 0: readings[2:5], MAX_TURN: readings[5:7]}
    clear_turns = [
        turn
        for turn in TURNS
        if min(sonars_by_turn[turn]) >= min(MIN_CLEARANCE, readings[RANGE_INDEX])
    ]
    if not clear_turns:
        return max(TURNS, key=lambda turn: min(sonars_by_turn[turn]))
    return min(clear_turns, key=lambda turn: abs(readings[BEARING_INDEX] - turn))
