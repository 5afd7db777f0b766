"""Syntax highlighting for REPL input and agent output."""

import re
from collections.abc import Iterator

from cogarch.language.lexer import BAR_STRING, COMMENT

# Token type -> (regular expression, color name that both click and prompt_toolkit accept).
INPUT_STYLES = {
    "comment": (COMMENT, "bright_black"),
    "string": (BAR_STRING, "green"),
    "keyword": (r"\A\s*[^\s{(]+|-->|(?<=\()state\b", "blue"),
    "variable": (r"<[^\s<>=][^\s<>]*>", "magenta"),
    "attribute": (r"\^[^\s(){}|<]*", "cyan"),
    "number": (r"(?<![^\s({])[-+]?\d+(?:\.\d+)?(?![^\s)}])", "yellow"),
}
OUTPUT_STYLES = {
    "failure": (r"^Error:.*|^>>>>.*|^- \(.*", "red"),
    "addition": (r"^\+ \(.*", "green"),
    "notice": (r"^ *(?:Warning:|Near miss:|Look first at|Breakpoint \d+:)|==>S: .*", "yellow"),
    "operator": (r"(?<=   )O: .*", "green"),
    "summary": (r"^--> .*|^--- .*", "bright_black"),
    "variable": INPUT_STYLES["variable"],
    "attribute": INPUT_STYLES["attribute"],
}


def iter_colored_spans(
    text: str, styles: dict[str, tuple[str, str]]
) -> Iterator[tuple[str | None, str]]:
    """Split `text` into (color, substring) pairs by `styles`. Unstyled text has the color None."""
    pattern = "|".join(f"(?P<{token_type}>{regex})" for token_type, (regex, _) in styles.items())
    end = 0
    for match in re.finditer(pattern, text, re.MULTILINE):
        yield None, text[end : match.start()]
        yield styles[str(match.lastgroup)][1], match[0]
        end = match.end()
    yield None, text[end:]
