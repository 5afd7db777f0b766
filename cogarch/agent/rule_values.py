"""Reading and writing the learned values of RL rules. The caller holds the agent's lock."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from cogarch.common.interrupts import defer_interrupts
from cogarch.errors import CommandError
from cogarch.runtime.runtime import Runtime


class RuleValue(NamedTuple):
    """The learned value of an RL rule and the number of updates that it has received."""

    value: float
    updates: int


def get_rule_values(runtime: Runtime) -> dict[str, RuleValue]:
    """Return the value and update count of each RL rule of `runtime`, by rule name."""
    values = {}
    for name in runtime.kernel.list_rule_names():
        if runtime.kernel.get_rule_info(name).is_rl_rule:
            immediate, future, update_count = runtime.reinforcement.get_rule_value(name)
            values[name] = RuleValue(immediate + future, update_count)
    return values


def set_rule_values(
    runtime: Runtime,
    values: Mapping[str, float | tuple[float, int]],
    resolve_rule_name: Callable[[str], str],
) -> None:
    """Validate all `values`, which have the format of `Agent.set_values`, then store them.

    `resolve_rule_name` raises CommandError for a name that is not a rule of `runtime`.
    """
    validated_values = {}
    for name, entry in values.items():
        if not runtime.kernel.get_rule_info(resolve_rule_name(name)).is_rl_rule:
            raise CommandError(f"{name} is not an RL rule.")
        if isinstance(entry, tuple):
            value, update_count = entry
        else:
            value, update_count = entry, runtime.reinforcement.get_rule_value(name)[2]
        if not (math.isfinite(value) and 0 <= update_count < 2**62):
            raise ValueError(
                f"{name} requires a finite value and an update count from 0 to 2**62 - 1,"
                f" not {entry}."
            )
        validated_values[name] = float(value), int(update_count)
    with defer_interrupts():
        for name, (value, update_count) in validated_values.items():
            runtime.reinforcement.set_rule_value(name, 0.0, value, update_count)
