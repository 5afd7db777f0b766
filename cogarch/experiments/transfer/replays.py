"""Replays of one representative trial per agent and level: two recordings and an HTML page."""

import math
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from cogarch.errors import CogarchWarning
from cogarch.experiments.runner.replays import RuleFileSnapshot, make_file_stems
from cogarch.experiments.transfer.aggregation import AggregatedTrials
from cogarch.experiments.transfer.trial import (
    Task,
    Trial,
    connect_to_target,
    run_bounded_episode,
    train_in_source,
)
from cogarch.world.page import replay_page
from cogarch.world.recording import Recorder

MAX_REPLAY_DECISIONS = 250_000  # The page of a longer run would be too large to open.


class ReplayTask(NamedTuple):
    """A trial to rerun with recording, and the location of its files."""

    task: Task
    rule_files: RuleFileSnapshot
    output_directory: Path
    file_stem: str  # Relative to `output_directory`.


def select_replay_tasks(
    aggregated_trials: AggregatedTrials,
    rule_files: Mapping[str, RuleFileSnapshot],
    output_directory: Path,
) -> Iterator[ReplayTask]:
    """Yield, for each agent and level, the trial on the first map that is closest to the medians.

    A trial with a run of more than `MAX_REPLAY_DECISIONS` decisions is skipped.
    """
    tasks = {
        (task.learner.name, task.scenario.level, task.trial_number): task
        for task in aggregated_trials.tasks
        if task.map_number == 1
    }
    agent_stems = make_file_stems(aggregated_trials.learners)
    for result in aggregated_trials.by_map[1]:
        level, agent = result.level, result.agent
        trials = aggregated_trials.select_trials(level, agent, 1)
        trial = min(
            trials,
            key=lambda trial: compute_median_distance(
                trial, result.seconds_with, result.seconds_without
            ),
        )
        decision_count = max(trial.with_transfer.decisions, trial.without_transfer.decisions)
        if decision_count <= MAX_REPLAY_DECISIONS:
            task = tasks[agent, level, trial.trial_number]
            file_stem = f"replays/level-{level}-{agent_stems[agent]}"
            yield ReplayTask(task, rule_files[agent], output_directory, file_stem)


def compute_median_distance(trial: Trial, median_with: float, median_without: float) -> float:
    """Return the sum of the absolute log ratios of the two times of `trial` to their medians."""
    pairs = (
        (trial.with_transfer.time_to_flag, median_with),
        (trial.without_transfer.time_to_flag, median_without),
    )
    return sum(
        abs(math.log(time) - math.log(median_time))
        for time, median_time in pairs
        if time != median_time
    )


def render_replay_files(replay_task: ReplayTask) -> dict[str, str]:
    """Rerun the trial of `replay_task`, and return each replay file's text by relative path."""
    task, files, recordings = replay_task.task, {}, []
    # The original run of the trial already reported these warnings.
    with warnings.catch_warnings(action="ignore", category=CogarchWarning):
        for condition, knowledge in ("with", train_in_source(task)[0]), ("without", None):
            connection = connect_to_target(task, knowledge)
            with (
                connection,
                Recorder(connection, title=f"{condition} transfer", files=()) as recorder,
            ):
                run_bounded_episode(connection)
            recording = replay_task.rule_files.annotate_recording(recorder.recording)
            recordings.append(recording)
            files[f"{replay_task.file_stem}-{condition}.json"] = recording.to_json(
                replay_task.output_directory / "replays"
            )
    title = f"Level {task.scenario.level}, {task.learner.name}, trial {task.trial_number}"
    return files | {f"{replay_task.file_stem}.html": replay_page(recordings, title)}
