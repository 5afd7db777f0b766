"""The lexer for Soar's command syntax, which is Tcl's word syntax without substitution."""

import re

from cogarch.language.lexer import (
    BAR_STRING,
    COMMENT,
    ESCAPE,
    IGNORED_TEXT,
    QUOTED_STRING,
    SPACE_CHARACTERS,
    is_terminated,
)
from cogarch.language.source import ParseError, Source

COMMAND_SEPARATOR = re.compile(IGNORED_TEXT)

_WORD_SEPARATOR = re.compile(rf"(?:[{SPACE_CHARACTERS}]+|\\\r?\n)*+")
_SINGLE_LINE_BAR_STRING = r"\|[^|\\\n]*(?:\\[^\n][^|\\\n]*)*\|"
_UNQUOTED_WORD = re.compile(
    rf"(?:[^{SPACE_CHARACTERS}\n;#|\\]+|\\[ ;#|]|\\(?!\r?\n)|{_SINGLE_LINE_BAR_STRING}|\|)++"
)
_QUOTED_WORD = re.compile(QUOTED_STRING, re.DOTALL)
_QUOTED_PATH = re.compile(r'"[^"\n]*"')
_DRIVE_PREFIX = re.compile(r'"[A-Za-z]:\\')
_WORD_BRACE = re.compile(rf"[{{}}]|\\.|{_SINGLE_LINE_BAR_STRING}?|{COMMENT}", re.DOTALL)
# In the clauses of `smem`, a barred string may span lines.
_CLAUSE_BRACE = re.compile(rf"\|[^|\\]*+(?:\\.[^|\\]*+)*+\||{_WORD_BRACE.pattern}", re.DOTALL)
_RULE_BRACE = re.compile(rf"[{{}}]|{BAR_STRING}|{QUOTED_STRING}|{COMMENT}", re.DOTALL)
_CONTROL_ESCAPES = frozendict(n="\n", t="\t", r="\r", f="\f", v="\v", a="\a", b="\b")
_PATH_COMMANDS = ("source", "pushd", "cd", "chdir", "ls", "dir", "load", "save")
_SIMPLE_WORD = r"[\w@<>^*+=:,./()-]++"
_SIMPLE_COMMAND = re.compile(
    rf"(?![sg]p\b)([a-z]{_SIMPLE_WORD}(?: {_SIMPLE_WORD})*+)"
    r"(?: \{([\w\s@<>^*+=:,./()-]*+)\})?",
    re.ASCII,
)


def split_simple_command(text: str) -> list[str] | None:
    """Return the words of `text` if it is one command without quotes or escapes, else None."""
    match = _SIMPLE_COMMAND.fullmatch(text)
    if not match:
        return None
    words = match[1].split()
    return words if match[2] is None else [*words, match[2]]


def read_words(source: Source, offset: int, max_offset: int) -> tuple[list[str], int]:
    """Return the words and the end offset of the command at `offset` in `source`.

    Raises ParseError if a quote is not closed, or a brace is not closed before `max_offset`.
    """
    text = source.text
    words: list[str] = []
    while offset < len(text) and text[offset] not in "\n;#":
        # In a path, a backslash is a Windows separator and not an escape character.
        is_path = (words and words[0] in _PATH_COMMANDS) or _DRIVE_PREFIX.match(text, offset)
        if text[offset] == "{":
            brace_pattern = _CLAUSE_BRACE if words[:1] == ["smem"] else _WORD_BRACE
            end = _find_closing_brace(brace_pattern, text, offset, max_offset)
            if end is None:
                raise ParseError(source.get_location(offset), "This { is never closed. Add a }.")
            word = text[offset + 1 : end - 1]
        elif is_path and (path_match := _QUOTED_PATH.match(text, offset)):
            word, end = path_match[0][1:-1], path_match.end()
        elif text[offset] == '"':
            end = find_quote_end(source, offset)
            fragments = unescape_fragments(text, offset + 1, end - 1)
            word = "".join(fragment for fragment, _ in fragments)
        else:
            end = skip_pattern(_UNQUOTED_WORD, text, offset)
            word = text[offset:end]
            if "|" not in word:
                word = re.sub(r"\\([ ;#])", r"\1", word)
        words.append(word)
        offset = skip_pattern(_WORD_SEPARATOR, text, end)
    return words, offset


def skip_pattern(pattern: re.Pattern[str], text: str, offset: int) -> int:
    """Return the end of the match of `pattern` at `offset` in `text`, or `offset` if none."""
    match = pattern.match(text, offset)
    return match.end() if match else offset


def find_rule_end(text: str, open_offset: int, max_offset: int) -> int | None:
    """Return the offset after the brace that closes the rule at `open_offset` in `text`.

    Braces in strings and comments are ignored. Returns None if there is none before `max_offset`.
    """
    return _find_closing_brace(_RULE_BRACE, text, open_offset, max_offset)


def find_quote_end(source: Source, open_offset: int) -> int:
    """Return the offset after the quote that closes the one at `open_offset`. Raises ParseError."""
    end = skip_pattern(_QUOTED_WORD, source.text, open_offset)
    if not is_terminated(source.text[open_offset:end]):
        raise ParseError(
            source.get_location(open_offset), 'This " is never closed. End the text with another ".'
        )
    return end


def unescape_fragments(text: str, start: int, end: int) -> list[tuple[str, int]]:
    """Decode the escapes in `text[start:end]`, and return (fragment, source offset) pairs."""
    fragments = []
    for match in ESCAPE.finditer(text, start, end):
        replacement = _CONTROL_ESCAPES.get(match[1], match[1] or " ")
        fragments += [(text[start : match.start()], start), (replacement, match.start())]
        start = match.end()
    return [*fragments, (text[start:end], start)]


def _find_closing_brace(
    brace_pattern: re.Pattern[str], text: str, open_offset: int, max_offset: int
) -> int | None:
    """Return the offset after the brace that matches the one at `open_offset`, or None.

    `brace_pattern` matches braces and the constructs in which braces are ignored.
    """
    depth = 0
    for match in brace_pattern.finditer(text, open_offset, max_offset):
        if match[0] == "{":
            depth += 1
        elif match[0] == "}":
            depth -= 1
            if depth == 0:
                return match.end()
    return None
