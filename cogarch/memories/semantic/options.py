"""Semantic memory's settings. Every agent imports this module, so it has no costly imports."""

import math
from typing import Any

from cogarch.common.fields import FieldGetters
from cogarch.common.parameters import (
    SettingDefinition,
    make_choice_parser,
    make_float_parser,
    make_integer_parser,
    parse_boolean,
    parse_fraction,
)


class SemanticOptions:
    """The values of the `smem` settings. The class attributes are the defaults."""

    learning = False
    database = "memory"
    path = ""
    append = True
    lazy_commit = True
    optimization = "performance"
    timers = "off"
    initial_variable_id = 1
    activation_mode = "recency"
    activate_on_query = True
    activate_on_add = False
    base_decay = 0.5
    base_update_policy = "stable"
    base_incremental_threshes = "10"
    base_inhibition = False
    base_unused_age_offset = 0
    spreading = False
    spreading_limit = 300
    spreading_depth_limit = 10
    spreading_baseline = 0.0001
    spreading_continue_probability = 0.9
    spreading_loop_avoidance = False
    spreading_edge_updating = False
    spreading_edge_update_factor = 0.99
    spreading_wma_source = False

    def get_incremental_ages(self) -> list[int]:
        """Return the ages at which the incremental update policy recomputes a base level."""
        return [int(age) for age in self.base_incremental_threshes.split()]


def parse_ages(value: Any) -> str:
    """Normalize `value`, positive integers as text, to a sorted space-separated string."""
    unique_ages = {make_integer_parser(1)(word) for word in str(value).replace(",", " ").split()}
    return " ".join(map(str, sorted(unique_ages)))


def make_positive_float_parser(maximum: float = math.inf) -> Any:
    """Return a parser for a number greater than 0 and at most `maximum`."""
    return make_float_parser(1e-12, maximum)


SETTING_PARSERS = {
    "learning": parse_boolean,
    "database": make_choice_parser("memory", "file"),
    "path": str,
    "append": parse_boolean,
    "lazy-commit": parse_boolean,
    "optimization": make_choice_parser("performance", "safety"),
    "timers": make_choice_parser("off", "one", "two", "three"),
    "initial-variable-id": make_integer_parser(1, 2**61),
    "activation-mode": make_choice_parser("recency", "frequency", "base-level"),
    "activate-on-query": parse_boolean,
    "activate-on-add": parse_boolean,
    "base-decay": make_positive_float_parser(),
    "base-update-policy": make_choice_parser("stable", "naive", "incremental"),
    "base-incremental-threshes": parse_ages,
    "base-inhibition": parse_boolean,
    "base-unused-age-offset": make_integer_parser(0),
    "spreading": parse_boolean,
    "spreading-limit": make_integer_parser(0, 1_000_000),
    "spreading-depth-limit": make_integer_parser(0, 10),
    "spreading-baseline": make_positive_float_parser(1),
    "spreading-continue-probability": make_positive_float_parser(1),
    "spreading-loop-avoidance": parse_boolean,
    "spreading-edge-updating": parse_boolean,
    "spreading-edge-update-factor": parse_fraction,
    "spreading-wma-source": parse_boolean,
}
# Not saved, so that a copied agent cannot open or erase a file.
UNSAVED_SETTINGS = ("database", "path", "append")
SEMANTIC_SETTINGS = {
    name: SettingDefinition(parser, is_saved=name not in UNSAVED_SETTINGS)
    for name, parser in SETTING_PARSERS.items()
}


SEMANTIC_PARAMETERS: FieldGetters[SemanticOptions] = {
    "smem learning": lambda options: options.learning,
    "smem database": lambda options: options.database,
    "smem path": lambda options: options.path,
    "smem append": lambda options: options.append,
    "smem lazy-commit": lambda options: options.lazy_commit,
    "smem optimization": lambda options: options.optimization,
    "smem timers": lambda options: options.timers,
    "smem initial-variable-id": lambda options: options.initial_variable_id,
    "smem activation-mode": lambda options: options.activation_mode,
    "smem activate-on-query": lambda options: options.activate_on_query,
    "smem activate-on-add": lambda options: options.activate_on_add,
    "smem base-decay": lambda options: options.base_decay,
    "smem base-update-policy": lambda options: options.base_update_policy,
    "smem base-incremental-threshes": lambda options: options.base_incremental_threshes,
    "smem base-inhibition": lambda options: options.base_inhibition,
    "smem base-unused-age-offset": lambda options: options.base_unused_age_offset,
    "smem spreading": lambda options: options.spreading,
    "smem spreading-limit": lambda options: options.spreading_limit,
    "smem spreading-depth-limit": lambda options: options.spreading_depth_limit,
    "smem spreading-baseline": lambda options: options.spreading_baseline,
    "smem spreading-continue-probability": lambda options: options.spreading_continue_probability,
    "smem spreading-loop-avoidance": lambda options: options.spreading_loop_avoidance,
    "smem spreading-edge-updating": lambda options: options.spreading_edge_updating,
    "smem spreading-edge-update-factor": lambda options: options.spreading_edge_update_factor,
    "smem spreading-wma-source": lambda options: options.spreading_wma_source,
}
