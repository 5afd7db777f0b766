"""Unusual paths, terminal encodings, closed pipes and source file encodings."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cogarch.cli import main

NON_ASCII_RULE = "sp {talk (state <s> ^type state) --> (write |é→| (crlf))}"
WORLD_SOURCE = """from cogarch.world import World

class Café(World):
    def __init__(self, size=1):
        self.size = size

    def perceive(self):
        return {f"size-{self.size}": 1}

def double(number):
    return 2 * number
"""
RULES = "sp {go (state <s> ^io.input-link.size-2 <n>) --> (write (double <n>)) (halt)}"


@pytest.fixture(autouse=True)
def home_directory(tmp_path, monkeypatch):
    directory = tmp_path / "Zoë's home"
    directory.mkdir()
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(directory))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    Path("talker.soar").write_text(NON_ASCII_RULE, "utf-8")
    return directory


def invoke_cli(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def run_cli_process(*arguments, stdout=subprocess.PIPE, **environment):
    command = [sys.executable, "-m", "cogarch", *arguments]
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | environment, timeout=60
    )


def test_paths_accept_tilde_spaces_and_non_ascii(home_directory):
    (home_directory / "mon monde.PY").write_text(WORLD_SOURCE, "utf-8-sig", newline="\r\n")
    (home_directory / "règles.soar").write_text(RULES)
    agent_arguments = (
        "~/règles.soar",
        "--world=~/mon monde.PY:Café",
        "-osize=2",
        "--functions=~/mon monde.PY",
    )
    assert invoke_cli("check", *agent_arguments).exit_code == 0
    output_options = "--record=~/a b/é.json", "--save=~/c d/é.agent"
    assert invoke_cli("run", *agent_arguments, *output_options).exit_code == 0
    assert invoke_cli("run", "~/c d/é.agent").exit_code == 0
    assert "The run is the same" in invoke_cli("replay", "~/a b/é.json", "--html=~/é.html").stdout
    play_result = invoke_cli("play", "navigation", "--scripted", "--episodes=1", "--out=~/é.csv")
    assert play_result.exit_code == 0
    assert {"é.html", "é.csv"} < set(os.listdir(home_directory))
    assert not Path("~").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WORLD_SOURCE.encode("utf-16"), "Save it as UTF-8"),
        (WORLD_SOURCE.encode("cp1252"), "Save it as UTF-8"),
        (WORLD_SOURCE.replace("(World):", "(World)").encode(), "my world.py:3:"),
        (b"import no_such_library", "needs no_such_library"),
    ],
    ids=["utf-16", "cp1252", "syntax", "import"],
)
@pytest.mark.parametrize("option", ["--world=my world.py:Café", "--functions=my world.py"])
def test_python_import_error_is_reported(content, message, option):
    Path("my world.py").write_bytes(content)
    result = invoke_cli("run", "talker.soar", option)
    assert result.exit_code == 2 and message in result.stderr


def test_unencodable_character_is_escaped():
    result = run_cli_process("run", "talker.soar", "--decisions=1", PYTHONIOENCODING="latin-1")
    assert result.returncode == 0 and b"\xe9\\u2192" in result.stdout


@pytest.mark.skipif(os.name != "posix", reason="Windows does not raise EPIPE for a closed pipe")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_broken_pipe_exits_silently_and_saves_recording(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        arguments = "run", "counter", "--record=run.json"
        result = run_cli_process(*arguments, stdout=pipe, PYTHONUNBUFFERED=unbuffered)
    assert (result.returncode, result.stderr) == (1, b"")
    assert Path("run.json").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and modes")
def test_overwrite_preserves_symlink_and_mode_and_rejects_fifo():
    Path("private.json").touch(0o600)
    Path("link.json").symlink_to("private.json")
    assert invoke_cli("run", "counter", "--record=link.json", "--overwrite").exit_code == 0
    assert Path("link.json").is_symlink() and Path("private.json").stat().st_size
    assert Path("private.json").stat().st_mode & 0o777 == 0o600
    os.mkfifo("pipe")
    assert "a pipe" in invoke_cli("run", "counter", "--record=pipe", "--overwrite").stderr
