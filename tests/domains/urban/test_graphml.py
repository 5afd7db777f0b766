"""GraphML as Gephi, yEd and OSMnx write it."""

import math

import pyproj
import pytest

from cogarch.domains.urban import MapError, load_map

KEYS = "".join(
    f'<key id="{name}" attr.name="{name}" attr.type="double"/>'
    for name in ("x", "y", "lon", "lat", "length", "weight", "crs", "lanes")
)


def format_data(attributes):
    return "".join(f'<data key="{key}">{value}</data>' for key, value in attributes.items())


def format_node(node_id, content="", **attributes):
    return f'<node id="{node_id}">{format_data(attributes)}{content}</node>'


def format_edge(source, target, markup="", **attributes):
    return f'<edge source="{source}" target="{target}" {markup}>{format_data(attributes)}</edge>'


TRIANGLE = format_node("a", x=0, y=0) + format_node("b", x=30, y=0) + format_node("c", x=30, y=40)


@pytest.fixture
def load_graph(tmp_path):
    def load_elements(*elements, keys=""):
        (tmp_path / "net.graphml").write_text(
            '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"'
            f' xmlns:y="http://www.yworks.com/xml/graphml">{KEYS}{keys}'
            f'<graph edgedefault="directed">{"".join(elements)}</graph></graphml>'
        )
        return load_map(tmp_path / "net.graphml")

    return load_elements


def get_lengths(urban_map):
    return {"".join(street.between): street.length for street in urban_map.gateways}


@pytest.mark.parametrize(
    ("weights", "expected"),
    [((1, 1), (30, 40)), ((1, 2), (30, 40)), ((1, 90), (30, 90)), ((60, 80), (60, 80))],
)
def test_default_weight_is_not_a_length(load_graph, weights, expected):
    edges = format_edge("a", "b", weight=weights[0]), format_edge("b", "c", weight=weights[1])
    assert tuple(get_lengths(load_graph(TRIANGLE, *edges)).values()) == expected


def test_shortest_of_parallel_mixed_edges_with_one_id_is_kept(load_graph):
    urban_map = load_graph(
        TRIANGLE,
        format_edge("a", "b", 'id="0" sourceport="north"', length=50),
        format_edge("a", "b", 'id="0" directed="false"', length=200),
        '<hyperedge><endpoint node="b"/><endpoint node="c"/></hyperedge>',
    )
    assert get_lengths(urban_map) == {"ab": 50, "bc": 40}


def test_key_default_applies_and_unused_attributes_are_ignored(load_graph):
    urban_map = load_graph(
        TRIANGLE,
        format_node("d", '<port name="p"><data key="x">9</data></port>', x=1, y=2, lon="?", lat=""),
        format_edge("a", "b", lanes="['2', '3']", weight="heavy", label="undeclared", d1="[1]"),
        format_edge("b", "c", length=70),
        keys='<key id="d0" for="all" attr.name="Length"><default>60</default></key>'
        '<key id="d1" for="edge" attr.name="tags" attr.type="liststring"><default/></key>',
    )
    assert get_lengths(urban_map) == {"ab": 60, "bc": 70}
    assert urban_map.areas["d"].centre == (1, 2)


def test_conflicting_values_are_rejected(load_graph):
    with pytest.raises(MapError, match="The x of node a has different values"):
        load_graph(format_node("a", x=1, X=2, y=0))


def test_nested_graphs_are_flattened_with_yed_geometry(load_graph):
    def format_shape(node_id, left, top, size):
        geometry = f'<y:Geometry x="{left}" y="{top}" width="{size}" height="{size}"/>'
        return format_node(node_id, shape=f"<y:ShapeNode>{geometry}</y:ShapeNode>")

    inner_group = format_node("inner", f"<graph>{format_shape('c', 30, 40, 20)}</graph>")
    members = format_shape("b", 35, 5, 10) + inner_group + format_edge("b", "c")
    urban_map = load_graph(
        format_shape("a", 0, 0, 20),
        f'<node id="outer" yfiles.foldertype="folder"><graph>{members}</graph></node>',
        format_edge("a", "b"),
    )
    assert get_lengths(urban_map) == {"ab": 30, "bc": 40}
    assert urban_map.areas["outer"].centre == (40, -30)


def test_degrees_take_precedence_over_a_layout(load_graph):
    urban_map = load_graph(
        format_node("a", x=0, y=0, lon=10, lat=60),
        format_node("b", x=7, y=7, lon=10, lat=60.001),
        format_edge("a", "b"),
    )
    assert get_lengths(urban_map)["ab"] == pytest.approx(111.2, abs=0.1)


@pytest.mark.parametrize(
    ("code", "crs_text"),
    [
        (4171, "EPSG:4171"),
        (4807, "EPSG:4807"),  # In grads.
        (3857, "epsg:3857"),  # Scaled by 1.5 at this latitude.
        (32631, pyproj.CRS(32631).to_wkt()),
        (32631, "{'datum': 'WGS84', 'proj': 'utm', 'zone': 31, 'units': 'm'}"),
        ("+proj=utm +zone=31 +units=us-ft", "+proj=utm +zone=31 +units=us-ft"),
        (4326, "{'init': 'epsg:4326'}"),
        (4326, "+init=epsg:4326 +no_defs"),
        (4326, "WGS84"),
        (4326, "crs84"),
        (4326, "urn:ogc:def:crs:OGC:1.3:CRS84"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_any_crs_is_converted_to_metres(load_graph, code, crs_text):
    transform = pyproj.Transformer.from_crs(4326, code, always_xy=True).transform
    points = map(transform, (2.35, 2.351366, 2.35), (48.85, 48.85, 48.850899), strict=True)
    nodes = [format_node(index, x=x, y=y) for index, (x, y) in enumerate(points)]
    origin, *others = load_graph(format_data({"crs": crs_text}), *nodes).areas.values()
    assert [math.dist(origin.centre, area.centre) for area in others] == pytest.approx(
        [100, 100], abs=1
    )


@pytest.mark.parametrize("crs_text", ["epsg:999999", "epsg:4978", "{'init"])
def test_unknown_crs_is_rejected(load_graph, crs_text):
    with pytest.raises(MapError, match="crs must be a geographic or projected"):
        load_graph(format_data({"crs": crs_text}), TRIANGLE)
