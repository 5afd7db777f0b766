"""A shift-reduce driver for the LALR tables that lark generates from grammar.lark.

Lark's own driver hashes and compares grammar rules in Python at every step, which accounts for
half of the load time of a file.
"""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark

from cogarch.language.lexer import Token
from cogarch.language.syntax import BUILDERS

START_SYMBOLS = ["rule", "conditions", "actions"]
# The builder, the number of children and the resulting nonterminal.
type Reduction = tuple[Callable[..., Any] | None, int, str]
# Maps each valid next symbol to a State (shift or goto) or a Reduction.
type State = dict[str, Any]


class UnexpectedTokenError(Exception):
    """The parser received `token` in a state that accepts only the terminals in `expected`."""

    def __init__(self, token: Token, expected: set[str]) -> None:
        self.token = token
        self.expected = expected


def parse_tokens(tokens: Iterable[Token], start_symbol: str) -> Any:
    """Parse `tokens` as `start_symbol` and return the syntax tree. Raises UnexpectedTokenError."""
    state = _build_start_states()[start_symbol]
    state_stack = [state]
    value_stack: list[Any] = []
    try:
        for token in tokens:
            token_type = token.type
            while type(action := state[token_type]) is tuple:
                builder, child_count, nonterminal = action
                if child_count == 2:
                    state_stack.pop()
                    value_stack[-1] = builder(value_stack[-2], value_stack.pop())
                elif child_count > 2:
                    del state_stack[1 - child_count :]
                    value_stack[-child_count:] = (builder(*value_stack[-child_count:]),)
                elif builder:
                    value_stack[-1] = builder(value_stack[-1])
                state = state_stack[-1] = state_stack[-2][nonterminal]
            state = action
            state_stack.append(state)
            value_stack.append(token)
    except KeyError:
        raise UnexpectedTokenError(token, set(filter(str.isupper, state))) from None
    return value_stack[0]


@cache
def _build_start_states() -> dict[str, State]:
    """Build the parse table from grammar.lark and return the initial state of each start symbol."""
    grammar = Path(__file__).with_name("grammar.lark").read_text("utf-8")
    lark = Lark(grammar, parser="lalr", lexer="basic", start=START_SYMBOLS)
    table: Any = lark.parse_interactive(start="rule").parser_state.parse_conf.parse_table
    states: dict[int, State] = {state_number: {} for state_number in table.states}
    for state_number, actions in table.states.items():
        for symbol, (_, action) in actions.items():
            states[state_number][str(symbol)] = (
                states[action] if isinstance(action, int) else _build_reduction(action)
            )
    for state_number in table.end_states.values():
        states[state_number]["$END"] = {}
    return {
        start_symbol: states[state_number]
        for start_symbol, state_number in table.start_states.items()
    }


def _build_reduction(production: Any) -> Reduction:
    """Convert the lark rule `production` to a Reduction."""
    return (
        BUILDERS[production.alias] if production.alias else None,
        len(production.expansion),
        str(production.origin.name),
    )
