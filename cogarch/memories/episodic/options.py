"""Episodic memory's settings. Every agent imports this module, so it has no costly imports."""

from dataclasses import dataclass
from typing import Any

from cogarch.common.fields import FieldGetters
from cogarch.common.parameters import (
    SettingDefinition,
    make_choice_parser,
    make_integer_parser,
    parse_boolean,
    parse_fraction,
)


@dataclass
class EpisodicOptions:
    """The values of the `epmem` settings."""

    learning: bool = False
    phase: str = "output"
    trigger: str = "dc"
    force: str = "off"
    exclusions: str = "epmem, smem"
    database: str = "memory"
    path: str = ""
    append: bool = True
    lazy_commit: bool = True
    optimization: str = "performance"
    balance: float = 1.0
    graph_match: bool = True
    timers: str = "off"
    # Soar's tuning parameters, accepted for compatibility and ignored.
    graph_match_ordering: str = "undefined"
    page_size: str = "8k"
    cache_size: int = 10_000
    merge: str = "none"


def split_exclusions(exclusions: str) -> list[str]:
    """Return the attribute names in the comma-separated string `exclusions`."""
    return [name.strip() for name in exclusions.split(",") if name.strip()]


def parse_exclusions(value: Any) -> str:
    """Normalize `value`, a string or a collection of names, to a sorted comma-separated string."""
    names = split_exclusions(value) if isinstance(value, str) else value
    if not isinstance(names, list | tuple | set) or not all(
        isinstance(name, str) for name in names
    ):
        raise ValueError("a list of attribute names")
    return ", ".join(sorted(set(names)))


EPISODIC_SETTINGS = {
    "learning": SettingDefinition(parse_boolean),
    "phase": SettingDefinition(make_choice_parser("output", "selection")),
    "trigger": SettingDefinition(make_choice_parser("dc", "output", "none")),
    "force": SettingDefinition(make_choice_parser("off", "remember", "ignore")),
    "exclusions": SettingDefinition(parse_exclusions),
    "database": SettingDefinition(make_choice_parser("memory", "file"), is_saved=False),
    "path": SettingDefinition(str, is_saved=False),
    "append": SettingDefinition(parse_boolean, is_saved=False),
    "lazy-commit": SettingDefinition(parse_boolean),
    "optimization": SettingDefinition(make_choice_parser("performance", "safety")),
    "balance": SettingDefinition(parse_fraction),
    "graph-match": SettingDefinition(parse_boolean),
    "timers": SettingDefinition(make_choice_parser("off", "one", "two", "three")),
    "graph-match-ordering": SettingDefinition(make_choice_parser("undefined", "dfs", "mcv")),
    "page-size": SettingDefinition(make_choice_parser("1k", "2k", "4k", "8k", "16k", "32k", "64k")),
    "cache-size": SettingDefinition(make_integer_parser(1)),
    "merge": SettingDefinition(make_choice_parser("none", "add")),
}


EPISODIC_PARAMETERS: FieldGetters[EpisodicOptions] = {
    "epmem learning": lambda options: options.learning,
    "epmem phase": lambda options: options.phase,
    "epmem trigger": lambda options: options.trigger,
    "epmem force": lambda options: options.force,
    "epmem exclusions": lambda options: options.exclusions,
    "epmem database": lambda options: options.database,
    "epmem path": lambda options: options.path,
    "epmem append": lambda options: options.append,
    "epmem lazy-commit": lambda options: options.lazy_commit,
    "epmem optimization": lambda options: options.optimization,
    "epmem balance": lambda options: options.balance,
    "epmem graph-match": lambda options: options.graph_match,
    "epmem timers": lambda options: options.timers,
    "epmem graph-match-ordering": lambda options: options.graph_match_ordering,
    "epmem page-size": lambda options: options.page_size,
    "epmem cache-size": lambda options: options.cache_size,
    "epmem merge": lambda options: options.merge,
}
