"""Tests of trial execution, output directories, tables, statistics and reports."""

import base64
import csv
import io
import json
import math
from hashlib import sha256
from random import Random
from xml.etree import ElementTree

import numpy as np
import pytest

from cogarch.errors import CogarchError
from cogarch.experiments.runner.output_directory import (
    MANIFEST_NAME,
    NumberedOutputDirectory,
    OutputDirectory,
)
from cogarch.experiments.runner.report import Link, Report
from cogarch.experiments.runner.statistics import compute_bootstrap_interval
from cogarch.experiments.runner.tables import format_csv, format_text_table
from cogarch.experiments.runner.trials import derive_seed, run_trials


def test_results_are_independent_of_worker_count():
    def run_trial(seed):
        return Random(seed).random()

    seeds = [derive_seed(7, "trial", number) for number in range(20)]
    expected = [run_trial(seed) for seed in seeds]
    assert run_trials(run_trial, seeds, jobs=1) == run_trials(run_trial, seeds, jobs=2) == expected
    assert len(set(expected)) == 20


def test_derived_seed_depends_on_every_label():
    argument_tuples = [(1, "a", 2), (2, "a", 2), (1, "b", 2), (1, "a", 3), (1, "a2"), (1, 2, "a")]
    assert len({derive_seed(*arguments) for arguments in argument_tuples}) == len(argument_tuples)
    assert derive_seed(1, np.int64(2)) == derive_seed(1, 2)


def test_progress_is_written_to_stderr_only_if_enabled(capsys):
    assert run_trials(abs, [], jobs=1) == []
    assert capsys.readouterr() == ("", "")
    run_trials(abs, [-1], jobs=1, progress="Trials")
    assert capsys.readouterr() == ("", "Trials\n")


@pytest.mark.parametrize("name", ["summary.csv", "report.html", "replays/rl.html"])
def test_existing_results_require_overwrite(tmp_path, name):
    OutputDirectory(tmp_path).write_files({name: "previous"})
    with pytest.raises(CogarchError, match="exists.*--overwrite"):
        OutputDirectory(tmp_path)
    assert (tmp_path / name).read_text() == "previous"
    OutputDirectory(tmp_path, overwrite=True).write_files({name: "new"})
    assert (tmp_path / name).read_text() == "new"


def test_unrelated_files_are_not_overwritten(tmp_path):
    (tmp_path / "map.json").write_text("mine")
    with pytest.raises(CogarchError, match="map.json exists"):
        OutputDirectory(tmp_path).write_files({"map.json": ""})
    with pytest.raises(CogarchError, match="not a writable directory"):
        OutputDirectory(tmp_path / "map.json" / "out")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_concurrent_studies_get_distinct_directories(tmp_path):
    for text, output_directory in [
        (text, NumberedOutputDirectory(tmp_path / "study")) for text in ("one", "two")
    ]:
        output_directory.write_files({"summary.csv": text})
    assert (tmp_path / "study" / "summary.csv").read_text() == "one"
    assert (tmp_path / "study-2" / "summary.csv").read_text() == "two"


def test_overwrite_deletes_only_unmodified_previous_results(tmp_path):
    previous_names = "summary.csv", "maps.csv", "replays/old.html", "replays/edited.json"
    OutputDirectory(tmp_path).write_files(dict.fromkeys(previous_names, "previous"))
    for name in "replays/edited.json", "replays/level-0-mine.html", "notes.txt":
        (tmp_path / name).write_text("mine")
    OutputDirectory(tmp_path, overwrite=True).write_files({"summary.csv": "new"})
    remaining_files = {
        file.name: file.read_text() for file in tmp_path.rglob("*.*") if file.name != MANIFEST_NAME
    }
    user_files = dict.fromkeys(["edited.json", "level-0-mine.html", "notes.txt"], "mine")
    assert remaining_files == user_files | {"summary.csv": "new"}


def test_edited_manifest_cannot_delete_unrelated_files(tmp_path):
    OutputDirectory(output_directory := tmp_path / "out").write_files({"replays/a.html": ""})
    names = ["../thesis.txt", "notes.txt", "replays/../../thesis.txt", str(tmp_path / "thesis.txt")]
    for name in names:
        (output_directory / name).write_text("mine")
    manifest = json.loads((output_directory / MANIFEST_NAME).read_text())
    for files in dict.fromkeys(names, sha256(b"mine").hexdigest()), names, None:
        (output_directory / MANIFEST_NAME).write_text(json.dumps(manifest | {"files": files}))
        OutputDirectory(output_directory, overwrite=True).write_files({"summary.csv": ""})
        assert all((output_directory / name).exists() for name in names)


@pytest.mark.parametrize("delimiter", ";\t")
def test_formulas_are_escaped_after_alternative_delimiters(delimiter):
    names = [f"a{delimiter}=1+1", f'a{delimiter}"@x"', "a\n=1", f"a,b{delimiter} -1"]
    text = format_csv({"level": 0, "name": name} for name in names)
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "@", "-"))]


def test_formulas_are_escaped_and_numbers_are_not():
    texts = ["=1+1", "+x", "-x", "@x", " =x", "\tx"]
    rows = [{"=name": text, "n": -1, "x": np.float64(-0.5), "r": math.nan} for text in texts]
    header, *lines = csv.reader(io.StringIO(format_csv([*rows, {"=name": 'a,"b"\n'}])))
    assert header == ["'=name", "n", "x", "r"]
    assert lines[:-1] == [[f"'{text}", "-1", "-0.5", "undefined"] for text in texts]
    assert lines[-1] == ['a,"b"\n', "", "", ""]


def compute_mean(values):
    return values.mean(axis=-1)


@pytest.mark.parametrize("sample_size", [200, 2000])
def test_bootstrap_interval_of_mean_matches_normal_approximation(sample_size):
    sample = np.random.default_rng(1).normal(10, 2, sample_size)
    half_width = 1.96 * sample.std() / math.sqrt(sample_size)
    interval = compute_bootstrap_interval(compute_mean, sample)
    assert interval == pytest.approx(
        (sample.mean() - half_width, sample.mean() + half_width), abs=half_width / 10
    )
    assert interval == compute_bootstrap_interval(compute_mean, sample)


def test_samples_are_resampled_independently():
    sample = np.arange(1.0, 21.0)
    low, high = compute_bootstrap_interval(
        lambda a, b: compute_mean(a) / compute_mean(b), 2 * sample, sample
    )
    assert low < 1.8 and high > 2.2


@pytest.mark.parametrize("sample", [[], [3.0], [0.0, 0.0, 1.0]])
def test_interval_is_nan_for_insufficient_data(sample):
    low, high = compute_bootstrap_interval(lambda resample: 1 / compute_mean(resample), sample)
    assert math.isnan(low) and math.isnan(high)


def test_report_escapes_text_and_is_deterministic():
    unsafe_text = '<script>alert("x")</script> $\\frac$'

    def render_report():
        report = Report(unsafe_text)
        report.add_heading(unsafe_text)
        report.add_paragraph(unsafe_text, Link(unsafe_text, "javascript:alert(1)"))
        report.add_bullet_list([unsafe_text])
        report.add_table(
            [unsafe_text, "ratio"], [[unsafe_text, math.nan], ["b", 1.234]], unsafe_text
        )
        with report.add_figure(unsafe_text) as axes:
            axes.plot([1, 2], label=unsafe_text)
            axes.legend()
        return report.render_document()

    html = render_report()
    assert "<script" not in html and 'href="javascript:' not in html
    assert ">undefined<" in html and ">1.23<" in html and "data:image/svg+xml" in html
    assert html == render_report()


def test_text_table_aligns_columns():
    table = format_text_table(["agent", "ratio"], [["rl", 1.5], ["memory", math.inf]])
    assert table == "agent   ratio\nrl      1.50\nmemory  undefined"


@pytest.mark.filterwarnings("error")
def test_figure_labels_support_non_latin_text():
    report = Report("")
    with report.add_figure("") as axes:
        axes.set_title("北京 <b>")
    image = base64.b64decode(report.render_document().split("base64,")[1].split('"')[0])
    assert "北京 <b>" in ElementTree.fromstring(image).itertext()
