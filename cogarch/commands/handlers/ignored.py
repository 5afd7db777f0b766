"""Soar commands that are accepted, so that Soar's files load, and have no effect."""

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.errors import CommandError

VISUALIZE_SETTINGS = """rule-format memory-format line-style separate-states architectural-wmes
    color-identities use-joined-identities file-name use-same-file generate-image image-type
    viewer-launch editor-launch print-debug""".split()


@register_command("svs")
def handle_svs(context: Context, words: list[str]) -> CommandSteps:
    """svs --disable

    Has no effect: cogarch has no spatial visual system.
    """
    if not words or words[0] not in ("--enable", "-e", "--disable", "-d"):
        raise CommandError("cogarch has no spatial visual system. Remove this `svs` command.")
    yield
    if words[0] in ("--enable", "-e"):
        context.runtime.printer.write_warning(
            "cogarch has no spatial visual system, so it stays off."
        )


@register_command("debug allocate")
def handle_debug_allocate(context: Context, words: list[str]) -> CommandSteps:
    """debug allocate POOL BLOCKS

    Has no effect: memory is allocated on demand.
    """
    yield


@register_command("visualize")
def handle_visualize(context: Context, words: list[str]) -> CommandSteps:
    """visualize SETTING VALUE

    Has no effect in a file. At the prompt, `visualize` is an alias of `draw`.
    """
    if len(words) != 2 or words[0] not in VISUALIZE_SETTINGS:
        raise CommandError("Diagrams are drawn only at the prompt, with `draw`, or from Python.")
    yield
