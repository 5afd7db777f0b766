"""Syntax error messages: the probable cause of an unexpected token, and its fix."""

import re
import unicodedata
from collections.abc import Set

from cogarch.common.number_syntax import is_number
from cogarch.common.suggestions import format_suggestion
from cogarch.language.lexer import (
    CARET_HOMOGLYPHS,
    SURROGATE,
    Token,
    find_invalid_character,
    is_terminated,
)
from cogarch.language.limits import MAX_INTEGER_DIGITS

type Diagnostic = tuple[int, str]  # The source offset and the message.

_CLOSING_BRACKETS = frozendict({"(": ")", "{": "}", "<<": ">>"})
# Indicates that a string extends past its intended end.
_CODE_IN_STRING = re.compile(r"\n|\A[^(]*\)")
_TERM_TYPES = ("CONSTANT", "VARIABLE")


def diagnose_syntax_error(
    tokens: list[Token], index: int, expected: Set[str], start_symbol: str
) -> Diagnostic:
    """Return the diagnostic for the unexpected token `tokens[index]`.

    `expected` is the set of terminals that the parser accepts there, when parsing `start_symbol`.
    """
    if diagnostic := _diagnose_unterminated_string(tokens):
        return diagnostic
    token = tokens[index]
    if token.type == "INVALID":
        return diagnose_invalid_token(token.text, token.start)
    context = _ErrorContext(tokens, index, expected, start_symbol)
    return (
        context.diagnose_misplaced_token()
        or context.diagnose_missing_arrow()
        or context.diagnose_invalid_condition()
        or context.diagnose_missing_token()
        or context.diagnose_unbalanced_bracket()
        or context.diagnose_misplaced_operator()
        or context.diagnose_unexpected_token()
    )


def format_typo_warning(lexeme: str) -> str:
    """Return the warning for `lexeme`: a number with a comma, or a constant with a stray < or >."""
    if "," in lexeme:
        return (
            f"{_truncate_text(lexeme)} is parsed as two values. Write a number with a decimal"
            " point and no commas, or put a space between two values."
        )
    if lexeme.startswith("<<") or lexeme.endswith(">>"):
        advice = "For a disjunction, put spaces around << and >>."
    else:
        advice = "For a variable or a comparison, check its < and > and the surrounding spaces."
    return (
        f"{_truncate_text(lexeme)} is parsed as one constant. {advice}"
        " To suppress this warning, enclose it in bars."
    )


def diagnose_invalid_token(text: str, offset: int) -> Diagnostic:
    """Return the diagnostic for the invalid lexeme `text`, which starts at `offset`."""
    if surrogate_match := SURROGATE.search(text):
        if text[0] not in '|"' or is_terminated(text):
            return offset + surrogate_match.start(), describe_invalid_character(surrogate_match[0])
    if text[0] in '|"':
        return offset, f"This {text[0]} is never closed. End the string with another {text[0]}."
    if is_number(text):
        if text.lstrip("+-").isdigit():
            cause = f"An integer may have at most {MAX_INTEGER_DIGITS:,} digits."
        else:
            cause = "This number is too large for a float."
        return offset, f"{cause} If it is meant as text, put it between bars."
    character = find_invalid_character(text) or text[0]
    return offset + text.index(character), describe_invalid_character(character)


def describe_invalid_character(character: str, in_rule: bool = True) -> str:
    """Return the error message for `character`. `in_rule` is False if it occurs in a command."""
    if character == "\0":
        return "The file contains a NUL byte, so it is UTF-16 or binary. Save it as UTF-8."
    if "\udc80" <= character <= "\udcff":
        byte = ord(character) - 0xDC00
        return f"The byte 0x{byte:02X} is not valid UTF-8. Save the file as UTF-8."
    category = unicodedata.category(character)
    name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()
    if category in ("Pi", "Pf") or character in "„‚":
        advice = "Write strings between bars: |like this|." if in_rule else 'Retype it as " or |.'
        return f"{character} is a typographic quote. {advice}"
    if character in "'`":
        return f"{character} is not a string delimiter. Write strings between bars: |like this|."
    if character in "[]":
        return "Square brackets are valid only in gp. For a disjunction in sp, write << a b >>."
    if character in CARET_HOMOGLYPHS:
        return f"Expected an ASCII caret, but found {name}. Retype it as ^."
    if character == "&":
        return "The parallel preference & no longer exists. Remove it, or write |&| for the text."
    if category == "Pd" or character in "−→⟶":
        long_form = "-->" if in_rule else "--"
        return f"{character} ({name}) is not an ASCII hyphen. Retype it as - or {long_form}."
    if category[0] == "Z":
        return f"Expected an ASCII space, but found {name}. Retype it."
    if category[0] == "C":
        return f"Unexpected invisible character {name}. Delete it."
    return f"{character} is invalid in an unquoted constant. Put the constant between bars."


def _diagnose_unterminated_string(tokens: list[Token]) -> Diagnostic | None:
    """Return a diagnostic if `tokens` ends with an unterminated string, or else None.

    One missing delimiter swaps strings and code in all later text, so the diagnostic points at the
    first string that appears to contain code.
    """
    last_token = tokens[-2] if len(tokens) > 1 else tokens[-1]
    if (
        last_token.type != "INVALID"
        or last_token.text[0] not in '|"'
        or is_terminated(last_token.text)
    ):
        return None
    delimiter = last_token.text[0]
    string_tokens = [token for token in tokens if token.text.startswith(delimiter)]
    unterminated_token = next(
        (token for token in string_tokens if _CODE_IN_STRING.search(token.text)), last_token
    )
    return diagnose_invalid_token(delimiter, unterminated_token.start)


def _truncate_text(text: str) -> str:
    """Return at most 40 characters of the first line of `text`, with "..." if any were omitted."""
    line = text.split("\n")[0][:40]
    return line if line == text else line + "..."


class _ErrorContext:
    """An unexpected token with its neighboring tokens and enclosing brackets.

    Each `diagnose_*` method recognizes one class of error, and returns None for any other.
    """

    def __init__(
        self, tokens: list[Token], index: int, expected: Set[str], start_symbol: str
    ) -> None:
        self.tokens = tokens
        self.index = index
        self.expected = expected
        self.token = tokens[index]
        self.previous_token = self.get_neighbor(-1)
        self.token_text = _truncate_text(self.token.text)
        token_types = [token.type for token in tokens]
        self.in_actions = start_symbol == "actions" or "ARROW" in token_types[:index]
        self.is_arrow_missing = start_symbol == "rule" and "ARROW" not in token_types
        self.open_brackets: list[int] = []  # Token indices of the unclosed brackets.
        for token_index, token in enumerate(tokens[:index]):
            if token.text in _CLOSING_BRACKETS:
                self.open_brackets.append(token_index)
            elif token.text in _CLOSING_BRACKETS.values():
                self.open_brackets.pop()
        self.innermost_bracket = tokens[self.open_brackets[-1]].text if self.open_brackets else ""
        self.is_top_level = (
            not self.open_brackets or self.open_brackets == [0] and self.innermost_bracket == "{"
        )

    def get_neighbor(self, distance: int) -> Token:
        """Return the token `distance` positions from the current one, or $END if none."""
        index = self.index + distance
        return self.tokens[index if 0 <= index < len(self.tokens) else -1]

    def create_diagnostic(self, message: str) -> Diagnostic:
        """Return a diagnostic with `message` at the offset of the unexpected token."""
        return self.token.start, message

    def is_adjacent_to_next(self, distance: int) -> bool:
        """Return whether no whitespace separates the token at `distance` from the next token."""
        token = self.get_neighbor(distance)
        return token.start + len(token.text) == self.get_neighbor(distance + 1).start

    def diagnose_misplaced_token(self) -> Diagnostic | None:
        """Diagnose a dot, string, keyword, comment, arrow or variable where it is not allowed."""
        token_type, previous = self.token.type, self.previous_token
        if token_type == "DOT" and previous.type == "CONSTANT" and self.is_adjacent_to_next(-1):
            next_token = self.get_neighbor(1)
            has_suffix = self.is_adjacent_to_next(0) and next_token.type in _TERM_TYPES
            suffix = next_token.text if has_suffix else ""
            return self.create_diagnostic(
                "A dot joins attributes only. Put a constant that has one between bars: "
                f"|{_truncate_text(previous.text.strip('|') + '.' + suffix)}|."
            )
        if token_type == "QUOTED":
            return self.create_diagnostic(
                "Double quotes are only for documentation, after the rule's name. "
                "Write strings between bars: |like this|."
            )
        if token_type == "STATE":
            return self.create_diagnostic(
                f"{self.token_text} belongs in conditions. Remove it from this action."
            )
        if self.is_top_level and self.token.text.startswith(("//", "/*")):
            return self.create_diagnostic("Comments begin with #.")
        if self.is_top_level and len(self.token_text) > 1 and not self.token_text.strip("-=>"):
            if token_type != "ARROW":
                return self.create_diagnostic(f"Write the arrow as -->, not {self.token_text}.")
            if self.in_actions:
                return self.create_diagnostic("A rule has only one -->. Remove this one.")
        if self.index == 1 and self.tokens[0].text == "{":
            return self.create_diagnostic(
                "A rule begins with its name, as in sp {my*rule (state <s> ...)."
            )
        if token_type == "VARIABLE" and self.innermost_bracket == "<<":
            return self.create_diagnostic(
                "Only constants are allowed in << >>. Use a rule per variable."
            )
        return None

    def diagnose_missing_arrow(self) -> Diagnostic | None:
        """Diagnose a rule without -->, or one that an unmatched } ends before its -->."""
        if not self.is_arrow_missing or self.token.type == "$END":
            return None
        # This } ended the rule prematurely.
        if self.token.type == "CLOSE_BRACE" and not self.is_top_level:
            if self.open_brackets[0] == 0 and all(
                self.tokens[index].text == "(" for index in self.open_brackets[1:]
            ):
                return self.create_diagnostic(
                    "This } has no {, or a ) is missing before it. Balance them."
                )
            return None
        return self.create_diagnostic(
            "This rule has no -->. Put it between conditions and actions."
        )

    def diagnose_invalid_condition(self) -> Diagnostic | None:
        """Diagnose a misplaced -, a misspelled `state` or a function call in a condition."""
        if self.in_actions or self.is_top_level:
            return None
        token_type, previous = self.token.type, self.previous_token
        if previous.type == "MINUS":
            return previous.start, (
                "In a condition, - must precede ^ or (. To exclude a value, write <> before it."
            )
        follows_first_constant = (
            self.get_neighbor(-2).type == "OPEN_PAREN" and previous.type == "CONSTANT"
        )
        if (
            follows_first_constant
            and token_type == "VARIABLE"
            and format_suggestion(previous.text.lower(), ["state"])
        ):
            return previous.start, f"{previous.text} is not a keyword. Did you mean state?"
        if (token_type, previous.type) in [
            ("PLUS", "OPEN_PAREN"),
            ("OPEN_PAREN", "RELATION_OR_PREFERENCE"),
            ("OPEN_PAREN", "RELATION"),
        ]:
            return self.create_diagnostic(
                "Conditions cannot call functions. Compute this in another rule."
            )
        return None

    def diagnose_missing_token(self) -> Diagnostic | None:
        """Diagnose a missing attribute, operand, ^, ( or condition."""
        token_type, previous = self.token.type, self.previous_token
        if previous.type == "CARET":
            return self.create_diagnostic("Expected an attribute after ^. Add its name.")
        if previous.type == "DOT":
            return previous.start, "A path cannot end with a dot. Remove it, or add an attribute."
        if (
            previous.type in ("RELATION_OR_PREFERENCE", "RELATION", "AT", "DOLLAR")
            and not self.in_actions
        ):
            return self.create_diagnostic(
                f"Expected a variable or constant after {previous.text}. Add one."
            )
        if token_type in _TERM_TYPES and self.innermost_bracket == "(" and "CARET" in self.expected:
            return self.create_diagnostic(
                f"Expected ^ before the attribute. Write ^{self.token_text}."
            )
        if token_type == "ARROW" and self.is_top_level:
            return self.create_diagnostic(
                "Expected a condition before -->, such as (state <s> ^type state)."
            )
        if self.is_top_level and token_type == "VARIABLE":
            first_token = previous if previous.text == "state" else self.token
            return (
                first_token.start,
                f"Expected a ( before {_truncate_text(first_token.text)}. Add it.",
            )
        if self.in_actions and self.innermost_bracket == "(":
            return self.diagnose_invalid_action()
        return None

    def diagnose_invalid_action(self) -> Diagnostic | None:
        """Diagnose a malformed action or function call."""
        open_index = self.open_brackets[-1]
        head, token_type = self.tokens[open_index + 1], self.token.type
        is_nested = len(self.open_brackets) > 1 and self.tokens[self.open_brackets[-2]].text == "("
        is_operand = is_nested and head.type == "VARIABLE" and self.get_neighbor(1).type != "CARET"
        if is_operand or is_number(head.text):
            return head.start, "A call begins with its function's name, as in (+ <x> 1)."
        if head is self.token and token_type == "VARIABLE" and is_nested:
            return (
                self.tokens[self.open_brackets[-2]].start,
                "This ( is not closed before the next action. Add a ), since actions do not nest.",
            )
        if head is self.token:
            return self.create_diagnostic(
                "An action begins with a variable or the name of a function."
            )
        if head.type == "VARIABLE" and head is self.previous_token:
            return self.create_diagnostic(
                f"Expected an attribute after {_truncate_text(head.text)}, such as ^name x."
            )
        if head.type != "VARIABLE" and token_type == "CARET":
            if is_nested:
                return None
            return head.start, (
                f"An action's identifier must be a variable. Write <{_truncate_text(head.text)}>, "
                "or remove the ^ if this is a call."
            )
        if head.type == "VARIABLE" and self.get_neighbor(-2).type in ("CARET", "DOT"):
            if token_type in ("CLOSE_PAREN", "CARET", "MINUS", "PLUS"):
                return self.create_diagnostic(
                    f"^{_truncate_text(self.previous_token.text)} needs a value. "
                    "To remove a value, name it and put - after it."
                )
        return None

    def diagnose_unbalanced_bracket(self) -> Diagnostic | None:
        """Diagnose an unclosed, unmatched or prematurely closed bracket."""
        token_type = self.token.type
        if self.is_top_level:
            if token_type == "$END" and self.open_brackets:
                missing_text = "}" if self.in_actions else "--> and its }"
                return self.create_diagnostic(f"This rule is never closed. Add its {missing_text}.")
            if token_type in ("CLOSE_PAREN", "CLOSE_BRACE"):
                return self.create_diagnostic(f"This {self.token_text} is unmatched. Remove it.")
            if token_type == "CARET":
                return self.create_diagnostic(
                    "This attribute is outside any ( ). Remove the ) before it."
                )
            return None
        closing_bracket = _CLOSING_BRACKETS[self.innermost_bracket]
        is_terminator = token_type in ("$END", "ARROW", "CLOSE_PAREN", "CLOSE_BRACE", "CARET")
        if self.token.text == closing_bracket:
            return self.create_diagnostic(
                f"Incomplete expression before this {closing_bracket}. Complete or remove it."
            )
        if is_terminator or token_type == "OPEN_PAREN" and self.innermost_bracket != "(":
            open_token = self.tokens[self.open_brackets[-1]]
            return (
                open_token.start,
                f"This {open_token.text} is never closed. Add a {closing_bracket}.",
            )
        if token_type == "OPEN_PAREN" and not self.in_actions:
            return self.create_diagnostic(
                "Expected an attribute here. Is a ) missing before this condition?"
            )
        return None

    def diagnose_misplaced_operator(self) -> Diagnostic | None:
        """Diagnose an operator or punctuation that is invalid inside the current brackets."""
        token_type = self.token.type
        if self.is_top_level:
            return None
        if token_type == "COMMA":
            return self.create_diagnostic("Commas are valid only between preferences. Use spaces.")
        if token_type == "DOT":
            return self.create_diagnostic(
                "A dot joins attributes only. Bind the value in a condition instead."
            )
        if self.in_actions:
            if token_type in ("OPEN_BRACE", "OPEN_DISJUNCTION", "RELATION"):
                return self.create_diagnostic(
                    f"{self.token_text} begins a test, which belongs before the -->."
                )
            return self.create_diagnostic(
                f"{self.token_text} is not a value. For the text, write |{self.token_text}|."
            )
        if token_type == "PLUS":
            return self.create_diagnostic("A + follows a value. Add one, as in ^operator <o> +.")
        if token_type == "REQUIRE_OR_PROHIBIT":
            return self.create_diagnostic(
                f"{self.token_text} is not a test. For 'not equal', write <>."
            )
        if token_type == "OPEN_BRACE" and self.innermost_bracket == "{":
            return self.create_diagnostic("Conjunctive tests do not nest. Use one pair of braces.")
        return None

    def diagnose_unexpected_token(self) -> Diagnostic:
        """Return the generic diagnostic, for an error that no other method recognizes."""
        actual = self.token_text or "end of input"
        if not self.is_top_level:
            return self.create_diagnostic(
                f"Unexpected {actual}. If it is a string, put it between bars."
            )
        if self.previous_token.type == "CLOSE_BRACE" and self.expected == {"$END"}:
            return self.create_diagnostic("Unexpected text after the rule's closing }. Remove it.")
        if self.token.type == "DOT" and self.index == 2:
            return self.create_diagnostic("A rule's name cannot contain a dot. Use * or - instead.")
        if self.in_actions or self.expected <= {"OPEN_PAREN", "$END"}:
            return self.create_diagnostic(
                f"Expected an action in ( ) or the rule's }}, but found {actual}."
            )
        return self.create_diagnostic(f"Expected a condition in ( ) or -->, but found {actual}.")
