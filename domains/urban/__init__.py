"""The urban domain of Gorski and Laird's transfer study: maps, scenarios and the world."""

from typing import overload

from cogarch.agent import FilePath
from cogarch.domains.urban.generation import generate_map
from cogarch.domains.urban.map_files import load_bundled_map, load_map, save_map
from cogarch.domains.urban.maps import Area, Gateway, Map, MapError
from cogarch.domains.urban.scenario_files import load_bundled_scenario, load_scenario
from cogarch.domains.urban.scenario_selection import iter_scenarios, sample_scenario
from cogarch.domains.urban.scenarios import Problem, Scenario
from cogarch.domains.urban.team_world import UrbanTeamWorld
from cogarch.domains.urban.world import Mission, UrbanWorld, compute_optimal_time

__all__ = [
    "Area",
    "Gateway",
    "Map",
    "MapError",
    "Mission",
    "Problem",
    "Scenario",
    "UrbanTeamWorld",
    "UrbanWorld",
    "load_bundled_map",
    "load_bundled_scenario",
    "sample_scenario",
    "generate_map",
    "load_map",
    "load_scenario",
    "make_world",
    "compute_optimal_time",
    "save_map",
    "iter_scenarios",
]


@overload
def make_world(
    level: int | None = None,
    map: FilePath | None = None,
    generated: int | None = None,
    seed: int = 0,
    problem: str = "target",
    mission: str = "find-flag",
) -> UrbanWorld: ...
@overload
def make_world(
    level: int | None = None,
    map: FilePath | None = None,
    generated: int | None = None,
    seed: int = 0,
    problem: str = "target",
    mission: str = "find-flag",
    *,
    searchers: int,
) -> UrbanTeamWorld: ...
def make_world(
    level: int | None = None,
    map: FilePath | None = None,
    generated: int | None = None,
    seed: int = 0,
    problem: str = "target",
    mission: str = "find-flag",
    searchers: int | None = None,
) -> UrbanWorld | UrbanTeamWorld:
    """Create the urban world for `problem`, which is "source" or "target".

    `map` is the path of a map or scenario file, and `generated` is a number of areas. `seed`
    determines a generated map, and the scenario of a map that has none. `searchers` is the number
    of agents of a multi-agent world.
    """
    if problem not in ("source", "target"):
        raise MapError(f"problem must be source or target, not {problem!r}.")
    if mission not in list(Mission):
        raise MapError(f"mission must be {' or '.join(Mission)}, not {mission!r}.")
    scenario = next(iter_scenarios(map, generated, None if level is None else [level], seed))
    selected_problem = scenario.source if problem == "source" else scenario.target
    if searchers is not None:
        return UrbanTeamWorld(scenario, selected_problem, searchers, Mission(mission))
    return UrbanWorld(scenario, selected_problem, Mission(mission))
