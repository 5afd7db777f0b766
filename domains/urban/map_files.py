"""Loading and saving of maps: the JSON format, and dispatch to GraphML by file extension."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from cogarch.agent import FilePath
from cogarch.common.files import expand_user_path, write_file
from cogarch.domains.urban import validation
from cogarch.domains.urban.graphml import read_graphml
from cogarch.domains.urban.maps import Area, Gateway, Map, MapError

DATA_DIRECTORY = Path(__file__).parent / "data"
MAX_MEGABYTES = 200


@cache
def load_bundled_map() -> Map:
    return load_map(DATA_DIRECTORY / "map.json")


def load_map(file: FilePath) -> Map:
    """Load a map from `file`, as JSON or GraphML according to its extension."""
    path = expand_user_path(file)
    with validation.guard_file_read(path, MAX_MEGABYTES):
        match path.suffix.lower():
            case ".json":
                return deserialize_map(
                    json.loads(path.read_bytes(), object_pairs_hook=validation.build_unique_dict)
                )
            case ".graphml" | ".xml":
                return read_graphml(path)
        raise MapError(
            "The extension must be .json or .graphml for a map, or .toml for a scenario, not"
            f" {path.suffix!r}."
        )


def save_map(urban_map: Map, file: FilePath, *, overwrite: bool = False) -> None:
    """Write the map `urban_map` to `file` as JSON, with one area or gateway per line."""
    data = serialize_map(urban_map)
    areas, gateways = (",\n".join(map(json.dumps, data[key])) for key in ("areas", "gateways"))
    arrays_json = f'"areas": [\n{areas}\n],\n"gateways": [\n{gateways}\n]'
    write_file(file, f'{{\n"version": {data["version"]},\n{arrays_json}\n}}\n', overwrite)


def serialize_map(urban_map: Map) -> dict[str, Any]:
    """Return `urban_map` as JSON-compatible data."""
    return {
        "version": validation.VERSION,
        "areas": [
            {"id": area.id, "vertices": [list(vertex) for vertex in area.vertices]}
            for area in urban_map.areas.values()
        ],
        "gateways": [
            {"between": list(between), "at": list(position)}
            | ({} if length is None else {"length": length})
            for between, position, length in urban_map.gateways
        ],
    }


def deserialize_map(data: Any) -> Map:
    """Validate the parsed JSON `data` and return it as a Map."""
    data = validation.parse_table(data, "The map", ["areas", "gateways"], ["version"])
    areas = enumerate(validation.parse_list(data["areas"], "areas"), 1)
    gateways = enumerate(validation.parse_list(data["gateways"], "gateways"), 1)
    return Map(
        (parse_area(entry, f"Entry {number} of areas") for number, entry in areas),
        (parse_gateway(entry, f"Entry {number} of gateways") for number, entry in gateways),
    )


def parse_area(entry: Any, label: str) -> Area:
    """Return the JSON object `entry` as an Area. `label` names it in error messages."""
    entry = validation.parse_table(entry, label, ["id", "vertices"], [])
    area_id = validation.parse_area_id(entry["id"], f"{label}: id")
    vertices = validation.parse_list(entry["vertices"], f"The vertices of area {area_id}")
    points = [validation.parse_point(vertex, f"A vertex of area {area_id}") for vertex in vertices]
    # Remove duplicates, because drawing tools repeat the first vertex at the end.
    return Area(area_id, tuple(dict.fromkeys(points)))


def parse_gateway(entry: Any, label: str) -> Gateway:
    """Return the JSON object `entry` as a Gateway. `label` names it in error messages."""
    entry = validation.parse_table(entry, label, ["between", "at"], ["length"])
    return Gateway(
        validation.parse_area_pair(entry["between"], f"{label}: between"),
        validation.parse_point(entry["at"], f"{label}: at"),
        validation.parse_metres(entry["length"], f"{label}: length") if "length" in entry else None,
    )
