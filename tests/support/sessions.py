import sys

import pytest

from cogarch.repl.loop import Repl
from cogarch.session.session import Session

WORLD_SOURCE = """
import random
import signal
import socket

from cogarch.world import World, command


class Corridor(World):
    def reset(self, seed):
        self.random, self.position, self.time = random.Random(seed), 0, 0

    def perceive(self):
        return {"position": self.position, "time": self.time, "draught": self.random.random()}

    @command
    def move(self, steps):
        self.time += 1
        self.position += steps
        self.reward(-1)
        if self.position >= 6:
            self.terminate("arrived")


class Unseeded(Corridor):
    def perceive(self):
        return {"time": self.time, "draught": random.random()}


class Broken(Corridor):
    @command
    def move(self, steps):
        return 1 / 0


class Hanging(Corridor):
    @command
    def move(self, steps):
        reader, writer = socket.socketpair()
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())  # Makes recv() return on each signal.
        try:
            for signals in range(9):
                print("hangs", signals, flush=True)
                reader.recv(1)
        finally:
            signal.set_wakeup_fd(-1)
"""
WALKER_RULES = """
rl --set learning on
sp {propose (state <s> ^io.input-link.time) --> (<s> ^operator <a> + ^operator <b> +)
   (<a> ^name walk ^steps 1) (<b> ^name jump ^steps 2)}
sp {value*walk (state <s> ^operator <o> +) (<o> ^name walk) --> (<s> ^operator <o> = 0)}
sp {value*jump (state <s> ^operator <o> +) (<o> ^name jump) --> (<s> ^operator <o> = 0)}
sp {apply (state <s> ^operator.steps <n> ^io.output-link <out>) --> (<out> ^move.steps <n>)}
sp {tidy (state <s> ^operator ^io.output-link <out>) (<out> ^move <m>) (<m> ^status)
   --> (<out> ^move <m> -)}
"""


class ReplDriver:
    """A callable that executes text in a session and returns the output."""

    def __init__(self, *files, world=None, functions=None):
        self.output = []
        self.session = Session(
            self.output.append, 1, world and f"corridors.py:{world}", functions=functions
        )
        self.repl = Repl(self.session, lambda message: self.output.append(message + "\n"))
        self.repl.load_files(files, 1)

    def __call__(self, text):
        self.output.clear()
        self.repl.execute_input(text)
        return "".join(self.output)

    @property
    def agent(self):
        return self.session.target.agent


@pytest.fixture
def make_repl():
    return ReplDriver


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Change to a temporary directory that contains the test worlds and the walker agent."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "corridors.py").write_text(WORLD_SOURCE)
    (tmp_path / "walker.soar").write_text(WALKER_RULES)
    yield
    sys.modules.pop("corridors", None)
