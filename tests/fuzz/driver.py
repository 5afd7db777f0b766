"""Runs property tests with new seeds until a deadline or the first failure. `make fuzz` calls it.

Each batch of seeds runs in its own pytest process, so that a crash is attributed to its seed.
"""

import os
import re
import secrets
import subprocess
import sys
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import click

BATCH_SECONDS = 60
FIRST_BATCH_SIZE = 4
TEST_TIMEOUT_SECONDS = 300
# With --verbose, pytest prints a test's ID before it runs the test.
SEED_PATTERN = re.compile(r"^\S+::\S+?\[.*?\bseed(\d+)\b", re.MULTILINE)


@dataclass
class FileProgress:
    """The seeds and the time that the test file `path` has used."""

    path: str
    next_seed: int
    passed_count: int = 0
    elapsed_seconds: float = 0.0
    running_count: int = 0

    def estimate_total_seconds(self):
        return self.elapsed_seconds + self.running_count * BATCH_SECONDS

    def take_seeds(self, duration_seconds):
        """Return the next range of seeds, sized to run for about `duration_seconds`."""
        size = FIRST_BATCH_SIZE
        if self.passed_count:
            size = max(1, int(duration_seconds * self.passed_count / self.elapsed_seconds))
        self.next_seed += size
        return range(self.next_seed - size, self.next_seed)


def run_batch(package_directory, path, seeds):
    """Run `seeds` of the test file `path`. Return the finished process and its duration."""
    start_time = time.monotonic()
    process = subprocess.run(
        [
            *(sys.executable, "-P", "-m", "pytest", path, "--exitfirst", "--verbose"),
            "--capture=sys",  # The default would discard the sanitizer's report.
            f"--override-ini=pythonpath='{package_directory}' . tests",
            f"--override-ini=faulthandler_timeout={TEST_TIMEOUT_SECONDS}",
            "--override-ini=faulthandler_exit_on_timeout=true",
        ],
        env=os.environ
        | {"FUZZ_SEEDS": f"{seeds.start}:{seeds.stop}", "PYTHONPATH": str(package_directory)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    return process, time.monotonic() - start_time


def describe_failure(path, seeds, output):
    """Print the failed batch's `output`, and return the seed and the command that reproduces it."""
    print(re.sub(r"^\S+::.* PASSED .*\n", "", output, flags=re.MULTILINE), flush=True)
    seed = int([seeds.start, *SEED_PATTERN.findall(output)][-1])
    return (
        f"FAILED: {path}, seed {seed}. To reproduce:\n"
        f"    make fuzz FUZZ_TESTS={path} FUZZ_SEEDS={seed}:{seed + 1}"
    )


def iter_timed_batches(files, duration_seconds):
    """Yield (file, seeds) until `duration_seconds` have passed, for the file with the least time.

    Every file gets at least one batch.
    """
    deadline = time.monotonic() + duration_seconds
    batch_seconds = min(BATCH_SECONDS, duration_seconds / len(files) / 2)
    for file in files:
        yield file, file.take_seeds(batch_seconds)
    while (remaining_seconds := deadline - time.monotonic()) > 0:
        file = min(files, key=FileProgress.estimate_total_seconds)
        yield file, file.take_seeds(min(batch_seconds, remaining_seconds))


def run_batches(package_directory, batches, job_count):
    """Run `batches` on `job_count` processes until one fails. Return the failure messages."""
    failures = []
    running_batches = {}
    with ThreadPoolExecutor(job_count) as executor:
        while True:
            while (
                len(running_batches) < job_count and not failures and (batch := next(batches, None))
            ):
                file, seeds = batch
                file.running_count += 1
                running_batches[executor.submit(run_batch, package_directory, file.path, seeds)] = (
                    batch
                )
            if not running_batches:
                return failures
            for future in wait(running_batches, return_when=FIRST_COMPLETED).done:
                file, seeds = running_batches.pop(future)
                process, seconds = future.result()
                file.running_count -= 1
                file.elapsed_seconds += seconds
                if process.returncode:
                    failures.append(describe_failure(file.path, seeds, process.stdout))
                else:
                    file.passed_count += len(seeds)
                    print(f"{file.path}: seeds {seeds.start}:{seeds.stop} passed", flush=True)


@click.command()
@click.argument("package_directory", type=click.Path(resolve_path=True, path_type=Path))
@click.argument("paths", nargs=-1, required=True)
@click.option("--minutes", type=float, required=True)
@click.option("--jobs", "job_count", type=click.IntRange(1), required=True)
@click.option("--seeds", metavar="START:STOP", help="Run these seeds once, instead of new ones.")
def main(package_directory, paths, minutes, job_count, seeds):
    """Fuzz the build of cogarch in PACKAGE_DIRECTORY with the test files PATHS."""
    files = [FileProgress(path, secrets.randbelow(2**30)) for path in paths]
    if seeds:
        batches = ((file, range(*map(int, seeds.split(":")))) for file in files)
    else:
        batches = iter_timed_batches(files, 60 * minutes)
    failures = run_batches(package_directory, batches, job_count)
    print("\nSeeds passed  Seconds  Test file")
    for file in files:
        print(f"{file.passed_count:12}  {file.elapsed_seconds:7.0f}  {file.path}")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
