"""Protects kernel modifications from concurrent threads and from KeyboardInterrupt."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds 3 microseconds a call
import threading
from collections.abc import Callable
from typing import Any

from cogarch.errors import BusyError, CogarchError
from cogarch.kernel.backend import Kernel


class AgentLock:
    """Non-blocking reentrant lock. Raises BusyError if another thread holds it."""

    def __init__(self) -> None:
        self.reentrant_lock = threading.RLock()
        self.fatal_error_message = ""  # If not empty, __enter__ raises CogarchError with it.

    def __enter__(self) -> None:
        if self.fatal_error_message:
            raise CogarchError(self.fatal_error_message)
        if not self.reentrant_lock.acquire(blocking=False):
            raise BusyError("Another thread is using this agent. Use one agent per thread.")

    def __exit__(self, *_: object) -> None:
        self.reentrant_lock.release()


class InterruptGuard:
    """Reentrant context manager that defers SIGINT to the end of the elaboration cycle.

    A second SIGINT raises KeyboardInterrupt immediately if user code is running. The guard has no
    effect if the application has installed its own SIGINT handler.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.nesting_depth = 0
        self.is_handler_installed = False
        self.in_user_code = False

    def __enter__(self) -> None:
        if not self.nesting_depth and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            try:
                signal.signal(signal.SIGINT, self.handle_signal)
                self.is_handler_installed = True
            except ValueError:  # Not the main thread, so no signal handler runs here.
                pass
        self.nesting_depth += 1

    def __exit__(self, *_: object) -> None:
        self.nesting_depth -= 1
        if self.is_handler_installed and not self.nesting_depth:
            self.is_handler_installed = False
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def handle_signal(self, *_: object) -> None:
        """Defer a KeyboardInterrupt, or raise it if one is pending and user code is running."""
        if self.in_user_code and isinstance(self.kernel.get_pending_exception(), KeyboardInterrupt):
            raise KeyboardInterrupt
        self.kernel.report_exception(KeyboardInterrupt())

    def call_uninterrupted(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Return `function(*arguments)`, deferring every SIGINT, even within user code."""
        was_in_user_code, self.in_user_code = self.in_user_code, False
        try:
            with self:
                return function(*arguments)
        finally:
            self.in_user_code = was_in_user_code

    def call_user_function(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Return `function(*arguments)`. A second SIGINT interrupts the call."""
        self.in_user_code = True
        try:
            return function(*arguments)
        finally:
            self.in_user_code = False
