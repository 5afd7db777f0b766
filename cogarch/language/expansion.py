"""Converts a syntax tree to the rule model, expanding paths, multiple values and nested objects."""

import re
from collections import defaultdict
from functools import cached_property

from cogarch.common.suggestions import format_suggestion
from cogarch.language.lexer import Token, tokenize_span
from cogarch.language.limits import (
    MAX_ACTIONS,
    MAX_ARGUMENTS,
    MAX_CONDITIONS,
    MAX_CONJUNCTS,
    MAX_NESTING,
)
from cogarch.language.model import (
    Action,
    Call,
    Comparison,
    Condition,
    Expression,
    MakeAction,
    Negation,
    Pattern,
    Rule,
    Test,
    Variable,
)
from cogarch.language.printing import format_constant
from cogarch.language.source import ParseError, Source, SourceSpan
from cogarch.language.syntax import (
    AttributeAssignment,
    AttributeTest,
    ConditionGroup,
    FunctionCall,
    ObjectAction,
    ObjectCondition,
    PreferenceSpecifier,
    ValueExpression,
)
from cogarch.language.walk import (
    VariableGenerator,
    get_bound_variables,
    get_identifier_variable,
    iter_patterns,
    mark_reachable,
)

FLAGS = (":o-support", ":i-support", ":chunk", ":default", ":template", ":interrupt")
_GENERATED_VARIABLE = re.compile(r"<([a-z]\*[0-9]+)>")


class RuleExpander:
    """Expands the syntax tree of the rule in `span`, and records warnings in `source`."""

    def __init__(self, span: SourceSpan, source: Source) -> None:
        self.span = span
        self.get_location = span.get_location
        self.source = source
        self.pattern_count = self.argument_count = 0
        # For each (state <s> -^a), maps the id() of the Negation to the pattern that holds the
        # state test until resolve_state_tests() moves it to a positive pattern.
        self.pending_state_tests: dict[int, Pattern] = {}

    @cached_property
    def variable_generator(self) -> VariableGenerator:
        """A generator of variables that do not occur in the rule's text."""
        text, offset, end, _ = self.span
        return VariableGenerator(set(_GENERATED_VARIABLE.findall(text, offset, end)))

    def expand_rule(
        self,
        header: list[Token],
        conditions: list[ObjectCondition | ConditionGroup],
        actions: list[ObjectAction | FunctionCall],
    ) -> Rule:
        """Build a Rule from the `header` tokens, `conditions` and `actions`."""
        name_token, *modifiers = header
        location = self.get_location(name_token.start)
        if not isinstance(name_token.value, str) or name_token.text in FLAGS:
            raise ParseError(
                location, f"{name_token.text} is not a valid rule name. Begin with a name."
            )
        documentation = ""
        flags: set[str] = set()
        for token in modifiers:
            if token.type == "QUOTED" and not documentation:
                documentation = token.value
            else:
                self.add_flag(token, flags)
        expanded_conditions = self.expand_conditions(conditions)
        expanded_actions = self.expand_actions(actions)
        _remove_linked_state_tests(expanded_conditions)
        return Rule(
            name_token.value,
            expanded_conditions,
            expanded_actions,
            documentation,
            frozenset(flags),
            location,
        )

    def add_flag(self, token: Token, flags: set[str]) -> None:
        """Add the flag in `token` to `flags`, and warn if it overrides another support flag."""
        location, text = self.get_location(token.start), token.text
        if token.type == "QUOTED":
            raise ParseError(location, "A rule has one documentation string. Join the two.")
        if text not in FLAGS:
            advice = format_suggestion(text, FLAGS)
            if advice or text.startswith(":"):
                advice = advice or f" The flags are {' '.join(FLAGS)}."
                raise ParseError(location, f"{text} is not a flag.{advice}")
            raise ParseError(location, "A rule's name has no spaces. Join its words with * or -.")
        conflicting_flag = {":o-support": "i-support", ":i-support": "o-support"}.get(text)
        if conflicting_flag in flags:
            flags.remove(conflicting_flag)
            self.source.add_warning(
                location, f"{text} overrides :{conflicting_flag}. Remove one of them."
            )
        flags.add(text[1:])

    def expand_conditions(
        self, nodes: list[ObjectCondition | ConditionGroup], depth: int = 0
    ) -> tuple[Condition, ...]:
        """Expand `nodes` as one scope: the whole left-hand side or the body of a negation."""
        scope: list[Condition] = []
        self.append_conditions(nodes, scope, depth)
        return self.resolve_state_tests(scope)

    def append_conditions(
        self, nodes: list[ObjectCondition | ConditionGroup], scope: list[Condition], depth: int
    ) -> None:
        """Expand `nodes` at nesting level `depth`, and append the conditions to `scope`."""
        for node in nodes:
            if isinstance(node, ObjectCondition):
                self.expand_object(node, scope, depth + 1)
                continue
            if depth >= MAX_NESTING:
                raise self.create_nesting_error(node.start)
            if node.is_negated:
                scope.append(Negation(self.expand_conditions(node.conditions, depth + 1)))
            else:
                self.append_conditions(node.conditions, scope, depth + 1)

    def resolve_state_tests(self, scope: list[Condition]) -> tuple[Condition, ...]:
        """Return `scope` with the state test of (state <s> -^a) moved to a positive <s> pattern."""
        if self.pending_state_tests:
            positive_patterns = {
                variable: condition
                for condition in reversed(scope)
                if isinstance(condition, Pattern)
                for variable in get_bound_variables(condition.identifier)
            }
            for condition in scope:
                if negated_pattern := self.pending_state_tests.pop(id(condition), None):
                    identifier = get_identifier_variable(negated_pattern)
                    if positive_pattern := positive_patterns.get(identifier):
                        negated_pattern.is_state, positive_pattern.is_state = False, True
        return tuple(scope)

    def expand_object(
        self,
        node: ObjectCondition,
        scope: list[Condition],
        depth: int,
        parent_attribute: Test = ("s",),
    ) -> Variable:
        """Append the conditions of `node` to `scope`, and return the variable for its identifier.

        If `node` names no variable, one is generated with the initial of `parent_attribute`.
        """
        if depth > MAX_NESTING:
            raise self.create_nesting_error(node.start)
        variable, identifier_test = self.expand_identifier(node, parent_attribute)
        first_index = len(scope)
        for attribute in node.attributes:
            if attribute.is_negated:
                negated_scope: list[Condition] = []
                self.expand_attribute(variable, attribute, negated_scope, depth)
                scope.append(Negation(self.resolve_state_tests(negated_scope)))
            else:
                self.expand_attribute(variable, attribute, scope, depth)
        if not node.attributes:
            if node.keyword:
                raise ParseError(
                    self.get_location(node.start),
                    "A state condition needs an attribute. Add one, such as ^type state.",
                )
            scope.append(self.create_pattern(variable, (), (), node.start))
        if node.keyword or len(identifier_test) > 1:
            # Attach the identifier test to one pattern only, preferably a positive one.
            added_conditions = scope[first_index:]
            target_pattern = next(
                (condition for condition in added_conditions if isinstance(condition, Pattern)),
                None,
            )
            if target_pattern is None:
                target_pattern = next(iter_patterns(added_conditions))
                if node.keyword:
                    self.pending_state_tests[id(added_conditions[0])] = target_pattern
            target_pattern.identifier = identifier_test
            target_pattern.is_state |= node.keyword is not None
        return variable

    def expand_identifier(
        self, node: ObjectCondition, parent_attribute: Test
    ) -> tuple[Variable, Test]:
        """Return the identifier variable and the identifier test of `node`."""
        test = node.identifier
        if len(test) == 1 and isinstance(test[0], Variable):
            variable = test[0]
        else:
            self.check_identifier(node)
            bound_variables = get_bound_variables(test)
            if bound_variables:
                variable = bound_variables[0]
            else:
                variable = self.variable_generator.create_variable(parent_attribute)
                test = (variable, *test)
        if node.keyword and node.keyword.value == "impasse":
            self.source.add_warning(
                self.get_location(node.keyword.start),
                "An impasse condition never matches. Write (state <s> ^impasse ...) instead.",
            )
            test = (*test, Comparison("<>", variable))
        return variable, test

    def check_identifier(self, node: ObjectCondition) -> None:
        """Raise ParseError if the identifier test of `node` is too large or contains a constant."""
        self.check_conjunct_count(node.identifier, node.start)
        for test in node.identifier:
            if isinstance(test, str | int | float):
                advice = "" if node.keyword else format_suggestion(str(test).lower(), ["state"])
                raise ParseError(
                    self.get_location(self.find_identifier_offset(node)),
                    f"An identifier must be a variable, but {format_constant(test)} is a constant."
                    + (advice or " Write a variable such as <s>, and put ^ before each attribute."),
                )

    def find_identifier_offset(self, node: ObjectCondition) -> int:
        """Return the offset of the identifier test of `node`.

        Tests store no offsets because only one error needs them, so the text is tokenized again.
        """
        tokens, _ = tokenize_span(self.span._replace(start=node.start))
        return tokens[2 if node.keyword else 1].start

    def expand_attribute(
        self, identifier: Variable, node: AttributeTest, scope: list[Condition], depth: int
    ) -> None:
        """Append to `scope` a pattern per path step and value of `node` on `identifier`."""
        *path_prefix, last_attribute = node.path
        for step in path_prefix:
            path_variable = self.variable_generator.create_variable(step)
            scope.append(self.create_pattern(identifier, step, (path_variable,), node.start))
            identifier = path_variable
        for value, acceptable in node.values or [((), False)]:
            value_test = () if isinstance(value, ObjectCondition) else value
            pattern = self.create_pattern(identifier, last_attribute, value_test, node.start)
            pattern.acceptable = acceptable
            scope.append(pattern)
            if isinstance(value, ObjectCondition):
                pattern.value = (self.expand_object(value, scope, depth + 1, last_attribute),)

    def create_pattern(
        self, identifier: Variable, attribute: Test, value: Test, offset: int
    ) -> Pattern:
        """Return a Pattern located at `offset`, enforcing MAX_CONDITIONS and MAX_CONJUNCTS."""
        self.pattern_count += 1
        if self.pattern_count > MAX_CONDITIONS:
            raise self.create_limit_error(offset, MAX_CONDITIONS, "conditions")
        if len(attribute) + len(value) > MAX_CONJUNCTS:
            self.check_conjunct_count(max(attribute, value, key=len), offset)
        return Pattern((identifier,), attribute, value, False, False, self.get_location(offset))

    def check_conjunct_count(self, test: Test, offset: int) -> None:
        """Raise ParseError at `offset` if `test` has more than MAX_CONJUNCTS conjuncts."""
        if len(test) > MAX_CONJUNCTS:
            raise self.create_limit_error(offset, MAX_CONJUNCTS, "tests in one pair of braces")

    def expand_actions(self, nodes: list[ObjectAction | FunctionCall]) -> tuple[Action, ...]:
        """Expand the action `nodes`, enforcing MAX_ACTIONS."""
        actions: list[Action] = []
        for action in nodes:
            if isinstance(action, FunctionCall):
                actions.append(self.expand_call(action, 1))
                offset = action.name.start
            else:
                for assignment in action.assignments:
                    self.expand_assignment(action.identifier.value, assignment, actions)
                offset = action.identifier.start
            if len(actions) > MAX_ACTIONS:
                raise self.create_limit_error(offset, MAX_ACTIONS, "actions")
        return tuple(actions)

    def expand_assignment(
        self, identifier: Variable, node: AttributeAssignment, actions: list[Action]
    ) -> None:
        """Append to `actions` one action per path step and preference of `node` on `identifier`."""
        location = self.get_location(node.start)
        *path_prefix, last_attribute = node.path
        for step in path_prefix:
            path_variable = self.variable_generator.create_variable([step])
            attribute = self.expand_expression(step)
            actions.append(MakeAction(identifier, attribute, path_variable, "+", None, location))
            identifier = path_variable
        for value_node, preferences in node.values:
            if preferences and last_attribute == "operator" and not path_prefix:
                for token, referent_node in preferences:
                    value = self.expand_expression(value_node)
                    referent = (
                        None if referent_node is None else self.expand_expression(referent_node)
                    )
                    actions.append(
                        MakeAction(identifier, "operator", value, token.value, referent, location)
                    )
            else:
                attribute = self.expand_expression(last_attribute)
                value = self.expand_expression(value_node)
                sign = self.select_preference_sign(preferences) if preferences else "+"
                actions.append(MakeAction(identifier, attribute, value, sign, None, location))

    def select_preference_sign(self, preferences: list[PreferenceSpecifier]) -> str:
        """Return the sign, + or -, that Soar uses for `preferences` on a non-operator attribute.

        Warns about each ignored preference. Raises ParseError for a binary or numeric preference.
        """
        selected_sign = "-" if any(sign.value == "-" for sign, _ in preferences) else "+"
        for sign, referent in preferences:
            if referent is not None:
                raise ParseError(
                    self.get_location(sign.start),
                    f"Only values of ^operator can be compared with {sign.value}. "
                    "Remove it, or put it between bars if it is a value.",
                )
            if sign.value != selected_sign:
                self.source.add_warning(
                    self.get_location(sign.start),
                    f"The preference {sign.value} is ignored: except directly under ^operator, "
                    "a value is either added (+) or removed (-). Remove it.",
                )
        return selected_sign

    def expand_expression(self, node: ValueExpression, depth: int = 1) -> Expression:
        """Convert `node`, which is at nesting level `depth`, to an Expression."""
        return self.expand_call(node, depth + 1) if isinstance(node, FunctionCall) else node

    def expand_call(self, node: FunctionCall, depth: int) -> Call:
        """Convert `node` to a Call, enforcing MAX_NESTING on `depth` and MAX_ARGUMENTS."""
        name_token = node.name
        if depth > MAX_NESTING:
            raise self.create_nesting_error(name_token.start)
        location = self.get_location(name_token.start)
        if not isinstance(name_token.value, str):
            raise ParseError(location, "A call begins with its function's name, as in (+ 1 2).")
        self.argument_count += len(node.arguments)
        if self.argument_count > MAX_ARGUMENTS:
            raise self.create_limit_error(name_token.start, MAX_ARGUMENTS, "function arguments")
        arguments = [self.expand_expression(argument, depth) for argument in node.arguments]
        return Call(name_token.value, tuple(arguments), location)

    def create_limit_error(self, offset: int, limit: int, item_name: str) -> ParseError:
        """Return the error at `offset` for a rule that has more than `limit` of `item_name`."""
        return ParseError(
            self.get_location(offset), f"A rule may have at most {limit:,} {item_name}. Split it."
        )

    def create_nesting_error(self, offset: int) -> ParseError:
        """Return the error at `offset` for brackets that nest deeper than MAX_NESTING."""
        message = f"Brackets may nest at most {MAX_NESTING} deep. Split this rule."
        return ParseError(self.get_location(offset), message)


def _remove_linked_state_tests(conditions: tuple[Condition, ...]) -> None:
    """Clear `is_state` in `conditions` where another state reaches the identifier, like Soar."""
    positive_patterns = [condition for condition in conditions if isinstance(condition, Pattern)]
    state_patterns = [pattern for pattern in positive_patterns if pattern.is_state]
    if len(state_patterns) < 2:
        return
    edges: dict[str, list[str]] = defaultdict(list)
    for pattern in positive_patterns:
        edges[get_identifier_variable(pattern).name] += (
            variable.name for variable in get_bound_variables(pattern.value)
        )
    value_names = {name for names in edges.values() for name in names}
    roots: set[str] = set()
    reachable: set[str] = set()
    for pattern in sorted(
        state_patterns, key=lambda state: get_identifier_variable(state).name in value_names
    ):
        name = get_identifier_variable(pattern).name
        if name not in reachable:
            roots.add(name)
            mark_reachable(reachable, [name], edges)
        pattern.is_state = name in roots
