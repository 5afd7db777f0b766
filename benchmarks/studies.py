"""End-to-end wall time of the two study commands, on one core and on two."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import BenchmarkRunner, Metrics
from benchmarks.loading import measure_wall_seconds

WALL_TIME = "s wall time"
QUICK_OPTIONS = {"transfer": ["--trials", "2"], "navigation": ["--repeats", "2", "--tests", "10"]}


def measure_study(name: str, options: list[str], job_count: int) -> Metrics:
    """Measure the wall time of the subcommand `name` with `options` and `job_count` processes."""
    with TemporaryDirectory() as directory:
        output_directory = str(Path(directory, "results"))
        arguments = [name, *options, "--jobs", str(job_count), "--out", output_directory]
        return {WALL_TIME: measure_wall_seconds(arguments)}


def run_benchmarks(runner: BenchmarkRunner) -> None:
    for name, quick_options in QUICK_OPTIONS.items():
        options = runner.select_by_mode(quick_options, [])
        command_line = " ".join(["cogarch", name, *options])
        serial, parallel = (
            runner.measure_case(
                f"`{command_line} --jobs {job_count}`", measure_study, name, options, job_count
            )
            for job_count in (1, 2)
        )
        # Startup and report generation dominate a quick study.
        if serial and parallel and runner.is_full:
            speedup = serial[WALL_TIME] / parallel[WALL_TIME]
            runner.check_target(f"{name}, speedup on two cores", speedup, minimum=1.7)
