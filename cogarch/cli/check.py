"""`cogarch check`: static checking of rule files."""

import json
from contextlib import closing, nullcontext
from typing import Any

import click

from cogarch.cli import EXIT_BAD_INPUT, EXIT_FAILURE
from cogarch.cli.options.world import functions_option, world_arguments_option, world_option
lazy from cogarch.check import check
lazy from cogarch.world import load_world
lazy from cogarch.world.functions import load_functions

JSON_VERSION = 1


@click.command("check")
@click.argument("files", nargs=-1, required=True)
@world_option
@world_arguments_option
@functions_option
@click.option(
    "--function",
    "function_names",
    metavar="NAME",
    multiple=True,
    help="A function that Python will register. May be repeated.",
)
@click.option(
    "--ignore", metavar="CODE", multiple=True, help="A finding code to suppress. May be repeated."
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def handle_check(
    files: tuple[str, ...],
    world: str | None,
    options: dict[str, Any],
    functions: tuple[str, ...],
    function_names: tuple[str, ...],
    ignore: tuple[str, ...],
    as_json: bool,
) -> None:
    """Check an agent's rule files for mistakes, without executing them.

    FILES are checked together, as one agent. Exits with 0 if there are no findings, 1 if there are
    only warnings, and 2 if the files cannot be loaded.
    """
    if options and world is None:
        raise click.UsageError("--option requires --world.")
    function_names = (*function_names, *load_functions(functions))
    with closing(load_world(world, **options)) if world else nullcontext() as world_instance:
        findings = check(*files, world=world_instance, functions=function_names, ignore=ignore)
    if as_json:
        report = {"version": JSON_VERSION, "findings": [finding.to_dict() for finding in findings]}
        click.echo(json.dumps(report, indent=2))
    elif findings:
        click.echo("\n".join(map(str, findings)))
    if any(finding.severity == "error" for finding in findings):
        raise SystemExit(EXIT_BAD_INPUT)
    if findings:
        raise SystemExit(EXIT_FAILURE)
