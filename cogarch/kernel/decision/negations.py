"""Copies the negated conditions of a backtrace into a new rule, without duplicates."""

from cogarch.kernel.base.allocators import NULL, Pool, Record, never_raises
from cogarch.kernel.base.containers import HashTable, Stack, combine_hashes
from cogarch.kernel.base.records import (
    VARIABLE,
    Constraint,
    Rule,
    Scope,
    Symbol,
    get_condition_term,
)
from cogarch.kernel.rules.builder import DEFAULT_LETTER, RuleBuilder, add_negation, can_match


class NegationCopy(Record):
    """A negation of the rule under construction. Owned by NegationCopier."""

    next_in_bucket: NegationCopy
    hash: int
    scope: Scope
    first_local: int  # Variables with this number or higher are local to the negation.


class NegationCopier:
    """Copies negations under the substitution `terms`, which the caller fills for the source rule.

    A variable whose entry is NULL becomes local to the negation.
    """

    def __init__(self, rule_builder: RuleBuilder) -> None:
        self.rule_builder = rule_builder
        self.terms = Stack[Symbol]()
        self.local_variables = Stack[int]()
        self.pool = Pool(NegationCopy)
        self.copy_table = HashTable[NegationCopy]()
        self.copy_stack = Stack[NegationCopy]()

    def copy_negation(self, negation: Scope, rule: Rule, letters: Stack[int]) -> None:
        """Add a copy of `negation` to `rule`, unless it is a duplicate or can never match.

        Appends one entry to `letters` for each new local variable.
        """
        if not can_match(negation, self.terms.items):
            return
        first_local = letters.size
        self.allocate_local_variables(negation, letters)
        copied_scope = self.rule_builder.copy_scope(negation, self.terms.items)
        while self.local_variables.size:
            self.terms.items[self.local_variables.pop()] = NULL
        hash_code = compute_scope_hash(copied_scope, first_local)
        existing = self.copy_table.get_bucket_head(hash_code)
        while existing:
            if are_scopes_equal(existing.scope, existing.first_local, copied_scope, first_local):
                self.rule_builder.free_scope(copied_scope)
                letters.size = first_local
                return
            existing = existing.next_in_bucket
        copy = self.pool.allocate_record()
        copy.hash = hash_code
        copy.scope = copied_scope
        copy.first_local = first_local
        self.copy_table.insert_item(copy)
        self.copy_stack.push(copy)
        add_negation(rule.scope, copied_scope)

    def clear_copies(self) -> None:
        """Empty the duplicate table. Call this once after each rule."""
        while self.copy_stack.size:
            copy = self.copy_stack.pop()
            self.copy_table.remove_item(copy)
            self.pool.free_record(copy)

    def allocate_local_variables(self, scope: Scope, letters: Stack[int]) -> None:
        """Map each unbound variable of `scope` to a new variable, and extend `letters`."""
        condition = scope.conditions
        while condition:
            for field in range(3):
                term = get_condition_term(condition, field)
                if term.kind == VARIABLE and not self.terms.items[term.integer]:
                    self.terms.items[term.integer] = self.rule_builder.symbols.get_variable(
                        letters.size
                    )
                    self.local_variables.push(term.integer)
                    letters.push(DEFAULT_LETTER)
            condition = condition.next
        negation = scope.negations
        while negation:
            self.allocate_local_variables(negation, letters)
            negation = negation.next


@never_raises
def compute_scope_hash(scope: Scope, first_local: int) -> int:
    """Hash the conditions of `scope`, ignoring variables numbered `first_local` or higher."""
    hash_code: int = 0
    condition = scope.conditions
    while condition:
        for field in range(3):
            term = get_condition_term(condition, field)
            if term.kind != VARIABLE or term.integer < first_local:
                hash_code = combine_hashes(hash_code, term.serial_hash)
        condition = condition.next
    return hash_code


@never_raises
def are_terms_equal(
    left: Symbol, left_first_local: int, right: Symbol, right_first_local: int
) -> bool:
    """Return whether `left` equals `right`, comparing local variables by relative number."""
    if left and right and left.kind == VARIABLE and right.kind == VARIABLE:
        if left.integer >= left_first_local and right.integer >= right_first_local:
            return left.integer - left_first_local == right.integer - right_first_local
    return left is right


@never_raises
def are_relations_equal(left: Constraint, right: Constraint) -> bool:
    """Return whether the constraints `left` and `right` are equal apart from their operands."""
    if left.relation != right.relation or left.choice_count != right.choice_count:
        return False
    for index in range(left.choice_count):
        if left.choices[index] is not right.choices[index]:
            return False
    return True


@never_raises
def are_scopes_equal(
    left_scope: Scope, left_first_local: int, right_scope: Scope, right_first_local: int
) -> bool:
    """Return whether `left_scope` equals `right_scope`, up to an offset of local variables."""
    left_condition = left_scope.conditions
    right_condition = right_scope.conditions
    while (
        left_condition
        and right_condition
        and left_condition.is_acceptable == right_condition.is_acceptable
    ):
        for field in range(3):
            if not are_terms_equal(
                get_condition_term(left_condition, field),
                left_first_local,
                get_condition_term(right_condition, field),
                right_first_local,
            ):
                return False
        left_condition = left_condition.next
        right_condition = right_condition.next
    left_constraint = left_scope.constraints
    right_constraint = right_scope.constraints
    while (
        left_constraint
        and right_constraint
        and are_relations_equal(left_constraint, right_constraint)
    ):
        if not are_terms_equal(
            left_constraint.left, left_first_local, right_constraint.left, right_first_local
        ):
            return False
        if not are_terms_equal(
            left_constraint.right, left_first_local, right_constraint.right, right_first_local
        ):
            return False
        left_constraint = left_constraint.next
        right_constraint = right_constraint.next
    left_scope = left_scope.negations
    right_scope = right_scope.negations
    while (
        left_scope
        and right_scope
        and are_scopes_equal(left_scope, left_first_local, right_scope, right_first_local)
    ):
        left_scope = left_scope.next
        right_scope = right_scope.next
    return (
        left_condition is right_condition
        and left_constraint is right_constraint
        and left_scope is right_scope
    )
