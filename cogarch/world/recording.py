"""Records a run: the agent's initial state, all its external inputs, and its decisions."""

import base64
import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from cogarch.agent import Agent, FilePath
from cogarch.common.files import expand_user_path, write_file
from cogarch.errors import ActionError
from cogarch.kernel.base.events import Impasse, Selected, ValueUpdated
from cogarch.kernel.base.input_values import normalize_constant
from cogarch.runtime.runtime import Stop
from cogarch.saving.file_format import serialize_snapshot
from cogarch.saving.portable_paths import decode_path, encode_path, remove_directories
from cogarch.saving.snapshot import take_snapshot
from cogarch.world.base import World
from cogarch.world.connection import Connection, Episode
from cogarch.world.recording_file import FORMAT, VERSION, RecordingError, read_recording_fields
from cogarch.world.rule_files import list_rule_files, load_program
from cogarch.world.shapes import Shape
from cogarch.world.trace_encoding import (
    encode_call_result,
    encode_decision,
    encode_perception,
    format_call_key,
    format_command,
)

__all__ = ["Recorder", "Recording", "RecordingError"]


@dataclass(repr=False)
class Recording:
    """The data of a recorded run. The field names are keys in the recording format."""

    title: str
    agent: str  # The initial saved agent, in Base64.
    files: list[str]  # Paths of the rule files.
    rules: dict[str, str]  # The digest of each rule in `files`, by rule name.
    settings: dict[str, Any]  # The settings that result from loading `files`.
    functions: list[str]  # Names of the registered Python functions.
    # The results of each distinct call, in call order.
    calls: dict[str, list[Any]] = field(default_factory=dict)
    # Deduplicated. Steps refer to perceptions by index.
    perceptions: list[Any] = field(default_factory=list)
    # Deduplicated. Steps refer to shapes by index.
    shapes: list[Shape] = field(default_factory=list)
    episodes: list[dict[str, Any]] = field(default_factory=list)

    def __repr__(self) -> str:
        decisions = sum(episode["length"] for episode in self.episodes)
        return f"<Recording {self.title!r} of {len(self.episodes)} episodes, {decisions} decisions>"

    def to_json(self, directory: FilePath = ".") -> str:
        """Return the JSON text for a file in `directory`, with rule file paths relative to it."""
        files = [encode_path(file, Path(directory)) for file in self.files]
        data = {
            "format": FORMAT,
            "version": VERSION,
            "title": self.title,
            "agent": self.agent,
            "files": files,
            "rules": self.rules,
            "settings": self.settings,
            "functions": self.functions,
            "calls": self.calls,
            "perceptions": self.perceptions,
            "shapes": self.shapes,
            "episodes": self.episodes,
        }
        return json.dumps(data, separators=(",", ":")) + "\n"

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the recording to `path`. Replacing an existing file requires `overwrite`."""
        write_file(path, self.to_json(expand_user_path(path).parent), overwrite)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read and validate the recording at `path`, and resolve its rule file paths."""
        path = expand_user_path(path)
        data = read_recording_fields(path)
        recording = cls(
            title=data["title"],
            agent=data["agent"],
            files=data["files"],
            rules=data["rules"],
            settings=data["settings"],
            functions=data["functions"],
            calls=data["calls"],
            perceptions=data["perceptions"],
            shapes=data["shapes"],
            episodes=data["episodes"],
        )
        recording.files = [
            locate_rule_file(name, path.parent) for name in dict.fromkeys(recording.files)
        ]
        return recording


def locate_rule_file(name: str, directory: Path) -> str:
    """Return the absolute path of the rule file `name` of a recording in `directory`."""
    file = decode_path(name, directory)
    return os.path.abspath(file if os.path.isfile(file) else directory.resolve() / file)


class Recorder:
    """Records `subject` until `close`: an agent immediately, a connection from its next episode.

    `overlay` is called at each step and returns additional shapes. `files` are the rule files that
    a replay checks for changes, by default those that the agent loaded.
    """

    def __init__(
        self,
        subject: Agent | Connection,
        *,
        title: str = "",
        overlay: Callable[[], Iterable[Shape]] = tuple,
        files: Iterable[str] | None = None,
    ) -> None:
        self._connection = subject if isinstance(subject, Connection) else None
        self._agent = agent = subject.agent if isinstance(subject, Connection) else subject
        self._kernel, self._library = agent.runtime.kernel, agent.runtime.library
        encoded_agent = base64.b64encode(serialize_snapshot(take_snapshot(agent.runtime))).decode()
        if not self._connection and len(agent.states) > 1:
            raise RecordingError("A recording cannot begin in a substate. Reset the agent first.")
        self._overlay = overlay
        self._call_recorders: dict[str, CallRecorder] = {}
        self._original_cmd = self._library.built_in_functions["cmd"]
        files = list_rule_files(agent) if files is None else list(files)
        program = load_program(files, self._library.registered_functions)
        self._recording = Recording(
            title, encoded_agent, files, program.compute_rule_digests(), program.settings, []
        )
        self._intern_shape = InternTable(self._recording.shapes, normalize_shape)
        self._intern_perception = InternTable(self._recording.perceptions)
        self._episode: Episode | None = None
        self._epoch = self._kernel.get_epoch()
        self._generator_state = agent.runtime.random_generator.getstate()
        self._first_decision = 0
        # RL values not yet passed to `draw_knowledge`.
        self._updated_values: dict[str, float] = {}
        self._unsubscribe_functions = [agent.listen(self._record_decision)]
        self._wrap_functions()
        cmd_recorder = CallRecorder("cmd", self._original_cmd, self._recording.calls)
        self._kernel.define_function("cmd", cmd_recorder, True)
        if self._connection:
            self._connection.on_step.append(self._record_step)
            self._connection.on_end.append(self._record_episode_end)
            world_class = type(self._connection.world)
            self._draws_values = world_class.draw_knowledge is not World.draw_knowledge
            if self._draws_values:
                self._unsubscribe_functions.append(
                    agent.listen(self._record_value_update, ValueUpdated)
                )
        else:
            self._append_episode(0, self._kernel.get_decision_count())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def recording(self) -> Recording:
        """The recording, including the episode in progress."""
        if self._unsubscribe_functions:
            self._update_episode()
        return self._recording

    def close(self) -> None:
        """Stop recording, remove the listeners and restore the original functions. Idempotent."""
        if not self._unsubscribe_functions:
            return
        with self._agent.runtime.lock:
            self._agent.runtime.require_not_running("end a recording")
            self._update_episode()
            while self._unsubscribe_functions:
                self._unsubscribe_functions.pop()()
            for name, call_recorder in self._call_recorders.items():
                if self._library.registered_functions[name] is call_recorder:
                    self._library.register_function(name, call_recorder.function)
            self._kernel.define_function("cmd", self._original_cmd, True)
        if self._connection:
            self._connection.on_step.remove(self._record_step)
            self._connection.on_end.remove(self._record_episode_end)

    def _wrap_functions(self) -> None:
        """Wrap each registered function in a CallRecorder, unless it is already wrapped."""
        if self._library.registered_functions != self._call_recorders:
            for name, function in list(self._library.registered_functions.items()):
                if function is not self._call_recorders.get(name):
                    self._call_recorders[name] = CallRecorder(name, function, self._recording.calls)
                    self._library.register_function(name, self._call_recorders[name])
            self._recording.functions = list(self._call_recorders)

    def _append_episode(self, seed: int, first_decision: int) -> None:
        """Append an empty episode with `seed`, numbering its decisions from `first_decision`."""
        generator_state = self._agent.runtime.random_generator.getstate()
        was_reseeded = self._connection and generator_state != self._generator_state
        self._recording.episodes.append(
            {
                "seed": int(seed),
                "resets": self._epoch != self._kernel.get_epoch(),
                "generator": list(generator_state[1]) if was_reseeded else None,
                "length": 0,
                "ending": None,
                "outcome": "",
                "scenery": [],
                "steps": [],
                "decisions": [],
            }
        )
        if self._connection and self._connection.decision_rate:
            self._recording.episodes[-1]["has_decision_rate"] = True
        self._epoch, self._first_decision = self._kernel.get_epoch(), first_decision

    def _update_episode(self) -> None:
        """Update the length, ending and outcome of the last recorded episode."""
        if not self._recording.episodes:
            return
        entry, episode = self._recording.episodes[-1], self._episode
        if episode:
            entry["length"], entry["outcome"] = episode.decisions, episode.outcome
            entry["ending"] = episode.ending and episode.ending.value
        elif self._epoch == self._kernel.get_epoch():
            entry["length"] = self._kernel.get_decision_count() - self._first_decision
            reason = self._agent.runtime.get_stop_reason()
            entry["ending"] = reason.value if reason in (Stop.HALTED, Stop.STUCK) else None
        if not entry["ending"] and entry["decisions"]:
            entry["length"] = max(entry["length"], entry["decisions"][-1][0])

    def _record_decision(self, event: Selected | Impasse) -> None:
        """Append the decision `event`. Without a connection, an agent reset starts an episode."""
        if not self._recording.episodes:
            raise RecordingError("A recording begins with an episode. Start one, and then run.")
        if not self._connection and self._epoch != self._kernel.get_epoch():
            self._update_episode()
            self._append_episode(0, 0)
        self._wrap_functions()
        decision = encode_decision(self._kernel, event, self._first_decision)
        self._recording.episodes[-1]["decisions"].append(decision)

    def _record_value_update(self, event: ValueUpdated) -> None:
        self._updated_values[event.rule] = event.after

    def _record_step(self) -> None:
        """Append the connection's latest step with its shapes, starting a new episode if necessary.

        Steps of an episode that began before the recording are ignored.
        """
        connection, recording = self._connection, self._recording
        assert connection and connection.episode
        world, step = connection.world, connection.step
        self._wrap_functions()
        if connection.episode is not self._episode:
            if connection.episode.steps:
                return
            self._update_episode()
            self._episode = connection.episode
            self._append_episode(connection.episode.seed, self._kernel.get_decision_count())
            recording.episodes[-1]["scenery"] = list(map(self._intern_shape, world.scenery()))
            if self._draws_values:
                self._updated_values = {
                    name: value for name, (value, _) in self._agent.values().items()
                }
        # A rule may have been excised since its update.
        has_rule = self._kernel.has_rule
        values = {name: value for name, value in self._updated_values.items() if has_rule(name)}
        self._updated_values = {}
        shapes = [*world.draw(), *world.draw_knowledge(self._agent, values), *self._overlay()]
        recording.episodes[-1]["steps"].append(
            {
                "at": self._kernel.get_decision_count() - self._first_decision,
                "commands": [
                    [format_command(name, arguments), encode_perception(response)]
                    for name, arguments, response in step.commands
                ],
                "perception": self._intern_perception(encode_perception(step.perception)),
                "reward": step.reward,
                "ending": world.episode_ending and world.episode_ending.value,
                "shapes": list(map(self._intern_shape, shapes)),
            }
        )
        if step.results:
            recording.episodes[-1]["steps"][-1]["results"] = [
                [index, encode_perception(response)] for index, response in step.results
            ]

    def _record_episode_end(self) -> None:
        """Store the random generator's state, to detect reseeding before the next episode."""
        self._generator_state = self._agent.runtime.random_generator.getstate()


class InternTable:
    """Callable that appends each distinct value to `entries` once and returns its index.

    Values are compared by `repr`, and `convert_value` is applied before they are stored.
    """

    def __init__(
        self, entries: list[Any], convert_value: Callable[[Any], Any] = lambda value: value
    ) -> None:
        self.entries, self.convert_value = entries, convert_value
        self.indices: dict[str, int] = {}

    def __call__(self, value: Any) -> int:
        key = repr(value)
        if key not in self.indices:
            self.entries.append(self.convert_value(value))
            self.indices[key] = len(self.entries) - 1
        return self.indices[key]


def normalize_shape(shape: Any) -> Any:
    """Return a copy of `shape` that contains only JSON types, or raise RecordingError."""
    with suppress(ActionError, TypeError, ValueError):
        if isinstance(shape, dict):
            return json.loads(json.dumps(shape, default=normalize_constant))
    raise RecordingError(f"{shape!r:.60} is not a shape. See cogarch.world.shapes.")


@dataclass(eq=False)
class CallRecorder:
    """Wraps `function` and appends the result or exception of each call to `calls`."""

    name: str
    function: Callable[..., Any]
    calls: dict[str, list[Any]]

    def __call__(self, *arguments: Any) -> Any:
        results = self.calls.setdefault(format_call_key(self.name, arguments), [])
        try:
            result = self.function(*arguments)
            results.append(encode_call_result(result))
        except ActionError as error:
            results.append({"error": remove_directories(str(error))})
            raise
        except Exception as error:
            results.append({"exception": type(error).__name__})
            raise
        return result
