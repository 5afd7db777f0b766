"""The `reload` command: rereads the loaded files and applies their edits to the agent."""

from pathlib import Path

from cogarch.errors import CommandError, LoadError
from cogarch.explain.notation import format_count, format_name_list
from cogarch.session.history import RuleRevision
from cogarch.session.session import Session, SourceRecorder
from cogarch.session.sources import SourceDiff, Sources, compare_sources


def reload_sources(session: Session) -> None:
    """Reread the files of `session`, apply the edited rules and settings, and print a summary."""
    sources = reread_sources(session)
    edits = compare_sources(session.sources, sources)
    kernel = session.target.kernel
    edits.removed[:] = [name for name in edits.removed if kernel.has_rule(name)]
    with session.target.runtime.printer.capture_output():
        for entry in edits.build_history_entries():
            session.apply_entry(entry)
    session.sources = sources
    session.update_rule_locations(edits.unchanged)
    print_edit_summary(session, edits)
    session.target.runtime.raise_match_limit_error()


def get_source_paths(session: Session) -> list[Path]:
    """Return the top-level files of `session`. Raise CommandError if there are none."""
    if not session.sources:
        raise CommandError("No file has been loaded. `source FILE` loads one.")
    return list(session.sources)


def reread_sources(session: Session) -> Sources:
    """Return the current contents of the files of `session`.

    A missing file, or an invalid one that has never loaded, is skipped with a warning, so that it
    does not block every later reload.
    """
    warn, paths = session.target.runtime.printer.write_warning, get_source_paths(session)
    loaded_paths = [path for path in paths if session.sources[path]]
    missing_paths = [path for path in loaded_paths if not path.is_file()]
    for path in missing_paths:
        warn(f"{path} no longer exists. Its rules are unchanged.")
    try:
        existing_paths = [path for path in paths if path not in missing_paths]
        return session.sources | parse_sources(session, existing_paths)
    except (CommandError, LoadError) as error:
        if not 0 < len(loaded_paths) < len(paths):
            raise
        sources = parse_sources(
            session, [path for path in loaded_paths if path not in missing_paths]
        )
        warn(f"Skipped the files that have never loaded, because of this error:\n{error}")
        return session.sources | sources


def parse_sources(session: Session, paths: list[Path]) -> Sources:
    """Return the rules and commands in `paths`, without executing them."""
    context, recorder = session.target.context, SourceRecorder(session)
    loader = recorder.create_loader()
    saved_state = context.directory_stack, dict(context.aliases)
    context.directory_stack = []  # The recorded paths already include their directories.
    try:
        loader.add_sources(map(str, paths))
    finally:
        context.directory_stack, context.aliases = saved_state
    for warning in loader.warnings:
        session.target.runtime.printer.write_warning(str(warning))
    return recorder.sources


def print_edit_summary(session: Session, edits: SourceDiff) -> None:
    """Print `edits` by category, and warn about duplicate rules and outdated chunks."""
    changed = [
        (entry.rule if isinstance(entry, RuleRevision) else entry).name for entry in edits.changed
    ]
    groups = {
        "Changed": changed,
        "Added": [rule.name for rule in edits.added],
        "Removed": edits.removed,
        "Set": list(map(str, edits.new_settings)),
        "No longer in the files, but not undone": list(map(str, edits.deleted_settings)),
        "Edited, but not executed": [
            " ".join(str(command).split())[:40] for command in edits.skipped_commands
        ],
    }
    for title, names in groups.items():
        if names:
            session.print_message(f"{title}: {format_name_list(names, 10)}")
    if not any(groups.values()):
        session.print_message("Nothing was edited.")
    agent, edited_names = session.target.agent, {*changed, *edits.removed}
    for name in {*changed, *groups["Added"]} - set(agent.rules):
        session.target.runtime.printer.write_warning(
            f"{name} duplicates another rule, and was skipped."
        )
    origins = filter(None, map(session.target.runtime.chunker.get_origin, agent.chunks))
    if stale_chunk_count := sum(
        any(firing.rule in edited_names for firing in origin.firings) for origin in origins
    ):
        session.target.runtime.printer.write_warning(
            f"{format_count(stale_chunk_count, 'chunk')} came from the old rules. `excise"
            " --chunks` removes all."
        )
