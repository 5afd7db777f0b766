"""Maps the names of right-hand-side functions to numbers and implementations."""

from collections.abc import Callable
from typing import Any

from cogarch.common.fields import FieldGetters

# Functions with fixed numbers. The first five have a fast path for small integers.
PREDEFINED_FUNCTIONS = (
    "+",
    "-",
    "*",
    "div",
    "mod",
    "deep-copy",
    "write",
    "crlf",
    "link-stm-to-ltm",
)


class FunctionTable:
    """Assigns numbers to right-hand-side functions.

    A function can be defined after its first use.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.numbers: dict[str, int] = {}
        self.implementations: list[Callable[..., Any] | None] = []
        self.unused_numbers: list[int] = []
        self.built_in_names: set[str] = set()
        # Called with the name of an undefined function, in place of that function.
        self.undefined_call_handler: Callable[[str], object] | None = None
        self.is_write_enabled = True
        for name in PREDEFINED_FUNCTIONS:
            self.intern_name(name)

    def intern_name(self, name: str) -> int:
        """Return the number of the function `name`, assigning one if the name is new."""
        if name not in self.numbers:
            if not self.unused_numbers:
                self.unused_numbers.append(len(self.names))
                self.names.append("")
                self.implementations.append(None)
            self.numbers[name] = self.unused_numbers.pop()
            self.names[self.numbers[name]] = name
        return self.numbers[name]

    def find_undefined_numbers(self) -> set[int]:
        """Return the numbers of the functions that have a name but no implementation."""
        return {
            number
            for number in self.numbers.values()
            if number >= len(PREDEFINED_FUNCTIONS) and self.implementations[number] is None
        }

    def free_numbers(self, numbers: set[int]) -> None:
        """Delete the names of `numbers`, which are undefined functions that no rule calls."""
        for number in numbers:
            del self.numbers[self.names[number]]
            self.names[number] = ""
            self.unused_numbers.append(number)

    def define_function(
        self, name: str, implementation: Callable[..., Any], is_built_in: bool
    ) -> None:
        """Set the `implementation` of the function `name`.

        If `is_built_in`, its ArithmeticError and ValueError exceptions are converted to
        ActionError.
        """
        self.implementations[self.intern_name(name)] = implementation
        if is_built_in:
            self.built_in_names.add(name)


FUNCTION_TABLE_PARAMETERS: FieldGetters[FunctionTable] = {
    "output agent-writes": lambda table: table.is_write_enabled,
}
