"""Fitting of the models that navigation agents call, from recorded trajectories."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from random import Random
from typing import Any, NamedTuple

import numpy as np

from cogarch.agent.objects import Object
from cogarch.domains.navigation.geometry import SECTOR_COUNT, SONAR_RANGE
from cogarch.domains.navigation.policies import Trajectory, run_random_policy
from cogarch.domains.navigation.simulation import (
    BEARING_INDEX,
    INITIAL_FUEL,
    LAST_TURN_INDEX,
    MAX_SPEED,
    MAX_TURN,
    SENSORS,
    SONARS,
    TURNS,
    Conditions,
    NavigationError,
    Outcome,
    Readings,
)
from cogarch.models import ByCase, Linear, QLearner, QNetworks, Transition, Tree

SONAR_THRESHOLDS = (50, 100, 150, SONAR_RANGE)
SONAR_CLASSES = ("mine-close", "mine-fairly-close", "mine-mid", "mine-far", "no-mines")
Q_ITERATIONS = 10
# `Q_ITERATIONS` counts either updates per transition or epochs.
Q_TRAINING_MODES = ("transitions", "epochs")
RIDGE_PENALTY = 0.1
Q_SCALES = frozendict(
    zip(
        SENSORS,
        [(SONAR_RANGE, 0)] * SECTOR_COUNT
        + [(0, maximum) for maximum in (1000, 180, INITIAL_FUEL, MAX_TURN, MAX_SPEED)],
        strict=True,
    )
)


class ModelSettings(NamedTuple):
    """The model settings that an agent's rules declare on the top state."""

    relevant_sonars: tuple[str, ...] = SONARS[2:5]
    band_width: int = 75
    q_training_mode: str = Q_TRAINING_MODES[0]


def read_model_settings(state: Object) -> ModelSettings:
    """Read and validate ^relevant, ^band-width and ^q-training on `state`."""
    defaults = ModelSettings()
    relevant_sonars = state.all("relevant") or defaults.relevant_sonars
    width, *extra_widths = state.all("band-width") or [defaults.band_width]
    training_mode, *extra_modes = state.all("q-training") or [defaults.q_training_mode]
    for name in relevant_sonars:
        if name not in SONARS:
            raise NavigationError(f"^relevant must be one of sonar-1 to sonar-7, not {name}.")
    if extra_widths or not (isinstance(width, int) and width > 0):
        raise NavigationError(
            f"^band-width must be one positive integer, not {[width, *extra_widths]}."
        )
    if extra_modes or training_mode not in Q_TRAINING_MODES:
        raise NavigationError(
            f"^q-training must be either {' or '.join(Q_TRAINING_MODES)}, not"
            f" {[training_mode, *extra_modes]}."
        )
    return ModelSettings(tuple(sorted(relevant_sonars)), width, training_mode)


class Trainer:
    """Stores one agent's trajectories, and fits the models that its rules call to them."""

    def __init__(self, settings: ModelSettings, seed: int) -> None:
        self.settings, self.seed = settings, seed
        self.relevant_indices = [SENSORS.index(name) for name in settings.relevant_sonars]
        # The readings before and after each step.
        self.steps: list[tuple[Readings, Readings]] = []
        self.transitions: list[Transition] = []
        self.q_learner, self.trained_transition_count = QLearner(Q_SCALES, TURNS, seed=seed), 0

    def add_trajectory(self, trajectory: Trajectory) -> None:
        """Store the steps of `trajectory`. Running out of fuel is not terminal for Q-learning."""
        terminal_readings = None if trajectory.outcome is Outcome.FUEL else trajectory.readings[-1]
        for before, after in pairwise(trajectory.readings):
            self.steps.append((before, after))
            next_readings = None if after is terminal_readings else after
            turn, reward = after[LAST_TURN_INDEX], self.compute_reward(after)
            self.transitions.append(Transition(before, turn, reward, next_readings))

    def fit_model(self, function_name: str) -> Callable[..., Any]:
        """Fit and return the model that rules call as `function_name`."""
        fit_functions: dict[str, Callable[[], Callable[..., Any]]] = {
            "sonar-tree": self.fit_sonar_tree,
            "bearing-tree": self.fit_bearing_tree,
            "banded-sonar-tree": self.fit_banded_sonar_tree,
            "plain-bearing-tree": self.fit_plain_bearing_tree,
            "q-value": self.fit_q_value,
            "next-sonar": self.fit_next_sonar,
            "bearing-change": self.fit_bearing_change,
        }
        return fit_functions[function_name]()

    def compute_clearance(self, readings: Readings) -> float:
        """Return the mean of the relevant sonars in `readings`."""
        indices = self.relevant_indices
        return sum([readings[index] for index in indices]) / len(indices)

    def compute_reward(self, readings: Readings) -> float:
        """Return the reward for `readings`, from -1 to 0.

        Bearing and clearance have equal weight.
        """
        bearing_error = abs(readings[BEARING_INDEX]) / 180
        return -(bearing_error + 1 - self.compute_clearance(readings) / SONAR_RANGE) / 2

    def classify_clearance(self, readings: Readings) -> str:
        """Return the element of `SONAR_CLASSES` for the clearance in `readings`."""
        return SONAR_CLASSES[bisect_right(SONAR_THRESHOLDS, self.compute_clearance(readings))]

    def fit_tree(
        self,
        inputs: Sequence[str],
        extract_features: Callable[[Readings], Sequence[float]],
        extract_label: Callable[[Readings], Any],
    ) -> Tree:
        """Fit a tree from the turn and `extract_features(before)` to `extract_label(after)`.

        `inputs` are the names of the features.
        """
        rows = [(after[LAST_TURN_INDEX], *extract_features(before)) for before, after in self.steps]
        labels = [extract_label(after) for _, after in self.steps]
        return Tree.fit(("turn", *inputs), rows, labels, seed=self.seed)

    def fit_sonar_tree(self) -> Tree:
        """Fit a tree that predicts the next sonar class from the turn and all sensors."""
        return self.fit_tree(SENSORS, tuple, self.classify_clearance)

    def fit_bearing_tree(self) -> Tree:
        """Fit a tree that predicts the next bearing from the turn and all sensors."""
        return self.fit_tree(SENSORS, tuple, get_bearing)

    def fit_banded_sonar_tree(self) -> Tree:
        """Fit a tree that predicts the next sonar class from the turn and discretized sonars."""
        width = self.settings.band_width
        return self.fit_tree(
            SONARS,
            lambda readings: [distance // width for distance in readings[:SECTOR_COUNT]],
            self.classify_clearance,
        )

    def fit_plain_bearing_tree(self) -> Tree:
        """Fit a tree that predicts the next bearing from the turn and the bearing only."""
        return self.fit_tree(["bearing"], lambda readings: [get_bearing(readings)], get_bearing)

    def fit_q_value(self) -> QNetworks:
        """Train the Q-networks on the stored transitions, in shuffled epochs or in order."""
        if self.settings.q_training_mode == "epochs":
            learner = QLearner(Q_SCALES, TURNS, seed=self.seed)
            learner.learn_shuffled(self.transitions, epochs=Q_ITERATIONS)
            return learner.model()
        # In-order training is incremental: continue with the transitions added since the last fit.
        self.q_learner.learn(
            self.transitions[self.trained_transition_count :], updates=Q_ITERATIONS
        )
        self.trained_transition_count = len(self.transitions)
        return self.q_learner.model()

    def select_steps(self, turn: int) -> list[tuple[Readings, Readings]]:
        """Return the steps that used `turn`, or all steps if there are none."""
        return [step for step in self.steps if step[1][LAST_TURN_INDEX] == turn] or self.steps

    def fit_next_sonar(self) -> ByCase:
        """Fit a ridge regression per sonar and turn that predicts the sonar's next reading."""
        sonars_by_turn = {
            turn: np.array(self.select_steps(turn), float)[..., :SECTOR_COUNT] for turn in TURNS
        }

        def fit_regression(sonar_index: int, turn: int) -> Linear:
            before, after = sonars_by_turn[turn].swapaxes(0, 1)
            # Equivalent to scaling the readings to the range 0 to 1.
            ridge = RIDGE_PENALTY * SONAR_RANGE**2
            return Linear.fit(SONARS, before, after[:, sonar_index], ridge)

        return ByCase(
            {
                name: ByCase({turn: fit_regression(sonar_index, turn) for turn in TURNS})
                for sonar_index, name in enumerate(SONARS)
            }
        )

    def fit_bearing_change(self) -> ByCase:
        """Fit the mean change of bearing for each turn."""

        def fit_mean_change(turn: int) -> Linear:
            steps = self.select_steps(turn)
            changes = [
                (get_bearing(after) - get_bearing(before) + 180) % 360 - 180
                for before, after in steps
            ]
            return Linear.fit((), [()] * len(steps), changes)

        return ByCase({turn: fit_mean_change(turn) for turn in TURNS})


def get_bearing(readings: Readings) -> float:
    return readings[BEARING_INDEX]


@lru_cache(maxsize=16)  # Cached, because the REPL rebuilds its agent to step back.
def fit_on_random_episodes(
    function_name: str, settings: ModelSettings, conditions: Conditions, episode_count: int
) -> Callable[..., Any]:
    """Fit the model `function_name` to `episode_count` random episodes, with fixed seeds."""
    trainer, seed_generator = Trainer(settings, seed=0), Random("training")
    for _ in range(episode_count):
        trainer.add_trajectory(run_random_policy(seed_generator.getrandbits(63), conditions))
    return trainer.fit_model(function_name)
