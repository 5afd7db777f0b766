"""Append-only log of a study's completed trials, kept on disk until the results are written.

The first line names the format. Each other line has a checksum and a JSON array of a trial's index
and result. The checksum also covers the study's fingerprint, so a truncated line or a line from
another study is invalid.
"""

import json
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import msgspec

from cogarch.common.files import append_record, translate_write_errors, write_file
from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.runner.fingerprints import (
    compute_digest,
    compute_fingerprint,
    get_installed_versions,
)

HEADER = b"cogarch journal 1"


class Journal[Result]:
    """The journal file of one study.

    `inputs` is JSON-serializable data that determines the results, and `result_type` is their type.
    Trials at `excluded_indices` depend on more than `inputs`, so they are never recorded.
    """

    def __init__(
        self,
        directory: Path,
        study_name: str,
        inputs: object,
        result_type: type[Result],
        excluded_indices: Container[int] = (),
    ) -> None:
        self.fingerprint = compute_fingerprint(get_installed_versions(), inputs)
        self.path = directory / f"{study_name}-{self.fingerprint}.journal"
        self.other_journal_paths = sorted(
            set(directory.glob(f"{study_name}-*.journal")) - {self.path}
        )
        self.result_type, self.excluded_indices = result_type, excluded_indices

    def compute_checksum(self, entry: bytes) -> bytes:
        """Return the checksum of `entry` combined with the study's fingerprint."""
        return compute_digest(self.fingerprint.encode() + entry).encode()

    def read_results(self) -> dict[int, Result]:
        """Return the recorded results by trial index. Corrupt lines are skipped."""
        if not self.path.exists():
            return {}
        try:
            header, *lines = self.path.read_bytes().splitlines() or [b""]
        except OSError as error:
            raise StudyError(f"{self.path} cannot be read: {error.strerror}.") from None
        if header != HEADER:
            raise StudyError(
                f"{self.path} is not a journal of format 1. Move or delete it to restart the study."
            )
        results = {}
        for line in lines:
            checksum, _, entry = line.partition(b" ")
            if checksum == self.compute_checksum(entry):
                with suppress(ValueError, TypeError, RecursionError, msgspec.ValidationError):
                    index, result = json.loads(entry)
                    results[index] = msgspec.convert(result, self.result_type)
        return results

    def append_result(self, index: int, result: Result) -> None:
        """Append `result` for the trial at `index`, unless `index` is in `excluded_indices`."""
        if index in self.excluded_indices:
            return
        if not self.path.exists():
            write_file(self.path, HEADER, overwrite=True)
        entry = json.dumps([index, result], default=vars, separators=(",", ":")).encode()
        with translate_write_errors(self.path):
            # Write the newline first, because a kill may have truncated the previous line.
            append_record(self.path, b"\n%s %s" % (self.compute_checksum(entry), entry))

    def delete_file(self) -> None:
        """Delete the journal. A failure is not an error, because the results are complete."""
        with suppress(OSError):
            self.path.unlink()
