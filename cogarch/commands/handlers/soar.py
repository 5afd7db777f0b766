"""The `soar` command: run limits, version, reinitialization and stopping."""

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.settings import (
    print_or_set_setting,
    register_setting_commands,
)
from cogarch.commands.syntax import (
    parse_options,
    require_argument_count,
)
from cogarch.common.version import VERSION
from cogarch.kernel.base.constants import PHASES

register_setting_commands("soar", "The limits of a run. Example: soar max-elaborations 500")


@register_command("soar stop-phase")
def handle_soar_stop_phase(context: Context, words: list[str]) -> CommandSteps:
    # Also accepts the legacy form, such as `set-stop-phase --after --output`.
    phases = {"input": "i", "proposal": "p", "decision": "d", "apply": "a", "output": "o"}
    options, operands = parse_options(words, phases | {"after": "A", "before": "B"})
    for index, phase in enumerate(phases):
        if phase in options:
            operands.append(PHASES[(index + ("after" in options)) % len(PHASES)])
    return print_or_set_setting(context, "soar stop-phase", operands)


@register_command("soar version")
def handle_soar_version(context: Context, words: list[str]) -> CommandSteps:
    """soar version

    Prints the version of cogarch.
    """
    yield
    context.print_line(f"cogarch {VERSION}")


@register_command("soar init")
def handle_soar_init(context: Context, words: list[str]) -> CommandSteps:
    """soar init

    Clears working memory and restarts the agent. Keeps rules, learned values and settings.
    """
    require_argument_count(words, 0, 0, "soar init")
    yield
    context.runtime.reset()
    context.print_line("Agent reinitialized.")


@register_command("soar stop")
def handle_soar_stop(context: Context, words: list[str]) -> CommandSteps:
    """soar stop

    Stops the run when the decision cycle reaches its stop phase. In a rule: (cmd soar stop)
    """
    parse_options(words, {"self": "s"})
    yield
    context.kernel.request_stop_after_cycle()
