"""Checker directives in rule-file comments, such as `# check: ignore duplicate-rule`."""

import re
from collections.abc import Iterable, Iterator

from cogarch.language.script import Script


def _iter_directive_arguments(text: str, directive: str) -> Iterator[list[str]]:
    """Yield the arguments of each `directive` in `text`, up to any parenthesized remark."""
    for argument_text in re.findall(rf"#[ \t]*check:[ \t]*{directive}s?\b([^\n(#]*)", text):
        yield argument_text.replace(",", " ").split()


def list_declared_names(script: Script, directive: str) -> list[str]:
    """Return the arguments of all occurrences of `directive` in `script`."""
    return [
        argument
        for arguments in _iter_directive_arguments(script.text, directive)
        for argument in arguments
    ]


def is_suppressed(code: str, lines: Iterable[str]) -> bool:
    """Return whether `lines` contain an `ignore` directive that lists `code` or lists no code."""
    return any(
        not codes or code in codes
        for codes in _iter_directive_arguments("\n".join(lines), "ignore")
    )
