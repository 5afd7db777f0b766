from pathlib import Path

import pytest
from click.testing import CliRunner

from cogarch.cli import main

RULES = """
sp {propose (state <s> ^superstate nil -^done) --> (<s> ^operator <o> +) (<o> ^name finish)}
sp {apply (state <s> ^operator.name finish) --> (<s> ^done yes) (halt)}
"""


def invoke_cli(command_line):
    return CliRunner().invoke(main, command_line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def recording_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.soar").write_text(RULES)
    assert invoke_cli("run a.soar --record run.json").exit_code == 0


def test_identical_replay_exits_with_0():
    result = invoke_cli("replay run.json")
    assert (result.exit_code, result.output) == (0, "The run is the same: 1 decision checked.\n")


def test_divergent_replay_exits_with_1():
    Path("a.soar").write_text(RULES.replace("finish", "end"))
    result = invoke_cli("replay run.json")
    assert result.exit_code == 1
    assert "departs at decision 1 of episode 1" in result.stdout
    assert invoke_cli("replay run.json --as-recorded").exit_code == 0


def test_rules_option_overrides_recorded_files():
    Path("b.soar").write_text(RULES.replace("finish", "end"))
    assert invoke_cli("replay run.json --rules b.soar").exit_code == 1
    assert invoke_cli("replay run.json --rules c.soar").exit_code == 2


def test_bundled_agent_in_bundled_world_replays():
    command_line = "run urban/rl --world urban --episodes 2 --decisions 50 --record urban.json"
    assert invoke_cli(command_line).exit_code == 0
    assert '"files":["cogarch.rules:urban/' in Path("urban.json").read_text()
    assert invoke_cli("replay urban.json").output.startswith("The run is the same")


def test_html_requires_overwrite_to_replace_file():
    assert invoke_cli("replay run.json --html").exit_code == 0
    assert Path("run.html").read_text("utf-8").startswith("<!doctype html>")
    Path("run.html").write_text("mine")
    assert invoke_cli("replay run.json --html run.html").exit_code == 2
    assert Path("run.html").read_text() == "mine"
    assert invoke_cli("replay run.json run.json --html run.html --overwrite").exit_code == 0
    assert Path("run.html").read_text("utf-8").count('"title":"a"') == 2


def test_recording_after_html_option_is_parsed_as_input():
    recording = Path("run.json").read_text()
    Path("other.json").write_text(recording)
    assert invoke_cli("replay --html run.json").exit_code == 0
    assert invoke_cli("replay --overwrite --html run.json other.json").exit_code == 0
    assert Path("run.json").read_text() == recording
    assert Path("run.html").read_text("utf-8").count('"title":"a"') == 2


@pytest.mark.parametrize(("name", "message"), [("a.soar", "not a recording"), ("x", "cannot be")])
def test_invalid_recording_exits_with_2(name, message):
    result = invoke_cli(f"replay {name}")
    assert result.exit_code == 2 and message in result.stderr
