"""HTML generation from t-strings, for notebooks and study reports.

The literal parts of a template are markup. `render_html` escapes everything that is interpolated,
so fragments stay templates until the complete document is rendered.
"""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from string.templatelib import Template


def render_html(content: object) -> str:
    """Return `content` as HTML.

    A Template is markup, and a list is concatenated. Any other value is escaped as text.
    Conversions and format specifications in a template are not applied.
    """
    if isinstance(content, Template):
        return "".join(
            part if isinstance(part, str) else render_html(part.value) for part in content
        )
    if isinstance(content, list):
        return "".join(map(render_html, content))
    return escape(str(content))


def build_table(
    headings: Sequence[object],
    rows: Iterable[Sequence[object]],
    column_attributes: Sequence[Template],
    *,
    table_attributes: Template = t"",
    caption: Template = t"",
) -> Template:
    """Return a table of `rows` under `headings`, with the optional element `caption`.

    `column_attributes` has the attributes of each column's cells. These and `table_attributes`
    start with a space unless they are empty.
    """

    def build_row(tag: Template, values: Sequence[object]) -> Template:
        cells = [
            t"<{tag}{attributes}>{value}</{tag}>"
            for value, attributes in zip(values, column_attributes, strict=True)
        ]
        return t"<tr>{cells}</tr>\n"

    head, body = build_row(t"th", headings), [build_row(t"td", row) for row in rows]
    return t"<table{table_attributes}>{caption}<thead>{head}</thead><tbody>{body}</tbody></table>"


def build_svg_image(svg: bytes, alt_text: str) -> Template:
    """Return an image that embeds the document `svg`, with the alternative text `alt_text`."""
    data_url = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return t'<img alt="{alt_text}" style="max-width:100%" src="{data_url}">'
