"""Expansion of a sweep and a transfer design into the settings and worlds of each variant."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from cogarch.common.suggestions import format_suggestion
from cogarch.experiments.custom.design import KNOWLEDGE_KINDS, Source, Stage, Transfer
from cogarch.experiments.custom.tables import RESERVED_COLUMNS
from cogarch.experiments.custom.validation import (
    attribute_errors,
    is_collection,
    require_argument,
    validate_count,
    validate_mapping,
    validate_names,
    validate_optional_number,
)
from cogarch.experiments.custom.worlds import WorldFactory, resolve_world
from cogarch.experiments.runner.errors import StudyError
from cogarch.runtime.settings import validate_setting

MAX_EPISODES = 10_000_000
MAX_SWEEP_POINTS = 10_000
SOURCE_EPISODES = "source episodes"  # The swept name for the length of the training.


class SweepPoint(NamedTuple):
    """One combination of swept values, with the settings and worlds that result from it."""

    parameters: dict[str, Any]  # By column name.
    settings: dict[str, Any]
    target: Stage
    sources: list[Stage]


def validate_transfer(transfer: Transfer) -> Transfer:
    """Return `transfer` with a list of Sources, each with a WorldFactory or None as its world."""
    require_argument(isinstance(transfer, Transfer), "a Transfer", transfer, "transfer")
    arguments: Any = transfer.sources
    arguments = list(arguments) if is_collection(arguments) else [arguments]
    require_argument(arguments, "one or more worlds", arguments, "transfer", "sources")
    carry = validate_names(transfer.carry, "transfer", "carry")
    for kind in carry:
        if kind not in KNOWLEDGE_KINDS:
            with attribute_errors("transfer", "carry"):
                raise StudyError(
                    f"transfer.carry accepts {', '.join(KNOWLEDGE_KINDS)}, not {kind!r}."
                    f"{format_suggestion(kind, KNOWLEDGE_KINDS)} For working memory, list its"
                    " attributes in transfer.memory (--carry-memory)."
                )
    if transfer.episodes is not None:
        validate_count(transfer.episodes, MAX_EPISODES, "transfer", "episodes")
    memory = validate_names(transfer.memory, "transfer", "memory")
    return replace(
        transfer,
        sources=[validate_source(source, index) for index, source in enumerate(arguments)],
        carry=carry,
        memory=tuple(attribute.removeprefix("^") for attribute in memory),
        threshold=validate_optional_number(transfer.threshold, "transfer", "threshold"),
        optimum=validate_optional_number(transfer.optimum, "transfer", "optimum"),
    )


def validate_source(argument: Any, index: int) -> Source:
    """Return the source `argument`, which is at `index` in its Transfer, as a Source."""
    path = "transfer", "sources", index
    source = argument
    if not isinstance(source, Source):
        source = Source(options=argument) if isinstance(argument, Mapping) else Source(argument)
    if source.episodes is not None:
        validate_count(source.episodes, MAX_EPISODES, *path, "episodes")
    return replace(source, options=validate_mapping(source.options, *path, "options"))


def validate_sweep(sweep: Any, has_transfer: bool) -> dict[str, list[Any]]:
    """Return the list of values of each name in `sweep`."""
    value_lists = {}
    for name, values in validate_mapping(sweep, "sweep").items():
        values = list(values) if is_collection(values) else values
        is_valid = isinstance(values, list) and 0 < len(set(map(str, values))) == len(values)
        require_argument(is_valid, "a list of distinct values", values, "sweep", name)
        with attribute_errors("sweep", name):
            if (name == SOURCE_EPISODES or name.startswith("source.")) and not has_transfer:
                raise StudyError(f"The sweep of {name} requires a transfer. Add a source world.")
            for value in values:
                if name == SOURCE_EPISODES:
                    validate_count(value, MAX_EPISODES, "sweep", name)
                elif is_setting_name(name):
                    validate_setting(name, value)
        value_lists[name] = values
    point_count = math.prod(map(len, value_lists.values()))
    expected = f"at most {MAX_SWEEP_POINTS:,} combinations"
    require_argument(point_count <= MAX_SWEEP_POINTS, expected, point_count, "sweep")
    return value_lists


def is_setting_name(name: str) -> bool:
    """Return whether the swept `name` is a setting. Unlike a world's option, each has a space."""
    return " " in name and name != SOURCE_EPISODES


def iter_sweep_points(
    sweep: dict[str, list[Any]], settings: dict[str, Any], target: Stage, transfer: Transfer | None
) -> Iterator[SweepPoint]:
    """Yield each combination of the values in `sweep`, applied to `settings` and the worlds."""
    sources: Any = transfer.sources if transfer else []
    source_worlds: list[WorldFactory | None] = []
    for index, source in enumerate(sources):
        with attribute_errors("transfer", "sources", index, "world"):
            source_worlds.append(None if source.world is None else resolve_world(source.world))
    default_training = (transfer and transfer.episodes) or target.episode_count
    for values in product(*sweep.values()):
        point = dict(zip(sweep, values, strict=True))
        point_settings, target_options, source_options = dict(settings), {}, {}
        for name, value in point.items():
            if is_setting_name(name):
                point_settings[name] = value
            elif name.startswith("source."):
                source_options[name.removeprefix("source.")] = value
            elif name != SOURCE_EPISODES:
                target_options[name.removeprefix("world.")] = value
        target_world = target.world.override_options(target_options)
        source_stages = [
            Stage(
                (world or target_world)
                .override_options(source.options)
                .override_options(source_options),
                point.get(SOURCE_EPISODES) or source.episodes or default_training,
            )
            for source, world in zip(sources, source_worlds, strict=True)
        ]
        columns = {
            f"world.{name}" if name in RESERVED_COLUMNS else name: value
            for name, value in point.items()
        }
        yield SweepPoint(
            columns, point_settings, target._replace(world=target_world), source_stages
        )
