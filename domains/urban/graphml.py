"""Import of GraphML street or room networks, whose nodes become junctions."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import networkx

from cogarch.domains.urban import validation
from cogarch.domains.urban.graphml_document import (
    Document,
    parse_document,
    parse_number,
    read_number,
)
from cogarch.domains.urban.maps import Area, AreaId, Gateway, Map, MapError, Point
from cogarch.domains.urban.projection import convert_to_metres, project_to_metres

DEFAULT_EDGE_LENGTH = 10.0  # Used if the network has neither lengths nor positions.
# In metres. Coordinates in degrees that are misread as metres fall below it.
MIN_LONGEST_EDGE = 0.1
# If every edge exceeds its straight-line distance by this factor, positions are not in metres.
MAX_DETOUR_FACTOR = 10
DEFAULT_WEIGHT = 1.0  # Gephi writes it on every edge that has no other weight.
GEPHI_WEIGHT_KEY = "weight"  # The key's id. networkx and yEd generate ids such as d0.
METRIC_NAMES = ("x",), ("y",)
DEGREE_NAMES = ("lon", "lng", "longitude"), ("lat", "latitude")
MAX_SPRING_LAYOUT_NODES = 499  # For larger graphs, the networkx spring layout requires SciPy.

type Edge = tuple[str, str]


def read_graphml(path: Path) -> Map:
    """Read the GraphML file at `path` as a Map, with positions and lengths in metres."""
    document = parse_document(path)
    graph, positions = document.graph, read_positions(document)
    lengths = read_edge_lengths(graph, positions)
    if positions and 0 < max(lengths.values(), default=0) < MIN_LONGEST_EDGE:
        raise MapError(
            f"Every edge is shorter than {MIN_LONGEST_EDGE} m. If x and y are degrees, name them"
            " lon and lat, or set the graph's crs to epsg:4326. Otherwise give lengths in metres."
        )
    positions = scale_positions(positions or compute_layout(graph), lengths, bool(positions))
    area_ids = {node: parse_node_id(node) for node in graph}
    return Map(
        (Area(area_ids[node], (positions[node],)) for node in graph),
        (
            make_street_gateway(
                (area_ids[source], area_ids[target]), positions[source], positions[target], length
            )
            for (source, target), length in lengths.items()
        ),
    )


def parse_node_id(node: str) -> AreaId:
    """Return `node` as an int if it is a canonical non-negative integer of up to 19 digits."""
    return int(node) if re.fullmatch(r"0|[1-9][0-9]{0,18}", node) else node


def read_positions(document: Document) -> dict[str, Point]:
    """Return the node positions of `document` in metres, or an empty dict if it has none."""
    graph = document.graph
    crs = next(iter(document.attributes.get("crs", {}).values()), "")
    if crs in ("", "None"):
        # Beside a complete set of degrees, x and y without a CRS may be only a drawing's layout.
        with suppress(MapError):
            if degrees := read_coordinates(graph, *DEGREE_NAMES):
                return project_to_metres(degrees)
        if positions := read_coordinates(graph, *METRIC_NAMES):
            return positions
    elif positions := read_coordinates(graph, *METRIC_NAMES):
        return convert_to_metres(positions, crs)
    if degrees := read_coordinates(graph, *DEGREE_NAMES):
        return project_to_metres(degrees)
    return collect_positions(graph, read_geometry_centre, "yEd geometry")


def read_coordinates(
    graph: Any, x_names: tuple[str, ...], y_names: tuple[str, ...]
) -> dict[str, Point]:
    """Return the attributes `x_names` and `y_names` of each node of `graph`, or an empty dict."""

    def read_point(data: Any, label: str) -> Point | None:
        attributes = data["attributes"]
        if not all(any(name in attributes for name in names) for names in (x_names, y_names)):
            return None
        x, y = (read_number(attributes, names, label) for names in (x_names, y_names))
        return None if x is None or y is None else (x, y)

    return collect_positions(graph, read_point, f"{x_names[0]} and {y_names[0]}")


def read_geometry_centre(data: Any, label: str) -> Point | None:
    """Return the centre of yEd's bounding box in the node `data`, with the y axis upward."""
    if (geometry := data["geometry"]) is None or not geometry.keys() >= {"x", "y"}:
        return None
    left, top, width, height = (
        parse_number(geometry.get(name, "0"), f"The {name} of {label}")
        for name in ("x", "y", "width", "height")
    )
    return left + width / 2, 0 - top - height / 2


def collect_positions(
    graph: Any, read_point: Callable[[Any, str], Point | None], description: str
) -> dict[str, Point]:
    """Return `read_point(data, label)` for each node of `graph`, or an empty dict if all are None.

    A group defaults to the mean of its members. `description` names a position in error messages.
    """
    positions = {
        node: point
        for node, data in graph.nodes(data=True)
        if (point := read_point(data, f"node {node}"))
    }
    if not positions:
        return {}
    # Members follow their group, so the reverse order visits them first.
    for node, members in reversed(list(graph.nodes(data="members"))):
        if node not in positions and members and all(member in positions for member in members):
            xs, ys = zip(*(positions[member] for member in members), strict=True)
            positions[node] = fmean(xs), fmean(ys)
    for node, members in graph.nodes(data="members"):
        if node not in positions and not members:
            raise MapError(
                f"Node {node} has no {description}. Either all nodes or none must have a position."
            )
    return {node: positions[node] for node in graph}


def read_edge_lengths(graph: Any, positions: dict[str, Point]) -> dict[Edge, float]:
    """Return the length of each edge of `graph`, by default the distance between its `positions`.

    Edges are undirected, the shortest of parallel edges is used, and self-loops are dropped.
    """
    edges = [
        (source, target, attributes, f"the edge from {source} to {target}")
        for source, target, attributes in graph.edges(data="attributes")
        if source != target
    ]
    weights = {
        (read_number(attributes, ("weight",), label), GEPHI_WEIGHT_KEY in attributes["weight"])
        for _, _, attributes, label in edges
        if "weight" in attributes and "length" not in attributes
    }
    # Gephi also sums the default weights of the parallel edges that it merges.
    has_default_weights = bool(positions) and (
        (DEFAULT_WEIGHT, True) in weights or weights == {(DEFAULT_WEIGHT, False)}
    )
    lengths: dict[Edge, float] = {}
    for source, target, attributes, element_label in edges:
        distance = (
            math.dist(positions[source], positions[target]) if positions else DEFAULT_EDGE_LENGTH
        )
        length = read_number(attributes, ("length", "weight"), element_label)
        if length is None:
            length = distance
        elif has_default_weights and "length" not in attributes:
            length = distance if length == DEFAULT_WEIGHT else max(length, distance)
        if length < 0:
            raise validation.make_value_error(f"The length of {element_label}", "0 or more", length)
        edge = min(source, target), max(source, target)
        lengths[edge] = min(length, lengths.get(edge, math.inf))
    return lengths


def compute_layout(graph: Any) -> dict[str, Point]:
    """Return deterministic node positions for `graph`: a spring layout, or a spiral if large."""
    simple_graph: networkx.Graph[str] = networkx.Graph(graph)
    if len(simple_graph) <= MAX_SPRING_LAYOUT_NODES:
        layout = networkx.spring_layout(simple_graph, weight=None, iterations=200, seed=0)
    else:
        layout = networkx.spiral_layout(simple_graph, equidistant=True)
    return {node: (float(x), float(y)) for node, (x, y) in layout.items()}


def scale_positions(
    positions: dict[str, Point], lengths: dict[Edge, float], is_from_file: bool
) -> dict[str, Point]:
    """Scale `positions` so that no straight-line distance exceeds the edge's entry in `lengths`.

    The agents' search heuristic requires this. If `is_from_file` is true, plausible positions are
    returned unchanged.
    """
    distances = {edge: math.dist(positions[edge[0]], positions[edge[1]]) for edge in lengths}
    scales = [
        lengths[edge] / distance
        for edge, distance in distances.items()
        if distance and lengths[edge]
    ]
    scale = min(scales, default=1.0)
    if is_from_file and 1 < scale < MAX_DETOUR_FACTOR:
        return positions
    return {node: (x * scale, y * scale) for node, (x, y) in positions.items()}


def make_street_gateway(
    between: tuple[AreaId, AreaId], start: Point, end: Point, length: float
) -> Gateway:
    """Return a gateway midway from `start` to `end`. A `length` of 0 means the straight line."""
    midpoint = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
    return Gateway(between, midpoint, length or math.dist(start, end))
