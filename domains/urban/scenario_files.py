"""Loading of scenarios from TOML files."""

import re
import tomllib
from pathlib import Path
from typing import Any

from cogarch.agent import FilePath
from cogarch.commands.paths import resolve_user_path
from cogarch.common.files import expand_user_path
from cogarch.domains.urban import validation
from cogarch.domains.urban.generation import generate_map
from cogarch.domains.urban.map_files import DATA_DIRECTORY, load_bundled_map, load_map
from cogarch.domains.urban.maps import Map, MapError
from cogarch.domains.urban.scenarios import Problem, Scenario, validate_level

MAX_MEGABYTES = 5
# In a double-quoted TOML string such as "maps\town.json", a backslash starts an escape.
WINDOWS_PATH = re.compile(r'(?im)^[ \t]*map *= *"(?:[^"\\\n]|\\\\)*+\\(?!u[0-9a-f]{4})')


def load_bundled_scenario(level: int) -> Scenario:
    return load_scenario(DATA_DIRECTORY / f"level-{validate_level(level)}.toml")


def load_scenario(file: FilePath) -> Scenario:
    """Load and validate the TOML scenario in `file`, including the map that it refers to."""
    path = expand_user_path(file)
    with validation.guard_file_read(path, MAX_MEGABYTES):
        text = path.read_text(encoding="utf-8-sig")
        if WINDOWS_PATH.search(text):
            raise MapError("Write the map's path with / for each \\, or between single quotes.")
        required_keys, optional_keys = ["map", "start", "source"], ["target", "version"]
        data = validation.parse_table(
            tomllib.loads(text), "The scenario", required_keys, optional_keys
        )
        return parse_scenario(resolve_map(data["map"], path.parent), data)


def resolve_map(map_entry: Any, base_directory: Path) -> Map:
    """Return the map that `map_entry` specifies.

    It is "bundled", a path relative to `base_directory`, or a table of generator options.
    """
    if isinstance(map_entry, str):
        return (
            load_bundled_map()
            if map_entry.lower() == "bundled"
            else load_map(resolve_user_path(base_directory, map_entry))
        )
    generator_options = validation.parse_table(
        map_entry, "A map that is not a file path", ["areas"], ["seed"]
    )
    return generate_map(
        validation.parse_integer(generator_options["areas"], "areas"),
        validation.parse_integer(generator_options.get("seed", 0), "seed"),
    )


def parse_scenario(urban_map: Map, data: dict[str, Any]) -> Scenario:
    """Return `data` as a Scenario on `urban_map`.

    The target inherits omitted keys from the source.
    """
    source = validation.parse_table(data["source"], "The source", ["flag"], ["blocked"])
    target = source | validation.parse_table(
        data.get("target", {}), "The target", [], ["flag", "blocked"]
    )
    start = urban_map.resolve_area_id(
        validation.parse_area_id(data["start"], "The start"), "The start"
    )
    return Scenario(
        urban_map,
        start,
        parse_problem(urban_map, source, "source"),
        parse_problem(urban_map, target, "target"),
    )


def parse_problem(urban_map: Map, data: dict[str, Any], problem_name: str) -> Problem:
    """Return `data` as a Problem on `urban_map`. `problem_name` is used in error messages."""
    label = f"The {problem_name}'s flag"
    flag = urban_map.resolve_area_id(validation.parse_area_id(data["flag"], label), label)
    blocked = set()
    for entry in validation.parse_list(data.get("blocked", []), f"The {problem_name}'s blocked"):
        area_ids = validation.parse_area_pair(entry, f"Each barricade of the {problem_name}")
        first_id, second_id = (
            urban_map.resolve_area_id(area_id, f"One side of a barricade of the {problem_name}")
            for area_id in area_ids
        )
        if second_id not in urban_map.exits[first_id]:
            raise MapError(
                f"The {problem_name} blocks {first_id} from {second_id}, but no gateway joins them."
            )
        blocked.add(frozenset((first_id, second_id)))
    return Problem(flag, frozenset(blocked))
