"""Parses a rule file or a command line into statements, with error recovery after each one."""

import re
from contextlib import suppress
from copy import copy
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.errors import SourceLocation
from cogarch.language import command_lexer
from cogarch.language.diagnosis import describe_invalid_character
from cogarch.language.generation import GpExpansion
from cogarch.language.lexer import SPACE_CHARACTERS, find_invalid_character
from cogarch.language.limits import DEFAULT_MAX_GP, MAX_LOAD_SIZE, MAX_PROBLEMS
from cogarch.language.model import Rule
from cogarch.language.parser import read_rule
from cogarch.language.source import ParseError, Source, SourceSpan
from cogarch.language.validation import validate_rule

_RULE_START = re.compile(rf'([sg]p)(?:[{SPACE_CHARACTERS}]|\\\r?\n)*+(?=[{{"])')
_RULE_LINE = re.compile(rf"\n[{SPACE_CHARACTERS}]*+([sg]p)[{SPACE_CHARACTERS}]*+\{{")
_NUL_OR_SURROGATE = re.compile("[\0\ud800-\udfff]")
# Matches a word that begins with a typographic quote or dash.
_TYPOGRAPHIC_PREFIX = re.compile(r'[^"{|]*?\s([“”„‘’‚–—−])')
_COMMAND_START = re.compile(r"[A-Za-z]|\Z")
LOAD_SIZE_MESSAGE = (
    f"One load may have at most {MAX_LOAD_SIZE:,} characters, including sourced files and"
    " gp expansions. Load it in parts."
)
_MAX_GP_COMMAND = re.compile(r"(?:soar max-gp|gp-max|max-gp) ([0-9]{1,18})")


class Command(NamedTuple):
    """A statement other than a rule: its `words` and its source location."""

    words: tuple[str, ...]
    place: SourceLocation


class Script(Source):
    """Rules and commands in source order. None may be executed if `problems` is not empty."""

    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file)
        self.statements: list[Rule | Command] = []
        # Includes the rules that failed validation.
        self.parsed_rules: list[tuple[Rule, SourceSpan]] = []
        self.is_complete = True  # False if part of the text could not be parsed.
        self.size = len(text)  # In characters, including gp expansions.

    def copy_with_statement(self, statement: Rule | Command) -> Script:
        """Return a shallow copy that has `statement` as its only statement, and no warnings."""
        script = copy(self)
        script.statements, script.warnings = [statement], []
        return script

    def add_parse_error(self, error: ParseError) -> None:
        """Record `error` and mark the script as incompletely parsed."""
        self.add_error(error.location, error.message)
        self.is_complete = False


def read_script(
    text: str, file: str, *, max_gp: int = DEFAULT_MAX_GP, room: int = MAX_LOAD_SIZE
) -> Script:
    """Parse `text`, the contents of `file`. Errors are recorded in the result, not raised.

    `max_gp` limits the rules per gp command. `room` is the number of characters of MAX_LOAD_SIZE
    that previously loaded files have not used.
    """
    if len(text) > room:
        return _create_failed_script(file, LOAD_SIZE_MESSAGE, len(text))
    script = Script(text.removeprefix("\ufeff"), file)
    with pause_garbage_collection():
        _ScriptParser(script, max_gp, room).parse_statements()
    return script


def read_file(path: Path, *, max_gp: int = DEFAULT_MAX_GP, room: int = MAX_LOAD_SIZE) -> Script:
    """Parse the UTF-8 file at `path` as read_script() does. Raises OSError if it is unreadable."""
    file = str(path)
    if (size := path.stat().st_size) > room:
        return _create_failed_script(file, LOAD_SIZE_MESSAGE, size)
    text = _read_text(path)
    if (nul_offset := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul_offset) + 1
        return _create_failed_script(file, describe_invalid_character("\0"), line=line)
    if text.startswith("{\\rtf"):
        return _create_failed_script(file, "This is rich text. Save it as plain text.")
    return read_script(text, file, max_gp=max_gp, room=room)


def is_up_to_date(script: Script, path: Path) -> bool:
    """Return whether the file at `path` still contains the text of `script`."""
    with suppress(OSError):
        return path.stat().st_size <= MAX_LOAD_SIZE and _read_text(path) == script.text
    return False


def _read_text(path: Path) -> str:
    # Legacy files use other encodings in comments. The lexer rejects such bytes anywhere else.
    return path.read_text("utf-8-sig", "surrogateescape")


def _create_failed_script(file: str, message: str, size: int = 0, line: int = 1) -> Script:
    """Return an empty Script for `file` with the given `size` and the error `message` at `line`."""
    script = Script("", file)
    script.size = size
    script.add_parse_error(ParseError(SourceLocation(file, line, 1), message))
    return script


class _ScriptParser:
    """Parses the text of `script`, and appends the statements and problems to it."""

    def __init__(self, script: Script, max_gp: int, max_size: int) -> None:
        self.script = script
        self.text = script.text
        self.max_gp = max_gp
        self.max_size = max_size
        self.has_estimated_gp_size = False
        # The offset of the next line that starts a rule, where parsing resumes after an error.
        self.recovery_offset = 0
        # The end of the last failed search for a }. Later searches do not rescan that range.
        self.failed_search_end = 0

    def parse_statements(self) -> None:
        """Parse until the end of the text, MAX_PROBLEMS errors or the size limit."""
        text, offset = self.text, 0
        while (offset := self.skip_separators(offset)) < len(text):
            if len(self.script.problems) >= MAX_PROBLEMS or self.script.size > self.max_size:
                self.script.is_complete = False
                return
            if self.recovery_offset <= offset:
                line_match = _RULE_LINE.search(text, offset)
                self.recovery_offset = line_match.start() if line_match else len(text)
            try:
                if rule_match := _RULE_START.match(text, offset):
                    offset = self.parse_rule_command(rule_match[1], rule_match.end())
                else:
                    offset = self.parse_command(offset)
            except ParseError as error:
                self.script.add_parse_error(error)
                offset = self.recovery_offset

    def skip_separators(self, offset: int) -> int:
        """Return the offset after the whitespace, semicolons and comments at `offset`."""
        return command_lexer.skip_pattern(command_lexer.COMMAND_SEPARATOR, self.text, offset)

    def parse_rule_command(self, command: str, open_offset: int) -> int:
        """Parse the body of `command` (sp or gp) at `open_offset`, and return the next offset."""
        script = self.script
        if self.text[open_offset] == '"':
            end = command_lexer.find_quote_end(script, open_offset)
            fragments = [
                ("{", open_offset),
                *command_lexer.unescape_fragments(self.text, open_offset + 1, end - 1),
            ]
            span = script.create_span().join_fragments([*fragments, ("}", end - 1)])
        elif close_offset := command_lexer.find_rule_end(
            self.text, open_offset, self.recovery_offset
        ):
            end, span = close_offset, script.create_span(open_offset, close_offset)
        elif close_offset := self.try_parse_extended_rule(command, open_offset):
            return close_offset
        else:
            end, span = self.recovery_offset, script.create_span(open_offset, self.recovery_offset)
        try:
            self.add_rules(command, span)
        except ParseError as error:
            script.add_parse_error(error)
            # An unmatched } ends the rule early: skip the rest unless it starts like a command.
            if not _COMMAND_START.match(self.text, self.skip_separators(end)):
                return max(end, self.recovery_offset)
        return end

    def try_parse_extended_rule(self, command: str, open_offset: int) -> int | None:
        """Parse the rule at `open_offset` past `recovery_offset`; return its end offset, or None.

        This handles a rule with a string literal in which a line starts like another rule.
        """
        if open_offset < self.failed_search_end:
            return None
        end = command_lexer.find_rule_end(self.text, open_offset, len(self.text))
        try:
            if end:
                self.add_rules(command, self.script.create_span(open_offset, end))
                return end
        except ParseError:
            pass
        self.failed_search_end = end or len(self.text)
        return None

    def add_rules(self, command: str, span: SourceSpan) -> None:
        """Add the rule in `span` if `command` is sp, or each generated rule if it is gp."""
        if command == "sp":
            self.add_rule(read_rule(span, self.script), span)
            return
        script = self.script
        problem_count, warning_count = len(script.problems), len(script.warnings)
        for rule_number, rule_span in enumerate(self.create_gp_expansion(span), 1):
            rule = read_rule(rule_span, script)
            rule.name += f"*{rule_number}"
            self.add_rule(rule, rule_span)
            if len(script.problems) > problem_count:
                break
        script.warnings[warning_count:] = dict.fromkeys(script.warnings[warning_count:])

    def create_gp_expansion(self, span: SourceSpan) -> GpExpansion:
        """Return the expansion of the gp body `span`. Raises ParseError above a size limit."""
        expansion = GpExpansion(span)
        location = span.get_location(span.start)
        if expansion.count_rules() > self.max_gp > 0:
            raise ParseError(
                location,
                f"This gp generates more than {self.max_gp:,} rules. "
                "Shorten its lists, or raise the limit with: soar max-gp N",
            )
        self.script.size += expansion.estimate_size()
        if self.script.size + (remaining_size := self.estimate_remaining_gp_size()) > self.max_size:
            self.script.size += remaining_size
            raise ParseError(location, LOAD_SIZE_MESSAGE)
        return expansion

    def estimate_remaining_gp_size(self) -> int:
        """Return the estimated size of all later gp expansions on the first call, and 0 afterward.

        This rejects an oversized file before any of its rules are generated.
        """
        if self.has_estimated_gp_size:
            return 0
        self.has_estimated_gp_size, size = True, 0
        line_matches = list(_RULE_LINE.finditer(self.text, self.recovery_offset))
        for line_match, next_match in zip_longest(line_matches, line_matches[1:]):
            if line_match[1] != "gp":
                continue
            open_offset = line_match.end() - 1
            max_offset = next_match.start() if next_match else len(self.text)
            if end := command_lexer.find_rule_end(self.text, open_offset, max_offset):
                with suppress(ParseError):
                    expansion = GpExpansion(self.script.create_span(open_offset, end))
                    if not expansion.count_rules() > self.max_gp > 0:
                        size += expansion.estimate_size()
        return size

    def add_rule(self, rule: Rule, span: SourceSpan) -> None:
        """Record `rule` and its `span`, and append it to the statements if it passes validation."""
        self.script.parsed_rules.append((rule, span))
        problem_count = len(self.script.problems)
        validate_rule(rule, self.script)
        if len(self.script.problems) == problem_count:
            self.script.statements.append(rule)

    def parse_command(self, start: int) -> int:
        """Parse the command at offset `start` and return its end offset. Raises ParseError."""
        script = self.script
        location = script.get_location(start)
        if self.text[start] in "(){}^" or self.text.startswith(("-->", "-(", "-{"), start):
            raise ParseError(
                location,
                "This text is outside any rule. Remove it, or check the previous rule's braces.",
            )
        max_offset = len(self.text) if start >= self.failed_search_end else self.recovery_offset
        try:
            words, end = command_lexer.read_words(script, start, max_offset)
        except ParseError:
            self.failed_search_end = len(self.text)
            raise
        if words[0] in ("sp", "gp"):
            raise ParseError(
                location, f"Write the rule's {{ on the same line: {words[0]} {{name ...}}."
            )
        invalid_match = _NUL_OR_SURROGATE.search(self.text, start, end)
        if character := invalid_match[0] if invalid_match else find_invalid_character(words[0]):
            script.add_error(
                script.get_location(self.text.index(character, start)),
                describe_invalid_character(character),
            )
            return end
        if words[0] != "echo" and (
            typographic_match := _TYPOGRAPHIC_PREFIX.match(self.text, start, end)
        ):
            script.add_error(
                script.get_location(typographic_match.start(1)),
                describe_invalid_character(typographic_match[1], in_rule=False),
            )
            return end
        if max_gp_match := _MAX_GP_COMMAND.fullmatch(" ".join(words)):
            self.max_gp = int(max_gp_match[1])
        script.statements.append(Command(tuple(words), location))
        return end
