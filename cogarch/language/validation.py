"""Semantic checks of a rule: variables are bound, and conditions are connected to a state."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from cogarch.common.suggestions import format_suggestion
from cogarch.language import walk
from cogarch.language.model import (
    Action,
    Call,
    Comparison,
    Condition,
    MakeAction,
    Negation,
    Pattern,
    Rule,
    Variable,
)
from cogarch.language.source import Source

# Per error type and rule, because each report runs a search for similar names.
_MAX_REPORTS = 20


def validate_rule(rule: Rule, source: Source) -> None:
    """Record the errors and warnings of `rule` in `source`."""
    has_state_test = any(
        isinstance(condition, Pattern) and condition.is_state for condition in rule.conditions
    )
    if not has_state_test:
        source.add_error(
            source.find_text("(", next(walk.iter_patterns(rule.conditions)).place, backward=True),
            "A rule needs a positive condition on a state. Begin with (state <s> ...), "
            "and if all its attributes are negated, add ^type state.",
        )
    bound_names = check_conditions(rule.conditions, source, warn_unconnected=has_state_test)
    _check_actions(rule, bound_names, source)
    if "template" in rule.flags and not _is_single_numeric_preference(rule.actions):
        source.add_error(
            rule.place,
            "A template has exactly one action, a numeric preference such as "
            "(<s> ^operator <o> = 0). Rewrite its actions, or remove :template.",
        )


def check_conditions(
    conditions: Sequence[Condition], source: Source, *, warn_unconnected: bool = True
) -> set[str]:
    """Record unbound comparison operands in `conditions` as errors in `source`.

    If `warn_unconnected` is true, also warn about conditions that are not connected to a state.
    Returns the names that the outermost scope binds.
    """
    bound_names: set[str] = set()
    unbound: dict[str, Pattern] = {}
    unconnected: dict[str, Pattern] = {}

    def check_scope(scope: Sequence[Condition]) -> set[str]:
        """Check `scope` and its negations recursively, and return the names that `scope` binds."""
        positive_patterns = [condition for condition in scope if isinstance(condition, Pattern)]
        local_names, comparisons, is_ordered = _analyze_bindings(positive_patterns, bound_names)
        if not is_ordered:
            for pattern in _find_unconnected_patterns(positive_patterns, bound_names):
                unconnected.setdefault(walk.get_identifier_variable(pattern).name, pattern)
        bound_names.update(local_names)
        for name, pattern in comparisons:
            if name not in bound_names:
                unbound.setdefault(name, pattern)
        for condition in scope:
            if isinstance(condition, Negation):
                bound_names.difference_update(check_scope(condition.conditions))
        return local_names

    check_scope(conditions)
    for name, pattern in list(unbound.items())[:_MAX_REPORTS]:
        in_identifier = Variable(name) in walk.get_test_variables(pattern.identifier)
        advice = _suggest_variable(name, bound_names)
        source.add_error(
            source.find_text(f"<{name}>", pattern.place, backward=in_identifier),
            f"<{name}> is used in a comparison, but no positive condition in scope binds it."
            + (advice or " Bind it in a condition that is not negated."),
            unbound_name=name,
        )
    for name, pattern in list(unconnected.items())[: _MAX_REPORTS if warn_unconnected else 0]:
        source.add_warning(
            source.find_text(f"<{name}>", pattern.place, backward=True),
            f"<{name}> is not connected to a state, so all of working memory is searched."
            + (_suggest_variable(name, bound_names) or " Test a path that leads to it."),
            unconnected_name=name,
        )
    return bound_names


def _analyze_bindings(
    positive_patterns: list[Pattern], outer_names: set[str]
) -> tuple[set[str], list[tuple[str, Pattern]], bool]:
    """Return (names bound beyond `outer_names`, comparisons, is_ordered) for `positive_patterns`.

    is_ordered is True if each pattern tests a state or an identifier that is already bound.
    """
    local_names: set[str] = set()
    comparisons = []
    is_ordered = True
    for pattern in positive_patterns:
        first_conjunct = pattern.identifier[0]
        if not pattern.is_state and not (
            isinstance(first_conjunct, Variable)
            and (first_conjunct.name in local_names or first_conjunct.name in outer_names)
        ):
            is_ordered = False
        for conjunct in pattern.identifier + pattern.attribute + pattern.value:
            if isinstance(conjunct, Variable):
                local_names.add(conjunct.name)
            elif isinstance(conjunct, Comparison) and isinstance(conjunct.term, Variable):
                comparisons.append((conjunct.term.name, pattern))
    return local_names - outer_names, comparisons, is_ordered


def _find_unconnected_patterns(
    positive_patterns: list[Pattern], outer_names: set[str]
) -> list[Pattern]:
    """Return the `positive_patterns` that are not reachable from a state or from `outer_names`.

    Patterns that are reachable from a returned pattern are omitted.
    """
    edges: dict[str, list[str]] = defaultdict(list)
    roots: list[str] = []
    for pattern in positive_patterns:
        identifier_names = [
            variable.name for variable in walk.get_bound_variables(pattern.identifier)
        ]
        edges[identifier_names[0]] += (
            variable.name
            for variable in walk.get_bound_variables(pattern.attribute + pattern.value)
        )
        for alias in identifier_names[1:]:
            edges[alias].append(identifier_names[0])
            edges[identifier_names[0]].append(alias)
        roots += (name for name in identifier_names if pattern.is_state or name in outer_names)
    reachable: set[str] = set()
    walk.mark_reachable(reachable, roots, edges)
    unconnected = []
    for pattern in positive_patterns:
        if (name := walk.get_identifier_variable(pattern).name) not in reachable:
            unconnected.append(pattern)
            walk.mark_reachable(reachable, [name], edges)
    return unconnected


def _check_actions(rule: Rule, bound_names: set[str], source: Source) -> None:
    """Record an error in `source` for each undefined identifier or call argument in `rule`.

    A variable is defined if it is in `bound_names`, or if actions link it to one that is.
    """
    edges: dict[str, list[str]] = defaultdict(list)
    make_actions = []
    top_level_calls = []
    for action in rule.actions:
        if isinstance(action, Call):
            top_level_calls.append(action)
            continue
        make_actions.append(action)
        for operand in (action.attribute, action.value, action.referent):
            if isinstance(operand, Variable):
                edges[action.identifier.name].append(operand.name)
            elif isinstance(operand, Call):
                top_level_calls.append(operand)
    defined_names = set(bound_names)
    walk.mark_reachable(defined_names, bound_names.intersection(edges), edges)

    errors: list[tuple[Action, str]] = []
    for make_action in make_actions:
        if (name := make_action.identifier.name) not in defined_names:
            errors.append((make_action, name))
            walk.mark_reachable(defined_names, [name], edges)  # Suppress cascading errors.
    expressions = (part for call in top_level_calls for part in walk.iter_expressions(call))
    for call in (expression for expression in expressions if isinstance(expression, Call)):
        for argument in call.arguments:
            if isinstance(argument, Variable) and argument.name not in defined_names:
                errors.append((call, argument.name))
                defined_names.add(argument.name)
    for action, name in errors[:_MAX_REPORTS]:
        usage = (
            f"{action.function} receives" if isinstance(action, Call) else "This action modifies"
        )
        if name in walk.collect_variable_names(rule.conditions):
            advice = " A variable inside a negation has no value outside it: test it positively."
        else:
            advice = (
                _suggest_variable(name, bound_names)
                or f" Test it, or add an action like (<s> ^item <{name}>)."
            )
        source.add_error(
            source.find_text(f"<{name}>", action.place, backward=isinstance(action, MakeAction)),
            f"{usage} <{name}>, which no positive condition binds and no action attaches.{advice}",
            unbound_name=name,
        )


def _is_single_numeric_preference(actions: Sequence[Action]) -> bool:
    """Return whether `actions` is one = preference with a number or variable referent."""
    match actions:
        case [MakeAction(sign="=", referent=referent)]:
            return isinstance(referent, int | float | Variable)
    return False


def _suggest_variable(name: str, names: Iterable[str]) -> str:
    """Return a suggestion of the variables in `names` that resemble `name`, or an empty string."""
    # Short names all resemble each other, and long names are slow to compare.
    if not 2 < len(name) < 100:
        return ""
    candidates = sorted(
        candidate for candidate in names if candidate != name and "*" not in candidate
    )
    return format_suggestion(f"<{name}>", (f"<{candidate}>" for candidate in candidates[:200]))
