"""Converts a rule record back to the language model, for rules that have no source text."""

from typing import Any

from cogarch.kernel.base.records import (
    EQUAL,
    I_SUPPORT,
    IS_STATE,
    O_SUPPORT,
    ONE_OF,
    STRING,
    VARIABLE,
    Constraint,
    Expression,
    Rule,
    Scope,
    Symbol,
    get_condition_term,
)
from cogarch.kernel.rules.builder import derive_identifier_letter
from cogarch.kernel.rules.function_table import FunctionTable
from cogarch.kernel.rules.translation import PREFERENCE_SIGNS, RELATION_SIGNS
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.language import model

CONVERSE_RELATIONS = frozendict({"<": ">", ">": "<", "<=": ">=", ">=": "<="})


class Renderer:
    """Builds a `model.Rule` from a Rule record, generating the variable names."""

    def __init__(self, symbols: SymbolTable, functions: FunctionTable) -> None:
        self.symbols = symbols
        self.functions = functions
        self.variables: dict[int, model.Variable] = {}
        self.variable_counts: dict[str, int] = {}

    def render_rule(self, rule: Rule, name: str, kind: str) -> model.Rule:
        """Return `rule` as a `model.Rule` called `name`, with the flag for `kind`."""
        self.variables = {}
        self.variable_counts = {}
        conditions = self.render_conditions(rule.scope)
        actions: list[model.Action] = []
        action = rule.actions
        while action:
            value = self.render_expression(action.value, rule)
            if action.id:
                identifier = self.render_term(
                    action.id, -rule.variable_locations[action.id.integer]
                )
                attribute = self.render_expression(action.attribute, rule)
                referent = (
                    self.render_expression(action.referent, rule) if action.referent else None
                )
                actions.append(
                    model.MakeAction(
                        identifier, attribute, value, PREFERENCE_SIGNS[action.kind], referent
                    )
                )
            else:
                actions.append(value)
            action = action.next
        flags = {kind} - {"user"}
        if rule.support == O_SUPPORT or rule.support == I_SUPPORT:
            flags.add("o-support" if rule.support == O_SUPPORT else "i-support")
        return model.Rule(name, conditions, tuple(actions), "", frozenset(flags))

    def render_term(self, symbol: Symbol, letter: int) -> Any:
        """Return the constant or variable for `symbol`.

        A new variable's name starts with `letter`.
        """
        if symbol.kind != VARIABLE:
            return self.symbols.get_value(symbol)
        if symbol.integer not in self.variables:
            initial = chr(letter).lower()
            self.variable_counts[initial] = self.variable_counts.get(initial, 0) + 1
            self.variables[symbol.integer] = model.Variable(
                f"{initial}{self.variable_counts[initial]}"
            )
        return self.variables[symbol.integer]

    def render_expression(self, expression: Expression, rule: Rule) -> Any:
        symbol = expression.symbol
        if symbol:
            return self.render_term(
                symbol, -rule.variable_locations[symbol.integer] if symbol.kind == VARIABLE else 0
            )
        arguments = []
        argument = expression.arguments
        while argument:
            arguments.append(self.render_expression(argument, rule))
            argument = argument.next
        return model.Call(self.functions.names[expression.function_number], tuple(arguments))

    def assign_variable_names(self, scope: Scope) -> None:
        """Name the states of `scope` <s1>, <s2>, ..., and each value after its attribute."""
        constraint = scope.constraints
        while constraint:
            if constraint.relation == IS_STATE:
                self.render_term(constraint.left, ord("S"))
            constraint = constraint.next
        condition = scope.conditions
        while condition:
            if condition.attribute.kind == STRING:
                self.render_term(
                    condition.value,
                    derive_identifier_letter(self.symbols.get_value(condition.attribute)),
                )
            condition = condition.next

    def render_conditions(self, scope: Scope) -> tuple[model.Condition, ...]:
        """Return the conditions of `scope`, with each constraint attached to a test of its term."""
        rows: list[tuple[list[list[Any]], bool]] = []
        # Maps a term's serial to the first test that contains it.
        first_tests: dict[int, list[Any]] = {}
        first_rows: dict[int, int] = {}
        self.assign_variable_names(scope)
        condition = scope.conditions
        while condition:
            letters = (ord("S"), ord("A"), ord("V"))
            tests = []
            for field in range(3):
                tests.append(
                    [self.render_term(get_condition_term(condition, field), letters[field])]
                )
                first_tests.setdefault(get_condition_term(condition, field).serial, tests[field])
            first_rows.setdefault(condition.id.serial, len(rows))
            rows.append((tests, condition.is_acceptable))
            condition = condition.next
        state_rows: set[int | None] = set()
        constraint = scope.constraints
        while constraint:
            if constraint.relation == IS_STATE:
                state_rows.add(first_rows.get(constraint.left.serial))
            else:
                self.render_constraint(constraint, first_tests)
            constraint = constraint.next
        conditions: list[model.Condition] = []
        order = compute_condition_order(rows, state_rows)
        for index in order:
            tests, is_acceptable = rows[index]
            identifier, attribute, value = map(tuple, tests)
            conditions.append(
                model.Pattern(identifier, attribute, value, is_acceptable, index in state_rows)
            )
        negation = scope.negations
        while negation:
            conditions.append(model.Negation(self.render_conditions(negation)))
            negation = negation.next
        return tuple(conditions)

    def render_constraint(self, constraint: Constraint, first_tests: dict[int, list[Any]]) -> None:
        """Add `constraint` to the test in `first_tests` of one of its operands."""
        left = constraint.left
        right = constraint.right
        relation = RELATION_SIGNS[constraint.relation]
        if right and right.serial in first_tests:
            if left.serial not in first_tests or (left.kind != VARIABLE and right.kind == VARIABLE):
                left, right, relation = right, left, CONVERSE_RELATIONS.get(relation, relation)
        test = first_tests[left.serial]
        if constraint.relation == EQUAL:
            test.append(self.render_term(right, ord("V")))
        elif right:
            test.append(model.Comparison(relation, self.render_term(right, ord("V"))))
        elif constraint.relation == ONE_OF:
            choices = [
                self.symbols.get_value(constraint.choices[index])
                for index in range(constraint.choice_count)
            ]
            test.append(model.Disjunction(tuple(choices)))
        else:
            test.insert(0, model.UnaryTest(relation))


def compute_condition_order(
    rows: list[tuple[list[list[Any]], bool]], state_rows: set[int | None]
) -> list[int]:
    """Return the indexes of `rows`, breadth-first from `state_rows`, grouped by identifier."""
    rows_by_identifier: dict[object, list[int]] = {}
    for index, (tests, _) in enumerate(rows):
        rows_by_identifier.setdefault(get_test_subject(tests[0]), []).append(index)
    order: list[int] = []
    for start in [*sorted([state for state in state_rows if state is not None]), *range(len(rows))]:
        identifiers = [get_test_subject(rows[start][0][0])]
        for identifier in identifiers:
            for index in rows_by_identifier.pop(identifier, ()):
                order.append(index)
                identifiers += map(get_test_subject, rows[index][0][1:])
    return order


def get_test_subject(test: list[Any]) -> object:
    """Return the first conjunct of `test` that is not a `model.UnaryTest`."""
    return [conjunct for conjunct in test if not isinstance(conjunct, model.UnaryTest)][0]
