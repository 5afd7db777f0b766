"""Execution traces in CSV: one row per decision, with the sensor readings and the action."""

import csv
from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple, TextIO
from unicodedata import normalize

from cogarch.agent import FilePath
from cogarch.common.files import expand_user_path
from cogarch.domains.navigation.simulation import LAST_TURN_INDEX, SENSORS, Outcome, Readings
from cogarch.experiments.navigation.csv_table import CsvTable, TraceError

VERSION = 1
COLUMNS = ("version", "pilot", "episode", *SENSORS, "turn", "speed", "outcome")
WINDOW_EPISODES = 10  # As in the paper.
EXAMPLE_TRACE_PATH = Path(__file__).with_name("scripted-pilot.csv")


class TraceWriter:
    """Writes episodes to `file` as a CSV trace, with `pilot` in every row."""

    def __init__(self, file: TextIO, pilot: str) -> None:
        self.file, self.pilot, self.episode_count = file, pilot, 0
        self.writer = csv.writer(file, lineterminator="\n")
        self.writer.writerow(COLUMNS)

    def write_episode(self, readings: Sequence[Readings], outcome: Outcome | None) -> None:
        """Write a row for each step in `readings`, and flush the file.

        `outcome` is written in the last row, and is None for an aborted episode.
        """
        self.episode_count += 1
        for step, (before, after) in enumerate(pairwise(readings), 2):
            row_outcome = outcome if step == len(readings) else None
            action = after[LAST_TURN_INDEX:]
            self.writer.writerow(
                [VERSION, self.pilot, self.episode_count, *before, *action, row_outcome]
            )
        self.file.flush()


def read_trace(path: FilePath, required_columns: Sequence[str]) -> CsvTable:
    """Read the trace at `path`.

    Raise TraceError for a newer version or missing `required_columns`.
    """
    table = CsvTable(expand_user_path(path), required_columns)
    if "version" in table and "pilot" in table:
        if (version := max(table.parse_numeric_column("version"))) > VERSION:
            raise TraceError(f"{path} is a trace of version {version}. Update cogarch to read it.")
    return table


def get_pilot_name(table: CsvTable) -> str:
    """Return the distinct names in the pilot column of `table` as one printable string."""
    names = dict.fromkeys(table.get_text_column("pilot")) if "pilot" in table else {}
    pilots = " and ".join(dict.fromkeys(normalize("NFKC", name).lower() for name in names if name))
    return "".join(filter(str.isprintable, pilots))[:60]


class PilotCurve(NamedTuple):
    """The learning curve of a recorded pilot."""

    pilot: str
    # Moving average over `WINDOW_EPISODES`; one value per completed episode.
    success_percent: list[float]


def compute_learning_curve(path: FilePath) -> PilotCurve:
    """Return the success rate after each completed episode of the trace at `path`."""
    table = read_trace(path, ("episode", "outcome"))
    outcomes = [text.lower() for text in table.get_text_column("outcome")]
    for row_index, outcome in enumerate(outcomes):
        if outcome not in ("", *Outcome):
            expected = f"{', '.join(Outcome)} or empty"
            raise table.make_row_error(
                row_index, f"outcome is {outcome!r}, and must be {expected}."
            )
    results = []
    steps = zip(table.parse_numeric_column("episode"), outcomes, strict=True)
    for episode, episode_steps in groupby(steps, key=lambda step: step[0]):
        if episode_outcomes := [outcome for _, outcome in episode_steps if outcome]:
            results.append((episode, episode_outcomes[-1] == Outcome.TARGET))
    # Repeated episode numbers denote concatenated sessions, whose order only the rows record.
    if len(dict(results)) == len(results):
        results.sort()
    successes = [is_success for _, is_success in results]
    if not successes:
        raise TraceError(f"{path} has no finished episode.")
    windows = [
        successes[max(0, end - WINDOW_EPISODES) : end] for end in range(1, len(successes) + 1)
    ]
    return PilotCurve(
        get_pilot_name(table), [100 * sum(window) / len(window) for window in windows]
    )
