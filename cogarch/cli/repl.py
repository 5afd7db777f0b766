"""`cogarch repl`: starts a debug session on a terminal or on piped input."""

import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from cogarch.cli import EXIT_FAILURE
from cogarch.cli.options.players import load_players, player_option, require_multi_agent_world
from cogarch.cli.options.world import functions_option, world_arguments_option, world_option
from cogarch.common.interrupts import finalize
from cogarch.common.termination import Termination
from cogarch.common.version import VERSION
from cogarch.errors import LoadError
from cogarch.saving.file_format import is_saved_agent
from cogarch.world import MultiAgentWorld, World
from cogarch.world.focused_view import focus_world
from cogarch.world.functions import load_functions
lazy from cogarch.repl.highlighting import OUTPUT_STYLES, iter_colored_spans
lazy from cogarch.repl.loop import CONTINUATION_PROMPT, PROMPT, Repl, iter_statements
lazy from cogarch.repl.terminal import run_prompt_loop
lazy from cogarch.session.session import Session


@click.command("repl")
@click.argument("files", nargs=-1)
@world_option
@world_arguments_option
@player_option
@click.option("--focus", metavar="NAME", help="The agent of a multi-agent world to debug.")
@functions_option
@click.option("--seed", type=int, help="Random seed for the agent and the world.")
@click.option("--echo", is_flag=True, help="Print piped commands too, to make a transcript.")
@click.make_pass_decorator(Termination, ensure=True)
def handle_repl(
    termination: Termination,
    files: tuple[str, ...],
    world: str | None,
    options: dict[str, Any],
    players: dict[str, list[str]],
    focus: str | None,
    functions: tuple[str, ...],
    seed: int | None,
    echo: bool,
) -> None:
    """Run an agent step by step, inspect its state, and explain its decisions.

    FILES are rule files or bundled agents, and the first can be a saved agent. Commands can also be
    piped in; the exit code is then 1 if any of them failed.
    """

    def print_error(message: str) -> None:
        sys.stdout.flush()
        click.secho(message, err=not echo, fg="red" if use_color else None)

    def adapt_world(loaded_world: World, session_seed: int) -> World:
        """Return `loaded_world` or, if it has several agents, the focused agent's view of it."""
        if not (players or focus or isinstance(loaded_world, MultiAgentWorld)):
            return loaded_world
        shared_world = require_multi_agent_world(loaded_world, "--player or --focus")
        name = focus or next(iter(shared_world.agent_names), "")
        if name in players:
            raise click.UsageError(f"{name} is in focus, so give its files as FILES, not --player.")
        agents = load_players(shared_world, all_files, players, session_seed, user_functions, name)
        return focus_world(shared_world, name, agents)

    if options and world is None:
        raise click.UsageError("--option requires --world.")
    if (players or focus) and world is None:
        raise click.UsageError("--player and --focus require --world.")
    all_files, user_functions = files, load_functions(functions)
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty()
    use_color = is_interactive and not os.environ.get("NO_COLOR")
    output = write_highlighted if use_color else sys.stdout.write
    session = Session(output, seed, world, options, user_functions, adapt_world)
    repl = Repl(session, print_error)
    # `session.target` is looked up at exit, because commands such as `back` replace it.
    with (
        finalize(lambda: session.target.close_resources(), is_interruptible=True),
        finalize(lambda: session.target.runtime.memories.commit_databases()),
    ):
        if files and is_saved_agent(files[0]):
            session.load_saved_agent(Path(files[0]))
            files = files[1:]
        if is_interactive:
            click.echo(f"cogarch {VERSION}, seed {session.seed}. `help` lists the commands.")
            try:
                repl.load_files(files, seed)
            except LoadError as error:
                print_error(f"{error}\nNothing was loaded. Fix the error, and type `reload`.")
            run_prompt_loop(repl, lambda: bool(termination.signal_number))
            return
        repl.load_files(files, seed)
        if session.is_cancelled:
            raise KeyboardInterrupt
        lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "surrogateescape")
        for text in iter_statements(lines):
            if echo and text.strip():
                click.echo(PROMPT + f"\n{CONTINUATION_PROMPT}".join(text.strip("\n").split("\n")))
            repl.execute_input(text)
            sys.stdout.flush()
            if session.is_cancelled:
                raise KeyboardInterrupt
            if session.has_quit:
                break
    if repl.has_failed or session.target.runtime.printer.log_error:
        raise SystemExit(EXIT_FAILURE)


def write_highlighted(text: str) -> None:
    """Write `text` to standard output, colored by `OUTPUT_STYLES`."""
    styled_spans = (
        click.style(span, fg=color) if color else span
        for color, span in iter_colored_spans(text, OUTPUT_STYLES)
    )
    click.echo("".join(styled_spans), nl=False)
