"""The result of a transfer study, as terminal text, notebook HTML and files."""

from collections.abc import Iterator
from pathlib import Path

from cogarch.experiments.runner.output_directory import OutputDestination, resolve_output_directory
from cogarch.experiments.runner.replays import RuleFileSnapshot
from cogarch.experiments.runner.tables import format_csv, format_text_table, label_fields
from cogarch.experiments.runner.trials import run_trials
from cogarch.experiments.transfer.aggregation import AggregatedTrials
from cogarch.experiments.transfer.replays import render_replay_files, select_replay_tasks
from cogarch.experiments.transfer.report import build_report
from cogarch.experiments.transfer.trial import TargetRun, Task, Trial

KEY_COLUMNS = ("level", "agent", "map", "trial", "transfer")
# The columns of the CSV files, in the order of the fields of their rows.
RESULT_COLUMNS = (
    "level",
    "agent",
    "time_ratio",
    "transfer_ratio",
    "time_ratio_low",
    "time_ratio_high",
    "transfer_ratio_low",
    "transfer_ratio_high",
    "source_episodes",
    "source_moves",
    "source_seconds",
    "source_decisions",
    "decisions_with",
    "decisions_without",
    "firings_with",
    "firings_without",
    "seconds_with",
    "seconds_without",
    "optimal_seconds",
    "near_optimal_with",
    "near_optimal_without",
    "trials",
    "unsolved",
)
RUN_COLUMNS = ("outcome", "seconds", "moves", "decisions", "firings", "curve")
TRAINING_COLUMNS = (
    "episodes",
    "moves",
    "seconds",
    "decisions",
    "rules_carried",
    "elements_carried",
    "memories_carried",
)


class Study(AggregatedTrials):
    """The result of `run_study`. Its string form is the summary for a terminal."""

    def __init__(
        self,
        tasks: list[Task],
        trials: list[Trial],
        map_description: str,
        rule_files: dict[str, RuleFileSnapshot],
        jobs: int | None,
    ) -> None:
        super().__init__(tasks, trials, map_description)
        self.rule_files, self.jobs = rule_files, jobs
        messages = (f"{trial.agent}: {text}" for trial in trials for text in trial.warnings)
        self.warnings = list(dict.fromkeys(messages))

    def __str__(self) -> str:
        sections = [
            self.format_heading(),
            format_text_table(*self.build_ratio_table()),
            "\n".join(self.list_remarks()),
        ]
        columns, claims = self.build_claim_table()
        if claims:
            sections.append(format_text_table(columns, claims))
        return "\n\n".join(filter(None, sections))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return build_report(self, {}).render_body()

    def save(self, out: OutputDestination, *, overwrite: bool = False) -> Path:
        """Write the tables, replays and report to the directory `out`. Return the report path."""
        output_directory = resolve_output_directory(out, overwrite)
        replays = list(select_replay_tasks(self, self.rule_files, output_directory.path))
        replay_pages = {
            (replay.task.scenario.level, replay.task.learner.name): f"{replay.file_stem}.html"
            for replay in replays
        }
        files = {
            "summary.csv": format_csv(
                label_fields(RESULT_COLUMNS, result) for result in self.summary
            ),
            "trials.csv": format_csv(self.iter_trial_rows()),
            "maps.csv": format_csv(self.iter_map_rows()),
            "episodes.csv": format_csv(
                self.iter_episode_rows(), [*KEY_COLUMNS, "episode", "areas_visited"]
            ),
            "report.html": build_report(self, replay_pages).render_document(),
        }
        for rendered_files in run_trials(render_replay_files, replays, jobs=self.jobs):
            files |= rendered_files
        output_directory.write_files(files)
        return output_directory.path / "report.html"

    def iter_runs(self) -> Iterator[tuple[dict[str, object], Trial, TargetRun]]:
        """Yield (key columns, trial, run) for each target run, sorted by map, level and agent."""
        agent_order = list(self.learners)
        sorted_trials = sorted(
            self.trials,
            key=lambda trial: (trial.map_number, trial.level, agent_order.index(trial.agent)),
        )
        for trial in sorted_trials:
            for transfer, run in ("yes", trial.with_transfer), ("no", trial.without_transfer):
                key_values = (
                    trial.level,
                    trial.agent,
                    trial.map_number,
                    trial.trial_number,
                    transfer,
                )
                yield dict(zip(KEY_COLUMNS, key_values, strict=True)), trial, run

    def iter_map_rows(self) -> Iterator[dict[str, object]]:
        """Yield the rows of maps.csv."""
        for map_number, results in self.by_map.items():
            for result in results:
                detour = self.optima[map_number, result.level].detour_moves
                yield (
                    {"map": map_number} | label_fields(RESULT_COLUMNS, result) | {"detour": detour}
                )

    def iter_trial_rows(self) -> Iterator[dict[str, object]]:
        """Yield the rows of trials.csv."""
        for row, trial, run in self.iter_runs():
            row |= {
                name: value
                for name, value in label_fields(RUN_COLUMNS, run).items()
                if name != "curve"
            }
            if run is trial.with_transfer:
                row |= {
                    f"source_{name}": value
                    for name, value in label_fields(TRAINING_COLUMNS, trial.training).items()
                }
            yield row

    def iter_episode_rows(self) -> Iterator[dict[str, object]]:
        """Yield the rows of episodes.csv."""
        for row, _, run in self.iter_runs():
            for episode, area_count in enumerate(run.curve, 1):
                yield row | {"episode": episode, "areas_visited": area_count}
