"""Commands that list directories and write files. None overwrites a file without --force."""

from collections.abc import Iterator
from pathlib import Path

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.handlers.production import list_rules_by_kind
from cogarch.commands.handlers.smem import export_semantic_memory
from cogarch.commands.paths import (
    require_writable_path,
    resolve_agent_path,
    resolve_output_path,
    write_text,
)
from cogarch.commands.settings import format_setting
from cogarch.commands.syntax import parse_options, require_argument_count
from cogarch.errors import CommandError, SavedAgentError
from cogarch.explain.notation import format_count
from cogarch.language.printing import format_command_constant, format_rule
from cogarch.memories.episodic.options import split_exclusions
from cogarch.runtime.runtime import Runtime
from cogarch.runtime.settings import SETTING_DEFINITIONS, Settings
from cogarch.saving import file_format, snapshot


def parse_output_arguments(
    context: Context, command_name: str, words: list[str]
) -> tuple[dict[str, str], Path]:
    """Parse `[--force] FILE` in `words` for `command_name`. Returns the options and the path."""
    options, operands = parse_options(words, {"force": "f"})
    (file_name,) = require_argument_count(operands, 1, 1, f"{command_name} [--force] FILE")
    return options, resolve_output_path(context, file_name, options)


def format_rules(context: Context, names: list[str]) -> str:
    """Return the source text of the rules in `names`."""
    return "".join(format_rule(context.kernel.get_rule(name)) + "\n\n" for name in names)


def split_setting_items(name: str, value: str) -> list[str]:
    """Return the items in `value`, the value of the list setting `name`, as command words."""
    if name == "epmem exclusions":
        return list(map(format_command_constant, split_exclusions(value)))
    return value.split()


def iter_setting_commands(context: Context) -> Iterator[str]:
    """Yield the commands that give a new agent this agent's settings and singletons."""
    default_runtime = Runtime(0, None)
    defaults = Settings(default_runtime)
    for name, value in context.settings.items():
        if value == defaults[name] or not SETTING_DEFINITIONS[name].is_saved:
            continue
        value_text = format_setting(value)
        match name.split():
            # --set toggles one item.
            case ["epmem", "exclusions"] | ["smem", "base-incremental-threshes"]:
                default_items, current_items = (
                    {*split_setting_items(name, str(setting_value))}
                    for setting_value in (defaults[name], value)
                )
                yield from (
                    f"{name.replace(' ', ' --set ')} {item}"
                    for item in sorted(default_items ^ current_items)
                )
            case [("rl" | "wma" | "smem" | "epmem") as group, setting]:
                yield f"{group} --set {setting} {value_text}"
            case ["decide", parameter, "reduction"]:
                yield f"decide indifferent-selection --reduction-policy {parameter} {value_text}"
            case ["decide", parameter, policy]:
                yield (
                    f"decide indifferent-selection --reduction-rate {parameter} {policy}"
                    f" {value_text}"
                )
            case _:
                yield f"{name} {value_text}"
    singletons = context.runtime.chunker.generalizer.grounding.singletons.patterns
    default_singletons = default_runtime.chunker.generalizer.grounding.singletons.patterns
    if default_singletons.keys() - singletons.keys():
        yield "chunk singleton --clear"
    for attribute, (identifier_kind, value_kind) in singletons.items():
        yield f"chunk singleton {identifier_kind} {format_command_constant(attribute)} {value_kind}"


@register_command("save agent")
def handle_save_agent(context: Context, words: list[str]) -> CommandSteps:
    """save agent [--force] FILE

    Saves the whole agent, for `load agent` or Agent.load. A FILE that ends in .soar is written as
    a rule file, for `source`: settings, rules, chunks, RL values and semantic memory, but not
    working memory or episodes.
    Examples: save agent trained.agent, save agent trained.soar
    """
    options, path = parse_output_arguments(context, "save agent", words)
    yield
    require_writable_path(path, options)
    if path.suffix.lower() == ".soar":
        names = list_rules_by_kind(context, ["all"])
        parts = [
            *iter_setting_commands(context),
            "",
            export_semantic_memory(context),
            format_rules(context, names),
        ]
        write_text(path, "\n".join(parts), options)
        context.print_line(f"Saved the settings and {format_count(len(names), 'rule')} to {path}.")
        if context.settings["epmem learning"]:
            context.print_line("A rule file holds no episodes. A FILE that ends in .agent does.")
        return
    try:
        file_format.write_agent_file(
            path,
            file_format.serialize_snapshot(snapshot.take_snapshot(context.runtime), path.parent),
            "force" in options,
        )
    except SavedAgentError as error:
        raise CommandError(str(error)) from None
    context.print_line(f"Saved the agent to {path}.")


@register_command("save chunks")
def handle_save_chunks(context: Context, words: list[str]) -> CommandSteps:
    """save chunks [--force] FILE

    Writes the chunks as a rule file. Example: save chunks learned.soar
    """
    options, path = parse_output_arguments(context, "save chunks", words)
    yield
    require_writable_path(path, options)
    names = list_rules_by_kind(context, ["chunks"])
    write_text(path, format_rules(context, names), options)
    context.print_line(f"Saved {format_count(len(names), 'chunk')} to {path}.")


@register_command("pwd")
def handle_pwd(context: Context, words: list[str]) -> CommandSteps:
    """pwd

    Prints the directory in which this agent looks for files.
    """
    directory = context.get_working_directory().resolve()
    yield
    context.print_line(str(directory))


@register_command("ls")
def handle_ls(context: Context, words: list[str]) -> CommandSteps:
    """ls [DIRECTORY]

    Lists DIRECTORY, by default the one in which this agent looks for files.
    """
    if not context.is_trusted:
        raise CommandError(
            "A rule file or a rule cannot list a directory. Type the command instead."
        )
    directory = resolve_agent_path(
        context, "".join(require_argument_count(words, 0, 1, "ls [DIRECTORY]"))
    )
    yield
    try:
        names = sorted(path.name + "/" * path.is_dir() for path in directory.iterdir())
    except OSError as error:
        raise CommandError(f"{directory!s:.80} cannot be listed: {error.strerror}.") from None
    for name in names:
        if not name.startswith("."):
            context.print_line(name)
