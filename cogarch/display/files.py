"""Writes diagrams of an agent to image files."""

from os import PathLike
from os.path import lexists
from pathlib import Path

from cogarch.common.files import OutputError, expand_user_path, write_file
from cogarch.common.integers import normalize_integer_arguments
from cogarch.display.diagram import Diagram
from cogarch.display.goal_stack import build_goal_stack_diagram
from cogarch.display.memory import build_memory_diagram
from cogarch.display.memory_reader import Drawable
from cogarch.errors import CogarchError
lazy from cogarch.display.rendering import encode_figure, render_diagram

IMAGE_FORMATS = ("png", "svg", "pdf")


class DisplayError(CogarchError):
    """A diagram has invalid options or cannot be written."""


@normalize_integer_arguments
def draw_memory(
    subject: Drawable,
    path: str | PathLike[str],
    *,
    depth: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Draw the working memory of an agent, or the substructure of an object, and return the path.

    `subject` is the agent or the object. The suffix of `path` selects PNG, SVG or PDF. `depth`
    limits the number of levels: 1 draws only the roots. An existing file requires `overwrite`.
    """
    if depth is not None and depth < 1:
        raise DisplayError(f"depth must be at least 1, not {depth}.")
    return write_diagram(build_memory_diagram(subject, depth), expand_user_path(path), overwrite)


def draw_goal_stack(agent: Drawable, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
    """Draw each state of `agent` with its impasse and operators, and return the path.

    The suffix of `path` selects PNG, SVG or PDF. An existing file requires `overwrite`.
    """
    return write_diagram(build_goal_stack_diagram(agent), expand_user_path(path), overwrite)


def write_diagram(diagram: Diagram, path: Path, overwrite: bool) -> Path:
    """Render `diagram` to `path` in the format that its suffix selects, and return the path."""
    image_format = path.suffix[1:].lower()
    if image_format not in IMAGE_FORMATS:
        raise DisplayError(f"path must end with .png, .svg or .pdf, but is {path}.")
    if lexists(path) and not overwrite:
        raise DisplayError(f"{path} exists. Specify another path, or enable overwrite.")
    try:
        return write_file(path, encode_figure(render_diagram(diagram), image_format), overwrite)
    except OutputError as error:
        raise DisplayError(str(error)) from None
