"""Reads and validates a recording file, which may be corrupt or untrusted."""

import base64
import json
import os
from pathlib import Path
from typing import Any, NotRequired, TypedDict

lazy import msgspec

from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.errors import CogarchError
from cogarch.world.base import Ending
from cogarch.world.trace_encoding import decode_perception

FORMAT, VERSION = "cogarch recording", 3
MAX_FILE_SIZE = 1_000_000_000
# Idle decisions have no entry in the file, so a small file could specify an unbounded replay.
MAX_IDLE_DECISIONS = 10_000_000


class StepSchema(TypedDict):
    """The JSON object of one world step."""

    at: int  # The number of the decision that precedes the step.
    # Command text and response. The response is None for a plain `^status complete`.
    commands: list[tuple[str, dict[str, Any] | None]]
    # For each pending command that ended: its index among those pending, and its response.
    results: NotRequired[list[tuple[int, dict[str, Any] | None]]]
    perception: int  # An index into the file's `perceptions`.
    reward: float | int | None
    ending: Ending | None
    shapes: list[int]  # Indices into the file's `shapes`.


class EpisodeSchema(TypedDict):
    """The JSON object of one episode."""

    seed: int
    resets: bool  # Whether the agent was reset before the episode.
    generator: list[Any] | None  # The state of the agent's random generator, if it was reseeded.
    has_decision_rate: NotRequired[bool]  # If true, the agent waited instead of getting stuck.
    length: int  # The decision count.
    ending: str | None
    outcome: str
    scenery: list[int]  # Indices into the file's `shapes`.
    steps: list[StepSchema]
    decisions: list[tuple[int, int, str, str, dict[str, str]]]  # See `trace_encoding.Decision`.


class FileSchema(TypedDict):
    """The JSON object of a recording file. `Recording` describes the fields."""

    version: int
    title: str
    agent: str
    files: list[str]
    rules: dict[str, Any]
    settings: dict[str, Any]
    functions: list[str]
    calls: dict[str, list[str | int | float | list[Any] | dict[str, Any] | None]]
    perceptions: list[dict[str, Any]]
    shapes: list[dict[str, Any]]
    episodes: list[EpisodeSchema]


class RecordingError(CogarchError):
    """A run cannot be recorded, or a recording is invalid."""


@pause_garbage_collection()
def read_recording_fields(path: Path) -> Any:
    """Read and validate the recording at `path`, and return its JSON object."""
    data = read_json(path)
    try:
        # The converted copy is only validated: it has tuples where a `Recording` has lists.
        validate_contents(msgspec.convert(data, FileSchema))
    except (msgspec.ValidationError, ValueError, TypeError, LookupError) as error:
        raise RecordingError(f"{path} is damaged ({error!s:.200}). Record it again.") from None
    idle_counts = (
        episode["length"] - len(episode["decisions"]) - len(episode["steps"])
        for episode in data["episodes"]
    )
    if sum(max(count, 0) for count in idle_counts) > MAX_IDLE_DECISIONS:
        raise RecordingError(
            f"{path} has more than {MAX_IDLE_DECISIONS:,} idle decisions, the limit."
        )
    return data


def read_json(path: Path) -> Any:
    """Parse the JSON at `path`. Raise RecordingError if its size, format or version is invalid."""
    cause = ""
    try:
        with path.open("rb") as file:
            # The size is 0 for a pipe, whose length is unbounded.
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > MAX_FILE_SIZE else file.read(size or MAX_FILE_SIZE + 1)
        if max(size, len(content)) > MAX_FILE_SIZE:
            raise RecordingError(f"{path} is larger than {MAX_FILE_SIZE:,} bytes, the limit.")
        data = json.loads(content)
    except OSError as error:
        raise RecordingError(f"{path} cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        data, cause = None, f" (invalid JSON at line {error.lineno}, column {error.colno})"
    except ValueError, RecursionError:
        data = None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise RecordingError(
            f"{path} is not a recording, or is truncated{cause}."
            " Create one with `cogarch run --record FILE`."
        )
    if type(data.get("version")) is int and data["version"] > VERSION:
        raise RecordingError(
            f"{path} has format {data['version']!r:.20}, and this cogarch reads up to {VERSION}."
            " Upgrade cogarch."
        )
    return data


def validate_contents(data: FileSchema) -> None:
    """Validate the encodings, nesting depths and indices in the recording `data`."""
    if data["version"] < 1:
        raise ValueError(f"version must be positive, not {data['version']}")
    base64.b64decode(data["agent"], validate=True)
    # Decoding enforces the nesting limit.
    decode_perception(data["perceptions"])
    for results in data["calls"].values():
        decode_perception(results)
    decode_perception([data["shapes"], data["rules"], data["settings"]])
    for episode in data["episodes"]:
        validate_indices("shape", episode["scenery"], len(data["shapes"]))
        for step in episode["steps"]:
            decode_perception([response for _, response in step["commands"]])
            decode_perception([response for _, response in step.get("results", ())])
            validate_indices("perception", [step["perception"]], len(data["perceptions"]))
            validate_indices("shape", step["shapes"], len(data["shapes"]))


def validate_indices(item_name: str, indices: list[int], item_count: int) -> None:
    """Raise ValueError, naming `item_name`, unless all `indices` are in `range(item_count)`."""
    for index in indices:
        if not 0 <= index < item_count:
            raise ValueError(f"{item_name} index {index} is not in range({item_count})")
