"""A study's output directory and its manifest."""

import json
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

from cogarch.agent import FilePath
from cogarch.common.files import OutputError, check_writable, expand_user_path, replace_atomically

MANIFEST_NAME = "cogarch-results.json"
# The name of the manifest until every file that it lists is in place.
PENDING_MANIFEST_NAME = "cogarch-results.pending.json"
MANIFEST_HEADER = {"format": "cogarch results", "version": 1}
TABLE_NAMES = (
    "summary.csv",
    "trials.csv",
    "maps.csv",
    "episodes.csv",
    "t-tests.csv",
    "source-episodes.csv",
    "failures.csv",
)
RESULT_FILE_PATTERNS = (*TABLE_NAMES, "report.html", "replays/[!.]*", MANIFEST_NAME)


class OutputDirectory:
    """The directory that receives a study's results.

    Create it before running the study: the constructor raises OutputError if `path` is not
    writable, or if it contains results and `overwrite` is false. Files from an interrupted
    `write_files` do not count as results.
    """

    def __init__(self, path: FilePath, overwrite: bool = False) -> None:
        self.path = self.journal_directory = expand_user_path(path)
        self.overwrite = overwrite
        existing_files = [] if overwrite else self.list_result_files()
        self.check_files_writable([self.path / RESULT_FILE_PATTERNS[0], *existing_files])

    def check_files_writable(self, files: list[Path]) -> None:
        """Raise OutputError unless each of `files` may be created or replaced."""
        partial_results = set(self.list_manifest_files(PENDING_MANIFEST_NAME))
        for file in files:
            check_writable(file, self.overwrite or file in partial_results)

    def write_files(self, files: Mapping[str, str]) -> None:
        """Write `files`, a mapping of relative path to text, and the manifest.

        No file is replaced until all are written, so a full disk leaves previous results intact.
        If `overwrite` is set, the other unmodified files of the previous study are deleted.
        """
        contents = {name: text.encode(errors="replace") for name, text in files.items()}
        digests = {name: sha256(content).hexdigest() for name, content in contents.items()}
        paths = [self.path / name for name in (*contents, MANIFEST_NAME)]
        self.check_files_writable(paths)
        obsolete_files = set(self.list_manifest_files(MANIFEST_NAME)).difference(paths)
        # ExitStack renames in reverse order, so the pending manifest precedes the files.
        contents[PENDING_MANIFEST_NAME] = json.dumps(
            MANIFEST_HEADER | {"files": digests}, indent=1
        ).encode()
        path = self.path
        try:
            for path in self.list_manifest_files(PENDING_MANIFEST_NAME):
                path.unlink()
            with ExitStack() as renames:
                for name, content in contents.items():
                    path = self.path / name
                    path.resolve().parent.mkdir(parents=True, exist_ok=True)
                    renames.enter_context(replace_atomically(path)).write_bytes(content)
                path = self.path
            for path in obsolete_files:
                path.unlink(missing_ok=True)
            path = self.path / MANIFEST_NAME
            (self.path / PENDING_MANIFEST_NAME).replace(path)
        except OSError as error:
            raise OutputError(f"{path} cannot be written: {error.strerror}.") from None

    def list_result_files(self) -> list[Path]:
        """Return the existing files whose names are those of results."""
        return [file for pattern in RESULT_FILE_PATTERNS for file in self.path.glob(pattern)]

    def list_manifest_files(self, manifest_name: str) -> list[Path]:
        """Return the result files that `manifest_name` lists and whose digests still match."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            manifest = json.loads((self.path / manifest_name).read_bytes())
            if MANIFEST_HEADER.items() <= manifest.items():
                return [
                    file
                    for file in self.list_result_files()
                    if (digest := manifest["files"].get(file.relative_to(self.path).as_posix()))
                    and file.is_file()
                    and digest == sha256(file.read_bytes()).hexdigest()
                ]
        return []


class NumberedOutputDirectory(OutputDirectory):
    """The first of PATH, PATH-2, PATH-3, ... that does not exist when the results are written."""

    def __init__(self, path: FilePath) -> None:
        self.path = self.base_path = Path(path)
        self.journal_directory, self.overwrite = self.path.parent, False
        check_writable(self.journal_directory / MANIFEST_NAME, overwrite=True)

    def write_files(self, files: Mapping[str, str]) -> None:
        """Create the first unused numbered directory and write `files` to it."""
        for number in count(1):
            self.path = Path(f"{self.base_path}-{number}") if number > 1 else self.base_path
            try:
                self.path.mkdir(parents=True)
            except FileExistsError:
                continue
            except OSError as error:
                raise OutputError(f"{self.path} cannot be created: {error.strerror}.") from None
            try:
                return super().write_files(files)
            except BaseException:
                # Release the number for the resumed study.
                shutil.rmtree(self.path, ignore_errors=True)
                raise


type OutputDestination = FilePath | OutputDirectory


def resolve_output_directory(destination: OutputDestination, overwrite: bool) -> OutputDirectory:
    """Return `destination` as an OutputDirectory. `overwrite` applies only if it is a path."""
    if isinstance(destination, OutputDirectory):
        return destination
    return OutputDirectory(destination, overwrite)
