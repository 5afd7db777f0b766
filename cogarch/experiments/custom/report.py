"""An experiment's report.html, and the tables that it shares with the terminal summary."""

import math
from collections.abc import Sequence
from itertools import batched

from cogarch.experiments.custom.tables import Curves, Group, Row
from cogarch.experiments.custom.trial import CONDITION_TITLES, WITHOUT_TRANSFER
from cogarch.experiments.runner.curves import compute_mean_curve, plot_curves
from cogarch.experiments.runner.report import COLORS, Link, Report
from cogarch.experiments.runner.tables import Table, format_interval
from cogarch.explain.notation import format_count

FIGURE_SIZE = 8.5, 3.4
MAX_CURVE_POINTS = 100


def build_summary_table(summary: Sequence[Row], space: str = " ") -> Table:
    """Return the columns and rows of the rewards in `summary`, with `space` inside intervals."""
    columns = list(summary[0])
    key_columns = columns[: columns.index("seeds") + 1]
    rows: list[list[object]] = []
    for row in summary:
        rows.append([str(row[name]) for name in key_columns])
        for name in "mean_reward", "final_reward":
            interval = format_interval(row[f"{name}_low"], row[f"{name}_high"])
            rows[-1] += [row[name], interval.replace(" ", space)]
    return [*key_columns, "mean reward", "95% interval", "final reward", "95% interval"], rows


def build_measure_table(group: Group) -> Table:
    """Return the columns and rows of the transfer measures of `group`."""
    return ["measure", "with transfer", "control", "value", "95% interval"], [
        [
            name.replace("_", " "),
            measure.with_transfer,
            measure.control,
            measure.value,
            format_interval(measure.low, measure.high),
        ]
        for name, measure in group.measures.items()
    ]


def build_report(
    title: str,
    groups: Sequence[Group],
    summary: Sequence[Row],
    warnings: Sequence[str],
    replay_links: Sequence[Link],
) -> Report:
    """Build the report with `title` of `groups`, whose rows are `summary`."""
    report, window = Report(title), groups[0].window
    if warnings:
        report.add_heading("Warnings")
        report.add_bullet_list(line for warning in warnings for line in warning.splitlines())
    report.add_table(
        *build_summary_table(summary, "\N{NO-BREAK SPACE}"),
        f"Reward per episode, over all episodes and over the last {window}. Intervals resample the"
        " seeds.",
    )
    if groups[0].measures:
        add_transfer_sections(report, groups)
    else:
        report.add_heading("Learning curves")
        for batch in batched(groups, len(COLORS), strict=False):
            curves = {group.format_label(): group.curves[WITHOUT_TRANSFER] for group in batch}
            add_learning_curves(report, curves)
    if replay_links:
        report.add_heading("Replays")
        report.add_paragraph("The last episode of the first seed.")
        report.add_bullet_list(replay_links)
    return report


def add_transfer_sections(report: Report, groups: Sequence[Group]) -> None:
    """Add to `report` the definitions of the measures, and a section for each of `groups`."""
    window = groups[0].window
    report.add_paragraph(
        "The control is the same agent with the same seeds, without training in the sources."
        f" Jumpstart is the gain in mean reward over the first {format_count(window, 'episode')},"
        " and area under curve the gain in total reward. Time to threshold is the episodes"
        f" saved until the mean of the last {window} reaches the threshold, and the time ratio"
        " divides the control's time by that with transfer. The transfer ratio compares the mean"
        " rewards. A gain above 0 or a ratio above 1 favors transfer. No measure includes the cost"
        " of the training."
    )
    for group in groups:
        report.add_heading(group.format_label())
        add_learning_curves(
            report, {CONDITION_TITLES[name]: curves for name, curves in group.curves.items()}
        )
        source_steps = group.get_transfer_columns()["source_steps"]
        report.add_table(
            *build_measure_table(group),
            f"Intervals resample the seeds in pairs. Training took {source_steps:,.0f} steps per"
            " seed.",
        )
        report.add_bullet_list(group.list_notes())


def add_learning_curves(report: Report, curves_by_label: dict[str, Curves]) -> None:
    """Add to `report` a figure with the reward and the steps of each of `curves_by_label`."""
    episode_count = next(iter(curves_by_label.values())).reward.shape[1]
    bin_size = math.ceil(episode_count / MAX_CURVE_POINTS)
    caption = "Means over the seeds, with pointwise 95% confidence bands."
    if bin_size > 1:
        caption += f" Each point averages {bin_size} episodes."
    with report.add_figure(caption, FIGURE_SIZE, ncols=2) as all_axes:
        for axes, column in zip(all_axes, ("reward", "steps"), strict=True):
            curves = [
                compute_mean_curve(label, getattr(arrays, column), bin_size)
                for label, arrays in curves_by_label.items()
            ]
            plot_curves(axes, curves, "episode", column, has_legend=column == "reward")
