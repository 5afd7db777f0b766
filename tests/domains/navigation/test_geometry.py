"""Tests of sonar and collisions against an independent brute-force implementation."""

import math
from random import Random

import numpy as np
import pytest

from cogarch.domains.navigation.geometry import compute_sonar_readings
from cogarch.domains.navigation.simulation import Conditions, NavigationError, Outcome, Simulation

CIRCLE_ANGLES = np.linspace(0, 2 * np.pi, 4000)
STEP_FRACTIONS = np.linspace(0, 1, 2001)


def compute_sampled_sonar(x, y, course, mines):
    """Return sonar readings at (`x`, `y`) by binning boundary points of `mines` into sectors."""
    readings = np.full(7, 220.0)
    for mine in mines:
        east = mine.real + 20 * np.cos(CIRCLE_ANGLES) - x
        north = mine.imag + 20 * np.sin(CIRCLE_ANGLES) - y
        angle = (np.degrees(np.arctan2(east, north)) - course + 180) % 360 - 180
        in_view = abs(angle) < 45
        sectors = ((angle[in_view] + 45) * 7 // 90).astype(int)
        np.minimum.at(readings, sectors, np.hypot(east, north)[in_view])
    return readings


def create_simulation(mines, motion="stationary"):
    """Return a simulation whose mines are at the positions `mines`."""
    simulation = Simulation(0, Conditions(len(mines), motion))
    simulation.mines = list(mines)
    simulation.update_readings(0, 0)
    return simulation


def test_sonar_matches_sampled_boundary_points():
    generator, echo_count = Random(1), 0
    for _ in range(300):
        course = generator.uniform(-360, 360)
        mines = [
            generator.uniform(20.1, generator.choice([40, 260]))
            * np.exp(1j * generator.uniform(0, 7))
            for _ in range(3)
        ]
        heading = complex(math.sin(math.radians(course)), math.cos(math.radians(course)))
        expected = compute_sampled_sonar(0, 0, course, mines)
        assert compute_sonar_readings(mines, heading, 20) == pytest.approx(expected, abs=0.05)
        echo_count += (expected < 220).sum()
    assert echo_count > 500


@pytest.mark.parametrize("motion", ["stationary", "drifting", "seeking"])
def test_episodes_match_fine_grained_simulation(motion):
    generator, outcomes = Random(2), set()
    for seed in range(12):
        simulation = Simulation(seed, Conditions(25 if seed % 2 else 3, motion))
        x = y = course = 0.0
        while not simulation.outcome:
            turn = generator.choice([0, max(-32, min(simulation.readings[8], 32))])
            speed, mines = generator.choice([10, 40]), np.array(simulation.mines)
            simulation.advance_step(turn, speed)
            course += turn
            xs = x + STEP_FRACTIONS * speed * math.sin(math.radians(course))
            ys = y + STEP_FRACTIONS * speed * math.cos(math.radians(course))
            mine_paths = mines + STEP_FRACTIONS[:, None] * np.array(simulation.velocities)
            hit_mine = (
                np.hypot(mine_paths.real - xs[:, None], mine_paths.imag - ys[:, None]) <= 20
            ).any(1)
            reached_target = (
                np.hypot(simulation.target.real - xs, simulation.target.imag - ys) <= 40
            )
            end_index = (
                np.argmax(hit_mine | reached_target) if (hit_mine | reached_target).any() else -1
            )
            x, y = xs[end_index], ys[end_index]
            assert (simulation.outcome is Outcome.MINE) == hit_mine[end_index]
            assert (simulation.outcome is Outcome.TARGET) == reached_target[end_index]
            assert simulation.position == pytest.approx(complex(x, y), abs=0.05)
            if not simulation.outcome and simulation.fuel % 5 == 0:
                expected = compute_sampled_sonar(x, y, course, simulation.mines)
                assert simulation.readings[:7] == pytest.approx(expected, abs=0.55)
        outcomes.add(simulation.outcome)
    assert outcomes >= {Outcome.MINE, Outcome.TARGET}


def test_tangential_collision_within_step_is_detected():
    colliding, passing = create_simulation([19.9 + 20j]), create_simulation([20.1 + 20j])
    colliding.advance_step(0, 40)
    passing.advance_step(0, 40)
    assert (colliding.outcome, passing.outcome) == (Outcome.MINE, None)


def test_right_is_positive_for_sonar_bearing_and_turn():
    simulation = create_simulation([100 + 110j])
    assert simulation.readings[0] == 220 and simulation.readings[6] == 129
    simulation.target = 1000 + 1000j
    simulation.advance_step(-32, 0)
    assert simulation.readings[7:] == (1414, 90, 199, -32, 0)


def test_episode_ends_after_200_steps_of_fuel():
    simulation = create_simulation([])
    for _ in range(200):
        simulation.advance_step(32)
    assert simulation.outcome is Outcome.FUEL
    with pytest.raises(NavigationError, match="has ended"):
        simulation.advance_step(0)


@pytest.mark.parametrize(
    ("motion", "expected_distance"), [("stationary", 0), ("drifting", 5), ("seeking", 40)]
)
def test_mine_speed_depends_on_motion(motion, expected_distance):
    simulation = create_simulation([300j], motion)
    for _ in range(10):
        simulation.advance_step(0, 0)
    assert abs(simulation.mines[0] - 300j) == pytest.approx(expected_distance)
    assert motion != "seeking" or simulation.mines[0] == pytest.approx(260j)


def test_noise_is_bounded_and_does_not_affect_mines():
    noiseless, noisy = Simulation(3), Simulation(3, Conditions(noise=0.05))
    errors = []
    for _ in range(50):
        noiseless.advance_step(0, 0)
        noisy.advance_step(0, 0)
        errors.append(noisy.readings[7] / noiseless.readings[7] - 1)
    assert noiseless.mines == noisy.mines
    assert 0.04 < max(map(abs, errors)) < 0.051


@pytest.mark.parametrize("action", [(33, 20), ("left", 20), (0, -1), (0, math.nan)])
def test_invalid_action_is_rejected_without_state_change(action):
    simulation = Simulation(0)
    with pytest.raises(NavigationError, match="must be a number from"):
        simulation.advance_step(*action)
    assert (simulation.fuel, simulation.course) == (200, 0)


@pytest.mark.parametrize("setting", [{"mines": -1}, {"motion": "flying"}, {"noise": 5}])
def test_error_names_invalid_condition(setting):
    with pytest.raises(NavigationError, match=next(iter(setting))):
        Conditions(**setting)
