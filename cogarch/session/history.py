"""The log of operations on an agent, from which a new agent is replayed to a previous decision.

An agent is deterministic given its seed and the results of its external calls, which `call_log`
keeps. Unlike snapshots, replay does not copy the agent at each decision.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from cogarch.agent import Agent
from cogarch.commands.context import HANDLERS
from cogarch.common.interrupts import call_all
from cogarch.errors import CommandError
from cogarch.language.model import Rule
from cogarch.session.call_log import CallDiverged, KeptInterrupt
from cogarch.session.environment import Environment
from cogarch.world.pending_commands import cancel_futures

# Transient commands change the state at one point in time, and a rewind past them discards them.
# Persistent commands change rules or settings, and a rewind reapplies them.
TRANSIENT = ("soar init", "wm add", "wm remove", "decide select", "decide srand", "decide set-")
PERSISTENT = ("soar ", "chunk ", "learn", "rl", "decide ", "output ", "production excise", "wm act")
UNRECORDED = ("soar stop", "soar version", "decide predict", "output log")
# `smem` and `epmem` are classified by their first argument. A query changes activations.
TRANSIENT_OPTIONS = "-a --add -r --remove -q --query -c --clear -i --init"
PERSISTENT_OPTIONS = "-s --set -e --enable --on -d --disable --off"

# Exceptions that the original run raised too.
REPEATED_EXCEPTIONS = (Exception, SystemExit, KeptInterrupt)
REPLAY_DIVERGED_MESSAGE = (
    "Cannot rewind: the replay diverged from the session, so nothing has changed. Python code must"
    " affect the agent only through perceptions, rewards and results."
)


class RunPosition(NamedTuple):
    """The agent's counters at the end of a run."""

    episode: int
    decisions: int
    phases: int
    elaboration_cycles: int


class RecordedCommand(NamedTuple):
    """A command with its resolved full `name` and its `arguments`."""

    name: str
    arguments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.name, *self.arguments])

    @property
    def is_transient(self) -> bool:
        """Whether the command changes the agent's state rather than its rules or settings."""
        is_forced_episode = self.name == "epmem" and "force" in self.arguments
        return (
            is_forced_episode
            or self.name.startswith(TRANSIENT)
            or self.has_memory_option(TRANSIENT_OPTIONS)
        )

    @property
    def is_persistent(self) -> bool:
        """Whether the command changes rules or settings, and so is reapplied after a rewind."""
        has_effect = self.name not in UNRECORDED and not self.is_transient
        return has_effect and (
            self.name.startswith(PERSISTENT) or self.has_memory_option(PERSISTENT_OPTIONS)
        )

    def has_memory_option(self, options: str) -> bool:
        """Return whether this is `smem` or `epmem`, and its first argument is in `options`.

        The argument may be a prefix of an option.
        """
        if self.name not in ("smem", "epmem") or not self.arguments:
            return False
        return any(option.startswith(self.arguments[0]) for option in options.split())


class EpisodeStart(NamedTuple):
    """The history entry for the start of an episode."""

    keep_memory: bool


class RuleRevision(NamedTuple):
    """An edited rule that keeps its learned RL value when it is loaded."""

    rule: Rule


HistoryEntry = Rule | RuleRevision | RecordedCommand | RunPosition | EpisodeStart


class SessionTarget:
    """The agent that a session debugs, with its call log and its connection in `environment`."""

    def __init__(self, agent: Agent, environment: Environment) -> None:
        self.agent, self.environment = agent, environment
        self.call_log, self.connection = environment.connect_agent(agent)
        self.runtime = agent.runtime
        self.kernel = agent.runtime.kernel
        self.interpreter = agent.interpreter
        self.context = agent.interpreter.context

    def get_position(self) -> RunPosition:
        kernel = self.kernel
        return RunPosition(
            kernel.get_epoch(),
            kernel.get_decision_count(),
            kernel.get_phase_count(),
            kernel.get_elaboration_cycle_count(),
        )

    def finalize_episode(self) -> None:
        """Finalize the episode if the agent is connected to a world and the episode has ended."""
        if self.connection:
            self.connection.settle()

    def close_resources(self) -> None:
        """Close the world and the databases of the memories that were created."""
        memories = self.runtime.memories
        actions = []
        if "semantic" in memories.get_created_memories():
            actions.append(memories.semantic.detach_database)
        if "episodic" in memories.get_created_memories():
            actions.append(memories.episodic.persistent_store.close_database)
        if self.connection:
            actions.append(lambda: cancel_futures(self.call_log.list_futures()))
            actions.append(self.connection.world.close)
        call_all(actions)

    def has_database_path(self) -> bool:
        """Return whether the `path` setting of semantic or episodic memory is set."""
        return any(self.context.settings[f"{memory} path"] for memory in ("smem", "epmem"))

    def apply_entry(self, entry: HistoryEntry) -> None:
        """Apply `entry`: load a rule, execute a command, run to a position or start an episode."""
        if isinstance(entry, Rule):
            self.runtime.library.validate_rule_calls(entry)
            self.kernel.add_rule(entry)
        elif isinstance(entry, RuleRevision):
            self.replace_rule(entry.rule)
        elif isinstance(entry, RecordedCommand):
            # Trust was checked when the command was first executed.
            self.context.is_trusted = True
            for _ in HANDLERS[entry.name](self.context, list(entry.arguments)):
                pass
        elif isinstance(entry, RunPosition):
            self.run_until_count("phases", entry.phases, self.kernel.get_phase_count)
            for _ in range(entry.elaboration_cycles - self.kernel.get_elaboration_cycle_count()):
                with suppress(*REPEATED_EXCEPTIONS):
                    self.runtime.run("elaborations", 1)
            self.finalize_episode()
        elif self.connection:
            self.connection.start(keep_memory=entry.keep_memory)

    def replace_rule(self, rule: Rule) -> None:
        """Load `rule`. If both it and the rule it replaces are RL rules, keep the learned value."""
        kernel, reinforcement = self.kernel, self.runtime.reinforcement

        def is_rl_rule() -> bool:
            return kernel.has_rule(rule.name) and kernel.get_rule_info(rule.name).is_rl_rule

        learned_value = reinforcement.get_rule_value(rule.name) if is_rl_rule() else None
        self.apply_entry(rule)
        if learned_value and is_rl_rule():
            reinforcement.set_rule_value(rule.name, *learned_value)

    def run_until_count(self, unit: str, target_count: int, get_count: Callable[[], int]) -> None:
        """Run in steps of `unit` until `get_count()` reaches `target_count` or the agent halts.

        Continues after interrupts and exceptions, which also occurred in the original run.
        """
        while get_count() < target_count and not self.kernel.is_halted():
            with suppress(*REPEATED_EXCEPTIONS):
                self.runtime.run(unit, target_count - get_count())

    @contextmanager
    def enable_replay(self) -> Iterator[None]:
        """Discard output and use only kept results in the `with` block.

        Raise CommandError if a call has no kept result.
        """
        self.call_log.is_replaying = True
        try:
            with self.runtime.printer.capture_output():
                # The output of a long history is too large to buffer.
                self.runtime.printer.sink = lambda text: None
                yield
        except CallDiverged:
            raise CommandError(REPLAY_DIVERGED_MESSAGE) from None
        finally:
            self.call_log.is_replaying = False

    def replay_entries(self, entries: Iterable[HistoryEntry]) -> None:
        """Apply `entries` under `enable_replay`."""
        with self.enable_replay():
            for entry in entries:
                with suppress(*REPEATED_EXCEPTIONS):
                    self.apply_entry(entry)

    def is_copy_of(self, other: SessionTarget) -> bool:
        """Return whether the agent has the position and the WMEs of `other`."""
        is_same_position = self.get_position() == other.get_position()
        return is_same_position and self.agent.elements() == other.agent.elements()


class History:
    """The entries applied in a session. Replaying them on a new target reproduces the session."""

    def __init__(self) -> None:
        self.entries: list[HistoryEntry] = []
        self.used_database = False

    def rewind_target(self, target: SessionTarget, decision: int) -> SessionTarget:
        """Return a new target at `decision` of the current episode, and truncate the history there.

        Rules and settings entered after that decision are reapplied. `target` is not modified.
        """
        self.require_no_database(target)
        destination = target.get_position().episode, decision
        split_index = next(
            index
            for index, entry in enumerate(self.entries)
            if isinstance(entry, RunPosition) and entry[:2] >= destination
        )
        replayed_entries, discarded_entries = self.entries[:split_index], self.entries[split_index:]
        persistent_entries = [entry for entry in discarded_entries if is_persistent_entry(entry)]
        world_status = target.call_log.get_world_status()
        try:
            if not create_replica(target.environment, self.entries).is_copy_of(target):
                raise CommandError(REPLAY_DIVERGED_MESSAGE)
            first_position = create_replica(target.environment, []).get_position()
            if first_position[:2] > destination:
                raise CommandError(f"The agent was loaded at decision {first_position.decisions}.")
            replica = create_replica(target.environment, replayed_entries)
            with replica.enable_replay():
                replica.run_until_count("decisions", decision, replica.kernel.get_decision_count)
                replica.finalize_episode()
            position = replica.get_position()
            replica.replay_entries(persistent_entries)
        except BaseException:
            target.call_log.set_world_status(world_status)
            raise
        self.entries = [*replayed_entries, position, *persistent_entries]
        return replica

    def undo_phase(self, target: SessionTarget, phase_count: int) -> SessionTarget:
        """Return a new target that has continued the history until `phase_count` phases.

        This undoes the phase in which the latest run of `target` diverged from the kept calls.
        """
        self.require_no_database(target)
        replica = create_replica(target.environment, self.entries)
        with replica.enable_replay():
            replica.run_until_count("phases", phase_count, replica.kernel.get_phase_count)
        self.entries.append(replica.get_position())
        return replica

    def rebuild_world(self, target: SessionTarget, environment: Environment) -> SessionTarget:
        """Return a copy of `target` in the new `environment`, executing each world call again."""
        self.require_no_database(target)
        replica = SessionTarget(environment.first_agent, environment)
        replica.call_log.repeats_world_calls = True
        try:
            with suppress(CommandError):
                replica.replay_entries([EpisodeStart(keep_memory=True), *self.entries])
            if not replica.is_copy_of(target):
                raise CommandError(
                    "Cannot branch: the new world diverged from the session, so nothing has"
                    " changed. A world must derive all of its random values from its seed."
                    " `episode --start` starts a new episode."
                )
        except BaseException:
            replica.close_resources()
            raise
        replica.call_log.repeats_world_calls = False
        return replica

    def require_no_database(self, target: SessionTarget) -> None:
        """Raise CommandError if `target` uses a database file, or the session has used one."""
        if self.used_database or target.has_database_path():
            raise CommandError(
                "A database file cannot be rewound. Leave `smem path` and `epmem path` unset."
            )


def create_replica(environment: Environment, entries: list[HistoryEntry]) -> SessionTarget:
    """Return a new target in `environment` that has replayed `entries` with the kept results."""
    replica = SessionTarget(environment.initial_agent.fork(), environment)
    replica.replay_entries([EpisodeStart(keep_memory=True), *entries])
    return replica


def is_persistent_entry(entry: HistoryEntry) -> bool:
    """Return whether `entry` changes rules or settings, and so is reapplied after a rewind."""
    return isinstance(entry, Rule | RuleRevision) or (
        isinstance(entry, RecordedCommand) and entry.is_persistent
    )
