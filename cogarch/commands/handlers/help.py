"""The `help`, `echo` and `aliases` commands."""

import inspect
from collections.abc import Collection

from cogarch.commands.context import HANDLERS, CommandSteps, Context, register_command
from cogarch.commands.resolution import ALIASES, DIRECTIVES, list_command_names, resolve_command
from cogarch.commands.syntax import expand_prefix

HELP_CATEGORIES = frozendict(
    {
        "Run": "run episode break unbreak back goto trace soar",
        "Inspect": "tree print query changes preferences stats world draw",
        "Explain": "why why-not explain check",
        "Rules": "load reload production save",
        "Modify": "wm decide chunk rl smem epmem output",
    }
)
RULE_HELP = """sp {NAME CONDITION... --> ACTION...}

Adds a rule, or replaces the one of that name. gp generates one per combination of [ ] lists.
Example: sp {hello (state <s> ^superstate nil) --> (write |Hello| (crlf)) (halt)}"""


def get_help_text(context: Context, name: str) -> str:
    """Return the usage and description of command `name`, or "" for a plain setting."""
    texts = DIRECTIVES | context.prompt_commands
    return texts[name] if name in texts else inspect.getdoc(HANDLERS[name]) or ""


@register_command("help")
def handle_help(context: Context, words: list[str]) -> CommandSteps:
    """help [COMMAND]

    Lists the commands, or describes COMMAND. Example: help why-not
    """
    names = [name for name in list_command_names(context, True) if get_help_text(context, name)]
    if words in (["sp"], ["gp"]):
        texts = [RULE_HELP]
    elif words:
        group_names = [name for name in names if name.split()[:1] == words]
        selected_names = group_names or [resolve_command(context, words, True)[0]]
        texts = [
            get_help_text(context, selected_name)
            or get_help_text(context, selected_name.split()[0])
            for selected_name in selected_names
        ]
        aliases = [
            alias for alias, expansion in ALIASES.items() if [" ".join(expansion)] == selected_names
        ]
        texts[-1] += f"\nAlso typed as: {', '.join(aliases)}" if aliases else ""
    else:
        texts = [format_command_overview(dict.fromkeys(name.split()[0] for name in names))]
    yield
    context.print_line("\n\n".join(dict.fromkeys(texts)))


def format_command_overview(command_names: Collection[str]) -> str:
    """Format `command_names` as a table with one row per help category."""
    groups = {
        title: [word for word in words.split() if word in command_names]
        for title, words in HELP_CATEGORIES.items()
    }
    groups["Rules"].insert(0, "sp")
    groups["Others"] = sorted(set(command_names).difference(*groups.values()))
    lines = [f"  {title:10}{' '.join(words)}" for title, words in groups.items()]
    return "\n".join(["`help COMMAND` explains each of these, with examples:", *lines])


@register_command("echo")
def handle_echo(context: Context, words: list[str]) -> CommandSteps:
    """echo [--nonewline] WORD...

    Prints each WORD, separated by spaces.
    """
    yield
    omits_newline = words[:1] in (["-n"], ["--nonewline"])
    context.runtime.printer.write_text(
        " ".join(words[omits_newline:]) + ("" if omits_newline else "\n")
    )


@register_command("aliases")
def handle_aliases(context: Context, words: list[str]) -> CommandSteps:
    """aliases [NAME]

    Prints the expansion of every alias, or of NAME. So does `alias` without an expansion.
    """
    yield
    expansions = ALIASES | context.aliases
    for name in [expand_prefix(word, expansions, "alias") for word in words] or sorted(expansions):
        context.print_line(f"{name:24} = {' '.join(expansions[name])}")
