"""The urban world: an agent searches for a flag, and perceives only its current area."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

from cogarch.agent import Agent
from cogarch.domains.urban.drawing import MapRenderer
from cogarch.domains.urban.maps import AreaId
from cogarch.domains.urban.routes import find_shortest_route
from cogarch.domains.urban.scenarios import Problem, Scenario
from cogarch.world import Refused, World, command, shapes

SPEED = 6.0  # In metres per second.
MOVE_SECONDS = 0.5
# The episode is truncated after this many attempted moves per area of the map.
MAX_MOVES_PER_AREA = 200


class Mission(StrEnum):
    """The condition that ends an episode."""

    FIND_FLAG = "find-flag"  # Ends on entering the flag's area.
    SURVEY = "survey"  # Continues past the flag, until the agent finishes or halts.


class UrbanWorld(World):
    """Simulates `problem`, which is the source or the target of `scenario`."""

    perceives = {
        "mission": [mission.value for mission in Mission],
        "time": 0.0,
        "x": 0.0,
        "y": 0.0,
        "area": {
            "id": 0,
            "x": 0.0,
            "y": 0.0,
            "object": "flag",
            "vertex": {"x": 0.0, "y": 0.0},
            "gateway": {"to": 1, "x": 0.0, "y": 0.0, "reach": 0.0, "blocked": ["yes", "no"]},
        },
    }

    def __init__(
        self, scenario: Scenario, problem: Problem, mission: Mission = Mission.FIND_FLAG
    ) -> None:
        self.scenario = scenario
        self.map = scenario.map
        self.problem = problem
        self.mission = Mission(mission)
        self._view_cache: dict[AreaId, dict[str, Any]] = {}
        self._renderer = MapRenderer(self.map)
        self.reset(0)

    def reset(self, seed: int) -> None:
        self.area = self.scenario.start
        self.position = self._previous_position = self.map.areas[self.area].centre
        self.time = 0.0
        self.path = [self.area]
        self._is_finish_deferred = False
        self._remaining_attempts = MAX_MOVES_PER_AREA * len(self.map.areas)

    @property
    def moves(self) -> int:
        return len(self.path) - 1

    @property
    def has_arrived(self) -> bool:
        return self.area == self.problem.flag and self.mission is Mission.FIND_FLAG

    def perceive(self) -> Mapping[str, Any]:
        if self.area not in self._view_cache:
            self._view_cache[self.area] = self._build_view(self.area)
        x, y = self.position
        view = self._view_cache[self.area]
        return {"mission": self.mission.value, "time": self.time, "x": x, "y": y, "area": view}

    def _build_view(self, area_id: AreaId) -> dict[str, Any]:
        """Return the input structure for area `area_id`: its geometry, gateways and any flag."""
        area = self.map.areas[area_id]
        passable_ids = self.map.list_neighbours(area_id, self.problem.blocked)
        gateways = [
            {
                "to": neighbour_id,
                "x": gateway.at[0],
                "y": gateway.at[1],
                "reach": self.map.compute_gateway_distance(area_id, gateway),
                "blocked": "no" if neighbour_id in passable_ids else "yes",
            }
            for neighbour_id, gateway in self.map.exits[area_id].items()
        ]
        x, y = area.centre
        view = {"id": area_id, "x": x, "y": y, "gateway": gateways}
        view["vertex"] = [{"x": x, "y": y} for x, y in area.vertices]
        return view | {"object": "flag"} if area_id == self.problem.flag else view

    @command
    def move(self, to: AreaId) -> None:
        """Move to the adjacent area `to`. Raise Refused if no open gateway leads to it."""
        if self.has_arrived:
            return self.finish()
        self._remaining_attempts -= 1
        if not self._remaining_attempts:
            self.truncate("out of moves")
        if not isinstance(to, int | str) or to not in self.map.exits[self.area]:
            raise self._reject_move(f"no gateway leads from {self.area} to {to}")
        if self.problem.blocked and frozenset((self.area, to)) in self.problem.blocked:
            raise self._reject_move(f"the gateway from {self.area} to {to} is blocked")
        self._previous_position = self.position
        length, self.position = self.map.compute_move(self.area, self.position, to)
        self.time += length / SPEED + MOVE_SECONDS
        self.area = to
        self.path.append(to)
        self.reward(0.0 if to == self.problem.flag else -1.0)
        if self.has_arrived and not self._is_finish_deferred:
            self.finish()

    @command
    def linger(self) -> None:
        """Continue the episode at the flag, with the clock stopped, until `finish` is called."""
        self._is_finish_deferred = True

    @command
    def finish(self) -> None:
        """Terminate the episode."""
        self.terminate("flag" if self.has_arrived else "finished")

    def _reject_move(self, reason: str) -> Refused:
        """Apply the time and reward penalty of an invalid move, and return Refused(`reason`)."""
        self.time += MOVE_SECONDS
        self.reward(-1.0)
        return Refused(reason)

    def scenery(self) -> Iterable[shapes.Shape]:
        return self._renderer.draw_scenery(self.scenario, self.problem)

    def draw(self) -> Iterable[shapes.Shape]:
        yield from self._renderer.draw_step(self.area, [self._previous_position, self.position])
        yield shapes.gauge("area", self.area)
        yield shapes.gauge("moves", self.moves)
        yield shapes.gauge("seconds", round(self.time, 1))

    def draw_knowledge(self, agent: Agent, values: Mapping[str, float]) -> Iterable[shapes.Shape]:
        if not self.time:
            yield from self._renderer.draw_known_areas(agent, self.area)
        yield from self._renderer.draw_rl_values(agent, values)


def compute_optimal_time(scenario: Scenario) -> float:
    """Return the time of the shortest target route of `scenario` at `SPEED`, without move overhead.

    It replaces the time of the paper's human expert.
    """
    return find_shortest_route(scenario.map, scenario.start, *scenario.target).length / SPEED
