"""Validation of parsed JSON and TOML. `label` names the validated entry in error messages."""

import math
import reprlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cogarch.common.integers import normalize_integer
from cogarch.common.suggestions import format_suggestion
from cogarch.domains.urban.maps import AreaId, MapError, Point

VERSION = 1  # The version of both the map format and the scenario format.
MAX_METRES = 1e9


@contextmanager
def guard_file_read(path: Path, max_megabytes: int) -> Iterator[None]:
    """Check that `path` is a regular file of at most `max_megabytes`.

    I/O, parse and validation errors in the block are raised as MapError, prefixed with `path`.
    """
    try:
        if path.stat().st_size > max_megabytes * 2**20:
            raise MapError(f"The file exceeds the limit of {max_megabytes} MB for its format.")
        if not path.is_file():
            raise MapError("The path is not a regular file.")
        yield
    except OSError as error:
        raise MapError(f"{path}: {error.strerror}.") from None
    except UnicodeError:
        raise MapError(f"{path}: The file is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise MapError(f"{path}: The file is nested too deeply to parse.") from None
    # The parser's message includes the line number.
    except (ValueError, SyntaxError) as error:
        format_name = path.suffix.removeprefix(".").upper()
        raise MapError(f"{path}: The file is not valid {format_name}. {error}.") from None
    except MapError as error:
        raise MapError(f"{path}: {error}") from None


def make_value_error(label: str, expected: str, value: object) -> MapError:
    """Return the error for an entry `label` that is `value` instead of `expected`."""
    return MapError(f"{label} must be {expected}, not {reprlib.repr(value)}.")


def parse_table(
    value: Any, label: str, required_keys: list[str], optional_keys: list[str]
) -> dict[str, Any]:
    """Return the dict `value` with lowercase keys, after validating its keys and version.

    It must have all `required_keys`, and may also have `optional_keys`.
    """
    if not isinstance(value, dict):
        raise make_value_error(
            label, "a table with " + " and ".join(required_keys or optional_keys), value
        )
    allowed_keys = required_keys + optional_keys
    entries: dict[str, Any] = value
    if not all(map(str.islower, entries)):
        entries = build_unique_dict([(key.lower(), entry) for key, entry in entries.items()])
    for key in entries:
        if key not in allowed_keys:
            suggestion = (
                format_suggestion(key, allowed_keys) or f" Valid keys: {', '.join(allowed_keys)}."
            )
            raise MapError(f"{label} has the unknown key {key!r}.{suggestion}")
    for key in required_keys:
        if key not in entries:
            raise MapError(f"{label} is missing the required key {key!r}.")
    if entries.get("version", VERSION) not in (VERSION, str(VERSION)):
        raise MapError(f"version must be {VERSION}, not {entries['version']!r}.")
    return entries


def build_unique_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return `pairs` as a dict. Raise MapError for a duplicate key, which json silently accepts."""
    if len(entries := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise MapError(f"The key {key!r:.60} is duplicated in one table. Keep one.")
    return entries


def parse_list(value: Any, label: str) -> list[Any]:
    if not isinstance(value, list):
        raise make_value_error(label, "a list", value)
    return value


def parse_integer(value: Any, label: str) -> int:
    value = normalize_integer(value)
    if type(value) is not int:
        raise make_value_error(label, "an integer", value)
    return value


def parse_metres(value: Any, label: str) -> float:
    """Return `value` as a float. It must be a number of magnitude at most `MAX_METRES`."""
    if type(value) not in (int, float) or abs(value) > MAX_METRES or math.isnan(value):
        raise make_value_error(label, "a number of metres", value)
    return float(value)


def parse_point(value: Any, label: str) -> Point:
    if not (isinstance(value, list) and len(value) == 2):
        raise make_value_error(label, "[x, y]", value)
    return parse_metres(value[0], label), parse_metres(value[1], label)


def parse_area_id(value: Any, label: str) -> AreaId:
    """Return `value` as an area id: an integer or a non-empty string."""
    if type(value) is int or (isinstance(value, str) and value):
        return value
    # pandas and spreadsheets write integers as floats.
    if type(value) is float and value.is_integer():
        return int(value)
    raise make_value_error(label, "an integer or a non-empty string", value)


def parse_area_pair(value: Any, label: str) -> tuple[AreaId, AreaId]:
    if not (isinstance(value, list) and len(value) == 2):
        raise make_value_error(label, "the ids of two areas", value)
    return parse_area_id(value[0], label), parse_area_id(value[1], label)
