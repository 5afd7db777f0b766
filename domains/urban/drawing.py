"""Rendering of the urban world as shapes, for replays."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from statistics import median

from cogarch.agent import Agent
from cogarch.domains.urban.maps import AreaId, Map, Point
from cogarch.domains.urban.scenarios import Problem, Scenario
from cogarch.language.printing import format_constant
from cogarch.world import shapes
from cogarch.world.shapes import Shape

UNSEEN_COLOR = "#f1efe9"
KNOWN_COLOR = "#fbe7b2"
VISITED_COLOR = "#9ecae1"
WALL_COLOR = "#555555"
AGENT_COLOR = "#d55e00"
BARRICADE_COLOR = "#cc0000"
FLAG_COLOR = "#009e73"
SOURCE_FLAG_COLOR = "#cc79a7"
DESTINATION_PATTERN = re.compile(r"\^to (\|(?:\\.|[^|])*\||[^\s)]+)")


def make_shape_key(area_id: AreaId) -> str:
    return f"area {area_id}"


class MapRenderer:
    """Produces the shapes for one map."""

    def __init__(self, urban_map: Map) -> None:
        self.map = urban_map

    @cached_property
    def marker_size(self) -> float:
        """The base size of markers: an eighth of the median distance between adjacent areas."""
        centres = {area_id: area.centre for area_id, area in self.map.areas.items()}
        distances = (
            math.dist(*map(centres.__getitem__, gateway.between)) for gateway in self.map.gateways
        )
        return median(distances) / 8 or 1.0

    @cached_property
    def area_ids_by_literal(self) -> dict[str, AreaId]:
        """The area ids, keyed by their text in a printed rule."""
        return {format_constant(area_id): area_id for area_id in self.map.areas}

    def draw_scenery(self, scenario: Scenario, problem: Problem) -> Iterator[Shape]:
        """Yield the static shapes of `problem`: areas, gateways, barricades, start and flags."""
        areas, marker_size = self.map.areas, self.marker_size
        for gateway in self.map.gateways:
            first_area, second_area = (areas[area_id] for area_id in gateway.between)
            if first_area.is_junction or second_area.is_junction:
                yield shapes.line(
                    [first_area.centre, gateway.at, second_area.centre], stroke=WALL_COLOR
                )
        for area_id, area in areas.items():
            style = shapes.Style(
                key=make_shape_key(area_id),
                tip=make_shape_key(area_id),
                fill=UNSEEN_COLOR,
                stroke=WALL_COLOR,
            )
            if area.is_junction:
                yield shapes.circle(area.centre, 1.8 * marker_size, **style)
            else:
                yield shapes.polygon(area.vertices, **style)
        for gateway in self.map.gateways:
            if frozenset(gateway.between) in problem.blocked:
                yield shapes.circle(
                    gateway.at, 1.4 * marker_size, fill=BARRICADE_COLOR, legend="barricade"
                )
            elif not areas[gateway.between[0]].is_junction:
                yield shapes.circle(gateway.at, 0.8 * marker_size, fill="white", legend="gateway")
        markers = [(scenario.start, "black", "start"), (problem.flag, FLAG_COLOR, "flag")]
        if scenario.source.flag != problem.flag:
            markers.append((scenario.source.flag, SOURCE_FLAG_COLOR, "flag in the source"))
        for area_id, color, legend in markers:
            yield shapes.circle(
                areas[area_id].centre, 1.5 * marker_size, fill=color, stroke="white", legend=legend
            )

    def draw_step(self, area_id: AreaId, track: list[Point]) -> Iterator[Shape]:
        """Yield the shapes of a move along `track` into `area_id`."""
        yield shapes.restyle(
            make_shape_key(area_id), fill=VISITED_COLOR, legend="visited", stays=True
        )
        yield shapes.line(track, stroke=AGENT_COLOR, width=2, opacity=0.7, stays=True)
        yield shapes.circle(
            track[-1], 1.3 * self.marker_size, fill=AGENT_COLOR, stroke="white", legend="agent"
        )

    def draw_known_areas(self, agent: Agent, start: AreaId) -> Iterator[Shape]:
        """Highlight the areas that `agent` knows, except `start`.

        An area is known if its id is an ^id in working or semantic memory, or the ^view.id of an
        episode.
        """
        known_ids = {element.value for element in agent.elements() if element.attribute == "id"}
        known_ids.update(area_id for concept in agent.semantic for area_id in concept.all("id"))
        if len(episodes := agent.episodic):
            known_ids.update(
                area_id for area_id in self.map.areas if episodes.query({"view": {"id": area_id}})
            )
        for area_id in self.map.areas:
            if area_id in known_ids and area_id != start:
                yield shapes.restyle(
                    make_shape_key(area_id), fill=KNOWN_COLOR, legend="known before", stays=True
                )

    def draw_rl_values(self, agent: Agent, values: Mapping[str, float]) -> Iterator[Shape]:
        """Color each area by the entry of `values` for the RL rule whose ^to tests that area."""
        for rule_name, value in values.items():
            destination_match = DESTINATION_PATTERN.search(agent.rule(rule_name))
            if destination_match and destination_match[1] in self.area_ids_by_literal:
                key = make_shape_key(self.area_ids_by_literal[destination_match[1]])
                yield shapes.restyle(key, value=value, tip=f"{key}: {value:.3g}", stays=True)
