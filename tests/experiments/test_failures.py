"""Tests of studies whose writes fail, and of studies that run inside other parallel code."""

import errno
import os
from itertools import count
from pathlib import Path

import joblib
import pytest

from cogarch.common.files import OutputError
from cogarch.experiments.runner.output_directory import NumberedOutputDirectory, OutputDirectory
from cogarch.experiments.runner.study import StudyPlan, execute_study
from cogarch.experiments.transfer import run_study

WRITE_OPERATIONS = (
    (os, "fsync"),
    *((Path, name) for name in ("mkdir", "touch", "open", "replace", "unlink")),
)


class Squares:
    """Minimal study results."""

    warnings = ()

    def __init__(self, values):
        self.files = {"summary.csv": str(values), "replays/a.html": "a", "report.html": "report"}

    def save(self, out):
        out.write_files(self.files)


def run_squares(output_directory):
    plan = StudyPlan(
        name="squares",
        tasks=[2, 3],
        run_trial=lambda number: number**2,
        trial_result_type=int,
        describe_task=str,
        aggregate_results=Squares,
        describe_inputs=lambda: None,
    )
    execute_study(plan, out=output_directory, jobs=1)


def inject_failure(patch, step_index, error):
    """Make the write operation at `step_index` raise `error`. Return a list of raised errors."""
    step_indices, raised_errors = count(), []

    def wrap_operation(operation, name):
        def run_operation(*arguments, **options):
            is_write = name != "open" or set("wa+") & set(options.get("mode") or arguments[1])
            if is_write and next(step_indices) == step_index:
                raised_errors.append(error)
                raise error
            return operation(*arguments, **options)

        return run_operation

    for owner, name in WRITE_OPERATIONS:
        patch.setattr(owner, name, wrap_operation(getattr(owner, name), name))
    return raised_errors


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize("mode", ["new", "overwrite", "numbered"])
def test_study_resumes_after_failure_at_each_write_step(mode, error, tmp_path):
    def create_directory(path):
        if mode == "numbered":
            return NumberedOutputDirectory(path)
        return OutputDirectory(path, overwrite=mode == "overwrite")

    for step_index in count():
        path = tmp_path / str(step_index) / "out"
        if mode == "overwrite":
            OutputDirectory(path).write_files({"summary.csv": "old", "maps.csv": "old"})
        with pytest.MonkeyPatch.context() as patch:
            raised_errors = inject_failure(patch, step_index, error)
            try:
                run_squares(create_directory(path))
            except OutputError, KeyboardInterrupt:
                patch.undo()
                if mode == "overwrite" or not (path / "cogarch-results.json").exists():
                    run_squares(create_directory(path))
        names = {file.name for file in path.rglob("[!.]*.*") if file.suffix != ".journal"}
        assert names == {"summary.csv", "a.html", "report.html", "cogarch-results.json"}
        assert (path / "summary.csv").read_text() == "[4, 9]"
        if not raised_errors:
            break
    assert step_index > 20


def test_full_disk_preserves_previous_results(tmp_path, monkeypatch, directory_reader):
    OutputDirectory(tmp_path).write_files({"summary.csv": "old", "maps.csv": "old"})
    previous_files, write_bytes = directory_reader(tmp_path), Path.write_bytes

    def write_unless_report(path, content):
        if content == b"report":
            raise OSError(errno.ENOSPC, "No space")
        write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_unless_report)
    with pytest.raises(OutputError, match="report.html cannot be written: No space"):
        OutputDirectory(tmp_path, overwrite=True).write_files(Squares([]).files)
    assert directory_reader(tmp_path) == previous_files


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("backend", ["threading", "sequential", "multiprocessing", "nested"])
def test_results_are_independent_of_active_joblib_backend(backend):
    def run_trials(jobs):
        return run_study(levels=[2], agents=["search"], generated=16, trials=2, jobs=jobs).trials

    expected = run_trials(1)
    if backend == "nested":
        parallel = joblib.Parallel(n_jobs=2, backend="threading")
        assert parallel([joblib.delayed(run_trials)(2)] * 2) == [expected] * 2
    else:
        with joblib.parallel_config(backend=backend):
            assert run_trials(2) == expected
