"""Tests of `cogarch study` and of study files."""

import shlex
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from cogarch.cli import main
from cogarch.experiments import StudyError, run_experiment_file

pytestmark = pytest.mark.usefixtures("bandit_directory")
STUDY_TOML = """\
version = 1
agents = [
    "learner.soar",
]
world = "bandit:Bandit"
episodes = 3
seeds = 2
max-decisions = 50

[settings]
"decide epsilon" = 0.5

[sweep]
"rl learning-rate" = [0.1, 0.3]
source.scale = [2]

[transfer]
episodes = 5
carry = ["values"]

[[transfer.sources]]
options = { best = 0 }

[[transfer.sources]]
world = "bandit.py:Bandit"
options = { best = 2 }
"""
EQUIVALENT_OPTIONS = """
    learner.soar --world bandit:Bandit --episodes 3 --seeds 2 --decisions 50
    --set "decide epsilon=0.5" --sweep "rl learning-rate=0.1,0.3" --sweep source.scale=2
    --source bandit:Bandit --source bandit:Bandit --source-option best=0 --source-option 2.best=2
    --source-episodes 5 --carry values
"""


def run_command(arguments):
    return CliRunner().invoke(
        main, ["study", *shlex.split(arguments), "--jobs=1"], catch_exceptions=False
    )


def test_file_with_bom_and_crlf_equals_options_from_any_directory():
    Path("study.toml").write_text(STUDY_TOML, "utf-8-sig", newline="\r\n")
    assert run_command(f"{EQUIVALENT_OPTIONS} --out options").exit_code == 0
    Path("other").mkdir()
    with chdir("other"):
        assert run_command("../study.toml --out ../file").exit_code == 0
    for name in "episodes.csv", "source-episodes.csv", "summary.csv", "report.html":
        assert Path("file", name).read_bytes() == Path("options", name).read_bytes()
    assert run_command("study.toml --out file").exit_code == 2
    replay = CliRunner().invoke(main, ["replay", "file/replays/learner.1.with-transfer.json"])
    assert replay.exit_code == 0, replay.output


def test_arguments_override_single_entries_of_file():
    Path("study.toml").write_text(STUDY_TOML)
    results = run_experiment_file("study.toml", seeds=1, sweep={"rl learning-rate": [1]}, jobs=1)
    keys = [(row["rl learning-rate"], row["source.scale"], row["seeds"]) for row in results.summary]
    assert keys == [(1, 2, 1)] * 2


def test_gymnasium_study_writes_documented_columns():
    pytest.importorskip("gymnasium")
    result = run_command(
        "gym/q-learning --world gym:Taxi-v4 --episodes 2 --seeds 2"
        ' --sweep "rl learning-rate=0.1,0.3" --out results/taxi'
    )
    header, *rows = Path("results/taxi/episodes.csv").read_text().splitlines()
    assert result.exit_code == 0 and len(rows) == 8
    assert header == "agent,rl learning-rate,seed,episode,reward,steps,decisions,ending,outcome"


@pytest.mark.parametrize("seed_options", ["--seeds 3", "--seeds 1 --seed 1"])
def test_failed_trial_gives_exit_status_one(seed_options):
    result = run_command(
        f"learner.soar --world bandit:Bandit -o failing-seed=1 --episodes 2 {seed_options}"
    )
    assert result.exit_code == 1 and "learner, seed 1: ZeroDivisionError" in result.stderr


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ("version = 1", "", ": The file has no version"),
        ("version = 1", "version = 2", ":1: version must be 1"),
        ('"learner.soar"', '"lerner.soar"', ":2: .*lerner.soar"),
        ('world = "bandit:Bandit"', "", ": world is missing"),
        ('"bandit:Bandit"', "bandit:Bandit", ":5:9: Invalid TOML.*quote text"),
        ('"bandit:Bandit"', r'"my\worlds.py:Bandit"', ":5:.*single quotes"),
        ("episodes = 3", "episods = 3", ":6: .*Did you mean episodes"),
        ("seeds = 2", 'seeds = "2"', ":7: seeds must be an integer"),
        ("= 50", "= 0.5", ":8: max_decisions must be an integer"),
        ("= 0.5", "= 5", ":11: `decide epsilon` takes"),
        ("learning-rate", "learning-rat", ":14: .*Did you mean rl learning-rate"),
        ("episodes = 5", "seeds = 5", ":18: .*Move it above"),
        ('["values"]', '["memory"]', ":19: .*transfer.memory"),
        ("best = 2", "bets = 2", ":24: .*Valid options"),
        ("bandit.py:", "absent.py:", ":25: There is no file absent.py"),
        ("max-decisions", "# \udcff", ":8: .*Save the file as UTF-8"),
    ],
)
def test_file_error_has_location_and_remedy(old_text, new_text, expected_message):
    Path("study.toml").write_text(STUDY_TOML.replace(old_text, new_text), errors="surrogateescape")
    with pytest.raises(StudyError, match=f"(?s)^study.toml{expected_message}"):
        run_experiment_file("study.toml", jobs=1)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("learner.soar", "--world is required"),
        ("absent.toml", "absent.toml cannot be read"),
        ("learner.soar --world bandit:Bandit --sweep best", "not NAME=VALUE"),
        ("learner.soar --world bandit:Bandit --carry values", "require --source"),
        ("learner.soar --world bandit:Bandit --source-option 2.best=1", "from 1 to 1"),
    ],
)
def test_invalid_options_give_exit_status_two(arguments, expected_message):
    result = run_command(arguments)
    assert result.exit_code == 2 and expected_message in result.stderr
