"""Resolves aliases and abbreviations to full command names."""

from collections.abc import Sequence
from functools import cache

from cogarch.commands.context import HANDLERS, Context
from cogarch.commands.syntax import expand_prefix
from cogarch.errors import CommandError

# Directives execute during validation, because they affect how the rest of a file is read.
DIRECTIVES = frozendict(
    {
        "load file": (
            "load file FILE\n\nLoads a rule file, or a bundled one. Example: source blocks"
        ),
        "cd": "cd DIRECTORY\n\nChanges the directory in which this agent looks for files.",
        "pushd": "pushd DIRECTORY\n\nLike cd, until the next popd.",
        "popd": "popd\n\nReturns to the directory before the last pushd.",
        "exit": "exit\n\nSkips the rest of a file, and of the files that sourced it.",
        "alias": "alias NAME WORD... | alias -r NAME\n\nDefines or removes a command alias.",
    }
)
ALIASES_BY_COMMAND = frozendict(
    {
        "help": "? man",
        "alias": "a",
        "alias -r": "un unalias",
        "exit": "quit",
        "cd": "chdir",
        "pwd": "topd dirs",
        "ls": "dir",
        "load file": "source",
        "run": "r",
        "run -d": "d step",
        "run -e": "e",
        "run 1": "s",
        "stats": "st",
        "trace": "w watch",
        "print": "p",
        "print --chunks": "pc",
        "print --stack": "ps pgs",
        "print --gds": "gds_print",
        "print --depth 0 --internal": "wmes",
        "print --varprint --depth 100": "varprint",
        "trace --assertions": "verbose",
        "soar": "soarnews",
        "soar tcl": "cli tcl",
        "preferences": "pref",
        "soar init": "init init-soar is",
        "soar stop": "interrupt ss stop stop-soar",
        "soar version": "version",
        "soar max-gp": "gp-max",
        "soar stop-phase": "set-stop-phase",
        "soar wait-snc": "waitsnc",
        "soar max-elaborations": "max-elaborations",
        "soar max-goal-depth": "max-goal-depth",
        "soar max-nil-output-cycles": "max-nil-output-cycles",
        "soar max-memory-usage": "max-memory-usage",
        "soar max-dc-time": "max-dc-time",
        "soar timers": "timers",
        "chunk max-chunks": "max-chunks",
        "chunk naming-style": "chunk-name-format",
        "chunk stats": "cs",
        "decide srand": "srand",
        "decide indifferent-selection": "indifferent-selection inds",
        "decide numeric-indifferent-mode": "numeric-indifferent-mode",
        "output warnings": "warnings",
        "output echo-commands": "echo-commands",
        "output print-depth": "default-wme-depth set-default-depth",
        "production excise": "ex excise",
        "production firing-counts": "fc firing-counts",
        "production matches": "matches",
        "production optimize-attribute": "multi-attributes",
        "production break": "pbreak",
        "production watch": "pw pwatch",
        "production find": "production-find",
        "production memory-usage": "memories",
        "production profile": "profile",
        "decide select": "select",
        "decide predict": "predict",
        "explain chunk": "c",
        "explain formation": "ef",
        "output command-to-file": "command-to-file ctf",
        "output log": "clog",
        "debug time": "time",
        "debug allocate": "allocate",
        "wm watch": "watch-wmes",
        "why-not": "whynot",
        "wm activation": "wma",
        "wm add": "add-wme aw",
        "wm remove": "remove-wme rw",
    }
)
# Unsupported Soar commands, keyed by the missing feature and the alternative.
UNSUPPORTED_COMMANDS = frozendict(
    {
        "no Tcl. Write the rules out, or generate them with gp": "set,proc,global,if,foreach,puts",
        "no libraries to load. Register Python functions": "load library,load-library",
        "no Rete files. Use `save agent`": "load rete-network,save rete-network,rete-net,rn",
        "no percept files. Record a run with `cogarch run --record`": (
            "load percepts,save percepts,capture-input,replay-input"
        ),
    }
)
ALIASES = frozendict(
    {
        alias: tuple(expansion.split())
        for expansion, aliases in ALIASES_BY_COMMAND.items()
        for alias in aliases.split()
    }
)


def list_command_names(context: Context, at_prompt: bool) -> list[str]:
    """Return all full command names, with the REPL-only ones if `at_prompt`."""
    return [*HANDLERS, *DIRECTIVES, *(context.prompt_commands if at_prompt else ())]


@cache
def build_command_table(extra_names: tuple[str, ...]) -> tuple[set[str], dict[str, list[str]]]:
    """Return the set of full names, including `extra_names`, and each command's subcommands."""
    names = [*HANDLERS, *DIRECTIVES, *extra_names]
    subcommands_by_command: dict[str, list[str]] = {}
    for command_name, *subcommand in map(str.split, names):
        subcommands_by_command.setdefault(command_name, []).extend(subcommand)
    return set(names), subcommands_by_command


def resolve_command(
    context: Context, words: Sequence[str], at_prompt: bool = False
) -> tuple[str, list[str]]:
    """Return the full name of the command in `words`, and its arguments.

    Expands aliases and unique prefixes. REPL-only commands resolve only if `at_prompt`.
    """
    first_word, *arguments = (*context.aliases.get(words[0], words[:1]), *words[1:])
    names, subcommands_by_command = build_command_table(
        tuple(context.prompt_commands) if at_prompt else ()
    )
    if first_word not in subcommands_by_command and first_word not in ALIASES:
        if first_word in context.prompt_commands:
            raise CommandError(
                f"{first_word} works only at the prompt, and not in a file or a rule."
            )
        require_supported_command(first_word)
        is_unique_prefix = (
            sum(command_name.startswith(first_word) for command_name in subcommands_by_command) == 1
        )
        first_word = expand_prefix(
            first_word,
            subcommands_by_command if is_unique_prefix else subcommands_by_command | ALIASES,
            "command",
        )
    command_name, *arguments = (*ALIASES.get(first_word, (first_word,)), *arguments)
    subcommands = subcommands_by_command[command_name]
    if arguments[:1] == ["--help"] or (
        arguments in (["?"], ["help"]) and command_name not in ("echo", "print")
    ):
        return "help", [command_name]
    if command_name == "alias" and len(arguments) < 2:
        return "aliases", arguments
    if not subcommands or (not arguments and command_name in names):
        return command_name, arguments
    if not arguments:
        raise CommandError(f"After {command_name}, give one of: {', '.join(sorted(subcommands))}.")
    if (name := f"{command_name} {arguments[0]}") not in names:
        require_supported_command(name)
        prefix = arguments[0].lstrip("-")
        subcommand = expand_prefix(prefix, subcommands, f"{command_name} subcommand")
        name = f"{command_name} {subcommand}"
    return ("help", name.split()) if arguments[1:2] == ["--help"] else (name, arguments[1:])


def require_supported_command(name: str) -> None:
    """Raise CommandError if `name` is a Soar command that cogarch does not support."""
    for explanation, names in UNSUPPORTED_COMMANDS.items():
        if name in names.split(","):
            raise CommandError(f"cogarch does not support `{name}`: it has {explanation}.")
