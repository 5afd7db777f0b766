"""Keeps the results of an agent's calls to its world and functions, so that no rewind repeats one.

A `CallLog` is a list of calls and a cursor. A call that is in the list after the cursor returns its
kept result. A new call executes only if no call to user code remains after the cursor, because the
world and the functions are in the state that follows the last kept call.
"""

import marshal
from collections.abc import Callable, Hashable
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

from cogarch.errors import ActionError
from cogarch.world.base import Ending, World
from cogarch.world.pending_commands import CommandFuture, cancel_futures
from cogarch.world.trace_encoding import decode_perception, encode_perception

type WorldStatus = tuple[float | None, Ending | None, str]


class CallKind(Enum):
    """The type of the callee."""

    RESET = auto()  # `World.reset`, which does not depend on the calls before it.
    WORLD = auto()  # A command, or another method of the world.
    RESULT = auto()  # The result of a pending command.
    WORLD_FUNCTION = auto()  # A function that the world registered.
    FUNCTION = auto()
    BUILT_IN = auto()  # A built-in function with an effect outside the agent.


WORLD_METHOD_KINDS = CallKind.RESET, CallKind.WORLD, CallKind.RESULT
WORLD_KINDS = *WORLD_METHOD_KINDS, CallKind.WORLD_FUNCTION


class Call(NamedTuple):
    """The identity of a call. `contents` identifies what `text` omits from the arguments."""

    kind: CallKind
    text: str
    contents: Hashable = None


class KeptCall(NamedTuple):
    """A call with its result or its exception, and the world's reward and ending after it."""

    call: Call
    result: Any  # From `freeze_result`.
    error: BaseException | None
    world_status: WorldStatus | None


class CallDiverged(BaseException):
    """Aborts a run at a call with no kept result. A BaseException, to bypass error handlers."""


class KeptInterrupt(KeyboardInterrupt):
    """Replaces the Ctrl-C that interrupted a kept call."""


class CallLog:
    """One agent's cursor in `entries`, which are the calls to `world` and to functions."""

    def __init__(self, entries: list[KeptCall], world: World | None) -> None:
        self.entries, self.world = entries, world
        self.cursor = 0
        self.is_replaying = False  # If true, every call must have a kept result.
        self.repeats_world_calls = False  # If true, a kept call to the world executes again.
        self.has_diverged = False
        self.has_used_kept_result = False  # Since the last call that executed.
        # Called at the first call without a kept result, with that call and the next kept one.
        self.on_divergence: Callable[[Call, Call | None], object] = lambda *_: None
        self.on_resume: Callable[[], object] = lambda: None

    def call_function(
        self,
        call: Call,
        execute: Callable[[], Any],
        execute_kept: Callable[[], object] | None = None,
    ) -> Any:
        """Return the kept result of `call`, or else return and keep the result of `execute()`.

        `execute_kept` applies the effects of a kept call on the agent itself.
        """
        if self.has_diverged:
            raise CallDiverged
        if kept_call := self.take_kept_call(call):
            if self.repeats_world_calls and call.kind in WORLD_KINDS:
                return self.repeat_call(kept_call, execute)
            if execute_kept:
                execute_kept()
            return self.apply_kept_call(kept_call)
        if call.kind is CallKind.RESET and not self.is_replaying:
            self.discard_pending_calls()
        next_call = None if call.kind is CallKind.BUILT_IN else self.find_pending_call()
        if next_call or self.is_replaying:
            self.has_diverged = True
            self.on_divergence(call, next_call)
            raise CallDiverged
        return self.execute_and_keep(call, execute)

    def take_kept_call(self, call: Call) -> KeptCall | None:
        """Advance the cursor past the entry for `call` and return it, or return None.

        Between two world methods, an edited agent may omit or reorder its function calls.
        """
        entries = self.entries
        for index in range(self.cursor, len(entries)):
            kept_call = entries[index]
            if kept_call.call == call:
                if call.kind in WORLD_METHOD_KINDS:
                    del entries[self.cursor : index]
                elif index > self.cursor:
                    entries.insert(self.cursor, entries.pop(index))
                self.cursor += 1
                return kept_call
            if self.is_replaying or kept_call.call.kind in WORLD_METHOD_KINDS:
                break
        return None

    def repeat_call(self, kept_call: KeptCall, execute: Callable[[], Any]) -> Any:
        """Return `execute()`, which repeats `kept_call`, the entry before the cursor."""
        try:
            result = execute()
        finally:
            # The kept check of the pending commands has already restored a coroutine's reward.
            if kept_call.call.kind is CallKind.RESULT:
                self.set_world_status(kept_call.world_status)
        if type(result) is CommandFuture:  # Later rewinds must poll the new future.
            self.entries[self.cursor - 1] = kept_call._replace(result=(result,))
        return result

    def apply_kept_call(self, kept_call: KeptCall) -> Any:
        """Restore the world's status after `kept_call`, and return its result or raise."""
        self.set_world_status(kept_call.world_status)
        if not self.is_replaying and kept_call.call.kind is not CallKind.BUILT_IN:
            self.has_used_kept_result = True
        if error := kept_call.error:
            vars(error).pop("__notes__", None)  # The caller adds its note again.
            raise KeptInterrupt if isinstance(error, KeyboardInterrupt) else error
        return thaw_result(kept_call.result)

    def execute_and_keep(self, call: Call, execute: Callable[[], Any]) -> Any:
        """Return `execute()`, and insert its result or exception at the cursor as `call`."""
        if self.has_used_kept_result and call.kind is not CallKind.BUILT_IN:
            self.has_used_kept_result = False
            self.on_resume()
        result = error = None
        try:
            result = execute()
            return result
        except BaseException as exception:
            error = exception
            raise
        finally:
            kept_call = KeptCall(call, freeze_result(result), error, self.get_world_status())
            self.entries.insert(self.cursor, kept_call)
            self.cursor += 1

    def find_pending_call(self, kinds: tuple[CallKind, ...] | None = None) -> Call | None:
        """Return the first call after the cursor with one of `kinds`, by default to user code."""
        kinds = kinds or (*WORLD_KINDS, CallKind.FUNCTION)
        calls = (self.entries[index].call for index in range(self.cursor, len(self.entries)))
        return next((call for call in calls if call.kind in kinds), None)

    def discard_pending_calls(self) -> None:
        """Remove the entries after the cursor, and cancel their commands."""
        cancel_futures(self.list_futures(self.cursor))
        del self.entries[self.cursor :]

    def list_futures(self, start: int = 0) -> list[CommandFuture]:
        """Return the futures of the asynchronous commands in the entries from index `start`."""
        results = (entry.result[0] for entry in self.entries[start:])
        return [result for result in results if type(result) is CommandFuture]

    def get_world_status(self) -> WorldStatus | None:
        world = self.world
        if world is None:
            return None
        return world.pending_reward, world.episode_ending, world.episode_outcome

    def set_world_status(self, status: WorldStatus | None) -> None:
        world = self.world
        if world is not None and status:
            world.pending_reward, world.episode_ending, world.episode_outcome = status


def freeze_result(result: Any) -> Any:
    """Return `result` in the encoding of recordings, as bytes, since its owner may mutate it.

    An identifier, or a value that the agent will reject, is returned unchanged in a 1-tuple.
    """
    with suppress(ActionError, RecursionError, ValueError):
        return marshal.dumps(encode_perception(result))
    return (result,)


def thaw_result(frozen_result: Any) -> Any:
    """Invert `freeze_result` for `frozen_result`."""
    if type(frozen_result) is tuple:
        return frozen_result[0]
    return decode_perception(marshal.loads(frozen_result))
