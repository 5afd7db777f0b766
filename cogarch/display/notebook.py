"""The HTML representations of an agent and its objects in a notebook. Styles are inline."""

from collections import Counter
from collections.abc import Iterable, Sequence
from string.templatelib import Template

from cogarch.display.diagram import format_escaped_value
from cogarch.display.goal_stack import summarize_goal_stack
from cogarch.display.html import build_svg_image, build_table, render_html
from cogarch.display.memory import build_memory_diagram, select_elements
from cogarch.display.memory_reader import Drawable, DrawableObject, MemoryReader, open_memory_reader
from cogarch.display.rendering import encode_figure, render_diagram
from cogarch.errors import StaleError
from cogarch.kernel.base.values import Value

MAX_ELEMENTS = 50
MAX_RULES = 10
COUNTER_NAMES = ("decisions", "impasses", "firings", "elements", "rules", "chunks")
GOAL_HEADINGS = ("level", "state", "cause", "name", "selected", "proposed")
TABLE_ATTRIBUTES = t' class="tex2jax_ignore mathjax_ignore" style="margin:0 0 1em"'
CELL_ATTRIBUTES = t' style="text-align:left;padding:0.2em 0.6em"'


def render_agent_html(agent: Drawable) -> str:
    """Return HTML with the counters, goal stack, memory diagram and most fired rules of `agent`."""
    statistics, kernel = agent.runtime.get_statistics(), agent.runtime.kernel
    counters = [f"{getattr(statistics, name):,}" for name in COUNTER_NAMES]
    goals = [
        (goal.level, goal.state, goal.cause, goal.name, goal.selected, "; ".join(goal.proposed))
        for goal in summarize_goal_stack(agent)
    ]
    with agent.runtime.lock:
        firing_counts = Counter(
            {name: kernel.get_rule_info(name).firing_count for name in kernel.list_rule_names()}
        )
    most_fired = [
        (name, f"{count:,}") for name, count in firing_counts.most_common(MAX_RULES) if count
    ]
    sections = [
        build_notebook_table(COUNTER_NAMES, [counters], "Agent"),
        build_notebook_table(GOAL_HEADINGS, goals, "Goal stack"),
        build_memory_image(agent, "Working memory"),
    ]
    if most_fired:
        sections.append(build_notebook_table(("rule", "firings"), most_fired, "Most fired rules"))
    return render_html(t"<div>{sections}</div>")


def render_object_html(subject: DrawableObject) -> str:
    """Return HTML with a diagram and an element table of `subject`, or a notice if it is stale."""
    try:
        with open_memory_reader(subject) as reader:
            elements = reader.get_elements(subject.identifier)
            caption = reader.format_name(subject.identifier)
            rows = [
                (
                    f"^{format_full_value(reader, element.attribute)}",
                    format_full_value(reader, element.value) + " +" * element.acceptable,
                    element.timetag,
                )
                for element in select_elements(elements, MAX_ELEMENTS)
            ]
    except StaleError:
        return render_html(t"<p>{subject} is no longer in working memory.</p>")
    if len(elements) > len(rows):
        caption += f": {len(rows)} of {len(elements):,} elements"
    image = build_memory_image(subject, f"Substructure of {subject}")
    table = build_notebook_table(("attribute", "value", "timetag"), rows, caption)
    return render_html(t"<div>{image}{table}</div>")


def format_full_value(reader: MemoryReader, value: Value) -> str:
    """Format `value` for a table cell, without truncating strings."""
    return format_escaped_value(value) if isinstance(value, str) else reader.format_name(value)


def build_memory_image(subject: Drawable, alt_text: str) -> Template:
    """Return the memory diagram of `subject` as a block with the alternative text `alt_text`."""
    svg = encode_figure(render_diagram(build_memory_diagram(subject)), "svg")
    return t"<div>{build_svg_image(svg, alt_text)}</div>"


def build_notebook_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], caption: str
) -> Template:
    """Return a table of `rows` under `caption` and `headings`, without math typesetting."""
    return build_table(
        headings,
        ([wrap_dollar_signs(value) for value in row] for row in rows),
        [CELL_ATTRIBUTES] * len(headings),
        table_attributes=TABLE_ATTRIBUTES,
        caption=t"<caption{CELL_ATTRIBUTES}><b>{wrap_dollar_signs(caption)}</b></caption>",
    )


def wrap_dollar_signs(value: object) -> Template:
    """Return `value` as text, with each `$` in its own span.

    Notebooks typeset text between two `$` characters in one text node as mathematics.
    """
    first_part, *other_parts = str(value).split("$")
    return t"{first_part}{[t'<span>$</span>{part}' for part in other_parts]}"
