"""Study files: the arguments of `run_experiment` in TOML."""

import os
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields
from inspect import signature
from typing import Any

from cogarch.agent import FilePath
from cogarch.common.files import expand_user_path
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CogarchError
from cogarch.experiments.custom.design import Source, Transfer
from cogarch.experiments.custom.results import ExperimentResults
from cogarch.experiments.custom.study import run_experiment
from cogarch.experiments.custom.validation import (
    ArgumentPath,
    attribute_errors,
    get_argument_path,
    require_argument,
    validate_mapping,
)
from cogarch.experiments.custom.worlds import LIBRARY_PREFIXES
from cogarch.experiments.runner.errors import StudyError

VERSION = 1
MAX_FILE_BYTES = 1_000_000
MAX_LOCATED_LINES = 1000
# These arguments describe one execution, not the experiment.
EXECUTION_ARGUMENTS = ("jobs", "scheduler", "overwrite", "progress")
FILE_KEYS = [
    "version",
    *(name for name in signature(run_experiment).parameters if name not in EXECUTION_ARGUMENTS),
]


def run_experiment_file(file: FilePath, /, **overrides: Any) -> ExperimentResults:
    """Run the experiment in the TOML `file`. `overrides` are arguments of `run_experiment`."""
    study_file = StudyFile(file)
    with study_file.locate_errors(overrides):
        return run_experiment(**merge_arguments(study_file.arguments, overrides))


def merge_arguments(arguments: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return `arguments` with `overrides`, which replace single entries of a table."""
    merged_tables = {
        name: {**arguments[name], **overrides[name]}
        for name in ("options", "players", "settings", "sweep")
        if name in arguments and isinstance(overrides.get(name), Mapping)
    }
    return {**arguments, **overrides, **merged_tables}


class StudyFile:
    """The TOML `file` of an experiment. `arguments` are for `run_experiment`.

    Relative paths are resolved against the file's directory.
    """

    def __init__(self, file: FilePath) -> None:
        self.path = expand_user_path(file)
        self.text = self.read_text()
        try:
            data = tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            line = self.text.split("\n")[error.lineno - 1]
            remedy = (
                "Write a path with / for each \\, or between single quotes."
                if "\\" in line
                else 'Write each entry once, and quote text and keys with spaces: "a b" = "text".'
            )
            raise StudyError(
                f"{self.path}:{error.lineno}:{error.colno}: Invalid TOML: {error.msg}. {remedy}"
            ) from None
        except RecursionError, ValueError:
            raise StudyError(f"{self.path}: A value is too long or too deeply nested.") from None
        with self.locate_errors():
            self.arguments = self.parse_arguments(data)

    def read_text(self) -> str:
        """Return the file's text without a byte order mark, and with LF line endings."""
        try:
            if self.path.stat().st_size > MAX_FILE_BYTES:
                raise StudyError(f"{self.path} exceeds {MAX_FILE_BYTES:,} bytes. Check the path.")
            return self.path.read_text("utf-8-sig")
        except OSError as error:
            raise StudyError(f"{self.path} cannot be read: {error.strerror}.") from None
        except UnicodeDecodeError as error:
            line_number = error.object.count(b"\n", 0, error.start) + 1
            raise StudyError(
                f"{self.path}:{line_number}: The text is not UTF-8. Save the file as UTF-8."
            ) from None

    @contextmanager
    def locate_errors(self, overridden_names: Collection[str] = ()) -> Iterator[None]:
        """Add the file and line to each error about an argument outside `overridden_names`."""
        try:
            yield
        except CogarchError as error:
            path = get_argument_path(error)
            if not path or path[0] in overridden_names:
                raise
            line_number = self.find_line(path)
            location = f"{self.path}:{line_number}" if line_number else self.path
            raise StudyError(f"{location}: {error}") from None

    def find_line(self, path: ArgumentPath) -> int | None:
        """Return the line that defines the longest prefix of `path`, or None.

        tomllib reports no positions, so this parses successively longer parts of the file.
        """
        lines = self.text.split("\n")[:MAX_LOCATED_LINES]
        best_depth, best_line, first_line = 0, None, 1
        for line_count in range(1, len(lines) + 1):
            with suppress(tomllib.TOMLDecodeError):  # The part ends inside a value.
                depth = count_present_keys(tomllib.loads("\n".join(lines[:line_count])), path)
                if depth > best_depth:
                    best_depth, best_line = depth, first_line
                first_line = line_count + 1
        return best_line

    def parse_arguments(self, data: dict[str, Any]) -> dict[str, Any]:
        """Return the parsed file `data` as arguments of `run_experiment`."""
        with attribute_errors("version"):
            if "version" not in data:
                raise StudyError(f"The file has no version. Start it with: version = {VERSION}")
            if (version := data.pop("version")) != VERSION or type(version) is not int:
                raise StudyError(
                    f"version must be {VERSION}, not {version!r}. Change it, or upgrade cogarch."
                )
        arguments = parse_table(data, FILE_KEYS)
        for name, example in ("agents", '["agent.soar"]'), ("world", '"file.py:Class"'):
            if name not in arguments:
                with attribute_errors(name):
                    raise StudyError(
                        f"{name} is missing. Add it above the first table: {name} = {example}"
                    )
        for name in arguments.keys() & {"options", "players", "settings", "sweep"}:
            arguments[name] = validate_mapping(arguments[name], name)
        if "sweep" in arguments:
            arguments["sweep"] = dict(flatten_dotted_keys(arguments["sweep"]))
        for name in arguments.keys() & {"agents", "players", "functions"}:
            arguments[name] = self.resolve_paths(arguments[name], ("", ".soar", ".py"))
        for name in arguments.keys() & {"options", "sweep"}:
            arguments[name] = self.resolve_paths(arguments[name])
        if "out" in arguments:
            require_argument(isinstance(arguments["out"], str), "a path", arguments["out"], "out")
            arguments["out"] = self.path.parent / expand_user_path(arguments["out"])
        if "transfer" in arguments:
            arguments["transfer"] = self.parse_transfer(arguments["transfer"])
        return arguments | {"world": self.resolve_world(arguments["world"])}

    def parse_transfer(self, table: Any) -> Transfer:
        """Return the Transfer in `table`. A source is a table, or the name of a world."""
        arguments = parse_table(table, [field.name for field in fields(Transfer)], "transfer")
        entries, sources = arguments.get("sources"), []
        expected = "one or more [[transfer.sources]] tables"
        require_argument(isinstance(entries, list), expected, entries, "transfer", "sources")
        for index, entry in enumerate(arguments["sources"]):
            source = parse_table(
                {"world": entry} if isinstance(entry, str) else entry,
                [field.name for field in fields(Source)],
                *("transfer", "sources", index),
            )
            world = self.resolve_world(source.get("world"))
            options = self.resolve_paths(source.get("options", {}))
            sources.append(Source(world, options, source.get("episodes")))
        arguments["sources"] = sources
        return Transfer(**arguments)

    def resolve_world(self, name: Any) -> Any:
        """Return the world `name`, with its module resolved if that is next to the file."""
        if not isinstance(name, str) or name.startswith(LIBRARY_PREFIXES):
            return name
        source, separator, member_name = name.rpartition(":")
        return f"{self.resolve_paths(source, ('', '.py'))}{separator}{member_name}"

    def resolve_paths(self, value: Any, suffixes: tuple[str, ...] = ("",)) -> Any:
        """Resolve each string in `value` that, with one of `suffixes`, names an existing file."""
        if isinstance(value, list):
            return [self.resolve_paths(item, suffixes) for item in value]
        if isinstance(value, dict):
            return {key: self.resolve_paths(item, suffixes) for key, item in value.items()}
        for suffix in suffixes if isinstance(value, str) and value else ():
            if os.path.isfile(path := self.path.parent / f"{value}{suffix}"):
                return str(path)
        return value


def parse_table(table: Any, valid_keys: list[str], *path: str | int) -> dict[str, Any]:
    """Return the TOML `table` at `path`, with underscores for the hyphens in its keys."""
    require_argument(isinstance(table, dict), "a table", table, *path)
    for key in table:
        if key.replace("-", "_") not in valid_keys:
            names = [name.replace("_", "-") for name in valid_keys]
            remedy = format_suggestion(key, names) or f" Valid keys: {', '.join(names)}."
            if path and key.replace("-", "_") in FILE_KEYS:
                remedy = " Move it above the first table."
            with attribute_errors(*path, key):
                raise StudyError(f"The key {key} is not valid here.{remedy}")
    return {key.replace("-", "_"): value for key, value in table.items()}


def flatten_dotted_keys(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the entries of `table`. TOML parses a key such as source.size as a nested table."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{name}", values) for name, values in value.items())
        else:
            yield key, value


def count_present_keys(data: Any, path: ArgumentPath) -> int:
    """Return the length of the longest prefix of `path` that exists in `data`."""
    for depth, key in enumerate(path):
        entries = dict(enumerate(data)) if isinstance(data, list) else data
        if not isinstance(entries, dict):
            return depth
        data = entries.get(key, entries.get(str(key).replace("_", "-")))
        if data is None:
            return depth
    return len(path)
