"""Capture of a trial's exception and warnings as data, which a worker can return."""

import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cogarch.errors import CogarchError, CogarchWarning

MAX_LISTED_FAILURES = 10


class Failure(NamedTuple):
    """The exception that a trial raised."""

    message: str
    traceback: str


def capture_failure[Task, Result](
    trial_function: Callable[[Task], Result], task: Task
) -> Result | Failure:
    """Return `trial_function(task)`, or a Failure if it raises anything but an interrupt."""
    try:
        return trial_function(task)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        for frame in frames:
            # Results are shared, so they must not contain the user's directories.
            frame.filename = Path(frame.filename).name
        message = str(error)
        if not isinstance(error, CogarchError):
            location = f"{frames[-1].filename}:{frames[-1].lineno}"
            message = f"{type(error).__name__} at {location}: {message}"
        message += "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
        # Without source lines, which a worker may not have.
        return Failure(
            message,
            "\n".join(f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames[1:]),
        )


def format_failures(descriptions: Sequence[str], trial_count: int) -> str:
    """Return a message that lists the first `descriptions`, one for each failed trial."""
    lines = [f"{len(descriptions):,} of {trial_count:,} trials failed:"]
    lines += descriptions[:MAX_LISTED_FAILURES]
    if len(descriptions) > MAX_LISTED_FAILURES:
        lines.append(f"and {len(descriptions) - MAX_LISTED_FAILURES:,} more.")
    return "\n  ".join(lines)


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yield a list that receives each distinct warning of the `with` block on exit."""
    messages: dict[str, None] = {}
    collected_messages: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", CogarchWarning)
        warnings.showwarning = lambda message, *_, **__: messages.setdefault(str(message))
        yield collected_messages
    collected_messages += messages
