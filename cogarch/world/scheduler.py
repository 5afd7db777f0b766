"""Delays decisions, for a decision rate in real time and while an idle agent awaits a command."""

from collections.abc import Callable
from math import inf
from numbers import Real
lazy import asyncio

from cogarch.world.pending_commands import CommandFuture, wait_for_futures


class DecisionScheduler:
    """Permits at most `decision_rate` decisions per second, or any number if that is None."""

    def __init__(self, decision_rate: float | None) -> None:
        is_positive = isinstance(decision_rate, Real) and 0.0 < decision_rate < inf
        if decision_rate is not None and not is_positive:
            raise ValueError(
                "decision_rate must be a positive number of decisions per second, or None, not"
                f" {decision_rate!r:.60}."
            )
        self.decision_rate = decision_rate
        self._next_decision_time = -inf

    async def wait_for_decision(
        self, awaited_futures: list[CommandFuture], is_interrupted: Callable[[], bool]
    ) -> None:
        """Yield to the event loop until the next decision is due, or until `is_interrupted()`.

        If `awaited_futures` is not empty, the decision is due only when one of them is ready.
        """
        await asyncio.sleep(0)
        if awaited_futures:
            await wait_for_futures(awaited_futures, inf, is_interrupted)
        if self.decision_rate:
            await wait_for_futures([], self._next_decision_time, is_interrupted)
            period, now = 1 / self.decision_rate, asyncio.get_running_loop().time()
            # A small delay causes no drift, and a missed decision is not made up for.
            is_on_schedule = 0 <= now - self._next_decision_time < period
            self._next_decision_time = period + (
                self._next_decision_time if is_on_schedule else now
            )
