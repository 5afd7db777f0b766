"""Tests of the bundled urban agents."""

from itertools import pairwise
from random import Random

import networkx
import pytest

from cogarch import Agent
from cogarch.domains.urban import (
    MapError,
    Mission,
    Problem,
    Scenario,
    UrbanWorld,
    generate_map,
    load_bundled_scenario,
    load_map,
    sample_scenario,
)
from cogarch.domains.urban.routes import compute_move_counts
from cogarch.world import Connection

pytestmark = pytest.mark.filterwarnings("error::cogarch.errors.CogarchWarning")
parametrize_planners = pytest.mark.parametrize("agent_name", ["memory", "search", "semantic"])
TRANSFER_OPTIONS = {"semantic": {"semantic": True}, "episodic": {"episodic": True}}


def solve_problem(agent, scenario, problem, mission=Mission.FIND_FLAG):
    """Run one episode of `problem`, assert that `mission` succeeded, and return the path."""
    world = UrbanWorld(scenario, problem, mission)
    with Connection(agent, world) as connection:
        episode = connection.run_episode(keep_memory=True, max_decisions=500_000)
    assert episode.outcome == ("flag" if mission is Mission.FIND_FLAG else "finished")
    return world.path


def create_agent_with_map(agent_name, scenario, seed=0):
    """Return a new agent with the map knowledge from another agent's survey of `scenario`."""
    source_agent, agent = (Agent(f"urban/{agent_name}", seed=seed) for _ in range(2))
    solve_problem(source_agent, scenario, scenario.source, Mission.SURVEY)
    agent.absorb(source_agent.knowledge(**TRANSFER_OPTIONS.get(agent_name, {"memory": ["map"]})))
    return agent


def build_cost_graph(urban_map, blocked=frozenset()):
    """Return `urban_map` without `blocked` gateways, as a graph with the planners' edge weights."""
    graph = networkx.Graph()
    for gateway in urban_map.gateways:
        if frozenset(gateway.between) not in blocked:
            distance = sum(
                urban_map.compute_gateway_distance(area_id, gateway) for area_id in gateway.between
            )
            graph.add_edge(*gateway.between, weight=distance + 3)
    return graph


def assert_shortest_path(path, graph):
    min_cost = networkx.dijkstra_path_length(graph, path[0], path[-1])
    assert networkx.path_weight(graph, path, "weight") == pytest.approx(min_cost)


def count_searches(agent):
    return agent.firing_counts()["search*tie"]


@parametrize_planners
@pytest.mark.parametrize("seed", range(3))
def test_survey_always_moves_to_nearest_unvisited_area(agent_name, seed):
    scenario = sample_scenario(generate_map(40, seed), 0, seed)
    path = solve_problem(
        Agent(f"urban/{agent_name}", seed=seed), scenario, scenario.source, Mission.SURVEY
    )
    first_visits = sorted(path.index(area) for area in scenario.map.areas)
    for departure_index, arrival_index in pairwise(first_visits):
        move_counts = compute_move_counts(scenario.map, path[departure_index])
        assert arrival_index - departure_index == min(
            move_counts[area] for area in move_counts if area not in path[: departure_index + 1]
        )
    assert first_visits[-1] == len(path) - 1


@pytest.mark.parametrize("agent_name", ["memory", "semantic"])
def test_exploration_breaks_ties_randomly(agent_name):
    scenario = load_bundled_scenario(0)
    paths = [
        solve_problem(Agent(f"urban/{agent_name}", seed=seed), scenario, scenario.target)
        for seed in (1, 1, 2, 3)
    ]
    assert paths[0] == paths[1] != paths[2] != paths[3]


def test_memory_agent_stores_all_pairs_shortest_paths():
    scenario = sample_scenario(generate_map(30, 1), 0)
    graph = build_cost_graph(scenario.map)
    min_costs = dict(networkx.all_pairs_dijkstra_path_length(graph))
    pairs = set()
    for area in create_agent_with_map("memory", scenario).state["map"].all("area"):
        for gateway in area.all("gateway"):
            area_id, neighbour_id = area["id"], gateway["into"]["id"]
            for goal in gateway.all("leads-to"):
                pairs.add((area_id, goal))
                cost_via_gateway = (
                    graph.edges[area_id, neighbour_id]["weight"] + min_costs[neighbour_id][goal]
                )
                assert cost_via_gateway == pytest.approx(min_costs[area_id][goal])
    assert len(pairs) == 30 * 29


@parametrize_planners
@pytest.mark.parametrize("seed", range(5))
def test_planner_takes_shortest_path_and_replans_at_barricade(agent_name, seed):
    scenario = sample_scenario(generate_map(64, seed), 2, seed)
    agent = create_agent_with_map(agent_name, scenario, seed)
    assert_shortest_path(
        solve_problem(agent, scenario, scenario.source), build_cost_graph(scenario.map)
    )
    # The search agent now has chunks that lead to the barricade.
    path = solve_problem(agent, scenario, scenario.target)
    [barricade] = scenario.target.blocked
    discovery_index = next((step for step, area in enumerate(path) if area in barricade), 0)
    assert_shortest_path(path[discovery_index:], build_cost_graph(scenario.map, {barricade}))
    assert_shortest_path(
        solve_problem(agent, scenario, scenario.target), build_cost_graph(scenario.map, {barricade})
    )


@pytest.mark.parametrize("agent_name", ["memory", "search", "semantic", "episodic"])
@pytest.mark.parametrize("seed", range(3))
def test_moved_flag_is_searched_breadth_first_from_source_location(agent_name, seed):
    scenario = load_bundled_scenario(1)
    path = solve_problem(
        create_agent_with_map(agent_name, scenario, seed), scenario, scenario.target
    )
    move_counts = compute_move_counts(scenario.map, scenario.source.flag)
    assert {area for area in move_counts if move_counts[area] < 3} <= set(path)


@pytest.mark.parametrize("level", range(3))
def test_chunks_eliminate_search_in_second_episode(level):
    scenario = load_bundled_scenario(level)
    agent = create_agent_with_map("search", scenario)
    assert not agent.chunks
    solve_problem(agent, scenario, scenario.target)
    search_count = count_searches(agent)
    assert search_count == len(agent.chunks) > 0
    assert_shortest_path(
        solve_problem(agent, scenario, scenario.target),
        build_cost_graph(scenario.map, scenario.target[1]),
    )
    assert count_searches(agent) == search_count


def test_search_heuristic_reduces_gateway_expansions():
    scenario = load_bundled_scenario(0)
    agent = create_agent_with_map("search", scenario)
    move_count = len(solve_problem(agent, scenario, scenario.target)) - 1
    nearer_area_count = sum(
        distance < move_count
        for distance in compute_move_counts(scenario.map, scenario.start).values()
    )
    uninformed_expansions = nearer_area_count * move_count / 2
    assert agent.firing_counts()["search*try-gateway"] < uninformed_expansions


def sample_problem(urban_map, generator):
    """Return a problem on `urban_map` with a random flag and up to five random barricades."""
    blocked_gateways = generator.sample(urban_map.gateways, generator.randrange(6))
    return Problem(
        generator.choice(list(urban_map.areas)),
        frozenset(frozenset(gateway.between) for gateway in blocked_gateways),
    )


@pytest.mark.parametrize("agent_name", ["memory", "search", "rl", "semantic", "episodic"])
@pytest.mark.parametrize("seed", range(8))
def test_agent_solves_sequence_of_changing_problems(agent_name, seed):
    """The flag, barricades and start change between episodes, while the agent keeps its memory."""
    generator, urban_map = Random(seed), generate_map(20, seed)
    agent = Agent(f"urban/{agent_name}", seed=seed)
    solved_count = 0
    while solved_count < 12:
        problem = sample_problem(urban_map, generator)
        try:
            scenario = Scenario(
                urban_map, generator.choice(list(urban_map.areas)), problem, problem
            )
        except MapError:
            continue
        assert solve_problem(agent, scenario, problem)[-1] == problem.flag
        solved_count += 1


def test_rl_learns_one_value_per_destination_and_stores_no_map():
    scenario = load_bundled_scenario(0)
    agent, world = Agent("urban/rl", seed=0), UrbanWorld(scenario, scenario.source)
    Connection(agent, world).run_episodes(100, keep_memory=True)
    assert world.moves == 6
    values = {
        agent.rule(rule_name).split("^to ")[1].split(")")[0].split()[0]: value
        for rule_name, (value, _) in agent.values().items()
    }
    assert len(values) == len(agent.values()) <= 100
    assert [values[str(area)] for area in world.path[1:]] == [-5, -4, -3, -2, -1, 0]
    assert agent.statistics.elements < 100


@pytest.mark.parametrize(
    ("agent_name", "area_count"), [("memory", 400), ("search", 2500), ("episodic", 2500)]
)
def test_planners_solve_large_map(agent_name, area_count):
    scenario = sample_scenario(generate_map(area_count), 2)
    assert (
        solve_problem(create_agent_with_map(agent_name, scenario), scenario, scenario.target)[-1]
        == scenario.target.flag
    )


def measure_peak_elements(agent_name, area_count):
    """Return the peak working memory size on a generated map of `area_count` areas.

    The agent runs a survey, an episode with a barricade, and an episode with a moved flag.
    """
    scenario = sample_scenario(generate_map(area_count), 2)
    agent, element_counts = Agent(f"urban/{agent_name}", seed=0), []
    agent.listen(lambda _: element_counts.append(agent.statistics.elements))
    solve_problem(agent, scenario, scenario.source, Mission.SURVEY)
    solve_problem(agent, scenario, scenario.target)
    solve_problem(agent, scenario, scenario.target._replace(flag=scenario.source.flag - 1))
    return max(element_counts)


def test_semantic_agent_working_memory_is_independent_of_map_size():
    small_map_peak, large_map_peak = (
        measure_peak_elements("semantic", area_count) for area_count in (50, 800)
    )
    assert large_map_peak < 1.25 * small_map_peak < measure_peak_elements("search", 50)


def test_semantic_agent_retains_map_after_reset():
    scenario = load_bundled_scenario(0)
    agent, world = Agent("urban/semantic", seed=0), UrbanWorld(scenario, scenario.source)
    solve_problem(agent, scenario, scenario.source, Mission.SURVEY)
    Connection(agent, world).run_episode()
    # One concept per area, one per gateway, and one for the log.
    assert world.moves == 6 and len(agent.semantic) == 100 + 109 + 1


@pytest.mark.parametrize("seed", range(5))
def test_episodic_agent_repeats_source_path_without_dead_ends(seed):
    scenario = sample_scenario(generate_map(100, seed), 0, seed)
    source_agent, target_agent = (
        Agent("urban/episodic", seed=seed + offset) for offset in range(2)
    )
    source_path = solve_problem(source_agent, scenario, scenario.source)
    target_agent.absorb(source_agent.knowledge(episodic=True))
    path = solve_problem(target_agent, scenario, scenario.target)
    last_visits = [
        max(index for index, area in enumerate(source_path) if area == path_area)
        for path_area in path
    ]
    assert last_visits == sorted(set(last_visits))
    assert len(path) <= len(set(source_path)) < len(source_path)


def test_rl_solves_large_map():
    scenario = sample_scenario(generate_map(2500), 2)
    assert (
        solve_problem(Agent("urban/rl", seed=0), scenario, scenario.target)[-1]
        == scenario.target.flag
    )


@parametrize_planners
def test_planners_find_shortest_path_in_street_network(agent_name, tmp_path):
    generator, graph = Random(0), networkx.grid_2d_graph(6, 6)
    for edge in graph.edges:
        graph.edges[edge]["length"] = generator.uniform(10, 200)
    networkx.write_graphml(graph, tmp_path / "streets.graphml")
    scenario = sample_scenario(load_map(tmp_path / "streets.graphml"), 0)
    assert_shortest_path(
        solve_problem(create_agent_with_map(agent_name, scenario), scenario, scenario.target),
        build_cost_graph(scenario.map),
    )
