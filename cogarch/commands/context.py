"""The state that command handlers share, and the handler registry."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from cogarch.commands.tracer import Tracer
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CommandError, LoadError
from cogarch.explain.firing_log import FiringLog
from cogarch.kernel.base.events import Selected
from cogarch.kernel.base.values import Identifier, Value
from cogarch.language.lexer import unquote_word
from cogarch.language.parser import parse_constant
from cogarch.language.script import Command
from cogarch.runtime.runtime import Runtime
from cogarch.runtime.settings import Settings

INTERACTIVE_SOURCE = "<command>"  # File name in the source location of an interactive command.
IDENTIFIER = re.compile(r"([A-Za-z])([0-9]{1,18})")
CONTEXT_VARIABLE = re.compile(r"<(t|s*)([so])>")
PATH = re.compile(r"([A-Za-z][0-9]{1,18}|<(?:t|s*)[so]>)((?:\.[^.|\s]+)+)")

# A handler is a generator: it validates its arguments, yields once, and then executes. This lets
# the loader validate a whole file before it executes any command.
type CommandSteps = Iterator[None]
type Handler = Callable[[Context, list[str]], CommandSteps]
HANDLERS: dict[str, Handler] = {}


def register_command(name: str) -> Callable[[Handler], Handler]:
    """Return a decorator that registers a handler as command `name`.

    A two-word `name` is a subcommand. The handler's docstring is the command's help text.
    """

    def register_handler(handler: Handler) -> Handler:
        HANDLERS[name] = handler
        return handler

    return register_handler


class UntrustedAlias(tuple[str, ...]):
    """The expansion of an alias defined by a rule file or a rule. Untrusted at the prompt too."""


class Context:
    """Per-agent state of the command interpreter, passed to every handler."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.kernel = runtime.kernel
        self.print_line = runtime.printer.write_line
        self.settings = Settings(runtime)
        self.tracer = Tracer(runtime)
        # Per agent: the working directory of the process never changes.
        self.directory_stack: list[Path] = []
        self.aliases: dict[str, tuple[str, ...]] = {}
        self.is_trusted = True  # True if the command being validated is interactive.
        self.is_in_action = False  # True while a `(cmd ...)` action executes.
        # Callbacks that undo each long-term memory change. None outside a load transaction.
        self.undo_log: list[Callable[[], object]] | None = None
        self.errors: list[str] = []  # Errors from the runs that commands started.
        self.firing_log = FiringLog(runtime.kernel)
        self.describe_interruption: Callable[[], str] = lambda: "Interrupt received."
        # Help text of each REPL-only command.
        self.prompt_commands: dict[str, str] = {}
        self.explained_chunk: str | None = None

    def get_working_directory(self) -> Path:
        """Return the directory against which this agent resolves relative paths."""
        return self.directory_stack[-1] if self.directory_stack else Path()

    def is_trusted_command(self, command: Command) -> bool:
        """Return whether `command` is interactive: not from a file, rule or untrusted alias."""
        is_interactive = command.place.file == INTERACTIVE_SOURCE and not self.runtime.is_running
        return is_interactive and not self.is_untrusted_alias(command.words[0])

    def is_untrusted_alias(self, word: str) -> bool:
        return isinstance(self.aliases.get(word), UntrustedAlias)

    def resolve_rule_name(self, word: str) -> str:
        """Return `word` without enclosing bars. Raises CommandError if no rule has that name."""
        name = word if self.kernel.has_rule(word) else unquote_word(word)
        if not self.kernel.has_rule(name):
            rule_names = self.kernel.list_rule_names()
            raise CommandError(
                f"There is no rule {name:.200}.{format_suggestion(name, rule_names)}"
            )
        return name

    def resolve_value(self, word: str) -> Value:
        """Resolve `word`: an identifier (S1), a context variable (<o>), a path or a constant."""
        if path_match := PATH.fullmatch(word):
            return self.resolve_path(path_match[1], path_match[2].split(".")[1:])
        if name_match := IDENTIFIER.fullmatch(word):
            identifier = self.kernel.find_identifier(name_match[1].upper(), int(name_match[2]))
            if identifier is None:
                raise CommandError(f"There is no {word.upper()} in working memory.")
            return identifier
        if name_match := CONTEXT_VARIABLE.fullmatch(word):
            return self.resolve_context_variable(word, name_match[1], name_match[2] == "o")
        return self.resolve_constant(word)

    def resolve_constant(self, word: str) -> Value:
        """Parse `word` as a constant. Raises CommandError if it is not one."""
        try:
            return parse_constant(word)
        except LoadError:
            raise CommandError(f"{word} is not a symbol. Put text between |bars|.") from None

    def resolve_path(self, start: str, attributes: list[str]) -> Value:
        """Follow `attributes` from `start`. Raises CommandError unless each has one value."""
        value = self.resolve_value(start)
        for attribute in attributes:
            if not isinstance(value, Identifier):
                raise CommandError(f"{value} is a constant, so it has no ^{attribute}.")
            values = self.kernel.find_values(value, self.resolve_constant(attribute))
            if len(values) > 1:
                value_list = ", ".join(map(str, values[:10]))
                raise CommandError(
                    f"{value} has several ^{attribute}. Specify one of {value_list}."
                )
            if not values:
                attribute_names = {
                    str(element.attribute) for element in self.kernel.find_wmes(value)
                }
                suggestion = format_suggestion(attribute, attribute_names - {attribute})
                raise CommandError(f"{value} has no ^{attribute}.{suggestion}")
            value = values[0]
        return value

    def resolve_context_variable(self, word: str, level_prefix: str, is_operator: bool) -> Value:
        """Return the state, or the operator if `is_operator`, that context variable `word` denotes.

        `level_prefix` is "t" for the top state, or one "s" for each level above the bottom state.
        """
        states = self.kernel.list_states()
        level = 1 if level_prefix == "t" else len(states) - len(level_prefix)
        if level > 0 and not is_operator:
            return states[level - 1]
        for decision in self.kernel.get_goal_stack():
            if isinstance(decision, Selected) and decision.level == level:
                return decision.operator
        raise CommandError(f"Context variable {word} is unbound in the current goal stack.")

    def resolve_identifier(self, word: str) -> Identifier:
        """Resolve `word` to an identifier. Raises CommandError if it denotes a constant."""
        value = self.resolve_value(word)
        if not isinstance(value, Identifier):
            raise CommandError(f"Expected an identifier such as S1, not {word}.")
        return value

    def resolve_identifiers(self, names: list[str]) -> dict[str, Value]:
        """Map each of `names` to the identifier that it denotes."""
        return {name: self.resolve_identifier(name) for name in names}
