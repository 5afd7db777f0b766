"""Database operations shared by `smem` and `epmem`, with the checks on untrusted commands."""

from collections.abc import Callable
from typing import Any

from cogarch.commands.context import CommandSteps, Context
from cogarch.commands.paths import resolve_output_path
from cogarch.commands.settings import dispatch_get_or_set
from cogarch.commands.syntax import parse_options, require_argument_count
from cogarch.errors import CommandError
from cogarch.runtime.settings import validate_setting
lazy from cogarch.memories.persistence import PersistentStore

TRUSTED_COMMAND_HINT = "Type the command, or pass it to Agent.command."


def get_persistent_store(context: Context, group: str) -> PersistentStore[Any]:
    """Return the persistent store of `group`, which is "smem" or "epmem"."""
    memories = context.runtime.memories
    return (memories.semantic if group == "smem" else memories.episodic).persistent_store


def set_memory_setting(context: Context, group: str, name: str, value: str) -> CommandSteps:
    """Set `name` of memory `group` to `value`, unless an untrusted command would erase data."""
    is_trusted = context.is_trusted
    if name == "path" and value:
        path = resolve_output_path(context, value)
        yield
        if not (is_trusted or context.settings[f"{group} append"]) and path.exists():
            raise CommandError(
                f"A rule file or a rule cannot open {path} while `append off` would erase it."
                f" {TRUSTED_COMMAND_HINT}"
            )
        context.settings[f"{group} path"] = str(path)
    elif name == "append" and not is_trusted and not validate_setting(f"{group} append", value):
        yield
        context.runtime.printer.write_warning(
            f"A rule file cannot request that a memory be erased, so `{group} append` is"
            f" unchanged. {TRUSTED_COMMAND_HINT}"
        )
    else:
        yield from dispatch_get_or_set(context, group, ["--set", name, value])


def handle_backup(group: str, context: Context, words: list[str]) -> CommandSteps:
    """Handle `--backup [--force] FILE` for memory `group`."""
    options, operands = parse_options(words, {"force": "f"})
    file_name = require_argument_count(operands, 1, 1, f"{group} --backup [--force] FILE")[0]
    path = resolve_output_path(context, file_name, options)
    yield
    get_persistent_store(context, group).save_backup(path, "force" in options)
    context.print_line(f"Copied the memory to {path}.")


def replace_store(context: Context, group: str, replace: Callable[[], None]) -> None:
    """Call `replace`, which may clear memory `group`, after registering the rollback."""
    persistent_store = get_persistent_store(context, group)
    persistent_store.peek_store()
    if persistent_store.is_ready:
        register_rollback(context, persistent_store)
    replace()


def register_rollback(
    context: Context, persistent_store: PersistentStore[Any], undo: Callable[[], None] | None = None
) -> None:
    """If the current load fails, call `undo` and restore the contents of `persistent_store`.

    The contents are also written back to its database file.
    """
    store, path = persistent_store.current_store, persistent_store.path

    def restore_store() -> None:
        if undo:
            undo()
        if persistent_store.path == path or persistent_store.current_store is store:
            persistent_store.replace_store(store)

    if context.undo_log is not None:
        context.undo_log.append(restore_store)
