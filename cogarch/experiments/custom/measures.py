"""The five transfer measures, with paired bootstrap intervals. An undefined value is NaN.

Rewards are arrays with one row per seed and one column per episode. For every measure, a larger
value means that transfer helped.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cogarch.experiments.runner.statistics import compute_paired_interval
from cogarch.explain.notation import format_count

type Array = NDArray[np.float64]

MEASURE_NAMES = (
    "jumpstart",
    "area_under_curve",
    "time_to_threshold",
    "time_ratio",
    "transfer_ratio",
)
THRESHOLD_FRACTION = 0.9
RELATIVE_TOLERANCE = 1e-9  # So that rounding in a mean does not miss a threshold that it equals.


class Measure(NamedTuple):
    """A comparison of the means `with_transfer` and `control`, with its 95% interval."""

    value: float
    low: float
    high: float
    with_transfer: float
    control: float
    note: str = ""


def compute_measures(
    with_transfer: Array,
    control: Array,
    window: int,
    threshold: float | None = None,
    optimum: float | None = None,
) -> dict[str, Measure]:
    """Return the measures by name. Equal row indices of both reward arrays have the same seed.

    `window` is the number of episodes in the initial reward and in the moving mean that must reach
    `threshold`. `optimum` is the best possible mean reward of an episode, if known.
    """
    initial_means = with_transfer[:, :window].mean(axis=1), control[:, :window].mean(axis=1)
    measures = (
        compare_means(np.subtract, *initial_means),
        compare_means(np.subtract, with_transfer.sum(axis=1), control.sum(axis=1)),
        *compute_time_measures(with_transfer, control, window, threshold),
        compute_transfer_ratio(with_transfer.mean(axis=1), control.mean(axis=1), optimum),
    )
    return dict(zip(MEASURE_NAMES, measures, strict=True))


def compare_means(
    compare: Callable[[Any, Any], Any], with_transfer: Array, control: Array, note: str = ""
) -> Measure:
    """Return `compare` of the means of `with_transfer` and `control`, paired by seed."""
    means = float(with_transfer.mean()), float(control.mean())
    value = float(compare(*means))
    if not math.isfinite(value):
        return Measure(math.nan, math.nan, math.nan, *means, note)
    return Measure(value, *compute_paired_interval(compare, with_transfer, control), *means, note)


def divide_positive(numerator: Any, denominator: Any) -> Any:
    """Return the ratio, or NaN unless `numerator` is non-negative and `denominator` positive."""
    is_defined = (numerator >= 0) & (denominator > 0)
    return np.where(is_defined, numerator / np.where(is_defined, denominator, 1), math.nan)


def compute_default_threshold(with_transfer: Array, control: Array, window: int) -> float:
    """Return the reward at `THRESHOLD_FRACTION` from the lower start to the higher end."""
    start = min(with_transfer[:, :window].mean(), control[:, :window].mean())
    end = max(with_transfer[:, -window:].mean(), control[:, -window:].mean())
    return float(start + THRESHOLD_FRACTION * (end - start))


def find_threshold_episodes(rewards: Array, window: int, threshold: float) -> Array:
    """Return each seed's first episode that ends a `window` with a mean of at least `threshold`.

    Episodes start at 1, and the result is infinite for a seed that has no such window.
    """
    means = np.lib.stride_tricks.sliding_window_view(rewards, window, axis=1).mean(axis=-1)
    is_reached = means >= threshold - RELATIVE_TOLERANCE * abs(threshold)
    return np.where(is_reached.any(axis=1), is_reached.argmax(axis=1) + window, math.inf)


def compute_time_measures(
    with_transfer: Array, control: Array, window: int, threshold: float | None
) -> tuple[Measure, Measure]:
    """Return the episodes that transfer saves in reaching `threshold`, and the time ratio.

    A run that never reaches it is censored: it counts as the number of episodes, which is less than
    its true time. Censoring in one condition thus gives a bound, and in both leaves none.
    """
    note = "" if threshold is not None else ", derived from the results"
    if threshold is None:
        threshold = compute_default_threshold(with_transfer, control, window)
    note = f"The threshold is a reward of {threshold:.4g}{note}."
    times = [
        find_threshold_episodes(rewards, window, threshold) for rewards in (with_transfer, control)
    ]
    transfer_count, control_count = (int(np.isinf(values).sum()) for values in times)
    seed_count, episode_count = control.shape
    if transfer_count == control_count == seed_count:
        undefined = Measure(*(math.nan,) * 5, f"{note} No run reached it.")
        return undefined, undefined
    if transfer_count or control_count:
        counted_time = format_count(episode_count, "episode")
        bound = "upper" if transfer_count else "lower"
        consequence = f"the time saved and the time ratio are {bound} bounds"
        if transfer_count and control_count:
            consequence = "the true values may be higher or lower"
        note += (
            f" Of {seed_count} seeds, {transfer_count} with transfer and {control_count} in the"
            f" control never reached it. They count as {counted_time}, so {consequence}."
        )
    transfer_times, control_times = (np.minimum(values, episode_count) for values in times)
    return (
        compare_means(lambda first, second: second - first, transfer_times, control_times, note),
        compare_means(lambda first, second: second / first, transfer_times, control_times, note),
    )


def compute_transfer_ratio(with_transfer: Array, control: Array, optimum: float | None) -> Measure:
    """Return the transfer ratio of each seed's mean rewards `with_transfer` and `control`.

    With `optimum`, it is the control's regret over the regret with transfer. Otherwise it is the
    ratio of the rewards, inverted if both are negative, since those are costs.
    """
    if optimum is None and min(with_transfer.mean(), control.mean()) >= 0:
        measure = compare_means(divide_positive, with_transfer, control)
    else:
        best = optimum or 0.0
        measure = compare_means(
            lambda first, second: divide_positive(best - second, best - first),
            with_transfer,
            control,
            f"The transfer ratio is the control's regret over that with transfer, from {best:g}."
            if optimum is not None
            else "The rewards are negative, so the transfer ratio is the control's cost over that"
            " with transfer.",
        )
    if not math.isnan(measure.value):
        return measure
    cause = (
        "the mean rewards differ in sign or the divisor is 0. Specify the optimum"
        if optimum is None
        else f"a mean reward reaches or exceeds the optimum, {optimum:g}"
    )
    return measure._replace(note=f"The transfer ratio is undefined, because {cause}.")
