"""`cogarch study`: runs agents in any world, over seeds, a sweep and a transfer design."""

import json
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

from cogarch.cli import EXIT_FAILURE
from cogarch.cli.options.players import player_option
from cogarch.cli.options.study import add_study_options, create_output_directory
from cogarch.cli.options.world import (
    functions_option,
    parse_option_value,
    parse_world_options,
    world_arguments_option,
    world_option,
)
from cogarch.experiments.runner.errors import TrialError
lazy from cogarch.experiments.custom.design import Source, Transfer
lazy from cogarch.experiments.custom.study import run_experiment
lazy from cogarch.experiments.custom.study_file import StudyFile, merge_arguments

# The Transfer field that each parameter sets.
TRANSFER_FIELDS = frozendict(
    source_episodes="episodes",
    carry="carry",
    carry_memory="memory",
    threshold="threshold",
    optimum="optimum",
)


def split_assignments(pairs: tuple[str, ...]) -> dict[str, str]:
    """Return the text of each VALUE in the NAME=VALUE `pairs`, by NAME."""
    assignments = {}
    for pair in pairs:
        name, separator, text = (part.strip() for part in pair.partition("="))
        if not (name and separator and text):
            raise click.BadParameter(f"{pair} is not NAME=VALUE. Quote a name that has a space.")
        if name in assignments:
            raise click.BadParameter(f"{name} is specified more than once.")
        assignments[name] = text
    return assignments


def parse_settings(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    return {name: parse_option_value(text) for name, text in split_assignments(pairs).items()}


def parse_sweep(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    return {name: parse_value_list(text) for name, text in split_assignments(pairs).items()}


def parse_value_list(text: str) -> Any:
    """Parse comma-separated `text`. If all values are JSON, they may contain commas."""
    with suppress(ValueError, RecursionError):
        return json.loads(f"[{text}]")
    return [parse_option_value(item.strip()) for item in text.split(",")]


def parse_names(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    """Return the comma-separated names in `texts`, except "none"."""
    return [name for text in texts for name in text.replace(",", " ").split() if name != "none"]


@click.command("study")
@click.argument("agents", nargs=-1, required=True, metavar="AGENT... | FILE.toml")
@world_option
@world_arguments_option
@player_option
@functions_option
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=parse_settings,
    help='A setting of all agents, as in "decide epsilon=0.2".',
)
@click.option(
    "--sweep",
    metavar="NAME=A,B,...",
    multiple=True,
    callback=parse_sweep,
    help="Values of a setting or a world's option. Repeatable: all combinations are run.",
)
@click.option("--episodes", type=int, help="Episodes per seed.  [default: 100]")
@click.option("--seeds", type=int, help="Number of seeds, starting at --seed.  [default: 10]")
@click.option(
    "--decisions",
    "max_decisions",
    type=int,
    help="Maximum decisions per episode.  [default: 100000]",
)
@click.option("--keep-memory", is_flag=True, help="Keep working memory between episodes.")
@click.option("--window", type=int, help="Episodes in an initial, final or moving mean reward.")
@click.option("--replays/--no-replays", default=True, help="Record each variant's last episode.")
@click.option(
    "--source",
    "source_worlds",
    metavar="WORLD",
    multiple=True,
    help="Train in this world first, and add a control without training. Repeatable.",
)
@click.option(
    "--source-option",
    "source_options",
    metavar="[N.]NAME=VALUE",
    multiple=True,
    callback=parse_world_options,
    help="An option of all sources, or of the Nth. Without --source, trains in --world.",
)
@click.option("--source-episodes", type=int, help="Episodes per source.  [default: --episodes]")
@click.option(
    "--carry",
    metavar="KIND,...",
    multiple=True,
    callback=parse_names,
    help="rules, values, semantic, episodic or none.  [default: all four]",
)
@click.option(
    "--carry-memory",
    metavar="ATTRIBUTE,...",
    multiple=True,
    callback=parse_names,
    help="Also carry the working memory under these attributes of the top state.",
)
@click.option("--threshold", type=float, help="The reward for the time to threshold.")
@click.option("--optimum", type=float, help="The best possible mean reward of an episode.")
@add_study_options
@click.pass_context
def handle_study(
    context: click.Context, /, agents: tuple[str, ...], overwrite: bool, **parameters: Any
) -> None:
    """Run agents in a world for several seeds, and write tables, a report and replays.

    Each AGENT is a rule file, a saved agent or a bundled name. Alternatively, a TOML file describes
    the study, and options override it. Exits with 1 if a trial raised, and 2 if the input is
    invalid.
    """
    overrides = {
        name: value
        for name, value in parameters.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    study_file = None
    if any(agent.lower().endswith(".toml") for agent in agents):
        if len(agents) > 1:
            raise click.UsageError("A TOML file must be the only argument. List agents in it.")
        study_file = StudyFile(agents[0])
    elif "world" not in overrides:
        raise click.UsageError("--world is required, as in --world gym:Taxi-v4.")
    arguments: dict[str, Any] = study_file.arguments if study_file else {"agents": agents}
    if transfer := extract_transfer(overrides, arguments.get("transfer")):
        overrides["transfer"] = transfer
    arguments = merge_arguments(arguments, overrides)
    output_directory = create_output_directory("study", arguments.pop("out", None), overwrite)
    try:
        with study_file.locate_errors(overrides) if study_file else nullcontext():
            results = run_experiment(**arguments, out=output_directory, progress=True)
    except TrialError as error:
        click.echo(str(error), err=True)
        context.exit(EXIT_FAILURE)
    click.echo(f"{results}\n\nThe report is {output_directory.path / 'report.html'}")
    if results.failures:
        context.exit(EXIT_FAILURE)


def extract_transfer(overrides: dict[str, Any], file_transfer: Transfer | None) -> Transfer | None:
    """Remove the transfer parameters from `overrides`, and return them applied to `file_transfer`.

    Return None if there are none.
    """
    fields = {
        field: overrides.pop(name) for name, field in TRANSFER_FIELDS.items() if name in overrides
    }
    worlds, options = overrides.pop("source_worlds", ()), overrides.pop("source_options", {})
    if not (fields or worlds or options):
        return None
    if not (file_transfer or worlds or options):
        raise click.UsageError("The transfer options require --source or --source-option.")
    transfer = file_transfer or Transfer([Source()])
    sources: Any = list(map(Source, worlds)) or transfer.sources
    for key, value in options.items():
        number, _, name = key.rpartition(".")
        indices = [index for index in range(len(sources)) if number in ("", str(index + 1))]
        if not indices:
            raise click.UsageError(
                f"In --source-option {key}, {number} must be a source number from 1 to"
                f" {len(sources)}."
            )
        for index in indices:
            sources[index] = replace(
                sources[index], options={**sources[index].options, name: value}
            )
    return replace(transfer, sources=sources, **fields)
