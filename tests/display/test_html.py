"""Tests of HTML generation from t-strings."""

from xml.etree import ElementTree

from cogarch.display.html import build_table, render_html

MARKUP = """<b title='a'>"&amp;</b>"""


def test_interpolated_text_is_escaped_in_attributes_lists_and_nested_templates():
    content = [MARKUP, t"<i>{MARKUP}</i>"]
    paragraph = ElementTree.fromstring(render_html(t'<p title="{MARKUP}">{content}</p>'))
    assert paragraph.get("title") == paragraph.text == paragraph.findtext("i") == MARKUP


def test_table_escapes_cells_and_applies_column_attributes():
    table = build_table([MARKUP, "count"], [[MARKUP, 3]], [t"", t' class="number"'])
    rows = ElementTree.fromstring(render_html(table)).iter("tr")
    assert [[(cell.tag, cell.text, cell.get("class")) for cell in row] for row in rows] == [
        [("th", MARKUP, None), ("th", "count", "number")],
        [("td", MARKUP, None), ("td", "3", "number")],
    ]
