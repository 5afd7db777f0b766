"""The `chunk` command and its legacy form, `learn`."""

from cogarch.commands.context import HANDLERS, CommandSteps, Context, Handler, register_command
from cogarch.commands.settings import (
    print_or_set_setting,
    print_setting_group,
    register_setting_commands,
    update_settings,
)
from cogarch.commands.syntax import (
    expand_prefix,
    parse_options,
    require_argument_count,
)
from cogarch.language.lexer import unquote_word

CHUNK_MODES = frozendict(
    {
        **{mode: mode for mode in ("always", "never", "only", "except")},
        **dict.fromkeys(("on", "enabled", "all"), "always"),
        **dict.fromkeys(("off", "disabled", "none"), "never"),
        **{"flagged": "only", "unflagged": "except", "all-except": "except"},
    }
)
SINGLETON_KINDS = ("any", "constant", "identifier", "operator", "state")

register_setting_commands(
    "chunk", "When and how chunks are learned. Examples: chunk always, chunk max-chunks 200"
)


def create_chunk_mode_handler(mode: str) -> Handler:
    """Return a handler that sets `chunk mode` to `mode`."""
    return lambda context, words: print_or_set_setting(context, "chunk mode", [mode, *words])


HANDLERS.update(
    {f"chunk {word}": create_chunk_mode_handler(mode) for word, mode in CHUNK_MODES.items()}
)


@register_command("chunk learn")
def handle_chunk_learn(context: Context, words: list[str]) -> CommandSteps:
    """chunk learn [always | never | only | except]

    Sets `chunk mode`, as `chunk always` does.
    """
    return print_or_set_setting(
        context, "chunk mode", [CHUNK_MODES.get(word, word) for word in words]
    )


@register_command("learn")
def handle_learn(context: Context, words: list[str]) -> CommandSteps:
    """learn [--on | --off | --only | --except] [--all-levels | --bottom-up]

    Legacy syntax for the `chunk` settings.
    """
    mode_flags = {"on": "", "enable": "e", "off": "", "disable": "d", "only": "o", "except": "E"}
    other_flags = {"all-levels": "a", "bottom-up": "b", "list": "l"}
    negation_flags = {"local-negations": "n", "no-local-negations": "N"}
    options, operands = parse_options(words, mode_flags | other_flags | negation_flags)
    require_argument_count(operands, 0, 0, "learn [--on | --off | --only | --except]")
    values: dict[str, object] = {}
    for flag in options:
        if flag in mode_flags:
            values["chunk mode"] = CHUNK_MODES[expand_prefix(flag, CHUNK_MODES, "mode")]
        elif flag in negation_flags:
            values["chunk allow-local-negations"] = flag == "local-negations"
        elif flag != "list":
            values["chunk bottom-only"] = flag == "bottom-up"
    return update_settings(context, values) if values else print_setting_group(context, "chunk")


@register_command("chunk singleton")
def handle_chunk_singleton(context: Context, words: list[str]) -> CommandSteps:
    """chunk singleton [[--remove] KIND ATTRIBUTE KIND | --clear]

    Declares that an attribute has one value. Example: chunk singleton state name constant
    """
    options, operands = parse_options(words, {"remove": "r", "clear": "c"})
    if operands:
        identifier_argument, attribute, value_argument = require_argument_count(
            operands, 3, 3, "chunk singleton [-r] KIND ATTRIBUTE KIND"
        )
        kinds = (
            expand_prefix(identifier_argument, SINGLETON_KINDS, "kind"),
            expand_prefix(value_argument, SINGLETON_KINDS, "kind"),
        )
        attribute = unquote_word(attribute.removeprefix("^"))
    yield
    patterns = context.runtime.chunker.generalizer.grounding.singletons.patterns
    if "clear" in options:
        patterns.clear()
    elif not operands:
        for name, (identifier_kind, value_kind) in patterns.items():
            context.print_line(f"(<{identifier_kind}> ^{name} <{value_kind}>)")
    elif "remove" in options:
        patterns.pop(attribute, None)
    else:
        patterns[attribute] = kinds


@register_command("chunk stats")
def handle_chunk_stats(context: Context, words: list[str]) -> CommandSteps:
    """chunk stats

    Counts the chunks and justifications that have been created.
    """
    yield
    chunker = context.runtime.chunker
    context.print_line(
        f"Rules learned: {chunker.chunk_count}\nDuplicates ignored: {chunker.duplicate_count}"
    )
    context.print_line(
        f"Justifications made: {context.kernel.get_statistics().justification_count}"
    )
