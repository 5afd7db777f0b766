"""`cogarch play`: records a trace of a human or scripted pilot."""

import io
import os
import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import click

from cogarch.cli.options.conditions import add_conditions_options
from cogarch.cli.options.paths import UserPath
from cogarch.common.files import append_record, translate_write_errors
from cogarch.common.interrupts import defer_interrupts, finalize
lazy from cogarch.domains.navigation.policies import choose_scripted_turn, run_policy
lazy from cogarch.domains.navigation.simulation import Conditions, Simulation
lazy from cogarch.domains.navigation.terminal_ui import TerminalController
lazy from cogarch.experiments.navigation.traces import TraceWriter
lazy from cogarch.explain.notation import format_count

DEFAULT_SCRIPTED_EPISODES = 4


@click.command("play")
@click.argument("world", type=click.Choice(["navigation"]))
@click.option(
    "--out",
    type=UserPath(dir_okay=False, path_type=Path),
    help="A new CSV file for the trace. [default: the first free navigation-trace-N.csv]",
)
@click.option("--episodes", type=click.IntRange(1, 100_000), help="Maximum number of episodes.")
@click.option("--seed", type=int, help="Random seed for the mine fields.")
@add_conditions_options
@click.option("--scripted", is_flag=True, help="Use a scripted pilot, and label the trace so.")
def handle_play(
    world: str,
    out: Path | None,
    episodes: int | None,
    seed: int | None,
    mines: int,
    motion: str,
    noise: float,
    scripted: bool,
) -> None:
    """Steer the underwater vehicle using only its sensor readings, and record the trace."""
    conditions, generator = Conditions(mines, motion, noise), Random(seed)
    episodes = episodes or (DEFAULT_SCRIPTED_EPISODES if scripted else sys.maxsize)
    seeds = (generator.getrandbits(63) for _ in range(episodes))
    default_paths = (Path(f"navigation-trace-{number}.csv") for number in count(1))
    out = out or next(path for path in default_paths if not os.path.lexists(path))
    try:
        append_record(out, "", must_create=True)
    except OSError as error:
        message = f"{out}: {error.strerror}. Specify a new file in an existing directory."
        raise click.BadParameter(message, param_hint="--out") from None
    trace = TraceFile(out, "scripted" if scripted else "human" if sys.stdin.isatty() else "piped")
    with finalize(trace.close):
        if scripted:
            for episode_seed in seeds:
                trace.append_episode(*run_policy(choose_scripted_turn, episode_seed, conditions))
        else:
            simulations = (Simulation(episode_seed, conditions) for episode_seed in seeds)
            TerminalController(simulations, trace.append_episode).run_event_loop()


class TraceFile:
    """Appends complete episodes of `pilot` to the empty file `path`."""

    def __init__(self, path: Path, pilot: str) -> None:
        self.path, self.episode_count = path, 0
        self.buffer = io.StringIO()
        self.writer = TraceWriter(self.buffer, pilot)

    def append_episode(self, readings: Sequence[Any], outcome: Any) -> None:
        """Append all rows for `readings` and `outcome`, or none and raise OutputError."""
        with defer_interrupts(), translate_write_errors(self.path):
            self.writer.write_episode(readings, outcome)
            append_record(self.path, self.buffer.getvalue())
            self.buffer.seek(0)
            self.buffer.truncate()
            self.episode_count = self.writer.episode_count

    def close(self) -> None:
        """Print the number of recorded episodes, and delete the file if there are none."""
        if self.episode_count:
            click.echo(f"Recorded {format_count(self.episode_count, 'episode')} in {self.path}.")
        else:
            self.path.unlink(missing_ok=True)
            click.echo("No episode was recorded, so the trace file was deleted.")
