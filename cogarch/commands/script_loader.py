"""Reads a script and the files that it sources into one list of validated rules and commands."""

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import NamedTuple, NoReturn

from cogarch.commands.context import HANDLERS, CommandSteps, Context, UntrustedAlias
from cogarch.commands.paths import resolve_agent_path
from cogarch.commands.resolution import DIRECTIVES, resolve_command
from cogarch.commands.syntax import parse_options, require_argument_count
from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CommandError, LoadError, Problem, SourceLocation
from cogarch.language.lexer import unquote_word
from cogarch.language.limits import MAX_LOAD_SIZE, MAX_PROBLEMS, MAX_SOURCE_DEPTH, MAX_SOURCED_FILES
from cogarch.language.model import Rule
from cogarch.language.script import LOAD_SIZE_MESSAGE, Command, Script, is_up_to_date, read_file
from cogarch.saving.file_format import is_saved_agent
from cogarch.saving.portable_paths import get_bundled_directory

COMMANDS_WITH_RULE_ARGUMENTS = ("production excise", "production watch", "production break")


class PreparedCommand(NamedTuple):
    """A validated command, suspended at its handler's `yield`."""

    steps: CommandSteps
    script: Script
    location: SourceLocation


type LoadItem = Rule | PreparedCommand
type CommandFilter = Callable[[str, list[str]], list[str] | None]
type CommandWrapper = Callable[[str, list[str], CommandSteps], CommandSteps]


@cache
def get_bundled_files() -> dict[str, Path]:
    """Return the bundled rule files, keyed by relative path without the suffix."""
    root = get_bundled_directory()
    return {
        path.relative_to(root).with_suffix("").as_posix(): path for path in root.rglob("*.soar")
    }


class ScriptLoader:
    """Validates the rules and commands of one load, and lists them in `items` in execution order.

    The keyword arguments adapt it to replay, debug sessions and the static checker:

    - `file_cache` keeps parsed files between loads. An entry is reused until its file changes.
    - `filter_command(name, words)` returns the arguments to use, or None to skip the command.
    - `wrap_command(name, words, steps)` returns the steps to execute for a validated command.
    - `on_rule(rule, is_valid)` may return steps to execute after `rule` is added to the agent.
    - `on_top_level_file(path)` is called before reading a file that no other file sources.
    - `script_scope(script)` returns a context manager that is active while `script` is added.
    """

    def __init__(
        self,
        context: Context,
        *,
        file_cache: dict[Path, Script] | None = None,
        filter_command: CommandFilter = lambda name, words: words,
        wrap_command: CommandWrapper = lambda name, words, steps: steps,
        on_rule: Callable[[Rule, bool], CommandSteps | None] = lambda rule, is_valid: None,
        on_top_level_file: Callable[[Path], None] = lambda path: None,
        script_scope: Callable[[Script], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self.context = context
        self.file_cache = {} if file_cache is None else file_cache
        self.filter_command = filter_command
        self.wrap_command = wrap_command
        self.on_rule = on_rule
        self.on_top_level_file = on_top_level_file
        self.script_scope = script_scope
        self.items: list[LoadItem] = []
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.source_stack: list[Path] = []
        self.top_level_files: list[Path] = []  # Files that no other file sourced.
        # The rules that this load adds. None after a command that may add others, such as `run`.
        self.added_rule_names: set[str] | None = set()
        self.sourced_file_count = 0
        self.has_exited = False
        self.has_missing_file = False
        self.remaining_size = MAX_LOAD_SIZE
        # A file that is sourced repeatedly is parsed once.
        self.scripts_by_real_path: dict[Path, Script] = {}
        self.directory_stack_base = 0  # A file cannot popd an entry that it did not pushd.
        self.max_gp = context.runtime.max_gp

    def add_sources(self, files: Iterable[str], script: Script | None = None) -> None:
        """Add `files`, then `script`. Raises LoadError with all the problems found."""
        for file in files:
            self.has_exited = False
            self.add_file(file)
        if script:
            self.add_script(script)
        if self.problems:
            self.raise_load_error()

    def add_script(self, script: Script) -> None:
        """Validate and add the statements of `script`, recording problems in source order."""
        first_problem_index = len(self.problems)
        self.problems += script.problems
        self.warnings += script.warnings
        self.remaining_size -= script.size
        with self.script_scope(script):
            for statement in script.statements:
                if self.has_exited or (self.problems and self.exceeds_load_limits()):
                    break
                if isinstance(statement, Rule):
                    self.add_rule(statement, script)
                    continue
                try:
                    self.add_command(statement, script)
                except CommandError as error:
                    self.problems.append(script.create_problem(statement.place, str(error)))
        if self.problems:
            self.problems[first_problem_index:] = sorted(
                self.problems[first_problem_index:], key=lambda problem: problem.place
            )

    def exceeds_load_limits(self) -> bool:
        """Return whether a limit that bounds the validation time is exceeded."""
        return (
            len(self.problems) >= MAX_PROBLEMS
            or self.remaining_size < 0
            or self.sourced_file_count > MAX_SOURCED_FILES
        )

    def raise_load_error(self) -> NoReturn:
        """Raise LoadError with the first MAX_PROBLEMS problems, without duplicates."""
        if len(self.problems) >= MAX_PROBLEMS:
            location = self.problems[MAX_PROBLEMS - 1].place
            truncation_notice = Problem(location, f"Reading stopped after {MAX_PROBLEMS} problems.")
            self.problems[MAX_PROBLEMS:] = [truncation_notice]
        raise LoadError(dict.fromkeys(self.problems))

    def add_rule(self, rule: Rule, script: Script) -> None:
        """Add `rule` from `script`, and validate its function calls."""
        self.items.append(rule)
        if self.added_rule_names is not None:
            self.added_rule_names.add(rule.name)
        problem_count = len(self.problems)
        for location, message, is_error in self.context.runtime.library.check_calls(rule):
            diagnostics = self.problems if is_error else self.warnings
            diagnostics.append(script.create_problem(location, message))
        if steps := self.on_rule(rule, len(self.problems) == problem_count):
            self.items.append(PreparedCommand(steps, script, rule.place or script.get_location(0)))

    def add_command(self, command: Command, script: Script) -> None:
        """Validate and add `command` from `script`. A directive executes immediately instead."""
        name, arguments = resolve_command(self.context, command.words)
        if (words := self.filter_command(name, arguments)) is None:
            return
        self.context.is_trusted = not self.source_stack and self.context.is_trusted_command(command)
        if name in DIRECTIVES:
            self.execute_directive(name, words)
            return
        steps = HANDLERS[name](self.context, words)
        next(steps)
        if name == "soar max-gp" and words:
            self.max_gp = int(words[0])
        elif name in ("run", "load agent"):
            self.added_rule_names = None
        elif name in COMMANDS_WITH_RULE_ARGUMENTS and self.added_rule_names is not None:
            for word in words:
                if not word.startswith("-") and unquote_word(word) not in self.added_rule_names:
                    self.context.resolve_rule_name(word)
        steps = self.wrap_command(name, words, steps)
        self.items.append(PreparedCommand(steps, script, command.place))

    def execute_directive(self, directive: str, words: list[str]) -> None:
        """Execute `directive`, a key of DIRECTIVES, with the arguments in `words`."""
        directory_stack = self.context.directory_stack
        if directive == "load file":
            _, operands = parse_options(words, {"all": "a", "disable": "d", "verbose": "v"})
            usage = "source FILE, in double quotes if it has spaces"
            self.add_file(require_argument_count(operands, 1, 1, usage)[0])
        elif directive == "exit":
            self.has_exited = True
        elif directive == "alias":
            self.set_alias(words)
        elif directive == "popd":
            require_argument_count(words, 0, 0, "popd")
            if len(directory_stack) <= self.directory_stack_base + 1:
                raise CommandError("This popd has no pushd before it.")
            directory_stack.pop()
        else:
            (name,) = require_argument_count(words, 1, 1, f"{directive} DIRECTORY")
            directory = resolve_agent_path(self.context, name)
            if not os.path.isdir(directory):
                raise CommandError(f"There is no directory {directory}.")
            directory_stack[-1:] = (
                [self.context.get_working_directory(), directory]
                if directive == "pushd"
                else [directory]
            )

    def set_alias(self, words: list[str]) -> None:
        """Define the alias NAME WORD... in `words`, or remove the alias in -r NAME."""
        name, *expansion = require_argument_count(
            words, 2, 100, "alias NAME WORD..., or alias -r NAME"
        )
        if name in ("-r", "--remove"):
            self.context.aliases.pop(expansion[0], None)
        else:
            alias_type = tuple if self.context.is_trusted else UntrustedAlias
            self.context.aliases[name] = alias_type(expansion)

    def find_file(self, name: str) -> Path:
        """Return the path of rule file `name`, falling back to the bundled file of that name."""
        path = resolve_agent_path(self.context, name)
        if os.path.isfile(path):
            return path
        bundled_paths = get_bundled_files()
        if bundled_path := bundled_paths.get(name.replace("\\", "/").lower().removesuffix(".soar")):
            return bundled_path
        if os.path.exists(path):
            raise CommandError(f"{path} is not a file. Specify a rule file.")
        # Also matches .soar.txt, which Notepad produces.
        sibling_names = [file.name for file in path.parent.glob("*.soar*")]
        suggestion = format_suggestion(path.name, [*sibling_names, *bundled_paths])
        raise CommandError(f"There is no file {path}.{suggestion}")

    @pause_garbage_collection()
    def add_file(self, name: str) -> None:
        """Add the statements of rule file `name`, with its directory as the working directory."""
        try:
            path = self.find_file(name)
        except CommandError:
            self.has_missing_file = True
            raise
        if not self.source_stack:
            self.on_top_level_file(path)
        real_path = path.resolve()
        self.sourced_file_count += 1
        if real_path in self.source_stack:
            raise CommandError(f"{path} sources itself, here or through another file.")
        if len(self.source_stack) >= MAX_SOURCE_DEPTH:
            raise CommandError(f"Files may source one another at most {MAX_SOURCE_DEPTH} deep.")
        if self.sourced_file_count > MAX_SOURCED_FILES:
            raise CommandError(f"One load may source at most {MAX_SOURCED_FILES:,} files.")
        if real_path not in self.scripts_by_real_path:
            self.scripts_by_real_path[real_path] = self.read_rule_file(path)
        elif self.scripts_by_real_path[real_path].size > self.remaining_size:
            self.remaining_size = -1
            raise CommandError(LOAD_SIZE_MESSAGE)
        script = self.scripts_by_real_path[real_path]
        directory_stack = self.context.directory_stack
        previous_base, self.directory_stack_base = self.directory_stack_base, len(directory_stack)
        directory_stack.append(path.parent)
        if not self.source_stack:
            self.top_level_files.append(real_path)
            if not (script.size or script.problems):
                location = SourceLocation(str(path), 1, 1)
                self.warnings.append(Problem(location, "This file is empty."))
        self.source_stack.append(real_path)
        self.add_script(script)
        self.source_stack.pop()
        del directory_stack[self.directory_stack_base :]
        self.directory_stack_base = previous_base

    def read_rule_file(self, path: Path) -> Script:
        """Return the script at `path`, from `file_cache` if that entry is still valid.

        Raises CommandError if the file is unreadable or a saved agent.
        """
        script = self.file_cache.get(path)
        if (
            script
            and not script.problems
            and script.size <= self.remaining_size
            and is_up_to_date(script, path)
        ):
            return script
        if is_saved_agent(path):
            raise CommandError(f"{path} is a saved agent. Use Agent.load or `load agent`.")
        try:
            script = read_file(path, max_gp=self.max_gp, room=self.remaining_size)
        except OSError as error:
            raise CommandError(f"{path} cannot be read: {error.strerror}.") from None
        self.file_cache[path] = script
        return script
