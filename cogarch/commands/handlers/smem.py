"""The `smem` command. Every agent imports this module, so it imports the store lazily."""

from functools import lru_cache, partial

from cogarch.commands.context import CommandSteps, Context, Handler, register_command
from cogarch.commands.memory_storage import (
    handle_backup,
    replace_store,
    set_memory_setting,
)
from cogarch.commands.settings import (
    dispatch_get_or_set,
    format_setting,
    print_setting_group,
)
from cogarch.commands.syntax import expand_prefix, parse_options, require_argument_count
from cogarch.errors import CommandError
from cogarch.explain.notation import format_count
from cogarch.memories.semantic.options import SEMANTIC_SETTINGS
from cogarch.runtime.settings import validate_setting
lazy from cogarch.commands.handlers.smem_concepts import CONCEPT_OPTION_HANDLERS
lazy from cogarch.memories.semantic.printing import format_export

# Soar's SQLite tuning settings, which are accepted and have no effect.
IGNORED_SETTINGS = ("thresh", "cache-size", "page-size")
CONCEPT_OPTIONS = frozendict(add="a", remove="r", query="q", history="h", export="x", clear="c")


@register_command("smem")
def handle_smem(context: Context, words: list[str]) -> CommandSteps:
    """smem [--enable | --disable | --get [SETTING] | --set SETTING VALUE]
    smem --add {(<x> ^NAME VALUE...)...} | --remove {(@1 [^NAME [VALUE]])...} [force]
    smem --query {(<cue> ^NAME VALUE -^NAME VALUE)} [COUNT] | --history @1
    smem --stats [NAME] | --timers [NAME] | --init | --clear | --commit
    smem --export [--force] FILE [@1] | --backup [--force] FILE

    Semantic memory: facts that persist outside working memory, which rules store and retrieve
    through ^smem.command once it is enabled. `print @` shows all of it, and `print @1` a concept.
    Examples: smem --add {(@rex ^kind dog ^owner.name Ann)}, smem --query {(<cue> ^kind dog)},
    smem --set activation-mode base-level, smem --set path facts.db
    """
    if not words:
        return print_smem_summary(context)
    if words[0] in ("?", "help"):
        return print_setting_group(context, "smem")
    return find_option_handler(words[0])(context, words[1:])


@lru_cache(maxsize=64)
def find_option_handler(option: str) -> Handler:
    """Return the handler for the `smem` option `option`, which may be abbreviated."""
    short_names = CONCEPT_OPTIONS | {name: letter for name, (letter, _) in OPTION_HANDLERS.items()}
    options, _ = parse_options([option], short_names)
    if len(options) != 1:
        names = ", ".join(f"--{name}" for name in short_names)
        raise CommandError(f"`smem` starts with one of {names}, not {option:.40}.")
    if (name := min(options)) in OPTION_HANDLERS:
        return OPTION_HANDLERS[name][1]
    return CONCEPT_OPTION_HANDLERS[name]


def print_smem_summary(context: Context) -> CommandSteps:
    """Print whether semantic memory is enabled, its size and its location."""
    yield
    settings, memory = context.settings, context.runtime.memories.semantic
    store = memory.prepare_ranked_store().store
    has_database_file = memory.persistent_store.path is not None
    context.print_line(
        f"Semantic memory is {format_setting(settings['smem learning'])}, and has"
        f" {format_count(len(store.concepts), 'concept')} with"
        f" {format_count(store.fact_count, 'fact')}, in"
        f" {settings['smem path'] if has_database_file else 'memory'}."
    )


def create_enable_handler(is_enabled: bool) -> Handler:
    """Return a handler that sets `smem learning` to `is_enabled`."""

    def set_learning(context: Context, words: list[str]) -> CommandSteps:
        require_argument_count(words, 0, 0, "smem --enable, or smem --disable")
        yield
        context.settings["smem learning"] = is_enabled

    return set_learning


def handle_smem_get(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --get [SETTING]`."""
    if words and words[0] in IGNORED_SETTINGS:
        yield
        context.print_line(f"{words[0]} has no effect in cogarch.")
    else:
        yield from dispatch_get_or_set(
            context, "smem", ["--get", *require_argument_count(words, 0, 1, "smem --get NAME")]
        )


def handle_smem_set(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --set SETTING VALUE`."""
    name, value = require_argument_count(words, 2, 2, "smem --set SETTING VALUE")
    name = expand_prefix(name, [*SEMANTIC_SETTINGS, *IGNORED_SETTINGS], "smem setting")
    if name in IGNORED_SETTINGS:
        yield
    elif name == "base-incremental-threshes":  # As in Soar, each threshold is toggled.
        toggled_thresholds = str(validate_setting(f"smem {name}", value)).split()
        yield
        previous_thresholds = str(context.settings[f"smem {name}"]).split()
        context.settings[f"smem {name}"] = " ".join({*previous_thresholds} ^ {*toggled_thresholds})
    else:
        yield from set_memory_setting(context, "smem", name, value)


def export_semantic_memory(context: Context) -> str:
    """Return all of semantic memory as an `smem --add` command, or "" if it was never used."""
    if "semantic" not in context.runtime.memories.get_created_memories():
        return ""
    store = context.runtime.memories.semantic.persistent_store.peek_store()
    return format_export(store, store.concepts.values())


def handle_smem_init(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --init`: reinitialize the store."""
    require_argument_count(words, 0, 0, "smem --init")
    yield
    replace_store(
        context, "smem", context.runtime.memories.semantic.persistent_store.initialize_store
    )


def handle_smem_commit(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --commit`: write pending changes to the database."""
    require_argument_count(words, 0, 0, "smem --commit")
    yield
    context.runtime.memories.semantic.persistent_store.commit_changes()


def handle_smem_stats(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --stats [NAME]`."""
    require_argument_count(words, 0, 1, "smem --stats [NAME]")
    yield
    print_metrics(context, context.runtime.memories.semantic.get_statistics(), words, "statistic")


def handle_smem_timers(context: Context, words: list[str]) -> CommandSteps:
    """Handle `smem --timers [NAME]`."""
    require_argument_count(words, 0, 1, "smem --timers [NAME]")
    yield
    seconds = context.runtime.memories.semantic.timer_seconds
    print_metrics(context, {name: f"{seconds[name]:.6f}" for name in seconds}, words, "timer")


def print_metrics(
    context: Context, metrics: dict[str, object], requested_names: list[str], category: str
) -> None:
    """Print the metric in `requested_names`, or all `metrics`. An error names `category`."""
    if requested_names:
        context.print_line(str(metrics[expand_prefix(requested_names[0], metrics, category)]))
    else:
        context.print_line("\n".join(f"{name}: {value}" for name, value in metrics.items()))


OPTION_HANDLERS: frozendict[str, tuple[str, Handler]] = frozendict(
    {
        "enable": ("e", create_enable_handler(True)),
        "on": ("", create_enable_handler(True)),
        "disable": ("d", create_enable_handler(False)),
        "off": ("", create_enable_handler(False)),
        "get": ("g", handle_smem_get),
        "set": ("s", handle_smem_set),
        "backup": ("b", partial(handle_backup, "smem")),
        "init": ("i", handle_smem_init),
        "commit": ("", handle_smem_commit),
        "stats": ("S", handle_smem_stats),
        "timers": ("t", handle_smem_timers),
    }
)
