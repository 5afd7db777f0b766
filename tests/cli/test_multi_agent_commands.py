"""A multi-agent world in `cogarch run`, `replay`, `repl`, `check` and `study`."""

import csv
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from cogarch.cli import main

URBAN = "urban/talking --world urban -o searchers=2"
RPS = "gym/q-learning --world pettingzoo:classic/rps_v2"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke_cli(arguments, input=None, expected_code=0):
    result = CliRunner().invoke(main, shlex.split(arguments), input, catch_exceptions=False)
    assert result.exit_code == expected_code, result.output
    return result.output


def test_each_agent_is_recorded_saved_and_replayed():
    invoke_cli(f"run {URBAN} --seed 1 --episodes 2 --record run.json --save end.cog")
    output = invoke_cli("replay run.searcher-1.json run.searcher-2.json --html page.html")
    assert output.count("The run is the same") == 2
    assert "searcher-2" in Path("page.html").read_text()
    invoke_cli(f"run {URBAN} --player searcher-2=end.searcher-2.cog")
    assert "--overwrite" in invoke_cli(f"run {URBAN} --record run.json", expected_code=2)


def test_agents_with_equal_rules_are_reproducible_but_choose_differently():
    output = invoke_cli(f"run {RPS} --seed 3 --episodes 5")
    assert output == invoke_cli(f"run {RPS} --seed 3 --episodes 5")
    assert output.count("reward 0,") < 10


def test_the_repl_reproduces_a_run_after_going_back():
    steps = invoke_cli(f"run {URBAN} --seed 2").split(", ")[1]
    output = invoke_cli(f"repl {URBAN} --seed 2", "run 12\nback 6\nrun\n")
    assert f"terminated (flag): {steps}" in output


def test_the_repl_focuses_on_a_later_player():
    world = "--world pettingzoo:classic/tictactoe_v3"
    output = invoke_cli(f"repl gym/random {world} --focus player_2", "print --depth 1 i2\nrun\n")
    assert "^step 1" in output and "terminated" in output


def test_check_knows_the_commands_without_the_agent_parameter():
    assert "warning:" not in invoke_cli(f"check {URBAN}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"run {URBAN} --player searcher-3=urban/exploring", "has no agent 'searcher-3'"),
        ("run counter --player a=counter", "requires a --world with several agents"),
        (f"repl {URBAN} --focus nobody", "has no agent 'nobody'"),
        (f"study {URBAN} --player nobody=counter --out out", "has no agent 'nobody'"),
    ],
)
def test_an_unknown_player_is_rejected(arguments, message):
    assert message in invoke_cli(arguments, expected_code=2)


def test_a_study_has_rows_and_replays_for_each_player_and_equals_a_run():
    arguments = f"{RPS} --player player_1=gym/random --episodes 2 --seed 4"
    invoke_cli(f"study {arguments} --seeds 1 --jobs 1 --source-option max_cycles=5 --out out")
    rows = list(csv.DictReader(Path("out/episodes.csv").read_text().splitlines()))
    run_output = invoke_cli(f"run {arguments}")
    control_rows = [row for row in rows if row["transfer"] == "no"]
    assert len(control_rows) == 4
    for row in control_rows:
        expected = f"{row['player']}: Episode {row['episode']}: reward {float(row['reward']):g},"
        assert expected in run_output
    recordings = sorted(map(str, Path("out/replays").glob("*.json")))
    assert invoke_cli(f"replay {shlex.join(recordings)}").count("The run is the same") == 4
