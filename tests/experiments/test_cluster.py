"""Tests of cluster execution, with a local Dask scheduler and two worker processes."""

import importlib
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cogarch.cli import main
from cogarch.experiments import Transfer, run_experiment
from cogarch.experiments.runner import cluster, workers
from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.journal import Journal
from cogarch.experiments.runner.trials import run_trials
from cogarch.experiments.transfer import run_study

distributed = pytest.importorskip("distributed")
LOOPBACK_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def dask_cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=2, **LOOPBACK_OPTIONS
    ) as local_cluster:
        yield local_cluster


def test_cluster_results_equal_local_results_without_input_files(
    user_study, dask_cluster, tmp_path, directory_reader, monkeypatch
):
    user_study.run_study(out=tmp_path / "local")
    original_run_tasks = workers.run_tasks

    def delete_inputs_and_run_tasks(*arguments):
        shutil.rmtree(user_study.input_directory, ignore_errors=True)
        return original_run_tasks(*arguments)

    monkeypatch.setattr(workers, "run_tasks", delete_inputs_and_run_tasks)
    initial_task_count = dask_cluster.scheduler.n_tasks
    user_study.run_study(out=tmp_path / "remote", scheduler=dask_cluster.scheduler_address)
    assert dask_cluster.scheduler.n_tasks - initial_task_count == user_study.task_count
    assert not user_study.input_directory.exists()
    assert directory_reader(tmp_path / "remote") == directory_reader(tmp_path / "local")


@pytest.mark.parametrize(
    "command_line",
    [
        "transfer --generated 16 --level 1 --trials 1",
        "navigation --agent a-rel --agent q-rel --training 1 --repeats 2 --tests 2",
    ],
)
def test_study_commands_accept_scheduler_option(
    command_line, dask_cluster, tmp_path, directory_reader
):
    initial_task_count = dask_cluster.scheduler.n_tasks
    for name, extra_options in (
        ("local", []),
        ("remote", ["--scheduler", dask_cluster.scheduler_address]),
    ):
        arguments = [*command_line.split(), "--jobs=1", f"--out={tmp_path / name}", *extra_options]
        assert CliRunner().invoke(main, arguments).exit_code == 0
    assert dask_cluster.scheduler.n_tasks > initial_task_count
    assert directory_reader(tmp_path / "remote") == directory_reader(tmp_path / "local")


def test_worker_version_mismatch_is_rejected(dask_cluster, monkeypatch):
    client_versions = cluster.get_installed_versions() | {"numpy": "0.1"}
    monkeypatch.setattr(cluster, "get_installed_versions", lambda: client_versions)
    with pytest.raises(StudyError, match="A worker has numpy .* this machine has 0.1"):
        run_trials(abs, [1], scheduler=dask_cluster.scheduler_address)


def test_killed_worker_loses_no_trial(user_study, dask_cluster, tmp_path, monkeypatch):
    with distributed.Client(dask_cluster, set_as_default=False) as client:
        pids_to_kill = list(client.run(os.getpid).values())[:1]
    original_append = Journal.append_result

    def terminate_worker_and_append(*arguments):
        if pids_to_kill:
            os.kill(pids_to_kill.pop(), signal.SIGKILL)
        original_append(*arguments)

    monkeypatch.setattr(Journal, "append_result", terminate_worker_and_append)
    extra_options = (
        {"trials": 40} if (user_study.input_directory / "city.json").exists() else {"repeats": 40}
    )
    remote_results = user_study.run_study(
        out=tmp_path / "out", scheduler=dask_cluster.scheduler_address, **extra_options
    )
    assert not pids_to_kill
    assert remote_results.trials == user_study.run_study(**extra_options).trials


@pytest.mark.parametrize("backend", ["cluster", "cores"])
def test_trial_is_retried_after_worker_crash(backend, dask_cluster, tmp_path):
    def run_trial(number):
        if number == 3 and not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return -number

    options = {"scheduler": dask_cluster.scheduler_address} if backend == "cluster" else {"jobs": 2}
    assert run_trials(run_trial, range(9), **options) == [-number for number in range(9)]
    assert (tmp_path / "crashed").exists()


@pytest.mark.parametrize("address_template", ["tcp://127.0.0.1:{}", "nonsense://127.0.0.1:{}", " "])
def test_connection_error_includes_scheduler_address(address_template, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.1)
    with socket.socket() as unconnected_socket:
        unconnected_socket.bind(("127.0.0.1", 0))
        address = address_template.format(unconnected_socket.getsockname()[1])
        arguments = ["transfer", "--scheduler", address, "--out", str(tmp_path / "out")]
        result = CliRunner().invoke(main, arguments)
    assert (
        result.exit_code == 2
        and f"Cannot connect to a Dask scheduler at {address!r}" in result.stderr
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("address", ["", "a::", "tcp://a", ":8786", "a:99999", "http://a:1/status"])
def test_malformed_address_is_rejected_before_client_creation(address, monkeypatch):
    monkeypatch.setattr(
        distributed, "Client", lambda *_, **__: pytest.fail("Client must not be created.")
    )
    with pytest.raises(StudyError, match="in the form tcp://HOST:8786"):
        run_trials(abs, [1], scheduler=address)


def test_scheduler_without_workers_times_out(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_TIMEOUT_SECONDS", 0.1)
    with distributed.LocalCluster(n_workers=0, **LOOPBACK_OPTIONS) as empty_cluster:
        with pytest.raises(StudyError, match="has had no worker"):
            run_trials(abs, [1], scheduler=empty_cluster.scheduler_address)


def test_missing_dask_error_names_cluster_extra(dask_cluster, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(StudyError, match=r"\.\[cluster\]"):
        run_trials(abs, [1], scheduler=dask_cluster.scheduler_address)


def test_study_runs_inside_dask_task(dask_cluster):
    options = {"levels": [2], "agents": ["search"], "generated": 16, "trials": 2}
    with distributed.Client(dask_cluster, set_as_default=False) as client:
        future = client.submit(lambda: run_study(jobs=2, **options).trials)
        assert future.result() == run_study(jobs=1, **options).trials


def test_cluster_runs_python_world_without_its_file(dask_cluster, bandit_directory):
    world_class = importlib.import_module("bandit").Bandit
    Path("bandit.py").unlink()
    options = {"transfer": Transfer({"best": 2}), "episodes": 3}
    local_rows, remote_rows = (
        list(run_experiment("learner.soar", world_class, **options, **backend).iter_rows())
        for backend in ({"jobs": 1}, {"scheduler": dask_cluster.scheduler_address})
    )
    assert local_rows == remote_rows
