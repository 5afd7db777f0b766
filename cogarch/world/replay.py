"""Replays a recording and finds the first point at which the agent diverges from it.

Recorded data replaces the world and the Python functions, so no user code is imported or run.

A recording describes each operator only briefly, which keeps recording fast. If the rules have
changed, the agent with the recorded rules therefore runs in lockstep, and supplies the rest.
"""

import base64
import os
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple

from cogarch.agent import Agent, FilePath
from cogarch.errors import ActionError, CogarchWarning
from cogarch.explain.notation import format_count
from cogarch.kernel.base.events import Impasse, Selected
from cogarch.kernel.base.values import Identifier
from cogarch.runtime.runtime import Stop
from cogarch.saving.file_format import deserialize_agent
from cogarch.world.agent_link import DECIDE_PHASE
from cogarch.world.base import Ending, World, WorldError
from cogarch.world.choice_comparison import ChoiceComparison
from cogarch.world.connection import Connection
from cogarch.world.pending_commands import PENDING_RESPONSE, PendingCommand
from cogarch.world.recording import Recording, RecordingError
from cogarch.world.rule_files import (
    SEMANTIC_DIGEST_KEY,
    LoadedProgram,
    compute_semantic_digest,
    execute_restricted_command,
    load_program,
    take_semantic_snapshot,
)
from cogarch.world.trace_encoding import (
    Decision,
    decode_call_result,
    decode_perception,
    encode_decision,
    flatten_argument,
    format_call_key,
    format_command,
    format_decision,
    is_same_decision,
)

CORRUPT_RECORDING_MESSAGE = "The recording is damaged. Record it again."


class Divergence(NamedTuple):
    """The first difference between a recording and its replay, with a description of each side."""

    episode: int  # 1-based.
    decision: int  # Relative to the start of the episode.
    recorded: str
    replayed: str


class ReplayResult(NamedTuple):
    """The result of `replay`. `departure` is None if the run matches the recording."""

    departure: Divergence | None
    decisions: int  # The number of decisions that matched.
    # Descriptions of the changes to the rule files since the recording.
    changes: list[str]
    # Rule files that were not found. If not empty, the recorded rules were used.
    missing: list[str]
    agent: Agent  # The agent in the state where the replay stopped, for inspection.

    def __str__(self) -> str:
        lines = [f"Not found: {file}" for file in self.missing]
        if self.missing:
            lines.append("The rules in the recording were used. Specify others with --rules.")
        lines += self.changes[:20] + ["... and more"] * (len(self.changes) > 20)
        if divergence := self.departure:
            lines += [
                f"The run departs at decision {divergence.decision} of episode"
                f" {divergence.episode}.",
                f"  recorded: {divergence.recorded}",
                f"  now:      {divergence.replayed}",
            ]
        else:
            lines.append(
                f"The run is the same: {format_count(self.decisions, 'decision')} checked."
            )
        return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


class ReplayDiverged(BaseException):
    """Aborts a replay with a Divergence. Derives from BaseException to bypass error handlers."""


def replay(recording: Recording, rules: Iterable[FilePath] | None = None) -> ReplayResult:
    """Replay `recording` with the rule files `rules`, and return the first divergence, if any.

    If `rules` is None, use the current contents of the recording's rule files. If it is empty, use
    the rules as they were recorded.
    """
    connection = ReplayConnection(recording)
    files = recording.files if rules is None else [os.fspath(file) for file in rules]
    missing_files = [file for file in files if not os.path.isfile(file)] if rules is None else []
    changes = []
    if files and not missing_files:
        program = load_program(files, recording.functions)
        changes = apply_program_changes(connection.agent, recording, program)
    divergence = None
    try:
        with warnings.catch_warnings():
            # The recorded run already issued these warnings.
            warnings.simplefilter("ignore", CogarchWarning)
            connection.replay_episodes(ReplayConnection(recording) if changes else None)
    except ReplayDiverged as diverged:
        divergence = diverged.args[0]
    except WorldError:  # The recording contains a value that no world can produce.
        raise RecordingError(CORRUPT_RECORDING_MESSAGE) from None
    matched_count, agent = connection.matched_count, connection.agent
    return ReplayResult(divergence, matched_count, changes, missing_files, agent)


def apply_program_changes(agent: Agent, recording: Recording, program: LoadedProgram) -> list[str]:
    """Apply the differences between `recording` and `program` to `agent`, and return descriptions.

    Learned knowledge, and rules and settings from other sources, are retained.
    """
    digests, recorded_digests = program.compute_rule_digests(), recording.rules
    removed = [name for name in recorded_digests if name not in digests]
    changed = [name for name in digests if recorded_digests.get(name) != digests[name]]
    changes = [f"Rule {name} was removed." for name in removed]
    changes += [
        f"Rule {name} {'has changed' if name in recorded_digests else 'is new'}."
        for name in changed
    ]
    if not changes and list(digests) != list(recorded_digests):
        changes.append("The order of the rules has changed.")
    for name in removed:
        agent.runtime.excise_rule(name)
    # Rule order can affect a random selection, so unchanged rules are re-added in file order.
    # Re-adding a rule fires it again, so it requires an agent that has no firings or will be reset.
    has_no_firings = not agent.statistics.firings or any(
        episode["resets"] for episode in recording.episodes[:1]
    )
    existing_names, reinforcement = set(agent.rules), agent.runtime.reinforcement
    for name, rule in program.rules.items() if changes else ():
        agent.runtime.library.validate_rule_calls(rule)
        if name in changed:
            agent.runtime.kernel.add_rule(rule)
        elif has_no_firings and name in existing_names:
            value = reinforcement.get_rule_value(name)
            if not agent.runtime.kernel.add_rule(rule):
                reinforcement.set_rule_value(name, *value)
    for name, setting in program.settings.items():
        if name != SEMANTIC_DIGEST_KEY and recording.settings.get(name, setting) != setting:
            agent.settings[name] = setting
            changes.append(f"`{name}` was {recording.settings[name]}, and is now {setting}.")
    semantic_digest = recording.settings.get(SEMANTIC_DIGEST_KEY, "")
    return changes + apply_semantic_changes(agent, semantic_digest, program)


def apply_semantic_changes(agent: Agent, recorded_digest: str, program: LoadedProgram) -> list[str]:
    """Replace the semantic memory of `agent` if `program` does not have `recorded_digest`.

    Return descriptions of the changes. Raise RecordingError if memory was modified after loading.
    """
    if recorded_digest == program.settings.get(SEMANTIC_DIGEST_KEY, ""):
        return []
    if recorded_digest != compute_semantic_digest(take_semantic_snapshot(agent)):
        raise RecordingError(
            "The facts of `smem --add` have changed, but semantic memory had other contents or had"
            " been accessed when the recording began. Record again, or replay --as-recorded."
        )
    memory = agent.runtime.memories.semantic
    memory.persistent_store.clear_store()
    if program.semantic_snapshot:
        memory.prepare_merge(program.semantic_snapshot)()
    return ["The facts in semantic memory have changed."]


def format_commands(commands: list[str]) -> str:
    """Format the command texts `commands` for a Divergence."""
    return f"command {' '.join(commands)}" if commands else "no command"


def format_deep_commands(commands: list[Any], other_commands: list[Any]) -> str:
    """Format the first triple of the flattened `commands` that `other_commands` does not have."""
    for (text, triples), (_, other_triples) in zip(commands, other_commands, strict=True):
        if extra_triples := set(triples) - set(other_triples):
            _, attribute, value = min(extra_triples)
            return f"command {text} with a nested ^{attribute} {value}"
    return format_commands([text for text, _ in commands])


class ReplayedException(Exception):
    """Replaces the exception that a Python function raised in the recorded run."""


class ReplayWorld(World):
    """A world that returns the recorded perception, reward and ending of `steps`, in order."""

    def __init__(self, perceptions: list[Any]) -> None:
        self.perceptions = perceptions
        self.steps: deque[dict[str, Any]] = deque()

    def perceive(self) -> Any:
        step = self.steps.popleft()
        if step["reward"] is not None:
            self.reward(step["reward"])
        self.episode_ending = step["ending"] and Ending(step["ending"])
        return decode_perception(self.perceptions[step["perception"]])


class ReplayConnection(Connection):
    """A connection that drives the recorded agent from `recording` and compares its behavior."""

    def __init__(self, recording: Recording) -> None:
        agent = Agent(output=len)
        library = agent.runtime.library
        for name in set(recording.functions) - set(library.built_in_functions):
            library.register_function(name, partial(self.replay_call, name))
        agent.runtime.kernel.define_function("cmd", self.replay_command, True)
        agent.runtime.kernel.define_function("wait", lambda _: None, True)
        deserialize_agent(agent.runtime, base64.b64decode(recording.agent), "The recorded agent")
        self.replay_world = ReplayWorld(recording.perceptions)
        super().__init__(agent, self.replay_world)
        self.recording = recording
        self.recorded_results = {key: deque(results) for key, results in recording.calls.items()}
        self.expected_decisions: deque[list[Any]] = deque()
        self.episode_number = self.matched_count = 0
        # The replay of the recorded rules, which is at most one decision ahead of this one.
        self.reference: ReplayConnection | None = None
        # Only a lockstep replay pauses after each decision, and collects what is compared then.
        self.is_lockstep = False
        self.selection: tuple[Identifier, Decision] | None = None
        self.flattened_commands: deque[list[Any]] = deque()

    def make_divergence_error(
        self, recorded: str, replayed: str, decision_number: int | None = None
    ) -> ReplayDiverged:
        """Return the exception for a difference between `recorded` and `replayed`.

        `decision_number` defaults to the current decision.
        """
        decision_number = self._link.decision_count if decision_number is None else decision_number
        return ReplayDiverged(Divergence(self.episode_number, decision_number, recorded, replayed))

    def replay_episodes(self, reference: ReplayConnection | None) -> None:
        """Replay all episodes, in lockstep with `reference` if given, and close the connection.

        Raise ReplayDiverged at the first difference.
        """
        self.reference = reference
        reference_decisions = reference.iter_decisions(is_lockstep=True) if reference else iter(())
        with closing(self.iter_decisions(is_lockstep=reference is not None)) as decisions:
            while True:
                try:
                    next(reference_decisions, None)
                except ReplayDiverged:  # Python changed the agent in a way that was not recorded.
                    self.reference = None
                if not next(decisions, False):
                    return
                self.compare_selections()

    def iter_decisions(self, *, is_lockstep: bool) -> Generator[bool]:
        """Replay all episodes. Yield after each run, which is one decision if `is_lockstep`."""
        self.is_lockstep = is_lockstep
        unsubscribe_listener = self.agent.listen(self.check_decision)
        try:
            for episode in self.recording.episodes:
                self.episode_number += 1
                self.prepare_episode(episode)
                yield from self.replay_episode(episode["length"], episode["ending"])
        finally:
            unsubscribe_listener()
            self.close()

    def compare_selections(self) -> None:
        """Raise ReplayDiverged if this agent and the reference selected different operators."""
        selection, self.selection = self.selection, None
        if not (selection and self.reference and self.reference.selection):
            return
        (operator, actual), (recorded_operator, expected) = selection, self.reference.selection
        comparison = ChoiceComparison(self.reference.agent.runtime.kernel, self._kernel)
        if difference := comparison.find_difference(recorded_operator, operator):
            texts = [format_decision(expected), format_decision(actual)]
            if is_same_decision(expected, actual):
                texts = [
                    f"{text}, with {part}" for text, part in zip(texts, difference, strict=True)
                ]
            self.matched_count -= 1
            raise self.make_divergence_error(texts[0], texts[1])

    def prepare_episode(self, episode: dict[str, Any]) -> None:
        """Apply the reset and generator state of `episode`, and queue its decisions and steps."""
        if episode["resets"]:
            self.agent.reset()
        if episode["generator"]:
            try:
                self.agent.runtime.random_generator.setstate((3, tuple(episode["generator"]), None))
            except ValueError, TypeError, OverflowError:
                raise RecordingError(CORRUPT_RECORDING_MESSAGE) from None
        self.expected_decisions = deque(episode["decisions"])
        self.replay_world.steps = deque(episode["steps"])
        self._link.first_decision = self._kernel.get_decision_count()
        self._link.has_decision_rate = episode.get("has_decision_rate", False)
        if episode["steps"]:
            self.start(keep_memory=True, seed=episode["seed"])
        else:  # The run was recorded without a world.
            self.close()

    def poll_ending(self) -> str | None:
        """Finalize the current episode if it is over, and return its ending, or None."""
        with suppress(ReplayedException):
            self._finalize_episode()
        if self.episode:
            return self.episode.ending
        reason = self.agent.runtime.get_stop_reason()
        return reason if reason in (Stop.HALTED, Stop.STUCK) else None

    def replay_episode(self, decision_count: int, expected_ending: str | None) -> Iterator[bool]:
        """Run `decision_count` decisions, and verify that the episode reaches `expected_ending`."""
        self.agent.settings["soar stop-phase"] = "apply"
        while self._link.decision_count < decision_count and not self.poll_ending():
            self.selection = None
            with suppress(ReplayedException):
                self.agent.run(
                    1 if self.is_lockstep else decision_count - self._link.decision_count
                )
            yield True
        if expected_ending and not self.poll_ending():
            with suppress(ReplayedException):
                self._link.run_until_phase(DECIDE_PHASE)
            if expected_ending == Ending.TRUNCATED:
                self.replay_world.truncate()
        actual_ending = self.poll_ending()
        actual_text = f"the episode has ended ({actual_ending})" if actual_ending else "no decision"
        if self.expected_decisions:
            raise self.make_divergence_error(
                format_decision(self.expected_decisions[0]),
                actual_text,
                self.expected_decisions[0][0],
            )
        if expected_ending and actual_ending != expected_ending:
            raise self.make_divergence_error(
                f"the episode ends ({expected_ending})",
                actual_text if actual_ending else "the episode continues",
            )

    def check_decision(self, event: Selected | Impasse) -> None:
        """Raise ReplayDiverged unless `event` matches the next recorded decision."""
        actual = encode_decision(self._kernel, event, self._link.first_decision)
        if not self.expected_decisions or self.expected_decisions[0][0] > actual[0]:
            raise self.make_divergence_error("no decision", format_decision(actual))
        expected = self.expected_decisions.popleft()
        if expected[0] < actual[0]:
            raise self.make_divergence_error(format_decision(expected), "no decision", expected[0])
        operator = event.operator if isinstance(event, Selected) else None
        if isinstance(operator, Identifier):
            self.selection = operator, actual
        # `compare_selections` can tell an added value from a changed one.
        is_deferred = self.selection and self.reference and self.reference.selection
        if expected[:3] != actual[:3] or not (is_deferred or is_same_decision(expected, actual)):
            raise self.make_divergence_error(format_decision(expected), format_decision(actual))
        self.matched_count += 1

    def _handle_output_phase(self) -> None:
        """Compare the new commands with the recorded step, and write the recorded responses."""
        steps = self.replay_world.steps
        commands = self._link.take_commands()
        actual_texts = [format_command(name, arguments) for _, name, arguments, *_ in commands]
        self._needs_perception = bool(steps) and steps[0]["at"] == self._link.decision_count
        recorded_commands = steps[0]["commands"] if self._needs_perception else []
        expected_texts = [text for text, _ in recorded_commands]
        if actual_texts != expected_texts:
            raise self.make_divergence_error(
                format_commands(expected_texts), format_commands(actual_texts)
            )
        if commands and self.is_lockstep:
            arguments = [flatten_argument(command[2]) for command in commands]
            self.compare_commands(list(zip(actual_texts, arguments, strict=True)))
        for (_, *fields), (_, response) in zip(commands, recorded_commands, strict=True):
            command = PendingCommand._make([*fields, None])
            self.write_recorded_response(command, response)
            if response == PENDING_RESPONSE:
                self._link.set_pending_commands([*self._link.pending_commands, command])

    def _receive_results(self) -> None:
        """Write the results that pending commands had at this decision, without waiting."""
        commands = self._link.pending_commands
        results = self.replay_world.steps[0].get("results", ()) if self._needs_perception else ()
        for index, response in results:
            if not 0 <= index < len(commands):
                raise RecordingError(CORRUPT_RECORDING_MESSAGE)
            self.write_recorded_response(commands[index], response)
        self._link.remove_pending_commands([index for index, _ in results])

    def write_recorded_response(self, command: PendingCommand, response: Any) -> None:
        """Write the encoded `response` on `command`, if that is an object."""
        try:
            if command.letter:
                self._kernel.set_command_status(
                    command.letter, command.number, decode_perception(response)
                )
        except ActionError:
            raise RecordingError(CORRUPT_RECORDING_MESSAGE) from None

    def compare_commands(self, commands: list[Any]) -> None:
        """Compare the flattened `commands` with the reference's or, without one, queue them."""
        if not self.reference:
            self.flattened_commands.append(commands)
        elif queue := self.reference.flattened_commands:
            if (expected := queue.popleft()) != commands:
                raise self.make_divergence_error(
                    format_deep_commands(expected, commands),
                    format_deep_commands(commands, expected),
                )

    def replay_call(self, name: str, *arguments: Any) -> Any:
        """Return the next recorded result of function `name` with `arguments`, or raise it."""
        key = format_call_key(name, arguments)
        if not self.recorded_results.get(key):
            raise self.make_divergence_error("no such call", f"a rule calls {key}")
        match self.recorded_results[key].popleft():
            case {"error": message}:
                raise ActionError(message)
            case {"exception": message}:
                raise ReplayedException(message)
            case result:
                try:
                    return decode_call_result(result, self._kernel.get_epoch())
                except ValueError:
                    raise RecordingError(CORRUPT_RECORDING_MESSAGE) from None

    def replay_command(self, *words: Any) -> Any:
        """Implement `(cmd ...)`: execute `words` if the command is permitted in a replay.

        Return the recorded result if there is one, otherwise the command's output.
        """
        output = execute_restricted_command(self.agent, words)
        if self.recorded_results.get(format_call_key("cmd", words)):
            return self.replay_call("cmd", *words)
        return output
