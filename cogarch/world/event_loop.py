"""The event loop of asynchronous commands: the caller's, or else a private one for each thread."""

import threading
import weakref
from collections.abc import Coroutine
from typing import Any
lazy import asyncio

from cogarch.world.base import WorldError

THREAD_STATE = threading.local()


def get_event_loop() -> asyncio.AbstractEventLoop:
    """Return the running event loop or, if there is none, this thread's private loop.

    The private loop outlives episodes, so that a world can keep a client that is bound to it.
    """
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        if not hasattr(THREAD_STATE, "loop"):
            THREAD_STATE.loop = asyncio.new_event_loop()
            weakref.finalize(threading.current_thread(), THREAD_STATE.loop.close)
        loop: asyncio.AbstractEventLoop = THREAD_STATE.loop
        return loop


def run_coroutine(coroutine: Coroutine[Any, Any, object]) -> None:
    """Run `coroutine` on the private loop. Raise WorldError if an event loop is running."""
    loop = get_event_loop()
    if loop.is_running():
        coroutine.close()
        raise WorldError(
            "The agent must wait for a pending command or for its decision rate, which would block"
            " the running event loop. Use `await connection.run_episode_async()`."
        )
    task = loop.create_task(coroutine)
    try:
        loop.run_until_complete(task)
    finally:
        task.cancel()  # It is unfinished after a second Ctrl-C.
