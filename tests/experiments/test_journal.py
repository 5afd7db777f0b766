"""Tests of the journal, and of resuming an interrupted study."""

import json
import pickle
import subprocess
import sys
from contextlib import chdir

import pytest
from click.testing import CliRunner

from cogarch import Agent
from cogarch.cli import main
from cogarch.experiments.runner import journal
from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.journal import Journal
from cogarch.experiments.transfer import Learner, run_study

KILL_AFTER_THREE_TRIALS_SCRIPT = """
import os, signal
from cogarch.cli import main
from cogarch.experiments.runner.journal import Journal
original_append, calls = Journal.append_result, []
def append_and_kill(*arguments):
    calls.append(original_append(*arguments))
    if len(calls) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
Journal.append_result = append_and_kill
main()
"""


def test_resumed_study_writes_identical_files(
    user_study, trial_counter, tmp_path, directory_reader
):
    user_study.run_study(out=tmp_path / "uninterrupted")
    output_directory = tmp_path / "resumed"
    trial_counter(user_study.run_study, 2, out=output_directory)
    [journal_path] = output_directory.iterdir()
    # Simulate a partial write of the second trial.
    journal_path.write_bytes(journal_path.read_bytes()[:-9])
    trial_counter(user_study.run_study, 3, out=output_directory)
    assert trial_counter(user_study.run_study, out=output_directory) == user_study.task_count - 4
    assert directory_reader(output_directory) == directory_reader(tmp_path / "uninterrupted")


@pytest.mark.parametrize(
    "command_line",
    [
        "transfer --generated 16 --level 2 --trials 1 --jobs 1",
        "navigation --agent a-rel --agent online --training 1 --repeats 2 --tests 2 --jobs 1",
    ],
)
def test_killed_command_resumes_with_same_arguments(command_line, tmp_path, directory_reader):
    command = [sys.executable, "-c", KILL_AFTER_THREE_TRIALS_SCRIPT, *command_line.split()]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == -9
    with chdir(tmp_path):
        resumed, uninterrupted = (CliRunner().invoke(main, command_line.split()) for _ in range(2))
    assert ": 3 of " in resumed.stderr and "Resuming" not in uninterrupted.stderr
    first, second = sorted((tmp_path / "results").iterdir())
    assert directory_reader(first) == directory_reader(second) != {}


def test_changed_rules_maps_options_or_versions_start_new_journal(
    user_study, trial_counter, tmp_path, monkeypatch
):
    output_directory = tmp_path / "out"

    def creates_new_journal(**options):
        journal_count = len(list(output_directory.glob("*.journal")))
        trial_counter(user_study.run_study, 1, out=output_directory, **options)
        return len(list(output_directory.glob("*.journal"))) > journal_count

    def edit_file(name, transform):
        (user_study.input_directory / name).write_text(
            transform((user_study.input_directory / name).read_text())
        )

    assert creates_new_journal() and not creates_new_journal(jobs=1, progress=True)
    assert creates_new_journal(seed=1)
    for line in "sp {more (state <s> ^superstate nil) --> (<s> ^a b)}", "soar max-goal-depth 9":
        edit_file("library/moves.soar", lambda text, line=line: f"{text}\n{line}")
        assert creates_new_journal()
    if (user_study.input_directory / "city.json").exists():
        edit_file("scenario.toml", lambda text: text.replace("15", "14"))
        assert creates_new_journal()
        edit_file("city.json", lambda text: text.replace("[0.0, 0.0]", "[0.0, -1.0]"))
        assert creates_new_journal() and creates_new_journal(trials=9)
    else:
        assert (
            creates_new_journal(tests=3)
            and creates_new_journal(training=[2])
            and creates_new_journal(repeats=9)
        )
    newer_versions = journal.get_installed_versions() | {"cogarch": "99"}
    monkeypatch.setattr(journal, "get_installed_versions", lambda: newer_versions)
    assert creates_new_journal()


def test_trials_of_agent_with_python_functions_are_rerun(trial_counter, tmp_path):
    learner = Learner("mine", Agent("urban/rl", functions={"luck": lambda: 1}))
    options = {
        "agents": [learner, "search"],
        "generated": 16,
        "levels": [0],
        "trials": 3,
        "jobs": 1,
    }
    trial_counter(run_study, 4, out=tmp_path, **options)
    assert trial_counter(run_study, out=tmp_path, **options) == 6 - 2


def test_journal_skips_corrupt_foreign_and_mistyped_entries(tmp_path):
    current_journal, other_journal = (
        Journal(tmp_path, "study", name, list[float]) for name in ("current", "other")
    )
    other_journal.append_result(0, [9.0])
    for index, result in enumerate([[1.0], [2.0], "text", {"a": 1}, [float("inf")]], 1):
        current_journal.append_result(index, result)
    deeply_nested_entry = b"[" * 100_000
    with current_journal.path.open("ab") as file:
        checksum = current_journal.compute_checksum(deeply_nested_entry)
        file.write(
            b"\n%s\n%s %s" % (other_journal.path.read_bytes(), checksum, deeply_nested_entry)
        )
    current_journal.path.write_bytes(current_journal.path.read_bytes().replace(b"[2.0]", b"[3.0]"))
    assert current_journal.read_results() == {1: [1.0], 5: [float("inf")]}


def test_journal_is_json_and_is_never_unpickled(tmp_path):
    class FileCreatingPayload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    study_journal = Journal(tmp_path, "study", None, int)
    study_journal.append_result(0, 7)
    header, line = study_journal.path.read_text().splitlines()
    assert (header, json.loads(line.split()[1])) == ("cogarch journal 1", [0, 7])
    for content in pickle.dumps(FileCreatingPayload()), b"cogarch journal 2\n", b"":
        study_journal.path.write_bytes(content)
        with pytest.raises(StudyError, match="not a journal of format 1"):
            study_journal.read_results()
    assert not (tmp_path / "ran").exists()
