"""The options that select a world and Python functions."""

import json
from typing import Any

import click


def parse_option_value(text: str) -> Any:
    """Parse `text` as JSON, or return it unchanged if it is not JSON."""
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError, RecursionError:
        return text


def parse_world_options(
    _: click.Context, __: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    """Parse NAME=VALUE `pairs` into keyword arguments. A VALUE that is not JSON is a string."""
    options = {}
    for pair in pairs:
        name, separator, text = pair.partition("=")
        if not (name and separator):
            raise click.BadParameter(f"{pair} is not NAME=VALUE.")
        options[name.replace("-", "_")] = parse_option_value(text)
    return options


world_option = click.option(
    "--world", metavar="NAME", help="A bundled world, module:Class, gym:ID or pettingzoo:ID."
)
world_arguments_option = click.option(
    "-o",
    "--option",
    "options",
    metavar="NAME=VALUE",
    multiple=True,
    callback=parse_world_options,
    help="A keyword argument for the world's constructor.",
)
functions_option = click.option(
    "--functions",
    metavar="MODULE",
    multiple=True,
    help="A Python file or module whose functions rules can call.",
)
