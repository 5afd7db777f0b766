"""Conversion between (owner, attribute, value) triples, nested dicts and networkx graphs.

Working memory, semantic memory and episodic memory all use these formats. In a dict and in a
node's data, a multi-valued attribute maps to a list.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

lazy import networkx


class Link(NamedTuple):
    """The value of a triple that refers to the node `target`. Any other value is a leaf."""

    target: Hashable
    edge_data: Mapping[str, object] = frozendict()


type Triple = tuple[Hashable, Any, Any]


def ensure_sequence(value: Any) -> list[Any] | tuple[Any, ...]:
    """Return `value` if it is a list or tuple, otherwise a tuple that contains it."""
    return value if isinstance(value, list | tuple) else (value,)


def add_attribute_value(contents: dict[Any, Any], attribute: object, value: object) -> None:
    """Set `contents[attribute]` to `value`, collecting multiple values in a list."""
    if attribute not in contents:
        contents[attribute] = value
    elif isinstance(contents[attribute], list):
        contents[attribute].append(value)
    else:
        contents[attribute] = [contents[attribute], value]


def build_nested_dict(root: Hashable, triples: Iterable[Triple]) -> dict[Any, Any]:
    """Return the dict of node `root` in `triples`. All links to one node share one dict."""
    dicts_by_node: defaultdict[Hashable, dict[Any, Any]] = defaultdict(dict)
    for owner, attribute, value in triples:
        if isinstance(value, Link):
            value = dicts_by_node[value.target]
        add_attribute_value(dicts_by_node[owner], attribute, value)
    return dicts_by_node[root]


def build_graph(nodes: Iterable[Hashable], triples: Iterable[Triple]) -> networkx.MultiDiGraph[Any]:
    """Return a graph of `nodes`, followed by the other nodes of `triples`.

    A link becomes an edge keyed by its attribute. Any other value becomes node data.
    """
    graph: networkx.MultiDiGraph[Any] = networkx.MultiDiGraph()
    graph.add_nodes_from(nodes)
    data_by_node: defaultdict[Hashable, dict[Any, Any]] = defaultdict(dict)
    for owner, attribute, value in triples:
        if isinstance(value, Link):
            graph.add_edge(owner, value.target, attribute, attribute=attribute, **value.edge_data)
        else:
            add_attribute_value(data_by_node[owner], attribute, value)
    graph.add_nodes_from(data_by_node.items())
    return graph


def iter_graph_links(graph: networkx.Graph[Any], default_attribute: str) -> Iterator[Triple]:
    """Yield (source, attribute, target) for each edge of `graph`, in both directions if undirected.

    An edge without `attribute` data has `default_attribute`.
    """
    for source, target, attribute in graph.edges(data="attribute", default=default_attribute):
        yield source, attribute, target
        if not graph.is_directed():
            yield target, attribute, source
