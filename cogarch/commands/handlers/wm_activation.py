"""The `wm activation` command."""

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.element_lookup import find_element_by_timetag
from cogarch.commands.settings import dispatch_get_or_set
from cogarch.commands.syntax import expand_prefix, parse_count, require_argument_count


@register_command("wm activation")
def handle_wm_activation(context: Context, words: list[str]) -> CommandSteps:
    """wm activation [--get SETTING | --set SETTING VALUE | --history TIMETAG | --stats]

    Configures working-memory activation and forgetting. Example: wma --set activation on
    """
    if words[:1] in (["-h"], ["--history"]):
        require_argument_count(words, 2, 2, "wm activation --history TIMETAG")
        timetag = parse_count(words[1], "TIMETAG")
        yield
        print_reference_history(context, timetag)
    elif words[:1] in (["-S"], ["--stats"]):
        for word in require_argument_count(words[1:], 0, 1, "wm activation --stats [NAME]"):
            expand_prefix(word, ["forgotten-wmes"], "wma statistic")
        yield
        forgotten_count = context.runtime.memories.activation.forgotten_count
        context.print_line(
            f"{forgotten_count}" if words[1:] else f"Forgotten WMEs: {forgotten_count}"
        )
    elif words[:1] in (["-t"], ["--timers"]):
        yield
    else:
        yield from dispatch_get_or_set(context, "wma", words)


def print_reference_history(context: Context, timetag: int) -> None:
    """Print the activation reference history of the element with `timetag`."""
    tracker = context.runtime.memories.activation
    row = tracker.get_reference_history(find_element_by_timetag(context, timetag))
    if row is None:
        context.print_line(
            "The element has no history: only persistent ones do, with activation on."
        )
        return
    total_references, first_cycle, *history = row[3:]
    context.print_line(
        f"history ({sum(history[1::2])}/{total_references}, first @ d{first_cycle}):"
    )
    for cycle, reference_count in zip(history[::2], history[1::2], strict=True):
        context.print_line(f" {reference_count} @ d{cycle} ({cycle - tracker.cycle})")
