"""The read-eval-print loop: splits input into statements, executes them and reports errors."""

import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cogarch
from cogarch.errors import CogarchError, LoadError, describe_error
from cogarch.language.lexer import BAR_STRING, COMMENT, QUOTED_STRING
from cogarch.session.commands import execute_text, install_prompt_commands
from cogarch.session.history import RecordedCommand
from cogarch.session.session import Session

PROMPT = "cogarch> "
CONTINUATION_PROMPT = "     ... "
MAX_RESCANNED_LINES = 200
BRACE_TOKENS = re.compile(rf"[{{}}]|\\.|{BAR_STRING}|{QUOTED_STRING}|{COMMENT}", re.DOTALL)


def count_open_braces(text: str) -> int:
    """Return the number of unclosed braces in `text`, ignoring strings, escapes and comments."""
    tokens = BRACE_TOKENS.findall(text)
    return tokens.count("{") - tokens.count("}")


def has_line_continuation(text: str) -> bool:
    return text.rstrip("\r\n").endswith("\\")


def is_complete_statement(text: str) -> bool:
    return count_open_braces(text) <= 0 and not has_line_continuation(text)


def iter_statements(lines: Iterable[str]) -> Iterator[str]:
    """Join `lines` into statements. An unclosed rule ends where the next `sp` or `gp` begins."""
    pending_lines: list[str] = []
    # Updated per line, to avoid rescanning a long statement in quadratic time.
    brace_depth = 0
    for line in lines:
        if pending_lines and re.match(r"[sg]p\s*\{", line):
            yield "".join(pending_lines)
            pending_lines, brace_depth = [], 0
        pending_lines.append(line)
        brace_depth += count_open_braces(line)
        # A multi-line string can make the per-line count wrong, so rescan a short statement
        # whenever a line ends in a closing brace.
        may_be_complete = brace_depth <= 0 or (
            line.rstrip().endswith("}") and len(pending_lines) < MAX_RESCANNED_LINES
        )
        if may_be_complete and not has_line_continuation(line):
            text = "".join(pending_lines)
            if (brace_depth := count_open_braces(text)) <= 0:
                yield text
                pending_lines, brace_depth = [], 0
    if pending_lines:
        yield "".join(pending_lines)


class Repl:
    """Executes input in `session`, and reports errors to `print_error` instead of raising."""

    def __init__(self, session: Session, print_error: Callable[[str], object]) -> None:
        self.session = session
        self.print_error = print_error
        self.failure_count = 0
        install_prompt_commands(session)

    def load_files(self, files: Iterable[str], seed: int | None) -> None:
        """Load `files`, then seed the agent with `seed` unless it is None."""
        self.session.load_sources(files)
        # `seed` overrides a seed set in a file, as in `cogarch run`.
        if seed is not None:
            self.session.apply_entry(RecordedCommand("decide srand", (str(abs(seed)),)))

    def execute_input(self, text: str) -> None:
        """Write `text` to the output log if one is open, execute it, and report any error."""
        self.session.is_cancelled = False
        if log := self.session.target.runtime.printer.log:
            log(f"{PROMPT}{text.strip()}\n")
        self.call_reporting_errors(lambda: execute_text(self.session, text))

    def call_reporting_errors(self, action: Callable[[], object]) -> None:
        """Call `action`. Count and print any exception except BrokenPipeError, which propagates."""
        message = None
        try:
            action()
        except LoadError as error:
            message = str(error)
        except CogarchError as error:
            message = "\n".join(f"Error: {line}" for line in describe_error(error))
        except KeyboardInterrupt as error:
            self.session.is_cancelled = True
            message = "\n".join(["Stopped by Ctrl-C.", *describe_error(error)[1:]])
        except BrokenPipeError:  # The output is closed, so the error cannot be printed.
            raise
        except (Exception, SystemExit) as error:
            message = format_user_traceback(error)
        self.session.target.runtime.printer.end_line()
        if message is not None:
            self.failure_count += 1
            self.print_error(message)

    @property
    def has_failed(self) -> bool:
        """Whether any command or rule action has failed."""
        return bool(self.failure_count or self.session.target.context.errors)


def format_user_traceback(error: BaseException) -> str:
    """Format the traceback of `error` with only its user-code frames, if it has any."""
    exception = traceback.TracebackException.from_exception(error)
    package_directory = str(Path(cogarch.__file__).parent)
    user_frames = [
        frame
        for frame in exception.stack
        if not frame.filename.startswith(package_directory) and Path(frame.filename).is_file()
        if Path(frame.filename).name != "contextlib.py"
    ]
    exception.stack[:] = user_frames or exception.stack
    return "".join(exception.format()).rstrip()
