"""Command-line options that all studies share."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import click

lazy from cogarch.experiments.runner.output_directory import (
    NumberedOutputDirectory,
    OutputDirectory,
)

STUDY_OPTIONS = (
    click.option("--seed", default=0, show_default=True, help="The only source of randomness."),
    click.option(
        "--jobs",
        type=click.IntRange(1, 1000),
        help="Number of local worker processes.  [default: one per core]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster."),
    click.option(
        "--out",
        type=click.Path(file_okay=False),
        help="Output directory.  [default: a new one in results/]",
    ),
    click.option("--overwrite", is_flag=True, help="Replace existing results in --out."),
)


def add_study_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the options --seed, --jobs, --scheduler, --out and --overwrite to `command`."""
    for option in reversed(STUDY_OPTIONS):
        command = option(command)
    return command


def create_output_directory(
    study_name: str, path: str | PathLike[str] | None, overwrite: bool
) -> OutputDirectory:
    """Return the output directory for `path`, or a numbered one for `study_name` if it is None."""
    return (
        NumberedOutputDirectory(f"results/{study_name}")
        if path is None
        else OutputDirectory(path, overwrite)
    )
