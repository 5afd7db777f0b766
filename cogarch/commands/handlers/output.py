"""The `output` command, and `debug time`, which also wraps another command."""

import os
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from cogarch.commands.context import HANDLERS, CommandSteps, Context, register_command
from cogarch.commands.paths import require_writable_path, resolve_output_path, write_text
from cogarch.commands.resolution import DIRECTIVES, resolve_command
from cogarch.commands.settings import (
    register_setting_commands,
)
from cogarch.commands.syntax import (
    parse_count,
    parse_options,
    require_argument_count,
)
from cogarch.common.parameters import parse_boolean
from cogarch.common.printer import Printer
from cogarch.errors import CommandError

TO_FILE_COMMAND, TIME_COMMAND = WRAPPER_COMMANDS = "output command-to-file", "debug time"


register_setting_commands("output", "What is printed. Example: output agent-writes off")


@register_command("output agent-logs")
def handle_output_agent_logs(context: Context, words: list[str]) -> CommandSteps:
    """output agent-logs CHANNEL on|off

    Shows or hides what rules print with (log CHANNEL ...).
    """
    require_argument_count(words, 2, 2, "output agent-logs CHANNEL on|off")
    channel = parse_count(words[0], "CHANNEL")
    try:
        is_enabled = parse_boolean(words[1])
    except ValueError:
        raise CommandError(f"Expected on or off after CHANNEL, not {words[1]}.") from None
    yield
    disabled_channels = context.runtime.effects.disabled_channels
    (disabled_channels.discard if is_enabled else disabled_channels.add)(channel)


def parse_wrapper_command(
    context: Context, wrapper: str, words: list[str]
) -> tuple[list[str], str, list[str]]:
    """Split `words` into the arguments of `wrapper`, the inner command's name and its arguments.

    Clears `context.is_trusted` if the inner command is an untrusted alias.
    """
    wrapper_word_count = 0
    if wrapper == TO_FILE_COMMAND:
        wrapper_word_count = 1 + next(
            (index for index, word in enumerate(words) if word[:1] != "-"), len(words)
        )
    usage = "time COMMAND..." if wrapper == TIME_COMMAND else "command-to-file FILE COMMAND..."
    inner_words = require_argument_count(words[wrapper_word_count:], 1, len(words), usage)
    name, arguments = resolve_command(context, inner_words)
    context.is_trusted &= not context.is_untrusted_alias(inner_words[0])
    if name in DIRECTIVES or name in WRAPPER_COMMANDS:
        raise CommandError(f"`{name}` cannot be nested in `{wrapper}`.")
    return words[:wrapper_word_count], name, arguments


@register_command(TO_FILE_COMMAND)
def handle_output_command_to_file(context: Context, words: list[str]) -> CommandSteps:
    """output command-to-file [--append | --force] FILE COMMAND...

    Redirects COMMAND's output to FILE. Example: command-to-file values.soar print --rl --full
    """
    (*flags, file_name), name, arguments = parse_wrapper_command(context, TO_FILE_COMMAND, words)
    options, _ = parse_options(flags, {"force": "f", "append": "a"})
    path = resolve_output_path(context, file_name, options)
    next(steps := HANDLERS[name](context, arguments))
    yield
    require_writable_path(path, options)
    with context.runtime.printer.capture_output() as output:
        next(steps, None)
    write_text(path, "".join(output), options)


@register_command(TIME_COMMAND)
def handle_debug_time(context: Context, words: list[str]) -> CommandSteps:
    """debug time COMMAND...

    Executes COMMAND, and prints its wall time and CPU time. Example: time run 1000
    """
    _, name, arguments = parse_wrapper_command(context, TIME_COMMAND, words)
    next(steps := HANDLERS[name](context, arguments))
    yield
    wall_time, cpu_time = time.perf_counter(), time.process_time()
    next(steps, None)
    wall_time, cpu_time = time.perf_counter() - wall_time, time.process_time() - cpu_time
    context.print_line(f"({wall_time:.6f} s, {cpu_time:.6f} s of CPU)")


@dataclass(frozen=True)
class OutputLog:
    """Appends output to `path`. Reopens it for each write, so a crash loses no output."""

    printer: Printer
    path: Path

    def __call__(self, text: str) -> None:
        try:
            write_text(self.path, text, ["append"])
        except CommandError as error:
            self.printer.log, self.printer.log_error = None, error
            self.printer.write_warning(f"The log is closed. {error}")


@register_command("output log")
def handle_output_log(context: Context, words: list[str]) -> CommandSteps:
    """output log [[--append | --force] FILE | --add WORD... | --close]

    Copies all output to FILE. In a rule file, a number is added to the name if FILE exists.
    Examples: output log run.log, output log --add trial 2, output log --close
    """
    printer = context.runtime.printer
    if words[:1] in (["-a"], ["--add"]):
        yield
        if printer.log is None:
            raise CommandError("No log is open. Start one with: output log FILE")
        printer.log("\n" * printer.has_partial_line + " ".join(words[1:]) + "\n")
        return
    close_flags = {"close": "c", "off": "", "disable": "d"}
    options, arguments = parse_options(
        words, close_flags | {"append": "A", "force": "f", "query": "q"}
    )
    if require_argument_count(arguments, 0, 1, "output log [--append | --force] FILE"):
        yield from open_log(context, arguments[0], set(options))
        return
    yield
    if options.keys() & close_flags.keys():
        printer.log = None
    elif isinstance(printer.log, OutputLog):
        context.print_line(f"The log goes to {printer.log.path}.")
    else:
        context.print_line("No log is open.")


def open_log(context: Context, file_name: str, flags: set[str]) -> CommandSteps:
    """Start logging to `file_name`.

    An untrusted command ignores `flags` and adds a number to an existing name, so that a rule
    file can be loaded again without overwriting its previous log.
    """
    printer, is_trusted = context.runtime.printer, context.is_trusted
    flags = flags if is_trusted else set()
    path = resolve_output_path(context, file_name, flags)
    yield
    if not is_trusted and os.path.lexists(path):
        numbered_paths = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
        existing_path = path
        path = next(candidate for candidate in numbered_paths if not os.path.lexists(candidate))
        printer.write_warning(f"{existing_path} exists, so the log goes to {path}.")
    write_text(path, "", flags)
    printer.log = OutputLog(printer, path.absolute())
