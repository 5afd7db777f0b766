"""Builds, copies and frees rule records. Each record holds a reference to its symbols."""

from typing import Final

from cogarch.kernel.base.allocators import NULL, Array, ArrayPool, Int32, Pool, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    ALLOCATED_RULES,
    IDENTIFIER,
    VARIABLE,
    Action,
    Condition,
    Constraint,
    Expression,
    Rule,
    Scope,
    Symbol,
    get_condition_term,
)
from cogarch.kernel.working_memory.symbols import SymbolTable, add_reference

DEFAULT_LETTER: Final = 73  # ord("I")


class RuleBuilder:
    """Owns the Rule, Scope, Condition, Constraint, Action and Expression records."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols
        self.pool = Pool(Rule)
        self.allocated_rules: Rule = NULL
        self.scope_pool = Pool(Scope)
        self.condition_pool = Pool(Condition)
        self.constraint_pool = Pool(Constraint)
        self.action_pool = Pool(Action)
        self.expression_pool = Pool(Expression)
        self.choice_arrays = ArrayPool[Symbol]()
        self.integer_arrays = ArrayPool[Int32]()
        # Only one rule is under construction at a time.
        self.last_action: Action = NULL

    def create_rule(self) -> Rule:
        """Return a new reference to an empty rule.

        The caller populates it and calls `finalize_rule`.
        """
        rule = self.pool.allocate_record()
        self.allocated_rules = ALLOCATED_RULES.insert_item(self.allocated_rules, rule)
        rule.reference_count = 1
        rule.scope = self.scope_pool.allocate_record()
        return rule

    def finalize_rule(self, rule: Rule, letters: Stack[int]) -> None:
        """Count the conditions of `rule` and compute the location that binds each variable.

        `letters` has, per variable, the letter of the new identifier to create if no condition
        binds it.
        """
        rule.variable_count = letters.size
        rule.variable_locations = self.integer_arrays.allocate_array(rule.variable_count)
        for index in range(letters.size):
            rule.variable_locations[index] = -letters.items[index]
        condition = rule.scope.conditions
        while condition:
            for field in range(3):
                term = get_condition_term(condition, field)
                if term.kind == VARIABLE and rule.variable_locations[term.integer] < 0:
                    rule.variable_locations[term.integer] = 4 * rule.condition_count + field
            rule.condition_count += 1
            condition = condition.next

    def add_condition(
        self,
        scope: Scope,
        identifier: Symbol,
        attribute: Symbol,
        value: Symbol,
        is_acceptable: bool,
    ) -> Condition:
        """Append a condition on `identifier`, `attribute` and `value` to `scope`, and return it."""
        condition = self.condition_pool.allocate_record()
        condition.id = add_reference(identifier)
        condition.attribute = add_reference(attribute)
        condition.value = add_reference(value)
        condition.is_acceptable = is_acceptable
        if scope.last_condition:
            scope.last_condition.next = condition
        else:
            scope.conditions = condition
        scope.last_condition = condition
        return condition

    def add_constraint(self, scope: Scope, left: Symbol, relation: int, right: Symbol) -> None:
        """Prepend the constraint `left` `relation` `right` to `scope`. `right` is NULL if unary."""
        constraint = self.constraint_pool.allocate_record()
        constraint.left = add_reference(left)
        constraint.relation = relation
        if right:
            constraint.right = add_reference(right)
        constraint.next = scope.constraints
        scope.constraints = constraint

    def set_choices(
        self, constraint: Constraint, choices: Array[Symbol], choice_count: int
    ) -> None:
        """Replace the disjunction of `constraint` with a copy of `choices`."""
        duplicate = self.copy_choices(choices, choice_count)
        self.free_choices(constraint.choices, constraint.choice_count)
        constraint.choices = duplicate
        constraint.choice_count = choice_count

    def copy_choices(self, choices: Array[Symbol], choice_count: int) -> Array[Symbol]:
        """Return a copy of `choices` with its own references, or NULL if `choice_count` is 0."""
        if not choice_count:
            return NULL
        duplicate = self.choice_arrays.allocate_array(choice_count)
        for index in range(choice_count):
            duplicate[index] = add_reference(choices[index])
        return duplicate

    def free_choices(self, choices: Array[Symbol], choice_count: int) -> None:
        """Release the first `choice_count` symbols of `choices` and free the array."""
        if choice_count:
            for index in range(choice_count):
                self.symbols.release_symbol(choices[index])
            self.choice_arrays.free_array(choices, choice_count)

    def add_action(self, rule: Rule, identifier: Symbol, kind: int) -> Action:
        """Append an action of preference `kind` to `rule`.

        `identifier` is NULL for a function call.
        """
        action = self.action_pool.allocate_record()
        action.kind = kind
        if identifier:
            action.id = add_reference(identifier)
        if rule.actions:
            self.last_action.next = action
        else:
            rule.actions = action
        self.last_action = action
        return action

    def create_term_expression(self, symbol: Symbol) -> Expression:
        expression = self.expression_pool.allocate_record()
        expression.symbol = add_reference(symbol)
        return expression

    def create_call_expression(self, function_number: int) -> Expression:
        expression = self.expression_pool.allocate_record()
        expression.function_number = function_number
        return expression

    def copy_scope(self, scope: Scope, terms: Array[Symbol]) -> Scope:
        """Return a copy of `scope` with `terms[n]` substituted for variable n."""
        duplicate = self.scope_pool.allocate_record()
        self.copy_scope_into(duplicate, scope, terms)
        return duplicate

    def copy_scope_into(self, target: Scope, scope: Scope, terms: Array[Symbol]) -> None:
        """Copy `scope` into `target`, substituting `terms[n]` for variable n.

        Omit constraints on a NULL term, and negations that cannot match.
        """
        condition = scope.conditions
        while condition:
            self.add_condition(
                target,
                substitute_term(condition.id, terms),
                substitute_term(condition.attribute, terms),
                substitute_term(condition.value, terms),
                condition.is_acceptable,
            )
            condition = condition.next
        constraint = scope.constraints
        while constraint:
            left = substitute_term(constraint.left, terms)
            right: Symbol = NULL
            if constraint.right:
                right = substitute_term(constraint.right, terms)
            if left and (right or not constraint.right):
                self.add_constraint(target, left, constraint.relation, right)
                self.set_choices(target.constraints, constraint.choices, constraint.choice_count)
            constraint = constraint.next
        negation = scope.negations
        while negation:
            if can_match(negation, terms):
                add_negation(target, self.copy_scope(negation, terms))
            negation = negation.next

    def release_rule(self, rule: Rule) -> None:
        """Release one reference to `rule`, and free it if that was the last."""
        rule.reference_count -= 1
        if rule.reference_count:
            return
        if rule.shared_parts_owner:
            rule.scope.constraints = NULL
            self.release_rule(rule.shared_parts_owner)
        else:
            self.free_shareable_parts(rule)
        self.free_scope(rule.scope)
        if rule.lineage is not NULL:
            self.integer_arrays.free_array(rule.lineage, rule.lineage_size)
        self.allocated_rules = ALLOCATED_RULES.remove_item(self.allocated_rules, rule)
        self.pool.free_record(rule)

    def share_parts(self, rule: Rule, parts_owner: Rule) -> None:
        """Make `rule` share the constraints, actions and variable locations of `parts_owner`.

        This saves memory. The caller must have verified that these parts are equal.
        """
        self.free_shareable_parts(rule)
        rule.scope.constraints = parts_owner.scope.constraints
        rule.actions = parts_owner.actions
        rule.variable_locations = parts_owner.variable_locations
        rule.shared_parts_owner = parts_owner
        parts_owner.reference_count += 1

    def free_shareable_parts(self, rule: Rule) -> None:
        """Free the constraints, actions and variable locations of `rule`."""
        self.free_constraints(rule.scope)
        while rule.actions:
            action = rule.actions
            rule.actions = action.next
            if action.id:
                self.symbols.release_symbol(action.id)
            self.free_expressions(action.attribute)
            self.free_expressions(action.value)
            self.free_expressions(action.referent)
            self.action_pool.free_record(action)
        if rule.variable_locations is not NULL:
            self.integer_arrays.free_array(rule.variable_locations, rule.variable_count)

    def free_scope(self, scope: Scope) -> None:
        """Free `scope` with its conditions, constraints and nested negations."""
        while scope.conditions:
            condition = scope.conditions
            scope.conditions = condition.next
            for field in range(3):
                self.symbols.release_symbol(get_condition_term(condition, field))
            self.condition_pool.free_record(condition)
        self.free_constraints(scope)
        while scope.negations:
            negation = scope.negations
            scope.negations = negation.next
            self.free_scope(negation)
        self.scope_pool.free_record(scope)

    def free_constraints(self, scope: Scope) -> None:
        while scope.constraints:
            constraint = scope.constraints
            scope.constraints = constraint.next
            self.free_constraint(constraint)

    def free_constraint(self, constraint: Constraint) -> None:
        self.symbols.release_symbol(constraint.left)
        if constraint.right:
            self.symbols.release_symbol(constraint.right)
        self.free_choices(constraint.choices, constraint.choice_count)
        self.constraint_pool.free_record(constraint)

    def free_expressions(self, expression: Expression) -> None:
        """Free the list that starts at `expression`, including nested arguments."""
        while expression:
            next_expression = expression.next
            if expression.symbol:
                self.symbols.release_symbol(expression.symbol)
            self.free_expressions(expression.arguments)
            self.expression_pool.free_record(expression)
            expression = next_expression


@never_raises
def add_negation(scope: Scope, negation: Scope) -> None:
    negation.next = scope.negations
    scope.negations = negation


@never_raises
def substitute_term(term: Symbol, terms: Array[Symbol]) -> Symbol:
    """Return `terms[n]` if `term` is variable n, and otherwise `term`."""
    return terms[term.integer] if term.kind == VARIABLE else term


@never_raises
def can_match(scope: Scope, terms: Array[Symbol]) -> bool:
    """Return False if `terms` makes a constant the identifier of a condition in `scope`."""
    condition = scope.conditions
    while condition:
        identifier = substitute_term(condition.id, terms)
        if identifier and identifier.kind < IDENTIFIER:
            return False
        condition = condition.next
    return True


def derive_identifier_letter(name: object) -> int:
    """Return the character code for identifiers named after the variable or attribute `name`."""
    initial: str = str(name)[:1]
    return ord(initial.upper()) if initial.isascii() and initial.isalpha() else DEFAULT_LETTER


@never_raises
def get_creator_number(rule: Rule) -> int:
    """Return the number of `rule` or, for a justification, of the rule that created its results."""
    return rule.number if rule.number else rule.source_rule_number
