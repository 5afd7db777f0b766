"""The syntax tree of a rule before expansion, and the node builders that grammar.lark names."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from cogarch.language.lexer import Token
from cogarch.language.model import Comparison, Disjunction, Term, Test, UnaryTest


@dataclass(slots=True, eq=False, repr=False)
class ObjectCondition:
    """A parenthesized condition on one identifier: (state <s> ^a 1 -^b)."""

    start: int
    keyword: Token | None
    identifier: Test
    attributes: list[AttributeTest]


@dataclass(slots=True, eq=False, repr=False)
class AttributeTest:
    """An attribute path and its value tests in a condition: -^a.b 1 <x> +."""

    start: int
    is_negated: bool
    path: list[Test]
    # The flag is True if the value is followed by + (acceptable preference).
    values: list[tuple[Test | ObjectCondition, bool]]


@dataclass(slots=True, eq=False, repr=False)
class ConditionGroup:
    """A conjunction of conditions, optionally negated: -{ ... }."""

    start: int
    is_negated: bool
    conditions: list[ObjectCondition | ConditionGroup]


@dataclass(slots=True, eq=False, repr=False)
class FunctionCall:
    """A function call: (write <x> 1)."""

    name: Token
    arguments: list[ValueExpression]


ValueExpression = Term | FunctionCall
PreferenceSpecifier = tuple[Token, ValueExpression | None]


@dataclass(slots=True, eq=False, repr=False)
class AttributeAssignment:
    """An attribute path, its values and their preferences in an action: ^a.b <x> + > <y>, <z>."""

    start: int
    path: list[ValueExpression]
    values: list[tuple[ValueExpression, list[PreferenceSpecifier]]]


@dataclass(slots=True, eq=False, repr=False)
class ObjectAction:
    """A parenthesized action on one identifier: (<s> ^a 1 ^b 2)."""

    identifier: Token
    assignments: list[AttributeAssignment]


def _append_item(items: list[Any], item: Any) -> list[Any]:
    """Append `item` to `items` and return `items`."""
    items.append(item)
    return items


def _add_attribute(condition: ObjectCondition, attribute: AttributeTest) -> ObjectCondition:
    """Append `attribute` to `condition` and return `condition`."""
    condition.attributes.append(attribute)
    return condition


def _add_value_test(
    attribute: AttributeTest, value: Test | ObjectCondition, plus_token: Token | None = None
) -> AttributeTest:
    """Append `value` to `attribute`. With `plus_token`, it tests an acceptable preference."""
    attribute.values.append((value, plus_token is not None))
    return attribute


def _build_comparison(relation: Token, term: Token) -> Test:
    """Build the test `relation` `term`. The relations = and $ yield an equality test."""
    if relation.value == "$":
        return (UnaryTest("$"), term.value)
    return (term.value,) if relation.value == "=" else (Comparison(relation.value, term.value),)


def _build_disjunction(_: Token, *children: Any) -> Test:
    """Build a disjunction. `children` is an optional list of constants, then the >> token."""
    return (Disjunction(tuple(token.value for tokens in children[:-1] for token in tokens)),)


def _add_assigned_value(
    assignment: AttributeAssignment, value: ValueExpression
) -> AttributeAssignment:
    """Append `value`, with no preferences yet, to `assignment`."""
    assignment.values.append((value, []))
    return assignment


def _add_preference(
    assignment: AttributeAssignment, sign: Token, referent: ValueExpression | None = None
) -> AttributeAssignment:
    """Attach the preference `sign` and its `referent` to the last value of `assignment`."""
    _, preferences = assignment.values[-1]
    preferences.append((sign, referent))
    return assignment


def _add_argument(call: FunctionCall, argument: ValueExpression) -> FunctionCall:
    call.arguments.append(argument)
    return call


BUILDERS: dict[str, Callable[..., Any]] = {
    "select_first": lambda node, _: node,
    "start_list": lambda item: [item],
    "append": _append_item,
    "add_step": lambda path, _, step: _append_item(path, step),
    "rule": lambda _, header, conditions, arrow, *children: (
        header,
        conditions,
        children[0] if children[1:] else [],
    ),
    "group": lambda brace, members, _: ConditionGroup(brace.start, False, members),
    "negated_group": lambda minus, brace, members, _: ConditionGroup(minus.start, True, members),
    "negated_object": lambda minus, member: ConditionGroup(minus.start, True, [member]),
    "condition_head": lambda bracket, test=(): ObjectCondition(bracket.start, None, test, []),
    "state_condition_head": lambda bracket, keyword, test=(): ObjectCondition(
        bracket.start, keyword, test, []
    ),
    "add_attribute": _add_attribute,
    "attribute": lambda caret, path: AttributeTest(caret.start, False, path, []),
    "negated_attribute": lambda _, caret, path: AttributeTest(caret.start, True, path, []),
    "add_value": _add_value_test,
    "equality": lambda term: (term.value,),
    "comparison": _build_comparison,
    "unary_test": lambda sign: (UnaryTest(sign.value),),
    "disjunction": _build_disjunction,
    "conjunction": lambda brace, tests, _: tuple(part for test in tests for part in test),
    "object_action": lambda bracket, identifier, assignments, _: ObjectAction(
        identifier, assignments
    ),
    "assignment": lambda caret, path, value: AttributeAssignment(caret.start, path, [(value, [])]),
    "add_assigned_value": _add_assigned_value,
    "add_preference": _add_preference,
    "value": attrgetter("value"),
    "call": lambda _, name: FunctionCall(name, []),
    "add_argument": _add_argument,
}
