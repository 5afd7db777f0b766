"""The `production find` command: searches rules by condition or action pattern."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cogarch.commands.context import CommandSteps, Context, register_command
from cogarch.commands.handlers.production import list_rules_by_kind
from cogarch.commands.syntax import (
    join_rule_text,
    parse_options,
    parse_text,
    require_argument_count,
)
from cogarch.errors import CommandError
from cogarch.explain.constant_usage import iter_constants
from cogarch.explain.matching import make_typed_key
from cogarch.language import walk
from cogarch.language.model import Action, Condition, MakeAction, Pattern, Test, Variable
from cogarch.language.parser import parse_actions, parse_conditions

MAX_SEARCH_STEPS = 10_000  # Per rule.


class Clause(NamedTuple):
    """A condition or an action, normalized for unification."""

    fields: tuple[Test, ...]
    sign: str


def iter_condition_clauses(conditions: Iterable[Condition], sign: str = "") -> Iterator[Clause]:
    """Yield a clause for each pattern in `conditions`, with sign "-" inside a negation."""
    for condition in conditions:
        if isinstance(condition, Pattern):
            fields = condition.identifier, condition.attribute, condition.value
            yield Clause(fields, sign + "+" * condition.acceptable)
        else:
            yield from iter_condition_clauses(condition.conditions, "-")


def iter_action_clauses(actions: Iterable[Action]) -> Iterator[Clause]:
    """Yield a clause for each preference in `actions`. A function call becomes an empty test."""
    for action in actions:
        if isinstance(action, MakeAction):
            parts = action.identifier, action.attribute, action.value
            terms = [
                (part,) if isinstance(part, str | int | float | Variable) else () for part in parts
            ]
            yield Clause(tuple(terms), action.sign)


def unify_clause(
    pattern: Clause, clause: Clause, bindings: dict[str, object]
) -> dict[str, object] | None:
    """Return `bindings` extended so that `pattern` matches `clause`, or None if it cannot.

    A variable of `pattern` has one value in all clauses, and * matches anything.
    """
    bindings = dict(bindings)
    for pattern_test, test in zip(pattern.fields, clause.fields, strict=True):
        terms = [
            make_typed_key(term)
            for term in (*walk.get_bound_variables(test), *iter_constants(test))
        ] or [make_typed_key(object())]
        if not all(
            constant == "*" or make_typed_key(constant) in terms
            for constant in iter_constants(pattern_test)
        ):
            return None
        if not all(
            bindings.setdefault(variable.name, terms[0]) in terms
            for variable in walk.get_bound_variables(pattern_test)
        ):
            return None
    return bindings if pattern.sign == clause.sign else None


def contains_patterns(clauses: list[Clause], patterns: list[Clause]) -> bool:
    """Return whether all `patterns` unify with `clauses` under one set of bindings.

    Raises CommandError after MAX_SEARCH_STEPS steps of backtracking search.
    """
    candidates_by_pattern = [
        (pattern, [clause for clause in clauses if unify_clause(pattern, clause, {}) is not None])
        for pattern in patterns
    ]
    # Fewest candidates first, to fail early.
    candidates_by_pattern.sort(key=lambda pair: len(pair[1]))
    pending: list[tuple[int, dict[str, object]]] = [(0, {})]
    for _ in range(MAX_SEARCH_STEPS):
        if not pending:
            return False
        matched_count, bindings = pending.pop()
        if matched_count == len(patterns):
            return True
        pattern, candidates = candidates_by_pattern[matched_count]
        unifiers = (unify_clause(pattern, clause, bindings) for clause in candidates)
        pending += [(matched_count + 1, unifier) for unifier in unifiers if unifier is not None]
    raise CommandError("This pattern has too many combinations to try. Add more constants.")


@register_command("production find")
def handle_production_find(context: Context, words: list[str]) -> CommandSteps:
    """production find [--lhs | --rhs] [--chunks | --nochunks] PATTERN...

    Lists the rules whose conditions (actions with --rhs) contain PATTERN. * is a wildcard.
    Examples: production find (<s> ^operator.name fill), production find --rhs (<j> ^contents *)
    """
    pattern_start = next((index for index, word in enumerate(words) if "(" in word), len(words))
    options, _ = parse_options(
        words[:pattern_start], {"lhs": "l", "rhs": "r", "chunks": "c", "nochunks": "n"}
    )
    text = join_rule_text(
        require_argument_count(
            words[pattern_start:], 1, len(words), "production find (<x> ^NAME VALUE)"
        )
    )
    if "rhs" in options:
        patterns = list(iter_action_clauses(parse_text(parse_actions, text)))
    else:
        patterns = list(iter_condition_clauses(parse_text(parse_conditions, text)))
    yield
    non_chunk_kinds = ["user", "defaults", "templates"]
    kinds = (
        ["chunks"] if "chunks" in options else non_chunk_kinds if "nochunks" in options else ["all"]
    )
    rule_names = [
        rule.name
        for rule in map(context.kernel.get_rule, list_rules_by_kind(context, kinds))
        if contains_patterns(
            list(
                iter_action_clauses(rule.actions)
                if "rhs" in options
                else iter_condition_clauses(rule.conditions)
            ),
            patterns,
        )
    ]
    context.print_line("\n".join(rule_names) or "No matches.")
