"""The rule model: rules as plain data, with all shorthand expanded.

In Python 1 == 1.0, but in a rule they are distinct constants. Compare types as well as values
wherever the difference matters.
"""

from dataclasses import dataclass, field

from cogarch.errors import SourceLocation

Constant = str | int | float


@dataclass(frozen=True, slots=True)
class Variable:
    """A rule variable, such as <s>."""

    name: str  # Without the angle brackets.


Term = Constant | Variable


@dataclass(slots=True)
class Comparison:
    """A relational test of a field against `term`."""

    relation: str  # One of <> < > <= >= <=> @ !@
    term: Term


@dataclass(slots=True)
class Disjunction:
    """A test that a field equals one of `choices`: << a b >>."""

    choices: tuple[Constant, ...]


@dataclass(slots=True)
class UnaryTest:
    """A test without an operand: $, @+ or @-."""

    # $ keeps the value literal in chunks; @+ requires a long-term memory link; @- requires none.
    sign: str


# A conjunction of zero or more tests. A bare term is an equality test.
Test = tuple[Term | Comparison | Disjunction | UnaryTest, ...]


@dataclass(slots=True)
class Pattern:
    """A condition that matches one WME. The `identifier` test always contains a variable."""

    identifier: Test
    attribute: Test
    value: Test
    acceptable: bool = False
    is_state: bool = False
    place: SourceLocation | None = field(default=None, compare=False)


@dataclass(slots=True)
class Negation:
    """A condition that is satisfied when the conjunction of `conditions` has no match."""

    conditions: tuple[Condition, ...]


Condition = Pattern | Negation


@dataclass(slots=True)
class Call:
    """A call of a right-hand-side function, as an action or as a value."""

    function: str
    arguments: tuple[Expression, ...]
    place: SourceLocation | None = field(default=None, compare=False)


Expression = Term | Call


@dataclass(slots=True)
class MakeAction:
    """An action that creates one preference."""

    identifier: Variable
    attribute: Expression
    value: Expression
    sign: str = "+"  # The preference type: + - ! ~ > < =
    # The second operand of a binary or numeric preference (> < =).
    referent: Expression | None = None
    place: SourceLocation | None = field(default=None, compare=False)


Action = MakeAction | Call


@dataclass(slots=True)
class Rule:
    """A production rule. `place` is the source location of its name."""

    name: str
    conditions: tuple[Condition, ...]
    actions: tuple[Action, ...]
    documentation: str = ""
    # Any of o-support, i-support, chunk, default, template and interrupt.
    flags: frozenset[str] = frozenset()
    place: SourceLocation | None = field(default=None, compare=False)
