"""Learning curves with bands, for the reports of all studies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cogarch.experiments.runner.report import COLORS
from cogarch.experiments.runner.statistics import compute_mean_interval

MAX_MARKED_POINTS = 20
MAX_LEGEND_CHARACTERS = 80  # In one row of the legend.


class Curve(NamedTuple):
    """A labeled line through `x` and `y`, and the lower and upper bounds of its `band`."""

    label: str
    x: ArrayLike
    y: ArrayLike
    band: tuple[ArrayLike, ArrayLike] | None = None
    is_reference: bool = False  # Drawn dotted and black, as for an optimum.


def compute_mean_curve(label: str, values: NDArray[np.float64], bin_size: int) -> Curve:
    """Return the mean of `values` with its 95% band, over bins of `bin_size` episodes.

    `values` has one row per seed and one column per episode.
    """
    starts = np.arange(0, values.shape[1], bin_size)
    sizes = np.diff(starts, append=values.shape[1])
    bin_means = np.add.reduceat(values, starts, axis=1) / sizes
    return Curve(
        label, starts + (sizes + 1) / 2, bin_means.mean(axis=0), compute_mean_interval(bin_means)
    )


def plot_curves(
    axes: Any, curves: Sequence[Curve], x_label: str, y_label: str, has_legend: bool = True
) -> None:
    """Plot `curves` on `axes`, whose x values are counts. The legend is above the figure."""
    lines = []
    for index, curve in enumerate(curves):
        if curve.is_reference:
            lines += axes.plot(curve.x, curve.y, ":", color="black")
            continue
        color = COLORS[index % len(COLORS)]
        marker = "os^Dv"[index % 5] if np.size(curve.x) <= MAX_MARKED_POINTS else ""
        lines += axes.plot(curve.x, curve.y, color=color, marker=marker, markersize=4)
        if curve.band and np.size(curve.x) == 1:
            axes.vlines(curve.x, *curve.band, color=color)
        elif curve.band:
            axes.fill_between(curve.x, *curve.band, color=color, alpha=0.2, linewidth=0)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    if has_legend:
        labels = [curve.label for curve in curves]
        column_count = max(1, MAX_LEGEND_CHARACTERS // (max(map(len, labels)) + 8))
        axes.get_figure().legend(lines, labels, loc="outside upper center", ncols=column_count)
