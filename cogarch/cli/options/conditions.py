"""The options that `cogarch play` and `cogarch navigation` share."""

from collections.abc import Callable
from typing import Any

import click


def add_conditions_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the options --mines, --motion and --noise to `command`."""
    for option in (
        click.option("--noise", default=0.0, help="Maximum sensor error; 0.05 is 5%."),
        click.option(
            "--motion",
            type=click.Choice(["stationary", "drifting", "seeking"]),
            default="drifting",
            show_default=True,
            help="Motion model of the mines.",
        ),
        click.option("--mines", default=25, show_default=True, help="Number of mines."),
    ):
        command = option(command)
    return command
