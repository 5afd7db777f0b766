"""The registry of an agent's right-hand-side functions, built-in and user-registered."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cogarch.common.suggestions import find_similar_names, format_suggestion
from cogarch.errors import SourceLocation
from cogarch.functions.text import concatenate_values
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Value
from cogarch.language import walk
from cogarch.language.model import Call, Rule

# Exceptions from these functions propagate unchanged, because they can originate in user code.
FUNCTIONS_CALLING_USER_CODE = ("exec", "write", "log", "cmd")


class FunctionLibrary:
    """Maps function names to Python callables, and defines them in `kernel`."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.built_in_functions: dict[str, Callable[..., Any]] = {}
        self.registered_functions: dict[str, Callable[..., Any]] = {}
        self.add_built_in_functions({"exec": self.execute_function})
        kernel.set_undefined_call_handler(self.report_unknown_function)

    def add_built_in_functions(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        """Define each entry of `functions` as a built-in function."""
        self.built_in_functions.update(functions)
        for name, function in functions.items():
            self.kernel.define_function(name, function, name not in FUNCTIONS_CALLING_USER_CODE)

    def register_function(self, name: str, function: Callable[..., Any]) -> None:
        """Define the user function `function` as `name`. Raises ValueError for a built-in name."""
        if name in self.built_in_functions:
            raise ValueError(f"{name} is a built-in function. Choose another name.")
        self.registered_functions[name] = function
        self.kernel.define_function(name, function, False)

    def list_names(self) -> list[str]:
        """Return the names of the built-in and the registered functions."""
        return [*self.built_in_functions, *self.registered_functions]

    def execute_function(self, name: Value, *arguments: Value) -> Any:
        """Implement Soar's `exec`: call the function `name` with `arguments` as one string."""
        if function := self.registered_functions.get(str(name)):
            return function(concatenate_values(*arguments))
        return self.report_unknown_function(str(name))

    def format_unknown_function(self, name: str) -> str:
        """Return the error message for the undefined function `name`."""
        advice = format_suggestion(name, self.list_names()) or " Register it from Python."
        return f"There is no function {name}.{advice}"

    def report_unknown_function(self, name: str) -> str:
        """Report a call of the undefined function `name`, and return Soar's error string for it."""
        self.kernel.report_action_error(self.format_unknown_function(name))
        return f"Error: Nobody was registered to implement rhs function {name}"

    def check_calls(self, rule: Rule) -> Iterator[tuple[SourceLocation | None, str, bool]]:
        """Yield (location, message, is_error) for each invalid call in `rule`.

        If is_error is false, the message is a warning.
        """
        for call in walk.iter_calls(rule):
            name = call.function
            if name in self.built_in_functions:
                if error_message := check_argument_count(call, self.built_in_functions[name]):
                    yield call.place, error_message, True
            elif name not in self.registered_functions:
                # The host program may register a value function later. A name that resembles a
                # known function is treated as a typo.
                is_top_level = any(action is call for action in rule.actions)
                is_error = is_top_level or bool(find_similar_names(name, self.list_names()))
                yield call.place, self.format_unknown_function(name), is_error

    def validate_rule_calls(self, rule: Rule) -> None:
        """Validate the calls in `rule`, which comes from another agent.

        Raises ValueError if a built-in function is called with the wrong number of arguments.
        """
        for call in walk.iter_calls(rule):
            function = self.built_in_functions.get(call.function)
            if function and (error_message := check_argument_count(call, function)):
                raise ValueError(error_message)


def check_argument_count(call: Call, function: Any) -> str | None:
    """Return an error message if `call` has the wrong argument count for `function`."""
    code = function.__code__
    maximum = code.co_argcount - inspect.ismethod(function)
    minimum = maximum - len(function.__defaults__ or ())
    is_variadic = code.co_flags & inspect.CO_VARARGS
    actual_count = len(call.arguments)
    if actual_count >= minimum and (is_variadic or actual_count <= maximum):
        return None
    if minimum == maximum and not is_variadic:
        expected = f"{minimum}"
    else:
        expected = f"at least {minimum}" if actual_count < minimum else f"at most {maximum}"
    plural_suffix = "" if expected.split()[-1] == "1" else "s"
    return f"{call.function} takes {expected} argument{plural_suffix}, but got {actual_count}."
