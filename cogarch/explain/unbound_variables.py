"""Detects misspelled action variables, which silently create new identifiers."""

from collections import Counter
from collections.abc import Iterator
from string import digits

from cogarch.common.suggestions import compute_similarity
from cogarch.explain.explanation import Suspect
from cogarch.language import walk
from cogarch.language.model import MakeAction, Rule, Variable


def iter_misspelled_variables(
    rule: Rule, is_suspected: bool = False
) -> Iterator[tuple[MakeAction, Suspect]]:
    """Yield the actions of `rule` whose value is a single-use variable similar to a tested one.

    Any two short names are similar, so they are reported only if the rule `is_suspected`.
    """
    tests = (
        pattern.identifier + pattern.attribute + pattern.value
        for pattern in walk.iter_patterns(rule.conditions)
    )
    tested_counts = Counter(
        variable.name for test in tests for variable in walk.get_test_variables(test)
    )
    parts = (part for action in rule.actions for part in walk.iter_expressions(action))
    use_counts = tested_counts + Counter(part.name for part in parts if isinstance(part, Variable))
    for action in rule.actions:
        if not (
            isinstance(action, MakeAction) and isinstance(action.value, Variable) and action.place
        ):
            continue
        name = action.value.name
        if use_counts[name] > 1:
            continue
        scores = {}
        for tested_name in tested_counts:
            is_numbered_variant = name.rstrip(digits) == tested_name.rstrip(digits)
            are_both_short = max(len(name), len(tested_name)) <= 2
            if not is_numbered_variant and (similarity := compute_similarity(name, tested_name)):
                scores[tested_name] = similarity[1]
            elif is_suspected and use_counts[tested_name] == 1 and are_both_short:
                scores[tested_name] = 0.0
        if scores:
            intended_name = max(scores, key=scores.__getitem__)
            reason = f"<{name}> is in no condition, so it is a new, empty object."
            reason += f" Should it be <{intended_name}>?"
            yield action, Suspect(action.place, rule.name, reason)
