"""Expansion of the gp command: one rule per element of the Cartesian product of its [lists]."""

import re
from collections.abc import Iterator
from itertools import product

from cogarch.language.lexer import BAR_STRING, COMMENT, QUOTED_STRING
from cogarch.language.source import ParseError, SourceSpan

type Fragment = tuple[str, int]  # The text and its offset in the source.

_BRACKET = re.compile(rf"{BAR_STRING}|{QUOTED_STRING}|{COMMENT}|([\[\]])", re.DOTALL)
_VALUE = re.compile(rf"{COMMENT}|(?=\S)((?:[^\s|\\\#]|\\.?)*)({BAR_STRING})?", re.DOTALL)


class GpExpansion:
    """An iterable of the rule texts that one gp command generates."""

    def __init__(self, span: SourceSpan) -> None:
        """Split `span` into literal text and value lists. Raises ParseError for an invalid list."""
        self.span = span
        # Literal text is a segment with a single alternative.
        self.segments: list[list[Fragment]] = []
        text, offset, end, get_location = span
        open_offset = None
        for match in _BRACKET.finditer(text, offset, end):
            if match[1] == "[" and open_offset is None:
                open_offset = match.start()
            elif match[1] == "[":
                raise ParseError(
                    get_location(match.start()), "Lists do not nest. Close the first with ]."
                )
            elif match[1] == "]":
                if open_offset is None:
                    raise ParseError(get_location(match.start()), "This ] is unmatched. Remove it.")
                self.segments += [
                    [(text[offset:open_offset], offset)],
                    self._parse_values(open_offset, match.start()),
                ]
                open_offset, offset = None, match.end()
        if open_offset is not None:
            raise ParseError(get_location(open_offset), "This [ is never closed. Add a ].")
        self.segments.append([(text[offset:end], offset)])

    def _parse_values(self, open_offset: int, close_offset: int) -> list[Fragment]:
        """Return the values between the brackets at `open_offset` and `close_offset`."""
        values = [
            (re.sub(r"\\(.)", r"\1", match[1], flags=re.DOTALL) + (match[2] or ""), match.start())
            for match in _VALUE.finditer(self.span.text, open_offset + 1, close_offset)
            if match[1] is not None
        ]
        if not values:
            raise ParseError(
                self.span.get_location(open_offset), "This list is empty. Add a value."
            )
        return values

    def count_rules(self) -> int:
        """Return the number of generated rules, saturating at 2**63."""
        rule_count = 1
        for segment in self.segments:
            rule_count = min(rule_count * len(segment), 2**63)
        return rule_count

    def estimate_size(self) -> int:
        """Return an upper bound on the total character count of the generated rules."""
        return self.count_rules() * sum(
            max(len(text) for text, _ in segment) + 1 for segment in self.segments
        )

    def __iter__(self) -> Iterator[SourceSpan]:
        """Yield the rule texts in Soar's numbering order: the first list varies fastest."""
        for fragments in product(*reversed(self.segments)):
            yield self.span.join_fragments(fragments[::-1])
