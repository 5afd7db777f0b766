"""Signals and simultaneous errors lose no output."""

import errno
import os
import signal
import sys
from pathlib import Path

import pexpect
import pytest
from click.testing import CliRunner

from cogarch import Agent
from cogarch.cli import main
from cogarch.memories.database import Database, DatabaseError
from cogarch.world.recording import Recording

RULES = """
epmem --enable
epmem --set path episodes.db
sp {propose (state <s> ^io.input-link.count <n>) --> (<s> ^operator.name step)}
"""
WORLD_SOURCE = """import os, signal
from cogarch.world import World

class Counter(World):
    def __init__(self, signal_name="", is_broken=False):
        self.signal_name, self.is_broken, self.count = signal_name, is_broken, 0

    def perceive(self):
        return {"count": self.count}

    def tick(self):
        self.count += 1
        if self.count == 5 and self.signal_name:
            signal.raise_signal(signal.Signals[self.signal_name])
        if self.count == 5 and self.is_broken:
            os.mkdir("a.agent")
            os.remove("episodes.db")
            raise RuntimeError("tick failed")

    def close(self):
        if self.is_broken:
            raise RuntimeError("close failed")
"""
RUN = (
    "run rules.soar --world counter.py:Counter --decisions 50 --save a.agent --record run.json"
).split()


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.soar").write_text(RULES)
    Path("counter.py").write_text(WORLD_SOURCE)
    # `nohup` ignores SIGHUP.
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, previous_handler)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_signal_during_the_run_and_the_save_loses_nothing(name, monkeypatch):
    monkeypatch.setattr("cogarch.common.termination.DUPLICATE_SIGNAL_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.Signals[name]))
    result = CliRunner().invoke(main, [*RUN, "--option", f"signal_name={name}"])
    assert (result.exit_code, result.stderr) == (128 + signal.Signals[name], "Stopped.\n")
    assert Agent.load("a.agent").statistics.decisions == 5
    assert Recording.load("run.json").episodes
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_background_job_handles_sigterm_and_still_ignores_sigint():
    previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        for name, exit_code in ("SIGTERM", 143), ("SIGINT", 0):
            Path("rules.soar").write_text("soar wait-snc on")
            arguments = [*RUN, "--overwrite", "--option", f"signal_name={name}"]
            assert CliRunner().invoke(main, arguments).exit_code == exit_code
            assert signal.getsignal(signal.SIGINT) is signal.SIG_IGN
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def test_every_output_is_attempted_and_every_error_is_reported():
    result = CliRunner().invoke(main, [*RUN, "--option", "is_broken=True"])
    assert str(result.exception) == "tick failed"
    notes = "\n".join(result.exception.__notes__)
    assert all(text in notes for text in ("a.agent", "episodes.db", "close failed"))
    assert Recording.load("run.json").episodes


def test_failed_log_is_reported_even_without_warnings(monkeypatch):
    def append_record(path, text):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("cogarch.commands.paths.append_record", append_record)
    Path("log.soar").write_text("output warnings off; output log run.log")
    result = CliRunner().invoke(main, [*RUN, "log.soar"])
    assert result.exit_code == 2 and "run.log cannot be written" in result.stderr
    assert Agent.load("a.agent").statistics.decisions


def test_interrupt_does_not_hide_a_failed_commit(monkeypatch):
    def fail_transaction(database):
        raise DatabaseError("episodes.db cannot be written.")

    monkeypatch.setattr(Database, "require_original_file", fail_transaction)
    monkeypatch.setattr("cogarch.memories.persistence.PersistentStore.commit_if_due", bool)
    monkeypatch.setattr(
        "cogarch.memories.persistence.PersistentStore.rewrite_database", lambda *_: None
    )
    result = CliRunner().invoke(main, [*RUN, "--option", "signal_name=SIGTERM"])
    assert (result.exit_code, result.stderr) == (143, "Stopped.\nepisodes.db cannot be written.\n")


def test_sigterm_ends_a_piped_repl():
    arguments = "repl rules.soar --world counter.py:Counter --option signal_name=SIGTERM".split()
    result = CliRunner().invoke(main, arguments, input="run\necho unreachable\n")
    assert result.exit_code == 143 and "unreachable" not in result.output
    assert not Path("episodes.db-wal").exists()


@pytest.mark.parametrize(
    ("arguments", "prompt"), [("repl rules.soar", "Ctrl-D"), ("play navigation", "Episode 1")]
)
def test_sigterm_ends_a_terminal_session(arguments, prompt, tmp_path):
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path), "PROMPT_TOOLKIT_NO_CPR": "1"}
    child = pexpect.spawn(
        sys.executable, ["-m", "cogarch", *arguments.split()], env=environment, timeout=60
    )
    child.expect([prompt, "cogarch>"])
    child.kill(signal.SIGTERM)
    child.expect(pexpect.EOF)
    assert child.wait() == 143 and b"Traceback" not in child.before
