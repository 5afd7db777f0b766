"""Grouping and aggregation of the transfer study's trials."""

import math
from collections import defaultdict

from cogarch.domains.urban import Scenario, compute_optimal_time
from cogarch.domains.urban.routes import compute_move_counts
from cogarch.experiments.runner.tables import Table, format_interval
from cogarch.experiments.transfer.metrics import (
    Optimum,
    Result,
    aggregate_map_results,
    summarize_trials,
)
from cogarch.experiments.transfer.paper import TABLE_1, evaluate_claims
from cogarch.experiments.transfer.trial import CURVE_EPISODES, Task, Trial


class AggregatedTrials:
    """Trials grouped by level, agent and map.

    `summary` has one Result per level and agent. `by_map` has the same list for each map number.
    """

    def __init__(self, tasks: list[Task], trials: list[Trial], map_description: str) -> None:
        self.tasks = tasks
        self.trials = trials
        self.map_description = map_description
        self.seed = tasks[0].seed
        self.learners = {task.learner.name: task.learner for task in tasks}
        self.scenarios = {(task.map_number, task.scenario.level): task.scenario for task in tasks}
        self.levels = sorted({level for _, level in self.scenarios})
        self.optima = {key: compute_optimum(scenario) for key, scenario in self.scenarios.items()}
        self._groups: dict[tuple[int, str, int | None], list[Trial]] = defaultdict(list)
        for trial in trials:
            for map_number in trial.map_number, None:
                self._groups[trial.level, trial.agent, map_number].append(trial)
        self.by_map = {
            map_number: [
                summarize_trials(
                    self.select_trials(level, agent, map_number),
                    self.optima[map_number, level],
                    self.seed,
                )
                for level in self.levels
                for agent in self.learners
            ]
            for map_number in dict.fromkeys(task.map_number for task in tasks)
        }
        self.summary: list[Result] = [
            aggregate_map_results(results, self.seed)
            for results in zip(*self.by_map.values(), strict=True)
        ]

    def select_trials(self, level: int, agent: str, map_number: int | None = None) -> list[Trial]:
        """Return the trials of `agent` at `level` on map `map_number` (None: on all maps)."""
        return self._groups[level, agent, map_number]

    def format_heading(self) -> str:
        trial_count = self.tasks[-1].trial_number
        per_map_suffix = " on each" if len(self.by_map) > 1 else ""
        return (
            f"Transfer on {self.map_description}: {trial_count}"
            f" trial{'s' * (trial_count > 1)}{per_map_suffix}, seed {self.seed}"
        )

    def build_ratio_table(self) -> Table:
        """Return the columns and rows of Table 1: both ratios, with intervals and paper values."""
        columns = ["level", "agent"]
        for name in "time ratio", "transfer ratio":
            columns += [name, "95% interval", "paper"]
        rows: list[list[object]] = []
        for result in self.summary:
            paper_ratios = [
                f"{value:.1f}" for value in TABLE_1.get((result.level, result.agent), ())
            ]
            paper_time_ratio, paper_transfer_ratio = paper_ratios or ("", "")
            time_interval = format_interval(result.time_ratio_low, result.time_ratio_high, ".1f")
            transfer_interval = format_interval(
                result.transfer_ratio_low, result.transfer_ratio_high, ".1f"
            )
            time_cells = result.time_ratio, time_interval, paper_time_ratio
            transfer_cells = result.transfer_ratio, transfer_interval, paper_transfer_ratio
            rows.append([result.level, result.agent, *time_cells, *transfer_cells])
        return columns, rows

    def build_cost_table(self) -> Table:
        """Return the columns and rows of the costs in the source and in the target."""
        columns = ["level", "agent", "source episodes", "source moves", "source seconds"]
        columns += ["decisions with", "decisions without", "firings with", "firings without"]
        rows: list[list[object]] = [
            [result.level, result.agent]
            + [round(getattr(result, name.replace(" ", "_"))) for name in columns[2:]]
            for result in self.summary
        ]
        return columns, rows

    def build_claim_table(self) -> Table:
        """Return the columns and rows that state whether each of the paper's claims holds."""
        map_count = len(self.by_map)
        rows: list[list[object]] = [
            [
                claim.level,
                claim.text,
                f"{supporting_map_count} of {map_count} maps"
                if map_count > 1
                else ("no", "yes")[supporting_map_count],
            ]
            for claim, supporting_map_count in evaluate_claims(self.by_map)
        ]
        return ["level", "the paper's claim", "holds"], rows

    def list_remarks(self) -> list[str]:
        """Return notes on convergence, on agents that transferred nothing, and on failed runs."""
        remarks = []
        for result in self.summary:
            label = f"Level {result.level}, {result.agent}"
            if result.near_optimal_with and result.near_optimal_without:
                paper_note = " The paper has 10 and 40." if result.agent == "rl" else ""
                remarks.append(
                    f"{label}: {format_convergence(result.near_optimal_with)} with transfer, and"
                    f" {format_convergence(result.near_optimal_without)} without.{paper_note}"
                )
            training_statistics = [
                trial.training for trial in self.select_trials(result.level, result.agent)
            ]
            if not any(
                training.rules_carried + training.elements_carried + training.memories_carried
                for training in training_statistics
            ):
                remarks.append(
                    f"{label}: nothing was transferred from the source, so its ratios reflect only"
                    " random variation. Working memory is transferred only if ^transfer.memory"
                    " names it."
                )
            if result.unsolved:
                remarks.append(
                    f"{label}: {result.unsolved} of {2 * result.trials} runs did not reach the"
                    " flag, and count as infinite time. trials.csv gives the outcome of each."
                )
        return remarks


def compute_optimum(scenario: Scenario) -> Optimum:
    """Return the optimal time and route length for the target problem of `scenario`."""
    source_moves, target_moves = (
        compute_move_counts(scenario.map, scenario.start, blocked)[flag]
        for flag, blocked in (scenario.source, scenario.target)
    )
    return Optimum(compute_optimal_time(scenario), target_moves + 1, target_moves - source_moves)


def format_convergence(episode: float) -> str:
    """Describe the first near-optimal `episode`, which is infinite if there was none."""
    if math.isinf(episode):
        return f"not near-optimal in {CURVE_EPISODES} episodes"
    return f"near-optimal from episode {episode:g}"
