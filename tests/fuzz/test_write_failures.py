"""A writer that fails at any step leaves the previous file intact, and no other file."""

import errno
import os
import resource
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner

from cogarch import Agent, CogarchError
from cogarch.cli import main
from cogarch.common.files import write_file
from cogarch.display import draw_goal_stack, draw_memory
from cogarch.domains.urban import generate_map, save_map
from cogarch.world.recording import Recorder
from tests.support.interrupts import call_with_interrupt

PREVIOUS_CONTENT = b"previous content\n"
REPLACEMENT_STEPS = [(os, "open"), (Path, "open"), (os, "fsync"), (os, "replace")]
PERMISSION_STEPS = [(os, "chmod"), (os, "utime")]


def create_agent():
    agent = Agent("blocks", seed=1, output=lambda text: None)
    agent.command("chunk always; epmem --enable; run")
    agent.semantic.add({"number": list(range(20))})
    return agent


@cache
def create_recording():
    agent = Agent("blocks", seed=1, output=lambda text: None)
    recorder = Recorder(agent)
    agent.run(3)
    return recorder.recording


def make_command_writer(template):
    return lambda agent, path: agent.command(template.format(path))


# The replay page, fitted rules and the files of the studies are written by `write_file`.
WRITERS = {
    "file.txt": lambda agent, path: write_file(path, "text\n" * 100, overwrite=True),
    "api.agent": lambda agent, path: agent.save(path, overwrite=True),
    "semantic.db": lambda agent, path: agent.semantic.backup(path, overwrite=True),
    "episodic.db": lambda agent, path: agent.episodic.backup(path, overwrite=True),
    "recording.json": lambda agent, path: create_recording().save(path, overwrite=True),
    "map.json": lambda agent, path: save_map(generate_map(16), path, overwrite=True),
    "command.agent": make_command_writer("save agent --force {}"),
    "agent.soar": make_command_writer("save agent --force {}"),
    "chunks.soar": make_command_writer("save chunks --force {}"),
    "export.soar": make_command_writer("smem --export --force {}"),
    "smem.db": make_command_writer("smem --backup --force {}"),
    "epmem.db": make_command_writer("epmem --backup --force {}"),
    "output.txt": make_command_writer("command-to-file --force {} print --all --full"),
    "appended.txt": make_command_writer("command-to-file --append {} print --all --full"),
    "memory.svg": lambda agent, path: draw_memory(agent.input_link, path, overwrite=True),
    "stack.svg": lambda agent, path: draw_goal_stack(agent, path, overwrite=True),
}


@contextmanager
def limit_file_size(size):
    """Make the operating system reject a write beyond `size` bytes, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def fail_function(owner, name, error):
    def raise_error(*arguments, **options):
        raise error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, raise_error)
        yield


def read_directory(directory):
    return {path.name: (path.read_bytes(), path.stat().st_mode) for path in directory.iterdir()}


def test_failed_write_changes_nothing(seed, tmp_path):
    generator, agent = Random(seed), create_agent()
    # Eight consecutive seeds cover all writers.
    for name in list(WRITERS)[seed % 8 :: 8]:
        path, write = tmp_path / name, WRITERS[name]
        write(agent, path)
        size = path.stat().st_size
        steps = [(Path, "open")] if name == "appended.txt" else list(REPLACEMENT_STEPS)
        if name.endswith(".svg"):  # Rendering is slow.
            steps = generator.sample(steps, 1)
        if generator.random() < 0.7:
            path.write_bytes(PREVIOUS_CONTENT)
            path.chmod(generator.choice([0o600, 0o640, 0o664]))
            steps += PERMISSION_STEPS * (len(steps) > 1)
        else:
            path.unlink()
        expected = read_directory(tmp_path)
        full_disk_error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        for failure in [
            limit_file_size(generator.randrange(size - size // 10)),
            *(fail_function(*step, full_disk_error) for step in steps),
        ]:
            with pytest.raises(CogarchError, match=name), failure:
                write(agent, path)
            assert read_directory(tmp_path) == expected
        with pytest.raises(KeyboardInterrupt), fail_function(*steps[-1], KeyboardInterrupt()):
            write(agent, path)
        assert read_directory(tmp_path) == expected
        write(agent, path)
        assert path.stat().st_size > len(PREVIOUS_CONTENT)
        assert name not in expected or path.stat().st_mode == expected[name][1]
    agent.reset()
    assert agent.run(1).decisions == 1


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # Ctrl-C between `open` and `with`.
def test_interrupt_leaves_the_previous_or_the_complete_file(seed, tmp_path):
    generator, path = Random(seed), tmp_path / "file.txt"

    def write():
        write_file(path, "new content", overwrite=True)

    path.touch()
    write()
    event_count, _ = call_with_interrupt(write, None)
    for event_index in generator.sample(range(event_count), 30):
        path.write_bytes(PREVIOUS_CONTENT)
        call_with_interrupt(write, event_index)
        assert list(tmp_path.iterdir()) == [path]
        assert path.read_bytes() in (PREVIOUS_CONTENT, b"new content")


def test_log_keeps_complete_records(seed, tmp_path):
    agent, path = Agent(), tmp_path / "run.log"
    agent.command(f"output log {path}")
    with limit_file_size(size := Random(seed).randrange(100)):
        output = "".join(agent.command("echo 123456789") for _ in range(11))
    assert path.read_text() == "123456789\n" * (size // 10)
    assert output.count(f"The log is closed. {path} cannot be written") == 1


def test_trace_keeps_complete_episodes(seed, tmp_path):
    arguments = [
        "play",
        "navigation",
        "--scripted",
        "--episodes",
        "3",
        "--seed",
        str(seed),
        "--out",
    ]
    complete_path, path = tmp_path / "complete.csv", tmp_path / "trace.csv"
    assert CliRunner().invoke(main, [*arguments, str(complete_path)]).exit_code == 0
    with limit_file_size(Random(seed).randrange(complete_path.stat().st_size)):
        result = CliRunner().invoke(main, [*arguments, str(path)])
    assert result.exit_code == 2 and f"{path} cannot be written" in result.stderr
    if path.exists():
        assert complete_path.read_text().startswith(path.read_text())
        assert path.read_text().endswith((",target\n", ",mine\n", ",fuel\n"))


@pytest.mark.parametrize("memory", ["smem", "epmem"])
def test_database_that_fails_to_commit_recovers(seed, memory, tmp_path):
    agent, path = Agent(), tmp_path / "memory.db"
    view = agent.semantic if memory == "smem" else agent.episodic
    agent.command(f"{memory} --set path {path}")
    view.add({"number": -1})
    with pytest.raises(CogarchError, match="memory.db"):
        with limit_file_size(Random(seed).randrange(20_000)):
            view.add({"number": list(range(2_000))})
    view.add({"number": -2})
    agent.command(f"{memory} --set database memory")
    reader = Agent()
    reader.command(f"{memory} --set path {path}")
    assert len(reader.semantic if memory == "smem" else reader.episodic) == len(view) == 3
    reader.command(f"{memory} --set database memory")
    assert list(tmp_path.iterdir()) == [path]
