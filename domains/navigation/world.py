"""The navigation task as a World."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, ClassVar

from cogarch.agent import Agent
from cogarch.domains.navigation.geometry import SECTOR_COUNT, SONAR_RANGE
from cogarch.domains.navigation.simulation import (
    CRUISING_SPEED,
    FIELD_X,
    FIELD_Y,
    MINE_RADIUS,
    PAPER_CONDITIONS,
    SENSORS,
    TARGET_RADIUS,
    Conditions,
    Outcome,
    Simulation,
    validate_integer,
)
from cogarch.world import World, command, shapes
from cogarch.world.shapes import Shape
lazy from cogarch.domains.navigation.training import fit_on_random_episodes, read_model_settings
lazy from cogarch.models import install

BLUE, GREEN, RED, AMBER = "#0b5394", "#2e9e5b", "#b3261e", "#f2a007"
ONLINE_MODEL_NAMES = ("next-sonar", "bearing-change")
MODEL_NAMES = (
    *("sonar-tree", "bearing-tree", "banded-sonar-tree", "plain-bearing-tree", "q-value"),
    *ONLINE_MODEL_NAMES,
)
MAX_TRAINING_EPISODES = 10_000


class Navigation(World):
    """The mine field. The reward is 1 at the target, and the outcome is target, mine or fuel."""

    perceives: ClassVar = dict.fromkeys(SENSORS, 0)

    def __init__(
        self,
        mines: int = PAPER_CONDITIONS.mines,
        motion: str = PAPER_CONDITIONS.motion,
        noise: float = PAPER_CONDITIONS.noise,
        training: int = 100,
    ) -> None:
        validate_integer("training", training, 1, MAX_TRAINING_EPISODES)
        self.conditions, self.training_episodes = Conditions(mines, motion, noise), training
        self.reset(0)

    def register_functions(self, agent: Agent) -> None:
        """Register the models with `agent`. Each is fitted to random episodes on its first call."""
        for name in MODEL_NAMES:
            # `install` excises the chunks that came from models that were not saved with the agent.
            if agent.chunks:
                install(agent, name, self.make_lazy_model(name, agent))
            else:
                agent.register(name, self.make_lazy_model(name, agent))

    def make_lazy_model(self, name: str, agent: Agent) -> Callable[..., Any]:
        """Return a proxy for the model `name` of `agent`, which fits it on the first call."""

        @cache
        def get_model() -> Callable[..., Any]:
            settings = read_model_settings(agent.state)
            return fit_on_random_episodes(name, settings, self.conditions, self.training_episodes)

        return lambda *arguments: get_model()(*arguments)

    def reset(self, seed: int) -> None:
        self.simulation = Simulation(seed, self.conditions)
        self.previous_position = self.simulation.position

    def perceive(self) -> dict[str, float]:
        return dict(zip(SENSORS, self.simulation.readings))  # noqa: B905 (`strict=` makes zip slower)

    @command
    def steer(self, turn: float = 0, speed: float = CRUISING_SPEED) -> None:
        """Turn by `turn` degrees and move one step at `speed`."""
        simulation = self.simulation
        self.previous_position = simulation.position
        simulation.advance_step(turn, speed)
        if simulation.outcome:
            self.reward(float(simulation.outcome is Outcome.TARGET))
            self.terminate(simulation.outcome)

    def scenery(self) -> Iterator[Shape]:
        (left, right), (near, far) = FIELD_X, FIELD_Y
        yield shapes.rectangle((left, near), (right - left, far - near), fill=BLUE, opacity=0.06)
        yield shapes.circle(
            round_position(self.simulation.target), TARGET_RADIUS, fill=GREEN, legend="target"
        )

    def draw(self) -> Iterator[Shape]:
        simulation = self.simulation
        position = round_position(simulation.position)
        for sector, reading in enumerate(simulation.readings[:SECTOR_COUNT]):
            left_angle = 135 - simulation.course - 90 * sector / SECTOR_COUNT
            color, legend = (AMBER, "sonar echo") if reading < SONAR_RANGE else ("#8fc1e8", "sonar")
            yield shapes.sector(
                position,
                reading,
                left_angle - 90 / SECTOR_COUNT,
                left_angle,
                fill=color,
                opacity=0.55,
                legend=legend,
            )
        for mine in simulation.mines:
            yield shapes.circle(round_position(mine), MINE_RADIUS, fill=RED, legend="mine")
        yield shapes.line(
            [round_position(self.previous_position), position], stroke=BLUE, width=2, stays=True
        )
        yield shapes.circle(position, 8, fill=BLUE, legend="vehicle and track")
        for name, reading in zip(
            SENSORS[SECTOR_COUNT:], simulation.readings[SECTOR_COUNT:], strict=True
        ):
            yield shapes.gauge(name, reading)


def round_position(position: complex) -> tuple[float, float]:
    return round(position.real, 1), round(position.imag, 1)
