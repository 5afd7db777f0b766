"""Prints and changes settings, for the commands of every setting group."""

from collections.abc import Sequence

from cogarch.commands.context import HANDLERS, CommandSteps, Context, Handler, register_command
from cogarch.commands.syntax import (
    expand_prefix,
    parse_options,
    require_argument_count,
)
from cogarch.common.parameters import SettingValue
from cogarch.errors import CommandError
from cogarch.runtime.settings import SETTING_DEFINITIONS, validate_setting

# Soar settings that have no effect in cogarch. Each accepts the listed values, or any value if its
# tuple is empty.
IGNORED_SETTINGS: frozendict[str, tuple[str, ...]] = frozendict(
    {
        "soar timers": (),
        "soar keep-all-top-oprefs": (),
        "soar max-memory-usage": (),
        "soar max-dc-time": (),
        "soar tcl": ("off",),
        "output echo-commands": (),
        "output console": (),
        "output verbose": (),
        "output callbacks": (),
        "chunk timers": (),
        "chunk explain-interrupt": (),
        "chunk warning-interrupt": (),
        "wma max-pow-cache": (),
        "wma timers": (),
        "rl meta": (),
        "rl trace": (),
        "rl update-log-path": (),
        "rl meta-learning-rate": (),
        "rl step-size-parameter": (),
        "rl apoptosis-decay": (),
        "rl apoptosis-thresh": (),
        "rl apoptosis": ("none",),
    }
)


def format_setting(value: SettingValue) -> str:
    """Format `value` as commands print it, with on and off for booleans."""
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def list_setting_names(group: str) -> list[str]:
    """Return the setting names in `group`, including ignored ones, without the group prefix."""
    names = [*SETTING_DEFINITIONS, *IGNORED_SETTINGS]
    return [name.split(" ", 1)[1] for name in names if name.startswith(f"{group} ")]


def print_setting_group(context: Context, group: str) -> CommandSteps:
    """Print the name and value of every setting in `group`."""
    yield
    for name in SETTING_DEFINITIONS:
        if name.startswith(f"{group} "):
            context.print_line(f"{name.split(' ', 1)[1]}: {format_setting(context.settings[name])}")


def print_or_set_setting(context: Context, name: str, words: Sequence[str]) -> CommandSteps:
    """Set the setting `name` to the value in `words`, or print its value if `words` is empty."""
    require_argument_count(words, 0, 2 if name in IGNORED_SETTINGS else 1, f"{name} [VALUE]")
    if name in IGNORED_SETTINGS:
        if words and IGNORED_SETTINGS[name] and words[0] not in IGNORED_SETTINGS[name]:
            raise CommandError(
                f"cogarch has only `{name} {IGNORED_SETTINGS[name][0]}`, not {words[0]:.80}."
                " Remove this line."
            )
        yield
    elif words:
        value = validate_setting(name, words[0])
        yield
        context.settings[name] = value
    else:
        yield
        context.print_line(format_setting(context.settings[name]))


def update_settings(context: Context, values: dict[str, object]) -> CommandSteps:
    """Validate every setting in `values`, then assign them all."""
    settings = {name: validate_setting(name, value) for name, value in values.items()}
    yield
    context.settings.update(settings)


def create_setting_handler(name: str) -> Handler:
    """Return a handler that prints or sets the setting `name`."""
    return lambda context, words: print_or_set_setting(context, name, words)


def register_setting_commands(group: str, description: str) -> None:
    """Register command `group`, with `description` as its help, and a subcommand per setting."""

    @register_command(group)
    def handle_group(context: Context, words: list[str]) -> CommandSteps:
        return print_setting_group(context, group)

    handle_group.__doc__ = f"{group} [SETTING [VALUE]]\n\n{description}"
    for setting in list_setting_names(group):
        if " " not in setting:
            HANDLERS[f"{group} {setting}"] = create_setting_handler(f"{group} {setting}")


def dispatch_get_or_set(context: Context, group: str, words: list[str]) -> CommandSteps:
    """Handle `[--get SETTING | --set SETTING VALUE]` in `words` for the settings of `group`."""
    flag = words[0] if words and words[0].startswith("-") else "--get"
    options, _ = parse_options([flag], {"get": "g", "set": "s"})
    operands = words[1:] if words[:1] == [flag] else words
    if not operands and "set" not in options:
        return print_setting_group(context, group)
    require_argument_count(
        operands, 2 if "set" in options else 1, 2, f"{group} --set SETTING VALUE"
    )
    name = expand_prefix(operands[0], list_setting_names(group), f"{group} setting")
    return print_or_set_setting(context, f"{group} {name}", operands[1:])
