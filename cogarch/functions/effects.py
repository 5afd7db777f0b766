"""Right-hand-side functions with side effects: output, random numbers and run control."""

import time
from collections.abc import Callable
from random import Random

from cogarch.common.fields import FieldGetters
from cogarch.common.printer import Printer
from cogarch.errors import ActionError
from cogarch.functions.arithmetic import require_integer, require_number
from cogarch.functions.sets import require_identifier
from cogarch.functions.text import concatenate_values
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Value

MAX_WAIT_MILLISECONDS = 60_000


class SideEffectFunctions:
    """The built-in functions that use one agent's kernel, random number generator or printer."""

    def __init__(self, kernel: Kernel, random_generator: Random, printer: Printer) -> None:
        self.kernel = kernel
        self.random_generator = random_generator
        self.printer = printer
        self.generated_constant_count = 0
        self.disabled_channels: set[int] = set()

    def get_functions(self) -> dict[str, Callable[..., Value | None]]:
        """Return the implementations, keyed by the function names that rules use."""
        return {
            "write": self.write_output,
            "log": self.write_log,
            "trace": self.write_log,
            "halt": self.halt_agent,
            "interrupt": self.interrupt_run,
            "wait": self.wait_milliseconds,
            "dc": lambda: self.kernel.get_decision_count(),
            "rand-int": self.generate_random_integer,
            "rand-float": self.generate_random_float,
            "make-constant-symbol": self.generate_unique_constant,
            "force-learn": lambda state: self.set_state_learning(state, True),
            "dont-learn": lambda state: self.set_state_learning(state, False),
            # Declares the arity only. The kernel performs the copy.
            "deep-copy": lambda value: value,
        }

    def write_output(self, *values: Value) -> None:
        """Print the concatenation of `values`, unless agent output is disabled."""
        if self.kernel.get_parameter("output agent-writes"):
            self.printer.write_text(concatenate_values(*values))

    def write_log(self, channel: Value, *values: Value) -> None:
        """Print the concatenation of `values`, unless the log channel `channel` is disabled."""
        if require_integer(channel) not in self.disabled_channels:
            self.printer.write_text(concatenate_values(*values))

    def halt_agent(self, *_: Value) -> None:
        self.kernel.halt_agent()

    def interrupt_run(self) -> None:
        self.kernel.request_stop()

    def wait_milliseconds(self, milliseconds: Value) -> None:
        """Sleep for `milliseconds`, which must be from 0 to MAX_WAIT_MILLISECONDS."""
        if not 0 <= require_number(milliseconds) <= MAX_WAIT_MILLISECONDS:
            raise ActionError(
                f"milliseconds must be from 0 to {MAX_WAIT_MILLISECONDS:,}, not {milliseconds}"
            )
        time.sleep(require_number(milliseconds) / 1000)

    def generate_random_integer(self, maximum: Value = -1) -> int:
        """Return an integer from 0 to `maximum`, or to 2**32 - 1 if `maximum` is negative."""
        limit = require_number(maximum)
        return self.random_generator.randint(0, int(limit) if limit >= 0 else 2**32 - 1)

    def generate_random_float(self, maximum: Value = 1) -> float:
        """Return a float in [0, `maximum`), or in [0, 1) if `maximum` is negative."""
        limit = require_number(maximum)
        return self.random_generator.random() * (limit if limit >= 0 else 1)

    def generate_unique_constant(self, *values: Value) -> str:
        """Return an unused string constant that starts with the concatenation of `values`."""
        prefix = concatenate_values(*values) if values else "constant"
        name = prefix if values else ""
        while not name or self.kernel.has_symbol(name):
            self.generated_constant_count += 1
            name = f"{prefix}{self.generated_constant_count}"
        return name

    def set_state_learning(self, state: Value, is_enabled: bool) -> None:
        """Mark `state` for `chunk only` if `is_enabled`, or else for `chunk except`."""
        if not self.kernel.set_state_learning(require_identifier(state), is_enabled):
            raise ActionError(f"{state} is not a state")


EFFECT_COUNTERS: FieldGetters[SideEffectFunctions] = {
    "constants": lambda effects: effects.generated_constant_count,
}
