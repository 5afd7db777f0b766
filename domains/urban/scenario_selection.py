"""Selection of scenarios from user options, with random sampling for a map that has none."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from os import PathLike
from pathlib import Path
from random import Random

import networkx

from cogarch.agent import FilePath, issue_warnings
from cogarch.common.integers import normalize_integer_arguments
from cogarch.domains.urban import validation
from cogarch.domains.urban.generation import generate_map
from cogarch.domains.urban.map_files import load_map
from cogarch.domains.urban.maps import AreaId, Map, MapError
from cogarch.domains.urban.routes import build_passable_graph, find_shortest_route
from cogarch.domains.urban.scenario_files import load_bundled_scenario, load_scenario
from cogarch.domains.urban.scenarios import LEVEL_NAMES, Problem, Scenario, validate_level

FLAG_SHIFT_MOVES = 3  # Distance between the source and target flags at level 1.
MAX_SAMPLING_ATTEMPTS = 200
LEVEL_REQUIREMENTS = (
    "two areas with a gateway between them",
    f"two areas that lie {FLAG_SHIFT_MOVES} moves apart",
    "a loop, so that a barricade leaves an alternative route",
)


def iter_scenarios(
    map: Map | Scenario | FilePath | None = None,
    generated: int | None = None,
    levels: Iterable[int] | None = None,
    seed: int = 0,
) -> Iterator[Scenario]:
    """Yield a scenario for each of `levels` on `map`, or on a generated map of `generated` areas.

    The default is the bundled map. If `map` is a scenario, it is the only result. If no `levels`
    are requested, a level that `map` cannot support is skipped with a warning.
    """
    requested_levels = list(dict.fromkeys(validate_level(level) for level in levels or ()))
    if generated is not None:
        if map is not None:
            raise MapError("map and generated are mutually exclusive. Pass only one.")
        map = generate_map(validation.parse_integer(generated, "generated"), seed)
    elif isinstance(map, str | PathLike):
        map = load_scenario(map) if Path(map).suffix.lower() == ".toml" else load_map(map)
    elif not isinstance(map, Map | Scenario | None):
        raise validation.make_value_error("map", "a file path", map)
    if isinstance(map, Scenario):
        if requested_levels and requested_levels != [map.level]:
            raise MapError(
                f"The scenario has level {map.level}, but levels is {requested_levels}."
                " Omit the level."
            )
        yield map
        return
    for level in requested_levels or LEVEL_NAMES:
        try:
            yield sample_scenario(map, level, seed) if map else load_bundled_scenario(level)
        except MapError as error:
            if requested_levels or generated or not level:
                raise
            issue_warnings([f"{error} That level is skipped."])


@normalize_integer_arguments
def sample_scenario(urban_map: Map, level: int, seed: int = 0) -> Scenario:
    """Return a random scenario of `level` on `urban_map`, determined by `seed`.

    The source flag's distance from the start is at least half that of the farthest area.
    """
    generator = Random(f"scenario {validate_level(level)} {seed}")
    graph = build_passable_graph(urban_map)
    # Street networks often contain small disconnected components.
    largest_component = max(networkx.connected_components(graph), key=len, default=set())
    component_areas = [area for area in urban_map.areas if area in largest_component]
    degree_sum = sum(len(urban_map.exits[area]) for area in component_areas)
    has_loop = degree_sum >= 2 * len(component_areas)
    starts = (
        generator.sample(component_areas, len(component_areas)) if has_loop or level < 2 else []
    )
    for start in starts[:MAX_SAMPLING_ATTEMPTS]:
        move_counts = networkx.single_source_shortest_path_length(graph, start)
        min_moves = max(max(move_counts.values()) / 2, 1)
        if distant_areas := [area for area in component_areas if move_counts[area] >= min_moves]:
            source = Problem(generator.choice(distant_areas))
            for target in iter_target_problems(
                urban_map, graph, start, source.flag, level, generator
            ):
                return Scenario(urban_map, start, source, target)
    raise MapError(
        f"No scenario of level {level} was found on this map: it needs {LEVEL_REQUIREMENTS[level]}."
    )


def iter_target_problems(
    urban_map: Map,
    graph: networkx.Graph[AreaId],
    start: AreaId,
    flag: AreaId,
    level: int,
    generator: Random,
) -> Iterator[Problem]:
    """Yield the valid target problems of `level` for `start` and the source `flag`, shuffled."""
    if level == 0:
        yield Problem(flag)
    elif level == 1:
        areas_at_distance = networkx.descendants_at_distance(graph, flag, FLAG_SHIFT_MOVES)
        areas_at_distance.discard(start)
        flag_candidates = [area for area in urban_map.areas if area in areas_at_distance]
        yield from map(Problem, generator.sample(flag_candidates, len(flag_candidates)))
    else:
        route_edges = list(pairwise(find_shortest_route(urban_map, start, flag).areas))
        for edge in generator.sample(route_edges, len(route_edges)):
            if networkx.has_path(networkx.restricted_view(graph, [], [edge]), *edge):
                yield Problem(flag, frozenset([frozenset(edge)]))
