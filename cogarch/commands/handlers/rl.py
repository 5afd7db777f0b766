"""The `rl` command."""

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.settings import (
    dispatch_get_or_set,
)


@register_command("rl")
def handle_rl(context: Context, words: list[str]) -> CommandSteps:
    """rl [--get SETTING | --set SETTING VALUE | --stats]

    Configures reinforcement learning. Example: rl --set learning on
    """
    if words[:1] in (["-S"], ["--stats"]):
        yield
        learner = context.runtime.reinforcement
        context.print_line(f"Error from last update: {learner.last_error:g}")
        context.print_line(f"Total reward in last cycle: {learner.last_reward:g}")
        context.print_line(f"Global reward since init: {learner.total_reward:g}")
    else:
        yield from dispatch_get_or_set(context, "rl", words)
