"""The `decide` and `preferences` commands."""

from collections.abc import Collection

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.settings import (
    print_or_set_setting,
    print_setting_group,
    register_setting_commands,
    update_settings,
)
from cogarch.commands.syntax import (
    expand_prefix,
    parse_count,
    parse_options,
    require_argument_count,
)
from cogarch.errors import CommandError
from cogarch.explain.notation import format_element, format_preference_type, format_value
from cogarch.explain.operator_selection import format_operator
from cogarch.explain.supports import list_supports
from cogarch.kernel.base.values import Identifier, Value
from cogarch.runtime.settings import EXPLORATION_POLICIES, SETTING_DEFINITIONS

DETAIL_FLAGS = frozendict({"none": "0", "names": "1", "timetags": "2", "wmes": "3"})


register_setting_commands(
    "decide", "How indifferent operators are chosen. See `help decide indifferent-selection`."
)


@register_command("decide numeric-indifferent-mode")
def handle_decide_numeric_indifferent_mode(context: Context, words: list[str]) -> CommandSteps:
    options, operands = parse_options(words, {"avg": "a", "average": "", "sum": "s"})
    modes = [*operands, *("sum" if flag == "sum" else "avg" for flag in options)]
    return print_or_set_setting(context, "decide numeric-indifferent-mode", modes)


@register_command("decide indifferent-selection")
def handle_decide_indifferent_selection(context: Context, words: list[str]) -> CommandSteps:
    """decide indifferent-selection [--softmax | --epsilon-greedy | --boltzmann | --first | --last]
        [--epsilon [X] | --temperature [X] | --auto-reduce [on|off] | --stats]
        [--reduction-policy PARAMETER [POLICY] | --reduction-rate PARAMETER POLICY [X]]

    Prints or sets the exploration policy and its parameters.
    Example: decide indifferent-selection --epsilon-greedy --epsilon 0.2
    """
    policy_flags = dict(zip(EXPLORATION_POLICIES, "xgbfl", strict=True))
    setting_flags = {"epsilon": "e", "temperature": "t", "auto-reduce": "a"}
    schedule_flags = {"reduction-policy": "p", "reduction-rate": "r"}
    options, operands = parse_options(
        words, policy_flags | setting_flags | schedule_flags | {"stats": "s"}
    )
    values: dict[str, object] = {}
    queried_setting = "decide policy" if not options else None
    for flag in options:
        if flag in setting_flags:
            name = f"decide {flag}"
        elif flag in schedule_flags:
            required_count = 1 if flag == "reduction-policy" else 2
            usage = f"--{flag} epsilon|temperature exponential|linear ..."
            require_argument_count(operands, required_count, required_count + 1, usage)
            parameter = operands.pop(0)
            schedule = "reduction" if flag == "reduction-policy" else operands.pop(0)
            name = f"decide {parameter} {schedule}"
        else:
            values.update({"decide policy": flag} if flag in policy_flags else {})
            continue
        if operands:
            values[name] = operands.pop(0)
        else:
            queried_setting = expand_prefix(name, SETTING_DEFINITIONS, "setting")
    require_argument_count(operands, 0, 0, "decide indifferent-selection --OPTION [VALUE]")
    if values:
        return update_settings(context, values)
    if queried_setting:
        return print_or_set_setting(context, queried_setting, [])
    return print_setting_group(context, "decide")


@register_command("decide set-random-seed")
@register_command("decide srand")
def handle_decide_srand(context: Context, words: list[str]) -> CommandSteps:
    """decide srand [SEED]

    Seeds this agent's random number generator with SEED, or from system entropy.
    """
    require_argument_count(words, 0, 1, "srand [SEED]")
    seed = parse_count(words[0].removeprefix("-"), "SEED") if words else None
    yield
    context.runtime.random_generator.seed(seed)


@register_command("preferences")
def handle_preferences(context: Context, words: list[str]) -> CommandSteps:
    """preferences [ID [ATTRIBUTE]] [--names | --timetags | --wmes] [--object]

    Prints the preferences for ATTRIBUTE, by default the bottom state's operator. --names adds
    each source rule, and --wmes the elements it matched. --object prints every attribute of ID.
    Examples: preferences --names, preferences s1 ^count --wmes
    """
    legacy_flags = {"-n": "-1", "-N": "-1", "-t": "-2", "-w": "-3"}
    options, operands = parse_options(
        [legacy_flags.get(word, word) for word in words], DETAIL_FLAGS | {"object": "o"}
    )
    if len(operands) == 3 and operands[2] in DETAIL_FLAGS.values():
        options[list(DETAIL_FLAGS)[int(operands.pop())]] = ""
    require_argument_count(operands, 0, 2, "preferences [ID [ATTRIBUTE]] [--names]")
    yield
    kernel = context.kernel
    identifier = context.resolve_identifier(operands[0] if operands else "<s>")
    slots: list[tuple[Identifier, Value]]
    value_filter = None
    if len(operands) > 1:
        slots = [(identifier, context.resolve_value(operands[1].lstrip("^")))]
    elif "object" in options:
        slots = [element[:2] for element in kernel.find_wmes(identifier)]
    elif identifier in kernel.list_states():
        slots = [(identifier, "operator")]
    else:
        slots = [element[:2] for element in kernel.find_wmes(None, None, identifier)]
        value_filter = identifier
    for slot in dict.fromkeys(slots):
        print_preferences(context, *slot, value_filter, options.keys() - {"none", "object"})


def print_preferences(
    context: Context,
    identifier: Identifier,
    attribute: Value,
    value_filter: Value | None,
    details: Collection[str],
) -> None:
    """Print the preferences for `identifier` ^`attribute`, only for `value_filter` unless None.

    `details` holds the detail options: "names", "timetags" or "wmes".
    """
    context.print_line(f"Preferences for {identifier} ^{format_value(attribute)}:")
    for preference, _, _, matched_elements in list_supports(
        context.kernel, identifier, attribute, value_filter
    ):
        value_text = format_operator(context.kernel, preference.value)
        line = f"  {value_text} {format_preference_type(preference)}"
        line += f"  from {preference.rule}" if details else ""
        if "wmes" in details:
            line += "".join(
                f"\n    {format_element(element)}" for element in matched_elements or ()
            )
        elif "timetags" in details:
            line += "".join(f" {element.timetag}" for element in matched_elements or ())
        context.print_line(line)
    if (
        attribute == "operator"
        and value_filter is None
        and identifier in context.kernel.list_states()
    ):
        candidates = context.kernel.list_candidates(identifier)
        if len(candidates) > 1 and candidates[0][2] is not None:
            context.print_line("Selection probabilities:")
            for operator, value, probability in candidates:
                context.print_line(
                    f"  {format_operator(context.kernel, operator)} = {value:g} ({probability:.1%})"
                )


@register_command("decide select")
def handle_decide_select(context: Context, words: list[str]) -> CommandSteps:
    """decide select [OPERATOR]

    Forces the selection of the proposed OPERATOR at the next decision that can select it, ignoring
    other preferences. Stop before a decision first: soar stop-phase decide. Example: select o3
    """
    require_argument_count(words, 0, 1, "decide select [OPERATOR]")
    yield
    if words:
        operator = context.resolve_identifier(words[0])
        if not any(
            element.acceptable for element in context.kernel.find_wmes(None, "operator", operator)
        ):
            raise CommandError(f"{operator} is not proposed. `preferences` lists those that are.")
        context.kernel.force_selection(operator)
    context.print_line(
        f"{context.kernel.get_forced_selection() or 'No operator'} is to be selected."
    )


@register_command("decide predict")
def handle_decide_predict(context: Context, words: list[str]) -> CommandSteps:
    """decide predict

    Prints the operators that the bottom state's preferences could select, with probabilities.
    """
    require_argument_count(words, 0, 0, "decide predict")
    yield
    candidates = context.kernel.list_candidates(context.kernel.list_states()[-1])
    if not candidates:
        context.print_line("none")
    elif candidates[0][2] is None:
        operators = [format_operator(context.kernel, operator) for operator, *_ in candidates]
        context.print_line(f"An impasse among {', '.join(operators)}")
    else:
        for operator, _, probability in candidates:
            context.print_line(f"{format_operator(context.kernel, operator)} {probability:.1%}")
