"""Execution of a study: output directory, journal, trials and saved results."""

import warnings
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import click

from cogarch.errors import CogarchWarning
from cogarch.experiments.runner.errors import TrialError
from cogarch.experiments.runner.failures import Failure, capture_failure, format_failures
from cogarch.experiments.runner.journal import Journal
from cogarch.experiments.runner.output_directory import OutputDestination, resolve_output_directory
from cogarch.experiments.runner.trials import run_trials


class StudyResults(Protocol):
    """The interface that `execute_study` requires of a study's aggregated results."""

    warnings: list[str]

    def save(self, out: OutputDestination) -> Path:
        """Write the result files to the directory `out`, and return the report's path."""


@dataclass(frozen=True, kw_only=True)
class StudyPlan[Task, TrialResult, Results: StudyResults]:
    """The tasks of a study, and the functions that run and aggregate them."""

    name: str  # The prefix of the journal's file name.
    tasks: Sequence[Task]
    run_trial: Callable[[Task], TrialResult]
    trial_result_type: type[TrialResult]
    describe_task: Callable[[Task], str]  # Identifies a failed trial, with its seed.
    # Takes the trial results in task order.
    aggregate_results: Callable[[list[Any]], Results]
    # Whether `aggregate_results` accepts a Failure in place of a result.
    accepts_failures: bool = False
    # Returns JSON-serializable data that determines the results. Called only for a journal.
    describe_inputs: Callable[[], object]
    # Trials that depend on more than those inputs, and are therefore rerun on resuming.
    unjournaled_indices: Container[int] = ()
    shared_values: Iterable[object] = ()  # Large field values of tasks, pickled only once.
    progress_label: str = "Trials"


def execute_study[Task, TrialResult, Results: StudyResults](
    plan: StudyPlan[Task, TrialResult, Results],
    *,
    out: OutputDestination | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Results:
    """Run the trials of `plan`, issue their warnings, and return the aggregated results.

    If `out` is set, it is checked before the first trial, and the results are saved in it. Until
    then, a journal holds the completed trials, so that the same call resumes after an interruption.
    A trial that raises does not stop the others. TrialError reports it afterwards, unless the plan
    accepts failures and another trial succeeded.
    `jobs` and `scheduler` are passed to `run_trials`, and `progress` enables its progress bar.
    """
    output_directory = journal = None
    if out is not None:
        output_directory = resolve_output_directory(out, overwrite)
        journal = Journal(
            output_directory.journal_directory,
            plan.name,
            plan.describe_inputs(),
            plan.trial_result_type,
            plan.unjournaled_indices,
        )
    try:
        trial_results = run_trials(
            partial(capture_failure, plan.run_trial),
            plan.tasks,
            shared=plan.shared_values,
            jobs=jobs,
            scheduler=scheduler,
            journal=journal,
            progress=plan.progress_label if progress else None,
        )
        failures = [
            f"{plan.describe_task(task)}: {result.message}"
            for task, result in zip(plan.tasks, trial_results, strict=True)
            if isinstance(result, Failure)
        ]
        if failures and (len(failures) == len(plan.tasks) or not plan.accepts_failures):
            raise TrialError(format_failures(failures, len(plan.tasks)))
        results = plan.aggregate_results(trial_results)
        for message in results.warnings:
            # Attribute the warning to the caller of the study's entry point.
            warnings.warn(message, CogarchWarning, stacklevel=3)
        if output_directory and journal:
            results.save(output_directory)
            if not failures:  # Otherwise a rerun needs it to retry only the failed trials.
                journal.delete_file()
    except BaseException:
        if progress and journal and journal.path.exists():
            click.echo(
                f"Completed trials are saved in {journal.path}. Run the same command to resume.",
                err=True,
            )
        raise
    return results
