"""Tests of map and scenario generation, loading and validation."""

import json
import math
import re

import networkx
import pytest

from cogarch import CogarchError
from cogarch.domains.urban import (
    MapError,
    generate_map,
    load_bundled_map,
    load_bundled_scenario,
    load_map,
    load_scenario,
    sample_scenario,
    save_map,
)
from cogarch.domains.urban.routes import compute_move_counts, find_shortest_route


def make_room(area_id, left):
    """Return the JSON data of a 4 m square room whose left wall is at x = `left`."""
    return {"id": area_id, "vertices": [[left, 0], [left + 4, 0], [left + 4, 4], [left, 4]]}


def make_corridor_data(**overrides):
    """Return map data with connected rooms a, b and c, isolated room d, and `overrides`."""
    return {
        "areas": [make_room(area_id, 4 * index) for index, area_id in enumerate("abcd")],
        "gateways": [{"between": ["a", "b"], "at": [4, 2]}, {"between": ["b", "c"], "at": [8, 2]}],
    } | overrides


def write_text_file(directory, name, text):
    """Write `text` to the file `name` in `directory`, and return its path."""
    (directory / name).write_text(text, encoding="utf-8", newline="")
    return directory / name


def test_bundled_scenarios_have_documented_route_lengths():
    assert (len(load_bundled_map().areas), len(load_bundled_map().gateways)) == (100, 109)
    level_0, level_1, level_2 = map(load_bundled_scenario, range(3))
    assert [level_0.level, level_1.level, level_2.level] == [0, 1, 2]
    assert compute_move_counts(level_0.map, level_0.start)[level_0.target.flag] == 6
    assert compute_move_counts(level_1.map, level_1.source.flag)[level_1.target.flag] == 3
    assert compute_move_counts(level_2.map, level_2.start)[level_2.source.flag] == 14
    assert (
        compute_move_counts(level_2.map, level_2.start, level_2.target.blocked)[level_2.target.flag]
        == 18
    )


@pytest.mark.parametrize("area_count", [16, 17, 99, 400])
def test_generated_map_is_connected_and_round_trips(area_count, tmp_path):
    urban_map = generate_map(area_count, seed=area_count)
    assert len(compute_move_counts(urban_map, 0)) == len(urban_map.areas) == area_count
    save_map(urban_map, tmp_path / "city.json")
    loaded_map = load_map(tmp_path / "city.json")
    assert (loaded_map.areas, loaded_map.gateways) == (urban_map.areas, urban_map.gateways)
    assert generate_map(area_count, seed=area_count).gateways == urban_map.gateways
    assert generate_map(area_count, seed=area_count + 1).gateways != urban_map.gateways
    with pytest.raises(CogarchError, match="city.json exists"):
        save_map(urban_map, tmp_path / "city.json")


@pytest.mark.parametrize("seed", range(10))
def test_sampled_scenarios_match_requested_level(seed):
    urban_map = generate_map(36, seed)
    level_0, level_1, level_2 = (sample_scenario(urban_map, level, seed) for level in range(3))
    assert level_0.source == level_0.target
    assert compute_move_counts(urban_map, level_1.source.flag)[level_1.target.flag] == 3
    [barricade] = level_2.target.blocked
    assert barricade <= set(
        find_shortest_route(urban_map, level_2.start, level_2.source.flag).areas
    )


def test_acyclic_map_has_no_level_2_scenario(tmp_path):
    urban_map = load_map(write_text_file(tmp_path, "row.json", json.dumps(make_corridor_data())))
    with pytest.raises(MapError, match="level 2.*needs a loop"):
        sample_scenario(urban_map, 2)


CONCAVE_AREA = {"id": "ell", "vertices": [[0, 0], [4, 0], [4, 2], [2, 2], [2, 4], [0, 4]]}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"areas": [make_room("a", 0), make_room("a", 4)]}, "The id a is duplicated"),
        ({"areas": [make_room(7, 0), make_room("7", 4)]}, "The id 7 is duplicated"),
        ({"gateways": [{"between": ["a", "z"], "at": [4, 2]}]}, "area z, and the map has no such"),
        ({"gateways": [{"between": ["a", "b "], "at": [4, 2]}]}, "area 'b ', and the map has no"),
        ({"gateways": [{"between": ["a", "a"], "at": [4, 2]}]}, "joins area a to itself"),
        ({"gateways": [{"between": ["a", "c"], "at": [4, 2]}]}, "outside area c"),
        ({"gateways": [{"between": ["a", "b"], "at": [4, 2]}] * 2}, "a and b is duplicated"),
        (
            {"gateways": [{"between": ["a", "b"]}]},
            "Entry 1 of gateways is missing the required key 'at'",
        ),
        ({"gateways": [{"between": ["a", "b"], "at": [4, math.nan]}]}, "number of metres"),
        ({"areas": [CONCAVE_AREA]}, "Area ell is not a convex polygon"),
        ({"areas": [{"id": 1, "vertices": []}]}, "Area 1 is not a convex polygon"),
        ({"areas": [{"id": 1.5, "vertices": []}]}, "an integer or a non-empty string, not 1.5"),
        ({"areas": [make_room("a\x1b[2J", 0)]}, "printable characters"),
        ({"areas": [make_room("a" * 201, 0)]}, "at most 200 printable"),
        ({"areas": [{"id": 1, "vertices": [[x, x * x] for x in range(201)]}]}, "200 vertices"),
        ({"Gateways": []}, "'gateways' is duplicated"),
        ({"gatways": []}, "Did you mean gateways?"),
        ({"version": 2}, "version must be 1, not 2"),
    ],
)
def test_invalid_map_error_names_file_and_cause(overrides, message, tmp_path):
    file = write_text_file(tmp_path, "city.json", json.dumps(make_corridor_data(**overrides)))
    with pytest.raises(MapError, match=f"city.json: .*{re.escape(message)}"):
        load_map(file)


def test_integral_floats_are_accepted_as_integers(tmp_path):
    gateway = {"between": [1, 2.0], "at": [4, 2]}
    data = {"version": 1.0, "areas": [make_room(1.0, 0), make_room(2, 4)], "gateways": [gateway]}
    urban_map = load_map(write_text_file(tmp_path, "city.json", json.dumps(data)))
    assert repr(urban_map.gateways[0].between) == "(1, 2)"


def test_duplicate_key_is_rejected(tmp_path):
    with pytest.raises(MapError, match="'gateways' is duplicated"):
        load_map(
            write_text_file(
                tmp_path, "city.json", json.dumps(make_corridor_data())[:-1] + ', "gateways": []}'
            )
        )


@pytest.mark.parametrize(
    ("name", "loader", "max_megabytes"),
    [("a.graphml", load_map, 200), ("a.toml", load_scenario, 5)],
)
def test_oversized_file_is_rejected(name, loader, max_megabytes, tmp_path):
    with open(tmp_path / name, "wb") as file:
        file.truncate(max_megabytes * 2**20 + 1)
    with pytest.raises(MapError, match=f"{name}: The file exceeds the limit of {max_megabytes} MB"):
        loader(tmp_path / name)


def test_area_with_too_many_gateways_is_rejected(tmp_path):
    with pytest.raises(MapError, match="Area 0 has more than 1,000 gateways"):
        load_graph_as_map(networkx.star_graph(1001), tmp_path)


@pytest.mark.parametrize("map_path", ["cartes à moi\\city.json", "~/cartes à moi/city.json"])
def test_scenario_normalizes_map_path_and_area_ids(map_path, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "cartes à moi").mkdir()
    text = json.dumps(make_corridor_data()).replace('"c"', '"Ku\u0308che"')
    write_text_file(tmp_path / "cartes à moi", "city.json", text)
    write_text_file(tmp_path, "s.toml", f"map = '{map_path}'\nstart = 'a'\nsource.flag = 'Küche'")
    assert load_scenario("~/s.toml").target.flag == "Küche"


def test_json_syntax_error_includes_line_number(tmp_path):
    with pytest.raises(MapError, match="city.json: .*line 3"):
        load_map(write_text_file(tmp_path, "city.json", '{\n"areas": []\n"gateways": []}'))


def load_corridor_scenario(directory, text):
    """Load a corridor scenario that ends with `text`, from files with a BOM and CRLF."""
    write_text_file(directory, "city.JSON", "\ufeff" + json.dumps(make_corridor_data()))
    return load_scenario(
        write_text_file(directory, "s.toml", f'\ufeffmap = "city.JSON"\r\nstart = "a"\r\n{text}')
    )


@pytest.mark.parametrize("path", ["'Maps\\City.json'", r'"maps\\city.json"', '"maps/CITY.json"'])
def test_keys_are_case_insensitive_and_windows_paths_resolve(path, tmp_path):
    (tmp_path / "maps").mkdir()
    write_text_file(
        tmp_path / "maps", "city.json", json.dumps(make_corridor_data()).replace('"id"', '"ID"')
    )
    text = f'Map = {path}\nSTART = "a"\n[Source]\nFlag = "c"\n[target]\nFLAG = "b"'
    loaded_scenario = load_scenario(write_text_file(tmp_path, "s.toml", text))
    assert (loaded_scenario.start, loaded_scenario.source.flag, loaded_scenario.target.flag) == (
        "a",
        "c",
        "b",
    )


def test_unescaped_backslash_in_map_path_is_reported(tmp_path):
    with pytest.raises(MapError, match="with / for each"):
        load_scenario(write_text_file(tmp_path, "s.toml", r'map = "maps\city.json"'))


def test_target_inherits_omitted_keys_from_source(tmp_path):
    inherited = load_corridor_scenario(tmp_path, 'source = {flag = "b", blocked = [["c", "b"]]}')
    assert inherited.target == inherited.source == ("b", {frozenset("bc")})
    overridden = load_corridor_scenario(
        tmp_path, 'source = {flag = "b", blocked = [["c", "b"]]}\ntarget.blocked = []'
    )
    assert (overridden.target, overridden.level) == (("b", set()), 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('source.flag = "d"', "flag in area d is unreachable .*no gateways lead there"),
        ('source.flag = "c"\ntarget.blocked = [["a", "b"]]', "target's flag in area c is unreach"),
        ('source.flag = "z"', "flag is area z, and the map has no such"),
        ('source.flag = "a"', "in the start area"),
        ('source.flag = "c"\ntarget.blocked = [["a", "c"]]', "no gateway joins them"),
        ('source.flag = "c"\ntarget.blocked = ["a", "b"]', "the ids of two areas"),
        ('source.flag = "c"\ntarget.flags = "b"', "Did you mean flag"),
        ("source.flag = c", "line 3"),
    ],
)
def test_invalid_scenario_error_names_file_and_cause(text, message, tmp_path):
    with pytest.raises(MapError, match=f"s.toml: .*{message}"):
        load_corridor_scenario(tmp_path, text)


def load_graph_as_map(graph, directory):
    """Write `graph` as GraphML in `directory`, and load the file as a map."""
    networkx.write_graphml(graph, directory / "net.graphml")
    return load_map(directory / "net.graphml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("utf-8", "klingon", "unknown encoding"),
        ('<node id="0" />', '<node id="0"><locator/></node>', "nested graph in another file"),
        ("</graph>", '<hyperedge><endpoint node="0"/></hyperedge></graph>', "has 2 endpoints"),
        ("</graph>", '</graph><graph><node id="9"/></graph>', "one <graph> element, not 2"),
    ],
)
def test_unsupported_graphml_is_rejected(old, new, message, tmp_path):
    load_graph_as_map(networkx.Graph([(0, 1, {"length": 2.5})]), tmp_path)
    text = (tmp_path / "net.graphml").read_text().replace(old, new)
    with pytest.raises(MapError, match=f"odd.graphml: .*{message}"):
        load_map(write_text_file(tmp_path, "odd.graphml", text))


def test_osmnx_network_is_projected_to_metres(tmp_path):
    graph = networkx.MultiDiGraph(crs="epsg:4326")
    for node, east, north in (53_000_000_001, 0, 0), (2, 0.002, 0), (3, 0.002, 0.001):
        graph.add_node(node, x=str(10 + east), y=str(60 + north), street_count="2")
    graph.add_edge(53_000_000_001, 2, length="150.5", oneway="True")
    graph.add_edge(2, 53_000_000_001, length="120.0")
    graph.add_edge(3, 2, length="112.0")
    graph.add_edge(3, 3, length="40.0")
    urban_map = load_graph_as_map(graph, tmp_path)
    assert find_shortest_route(urban_map, 53_000_000_001, 3) == (232.0, [53_000_000_001, 2, 3])
    assert math.dist(urban_map.areas[2].centre, urban_map.areas[3].centre) == pytest.approx(
        111.2, abs=0.1
    )
    assert urban_map.areas[2].centre[0] == pytest.approx(111.2, abs=0.1)


def make_street_graph(crs=None, latitude=60, **edge_attributes):
    """Return a path of three nodes whose y coordinates start at `latitude` and differ by 0.001."""
    graph = networkx.path_graph(["Zürich", "Bern", "Chur"])
    graph.graph |= {"crs": crs} if crs else {}
    for index, node in enumerate(graph):
        graph.add_node(node, x=10.0, y=latitude + index / 1000)
    graph.add_edges_from(graph.edges, **edge_attributes)
    return graph


def test_degrees_without_crs_are_scaled_to_lengths_or_rejected(tmp_path):
    first, second, _ = load_graph_as_map(make_street_graph(length=111.0), tmp_path).areas.values()
    assert math.dist(first.centre, second.centre) == pytest.approx(111)
    with pytest.raises(MapError, match="If x and y are degrees"):
        load_graph_as_map(make_street_graph(), tmp_path)


def test_metre_coordinates_with_geographic_crs_are_rejected(tmp_path):
    with pytest.raises(MapError, match="latitude of node Zürich must be from -90 to 90"):
        load_graph_as_map(make_street_graph("epsg:4326", latitude=4_180_000), tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_graphml_is_decoded_with_declared_encoding(encoding, tmp_path):
    networkx.write_graphml(
        make_street_graph("epsg:4326"), tmp_path / "net.graphml", encoding=encoding
    )
    assert list(load_map(tmp_path / "net.graphml").areas) == ["Zürich", "Bern", "Chur"]


def test_graph_without_attributes_gets_layout_and_default_lengths(tmp_path):
    urban_map = load_graph_as_map(networkx.grid_2d_graph(3, 4), tmp_path)
    assert find_shortest_route(urban_map, "(0, 0)", "(2, 3)").length == pytest.approx(50)
    assert len({area.centre for area in urban_map.areas.values()}) == 12


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<node id="a"/><node id="a"/>', "The id a is duplicated"),
        ('<node id="a"/><edge source="a" target="b"/>', "refers to the undefined node b"),
        ('<node id="a"><data key="d9">1</data></node>', "cannot be read as GraphML"),
        ("<node", "line 1"),
    ],
)
def test_invalid_graphml_error_names_file_and_cause(body, message, tmp_path):
    text = f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph>{body}</graph></graphml>'
    with pytest.raises(MapError, match=f"net.graphml: .*{message}"):
        load_map(write_text_file(tmp_path, "net.graphml", text))
