"""The row types of a stored concept store, and their validation with msgspec.

Each column's type has a `description`, which error messages state as the expected value.
Constraints between rows are checked by `tables.deserialize_store`.
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from cogarch.memories.semantic.activation import DISCOUNTED
from cogarch.memories.semantic.store import MAX_CONCEPT_NUMBER

# Leaves headroom for increments below the limit of a SQLite integer.
COUNT_BOUND = 2 * MAX_CONCEPT_NUMBER - 2**40
BATCH_SIZE = 4096  # Rows are validated in batches, so that a table is never copied in full.

Count = Annotated[int, Meta(ge=0, lt=COUNT_BOUND, description=f"an integer in [0, {COUNT_BOUND})")]
Ordinal = Annotated[
    int, Meta(ge=1, lt=COUNT_BOUND, description=f"an integer in [1, {COUNT_BOUND})")
]
FiniteFloat = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Weight = Annotated[float, Meta(ge=0, le=1)]


class TableRow(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """A row with exactly one value per field, in field order."""


class StateRow(TableRow):
    clock: Ordinal
    next_number: Ordinal
    activation_mode: Annotated[
        Literal["recency", "frequency", "base-level"],
        Meta(description="recency, frequency or base-level"),
    ]


class ConceptRow(TableRow):
    number: Ordinal
    activation: Annotated[FiniteFloat | None, Meta(description="a finite number or null")]
    use_count: Count
    first_use: Count
    last_use: Count
    prohibition_state: Annotated[int, Meta(ge=0, le=DISCOUNTED, description="0, 1 or 2")]
    recent_uses: Annotated[tuple[Ordinal, ...], Meta(description="a list of positive integers")]
    weights: Annotated[
        tuple[tuple[Count, Weight], ...],
        Meta(description="a list of [concept number, weight from 0 to 1] pairs"),
    ]


class FactRow(TableRow):
    serial: Ordinal
    concept: Ordinal
    attribute: Annotated[str | int | FiniteFloat, Meta(description="a string or a finite number")]
    value: Annotated[
        str | int | FiniteFloat | None, Meta(description="a string, a finite number or null")
    ]
    link: Annotated[Ordinal | None, Meta(description="a concept number or null")]


class AliasRow(TableRow):
    alias: Annotated[str, Meta(description="a string")]
    concept: Ordinal


def validate_value(value: object, value_type: Any, name: str) -> Any:
    """Return `value` converted to `value_type`. Raises ValueError, naming `name`, if invalid."""
    try:
        return msgspec.convert(value, value_type)
    except msgspec.ValidationError:
        expected = value_type.__metadata__[-1].description
        raise ValueError(f"{name} must be {expected}, not {value!r:.40}") from None


def validate_row[RowType: TableRow](row: Any, row_type: type[RowType], table_name: str) -> RowType:
    """Return `row` of `table_name` as `row_type`. Raises ValueError naming the invalid column."""
    fields = msgspec.structs.fields(row_type)
    if not isinstance(row, list | tuple) or len(row) != len(fields):
        raise ValueError(f"a row of {table_name} must have {len(fields)} values, not {row!r:.40}")
    values = [
        validate_value(value, field.type, f"{table_name}.{field.name}")
        for field, value in zip(fields, row, strict=True)
    ]
    return row_type(*values)


def iter_valid_rows[RowType: TableRow](
    rows: Iterable[Any], row_type: type[RowType], table_name: str
) -> Iterator[RowType]:
    """Yield the `rows` of `table_name` as `row_type`. Raises ValueError at an invalid row."""
    for batch in batched(rows, BATCH_SIZE, strict=False):
        try:
            yield from msgspec.convert(batch, list[row_type])  # type: ignore[valid-type]
        except msgspec.ValidationError:  # Its message has neither the column name nor the value.
            yield from [validate_row(row, row_type, table_name) for row in batch]
