"""Training and testing of one navigation agent and its models."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self, cast

from cogarch.agent import Agent, FilePath
from cogarch.domains.navigation import Navigation
from cogarch.domains.navigation.policies import Trajectory, run_random_policy
from cogarch.domains.navigation.simulation import (
    INITIAL_FUEL,
    PAPER_CONDITIONS,
    Conditions,
    NavigationError,
    Outcome,
)
from cogarch.domains.navigation.training import Trainer, read_model_settings
from cogarch.domains.navigation.world import MODEL_NAMES, ONLINE_MODEL_NAMES
from cogarch.experiments.runner.agents import compute_initial_state
from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.trials import derive_seed
from cogarch.models import install
from cogarch.models.dependent_chunks import get_called_functions
from cogarch.models.model import get_agent_rules
from cogarch.world import Connection, Episode

# Prevents an agent that never steers from hanging the study.
MAX_EPISODE_DECISIONS = 100 * INITIAL_FUEL


def load_agent(rules: FilePath) -> Agent:
    """Load `rules` with placeholder model functions.

    Raise StudyError for invalid model settings.
    """
    agent = Agent(rules, seed=0, functions=dict.fromkeys(MODEL_NAMES, raise_unfitted_error))
    try:
        read_model_settings(compute_initial_state(agent))
    except NavigationError as error:
        raise StudyError(f"{rules}: {error}") from None
    return agent


class Learner:
    """Trains an agent incrementally, and installs the fitted models that its rules call.

    Training episodes use random turns, and are identical for all agents with the same `seed`. An
    agent that calls an online model controls all episodes but the first. An agent that calls no
    model controls all of them, so that its rules can learn.
    """

    def __init__(
        self,
        rules: FilePath | Agent,
        *,
        seed: int = 0,
        conditions: Conditions = PAPER_CONDITIONS,
    ) -> None:
        """`rules` is a rule file, or an Agent from `load_agent`, which is forked."""
        self.seed, self.conditions = seed, conditions
        self.agent = agent = rules.fork() if isinstance(rules, Agent) else load_agent(rules)
        agent.seed(derive_seed(seed, "agent"))
        called_functions = set[str]().union(
            *map(get_called_functions, get_agent_rules(agent).values())
        )
        self.required_models = [name for name in MODEL_NAMES if name in called_functions]
        self.is_online = not called_functions.isdisjoint(ONLINE_MODEL_NAMES)
        self.trainer = Trainer(
            read_model_settings(compute_initial_state(agent)), derive_seed(seed, "models")
        )
        self.models: dict[str, Callable[..., Any]] = {}
        self.episode_count = 0
        self.world = Navigation(conditions.mines, conditions.motion, conditions.noise)
        self.connection = Connection(agent, self.world, seed=seed)

    def train(self, episodes: int) -> None:
        """Run training episodes until their total is `episodes`, and fit the models."""
        if episodes < max(self.episode_count, 1):
            raise ValueError(
                f"episodes is a cumulative total and must be at least {max(self.episode_count, 1)},"
                f" not {episodes}."
            )
        while self.episode_count < episodes:
            seed = derive_seed(self.seed, "training", self.episode_count)
            if not self.required_models:
                self.run_episode(seed)
            elif self.is_online and self.episode_count:
                self.trainer.add_trajectory(self.record_agent_trajectory(seed))
            else:
                self.trainer.add_trajectory(run_random_policy(seed, self.conditions))
            self.episode_count += 1
            if self.is_online or self.episode_count == episodes:
                self.fit_models()

    def fit_models(self) -> None:
        """Fit each of `required_models` to the trajectories so far, and install it in the agent."""
        for name in self.required_models:
            self.models[name] = self.trainer.fit_model(name)
            install(self.agent, name, self.models[name])

    def record_agent_trajectory(self, seed: int) -> Trajectory:
        """Run the episode with `seed` under the agent's control, and return its trajectory."""
        readings = []
        self.connection.on_step.append(lambda: readings.append(self.world.simulation.readings))
        try:
            self.run_episode(seed)
        finally:
            self.connection.on_step.pop()
        return Trajectory(readings, self.world.simulation.outcome or Outcome.FUEL)

    def fork_for_testing(self) -> Self:
        """Return a copy with a forked agent and world, so that tests do not affect training."""
        learner_copy = copy(self)
        learner_copy.connection = self.connection.fork()
        learner_copy.agent = learner_copy.connection.agent
        learner_copy.world = cast(Navigation, learner_copy.connection.world)
        return learner_copy

    def test(self, number: int) -> Episode:
        """Run test episode `number` with reinforcement learning disabled.

        Each `number` selects a mine field, which is identical for all agents with the same `seed`.
        """
        settings = self.agent.settings
        was_learning, settings["rl learning"] = settings["rl learning"], False
        try:
            return self.run_episode(derive_seed(self.seed, "test", number))
        finally:
            settings["rl learning"] = was_learning

    def run_episode(self, seed: int) -> Episode:
        """Run one episode. `seed` determines the mine field and the agent's tie-breaking."""
        self.agent.seed(derive_seed(seed, "ties"))
        return self.connection.run_episode(seed=seed, max_decisions=MAX_EPISODE_DECISIONS)


def raise_unfitted_error(*_: object) -> None:
    """Raise StudyError. This is the placeholder for a model that has not been fitted."""
    raise StudyError("A rule called a model that is not fitted. Call Learner.train first.")
