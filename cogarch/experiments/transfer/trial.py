"""One trial: train in the source problem, then solve the target with and without transfer."""

import math
from typing import NamedTuple

from cogarch.agent import Agent
from cogarch.domains.urban import Scenario, UrbanWorld
from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.failures import collect_warnings
from cogarch.experiments.runner.trials import derive_seed
from cogarch.experiments.transfer.learners import Learner
from cogarch.saving.knowledge import Knowledge
from cogarch.world import Connection, Episode

CURVE_TRIALS = 20  # As in the paper's Figure 4.
CURVE_EPISODES = 50
MIN_DECISION_LIMIT = 200_000


class Task(NamedTuple):
    """The inputs of one trial."""

    learner: Learner
    scenario: Scenario
    map_number: int  # Starts at 1, as does `trial_number`.
    trial_number: int
    seed: int  # The study's seed.

    def format_label(self) -> str:
        return (
            f"{self.learner.name}, level {self.scenario.level}, map {self.map_number}, trial"
            f" {self.trial_number}, seed {self.seed}"
        )

    def create_untrained_agent(self, stage: str) -> Agent:
        """Return a new agent for `stage`, which is "source", "with" or "without".

        The seed does not depend on the learner, so agents with the same behavior get the same
        results.
        """
        labels = self.map_number, self.scenario.level, self.trial_number, stage
        return self.learner.create_untrained_agent(derive_seed(self.seed, *labels))


class TrainingStatistics(NamedTuple):
    """Totals of the source training. The fields are the source_* columns of trials.csv."""

    episodes: int
    moves: int
    seconds: float
    decisions: int
    rules_carried: int
    elements_carried: int
    memories_carried: int  # Semantic concepts plus episodes.


class TargetRun(NamedTuple):
    """The first episode in the target, up to the flag. All fields but `curve` are in trials.csv."""

    outcome: str
    seconds: float
    moves: int
    decisions: int
    firings: int
    # Areas visited in each episode; empty if the trial has no learning curve.
    curve: list[float]

    @property
    def time_to_flag(self) -> float:
        """`seconds`, or infinity after a failure, so that failures sort last in a median."""
        return self.seconds if self.outcome == "flag" else math.inf


class Trial(NamedTuple):
    """The result of one trial. The journal stores it as an array, so the field order is fixed."""

    agent: str
    level: int
    map_number: int
    trial_number: int
    training: TrainingStatistics
    with_transfer: TargetRun
    without_transfer: TargetRun
    warnings: list[str]


def run_trial(task: Task) -> Trial:
    """Train the learner of `task`, then run the target problem with and without its knowledge."""
    level = task.scenario.level
    has_curve = level == 2 and task.learner.episodes > 1 and task.trial_number <= CURVE_TRIALS
    with collect_warnings() as messages:
        knowledge, training = train_in_source(task)
        transfer_run, baseline_run = (
            solve_target(connect_to_target(task, initial_knowledge), has_curve)
            for initial_knowledge in (knowledge, None)
        )
    name = task.learner.name
    return Trial(
        name,
        level,
        task.map_number,
        task.trial_number,
        training,
        transfer_run,
        baseline_run,
        messages,
    )


def train_in_source(task: Task) -> tuple[Knowledge, TrainingStatistics]:
    """Run the source episodes of `task`, and return the knowledge and the training statistics."""
    learner, agent = task.learner, task.create_untrained_agent("source")
    world = UrbanWorld(task.scenario, task.scenario.source, learner.source)
    moves, seconds, decisions = 0, 0.0, 0
    with Connection(agent, world, seed=0) as connection:
        for _ in range(learner.episodes):
            decisions += run_bounded_episode(connection).decisions
            moves += world.moves
            seconds += world.time
    knowledge = learner.extract_knowledge(agent)
    memory_count = sum(len(getattr(agent, store)) for store in learner.store)
    knowledge_counts = len(knowledge.rules), len(knowledge.elements), memory_count
    return knowledge, TrainingStatistics(
        learner.episodes, moves, seconds, decisions, *knowledge_counts
    )


def connect_to_target(task: Task, knowledge: Knowledge | None) -> Connection:
    """Connect a new agent to the target of `task`, after loading `knowledge` unless it is None.

    Both conditions use a new agent, so that no other state is transferred.
    """
    agent = task.create_untrained_agent("without" if knowledge is None else "with")
    if knowledge is not None:
        agent.absorb(knowledge)
    return Connection(agent, UrbanWorld(task.scenario, task.scenario.target), seed=0)


def get_urban_world(connection: Connection) -> UrbanWorld:
    assert isinstance(connection.world, UrbanWorld)
    return connection.world


def run_bounded_episode(connection: Connection) -> Episode:
    """Run one episode on `connection` with a decision limit that is quadratic in the map's size.

    The limit allows a search of the entire map before every move of a long route.
    """
    decision_limit = max(MIN_DECISION_LIMIT, 4 * len(get_urban_world(connection).map.areas) ** 2)
    episode = connection.run_episode(keep_memory=True, max_decisions=decision_limit)
    if episode.ending is None:
        raise StudyError("A rule called (interrupt), which a study does not support.")
    return episode


def solve_target(connection: Connection, has_curve: bool) -> TargetRun:
    """Run and measure the first episode on `connection`.

    If `has_curve` is true, continue to `CURVE_EPISODES` episodes and record the learning curve.
    """
    world, agent = get_urban_world(connection), connection.agent
    arrival_statistics = []

    def record_arrival() -> None:
        if world.has_arrived:
            arrival_statistics.append(agent.statistics)

    with connection:
        connection.on_step.append(record_arrival)
        episode = run_bounded_episode(connection)
        connection.on_step.remove(record_arrival)
        statistics = arrival_statistics[0] if arrival_statistics else agent.statistics
        outcome = "flag" if world.has_arrived else episode.outcome or str(episode.ending)
        curve = [count_areas_to_flag(world)] if has_curve else []
        run = TargetRun(
            outcome, world.time, world.moves, statistics.decisions, statistics.firings, curve
        )
        while 0 < len(curve) < CURVE_EPISODES:
            run_bounded_episode(connection)
            curve.append(count_areas_to_flag(world))
    return run


def count_areas_to_flag(world: UrbanWorld) -> float:
    """Return the number of areas on the path in `world`, or infinity if it did not reach the flag.

    Otherwise an agent that stops early would appear optimal.
    """
    return len(world.path) if world.has_arrived else math.inf
