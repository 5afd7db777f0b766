"""The `run` and `stats` commands."""

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.syntax import parse_count, parse_options, require_argument_count
from cogarch.explain.impasses import describe_stuck_agent
from cogarch.explain.notation import format_count
from cogarch.runtime.runtime import Stop

RUN_UNITS = frozendict(decision="d", elaboration="e", phase="p", output="o")
# These have no effect with one agent and no environment to update.
IGNORED_RUN_OPTIONS = frozendict(
    {"self": "s", "update": "u", "noupdate": "n", "interleave=": "i", "forever": "f"}
)


@register_command("run")
def handle_run(context: Context, words: list[str]) -> CommandSteps:
    """run [COUNT] [--decision | --elaboration | --phase | --output]

    Runs for COUNT units, or until the agent stops. `run 0` runs up to the stop phase.
    Example: run 3
    """
    options, operands = parse_options(words, RUN_UNITS | IGNORED_RUN_OPTIONS)
    require_argument_count(
        operands, 0, 1, "run [COUNT] [--decision | --elaboration | --phase | --output]"
    )
    units = [unit for unit in RUN_UNITS if unit in options]
    unit = units[0] if units and units[0] != "decision" else "cycle"
    limit = parse_count(operands[0]) if operands else 1 if units else None
    yield
    if context.kernel.is_halted():
        context.print_line("The agent has halted. Use `soar init` to start it again.")
        return
    if limit == 0 and unit == "cycle" and not context.kernel.is_at_stop_phase():
        limit = 1
    # The run depends on the memory changes so far, so they cannot be rolled back.
    if context.undo_log:
        context.undo_log.clear()
    initial_firing_count = context.kernel.get_firing_count()
    with context.tracer.enable_tracing():
        result = context.runtime.run(f"{unit}s", limit)
        if result.reason == Stop.INTERRUPTED:
            if rule := context.kernel.get_interrupting_rule():
                context.print_line(f"Rule {rule} has matched.")
            context.runtime.printer.write_text(context.describe_interruption() + "\n")
    for warning in result.warnings:
        context.runtime.printer.write_warning(warning)
    for error in result.errors:
        context.print_line(f"Error: {error}")
    if result.reason is Stop.STUCK:
        context.print_line(describe_stuck_agent(context.kernel))
    context.errors += result.errors
    firings_text = format_count(context.kernel.get_firing_count() - initial_firing_count, "rule")
    halt_text = "The agent halted." if result.reason == Stop.HALTED else ""
    cycles_text = format_count(result.decisions, "decision cycle")
    context.print_line(f"--> {cycles_text} executed. {firings_text} fired. {halt_text}".strip())


@register_command("stats")
def handle_stats(context: Context, words: list[str]) -> CommandSteps:
    """stats

    Prints rule counts, and the run statistics since the agent was last initialized.
    """
    flags = {
        "system": "s",
        "memory": "m",
        "track": "t",
        "stop-track": "T",
        "max": "M",
        "reset": "R",
        "decision": "d",
        "agent": "a",
        "learning": "l",
        "rete": "r",
    }
    options, _ = parse_options(words, flags)
    yield
    statistics = context.runtime.get_statistics()
    if "decision" in options:
        context.print_line(str(statistics.decisions))
        return
    kinds = [context.kernel.get_rule_info(name).kind for name in context.kernel.list_rule_names()]
    default_count = kinds.count("default")
    user_count = statistics.rules - default_count - statistics.chunks
    context.print_line(
        f"{statistics.rules} productions"
        f" ({default_count} default, {user_count} user, {statistics.chunks} chunks)\n"
        f"{statistics.decisions} decisions\n"
        f"{statistics.elaboration_cycles} elaboration cycles\n"
        f"{statistics.firings} production firings\n"
        f"{statistics.impasses} impasses\n"
        f"{statistics.additions + statistics.removals} wme changes"
        f" ({statistics.additions} additions, {statistics.removals} removals)\n"
        f"WM size: {statistics.elements} current"
    )
