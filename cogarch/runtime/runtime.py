"""Constructs the components of one agent and controls runs, resets and edits."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from random import Random
from typing import Any, NamedTuple

from cogarch.common.fields import FieldGetters, bind_fields
from cogarch.common.printer import PRINTER_PARAMETERS, Printer
from cogarch.errors import BusyError, CogarchError
from cogarch.functions import arithmetic, text
from cogarch.functions.effects import EFFECT_COUNTERS, SideEffectFunctions
from cogarch.functions.library import FunctionLibrary
from cogarch.functions.sets import create_set_functions
from cogarch.kernel.backend import Kernel, KernelComponents
from cogarch.kernel.base.constants import RUN_UNITS
from cogarch.language.limits import DEFAULT_MAX_GP
from cogarch.learning.backend import (
    CHUNKING_COUNTERS,
    CHUNKING_PARAMETERS,
    RL_COUNTERS,
    RL_PARAMETERS,
    attach_chunking,
    attach_reinforcement_learning,
)
from cogarch.memories.backend import ACTIVATION_COUNTERS, ACTIVATION_PARAMETERS
from cogarch.memories.episodic.options import EPISODIC_PARAMETERS
from cogarch.memories.manager import MemoryManager
from cogarch.memories.semantic.options import SEMANTIC_PARAMETERS
from cogarch.runtime.locking import AgentLock, InterruptGuard

MAX_RUN_COUNT = 2**62


class Stop(StrEnum):
    """The reason why a run ended."""

    LIMIT = "limit"  # The requested count was reached.
    HALTED = "halted"
    INTERRUPTED = "interrupted"
    STUCK = "stuck"  # The goal stack exceeded `soar max-goal-depth`.


STOP_BY_REASON = {stop.value: stop for stop in Stop}  # Faster than calling Stop(reason).


class RunResult(NamedTuple):
    """The stop reason, decision count and diagnostics of one run."""

    reason: Stop
    decisions: int  # Executed in this run only.
    errors: tuple[str, ...]
    warnings: tuple[str, ...]


class Statistics(NamedTuple):
    """An agent's counters.

    A reset zeroes the activity counters, such as `decisions` and `firings`.
    """

    decisions: int
    impasses: int
    elaboration_cycles: int
    firings: int
    additions: int
    removals: int
    elements: int
    rules: int
    chunks: int


class Runtime:
    """Owns one agent's kernel, learning mechanisms, memories, function library and printer."""

    def __init__(self, seed: int | None, output: Callable[[str], object] | None) -> None:
        self.random_generator = Random(seed)
        self.printer = Printer(output)
        self.episode_number = 0  # Of the connected world, or 0 without one.
        if output:
            self.printer.sink = self.call_output_function
        components = KernelComponents(self.random_generator)
        self.kernel = kernel = Kernel(components)
        self.chunker = attach_chunking(components)
        self.reinforcement = attach_reinforcement_learning(components)
        self.effects = SideEffectFunctions(kernel, self.random_generator, self.printer)
        self.memories = MemoryManager(kernel, components)
        self.library = FunctionLibrary(kernel)
        self.library.add_built_in_functions(self.memories.get_rhs_functions())
        self.library.add_built_in_functions(
            arithmetic.FUNCTIONS
            | text.FUNCTIONS
            | create_set_functions(kernel)
            | self.effects.get_functions()
        )
        self.lock = AgentLock()
        self.interrupt_guard = InterruptGuard(kernel)
        self.is_running = False
        self.allows_edits = False
        self.is_in_async_episode = False  # It consists of many runs, and `Agent.stop` ends it.
        self.before_reset: list[Callable[[], object]] = []
        self.max_gp = DEFAULT_MAX_GP
        self.print_depth = 1
        # The parameters and counters of everything outside the kernel, which has its own.
        self._parameters = {
            **bind_fields(self, RUNTIME_PARAMETERS),
            **bind_fields(self.printer, PRINTER_PARAMETERS),
            **bind_fields(self.chunker, CHUNKING_PARAMETERS),
            **bind_fields(self.reinforcement, RL_PARAMETERS),
            **bind_fields(self.memories.activation, ACTIVATION_PARAMETERS),
            **bind_fields(self.memories.semantic_options, SEMANTIC_PARAMETERS),
            **bind_fields(self.memories.episodic_options, EPISODIC_PARAMETERS),
        }
        self._counters = {
            **bind_fields(self.chunker, CHUNKING_COUNTERS),
            **bind_fields(self.reinforcement, RL_COUNTERS),
            **bind_fields(self.effects, EFFECT_COUNTERS),
            **bind_fields(self.memories.activation, ACTIVATION_COUNTERS),
        }

    def get_parameter(self, name: str) -> Any:
        """Return the value of the parameter `name`, as its component stores it."""
        parameter = self._parameters.get(name)
        return parameter.get_value() if parameter else self.kernel.get_parameter(name)

    def set_parameter(self, name: str, value: object) -> None:
        """Set the parameter `name` to `value`, which the caller has validated."""
        if parameter := self._parameters.get(name):
            parameter.set_value(value)
        else:
            self.kernel.set_parameter(name, value)

    def get_counters(self) -> dict[str, object]:
        """Return the counters of all components, by their keys in a saved file."""
        counters = {name: counter.get_value() for name, counter in self._counters.items()}
        return self.kernel.get_counters() | counters

    def restore_counters(self, counters: Mapping[str, object]) -> None:
        """Set the counters of all components from `counters`, which the caller has validated."""
        self.kernel.restore_counters(counters)
        for name, counter in self._counters.items():
            counter.set_value(counters[name])

    def require_not_running(self, operation: str) -> None:
        """Raise BusyError during a run.

        `operation` is the verb phrase for the message, such as "reset".
        """
        if self.is_running:
            raise BusyError(f"An agent cannot {operation} from inside its own run.")

    def run(self, unit: str, count: int | None) -> RunResult:
        """Run for `count` units of type `unit`, or until the agent stops if `count` is None.

        An exception from a callback or a user function is raised after the kernel has stopped.
        """
        kernel = self.kernel
        with self.lock:
            self.require_not_running("run")
            initial_decision_count = kernel.get_decision_count()
            self.is_running = True
            try:
                with self.interrupt_guard:
                    kernel.run_cycle(
                        RUN_UNITS.index(unit), -1 if count is None else min(count, MAX_RUN_COUNT)
                    )
            except MemoryError:
                raise self.handle_memory_error() from None
            finally:
                self.is_running = False
            reason = self.get_stop_reason()
            kernel.clear_run_status()
            # If this raises, the next run's result reports the pending errors and warnings.
            self.raise_pending_exception()
            errors, warnings = kernel.take_diagnostics()
            result = RunResult(
                reason, kernel.get_decision_count() - initial_decision_count, errors, warnings
            )
        return result

    def handle_memory_error(self) -> CogarchError:
        """Mark the agent as permanently unusable, and return the error to raise.

        A MemoryError can interrupt a kernel modification, which cannot be rolled back.
        """
        self.lock.fatal_error_message = (
            "The process ran out of memory, and this agent is no longer usable. These rules"
            f" fired last: {self.kernel.describe_recent_rules()}. Lower `soar max-elements` and"
            " `soar max-matches`, so that the agent halts before memory is exhausted."
        )
        return CogarchError(self.lock.fatal_error_message)

    def raise_pending_exception(self) -> None:
        """Raise and clear the exception recorded from a callback or SIGINT, if there is one."""
        exception = self.kernel.take_pending_exception()
        if exception is not None:
            raise exception

    def get_stop_reason(self) -> Stop:
        """Return the stop reason that corresponds to the kernel's current state."""
        return STOP_BY_REASON[self.kernel.get_stop_reason()]

    @contextmanager
    def guard_kernel_change(self) -> Iterator[None]:
        """Treat the `with` block as a run, for a kernel modification outside the decision cycle.

        Such a modification notifies listeners, so it needs the same protection from reentry and
        SIGINT. On exit, run the deferred calls and raise any pending error.
        """
        self.is_running = True
        try:
            with self.interrupt_guard:
                yield
                self.kernel.run_deferred_calls()
        except MemoryError:
            raise self.handle_memory_error() from None
        finally:
            self.is_running = False
        self.raise_pending_exception()
        self.raise_match_limit_error()

    def reset(self) -> None:
        """Reinitialize working memory, activation, the memories' state and the total reward."""
        with self.lock:
            self.require_not_running("reset")
            for callback in list(self.before_reset):
                callback()
            with self.guard_kernel_change():
                self.memories.activation.clear_usages()
                self.kernel.reset_state()
                self.memories.reset_memories()
            self.reinforcement.total_reward = 0.0

    @contextmanager
    def edit_working_memory(self) -> Iterator[None]:
        """Permit working memory edits in the `with` block and, outside a run, commit them on exit.

        During a run, raise BusyError unless called from an input or output callback.
        """
        with self.lock:
            if self.is_running and not self.allows_edits:
                raise BusyError(
                    "During a run, working memory can be changed only in on_input or on_output."
                )
            try:
                yield
            finally:
                if not self.is_running:
                    with self.guard_kernel_change():
                        self.kernel.commit_changes()

    def wrap_io_callback(self, function: Callable[[], object]) -> Callable[[], None]:
        """Return a wrapper that calls `function` with working memory edits permitted."""

        def call_with_edits_allowed() -> None:
            self.allows_edits = True
            try:
                self.interrupt_guard.call_user_function(function)
            finally:
                self.allows_edits = False

        return call_with_edits_allowed

    def call_output_function(self, text: str) -> None:
        """Pass `text` to the user's output function, with the restrictions of a run.

        Outside a run, a command is executing, which must not see its rules or WMEs disappear.
        """
        was_running, self.is_running = self.is_running, True
        try:
            self.printer.output(text)
        finally:
            self.is_running = was_running

    def apply_scheduled_changes(self) -> None:
        """Outside a run, apply the rule and WME changes that the output function has made."""
        if not self.is_running:
            with self.lock, self.guard_kernel_change():
                pass

    def schedule_rule_change(self, apply_change: Callable[[Any], object], argument: object) -> None:
        """Call `apply_change(argument)` now or, during a run, after the elaboration cycle."""
        if self.is_running:
            self.kernel.defer_call(partial(apply_change, argument))
        else:
            apply_change(argument)

    def raise_match_limit_error(self) -> None:
        """Raise CogarchError if a rule exceeded `soar max-matches` outside a run.

        During a run, the RunResult reports this error instead.
        """
        if not self.is_running:
            self.kernel.cancel_stop_request()
            if message := self.kernel.take_match_limit_error():
                raise CogarchError(message)

    def excise_rule(self, name: str) -> None:
        """Remove the rule `name`, if it exists."""
        if self.kernel.has_rule(name):
            self.kernel.excise_rule(name)

    def get_statistics(self) -> Statistics:
        """Return the current values of the agent's counters."""
        with self.lock:
            counts = self.kernel.get_statistics()
            return Statistics(
                decisions=counts.decision_count,
                impasses=counts.impasse_count,
                elaboration_cycles=counts.elaboration_cycle_count,
                firings=counts.firing_count,
                additions=counts.wme_addition_count,
                removals=counts.wme_removal_count,
                elements=counts.wme_count,
                rules=counts.rule_count,
                chunks=counts.chunk_count,
            )


RUNTIME_PARAMETERS: FieldGetters[Runtime] = {
    "soar max-gp": lambda runtime: runtime.max_gp,
    "output print-depth": lambda runtime: runtime.print_depth,
}
