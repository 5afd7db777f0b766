"""Argument parsing shared by all commands: abbreviations, options, counts and conditions."""

import getopt
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CommandError, LoadError
from cogarch.language.lexer import BAR_STRING
from cogarch.language.model import Condition
from cogarch.language.parser import parse_conditions

IDENTIFIER_IN_CONDITION = re.compile(
    rf"{BAR_STRING}|(?P<start>\(\s*(?:state\s+)?)(?P<name>[A-Za-z][0-9]+)(?=\s)"
)
MAX_OPTION_WORDS = 10_000


def expand_prefix(prefix: str, choices: Collection[str], category: str) -> str:
    """Return the item of `choices` that equals `prefix`, or the only one that starts with it.

    Raises CommandError otherwise, with `category` as the name for the items.
    """
    if prefix in choices:
        return prefix
    matches = [choice for choice in choices if prefix and choice.startswith(prefix)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise CommandError(f"{prefix} could be {' or '.join(matches)}. Use a longer prefix.")
    choices_hint = (
        f" The choices are: {', '.join(choices)}." if len(choices) <= 30 else " Try `help`."
    )
    suggestion = format_suggestion(prefix.lower(), choices) or choices_hint
    raise CommandError(f"There is no {category} {prefix:.80}.{suggestion}")


def parse_options(
    words: Sequence[str], short_names: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Split `words` into options, keyed by long name, and operands.

    `short_names` maps each long name to its letter. A long name that ends in = takes a value.
    """
    # getopt is slow and quadratic, so it receives only the words up to the last option's value.
    end_index = 0
    for index, word in enumerate(words):
        if word.startswith("-"):
            end_index = index + 2
    if not end_index:
        return {}, list(words)
    if end_index > MAX_OPTION_WORDS:
        raise CommandError(f"Put the options among a command's first {MAX_OPTION_WORDS:,} words.")
    short_options = "".join(
        letter + ":" * name.endswith("=") for name, letter in short_names.items() if letter
    )
    try:
        option_pairs, operands = getopt.gnu_getopt(
            list(words[:end_index]), short_options, list(short_names)
        )
    except getopt.GetoptError as error:
        names = ", ".join(f"--{name.rstrip('=')}" for name in short_names) or "none"
        raise CommandError(
            f"{error.msg[0].upper()}{error.msg[1:]}. The options: {names}."
        ) from None
    long_names = {f"-{letter}": name.rstrip("=") for name, letter in short_names.items()}
    options = {long_names.get(flag, flag[2:]): value for flag, value in option_pairs}
    return options, [*operands, *words[end_index:]]


def parse_count(word: str, parameter_name: str = "COUNT") -> int:
    """Parse `word` as a non-negative integer. An error message names `parameter_name`."""
    if not (word.isdecimal() and len(word) < 30):
        raise CommandError(f"{parameter_name} must be a non-negative integer, not {word:.80}.")
    return int(word)


def require_argument_count(
    words: Sequence[str], minimum: int, maximum: int, usage: str
) -> Sequence[str]:
    """Return `words` if it has `minimum` to `maximum` items, or else raise with `usage`."""
    if not minimum <= len(words) <= maximum:
        raise CommandError(f"Wrong number of arguments. Usage: {usage}")
    return words


def join_rule_text(words: Sequence[str]) -> str:
    """Join `words` into conditions or actions, restoring the braces that the lexer removed."""
    return " ".join(
        f"{{{word}}}" if re.search(r"\s", re.sub(BAR_STRING, "", word)) else word for word in words
    )


def parse_text[Parsed](parse: Callable[[str], Parsed], text: str) -> Parsed:
    """Return `parse(text)`, converting a LoadError to a CommandError."""
    try:
        return parse(text)
    except LoadError as error:
        raise CommandError(error.problems[0].message) from None


def parse_query_conditions(text: str) -> tuple[tuple[Condition, ...], list[str]]:
    """Parse the conditions in `text`, which may test identifiers, as (s1 ^io <io>) does.

    Returns the conditions and the identifier names. Each identifier becomes a variable of the same
    name, which the caller must bind.
    """
    identifier_names = []

    def replace_identifier(match: re.Match[str]) -> str:
        if not match["name"]:
            return match[0]
        identifier_names.append(match["name"].upper())
        return f"{match['start']}<{identifier_names[-1]}>"

    conditions = parse_text(parse_conditions, IDENTIFIER_IN_CONDITION.sub(replace_identifier, text))
    return conditions, identifier_names
