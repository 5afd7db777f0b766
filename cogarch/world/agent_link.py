"""One agent's input, output and reward in a world."""

import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cogarch.agent import Agent, issue_warnings
from cogarch.errors import ActionError
from cogarch.kernel.base.constants import PHASES
from cogarch.language.walk import TestedAttributes
from cogarch.runtime.runtime import RunResult, Stop
from cogarch.world.base import Ending, Refused, World, WorldError
from cogarch.world.commands import CommandTable
from cogarch.world.pending_commands import (
    PENDING_RESPONSE,
    CommandFuture,
    PendingCommand,
    cancel_futures,
)

INPUT_PHASE, DECIDE_PHASE = PHASES.index("input"), PHASES.index("decide")
ERROR_RESPONSE = {"status": "error"}

# Name, arguments and response. The response is None for a plain `^status complete`.
type ExecutedCommand = tuple[Any, Any, Mapping[str, Any] | None]
# An index into `AgentLink.pending_commands`, and the final response of that command.
type CommandResult = tuple[int, Mapping[str, Any] | None]


class AgentLink:
    """Writes perceptions and rewards to `agent`, and executes its commands on `world`.

    A link holds only the state of one agent. Its owner resets and advances the world, and supplies
    each perception, reward and ending, so several links can share one world.
    """

    def __init__(self, agent: Agent, world: World) -> None:
        self.agent = agent
        self._world = world
        self._runtime = agent.runtime
        self._kernel = agent.runtime.kernel
        self._commands = CommandTable(world)
        # Lets a second Ctrl-C interrupt a world method that does not return.
        self.call_world = agent.runtime.interrupt_guard.call_user_function
        # Bound directly to the kernel, to save a Python call per step.
        self.take_commands = self._kernel.take_output_commands
        self.send_reward = self._kernel.set_reward
        # The kernel's epoch at the start of the episode, or None. A reset changes the kernel's.
        self.epoch: int | None = None
        self.first_decision = 0  # The agent's decision count at the start of the episode.
        self._phase_callbacks: tuple[Callable[[], object], Callable[[], object]] | None = None
        # Results with errors or warnings from `run_until_phase`.
        self._closing_results: list[RunResult] = []
        self.pending_commands: list[PendingCommand] = []  # Oldest first.
        self.has_decision_rate = False  # If true, the agent may wait with no pending command.

    @property
    def is_attached(self) -> bool:
        """Whether the phase callbacks are registered with the kernel."""
        return self._phase_callbacks is not None

    @property
    def is_episode_current(self) -> bool:
        """Whether an episode has begun since the agent's last reset."""
        return self.epoch == self._kernel.get_epoch()

    @property
    def decision_count(self) -> int:
        """The number of decisions since the start of the episode."""
        return self._kernel.get_decision_count() - self.first_decision

    @property
    def has_run(self) -> bool:
        """Whether the agent has made a decision or halted since its last reset."""
        return bool(self._kernel.get_decision_count() or self._kernel.is_halted())

    def attach_callbacks(
        self, on_input: Callable[[], object], on_output: Callable[[], object]
    ) -> None:
        """Call `on_input` in each input phase and `on_output` in each output phase."""
        self._phase_callbacks = on_input, on_output
        self._kernel.add_phase_callback("input", on_input)
        self._kernel.add_phase_callback("output", on_output)

    def detach_callbacks(self) -> None:
        """Remove the callbacks that `attach_callbacks` registered, if any."""
        if self._phase_callbacks:
            (on_input, on_output), self._phase_callbacks = self._phase_callbacks, None
            self._kernel.remove_phase_callback("input", on_input)
            self._kernel.remove_phase_callback("output", on_output)
            self.has_decision_rate = False
            self.cancel_commands()
            self._runtime.episode_number = 0

    def copy_state_from(self, source: AgentLink) -> None:
        """Copy the episode position of `source`, whose agent this one forks."""
        self.first_decision = source.first_decision
        self.set_pending_commands([])
        self._runtime.episode_number = source.agent.runtime.episode_number
        if source.is_episode_current:
            self.epoch = self._kernel.get_epoch()

    def begin_episode(self, *, is_first: bool) -> None:
        """Clear the agent's reward and RL state, and position it before the input phase.

        If `is_first`, also remove any reward that the agent had before it was linked.
        """
        kernel, reinforcement = self._kernel, self._runtime.reinforcement
        self.cancel_commands()
        # Working memory is retained, but no RL update may span two episodes.
        if self.has_run:
            kernel.clear_episode_state()
            reinforcement.clear_state_data(reinforcement.get_state_data(1))
            if is_first:
                self._remove_saved_reward()
        self.call_world(self._world.select_attributes, TestedAttributes(kernel.list_rule_sources))
        self._runtime.episode_number = 1 if is_first else self._runtime.episode_number + 1
        kernel.remove_reward()
        kernel.restart_at_input_phase()
        self.epoch, self.first_decision = kernel.get_epoch(), kernel.get_decision_count()

    def finalize_episode(self, ending: Ending | None) -> Ending | None:
        """Make the last RL update if the world reported `ending` or the agent has halted.

        Return the ending for this agent, or None if the episode continues.
        """
        reinforcement = self._runtime.reinforcement
        if ending:
            # Let the agent's reward rules match the last perception.
            self.run_until_phase(DECIDE_PHASE)
        if self._kernel.is_halted():  # The kernel made the last RL update when it halted.
            is_stuck = self._runtime.get_stop_reason() is Stop.STUCK
            ending = ending or (Ending.STUCK if is_stuck else Ending.HALTED)
        elif ending is Ending.TERMINATED and reinforcement.active:
            reinforcement.handle_halt()
        elif ending and reinforcement.active:
            # The state is not terminal: bootstrap from the next operator selection.
            self.run_until_phase(DECIDE_PHASE + 1)
            reinforcement.handle_truncation()
        if ending:
            self.cancel_commands()
            with self._runtime.edit_working_memory():
                self._kernel.remove_reward()
        return ending

    def run_until_phase(self, phase: int) -> None:
        """Run until `phase` is the next phase or the agent halts, recording errors and warnings."""
        kernel = self._kernel
        while kernel.get_phase() != phase and not kernel.is_halted():
            result = self._runtime.run("phases", (phase - kernel.get_phase()) % len(PHASES))
            if result.errors or result.warnings:
                self._closing_results.append(result)
                issue_warnings(result.errors + result.warnings)

    def clear_diagnostics(self) -> None:
        """Discard the errors and warnings that `run_until_phase` recorded."""
        self._closing_results.clear()

    def merge_diagnostics(self, result: RunResult) -> RunResult:
        """Return `result` with the errors and warnings of `run_until_phase`, and clear those."""
        while self._closing_results:
            _, _, errors, warnings = self._closing_results.pop(0)
            result = result._replace(
                errors=result.errors + errors, warnings=result.warnings + warnings
            )
        return result

    def send_perception(self, perception: Mapping[Any, Any]) -> dict[Any, Any]:
        """Write the mapping `perception` to the input link, and return it as a dict."""
        if type(perception) is not dict:
            if not isinstance(perception, Mapping):
                name = type(self._world).__name__
                raise WorldError(f"{name}.perceive must return a dict, not {perception!r:.60}.")
            perception = dict(perception)
        try:
            self._kernel.update_input_link(perception)
        except ActionError as error:
            raise self._make_invalid_value_error("input-link", error) from None
        return perception

    def execute_commands(self, commands: Iterable[Any], log: list[ExecutedCommand] | None) -> None:
        """Execute `commands` from `take_commands`, and write each response to the output link.

        Append each command to `log`, unless that is None. An exception is deferred to the end of
        the phase, so that the remaining commands are executed.
        """
        for _, name, arguments, letter, number in commands:
            response = self._write_response(name, arguments, letter, number, None)
            if log is not None:
                log.append((name, arguments, response))

    def list_futures(self) -> list[CommandFuture]:
        """Return the futures of the pending commands."""
        return [command.future for command in self.pending_commands if command.future]

    def find_ready_commands(self) -> list[int]:
        """Return the indexes of the pending commands that have completed, failed or timed out."""
        return [index for index, future in enumerate(self.list_futures()) if future.is_ready()]

    def complete_commands(self, indexes: list[int]) -> list[CommandResult]:
        """Write and return the final responses of the pending commands at `indexes`."""
        commands = self.pending_commands
        self.remove_pending_commands(indexes)
        return [(index, self._write_response(*commands[index])) for index in indexes]

    def remove_pending_commands(self, indexes: list[int]) -> None:
        """Remove the pending commands at `indexes`."""
        removed_indexes = set(indexes)
        commands = enumerate(self.pending_commands)
        self.set_pending_commands(
            [item for index, item in commands if index not in removed_indexes]
        )

    def cancel_commands(self) -> None:
        """Cancel and remove all pending commands."""
        futures = self.list_futures()
        self.set_pending_commands([])
        cancel_futures(futures)

    def set_pending_commands(self, commands: list[PendingCommand]) -> None:
        """Set the pending `commands`. While there are any, the agent may wait."""
        if commands and not self.pending_commands:
            self._runtime.before_reset.append(self.cancel_commands)
        elif self.pending_commands and not commands:
            self._runtime.before_reset.remove(self.cancel_commands)
        self.pending_commands = commands
        self._kernel.set_expects_input(bool(commands) or self.has_decision_rate)

    def _write_response(
        self, name: Any, arguments: Any, letter: int, number: int, future: CommandFuture | None
    ) -> Mapping[str, Any] | None:
        """Execute the command `name` with `arguments`, or take the result of its `future`.

        Write the response on the identifier `letter`, `number`, and return it.
        """
        response: Mapping[str, Any] | None = ERROR_RESPONSE
        try:
            if future:
                result = self.call_world(future.take_result)
            elif self._world.episode_ending:
                raise Refused("the episode is over")
            else:
                result = self.call_world(self._commands[name].call_method, arguments)
            if result is None:
                response = None
            elif type(result) is CommandFuture:
                command = PendingCommand(name, arguments, letter, number, result)
                self.set_pending_commands([*self.pending_commands, command])
                response = dict(PENDING_RESPONSE)
            else:
                response = {"status": "complete", "result": result}
        except Refused as refusal:
            response = {"status": "error", "reason": str(refusal) or None}
        except Exception as error:
            self._kernel.report_exception(self._add_command_context(error, name, arguments))
        try:
            if letter:
                self._kernel.set_command_status(letter, number, response)
        except ActionError as error:
            world_error = self._make_invalid_value_error(f"output-link.{name}", error)
            self._kernel.report_exception(world_error)
            response = ERROR_RESPONSE
            if future:  # Otherwise the command would stay pending.
                self._kernel.set_command_status(letter, number, response)
        return response

    def _remove_saved_reward(self) -> None:
        """Remove the rewards that no rule supports, as in an agent saved directly after a step."""
        kernel, link = self._kernel, self.agent.state["reward-link"].identifier
        rule_rewards = {
            preference.value for preference, _, _ in kernel.list_preferences(link, "reward")
        }
        for reward in set(kernel.find_values(link, "reward")) - rule_rewards:
            kernel.remove_wme(link, "reward", reward)

    def _make_invalid_value_error(self, link_name: str, error: ActionError) -> WorldError:
        """Return a WorldError for `error`, with the path from `link_name` to the invalid value."""
        path = ".".join([link_name, *map(str, self._kernel.get_invalid_data_path()[:-9:-1])])
        return WorldError(f"{type(self._world).__name__} returned an invalid ^{path}: {error}.")

    def _add_command_context(self, error: Exception, name: Any, arguments: Any) -> Exception:
        """Return `error` annotated with the rule that issued the command `name`.

        An exception other than WorldError also gets a note with `name` and `arguments`.
        """
        kernel = self._kernel
        rule_names = [
            preference.rule
            for preference, _, _ in kernel.list_preferences(kernel.get_output_link(), name)
        ]
        location_prefix = ""
        if rule_names and kernel.has_rule(rule_names[-1]):
            location_prefix = kernel.describe_rule(rule_names[-1]) + ": "
        if isinstance(error, WorldError):
            return WorldError(f"{location_prefix}{error}")
        error.add_note(f"{location_prefix}the command was ^{name} {reprlib.repr(arguments):.200}")
        return error
