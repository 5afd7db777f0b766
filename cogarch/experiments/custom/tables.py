"""Aggregation of an experiment's trials, and the rows of its tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cogarch.experiments.custom.design import Variant
from cogarch.experiments.custom.episodes import EpisodeRow
from cogarch.experiments.custom.measures import MEASURE_NAMES, Array, Measure, compute_measures
from cogarch.experiments.custom.trial import WITH_TRANSFER, WITHOUT_TRANSFER, Task, Trial
from cogarch.experiments.runner.statistics import compute_mean_interval

type Row = dict[str, Any]

# A swept option of a world gets the prefix "world." if it has one of these names.
RESERVED_COLUMNS = frozenset(
    [
        *EpisodeRow._fields,
        *"agent transfer source seed seeds episodes error traceback notes".split(),
        *"mean_reward final_reward mean_steps mean_decisions source_steps carried".split(),
        *MEASURE_NAMES,
    ]
)


class Curves(NamedTuple):
    """The episodes of one condition, as arrays with a row per seed and a column per episode."""

    reward: Array
    steps: Array
    decisions: Array


class Group:
    """The completed `trials` of `player` in `variant`. `window` is that of the measures."""

    def __init__(self, task: Task, player: str, trials: Sequence[Trial], window: int) -> None:
        self.variant, self.player, self.trials, self.window = task.variant, player, trials, window
        self.curves: dict[str, Curves] = {}  # By the value of the transfer column.
        for condition in trials[0].target_runs:
            values = [
                [
                    (row.reward, row.steps, row.decisions)
                    for row in trial.target_runs[condition].rows
                    if row.player == player
                ]
                for trial in trials
            ]
            self.curves[condition] = Curves(*np.array(values, float).transpose(2, 0, 1))
        self.measures: dict[str, Measure] = {}
        if transfer := task.design.transfer:
            self.measures = compute_measures(
                self.curves[WITH_TRANSFER].reward,
                self.curves[WITHOUT_TRANSFER].reward,
                window,
                transfer.threshold,
                transfer.optimum,
            )

    def format_label(self) -> str:
        return ", ".join(filter(None, [self.variant.format_label(), self.player]))

    def list_notes(self) -> list[str]:
        """Return what a reader must know to interpret the measures."""
        notes = [measure.note for measure in self.measures.values()]
        if self.measures and not any(trial.carried_count for trial in self.trials):
            notes.append("The sources left none of the selected knowledge, so nothing was carried.")
        return list(dict.fromkeys(filter(None, notes)))

    def iter_summary_rows(self) -> Iterator[Row]:
        """Yield the rows of summary.csv. The row with transfer has the measures."""
        for condition, curves in self.curves.items():
            row = get_key_columns(self.variant, condition)
            if self.player:
                row["player"] = self.player
            row["seeds"], row["episodes"] = curves.reward.shape
            for name, rewards in (
                ("mean_reward", curves.reward),
                ("final_reward", curves.reward[:, -self.window :]),
            ):
                row[name] = float(rewards.mean())
                row[f"{name}_low"], row[f"{name}_high"] = map(
                    float, compute_mean_interval(rewards.mean(axis=1))
                )
            row["mean_steps"] = float(curves.steps.mean())
            row["mean_decisions"] = float(curves.decisions.mean())
            yield row | self.get_transfer_columns() if condition == WITH_TRANSFER else row

    def get_transfer_columns(self) -> Row:
        """Return the columns of summary.csv with the measures and the cost of the training."""
        row: Row = {}
        for name, measure in self.measures.items():
            row |= {name: measure.value, f"{name}_low": measure.low, f"{name}_high": measure.high}
        source_step_count = sum(
            episode.steps
            for trial in self.trials
            for run in trial.source_runs
            for episode in run.rows
            if episode.player == self.player
        )
        return row | {
            "source_steps": source_step_count / len(self.trials),
            "carried": sum(trial.carried_count for trial in self.trials) / len(self.trials),
            "notes": " ".join(self.list_notes()),
        }


def group_trials(trials: Sequence[tuple[Task, Trial]], window: int) -> list[Group]:
    """Return a Group of `trials` for each variant and player, with `window` for the measures."""
    trials_by_variant = defaultdict(list)
    for task, trial in trials:
        trials_by_variant[id(task.variant)].append((task, trial))
    return [
        Group(pairs[0][0], player, [trial for _, trial in pairs], window)
        for pairs in trials_by_variant.values()
        for player in dict.fromkeys(
            row.player for row in pairs[0][1].target_runs[WITHOUT_TRANSFER].rows
        )
    ]


def get_key_columns(variant: Variant, condition: str | None = None) -> Row:
    """Return the columns that identify `variant` and, if it has sources, its `condition`."""
    columns = {"agent": variant.agent_name} | variant.parameters
    return columns | {"transfer": condition} if variant.sources and condition else columns


def iter_episode_rows(key_columns: Row, episodes: list[EpisodeRow]) -> Iterator[Row]:
    """Yield `key_columns` with each of `episodes`. An unnamed player has no column."""
    first_index = 0 if episodes[0].player else 1
    columns = EpisodeRow._fields[first_index:]
    for episode in episodes:
        yield key_columns | dict(zip(columns, episode[first_index:], strict=True))
