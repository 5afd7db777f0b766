"""The table of all settings by command name, and a mapping that reads and writes them."""

from collections.abc import Iterator, MutableMapping
from typing import Any

from cogarch.common.parameters import (
    SettingDefinition,
    SettingValue,
    define_enum_setting,
    make_choice_parser,
    make_float_parser,
    make_integer_parser,
    parse_boolean,
    parse_fraction,
)
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CommandError
from cogarch.kernel.base.constants import CHUNKING_MODES, PHASES
from cogarch.memories.episodic import options as episodic
from cogarch.memories.semantic import options as semantic
from cogarch.runtime.runtime import Runtime


def parse_forgetting_mode(value: Any) -> bool:
    """Convert a `wma forgetting` value to a boolean.

    Soar's three search methods (naive, bsearch, approx) forget the same elements, so all mean True.
    """
    return value in ("naive", "bsearch", "approx") or (value != "disabled" and parse_boolean(value))


parse_reduction_policy = make_choice_parser("exponential", "linear")
EXPLORATION_POLICIES = ("softmax", "epsilon-greedy", "boltzmann", "first", "last")
SETTING_DEFINITIONS = {
    "soar max-elaborations": SettingDefinition(make_integer_parser(1)),
    "soar max-goal-depth": SettingDefinition(make_integer_parser(1, 100_000)),
    "soar max-nil-output-cycles": SettingDefinition(make_integer_parser(1)),
    "soar max-gp": SettingDefinition(make_integer_parser(0)),
    "soar max-elements": SettingDefinition(make_integer_parser(1000)),
    "soar max-matches": SettingDefinition(make_integer_parser(1000)),
    "soar stop-phase": define_enum_setting(*PHASES, decision="decide", proposal="propose"),
    "soar wait-snc": SettingDefinition(parse_boolean),
    "decide policy": SettingDefinition(make_choice_parser(*EXPLORATION_POLICIES)),
    "decide auto-reduce": SettingDefinition(parse_boolean),
    "decide numeric-indifferent-mode": define_enum_setting("sum", "avg"),
    "decide epsilon": SettingDefinition(parse_fraction),
    "decide epsilon reduction": SettingDefinition(parse_reduction_policy),
    "decide epsilon exponential": SettingDefinition(parse_fraction),
    "decide epsilon linear": SettingDefinition(make_float_parser(0)),
    "decide temperature": SettingDefinition(make_float_parser(0)),
    "decide temperature reduction": SettingDefinition(parse_reduction_policy),
    "decide temperature exponential": SettingDefinition(parse_fraction),
    "decide temperature linear": SettingDefinition(make_float_parser(0)),
    "output enabled": SettingDefinition(parse_boolean),
    "output warnings": SettingDefinition(parse_boolean),
    "output agent-writes": SettingDefinition(parse_boolean),
    "output print-depth": SettingDefinition(make_integer_parser(1)),
    "chunk mode": define_enum_setting(*CHUNKING_MODES),
    "chunk bottom-only": SettingDefinition(parse_boolean),
    "chunk naming-style": define_enum_setting("rule", "numbered"),
    "chunk max-chunks": SettingDefinition(make_integer_parser(1)),
    "chunk max-dupes": SettingDefinition(make_integer_parser(1)),
    "chunk interrupt": SettingDefinition(parse_boolean),
    "chunk add-osk": SettingDefinition(parse_boolean),
    "chunk allow-local-negations": SettingDefinition(parse_boolean),
    "chunk automatically-create-singletons": SettingDefinition(parse_boolean),
    "chunk allow-opaque": SettingDefinition(parse_boolean),
    "chunk add-ltm-links": SettingDefinition(parse_boolean),
    "rl learning": SettingDefinition(parse_boolean),
    "rl learning-policy": define_enum_setting("sarsa", "q-learning"),
    "rl learning-rate": SettingDefinition(parse_fraction),
    "rl decay-mode": SettingDefinition(make_choice_parser("normal", "exp", "log")),
    "rl discount-rate": SettingDefinition(parse_fraction),
    "rl eligibility-trace-decay-rate": SettingDefinition(parse_fraction),
    "rl eligibility-trace-tolerance": SettingDefinition(make_float_parser(0)),
    "rl temporal-extension": SettingDefinition(parse_boolean),
    "rl temporal-discount": SettingDefinition(parse_boolean),
    "rl hrl-discount": SettingDefinition(parse_boolean),
    "rl chunk-stop": SettingDefinition(parse_boolean),
    "wma activation": SettingDefinition(parse_boolean),
    "wma decay-rate": SettingDefinition(parse_fraction),
    "wma decay-thresh": SettingDefinition(make_float_parser(0, 700)),
    "wma petrov-approx": SettingDefinition(parse_boolean),
    "wma forgetting": SettingDefinition(parse_forgetting_mode),
    "wma forget-wme": define_enum_setting("all", "lti"),
    "wma fake-forgetting": SettingDefinition(parse_boolean),
}
for group, entries in (("smem", semantic.SEMANTIC_SETTINGS), ("epmem", episodic.EPISODIC_SETTINGS)):
    for name, entry in entries.items():
        SETTING_DEFINITIONS[f"{group} {name}"] = entry
# By the first word of a setting's name, the memory that is notified when the setting changes.
MEMORY_BY_GROUP = frozendict(wma="activation", smem="semantic", epmem="episodic")


def validate_setting(name: str, value: object) -> SettingValue:
    """Return `value` parsed for the setting `name`. Raise CommandError if either is invalid."""
    if name not in SETTING_DEFINITIONS:
        raise CommandError(
            f"There is no setting `{name}`.{format_suggestion(name, SETTING_DEFINITIONS)}"
        )
    try:
        return SETTING_DEFINITIONS[name].parse_value(value)
    except ValueError as expected:
        raise CommandError(f"`{name}` takes {expected}, not {value}.") from None


class Settings(MutableMapping[str, SettingValue]):
    """A live mapping of settings. `settings["rl learning-rate"] = 0.5` has the command's effect."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def __getitem__(self, name: str) -> SettingValue:
        definition = SETTING_DEFINITIONS[name]
        value: Any = self._runtime.get_parameter(name)
        return definition.choices[value] if definition.choices else value  # type: ignore[no-any-return]

    def __setitem__(self, name: str, value: SettingValue) -> None:
        """Validate and store `value`.

        If a memory rejects the change, restore the previous value.
        """
        value = validate_setting(name, value)
        definition, runtime = SETTING_DEFINITIONS[name], self._runtime
        with runtime.lock:
            previous_value = runtime.get_parameter(name)
            stored_value = definition.choices.index(value) if definition.choices else value
            runtime.set_parameter(name, stored_value)
            memory_name = MEMORY_BY_GROUP.get(name.split()[0])
            if memory_name and stored_value != previous_value:
                try:
                    runtime.memories.apply_settings(memory_name)
                except BaseException:
                    runtime.set_parameter(name, previous_value)
                    raise

    def __delitem__(self, name: str) -> None:
        raise TypeError(f"The setting `{name}` cannot be deleted.")

    def __iter__(self) -> Iterator[str]:
        return iter(SETTING_DEFINITIONS)

    def __len__(self) -> int:
        return len(SETTING_DEFINITIONS)

    def __repr__(self) -> str:
        return repr(dict(self))
