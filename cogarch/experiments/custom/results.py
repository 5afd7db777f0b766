"""The result of an experiment, as rows, data frames, terminal text, notebook HTML and files."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

lazy import pandas

from cogarch.experiments.custom.design import DEFAULT_MAX_DECISIONS
from cogarch.experiments.custom.report import (
    build_measure_table,
    build_report,
    build_summary_table,
)
from cogarch.experiments.custom.tables import Row, get_key_columns, group_trials, iter_episode_rows
from cogarch.experiments.custom.trial import CONDITION_TITLES, Task, Trial
from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.failures import Failure, format_failures
from cogarch.experiments.runner.output_directory import OutputDestination, resolve_output_directory
from cogarch.experiments.runner.replays import RuleFileSnapshot, make_file_stems
from cogarch.experiments.runner.report import Link
from cogarch.experiments.runner.tables import format_csv, format_text_table
from cogarch.explain.notation import format_count
from cogarch.world.page import replay_page

MAX_WARNINGS = 10
NOTE_WIDTH = 100
TABLE_NAMES = ("episodes", "summary", "source-episodes", "failures")


class ExperimentResults:
    """The result of `run_experiment`. Its string form is the summary for a terminal.

    `summary` and `failures` list the rows of summary.csv and failures.csv, as dicts.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        outcomes: Sequence[Trial | Failure],
        window: int,
        rule_files: Mapping[str, RuleFileSnapshot],
    ) -> None:
        self.rule_files = rule_files
        self.trials: list[tuple[Task, Trial]] = []
        self.failures: list[Row] = []
        failure_descriptions = []
        for task, outcome in zip(tasks, outcomes, strict=True):
            if isinstance(outcome, Failure):
                failure_descriptions.append(f"{task.format_label()}: {outcome.message}")
                self.failures.append(
                    get_key_columns(task.variant)
                    | {"seed": task.seed, "error": outcome.message, "traceback": outcome.traceback}
                )
            else:
                self.trials.append((task, outcome))
        self.groups = group_trials(self.trials, window)
        self.summary = [row for group in self.groups for row in group.iter_summary_rows()]
        self.warnings = list(dict.fromkeys(self.iter_trial_warnings()))[:MAX_WARNINGS]
        if self.failures:
            self.warnings.append(
                format_failures(failure_descriptions, len(tasks)) + "\nThe results omit them."
            )
        target, seed_count = tasks[0].variant.target, len({task.seed for task in tasks})
        self.title = (
            f"{target.world.name}: {format_count(target.episode_count, 'episode')},"
            f" {format_count(seed_count, 'seed')}"
        )

    def iter_trial_warnings(self) -> Iterator[str]:
        """Yield the trials' warnings, and warnings about stuck agents and the default limit."""
        for task, trial in self.trials:
            name, limit = task.variant.agent_name, task.design.max_decisions
            yield from (f"{name}: {message}" for message in trial.warnings)
            rows = [
                row for run in (*trial.source_runs, *trial.target_runs.values()) for row in run.rows
            ]
            if any(row.ending == "stuck" for row in rows):
                yield f"{name}: the agent got stuck in some episodes. `cogarch run` explains why."
            if limit == DEFAULT_MAX_DECISIONS and any(row.decisions >= limit for row in rows):
                yield (
                    f"{name}: episodes were truncated at the default limit of {limit:,} decisions."
                    " Set max_decisions (--decisions) to change it."
                )

    def __str__(self) -> str:
        sections = [self.title, format_text_table(*build_summary_table(self.summary))]
        for group in self.groups:
            if group.measures:
                table = format_text_table(*build_measure_table(group))
                notes = (textwrap.fill(note, NOTE_WIDTH) for note in group.list_notes())
                sections.append("\n".join([group.format_label(), table, *notes]))
        return "\n\n".join(sections)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return build_report(self.title, self.groups, self.summary, self.warnings, []).render_body()

    def iter_rows(self, table: str = "episodes") -> Iterator[Row]:
        """Yield the rows of `table`: "episodes", "summary", "source-episodes" or "failures"."""
        if table in ("summary", "failures"):
            yield from getattr(self, table)
        elif table == "episodes":
            for task, trial in self.trials:
                for condition, run in trial.target_runs.items():
                    key_columns = get_key_columns(task.variant, condition) | {"seed": task.seed}
                    yield from iter_episode_rows(key_columns, run.rows)
        elif table == "source-episodes":
            for task, trial in self.trials:
                for number, run in enumerate(trial.source_runs, 1):
                    key_columns = get_key_columns(task.variant)
                    yield from iter_episode_rows(
                        key_columns | {"source": number, "seed": task.seed}, run.rows
                    )
        else:
            raise StudyError(f"table must be one of {', '.join(TABLE_NAMES)}, not {table!r}.")

    def to_dataframe(self, table: str = "episodes") -> Any:
        """Return `table`, which is named as in `iter_rows`, as a pandas DataFrame."""
        return pandas.DataFrame(list(self.iter_rows(table)))

    def save(self, out: OutputDestination, *, overwrite: bool = False) -> Path:
        """Write the tables, replays and report to the directory `out`. Return the report path."""
        output_directory = resolve_output_directory(out, overwrite)
        files = {
            f"{table}.csv": format_csv(rows)
            for table in TABLE_NAMES
            if (rows := list(self.iter_rows(table)))
        }
        recorded_trials = [(task, trial) for task, trial in self.trials if task.has_replay]
        agent_stems = make_file_stems(self.rule_files)
        links = []
        for number, (task, trial) in enumerate(recorded_trials, 1):
            variant, recordings = task.variant, []
            stem = f"replays/{agent_stems[variant.agent_name]}"
            stem += f".{number}" if variant.parameters else ""
            for condition, run in trial.target_runs.items():
                suffix = f".{CONDITION_TITLES[condition]}" if variant.sources else ""
                player_stems = make_file_stems(filter(None, run.recordings))
                for player, recording in run.recordings.items():
                    if player not in variant.players:
                        rule_files = self.rule_files[variant.agent_name]
                        recording = rule_files.annotate_recording(recording)
                    recordings.append(recording)
                    name = stem + suffix.replace(" ", "-")
                    name += f".{player_stems[player]}" if player else ""
                    files[f"{name}.json"] = recording.to_json(output_directory.path / "replays")
            files[f"{stem}.html"] = replay_page(recordings, task.format_label())
            links.append(Link(task.format_label(), f"{stem}.html"))
        report = build_report(self.title, self.groups, self.summary, self.warnings, links)
        output_directory.write_files(files | {"report.html": report.render_document()})
        return output_directory.path / "report.html"
