"""The interactive terminal prompt: line editing, input history, completion and highlighting."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer

from cogarch.kernel.base.constants import PHASES
from cogarch.repl.highlighting import INPUT_STYLES, iter_colored_spans
from cogarch.repl.loop import CONTINUATION_PROMPT, PROMPT, Repl, is_complete_statement
from cogarch.session.completion import find_completions
from cogarch.session.session import Session


class SessionCompleter(Completer):
    """Adapts `find_completions` to prompt_toolkit."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        prefix, candidates = find_completions(
            self.session.target.context, document.text_before_cursor
        )
        return (Completion(candidate, -len(prefix)) for candidate in candidates)


class RuleLexer(Lexer):
    """Highlights input with `INPUT_STYLES`."""

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        fragments: StyleAndTextTuples = [
            (f"ansi{color.replace('_', '')}" if color else "", text)
            for color, text in iter_colored_spans(document.text, INPUT_STYLES)
        ]
        lines = list(split_lines(fragments))
        return lambda line_index: lines[line_index] if line_index < len(lines) else []


def create_key_bindings() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter")
    def handle_enter(event: KeyPressEvent) -> None:
        """Submit complete input. Two blank lines submit an unclosed rule, to show its error."""
        buffer = event.current_buffer
        ends_with_blank_lines = [line.strip() for line in buffer.document.lines[-2:]] == ["", ""]
        if is_complete_statement(buffer.text) or ends_with_blank_lines:
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    return bindings


def open_input_history() -> History:
    """Return the history file under `$XDG_STATE_HOME`, or an in-memory history if that fails."""
    try:
        state_directory = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        path = state_directory / "cogarch" / "history"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError, RuntimeError:  # The home directory is unknown or not writable.
        return InMemoryHistory()
    return FileHistory(path)


def format_status(session: Session) -> str:
    """Return the episode, decision and next phase of `session`, for the toolbar."""
    kernel, connection = session.target.kernel, session.target.connection
    parts = [f"episode {connection.episode.number}"] if connection and connection.episode else []
    parts.append(f"decision {kernel.get_decision_count()}")
    parts.append("halted" if kernel.is_halted() else f"before {PHASES[kernel.get_phase()]}")
    return ", ".join(parts)


def run_prompt_loop(repl: Repl, is_terminating: Callable[[], bool]) -> None:
    """Execute terminal input in `repl`, until `quit`, Ctrl-D or `is_terminating` returns True."""
    session = repl.session
    prompt: PromptSession[str] = PromptSession(
        [("bold", PROMPT)],
        multiline=True,
        prompt_continuation=CONTINUATION_PROMPT,
        bottom_toolbar=lambda: f" {format_status(session)} | Tab completes, Ctrl-D exits",
        key_bindings=create_key_bindings(),
        lexer=RuleLexer(),
        completer=SessionCompleter(session),
        complete_while_typing=False,
        history=open_input_history(),
        include_default_pygments_style=False,
    )
    while not (session.has_quit or is_terminating()):
        try:
            # Python's own SIGINT handler stays installed, because SIGTERM is passed to it.
            repl.execute_input(prompt.prompt(handle_sigint=False))
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
