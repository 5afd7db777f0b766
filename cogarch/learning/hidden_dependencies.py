"""Detects a dependency of a result that no condition of a chunk can test."""

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.records import (
    IDENTIFIER,
    OPERATOR_NO_CHANGE,
    VARIABLE,
    Action,
    Condition,
    Expression,
    Instantiation,
    Scope,
    Symbol,
    Wme,
)
from cogarch.kernel.decision.backtrace import Backtrace
from cogarch.kernel.instantiations.actions import is_arithmetic_only
from cogarch.kernel.instantiations.support import get_bound_value
from cogarch.kernel.rules.builder import get_creator_number
from cogarch.kernel.rules.function_table import FunctionTable
from cogarch.learning.grounding import is_proposed

# The built-in functions whose value is determined by neither their arguments nor working memory.
VOLATILE_FUNCTIONS = frozenset(("dc", "rand-int", "rand-float", "timestamp"))
# The built-in functions that accept an identifier and do not read its WMEs or its LTI.
IDENTIFIER_NAME_FUNCTIONS = frozenset(("ifeq", "concat", "string", "strlen", "exec"))
# Architectural attributes of a substate for which the superstate has no corresponding WME.
COUNTER_ATTRIBUTES = frozenset(("item-count", "non-numeric-count", "present-id"))
IMPASSE_TYPE_ATTRIBUTES = frozenset(("impasse", "choices", "attribute"))


class HiddenDependencyFinder:
    """Searches the current backtrace for a dependency that would make its chunk incorrect."""

    def __init__(self, backtrace: Backtrace, functions: FunctionTable) -> None:
        self.backtrace = backtrace
        self.functions = functions
        # The dependency that was found, as a clause whose subject is the rule `rule_number`.
        self.description = ""
        self.rule_number = 0

    def find_dependency(self) -> bool:
        """Return whether there is a hidden dependency. Requires the marks of `find_grounds`."""
        self.description = ""
        for index in range(self.backtrace.results.size):
            result = self.backtrace.results.items[index]
            self.check_action(result.instantiation, result.action, True)
        for index in range(self.backtrace.visited.size):
            self.check_instantiation(self.backtrace.visited.items[index])
        return self.description != ""

    def record_dependency(self, instantiation: Instantiation, description: str) -> None:
        """Store `description` and the rule of `instantiation`, unless a dependency is stored."""
        if not self.description:
            self.description = description
            self.rule_number = get_creator_number(instantiation.rule)

    def check_instantiation(self, instantiation: Instantiation) -> None:
        """Check the local WMEs that `instantiation` matched, and the negations that it tested."""
        backtrace = self.backtrace
        condition = instantiation.rule.scope.conditions
        for index in range(instantiation.wme_count):
            wme = instantiation.wmes[index]
            if not backtrace.is_in_superstate(wme.id):
                source = backtrace.get_local_source(instantiation, index)
                if source:
                    self.check_action(source.instantiation, source.action, False)
                if wme.is_architectural or not source:
                    self.check_architectural_test(instantiation, condition, wme)
            condition = condition.next
        negation = instantiation.rule.scope.negations
        while negation:
            if backtrace.count_grounded_conditions(negation, instantiation) <= 0:
                self.check_omitted_negation(instantiation, negation, negation)
            negation = negation.next

    def check_action(self, instantiation: Instantiation, action: Action, is_result: bool) -> None:
        """Check the calls in `action`, which the chunk repeats only if `is_result`."""
        if is_arithmetic_only(action):
            return
        self.check_call(instantiation, action.attribute, is_result)
        self.check_call(instantiation, action.value, is_result)
        if action.referent:
            self.check_call(instantiation, action.referent, is_result)

    def check_call(self, instantiation: Instantiation, call: Expression, is_result: bool) -> None:
        """Check that the constants among the arguments of `call` determine its value.

        A chunk can fire before an object is complete, so even a repeated call must not read one.
        """
        if call.symbol:
            return
        name = self.functions.names[call.function_number]
        if name == "cmd" or (name in VOLATILE_FUNCTIONS and not is_result):
            self.record_dependency(instantiation, f"calls {name}, whose value varies between calls")
        argument = call.arguments
        while argument:
            self.check_call(instantiation, argument, is_result)
            if argument.symbol:
                value = get_bound_value(instantiation, argument.symbol)
                if not value or value.kind == IDENTIFIER:
                    is_ground = value is not NULL and value.mark == self.backtrace.base_mark
                    if not (is_result and is_ground and name in IDENTIFIER_NAME_FUNCTIONS):
                        self.record_dependency(instantiation, f"calls {name} on an object")
            argument = argument.next

    def check_architectural_test(
        self, instantiation: Instantiation, condition: Condition, wme: Wme
    ) -> None:
        """Check `condition` of `instantiation`, which matched the local architectural `wme`."""
        name = self.backtrace.symbols.get_value(wme.attribute)
        if name in COUNTER_ATTRIBUTES:
            self.record_dependency(instantiation, f"tests ^{name}")
        elif name in IMPASSE_TYPE_ATTRIBUTES or name == "non-numeric":
            value = condition.value
            is_variable = value.kind == VARIABLE
            if name != "non-numeric" and is_variable and is_propagated(instantiation, value):
                self.record_dependency(instantiation, f"uses the value of ^{name}")
            elif (
                name != "attribute"
                and self.backtrace.goal.impasse < OPERATOR_NO_CHANGE
                and (
                    not is_variable or name == "non-numeric" or is_constrained(instantiation, value)
                )
                and not self.has_result_about_candidate()
            ):
                self.record_dependency(
                    instantiation,
                    f"tests ^{name} for a result that contains no operator",
                )

    @never_raises
    def has_result_about_candidate(self) -> bool:
        """Return whether a result contains a proposed operator.

        An evaluation of an operator is valid whether or not that operator causes an impasse.
        """
        for index in range(self.backtrace.results.size):
            wme = self.backtrace.results.items[index].wme
            if wme.slot.is_acceptable or is_proposed(wme.id) or is_proposed(wme.value):
                return True
        return False

    def check_omitted_negation(
        self, instantiation: Instantiation, negation: Scope, scope: Scope
    ) -> None:
        """Check `scope`, a part of the `negation` that the chunk omits, for non-local tests."""
        backtrace = self.backtrace
        condition = scope.conditions
        while condition:
            identifier = get_bound_value(instantiation, condition.id)
            attribute = get_bound_value(instantiation, condition.attribute)
            if identifier and identifier.kind == IDENTIFIER:
                if backtrace.is_in_superstate(identifier) or (
                    attribute is not NULL
                    and self.has_superstate_value(identifier, attribute)
                    and has_condition_on(negation, condition.value)
                ):
                    self.record_dependency(
                        instantiation,
                        "has a negation that spans the substate and a superstate",
                    )
                elif attribute and identifier is backtrace.goal.id:
                    name = backtrace.symbols.get_value(attribute)
                    if name in COUNTER_ATTRIBUTES:
                        self.record_dependency(instantiation, f"tests ^{name}")
            condition = condition.next
        nested = scope.negations
        while nested:
            self.check_omitted_negation(instantiation, negation, nested)
            nested = nested.next

    def has_superstate_value(self, identifier: Symbol, attribute: Symbol) -> bool:
        """Return whether `attribute` of `identifier` links to an identifier of a superstate."""
        wme = self.backtrace.goal_stack.memory.find_first_wme(identifier, attribute)
        while wme:
            if wme.is_present and wme.value.kind == IDENTIFIER:
                if self.backtrace.is_in_superstate(wme.value):
                    return True
            wme = wme.next
        return False


@never_raises
def has_condition_on(scope: Scope, term: Symbol) -> bool:
    """Return whether `term` is the identifier of a condition in `scope` or in its negations."""
    condition = scope.conditions
    while condition and condition.id is not term:
        condition = condition.next
    negation = scope.negations
    while negation and not has_condition_on(negation, term):
        negation = negation.next
    return condition is not NULL or negation is not NULL


@never_raises
def is_constrained(instantiation: Instantiation, variable: Symbol) -> bool:
    """Return whether the rule of `instantiation` has a constraint on `variable`."""
    constraint = instantiation.rule.scope.constraints
    while constraint and constraint.left is not variable:
        constraint = constraint.next
    return constraint is not NULL


@never_raises
def is_propagated(instantiation: Instantiation, variable: Symbol) -> bool:
    """Return whether `instantiation` copies `variable` or compares it with another WME."""
    action = instantiation.rule.actions
    while action:
        if action.id and (
            contains_term(action.attribute, variable) or contains_term(action.value, variable)
        ):
            return True
        action = action.next
    return count_variable_tests(instantiation.rule.scope, variable) > 1


@never_raises
def contains_term(expression: Expression, term: Symbol) -> bool:
    """Return whether `term` occurs in `expression`, at any depth."""
    argument = expression.arguments
    while argument and not contains_term(argument, term):
        argument = argument.next
    return expression.symbol is term or argument is not NULL


@never_raises
def count_variable_tests(scope: Scope, variable: Symbol) -> int:
    """Count the conditions, and the comparisons of two variables, that contain `variable`."""
    count: int = 0
    condition = scope.conditions
    while condition:
        if condition.attribute is variable or condition.value is variable:
            count += 1
        condition = condition.next
    constraint = scope.constraints
    while constraint:
        if constraint.right and constraint.right.kind == VARIABLE:
            if constraint.left is variable or constraint.right is variable:
                count += 1
        constraint = constraint.next
    negation = scope.negations
    while negation:
        count += count_variable_tests(negation, variable)
        negation = negation.next
    return count
