"""`cogarch navigation`: runs the navigation study."""

from typing import Any

import click

from cogarch.cli.options.conditions import add_conditions_options
from cogarch.cli.options.study import add_study_options, create_output_directory
lazy from cogarch.domains.navigation.simulation import Conditions
lazy from cogarch.experiments.navigation.study import DEFAULT_AGENTS, navigation_study
lazy from cogarch.experiments.runner.tables import format_text_table


def parse_training_lengths(
    _: click.Context, __: click.Parameter, text: str | None
) -> list[int] | None:
    """Parse `text` as episode counts separated by commas or spaces. Return None if it is None."""
    try:
        return None if text is None else [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise click.BadParameter(f"Expected integers such as 25,50, not {text}.") from None


@click.command("navigation")
@click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="NAME|FILE",
    help="a-rel, a-remrel, q-rel, q-remrel, q-rel-epochs, q-remrel-epochs, online, a-chunk, homing"
    " or a rule file. Repeatable.  [default: the first seven]",
)
@click.option(
    "--training",
    callback=parse_training_lengths,
    metavar="N,N,...",
    help="Training episodes.  [default: 25,50,75,100, and 1,2,5 for online]",
)
@click.option("--repeats", default=10, show_default=True)
@click.option(
    "--tests",
    default=400,
    show_default=True,
    help="Test episodes per repeat and training length.",
)
@click.option(
    "--human",
    type=click.Path(dir_okay=False),
    help="A trace from `cogarch play navigation`, to overlay on the learning curves.",
)
@click.option("--temperature", type=float, help="Boltzmann temperature for Q agents.")
@add_conditions_options
@add_study_options
def handle_navigation(
    agents: tuple[str, ...],
    mines: int,
    motion: str,
    noise: float,
    out: str | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Compare action models with Q-learning in the mine field, after Gordon and Subramanian."""
    output_directory = create_output_directory("navigation", out, overwrite)
    conditions = Conditions(mines, motion, noise)
    results = navigation_study(
        agents or DEFAULT_AGENTS,
        conditions=conditions,
        out=output_directory,
        progress=True,
        **options,
    )
    click.echo(format_text_table(*results.build_summary_table()))
    for findings in results.findings.values():
        for finding in findings:
            click.echo(f"\n{finding}")
    if results.caveat:
        click.echo(f"\n{results.caveat}")
    click.echo(f"\nThe report is {output_directory.path / 'report.html'}")
