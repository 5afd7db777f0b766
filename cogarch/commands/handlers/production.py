"""The `production` command and its subcommands."""

from collections.abc import Callable, Collection

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.syntax import parse_count, parse_options, require_argument_count
from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.common.interrupts import defer_interrupts
from cogarch.errors import CommandError
from cogarch.explain.matching import WorkingMemoryView
from cogarch.explain.notation import format_count, format_element
from cogarch.language.printing import format_condition

RULE_KIND_FLAGS = frozendict(all="a", chunks="c", defaults="d", rl="r", templates="T", user="u")
RULE_KINDS_BY_FLAG = frozendict(
    chunks="chunk", defaults="default", templates="template", user="user"
)


def list_rules_by_kind(context: Context, flags: Collection[str]) -> list[str]:
    """Return the names of the rules of any kind in `flags`, in load order."""
    kernel = context.kernel
    kinds = {kind for flag, kind in RULE_KINDS_BY_FLAG.items() if flag in flags or "all" in flags}
    return [
        name
        for name in kernel.list_rule_names()
        if (rule_info := kernel.get_rule_info(name)).kind in kinds
        or ("rl" in flags and rule_info.is_rl_rule)
    ]


@register_command("production")
def handle_production(context: Context, words: list[str]) -> CommandSteps:
    """production [SUBCOMMAND ...]

    Without a subcommand, counts the rules of each kind.
    """
    yield
    for flag in RULE_KINDS_BY_FLAG:
        context.print_line(f"{flag}: {len(list_rules_by_kind(context, [flag]))}")


@register_command("production excise")
def handle_production_excise(context: Context, words: list[str]) -> CommandSteps:
    """production excise NAME... | --all --chunks --defaults --rl --templates --user
        --task --never-fired

    Removes rules. Example: excise --chunks
    """
    options, operands = parse_options(words, RULE_KIND_FLAGS | {"task": "t", "never-fired": "n"})
    if not words:
        raise CommandError("Name the rules to excise, or a kind such as --chunks.")
    yield
    flags = {*options, *(("chunks", "user") if "task" in options else ())}
    names = [*map(context.resolve_rule_name, operands), *list_rules_by_kind(context, flags)]
    if "never-fired" in options:
        names += [
            rule_name
            for rule_name in list_rules_by_kind(context, ["all"])
            if not context.kernel.get_rule_info(rule_name).firing_count
        ]
    with defer_interrupts():
        for name in dict.fromkeys(names):
            context.runtime.schedule_rule_change(context.runtime.excise_rule, name)
    context.print_line(f"{format_count(len(set(names)), 'production')} excised.")


@register_command("production firing-counts")
def handle_production_firing_counts(context: Context, words: list[str]) -> CommandSteps:
    """production firing-counts [COUNT | NAME] [--chunks --defaults --rl --templates --user --fired]

    Prints firing counts in descending order. A COUNT of 0 lists the rules that never fired.
    Example: firing-counts 5
    """
    options, operands = parse_options(words, RULE_KIND_FLAGS | {"fired": "f"})
    require_argument_count(operands, 0, 1, "production firing-counts [COUNT | NAME]")
    yield

    def get_firing_count(name: str) -> int:
        return context.kernel.get_rule_info(name).firing_count

    for name in rank_rules(context, options.keys() - {"fired"}, operands, get_firing_count):
        if get_firing_count(name) or "fired" not in options:
            context.print_line(f"{get_firing_count(name):6}:  {name}")


@register_command("production matches")
def handle_production_matches(context: Context, words: list[str]) -> CommandSteps:
    """production matches [NAME] [--timetags | --wmes] [--assertions | --retractions]

    Prints the partial match count at each condition of rule NAME, or else the match set.
    Example: matches --wmes apply*move
    """
    flags = {"names": "n", "count": "c", "timetags": "t", "wmes": "w"}
    options, operands = parse_options(words, flags | {"assertions": "a", "retractions": "r"})
    # Legacy syntax for the detail level.
    if len(operands) == 2 and operands[1] in ("0", "1", "2"):
        options[("count", "timetags", "wmes")[int(operands.pop())]] = ""
    require_argument_count(operands, 0, 1, "production matches [NAME]")
    yield
    if operands:
        print_rule_matches(context, context.resolve_rule_name(operands[0]), options)
        return
    titles = {"o": "O Assertions", "i": "I Assertions", "retractions": "Retractions"}
    for kind, pending_matches in context.kernel.get_match_set().items():
        if ("assertions" if kind == "retractions" else "retractions") not in options:
            context.print_line(f"{titles[kind]}:")
            for name, state in sorted(pending_matches):
                context.print_line(f"  {name} [{state}]")


@pause_garbage_collection()
def print_rule_matches(context: Context, name: str, flags: Collection[str]) -> None:
    """Print the match count at each condition of rule `name`, then its complete matches.

    "wmes" or "timetags" in `flags` adds the elements of each match.
    """
    has_failed = False
    for condition, match_count in WorkingMemoryView(context.kernel).iter_match_counts(
        context.kernel.get_rule(name).conditions
    ):
        margin = "    " if has_failed else f"{match_count:4}" if match_count else ">>>>"
        has_failed = not match_count
        context.print_line(f"{margin} {format_condition(condition)}")
    matches = context.kernel.list_matches(name)
    context.print_line(f"\n{len(matches)} complete matches.")
    for elements in matches:
        if "wmes" in flags:
            context.print_line("".join(f"{format_element(element)}\n" for element in elements))
        elif "timetags" in flags:
            context.print_line(" ".join(str(element.timetag) for element in elements))


@register_command("production break")
def handle_production_break(context: Context, words: list[str]) -> CommandSteps:
    """production break [--set | --clear] [NAME]

    Stops a run at the end of the phase in which the rule matches.
    Example: production break apply*move
    """
    options, operands = parse_options(words, {"set": "s", "clear": "c", "print": "p"})
    yield
    kernel = context.kernel
    for name in list(map(context.resolve_rule_name, operands)):
        kernel.set_rule_interrupt(name, "clear" not in options)
    if not operands:
        for name in kernel.list_rule_names():
            if kernel.get_rule_info(name).interrupts:
                context.print_line(name)


@register_command("production watch")
def handle_production_watch(context: Context, words: list[str]) -> CommandSteps:
    """production watch [--enable | --disable] [NAME]

    Traces the firings of single rules. Example: production watch apply*move
    """
    options, operands = parse_options(words, {"enable": "e", "on": "", "disable": "d", "off": ""})
    yield
    watched_rules = context.tracer.watched_rules
    watched_rules &= {name for name in watched_rules if context.kernel.has_rule(name)}
    names = set(map(context.resolve_rule_name, operands))
    if options.keys() & {"disable", "off"}:
        watched_rules -= names or set(watched_rules)
    elif names:
        watched_rules |= names
    elif watched_rules:
        context.print_line("\n".join(sorted(watched_rules)))


@register_command("production optimize-attribute")
def handle_production_optimize_attribute(context: Context, words: list[str]) -> CommandSteps:
    """production optimize-attribute ATTRIBUTE [COUNT]

    Has no effect: the matcher measures the number of values of each attribute.
    """
    require_argument_count(words, 0, 2, "production optimize-attribute ATTRIBUTE [COUNT]")
    if len(words) > 1:
        parse_count(words[1])
    yield


@register_command("production memory-usage")
def handle_production_memory_usage(context: Context, words: list[str]) -> CommandSteps:
    """production memory-usage [COUNT | NAME] [--chunks --defaults --rl --templates --user]

    Prints each rule's stored partial matches, highest first. Example: production memory-usage 5
    """
    options, operands = parse_options(words, RULE_KIND_FLAGS)
    require_argument_count(operands, 0, 1, "production memory-usage [COUNT | NAME]")
    yield
    token_counts = {name: costs[0] for name, costs in context.kernel.get_match_costs().items()}
    for name in rank_rules(context, options, operands, token_counts.__getitem__):
        context.print_line(f"{token_counts[name]:6}:  {name}")


@register_command("production profile")
def handle_production_profile(context: Context, words: list[str]) -> CommandSteps:
    """production profile [COUNT | NAME] [--chunks --defaults --rl --templates --user]

    Prints each rule's share of the match cost: the partial matches tried since it was loaded.
    The cost of a shared condition is divided equally among its rules. Example: profile 5
    """
    options, operands = parse_options(words, RULE_KIND_FLAGS)
    require_argument_count(operands, 0, 1, "production profile [COUNT | NAME]")
    yield
    costs = context.kernel.get_match_costs()
    total_attempts = sum(attempt_count for _, attempt_count in costs.values()) or 1
    context.print_line(f"{'share':>6} {'tried':>12} {'held':>8} {'firings':>9}  rule")
    for name in rank_rules(context, options, operands or ["20"], lambda name: costs[name][1]):
        token_count, attempt_count = costs[name]
        firing_count = context.kernel.get_rule_info(name).firing_count
        context.print_line(
            f"{attempt_count / total_attempts:6.1%} {round(attempt_count):12,} {token_count:8,}"
            f" {firing_count:9,}  {name}"
        )


def rank_rules(
    context: Context, flags: Collection[str], operands: list[str], metric: Callable[[str], float]
) -> list[str]:
    """Return the names of the rules of the kinds in `flags`, by descending `metric`.

    `operands` may hold a rule name, a maximum count, or 0 for the rules whose `metric` is 0.
    """
    if operands and not operands[0].isdecimal():
        return [context.resolve_rule_name(operands[0])]
    names = sorted(list_rules_by_kind(context, flags or ["all"]), key=metric, reverse=True)
    if not operands:
        return names
    return names[: parse_count(operands[0])] or [name for name in names if not metric(name)]
