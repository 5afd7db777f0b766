"""Subscription of listeners to an agent's events."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

from cogarch.kernel.base.events import Event
from cogarch.runtime.runtime import Runtime


def subscribe_listener(
    runtime: Runtime, listener: Callable[[Any], object], event_types: Sequence[type[Event]]
) -> Callable[[], None]:
    """Subscribe `listener` to `event_types`, and return an idempotent function to unsubscribe."""
    if unknown_types := set(event_types) - set(get_args(Event)):
        raise TypeError(f"{unknown_types.pop()!r} is not one of the classes in cogarch.events.")
    kernel = runtime.kernel
    subscribed_types = list(event_types)
    with runtime.lock:
        for event_type in subscribed_types:
            kernel.add_listener(event_type, listener)

    def unsubscribe_listener() -> None:
        with runtime.lock:
            while subscribed_types:
                kernel.remove_listener(subscribed_types.pop(), listener)

    return unsubscribe_listener
