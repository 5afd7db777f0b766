"""The kernel's interface. Code outside the kernel and its extensions calls only `Kernel`."""

from collections.abc import Callable, Mapping
from typing import Any

from cogarch.common.fields import BoundField, bind_fields
from cogarch.kernel.base.constants import CallbackPhase
from cogarch.kernel.base.event_dispatcher import EVENT_DISPATCHER_COUNTERS, EventDispatcher
from cogarch.kernel.base.events import Event, Impasse, Selected
from cogarch.kernel.base.snapshot_types import KernelSnapshot
from cogarch.kernel.base.values import (
    Element,
    Identifier,
    KernelStatistics,
    PreferenceInfo,
    RuleInfo,
    Value,
)
from cogarch.kernel.components import KernelComponents
from cogarch.kernel.decision.commit import COMMIT_COUNTERS, Committer
from cogarch.kernel.decision.cycle import (
    DECISION_CYCLE_COUNTERS,
    DECISION_CYCLE_PARAMETERS,
    INPUT,
    DecisionCycle,
)
from cogarch.kernel.decision.decider import DECIDER_COUNTERS, DECIDER_PARAMETERS, Decider
from cogarch.kernel.decision.elaboration import (
    ELABORATION_COUNTERS,
    ELABORATION_PARAMETERS,
    ElaborationCycle,
)
from cogarch.kernel.decision.exploration import EXPLORATION_PARAMETERS
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.decision.preference_semantics import PREFERENCE_SEMANTICS_PARAMETERS
from cogarch.kernel.decision.results import RESULT_COUNTERS
from cogarch.kernel.instantiations.actions import ActionExecutor
from cogarch.kernel.io.decision_queries import DecisionQueries
from cogarch.kernel.io.invariants import InvariantChecker
from cogarch.kernel.io.io_links import IoLinks
from cogarch.kernel.io.snapshot_reader import SnapshotReader
from cogarch.kernel.io.snapshot_writer import SnapshotWriter
from cogarch.kernel.io.wme_editor import WmeEditor
from cogarch.kernel.io.wme_queries import WmeQueries
from cogarch.kernel.rete.network import NETWORK_PARAMETERS, Network
from cogarch.kernel.rule_editor import RuleEditor
from cogarch.kernel.rules.function_table import FUNCTION_TABLE_PARAMETERS
from cogarch.kernel.rules.rule_registry import RULE_REGISTRY_PARAMETERS, RuleRegistry
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.language import model


class Kernel:
    """Facade over `components`. Arguments and results are plain data, never records.

    A method that takes an `Identifier` raises StaleError if it has left working memory. A method
    that takes the `name` of a rule raises KeyError if there is none, unless it says otherwise.
    The caller must hold the agent's lock.
    """

    def __init__(self, components: KernelComponents) -> None:
        self._components = components
        self._dispatcher: EventDispatcher = components.dispatcher
        self._symbols: SymbolTable = components.symbols
        self._rule_registry: RuleRegistry = components.rule_registry
        self._network: Network = components.network
        self._goal_stack: GoalStack = components.goal_stack
        self._committer: Committer = components.committer
        self._actions: ActionExecutor = components.actions
        self._elaboration_cycle: ElaborationCycle = components.elaboration_cycle
        self._decider: Decider = components.decider
        self._decision_cycle: DecisionCycle = components.decision_cycle
        self._wme_queries: WmeQueries = components.wme_queries
        self._decision_queries: DecisionQueries = components.decision_queries
        self._wme_editor: WmeEditor = components.wme_editor
        self._io_links: IoLinks = components.io_links
        self._rule_editor = RuleEditor(components)
        self._parameters: dict[str, BoundField] = {
            **bind_fields(self._decision_cycle, DECISION_CYCLE_PARAMETERS),
            **bind_fields(self._decider, DECIDER_PARAMETERS),
            **bind_fields(self._decider.preference_semantics, PREFERENCE_SEMANTICS_PARAMETERS),
            **bind_fields(components.exploration, EXPLORATION_PARAMETERS),
            **bind_fields(self._elaboration_cycle, ELABORATION_PARAMETERS),
            **bind_fields(self._network, NETWORK_PARAMETERS),
            **bind_fields(self._rule_registry, RULE_REGISTRY_PARAMETERS),
            **bind_fields(self._actions.functions, FUNCTION_TABLE_PARAMETERS),
        }
        self._counters: dict[str, BoundField] = {
            **bind_fields(self._decision_cycle, DECISION_CYCLE_COUNTERS),
            **bind_fields(self._dispatcher, EVENT_DISPATCHER_COUNTERS),
            **bind_fields(self._decider, DECIDER_COUNTERS),
            **bind_fields(self._elaboration_cycle, ELABORATION_COUNTERS),
            **bind_fields(self._committer, COMMIT_COUNTERS),
            **bind_fields(components.result_processor, RESULT_COUNTERS),
        }

    # Running

    def run_cycle(self, unit: int, count: int) -> None:
        """Run `count` times the `RUN_UNITS` entry `unit`; until stopped if `count` is negative."""
        self._dispatcher.interrupting_rule = ""
        self._decision_cycle.run_cycle(unit, count)
        self.run_deferred_calls()

    def reset_state(self) -> None:
        """Empty working memory and create a new top state. Rules and parameters are kept.

        Listeners receive the changes at the next commit, so that the memories can be reset first.
        """
        self._dispatcher.is_resetting = True
        self._decision_cycle.reset_state()
        self._dispatcher.is_resetting = False

    def restart_at_input_phase(self) -> None:
        """Make the input phase next, and treat all existing output commands as taken."""
        self._io_links.last_command_timetag = self._committer.timetag
        self._decision_cycle.phase = INPUT
        self._decision_cycle.elaborations_in_phase = -1

    def request_stop(self) -> None:
        """End the run after the current phase. Other threads may call this without the lock."""
        self._dispatcher.is_interrupted = True

    def request_stop_after_cycle(self) -> None:
        """Complete the current decision cycle, then end the run at `soar stop-phase`."""
        self._decision_cycle.stop_stage = max(1, self._decision_cycle.stop_stage)

    def is_at_stop_phase(self) -> bool:
        """Return whether `soar stop-phase` is the next phase to start."""
        return self._decision_cycle.is_at_stop_phase()

    def set_expects_input(self, expects_input: bool) -> None:
        """If `expects_input`, wait instead of nesting state no-change impasses. It is not saved."""
        self._decider.expects_input = expects_input

    def is_idle(self) -> bool:
        """Return whether the last decision waited, and no rule has matched or retracted since."""
        return self._decision_cycle.is_idle()

    def cancel_stop_request(self) -> None:
        """Undo `request_stop`."""
        self._dispatcher.is_interrupted = False

    def halt_agent(self) -> None:
        """End the run, and prevent further runs until `reset_state`."""
        self._dispatcher.is_halted = True

    def defer_call(self, function: Callable[[], object]) -> None:
        """Call `function` once, after the current elaboration cycle or phase."""
        self._decision_cycle.deferred_calls.append(function)

    def run_deferred_calls(self) -> None:
        """Dispatch the events of `post_event`, run the calls of `defer_call`, and commit."""
        self._decision_cycle.run_deferred_calls()
        self._committer.commit_changes()

    # Status

    def get_phase(self) -> int:
        """Return the index in `PHASES` of the current phase, or between phases of the next."""
        return self._decision_cycle.phase

    def get_phase_count(self) -> int:
        """Return the number of completed phases. `reset_state` does not reset it."""
        return self._decision_cycle.phase_count

    def get_cycle_number(self) -> int:
        """Return the number of the current decision cycle, counted from 1."""
        return self._decision_cycle.get_cycle_number()

    def get_decision_count(self) -> int:
        """Return the number of decisions since the last reset."""
        return self._decider.decision_count

    def get_elaboration_cycle_count(self) -> int:
        """Return the number of elaboration cycles since the last reset."""
        return self._elaboration_cycle.count

    def get_firing_count(self) -> int:
        """Return the number of instantiations fired since the last reset."""
        return self._elaboration_cycle.firing_count

    def get_wme_count(self) -> int:
        """Return the number of WMEs in working memory."""
        return self._committer.count_wmes()

    def get_timetag(self) -> int:
        """Return the most recently assigned timetag."""
        return self._committer.timetag

    def get_epoch(self) -> int:
        """Return the epoch of the current identifiers, which each reset increments."""
        return self._symbols.epoch

    def is_halted(self) -> bool:
        """Return whether the agent has halted."""
        return self._dispatcher.is_halted

    def get_stop_reason(self) -> str:
        """Return why the run ended: "stuck", "halted", "interrupted" or "limit"."""
        if self._dispatcher.is_halted:
            is_too_deep = len(self._decision_queries.list_states()) > self._decider.max_goal_depth
            return "stuck" if is_too_deep else "halted"
        return "interrupted" if self._dispatcher.is_interrupted else "limit"

    def get_interrupting_rule(self) -> str:
        """Return the name of the last :interrupt rule that matched in the latest run, or ""."""
        return self._dispatcher.interrupting_rule

    def get_statistics(self) -> KernelStatistics:
        """Return all statistics. The cost is linear in the number of rules."""
        return KernelStatistics(
            decision_count=self._decider.decision_count,
            impasse_count=self._decider.impasse_count,
            elaboration_cycle_count=self._elaboration_cycle.count,
            firing_count=self._elaboration_cycle.firing_count,
            justification_count=self._components.result_processor.justification_count,
            wme_addition_count=self._committer.addition_count,
            wme_removal_count=self._committer.removal_count,
            wme_count=self._committer.count_wmes(),
            rule_count=len(self._rule_registry.numbers),
            chunk_count=self._rule_registry.kinds.count("chunk"),
        )

    # Errors

    def report_exception(self, exception: BaseException) -> None:
        """Store `exception` unless one is pending. The run ends after this elaboration cycle."""
        self._dispatcher.report_exception(exception)

    def get_pending_exception(self) -> BaseException | None:
        """Return the exception stored by `report_exception`, or None."""
        return self._dispatcher.pending_exception

    def take_pending_exception(self) -> BaseException | None:
        """Return and clear the exception stored by `report_exception`, or return None."""
        exception = self._dispatcher.pending_exception
        self._dispatcher.pending_exception = None
        return exception

    def report_warning(self, message: str) -> None:
        """Add `message` to the warnings that `take_diagnostics` returns."""
        self._dispatcher.report_warning(message)

    def report_action_error(self, message: str) -> None:
        """Add `message` to the errors, with the location of the action that is executing."""
        self._actions.report_action_error(message)

    def take_diagnostics(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return and clear the error messages and the warning messages."""
        diagnostics = tuple(self._dispatcher.errors), tuple(self._dispatcher.warnings)
        self._dispatcher.errors.clear()
        self._dispatcher.warnings.clear()
        return diagnostics

    def clear_run_status(self) -> None:
        """Clear the stop request. A match-limit error remains only in the diagnostics."""
        self._dispatcher.is_interrupted = False
        self._network.match_limit_message = ""

    def take_match_limit_error(self) -> str:
        """Return the error for a rule that exceeded `soar max-matches` outside a run, or "".

        The error is removed from the diagnostics, and the halt that it caused is undone.
        """
        message = self._network.match_limit_message
        if message:
            self._network.match_limit_message = ""
            self._dispatcher.errors.pop(message, None)
            self._dispatcher.is_halted = False
        return message

    def describe_recent_rules(self) -> str:
        """Return the names of the rules that fired most recently, for an error message."""
        return self._decision_cycle.format_recent_rules()

    # Rules

    def add_rule(self, source: model.Rule) -> str | None:
        """Add `source`, replacing any rule of the same name, and return None.

        If `source` duplicates another rule, return that rule's name instead of adding it.
        """
        return self._rule_editor.add_rule(source)

    def excise_rule(self, name: str) -> None:
        """Remove the rule `name`. Its instantiations retract in the next elaboration cycle."""
        self._rule_editor.excise_rule(name)

    def has_rule(self, name: str) -> bool:
        """Return whether a rule is called `name`."""
        return name in self._rule_registry.numbers

    def list_rule_names(self) -> list[str]:
        """Return the names of all rules, in the order of addition."""
        return list(self._rule_registry.numbers)

    def get_rule(self, name: str) -> model.Rule:
        """Return the model of the rule `name`, with its current value if it is an RL rule."""
        return self._rule_editor.get_rule(name)

    def get_rule_info(self, name: str) -> RuleInfo:
        """Return the kind, firing count and flags of the rule `name`."""
        rule = self._rule_registry.get_rule(name)
        kind = self._rule_registry.kinds[rule.number]
        # Callers loop over all rules, and this avoids the named tuple's Python-level constructor.
        return tuple.__new__(
            RuleInfo, (kind, rule.firing_count, rule.is_rl_rule, rule.has_interrupt)
        )

    def find_duplicate_rule(self, source: model.Rule) -> str | None:
        """Return the name of a rule with the same canonical form as `source`, or None."""
        return self._rule_editor.find_duplicate_rule(source)

    def find_rule_source(self, name: str) -> model.Rule | None:
        """Return the rule `name` as it was added, or None if it is learned or does not exist."""
        return self._rule_registry.sources.get(self._rule_registry.numbers.get(name, 0))

    def list_rule_sources(self) -> list[model.Rule]:
        """Return every rule that was added and not learned, as it was added."""
        return list(self._rule_registry.sources.values())

    def update_rule_location(self, source: model.Rule) -> None:
        """Adopt the source locations of `source`, if an added rule is otherwise equal to it."""
        previous_source = self.find_rule_source(source.name)
        if previous_source is not source and previous_source == source:
            self._rule_registry.sources[self._rule_registry.numbers[source.name]] = source

    def describe_rule(self, name: str) -> str:
        """Return "FILE:LINE: rule NAME" for the rule `name`, omitting an unknown location."""
        return self._rule_registry.format_rule_label(self._rule_registry.numbers[name], 0)

    def set_rule_interrupt(self, name: str, has_interrupt: bool) -> None:
        """Make a match of the rule `name` interrupt the run if and only if `has_interrupt`."""
        self._rule_registry.set_interrupt(name, has_interrupt)

    def begin_rule_transaction(self) -> None:
        """Start recording additions and excisions of rules. Transactions do not nest."""
        self._rule_editor.begin_transaction()

    def commit_rule_transaction(self) -> None:
        """Keep the changes of the open transaction and close it. Does nothing if none is open."""
        self._rule_editor.end_transaction()

    def rollback_rule_transaction(self) -> None:
        """Undo the changes of the open transaction and close it."""
        self._rule_editor.revert_changes()
        self._rule_editor.end_transaction()

    # Working memory. WMEs are listed oldest first. Edits take effect at the next commit.

    def find_wmes(
        self,
        identifier: Value | None = None,
        attribute: Value | None = None,
        value: Value | None = None,
    ) -> list[Element]:
        """Return the WMEs with this `identifier`, `attribute` and `value`. None matches any."""
        return self._wme_queries.find_wmes(identifier, attribute, value)

    def find_wmes_by_timetag(self, minimum: int, maximum: int) -> list[Element]:
        """Return the WMEs with timetags from `minimum` to `maximum` inclusive."""
        return self._wme_queries.find_wmes_by_timetag(minimum, maximum)

    def find_values(self, identifier: Identifier, attribute: Value) -> list[Value]:
        """Return the values of `attribute` on `identifier`, without acceptable preferences."""
        return self._wme_queries.list_values(identifier, attribute)

    def read_augmentations(self, identifier: Identifier, limit: int) -> list[tuple[Value, Value]]:
        """Return the (attribute, value) pairs of `identifier`; [] for a state or above `limit`."""
        return self._io_links.read_augmentations(identifier, limit)

    def find_identifier(self, letter: str, number: int) -> Identifier | None:
        """Return the identifier with this `letter` and `number`, or None."""
        return self._wme_queries.find_identifier(letter, number)

    def list_identifier_numbers(self, letter: str) -> list[int]:
        """Return the sorted numbers of the identifiers with this `letter` that have WMEs."""
        return self._wme_queries.list_identifier_numbers(letter)

    def list_constants(self, include_values: bool) -> list[Value]:
        """Return the constants that are attributes of WMEs, or values too if `include_values`."""
        return self._wme_queries.list_constants(include_values)

    def get_linked_lti(self, identifier: Identifier) -> int:
        """Return the long-term identifier that `identifier` is linked to, or 0."""
        return self._wme_queries.get_long_term_id(identifier)

    def is_architectural_wme(self, identifier: Identifier, attribute: Value, value: Value) -> bool:
        """Return whether the architecture or input supports (`identifier` `attribute` `value`)."""
        return self._wme_queries.is_architectural(identifier, attribute, value)

    def has_symbol(self, value: object) -> bool:
        """Return whether `value` is in the symbol table. Raises ActionError if it is invalid."""
        return self._symbols.is_interned(value)

    def normalize_constant(self, value: object) -> model.Constant:
        """Return `value` as working memory would store it. Raises ActionError if it is invalid."""
        constant: model.Constant = self._committer.change_log.validate_constant(value)
        return constant

    def evaluate_relation(self, left: Value, relation: str, right: Value) -> bool:
        """Return whether `left` `relation` `right` holds, exactly as the matcher evaluates it."""
        return self._wme_queries.evaluate_relation(left, relation, right)

    def add_wme(self, identifier: Identifier, attribute: Value, value: Value) -> None:
        """Add the WME (`identifier` `attribute` `value`), which needs no preference."""
        self._wme_editor.add_wme(identifier, attribute, value)

    def add_identifier(self, parent: Identifier, attribute: Value) -> Identifier:
        """Add a new identifier as a value of `attribute` on `parent`, and return it."""
        return self._wme_editor.add_identifier(parent, attribute)

    def add_persistent_wmes(self, symbols: list[Value], wmes: list[tuple[int, int, int]]) -> None:
        """Add `wmes` with o-support. Each is three indexes into `symbols`; 0 is the top state."""
        self._create_snapshot_reader().add_persistent_wmes(symbols, wmes)

    def remove_wme(self, identifier: Identifier, attribute: Value, value: Value) -> bool:
        """Remove (`identifier` `attribute` `value`) and its support. Return whether it existed."""
        return self._wme_editor.remove_wme(identifier, attribute, value)

    def require_removable(self, element: Element) -> None:
        """Raise CommandError if `remove_wme` would reject `element`."""
        self._wme_editor.require_removable(element)

    def commit_changes(self) -> None:
        """Apply the pending edits to working memory and update the matcher."""
        self._committer.commit_changes()

    # Decisions

    def list_states(self) -> list[Identifier]:
        """Return the states, starting with the top state."""
        return self._decision_queries.list_states()

    def get_goal_stack(self) -> list[Impasse | Selected]:
        """Return each state's impasse and then its selected operator, if any, from the top."""
        return self._decision_queries.describe_goal_stack()

    def list_preferences(
        self, identifier: Identifier, attribute: Value, value: Value | None = None
    ) -> list[tuple[PreferenceInfo, int | None, tuple[Element, ...] | None]]:
        """Return the preferences for `attribute` of `identifier`, only for `value` if given.

        Each comes with the decision number and the matched WMEs of its instantiation, if known.
        """
        return self._decision_queries.list_preference_sources(identifier, attribute, value)

    def list_candidates(self, state: Identifier) -> list[tuple[Value, float, float | None]]:
        """Return (operator, value, probability) for each candidate operator of `state`.

        The probability of selection is None if the preferences lead to an impasse. Any other
        identifier, such as a removed substate that a result still links to, has no candidates.
        """
        return self._decision_queries.list_candidates(state)

    def list_matches(self, name: str) -> list[tuple[Element, ...]]:
        """Return the complete matches of the rule `name`, as one WME per positive condition."""
        return self._decision_queries.list_matches(name)

    def get_match_set(self) -> dict[str, list[tuple[str, Identifier]]]:
        """Return the pending (rule name, state) pairs under "o", "i" and "retractions"."""
        return self._decision_queries.get_match_set()

    def get_match_costs(self) -> dict[str, tuple[int, float]]:
        """Return, by rule name, the current token count and the share of all tokens created."""
        return self._decision_queries.get_match_costs()

    def list_goal_dependencies(self) -> list[tuple[Identifier, Element]]:
        """Return (state, WME) for each WME in a GDS, with the highest state that depends on it."""
        return self._decision_queries.list_goal_dependencies()

    def force_selection(self, operator: Identifier) -> None:
        """Select `operator` in the next decision for which it is proposed."""
        self._decider.forced_operator = operator

    def get_forced_selection(self) -> object:
        """Return the operator that `force_selection` set and that is still pending, or None."""
        return self._decider.forced_operator

    def set_state_learning(self, state: Identifier, learns: bool) -> bool:
        """Mark `state` force-learn if `learns`, else dont-learn. Return whether it is a state."""
        return self._goal_stack.set_state_learning(state, learns)

    # Input and output

    def get_input_link(self) -> Identifier:
        """Return the identifier of the input link."""
        return self._wme_queries.get_input_link()

    def get_output_link(self) -> Identifier:
        """Return the identifier of the output link."""
        return self._wme_queries.get_output_link()

    def update_input_link(self, data: dict[Any, Any]) -> None:
        """Replace the previous input with `data`. Raises ActionError if `data` is invalid."""
        self._io_links.update_input_link(data)

    def get_invalid_data_path(self) -> list[object]:
        """Return the attributes that lead to the value of the last ActionError, innermost first.

        This applies to `update_input_link` and `set_command_status`.
        """
        return list(self._io_links.error_path)

    def take_output_commands(self) -> list[Any]:
        """Return the commands added to the output link since the last call, oldest first.

        Each is (timetag, name, arguments, letter code, number). The last two identify the
        command's identifier, and the letter code is 0 if its value is a constant.
        """
        return self._io_links.take_output_commands() if self._committer.output_change_count else []

    def set_command_status(
        self, letter_code: int, number: int, status: Mapping[str, Any] | None
    ) -> None:
        """Write `status` on the command `letter_code`, `number`. None means ^status complete."""
        self._io_links.set_command_status(letter_code, number, status)

    def set_reward(self, amount: float) -> None:
        """Put `amount`, plus any unread reward, on the reward link until the next selection."""
        self._io_links.add_reward(amount)

    def remove_reward(self) -> None:
        """Remove the reward that `set_reward` added, if it is still present."""
        self._io_links.remove_reward()

    def clear_episode_state(self) -> None:
        """Remove substates, the operator, input, output and reward, and undo a halt."""
        self._io_links.reset_links()

    # Callbacks

    def add_listener(self, event_type: type, listener: Callable[[Any], object]) -> None:
        """Call `listener` with each event of `event_type`."""
        self._dispatcher.add_listener(event_type, listener)

    def remove_listener(self, event_type: type, listener: Callable[[Any], object]) -> None:
        """Undo one `add_listener` call with the same `event_type` and `listener`."""
        self._dispatcher.remove_listener(event_type, listener)

    def has_listener(self, event_type: type) -> bool:
        """Return whether any listener receives events of `event_type`."""
        return self._dispatcher.has_listeners(event_type)

    def post_event(self, event: Event) -> None:
        """Queue `event` for dispatch when the kernel is next in a consistent state."""
        self._dispatcher.deferred_events.append(event)

    def add_phase_callback(self, phase: CallbackPhase, callback: Callable[[], object]) -> None:
        """Call `callback` in each "input" or "output" `phase`, or after "every" phase."""
        self._get_phase_callbacks(phase).append(callback)

    def remove_phase_callback(self, phase: CallbackPhase, callback: Callable[[], object]) -> None:
        """Undo one `add_phase_callback` call with the same `phase` and `callback`."""
        self._get_phase_callbacks(phase).remove(callback)

    def list_phase_callbacks(self, phase: CallbackPhase) -> list[Callable[[], object]]:
        """Return the callbacks added for `phase`, in the order of calling."""
        return list(self._get_phase_callbacks(phase))

    def _get_phase_callbacks(self, phase: CallbackPhase) -> list[Callable[[], object]]:
        """Return the decision cycle's own list of callbacks for `phase`."""
        if phase == "input":
            return self._decision_cycle.input_callbacks
        if phase == "output":
            return self._decision_cycle.output_callbacks
        return self._decision_cycle.after_phase

    def set_memory_callbacks(
        self,
        after_elaboration: list[Callable[[], object]],
        after_decision: list[Callable[[], object]],
        after_output: list[Callable[[], object]],
        after_run: list[Callable[[], object]],
    ) -> None:
        """Replace the callbacks through which the memories run.

        They are called after each elaboration cycle (`after_elaboration`), decide phase
        (`after_decision`), output phase (`after_output`) and run (`after_run`).
        """
        self._decision_cycle.after_elaboration = after_elaboration
        self._decision_cycle.after_decision = after_decision
        self._decision_cycle.after_output = after_output
        self._decision_cycle.after_run = after_run

    def define_function(self, name: str, body: Callable[..., Any], is_built_in: bool) -> None:
        """Make actions call `body` for the function `name`. `is_built_in` means no user code."""
        self._actions.functions.define_function(name, body, is_built_in)

    def set_undefined_call_handler(self, handler: Callable[[str], object]) -> None:
        """Make a call of an undefined function return `handler(name)`."""
        self._actions.functions.undefined_call_handler = handler

    def has_function(self, name: str) -> bool:
        """Return whether the function `name` has been defined, or named by a rule."""
        return name in self._actions.functions.numbers

    # Parameters and snapshots

    def get_parameter(self, name: str) -> Any:
        """Return the value of the parameter `name`, such as "soar max-elements"."""
        return self._parameters[name].get_value()

    def set_parameter(self, name: str, value: object) -> None:
        """Set the parameter `name` to `value`, which the caller has validated."""
        self._parameters[name].set_value(value)

    def take_snapshot(self) -> KernelSnapshot:
        """Commit any pending edits, and return the rules and the goal stack as plain data."""
        self._committer.commit_changes()
        writer = SnapshotWriter(self._decider, self._io_links, self._actions.functions)
        return writer.take_snapshot()

    def restore_rule_names(self, snapshot: KernelSnapshot) -> None:
        """Allocate the rule numbers of `snapshot` in a new kernel, before a memory reserves one."""
        self._rule_registry.restore_names(snapshot.rule_names, snapshot.reserved_rule_numbers)

    def restore_snapshot(self, snapshot: KernelSnapshot) -> None:
        """Load `snapshot` after `restore_rule_names`. Raise ValueError if it is inconsistent."""
        self._create_snapshot_reader().restore_snapshot(snapshot)

    def _create_snapshot_reader(self) -> SnapshotReader:
        return SnapshotReader(self._decider, self._io_links, self._components.translator)

    def get_counters(self) -> dict[str, object]:
        """Return the counters that are saved with a snapshot, by their keys in a saved file."""
        return {name: counter.get_value() for name, counter in self._counters.items()}

    def restore_counters(self, counters: Mapping[str, object]) -> None:
        """Set each counter from `counters`, after the restored snapshot has been committed."""
        newest_timetag: int = self._committer.timetag
        wme_count: int = self._committer.count_wmes()
        for name, counter in self._counters.items():
            counter.set_value(counters[name])
        self._committer.timetag = max(self._committer.timetag, newest_timetag)
        self._committer.addition_count = self._committer.removal_count + wme_count
        self._elaboration_cycle.decision = self._decider.decision_count
        self._dispatcher.is_interrupted = False

    # Tests

    def check_invariants(self) -> None:
        """Recompute levels, support and negative nodes. Raises AssertionError on a mismatch."""
        InvariantChecker(self._goal_stack).check_invariants()

    def count_live_records(self) -> dict[str, int]:
        """Return the number of allocated records by type. A leak is a count that only grows."""
        return self._components.count_live_records()
