"""Formatting of an episode in the layouts of Soar's `epmem --print` and `epmem --viz`."""

from collections.abc import Sequence

from cogarch.language.model import Constant
from cogarch.language.printing import format_constant
from cogarch.memories.episodic.store import NO_NODE, ROOT_NODE, Edge


def build_node_names(
    episode: Sequence[Edge], prefix: str = "<id", suffix: str = ">"
) -> dict[int, str]:
    """Name each node of `episode`: @N if linked to concept N, else `prefix` + ID + `suffix`."""
    nodes = sorted({ROOT_NODE, *(child for *_, child in episode if child != NO_NODE)})
    names = {node: f"{prefix}{node}{suffix}" for node in nodes}
    return names | {node: f"@{value}" for node, attribute, value, _ in episode if attribute is None}


def format_episode(episode: Sequence[Edge]) -> str:
    """Format `episode` with one line per object."""
    names = build_node_names(episode)
    slots: dict[int, dict[str, list[str]]] = {}
    for node, attribute, value, child in episode:
        if attribute is not None:
            value_text = format_constant(value) if child == NO_NODE else names[child]
            slots.setdefault(node, {}).setdefault(format_constant(attribute), []).append(value_text)
    return "\n".join(
        f"({names[node]}"
        + "".join(f" ^{attribute} {' '.join(values)}" for attribute, values in sorted(slot.items()))
        + ")"
        for node, slot in sorted(slots.items())
    )


def format_episode_graphviz(episode: Sequence[Edge]) -> str:
    """Format `episode` in Graphviz's DOT language."""
    lines = ["digraph epmem {"]
    for node, name in build_node_names(episode, "ID_", "").items():
        shape = "doublecircle" if name.startswith("@") else "circle"
        lines.append(f"ID_{node} [ shape = {shape}, label={quote_dot_label(name)} ];")
    for edge_index, (node, attribute, value, child) in enumerate(episode):
        if attribute is None:
            continue
        if child == NO_NODE:
            lines.append(f"C_{edge_index} [ shape = plaintext, label={quote_dot_label(value)} ];")
        target = f"C_{edge_index}" if child == NO_NODE else f"ID_{child}"
        lines.append(f"ID_{node} -> {target} [ label={quote_dot_label(attribute)} ];")
    return "\n".join([*lines, "}"])


def quote_dot_label(constant: Constant) -> str:
    """Return `constant` as an escaped, double-quoted DOT string."""
    text = str(constant).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + text.replace("\n", "\\n") + '"'
