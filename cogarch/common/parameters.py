"""Definitions of settings, and parsers for their values.

A parser raises ValueError with a description of the expected values, such as "on or off".
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

SettingValue = bool | int | float | str
BOOLEAN_WORDS = frozendict(
    {
        **dict.fromkeys(("on", "yes", "true", "enable", "--on", "--enable", "-e"), True),
        **dict.fromkeys(("off", "no", "false", "disable", "--off", "--disable", "-d"), False),
    }
)


def parse_boolean(value: Any) -> bool:
    """Convert `value`, case-insensitively, to the boolean that BOOLEAN_WORDS assigns to it."""
    word = str(value).lower()
    if word not in BOOLEAN_WORDS:
        raise ValueError("on or off")
    return BOOLEAN_WORDS[word]


def make_integer_parser(minimum: int, maximum: int = 2**31 - 1) -> Callable[[Any], int]:
    """Return a parser for decimal integers from `minimum` to `maximum` inclusive."""

    def parse_value(value: Any) -> int:
        text = str(value)
        if not (text.isdecimal() and len(text) < 20 and minimum <= int(text) <= maximum):
            raise ValueError(f"an integer from {minimum:,} to {maximum:,}")
        return int(text)

    return parse_value


def make_float_parser(minimum: float, maximum: float = math.inf) -> Callable[[Any], float]:
    """Return a parser for finite floats from `minimum` to `maximum` inclusive."""

    def parse_value(value: Any) -> float:
        try:
            number = float(value)
        except TypeError, ValueError:
            number = math.nan
        if not (math.isfinite(number) and minimum <= number <= maximum):
            upper_bound_text = f"to {maximum:g}" if math.isfinite(maximum) else "up"
            raise ValueError(f"a number from {minimum:g} {upper_bound_text}")
        return number

    return parse_value


def make_choice_parser(*choices: str, **synonyms: str) -> Callable[[Any], str]:
    """Return a parser for one of `choices`. `synonyms` maps alternative names to choices."""

    def parse_value(value: Any) -> str:
        word = synonyms.get(str(value), str(value))
        if word not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return word

    return parse_value


class SettingDefinition(NamedTuple):
    """The parser and the storage options of one setting."""

    parse_value: Callable[[Any], SettingValue]
    # If not empty, the attribute stores an index into this sequence.
    choices: Sequence[str] = ()
    # Included in snapshots. False for settings that refer to a file.
    is_saved: bool = True


def define_enum_setting(*choices: str, **synonyms: str) -> SettingDefinition:
    """Define a setting that stores an index into `choices`. `synonyms` maps aliases to choices."""
    return SettingDefinition(make_choice_parser(*choices, **synonyms), choices)


parse_fraction = make_float_parser(0, 1)
