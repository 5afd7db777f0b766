"""`cogarch transfer`: runs the transfer study."""

from typing import Any

import click

from cogarch.cli.options.study import add_study_options, create_output_directory
lazy from cogarch.experiments.transfer.learners import BUNDLED_AGENTS
lazy from cogarch.experiments.transfer.study import run_study


@click.command("transfer")
@click.option(
    "--level",
    "levels",
    type=click.IntRange(0, 2),
    multiple=True,
    help="0 the same problem, 1 a moved flag, 2 a barricade. Repeatable.  [default: all]",
)
@click.option(
    "--agent",
    "agents",
    metavar="NAME|FILE",
    multiple=True,
    help="memory, search, rl, semantic, episodic or a rule file. Repeatable.  [default: the five]",
)
@click.option("--map", metavar="FILE", help="A map (.json, .graphml) or a scenario (.toml).")
@click.option("--generated", metavar="AREAS", type=int, help="Generate a map of this many areas.")
@click.option("--maps", type=click.IntRange(1), default=1, help="Number of maps to generate.")
@click.option("--trials", type=click.IntRange(1), default=40, show_default=True)
@add_study_options
def handle_transfer(
    agents: tuple[str, ...], out: str | None, overwrite: bool, **options: Any
) -> None:
    """Run Gorski and Laird's transfer study in the urban world.

    Each agent trains on a source problem, and then solves a target problem with and without the
    learned knowledge. Prints the results next to the paper's Table 1, and writes tables, a report
    and replays.
    """
    output_directory = create_output_directory("transfer", out, overwrite)
    click.echo(
        run_study(agents=agents or BUNDLED_AGENTS, out=output_directory, progress=True, **options)
    )
    click.echo(f"\nThe report is {output_directory.path / 'report.html'}")
