"""The transfer study's report.html: the paper's Table 1 and Figures 1 to 4, from new trials."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from cogarch.domains.urban.scenarios import LEVEL_NAMES
from cogarch.experiments.runner.curves import Curve, plot_curves
from cogarch.experiments.runner.report import Link, Report
from cogarch.experiments.transfer.aggregation import AggregatedTrials
from cogarch.experiments.transfer.metrics import compute_mean_curves
from cogarch.experiments.transfer.paper import CITATION

BAR_WIDTH = 0.38


def build_report(
    aggregated_trials: AggregatedTrials, replay_pages: Mapping[tuple[int, str], str]
) -> Report:
    """Build the report of `aggregated_trials`.

    `replay_pages` maps (level, agent) to a page's path.
    """
    report = Report(aggregated_trials.format_heading())
    has_multiple_maps = len(aggregated_trials.by_map) > 1
    report.add_paragraph(
        f"After {CITATION}. Each agent trains in a source problem, and then solves a target problem"
        " with and without what it learned. The time ratio is the median time without transfer over"
        " the median time with it. The transfer ratio first subtracts the optimal time from both."
        + " Each figure is the median over the maps, and the intervals resample the maps."
        * has_multiple_maps
    )
    report.add_table(
        *aggregated_trials.build_ratio_table(), "Table 1. Our ratios, with the paper's beside them."
    )
    report.add_bullet_list(aggregated_trials.list_remarks())
    if aggregated_trials.map_description == "the bundled map":
        report.add_paragraph(
            "The paper's map is not public. The bundled one was chosen so that its results resemble"
            " the paper's, so generated maps are the better test of its claims."
        )
    for level in aggregated_trials.levels:
        report.add_heading(f"Level {level}: {LEVEL_NAMES[level]}")
        caption = f"Figure {level + 1}. Median time to the flag in the target of level {level}."
        with report.add_figure(caption, (max(7, 3 + len(aggregated_trials.learners)), 3.2)) as axes:
            plot_median_times(axes, aggregated_trials, level)
        for agent in aggregated_trials.learners:
            if any(curves := compute_mean_curves(aggregated_trials.select_trials(level, agent))):
                caption = f"Figure 4. The agent {agent} in successive episodes of the target."
                with report.add_figure(caption, (7, 3.2)) as axes:
                    plot_learning_curves(axes, aggregated_trials, level, curves)
        report.add_bullet_list(
            Link(f"Replay of {agent}, with and without transfer", path)
            for (replay_level, agent), path in replay_pages.items()
            if replay_level == level
        )
    columns, claims = aggregated_trials.build_claim_table()
    if claims:
        report.add_heading("The paper's claims")
        report.add_table(columns, claims)
    report.add_heading("Training and reasoning")
    report.add_table(
        *aggregated_trials.build_cost_table(),
        "Medians. Seconds are simulated. Decisions and rule firings are counted in the target.",
    )
    report.add_table(
        ["agent", "mission in the source", "transferred to the target"],
        [
            [name, learner.source, learner.describe_knowledge()]
            for name, learner in aggregated_trials.learners.items()
        ],
    )
    return report


def plot_median_times(axes: Any, aggregated_trials: AggregatedTrials, level: int) -> None:
    """Plot on `axes` each agent's median time at `level`, with and without transfer."""
    results = [result for result in aggregated_trials.summary if result.level == level]
    for offset, condition, times in (
        (0.5, "with", [result.seconds_with for result in results]),
        (-0.5, "without", [result.seconds_without for result in results]),
    ):
        bars = axes.bar(
            [index + offset * BAR_WIDTH for index in range(len(results))],
            [time if math.isfinite(time) else 0 for time in times],
            BAR_WIDTH,
            label=f"{condition} transfer",
        )
        axes.bar_label(bars, [f"{time:.1f}" if math.isfinite(time) else "∞" for time in times])
    axes.axhline(results[0].optimal_seconds, color="black", linestyle=":", label="optimal")
    axes.set_xticks(range(len(results)), [format_axis_label(result.agent) for result in results])
    axes.set_ylabel("seconds")
    axes.margins(y=0.12)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def format_axis_label(agent: str) -> str:
    """Return the file stem of `agent`, wrapped so that adjacent labels do not overlap."""
    return textwrap.fill(Path(agent).stem, 12)


def plot_learning_curves(
    axes: Any,
    aggregated_trials: AggregatedTrials,
    level: int,
    curves: tuple[list[float], list[float]],
) -> None:
    """Plot on `axes` the `curves` with and without transfer, and the optimum at `level`."""
    episodes = range(1, len(curves[0]) + 1)
    optimum = fmean(
        aggregated_trials.optima[map_number, level].area_count
        for map_number in aggregated_trials.by_map
    )
    lines = [
        Curve("with transfer", episodes, curves[0]),
        Curve("without transfer", episodes, curves[1]),
        Curve(f"optimal, {optimum:.0f}", episodes, [optimum] * len(episodes), is_reference=True),
    ]
    plot_curves(axes, lines, "episode", "areas visited, mean")
    axes.set_ylim(bottom=0)
