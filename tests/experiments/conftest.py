"""Fixtures that run either study with user-defined files."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest
from support import bandit
from support.manual import enter_example_directory
from support.urban_agents import RANDOM_WALK_RULES

from cogarch.domains.urban import generate_map, save_map
from cogarch.experiments.navigation.study import navigation_study
from cogarch.experiments.runner import workers
from cogarch.experiments.transfer import run_study

SCENARIO_TOML = 'map = "city.json"\nstart = 0\n[source]\nflag = 15\n'


class UserStudy(NamedTuple):
    """A small study of a user-defined agent whose rule files are in two directories."""

    run_study: Callable[..., object]
    input_directory: Path
    task_count: int


@pytest.fixture(params=["transfer", "navigation"])
def user_study(request, tmp_path):
    """A UserStudy, parametrized over the transfer and navigation studies."""
    input_directory = tmp_path / "mes études"
    for subdirectory in "agents", "library":
        (input_directory / subdirectory).mkdir(parents=True)
    agent_path = input_directory / "agents" / "mine.soar"
    library_path = input_directory / "library" / "moves.soar"
    agent_path.write_text("source ../library/moves.soar\n")
    if request.param == "navigation":
        library_path.write_text("source navigation/homing\n")
        defaults = {"agents": agent_path, "training": [1], "repeats": 8, "tests": 2, "jobs": 1}
        return UserStudy(
            lambda **options: navigation_study(**defaults | options), input_directory, 8
        )
    library_path.write_text(RANDOM_WALK_RULES)
    save_map(generate_map(16), input_directory / "city.json")
    (input_directory / "scenario.toml").write_text(SCENARIO_TOML)
    defaults = {
        "agents": agent_path,
        "map": input_directory / "scenario.toml",
        "trials": 8,
        "jobs": 1,
    }
    return UserStudy(lambda **options: run_study(**defaults | options), input_directory, 8)


@pytest.fixture
def directory_reader():
    """A function that returns the contents of each file in a directory, by relative path."""

    def read_directory(directory):
        return {file.relative_to(directory): file.read_bytes() for file in directory.rglob("*.*")}

    return read_directory


@pytest.fixture
def bandit_directory():
    """Change to a directory with bandit.py, learner.soar and memorizer.soar."""
    with enter_example_directory():
        Path("bandit.py").write_text(bandit.WORLD_SOURCE)
        Path("learner.soar").write_text(bandit.LEARNER_RULES)
        Path("memorizer.soar").write_text(bandit.MEMORIZER_RULES)
        yield Path.cwd()


@pytest.fixture
def trial_counter(monkeypatch):
    """A function that runs a study and returns the number of trials that it executed.

    It raises KeyboardInterrupt in the study after `stop_after` trials.
    """
    original_run_tasks = workers.run_tasks

    def count_trials(study_function, stop_after=None, **options):
        results = []

        def run_and_record_tasks(*arguments):
            # Restore the original, so that replay tasks are not counted.
            monkeypatch.setattr(workers, "run_tasks", original_run_tasks)
            for result in original_run_tasks(*arguments):
                results.append(result)
                yield result
                if len(results) == stop_after:
                    raise KeyboardInterrupt

        monkeypatch.setattr(workers, "run_tasks", run_and_record_tasks)
        try:
            study_function(**options)
        except KeyboardInterrupt:
            assert stop_after
        return len(results)

    return count_trials
