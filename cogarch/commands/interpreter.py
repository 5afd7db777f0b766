"""Executes scripts atomically: a script that fails is rolled back."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from os import PathLike, fspath
from pathlib import Path

from cogarch.commands.context import HANDLERS, INTERACTIVE_SOURCE, Context
from cogarch.commands.resolution import resolve_command
from cogarch.commands.script_loader import (
    COMMANDS_WITH_RULE_ARGUMENTS,
    LoadItem,
    PreparedCommand,
    ScriptLoader,
)
from cogarch.common.interrupts import call_all
from cogarch.errors import ActionError, CogarchError, CommandError, LoadError
from cogarch.functions.text import concatenate_values
from cogarch.kernel.base.values import Value
from cogarch.language.command_lexer import split_simple_command
from cogarch.language.model import Rule
from cogarch.language.script import Command, Script, read_script
from cogarch.runtime.runtime import Runtime

MAX_CACHED_LINE_LENGTH = 100
MAX_FAST_PATH_LENGTH = 10_000
# Cached because programs typically repeat a few short commands.
read_script_cached = lru_cache(maxsize=256)(read_script)


class Interpreter:
    """Executes commands and rule files for one agent. Methods that load return the warnings."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.context = Context(runtime)
        # Top-level files in load order, without nested sources.
        self.sourced_files: list[Path] = []
        runtime.library.add_built_in_functions({"cmd": self.execute_cmd_action})

    def copy_session_from(self, other: Interpreter) -> None:
        """Copy the sourced files, directories, aliases and trace options of `other`.

        These belong to the user's session, so an agent snapshot does not contain them.
        """
        self.sourced_files = list(other.sourced_files)
        context, other_context = self.context, other.context
        context.directory_stack = list(other_context.directory_stack)
        context.aliases = dict(other_context.aliases)
        context.tracer.copy_options_from(other_context.tracer)

    def load_files(self, paths: Iterable[str | PathLike[str]]) -> list[str]:
        """Load the rule files at `paths` as one atomic load, and return the warnings."""
        return self.load_sources(ScriptLoader(self.context), [fspath(path) for path in paths])

    def execute_text(self, text: str, file: str = INTERACTIVE_SOURCE) -> list[str]:
        """Execute the commands and rules in `text`, and return the warnings.

        `file` names the source in error locations. Only INTERACTIVE_SOURCE is trusted.
        """
        is_short = file == INTERACTIVE_SOURCE and len(text) < MAX_FAST_PATH_LENGTH
        words = split_simple_command(text) if is_short else None
        if words and self.execute_single_command(words):
            return []
        read_source = read_script_cached if len(text) < MAX_CACHED_LINE_LENGTH else read_script
        script = read_source(text, file, max_gp=self.runtime.max_gp)
        return self.load_sources(ScriptLoader(self.context), (), script)

    def execute_single_command(self, words: list[str]) -> bool:
        """Execute the command in `words` without the overhead of a ScriptLoader.

        Returns False, having executed nothing, if the command requires a ScriptLoader.
        """
        context = self.context
        with self.runtime.lock:
            name, arguments = resolve_command(context, words)
            if name not in HANDLERS or name in COMMANDS_WITH_RULE_ARGUMENTS:
                return False
            context.is_trusted = not (
                self.runtime.is_running or context.is_untrusted_alias(words[0])
            )
            for _ in HANDLERS[name](context, arguments):
                pass
            context.tracer.update_subscriptions()
            self.runtime.raise_match_limit_error()
        return True

    def execute_cmd_action(self, name: Value, *words: Value) -> str:
        """Implement `(cmd ...)`: execute `name` with `words`, and return its output."""
        with self.runtime.printer.capture_output() as output:
            was_in_action, self.context.is_in_action = self.context.is_in_action, True
            try:
                warnings = self.execute_text(
                    " ".join(concatenate_values(word) for word in (name, *words))
                )
            except CogarchError as error:
                raise ActionError(f"(cmd {name} ...) failed: {error}") from None
            finally:
                self.context.is_in_action = was_in_action
        for warning in warnings:
            self.runtime.kernel.report_warning(warning)
        return "".join(output).removesuffix("\n")

    def load_sources(
        self, loader: ScriptLoader, files: Iterable[str], script: Script | None = None
    ) -> list[str]:
        """Read `files` and `script` with `loader`, execute them, and return the warnings.

        On any exception, restores the directory stack and the aliases.
        """
        context = self.context
        with self.runtime.lock:
            saved_state = context.directory_stack.copy(), context.aliases.copy()
            try:
                loader.add_sources(files, script)
                warnings = self.execute_transaction(loader.items)
            except BaseException as error:
                context.directory_stack, context.aliases = saved_state
                if script and isinstance(error, LoadError):
                    strip_error_location(error, script)
                raise
            self.sourced_files += loader.top_level_files
            return [*map(str, dict.fromkeys(loader.warnings)), *warnings]

    def execute_transaction(self, items: list[LoadItem]) -> list[str]:
        """Execute `items` in a transaction, and return the warnings.

        A validated command such as `print` can still fail; rules, settings and memory changes are
        then rolled back. A single command, or a load during a run, has no transaction.
        """
        is_single_command = len(items) == 1 and isinstance(items[0], PreparedCommand)
        if self.runtime.is_running or is_single_command:
            return self.execute_items(items)
        kernel = self.runtime.kernel
        saved_settings = dict(self.context.settings)
        phase_count = kernel.get_phase_count()
        with self.runtime.interrupt_guard:
            kernel.begin_rule_transaction()
            undo_log: list[Callable[[], object]] = []
            self.context.undo_log = undo_log
            try:
                warnings = self.execute_items(items)
            except BaseException as error:
                # Ctrl-C or user code that raises in a `run` command only stops that run.
                if isinstance(error, CogarchError) or kernel.get_phase_count() == phase_count:
                    # Each step is attempted, because restoring a database file can fail.
                    restore_settings = partial(self.context.settings.update, saved_settings)
                    call_all(
                        [*reversed(undo_log), restore_settings, kernel.rollback_rule_transaction],
                        error,
                    )
                raise
            finally:
                self.context.undo_log = None
                kernel.commit_rule_transaction()
        self.runtime.raise_pending_exception()  # Ctrl-C arrived after the last rule.
        return warnings

    def execute_items(self, items: list[LoadItem]) -> list[str]:
        """Add the rules and execute the commands in `items`. Returns duplicate-rule warnings."""
        kernel = self.runtime.kernel
        duplicates: dict[str, tuple[Rule, str]] = {}
        replaced_names = set()
        for item in items:
            if isinstance(item, PreparedCommand):
                try:
                    next(item.steps, None)
                except CommandError as error:
                    problem = item.script.create_problem(item.location, str(error))
                    raise LoadError([problem]) from None
                self.context.tracer.update_subscriptions()
            elif self.runtime.is_running:
                self.runtime.schedule_rule_change(kernel.add_rule, item)
            else:
                duplicates.pop(item.name, None)
                replaced_names.add(item.name)
                if original_name := kernel.add_rule(item):
                    duplicates[item.name] = item, original_name
                    replaced_names.discard(original_name)
                self.runtime.raise_pending_exception()
        warnings = []
        for rule, duplicate_of in duplicates.values():
            # Retry if the same file later replaced the rule that this one duplicated.
            original_name = (
                kernel.add_rule(rule) if duplicate_of in replaced_names else duplicate_of
            )
            if original_name:
                warnings.append(
                    f"{rule.place}: {rule.name} duplicates {original_name} and is ignored."
                )
        self.runtime.raise_match_limit_error()
        return warnings


def strip_error_location(error: LoadError, script: Script) -> None:
    """Re-raise `error` as a CommandError without a location if `script` is a single command."""
    match script.statements, error.problems:
        case [Command(place=location)], [problem] if problem.place == location:
            raise CommandError(problem.message) from None
