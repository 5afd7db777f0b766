"""Tests of database handling and of rollback after a failed load, for both long-term memories."""

import os
import signal
import subprocess
import sys
from pathlib import Path
lazy import resource  # POSIX only.

import pytest

from cogarch import Agent, CogarchError, CogarchWarning, LoadError

posix_only = pytest.mark.skipif(os.name != "posix", reason="requires fork or renaming an open file")


class MemoryHarness:
    """An agent with one interface to the memory that `command_name` selects: "smem" or "epmem"."""

    def __init__(self, command_name, path=None):
        self.agent, self.command_name = Agent(output=len), command_name
        self.view = self.agent.semantic if command_name == "smem" else self.agent.episodic
        if path:
            self.set_option("path", path)

    def set_option(self, name, value):
        self.agent.settings[f"{self.command_name} {name}"] = value

    def add_numbers(self, *numbers):
        """Add one concept or episode for each of `numbers`, and return this harness."""
        for number in numbers:
            self.view.add({"n": number})
        return self

    def get_numbers(self):
        """Return the ^n value of each concept or episode."""
        return [entry["n"] for entry in self.view]


@pytest.fixture(params=["smem", "epmem"])
def command_name(request):
    return request.param


def test_relative_path_is_unaffected_by_directory_change(command_name, monkeypatch):
    memory = MemoryHarness(command_name, "a.db").add_numbers(1)
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    memory.set_option("learning", True)
    assert (memory.get_numbers(), os.listdir()) == ([1], [])


def test_database_can_be_detached_and_reattached(command_name):
    memory = MemoryHarness(command_name, "a.db").add_numbers(1)
    memory.set_option("database", "memory")
    memory.add_numbers(2).set_option("database", "file")
    memory.add_numbers(3).set_option("database", "memory")
    assert MemoryHarness(command_name, "a.db").get_numbers() == [1, 2, 3]


def test_database_that_includes_store_is_adopted(command_name):
    MemoryHarness(command_name, "a.db").add_numbers(1, 2).set_option("database", "memory")
    memory = MemoryHarness(command_name).add_numbers(1)
    memory.set_option("path", "a.db")
    assert memory.get_numbers() == [1, 2]


def test_fork_with_pending_database_succeeds_and_erases_nothing(command_name):
    MemoryHarness(command_name, "a.db").add_numbers(1).set_option("database", "memory")
    for append in True, False:
        memory = MemoryHarness(command_name).add_numbers(9)
        memory.set_option("append", append)
        memory.set_option("path", "a.db")
        agent_copy = memory.agent.fork()
        assert (agent_copy.semantic if command_name == "smem" else agent_copy.episodic)[1]["n"] == 9
        memory.set_option("database", "memory")
    assert MemoryHarness(command_name, "a.db").get_numbers() == [1]


@posix_only
def test_moved_database_keeps_commits_and_raises_error(command_name):
    memory = MemoryHarness(command_name, "a.db").add_numbers(1)
    os.rename("a.db", "moved.db")
    with pytest.raises(CogarchError, match=r"a\.db was moved or deleted"):
        memory.add_numbers(2)
    memory.set_option("path", "b.db")
    memory.set_option("database", "memory")
    assert MemoryHarness(command_name, "moved.db").get_numbers() == [1]
    assert MemoryHarness(command_name, "b.db").get_numbers() == [1, 2]


@posix_only
def test_database_can_be_detached_after_write_failure(command_name):
    memory = MemoryHarness(command_name, "a.db").add_numbers(1)
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    original_handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize("a.db-wal"), original_limits[1]))
    try:
        with pytest.raises(CogarchError, match="set `path` to another file"):
            memory.add_numbers(2)
        memory.set_option("database", "memory")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
        signal.signal(signal.SIGXFSZ, original_handler)
    assert memory.get_numbers() == [1, 2]
    with pytest.warns(CogarchWarning, match=r"a\.db is incomplete"):
        memory.agent.run(1)
    assert MemoryHarness(command_name, "a.db").get_numbers() == [1]


@posix_only
def test_child_process_exit_does_not_affect_parent_database(command_name):
    program = f"""
import os, sys, cogarch
agent = cogarch.Agent()
agent.settings["{command_name} path"] = "a.db"
store = agent.{"semantic" if command_name == "smem" else "episodic"}
store.add(dict(n=1))
if not os.fork():
    sys.exit()
os.wait()
store.add(dict(n=2))
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert MemoryHarness(command_name, "a.db").get_numbers() == [1, 2]


def test_failed_load_restores_erased_contents(command_name):
    memory = MemoryHarness(command_name, "a.db").add_numbers(1)
    with pytest.raises(LoadError):
        memory.agent.command(f"{command_name} --set append off; {command_name} --init; print X99")
    assert memory.get_numbers() == [1]
    memory.add_numbers(2).set_option("database", "memory")
    assert MemoryHarness(command_name, "a.db").get_numbers() == [1, 2]


@pytest.mark.parametrize("path", [None, "a.db"])
def test_failed_load_rolls_back_fact_changes(path):
    agent = MemoryHarness("smem", path).agent
    agent.command("smem --add {(@hub ^a 1 2 ^to @5 (0.25) @6 (0.75))}")
    original_tables = agent.runtime.memories.semantic.take_snapshot()["tables"]
    with pytest.raises(LoadError):
        agent.command("""
            smem --add {(@hub ^a 3 ^to @new (0.5)) (<x> ^b.c @hub) (@5 ^d 1)}
            smem --remove {(@hub ^a 1 ^to @5)}
            smem --clear
            smem --add {(<y> ^e 1)}
            print X99""")
    assert agent.runtime.memories.semantic.take_snapshot()["tables"] == original_tables
    if path:
        agent.settings["smem database"] = "memory"
        reopened_agent = MemoryHarness("smem", path).agent
        assert (
            reopened_agent.runtime.memories.semantic.take_snapshot()["tables"]["facts"]
            == original_tables["facts"]
        )


def test_failed_load_keeps_facts_added_before_run():
    agent = Agent()
    with pytest.raises(LoadError):
        agent.command("smem --add {(@1 ^a 1)}; run 1; smem --add {(@2 ^a 2)}; print X99")
    assert [concept.number for concept in agent.semantic] == [1]


@posix_only
@pytest.mark.filterwarnings("ignore:.*is incomplete")
@pytest.mark.parametrize("lazy_commit", [True, False])
def test_failed_commit_stops_run_and_run_resumes_with_another_database(command_name, lazy_commit):
    def start_storing(memory):
        memory.set_option("learning", True)
        memory.set_option("lazy-commit", lazy_commit)
        memory.agent.add_rules("""
            sp {begin (state <s> ^superstate nil -^n) --> (<s> ^operator.name begin)}
            sp {apply*begin (state <s> ^operator.name begin) --> (<s> ^n 1)}
            sp {step (state <s> ^n <n>) --> (<s> ^operator.n <n>)}
            sp {apply*step (state <s> ^operator.n <n>) --> (<s> ^n <n> - (+ <n> 1))}
            sp {store (state <s> ^n <n> ^smem.command <c>) --> (<c> ^store.n <n>)}""")
        memory.agent.run(3)
        return memory

    memory = start_storing(MemoryHarness(command_name, "a.db"))
    reference_memory = start_storing(MemoryHarness(command_name))
    os.remove("a.db")
    with pytest.raises(CogarchError, match="moved or deleted"):
        memory.agent.run(3)
    memory.set_option("path", "b.db")
    for harness in memory, reference_memory:
        harness.agent.run(10 - harness.agent.statistics.decisions)
    memory.set_option("database", "memory")
    assert MemoryHarness(command_name, "b.db").get_numbers() == reference_memory.get_numbers()


def test_failed_commit_is_reported_with_the_exception_that_ended_the_run(tmp_path):
    agent, path = Agent(), tmp_path / "episodes.db"
    agent.command(f"epmem --enable; epmem --set path {path}; run 2")
    agent.on_output(lambda: (path.unlink(), 1 / 0))
    with pytest.raises(ZeroDivisionError) as caught:
        agent.run(5)
    assert "episodes.db was moved or deleted" in caught.value.__notes__[0]
