"""Normalizes Python data, such as a world's input, for conversion to WMEs."""

import numbers
from collections.abc import Mapping
from typing import Any, Final

from cogarch.errors import ActionError

MAX_INPUT_DEPTH: Final = 100
MAX_INPUT_LENGTH: Final = 10_000_000


def check_input_depth(depth: int) -> None:
    """Raise ActionError if `depth` exceeds MAX_INPUT_DEPTH."""
    if depth > MAX_INPUT_DEPTH:
        raise ActionError(
            "the value contains a reference cycle, or is nested more than"
            f" {MAX_INPUT_DEPTH} levels deep"
        )


def normalize_constant(value: object) -> object:
    """Convert `value`, such as a bool or a NumPy scalar, to an exact str, int or float."""
    if hasattr(value, "item") and getattr(value, "ndim", 1) == 0:
        value = value.item()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise ActionError(f"{value!r:.60} is not a string, a number or an object of this agent")


def normalize_input_value(value: Any) -> Any:
    """Convert `value` to None, a constant, a dict (an object) or a list (multiple values)."""
    value_type = type(value)
    if (
        value_type is int
        or value_type is str
        or value_type is float
        or value_type is dict
        or value_type is list
        or value is None
    ):
        return value
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    is_array = getattr(value, "ndim", 0) > 0
    if (is_array or value_type is range) and len(value[: MAX_INPUT_LENGTH + 1]) > MAX_INPUT_LENGTH:
        raise ActionError(f"the sequence has more than {MAX_INPUT_LENGTH:,} items")
    if is_array:
        return dict(enumerate(value.tolist() if value.ndim == 1 else value))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (list, range)):
        return list(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)  # Set iteration order differs between processes.
    try:
        return normalize_constant(value)
    except ActionError:
        raise ActionError(
            f"{value!r:.60} is not a string, number, bool, dict, list, tuple or array"
        ) from None


def normalize_list_item(value: Any) -> Any:
    """Normalize the list item `value`. A nested list has no attribute, so it becomes an object."""
    value = normalize_input_value(value)
    return dict(enumerate(value)) if type(value) is list else value


def get_item_id(item: dict[Any, Any]) -> Any:
    """Return the "id" entry of `item` if it is a constant, else None."""
    item_id = normalize_input_value(item.get("id"))
    return None if type(item_id) is dict or type(item_id) is list else item_id
