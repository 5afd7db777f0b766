"""The REPL in a pseudo-terminal, with assertions on the emulated screen."""

import os
import sys
from pathlib import Path

import pexpect
import pyte
import pytest

import cogarch

UP, CONTROL_C, CONTROL_D = "\x1b[A", "\x03", "\x04"


class Terminal:
    """A `cogarch repl` process with `arguments` and environment `variables`, and its screen."""

    def __init__(self, *arguments, **variables):
        root = str(Path(cogarch.__file__).parent.parent)
        environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "cogarch", "repl", *arguments],
            env=environment | {"TERM": "xterm", "PYTHONPATH": root} | variables,
            dimensions=(50, 110),
            encoding="utf-8",
        )
        self.child.delaybeforesend = None
        self.screen = pyte.Screen(110, 50)
        # Responds to cursor position requests.
        self.screen.write_process_input = self.child.send
        self.stream = pyte.Stream(self.screen)
        self.wait_for_prompt()

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def cursor_line(self):
        return self.screen.display[self.screen.cursor.y].rstrip()

    def wait_until(self, condition):
        """Feed the process's output to the screen until `condition()` is true."""
        while not condition():
            try:
                self.stream.feed(self.child.read_nonblocking(65536, timeout=30))
            except pexpect.TIMEOUT, pexpect.EOF:
                pytest.fail(f"Timeout or EOF before the condition held. Screen:\n{self.text}")

    def wait_for_prompt(self, expected=""):
        """Wait until the prompt is empty and the screen contains `expected`."""

        def is_ready():
            return (
                self.cursor_line == "cogarch>"
                and expected in self.text
                and "Ctrl-D exits" in self.text
            )

        self.wait_until(is_ready)

    def submit_line(self, keys, expected):
        """Send `keys` and Enter, then wait for the next prompt and the text `expected`."""
        self.child.send(keys + "\r")
        self.wait_for_prompt(expected)

    def get_color(self, word):
        """Return the foreground color of the first occurrence of `word` on the screen."""
        row = next(row for row, line in enumerate(self.screen.display) if word in line)
        return self.screen.buffer[row][self.screen.display[row].index(word)].fg

    def send_eof(self):
        """Send Ctrl-D, and return the exit status of the process."""
        self.child.send(CONTROL_D)
        self.child.expect(pexpect.EOF, timeout=60)
        self.child.close()
        return self.child.exitstatus


@pytest.fixture
def make_terminal():
    terminals = []

    def open_terminal(*arguments, **variables):
        terminals.append(Terminal(*arguments, **variables))
        return terminals[-1]

    yield open_terminal
    for terminal in terminals:
        terminal.child.close(force=True)


def test_editing_completion_and_persistent_history(make_terminal):
    terminal = make_terminal("counter")
    terminal.submit_line("run 3", "3 decision cycles")
    assert "decision 3, before apply" in terminal.text
    assert terminal.get_color("O: O3") == "green"

    terminal.child.send("sp {half\r(state <s> ^count 5)\r")
    terminal.wait_until(lambda: terminal.cursor_line == "     ..." and "^count 5" in terminal.text)
    assert (terminal.get_color("<s>"), terminal.get_color("^count")) == ("magenta", "cyan")
    terminal.submit_line("--> (write |Half| |way| (crlf) ) (interrupt)}", "(interrupt)}")
    terminal.submit_line("run", "Halfway")

    terminal.child.send("why-not counter*fi\t")
    terminal.wait_until(lambda: terminal.cursor_line == "cogarch> why-not counter*finish")
    terminal.submit_line("", "Memory holds (S1 ^count 5).")
    terminal.child.send("print s1.io.in\t")
    terminal.wait_until(lambda: terminal.cursor_line == "cogarch> print s1.io.input-link")
    terminal.submit_line(" x9", "There is no X9")
    assert terminal.get_color("Error:") == "red"
    terminal.submit_line("sp {open (state <s> ^a)\r\r", "<command>:")
    terminal.submit_line("echo the last", "\nthe last")
    assert terminal.send_eof() == 0

    second_terminal = make_terminal()
    second_terminal.child.send(UP)
    second_terminal.wait_until(lambda: second_terminal.cursor_line == "cogarch> echo the last")


def test_ctrl_c_stops_run_without_exiting(make_terminal):
    terminal = make_terminal("counter", NO_COLOR="1")
    terminal.child.send("half a line")
    terminal.wait_until(lambda: "half a line" in terminal.cursor_line)
    terminal.child.send(CONTROL_C)
    terminal.wait_for_prompt("half a line")
    terminal.submit_line(
        "run 3; trace 0; wm remove s1 ^target; wm add s1 ^target 9999999999", "executed"
    )
    assert terminal.get_color("O: O3") == "default"
    terminal.child.send("sp {sign (state <s> ^count 20) --> (write |under | way (crlf))}; run\r")
    terminal.wait_until(lambda: "under way" in terminal.text)
    terminal.child.send(CONTROL_C)
    terminal.wait_for_prompt("Stopped by Ctrl-C.")
    terminal.submit_line("goto 2; print s1.target", "At decision 2")
    assert "\n10\n" in terminal.text
    assert terminal.send_eof() == 0


def test_prompt_opens_after_load_error(make_terminal):
    Path("a.soar").write_text("sp {a (state <s> ^x) -> (halt)}")
    terminal = make_terminal("a.soar")
    assert "a.soar:1:22" in terminal.text
    Path("a.soar").write_text("sp {a (state <s> ^x) --> (halt)}")
    terminal.submit_line("reload", "Added: a")


def test_second_ctrl_c_interrupts_hanging_world(make_terminal):
    terminal = make_terminal("walker.soar", "--world", "corridors.py:Hanging")
    terminal.child.send("run\r")
    terminal.wait_until(lambda: "hangs 0" in terminal.text)
    terminal.child.send(CONTROL_C)
    terminal.wait_until(lambda: "hangs 1" in terminal.text)
    terminal.child.send(CONTROL_C)
    terminal.wait_for_prompt("Stopped by Ctrl-C.")
    terminal.submit_line("print i2", "^position 0")
