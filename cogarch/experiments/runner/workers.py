"""Parallel execution of tasks with joblib, in local processes or on a Dask cluster."""

import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from functools import lru_cache
from multiprocessing import current_process
from threading import Thread
from typing import Any

import joblib  # type: ignore[import-untyped]

from cogarch.experiments.runner.cluster import TRIAL_LOCK, connect_cluster
from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.user_code import serialize_with_code

MAX_CONSECUTIVE_CRASHES = 3  # Crashes of local workers with no task completed in between.


def run_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Mapping[int, Task],
    jobs: int | None,
    scheduler: str | None,
    shared: Iterable[object],
) -> Iterator[tuple[int, Result]]:
    """Call `function` on each value of `tasks`, and yield (key, result) in completion order.

    Runs on the Dask cluster at `scheduler` if it is set, otherwise in `jobs` processes, which are
    restarted after a crash. Each object in `shared` is pickled only once.
    """
    worker_count = count_workers(jobs, len(tasks)) if scheduler is None else len(tasks)
    if not tasks or (worker_count == 1 and scheduler is None):
        yield from (run_keyed_task(function, key, task) for key, task in tasks.items())
        return
    shared_arguments = {id(value): SharedArgument(value) for value in shared}
    pending_tasks = dict(tasks)

    def run_pending_tasks(**options: Any) -> Iterator[tuple[int, Result]]:
        parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1, **options)
        for key, result in parallel(
            joblib.delayed(run_keyed_task)(
                function, key, substitute_shared_arguments(task, shared_arguments)
            )
            for key, task in list(pending_tasks.items())
        ):
            del pending_tasks[key]
            yield key, result

    if scheduler is not None:
        with connect_cluster(scheduler) as backend:
            yield from run_pending_tasks(n_jobs=-1, backend=backend, pre_dispatch="4 * n_jobs")
    pending_counts: list[int] = []  # The number of pending tasks at each crash.
    while pending_tasks:
        try:
            yield from run_pending_tasks(
                n_jobs=worker_count,
                backend="loky",
                initializer=initialize_worker,
                # joblib reuses its workers only while these are equal.
                initargs=(os.getpid(), os.getcwd(), tuple(sys.path)),
            )
        except BrokenExecutor as error:
            pending_counts.append(len(pending_tasks))
            if pending_counts.count(len(pending_tasks)) == MAX_CONSECUTIVE_CRASHES:
                raise StudyError(
                    f"A worker process crashed {MAX_CONSECUTIVE_CRASHES} consecutive times."
                    " If it ran out of memory, try --jobs 1."
                ) from error


def count_workers(jobs: int | None, task_count: int) -> int:
    """Return the number of processes for `task_count` tasks, at most `jobs`. 1 is this process.

    joblib selects a thread-based or sequential backend inside its own workers, or as configured by
    `parallel_config`, and allows no child processes in a daemon such as a Dask worker.
    """
    backend, _ = joblib.parallel.get_active_backend()
    if getattr(backend, "supports_sharedmem", False) or current_process().daemon:
        return 1
    return min(jobs or joblib.cpu_count(), task_count)


def run_keyed_task[Task, Result](
    function: Callable[[Task], Result], key: int, task: Task
) -> tuple[int, Result]:
    """Return `key` with `function(task)`, so that unordered results can be matched to tasks."""
    with TRIAL_LOCK:
        return key, function(task)


def initialize_worker(parent_pid: int, *_: object) -> None:
    """Make a local worker ignore SIGINT, and exit when the process `parent_pid` does."""

    def watch_parent_process() -> None:
        while os.getppid() == parent_pid:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # On Windows, the direct parent may be a launcher process.
    if os.getppid() == parent_pid:
        Thread(target=watch_parent_process, daemon=True).start()


class SharedArgument:
    """Wraps a value that many tasks share. It is pickled once, and unpickled once per worker."""

    def __init__(self, content: object) -> None:
        try:
            self.pickled_content = serialize_with_code(content)
        except (TypeError, pickle.PicklingError) as error:
            raise StudyError(
                f"A world or function cannot be sent to workers: {error}. Create that object in"
                " the world's constructor, or use --jobs 1."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return load_shared_value, (self.pickled_content,)


@lru_cache(maxsize=16)
def load_shared_value(data: bytes) -> object:
    return pickle.loads(data)


def substitute_shared_arguments(task: Any, shared_arguments: Mapping[int, SharedArgument]) -> Any:
    """Return the named tuple `task` with each field whose id is in `shared_arguments` wrapped."""
    return (
        task._make(shared_arguments.get(id(field_value), field_value) for field_value in task)
        if shared_arguments
        else task
    )
