"""Conversion of integer-like arguments, such as NumPy's, to `int`."""

from collections.abc import Callable
from functools import wraps
from operator import index
from typing import Any


def normalize_integer(value: Any) -> Any:
    """Return `value` as an `int` if it is integer-like, otherwise unchanged.

    `random` and `json` reject a NumPy integer, and arithmetic on one can overflow.
    """
    if value is None or isinstance(value, int):
        return value
    try:
        return index(value)
    except TypeError:
        return value


def normalize_integer_arguments[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Decorate `function`, so that it receives each argument through `normalize_integer`."""

    @wraps(function)
    def call_function(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        return function(
            *map(normalize_integer, arguments),
            **{name: normalize_integer(value) for name, value in options.items()},
        )

    return call_function
