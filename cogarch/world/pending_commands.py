"""Commands that complete later than the decision that issued them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple
lazy import asyncio

from cogarch.world.base import Refused
from cogarch.world.event_loop import get_event_loop, run_coroutine

PENDING_RESPONSE = frozendict(status="pending")
# Seconds between checks for Ctrl-C and `Agent.stop`. A result or a deadline ends a wait at once.
INTERRUPT_CHECK_INTERVAL = 0.05
CANCELLATION_TIMEOUT = 1.0  # Seconds for the `finally` blocks of cancelled coroutines.


class CommandFuture:
    """The outcome of the coroutine or future `awaitable`, with a `timeout` in seconds or None."""

    def __init__(self, awaitable: Any, timeout: float | None) -> None:
        loop = get_event_loop()
        is_future = hasattr(awaitable, "add_done_callback")
        self.future = awaitable if is_future else asyncio.ensure_future(awaitable, loop=loop)
        self.get_time = loop.time
        self.deadline = inf if timeout is None else loop.time() + timeout
        self.on_done: Callable[[], object] = lambda: None  # May be called from another thread.
        self.future.add_done_callback(lambda _: self.on_done())

    def is_ready(self) -> bool:
        """Return whether the future is done or has reached its deadline."""
        return self.future.done() or self.get_time() >= self.deadline

    def take_result(self) -> Any:
        """Wait for the result and return it, or raise its exception.

        Raise Refused after a timeout or a cancellation.
        """
        if not self.is_ready():
            run_coroutine(wait_for_futures([self], inf, lambda: False))
        if not self.future.done():
            cancel_futures([self])
            raise Refused("timeout")
        if self.future.cancelled():
            raise Refused("cancelled")
        return self.future.result()


class PendingCommand(NamedTuple):
    """A command with `^status pending`. `letter` and `number` name its identifier."""

    name: Any
    arguments: Any
    letter: int  # 0 if the command's value is a constant.
    number: int
    future: CommandFuture | None  # None in a replay.


def is_awaitable_result(result: object) -> bool:
    """Return whether a command's `result` is a coroutine, or a future of any library."""
    return hasattr(result, "__await__") or hasattr(result, "add_done_callback")


async def wait_for_futures(
    futures: list[CommandFuture], deadline: float, is_interrupted: Callable[[], bool]
) -> None:
    """Wait until one of `futures` is ready, the loop's time is `deadline` or `is_interrupted()`."""
    loop, done_event = asyncio.get_running_loop(), asyncio.Event()

    def notify_loop() -> None:
        with suppress(RuntimeError):  # A thread can finish after the loop is closed.
            loop.call_soon_threadsafe(done_event.set)

    for future in futures:
        future.on_done = notify_loop
        deadline = min(deadline, future.deadline)
    while not (loop.time() >= deadline or is_interrupted() or any(f.is_ready() for f in futures)):
        timer = loop.call_at(min(deadline, loop.time() + INTERRUPT_CHECK_INTERVAL), done_event.set)
        try:
            await done_event.wait()
        finally:
            timer.cancel()
        done_event.clear()


def cancel_futures(futures: Iterable[CommandFuture]) -> None:
    """Cancel `futures`, and let the coroutines of the private loop handle the cancellation."""
    private_tasks = []
    for future in [item.future for item in futures if not item.future.done()]:
        owner_loop = future.get_loop() if asyncio.isfuture(future) else None
        if owner_loop is get_event_loop():
            future.cancel()
            if not owner_loop.is_running():
                private_tasks.append(future)
        elif owner_loop and owner_loop.is_running():  # In another thread.
            owner_loop.call_soon_threadsafe(future.cancel)
        elif not (owner_loop and owner_loop.is_closed()):
            future.cancel()
    if private_tasks:
        run_coroutine(asyncio.wait(private_tasks, timeout=CANCELLATION_TIMEOUT))
