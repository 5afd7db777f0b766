"""Tests of the transfer measures against values computed by hand."""

import math
import re

import numpy as np
import pytest

from cogarch.experiments.custom.measures import compute_measures
from cogarch.experiments.runner.curves import compute_mean_curve
from cogarch.experiments.runner.statistics import compute_mean_interval, compute_paired_interval

# Two seeds of four episodes.
WITH_TRANSFER = np.array([[4.0, 6, 8, 10], [6, 10, 10, 10]])
CONTROL = np.array([[0.0, 2, 6, 8], [2, 4, 8, 10]])


def compute_values(*arguments, **options):
    measures = compute_measures(*arguments, **options)
    return {name: measure.value for name, measure in measures.items()}


def test_measures_equal_hand_computed_values():
    # Moving means of 2: with [5, 7, 9] and [8, 10, 10]; control [1, 4, 7] and [3, 6, 9].
    assert compute_values(WITH_TRANSFER, CONTROL, window=2, threshold=7) == pytest.approx(
        {
            "jumpstart": (5 + 8) / 2 - (1 + 3) / 2,
            "area_under_curve": (28 + 36) / 2 - (16 + 24) / 2,
            "time_to_threshold": (4 + 4) / 2 - (3 + 2) / 2,
            "time_ratio": 4 / 2.5,
            "transfer_ratio": 32 / 20,
        }
    )


def test_interval_of_two_seeds_spans_their_individual_values():
    # Each seed is drawn twice in a quarter of the resamples, which exceeds a tail.
    measures = compute_measures(WITH_TRANSFER, CONTROL, window=2, threshold=7)
    bounds = [bound for measure in measures.values() for bound in (measure.low, measure.high)]
    assert bounds == pytest.approx([4, 5, 12, 12, 1, 2, 4 / 3, 2, 36 / 24, 28 / 16])


def test_default_threshold_is_nine_tenths_from_lower_start_to_higher_end():
    measure = compute_measures(WITH_TRANSFER, CONTROL, window=1)["time_to_threshold"]
    assert "reward of 9.1, derived from the results" in measure.note  # 1 + 0.9 * (10 - 1)
    assert measure.with_transfer == (4 + 2) / 2


@pytest.mark.parametrize(
    ("with_transfer", "control", "expected_saving", "expected_note"),
    [
        (WITH_TRANSFER, CONTROL, 4 - 3, "0 with transfer and 1 in the control.*lower bounds"),
        (CONTROL, WITH_TRANSFER, 3 - 4, "1 with transfer and 0 in the control.*upper bounds"),
        (CONTROL, CONTROL, 0, "1 with transfer and 1 in the control.*higher or lower"),
    ],
)
def test_censored_runs_count_as_all_episodes_and_are_reported(
    with_transfer, control, expected_saving, expected_note
):
    measure = compute_measures(with_transfer, control, 1, threshold=10)["time_to_threshold"]
    assert measure.value == expected_saving
    assert re.search(expected_note, measure.note)


def test_time_measures_are_undefined_if_no_run_reaches_threshold():
    measures = compute_measures(WITH_TRANSFER, CONTROL, 1, threshold=11)
    for name in "time_to_threshold", "time_ratio":
        assert all(map(math.isnan, measures[name][:5])) and "No run" in measures[name].note


def test_threshold_equal_to_rounded_mean_is_reached():
    rewards = np.full((2, 3), 0.7)  # Their mean rounds to less than 0.7.
    assert compute_values(rewards, rewards, 3, threshold=0.7)["time_ratio"] == 1


@pytest.mark.parametrize(
    ("offset", "optimum", "expected"),
    [
        (-20, None, 15 / 12),  # Costs of 12 with transfer and 15 without.
        (0, 10, 5 / 2),
        (-20, -10, 5 / 2),
        (-6, 4, 5 / 2),
        (-6, None, math.nan),  # Mean rewards of 2 and -1.
        (-5, None, math.nan),  # The control's mean reward is 0.
        (0, 8, math.nan),
        (0, 6, math.nan),
    ],
)
def test_transfer_ratio_exceeds_one_or_is_undefined_if_transfer_helps(offset, optimum, expected):
    measures = compute_measures(WITH_TRANSFER + offset, CONTROL + offset, 1, optimum=optimum)
    ratio = measures["transfer_ratio"]
    assert ratio.value == pytest.approx(expected, nan_ok=True)
    assert ("undefined" in ratio.note) == math.isnan(expected)
    assert measures["area_under_curve"].value == 12


def test_pairing_removes_variation_between_seeds():
    control = np.random.default_rng(0).normal(0, 100, 30)
    assert compute_paired_interval(np.subtract, control + 1, control) == pytest.approx((1, 1))


def test_mean_interval_matches_normal_approximation():
    sample = np.random.default_rng(1).normal(10, 2, 1000)
    half_width = 1.96 * sample.std() / math.sqrt(len(sample))
    expected = sample.mean() - half_width, sample.mean() + half_width
    assert compute_mean_interval(sample) == pytest.approx(expected, abs=half_width / 10)


def test_single_seed_has_values_without_intervals():
    jumpstart = compute_measures(WITH_TRANSFER[:1], CONTROL[:1], 1)["jumpstart"]
    assert jumpstart.value == 4 and math.isnan(jumpstart.low) and math.isnan(jumpstart.high)


def test_curve_averages_bins_including_partial_last_one():
    curve = compute_mean_curve("control", CONTROL, bin_size=3)
    assert list(curve.x) == [2, 4] and list(curve.y) == pytest.approx([22 / 6, 9])
    assert np.array(curve.band) == pytest.approx(np.array([[8 / 3, 8], [14 / 3, 10]]))
