"""Suspends cyclic garbage collection during bulk allocation of acyclic data."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

PROMOTION_THRESHOLD = 100_000


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable the cyclic garbage collector within the `with` block or the decorated function.

    During bulk allocation, collections take about a third of the time and free nothing.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > PROMOTION_THRESHOLD and not gc.get_freeze_count():
                # Move all objects to the oldest generation without scanning them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
