"""Builder of a study's self-contained HTML report. All text arguments are escaped."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from string.templatelib import Template
from typing import Any, NamedTuple
from urllib.parse import quote

lazy import matplotlib
lazy from matplotlib.figure import Figure

from cogarch.display.html import build_svg_image, build_table, render_html
from cogarch.experiments.runner.tables import format_cell

# The Okabe-Ito palette, which is distinguishable with color blindness.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
FIGURE_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # An agent's name may contain "$".
    "svg.fonttype": "none",  # The browser has glyphs that matplotlib's font lacks.
    "svg.hashsalt": "cogarch",  # Makes the SVG output deterministic.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={COLORS})",
    "legend.frameon": False,
}
CONTENT_SECURITY_POLICY = t"default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Link(NamedTuple):
    """A hyperlink to `path`, relative to the report.

    Accepted in paragraphs, lists and table cells.
    """

    text: str
    path: str


class Report:
    """An HTML document, built by appending headings, paragraphs, lists, tables and figures."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.blocks: list[Template] = []

    def add_heading(self, text: str) -> None:
        self.blocks.append(t"<h2>{text}</h2>\n")

    def add_paragraph(self, *fragments: str | Link) -> None:
        self.blocks.append(t"<p>{list(map(build_inline_content, fragments))}</p>\n")

    def add_bullet_list(self, items: Iterable[str | Link]) -> None:
        list_items = [t"<li>{build_inline_content(item)}</li>" for item in items]
        self.blocks.append(t"<ul>{list_items}</ul>\n")

    def add_table(
        self, columns: Sequence[str], rows: Iterable[Sequence[object]], caption: str = ""
    ) -> None:
        """Append a table of `rows` under `columns`.

        Floats have two decimals, and NaN is "undefined".
        """
        rows = list(rows)
        column_attributes = [
            t" class=number" if any(isinstance(row[index], Real) for row in rows) else t""
            for index in range(len(columns))
        ]
        cell_rows = [list(map(build_inline_content, row)) for row in rows]
        self.add_captioned_block(build_table(columns, cell_rows, column_attributes), caption)

    @contextmanager
    def add_figure(
        self, caption: str, size: tuple[float, float] = (7, 4), **subplot_options: Any
    ) -> Iterator[Any]:
        """Yield matplotlib axes, then append the figure as an embedded SVG image.

        `size` is in inches. `subplot_options` are passed to `Figure.subplots`.
        """
        image = io.BytesIO()
        with matplotlib.rc_context(FIGURE_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=size, layout="constrained")
            yield figure.subplots(**subplot_options)
            figure.savefig(image, format="svg", metadata={"Date": None})
        self.add_captioned_block(build_svg_image(image.getvalue(), caption), caption)

    def add_captioned_block(self, content: Template, caption: str) -> None:
        self.blocks.append(t"<figure>{content}<figcaption>{caption}</figcaption></figure>\n")

    def render_body(self) -> str:
        """Return the content as an HTML fragment, for display in a notebook."""
        return render_html(t"<h1>{self.title}</h1>\n{self.blocks}")

    _repr_html_ = render_body

    def render_document(self) -> str:
        """Return the complete HTML document with its style sheet inlined."""
        style_sheet = Template(Path(__file__).with_suffix(".css").read_text("utf-8"))
        head = render_html(
            t'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
            t'<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            t'<meta http-equiv="Content-Security-Policy" content="{CONTENT_SECURITY_POLICY}">\n'
            t"<title>{self.title}</title>\n<style>\n{style_sheet}</style>\n"
        )
        return f"{head}{self.render_body()}</html>\n"


def build_inline_content(value: object) -> Template:
    """Return an anchor if `value` is a Link, and otherwise `value` formatted as text."""
    if isinstance(value, Link):
        return t'<a href="{quote(value.path.lstrip("/"))}">{value.text}</a>'
    return t"{format_cell(value)}"
