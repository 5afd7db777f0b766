"""Manually managed records, as the uncompiled kernel implements them.

In the compiled kernel a record is a C struct, and these primitives come from
compiler/allocators.pyx.in. Here any access to a freed record raises, so every uncompiled test run
also checks for use after free.
"""

import annotationlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, cast

if TYPE_CHECKING:

    class NullPointer(Any):  # type: ignore[misc]
        """The type of NULL, which is assignable to every record type."""


NULL = cast("NullPointer", None)
Int32 = int  # Signed, 32 bits when compiled. A plain `int` has 64.
UInt8 = int  # Unsigned, 8 bits when compiled.
Array = list  # A pointer when compiled: it supports indexing, but not `len`.

ZERO_VALUES = frozendict[str, object](int=0, Int32=0, UInt8=0, float=0.0, bool=False)


class Keyed(Protocol):
    """A record that a `HashTable` can hold."""

    hash: int
    next_in_bucket: Any


class Ordered(Protocol):
    """A record that can be sorted by `order` and then by `hash`."""

    order: int
    hash: int


class Record:
    """Base of the C structs. Fields start as zero or NULL. Python containers cannot hold one."""

    def __init_subclass__(cls) -> None:
        # The string format allows a field to name a record class that is not yet defined.
        fields = annotationlib.get_annotations(cls, format=annotationlib.Format.STRING)
        for name, type_name in fields.items():
            setattr(cls, name, ZERO_VALUES.get(type_name))


class FreedRecord:
    """The class of a record after it is freed. Every attribute access raises."""

    def __getattribute__(self, name: str) -> NoReturn:
        raise ReferenceError(f"{name} was read from a freed record")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise ReferenceError(f"{name} was written to a freed record")


class Pool[Item]:
    """Allocates records of `record_type`. Their memory is released with the pool."""

    def __init__(self, record_type: type[Item]) -> None:
        self.record_type = record_type
        self.live_count = 0

    def allocate_record(self) -> Item:
        self.live_count += 1
        return self.record_type()

    def free_record(self, record: Item) -> None:
        self.live_count -= 1
        record.__dict__.clear()
        cast(Any, record).__class__ = FreedRecord


class ArrayPool[Item]:
    """Allocates uninitialized arrays: an item must be written before it is read."""

    def __init__(self) -> None:
        self.live_count = 0

    def allocate_array(self, size: int) -> Array[Item]:
        self.live_count += 1
        return cast(Array[Item], [FreedRecord()] * size)

    def free_array(self, array: Array[Item], size: int) -> None:
        """Free `array`. `size` must equal the size that it was allocated with."""
        assert len(array) == size
        self.live_count -= 1
        array.clear()


class IntrusiveList[Item]:
    """Operations on the doubly linked lists that use two fields of `record_type` as links.

    The owner of a list stores its head, which each method takes and returns.
    """

    def __init__(self, record_type: type[Item], next_field: str, previous_field: str) -> None:
        self.next_field = next_field
        self.previous_field = previous_field

    def insert_item(self, head: Item, item: Item) -> Item:
        """Insert `item` before `head`, and return the new head."""
        setattr(item, self.next_field, head)
        setattr(item, self.previous_field, NULL)
        if head:
            setattr(head, self.previous_field, item)
        return item

    def remove_item(self, head: Item, item: Item) -> Item:
        """Unlink `item` from the list that starts at `head`, and return the new head."""
        next_item: Item = getattr(item, self.next_field)
        previous_item = getattr(item, self.previous_field)
        if next_item:
            setattr(next_item, self.previous_field, previous_item)
        if previous_item:
            setattr(previous_item, self.next_field, next_item)
        return head if previous_item else next_item


def never_raises[Function: Callable[..., Any]](function: Function) -> Function:
    """Declare that `function` never raises, so that compiled callers omit the exception check."""
    return function


def check_signals() -> None:
    """Enter the interpreter, which runs signal handlers and other threads. Never compiled."""
