"""Loads rule files and the files that they source for analysis, without executing them."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from cogarch.check.directives import list_declared_names
from cogarch.check.findings import Finding
from cogarch.commands.context import CommandSteps
from cogarch.commands.interpreter import Interpreter
from cogarch.commands.script_loader import ScriptLoader
from cogarch.errors import Problem, SourceLocation
from cogarch.language import walk
from cogarch.language.lexer import tokenize_span
from cogarch.language.model import MakeAction, Pattern, Rule
from cogarch.language.printing import format_expression
from cogarch.language.script import Script
from cogarch.language.source import Source, SourceSpan, UnboundVariable
from cogarch.language.validation import validate_rule
from cogarch.runtime.runtime import Runtime


class TermOccurrence(NamedTuple):
    """An occurrence of a constant or a variable in the text of a rule."""

    text: str  # The printed form, which distinguishes 1, 1.0 and |1|.
    location: SourceLocation
    is_variable: bool
    is_attribute: bool


class ParsedRule:
    """A rule with its source span, and derived data that several checks share."""

    def __init__(self, rule: Rule, span: SourceSpan, script: Script) -> None:
        self.rule = rule
        self.span = span
        self.script = script
        self.location = rule.place or span.get_location(span.start)
        self.patterns = list(walk.iter_patterns(rule.conditions))
        self.positive_patterns = [
            condition for condition in rule.conditions if isinstance(condition, Pattern)
        ]
        self.make_actions = [action for action in rule.actions if isinstance(action, MakeAction)]
        self.state_variables = {
            walk.get_identifier_variable(pattern).name
            for pattern in self.positive_patterns
            if pattern.is_state
        }
        self.condition_variables = walk.collect_variable_names(self.patterns)
        self.action_variables = walk.collect_variable_names((), rule.actions)

    @cached_property
    def unbound_variables(self) -> set[str]:
        """The names of the variables that validation reports as unbound or unconnected."""
        if not self.script.unbound_variables:
            return set()
        source = Source("", self.location.file)
        validate_rule(self.rule, source)
        return {variable.name for variable in source.unbound_variables.values()}

    def count_variables(self) -> Counter[str]:
        """Count the occurrences of each variable in the source text, before expansion."""
        tokens, _ = tokenize_span(self.span)
        return Counter([token.value.name for token in tokens[2:] if token.type == "VARIABLE"])

    @cached_property
    def terms(self) -> list[TermOccurrence]:
        """The constants and variables after the rule name, in source order."""
        tokens, _ = tokenize_span(self.span)
        terms = []
        in_attribute, depth = False, 0
        for token in tokens[2:]:
            if token.type in ("CONSTANT", "VARIABLE"):
                text, location = format_expression(token.value), self.span.get_location(token.start)
                terms.append(TermOccurrence(text, location, token.type == "VARIABLE", in_attribute))
            if token.type in ("CARET", "DOT"):
                in_attribute, depth = True, 0
            elif in_attribute:
                depth += token.type.startswith("OPEN") - token.type.startswith("CLOSE")
                in_attribute = depth > 0 or token.type in ("RELATION_OR_PREFERENCE", "RELATION")
        return terms

    def get_header_lines(self) -> list[str]:
        """Return the line that contains `sp`, and the preceding line if it is a comment."""
        file, line, _ = self.span.get_location(self.span.start)
        header, previous_line = (
            self.script.create_problem(SourceLocation(file, line - line_offset, 1), "")
            for line_offset in (0, 1)
        )
        is_comment = previous_line.source_line.lstrip().startswith("#")
        return (
            [header.source_line, previous_line.source_line] if is_comment else [header.source_line]
        )

    def locate_term(self, text: str, start: SourceLocation, is_attribute: bool) -> SourceLocation:
        """Return the location of the first term `text` at or after `start`, or else `start`.

        `is_attribute` selects attributes or values. The parser records only where each ^ is.
        """
        following_terms = islice(
            self.terms, bisect_left(self.terms, start, key=lambda term: term.location), None
        )
        locations = (
            term.location
            for term in following_terms
            if term.text == text and term.is_attribute == is_attribute
        )
        return next(locations, start)

    def create_finding(
        self,
        location: SourceLocation | None,
        code: str,
        message: str,
        suggestion: str | None = None,
    ) -> Finding:
        """Return a Finding for this rule at `location`, or at the rule name if that is None."""
        problem = self.script.create_problem(location or self.location, message)
        name = self.rule.name
        return Finding(problem.place, code, message, name, suggestion, problem.source_line)


class Program:
    """The rules of the added files with their source text, including those that failed to load.

    `functions` names the functions that Python will register.
    """

    def __init__(self, functions: Iterable[str]) -> None:
        self.context = Interpreter(Runtime(0, None)).context
        self.loader = ScriptLoader(
            self.context,
            wrap_command=self.track_command,
            on_rule=self.track_rule,
            script_scope=self.track_script,
        )
        self.declare_functions(functions)
        self.scripts: dict[str, Script] = {}
        self.rules: dict[str, ParsedRule] = {}
        # Attributes that `wm add` creates or `# check: given` declares.
        self.external_attributes: set[str] = set()
        # Attributes and values that occur in `smem --add`.
        self.smem_constants: set[str] = set()
        self.conflict_findings: list[Finding] = []
        self._pending_rules: dict[int, ParsedRule] = {}

    @property
    def is_complete(self) -> bool:
        """Whether all text was found and parsed, which the never-made checks require."""
        return not self.loader.has_missing_file and all(
            script.is_complete for script in self.scripts.values()
        )

    def add_file(self, name: str) -> None:
        """Add the rule file `name` and the files that it sources."""
        self.loader.add_file(name)

    def declare_functions(self, functions: Iterable[str]) -> None:
        """Register a no-op for each name in `functions` that is not built in."""
        library = self.context.runtime.library
        for name in set(functions) - set(library.built_in_functions):
            library.register_function(name, lambda *_: None)

    @contextmanager
    def track_script(self, script: Script) -> Iterator[None]:
        """Apply the directives of `script` on entry, and add its rejected rules on exit."""
        self.declare_functions(list_declared_names(script, "function"))
        self.external_attributes.update(list_declared_names(script, "given"))
        self.scripts[script.file] = script
        parsed_rules = [ParsedRule(rule, span, script) for rule, span in script.parsed_rules]
        self._pending_rules |= {id(parsed_rule.rule): parsed_rule for parsed_rule in parsed_rules}
        yield
        for parsed_rule in parsed_rules:
            if self._pending_rules.pop(id(parsed_rule.rule), None):
                self.rules[parsed_rule.rule.name] = parsed_rule

    def track_rule(self, rule: Rule, is_valid: bool) -> None:
        """Add `rule`, and record a finding if it redefines or duplicates another rule."""
        parsed_rule = self._pending_rules.pop(id(rule))
        previous_rule = self.rules.get(rule.name)
        if (
            previous_rule
            and previous_rule.rule != rule
            and not _is_default_override(previous_rule, new_rule=rule)
        ):
            message = f"{rule.name} redefines the rule at {previous_rule.location}. Rename one."
            self.conflict_findings.append(
                parsed_rule.create_finding(None, "redefined-rule", message)
            )
        self.rules[rule.name] = parsed_rule
        # The kernel detects duplicates. It is never run, so no rule fires.
        if is_valid and (original_name := self.context.kernel.add_rule(rule)):
            original_location = self.rules[original_name].location
            message = f"{rule.name} duplicates {original_name} ({original_location}). Remove one."
            self.conflict_findings.append(
                parsed_rule.create_finding(None, "duplicate-rule", message)
            )

    def track_command(self, name: str, words: list[str], steps: CommandSteps) -> CommandSteps:
        """Record the effect of `wm add`, `smem` or `excise`, and return `steps` unexecuted."""
        if name == "wm add":
            self.external_attributes.add(words[1])
        elif name == "smem":
            tokens, _ = tokenize_span(Source(" ".join(words[1:]), "").create_span())
            if "CARET" in (token.type for token in tokens):
                self.smem_constants.update(
                    format_expression(token.value) for token in tokens if token.type == "CONSTANT"
                )
        elif name == "production excise":
            for rule_name in list(self.rules) if {"-a", "--all"} & set(words) else words:
                self.rules.pop(rule_name, None)
                self.context.runtime.excise_rule(rule_name)
        return steps

    def get_load_findings(self) -> list[Finding]:
        """Return the rule conflicts, load errors and load warnings as findings."""
        unbound_variables: dict[Problem, UnboundVariable] = {}
        for script in self.scripts.values():
            unbound_variables |= script.unbound_variables
        codes = {"unbound": "unbound-variable", "unconnected": "unconnected-condition"}
        problems_by_code = {
            "load-error": self.loader.problems,
            "load-warning": self.loader.warnings,
        }
        return self.conflict_findings + [
            Finding(
                problem.place,
                codes[unbound_variables[problem].kind] if problem in unbound_variables else code,
                problem.message,
                self.find_enclosing_rule(problem.place),
                source_line=problem.source_line,
            )
            for code, problems in problems_by_code.items()
            for problem in problems
        ]

    def find_enclosing_rule(self, location: SourceLocation) -> str | None:
        """Return the name of the rule whose text contains `location`, or None."""
        parsed_rules = self.scripts[location.file].parsed_rules
        index = bisect_right(
            parsed_rules, location, key=lambda pair: pair[1].get_location(pair[1].start)
        )
        if not index:
            return None
        rule, span = parsed_rules[index - 1]
        return rule.name if location <= span.get_location(span.end - 1) else None


def _is_default_override(previous_rule: ParsedRule, new_rule: Rule) -> bool:
    """Return whether `previous_rule` is :default and `new_rule` is not: an intended override."""
    return "default" in previous_rule.rule.flags - new_rule.flags
