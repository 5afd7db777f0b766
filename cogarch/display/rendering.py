"""Renders a diagram with matplotlib, without a display or an external program."""

import warnings
from io import BytesIO

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Polygon, Rectangle
from matplotlib.path import Path

from cogarch.display.diagram import (
    FONT_SIZE,
    LINE_HEIGHT,
    PADDING,
    Diagram,
    DiagramEdge,
    DiagramNode,
    NodeKind,
)

MARGIN = 8.0
POINTS_PER_INCH = 72
TEXT_COLOR = "#1c2430"
LABEL_COLOR = "#566173"
EDGE_COLOR = "#7b8696"
NON_TREE_EDGE_COLOR = "#c3cad4"
# The background color and the text color.
TITLE_COLORS: frozendict[NodeKind, tuple[str, str]] = frozendict(
    {
        "state": ("#27527d", "white"),
        "selected": ("#a8480f", "white"),
        "proposed": ("#fbdfc4", TEXT_COLOR),
        "object": ("#e3e8ef", TEXT_COLOR),
    }
)
METADATA_WITHOUT_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def render_diagram(diagram: Diagram) -> Figure:
    """Return a figure of `diagram`, sized to its bounding box plus MARGIN."""
    edge_x_coordinates = [x for edge in diagram.edges for x, _ in edge.points]
    width = max([node.x + node.width for node in diagram.nodes] + edge_x_coordinates) + 2 * MARGIN
    height = max(node.y + node.height for node in diagram.nodes) + 2 * MARGIN
    figure = Figure((width / POINTS_PER_INCH, height / POINTS_PER_INCH), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-MARGIN, width - MARGIN), ylim=(height - MARGIN, -MARGIN))
    axes.set_axis_off()
    for edge in diagram.edges:
        draw_edge(axes, edge)
    for node in diagram.nodes:
        draw_node(axes, node)
    return figure


def draw_edge(axes: Axes, edge: DiagramEdge) -> None:
    """Draw the curve and the arrowhead of `edge` on `axes`."""
    color, z_order = (EDGE_COLOR, 2) if edge.is_tree_edge else (NON_TREE_EDGE_COLOR, 1)
    path = Path(edge.points, [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4])
    axes.add_artist(PathPatch(path, fill=False, edgecolor=color, linewidth=0.9, zorder=z_order))
    (control_x, _), (x, y) = edge.points[-2:]
    base_x = x - 5 if control_x < x else x + 5
    arrowhead = [(x, y), (base_x, y - 2.2), (base_x, y + 2.2)]
    axes.add_artist(Polygon(arrowhead, color=color, linewidth=0, zorder=z_order))


def draw_node(axes: Axes, node: DiagramNode) -> None:
    """Draw the box, title and rows of `node` on `axes`. A note has only its title."""
    left, title_y = node.x + PADDING, node.y + LINE_HEIGHT / 2
    if node.kind == "note":
        draw_text(axes, node.x, title_y, node.title, LABEL_COLOR)
        return
    background, title_color = TITLE_COLORS[node.kind]
    for height, fill in ((node.height, "white"), (LINE_HEIGHT, background)):
        box = Rectangle((node.x, node.y), node.width, height, facecolor=fill, zorder=3)
        box.set(edgecolor=EDGE_COLOR, linewidth=0.7)
        axes.add_artist(box)
    draw_text(axes, left, title_y, node.title, title_color, "bold")
    text_x = left + node.label_width
    for index, row in enumerate(node.rows):
        draw_text(axes, left, node.get_row_center(index), row.label, LABEL_COLOR)
        draw_text(axes, text_x, node.get_row_center(index), row.text, TEXT_COLOR)


def draw_text(
    axes: Axes, x: float, y: float, text: str, color: str, weight: str = "normal"
) -> None:
    """Draw `text` literally on `axes`, starting at `x` and vertically centered on `y`."""
    if not text:
        return
    axes.text(
        x,
        y + FONT_SIZE * 0.35,
        text,
        color=color,
        fontsize=FONT_SIZE,
        fontfamily=["DejaVu Sans Mono", "monospace"],
        fontweight=weight,
        parse_math=False,
        usetex=False,
        zorder=4,
    )


def encode_figure(figure: Figure, image_format: str) -> bytes:
    """Return `figure` as deterministic bytes in `image_format`. SVG keeps text as text elements."""
    stream = BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cogarch"}), warnings.catch_warnings():
        if image_format == "svg":  # The SVG viewer supplies its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(
            stream, format=image_format, dpi=144, metadata=METADATA_WITHOUT_DATE.get(image_format)
        )
    return stream.getvalue()
