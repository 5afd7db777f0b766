"""Entry point of `python -m cogarch`."""

from cogarch.cli import main

main(prog_name="cogarch")
