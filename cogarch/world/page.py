"""Renders recordings as one self-contained HTML page."""

import base64
import hashlib
import json
from collections.abc import Iterable
from html import escape
from pathlib import Path
from string import Template

from cogarch.world.recording import Recording
from cogarch.world.shapes import Shape, heat

MAX_VALUE = 1e300  # Keeps the range of the color scale finite.


def replay_page(recordings: Iterable[Recording], title: str = "Replay") -> str:
    """Return an HTML page with `title` that shows `recordings` side by side under one slider."""
    recordings = list(recordings)
    values = [shape["value"] for run in recordings for shape in run.shapes if has_value(shape)]
    scale = min(values, default=0.0), max(values, default=0.0)
    runs = [
        {
            "title": recording.title,
            "shapes": [
                shape | {"heat": heat(shape["value"], *scale)} if has_value(shape) else shape
                for shape in recording.shapes
            ],
            "scale": [[f"value {bound:.3g}", heat(bound, *scale)] for bound in scale if values],
            "perceptions": recording.perceptions,
            "episodes": [episode | {"generator": None} for episode in recording.episodes],
        }
        for recording in recordings
    ]
    page, style, script = (
        Path(__file__).with_suffix(suffix).read_text("utf-8") for suffix in (".html", ".css", ".js")
    )
    return Template(page).substitute(
        title=escape(title),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        runs=encode_script_json(runs),
    )


def encode_script_json(data: object) -> str:
    """Encode `data` as JSON for a script element.

    NaN and infinities, which shapes may contain, become null. `<` is escaped, so that no string can
    close the element.
    """
    try:
        return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    except ValueError:
        return encode_script_json(json.loads(json.dumps(data), parse_constant=lambda _: None))


def has_value(shape: Shape) -> bool:
    """Return whether `shape` has a numeric `value` whose magnitude is below MAX_VALUE."""
    return type(shape.get("value")) in (int, float) and abs(shape["value"]) < MAX_VALUE
