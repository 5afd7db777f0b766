"""The map model: convex areas connected by gateways."""

import math
import re
from collections.abc import Iterable, Set
from typing import NamedTuple
from unicodedata import normalize

from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CogarchError

type AreaId = int | str
type Point = tuple[float, float]
# Identifies a gateway by the two areas that it connects.
type AreaPair = frozenset[AreaId]

MAX_AREAS = 100_000
MAX_VERTICES = 200  # Per area.
MAX_EXITS = 1_000  # Per area.
MAX_ID_LENGTH = 200
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
TOLERANCE = 0.01  # In metres; allows for rounded coordinates.


class MapError(CogarchError):
    """A map or a scenario is invalid."""


class Area(NamedTuple):
    """A convex polygon with coordinates in metres.

    An area with one vertex is a network junction.
    """

    id: AreaId
    vertices: tuple[Point, ...]

    @property
    def centre(self) -> Point:
        xs, ys = zip(*self.vertices, strict=True)
        return sum(xs) / len(xs), sum(ys) / len(ys)

    @property
    def is_junction(self) -> bool:
        return len(self.vertices) == 1


class Gateway(NamedTuple):
    """A bidirectional connection between two areas, located at the point `at`.

    A street between two junctions may be curved, so it can have an explicit `length`.
    """

    between: tuple[AreaId, AreaId]
    at: Point
    length: float | None = None

    def __str__(self) -> str:
        return f"the gateway between {self.between[0]} and {self.between[1]}"


class Map:
    """A validated set of areas and gateways. The constructor raises MapError for invalid input."""

    def __init__(self, areas: Iterable[Area], gateways: Iterable[Gateway]) -> None:
        self.areas: dict[AreaId, Area] = {}
        # Keyed by area id, then by the neighbour's id.
        self.exits: dict[AreaId, dict[AreaId, Gateway]] = {}
        self.gateways: list[Gateway] = []
        # The ids 7 and "7" refer to the same area.
        self._ids_by_text: dict[str, AreaId] = {}
        for area in areas:
            self._add_area(area)
        for gateway in gateways:
            self._add_gateway(gateway)

    def __repr__(self) -> str:
        return f"<Map of {len(self.areas)} areas and {len(self.gateways)} gateways>"

    def _add_area(self, area: Area) -> None:
        """Validate `area` and add it, with its id normalized."""
        area = area._replace(id=normalize_area_id(area.id))
        if len(str(area.id)) > MAX_ID_LENGTH or UNPRINTABLE.search(str(area.id)):
            raise MapError(
                f"The id {area.id!r:.60} must be at most {MAX_ID_LENGTH} printable characters."
            )
        if str(area.id) in self._ids_by_text:
            raise MapError(f"The id {area.id} is duplicated. Area ids must be unique.")
        if len(self.areas) == MAX_AREAS:
            raise MapError(f"A map may have at most {MAX_AREAS:,} areas.")
        if len(area.vertices) > MAX_VERTICES:
            raise MapError(f"Area {area.id} has more than {MAX_VERTICES} vertices. Simplify it.")
        if not (area.is_junction or is_convex(area.vertices)):
            raise MapError(
                f"Area {area.id} is not a convex polygon. List its vertices in order, and split"
                " a concave area into convex ones."
            )
        self.areas[area.id] = area
        self.exits[area.id] = {}
        self._ids_by_text[str(area.id)] = area.id

    def _add_gateway(self, gateway: Gateway) -> None:
        """Validate `gateway` and add it to the exits of both of its areas."""
        first_id, second_id = (
            self.resolve_area_id(area_id, f"An end of {gateway}") for area_id in gateway.between
        )
        if first_id == second_id:
            raise MapError(f"A gateway joins area {first_id} to itself. Remove it.")
        if second_id in self.exits[first_id]:
            raise MapError(
                f"The gateway between {first_id} and {second_id} is duplicated. Keep one."
            )
        connected_areas = self.areas[first_id], self.areas[second_id]
        for area in connected_areas:
            if len(self.exits[area.id]) == MAX_EXITS:
                raise MapError(f"Area {area.id} has more than {MAX_EXITS:,} gateways. Split it.")
            if not (area.is_junction or contains_point(area.vertices, gateway.at)):
                raise MapError(
                    f"The gateway between {first_id} and {second_id} is at {list(gateway.at)},"
                    f" outside area {area.id}. Place it on their common edge."
                )
        if gateway.length is not None:
            if not all(area.is_junction for area in connected_areas):
                raise MapError(
                    f"length is valid only between two junctions, but {gateway} touches a polygon."
                )
            distance = math.dist(connected_areas[0].centre, connected_areas[1].centre)
            if gateway.length < distance - TOLERANCE:
                raise MapError(
                    f"The length of {gateway} must be at least the straight-line distance, not"
                    f" {gateway.length}."
                )
        gateway = gateway._replace(between=(first_id, second_id))
        self.exits[first_id][second_id] = self.exits[second_id][first_id] = gateway
        self.gateways.append(gateway)

    def resolve_area_id(self, area_id: AreaId, label: str) -> AreaId:
        """Return the map's own form of `area_id`, or raise a MapError that starts with `label`."""
        area_id = normalize_area_id(area_id)
        if str(area_id) not in self._ids_by_text:
            suggestion = (
                format_suggestion(area_id.lower(), self._ids_by_text)
                if isinstance(area_id, str)
                else ""
            )
            # Quote the id, so that whitespace is visible.
            displayed_id = area_id if str(area_id).isalnum() else repr(area_id)
            raise MapError(
                f"{label} is area {displayed_id}, and the map has no such area.{suggestion}"
            )
        return self._ids_by_text[str(area_id)]

    def compute_gateway_distance(self, area_id: AreaId, gateway: Gateway) -> float:
        """Return the distance from the centre of area `area_id` to `gateway`, one of its exits."""
        if gateway.length is not None:
            return gateway.length / 2
        return math.dist(self.areas[area_id].centre, gateway.at)

    def compute_move(
        self, area_id: AreaId, position: Point, destination_id: AreaId
    ) -> tuple[float, Point]:
        """Return the length and end of a move from `position` in `area_id` to `destination_id`.

        The move ends at the gateway, or at the destination itself if that is a junction.
        """
        gateway = self.exits[area_id][destination_id]
        length = math.dist(position, gateway.at) if gateway.length is None else gateway.length / 2
        if (destination := self.areas[destination_id]).is_junction:
            length += self.compute_gateway_distance(destination_id, gateway)
            return length, destination.vertices[0]
        return length, gateway.at

    def list_neighbours(self, area_id: AreaId, blocked: Set[AreaPair]) -> list[AreaId]:
        """Return the areas that a gateway outside `blocked` connects to `area_id`."""
        return [
            neighbour_id
            for neighbour_id in self.exits[area_id]
            if frozenset((area_id, neighbour_id)) not in blocked
        ]


def normalize_area_id(area_id: AreaId) -> AreaId:
    """Return a string `area_id` in Unicode NFC, because macOS may write decomposed characters."""
    return normalize("NFC", area_id) if isinstance(area_id, str) else area_id


def compute_edge_distances(vertices: tuple[Point, ...], point: Point) -> list[float]:
    """Return the signed distance of `point` from each edge of `vertices`; left is positive."""
    edges = zip(vertices, vertices[1:] + vertices[:1], strict=True)
    return [
        ((end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0]))
        / math.dist(start, end)
        for start, end in edges
        if start != end
    ]


def contains_point(vertices: tuple[Point, ...], point: Point) -> bool:
    """Return whether the convex polygon `vertices` contains `point`, within `TOLERANCE`."""
    distances = compute_edge_distances(vertices, point)
    return bool(distances) and (min(distances) >= -TOLERANCE or max(distances) <= TOLERANCE)


def is_convex(vertices: tuple[Point, ...]) -> bool:
    """Return whether `vertices` form a non-degenerate convex polygon, in either orientation."""
    distances = [
        distance for vertex in vertices for distance in compute_edge_distances(vertices, vertex)
    ]
    return bool(distances) and (min(distances) >= -TOLERANCE) != (max(distances) <= TOLERANCE)
