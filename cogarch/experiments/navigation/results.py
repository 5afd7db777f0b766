"""The result of a navigation study, as tables, an HTML report and files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cogarch.experiments.navigation import analysis
from cogarch.experiments.navigation.analysis import ALPHA, CLAIMS, Comparison
from cogarch.experiments.navigation.traces import WINDOW_EPISODES, PilotCurve
from cogarch.experiments.navigation.trial import RepeatResult, RepeatTask
from cogarch.experiments.runner.curves import Curve, plot_curves
from cogarch.experiments.runner.output_directory import OutputDestination, resolve_output_directory
from cogarch.experiments.runner.replays import RuleFileSnapshot, make_file_stems
from cogarch.experiments.runner.report import Link, Report
from cogarch.experiments.runner.tables import format_csv, label_fields
from cogarch.world.page import replay_page

# The columns of the CSV files, in the order of the fields of their rows.
SUMMARY_COLUMNS = (
    "agent",
    "training_episodes",
    "success_percent",
    "standard_deviation",
    "lowest",
    "highest",
    "repeats",
    "diverged",
)
TRIAL_COLUMNS = (
    "agent",
    "training_episodes",
    "repeat",
    "success_percent",
    "reached_target",
    "hit_mine",
    "out_of_fuel",
    "unfinished",
    "decisions",
    "diverged",
)
COMPARISON_COLUMNS = (
    "hypothesis",
    "expected_ahead",
    "expected_behind",
    "training_episodes",
    "difference",
    "t",
    "p",
)
FIGURE_AGENTS = frozendict(
    {
        "Figure 1. The middle three sonars are relevant.": ("a-rel", "q-rel", "q-rel-epochs"),
        "Figure 2. All seven sonars are relevant.": ("a-remrel", "q-remrel", "q-remrel-epochs"),
    }
)
SUMMARY_HEADINGS = ("Agent", "Training", "Success %", "SD", "Lowest", "Highest", "Diverged")
HYPOTHESES = frozendict(
    {
        1: "Action models learn at a rate that is nearer to a human's than Q-learning's is. Since"
        " the paper's humans were expert within a few episodes, the paper tests this by asking"
        " which agent does better after the same training, and so do we.",
        2: "Without the knowledge that the middle three sonars are the relevant ones, learning is"
        " slower.",
    }
)
Q_TRAINING_NOTE = (
    'The paper trains its networks with "10 training iterations". For q-rel and q-remrel these'
    " are ten updates on each transition in turn, and for q-rel-epochs and q-remrel-epochs ten"
    " shuffled passes over all transitions. A conclusion about Q-learning can depend on which."
)
MAX_WARNINGS = 10


class Results:
    """The result of `navigation_study`.

    `trials`, `summary` and `comparisons` are lists of named tuples: the rows of the CSV files.
    """

    def __init__(
        self,
        tasks: list[RepeatTask],
        repeat_results: list[RepeatResult],
        pilot_curve: PilotCurve | None,
        rule_files: Mapping[str, RuleFileSnapshot],
    ) -> None:
        self.first_task, self.repeat_count = tasks[0], tasks[-1].repeat
        self.pilot_curve = pilot_curve
        self.trials = [trial for result in repeat_results for trial in result.trials]
        self.recordings = {
            task.agent: rule_files[task.agent].annotate_recording(result.recording)
            for task, result in zip(tasks, repeat_results, strict=True)
            if result.recording
        }
        unique_warnings = dict.fromkeys(
            f"{result.trials[0].agent}: {text}"
            for result in repeat_results
            for text in result.warnings
        )
        self.warnings = list(unique_warnings)[:MAX_WARNINGS]
        groups = analysis.group_trials(self.trials)
        self.summary = list(analysis.summarize_groups(groups))
        self.comparisons: list[Comparison] = []
        self.findings: dict[int, list[str]] = {hypothesis: [] for hypothesis in HYPOTHESES}
        for claim in CLAIMS:
            if comparisons := list(analysis.compare_agents(groups, claim)):
                self.comparisons += comparisons
                self.findings[claim.hypothesis].append(
                    analysis.describe_verdict(claim, comparisons)
                )
        compared_agents = {comparison.expected_ahead for comparison in self.comparisons}
        self.caveat = next(
            (
                analysis.describe_deviations(task, self.repeat_count)
                for task in tasks
                if task.agent in compared_agents
            ),
            "",
        )

    def build_summary_table(self) -> tuple[Sequence[str], list[Sequence[object]]]:
        """Return the column headings and the rows of the summary."""
        return SUMMARY_HEADINGS, [(*row[:6], row.diverged) for row in self.summary]

    def save(self, out: OutputDestination, *, overwrite: bool = False) -> Path:
        """Write the tables, replays and report to the directory `out`. Return the report path."""
        output_directory, report = resolve_output_directory(out, overwrite), self.build_report()
        files = {
            "summary.csv": format_csv(label_fields(SUMMARY_COLUMNS, row) for row in self.summary),
            "trials.csv": format_csv(label_fields(TRIAL_COLUMNS, row) for row in self.trials),
            "t-tests.csv": format_csv(
                (label_fields(COMPARISON_COLUMNS, row) for row in self.comparisons),
                COMPARISON_COLUMNS,
            ),
        }
        file_stems = make_file_stems(self.recordings)
        for agent, recording in self.recordings.items():
            files[f"replays/{file_stems[agent]}.html"] = replay_page([recording], title=agent)
            files[f"replays/{file_stems[agent]}.json"] = recording.to_json(
                output_directory.path / "replays"
            )
        report.add_heading("Replays")
        report.add_paragraph(
            "Each agent's first test in the first repeat, after its longest training."
        )
        report.add_bullet_list(
            Link(agent, f"replays/{file_stem}.html") for agent, file_stem in file_stems.items()
        )
        output_directory.write_files(files | {"report.html": report.render_document()})
        return output_directory.path / "report.html"

    def _repr_html_(self) -> str:
        return self.build_report().render_body()

    def build_report(self) -> Report:
        """Build the report, without the section that links to the replays."""
        task, report = self.first_task, Report("Learning to navigate a mine field")
        conditions = task.conditions
        report.add_paragraph(
            "After Gordon and Subramanian, Cognitive Modeling of Action Selection Learning. Their"
            " simulator is not public, so the geometry is a reconstruction. Each point is the mean"
            f" of {self.repeat_count} repeats of {task.tests} tests, among {conditions.mines}"
            f" {conditions.motion} mines, with {100 * conditions.noise:g}% sensor noise and seed"
            f" {task.seed}. Bands show the standard deviation. Within a repeat, all agents get the"
            " same mine fields.",
            f" Q agents use Boltzmann temperature {task.temperature:g}."
            if task.temperature
            else "",
        )
        if self.warnings:
            report.add_heading("Warnings")
            report.add_bullet_list(self.warnings)
        report.add_heading("Learning curves")
        self.add_figures(report)
        if self.caveat:
            report.add_paragraph(self.caveat)
        for hypothesis in HYPOTHESES:
            self.add_hypothesis(report, hypothesis)
        report.add_heading("All results")
        caption = "A repeat whose networks diverged counts as 0%, and is counted under Diverged."
        report.add_table(*self.build_summary_table(), caption)
        return report

    def add_figures(self, report: Report) -> None:
        """Add to `report` the paper's two figures, and a third for agents that are in neither."""
        agents = list(dict.fromkeys(row.agent for row in self.summary))
        other_agents = [
            name
            for name in agents
            if not any(name in figure_agents for figure_agents in FIGURE_AGENTS.values())
        ]
        agents_by_caption = {**FIGURE_AGENTS, "Agents that are not in the paper.": other_agents}
        for caption, names in agents_by_caption.items():
            if plotted_agents := [name for name in names if name in agents]:
                with report.add_figure(caption) as axes:
                    self.plot_learning_curves(axes, plotted_agents)
        if any(name.startswith("q-") for name in agents if name not in other_agents):
            report.add_paragraph(Q_TRAINING_NOTE)

    def plot_learning_curves(self, axes: Any, agents: Sequence[str]) -> None:
        """Plot on `axes` the success rate of `agents` by training length, and any pilot's curve."""
        curves = []
        for agent in agents:
            lengths, means, deviations = np.transpose(
                [
                    (row.training_episodes, row.success_percent, row.standard_deviation)
                    for row in self.summary
                    if row.agent == agent
                ]
            )
            curves.append(Curve(agent, lengths, means, (means - deviations, means + deviations)))
        if self.pilot_curve:
            pilot, scores = self.pilot_curve
            label = f"{pilot or 'recorded'} pilot, last {WINDOW_EPISODES} episodes"
            curves.append(Curve(label, range(1, len(scores) + 1), scores, is_reference=True))
        plot_curves(axes, curves, "Training episodes", "Success (%)")
        axes.set(xlim=(0, None), ylim=(-3, 103))

    def add_hypothesis(self, report: Report, hypothesis: int) -> None:
        """Add to `report` the statement, verdicts and t-tests of `hypothesis`."""
        report.add_heading(f"Hypothesis {hypothesis}")
        report.add_paragraph(HYPOTHESES[hypothesis])
        if not self.findings[hypothesis]:
            report.add_paragraph("Not tested: this run has no pair of agents that it compares.")
            return
        report.add_bullet_list(self.findings[hypothesis])
        report.add_table(
            ("Expected ahead", "Expected behind", "Training", "Difference", "t", "p"),
            [
                (*comparison[1:-1], f"{comparison.p:.2g}" if comparison.p >= 0 else comparison.p)
                for comparison in self.comparisons
                if comparison.hypothesis == hypothesis
            ],
            f"Paired, two-tailed t-tests. Significant means p below {ALPHA}, with no correction"
            " for the number of tests, as in the paper.",
        )
