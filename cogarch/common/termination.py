"""Treats SIGTERM and SIGHUP as Ctrl-C. Only the command line installs these handlers."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

# Windows has no SIGHUP.
TERMINATION_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
# `timeout` and shells signal both a process and its group. That is one request, not two.
DUPLICATE_SIGNAL_SECONDS = 0.5


class Termination:
    """The state of a termination request. `signal_number` is 0 until a signal arrives."""

    def __init__(self) -> None:
        self.signal_number = 0
        self.signal_time = -math.inf

    def handle_signal(self, number: int, frame: FrameType | None) -> None:
        """Record the signal `number`, and pass `frame` to the current SIGINT handler."""
        if time.monotonic() - self.signal_time < DUPLICATE_SIGNAL_SECONDS:
            return
        self.signal_number, self.signal_time = number, time.monotonic()
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    @contextmanager
    def install_handlers(self) -> Iterator[None]:
        """Handle the signals in the `with` block, except one that is ignored, as under `nohup`."""
        with ExitStack() as cleanup:
            if threading.current_thread() is threading.main_thread():
                if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
                    # A background job ignores SIGINT. Block it instead, because the kernel is
                    # protected from an interrupt only under Python's default handler.
                    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                    cleanup.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
                    cleanup.callback(signal.signal, signal.SIGINT, signal.SIG_IGN)
                    signal.signal(signal.SIGINT, signal.default_int_handler)
                for number in TERMINATION_SIGNALS:
                    if signal.getsignal(number) is signal.SIG_DFL:
                        cleanup.callback(signal.signal, number, signal.SIG_DFL)
                        signal.signal(number, self.handle_signal)
            yield
