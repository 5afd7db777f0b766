"""Exports a decision tree as rules, one per leaf."""

import re
from collections.abc import Collection
from math import inf

from cogarch.language.printing import format_constant
from cogarch.models.model import ModelError
from cogarch.models.trees import Bounds, Tree


def tree_rules(tree: Tree, attribute: str, *, from_operator: Collection[str] = ()) -> str:
    """Return rules that evaluate `tree` on the input link and set `attribute` on the state.

    Inputs named in `from_operator` are read from each proposed operator, and `attribute` is then
    set on that operator. A dot in an input name separates the steps of an attribute path.
    """
    if unknown_names := set(from_operator) - set(tree.inputs):
        raise ModelError(
            f"from_operator contains {min(unknown_names)}, which is not an input of the tree."
            f" Expected one of: {', '.join(tree.inputs)}."
        )
    rules = []
    for leaf_number, (leaf, bounds) in enumerate(tree.iter_leaves(), 1):
        counts = tree.counts[leaf]
        input_link_names = [
            name for name in tree.inputs if name in bounds and name not in from_operator
        ]
        lines = [
            f"sp {{{format_constant(f'{attribute}*leaf-{leaf_number}')}",
            f'   "Right for {max(counts)} of the {sum(counts)} examples that came here."',
            f"   (state <s> ^io.input-link <in>{' ^operator <o> +' if from_operator else ''})",
            *format_bounds_condition("<in>", input_link_names, bounds),
            *format_bounds_condition("<o>", from_operator, bounds),
            "-->",
            f"   ({'<o>' if from_operator else '<s>'} ^{format_constant(attribute)}"
            f" {format_constant(tree.labels[leaf])})}}",
        ]
        rules.append("\n".join(lines) + "\n")
    return "\n".join(rules)


def format_attribute_path(input_name: str) -> str:
    """Return `input_name` as an attribute path, in which integer steps are sequence indices.

    Spaces around the dots prevent a path such as 0.1 from being parsed as a float.
    """
    steps = [
        step if re.fullmatch("0|[1-9][0-9]*", step) else format_constant(step)
        for step in input_name.split(".")
    ]
    return (" . " if any(step.isdigit() for step in steps[:-1]) else ".").join(steps)


def format_bounds_condition(
    identifier: str, input_names: Collection[str], bounds: Bounds
) -> list[str]:
    """Return zero or one condition, which tests `input_names` on `identifier` for `bounds`."""
    tests = []
    for name in input_names:
        lower_bound, upper_bound = bounds.get(name, (-inf, inf))
        comparisons = [
            f"{relation} {format_constant(bound)}"
            for relation, bound in ((">", lower_bound), ("<=", upper_bound))
            if abs(bound) < inf
        ]
        test = f"{{ {' '.join(comparisons)} }}" if len(comparisons) == 2 else "".join(comparisons)
        tests.append(f"^{format_attribute_path(name)} {test}".rstrip())
    indent = "\n" + " " * len(f"   ({identifier} ")
    return [f"   ({identifier} {indent.join(tests)})"] if tests else []
