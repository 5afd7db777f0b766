"""The `why`, `why-not`, `query` and `explain` commands, and the functions `Agent` uses for them."""

from collections.abc import Sequence

from cogarch.commands.context import PATH, CommandSteps, Context, register_command
from cogarch.commands.element_lookup import is_memory_reference, require_elements
from cogarch.commands.handlers.production import list_rules_by_kind
from cogarch.commands.syntax import (
    join_rule_text,
    parse_count,
    parse_options,
    parse_query_conditions,
    require_argument_count,
)
from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.common.parameters import parse_boolean
from cogarch.errors import CommandError
from cogarch.explain.chunks import explain_chunk
from cogarch.explain.explanation import Explanation
from cogarch.explain.impasses import explain_impasse, explain_root_impasse
from cogarch.explain.match_failures import MatchAnalyzer, WhyNot
from cogarch.explain.matching import Bindings, WorkingMemoryView
from cogarch.explain.notation import format_count, format_element, format_value
from cogarch.explain.operator_selection import explain_operator, list_candidates
from cogarch.explain.supports import explain_element
from cogarch.kernel.base.events import Selected
from cogarch.kernel.base.values import Element, Identifier, Value
from cogarch.language import walk

MAX_PRINTED_MATCHES = 50
MAX_PRINTED_TIMETAGS = 10


@pause_garbage_collection()
def explain_subject(
    context: Context, subject: str | Element | Identifier | None, depth: int = 1
) -> Explanation:
    """Explain `subject`: an element, operator, impasse or rule, or the last decision if None.

    `depth` is the number of firings through which an element is traced back.
    """
    if isinstance(subject, Element):
        return explain_element(context.kernel, subject, depth, context.firing_log)
    if isinstance(subject, Identifier):
        return explain_identifier(context, subject, depth)
    if subject is not None and context.kernel.has_rule(subject):
        return explain_rule(context, subject)
    if subject in (None, "operator", "impasse"):
        return explain_decision(context, subject)
    if not is_memory_reference(subject.split()[0] if subject.strip() else ""):
        return explain_rule(context, context.resolve_rule_name(subject))
    if PATH.fullmatch(subject) and not isinstance(context.resolve_value(subject), Identifier):
        subject = " ^".join(subject.rsplit(".", 1))
    if " " not in subject and subject[0] != "(" and not subject.isdecimal():
        return explain_identifier(context, context.resolve_identifier(subject), depth)
    first_element, *other_elements = require_elements(context, subject)
    if other_elements:
        timetags = ", ".join(
            str(element.timetag)
            for element in [first_element, *other_elements][:MAX_PRINTED_TIMETAGS]
        )
        raise CommandError(
            f"Several elements match {subject:.80}. Specify a value, or one of the timetags"
            f" {timetags}."
        )
    return explain_subject(context, first_element, depth)


def explain_decision(context: Context, kind: str | None) -> Explanation:
    """Explain the current "operator" or "impasse", by `kind`, or the last decision if None."""
    stack = context.kernel.get_goal_stack()
    selections = [decision for decision in stack if isinstance(decision, Selected)]
    if kind == "operator" and not selections:
        raise CommandError("No operator is selected. `why impasse` may say why.")
    if kind == "operator" or (kind is None and isinstance(stack[-1], Selected)):
        return explain_operator(context.kernel, selections[-1].state, selections[-1].operator)
    if explanation := explain_root_impasse(context.kernel):
        return explanation
    has_pending_matches = any(context.kernel.get_match_set().values())
    if has_pending_matches or selections or context.kernel.list_candidates(stack[0].state):
        message_suffix = (
            "." if selections else ", and no operator is selected. `step` makes a decision."
        )
        raise CommandError(f"There is no impasse{message_suffix}")
    return explain_impasse(context.kernel, None)


def explain_identifier(context: Context, identifier: Identifier, depth: int) -> Explanation:
    """Explain `identifier` as a substate, an operator, or else the value of an element."""
    kernel, states = context.kernel, context.kernel.list_states()
    if identifier in states[1:]:
        return explain_impasse(kernel, identifier)
    for decision in context.kernel.get_goal_stack():
        if isinstance(decision, Selected) and decision.operator == identifier:
            return explain_operator(kernel, decision.state, identifier)
    links = context.kernel.find_wmes(None, None, identifier)
    for state in (
        link.identifier for link in links if link.acceptable and link.identifier in states
    ):
        for candidate in list_candidates(kernel, state):
            if candidate.operator == identifier:
                return candidate
    if identifier == states[0] or not links:
        raise CommandError(f"No rule made {identifier}. Try: why {identifier} ^ATTRIBUTE")
    return explain_subject(context, links[0], depth)


def explain_rule(context: Context, name: str) -> Explanation:
    """Explain the origin of rule `name` if it is a chunk, and otherwise its match status."""
    if context.kernel.get_rule_info(name).kind == "chunk":
        return explain_chunk(context.runtime, name, context.firing_log)
    return explain_rule_match(context, name)


@pause_garbage_collection()
def explain_rule_match(context: Context, name: str, state: Identifier | None = None) -> WhyNot:
    """Explain whether rule `name` matches in `state`, or in any state if None, and why not."""
    if state is not None and state not in context.kernel.list_states():
        raise CommandError(f"{state} is not a state. `print --stack` shows the states.")
    return MatchAnalyzer(context.kernel).analyze_rule(
        context.kernel.get_rule(context.resolve_rule_name(name)), state
    )


@pause_garbage_collection()
def run_query(
    context: Context, text: str, bindings: Bindings | None = None
) -> list[dict[str, Value]]:
    """Return the variable values of each match of the conditions in `text`, given `bindings`.

    Variables that the parser generated are omitted.
    """
    conditions, identifier_names = parse_query_conditions(text)
    unknown_names = (bindings or {}).keys() - walk.collect_variable_names(conditions)
    if unknown_names:
        raise CommandError(f"The conditions have no variable <{min(unknown_names)}>.")
    matches = WorkingMemoryView(context.kernel).find_matches(
        conditions, context.resolve_identifiers(identifier_names) | (bindings or {})
    )
    return [
        {name: value for name, value in match.bindings.items() if f"<{name}>" in text}
        for match in matches
    ]


@register_command("why")
def handle_why(context: Context, words: list[str]) -> CommandSteps:
    """why [--depth N] [operator | impasse | ID | ID ^ATTRIBUTE [VALUE] | TIMETAG | CHUNK]

    Explains the last decision, an operator, a substate's impasse, an element or a chunk.
    --depth traces an element back through N firings.
    Examples: why, why o3, why s2, why s1 ^count, why --depth 3 (s1 ^done yes)
    """
    option_word_count = 2 if words[:1] in (["-d"], ["--depth"]) else 0
    if not option_word_count and words[-2:-1] in (["-d"], ["--depth"]):
        words, option_word_count = words[-2:] + words[:-2], 2
    options, _ = parse_options(words[:option_word_count], {"depth=": "d"})
    depth = parse_count(options.get("depth", "1"), "--depth")
    yield
    subject = " ".join(words[option_word_count:]) or None
    context.print_line(str(explain_subject(context, subject, depth)))


@register_command("why-not")
def handle_why_not(context: Context, words: list[str]) -> CommandSteps:
    """why-not RULE [STATE]

    Prints the first condition of RULE that fails, the elements present, and any near miss.
    Examples: why-not apply*move, why-not propose*move s2
    """
    require_argument_count(words, 1, 2, "why-not RULE [STATE]")
    yield
    state = context.resolve_identifier(words[1]) if len(words) > 1 else None
    context.print_line(str(explain_rule_match(context, words[0], state)))


@register_command("query")
def handle_query(context: Context, words: list[str]) -> CommandSteps:
    """query [--all] CONDITION...

    Matches conditions against working memory, and shows the variables of the first 50 matches.
    Examples: query (state <s> ^jug <j>) (<j> ^contents { <litres> > 0 }), query (s1 ^jug <j>)
    """
    prints_all = words[:1] in (["--all"], ["-a"])
    text = join_rule_text(
        require_argument_count(words[prints_all:], 1, len(words), "query (<x> ^ATTRIBUTE <y>) ...")
    )
    conditions, identifier_names = parse_query_conditions(text)
    yield
    matches = WorkingMemoryView(context.kernel).find_matches(
        conditions, context.resolve_identifiers(identifier_names)
    )
    for match in matches if prints_all else matches[:MAX_PRINTED_MATCHES]:
        names_by_offset = sorted((text.find(f"<{name}>"), name) for name in match.bindings)
        values = [
            f"<{variable}> {format_value(match.bindings[variable])}"
            for offset, variable in names_by_offset
            if offset >= 0
        ]
        context.print_line(
            "  ".join(values or (format_element(element, False) for element in match.elements))
        )
    is_truncated = not prints_all and len(matches) > MAX_PRINTED_MATCHES
    summary = f"{len(matches)} {'match' if len(matches) == 1 else 'matches'}"
    context.print_line(summary + (". `query --all ...` shows every one." if is_truncated else "."))


def resolve_chunk_name(context: Context, words: Sequence[str]) -> str:
    """Return the chunk named or numbered in `words`, or else the last one explained or learned."""
    chunk_names = list_rules_by_kind(context, ["chunks"])
    if not chunk_names:
        raise CommandError("There are no chunks. `chunk always` turns chunking on.")
    if not words:
        return (
            context.explained_chunk if context.explained_chunk in chunk_names else chunk_names[-1]
        )
    if words[0].isdecimal():
        if not 1 <= parse_count(words[0], "NUMBER") <= len(chunk_names):
            raise CommandError(
                f"The chunks are numbered from 1 to {len(chunk_names)}, not {words[0]}."
            )
        return chunk_names[parse_count(words[0], "NUMBER") - 1]
    if context.resolve_rule_name(words[0]) not in chunk_names:
        raise CommandError(f"{words[0]} is not a chunk. `explain list-chunks` lists them.")
    return context.resolve_rule_name(words[0])


@register_command("explain formation")
@register_command("explain chunk")
def handle_explain_chunk(context: Context, words: list[str]) -> CommandSteps:
    """explain chunk [NAME | NUMBER]

    Prints a chunk's origin, the values that were not variablized and why, and its firings.
    The default is the chunk that was last explained or learned. Example: explain chunk 1
    """
    require_argument_count(words, 0, 1, "explain chunk [NAME | NUMBER]")
    yield
    context.explained_chunk = resolve_chunk_name(context, words)
    context.print_line(str(explain_rule(context, context.explained_chunk)))


@register_command("explain list-chunks")
def handle_explain_list_chunks(context: Context, words: list[str]) -> CommandSteps:
    """explain list-chunks

    Lists the chunks, with the numbers that `explain chunk` takes.
    """
    yield
    names = list_rules_by_kind(context, ["chunks"])
    for number, name in enumerate(names, 1):
        context.print_line(f"{number:6}  {name}")
    context.print_line(f"{format_count(len(names), 'chunk')}.")


@register_command("explain all")
def handle_explain_all(context: Context, words: list[str]) -> CommandSteps:
    """explain all [on | off]

    Records the last 100,000 firings, so that `why` can report what created a persistent element
    and when a chunk fired. It slows the agent. The REPL records firings without it.
    """
    require_argument_count(words, 0, 1, "explain all [on | off]")
    try:
        is_enabled = parse_boolean(words[0]) if words else None
    except ValueError:
        raise CommandError(f"`explain all` takes on or off, not {words[0]}.") from None
    yield
    if is_enabled is None:
        context.print_line("on" if context.firing_log.is_enabled else "off")
    else:
        context.firing_log.set_enabled(is_enabled)


@register_command("explain record")
@register_command("explain explanation-trace")
@register_command("explain wm-trace")
@register_command("explain justifications")
@register_command("explain only-chunk-identities")
@register_command("explain only-chunks")
@register_command("explain after-action-report")
def handle_ignored_explain_setting(context: Context, words: list[str]) -> CommandSteps:
    """explain record | justifications | only-chunks | after-action-report ...

    These have no effect, because the origin of every chunk is always recorded.
    """
    yield
