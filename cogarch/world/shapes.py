"""Constructors for the shapes that draw a world in a replay.

Coordinates are in world units, and y points up. Geometric shapes accept the keyword arguments of
`Style`. Colors are CSS names or #rrggbb.
"""

from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

Point = Iterable[float]
Shape = dict[str, Any]

VIRIDIS_COLORS = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))


class Style(TypedDict, total=False):
    """The optional style arguments of a shape."""

    fill: str
    # Replaces `fill` with a color from a scale that spans all values on the page.
    value: float
    stroke: str
    width: float  # Stroke width in pixels.
    opacity: float
    label: str  # Text at the center of the shape.
    tip: str  # Tooltip text.
    key: str  # Identifies a scenery shape for `restyle`.
    legend: str  # Text of the legend entry for the shape's color.
    stays: bool  # If True, the shape remains visible for the rest of the episode.


def polygon(points: Iterable[Point], **style: Unpack[Style]) -> Shape:
    """Return a closed polygon with the vertices `points`."""
    return {"kind": "polygon", "points": [round_coordinates(point) for point in points], **style}


def rectangle(corner: Point, size: Point, **style: Unpack[Style]) -> Shape:
    """Return an axis-aligned rectangle with the lower left `corner` and `size` (width, height)."""
    (x, y), (width, height) = corner, size
    return polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], **style)


def line(points: Iterable[Point], **style: Unpack[Style]) -> Shape:
    """Return a polyline through `points`."""
    return {"kind": "line", "points": [round_coordinates(point) for point in points], **style}


def circle(centre: Point, radius: float, **style: Unpack[Style]) -> Shape:
    """Return a circle of `radius` around `centre`."""
    return {
        "kind": "circle",
        "points": [round_coordinates(centre)],
        "radius": float(radius),
        **style,
    }


def sector(centre: Point, radius: float, start: float, end: float, **style: Unpack[Style]) -> Shape:
    """Return the sector of `radius` around `centre` between the angles `start` and `end`.

    Angles are in degrees, counterclockwise from the x axis.
    """
    angles = sorted(round_coordinates((start, end)))
    return circle(centre, round(radius, 3), **style) | {"kind": "sector", "angles": angles}


def text(at: Point, **style: Unpack[Style]) -> Shape:
    """Return a shape that draws only its `label`, at the point `at` and in the color `fill`."""
    return {"kind": "text", "points": [round_coordinates(at)], **style}


def restyle(name: str, **style: Unpack[Style]) -> Shape:
    """Return a shape that applies `style` to the scenery shape whose `key` is `name`."""
    return {"kind": "restyle", **style, "key": name}


def gauge(name: str, value: object) -> Shape:
    """Return a readout that lists `name` and `value` next to the drawing."""
    label = f"{value:.6g}" if isinstance(value, float) else str(value)
    return {"kind": "gauge", "key": name, "label": label}


def heat(value: float, low: float, high: float) -> str:
    """Map `value` to a color between dark violet at `low` and yellow at `high`."""
    fraction = min(max((value - low) / (high - low), 0.0), 1.0) if high > low else 0.5
    position = fraction * (len(VIRIDIS_COLORS) - 1)
    index = min(int(position), len(VIRIDIS_COLORS) - 2)
    channels = zip(VIRIDIS_COLORS[index], VIRIDIS_COLORS[index + 1], strict=True)
    return "#" + "".join(
        f"{round(start + (end - start) * (position - index)):02x}" for start, end in channels
    )


def round_coordinates(numbers: Iterable[float]) -> list[float]:
    """Return `numbers` as floats rounded to three decimal places."""
    return [round(float(number), 3) for number in numbers]
