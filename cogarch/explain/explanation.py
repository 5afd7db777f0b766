"""The base class of explanations, and the suspects that they report."""

from collections.abc import Iterator
from typing import NamedTuple

from cogarch.errors import SourceLocation


class Explanation:
    """Base class of explanation results. Its repr is the report text."""

    def iter_lines(self) -> Iterator[str]:
        """Yield the lines of the report text."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(self.iter_lines())


class Suspect(NamedTuple):
    """A condition or action that may be the cause of a failure."""

    place: SourceLocation
    rule: str
    reason: str

    def __str__(self) -> str:
        return format_with_location(self.place, f"{self.rule}: {self.reason}")


def format_with_location(location: SourceLocation | None, text: str) -> str:
    """Prefix `text` with `location`, unless it is not in a file (a learned or interactive rule)."""
    return f"{location}: {text}" if location and not location.file.startswith("<") else text
