"""Right-hand-side functions for arithmetic, numeric conversion and headings."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from operator import mul, sub, truediv

from cogarch.errors import ActionError
from cogarch.kernel.base.values import Value

type Number = int | float
EARTH_RADIUS_KM = 6371


def require_number(value: Value) -> Number:
    """Return `value`, or raise ActionError if it is not a number."""
    if isinstance(value, int | float):
        return value
    raise ActionError(f"{value} is not a number")


def require_integer(value: Value) -> int:
    """Return `value`, or raise ActionError if it is not an integer."""
    if isinstance(value, int):
        return value
    raise ActionError(f"{value} is not an integer")


def promote_numbers(values: Sequence[Value]) -> list[Number]:
    """Return `values` as numbers, all converted to float if any is a float."""
    operands = [require_number(value) for value in values]
    return [float(operand) for operand in operands] if float in map(type, operands) else operands


def add_numbers(*terms: Value) -> Number:
    total: Number = 0
    for term in terms:  # Unlike sum(), this rounds after each addition, as Soar does.
        total += require_number(term)
    return total


def subtract_numbers(minuend: Value, *subtrahends: Value) -> Number:
    """Subtract `subtrahends` from `minuend`, or negate `minuend` if there are none."""
    if not subtrahends:
        return -require_number(minuend)
    return reduce(sub, map(require_number, subtrahends), require_number(minuend))


def multiply_numbers(*factors: Value) -> Number:
    product: Number = reduce(mul, map(require_number, factors), 1)
    return product


def divide_numbers(dividend: Value, *divisors: Value) -> Number:
    """Divide `dividend` by each of `divisors`, or return its reciprocal if there are none."""
    if not divisors:
        return 1 / require_number(dividend)
    return reduce(truediv, map(require_number, divisors), require_number(dividend))


def compute_quotient(dividend: Value, divisor: Value) -> int:
    """Return the integer quotient of `dividend` and `divisor`, truncated toward zero."""
    dividend, divisor = require_integer(dividend), require_integer(divisor)
    magnitude = abs(dividend) // abs(divisor)
    return magnitude if (dividend < 0) == (divisor < 0) else -magnitude


def compute_remainder(dividend: Value, divisor: Value) -> int:
    """Return the remainder of `dividend` and `divisor`, which has the sign of `dividend`."""
    dividend, divisor = require_integer(dividend), require_integer(divisor)
    return dividend - divisor * compute_quotient(dividend, divisor)


def compute_square_root(value: Value) -> float:
    if require_number(value) < 0:
        raise ActionError(f"{value} has no square root")
    return math.sqrt(require_number(value))


def convert_to_number(value: Value) -> Number:
    """Return `value` as a number, parsing it if it is a string. Raises ActionError."""
    if isinstance(value, str) and value.isascii() and "_" not in value:
        for number_type in (int, float):
            try:
                return number_type(value)
            except ValueError:
                continue
    return require_number(value)


def round_to_multiple(value: Value, step: Value) -> Number:
    """Round `value` to the nearest multiple of `step`.

    Both are treated as exact decimals, so a `step` of 0.1 introduces no binary rounding error.
    Ties are resolved as in Soar, which truncates `value` to units for an integer `step` and to
    tenths otherwise: away from zero, unless that truncation changes `value`.
    """
    exact_step = abs(Fraction(repr(require_number(step))))
    exact_value = Fraction(repr(require_number(value)))
    step_count, remainder = divmod(abs(exact_value), exact_step)
    if 2 * remainder == exact_step:
        step_count += (exact_value if isinstance(step, int) else 10 * exact_value).is_integer()
    else:
        step_count += 2 * remainder > exact_step
    rounded = step_count * (-exact_step if exact_value < 0 else exact_step)
    return int(rounded) if isinstance(step, int) else float(rounded)


def round_heading(value: Value, step: Value) -> Number:
    """Round `value` to a multiple of `step`, and normalize it to the interval (-180, 180]."""
    rounded = round_to_multiple(value, step)
    heading = 180 - (180 - Fraction(repr(rounded))) % 360
    return int(heading) if isinstance(rounded, int) else float(heading)


def compute_offsets(x1: Value, y1: Value, x2: Value, y2: Value) -> tuple[int, int]:
    """Return the vector from (`x1`, `y1`) to (`x2`, `y2`), truncating each coordinate."""
    x_offset = int(require_number(x2)) - int(require_number(x1))
    y_offset = int(require_number(y2)) - int(require_number(y1))
    return x_offset, y_offset


def compute_heading(x1: Value, y1: Value, x2: Value, y2: Value) -> int:
    """Return the heading from (`x1`, `y1`) to (`x2`, `y2`) in integer degrees from +y toward +x."""
    offsets = compute_offsets(x1, y1, x2, y2)
    # Soar's heading from a point to itself is 90.
    return int(round(math.degrees(math.atan2(*offsets)), 9)) if any(offsets) else 90


def compute_range(x1: Value, y1: Value, x2: Value, y2: Value) -> int:
    """Return the distance from (`x1`, `y1`) to (`x2`, `y2`), truncated to an integer."""
    x_offset = require_number(x2) - require_number(x1)
    y_offset = require_number(y2) - require_number(y1)
    return int(math.hypot(x_offset, y_offset))


def compute_displacement(
    projection: Callable[[float], float], heading: Value, speed: Value, time: Value
) -> int:
    """Return the rounded displacement along one axis after `time` at `speed` and `heading` degrees.

    `projection` is math.sin or math.cos, and selects the axis.
    """
    distance = require_number(speed) * require_number(time)
    return round(distance * projection(math.radians(require_number(heading))))


def compute_haversine_distance(
    latitude1: Value, longitude1: Value, latitude2: Value, longitude2: Value
) -> float:
    """Return the great-circle distance in kilometers between two points given in degrees."""
    phi1, lambda1, phi2, lambda2 = (
        math.radians(require_number(degrees))
        for degrees in (latitude1, longitude1, latitude2, longitude2)
    )
    haversine = (
        math.sin((phi2 - phi1) / 2) ** 2
        + math.cos(phi1) * math.cos(phi2) * math.sin((lambda2 - lambda1) / 2) ** 2
    )
    return 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(min(max(haversine, 0.0), 1.0)))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "+": add_numbers,
    "-": subtract_numbers,
    "*": multiply_numbers,
    "/": divide_numbers,
    "div": compute_quotient,
    "mod": compute_remainder,
    "abs": lambda value: abs(require_number(value)),
    "sqrt": compute_square_root,
    "sin": lambda angle: math.sin(require_number(angle)),
    "cos": lambda angle: math.cos(require_number(angle)),
    # Adding 0 converts -0.0, which is not a distinct symbol, to 0.0.
    "atan2": lambda y, x: math.atan2(require_number(y) + 0, require_number(x) + 0),
    "min": lambda value, *values: min(promote_numbers((value, *values))),
    "max": lambda value, *values: max(promote_numbers((value, *values))),
    "int": lambda value: int(convert_to_number(value)),
    "floor": lambda value: math.floor(require_number(value)),
    "float": lambda value: float(convert_to_number(value)),
    "round-off": round_to_multiple,
    "round-off-heading": round_heading,
    "compute-heading": compute_heading,
    "compute-range": compute_range,
    "extrapolate-x-position": lambda x, heading, speed, time: (
        require_number(x) + compute_displacement(math.sin, heading, speed, time)
    ),
    "extrapolate-y-position": lambda y, heading, speed, time: (
        require_number(y) - compute_displacement(math.cos, heading, speed, time)
    ),
    "haversine": compute_haversine_distance,
}
