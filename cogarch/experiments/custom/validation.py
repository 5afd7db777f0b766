"""Validation of an experiment's arguments. Each error records the argument that caused it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

from cogarch.errors import CogarchError
from cogarch.experiments.runner.errors import StudyError

# The keys and list indices of an argument, such as ("transfer", "sources", 0, "episodes").
type ArgumentPath = tuple[str | int, ...]


@contextmanager
def attribute_errors(*path: str | int) -> Iterator[None]:
    """Record `path` in a CogarchError from the `with` block, unless it already has a path."""
    try:
        yield
    except CogarchError as error:
        vars(error).setdefault("argument_path", path)
        raise


def get_argument_path(error: CogarchError) -> ArgumentPath:
    """Return the path that `attribute_errors` recorded in `error`, or an empty one."""
    return getattr(error, "argument_path", ())


def require_argument(is_valid: object, expected: str, value: object, *path: str | int) -> None:
    """Unless `is_valid`, raise StudyError: the argument at `path` is `value`, not `expected`."""
    if not is_valid:
        name = ".".join(key for key in path if isinstance(key, str))
        with attribute_errors(*path):
            raise StudyError(f"{name} must be {expected}, not {value!r:.80}.")


def is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def validate_count(value: Any, maximum: int, *path: str | int) -> int:
    """Return `value`, the argument at `path`, which must be an integer from 1 to `maximum`."""
    is_valid = is_integer(value) and 1 <= value <= maximum
    require_argument(is_valid, f"an integer from 1 to {maximum:,}", value, *path)
    return int(value)


def validate_optional_number(value: Any, *path: str | int) -> float | None:
    """Return `value`, the argument at `path`, which must be a finite number or None."""
    if value is None:
        return None
    is_valid = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    require_argument(is_valid, "a finite number", value, *path)
    return float(value)


def validate_mapping(value: Any, *path: str | int) -> dict[str, Any]:
    """Return `value`, the argument at `path`, which must map names to values or be None."""
    mapping = {} if value is None else value
    is_valid = isinstance(mapping, Mapping) and all(isinstance(key, str) for key in mapping)
    require_argument(is_valid, "a mapping from names to values", value, *path)
    return dict(mapping)


def validate_names(value: Any, *path: str | int) -> tuple[str, ...]:
    """Return `value`, the argument at `path`, which must be a string or a list of strings."""
    names = tuple(value) if is_collection(value) else (value,)
    require_argument(all(isinstance(name, str) for name in names), "a list of names", value, *path)
    return names


def is_collection(value: object) -> bool:
    """Return whether `value` is an iterable other than a string or a mapping."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
