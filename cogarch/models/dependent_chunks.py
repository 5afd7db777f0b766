"""Finds the chunks whose derivation used a right-hand-side function.

A backtrace contains the calls that computed its values. It does not contain a call that made a WME
absent or made an operator lose a selection, so those are found by a data-flow analysis of the
rules' attributes. In a set of attributes, None stands for any attribute.
"""

from collections.abc import Iterable, Mapping

from cogarch.language import walk
from cogarch.language.model import Call, Constant, MakeAction, Negation, Pattern, Rule
from cogarch.learning.origins import Origin

type Attributes = set[Constant | None]


def get_function_name(call: Call) -> str:
    """Return the function that `call` invokes, or "exec" if its name is not a constant."""
    is_indirect = call.function == "exec" and isinstance(call.arguments[0], str)
    return str(call.arguments[0]) if is_indirect else call.function


def get_called_functions(rule: Rule) -> set[str]:
    """Return the names of the functions that `rule` calls, directly or through `exec`."""
    return set(map(get_function_name, walk.iter_calls(rule)))


def find_dependent_chunks(
    rules: Mapping[str, Rule], origins: Mapping[str, Origin | None], function_name: str
) -> list[str]:
    """Return the keys of `origins` that depend on `function_name`, given the agent's `rules`.

    `origins` lists the oldest chunk first, and has None for a chunk that was loaded as text.
    """
    names = {function_name, "exec"}
    callers = {name for name, rule in rules.items() if names & get_called_functions(rule)}
    affected_attributes = find_affected_attributes(rules.values(), names)
    # The rules that rely on no absence that the function can affect. Chunks are removed below.
    unaffected_rules = {
        name
        for name, rule in rules.items()
        if not can_overlap(get_absent_attributes(rule), affected_attributes)
    }
    dependent_chunks: dict[str, None] = {}
    for chunk, origin in origins.items():
        if origin is None:
            is_dependent = bool(callers)
        else:
            sources = {firing.rule for firing in origin.firings}
            has_affected_absence = not sources <= unaffected_rules
            if has_affected_absence:
                unaffected_rules.discard(chunk)
            if origin.functions is None:
                is_dependent = has_affected_absence or bool(sources & callers)
            else:
                is_dependent = not names.isdisjoint(origin.functions.in_backtrace) or (
                    (has_affected_absence or not callers)
                    and not names.isdisjoint(origin.functions.in_substate)
                )
            is_dependent |= any(source in dependent_chunks for source in sources)
        if is_dependent:
            dependent_chunks[chunk] = None
    return list(dependent_chunks)


def find_affected_attributes(rules: Iterable[Rule], function_names: set[str]) -> Attributes:
    """Return the attributes that `rules` can derive from the values of `function_names`."""
    affected: Attributes = set()
    data_flows = []
    for rule in rules:
        patterns = list(walk.iter_patterns(rule.conditions))
        bound_names = walk.collect_variable_names(rule.conditions)
        outputs: Attributes = set()
        for action in rule.actions:
            if isinstance(action, MakeAction):
                attribute = action.attribute if isinstance(action.attribute, Constant) else None
                calls = (item for item in walk.iter_expressions(action) if isinstance(item, Call))
                if not function_names.isdisjoint(map(get_function_name, calls)):
                    affected.add(attribute)
                # A new identifier is reachable only through an attribute of a bound one.
                if action.identifier.name in bound_names:
                    outputs.add(attribute)
        data_flows.append((set(map(get_tested_attribute, patterns)), outputs))
    previous_count = 0
    while previous_count < len(affected):
        previous_count = len(affected)
        for inputs, outputs in data_flows:
            if can_overlap(inputs, affected):
                affected |= outputs
    return affected


def get_absent_attributes(rule: Rule) -> Attributes:
    """Return the attributes that `rule` negates, and "operator" if it proposes an operator."""
    negations = [condition for condition in rule.conditions if isinstance(condition, Negation)]
    attributes = set(map(get_tested_attribute, walk.iter_patterns(negations)))
    if any(
        isinstance(action, MakeAction) and action.attribute == "operator" and action.sign in "+!"
        for action in rule.actions
    ):
        attributes.add("operator")
    return attributes


def get_tested_attribute(pattern: Pattern) -> Constant | None:
    """Return the attribute of `pattern`, or None if it is not a constant."""
    return next((test for test in pattern.attribute if isinstance(test, Constant)), None)


def can_overlap(first: Attributes, second: Attributes) -> bool:
    """Return whether an attribute can be in both `first` and `second`."""
    return bool(first and second) and (None in first or None in second or bool(first & second))
