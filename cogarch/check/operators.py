"""Checks for operators that no rule applies, and for applications that lose o-support."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

from cogarch.check.findings import Finding
from cogarch.check.program import ParsedRule
from cogarch.language import walk
from cogarch.language.model import Call, Disjunction, MakeAction, Pattern, Rule, Test, Variable
from cogarch.language.printing import format_constant

OUTPUT_FUNCTIONS = ("write", "log")


def get_test_constants(test: Test) -> set[str]:
    """Return the printed constants in the equality tests and disjunctions of `test`."""
    alternatives = (
        conjunct.choices if isinstance(conjunct, Disjunction) else (conjunct,) for conjunct in test
    )
    return {
        format_constant(term)
        for conjunct in alternatives
        for term in conjunct
        if isinstance(term, str | int | float)
    }


def is_selected_operator_test(pattern: Pattern) -> bool:
    """Return whether `pattern` tests a selected operator, as opposed to a proposed one."""
    return "operator" in pattern.attribute and not pattern.acceptable


def get_proposed_operators(parsed_rule: ParsedRule) -> list[Variable]:
    """Return the variables for which `parsed_rule` creates an acceptable or require ^operator."""
    values = (
        action.value
        for action in parsed_rule.make_actions
        if action.attribute == "operator" and action.sign in "+!"
    )
    return [value for value in values if isinstance(value, Variable)]


class OperatorHandlers(NamedTuple):
    """A summary of the rules that handle selected operators."""

    # Names that a rule tests, on an operator or on the substate named after it.
    names: set[str]
    # For each rule that accepts any operator name: the operator attributes that it requires.
    generic_requirements: list[set[str]]


def collect_handlers(rules: list[ParsedRule]) -> OperatorHandlers:
    """Summarize the operators that `rules` handle, ignoring rules that only print."""
    handlers = OperatorHandlers(set(), [])
    for parsed_rule in rules:
        rule, patterns = parsed_rule.rule, parsed_rule.patterns
        if all(
            isinstance(action, Call) and action.function in OUTPUT_FUNCTIONS
            for action in rule.actions
        ):
            continue
        selected_variables = {
            variable
            for pattern in patterns
            if is_selected_operator_test(pattern)
            for variable in walk.get_bound_variables(pattern.value)
        }
        proposed_variables = {
            variable
            for pattern in patterns
            if pattern.acceptable
            for variable in walk.get_bound_variables(pattern.value)
        } - selected_variables
        name_patterns = [
            pattern
            for pattern in patterns
            if "name" in pattern.attribute and get_test_constants(pattern.value)
        ]
        for pattern in name_patterns:
            if walk.get_identifier_variable(pattern) not in proposed_variables:
                handlers.names.update(get_test_constants(pattern.value))
        named_variables = {walk.get_identifier_variable(pattern) for pattern in name_patterns}
        for operator in selected_variables - named_variables:
            if not is_naming_or_ranking_rule(rule):
                tests = (
                    pattern.attribute
                    for pattern in parsed_rule.positive_patterns
                    if walk.get_identifier_variable(pattern) == operator
                )
                handlers.generic_requirements.append(
                    {str(test[0]) for test in tests if test and isinstance(test[0], str)}
                )
        if not selected_variables and not name_patterns and is_generic_substate_rule(parsed_rule):
            handlers.generic_requirements.append(set())
    return handlers


def is_naming_or_ranking_rule(rule: Rule) -> bool:
    """Return whether every action of `rule` sets ^name or is a non-proposal operator preference."""
    return all(
        isinstance(action, MakeAction)
        and (action.attribute == "name" or (action.attribute == "operator" and action.sign != "+"))
        for action in rule.actions
    )


def is_generic_substate_rule(parsed_rule: ParsedRule) -> bool:
    """Return whether `parsed_rule` can act in the operator no-change impasse of any operator."""
    state_patterns = [
        pattern
        for pattern in parsed_rule.positive_patterns
        if walk.get_identifier_variable(pattern).name in parsed_rule.state_variables
    ]
    tests = {
        attribute: pattern.value
        for pattern in state_patterns
        for attribute in get_test_constants(pattern.attribute)
    }
    if tests.keys().isdisjoint(("superstate", "impasse", "attribute", "choices")):
        return False
    if "item" in tests or "nil" in tests.get("superstate", ()):
        return False
    expected_values = {"impasse": "no-change", "attribute": "operator", "choices": "none"}
    is_compatible = all(
        value in (get_test_constants(tests.get(attribute, ())) or {value})
        for attribute, value in expected_values.items()
    )
    return is_compatible and any(
        action.identifier.name not in parsed_rule.state_variables
        or action.attribute == "operator"
        or (action.attribute == "name" and isinstance(action.value, str))
        for action in parsed_rule.make_actions
    )


def find_unapplied_operators(
    rules: list[ParsedRule], misspelled_names: Container[str | None]
) -> Iterator[Finding]:
    """Yield a finding for each operator that `rules` propose but never apply.

    Names in `misspelled_names` are skipped, because a reported typo already explains them.
    """
    handlers = collect_handlers(rules)
    # Attributes that rules add to existing objects, which may be operators.
    added_attributes = {
        str(action.attribute)
        for parsed_rule in rules
        for action in parsed_rule.make_actions
        if action.identifier.name in parsed_rule.condition_variables
        and action.identifier.name not in parsed_rule.state_variables
    }
    generic_requirements = {
        frozenset(required_attributes - added_attributes)
        for required_attributes in handlers.generic_requirements
    }
    for parsed_rule in rules:
        actions_by_identifier: dict[Variable, list[MakeAction]] = defaultdict(list)
        for action in parsed_rule.make_actions:
            actions_by_identifier[action.identifier].append(action)
        for operator in get_proposed_operators(parsed_rule):
            operator_actions = actions_by_identifier[operator]
            attributes = {str(action.attribute) for action in operator_actions}
            if any(
                required_attributes <= attributes for required_attributes in generic_requirements
            ):
                continue
            for action in operator_actions:
                if action.attribute != "name" or isinstance(action.value, Variable | Call):
                    continue
                name = format_constant(action.value)
                if name not in handlers.names and name not in misspelled_names:
                    yield parsed_rule.create_finding(
                        parsed_rule.locate_term(name, action.place or parsed_rule.location, False),
                        "operator-never-applied",
                        f"No rule applies the operator {name}, or works on it in a substate. "
                        f"Add one that tests ^operator.name {name}.",
                    )


def find_mixed_support(parsed_rule: ParsedRule) -> Iterator[Finding]:
    """Yield a finding if `parsed_rule` mixes an application with actions that force i-support."""
    selected_variables = {
        variable
        for pattern in parsed_rule.positive_patterns
        if is_selected_operator_test(pattern)
        and walk.get_identifier_variable(pattern).name in parsed_rule.state_variables
        for variable in walk.get_bound_variables(pattern.value)
    }
    if not selected_variables or parsed_rule.rule.flags & {"o-support", "i-support"}:
        return
    other_actions = [
        action for action in parsed_rule.make_actions if action.identifier not in selected_variables
    ]
    operator_actions = [
        action for action in parsed_rule.make_actions if action.identifier in selected_variables
    ]
    proposals = [
        action
        for action in other_actions
        if (action.attribute, action.sign) == ("operator", "+")
        and action.identifier.name in parsed_rule.state_variables
    ]
    if proposals:
        if any(
            action.identifier.name in parsed_rule.condition_variables
            and action.attribute != "operator"
            for action in other_actions
        ):
            message = "This rule applies one operator and proposes another"
            yield _create_support_finding(parsed_rule, proposals[0], message)
    elif operator_actions and other_actions:
        message = "This rule modifies both its operator and another object"
        yield _create_support_finding(parsed_rule, operator_actions[0], message)


def _create_support_finding(parsed_rule: ParsedRule, action: MakeAction, cause: str) -> Finding:
    """Return the mixed-support finding at `action`, with a message that starts with `cause`."""
    advice = "so none of its changes persist. Split it, or mark it :o-support or :i-support."
    return parsed_rule.create_finding(action.place, "mixed-support", f"{cause}, {advice}")
