"""Smoke-tests the cogarch package that this interpreter has installed, outside the checkout."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from shutil import which
from sysconfig import get_path
from tempfile import TemporaryDirectory

CHECKOUT = Path(__file__).resolve().parent.parent
INSTALLED = Path(str(files("cogarch")))
PACKAGES = {"cogarch": INSTALLED, "rules": INSTALLED / "rules", "domains": INSTALLED / "domains"}
# Command line -> text expected in its standard output.
EXPECTED_OUTPUTS = {
    "--version": "(compiled kernel)",
    "run river --trace 0": "All are safely across.",
    "check water-jugs": "",
    "transfer --trials 2 --level 0 --out transfer": "report.html",
    "navigation --repeats 2 --tests 5 --training 2 --out navigation": "report.html",
}


def find_missing_files() -> list[Path]:
    """Return the checkout's package files that are not installed, ignoring compiled files."""
    return [
        path
        for source, target in PACKAGES.items()
        for path in (CHECKOUT / source).rglob("*.*")
        if path.suffix not in (".pyc", ".so", ".pyd")
        and not (target / path.relative_to(CHECKOUT / source)).exists()
    ]


def main() -> None:
    if INSTALLED == CHECKOUT / "cogarch":
        sys.exit(f"cogarch is imported from the checkout {CHECKOUT}, not from an installation.")
    if missing_paths := find_missing_files():
        sys.exit(f"These files were not installed: {', '.join(map(str, missing_paths))}")
    executable = which("cogarch", path=get_path("scripts")) or sys.exit(
        f"No cogarch executable in {get_path('scripts')}."
    )
    with TemporaryDirectory(prefix="mes données ") as working_directory:
        for command_line, expected in EXPECTED_OUTPUTS.items():
            result = subprocess.run(
                [executable, *command_line.split()], cwd=working_directory, capture_output=True
            )
            if result.returncode or expected.encode() not in result.stdout:
                sys.stderr.buffer.write(result.stdout + result.stderr)
                sys.exit(f"`cogarch {command_line}` failed, or did not print {expected!r}.")
    print(f"The install in {INSTALLED} works.")


if __name__ == "__main__":
    main()
