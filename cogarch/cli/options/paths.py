"""The parameter type of file paths."""

import os
from pathlib import Path
from typing import Any

import click


class UserPath(click.Path):
    """A click path type that expands a leading `~`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


USER_PATH = UserPath(path_type=Path)
