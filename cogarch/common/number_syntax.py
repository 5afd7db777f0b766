"""The syntax of numeric literals in rule text."""

import re

EXPONENT = r"(?:[eE][-+]?[0-9]+)"
_NUMBER = re.compile(rf"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){EXPONENT}?")


def is_number(text: str) -> bool:
    """Return whether `text` is an integer or float literal."""
    return _NUMBER.fullmatch(text) is not None
