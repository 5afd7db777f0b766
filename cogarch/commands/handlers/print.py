"""The `print` and `tree` commands."""

from collections.abc import Collection

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.element_lookup import find_elements, is_memory_reference
from cogarch.commands.handlers.production import RULE_KIND_FLAGS, list_rules_by_kind
from cogarch.commands.syntax import parse_count, parse_options, require_argument_count
from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.explain.layout import WorkingMemoryFormatter
from cogarch.explain.notation import format_decision, format_element, format_preference
from cogarch.kernel.base.events import Impasse
from cogarch.kernel.base.values import Element, Identifier, PreferenceInfo
from cogarch.language.printing import format_rule
lazy from cogarch.commands.handlers.smem_concepts import print_concepts

PRINT_RULE_KIND_FLAGS = RULE_KIND_FLAGS | {"defaults": "D", "justifications": "j"}
PRINT_OPTIONS = PRINT_RULE_KIND_FLAGS | {
    "full": "f",
    "filename": "F",
    "internal": "i",
    "name": "n",
    "depth=": "d",
    "exact": "e",
    "tree": "t",
    "stack": "s",
    "operators": "o",
    "states": "S",
    "gds": "g",
    "varprint": "v",
}


@register_command("print")
def handle_print(context: Context, words: list[str]) -> CommandSteps:
    """print [--depth N] [--tree] [--internal] [--exact] ID | PATH | TIMETAG | (ID ^NAME VALUE)
    print [--full] [--filename] RULE | --all --chunks --defaults --rl --templates --user
    print --stack | --gds | --justifications | @ | @CONCEPT

    Shows objects, elements, rules, the goal stack, goal dependency sets, justifications or
    concepts. With --rl, each RL rule is printed with its update count and value.
    Examples: print --depth 2 s1, print <o>, print s1.io.input-link, print (* ^name *),
    print --chunks --full
    """
    options, operands = parse_options(
        ["--depth" if word == "-depth" else word for word in words], PRINT_OPTIONS
    )
    depth = parse_count(options["depth"], "--depth") if "depth" in options else None
    yield
    if options.keys() & {"stack", "operators", "states"}:
        for decision in context.kernel.get_goal_stack():
            if ("operators" if isinstance(decision, Impasse) else "states") not in options:
                context.print_line(format_decision(decision))
    elif "gds" in options:
        print_goal_dependency_sets(context)
    elif not operands:
        kinds = options.keys() & PRINT_RULE_KIND_FLAGS.keys() or ["all"]
        for name in list_rules_by_kind(context, kinds):
            print_rule(context, name, "full" in options, options)
        if "justifications" in options:
            print_justifications(context)
    else:
        depth = context.runtime.print_depth if depth is None else depth
        for target in [" ".join(operands)] if operands[0].startswith("(") else operands:
            print_target(context, target, depth, options)


def print_goal_dependency_sets(context: Context) -> None:
    """Print the goal dependency set of each substate, in timetag order."""
    dependencies: dict[Identifier, list[Element]] = {}
    for state, element in sorted(
        context.kernel.list_goal_dependencies(), key=lambda pair: pair[1].timetag
    ):
        dependencies.setdefault(state, []).append(element)
    for state in context.kernel.list_states():
        if elements := dependencies.get(state):
            context.print_line(f"{state} is removed if one of these is removed:")
            context.print_line("\n".join(f"  {format_element(element)}" for element in elements))
    if not dependencies:
        context.print_line("No substate has a goal dependency set.")


@pause_garbage_collection()
def print_justifications(context: Context) -> None:
    """Print each justification, which has no name, as its matched elements and its results."""
    kernel = context.kernel
    results: dict[tuple[Element, ...] | None, list[PreferenceInfo]] = {}
    for identifier, attribute in dict.fromkeys(element[:2] for element in kernel.find_wmes()):
        for preference, _, matched_elements in kernel.list_preferences(identifier, attribute):
            is_impasse_item = preference.attribute != "operator" and kernel.is_architectural_wme(
                *preference[:3]
            )
            if preference.rule == "justification" and not is_impasse_item:
                results.setdefault(matched_elements, []).append(preference)
    for matched_elements, preferences in results.items():
        grounds = (
            [format_element(ground, False) for ground in matched_elements]
            if isinstance(matched_elements, tuple)
            else []
        )
        lines = [*(grounds or ["(its conditions are no longer stored)"]), "-->"]
        context.print_line(
            "\n   ".join(["justification", *lines, *map(format_preference, preferences)])
        )


@pause_garbage_collection()
def print_target(context: Context, target: str, depth: int, flags: Collection[str]) -> None:
    """Print `target`, a concept, rule, identifier, path, timetag or pattern, to `depth` levels."""
    if target.startswith("@"):
        print_concepts(context, target, depth)
        return
    if context.kernel.has_rule(target) or not is_memory_reference(target):
        print_rule(context, context.resolve_rule_name(target), "name" not in flags, flags)
        return
    formatter = WorkingMemoryFormatter(context.runtime, flags)
    if target[0] != "(" and not target.isdecimal():
        identifiers = [context.resolve_value(target)]
    else:
        elements = find_elements(context, target)
        if not depth or "exact" in flags or "internal" in flags:
            for element in elements:
                context.print_line(formatter.format_element(element))
            return
        identifiers = list(dict.fromkeys(element.identifier for element in elements))
    for identifier in identifiers:
        lines = (
            formatter.iter_object_lines(identifier, depth)
            if isinstance(identifier, Identifier)
            else ()
        )
        context.print_line("\n".join(lines) or formatter.format_linked_value(identifier))


def print_rule(context: Context, name: str, prints_source: bool, flags: Collection[str]) -> None:
    """Print the source text of rule `name` if `prints_source`, and otherwise its name.

    The name of an RL rule is followed by its update count and value.
    """
    if "filename" in flags and (location := context.kernel.get_rule(name).place):
        context.print_line(f"# {location.file}:{location.line}")
    if prints_source:
        context.print_line(
            format_rule(context.kernel.get_rule(name), "internal" in flags).rstrip() + "\n"
        )
    elif context.kernel.get_rule_info(name).is_rl_rule:
        immediate_value, future_value, update_count = context.runtime.reinforcement.get_rule_value(
            name
        )
        context.print_line(f"{name}  {update_count}  {immediate_value + future_value}")
    else:
        context.print_line(name)


@register_command("tree")
def handle_tree(context: Context, words: list[str]) -> CommandSteps:
    """tree [--depth N] [ID | PATH]

    Prints working memory as a tree, by default 4 levels from the top state, without the
    architecture's empty links. Examples: tree, tree <o>, tree --depth 2 s1.io
    """
    options, operands = parse_options(words, {"depth=": "d"})
    require_argument_count(operands, 0, 1, "tree [--depth N] [ID]")
    depth = parse_count(options.get("depth", "4"), "--depth")
    yield
    root = context.resolve_identifier(operands[0] if operands else "<ts>")
    with pause_garbage_collection():
        context.print_line(
            "\n".join(WorkingMemoryFormatter(context.runtime).iter_tree_lines(root, depth))
        )
