"""Bootstrap confidence intervals."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLE_COUNT = 2000
TAIL_RESAMPLE_COUNT = 50  # Resamples in each tail, for a 95% interval.
MAX_DRAWS_PER_BATCH = 1_000_000


class Interval(NamedTuple):
    """A confidence interval. Both bounds are NaN if it is undefined."""

    low: float
    high: float


def compute_bootstrap_interval(
    statistic: Callable[..., Any], *samples: Sequence[float], seed: int = 0
) -> Interval:
    """Return the 95% percentile interval of `statistic(*samples)`.

    `samples` are independent and of equal size. `statistic` reduces the last axis, and may return
    NaN. A NaN resample could belong to either tail, so it widens both bounds. The interval is
    undefined if such resamples outnumber a tail, or if the samples have fewer than two values.
    """
    data = np.array(samples, float)
    if (sample_size := data.shape[1]) < 2:
        return Interval(math.nan, math.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = [
            statistic(*(sample[indices[:, index]] for index, sample in enumerate(data)))
            for indices in iter_resample_indices(len(data), sample_size, seed)
        ]
    return find_percentile_interval(np.concatenate(values))


def compute_paired_interval(
    statistic: Callable[..., Any], *samples: NDArray[np.float64]
) -> Interval:
    """Return the 95% percentile interval of `statistic`, a function of the means of `samples`.

    Values at the same index form a pair, and are resampled together. NaN is treated as in
    `compute_bootstrap_interval`.
    """
    if len(samples[0]) < 2:
        return Interval(math.nan, math.nan)
    return find_percentile_interval(statistic(*resample_means(np.column_stack(samples)).T))


def compute_mean_interval(sample: NDArray[np.float64]) -> tuple[Any, Any]:
    """Return the bounds of the 95% percentile interval of the mean of the rows of `sample`.

    They are NaN if it has fewer than two rows.
    """
    if len(sample) < 2:
        return (undefined := np.full(sample.shape[1:], math.nan)), undefined
    means = np.sort(resample_means(sample), axis=0)
    return means[TAIL_RESAMPLE_COUNT], means[-1 - TAIL_RESAMPLE_COUNT]


def resample_means(sample: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the mean row of each of `RESAMPLE_COUNT` resamples of the rows of `sample`."""
    size, means = len(sample), []
    for indices in iter_resample_indices(1, size, seed=0):
        flat_indices = indices[:, 0] + size * np.arange(len(indices))[:, None]
        counts = np.bincount(flat_indices.ravel(), minlength=indices.size).reshape(-1, size)
        # Unlike a matrix product, this rounds identically with any number of BLAS threads.
        means.append(np.einsum("ij,j...->i...", counts.astype(float), sample) / size)
    return np.concatenate(means)


def iter_resample_indices(sample_count: int, size: int, seed: int) -> Iterator[NDArray[np.int64]]:
    """Yield batches of random indices, each of shape (resamples, `sample_count`, `size`)."""
    generator = np.random.default_rng(seed % 2**64)
    batch_count = min(RESAMPLE_COUNT, 1 + RESAMPLE_COUNT * size // MAX_DRAWS_PER_BATCH)
    for batch in np.array_split(np.empty(RESAMPLE_COUNT), batch_count):
        yield generator.integers(size, size=(len(batch), sample_count, size))


def find_percentile_interval(values: NDArray[np.float64]) -> Interval:
    """Return the central 95% of the resampled `values`, widened by those that are not finite."""
    finite_values = np.sort(values[np.isfinite(values)])
    if (tail_count := TAIL_RESAMPLE_COUNT - (RESAMPLE_COUNT - len(finite_values))) < 0:
        return Interval(math.nan, math.nan)
    return Interval(float(finite_values[tail_count]), float(finite_values[-1 - tail_count]))
