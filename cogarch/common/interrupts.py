"""Deferral of Ctrl-C, and finalization that no interrupt or error cuts short."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext

from cogarch.errors import attach_error


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Postpone the handler of a SIGINT that arrives in the `with` block to the end of the block."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield  # No Python handler can interrupt this thread.
        return
    received_signals: list[int] = []

    def restore_handler() -> None:
        signal.signal(signal.SIGINT, handler)
        if received_signals:
            handler(signal.SIGINT, None)

    signal.signal(signal.SIGINT, lambda number, frame: received_signals.append(number))
    try:
        yield
    except BaseException as error:
        call_all([restore_handler], error)
    else:
        restore_handler()


def call_all(actions: Iterable[Callable[[], object]], error: BaseException | None = None) -> None:
    """Call each of `actions`, even if some raise.

    Then raise `error` or, if it is None, the first exception, with the others as its notes.
    """
    for action in actions:
        try:
            action()
        except BaseException as action_error:
            error = attach_error(error, action_error)
    if error is not None:
        raise error


@contextmanager
def finalize(
    *actions: Callable[[], object], is_interruptible: bool = False
) -> Iterator[list[Callable[[], object]]]:
    """Pass `actions` to `call_all` however the `with` block ends, and yield them as a list.

    The block may append to the list. Ctrl-C is deferred during the calls, unless
    `is_interruptible`, which is for user code that may not return.
    """
    action_list = list(actions)
    error = None
    try:
        yield action_list
    except BaseException as block_error:
        error = block_error
    with nullcontext() if is_interruptible else defer_interrupts():
        call_all(action_list, error)
