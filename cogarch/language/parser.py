"""Parses the text of a rule, or of one side of a rule, into the rule model."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cogarch.common.number_syntax import is_number
from cogarch.language.diagnosis import (
    diagnose_invalid_token,
    diagnose_syntax_error,
    format_typo_warning,
)
from cogarch.language.expansion import RuleExpander
from cogarch.language.lalr_driver import UnexpectedTokenError, parse_tokens
from cogarch.language.lexer import BAR_STRING, COMMENT, classify_lexeme, tokenize_span
from cogarch.language.limits import MAX_RULE_LENGTH
from cogarch.language.model import Action, Condition, Constant, Rule
from cogarch.language.source import ParseError, Source, SourceSpan
from cogarch.language.validation import check_conditions, validate_rule

_DEFAULT_FILE_NAME = "<text>"


def parse_rule(text: str) -> Rule:
    """Parse and validate the `sp {...}` command in `text`. Raises LoadError; discards warnings."""
    with _collect_errors(text) as source:
        prefix_match = re.match(rf"(?:\s|{COMMENT}\n)*sp\s*(?=\{{)", text)
        if not prefix_match:
            raise ParseError(
                source.get_location(0), "Expected a rule: sp {name conditions --> actions}."
            )
        rule = read_rule(source.create_span(prefix_match.end()), source)
        validate_rule(rule, source)
    return rule


def parse_conditions(text: str) -> tuple[Condition, ...]:
    """Parse `text` as a left-hand side, which need not test a state. Raises LoadError."""
    with _collect_errors(text) as source:
        span = source.create_span()
        conditions = RuleExpander(span, source).expand_conditions(
            _parse_span(span, "conditions", source)
        )
        check_conditions(conditions, source)
    return conditions


def parse_actions(text: str) -> tuple[Action, ...]:
    """Parse `text` as a right-hand side, whose variables need not be bound. Raises LoadError."""
    with _collect_errors(text) as source:
        span = source.create_span()
        return RuleExpander(span, source).expand_actions(_parse_span(span, "actions", source))


def parse_constant(word: str) -> Constant:
    """Parse the command argument `word` as a number or a |string|, or else return it unchanged."""
    if not (is_number(word) or re.fullmatch(BAR_STRING, word, re.DOTALL)):
        return word
    token_type, value = classify_lexeme(word)
    if token_type == "INVALID":
        with _collect_errors(word) as source:
            offset, message = diagnose_invalid_token(word, 0)
            raise ParseError(source.get_location(offset), message)
    constant: Constant = value
    return constant


def read_rule(span: SourceSpan, source: Source) -> Rule:
    """Parse the rule in `span`, which includes both braces, without validating it.

    Records warnings in `source`. Raises ParseError.
    """
    return RuleExpander(span, source).expand_rule(*_parse_span(span, "rule", source))


@contextmanager
def _collect_errors(text: str) -> Iterator[Source]:
    """Yield a Source for `text`. On exit, raise LoadError if an error was recorded or raised."""
    source = Source(text, _DEFAULT_FILE_NAME)
    try:
        yield source
    except ParseError as error:
        source.add_error(error.location, error.message)
    source.raise_errors()


def _parse_span(span: SourceSpan, start_symbol: str, source: Source) -> Any:
    """Return the syntax tree of `span` as `start_symbol`, recording warnings in `source`.

    Raises ParseError.
    """
    if span.end - span.start > MAX_RULE_LENGTH:
        message = f"A rule may have at most {MAX_RULE_LENGTH:,} characters. Split it."
        raise ParseError(span.get_location(span.start), message)
    tokens, suspicious_tokens = tokenize_span(span)
    try:
        tree = parse_tokens(tokens, start_symbol)
    except UnexpectedTokenError as error:
        offset, message = diagnose_syntax_error(
            tokens, tokens.index(error.token), error.expected, start_symbol
        )
        raise ParseError(span.get_location(offset), message) from None
    for token in suspicious_tokens:
        source.add_warning(span.get_location(token.start), format_typo_warning(token.text))
    return tree
