"""Exception classes and source locations."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple
lazy import traceback

MAX_ERROR_MESSAGES = 20  # Per exception: a failing function can be called by every firing.


class SourceLocation(NamedTuple):
    """A position in a rule file. `line` and `column` are 1-based."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Problem(NamedTuple):
    """An error in rule text at `place`. `message` states the cause and the likely fix."""

    place: SourceLocation
    message: str
    source_line: str = ""

    def __str__(self) -> str:
        header = f"{self.place}: {_sanitize_text(self.message)}"
        if not self.source_line.strip():
            return header
        # Generated files can have very long lines.
        column_index, context_length = self.place.column - 1, 120
        line = self.source_line
        before = _sanitize_text(
            "..." + line[column_index - context_length : column_index]
            if column_index > context_length
            else line[:column_index]
        )
        after = _sanitize_text(
            line[column_index : column_index + context_length]
            + ("..." if len(line) > column_index + context_length else "")
        )
        return f"{header}\n    {before}{after}\n    {' ' * sum(map(_get_display_width, before))}^"


def _sanitize_text(text: str) -> str:
    """Replace tabs in `text` with spaces and other unprintable characters with "?".

    This prevents rule text from sending control sequences to a terminal.
    """
    return "".join(c if c.isprintable() else "    " if c == "\t" else "?" for c in text)


def _get_display_width(character: str) -> int:
    """Return the number of terminal columns that `character` occupies: 0, 1 or 2."""
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


class CogarchError(Exception):
    """Base class of errors caused by user input. The message is sufficient without a traceback."""


class LoadError(CogarchError):
    """Rule text is invalid. `problems` lists every error that was detected in it."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class CommandError(CogarchError):
    """A command is unknown, has invalid arguments, or failed."""


class ActionError(CogarchError):
    """A right-hand-side function failed to compute a value. The kernel skips the action."""


class StaleError(CogarchError):
    """An object was accessed after its removal from working memory."""


class BusyError(CogarchError):
    """An operation is not permitted during a run, or another thread is using the agent."""


class SavedAgentError(CogarchError):
    """Reading or writing a saved agent failed."""


class CogarchWarning(UserWarning):
    """A probable error in an agent that does not raise an exception."""


def describe_error(error: BaseException) -> list[str]:
    """Return the message of `error`, followed by its notes."""
    if isinstance(error, CogarchError):
        message = str(error)
    elif isinstance(error, KeyboardInterrupt):
        message = "Stopped."
    else:
        message = traceback.format_exception_only(error)[0].strip()
    return [message, *getattr(error, "__notes__", ())]


def attach_error(first_error: BaseException | None, later_error: BaseException) -> BaseException:
    """Return `first_error` with the new messages of `later_error` as notes, so neither is lost.

    Return `later_error` if `first_error` is None.
    """
    if first_error is None:
        return later_error
    messages = describe_error(first_error)
    for message in describe_error(later_error):
        if message not in messages and len(messages) < MAX_ERROR_MESSAGES:
            first_error.add_note(message)
    return first_error
