"""The diagram model: nodes with rows of text, and edges between them. Lengths are in points."""

import unicodedata
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cogarch.kernel.base.values import Identifier, Value
from cogarch.language.printing import format_constant

FONT_SIZE = 9.0
# The font is monospaced, so text width is computed without measuring.
CHARACTER_WIDTH = 0.61 * FONT_SIZE
LINE_HEIGHT = 14.0
PADDING = 6.0
MAX_TEXT_LENGTH = 48

type NodeKind = Literal["state", "selected", "proposed", "object", "note"]


class Row(NamedTuple):
    """One line of a node: a label, its text, and the identifier that it links to, if any."""

    label: str
    text: str = ""
    target: Identifier | None = None


@dataclass(eq=False)
class DiagramNode:
    """A box with a title and rows of text, whose top left corner is at (`x`, `y`)."""

    title: str
    kind: NodeKind
    rows: list[Row] = field(default_factory=list)
    x: float = 0.0
    y: float = 0.0  # Increases downwards.
    min_width: float = 0.0

    @property
    def label_width(self) -> float:
        """The width of the label column, from the rows that have both a label and text."""
        return CHARACTER_WIDTH * max(
            (count_columns(row.label) + 1 for row in self.rows if row.text), default=0
        )

    @property
    def width(self) -> float:
        single_column_texts = [self.title, *(row.label for row in self.rows)]
        two_column_width = self.label_width + CHARACTER_WIDTH * max(
            (count_columns(row.text) for row in self.rows), default=0
        )
        return max(
            max(CHARACTER_WIDTH * max(map(count_columns, single_column_texts)), two_column_width)
            + 2 * PADDING,
            self.min_width,
        )

    @property
    def height(self) -> float:
        return LINE_HEIGHT * (len(self.rows) + 1) + 4 * bool(self.rows)

    def get_row_center(self, row_index: int) -> float:
        """Return the y coordinate of the center of the row at `row_index`."""
        return self.y + LINE_HEIGHT * (row_index + 1.5) + 2


class DiagramEdge(NamedTuple):
    """A cubic Bézier curve. Edges outside the spanning tree are drawn in a lighter color."""

    points: tuple[tuple[float, float], ...]
    is_tree_edge: bool


class Diagram(NamedTuple):
    """Positioned nodes and edges, ready for rendering."""

    nodes: list[DiagramNode]
    edges: list[DiagramEdge]


def count_columns(text: str) -> int:
    """Return the width of `text` in monospaced columns. East Asian wide characters count as two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def format_escaped_value(value: Value) -> str:
    """Format `value` in rule syntax, with unprintable characters escaped."""
    text = repr(value) if isinstance(value, Identifier) else format_constant(value)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def format_short_value(value: Value) -> str:
    """Format `value` in rule syntax, truncated to MAX_TEXT_LENGTH characters."""
    return truncate_text(
        format_escaped_value(value[: 2 * MAX_TEXT_LENGTH] if isinstance(value, str) else value)
    )


def truncate_text(text: str) -> str:
    """Limit `text` to MAX_TEXT_LENGTH characters, ending with an ellipsis if it is truncated."""
    return text if len(text) <= MAX_TEXT_LENGTH else text[: MAX_TEXT_LENGTH - 1] + "…"
