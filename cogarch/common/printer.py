"""Routes an agent's text output to a sink and an optional log."""

import sys
from collections.abc import Callable

from cogarch.common.fields import FieldGetters


def write_stdout(text: str) -> None:
    """Write `text` to the current `sys.stdout`, which may have been redirected since import."""
    sys.stdout.write(text)


class Printer:
    """Writes rule output, trace lines and warnings to `sink`, and tracks line boundaries.

    `output` retains the original sink while `sink` is redirected.
    """

    def __init__(self, sink: Callable[[str], object] | None = None) -> None:
        self.output = self.sink = sink or write_stdout
        self.enabled = True
        self.warnings_enabled = True
        # Receives a copy of all output.
        self.log: Callable[[str], object] | None = None
        # The failure that closed the log, until `raise_log_error` reports it.
        self.log_error: Exception | None = None
        self.has_partial_line = False
        # If True, rule output continues the current trace line, as in Soar. Programs that parse
        # Soar's output depend on this; interactive output starts a new line.
        self.continues_trace_line = False
        self.is_after_trace = False

    def write_text(self, text: str) -> None:
        """Send `text` to the sink and the log, unless output is disabled."""
        if text and self.enabled:
            if self.is_after_trace and not self.continues_trace_line and not text.startswith("\n"):
                text = "\n" + text
            self.is_after_trace = False
            self.has_partial_line = not text.endswith("\n")
            try:
                self.sink(text)
            finally:
                if self.log:
                    self.log(text)

    def raise_log_error(self) -> None:
        """Raise and clear the error that closed the log, if there is one."""
        error, self.log_error = self.log_error, None
        if error:
            raise error

    def end_line(self) -> None:
        """Write a newline if the current line is not empty."""
        if self.has_partial_line:
            self.write_text("\n")

    def write_line(self, text: str) -> None:
        """Write `text` on a line of its own."""
        self.end_line()
        self.write_text(text + "\n")

    def write_trace(self, text: str) -> None:
        """Write the trace entry `text` at the start of a line, without a trailing newline."""
        self.end_line()
        self.write_text(text)
        self.is_after_trace = True

    def write_warning(self, text: str) -> None:
        """Write `text` as a warning line, unless warnings are disabled."""
        if self.warnings_enabled:
            self.write_line(f"Warning: {text}")

    def capture_output(self) -> OutputCapture:
        """Return a context manager that redirects output to a list of strings."""
        return OutputCapture(self)


class OutputCapture:
    """Context manager that redirects the output of `printer` to a list, and restores it on exit."""

    def __init__(self, printer: Printer) -> None:
        self.printer = printer
        self.saved_state = (
            printer.sink,
            printer.has_partial_line,
            printer.continues_trace_line,
            printer.is_after_trace,
        )

    def __enter__(self) -> list[str]:
        output_chunks: list[str] = []
        self.printer.sink = output_chunks.append
        self.printer.has_partial_line = False
        self.printer.continues_trace_line = True
        return output_chunks

    def __exit__(self, *_: object) -> None:
        printer = self.printer
        (
            printer.sink,
            printer.has_partial_line,
            printer.continues_trace_line,
            printer.is_after_trace,
        ) = self.saved_state


PRINTER_PARAMETERS: FieldGetters[Printer] = {
    "output enabled": lambda printer: printer.enabled,
    "output warnings": lambda printer: printer.warnings_enabled,
}
