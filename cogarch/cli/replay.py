"""`cogarch replay`: checks recorded runs against the current rules."""

import os
from pathlib import Path

import click

from cogarch.cli import EXIT_FAILURE
from cogarch.cli.options.paths import USER_PATH
lazy from cogarch.common.files import check_writable, write_file
lazy from cogarch.world.page import replay_page
lazy from cogarch.world.recording import Recording
lazy from cogarch.world.replay import replay


@click.command("replay")
@click.argument("recordings", nargs=-1, type=USER_PATH)
@click.option(
    "--rules",
    metavar="FILE",
    multiple=True,
    help="Use this rule file instead of the recorded ones.",
)
@click.option("--as-recorded", is_flag=True, help="Use the rules in the recording, not the files.")
@click.option(
    "--html",
    type=USER_PATH,
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Write a page that plays the runs side by side, by default beside the first.",
)
@click.option("--overwrite", is_flag=True, help="Replace the page if it exists.")
def handle_replay(
    recordings: tuple[Path, ...],
    rules: tuple[str, ...],
    as_recorded: bool,
    html: Path | None,
    overwrite: bool,
) -> None:
    """Replay RECORDINGS with the current rule files, and compare each decision.

    No world or other user Python code is required or executed. Exits with 0 if every run is
    identical, 1 if one diverges, and 2 if the input is invalid.
    """
    if rules and as_recorded:
        raise click.UsageError("--rules and --as-recorded are mutually exclusive.")
    if html and html.suffix.lower() not in (".html", ".htm") and os.path.isfile(html):
        # The value of --html is a recording, as in `replay --html run.json`.
        recordings, html = (html, *recordings), Path()
    if not recordings:
        raise click.UsageError("RECORDINGS must contain at least one file.")
    loaded_recordings = [Recording.load(path) for path in recordings]
    if html == Path():
        html = recordings[0].with_suffix(".html")
    if html:
        check_writable(html, overwrite, input_paths=[*recordings, *rules])
        for path, recording in zip(recordings, loaded_recordings, strict=True):
            recording.title = recording.title or path.stem
        write_file(html, replay_page(loaded_recordings), overwrite)
        click.echo(f"Wrote {html}", err=True)
    has_diverged = False
    for path, recording in zip(recordings, loaded_recordings, strict=True):
        outcome = replay(recording, rules if rules or as_recorded else None)
        click.echo(f"{path}:\n{outcome}" if len(recordings) > 1 else str(outcome))
        has_diverged |= outcome.departure is not None
    if has_diverged:
        raise SystemExit(EXIT_FAILURE)
