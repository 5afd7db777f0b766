"""Tests of the transfer study and its metrics."""

import csv
import math
from pathlib import Path
from statistics import median

import networkx
import pytest
from click.testing import CliRunner
from support.urban_agents import RANDOM_WALK_RULES

from cogarch.cli import main
from cogarch.domains.urban import MapError
from cogarch.errors import CogarchWarning
from cogarch.experiments.transfer import StudyError, load_learner, run_study
from cogarch.experiments.transfer.metrics import compute_ratio, find_near_optimal_episode
from cogarch.world.recording import Recording


def write_agent_file(directory, text, name="mine.soar"):
    (directory / name).write_text(text, encoding="utf-8")
    return directory / name


def make_transfer_rule(attributes):
    """Return a rule that creates a ^transfer object with `attributes` on the top state."""
    return f"sp {{carry (state <s> ^superstate nil) --> (<s> ^transfer <t>) (<t> {attributes})}}"


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_ratios_use_medians_and_may_be_nan():
    assert compute_ratio([30, 40, 900], [9, 10, 11]) == 4
    assert compute_ratio([30, 40, 900], [9, 10, 11], optimum=5) == 7
    assert compute_ratio([40, 40, math.inf], [10]) == 4
    for without_transfer, with_transfer, optimum in (40, 5, 5), (math.inf, 9, 0), (40, math.inf, 0):
        assert math.isnan(compute_ratio([without_transfer], [with_transfer], optimum))


def test_near_optimal_requires_three_consecutive_episodes():
    assert find_near_optimal_episode([50, 10, 30, 12, 12, 12, 40], 10) == 4
    assert find_near_optimal_episode([50, 10, 50, 10], 10) == math.inf


def test_command_writes_consistent_tables_and_does_not_overwrite_them(tmp_path):
    arguments = ["transfer", "--level", "2", "--trials", "3", "--jobs", "1", "--out", str(tmp_path)]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    summary = read_csv_rows(tmp_path / "summary.csv")
    trials = read_csv_rows(tmp_path / "trials.csv")
    assert list(summary[0])[:4] == ["level", "agent", "time_ratio", "transfer_ratio"]
    assert [row["agent"] for row in summary] == ["memory", "search", "rl", "semantic", "episodic"]
    for row in summary:
        seconds_with, seconds_without = (
            median(
                float(trial["seconds"])
                for trial in trials
                if (trial["agent"], trial["transfer"]) == key
            )
            for key in ((row["agent"], "yes"), (row["agent"], "no"))
        )
        optimum = float(row["optimal_seconds"])
        assert float(row["time_ratio"]) == pytest.approx(seconds_without / seconds_with)
        assert float(row["transfer_ratio"]) == pytest.approx(
            (seconds_without - optimum) / (seconds_with - optimum)
        )
    assert {row["detour"] for row in read_csv_rows(tmp_path / "maps.csv")} == {str(18 - 14)}
    assert len(read_csv_rows(tmp_path / "episodes.csv")) == 3 * 2 * 50
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "Figure 3" in report and "Figure 4" in report
    assert CliRunner().invoke(main, arguments).exit_code == 2
    assert (tmp_path / "report.html").read_text("utf-8") == report


def test_results_depend_on_seed_but_not_on_worker_count():
    serial_trials, parallel_trials, reseeded_trials = (
        run_study(generated=20, levels=[1], trials=2, seed=seed, jobs=jobs).trials
        for seed, jobs in ((5, 1), (5, 2), (6, 1))
    )
    assert serial_trials == parallel_trials != reseeded_trials


def test_multiple_maps_are_aggregated_by_median():
    study = run_study(generated=20, maps=3, levels=[0], trials=3, jobs=1)
    ratios = [results[0].time_ratio for results in study.by_map.values()]
    assert len(set(ratios)) == 3 and study.summary[0].time_ratio == median(ratios)
    assert " of 3 maps" in str(study)


def test_all_agents_solve_graphml_network(tmp_path):
    networkx.write_graphml(networkx.grid_2d_graph(4, 5), tmp_path / "rooms.graphml")
    study = run_study(map=tmp_path / "rooms.graphml", trials=1, jobs=1)
    assert [result.unsolved for result in study.summary] == [0] * 15


def test_only_declared_knowledge_is_transferred(tmp_path):
    rules_without_memory = "source urban/search\nexcise search*transfer\n" + make_transfer_rule(
        "^source survey"
    )
    agents = [write_agent_file(tmp_path, rules_without_memory), "search"]
    study = run_study(agents=agents, levels=[0], trials=5, jobs=1)
    user_trials, bundled_trials = (study.select_trials(0, Path(agent).name) for agent in agents)
    assert {trial.training.elements_carried for trial in user_trials} == {0}
    assert {trial.with_transfer.moves for trial in bundled_trials} == {6}
    assert median(trial.with_transfer.moves for trial in user_trials) > 6


def test_default_transfer_settings_follow_agent_settings(tmp_path):
    default_learner = load_learner(write_agent_file(tmp_path, RANDOM_WALK_RULES))
    assert (default_learner.rules, default_learner.memory, default_learner.episodes) == (
        ("chunks", "values"),
        (),
        1,
    )
    rl_learner = load_learner(
        write_agent_file(tmp_path, RANDOM_WALK_RULES + "rl --set learning on")
    )
    assert rl_learner.episodes == 200 and not rl_learner.store
    smem_learner = load_learner(write_agent_file(tmp_path, RANDOM_WALK_RULES + "smem --enable"))
    assert smem_learner.store == ("semantic",)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("^memroy map", r"has no \^memroy"),
        ("^rules all", "must be chunks or values, not all"),
        ("^store working", "must be semantic or episodic, not working"),
        ("^episodes 0", "must be an integer"),
        ("^episodes 1 2", "must have one value, not 2"),
        ("^most-areas 15", "maps of up to 15 areas, and the map has 16"),
        ("^source explore", "find-flag or survey"),
        ("^memory io", r"after the source: \^io is architectural"),
    ],
)
def test_invalid_transfer_setting_error_names_agent_and_cause(attributes, message, tmp_path):
    file = write_agent_file(tmp_path, RANDOM_WALK_RULES + make_transfer_rule(attributes))
    with pytest.raises(StudyError, match=f"mine.soar.*{message}"):
        run_study(agents=file, generated=16, levels=[0], trials=1, jobs=1)


def test_missing_transfer_attribute_warns_and_study_continues(tmp_path):
    file = write_agent_file(tmp_path, RANDOM_WALK_RULES + make_transfer_rule("^memory veiw"))
    with pytest.warns(CogarchWarning, match=r"left no \^veiw to transfer. Did you mean view"):
        study = run_study(agents=[file, "search"], generated=16, levels=[0], trials=2, jobs=1)
    [remark] = study.list_remarks()
    assert "mine.soar: nothing was transferred" in remark


def test_halting_agent_is_not_near_optimal(tmp_path):
    text = "sp {quit (state <s> ^io.input-link.area) --> (halt)}" + make_transfer_rule(
        "^episodes 2"
    )
    study = run_study(agents=write_agent_file(tmp_path, text), levels=[2], trials=1, jobs=1)
    [result] = study.summary
    assert result.near_optimal_with == result.near_optimal_without == math.inf
    assert "not near-optimal" in study.save(tmp_path / "out").read_text("utf-8")


def test_unsupported_level_is_skipped_unless_requested(tmp_path):
    networkx.write_graphml(networkx.path_graph(8), tmp_path / "row.graphml")
    arguments = {"map": tmp_path / "row.graphml", "agents": "search", "trials": 1, "jobs": 1}
    with pytest.warns(CogarchWarning, match="level 2.*needs a loop"):
        assert run_study(**arguments).levels == [0, 1]
    with pytest.raises(MapError, match="level 2.*needs a loop"):
        run_study(levels=[0, 2], **arguments)


def test_failing_agent_has_undefined_ratios_and_escaped_name(tmp_path):
    text = "sp {quit (state <s> ^io.input-link.area.id <id>) --> (<s> ^x (sqrt -1)) (halt)}"
    with pytest.warns(CogarchWarning, match="no square root"):
        study = run_study(
            agents=write_agent_file(tmp_path, text, "$a&b$.soar"), levels=[0], trials=2, jobs=1
        )
    report = study.save(tmp_path / "out").read_text("utf-8")
    [row] = read_csv_rows(tmp_path / "out" / "summary.csv")
    assert row["time_ratio"] == row["transfer_ratio"] == "undefined"
    assert row["unsolved"] == "4"
    assert "4 of 4 runs did not reach the flag" in str(study)
    assert "$a&amp;b$" in report and "$a&b$" not in report


def test_report_links_replays_that_match_measured_trials(tmp_path):
    study = run_study(levels=[1], trials=1, jobs=1)
    report = study.save(tmp_path).read_text("utf-8")
    for trial in study.trials:
        stem = f"replays/level-1-{trial.agent}"
        assert f'href="{stem}.html"' in report and (tmp_path / f"{stem}.html").exists()
        for condition, run in ("with", trial.with_transfer), ("without", trial.without_transfer):
            file = tmp_path / f"{stem}-{condition}.json"
            steps = Recording.load(file).episodes[0]["steps"]
            assert (
                sum("move" in text for step in steps for text, _ in step["commands"]) == run.moves
            )
            assert CliRunner().invoke(main, ["replay", str(file)]).exit_code == 0


def test_tilde_is_expanded_and_working_directory_is_unchanged(tmp_path, monkeypatch):
    home, working_directory = tmp_path / "chez Zoë", tmp_path / "elsewhere"
    for directory in home, working_directory, working_directory / "urban":
        directory.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(working_directory)
    write_agent_file(home, RANDOM_WALK_RULES)
    write_agent_file(working_directory / "urban", "not a rule", "rl.soar")
    networkx.write_graphml(networkx.path_graph(["=1+1", "</script><b>", "c"]), home / "a.graphml")
    command_line = (
        "--agent=~/mine.soar --agent=rl --map=~/a.graphml --out=~/out --level=0 --trials=1"
    )
    result = CliRunner().invoke(main, ["transfer", "--jobs=1", *command_line.split()])
    assert result.exit_code == 0, result.output
    assert [path.name for path in working_directory.iterdir()] == ["urban"]
    assert "<b>" not in (home / "out" / "replays" / "level-0-mine.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 100_001}, "from 1 to 100,000 trials"),
        ({"generated": 100_001}, "from 16 to 100,000 areas"),
        ({"generated": 100_000, "maps": 11}, "at most 1,000,000 areas, not 1,100,000"),
    ],
)
def test_study_exceeding_limits_is_rejected(options, message):
    with pytest.raises((StudyError, MapError), match=message):
        run_study(**options)


def test_small_generated_value_suggests_maps_option():
    result = CliRunner().invoke(main, ["transfer", "--generated", "3"])
    assert result.exit_code == 2 and "--generated 100 --maps 3" in result.stderr
