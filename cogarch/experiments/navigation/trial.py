"""One repeat for one agent: incremental training, with tests at each training length."""

from collections import Counter
from typing import NamedTuple

from cogarch.agent import Agent
from cogarch.domains.navigation.simulation import Conditions, Outcome
from cogarch.experiments.navigation.learners import Learner
from cogarch.experiments.runner.failures import collect_warnings
from cogarch.experiments.runner.trials import derive_seed
from cogarch.models import DivergedError
from cogarch.world.recording import Recorder, Recording


class RepeatTask(NamedTuple):
    """The inputs of one repeat. The field order is that of `TASK_KEYS` in the study module."""

    agent: str
    rules: Agent  # Never run: each repeat uses a fork.
    lengths: tuple[int, ...]  # Training episode counts, in ascending order.
    repeat: int  # Starts at 1.
    tests: int
    seed: int
    conditions: Conditions
    temperature: float | None


class Trial(NamedTuple):
    """A row of trials.csv. If the networks diverged, no test was run and the success rate is 0."""

    agent: str
    training_episodes: int
    repeat: int
    success_percent: float
    reached_target: int = 0
    hit_mine: int = 0
    out_of_fuel: int = 0
    unfinished: int = 0  # The agent halted, was stuck or reached the decision limit.
    decisions: int = 0
    diverged: bool = False


class RepeatResult(NamedTuple):
    """The result of one repeat. The journal stores it as an array, so the field order is fixed."""

    trials: list[Trial]
    recording: Recording | None
    warnings: list[str]


def run_repeat(task: RepeatTask) -> RepeatResult:
    """Train and test the agent of `task` at each length. The first repeat also records a replay."""
    with collect_warnings() as messages:
        seed = derive_seed(task.seed, task.repeat)
        learner = Learner(task.rules, seed=seed, conditions=task.conditions)
        settings = learner.agent.settings
        settings["output enabled"] = False
        if task.temperature is not None and "q-value" in learner.required_models:
            settings.update({"decide policy": "boltzmann", "decide temperature": task.temperature})
        trials = [train_and_test(learner, task, length) for length in task.lengths]
        recording = (
            record_first_test(learner, task)
            if task.repeat == 1 and not trials[-1].diverged
            else None
        )
    return RepeatResult(trials, recording, messages)


def train_and_test(learner: Learner, task: RepeatTask, training_length: int) -> Trial:
    """Train `learner` to `training_length` episodes, then run the tests of `task` on a fork."""
    try:
        learner.train(training_length)
    except DivergedError:
        return Trial(task.agent, training_length, task.repeat, 0.0, diverged=True)
    test_learner = learner.fork_for_testing()
    episodes = [test_learner.test(number) for number in range(task.tests)]
    outcomes = Counter(episode.outcome for episode in episodes)
    return Trial(
        task.agent,
        training_length,
        task.repeat,
        100 * outcomes[Outcome.TARGET] / task.tests,
        outcomes[Outcome.TARGET],
        outcomes[Outcome.MINE],
        outcomes[Outcome.FUEL],
        outcomes[""],
        sum(episode.decisions for episode in episodes),
    )


def record_first_test(learner: Learner, task: RepeatTask) -> Recording:
    """Rerun test 0 of `learner` and return its recording, regardless of the outcome."""
    title = f"{task.agent} after {task.lengths[-1]} training episodes"
    with Recorder(learner.connection, title=title, files=()) as recorder:
        learner.test(0)
    return recorder.recording
