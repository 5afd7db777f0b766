"""Lays out working memory as a left-to-right spanning tree, with lighter edges for other links."""

from collections import Counter, deque
from itertools import accumulate
from math import inf

from cogarch.display.diagram import (
    LINE_HEIGHT,
    Diagram,
    DiagramEdge,
    DiagramNode,
    NodeKind,
    Row,
    format_short_value,
)
from cogarch.display.memory_reader import Drawable, DrawableObject, MemoryReader, open_memory_reader
from cogarch.kernel.base.values import Element, Identifier

MAX_NODES = 60
MAX_ROWS = 24
MAX_STATES = 6
COLUMN_GAP = 64.0
NODE_GAP = 10.0


def build_memory_diagram(subject: Drawable, depth: int | None = None) -> Diagram:
    """Lay out the memory of `subject`, an agent or an object, in at most `depth` columns."""
    with open_memory_reader(subject) as reader:
        roots = [subject.identifier] if isinstance(subject, DrawableObject) else reader.states
        layout = _TreeLayout(reader)
        layout.add_nodes(roots[:MAX_STATES], depth)
    bottom = layout.assign_positions()
    nodes = list(layout.nodes.values())
    omitted_object_count = len(layout.omitted - layout.nodes.keys())
    omitted_state_count = len(roots[MAX_STATES:])
    for count, description in (
        (omitted_state_count, "deeper states"),
        (omitted_object_count, "objects marked …"),
    ):
        if count:
            nodes.append(DiagramNode(f"Not drawn: {description} ({count})", "note", y=bottom))
            bottom += LINE_HEIGHT
    return Diagram(nodes, layout.build_edges())


class _TreeLayout:
    """A breadth-first spanning tree of working memory, with one diagram node per object."""

    def __init__(self, reader: MemoryReader) -> None:
        self.get_elements, self.format_name = reader.get_elements, reader.format_name
        self.states = set(reader.states)
        self.kinds: dict[Identifier, NodeKind] = dict.fromkeys(reader.states, "state")
        self.nodes: dict[Identifier, DiagramNode] = {}
        self.columns: dict[Identifier, int] = {}
        # Parent identifier and the index of its row that links to the child.
        self.parents: dict[Identifier, tuple[Identifier, int]] = {}
        self.omitted: set[Identifier] = set()
        for state in reader.states:
            for _, attribute, value, acceptable, _ in self.get_elements(state):
                if attribute == "operator" and isinstance(value, Identifier):
                    if not acceptable or value not in self.kinds:
                        self.kinds[value] = "proposed" if acceptable else "selected"

    def add_nodes(self, roots: list[Identifier], depth: int | None) -> None:
        """Add up to MAX_NODES objects reachable from `roots`, in at most `depth` columns.

        The traversal is breadth-first, so the omitted objects are those farthest from `roots`.
        """
        self.columns = dict.fromkeys(roots, 0)
        pending = deque(roots)
        while pending:
            owner = pending.popleft()
            node = self.nodes[owner] = DiagramNode(
                self.format_name(owner), self.kinds.get(owner, "object")
            )
            elements = self.get_elements(owner)
            if owner in self.states:
                elements = [element for element in elements if not self.is_unused_link(element)]
            for _, attribute, value, acceptable, _ in select_elements(elements):
                text = self.format_name(value) + " +" * acceptable
                target = value if isinstance(value, Identifier) else None
                if target and target not in self.columns and self.get_elements(target):
                    column = self.columns[owner] + 1
                    if len(self.columns) < MAX_NODES and column != depth:
                        self.columns[target] = column
                        self.parents[target] = owner, len(node.rows)
                        pending.append(target)
                    else:
                        self.omitted.add(target)
                        text += " …"
                node.rows.append(Row(f"^{format_short_value(attribute)}", text, target))
            if len(elements) > MAX_ROWS:
                node.rows.append(Row(f"and {len(elements) - MAX_ROWS:,} more"))

    def is_unused_link(self, element: Element) -> bool:
        """Return whether `element` is a state's empty ^reward-link, ^smem or ^epmem link."""
        _, attribute, link, _, _ = element
        if not isinstance(link, Identifier):
            return False
        if attribute == "reward-link":
            return not self.get_elements(link)
        if attribute not in ("smem", "epmem"):
            return False
        children = (wme.value for wme in self.get_elements(link))
        return not any(
            self.get_elements(child) for child in children if isinstance(child, Identifier)
        )

    def assign_positions(self) -> float:
        """Position each node at its parent's y or the next free y in its column.

        Return the bottom y.
        """
        widths: dict[int, float] = {}
        for owner, column in self.columns.items():
            widths[column] = max(widths.get(column, 0), self.nodes[owner].width + COLUMN_GAP)
        column_x = [0.0, *accumulate(widths.values())]
        next_free_y = [0.0] * len(widths)
        for owner, node in self.nodes.items():
            column, preferred_y = self.columns[owner], 0.0
            if owner in self.parents:
                parent, _ = self.parents[owner]
                preferred_y = self.nodes[parent].y
            node.x, node.y = column_x[column], max(preferred_y, next_free_y[column])
            # Equal widths keep edges in the gaps between columns.
            node.min_width = widths[column] - COLUMN_GAP
            next_free_y[column] = node.y + node.height + NODE_GAP
        return max(next_free_y)

    def build_edges(self) -> list[DiagramEdge]:
        """Return an edge for each row whose target has a node."""
        edges = []
        for owner, node in self.nodes.items():
            for index, row in enumerate(node.rows):
                if row.target in self.nodes:
                    is_tree_edge = self.parents.get(row.target) == (owner, index)
                    points = compute_control_points(node, index, self.nodes[row.target])
                    edges.append(DiagramEdge(points, is_tree_edge))
        return edges


def compute_control_points(
    node: DiagramNode, row_index: int, target: DiagramNode
) -> tuple[tuple[float, float], ...]:
    """Return the Bézier points from row `row_index` of `node` to the title of `target`."""
    start_y, end_y = node.get_row_center(row_index), target.y + LINE_HEIGHT / 2
    bend = COLUMN_GAP * 0.6
    start_x, start_bend = (node.x, -bend) if target.x < node.x else (node.x + node.width, bend)
    end_x, end_bend = (target.x, -bend) if target.x > node.x else (target.x + target.width, bend)
    # Within one column, the curvature grows with the vertical distance.
    if target.x == node.x:
        start_bend = end_bend = min(10 + abs(end_y - start_y) / 10, bend * 1.5)
    return (
        (start_x, start_y),
        (start_x + start_bend, start_y),
        (end_x + end_bend, end_y),
        (end_x, end_y),
    )


def select_elements(elements: list[Element], max_count: int = MAX_ROWS) -> list[Element]:
    """Return at most `max_count` of `elements`, sorted by attribute with ^name first.

    Selection is round-robin over attributes, so the last values of the largest attributes are
    omitted.
    """
    attribute_counts: Counter[object] = Counter()

    def count_occurrence(element: Element) -> int:
        attribute_counts[element.attribute] += 1
        return attribute_counts[element.attribute]

    selected = sorted(elements, key=count_occurrence)[:max_count]
    selected.sort(key=lambda wme: (wme.acceptable, wme.timetag))
    return sorted(selected, key=lambda wme: (wme.attribute != "name", get_attribute_sort_key(wme)))


def get_attribute_sort_key(element: Element) -> tuple[float, str]:
    """Return a sort key for `element` that orders numeric attributes before all others."""
    attribute = element.attribute
    return (attribute, "") if isinstance(attribute, int | float) else (inf, str(attribute))
