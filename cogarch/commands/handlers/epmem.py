"""The `epmem` command."""

import re
lazy from sqlite3 import sqlite_version

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.memory_storage import (
    handle_backup,
    replace_store,
    set_memory_setting,
)
from cogarch.commands.settings import (
    dispatch_get_or_set,
    list_setting_names,
    update_settings,
)
from cogarch.commands.syntax import (
    expand_prefix,
    parse_count,
    parse_options,
    require_argument_count,
)
from cogarch.language.lexer import unquote_word
from cogarch.memories.episodic.options import split_exclusions
lazy from cogarch.memories.episodic.memory import EpisodicMemory
lazy from cogarch.memories.episodic.printing import format_episode, format_episode_graphviz

EPMEM_OPTIONS = frozendict(
    {
        **{"enable": "e", "on": "", "disable": "d", "off": "", "get": "g", "set": "s"},
        **{"stats": "S", "timers": "t", "print": "p", "viz": "v"},
        **{"init": "i", "close": "c", "backup": "b"},
    }
)
SOAR_TIMER_PATTERN = r"epmem_(hash|next|prev|wm_phase)|(ncb|query)_\w+"
STATISTIC_LABELS = frozendict(
    {
        "time": "Time",
        "db-lib-version": "SQLite Version",
        "mem-usage": "Memory Usage",
        "mem-high": "Memory Highwater",
        "retrievals": "Retrievals",
        "queries": "Queries",
        "nexts": "Nexts",
        "prevs": "Prevs",
        "ncb-wmes": "Last Retrieval WMEs",
        "qry-pos": "Last Query Positive",
        "qry-neg": "Last Query Negative",
        "qry-ret": "Last Query Retrieved",
        "qry-card": "Last Query Cardinality",
        "qry-lits": "Last Query Literals",
    }
)


@register_command("epmem")
def handle_epmem(context: Context, words: list[str]) -> CommandSteps:
    """epmem [--enable | --disable | --get SETTING | --set SETTING VALUE]
        [--print EPISODE | --viz EPISODE | --stats [NAME] | --timers [NAME]]
        [--init | --close | --backup [--force] FILE]

    Episodic memory records the top state at each decision, and processes ^epmem.command. Without
    arguments, lists the settings. `--set exclusions NAME` toggles whether attribute NAME is
    excluded. --init discards the episodes that are not in a database file.
    Examples: epmem --enable, epmem --set trigger output, epmem --print 3
    """
    if not words or not words[0].startswith("-"):
        return handle_epmem_setting(context, "get", words)
    flag, arguments = next(iter(parse_options(words[:1], EPMEM_OPTIONS)[0]), "get"), words[1:]
    if flag in ("get", "set"):
        return handle_epmem_setting(context, flag, arguments)
    if flag in ("print", "viz"):
        (episode_word,) = require_argument_count(arguments, 1, 1, f"epmem --{flag} EPISODE")
        return print_episode(context, flag, parse_count(episode_word, "EPISODE"))
    if flag == "backup":
        return handle_backup("epmem", context, arguments)
    if flag in ("stats", "timers"):
        names = list(require_argument_count(arguments, 0, 1, f"epmem --{flag} [NAME]"))
        handler = handle_epmem_stats if flag == "stats" else handle_epmem_timers
        return handler(context, names)
    require_argument_count(arguments, 0, 0, f"epmem --{flag}")
    if flag in ("init", "close"):
        return close_or_reinitialize(context, flag)
    return update_settings(context, {"epmem learning": flag in ("enable", "on")})


def get_episodic_memory(context: Context) -> EpisodicMemory:
    return context.runtime.memories.episodic


def handle_epmem_setting(context: Context, flag: str, words: list[str]) -> CommandSteps:
    """Print or set the setting in `words`. `flag` is "get" or "set"."""
    if flag == "set" or len(words) == 2:
        name, value = require_argument_count(words, 2, 2, "epmem --set SETTING VALUE")
        name = expand_prefix(name, list_setting_names("epmem"), "epmem setting")
        if name == "exclusions":
            return toggle_exclusion(context, unquote_word(value))
        return set_memory_setting(context, "epmem", name, value)
    return dispatch_get_or_set(context, "epmem", [f"--{flag}", *words])


def toggle_exclusion(context: Context, attribute: str) -> CommandSteps:
    """Add `attribute` to the `epmem exclusions` setting, or remove it if present."""
    yield
    exclusions = set(split_exclusions(str(context.settings["epmem exclusions"])))
    exclusions ^= set(split_exclusions(attribute))
    context.settings["epmem exclusions"] = ",".join(exclusions)


def print_episode(context: Context, flag: str, episode_number: int) -> CommandSteps:
    """Print episode `episode_number`: in Graphviz format if `flag` is "viz", else as elements."""
    yield
    episode = get_episodic_memory(context).get_episode(episode_number)
    context.print_line(
        format_episode_graphviz(episode)
        if flag == "viz"
        else f"Episode {episode_number}\n{format_episode(episode)}"
    )


def close_or_reinitialize(context: Context, flag: str) -> CommandSteps:
    """Close the database if `flag` is "close". Otherwise reinitialize episodic memory."""
    yield
    memory = get_episodic_memory(context)
    if flag == "close":
        memory.persistent_store.close_database()
        return
    replace_store(context, "epmem", memory.initialize_store)
    if not context.runtime.is_running:
        with context.runtime.edit_working_memory():
            pass


def handle_epmem_stats(context: Context, words: list[str]) -> CommandSteps:
    """Handle `epmem --stats [NAME]`."""
    names = [expand_prefix(word, STATISTIC_LABELS, "epmem statistic") for word in words]
    yield
    memory = get_episodic_memory(context)
    store = memory.persistent_store.prepare_store()
    statistics: dict[str, object] = dict(memory.command_handler.counters)
    statistics |= {"time": store.last_time + 1, "db-lib-version": sqlite_version}
    # The store never shrinks, so its size is its peak size.
    statistics |= dict.fromkeys(("mem-usage", "mem-high"), store.estimate_memory_usage())
    for name in names or STATISTIC_LABELS:
        context.print_line(f"{'' if names else STATISTIC_LABELS[name] + ': '}{statistics[name]}")


def handle_epmem_timers(context: Context, words: list[str]) -> CommandSteps:
    """Handle `epmem --timers [NAME]`."""
    yield
    seconds = get_episodic_memory(context).timers.seconds
    if words and words[0] not in seconds and re.fullmatch(SOAR_TIMER_PATTERN, words[0]):
        context.print_line(f"{words[0]} is not timed separately. The timers: {', '.join(seconds)}.")
        return
    for name in [expand_prefix(word, seconds, "epmem timer") for word in words] or seconds:
        context.print_line(f"{'' if words else name + ': '}{seconds[name]:.6g}")
