"""Read access to an agent for diagrams. Depends only on the runtime, so `Agent` can import it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol, runtime_checkable

from cogarch.display.diagram import format_short_value
from cogarch.kernel.base.values import Identifier, Value
from cogarch.runtime.runtime import Runtime


class Drawable(Protocol):
    """The interface that diagrams require of an Agent or an Object."""

    runtime: Runtime


@runtime_checkable
class DrawableObject(Drawable, Protocol):
    """The interface that diagrams require of an Object."""

    identifier: Identifier


class MemoryReader:
    """Reads working memory while the agent's lock is held, and caches each object's elements."""

    def __init__(self, runtime: Runtime) -> None:
        self.kernel = runtime.kernel
        self.states = self.kernel.list_states()
        self.get_elements = cache(self.kernel.find_wmes)

    def format_name(self, value: Value) -> str:
        """Format `value` with its linked semantic memory concept, if any, as in `L1 (@3)`."""
        concept = self.kernel.get_linked_lti(value) if isinstance(value, Identifier) else 0
        return f"{value} (@{concept})" if concept else format_short_value(value)


@contextmanager
def open_memory_reader(subject: Drawable) -> Iterator[MemoryReader]:
    """Acquire the agent lock of `subject` and yield a reader of its working memory."""
    with subject.runtime.lock:
        yield MemoryReader(subject.runtime)
