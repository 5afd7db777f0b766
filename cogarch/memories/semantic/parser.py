"""Parser for the brace-delimited argument of `smem --add`, `--query` and `--remove`."""

from itertools import islice
from operator import length_hint
from typing import Any, NoReturn

from cogarch.errors import CommandError
from cogarch.language.diagnosis import diagnose_invalid_token
from cogarch.language.lexer import TOKEN, classify_lexeme
from cogarch.memories.semantic.clauses import Clause, ConceptReference
from cogarch.memories.semantic.store import MAX_CONCEPT_NUMBER, Key, encode_key

# A value of None matches every value of the attribute.
Pattern = tuple[Key, Key | ConceptReference | None]
PUNCTUATION = dict.fromkeys("()^")
CONSTANT_TOKEN_KINDS = {"CONSTANT", "QUOTED", "STATE", "AMBIGUOUS"}


class TokenResolver(dict[str, Any]):
    """Cache that maps a token to a constant key, a variable's ConceptReference, or None."""

    def __missing__(self, token: str) -> Key | ConceptReference | None:
        resolved: Key | ConceptReference | None = None
        # Fast path: most tokens do not need `classify_lexeme`.
        is_short_ascii = token.isascii() and len(token) < 19
        if is_short_ascii and token.isdigit():
            resolved = int(token)
        elif is_short_ascii and token.isidentifier():
            resolved = token
        elif is_short_ascii and token[:1] + token[-1:] == "<>" and token[1:-1].isalnum():
            resolved = ConceptReference()
        else:
            kind, value = classify_lexeme(token)
            if kind in CONSTANT_TOKEN_KINDS or kind == "VARIABLE":
                resolved = encode_key(value) if kind in CONSTANT_TOKEN_KINDS else ConceptReference()
        self[token] = resolved
        return resolved


class ClauseParser:
    """A token stream with the productions that the three commands share.

    The text may contain a million facts, so tokens are plain strings and a source location is
    computed only for an error.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[str] = [*TOKEN.findall(text), "", ""]
        self.token_iterator = iter(self.tokens)
        self.read_token = self.token_iterator.__next__
        self.resolver = TokenResolver(PUNCTUATION)

    def raise_syntax_error(self, expected: str) -> NoReturn:
        """Raise CommandError with the location of the last token and what was `expected`."""
        text, index = self.text, len(self.tokens) - length_hint(self.token_iterator) - 1
        token = self.tokens[index]
        if token:
            offset = next(islice(TOKEN.finditer(text), index, None)).start(1)
        else:
            offset = len(text.rstrip())
        if classify_lexeme(token)[0] == "INVALID":
            message = diagnose_invalid_token(token, offset)[1]
        else:
            message = f"Expected {expected}, not {token[:40] or 'the end of the text'}."
        excerpt_start = max(text.rfind("\n", 0, offset) + 1, offset - 60)
        excerpt = text[excerpt_start : offset + 20].partition("\n")[0].strip()
        line_offset = text.count("\n", 0, offset)
        line_hint = (
            f"{line_offset} line{'s' * (line_offset > 1)} below the {{, " if line_offset else ""
        )
        raise CommandError(
            f"{message} The error is {line_hint}in: {excerpt}" if excerpt else message
        )

    def parse_clause_start(self, is_first: bool) -> bool:
        """Consume "(" and return True, or return False at the end.

        If `is_first`, a clause is required.
        """
        token = self.read_token()
        if token != "(" and (token or is_first):
            self.raise_syntax_error("(")
        return bool(token)

    def parse_concept_label(self) -> ConceptReference:
        """Parse the number or alias that follows "@"."""
        label = self.resolver[self.read_token()]
        if not (
            isinstance(label, str) or (isinstance(label, int) and 0 < label < MAX_CONCEPT_NUMBER)
        ):
            self.raise_syntax_error("an alias or a positive integer after @")
        return ConceptReference(label)

    def parse_subject(self) -> ConceptReference:
        """Parse a clause's subject: a variable, or "@" and a label."""
        token = self.read_token()
        subject = self.parse_concept_label() if token == "@" else self.resolver[token]
        if not isinstance(subject, ConceptReference):
            self.raise_syntax_error("a variable such as <x>, or a concept such as @1")
        return subject

    def parse_attribute(self, token: str, prefix: str = "^") -> Key:
        """Check that `token` is `prefix`, and parse the attribute that follows it."""
        if token != prefix:
            self.raise_syntax_error("^ or )")
        attribute: Key | ConceptReference | None = self.resolver[self.read_token()]
        if attribute is None or isinstance(attribute, ConceptReference):
            self.raise_syntax_error("a constant for an attribute")
        return attribute

    def parse_values(self, token: str, attribute: Key, pairs: list[Any]) -> str:
        """Append (`attribute`, value) to `pairs` from `token` on, and return the next token."""
        while (
            value := self.parse_concept_label() if token == "@" else self.resolver[token]
        ) is not None:
            pairs.append((attribute, value))
            token = self.read_token()
        return token


def parse_additions(text: str) -> list[Clause]:
    """Parse `text` of the form (<x> ^name value @2 ^path.to <y> (0.3)); 0.3 is a link weight."""
    parser = ClauseParser(text)
    read_token = parser.read_token
    clauses: list[Clause] = []
    while parser.parse_clause_start(not clauses):
        clauses.append(outer_clause := Clause(parser.parse_subject(), [], {}))
        token = read_token()
        while token != ")":
            clause, attribute = outer_clause, parser.parse_attribute(token)
            while (token := read_token()) == ".":
                clauses.append(Clause(ConceptReference(), [], {}))
                clause.facts.append((attribute, clauses[-1].subject))
                clause, attribute = clauses[-1], parser.parse_attribute(token, ".")
            previous_count = len(facts := clause.facts)
            token = parser.parse_values(token, attribute, facts)
            if len(facts) == previous_count:
                parser.raise_syntax_error("a value")
            while token == "(" and isinstance(target := facts[-1][1], ConceptReference):
                clause.weights[target] = parse_weight(parser)
                token = parser.parse_values(read_token(), attribute, facts)
    return clauses


def parse_weight(parser: ClauseParser) -> float:
    """Parse a link weight from 0 to 1 and its closing parenthesis with `parser`."""
    weight = classify_lexeme(parser.read_token())[1]
    if not (isinstance(weight, int | float) and 0 <= weight <= 1):
        parser.raise_syntax_error("the link's weight from 0 to 1, or a ) before the (")
    if parser.read_token() != ")":
        parser.raise_syntax_error(")")
    return float(weight)


def parse_cue(text: str) -> tuple[list[Pattern], list[Pattern]]:
    """Parse `text` such as (<cue> ^name value -^other <any>) to positive and negative patterns."""
    parser = ClauseParser(text)
    positive_patterns: list[Pattern] = []
    negative_patterns: list[Pattern] = []
    cue_variable = None
    while parser.parse_clause_start(not cue_variable):
        subject = parser.parse_subject()
        cue_variable = cue_variable or subject
        if subject is not cue_variable or subject.label is not None:
            parser.raise_syntax_error("the same cue variable in every clause")
        token = parser.read_token()
        while token != ")":
            patterns = negative_patterns if token == "-" else positive_patterns
            attribute = parser.parse_attribute(parser.read_token() if token == "-" else token)
            previous_count = len(patterns)
            token = parser.parse_values(parser.read_token(), attribute, patterns)
            if len(patterns) == previous_count:
                parser.raise_syntax_error("a value, or a variable that matches any value")
    if not positive_patterns:
        raise CommandError(
            "A cue requires at least one non-negated attribute, as in (<cue> ^name <any>)."
        )
    return positive_patterns, negative_patterns


def parse_removals(text: str) -> list[tuple[ConceptReference, list[Pattern]]]:
    """Parse `text` of the form (@1 ^name value ^other) to a list of (concept, patterns).

    An attribute without a value matches all its values, and (@1) matches all facts.
    """
    parser = ClauseParser(text)
    removals: list[tuple[ConceptReference, list[Pattern]]] = []
    while parser.parse_clause_start(not removals):
        if parser.read_token() != "@":
            parser.raise_syntax_error("a concept such as @1")
        patterns: list[Pattern] = []
        removals.append((parser.parse_concept_label(), patterns))
        token = parser.read_token()
        while token != ")":
            attribute, previous_count = parser.parse_attribute(token), len(patterns)
            token = parser.parse_values(parser.read_token(), attribute, patterns)
            if len(patterns) == previous_count:
                patterns.append((attribute, None))
    return removals
