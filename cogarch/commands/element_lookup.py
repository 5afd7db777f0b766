"""Finds working-memory elements by timetag or by pattern."""

import re

from cogarch.commands.context import CONTEXT_VARIABLE, IDENTIFIER, PATH, Context
from cogarch.commands.syntax import parse_count
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CommandError
from cogarch.kernel.base.values import Element, Value

SYMBOL = r"(\|(?:\\.|[^|\\])*\||[^\s()^|]+)"
ELEMENT_PATTERN = re.compile(rf"\(\s*{SYMBOL}\s*\^\s*{SYMBOL}\s+{SYMBOL}\s*(\+?)\s*\)")


def is_memory_reference(word: str) -> bool:
    """Return whether `word` is an identifier, context variable, path, timetag or pattern."""
    is_value_reference = any(
        pattern.fullmatch(word) for pattern in (IDENTIFIER, CONTEXT_VARIABLE, PATH)
    )
    return is_value_reference or word.isdecimal() or word.startswith("(")


def resolve_pattern(
    context: Context, identifier: str, attribute: str, value: str
) -> list[Value | None]:
    """Resolve `identifier`, `attribute` and `value` to values, with None for the wildcard *."""
    return [
        None if identifier == "*" else context.resolve_identifier(identifier),
        *(
            None if word == "*" else context.resolve_value(word)
            for word in (attribute.lstrip("^"), value)
        ),
    ]


def find_element_by_timetag(context: Context, timetag: int) -> Element:
    """Return the element with `timetag`. Raises CommandError if there is none."""
    if timetag < 2**62 and (elements := context.kernel.find_wmes_by_timetag(timetag, timetag)):
        return elements[0]
    raise CommandError(f"No element in working memory has timetag {timetag}.")


def find_elements(context: Context, target: str) -> list[Element]:
    """Return the elements that match `target`: a timetag, or a pattern with * as the wildcard."""
    if target.isdecimal():
        return [find_element_by_timetag(context, parse_count(target, "TIMETAG"))]
    match = ELEMENT_PATTERN.fullmatch(target)
    if not match:
        raise CommandError(
            f"Expected a pattern (ID ^ATTRIBUTE VALUE), with * for any field, not {target:.80}."
        )
    elements = context.kernel.find_wmes(*resolve_pattern(context, match[1], match[2], match[3]))
    return [element for element in elements if element.acceptable == bool(match[4])]


def require_elements(context: Context, subject: str) -> list[Element]:
    """Return the elements that match `subject`. Raises CommandError if there are none.

    `subject` is a timetag, or (S1 ^name value), where the parentheses and the value are optional.
    """
    words = subject.strip("() ").split(maxsplit=2)
    if len(words) > 1:
        subject = f"({words[0]} ^{words[1].lstrip('^')} {words[2] if len(words) > 2 else '*'})"
    if elements := find_elements(context, subject):
        return elements
    attribute = words[1].lstrip("^") if words[1:] else ""
    other_attributes = {
        str(element.attribute) for element in find_elements(context, f"({words[0]} ^* *)")
    } - {attribute}
    suggestion = format_suggestion(attribute, other_attributes)
    raise CommandError(f"Working memory has no {subject}.{suggestion}")
