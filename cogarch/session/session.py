"""A debug session, which executes commands on an agent and records them for rewinding."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from random import SystemRandom
from typing import Any, NoReturn

from cogarch.agent import Agent
from cogarch.commands.context import CommandSteps
from cogarch.commands.handlers.output import WRAPPER_COMMANDS, OutputLog, parse_wrapper_command
from cogarch.commands.script_loader import ScriptLoader
from cogarch.errors import CogarchError, CommandError
from cogarch.explain.notation import format_count
from cogarch.language.model import Rule
from cogarch.language.script import Script
from cogarch.session.breakpoints import BreakpointTable
from cogarch.session.call_log import WORLD_KINDS, Call, CallDiverged, KeptCall
from cogarch.session.changes import ChangeTracker
from cogarch.session.environment import Environment
from cogarch.session.history import (
    EpisodeStart,
    History,
    HistoryEntry,
    RecordedCommand,
    SessionTarget,
    is_persistent_entry,
)
from cogarch.session.sources import Sources
lazy from cogarch.saving.file_format import deserialize_agent, read_agent_file
lazy from cogarch.world import World, load_world

# Per run. Logging every firing would make a long run several times slower.
MAX_LOGGED_FIRINGS = 20_000
SEED_COMMANDS = ("decide srand", "decide set-random-seed")


class Session:
    """An agent with its history, breakpoints and source files, independent of any front end.

    `output` receives all printed text. `world` names a world to construct with `world_options`. If
    `seed` is None, a random seed is chosen, because replay requires a known one.
    """

    def __init__(
        self,
        output: Callable[[str], object],
        seed: int | None = None,
        world: str | None = None,
        world_options: Mapping[str, Any] | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        adapt_world: Callable[[World, int], World] = lambda world, seed: world,
    ) -> None:
        self.adapt_world = adapt_world  # Returns the world to connect for a loaded one and `seed`.
        self.functions = dict(functions or {})
        self.output = output
        self.seed = SystemRandom().getrandbits(32) if seed is None else seed
        self.world, self.world_options = world, dict(world_options or {})
        self.breakpoints = BreakpointTable()
        self.sources: Sources = {}
        # Lets `reload` parse only the edited files.
        self.script_cache: dict[Path, Script] = {}
        self.history = History()
        # The data and name of the saved agent that `history` starts from, if any.
        self.saved_agent: tuple[bytes, str] | None = None
        # The phase count at the call that had no kept result, and the message that describes it.
        self.divergence = 0, ""
        self.target = self.create_target(None)
        self.change_tracker: ChangeTracker | None = None  # Changes since the last run began.
        self.is_cancelled = False
        self.has_quit = False

    def create_agent(self) -> Agent:
        """Return an agent with no rules, and with the session's seed, functions and output."""
        try:
            return Agent(seed=self.seed, functions=self.functions, output=self.output)
        except ValueError as error:  # A user function has the name of a built-in function.
            raise CommandError(str(error)) from None

    def create_environment(
        self, saved_agent: tuple[bytes, str] | None, kept_calls: list[KeptCall]
    ) -> Environment:
        """Return an environment with `kept_calls`, a new world, and `saved_agent` if given."""
        agent = self.create_agent()
        if saved_agent:
            deserialize_agent(agent.runtime, *saved_agent)
        world = None if self.world is None else load_world(self.world, **self.world_options)
        if world is not None:
            world = self.adapt_world(world, self.seed)
        return Environment(agent, world, kept_calls, self.seed)

    def create_target(self, saved_agent: tuple[bytes, str] | None) -> SessionTarget:
        """Return a target for `saved_agent` or a new agent, at the start of its first episode."""
        environment = self.create_environment(saved_agent, [])
        target = SessionTarget(environment.first_agent, environment)
        target.apply_entry(EpisodeStart(keep_memory=True))
        self.attach_callbacks(target)
        return target

    def attach_callbacks(self, target: SessionTarget) -> None:
        """Make `target` report its interruptions and its use of kept results to this session."""
        target.context.describe_interruption = self.describe_interruption
        target.call_log.on_divergence = self.record_divergence
        target.call_log.on_resume = lambda: self.print_message(
            "No kept results remain: the world and the functions are called again."
        )

    def record_divergence(self, call: Call, kept_call: Call | None) -> None:
        """Store the position and description of `call`, which the agent made for `kept_call`."""
        kept_text = kept_call.text if kept_call else "none"
        kept_text += " with other contents" * (kept_text == call.text)
        message = (
            "The agent diverged from the kept results, and stopped before this call.\n"
            f"  before: {kept_text:.200}\n  now:    {call.text:.200}\n"
            "`branch` discards them"
        )
        if self.target.call_log.find_pending_call(WORLD_KINDS):
            message += (
                ", and executes this session's commands again in a new world.\n"
                "`episode --start` starts a new episode, and repeats nothing"
            )
        else:
            message += ", so that functions are called again"
        self.divergence = self.target.kernel.get_phase_count(), message + "."

    def print_message(self, text: str) -> None:
        self.target.context.print_line(text)

    def replace_target(self, target: SessionTarget) -> None:
        """Make `target` current, keeping the interactive settings. Close a replaced world."""
        target.interpreter.copy_session_from(self.target.interpreter)
        old_context, new_context = self.target.context, target.context
        new_context.errors = old_context.errors
        new_context.prompt_commands = old_context.prompt_commands
        if isinstance(log := old_context.runtime.printer.log, OutputLog):
            new_context.runtime.printer.log = OutputLog(new_context.runtime.printer, log.path)
        new_context.firing_log.set_enabled(old_context.firing_log.is_enabled)
        old_target, self.target, self.change_tracker = self.target, target, None
        self.attach_callbacks(target)
        target.environment.redirect_first_agent(target.agent)
        if target.environment is not old_target.environment:
            old_target.close_resources()

    def apply_entry(self, entry: HistoryEntry) -> None:
        """Apply `entry` to the target, and append it to the history."""
        self.target.apply_entry(entry)
        self.history.entries.append(entry)

    def start_episode(self, *, keep_memory: bool) -> None:
        self.discard_change_tracker()
        call_log = self.target.call_log
        had_pending_call = call_log.find_pending_call()
        if not keep_memory:  # No kept call follows a reset of the agent.
            call_log.discard_pending_calls()
        call_log.has_used_kept_result = False
        try:
            self.target.apply_entry(EpisodeStart(keep_memory))
        finally:  # Even a reset that fails has changed the agent and the kept calls.
            self.history.entries.append(EpisodeStart(keep_memory))
        if had_pending_call and not call_log.has_used_kept_result:
            self.print_message("The kept results are discarded.")

    def discard_change_tracker(self) -> None:
        if self.change_tracker:
            self.change_tracker.stop_listening()
        self.change_tracker = None

    def load_sources(self, files: Iterable[str], script: Script | None = None) -> None:
        """Execute `files` and `script` in the interpreter, and record each step in the history."""
        recorder, entries = SourceRecorder(self), self.history.entries
        start_index, target = len(entries), self.target
        try:
            warnings = target.interpreter.load_sources(recorder.create_loader(), files, script)
        except CogarchError:  # The interpreter has rolled back the rules and settings.
            if self.target is target:  # A divergence replaces it with one that has them.
                entries[start_index:] = [
                    entry for entry in entries[start_index:] if not is_persistent_entry(entry)
                ]
            for path in recorder.sources:
                self.sources.setdefault(path, [])  # `reload` retries this file.
            raise
        self.sources |= recorder.sources
        for warning in warnings:
            self.target.runtime.printer.write_warning(warning)

    def wrap_command_steps(
        self, recorded_command: RecordedCommand, steps: CommandSteps
    ) -> CommandSteps:
        """Execute `steps` when iterated, and record `recorded_command` if it changes the agent."""
        if recorded_command.name == "run":
            self.execute_run(steps)
        else:
            next(steps, None)
        if recorded_command.is_persistent or recorded_command.is_transient:
            self.history.entries.append(recorded_command)
            self.history.used_database |= self.target.has_database_path()
        if recorded_command.name == "soar init":
            self.start_episode(keep_memory=False)
        yield

    def execute_run(self, steps: CommandSteps) -> None:
        """Execute the `steps` of a `run` command with breakpoints, and record the end position."""
        target = self.target
        if self.is_cancelled:  # Ctrl-C cancelled a previous run in the same file.
            return
        if self.has_episode_ended():
            self.print_message(
                "The episode has ended. `episode` runs the next, and `episode --start` starts it."
            )
            return
        self.discard_change_tracker()
        self.change_tracker = ChangeTracker(target.kernel)
        try:
            with (
                suppress(CallDiverged),
                self.breakpoints.enable_breakpoints(target.context),
                self.enable_firing_log(),
                self.handle_sigint(),
            ):
                next(steps, None)
                target.finalize_episode()
        finally:
            if target.call_log.has_diverged:
                self.stop_before_divergence()
            self.history.entries.append(target.get_position())
        if self.has_episode_ended():
            self.print_message(self.describe_episode())

    def stop_before_divergence(self) -> NoReturn:
        """Undo the phase in which a call had no kept result, and raise CommandError about it."""
        phase_count, message = self.divergence
        self.target.call_log.has_diverged = False
        self.adopt_replica(self.history.undo_phase(self.target, phase_count))
        raise CommandError(message)

    @contextmanager
    def enable_firing_log(self) -> Iterator[None]:
        """Log up to `MAX_LOGGED_FIRINGS` firings in the `with` block, or all if already enabled."""
        log = self.target.context.firing_log
        was_enabled = log.is_enabled
        log.set_enabled(True, 0 if was_enabled else MAX_LOGGED_FIRINGS)
        try:
            yield
        finally:
            log.set_enabled(was_enabled)

    @contextmanager
    def handle_sigint(self) -> Iterator[None]:
        """Make SIGINT stop the run at the end of the phase, for the duration of the `with` block.

        A second SIGINT raises KeyboardInterrupt, to interrupt a world that hangs. Has no effect
        outside the main thread.
        """

        def cancel_run(*_: object) -> None:
            if self.is_cancelled:
                raise KeyboardInterrupt
            self.is_cancelled = True
            self.target.kernel.request_stop()

        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous_handler = signal.signal(signal.SIGINT, cancel_run)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous_handler)

    def describe_interruption(self) -> str:
        """End the current output line, and return a message with the cause of the interruption."""
        self.target.runtime.printer.end_line()
        if self.breakpoints.hit_messages:
            return "\n".join(self.breakpoints.hit_messages.values())
        if self.is_cancelled:
            return "Stopped by Ctrl-C."
        connection = self.target.connection
        has_episode_ended = connection is not None and connection.world.episode_ending is not None
        return "The world ended the episode." if has_episode_ended else "Interrupt received."

    def has_episode_ended(self) -> bool:
        connection = self.target.connection
        return bool(connection and connection.episode and connection.episode.ending)

    def describe_episode(self) -> str:
        """Return the current episode's status line. Raise CommandError if there is no world."""
        episode = self.target.connection.episode if self.target.connection else None
        if episode is None:
            raise CommandError("There is no world. Start with: cogarch repl FILE --world NAME")
        outcome = f" ({episode.outcome})" if episode.outcome else ""
        status = f"{episode.ending}{outcome}" if episode.ending else "is in progress"
        status = "got stuck" if status == "stuck" else status
        step_text = format_count(episode.steps, "step")
        return f"Episode {episode.number} {status}: {step_text}, reward {episode.reward:g}."

    def rewind_to_decision(self, decision: int) -> None:
        """Rewind the agent to `decision`, keeping the results of its later calls."""
        self.adopt_replica(self.history.rewind_target(self.target, decision))

    def discard_kept_results(self) -> str:
        """Make the agent's position the present, and return a message that states what was done.

        A world that is ahead of the agent is replaced with one that repeats the earlier calls.
        """
        call_log = self.target.call_log
        if not call_log.find_pending_call():
            raise CommandError("There are no kept results. They exist only after `back` or `goto`.")
        if not call_log.find_pending_call(WORLD_KINDS):
            call_log.discard_pending_calls()
            call_log.has_used_kept_result = False
            return "The kept results are discarded."
        environment = self.create_environment(self.saved_agent, call_log.entries[: call_log.cursor])
        self.adopt_replica(self.history.rebuild_world(self.target, environment))
        return "The kept results are discarded. A new world has executed the earlier commands."

    def adopt_replica(self, replica: SessionTarget) -> None:
        """Make `replica` current, retaining rule interrupts, rule locations and firing logs."""
        old_target = self.target
        self.replace_target(replica)
        destination, kernel = self.target.get_position()[:2], self.target.kernel
        self.target.context.firing_log.records.extend(
            record for record in old_target.context.firing_log.records if record[1:3] < destination
        )
        for name in filter(kernel.has_rule, old_target.kernel.list_rule_names()):
            kernel.set_rule_interrupt(name, old_target.kernel.get_rule_info(name).interrupts)
        self.update_rule_locations(old_target.kernel.list_rule_sources())

    def update_rule_locations(self, rules: Iterable[Rule]) -> None:
        """Copy the source location of each of `rules` to the otherwise equal loaded rule."""
        for rule in rules:
            self.target.kernel.update_rule_location(rule)

    def load_saved_agent(self, path: Path) -> None:
        """Replace the agent with the one saved at `path`, and start a new history from it."""
        saved_agent = read_agent_file(path), str(path)
        self.replace_target(self.create_target(saved_agent))
        self.history, self.sources, self.saved_agent = History(), {}, saved_agent


class SourceRecorder:
    """Records the rules and commands of one load in the history of `session` and in `sources`."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.sources: Sources = {}
        # The statements of the top-level file being read.
        self.current_statements: list[Rule | RecordedCommand] = []

    def create_loader(self) -> ScriptLoader:
        """Return a loader for the session's agent that reports to this recorder."""
        return ScriptLoader(
            self.session.target.context,
            file_cache=self.session.script_cache,
            filter_command=add_explicit_seed,
            wrap_command=self.record_command,
            on_rule=self.record_rule,
            on_top_level_file=self.begin_file,
        )

    def begin_file(self, path: Path) -> None:
        self.current_statements = self.sources[path] = []

    def record_rule(self, rule: Rule, is_valid: bool) -> CommandSteps:
        """Add `rule` to `sources`, and return the steps that append it to the history."""
        self.current_statements.append(rule)

        def append_to_history() -> CommandSteps:
            self.session.history.entries.append(rule)
            yield

        return append_to_history()

    def record_command(self, name: str, words: list[str], steps: CommandSteps) -> CommandSteps:
        """Add command `name` to `sources`, and extend `steps` to append it to the history."""
        if name in WRAPPER_COMMANDS:  # Only the inner command changes the agent.
            _, name, words = parse_wrapper_command(self.session.target.context, name, words)
        command = RecordedCommand(name, tuple(words))
        self.current_statements.append(command)
        return self.session.wrap_command_steps(command, steps)


def add_explicit_seed(name: str, words: list[str]) -> list[str]:
    """Return `words`, or a random seed if command `name` omits its seed, which replay requires."""
    return [str(SystemRandom().getrandbits(32))] if name in SEED_COMMANDS and not words else words
