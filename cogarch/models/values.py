"""Exact conversion of single values: features, labels and the arguments of a prediction."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from math import hypot, inf, isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np

from cogarch.errors import ActionError
from cogarch.language.model import Constant
from cogarch.models.model import ModelError

# A float represents every integer of a smaller magnitude.
EXACT_INTEGER_LIMIT = 2.0**53
NOT_FINITE_MESSAGE = "is not a finite number"
INEXACT_MESSAGE = (
    "a 64-bit float cannot represent exactly. Subtract an offset, or round it with float()"
)


class ArgumentError(ModelError, ActionError):
    """A model is called with invalid values. In a rule, only the calling action fails."""


class ConversionError(Exception):
    """A value has no exact conversion. The message is a relative clause about that value."""


def unwrap_scalar(value: Any) -> Any:
    """Return the Python equivalent of `value` if it is a NumPy scalar or a 0-d array."""
    if np.ma.is_masked(value):
        raise ConversionError("is a missing value. Remove or impute it")
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "mM":
        # item() would return a count in an unstated unit.
        raise ConversionError("is a date or a duration. Convert it to a number, such as seconds")
    return value.item() if getattr(value, "ndim", None) == 0 else value


def parse_decimal(text: str) -> Decimal:
    """Return the number in `text`. Unlike in Python source, an underscore is invalid."""
    if "_" not in text:
        with suppress(InvalidOperation):
            return Decimal(text)
    raise ConversionError(NOT_FINITE_MESSAGE)


def convert_number(value: Any) -> float:
    """Return the int or finite float that equals `value`. Raises ConversionError if none does.

    A Decimal equals a float that prints as the same digits, as Decimal("0.1") does.
    """
    value = unwrap_scalar(value)
    if isinstance(value, Integral):
        return int(value)
    if not isinstance(value, Real | Decimal):
        raise ConversionError(NOT_FINITE_MESSAGE)
    try:
        number = float(value)
    except OverflowError, ValueError:
        number = inf
    if not isfinite(number):
        raise ConversionError(NOT_FINITE_MESSAGE)
    if isinstance(value, Decimal):
        precision = len(value.as_tuple().digits) - 1
        if value in (Decimal(repr(number)), Decimal(f"{number:.{precision}e}")):
            return number
    elif value == number:
        return number
    raise ConversionError(INEXACT_MESSAGE)


def convert_float(value: Any) -> float:
    """Return the finite float that equals `value`. Raises ConversionError if none does."""
    number = convert_number(value)
    with suppress(OverflowError):
        if float(number) == number:
            return float(number)
    raise ConversionError(INEXACT_MESSAGE)


def convert_cell(value: Any) -> float:
    """Return the training value `value` as a float. It may be text, as a CSV reader yields."""
    value = unwrap_scalar(value)
    return convert_float(parse_decimal(value) if isinstance(value, str) else value)


def convert_label(value: Any) -> Constant:
    """Return `value` as the constant that rules see. Raises ConversionError if there is none."""
    value = unwrap_scalar(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return str.__str__(value) if isinstance(value, str) else convert_number(value)


def are_python_numbers(values: tuple[Any, ...]) -> bool:
    """Return whether `values` are finite Python numbers, without a call for each of them."""
    try:
        total = sum(values, 0.0)
    except TypeError, ValueError, OverflowError:
        return False
    # Any NumPy or complex operand changes the type of the sum.
    return type(total) is float and isfinite(total)


def convert_arguments(
    input_names: Sequence[str],
    values: tuple[Any, ...],
    leading_values: tuple[Any, ...] = (),
    convert: Callable[[Any], float] = convert_float,
) -> tuple[float, ...]:
    """Return `values` as Python numbers. Raises ArgumentError.

    `input_names` names the non-numeric `leading_values`, such as an action, and then `values`.
    `convert` is applied unless all are already finite Python numbers below EXACT_INTEGER_LIMIT.
    """
    if (count := len(leading_values) + len(values)) != len(input_names):
        raise ArgumentError(f"{describe_inputs(input_names)}, but got {count}")
    if are_python_numbers(values) and hypot(*values) < EXACT_INTEGER_LIMIT:
        return values
    numbers = []
    for name, value in zip(input_names[len(leading_values) :], values, strict=True):
        try:
            numbers.append(convert(value))
        except ConversionError as error:
            raise create_value_error(
                input_names, leading_values + values, f"{name} is {value!r:.60}, which {error}"
            ) from None
    return tuple(numbers)


def describe_inputs(input_names: Sequence[str]) -> str:
    return f"this model takes {len(input_names)} values ({' '.join(input_names)})"


def create_value_error(
    input_names: Sequence[str], values: Sequence[object], reason: str
) -> ArgumentError:
    """Return the error for `values` that are invalid for `input_names`, because of `reason`."""
    values_text = " ".join(f"{value!s:.60}" for value in values)
    return ArgumentError(
        f"{describe_inputs(input_names)}, but got invalid values {values_text}: {reason}"
    )
