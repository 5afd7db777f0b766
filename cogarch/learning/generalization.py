"""Variablization: builds a rule from a grounded backtrace, with one variable per identity set."""

from typing import Final

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    ACCEPTABLE,
    BINARY_INDIFFERENT,
    IDENTIFIER,
    IS_STATE,
    LITERAL,
    NUMERIC_INDIFFERENT,
    ONE_OF,
    VARIABLE,
    Constraint,
    Expression,
    Instantiation,
    Preference,
    Rule,
    Symbol,
)
from cogarch.kernel.decision.backtrace import Backtrace
from cogarch.kernel.decision.negations import NegationCopier
from cogarch.kernel.instantiations.actions import LINK_STM_TO_LTM
from cogarch.kernel.instantiations.support import get_bound_value
from cogarch.kernel.rules.builder import DEFAULT_LETTER, RuleBuilder
from cogarch.kernel.rules.translation import append_argument
from cogarch.learning.grounding import GroundCondition, Grounding
from cogarch.learning.identity_sets import NO_IDENTITY, IdentitySets

# Building and planning a rule take quadratic time in the number of tests.
MAX_CHUNK_TESTS: Final = 10_000


class Generalizer:
    """Builds the conditions and actions of a chunk from the current backtrace."""

    def __init__(self, rule_builder: RuleBuilder, backtrace: Backtrace) -> None:
        self.rule_builder = rule_builder
        self.backtrace = backtrace
        self.identities = IdentitySets(backtrace)
        self.grounding = Grounding(backtrace, self.identities)
        self.negation_copier = NegationCopier(rule_builder)
        self.rule: Rule = NULL
        self.terms = Stack[Symbol]()  # Indexed by identity.
        self.letters = Stack[int]()
        self.choices = Stack[Symbol]()
        self.adds_ltm_links = False
        self.test_count = 0

    def build_rule(self) -> Rule:
        """Return a new reference to the rule, or NULL if it is too large or cannot be connected."""
        self.rule = NULL
        self.test_count = self.backtrace.grounds.size
        if not self.is_too_large() and self.grounding.collect_grounds():
            self.populate_rule()
            if self.is_too_large():
                self.rule_builder.release_rule(self.rule)
                self.rule = NULL
        self.grounding.free_grounds()
        return self.rule

    @never_raises
    def is_too_large(self) -> bool:
        return self.test_count > MAX_CHUNK_TESTS

    def populate_rule(self) -> None:
        """Create `rule` and add its conditions, constraints, negations and actions."""
        self.rule = self.rule_builder.create_rule()
        self.terms.fill_items(self.identities.parents.size, NULL)
        self.letters.size = 0
        self.add_conditions()
        for index in range(self.backtrace.visited.size):
            if not self.is_too_large():
                self.add_constraints(self.backtrace.visited.items[index])
        self.add_negations()
        for index in range(self.backtrace.results.size):
            self.add_action(self.backtrace.results.items[index])
        if self.adds_ltm_links:
            self.add_ltm_link_actions()
        self.rule_builder.finalize_rule(self.rule, self.letters)

    def create_variable(self, letter: int) -> Symbol:
        """Return the rule's next variable.

        `letter` is the letter of the identifiers that it creates.
        """
        self.letters.push(letter)
        return self.rule_builder.symbols.get_variable(self.letters.size - 1)

    def get_identity_term(self, identity: int) -> Symbol:
        """Return the term for `identity`: its constant if it is literalized, else its variable."""
        if not self.terms.items[identity]:
            value = self.identities.values.items[identity]
            if value.kind == IDENTIFIER:
                value = self.create_variable(value.letter)
            elif not self.identities.causes.items[identity]:
                value = self.create_variable(DEFAULT_LETTER)
            self.terms.items[identity] = value
        return self.terms.items[identity]

    def generalize_term(
        self, instantiation: Instantiation, source_term: Symbol, value: Symbol
    ) -> Symbol:
        """Return the chunk's term for `source_term`, which `instantiation` bound to `value`.

        Return NULL if `value` is NULL or is an identifier that no condition binds.
        """
        if not value:
            return NULL
        identity = self.identities.get_identity(instantiation, source_term)
        identity = self.grounding.resolve_identity(identity, value)
        if identity != NO_IDENTITY:
            return self.get_identity_term(identity)
        return NULL if value.kind == IDENTIFIER else value

    def generalize_bound_term(self, instantiation: Instantiation, source_term: Symbol) -> Symbol:
        """Return the chunk's term for `source_term`, using its binding in `instantiation`."""
        return self.generalize_term(
            instantiation, source_term, get_bound_value(instantiation, source_term)
        )

    def add_conditions(self) -> None:
        """Add a condition for each distinct ground, and deduplicate the backtrace's grounds."""
        self.backtrace.grounds.size = self.backtrace.sources.size = 0
        scope = self.rule.scope
        for index in range(self.grounding.grounds.size):
            ground = self.grounding.grounds.items[index]
            identifier = self.get_identity_term(ground.id)
            attribute = self.get_identity_term(ground.attribute)
            value = self.get_identity_term(ground.value)
            if not self.is_duplicate_condition(ground):
                is_acceptable = ground.wme.slot.is_acceptable
                condition = self.rule_builder.add_condition(
                    scope, identifier, attribute, value, is_acceptable
                )
                if value.kind != VARIABLE:
                    condition.literalization_cause = self.identities.causes.items[ground.value]
                self.backtrace.grounds.push(ground.wme)
                self.backtrace.sources.push(ground.source)
        self.rule_builder.add_constraint(
            scope, self.get_identity_term(self.grounding.root_identity), IS_STATE, NULL
        )

    @never_raises
    def is_duplicate_condition(self, ground: GroundCondition) -> bool:
        """Return whether a previous test of the WME of `ground` has the same three terms."""
        terms = self.terms.items
        duplicate = ground.previous_test
        while duplicate:
            if (
                terms[duplicate.id] is terms[ground.id]
                and terms[duplicate.value] is terms[ground.value]
            ):
                if terms[duplicate.attribute] is terms[ground.attribute]:
                    return True
            duplicate = duplicate.previous_test
        return False

    def add_constraints(self, instantiation: Instantiation) -> None:
        """Add the constraints of `instantiation` that restrict a variable of the chunk."""
        constraint = instantiation.rule.scope.constraints
        while constraint:
            if constraint.relation != IS_STATE and constraint.relation != LITERAL:
                left = self.generalize_bound_term(instantiation, constraint.left)
                right = (
                    self.generalize_bound_term(instantiation, constraint.right)
                    if constraint.right
                    else left
                )
                if left and right and (left.kind == VARIABLE or right.kind == VARIABLE):
                    self.add_constraint(constraint, left, right if constraint.right else NULL)
            constraint = constraint.next

    def add_constraint(self, original: Constraint, left: Symbol, right: Symbol) -> None:
        """Add the relation of `original` on `left` and `right`, or merge it with an equal one."""
        scope = self.rule.scope
        existing = scope.constraints
        while existing:
            if (
                existing.left is left
                and existing.relation == original.relation
                and existing.right is right
            ):
                if existing.relation == ONE_OF:
                    self.intersect_choices(existing, original)
                return
            existing = existing.next
        self.test_count += 1
        self.rule_builder.add_constraint(scope, left, original.relation, right)
        self.rule_builder.set_choices(scope.constraints, original.choices, original.choice_count)

    def intersect_choices(self, existing: Constraint, other: Constraint) -> None:
        """Restrict the disjunction `existing` to the constants that are also in `other`."""
        self.choices.size = 0
        for index in range(existing.choice_count):
            for other_index in range(other.choice_count):
                if existing.choices[index] is other.choices[other_index]:
                    self.choices.push(existing.choices[index])
                    break
        self.rule_builder.set_choices(existing, self.choices.items, self.choices.size)

    def add_negations(self) -> None:
        """Copy the backtrace's negations into the rule, with generalized terms."""
        instantiations = self.backtrace.negation_instantiations
        for index in range(instantiations.size):
            instantiation = instantiations.items[index]
            if index == 0 or instantiation is not instantiations.items[index - 1]:
                self.negation_copier.terms.size = 0
                for variable in range(instantiation.rule.variable_count):
                    source_term = self.rule_builder.symbols.get_variable(variable)
                    self.negation_copier.terms.push(
                        self.generalize_bound_term(instantiation, source_term)
                    )
            self.negation_copier.copy_negation(
                self.backtrace.negations.items[index], self.rule, self.letters
            )
        self.negation_copier.clear_copies()

    def add_action(self, result: Preference) -> None:
        """Add the generalized action that creates the preference `result`."""
        instantiation = result.instantiation
        source_action = result.action
        wme = result.wme
        identifier = self.generalize_action_term(instantiation, source_action.id, wme.id)
        action = self.rule_builder.add_action(self.rule, identifier, result.kind)
        action.attribute = self.generalize_expression(
            instantiation, source_action.attribute, wme.attribute
        )
        action.value = self.generalize_expression(instantiation, source_action.value, wme.value)
        if result.referent:
            referent = self.generalize_expression(
                instantiation, source_action.referent, result.referent
            )
            action.referent = referent
            if action.kind == NUMERIC_INDIFFERENT and (
                not referent.symbol or referent.symbol.kind == VARIABLE
            ):
                # The referent's type at firing time decides between binary and numeric.
                action.kind = BINARY_INDIFFERENT

    def add_ltm_link_actions(self) -> None:
        """Add actions that link the rule's new identifiers to the LTIs of the originals."""
        symbols = self.rule_builder.symbols
        for identity in range(self.terms.size):
            value = self.identities.values.items[identity]
            is_used = self.terms.items[identity] is not NULL
            if is_used and value.lti_number != 0 and not self.backtrace.is_in_superstate(value):
                call = self.rule_builder.create_call_expression(LINK_STM_TO_LTM)
                number = symbols.intern_integer(value.lti_number)
                first_argument = append_argument(
                    call, NULL, self.rule_builder.create_term_expression(self.terms.items[identity])
                )
                append_argument(
                    call, first_argument, self.rule_builder.create_term_expression(number)
                )
                symbols.release_symbol(number)
                self.rule_builder.add_action(self.rule, NULL, ACCEPTABLE).value = call

    def generalize_action_term(
        self, instantiation: Instantiation, source_term: Symbol, value: Symbol
    ) -> Symbol:
        """Generalize `source_term` for an action.

        An unbound identifier `value` gets a new variable.
        """
        term = self.generalize_term(instantiation, source_term, value)
        if term:
            return term
        if not value:
            return self.create_variable(DEFAULT_LETTER)
        identity = self.grounding.get_identifier_identity(value)
        self.terms.push(NULL)
        return self.get_identity_term(identity)

    def generalize_expression(
        self, instantiation: Instantiation, source_expression: Expression, value: Symbol
    ) -> Expression:
        """Return a generalized copy of `source_expression`.

        `value` is its value, or NULL if unknown.
        """
        if source_expression.symbol:
            if not value:
                value = get_bound_value(instantiation, source_expression.symbol)
            return self.rule_builder.create_term_expression(
                self.generalize_action_term(instantiation, source_expression.symbol, value)
            )
        call = self.rule_builder.create_call_expression(source_expression.function_number)
        last_argument: Expression = NULL
        argument = source_expression.arguments
        while argument:
            last_argument = append_argument(
                call, last_argument, self.generalize_expression(instantiation, argument, NULL)
            )
            argument = argument.next
        return call
