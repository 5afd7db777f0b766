"""Tests of recording, parsing and fitting navigation traces."""

import csv
from random import Random

import pytest
from click.testing import CliRunner
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from cogarch.cli import main
from cogarch.domains.navigation.simulation import SENSORS, Outcome, Simulation
from cogarch.domains.navigation.terminal_ui import render_gauges
from cogarch.experiments.navigation.csv_table import CsvTable, TraceError
from cogarch.experiments.navigation.traces import (
    EXAMPLE_TRACE_PATH,
    TraceWriter,
    compute_learning_curve,
)

EXAMPLE_TEXT = EXAMPLE_TRACE_PATH.read_text("utf-8")
HEADER, _, BODY = EXAMPLE_TEXT.partition("\n")


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def write_trace(directory, text):
    """Write `text` to trace.csv in `directory`, and return its path."""
    (directory / "trace.csv").write_bytes(text.encode())
    return directory / "trace.csv"


def run_play_command(keys, *arguments):
    """Run `cogarch play navigation` with `arguments`, sending `keys` as keyboard input."""
    with create_pipe_input() as pipe_input, create_app_session(pipe_input, DummyOutput()):
        pipe_input.send_text(keys)
        return run_cli("play", "navigation", *arguments)


def test_spreadsheet_export_gives_same_fit(tmp_path):
    title = "\ufeffMy flights,,\n\n" + HEADER.replace("-", " ").title()
    text = f"{title}\n{BODY.replace(',20,', ',20.0,')}\n,,,,\n"
    path = write_trace(tmp_path, text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"))
    expected_output = run_cli("fit", "--example").output
    assert run_cli("fit", path).output == expected_output
    rows = {line.split()[0]: line.split()[1:] for line in expected_output.splitlines()[2:]}
    assert "scripted pilot" in expected_output
    for method in ("cart", "entropy", "mdl", "network"):
        assert float(rows[method][0]) > float(rows["commonest"][0]) + 15


def test_scores_use_held_out_rows(tmp_path):
    generator = Random(0)
    rows = "".join(f"{generator.random()},{generator.choice([-32, 32])}\n" for _ in range(200))
    output = run_cli("fit", write_trace(tmp_path, "x,turn\n" + rows), "--inputs", "x").output
    for _, accuracy, error, *_ in map(str.split, output.splitlines()[2:]):
        assert float(accuracy) < 62
        assert float(error) == pytest.approx(4 * (1 - float(accuracy) / 100))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            EXAMPLE_TEXT.replace("bearing", "baering"),
            "has no column bearing. Did you mean baering?",
        ),
        (EXAMPLE_TEXT.replace("speed,outcome", "turn,outcome"), "two columns called turn"),
        (EXAMPLE_TEXT.replace(",200,", ",full,", 1), "trace.csv:2: fuel is 'full'"),
        (EXAMPLE_TEXT.replace(",200,", ",,", 1), "trace.csv:2: fuel is empty"),
        (EXAMPLE_TEXT.replace(",200,", ",2,0,0,", 1), "trace.csv:2: this row has 20 cells"),
        (EXAMPLE_TEXT.replace("\n1,", "\n2,"), "version 2"),
        ("\n".join(EXAMPLE_TEXT.splitlines()[:5]), "needs at least 20"),
        (HEADER, "no rows"),
        (EXAMPLE_TEXT.replace(",", " "), "with commas, semicolons or tabs between"),
        ("", "has no columns sonar-1"),
    ],
    ids=lambda value: value[-20:],
)
def test_invalid_trace_is_rejected_with_cause(tmp_path, text, message):
    result = run_cli("fit", write_trace(tmp_path, text))
    assert result.exit_code == 2 and message in result.output


@pytest.mark.parametrize(
    ("cell", "delimiter", "expected"),
    [
        ('"1,316"', ",", 1316),
        ("1.316", ",", 1.316),
        ("1 316", ";", 1316),
        ("1.316,5", ";", 1316.5),
        ("0,125", ";", 0.125),
        ("\u221232", "\t", -32),
    ],
)
def test_locale_specific_numbers_are_parsed(tmp_path, cell, delimiter, expected):
    path = write_trace(tmp_path, f"a{delimiter}b\n{cell}{delimiter}0\n")
    assert CsvTable(path, "ab").parse_numeric_column("a") == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n"1,125","0,5"\n', 1.125),
        ('a,b\n1.125,"0,5"\n', 1125),
        ('a,b\n"1,125",0.5\n', 1125),
        ("a;b\n1,125;-12,25\n", 1.125),
        ("a;b\n1.125;0,125\n", 1125),
        ("a\tb\n1.125\t1234.567\n", 1.125),
    ],
)
def test_decimal_separator_is_inferred_from_other_cells(tmp_path, text, expected):
    assert CsvTable(write_trace(tmp_path, text), "ab").parse_numeric_column("a") == [expected]


def test_leading_empty_columns_and_repeated_headers_are_ignored(tmp_path):
    path = write_trace(tmp_path, ",,,Title\n,,,a,b\n,,,1,2\n,,,A,B\n,,,3,4\n")
    assert CsvTable(path, "ab").parse_numeric_column("b") == [2, 4]


def test_ambiguous_number_is_rejected(tmp_path):
    with pytest.raises(TraceError, match="thousands or a fraction"):
        CsvTable(write_trace(tmp_path, "a;b\n1.316;0\n"), "ab").parse_numeric_column("a")


def test_scripted_policy_reproduces_example_trace(tmp_path):
    options = "--scripted --seed 0 --motion stationary --noise 0.05 --out".split()
    run_cli("play", "navigation", *options, tmp_path / "new.csv")
    assert (tmp_path / "new.csv").read_text() == EXAMPLE_TEXT


def test_play_records_each_action_with_preceding_readings(tmp_path):
    trace_path = tmp_path / "mine.csv"
    result = run_play_command("d" * 203 + "\r\x1b[D4w?q", "--out", trace_path, "--mines", 0)
    rows = list(csv.DictReader(trace_path.read_text().splitlines()))
    assert "Recorded 2 episodes" in result.output
    assert [row["outcome"] for row in rows] == [""] * 199 + ["fuel", "", ""]
    columns = ("episode", "fuel", "last-turn", "turn", "speed")
    assert [[row[name] for name in columns] for row in rows[-2:]] == [
        ["2", "200", "0", "-32", "20"],
        ["2", "199", "-32", "0", "40"],
    ]


def test_existing_files_are_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    existing_path = write_trace(tmp_path, "original")
    assert run_play_command("wq", "--out", existing_path).exit_code == 2
    assert run_cli("fit", "--example", "--rules", existing_path).exit_code == 2
    for keys in ("wq", "wq", "q"):
        run_play_command(keys)
    assert existing_path.read_text() == "original"
    assert len(list(tmp_path.glob("navigation-trace-*.csv"))) == 2


def test_sonar_bar_height_is_proportional_to_distance():
    readings = (220, 220, 220, 40, 220, 220, 0, 900, -60, 100, 0, 20)
    lines = render_gauges(readings)
    heights = [sum(line[10 + 5 * bar] == "#" for line in lines[1:12]) for bar in range(7)]
    assert heights == [11, 11, 11, 2, 11, 11, 0]
    assert "O . |" in lines[14] and len(readings) == len(SENSORS)


def test_learning_curve_averages_last_ten_completed_episodes(tmp_path):
    readings = [Simulation(0).readings] * 3
    with (tmp_path / "trace.csv").open("w", newline="") as file:
        writer = TraceWriter(file, "human")
        for outcome in [Outcome.MINE, None, Outcome.FUEL] + [Outcome.TARGET] * 10:
            writer.write_episode(readings, outcome)
    pilot, curve = compute_learning_curve(tmp_path / "trace.csv")
    assert pilot == "human"
    assert curve[:4] == pytest.approx([0, 0, 100 / 3, 50]) and curve[9:] == [80, 90, 100]


def test_generated_rules_use_canonical_sensor_names(tmp_path):
    rule_path = tmp_path / "pilot.soar"
    run_cli(
        "fit", "--example", "--inputs", "Sonar 4,BEARING", "--target", "Turn", "--rules", rule_path
    )
    result = run_cli("run", rule_path, "--world", "navigation", "--seed", 0, "--trace", 0)
    assert result.exit_code == 0 and "Episode 1: reward" in result.output
    assert (
        "source navigation/fitted" in rule_path.read_text() and "^bearing" in rule_path.read_text()
    )


def test_class_present_in_only_one_fold_is_never_predicted(tmp_path):
    rows = "".join(f"{step},{32 * (step == 19)}\n" for step in range(20))
    output = run_cli("fit", write_trace(tmp_path, "x,turn\n" + rows), "--inputs", "x").output
    assert all(float(line.split()[1]) <= 95 for line in output.splitlines()[2:])
    assert len(output.splitlines()) == 7


def test_trace_sorted_by_turn_gives_same_fit_and_learning_curve(tmp_path):
    lines = sorted(BODY.splitlines(), key=lambda line: line.split(",")[::-1])
    path = write_trace(tmp_path, "\n".join([HEADER, *lines]))
    assert run_cli("fit", path).output == run_cli("fit", "--example").output
    text = "episode,outcome\n2,target\n1,mine\n"
    assert compute_learning_curve(write_trace(tmp_path, text)).success_percent == [0, 50]


def test_table_sorted_by_class_is_predicted(tmp_path):
    rows = "".join(f"{100 * label + x},{label}\n" for label in range(5) for x in range(10))
    output = run_cli("fit", write_trace(tmp_path, "x,turn\n" + rows), "--inputs", "x").output
    assert [line.split()[1] for line in output.splitlines()[2:5]] == ["100.0"] * 3


def test_integer_beyond_float_precision_is_rejected(tmp_path):
    table = CsvTable(write_trace(tmp_path, f"x\n1\n{2**53 + 1}\n"), ["x"])
    with pytest.raises(TraceError, match=f"trace.csv:3: x is {2**53 + 1}"):
        table.parse_numeric_column("x")
