"""Summarizes and lays out the goal stack: each state with its impasse and operators."""

from typing import NamedTuple

from cogarch.display.diagram import (
    LINE_HEIGHT,
    MAX_TEXT_LENGTH,
    Diagram,
    DiagramEdge,
    DiagramNode,
    Row,
    format_short_value,
    truncate_text,
)
from cogarch.display.memory_reader import Drawable, MemoryReader, open_memory_reader
from cogarch.kernel.base.values import Identifier, Value

MAX_CANDIDATES = 8
TOP_STATE_COUNT, BOTTOM_STATE_COUNT = 6, 2
INDENT = 28.0
NODE_GAP = 12.0


class GoalSummary(NamedTuple):
    """Display text for one state: the impasse that created it, its name and its operators."""

    level: int
    state: Identifier
    cause: str
    name: str
    selected: str
    proposed: list[str]


def summarize_goal_stack(agent: Drawable) -> list[GoalSummary]:
    """Return summaries of the states of `agent`, omitting the middle of a deep stack.

    An agent at `soar max-goal-depth` has about a hundred nearly identical states.
    """
    with open_memory_reader(agent) as reader:
        levels = list(enumerate(reader.states, 1))
        if len(levels) > TOP_STATE_COUNT + BOTTOM_STATE_COUNT + 1:
            del levels[TOP_STATE_COUNT:-BOTTOM_STATE_COUNT]
        return [summarize_goal(reader, level, state) for level, state in levels]


def summarize_goal(reader: MemoryReader, level: int, state: Identifier) -> GoalSummary:
    """Return the summary of `state` at `level`, with at most MAX_CANDIDATES proposed operators."""
    operators = [
        element for element in reader.get_elements(state) if element.attribute == "operator"
    ]
    selected = [element.value for element in operators if not element.acceptable]
    candidates = [element.value for element in operators if element.value not in selected]
    proposed = [format_operator(reader, operator) for operator in candidates[:MAX_CANDIDATES]]
    if len(candidates) > MAX_CANDIDATES:
        proposed.append(f"and {len(candidates) - MAX_CANDIDATES:,} more")
    cause = (reader.kernel.find_values(state, name)[0] for name in ("attribute", "impasse"))
    names = reader.kernel.find_values(state, "name")[:MAX_TEXT_LENGTH]
    return GoalSummary(
        level,
        state,
        " ".join(map(str, cause)) if level > 1 else "top state",
        truncate_text(", ".join(map(format_short_value, names))),
        "".join(format_operator(reader, operator) for operator in selected),
        proposed,
    )


def format_operator(reader: MemoryReader, operator: Value) -> str:
    """Format `operator` with its name and attributes, such as `O3 move ^to T1`."""
    if not isinstance(operator, Identifier):
        return format_short_value(operator)
    elements = reader.get_elements(operator)
    names = [
        format_short_value(element.value) for element in elements if element.attribute == "name"
    ]
    augmentations = [
        f"^{format_short_value(element.attribute)} {reader.format_name(element.value)}"
        for element in elements
        if element.attribute != "name"
    ]
    return truncate_text(" ".join([reader.format_name(operator), *names, *sorted(augmentations)]))


def build_goal_stack_diagram(agent: Drawable) -> Diagram:
    """Lay out the goal stack of `agent`, with each substate indented below its superstate."""
    nodes: list[DiagramNode] = []
    level = 0
    for goal in summarize_goal_stack(agent):
        if goal.level > level + 1:
            nodes.append(DiagramNode(f"{goal.level - level - 1} more substates", "object"))
        level = goal.level
        rows = [Row("name", goal.name), Row("selected", goal.selected)]
        rows += (Row("" if index else "proposed", text) for index, text in enumerate(goal.proposed))
        nodes.append(
            DiagramNode(f"{goal.state}  {goal.cause}", "state", [row for row in rows if row.text])
        )
    edges = []
    for parent, node in zip(nodes, nodes[1:], strict=False):
        node.x, node.y = parent.x + INDENT, parent.y + parent.height + NODE_GAP
        x, y = parent.x + INDENT / 3, node.y + LINE_HEIGHT / 2
        edges.append(
            DiagramEdge(((x, parent.y + parent.height), (x, y), (x, y), (node.x, y)), True)
        )
    return Diagram(nodes, edges)
