"""The paper's time ratio, transfer ratio and learning curve. An undefined value is NaN."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cogarch.experiments.runner.statistics import compute_bootstrap_interval
from cogarch.experiments.transfer.trial import Trial

NEAR_OPTIMAL_FACTOR = 1.2
WINDOW_EPISODES = 3
RATIO_FIELDS = ("time_ratio", "transfer_ratio")


class Optimum(NamedTuple):
    """The optimal solution of a target problem."""

    seconds: float
    area_count: int  # Areas on the route with the fewest moves, including the start.
    detour_moves: int  # Minimum moves in the target minus minimum moves in the source.


class Result(NamedTuple):
    """The metrics of one agent at one level. The fields are the columns of summary.csv."""

    level: int
    agent: str
    time_ratio: float
    transfer_ratio: float
    time_ratio_low: float
    time_ratio_high: float
    transfer_ratio_low: float
    transfer_ratio_high: float
    source_episodes: float
    source_moves: float
    source_seconds: float
    source_decisions: float
    decisions_with: float
    decisions_without: float
    firings_with: float
    firings_without: float
    seconds_with: float
    seconds_without: float
    optimal_seconds: float
    # None if there is no learning curve; infinite if the curve is never near-optimal.
    near_optimal_with: float | None
    near_optimal_without: float | None
    trials: int
    unsolved: int


def compute_ratio(
    without_transfer: ArrayLike, with_transfer: ArrayLike, optimum: float = 0.0
) -> Any:
    """Return the ratio of the median times, after subtracting `optimum` from both.

    This is the transfer ratio, or the time ratio if `optimum` is 0.
    """
    numerator, denominator = (
        compute_median(times) - optimum for times in (without_transfer, with_transfer)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(
            np.isfinite(numerator + denominator) & (denominator > 1e-9),
            numerator / denominator,
            math.nan,
        )[()]


def compute_median(values: Any) -> Any:
    """Return the median of `values` along the last axis."""
    return np.median(values, axis=-1)


def compute_mean_curves(trials: Sequence[Trial]) -> tuple[list[float], list[float]]:
    """Return the mean areas visited per episode in `trials`, with and without transfer."""
    curve_pairs = [
        (trial.with_transfer.curve, trial.without_transfer.curve)
        for trial in trials
        if trial.without_transfer.curve
    ]
    with_transfer, without_transfer = (
        np.mean(curve_pairs, axis=0).tolist() if curve_pairs else ([], [])
    )
    return with_transfer, without_transfer


def find_near_optimal_episode(curve: Sequence[float], optimum: int) -> float | None:
    """Return the 1-based start of the first window in `curve` whose mean is near `optimum`.

    Returns infinity if there is no such window, and None if `curve` is empty.
    """
    for start_index in range(len(curve) - WINDOW_EPISODES + 1):
        window = curve[start_index : start_index + WINDOW_EPISODES]
        if sum(window) / WINDOW_EPISODES <= NEAR_OPTIMAL_FACTOR * optimum:
            return start_index + 1
    return math.inf if curve else None


def summarize_trials(trials: Sequence[Trial], optimum: Optimum, seed: int) -> Result:
    """Return the Result of `trials`, which share one agent, level and map.

    `seed` seeds the bootstrap.
    """
    transfer_runs = [trial.with_transfer for trial in trials]
    baseline_runs = [trial.without_transfer for trial in trials]
    times = [run.time_to_flag for run in baseline_runs], [run.time_to_flag for run in transfer_runs]
    ratio_functions: list[Callable[..., float]] = [
        compute_ratio,
        partial(compute_ratio, optimum=optimum.seconds),
    ]
    bounds = [
        bound
        for ratio_function in ratio_functions
        for bound in compute_bootstrap_interval(ratio_function, *times, seed=seed)
    ]
    episodes, moves, seconds, decisions, *_ = np.median(
        [trial.training for trial in trials], axis=0
    )
    values: list[Any] = [
        *(float(ratio_function(*times)) for ratio_function in ratio_functions),
        *bounds,
        *map(float, (episodes, moves, seconds, decisions)),
        *(median(run.decisions for run in runs) for runs in (transfer_runs, baseline_runs)),
        *(median(run.firings for run in runs) for runs in (transfer_runs, baseline_runs)),
        *map(median, reversed(times)),
        optimum.seconds,
        *(
            find_near_optimal_episode(curve, optimum.area_count)
            for curve in compute_mean_curves(trials)
        ),
        len(trials),
        sum(math.isinf(run.time_to_flag) for run in transfer_runs + baseline_runs),
    ]
    return Result(trials[0].level, trials[0].agent, *values)


def aggregate_map_results(results: Sequence[Result], seed: int) -> Result:
    """Combine per-map `results` into medians, with counts summed.

    The intervals resample the maps, so they measure the variation between maps.
    """
    first_result = results[0]
    if len(results) == 1:
        return first_result
    aggregated_fields: dict[str, Any] = {}
    for name in Result._fields[2:]:
        values = [getattr(result, name) for result in results]
        if name in ("trials", "unsolved"):
            aggregated_fields[name] = sum(values)
        elif values[0] is not None:
            aggregated_fields[name] = float(np.median(values))
    for name in RATIO_FIELDS:
        values = [getattr(result, name) for result in results]
        aggregated_fields[f"{name}_low"], aggregated_fields[f"{name}_high"] = (
            compute_bootstrap_interval(compute_median, values, seed=seed)
        )
    return first_result._replace(**aggregated_fields)
