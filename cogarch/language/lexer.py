"""The lexer for rule text.

As in Soar, a lexeme is the longest run of word characters and is classified afterward, so `<o>+`
is one constant. A lexer with one pattern per token type cannot express this.
"""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from cogarch.common.number_syntax import EXPONENT, is_number
from cogarch.language.limits import MAX_INTEGER_DIGITS
from cogarch.language.model import Variable
from cogarch.language.source import SourceSpan

# The closing delimiter is optional, so an unterminated string is scanned once and not again from
# each later delimiter.
BAR_STRING = r"\|[^|\\]*(?:\\.[^|\\]*)*\|?"
QUOTED_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'
COMMENT = r"\#[^\n]*"

# Includes Unicode spaces, which occur in text pasted from web pages, and the byte order mark, which
# occurs inside concatenated files.
SPACE_CHARACTERS = " \t\r\f\v\u00a0\u2000-\u200a\u202f\u205f\u3000\ufeff"
IGNORED_TEXT = rf"[{SPACE_CHARACTERS}\n;]*+(?:(?:{COMMENT}|\\\r?\n)[{SPACE_CHARACTERS}\n;]*+)*+"

# Matches non-ASCII characters too, except spaces.
_WORD_CHAR = rf"""[^\x00-\x20{SPACE_CHARACTERS}!"#'(),.;\[\\\]^`{{|}}~\x7f]"""
TOKEN = re.compile(
    rf"""
    {IGNORED_TEXT}
    (   [()^{{}}$] | [A-Za-z<]{_WORD_CHAR}*+ | !@ | @[-+](?!{_WORD_CHAR}) | @
      | [-+]?[0-9]+\.[0-9]*{EXPONENT}?(?!{_WORD_CHAR})
      # In the path ^a.5, the text .5 is not a float.
      | (?: [-+] | (?<!{_WORD_CHAR})(?<![|)}}]) ) \.[0-9]+{EXPONENT}?(?!{_WORD_CHAR})
      | {_WORD_CHAR}+ | {BAR_STRING} | {QUOTED_STRING} | . | \Z
    )""",
    re.VERBOSE | re.DOTALL,
)
# Fast path for the most common constants.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_*-]*")
_INTEGER = re.compile(r"[-+]?[0-9]+")
_NUMBER_WITH_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+")
_WORD = re.compile(f"{_WORD_CHAR}+")
# A line continuation becomes one space.
ESCAPE = re.compile(r"\\(?:\r?\n[ \t]*|(.))", re.DOTALL)
# Inside a string, \u{d} is also the character with that hexadecimal code point.
_STRING_ESCAPE = re.compile(
    r"\\(?:\r?\n[ \t]*|u\{((?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4})\}|(.))", re.DOTALL
)
# Substituted for ^ by PDF files, dead keys and input methods.
CARET_HOMOGLYPHS = "\u02c6\u0302\uff3e"
# The surrogateescape error handler maps invalid UTF-8 bytes to surrogates.
SURROGATE = re.compile("[\ud800-\udfff]")

_TOKEN_TYPES = {
    lexeme: token_type
    for token_type, lexemes in {
        "OPEN_PAREN": "(",
        "CLOSE_PAREN": ")",
        "OPEN_BRACE": "{",
        "CLOSE_BRACE": "}",
        "OPEN_DISJUNCTION": "<<",
        "CLOSE_DISJUNCTION": ">>",
        "ARROW": "-->",
        "CARET": "^",
        "DOT": ".",
        "COMMA": ",",
        "PLUS": "+",
        "MINUS": "-",
        "DOLLAR": "$",
        "AT": "@",
        "LTI_TEST": "@+ @-",
        "RELATION_OR_PREFERENCE": "< > =",
        "RELATION": "<> <= >= <=> !@",
        "REQUIRE_OR_PROHIBIT": "! ~",
        "STATE": "state impasse",
    }.items()
    for lexeme in lexemes.split()
} | {"": "$END"}


@dataclass(slots=True, eq=False)
class Token:
    """A lexeme with its terminal `type`, parsed `value` and `start` offset."""

    type: str  # A grammar terminal, or "INVALID", which no production accepts.
    value: Any
    text: str
    start: int


def tokenize_span(span: SourceSpan) -> tuple[list[Token], list[Token]]:
    """Return the tokens of `span`, terminated by $END, and those that are probably typos."""
    tokens: list[Token] = []
    suspicious_tokens = []
    for match in TOKEN.finditer(span.text, span.start, span.end):
        text = match[1]
        token_type, value = classify_lexeme(text)
        token = Token(token_type, value, text, match.start(1))
        if token_type == "COMMA":
            if tokens and (number_match := _NUMBER_WITH_COMMA.match(span.text, tokens[-1].start)):
                suspicious_tokens.append(
                    Token("AMBIGUOUS", number_match[0], number_match[0], number_match.start())
                )
        elif token_type in {"STATE", "AMBIGUOUS", "$END"}:
            if token_type == "$END":
                break
            if token_type == "AMBIGUOUS":
                suspicious_tokens.append(token)
            if token_type == "AMBIGUOUS" or not tokens or tokens[-1].type != "OPEN_PAREN":
                token.type = "CONSTANT"
        tokens.append(token)
    end_offset = tokens[-1].start + len(tokens[-1].text) if tokens else span.start
    tokens.append(Token("$END", "", "", end_offset))
    return tokens, suspicious_tokens


@lru_cache(maxsize=4096)
def classify_lexeme(text: str) -> tuple[str, Any]:
    """Return the token type and the parsed value of the lexeme `text`.

    The type "AMBIGUOUS" is a constant that may be a mistyped variable or comparison, such as <o>+.
    """
    if text in _TOKEN_TYPES:
        return _TOKEN_TYPES[text], text
    if _NAME.fullmatch(text):
        return "CONSTANT", text
    if text[0] in '|"':
        if not is_terminated(text) or SURROGATE.search(text):
            return "INVALID", text
        string = _STRING_ESCAPE.sub(
            lambda match: chr(int(match[1], 16)) if match[1] else match[2] or " ", text[1:-1]
        )
        return "CONSTANT" if text[0] == "|" else "QUOTED", string
    if _INTEGER.fullmatch(text):
        is_too_long = len(text.lstrip("+-")) > MAX_INTEGER_DIGITS
        return ("INVALID", text) if is_too_long else ("CONSTANT", int(text))
    if is_number(text):
        return ("CONSTANT", float(text)) if math.isfinite(float(text)) else ("INVALID", text)
    if text == "&" or not _WORD.fullmatch(text) or find_invalid_character(text):
        return "INVALID", text
    if text[0] == "<" and text[-1] == ">":
        return "VARIABLE", Variable(text[1:-1])
    return "AMBIGUOUS" if text[0] == "<" or text[-1] == ">" else "CONSTANT", text


def unquote_word(word: str) -> str:
    """Return the content of the command word `word` if it is a barred string, or else `word`."""
    return classify_lexeme(word)[1] if word.startswith("|") else word


def is_terminated(string: str) -> bool:
    """Return whether the |...| or "..." literal `string` ends with an unescaped delimiter."""
    content = string[1:-1]
    backslash_count = len(content) - len(content.rstrip("\\"))
    return len(string) > 1 and string[-1] == string[0] and backslash_count % 2 == 0


def find_invalid_character(word: str) -> str:
    """Return the first non-ASCII character of `word` that is not a letter, mark or digit, or ""."""
    if word.isascii():
        return ""
    if word[0] in CARET_HOMOGLYPHS:  # Otherwise the attribute would parse as another value.
        return word[0]
    return next(
        (
            character
            for character in word
            if not character.isascii() and unicodedata.category(character)[0] not in "LMN"
        ),
        "",
    )
