"""Limits on the size of the constants in working memory."""

from typing import Final

from cogarch.language.limits import MAX_INTEGER_DIGITS

# The sum of two integers below this limit fits in 64 bits.
INTEGER_LIMIT: Final = 0x2000_0000_0000_0000
BIG_INTEGER_LIMIT = 10**MAX_INTEGER_DIGITS
MAX_TEXT_LENGTH: Final = 10_000_000  # Characters in one string.
MAX_TOTAL_TEXT_LENGTH: Final = 300_000_000  # Characters in all of an agent's constants.
