"""Right-hand-side functions for strings and for converting symbols to strings."""

from collections.abc import Callable
from datetime import datetime

from cogarch.errors import ActionError
from cogarch.kernel.base.values import Value


def concatenate_values(*values: Value) -> str:
    """Join `values` without a separator, formatting floats with six decimal places.

    Adding 0 converts -0.0, which is not a distinct symbol, to 0.0.
    """
    return "".join([f"{value + 0:.6f}" if type(value) is float else str(value) for value in values])


def convert_to_string(value: Value) -> str:
    """Return `value` as a string. The string for a float parses back to the same float."""
    if not isinstance(value, float):
        return str(value)
    fixed_point_text = f"{value + 0:.17f}"
    return fixed_point_text if float(fixed_point_text) == value else repr(value)


def require_string(value: Value) -> str:
    """Return `value`, or raise ActionError if it is not a string."""
    if isinstance(value, str):
        return value
    raise ActionError(f"{value} is not a string")


def select_if_equal(left: Value, right: Value, true_value: Value, false_value: Value) -> Value:
    """Return `true_value` if `left` and `right` are the same symbol, or else `false_value`."""
    return true_value if type(left) is type(right) and left == right else false_value


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "crlf": lambda: "\n",
    "concat": concatenate_values,
    "string": convert_to_string,
    "strlen": lambda value: len(concatenate_values(value)),
    "trim": lambda text: require_string(text).strip(),
    "capitalize-symbol": lambda text: require_string(text)[:1].upper() + require_string(text)[1:],
    "ifeq": select_if_equal,
    "timestamp": lambda: datetime.now().isoformat(" ", "milliseconds"),
}
