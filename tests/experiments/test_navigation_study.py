"""Tests of the navigation study and its analysis."""

import csv
import math

import pytest
from click.testing import CliRunner
from scipy.stats import ttest_rel

from cogarch import CogarchWarning
from cogarch.cli import main
from cogarch.domains.navigation.simulation import Conditions
from cogarch.domains.navigation.training import Trainer
from cogarch.experiments.navigation import analysis
from cogarch.experiments.navigation.study import navigation_study, resolve_agent_files
from cogarch.experiments.navigation.traces import EXAMPLE_TRACE_PATH
from cogarch.experiments.navigation.trial import Trial
from cogarch.models import DivergedError
from cogarch.world.recording import Recording

SMALL_STUDY_OPTIONS = {"training": [1, 2], "repeats": 2, "tests": 4, "jobs": 1}


def run_navigation_command(*arguments):
    return CliRunner().invoke(main, ["navigation", *map(str, arguments)])


def test_command_writes_results_and_does_not_overwrite_them(tmp_path):
    arguments = [
        *"--training 3,2 --repeats 2 --tests 3 --jobs 1 --human".split(),
        EXAMPLE_TRACE_PATH,
    ]
    result = run_navigation_command(*arguments, "--out", tmp_path)
    assert result.exit_code == 0, result.output
    header, *rows = csv.reader((tmp_path / "summary.csv").read_text().splitlines())
    assert header[:4] == ["agent", "training_episodes", "success_percent", "standard_deviation"]
    assert [row[:2] for row in rows[:3]] == [["a-rel", "2"], ["a-rel", "3"], ["a-remrel", "2"]]
    for trial in csv.DictReader((tmp_path / "trials.csv").read_text().splitlines()):
        assert (
            sum(int(trial[column]) for column in ("reached_target", "hit_mine", "out_of_fuel")) == 3
        )
    report = (tmp_path / "report.html").read_text("utf-8")
    for expected in ("Figure 1", "Figure 2", "a-rel ahead of q-rel-epochs", "Hypothesis 2, a-rel"):
        assert expected in report
    replays = list((tmp_path / "replays").glob("*.html"))
    assert len(replays) == 7 and all(f"replays/{page.name}" in report for page in replays)
    assert run_navigation_command(*arguments, "--out", tmp_path).exit_code == 2


@pytest.mark.parametrize("agent", ["a-remrel", "a-chunk", "q-rel", "online"])
def test_recorded_episode_replays_without_models(tmp_path, agent):
    navigation_study(agent, **SMALL_STUDY_OPTIONS).save(tmp_path)
    (path,) = (tmp_path / "replays").glob("*.json")
    result = CliRunner().invoke(main, ["replay", str(path)])
    assert result.exit_code == 0, result.output
    legends = {shape.get("legend") for shape in Recording.load(path).shapes}
    assert legends >= {"mine", "sonar", "vehicle and track", "target"}


def test_results_depend_on_seed_but_not_on_workers_or_other_trials():
    agents = ["a-remrel", "online", "q-rel"]
    serial_trials = navigation_study(agents, **SMALL_STUDY_OPTIONS).trials
    assert navigation_study(agents, **SMALL_STUDY_OPTIONS | {"jobs": 2}).trials == serial_trials
    assert navigation_study(agents, **SMALL_STUDY_OPTIONS, seed=1).trials != serial_trials
    trial_subset = navigation_study(
        agents[::-1], **SMALL_STUDY_OPTIONS | {"training": [2], "repeats": 1}
    ).trials
    assert set(trial_subset) < set(serial_trials)


def test_temperature_affects_only_q_agents():
    greedy, boltzmann = (
        navigation_study(["a-rel", "q-rel"], **SMALL_STUDY_OPTIONS, temperature=temperature)
        for temperature in (None, 9)
    )
    assert greedy.trials[:4] == boltzmann.trials[:4] and greedy.trials[4:] != boltzmann.trials[4:]


def test_diverged_repeat_is_reported_as_failure(monkeypatch):
    def raise_diverged_error(_):
        raise DivergedError

    monkeypatch.setattr(Trainer, "fit_q_value", raise_diverged_error)
    results = navigation_study("q-rel", **SMALL_STUDY_OPTIONS)
    assert [(row.success_percent, row.diverged) for row in results.summary] == [(0, 2)] * 2


def test_agent_errors_are_reported_and_agent_name_is_escaped(tmp_path):
    rule_path = tmp_path / "_$a&lt$.soar"
    rule_path.write_text("sp {oops (state <s> ^superstate nil) --> (<s> ^x (/ 1 0)) (halt)}")
    with pytest.warns(CogarchWarning, match="division by zero"):
        results = navigation_study(rule_path, **SMALL_STUDY_OPTIONS)
    assert {(trial.success_percent, trial.unfinished) for trial in results.trials} == {(0, 4)}
    assert "_$a&amp;lt$" in results._repr_html_() and "division by zero" in results._repr_html_()


def test_user_file_does_not_get_bundled_agent_name(tmp_path):
    (tmp_path / "a-rel.soar").touch()
    assert list(resolve_agent_files(["A_rel", tmp_path / "a-rel.soar"])) == [
        "a-rel",
        "a-rel.soar",
    ]


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("--agent onlin", "Did you mean online?"),
        ("--training 0", "from 1 to 10,000"),
        ("--training many", "Expected integers"),
        ("--temperature 0", "above 0"),
        ("--noise 5", "noise must be a number from 0 to 1"),
        ("--human nowhere.csv", "nowhere.csv cannot be read"),
    ],
)
def test_invalid_options_are_rejected_before_writing_files(tmp_path, command_line, message):
    result = run_navigation_command(*command_line.split(), "--out", tmp_path / "new")
    assert result.exit_code == 2 and message in result.output
    assert not list(tmp_path.rglob("*.*"))


@pytest.mark.parametrize(
    ("rel_scores", "remrel_scores", "verdict"),
    [
        ([70, 81, 90, 75], [80, 93, 99, 86], "refuted (a-remrel is significantly better at 9"),
        ([80, 93, 99, 86], [70, 81, 90, 75], "supported (a-rel is significantly better at 9"),
        ([70, 90, 80, 60], [90, 70, 60, 85], "not shown (no significant difference at 9"),
        ([70], [90], "not tested"),
    ],
)
def test_verdict_matches_paired_t_test(rel_scores, remrel_scores, verdict):
    trials = [
        Trial(agent, 9, repeat, score)
        for agent, scores in (("a-rel", rel_scores), ("a-remrel", remrel_scores))
        for repeat, score in enumerate(scores)
    ]
    (claim,) = [claim for claim in analysis.CLAIMS if claim.worse_agent == "a-remrel"]
    (comparison,) = analysis.compare_agents(analysis.group_trials(trials), claim)
    description = analysis.describe_verdict(claim, [comparison])
    assert verdict in description
    assert ("As in the paper" in description) == verdict.startswith("refuted")
    expected = (
        tuple(ttest_rel(rel_scores, remrel_scores))
        if len(remrel_scores) > 1
        else (math.nan, math.nan)
    )
    assert (comparison.t, comparison.p) == pytest.approx(expected, nan_ok=True)


def test_verdict_is_weak_if_minority_of_lengths_is_significant():
    claim = analysis.CLAIMS[0]
    comparisons = [
        analysis.Comparison(*claim[:3], length, 5.0, 2.0, p)
        for length, p in ((25, 0.5), (50, 0.01), (75, 0.2))
    ]
    assert "weakly supported" in analysis.describe_verdict(claim, comparisons)
    assert "weakly" not in analysis.describe_verdict(claim, comparisons[:2])


def test_bundled_agent_name_accepts_domain_prefix():
    assert resolve_agent_files(["navigation/a-rel"]) == resolve_agent_files(["a-rel"])


CHUNKING_HOMING_RULES = """
source navigation/steering
chunk always
sp {rate (state <s> ^impasse tie ^item <o> ^superstate <top>)
    (<top> ^io.input-link.bearing <b>) (<o> ^turn <t>)
    --> (<s> ^rating <r>) (<r> ^of <o> ^is (- 0 (abs (- <b> <t>))))}
sp {return (state <s> ^rating <r> ^superstate <top>) (<r> ^of <o> ^is <value>)
    --> (<top> ^operator <o> = <value>)}
"""


def test_intermediate_tests_do_not_affect_further_training(tmp_path):
    (tmp_path / "homing-chunks.soar").write_text(CHUNKING_HOMING_RULES)
    both_lengths, final_length_only = (
        navigation_study(
            tmp_path / "homing-chunks.soar", training=lengths, repeats=1, tests=20, jobs=1
        )
        for lengths in ([1, 2], [2])
    )
    assert both_lengths.trials[1:] == final_length_only.trials


def test_invalid_turn_error_names_rule(tmp_path):
    rule_path = tmp_path / "wide.soar"
    rule_path.write_text("sp {swerve (state <s> ^io.output-link <out>) --> (<out> ^steer.turn 45)}")
    result = run_navigation_command("--agent", rule_path, "--jobs", 1, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert "wide.soar:1: rule swerve: turn must be a number from -32 to 32" in result.output


def test_report_lists_deviations_from_paper():
    results = navigation_study(
        ["a-rel", "a-remrel"], **SMALL_STUDY_OPTIONS, conditions=Conditions(mines=3)
    )
    expected = "fewer repeats, fewer tests, other training lengths, other conditions"
    assert expected in results.caveat and expected in results.build_report().render_body()
    task = results.first_task._replace(
        lengths=(25, 50, 75, 100), tests=400, conditions=Conditions()
    )
    assert analysis.describe_deviations(task, repeat_count=10) == ""
