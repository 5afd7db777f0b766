"""Files that the released version wrote still open whole. Never regenerate `released/`."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from cogarch import Agent
from cogarch.cli import main
from cogarch.domains.urban import load_map, load_scenario, save_map
from cogarch.experiments.navigation.traces import compute_learning_curve
from cogarch.experiments.navigation.trial import RepeatResult
from cogarch.experiments.runner.journal import Journal
from cogarch.experiments.runner.output_directory import OutputDirectory
from cogarch.experiments.transfer.trial import Trial

RELEASED = Path(__file__).with_name("released")
EXPECTED = json.loads((RELEASED / "format-2.expected.json").read_bytes())


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """A copy of the files, since opening a database may write to it."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def list_concepts(agent):
    return agent.command("print @").splitlines()


def list_episodes(agent):
    return [agent.command(f"epmem --print {number}") for number in (1, 5)]


def assert_agent_matches(agent, expected):
    assert {name: agent.rule(name) for name in agent.rules} == expected["rules"]
    assert list(agent.chunks) == expected["chunks"]
    assert {name: list(value) for name, value in agent.values().items()} == expected["values"]
    assert agent.firing_counts() == expected["firing_counts"]
    settings = {name: str(agent.settings[name]) for name in expected["settings"]}
    assert settings == expected["settings"]
    assert list(agent.statistics) == expected["statistics"]
    assert agent.command("print --depth 9 --internal S1").splitlines() == expected["elements"]
    assert list_concepts(agent) == expected["concepts"]
    assert list_episodes(agent) == expected["episodes"]


def test_a_saved_agent_loads_and_continues_as_in_the_released_version():
    agent = Agent.load("format-2.agent")
    assert_agent_matches(agent, EXPECTED["loaded"])
    agent.run(10)
    assert_agent_matches(agent, EXPECTED["after_10_decisions"])


def test_a_saved_agent_that_links_to_a_removed_substate_loads():
    """The released version wrote this file, but could not load it."""
    agent = Agent.load("format-2-substate-link.agent")
    assert "(S2 ^operator O2 +)" in agent.command("print S2")
    assert str(agent.state["sub"]) == "S2"
    assert agent.run(3).decisions == 3


def test_a_format_3_agent_continues_in_its_substate():
    """The file has `learner.soar` before its fourth substate returns a result."""
    agent = Agent.load(RELEASED.with_name("format-3.agent"))
    assert (list(map(str, agent.states)), agent.statistics.decisions) == (["S1", "S5"], 9)
    agent.run(5)
    assert (agent.chunks, agent.statistics.impasses) == (["chunk*apply*add*t9-1"], 4)
    assert agent.state["log"].all("entry") == [0, 1, 3, 4, 6, 7, 9, 10]
    assert list(agent.values().values()) == [(7.4270014102767, 4), (9.703816810121708, 4)]


def test_a_semantic_database_has_all_its_concepts():
    agent = Agent()
    agent.command("smem --set path semantic-1.db")
    assert list_concepts(agent) == EXPECTED["loaded"]["concepts"]
    assert agent.semantic["fay"]["friend"]["owner"]["name"] == "Ann"


def test_an_episodic_database_has_its_episodes():
    agent = Agent()
    agent.command("epmem --set path episodic-1.db")
    assert list_episodes(agent) == EXPECTED["loaded"]["episodes"]


@pytest.mark.parametrize("options", [[], ["--as-recorded"]])
def test_a_recording_replays_without_divergence(options):
    result = CliRunner().invoke(main, ["replay", "recording-1.json", *options])
    assert (result.exit_code, result.output) == (0, "The run is the same: 45 decisions checked.\n")


def test_a_version_2_recording_replays_a_function_exception():
    result = CliRunner().invoke(main, ["replay", str(RELEASED.with_name("recording-2.json"))])
    assert (result.exit_code, result.output) == (0, "The run is the same: 11 decisions checked.\n")


def test_a_map_is_saved_again_unchanged():
    save_map(load_map("map-1.json"), "copy.json")
    assert Path("copy.json").read_bytes() == Path("map-1.json").read_bytes()


def test_a_scenario_has_its_start_and_flags():
    scenario = load_scenario("scenario-1.toml")
    assert (scenario.start, scenario.source.flag, scenario.target.flag) == (0, 15, 14)


def test_a_navigation_trace_has_its_pilot_and_outcome():
    assert compute_learning_curve("trace-1.csv") == ("scripted", [100.0])


@pytest.mark.parametrize(
    ("study", "result_type"), [("transfer", Trial), ("navigation", RepeatResult)]
)
def test_every_entry_of_a_journal_decodes_without_loss(study, result_type):
    [path] = Path().glob(f"{study}-*.journal")
    journal = Journal(Path(), study, None, result_type)
    # The fingerprint covers the source code, so only the version that wrote it computes it.
    journal.path, journal.fingerprint = path, path.stem.removeprefix(f"{study}-")
    expected = [json.loads(line.partition(b" ")[2]) for line in path.read_bytes().splitlines()[1:]]
    assert len(expected) == 2
    assert json.loads(json.dumps(list(journal.read_results().items()), default=vars)) == expected


def test_a_manifest_identifies_the_files_that_its_study_wrote():
    names = sorted(
        path.name
        for path in OutputDirectory("results", True).list_manifest_files("cogarch-results.json")
    )
    assert names == ["summary.csv", "t-tests.csv", "trials.csv"]


def test_checker_findings_keep_their_keys_and_values():
    result = CliRunner().invoke(main, ["check", "typo.soar", "--json"])
    actual, expected = json.loads(result.output), json.loads(Path("findings-1.json").read_bytes())
    for finding in actual["findings"] + expected["findings"]:
        assert finding.pop("message")  # The wording is not part of the format.
    assert actual == expected
