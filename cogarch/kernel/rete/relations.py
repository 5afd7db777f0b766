"""Evaluates the unary and binary relations of join tests."""

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.records import (
    BIG_INTEGER,
    EQUAL,
    FLOAT,
    GREATER,
    GREATER_OR_EQUAL,
    HAS_LTI,
    IDENTIFIER,
    INTEGER,
    IS_STATE,
    LESS,
    LESS_OR_EQUAL,
    NOT_EQUAL,
    ONE_OF,
    SAME_LTI,
    SAME_TYPE,
    STRING,
    JoinTest,
    Symbol,
)
from cogarch.kernel.working_memory.symbols import SymbolTable


@never_raises
def evaluate_unary_test(test: JoinTest, symbol: Symbol) -> bool:
    """Return whether `symbol` passes `test`: a state, disjunction or long-term identifier test."""
    if test.relation == IS_STATE:
        return symbol.goal is not NULL
    if test.relation == ONE_OF:
        for index in range(test.choice_count):
            if test.choices[index] is symbol:
                return True
        return False
    return symbol.kind == IDENTIFIER and (symbol.lti_number != 0) == (test.relation == HAS_LTI)


def evaluate_binary_relation(
    symbols: SymbolTable, left: Symbol, relation: int, right: Symbol
) -> bool:
    """Return whether `relation` holds between `left` and `right`."""
    if relation == NOT_EQUAL:
        return left is not right
    if relation == EQUAL:
        return left is right
    if relation <= GREATER_OR_EQUAL:
        if left.kind == INTEGER and right.kind == INTEGER:
            return is_order_satisfied(relation, left.integer < right.integer, left is right)
        return evaluate_order_relation(symbols, left, relation, right)
    if relation == SAME_TYPE:
        return get_symbol_type(left) == get_symbol_type(right)
    has_same_lti = left.lti_number != 0 and left.lti_number == right.lti_number
    return has_same_lti == (relation == SAME_LTI)


def evaluate_order_relation(
    symbols: SymbolTable, left: Symbol, relation: int, right: Symbol
) -> bool:
    """Return whether the ordering `relation` holds between `left` and `right`.

    Numbers compare with numbers, strings with strings, and identifiers by name. Other pairs fail.
    """
    if left.kind == FLOAT and right.kind == FLOAT:
        return is_order_satisfied(relation, left.float_value < right.float_value, left is right)
    if left.kind != right.kind and max(left.kind, right.kind) >= STRING:
        return False
    left_value = symbols.get_value(left)  # Python compares integers with floats exactly.
    right_value = symbols.get_value(right)
    return is_order_satisfied(relation, left_value < right_value, left_value == right_value)


@never_raises
def is_order_satisfied(relation: int, is_less: bool, is_equal: bool) -> bool:
    """Return whether the comparison results `is_less` and `is_equal` satisfy `relation`."""
    if relation == LESS:
        return is_less
    if relation == LESS_OR_EQUAL:
        return is_less or is_equal
    return not is_less and not (is_equal and relation == GREATER)


@never_raises
def get_symbol_type(symbol: Symbol) -> int:
    """Return the kind of `symbol`, treating BIG_INTEGER as INTEGER."""
    return INTEGER if symbol.kind == BIG_INTEGER else symbol.kind
