"""The `cogarch` command.

Each module NAME defines the subcommand NAME as `handle_NAME`, and is imported on first use. The
package `options` has the options that subcommands share.
"""

import errno
import importlib
import io
import os
import pkgutil
import signal
import sys
import warnings
from contextlib import suppress
from typing import Any

import click

from cogarch.common.interrupts import finalize
from cogarch.common.termination import Termination
from cogarch.common.version import VERSION
from cogarch.errors import CogarchError, CogarchWarning, describe_error
from cogarch.kernel.backend import COMPILED

EXIT_FAILURE = 1  # The input was valid, but the run or check failed.
EXIT_BAD_INPUT = 2  # The same as click's exit code for a usage error.
EXIT_SIGNAL_BASE = 128  # Shells report a signal as this plus its number.
OUTPUT_ERROR_NUMBERS = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EIO)


class LazyCommandGroup(click.Group):
    """Imports subcommands on demand, and converts exceptions to messages and exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name}")
        command: click.Command = getattr(module, f"handle_{cmd_name}")
        return command

    def main(self, *arguments: Any, **options: Any) -> Any:
        # The terminal's encoding may lack some characters.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        ctx.obj = termination = Termination()
        try:
            with (
                termination.install_handlers(),
                warnings.catch_warnings(),
                finalize(flush_stdout, is_interruptible=True),
            ):
                warnings.simplefilter("always", CogarchWarning)
                warnings.showwarning = show_warning
                result = super().invoke(ctx)
                if termination.signal_number:  # The subcommand handled the interrupt itself.
                    raise KeyboardInterrupt
                return result
        except BaseException as error:
            message, *notes = describe_error(error)
            if isinstance(error, CogarchError):
                exit_code = EXIT_BAD_INPUT
            elif isinstance(error, KeyboardInterrupt):
                exit_code = EXIT_SIGNAL_BASE + signal.SIGINT
            elif isinstance(error, OSError) and error.errno in OUTPUT_ERROR_NUMBERS:
                message = f"{error.filename or 'The output'} cannot be written: {error.strerror}."
                exit_code = EXIT_FAILURE
            else:
                # Only a traceback includes the notes, and these exceptions have none.
                if isinstance(error, BrokenPipeError | SystemExit | click.ClickException):
                    print_errors(notes)
                raise
            print_errors([message, *notes])
            if termination.signal_number:
                exit_code = EXIT_SIGNAL_BASE + termination.signal_number
            ctx.exit(exit_code)


def flush_stdout() -> None:
    """Flush standard output. If that fails, discard the text, so Python does not retry at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def print_errors(messages: list[str]) -> None:
    """Print `messages` to standard error, unless it is closed, as after SIGHUP."""
    with suppress(OSError):
        for message in messages:
            click.echo(message, err=True)


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Print `message` to standard error, without the source location that Python would add."""
    click.echo(f"Warning: {message}", err=True)


KERNEL_DESCRIPTION = "compiled kernel" if COMPILED else "uncompiled kernel"


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message=f"cogarch %(version)s ({KERNEL_DESCRIPTION})")
def main() -> None:
    """Run and study agents that are written as Soar rules."""
