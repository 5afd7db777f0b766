"""The provenance of a chunk, as plain data."""

from collections.abc import Iterable
from typing import NamedTuple

from cogarch.kernel.base.values import Value

# By the reason codes of `identity_sets`. Saved agents store these strings.
LITERALIZATION_REASONS = frozendict(
    {
        1: "tests for it",
        2: "wrote it as a constant, and it had to match",
        3: "computed with it, and the outcome was used inside the substate",
        4: "marks it with $",
    }
)


class SourceFiring(NamedTuple):
    """A firing in the backtrace of a chunk's result."""

    rule: str
    decision: int


class LiteralizedConstant(NamedTuple):
    """A value that a chunk tests as a literal, which restricts where the chunk matches."""

    attribute: Value | None  # None if the attribute is a variable.
    value: Value
    rule: str
    reason: str

    def __str__(self) -> str:
        return f"^{self.attribute or '<any>'} {self.value}: {self.rule} {self.reason}"


class FunctionUsage(NamedTuple):
    """The sorted names of the user-defined functions that were called while a chunk was learned.

    The name "exec" stands for a function whose name was computed.
    """

    in_backtrace: tuple[str, ...]  # They computed a result, or a value that it depends on.
    # Also those called anywhere in a substate in which it relied on a negation or a selection.
    in_substate: tuple[str, ...]


def decode_function_usage(data: Iterable[Iterable[object]]) -> FunctionUsage:
    """Return the FunctionUsage for `data`, a saved pair of lists of names."""
    return FunctionUsage(*(tuple(map(str, names)) for names in data))


class Origin(NamedTuple):
    """The firings that a chunk was learned from, its constants, and the functions called."""

    firings: tuple[SourceFiring, ...]  # The firing that created the result is first.
    constants: tuple[LiteralizedConstant, ...]
    functions: FunctionUsage | None = None  # None if the saved agent's format did not store it.
