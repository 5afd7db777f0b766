"""Parsing of a GraphML document into one flat graph whose attributes are unconverted text.

networkx's reader drops nested graphs, merges parallel edges that share an id, and rejects mixed
edge directions and malformed values of attributes that a map does not use.
"""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import networkx

from cogarch.domains.urban import validation
from cogarch.domains.urban.maps import MAX_AREAS, MapError

# Maps a lowercase attribute name to its values, by key id.
type Attributes = Mapping[str, dict[str, str]]


class Document(NamedTuple):
    """The nodes and edges of all nested graphs, and the `attributes` of the top-level graph.

    In `graph`, nodes and edges have `attributes`. Nodes also have `geometry`, the attributes of
    yEd's bounding box or None, and `members`, the ids of the nodes in their nested graph.
    """

    graph: Any
    attributes: Attributes


class KeyTable:
    """The <key> declarations of the document `root`, by domain: graph, node or edge."""

    def __init__(self, root: Element) -> None:
        self.names: dict[tuple[str, str], str] = {}
        self.defaults: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for key in root.iterfind("{*}key"):
            key_id, key_domain = key.get("id", ""), key.get("for", "all")
            name = key.get("attr.name", key_id).strip().lower()
            default = key.findtext("{*}default", "").strip()
            for domain in "graph", "node", "edge":
                if key_domain in (domain, "all"):
                    self.names[domain, key_id] = name
                    if default:
                        self.defaults[domain].setdefault(name, {})[key_id] = default
                else:  # Some writers declare the wrong domain.
                    self.names.setdefault((domain, key_id), name)

    def read_attributes(self, element: Element, domain: str) -> Attributes:
        """Return the <data> of `element` over the defaults of `domain`."""
        attributes: dict[str, dict[str, str]] = {}
        for data in element.iterfind("{*}data"):
            key_id = data.get("key", "")
            name = self.names.get((domain, key_id))
            # An undeclared key is named by its id, but a generated id could denote any attribute.
            if name is None and re.fullmatch(r"d\d+", key_id):
                raise MapError(
                    f"The file cannot be read as GraphML: no <key> declares {key_id}. Add one."
                )
            values = attributes.setdefault(name or key_id.lower(), {})
            unique_id = f"{key_id} ({len(values) + 1})" if key_id in values else key_id
            values[unique_id] = (data.text or "").strip()
        return ChainMap(attributes, self.defaults[domain])


def parse_document(path: Path) -> Document:
    """Parse the GraphML file at `path`. Raises MapError unless it has one well-formed graph."""
    try:
        root = ElementTree.parse(path).getroot()
    except LookupError as error:
        raise MapError(f"The file cannot be read as GraphML: {error}") from None
    if len(top_graphs := root.findall("{*}graph")) != 1:
        raise MapError(f"A map must have one <graph> element, not {len(top_graphs)}.")
    [top_graph], keys = top_graphs, KeyTable(root)
    is_directed = top_graph.get("edgedefault") == "directed"
    graph: Any = networkx.MultiDiGraph() if is_directed else networkx.MultiGraph()
    for node in iter_elements(top_graph, "node"):
        if not (node_id := node.get("id")):
            raise MapError("A node has no id.")
        if node_id in graph:
            raise MapError(f"The id {node_id} is duplicated. Node ids must be unique.")
        graph.add_node(
            node_id,
            attributes=keys.read_attributes(node, "node"),
            geometry=find_geometry(node),
            members=[member.get("id") for member in node.iterfind("{*}graph/{*}node")],
        )
    if not 0 < len(graph) <= MAX_AREAS:
        raise MapError(f"A network must have from 1 to {MAX_AREAS:,} nodes, not {len(graph):,}.")
    for edge in iter_elements(top_graph, "edge", "hyperedge"):
        source, target = get_endpoints(edge)
        for endpoint in source, target:
            if endpoint not in graph:
                raise MapError(
                    f"The edge from {source} to {target} refers to the undefined node {endpoint}."
                )
        graph.add_edge(source, target, attributes=keys.read_attributes(edge, "edge"))
    graph_attributes = {
        **keys.read_attributes(root, "graph"),
        **keys.read_attributes(top_graph, "graph"),
    }
    return Document(graph, graph_attributes)


def iter_elements(parent: Element, *tags: str) -> Iterator[Element]:
    """Yield the elements with `tags` in `parent` and its nested graphs, but not within <data>."""
    for element in parent:
        tag = element.tag.rpartition("}")[2]
        if tag == "locator":
            raise MapError(
                "A <locator> refers to a nested graph in another file. Put its nodes and edges in"
                " this file."
            )
        if tag in tags:
            yield element
        if tag in ("graph", "node", "edge", "hyperedge"):
            yield from iter_elements(element, *tags)


def get_endpoints(edge: Element) -> list[str | None]:
    """Return the two node ids of `edge`, an <edge> or a <hyperedge>. A port denotes its node."""
    if not edge.tag.endswith("hyperedge"):
        return [edge.get("source"), edge.get("target")]
    endpoints = [endpoint.get("node") for endpoint in edge.iterfind("{*}endpoint")]
    if len(endpoints) != 2:
        raise MapError(
            f"A street has 2 endpoints, but a <hyperedge> has {endpoints!r:.80}. Replace it with a"
            " node and one edge to each endpoint."
        )
    return endpoints


def find_geometry(node: Element) -> dict[str, str] | None:
    """Return the attributes of yEd's bounding box for `node` with lowercase names, or None."""
    boxes = node.findall("{*}data//{*}Geometry") or node.findall("{*}data/{*}RectD")
    if not boxes:
        return None
    # A group has one box for its open state and one for its closed state.
    realizers = node.find("{*}data//{*}Realizers")
    is_second_active = realizers is not None and realizers.get("active") == "1"
    box = boxes[-1 if is_second_active else 0]
    return {name.lower(): value for name, value in box.attrib.items()}


def parse_number(text: str, label: str) -> float:
    """Return `text` as a finite float. `label` names it in error messages."""
    try:
        return validation.parse_metres(float(text), label)
    except ValueError:
        raise validation.make_value_error(label, "a number", text) from None


def read_number(attributes: Attributes, names: tuple[str, ...], element_label: str) -> float | None:
    """Return the first of `names` in `attributes`, or None. Errors include `element_label`.

    The declared type is ignored, because OSMnx declares numbers as strings.
    """
    for name in names:
        if name in attributes:
            label = f"The {name} of {element_label}"
            number, *other_numbers = (
                parse_number(text, label) for text in attributes[name].values()
            )
            if any(other_number != number for other_number in other_numbers):
                raise MapError(f"{label} has different values: {attributes[name]}. Keep one.")
            return number
    return None
