"""CSV reader that tolerates the delimiters, titles and number formats of spreadsheet exports."""

import csv
import io
import math
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CogarchError

MAX_MEGABYTES = 20
HEADER_SEARCH_ROWS = 50  # Titles and notes may precede the header.
GROUPED_NUMBER = re.compile(
    r"[-+]?[1-9]\d{0,2}([., '\u00a0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?"
)
DECIMAL_NUMBER = re.compile(r"[-+]?\d*([.,])\d+")


class TraceError(CogarchError):
    """A trace is unreadable, malformed or has too little data."""


# Cached, because the first cells of every row are compared with the header.
@lru_cache(maxsize=1024)
def normalize_column_name(name: str) -> str:
    """Return `name` case-folded, without whitespace, underscores and hyphens."""
    return re.sub(r"[\s_-]+", "", normalize("NFKC", name)).casefold()


class CsvTable:
    """The non-empty rows below the header that contains `required_columns`."""

    def __init__(self, path: Path, required_columns: Sequence[str]) -> None:
        """Read `path` with the delimiter and header row that best match `required_columns`."""
        self.path = path
        text = read_text(path)
        expected_names = set(map(normalize_column_name, required_columns))
        try:
            candidates = [
                (len(expected_names & set(map(normalize_column_name, row))), -index, delimiter)
                for delimiter in ",;\t|"
                for index, row in enumerate(
                    islice(create_csv_reader(text, delimiter), HEADER_SEARCH_ROWS)
                )
            ]
            _, index, self.delimiter = max(
                candidates, key=lambda candidate: candidate[:2], default=(0, 0, ",")
            )
            reader = create_csv_reader(text, self.delimiter)
            self.header = list(map(normalize_column_name, next(islice(reader, -index, None), [])))
            first_column = next((index for index, name in enumerate(self.header) if name), 0)
            # These cells identify a repeated header row.
            header_prefix = slice(first_column, first_column + 2)
            self.rows = [
                (reader.line_num, row)
                for row in reader
                if "".join(row).strip()
                and list(map(normalize_column_name, row[header_prefix]))
                != self.header[header_prefix]
            ]
        except csv.Error as error:
            raise TraceError(f"{path} is not a CSV file: {error}.") from None
        if missing := [name for name in required_columns if name not in self]:
            other_names = [name for name in self.header if name not in expected_names]
            suggestion = format_suggestion(normalize_column_name(missing[0]), other_names)
            if len(missing) == len(required_columns) and not suggestion:
                suggestion = (
                    f" The header must be among the first {HEADER_SEARCH_ROWS} rows, with commas,"
                    " semicolons or tabs between its names."
                )
            plural = "s" * (len(missing) > 1)
            raise TraceError(f"{path} has no column{plural} {', '.join(missing)}.{suggestion}")
        if not self.rows:
            raise TraceError(f"{path} has no rows below its header.")
        for line, row in self.rows:
            if "".join(row[len(self.header) :]).strip():
                raise TraceError(
                    f"{path}:{line}: this row has {len(row)} cells, and the header has"
                    f" {len(self.header)}. Quote any cell that contains {self.delimiter!r}."
                )

    def __contains__(self, column: str) -> bool:
        return normalize_column_name(column) in self.header

    def get_text_column(self, column: str) -> list[str]:
        """Return the stripped cells of `column`. A missing cell is the empty string."""
        if self.header.count(normalize_column_name(column)) > 1:
            raise TraceError(f"{self.path} has two columns called {column}. Rename one.")
        column_index = self.header.index(normalize_column_name(column))
        return [
            row[column_index].strip() if column_index < len(row) else "" for _, row in self.rows
        ]

    def parse_numeric_column(self, column: str) -> list[float]:
        """Return the cells of `column` as numbers.

        Raise TraceError with the line of an invalid cell.
        """
        texts = self.get_text_column(column)
        values = {}
        for text in dict.fromkeys(texts):
            try:
                values[text] = self.parse_number(text)
            except ValueError as error:
                raise self.make_row_error(texts.index(text), f"{column} {error}") from None
        return [values[text] for text in texts]

    def make_row_error(self, row_index: int, message: str) -> TraceError:
        """Return a TraceError with the file and line of row `row_index`, and `message`."""
        return TraceError(f"{self.path}:{self.rows[row_index][0]}: {message}")

    @cached_property
    def decimal_separator(self) -> str | None:
        """The file's decimal separator, which disambiguates a cell such as 1,250; None if unknown.

        It is inferred from the unambiguous cells. If there are none, a comma delimiter implies ".".
        """
        cells = {cell.strip().lstrip("\u2212") for _, row in self.rows for cell in row}
        matches = (
            DECIMAL_NUMBER.fullmatch(cell) for cell in cells if not GROUPED_NUMBER.fullmatch(cell)
        )
        separators = {decimal_match[1] for decimal_match in matches if decimal_match}
        if not separators and self.delimiter == ",":
            return "."
        return separators.pop() if len(separators) == 1 else None

    def parse_number(self, text: str) -> float:
        """Parse `text`, which may have a thousands separator or a decimal comma.

        The message of the ValueError is a predicate, to follow the column's name.
        """
        normalized = text.replace("\u2212", "-")
        if grouped_match := GROUPED_NUMBER.fullmatch(normalized):
            separator = grouped_match[1]
            could_be_decimal = separator in ".," and sum(map(normalized.count, ".,")) == 1
            if could_be_decimal and not self.decimal_separator:
                raise ValueError(
                    f"is {text}, which could be thousands or a fraction. Save it without a"
                    " thousands separator, or with other than three decimals."
                )
            if not (could_be_decimal and separator == self.decimal_separator):
                normalized = normalized.replace(separator, "")
        try:
            value = float(normalized.replace(",", "."))
        except ValueError:
            value = math.nan
        if not abs(value) < 1e30:  # Trees are fitted in single precision.
            raise ValueError(f"is {repr(text) if text else 'empty'}, and must be a number.")
        if abs(value) >= 2**53 and normalized.lstrip("+-").isdecimal() and value != int(normalized):
            raise ValueError(
                f"is {text}, which a 64-bit float cannot represent exactly. Subtract an offset."
            )
        return int(value) if value.is_integer() else value


def create_csv_reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def read_text(path: Path) -> str:
    """Return the UTF-8 text of `path`. Raise TraceError if it is unreadable or too large."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 2**20:
            raise TraceError(f"{path} is larger than {MAX_MEGABYTES} MB. Use fewer episodes.")
        if not path.is_file():
            raise TraceError(f"{path} is not a regular file.")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise TraceError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise TraceError(f"{path} cannot be read: {error.strerror}.") from None
