"""Traversal of the patterns, variables and calls of a rule."""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import count

from cogarch.language.model import (
    Action,
    Call,
    Comparison,
    Condition,
    Expression,
    Pattern,
    Rule,
    Test,
    Variable,
)


def iter_patterns(conditions: Iterable[Condition]) -> Iterator[Pattern]:
    """Yield every pattern in `conditions` in source order, including those inside negations."""
    for condition in conditions:
        if isinstance(condition, Pattern):
            yield condition
        else:
            yield from iter_patterns(condition.conditions)


class TestedAttributes:
    """The attributes that the rules from `list_rules` test. Each lookup scans the rules."""

    def __init__(self, list_rules: Callable[[], Iterable[Rule]]) -> None:
        self.list_rules = list_rules

    def __contains__(self, attribute: object) -> bool:
        return any(
            attribute in pattern.attribute
            for rule in self.list_rules()
            for pattern in iter_patterns(rule.conditions)
        )


def get_bound_variables(test: Test) -> list[Variable]:
    """Return the variables that `test` binds by an equality test."""
    return [conjunct for conjunct in test if isinstance(conjunct, Variable)]


def get_test_variables(test: Test) -> list[Variable]:
    """Return the variables that `test` binds or uses as the operand of a comparison."""
    terms = (conjunct.term if isinstance(conjunct, Comparison) else conjunct for conjunct in test)
    return [term for term in terms if isinstance(term, Variable)]


def get_identifier_variable(pattern: Pattern) -> Variable:
    """Return the first variable that the identifier test of `pattern` binds."""
    return get_bound_variables(pattern.identifier)[0]


def iter_expressions(action: Action | Expression) -> Iterator[Expression]:
    """Yield every expression in `action` in pre-order: each call precedes its arguments."""
    if isinstance(action, Call):
        yield action
        for argument in action.arguments:
            yield from iter_expressions(argument)
    elif isinstance(action, str | int | float | Variable):
        yield action
    else:
        for operand in (action.identifier, action.attribute, action.value, action.referent):
            if isinstance(operand, Call):
                yield from iter_expressions(operand)
            elif operand is not None:
                yield operand


def iter_calls(rule: Rule) -> Iterator[Call]:
    """Yield every function call in the actions of `rule`, including nested calls."""
    for action in rule.actions:
        for expression in iter_expressions(action):
            if isinstance(expression, Call):
                yield expression


def collect_variable_names(
    conditions: Iterable[Condition], actions: Iterable[Action] = ()
) -> set[str]:
    """Return the names of all variables that occur in `conditions` or `actions`."""
    tests = (
        pattern.identifier + pattern.attribute + pattern.value
        for pattern in iter_patterns(conditions)
    )
    names = {variable.name for test in tests for variable in get_test_variables(test)}
    return names | {
        expression.name
        for action in actions
        for expression in iter_expressions(action)
        if isinstance(expression, Variable)
    }


def mark_reachable(reachable: set[str], roots: Iterable[str], edges: dict[str, list[str]]) -> None:
    """Add to `reachable` every name that is reachable from `roots` through `edges`.

    Traversed entries are removed from `edges`, so that each edge is followed once.
    """
    frontier = list(roots)
    while frontier:
        name = frontier.pop()
        reachable.add(name)
        frontier += edges.pop(name, ())


class VariableGenerator:
    """Generates variables such as <a*1> whose names are not in `used_names`."""

    def __init__(self, used_names: Container[str]) -> None:
        self._used_names = used_names
        self._counter = count(1)

    def create_variable(self, attribute: Iterable[object]) -> Variable:
        """Return an unused variable whose initial letter is derived from the test `attribute`."""
        letter = _get_initial_letter(attribute)
        while (name := f"{letter}*{next(self._counter)}") in self._used_names:
            pass
        return Variable(name)


def _get_initial_letter(attribute: Iterable[object]) -> str:
    """Return the initial of the first name in `attribute`, "i" or "f" for a number, or else "v"."""
    for conjunct in attribute:
        name = conjunct.name if isinstance(conjunct, Variable) else conjunct
        if isinstance(name, str) and re.match("[A-Za-z]", name):
            return name[0].lower()
        if isinstance(name, int | float):
            return "i" if isinstance(name, int) else "f"
    return "v"
