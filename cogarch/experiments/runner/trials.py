"""Execution of a study's trials. Results do not depend on the workers or on interruptions."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.failures import Failure
lazy from cogarch.experiments.runner import workers
lazy from cogarch.experiments.runner.journal import Journal


def derive_seed(seed: int, *labels: str | int | float) -> int:
    """Derive a trial's seed from the study's `seed` and the `labels` that identify the trial.

    The result does not depend on the machine or on other trials. Omit a label, such as the agent's
    name, to give the same seed to trials that differ only in that label.
    """
    text = repr([str(label) for label in (seed, *labels)])
    return int.from_bytes(hashlib.blake2s(text.encode(), digest_size=4).digest())


def run_trials[Task, Result](
    trial_function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    shared: Iterable[object] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    journal: Journal[Any] | None = None,
    progress: str | None = None,
) -> list[Result]:
    """Call `trial_function` on each of `tasks`, and return the results in task order.

    Tasks and results must be picklable. A task must contain its seed and must not depend on files.
    If tasks are named tuples, `shared` may list large, read-only field values that many tasks have.
    `jobs` is the number of local processes (default: one per core), and is ignored if `scheduler`,
    the address of a Dask scheduler, is set. Results in `journal` are reused, and new ones other
    than a Failure are appended to it. `progress` is the label of a progress bar on standard error.
    """
    if jobs is not None and jobs < 1:
        raise StudyError(f"jobs must be at least 1, not {jobs}.")
    tasks = list(tasks)
    results = journal.read_results() if journal else {}
    pending_tasks = {index: task for index, task in enumerate(tasks) if index not in results}

    def print_status(text: str) -> None:
        if progress:
            click.echo(text, err=True)

    if journal and results:
        print_status(
            f"Resuming from {journal.path}: {len(results):,} of {len(tasks):,} are finished."
        )
    elif journal and journal.other_journal_paths:
        print_status(
            f"{journal.other_journal_paths[0]} is not used: its rules, worlds, options or versions"
            " differ."
        )
    with click.progressbar(
        length=len(tasks), label=progress, hidden=not progress, show_pos=True, file=sys.stderr
    ) as progress_bar:
        progress_bar.update(len(results))
        new_results = workers.run_tasks(trial_function, pending_tasks, jobs, scheduler, shared)
        for index, result in new_results:
            if journal and not isinstance(result, Failure):
                journal.append_result(index, result)
            results[index] = result
            progress_bar.update(1)
    return [results[index] for index in range(len(tasks))]
