"""The `trace` and `wm watch` commands, which configure the Tracer."""

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.element_lookup import resolve_pattern
from cogarch.commands.syntax import (
    expand_prefix,
    parse_count,
    parse_options,
    require_argument_count,
)
from cogarch.commands.tracer import EVENT_TYPES_BY_TOPIC, RULE_TOPICS, TOPICS_BY_LEVEL, WmeFilter
from cogarch.errors import CommandError
from cogarch.explain.matching import make_typed_key

TRACE_OPTIONS = frozendict(
    {
        "level=": "l",
        "none": "N",
        "decisions": "d",
        "phases": "p",
        "gds": "g",
        "productions": "P",
        "default": "D",
        "user": "u",
        "chunks": "c",
        "justifications": "j",
        "templates": "T",
        "wmes": "w",
        "preferences": "r",
        "rl": "R",
        "epmem": "e",
        "smem": "s",
        "wma": "a",
        "learning=": "L",
        "nowmes": "n",
        "timetags": "t",
        "fullwmes": "f",
    }
)
# Accepted for compatibility with Soar's files. They produce no output.
IGNORED_TRACE_OPTIONS = frozendict(
    {
        "backtracing": "b",
        "chunk-warnings": "C",
        "consistency": "o",
        "gds-wmes": "G",
        "indifferent-selection": "i",
        "assertions": "A",
        "waterfall": "W",
    }
)


@register_command("trace")
def handle_trace(context: Context, words: list[str]) -> CommandSteps:
    """trace [LEVEL] [--TOPIC [remove]]...

    LEVEL 0 prints nothing, 1 decisions, 2 phases, 3 firings, 4 elements, 5 preferences.
    Example: trace 1 --learning 2 --rl
    """
    options, operands = parse_options(words, TRACE_OPTIONS | IGNORED_TRACE_OPTIONS)
    topics = {topic for topic in options if topic in EVENT_TYPES_BY_TOPIC}
    topics.update(RULE_TOPICS if "productions" in options else ())
    has_topic_options = bool(options.keys() - {"level", "none", "learning"})
    disable_words = {"remove", "off", "0"} if has_topic_options else set()
    disables_topics = bool(disable_words.intersection(operands))
    levels = [word for word in operands if word not in disable_words | {"on"}]
    level = "0" if "none" in options else levels[0] if levels else options.get("level", "")
    if level and parse_count(level, "LEVEL") > len(TOPICS_BY_LEVEL):
        raise CommandError(f"LEVEL must be from 0 to {len(TOPICS_BY_LEVEL)}, not {level}.")
    learning_level = options.get("learning")
    yield
    tracer = context.tracer
    if level:
        tracer.set_level(int(level))
    tracer.topics = tracer.topics - topics if disables_topics else tracer.topics | topics
    if learning_level in ("0", "noprint"):
        tracer.topics.discard("learning")
    if learning_level:
        tracer.prints_learned_rules = learning_level in ("2", "fullprint")
    for detail in options.keys() & {"nowmes", "timetags", "fullwmes"}:
        tracer.wme_detail = detail
    if not words:
        context.print_line(f"Tracing: {', '.join(sorted(tracer.topics)) or 'nothing'}")


@register_command("wm watch")
def handle_wm_watch(context: Context, words: list[str]) -> CommandSteps:
    """wm watch --add-filter | --remove-filter [--type adds | removes | both] ID ATTRIBUTE VALUE
    wm watch --list-filter | --reset-filter [--type adds | removes | both]

    Restricts `trace --wmes` to the elements that match a filter. * is a wildcard.
    Example: wm watch --add-filter --type adds * count *
    """
    actions = {"add-filter": "a", "remove-filter": "r", "list-filter": "l", "reset-filter": "R"}
    options, operands = parse_options(words, actions | {"type=": "t"})
    kind = expand_prefix(options.get("type", "both"), ("adds", "removes", "both"), "type")
    changes = ("adds", "removes") if kind == "both" else (kind,)
    operand_count = 3 if options.keys() & {"add-filter", "remove-filter"} else 0
    require_argument_count(
        operands, operand_count, operand_count, "wm watch --add-filter ID ATTRIBUTE VALUE"
    )
    yield
    filters = context.tracer.filters
    if operands:
        fields = tuple(
            None if part is None else make_typed_key(part)
            for part in resolve_pattern(context, *operands)
        )
        selected_filters = [WmeFilter(change, fields) for change in changes]
    else:
        selected_filters = [wme_filter for wme_filter in filters if wme_filter.change in changes]
    for wme_filter in selected_filters:
        if "add-filter" in options:
            filters[wme_filter] = None
        elif options.keys() & {"remove-filter", "reset-filter"}:
            filters.pop(wme_filter, None)
        else:
            context.print_line(str(wme_filter))
