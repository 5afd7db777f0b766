"""The results of Gorski and Laird (2006), and a predicate for each of their claims."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cogarch.experiments.transfer.learners import PAPER_AGENTS
from cogarch.experiments.transfer.metrics import Result

CITATION = "Gorski and Laird (2006), Experiments in Transfer Across Multiple Learning Mechanisms"

# (time ratio, transfer ratio) by (level, agent).
TABLE_1 = frozendict(
    {
        (0, "memory"): (3.1, 10.5),
        (0, "search"): (3.2, 10.8),
        (0, "rl"): (4.2, 15.5),
        (1, "memory"): (2.4, 3.3),
        (1, "search"): (2.4, 3.3),
        (1, "rl"): (2.7, 4.0),
        (2, "memory"): (3.4, 5.5),
        (2, "search"): (3.8, 6.2),
        (2, "rl"): (1.2, 1.2),
    }
)


class Claim(NamedTuple):
    """A claim of the paper about one level."""

    text: str
    level: int
    # Takes the results of the memory, search and RL agents on one map.
    predicate: Callable[[Result, Result, Result], bool]


def has_positive_transfer(*results: Result) -> bool:
    """Return whether the time ratio of each of `results` exceeds 1."""
    return all(result.time_ratio > 1 for result in results)


def is_near_optimal_sooner(result: Result) -> bool:
    """Return whether `result` is near-optimal in fewer episodes with transfer than without."""
    return (result.near_optimal_with or 0) < (result.near_optimal_without or 0)


CLAIMS = (
    Claim("Transfer helps all three (time ratios above 1)", 0, has_positive_transfer),
    Claim(
        "RL has the best time ratio",
        0,
        lambda memory, search, rl: rl.time_ratio > max(memory.time_ratio, search.time_ratio),
    ),
    Claim(
        "RL is the slowest without transfer",
        0,
        lambda memory, search, rl: (
            rl.seconds_without > max(memory.seconds_without, search.seconds_without)
        ),
    ),
    Claim(
        "RL trains longest in the source",
        0,
        lambda memory, search, rl: (
            rl.source_seconds > max(memory.source_seconds, search.source_seconds)
        ),
    ),
    Claim("Transfer helps all three (time ratios above 1)", 1, has_positive_transfer),
    Claim(
        "Memory and search gain much (time ratios above 2)",
        2,
        lambda memory, search, rl: memory.time_ratio > 2 and search.time_ratio > 2,
    ),
    Claim(
        "Memory and search are equivalent (times within 10%)",
        2,
        lambda memory, search, rl: (
            abs(memory.seconds_with - search.seconds_with) <= 0.1 * search.seconds_with
        ),
    ),
    Claim(
        "Memory reasons less than search (rule firings)",
        2,
        lambda memory, search, rl: memory.firings_with < search.firings_with,
    ),
    Claim(
        "RL gains less than the other two",
        2,
        lambda memory, search, rl: rl.time_ratio < min(memory.time_ratio, search.time_ratio),
    ),
    Claim(
        "RL gains only a little (time ratio 1 to 1.5)",
        2,
        lambda memory, search, rl: 1 <= rl.time_ratio <= 1.5,
    ),
    Claim(
        "RL is near-optimal sooner with transfer",
        2,
        lambda memory, search, rl: is_near_optimal_sooner(rl),
    ),
)


def evaluate_claims(by_map: Mapping[int, Sequence[Result]]) -> list[tuple[Claim, int]]:
    """Return each testable claim with the number of maps in `by_map` on which it holds.

    A claim is testable if the study includes its level and all of `PAPER_AGENTS`.
    """
    result_tables = [
        {(result.level, result.agent): result for result in results} for results in by_map.values()
    ]
    return [
        (
            claim,
            sum(
                claim.predicate(*(table[claim.level, agent] for agent in PAPER_AGENTS))
                for table in result_tables
            ),
        )
        for claim in CLAIMS
        if all((claim.level, agent) in result_tables[0] for agent in PAPER_AGENTS)
    ]
