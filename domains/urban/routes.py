"""Shortest routes on the full map, for validation and scoring. Agents have no access to them."""

from collections.abc import Set
from typing import NamedTuple

import networkx

from cogarch.domains.urban.maps import AreaId, AreaPair, Map, Point

NO_BARRICADES: frozenset[AreaPair] = frozenset()


class Route(NamedTuple):
    """A route's length in metres, and its areas in order."""

    length: float
    areas: list[AreaId]


def build_passable_graph(
    urban_map: Map, blocked: Set[AreaPair] = NO_BARRICADES
) -> networkx.Graph[AreaId]:
    """Return the graph of the areas of `urban_map`, without the gateways in `blocked`."""
    graph: networkx.Graph[AreaId] = networkx.Graph()
    graph.add_nodes_from(urban_map.areas)
    graph.add_edges_from(
        gateway.between
        for gateway in urban_map.gateways
        if frozenset(gateway.between) not in blocked
    )
    return graph


def compute_move_counts(
    urban_map: Map, start: AreaId, blocked: Set[AreaPair] = NO_BARRICADES
) -> dict[AreaId, int]:
    """Return the minimum move count from `start` to each reachable area, avoiding `blocked`."""
    return dict(
        networkx.single_source_shortest_path_length(build_passable_graph(urban_map, blocked), start)
    )


def find_shortest_route(
    urban_map: Map, start: AreaId, goal: AreaId, blocked: Set[AreaPair] = NO_BARRICADES
) -> Route:
    """Return the shortest route in metres from `start` to `goal`, avoiding `blocked`.

    The distance across an area depends on the entry point, so a search node is an (area, point)
    pair.
    """
    graph: networkx.DiGraph[tuple[AreaId, Point]] = networkx.DiGraph()
    origin = start, urban_map.areas[start].centre
    pending_nodes = [origin]
    while pending_nodes:
        node = area, position = pending_nodes.pop()
        for neighbour_id in urban_map.list_neighbours(area, blocked):
            length, arrival = urban_map.compute_move(area, position, neighbour_id)
            if (neighbour_id, arrival) not in graph:
                pending_nodes.append((neighbour_id, arrival))
            graph.add_edge(node, (neighbour_id, arrival), weight=length)
    goal_nodes = {node for node in graph if node[0] == goal}
    reversed_graph = graph.reverse(copy=False)
    length, nodes = networkx.multi_source_dijkstra(reversed_graph, goal_nodes, origin)
    return Route(length, [area for area, _ in reversed(nodes)])
