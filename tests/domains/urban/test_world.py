"""Tests of movement, perception and options in the urban world."""

import pytest

from cogarch import Agent
from cogarch.domains.urban import (
    Area,
    Gateway,
    Map,
    MapError,
    Problem,
    Scenario,
    UrbanWorld,
    compute_optimal_time,
)
from cogarch.world import Connection, Refused, load_world

# Four 6 m rooms in a 2x2 grid: areas 1 and 2 in the top row, 0 and 3 in the bottom row.
ROOM_ORIGINS = {0: (0, 0), 1: (0, 6), 2: (6, 6), 3: (6, 0)}
GRID_MAP = Map(
    [
        Area(n, ((x, y), (x + 6, y), (x + 6, y + 6), (x, y + 6)))
        for n, (x, y) in ROOM_ORIGINS.items()
    ],
    [
        Gateway((0, 1), (3, 6)),
        Gateway((1, 2), (6, 10)),
        Gateway((2, 3), (9, 6)),
        Gateway((3, 0), (6, 3)),
    ],
)
SCENARIO = Scenario(GRID_MAP, 0, Problem(2), Problem(2, frozenset([frozenset((2, 3))])))


def test_time_is_travel_time_plus_overhead_per_move():
    world = UrbanWorld(SCENARIO, SCENARIO.target)
    world.move(1)
    world.move(2)
    assert world.time == pytest.approx((3 + 5) / 6 + 1)
    assert compute_optimal_time(SCENARIO) == pytest.approx((3 + 5) / 6)


def test_only_current_area_is_perceived():
    source, target = UrbanWorld(SCENARIO, SCENARIO.source), UrbanWorld(SCENARIO, SCENARIO.target)
    assert source.perceive() == target.perceive()
    target.move(3)
    view = target.perceive()["area"]
    assert {gateway["to"]: gateway["blocked"] for gateway in view["gateway"]} == {2: "yes", 0: "no"}
    assert "object" not in view


@pytest.mark.parametrize(
    ("destination_id", "reason"), [(2, "is blocked"), (1, "no gateway"), ({}, "no gateway")]
)
def test_invalid_move_is_rejected_with_time_penalty(destination_id, reason):
    world = UrbanWorld(SCENARIO, SCENARIO.target)
    world.move(3)
    with pytest.raises(Refused, match=reason):
        world.move(destination_id)
    assert (world.area, world.time) == (3, pytest.approx(1.5))


def create_scripted_agent(*moves):
    """Return an agent with one rule for each (area id, destination id) pair in `moves`."""
    agent = Agent("urban/moving")
    for area_id, destination_id in moves:
        agent.add_rules(
            f"sp {{from*{area_id} (state <s> ^view.id {area_id}) --> (<s> ^operator <o>)"
            f" (<o> ^name move ^to {destination_id})}}"
        )
    return agent


def test_move_to_flag_ends_episode_with_zero_reward():
    world = UrbanWorld(SCENARIO, SCENARIO.target)
    episode = Connection(create_scripted_agent((0, 1), (1, 2), (2, 1)), world).run_episode()
    assert (episode.outcome, episode.reward, world.path) == ("flag", -1, [0, 1, 2])


def test_episode_is_truncated_at_move_limit():
    world = UrbanWorld(SCENARIO, SCENARIO.target)
    episode = Connection(create_scripted_agent((0, 1), (1, 0)), world).run_episode()
    assert (episode.outcome, world.moves) == ("out of moves", 800)


def test_load_world_applies_options():
    assert load_world("urban", level=1, problem="source").problem.flag == 77
    assert len(load_world("urban", generated=30, seed=4).map.areas) == 30
    with pytest.raises(MapError, match="source or target"):
        load_world("urban", problem="start")


@pytest.mark.parametrize("level", [3, True, 1.0, [1], "one"])
def test_invalid_level_is_rejected(level):
    with pytest.raises(MapError, match="level must be 0, 1 or 2"):
        load_world("urban", level=level)


def test_scenery_marks_source_and_target_flags():
    world = load_world("urban", level=1)
    markers = {shape.get("legend"): shape["points"][0] for shape in world.scenery()}
    assert markers["flag in the source"] == pytest.approx(world.map.areas[77].centre, abs=0.001)
    assert markers["flag"] == pytest.approx(world.map.areas[98].centre, abs=0.001)
