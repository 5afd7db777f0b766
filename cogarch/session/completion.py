"""Tab completion of commands, options, rule names, identifiers, attribute paths and file names."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from string import ascii_uppercase

from cogarch.commands.context import Context
from cogarch.commands.element_lookup import is_memory_reference
from cogarch.commands.handlers.help import get_help_text
from cogarch.commands.paths import resolve_agent_path
from cogarch.commands.resolution import ALIASES, list_command_names, resolve_command
from cogarch.commands.script_loader import get_bundled_files
from cogarch.commands.settings import list_setting_names
from cogarch.errors import CommandError
from cogarch.explain.constant_usage import iter_constants
from cogarch.kernel.base.values import Identifier
from cogarch.language import walk
from cogarch.session.breakpoints import EVENT_TYPES, IMPASSE_TYPES, iter_operator_names

MAX_COMPLETIONS = 200
WORD_DELIMITER = re.compile(r"[\s(){};]")
FILE_COMMANDS = (
    "load ",
    "save ",
    "cd",
    "pushd",
    "ls",
    "draw",
    "output command-to-file",
    "output log",
)
RULE_COMMANDS = ("print", "why", "break", "production ", "explain ")
IDENTIFIER_COMMANDS = ("print", "why", "tree", "preferences", "wm ", "decide select", "draw")


def find_completions(context: Context, text: str) -> tuple[str, list[str]]:
    """Return the incomplete last word of `text`, and up to `MAX_COMPLETIONS` sorted completions."""
    prefix = WORD_DELIMITER.split(text)[-1]
    preceding_text = text[: len(text) - len(prefix)]
    words = re.findall(
        r"[^\s(){}]+",
        preceding_text if "{" in preceding_text else preceding_text.rpartition(";")[2],
    )
    matches: dict[str, None] = {}
    with suppress(CommandError, OSError):
        for candidate in find_candidates(context, words, prefix):
            if candidate.lower().startswith(prefix.lower()):
                matches[candidate] = None
            if len(matches) == MAX_COMPLETIONS:
                break
    return prefix, sorted(matches)


def find_candidates(context: Context, words: list[str], prefix: str) -> Iterable[str]:
    """Return the candidates for `prefix` after the preceding `words`. The caller filters them."""
    names = list_command_names(context, at_prompt=True)
    if words[:1] == ["help"]:
        words = words[1:]
    if not words:
        first_words = [name.split()[0] for name in names]
        return [
            "sp",
            "gp",
            *first_words,
            *context.aliases,
            *(alias for alias in ALIASES if len(alias) > 3),
        ]
    if prefix.lstrip("-").startswith("^"):
        identifier_name = next(
            (token for token in words[:0:-1] if is_memory_reference(token)), None
        )
        is_in_rule = words[0] in ("sp", "gp", "query", "break") or words[1:2] == ["find"]
        negation, _, path = prefix.partition("^")
        return (
            f"{negation}^{completed_path}"
            for completed_path in iter_attribute_paths(
                context, None if is_in_rule else identifier_name, path
            )
        )
    if words[0] in ("sp", "gp"):
        return context.kernel.list_rule_names() if len(words) == 1 else ()
    subcommands = [name.split()[1] for name in names if name.startswith(f"{words[0]} ")]
    if subcommands and len(words) == 1:
        return subcommands
    return iter_argument_candidates(
        context, *resolve_command(context, words, at_prompt=True), prefix
    )


def iter_argument_candidates(
    context: Context, command_name: str, words: list[str], prefix: str
) -> Iterator[str]:
    """Yield the candidates for the argument `prefix` of `command_name`, which follows `words`."""
    if prefix.startswith("-"):
        yield from re.findall(r"--[a-z][a-z-]+", get_help_text(context, command_name))
        return
    if command_name in ("rl", "smem", "epmem", "wm activation"):
        yield from list_setting_names(command_name.replace("wm activation", "wma"))
    if prefix.startswith("@") and "semantic" in context.runtime.memories.get_created_memories():
        store = context.runtime.memories.semantic.prepare_ranked_store().store
        yield from (f"@{alias}" for alias in store.aliases)
    if command_name == "break" and words:
        yield from IMPASSE_TYPES if words == ["impasse"] else iter_operator_names(context)
        return
    if command_name == "break":
        yield from EVENT_TYPES
    if command_name == "why":
        yield from ("operator", "impasse")
    follows_file_option = words[-1:] in (["path"], ["--backup"], ["--export"])
    if command_name.startswith(FILE_COMMANDS) or follows_file_option:
        yield from iter_file_names(context, prefix, command_name == "load file")
    if command_name.startswith(IDENTIFIER_COMMANDS) and (command_name != "why-not" or words):
        root_name, dot, path = prefix.partition(".")
        if dot:
            yield from (
                f"{root_name}.{completed_path}"
                for completed_path in iter_attribute_paths(context, root_name, path)
            )
        else:
            yield from iter_identifier_names(context, prefix)
    if command_name.startswith(RULE_COMMANDS):
        yield from context.kernel.list_rule_names()


def iter_identifier_names(context: Context, prefix: str) -> Iterator[str]:
    """Yield the identifiers in working memory that have the initial letter of `prefix`, if any."""
    if re.fullmatch("[A-Za-z]?[0-9]*", prefix):
        for letter in prefix[:1].upper() or ascii_uppercase:
            yield from (
                f"{letter}{number}" for number in context.kernel.list_identifier_numbers(letter)
            )


def iter_attribute_paths(context: Context, root_name: str | None, path: str) -> Iterator[str]:
    """Yield `path` with its last segment replaced by each attribute that exists there.

    The path starts at the identifier `root_name`, or at any identifier if that is None.
    """
    *segments, _ = path.split(".")
    kernel = context.kernel
    if root_name is None and not segments:
        yield from map(str, kernel.list_constants(False))
        # Include attributes that rules test, because working memory may still be empty.
        for rule in context.kernel.list_rule_sources():
            for pattern in walk.iter_patterns(rule.conditions):
                yield from map(str, iter_constants(pattern.attribute))
        return
    identifiers = [context.resolve_identifier(root_name) if root_name else None]
    for attribute in map(context.resolve_constant, segments):
        values = (
            element.value
            for identifier in identifiers
            for element in kernel.find_wmes(identifier, attribute, None)
        )
        identifiers = [value for value in dict.fromkeys(values) if isinstance(value, Identifier)]
    for identifier in identifiers[:MAX_COMPLETIONS]:
        names = {str(element.attribute) for element in kernel.find_wmes(identifier, None, None)}
        yield from (".".join([*segments, name]) for name in names)


def iter_file_names(context: Context, prefix: str, include_bundled: bool) -> Iterator[str]:
    """Yield the non-hidden entries in the directory of `prefix`.

    If `include_bundled`, also yield the names of the bundled agents.
    """
    directory = prefix[: prefix.rfind("/") + 1]
    for path in resolve_agent_path(context, directory).iterdir():
        if not path.name.startswith("."):
            yield directory + path.name + "/" * path.is_dir()
    yield from get_bundled_files() if include_bundled else ()
