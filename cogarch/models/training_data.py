"""Validation and conversion of training data."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogarch.common.suggestions import format_suggestion
from cogarch.language.model import Constant
from cogarch.models.model import ModelError
from cogarch.models.values import (
    EXACT_INTEGER_LIMIT,
    ConversionError,
    convert_cell,
    convert_label,
)

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]
# An iterable of sequences or dicts, a data frame, a structured array, or a dict of columns.
Rows = Iterable[Any]


def build_feature_matrix(
    input_names: Sequence[str], rows: Rows, expected_row_count: int
) -> FloatArray:
    """Convert `rows` to a matrix with one column for each of `input_names`.

    Named columns are selected by name. Raises ModelError unless there are `expected_row_count` rows
    of finite numbers.
    """
    if isinstance(input_names, str | set | frozenset) or not all(
        isinstance(name, str) for name in input_names
    ):
        raise ModelError(f"inputs must be a list of names, not {input_names!r:.60}.")
    if duplicates := [name for name, count in Counter(input_names).items() if count > 1]:
        raise ModelError(f"inputs must be unique, but {duplicates[0]} is repeated.")
    if not expected_row_count:
        raise ModelError("A model needs at least one example, but got 0.")
    matrix = convert_to_matrix(input_names, rows, "rows")
    if len(matrix) != expected_row_count:
        raise ModelError(
            f"Expected one row per label or target ({expected_row_count}), but got {len(matrix)}."
        )
    return matrix


def convert_targets(targets: Iterable[Any], name: str) -> FloatArray:
    """Return `targets` as a vector of floats. Error messages call each element `name`."""
    return convert_to_matrix([name], convert_to_sequence(targets, f"{name}s"), f"{name}s")[:, 0]


def convert_to_matrix(column_names: Sequence[str], rows: Any, parameter_name: str) -> FloatArray:
    """Return `rows` as a float matrix with `column_names`. A flat sequence is one column."""
    rows = transpose_table(column_names, rows) or convert_to_sequence(rows, parameter_name)
    if (matrix := convert_plain_numbers(rows)) is not None:
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if matrix.shape[1:] == (len(column_names),):
            return matrix
    converted_rows = [convert_row(column_names, row, number) for number, row in enumerate(rows, 1)]
    return np.array(converted_rows, float).reshape(len(rows), len(column_names))


def convert_to_sequence(values: Any, label: str) -> Any:
    """Return the ordered iterable `values` as a list or an array. `label` names it in errors."""
    if np.ma.isMaskedArray(values) and values.ndim:
        return values
    if hasattr(values, "__array__") and np.ndim(values):
        return np.asarray(values)
    if isinstance(values, Mapping | set | frozenset) or not np.iterable(values):
        raise ModelError(f"{label} must be a sequence, such as a list, not {values!r:.60}.")
    return list(values)


def convert_plain_numbers(rows: Any) -> FloatArray | None:
    """Return `rows` as a float array if its types and magnitudes make that exact, else None."""
    if isinstance(rows, np.ndarray):
        is_plain = np.can_cast(rows.dtype, float) and not np.ma.is_masked(rows)
    else:
        has_rows = set(map(type, rows)) <= {list, tuple}
        cells = chain.from_iterable(rows) if has_rows else rows
        is_plain = set(map(type, cells)) <= {int, float, np.float64}
    if is_plain:
        with suppress(ValueError, OverflowError):
            matrix = np.asarray(rows, float)
            return matrix if (abs(matrix) < EXACT_INTEGER_LIMIT).all() else None
    return None


def transpose_table(column_names: Sequence[str], table: Any) -> list[tuple[Any, ...]] | None:
    """Return the rows of `table` for `column_names`, or None unless it is indexed by column.

    Each column is read separately, because a common dtype could round some of them.
    """
    if isinstance(table, Mapping):
        keys = list(table)
    elif hasattr(table, "columns"):
        # The `columns` of an Arrow table are its data.
        keys = list(table.column_names if hasattr(type(table), "column_names") else table.columns)
    elif isinstance(table, np.ndarray) and table.dtype.names:
        keys = list(table.dtype.names)
    else:
        return None
    if isinstance(table, Mapping) or any(isinstance(key, str) for key in keys):
        check_column_names(column_names, keys, "rows")
        keys = list(column_names)
    columns = [convert_to_sequence(table[key], f"Column {key}") for key in keys]
    for key, column in zip(keys, columns, strict=True):
        if len(column) != len(columns[0]):
            raise ModelError(
                f"Columns must have equal lengths, but {keys[0]} has {len(columns[0])} values and"
                f" {key} has {len(column)}."
            )
    return list(zip(*columns, strict=True))


def check_column_names(expected_names: Sequence[str], keys: list[Any], label: str) -> None:
    """Raise ModelError unless each of `expected_names` occurs once in the `keys` of `label`."""
    for name in expected_names:
        if name not in keys:
            raise ModelError(
                f"{label} has no column {name}.{format_suggestion(name, map(str, keys))}"
            )
        if keys.count(name) > 1:
            raise ModelError(f"{label} has {keys.count(name)} columns named {name}. Keep one.")


def select_cells(column_names: Sequence[str], row: Any, label: str) -> list[Any]:
    """Return the cells of `row`, selected by `column_names` if it has names. `label` names it."""
    if isinstance(row, str | bytes) or not np.iterable(row):
        return [row]
    if isinstance(row, np.void) and row.dtype.names:
        row = dict(zip(row.dtype.names, row, strict=True))
    elif set(column_names) <= set(getattr(row, "_fields", ())):
        return [getattr(row, name) for name in column_names]
    keys = list(row.keys()) if hasattr(row, "keys") else []
    if not (isinstance(row, Mapping) or any(isinstance(key, str) for key in keys)):
        return list(convert_to_sequence(row, label))
    if None in keys:  # csv.DictReader stores the cells beyond its header under None.
        raise ModelError(f"{label} has more cells than the header: {row[None]!r:.60}.")
    check_column_names(column_names, keys, label)
    return [row[name] for name in column_names]


def convert_row(column_names: Sequence[str], row: Any, row_number: int) -> list[float]:
    """Return `row` as one float for each of `column_names`. Errors include `row_number`."""
    cells = select_cells(column_names, row, f"Example {row_number}")
    if len(cells) != len(column_names):
        raise ModelError(
            f"Each example needs {len(column_names)} numbers ({', '.join(column_names)}),"
            f" but example {row_number} is {cells!r:.80}."
        )
    numbers = []
    for name, cell in zip(column_names, cells, strict=True):
        try:
            numbers.append(convert_cell(cell))
        except ConversionError as error:
            raise ModelError(
                f"Each {name} must be a number, but example {row_number} is {cells!r:.80}:"
                f" {name} is {cell!r:.60}, which {error}."
            ) from None
    return numbers


def encode_labels(labels: Iterable[Any]) -> tuple[list[Constant], IndexArray]:
    """Return the sorted distinct `labels` as rule constants, and each label's index among them.

    As in rules, 1 and 1.0 are distinct. Raises ModelError for a missing or non-finite label.
    """
    keys: list[tuple[bool, Any, bool]] = []
    # An array conversion could round or merge the labels of a data frame's column.
    is_column = getattr(labels, "ndim", None) == 1
    for number, label in enumerate(
        labels if is_column else convert_to_sequence(labels, "labels"), 1
    ):
        try:
            constant = label if type(label) in (str, int) else convert_label(label)
        except ConversionError as error:
            raise ModelError(
                f"Each label must be a string or a number, but in example {number} the label is"
                f" {label!r:.60}, which {error}."
            ) from None
        keys.append((type(constant) is str, constant, type(constant) is float))
    class_indices = {key: class_index for class_index, key in enumerate(sorted(set(keys)))}
    return [key[1] for key in class_indices], np.array(
        [class_indices[key] for key in keys], np.intp
    )
