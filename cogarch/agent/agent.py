"""The `Agent` class: the public Python API."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from operator import index
from os import PathLike
from pathlib import Path
from typing import Any, Self

lazy import networkx

from cogarch.agent.conversion import build_graph
from cogarch.agent.listeners import subscribe_listener
from cogarch.agent.objects import (
    Object,
    convert_element_to_triple,
    encode_function_result,
    unwrap_value,
    wrap_value,
)
from cogarch.agent.rule_values import RuleValue, get_rule_values, set_rule_values
from cogarch.agent.traces import Trace
from cogarch.commands.handlers import explain
from cogarch.commands.handlers.production import list_rules_by_kind
from cogarch.commands.interpreter import Interpreter
from cogarch.common.integers import normalize_integer
from cogarch.common.interrupts import defer_interrupts
from cogarch.errors import CogarchWarning, CommandError
from cogarch.explain.explanation import Explanation
from cogarch.explain.match_failures import WhyNot
from cogarch.kernel.base.constants import RUN_UNITS
from cogarch.kernel.base.events import Event, Impasse, Selected
from cogarch.kernel.base.values import Element
from cogarch.language.model import Constant
from cogarch.language.printing import format_rule
from cogarch.learning.origins import Origin
from cogarch.runtime.runtime import RunResult, Runtime, Statistics
from cogarch.saving import file_format
from cogarch.saving.knowledge import Knowledge, export_knowledge, import_knowledge
from cogarch.saving.snapshot import restore_snapshot, take_snapshot
lazy from cogarch.agent.episodic import EpisodicMemoryView
lazy from cogarch.agent.semantic import SemanticMemoryView
lazy from cogarch.display.notebook import render_agent_html  # Imports matplotlib.

FilePath = str | PathLike[str]


class Agent:
    """A rule set, a working memory and a random generator. Agents share no state.

    `rule_files` are paths or names of bundled agents. `seed` overrides any `srand` in them.
    `functions` maps names to callables that rules can call. `output` receives the text that rules
    write, instead of standard output. The attributes `runtime` and `interpreter` expose the lower
    layers to tools and are not a stable API.
    """

    def __init__(
        self,
        *rule_files: FilePath,
        seed: int | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        output: Callable[[str], object] | None = None,
    ) -> None:
        seed = normalize_integer(seed)
        self.runtime = Runtime(seed, output)
        self.interpreter = Interpreter(self.runtime)
        self._functions: dict[str, Callable[..., Any]] = {}
        self.settings = self.interpreter.context.settings
        for name, function in (functions or {}).items():
            self.register(name, function)
        if rule_files:
            issue_warnings(self._collect_load_messages(self.interpreter.load_files, rule_files))
        # Seed again after loading, so that `seed` overrides an `srand` in the files.
        if seed is not None:
            self.runtime.random_generator.seed(seed)

    def __repr__(self) -> str:
        statistics = self.statistics
        return f"<Agent with {statistics.rules} rules, at decision {statistics.decisions}>"

    def _repr_html_(self) -> str:
        return render_agent_html(self)

    def source(self, *rule_files: FilePath) -> None:
        """Load `rule_files`, which are paths or bundled agent names.

        On LoadError, nothing is loaded.
        """
        issue_warnings(self._collect_load_messages(self.interpreter.load_files, rule_files))

    def add_rules(self, text: str) -> None:
        """Load `text` as the contents of a rule file."""
        issue_warnings(self._collect_load_messages(self.interpreter.execute_text, text, "<text>"))

    def _collect_load_messages(
        self, load: Callable[..., list[str]], *arguments: object
    ) -> list[str]:
        """Call `load(*arguments)`.

        Return its warnings and the errors of any run that it started.
        """
        errors = self.interpreter.context.errors
        previous_error_count = len(errors)
        with self.runtime.lock:
            try:
                return load(*arguments) + errors[previous_error_count:]
            finally:
                self.runtime.apply_scheduled_changes()

    def command(self, line: str) -> str:
        """Execute the command `line` and return its output."""
        printer = self.runtime.printer
        with self.runtime.lock, printer.capture_output() as output_chunks:
            for warning in self.interpreter.execute_text(line):
                printer.write_warning(warning)
        return "".join(output_chunks)

    def register(self, name: str, function: Callable[..., Any]) -> None:
        """Make `function` callable from rules as `(name ...)`.

        `function` receives constants and Objects, and may return a constant, an Object, None, or
        a dict, list, tuple or array, which becomes a new object.
        """
        runtime = self.runtime
        if not callable(function):
            raise TypeError(f"The function for {name} must be callable, not {function!r:.60}.")

        def call_function(*arguments: Any) -> Any:
            values = [wrap_value(runtime, value) for value in arguments]
            result = runtime.interrupt_guard.call_user_function(function, *values)
            return encode_function_result(runtime, result)

        with runtime.lock:
            runtime.library.register_function(name, call_function)
            self._functions[name] = function

    def run(
        self,
        decisions: int | None = None,
        *,
        phases: int | None = None,
        elaborations: int | None = None,
        outputs: int | None = None,
    ) -> RunResult:
        """Run for the given number of `decisions`, `phases`, `elaborations` or `outputs`.

        At most one limit may be set. Without a limit, run until the agent stops. The result's
        errors and warnings are also issued as CogarchWarning.
        """
        unit, count = "decisions", decisions
        if not (phases is None and elaborations is None and outputs is None):
            limits = zip(RUN_UNITS, (decisions, phases, elaborations, outputs), strict=False)
            (unit, count), *extra_limits = [limit for limit in limits if limit[1] is not None]
            if extra_limits:
                raise ValueError(
                    f"run() accepts at most one limit, but got {unit} and {extra_limits[0][0]}."
                )
        if count is not None and (count := index(count)) < 0:
            raise ValueError(f"{unit} must be a non-negative integer, not {count}.")
        result = self.runtime.run(unit, count)
        if result.errors or result.warnings:
            issue_warnings(result.errors + result.warnings)
        return result

    @contextmanager
    def printing_trace(self, level: int | None = None) -> Iterator[None]:
        """Print the trace within the `with` block, at `level` or, if None, at the current level."""
        tracer = self.interpreter.context.tracer
        with self.runtime.lock:
            if level is not None:
                tracer.set_level(index(level))
        with tracer.enable_tracing():
            yield

    def reset(self) -> None:
        """Reinitialize working memory. Rules, learned knowledge and settings are retained."""
        self.runtime.reset()

    def seed(self, seed: int | None) -> None:
        """Seed the agent's random generator with `seed`, or from system entropy if it is None."""
        with self.runtime.lock:
            self.runtime.random_generator.seed(normalize_integer(seed))

    @property
    def states(self) -> list[Object]:
        """The goal stack: the top state followed by its substates."""
        with self.runtime.lock:
            return [Object(self.runtime, state) for state in self.runtime.kernel.list_states()]

    @property
    def state(self) -> Object:
        """The top state."""
        return self.states[0]

    @property
    def input_link(self) -> Object:
        """The top state's `^io.input-link` object."""
        with self.runtime.lock:
            return Object(self.runtime, self.runtime.kernel.get_input_link())

    @property
    def output_link(self) -> Object:
        """The top state's `^io.output-link` object."""
        with self.runtime.lock:
            return Object(self.runtime, self.runtime.kernel.get_output_link())

    def elements(self) -> list[Element]:
        """Return all working memory elements in timetag order."""
        with self.runtime.lock:
            return self.runtime.kernel.find_wmes()

    def graph(self) -> networkx.MultiDiGraph[str]:
        """Return a copy of working memory as a graph. Nodes are identifier names, such as "S1"."""
        triples = map(convert_element_to_triple, self.elements())
        return build_graph(map(repr, self.states), triples)

    @property
    def semantic(self) -> SemanticMemoryView:
        """The API for storing and querying concepts in semantic memory."""
        return SemanticMemoryView(self.runtime)

    @property
    def episodic(self) -> EpisodicMemoryView:
        """The API for storing and querying episodes in episodic memory."""
        return EpisodicMemoryView(self.runtime)

    def activation(self, element: Element) -> float:
        """Return the base-level activation of `element`. Requires `wma activation` to be on."""
        with self.runtime.lock:
            return self.runtime.memories.activation.compute_activation(element)

    @property
    def statistics(self) -> Statistics:
        """The current values of the agent's counters."""
        return self.runtime.get_statistics()

    @property
    def rules(self) -> list[str]:
        """The names of all rules, in insertion order."""
        with self.runtime.lock:
            return self.runtime.kernel.list_rule_names()

    def rule(self, name: str) -> str:
        """Return the source text of the rule `name`, including its learned RL value, if any."""
        with self.runtime.lock:
            rule_name = self.interpreter.context.resolve_rule_name(name)
            return format_rule(self.runtime.kernel.get_rule(rule_name))

    def firing_counts(self) -> dict[str, int]:
        """Return the firing count of each rule, by rule name."""
        with self.runtime.lock:
            return {
                name: self.runtime.kernel.get_rule_info(name).firing_count for name in self.rules
            }

    def excise(self, *names: str) -> None:
        """Remove the rules `names`.

        During a run, removal is deferred to the end of the elaboration cycle.
        """
        with self.runtime.lock, defer_interrupts():
            for name in [self.interpreter.context.resolve_rule_name(name) for name in names]:
                self.runtime.schedule_rule_change(self.runtime.excise_rule, name)

    @property
    def chunks(self) -> list[str]:
        """The names of all chunks."""
        with self.runtime.lock:
            return list_rules_by_kind(self.interpreter.context, ["chunks"])

    def origin(self, chunk: str) -> Origin:
        """Return the firings that `chunk` was learned from, and its ungeneralized constants."""
        with self.runtime.lock:
            chunk_name = self.interpreter.context.resolve_rule_name(chunk)
            origin = self.runtime.chunker.get_origin(chunk_name)
        if origin is None:
            raise CommandError(f"{chunk} was loaded from text, so it has no recorded origin.")
        return origin

    def values(self) -> dict[str, RuleValue]:
        """Return the learned value and the update count of each RL rule, by rule name."""
        with self.runtime.lock:
            return get_rule_values(self.runtime)

    def set_values(self, values: Mapping[str, float | tuple[float, int]]) -> None:
        """Set the values of RL rules atomically: if one entry is invalid, no rule changes.

        `values` maps a rule name to a number, which preserves the rule's update count, or to a
        `(value, update_count)` pair.
        """
        with self.runtime.lock:
            set_rule_values(self.runtime, values, self.interpreter.context.resolve_rule_name)

    def knowledge(
        self,
        *,
        chunks: bool = False,
        values: bool = False,
        memory: Iterable[Constant] = (),
        semantic: bool = False,
        episodic: bool = False,
    ) -> Knowledge:
        """Export selected knowledge, for `absorb`.

        `chunks` selects the chunks and `values` the RL rules. `memory` lists top-state attributes
        whose substructure is exported. `semantic` and `episodic` select the long-term memories.
        """
        memory_names = ["semantic"] * semantic + ["episodic"] * episodic
        return export_knowledge(self.runtime, chunks, values, memory, memory_names)

    def absorb(self, carried: Knowledge) -> None:
        """Import `carried`, the result of an agent's `knowledge`.

        Its elements become persistent.
        """
        import_knowledge(self.runtime, carried)

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the agent to `path`.

        Without `overwrite`, replace only a saved agent or an empty file.
        """
        path = Path(path).expanduser()
        data = file_format.serialize_snapshot(take_snapshot(self.runtime), path.parent)
        file_format.write_agent_file(path, data, overwrite)

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        output: Callable[[str], object] | None = None,
    ) -> Self:
        """Load the saved agent at `path`. The file contains no code, so pass `functions` again."""
        agent = cls(functions=functions, output=output)
        path = Path(path).expanduser()
        data = file_format.read_agent_file(path)
        file_format.deserialize_agent(agent.runtime, data, str(path))
        return agent

    def fork(self) -> Agent:
        """Return an independent copy with the same functions and output, and without callbacks."""
        agent_copy = Agent(functions=self._functions, output=self.runtime.printer.output)
        restore_snapshot(agent_copy.runtime, take_snapshot(self.runtime))
        agent_copy.interpreter.copy_session_from(self.interpreter)
        return agent_copy

    def __copy__(self) -> Agent:
        return self.fork()

    def __getstate__(self) -> tuple[bytes, dict[str, Callable[..., Any]]]:
        return file_format.serialize_snapshot(take_snapshot(self.runtime)), self._functions

    def __setstate__(self, state: tuple[bytes, dict[str, Callable[..., Any]]]) -> None:
        Agent.__init__(self, functions=state[1])
        file_format.deserialize_agent(self.runtime, state[0], "The pickled agent")

    def why(self, subject: str | Element | Object | None = None, *, depth: int = 1) -> Explanation:
        """Explain `subject`, following its causes for `depth` levels.

        `subject` is None (the last decision), "impasse", "operator", an object, an element or the
        name of a chunk.
        """
        with self.runtime.lock:
            return explain.explain_subject(
                self.interpreter.context, unwrap_value(self.runtime, subject), index(depth)
            )

    def why_not(self, rule: str, state: Object | None = None) -> WhyNot:
        """Explain why `rule` does not match, optionally in `state`.

        The result has the first failing condition, the elements found instead, and any near miss.
        """
        with self.runtime.lock:
            return explain.explain_rule_match(
                self.interpreter.context, rule, unwrap_value(self.runtime, state)
            )

    def query(self, conditions: str, **bindings: Any) -> list[dict[str, Any]]:
        """Return the variable bindings of each match of `conditions`.

        `bindings` binds variables in advance: `agent.query("(<jug> ^volume <v>)", jug=jug)`.
        """
        runtime = self.runtime
        with runtime.lock:
            kernel_bindings = {
                name: unwrap_value(runtime, value) for name, value in bindings.items()
            }
            rows = explain.run_query(self.interpreter.context, conditions, kernel_bindings)
        return [{name: wrap_value(runtime, value) for name, value in row.items()} for row in rows]

    def listen(self, listener: Callable[[Any], object], *kinds: type[Event]) -> Callable[[], None]:
        """Call `listener` with each event of the classes `kinds`, by default Selected and Impasse.

        Return a function that unsubscribes `listener`.
        """
        return subscribe_listener(self.runtime, listener, kinds or (Selected, Impasse))

    @contextmanager
    def trace(self, *kinds: type[Event]) -> Iterator[Trace]:
        """Collect events of the classes `kinds` in a Trace, a list, within the `with` block.

        Example: `with agent.trace() as decisions: agent.run(10)`.
        """
        events = Trace()
        unsubscribe_listener = self.listen(events.create_listener(self.runtime), *kinds)
        try:
            yield events
        finally:
            unsubscribe_listener()

    def on_input(self, function: Callable[[], object]) -> None:
        """Call `function` in every input phase.

        It may modify working memory, such as the input link.
        """
        with self.runtime.lock:
            callback = self.runtime.wrap_io_callback(function)
            self.runtime.kernel.add_phase_callback("input", callback)

    def on_output(self, function: Callable[[], object]) -> None:
        """Call `function` in every output phase.

        It may modify working memory, such as the output link.
        """
        with self.runtime.lock:
            callback = self.runtime.wrap_io_callback(function)
            self.runtime.kernel.add_phase_callback("output", callback)

    def stop(self) -> None:
        """Stop the current run at the end of its phase.

        Safe to call from callbacks and other threads.
        """
        if self.runtime.is_running or self.runtime.is_in_async_episode:
            self.runtime.kernel.request_stop()
        else:
            self.runtime.kernel.cancel_stop_request()


def issue_warnings(messages: Iterable[str]) -> None:
    """Issue each of `messages` as a CogarchWarning attributed to the caller's caller."""
    for message in messages:
        warnings.warn(message, CogarchWarning, stacklevel=3)
