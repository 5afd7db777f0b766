"""Source text: the mapping from offsets to locations, and the collected errors and warnings."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from cogarch.errors import LoadError, Problem, SourceLocation


class ParseError(Exception):
    """Aborts parsing of the current rule or command."""

    def __init__(self, location: SourceLocation, message: str) -> None:
        self.location = location
        self.message = message


class SourceSpan(NamedTuple):
    """The range `start` to `end` of `text`. `get_location` maps an offset to its location."""

    text: str
    start: int
    end: int
    get_location: Callable[[int], SourceLocation]

    def join_fragments(self, fragments: Sequence[tuple[str, int]]) -> SourceSpan:
        """Return a span that concatenates `fragments` and preserves their source locations.

        Each fragment is a pair of its text and its original offset.
        """
        start_offsets = [0, *accumulate(len(text) for text, _ in fragments)]

        def get_location(offset: int) -> SourceLocation:
            index = min(bisect_right(start_offsets, offset), len(fragments)) - 1
            return self.get_location(fragments[index][1] + offset - start_offsets[index])

        return SourceSpan(
            "".join(text for text, _ in fragments), 0, start_offsets[-1], get_location
        )


class UnboundVariable(NamedTuple):
    """The variable that an "unbound" error or an "unconnected" warning refers to."""

    kind: str  # Either "unbound" or "unconnected".
    name: str


class Source:
    """The `text` of one `file`, with the errors (`problems`) and `warnings` found in it."""

    def __init__(self, text: str, file: str) -> None:
        self.text = text
        self.file = file
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.unbound_variables: dict[Problem, UnboundVariable] = {}
        self._line_cache: dict[int, str] = {}
        # The start offset of each line, followed by a sentinel past the end of the text.
        self._line_offsets = array("q", [0])
        self._line_offsets.extend(map(re.Match.end, re.finditer("\n", text)))
        self._line_offsets.append(len(text) + 1)

    def get_location(self, offset: int) -> SourceLocation:
        """Return the line and column of `offset`."""
        line = bisect_right(self._line_offsets, offset)
        return SourceLocation(self.file, line, offset - self._line_offsets[line - 1] + 1)

    def find_text(
        self, substring: str, location: SourceLocation | None, *, backward: bool = False
    ) -> SourceLocation | None:
        """Return the location of `substring` within 1,000 characters after `location`.

        Search before `location` if `backward` is true. Return `location` if there is no match.
        """
        if location is None or location.line >= len(self._line_offsets):
            return location
        offset, max_distance = self._line_offsets[location.line - 1] + location.column - 1, 1000
        if backward:
            match_offset = self.text.rfind(substring, max(offset - max_distance, 0), offset)
        else:
            match_offset = self.text.find(substring, offset, offset + max_distance)
        return location if match_offset < 0 else self.get_location(match_offset)

    def create_span(self, start: int = 0, end: int | None = None) -> SourceSpan:
        """Return the span from offset `start` to offset `end`, by default the whole text."""
        return SourceSpan(
            self.text, start, len(self.text) if end is None else end, self.get_location
        )

    def create_problem(self, location: SourceLocation | None, message: str) -> Problem:
        """Return a Problem with `message` at `location`, without recording it."""
        location = location or SourceLocation(self.file, 1, 1)
        has_source_line = location.file == self.file and 0 < location.line < len(self._line_offsets)
        return Problem(
            location, message, self._get_line_text(location.line) if has_source_line else ""
        )

    def _get_line_text(self, line_number: int) -> str:
        """Return the text of line `line_number`.

        The cache lets all problems on a line share one copy: a generated file may be a single line.
        """
        if line_number not in self._line_cache:
            start, end = self._line_offsets[line_number - 1 : line_number + 1]
            self._line_cache[line_number] = self.text[start : end - 1].rstrip("\r")
        return self._line_cache[line_number]

    def add_error(
        self, location: SourceLocation | None, message: str, unbound_name: str | None = None
    ) -> None:
        """Record the error `message` at `location`, about the variable `unbound_name`, if any."""
        self.problems.append(self.create_problem(location, message))
        if unbound_name is not None:
            self.unbound_variables[self.problems[-1]] = UnboundVariable("unbound", unbound_name)

    def add_warning(
        self, location: SourceLocation | None, message: str, unconnected_name: str | None = None
    ) -> None:
        """Record the warning `message` at `location`, about `unconnected_name`, if any."""
        self.warnings.append(self.create_problem(location, message))
        if unconnected_name is not None:
            self.unbound_variables[self.warnings[-1]] = UnboundVariable(
                "unconnected", unconnected_name
            )

    def raise_errors(self) -> None:
        """Raise LoadError if any error was recorded."""
        if self.problems:
            raise LoadError(self.problems)
