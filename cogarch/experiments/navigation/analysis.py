"""Summary statistics, paired t-tests, and verdicts on the paper's two hypotheses."""

import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

lazy from scipy.stats import ttest_1samp

from cogarch.domains.navigation.simulation import PAPER_CONDITIONS
from cogarch.experiments.navigation.trial import RepeatTask, Trial

# The values used in the paper.
ALPHA = 0.05
PAPER_TRAINING_LENGTHS = (25, 50, 75, 100)
PAPER_REPEAT_COUNT = 10
PAPER_TEST_COUNT = 400

# Keyed by (agent, training length); each list is in repeat order.
type TrialGroups = dict[tuple[str, int], list[Trial]]


class Summary(NamedTuple):
    """A row of summary.csv. The standard deviation and range are over repeats."""

    agent: str
    training_episodes: int
    success_percent: float
    standard_deviation: float
    lowest: float
    highest: float
    repeats: int
    diverged: int


class Claim(NamedTuple):
    """A hypothesis's prediction that `better_agent` outperforms `worse_agent`."""

    hypothesis: int
    better_agent: str
    worse_agent: str
    paper_verdict: str
    paper_detail: str


class Comparison(NamedTuple):
    """A row of t-tests.csv: a two-tailed t-test, paired by repeat."""

    hypothesis: int
    expected_ahead: str
    expected_behind: str
    training_episodes: int
    difference: float  # In percentage points.
    t: float
    p: float


SUPPORTED, REFUTED, MIXED, NOT_SHOWN = "supported", "refuted", "mixed", "not shown"
ACTION_MODEL_DETAIL = "the action models did significantly better"
Q_RELEVANCE_DETAIL = "the drop was slight, and significant only at 75 episodes and only at 0.10"
MODEL_RELEVANCE_DETAIL = "A_remrel did better, significantly at 75 and 100 episodes"
CLAIMS = [
    Claim(1, "a-rel", "q-rel", SUPPORTED, ACTION_MODEL_DETAIL),
    Claim(1, "a-rel", "q-rel-epochs", SUPPORTED, ACTION_MODEL_DETAIL),
    Claim(1, "a-remrel", "q-remrel", SUPPORTED, ACTION_MODEL_DETAIL),
    Claim(1, "a-remrel", "q-remrel-epochs", SUPPORTED, ACTION_MODEL_DETAIL),
    Claim(2, "a-rel", "a-remrel", REFUTED, MODEL_RELEVANCE_DETAIL),
    Claim(2, "q-rel", "q-remrel", NOT_SHOWN, Q_RELEVANCE_DETAIL),
    Claim(2, "q-rel-epochs", "q-remrel-epochs", NOT_SHOWN, Q_RELEVANCE_DETAIL),
]


def group_trials(trials: Iterable[Trial]) -> TrialGroups:
    """Group `trials` by agent and training length."""
    groups: TrialGroups = {}
    for trial in trials:
        groups.setdefault((trial.agent, trial.training_episodes), []).append(trial)
    return groups


def summarize_groups(groups: TrialGroups) -> Iterator[Summary]:
    """Yield the Summary of each of `groups`."""
    for (agent, length), trials in groups.items():
        scores = [trial.success_percent for trial in trials]
        standard_deviation = stdev(scores) if len(scores) > 1 else math.nan
        diverged_count = sum(trial.diverged for trial in trials)
        yield Summary(
            agent,
            length,
            fmean(scores),
            standard_deviation,
            min(scores),
            max(scores),
            len(scores),
            diverged_count,
        )


def compare_agents(groups: TrialGroups, claim: Claim) -> Iterator[Comparison]:
    """Yield a t-test of `claim` for each training length at which `groups` has both agents.

    `t` and `p` are NaN if the paired differences have zero variance.
    """
    for (agent, length), better_trials in groups.items():
        if agent == claim.better_agent and (
            worse_trials := groups.get((claim.worse_agent, length))
        ):
            pairs = zip(better_trials, worse_trials, strict=True)
            differences = [
                round(better.success_percent - worse.success_percent, 9) for better, worse in pairs
            ]
            t, p = (
                ttest_1samp(differences, 0) if len(set(differences)) > 1 else (math.nan, math.nan)
            )
            yield Comparison(*claim[:3], length, fmean(differences), float(t), float(p))


def describe_verdict(claim: Claim, comparisons: Sequence[Comparison]) -> str:
    """Describe the verdict on `claim` from `comparisons`, its evidence and the paper's verdict."""
    prefix = f"Hypothesis {claim.hypothesis}, {claim.better_agent} ahead of {claim.worse_agent}:"
    if all(math.isnan(comparison.p) for comparison in comparisons):
        return f"{prefix} not tested, since a t-test needs repeats whose differences vary."
    significant = [comparison for comparison in comparisons if comparison.p < ALPHA]
    supporting = [comparison for comparison in significant if comparison.difference > 0]
    refuting = [comparison for comparison in significant if comparison.difference < 0]
    if supporting:
        verdict = MIXED if refuting else SUPPORTED
    else:
        verdict = REFUTED if refuting else NOT_SHOWN
    evidence = [
        f"{description} at "
        + ", ".join(str(comparison.training_episodes) for comparison in subset)
        + " episodes"
        for description, subset in (
            (f"{claim.better_agent} is significantly better", supporting),
            (f"{claim.worse_agent} is significantly better", refuting),
            (
                "no significant difference",
                [comparison for comparison in comparisons if comparison.p >= ALPHA],
            ),
            (
                "zero variance",
                [comparison for comparison in comparisons if math.isnan(comparison.p)],
            ),
        )
        if subset
    ]
    relation = (
        "As in the paper" if verdict == claim.paper_verdict else "This differs from the paper"
    )
    if verdict in (SUPPORTED, REFUTED) and 2 * len(supporting + refuting) < len(comparisons):
        if claim.paper_verdict in (verdict, NOT_SHOWN):
            relation = "Partly as in the paper"
        verdict = f"weakly {verdict}"
    return f"{prefix} {verdict} ({'; '.join(evidence)}). {relation}, where {claim.paper_detail}."


def describe_deviations(task: RepeatTask, repeat_count: int) -> str:
    """Describe how `task` and `repeat_count` differ from the paper's experiment, if at all."""
    deviations = {
        "fewer repeats": repeat_count < PAPER_REPEAT_COUNT,
        "fewer tests": task.tests < PAPER_TEST_COUNT,
        "other training lengths": task.lengths != PAPER_TRAINING_LENGTHS,
        "other conditions": task.conditions != PAPER_CONDITIONS,
        "Boltzmann choice in tests": task.temperature is not None,
    }
    if names := ", ".join(name for name, applies in deviations.items() if applies):
        return f"This run is not the paper's experiment ({names}), so its verdicts need not agree."
    return ""
