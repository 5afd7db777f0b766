"""The world and functions of a session. They outlive a rewind, which replaces only the agent."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cogarch.agent import Agent
from cogarch.commands.resolution import resolve_command
from cogarch.errors import CogarchError
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Identifier
from cogarch.language.script import Command
from cogarch.session.call_log import Call, CallKind, CallLog, KeptCall
from cogarch.world.base import World
from cogarch.world.commands import WorldCommand
from cogarch.world.connection import Connection
from cogarch.world.pending_commands import CommandFuture
from cogarch.world.rule_files import (
    execute_restricted_command,
    is_allowed_memory_command,
    parse_command_words,
)
from cogarch.world.trace_encoding import flatten_argument, format_call_key, format_command

# Prefixes of the commands that can write a file, directly or through another command.
FILE_COMMANDS = ("save", "load", "output log", "output command", "debug", "smem", "epmem")


class Environment:
    """Connects `agent`, and later its copies, to `world` and to the agent's functions.

    `kept_calls` is shared by all of these agents.
    """

    def __init__(
        self, agent: Agent, world: World | None, kept_calls: list[KeptCall], seed: int
    ) -> None:
        self.world, self.kept_calls, self.seed = world, kept_calls, seed
        self.first_agent = agent
        registered_functions = agent.runtime.library.registered_functions
        session_functions = dict(registered_functions)
        if world is not None:
            world.register_functions(agent)
        self.world_function_names = {
            name for name, _ in registered_functions.items() - session_functions.items()
        }
        self.initial_agent = agent.fork()

    def connect_agent(self, agent: Agent) -> tuple[CallLog, Connection | None]:
        """Route the external calls of `agent` through a new log. Return it and the connection."""
        log = CallLog(self.kept_calls, self.world)
        library, kernel = agent.runtime.library, agent.runtime.kernel
        for name, function in list(library.registered_functions.items()):
            is_world_function = name in self.world_function_names
            kind = CallKind.WORLD_FUNCTION if is_world_function else CallKind.FUNCTION
            library.register_function(
                name, partial(call_logged_function, log, kernel, kind, name, function)
            )
        wait = library.built_in_functions["wait"]
        kernel.define_function(
            "wait",
            partial(call_logged_function, log, kernel, CallKind.BUILT_IN, "wait", wait),
            True,
        )
        kernel.define_function("cmd", partial(call_logged_command, log, agent), False)
        if self.world is None:
            return log, None
        return log, LoggedConnection(agent, self.world, self.seed, log)

    def redirect_first_agent(self, agent: Agent) -> None:
        """Make the agent that `register_functions` received, and may have kept, alias `agent`."""
        self.first_agent.__dict__ = agent.__dict__


class LoggedConnection(Connection):
    """A connection whose calls to `world` pass through `log`."""

    def __init__(self, agent: Agent, world: World, seed: int, log: CallLog) -> None:
        super().__init__(agent, world, seed=seed)
        self._log, self._call_world = log, self._link.call_world
        self._link.call_world = self._call_logged_method

    def _claim_world(self) -> None:
        """Share the world: `log` lets only the agent that follows every kept call reach it."""

    def _call_logged_method(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return the kept or new result of the world method or command `function`."""
        if isinstance(command := getattr(function, "__self__", None), WorldCommand):
            text = f"command {format_command(command.name, *arguments)}"
            call = Call(CallKind.WORLD, text, hash(flatten_argument(*arguments)))
        elif function == self.world.reset:
            call = Call(CallKind.RESET, f"reset({arguments[0]})")
        elif isinstance(command, CommandFuture):
            call = Call(CallKind.RESULT, "the result of a pending command")
        elif function == self._poll_commands:
            # Not a world call, so that a branch gets each result at the same decision again.
            call = Call(CallKind.FUNCTION, "a check of the pending commands")
        else:
            call = Call(CallKind.WORLD, f"{getattr(function, '__name__', 'a method')}()")
        return self._log.call_function(call, partial(self._call_world, function, *arguments))


def call_logged_function(
    log: CallLog,
    kernel: Kernel,
    kind: CallKind,
    name: str,
    function: Callable[..., Any],
    *arguments: Any,
) -> Any:
    """Return the result in `log` of the function `name` with `arguments`, or call `function`."""
    call = Call(kind, format_call_key(name, arguments), hash_objects(kernel, arguments))
    return log.call_function(call, partial(function, *arguments))


def call_logged_command(log: CallLog, agent: Agent, *words: Any) -> Any:
    """Implement `(cmd ...)` for `agent`. A kept command of `words` writes no file again."""
    execute = partial(agent.runtime.library.built_in_functions["cmd"], *words)
    if not may_write_file(agent, words):
        return execute()
    call = Call(CallKind.BUILT_IN, format_call_key("cmd", words))
    return log.call_function(call, execute, partial(execute_restricted_command, agent, words))


def may_write_file(agent: Agent, words: tuple[Any, ...]) -> bool:
    """Return whether `(cmd ...)` with `words` can write a file."""
    try:
        commands = [
            resolve_command(agent.interpreter.context, statement.words)
            for statement in parse_command_words(words).statements
            if isinstance(statement, Command)
        ]
    except CogarchError:  # The command may use an alias that it defines itself.
        return True
    return any(
        name.startswith(FILE_COMMANDS) and not is_allowed_memory_command(name, arguments)
        for name, arguments in commands
    )


def hash_objects(kernel: Kernel, arguments: tuple[Any, ...]) -> int | None:
    """Return a hash of the WMEs reachable from `arguments`, or None if they are all constants."""
    identifiers = [value for value in arguments if isinstance(value, Identifier)]
    if not identifiers:
        return None
    visited, wmes = set(identifiers), []
    for identifier in identifiers:
        is_reachable = kernel.find_identifier(identifier.letter, identifier.number)
        for element in kernel.find_wmes(identifier) if is_reachable else ():
            wmes.append((identifier, element.attribute, element.value))
            if isinstance(element.value, Identifier) and element.value not in visited:
                visited.add(element.value)
                identifiers.append(element.value)
    # `repr` distinguishes 1 from 1.0, and -1 from -2, which have equal hashes.
    return hash(repr((arguments, wmes)))
