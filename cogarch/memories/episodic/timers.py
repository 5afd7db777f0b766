"""Timers that wrap functions while enabled, and have no overhead while disabled."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from cogarch.common.fields import BoundField


class Timers:
    """Named timers. Each of `targets` is the attribute that holds the function to time."""

    def __init__(self, **targets: BoundField) -> None:
        self.targets = targets
        self.original_functions = {
            timer_name: target.get_value() for timer_name, target in targets.items()
        }
        self.seconds = dict.fromkeys(targets, 0.0)

    def set_level(self, level: str) -> None:
        """Enable no timer for `level` "off", the first timer for "one", and otherwise all."""
        enabled_count = {"off": 0, "one": 1}.get(level, len(self.targets))
        for index, (timer_name, field) in enumerate(self.targets.items()):
            field.set_value(
                self.create_timed_wrapper(timer_name)
                if index < enabled_count
                else self.original_functions[timer_name]
            )

    def create_timed_wrapper(self, timer_name: str) -> Callable[..., Any]:
        """Return a wrapper that adds its function's wall time to `seconds[timer_name]`."""

        def call_timed(*arguments: Any) -> Any:
            start_time = perf_counter()
            try:
                return self.original_functions[timer_name](*arguments)
            finally:
                self.seconds[timer_name] += perf_counter() - start_time

        return call_timed
