"""The `wm add` and `wm remove` commands."""

from contextlib import nullcontext, suppress
from functools import partial

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.element_lookup import require_elements
from cogarch.commands.syntax import parse_count, require_argument_count
from cogarch.common.interrupts import defer_interrupts
from cogarch.errors import CommandError, StaleError
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Element


@register_command("wm add")
def handle_wm_add(context: Context, words: list[str]) -> CommandSteps:
    """wm add IDENTIFIER [^]ATTRIBUTE VALUE

    Adds an element that persists until it is removed. A VALUE of * creates an identifier.
    Examples: wm add i2 ^light green, wm add s1.io.input-link ^block *
    """
    if words[3:] == ["+"]:
        raise CommandError("Only a rule can propose an operator. Omit the +.")
    identifier_word, attribute_word, value_word = require_argument_count(
        words, 3, 3, "wm add IDENTIFIER ^ATTRIBUTE VALUE"
    )
    yield
    identifier = context.resolve_identifier(identifier_word)
    attribute = context.resolve_value(attribute_word.lstrip("^"))
    # An action's addition is committed with those of the other actions.
    with nullcontext() if context.is_in_action else context.runtime.edit_working_memory():
        if value_word == "*":
            context.print_line(repr(context.kernel.add_identifier(identifier, attribute)))
        else:
            context.kernel.add_wme(identifier, attribute, context.resolve_value(value_word))


@register_command("wm remove")
def handle_wm_remove(context: Context, words: list[str]) -> CommandSteps:
    """wm remove TIMETAG | IDENTIFIER [^]ATTRIBUTE [VALUE]

    Removes an element, or all values of an attribute. `print --internal` shows timetags.
    Examples: wm remove 17, wm remove i2 ^light
    """
    require_argument_count(
        words, 1, 4, "wm remove TIMETAG, or wm remove IDENTIFIER ^ATTRIBUTE [VALUE]"
    )
    if len(words) == 1:
        parse_count(words[0], "TIMETAG")
    yield
    elements = require_elements(context, " ".join(words))
    if any(element.acceptable for element in elements):
        raise CommandError(
            "An operator proposal cannot be removed. It retracts when its rule stops matching,"
            " or is excised."
        )
    for element in elements:
        context.kernel.require_removable(element)
    if context.is_in_action:
        # The other firings of this elaboration cycle may have matched the elements.
        context.kernel.defer_call(partial(remove_elements, context.kernel, elements))
    else:
        with defer_interrupts(), context.runtime.edit_working_memory():
            remove_elements(context.kernel, elements)


def remove_elements(kernel: Kernel, elements: list[Element]) -> None:
    """Remove those of `elements` that are still in working memory."""
    for element in elements:
        with suppress(StaleError):
            kernel.remove_wme(element.identifier, element.attribute, element.value)
