"""A joblib backend that runs tasks on a Dask cluster.

joblib's own Dask backend runs tasks locally if the cluster has a single thread, and blocks
indefinitely on a task that Dask has abandoned.
"""

import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from threading import RLock
from typing import Any

from joblib import ParallelBackendBase  # type: ignore[import-untyped]
lazy from cloudpickle import dumps  # type: ignore[import-untyped]

from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.fingerprints import get_installed_versions

CONNECT_TIMEOUT_SECONDS = 3
WORKER_TIMEOUT_SECONDS = 60
# Trials in one process share agents and warning filters, so they must not run concurrently.
TRIAL_LOCK = RLock()


class DaskBackend(ParallelBackendBase):  # type: ignore[misc]
    """joblib backend that submits each task to a Dask client."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Return the cluster's thread count, but at least 2: with 1, joblib runs tasks locally."""
        return max(2, sum(self.client.nthreads().values()))

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> Any:
        """Submit `func` to the cluster, and call `callback` with its future when it completes."""

        def run_cogarch_trial(expected_versions: dict[str, str], pickled_trial: bytes) -> Any:
            """Run `pickled_trial` on a worker.

            A nested function is pickled by value, so the scheduler does not need cogarch, and a
            worker without cogarch reports an ImportError.
            """
            from cogarch.experiments.runner.cluster import execute_remote_trial

            return execute_remote_trial(expected_versions, pickled_trial)

        future = self.client.submit(
            run_cogarch_trial, get_installed_versions(), dumps(func), pure=False
        )
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        return future.result()


def execute_remote_trial(expected_versions: dict[str, str], pickled_trial: bytes) -> Any:
    """Run `pickled_trial` if this worker's versions equal `expected_versions`.

    The versions are checked for every trial, because a worker can join at any time.
    """
    for name, worker_version in get_installed_versions().items():
        if worker_version != expected_versions.get(name):
            raise StudyError(
                f"A worker has {name} {worker_version}, and this machine has"
                f" {expected_versions.get(name)}. Results could differ, so install the same"
                " version on both and restart the worker."
            )
    with TRIAL_LOCK:
        return pickle.loads(pickled_trial)()


@contextmanager
def connect_cluster(address: str) -> Iterator[DaskBackend]:
    """Connect to the Dask scheduler at `address` and yield a joblib backend for it.

    Connection, import and worker failures are raised as StudyError.
    """
    try:
        import distributed  # Optional dependency.
    except ModuleNotFoundError:
        raise StudyError(
            "scheduler requires Dask. In the cogarch source directory, run:"
            ' pip install ".[cluster]"'
        ) from None
    dask: Any = distributed
    try:
        if not address.startswith("inproc://"):
            # Without a host and port, Client selects another scheduler or prints a traceback.
            host, port = dask.comm.parse_host_port(address)
            if not (host.strip() and 0 < port < 2**16):
                raise ValueError("expected a host and a port from 1 to 65535")
        client = dask.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise StudyError(
            f"Cannot connect to a Dask scheduler at {address!r} ({error}). Pass the address that"
            " `dask scheduler` printed, in the form tcp://HOST:8786."
        ) from None
    with suppress_client_tracebacks(), client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise StudyError(
                f"The scheduler at {address} has had no worker for {WORKER_TIMEOUT_SECONDS} s."
                f" Start one with `dask worker {address}`."
            ) from None
        try:
            yield DaskBackend(client)
        except ImportError as error:
            raise StudyError(
                f"A worker cannot import a module ({error}). Install it on the worker."
            ) from None
        except dask.KilledWorker:
            raise StudyError(
                "Several workers crashed while running the same trial, possibly out of memory."
                " See the workers' logs."
            ) from None
        except CancelledError, dask.comm.CommClosedError, dask.client.ClosedClientError:
            raise StudyError(f"The connection to the scheduler at {address} was lost.") from None


@contextmanager
def suppress_client_tracebacks() -> Iterator[None]:
    """Filter out the traceback that the Dask client logs on disconnection.

    The StudyError from `connect_cluster` already reports it.
    """

    def has_no_traceback(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("distributed.client")
    logger.addFilter(has_no_traceback)
    try:
        yield
    finally:
        logger.removeFilter(has_no_traceback)
