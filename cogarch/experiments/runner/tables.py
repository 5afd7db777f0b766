"""Formatting of tables as CSV and as aligned text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Integral, Real

UNDEFINED = "undefined"
# In many locales a spreadsheet starts a cell after each semicolon, even inside quotes.
FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+@-])|^(?=[\t\r])')

type Table = tuple[list[str], list[list[object]]]  # Column headings and rows.


def label_fields(keys: Sequence[str], row: Iterable[object]) -> dict[str, object]:
    """Pair the fields of `row` with `keys` by position, so that field names are not a format."""
    return dict(zip(keys, row, strict=True))


def format_csv(rows: Iterable[Mapping[str, object]], columns: Sequence[str] = ()) -> str:
    """Return `rows` as CSV text.

    `columns` defaults to the rows' keys, and None is an empty cell.
    """
    rows = list(rows)
    columns = columns or list(dict.fromkeys(name for row in rows for name in row))
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(format_csv_cell, columns))
    writer.writerows([format_csv_cell(row.get(name)) for name in columns] for row in rows)
    return buffer.getvalue()


def format_csv_cell(value: object) -> str:
    """Format `value`, inserting an apostrophe wherever a spreadsheet would start a formula."""
    if type(value) is int:  # Most cells are integers, and a test against an ABC is slow.
        return str(value)
    if type(value) is str:
        return escape_formulas(value)
    text = format_cell(value, ".10g")
    return text if isinstance(value, Real) else escape_formulas(text)


@lru_cache(maxsize=1024)
def escape_formulas(text: str) -> str:
    return FORMULA_START.sub("'", text)


def format_interval(low: float, high: float, float_format: str = ".2f") -> str:
    """Format the interval from `low` to `high`, which is undefined if they are NaN."""
    return UNDEFINED if math.isnan(low) else f"{low:{float_format}} to {high:{float_format}}"


def format_cell(value: object, float_format: str = ".2f") -> str:
    """Format `value` as text. A non-finite float is "undefined", and None is the empty string."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return format(float(value), float_format) if math.isfinite(value) else UNDEFINED
    return "" if value is None else str(value)


def format_text_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return `rows` aligned under `columns`. Floats have two decimals, and NaN is "undefined"."""
    lines = [list(map(format_cell, row)) for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in lines
    )
