"""The benchmark command. Each group is a module that defines `run_benchmarks(runner)`."""

import platform
from importlib import import_module
from importlib.util import find_spec

import click

from benchmarks.harness import BenchmarkRunner
from cogarch.kernel.backend import COMPILED

GROUPS = """
    decisions joins elements rules endurance loading studies runner world repl semantic episodic
""".split()


@click.command(epilog=f"Groups: {', '.join(GROUPS)}.")
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS), metavar="[GROUP]...")
@click.option("--full", is_flag=True, help="Add the largest sizes; use 3 rounds.")
@click.option("--rounds", type=click.IntRange(1), help="Measurements per case.")
@click.option("--only", metavar="TEXT", default="", help="Only cases with this in their name.")
@click.option("--soar/--no-soar", default=True, help="Whether to time Soar, if it is installed.")
@click.option("--soar-timeout", default=20.0, show_default=True, help="CPU seconds per Soar case.")
def main(
    groups: tuple[str, ...],
    full: bool,
    rounds: int | None,
    only: str,
    soar: bool,
    soar_timeout: float,
) -> None:
    """Benchmark cogarch, and print Markdown tables.

    Fails if a case crashes or misses its target.
    """
    if not COMPILED:
        raise click.ClickException("The kernel is not compiled. Run `make setup`.")
    soar = soar and find_spec("soar_sml") is not None
    runner = BenchmarkRunner(full, rounds or (3 if full else 1), only, soar, soar_timeout)
    print(f"Python {platform.python_version()} on {platform.system()}, {platform.machine()}")
    for name in groups or GROUPS:
        group = import_module(f"benchmarks.{name}")
        runner.begin_group(name)
        group.run_benchmarks(runner)
        runner.end_group()
    if runner.failures:
        raise click.ClickException("\n  ".join(["These checks failed:", *runner.failures]))


if __name__ == "__main__":
    main()
