"""Identity analysis: which variables of a backtrace are unified, and which are literalized."""

from typing import Final

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    LITERAL,
    VARIABLE,
    Condition,
    Expression,
    Instantiation,
    Preference,
    Symbol,
)
from cogarch.kernel.decision.backtrace import Backtrace
from cogarch.kernel.rules.builder import get_creator_number

# Reasons for literalization. A cause is 8 * (the responsible rule's number) + reason.
TESTED: Final = 1
WRITTEN: Final = 2
COMPUTED: Final = 3
MARKED: Final = 4
NO_IDENTITY: Final = -1


class IdentitySets:
    """A union-find structure with one node per variable of each backtraced instantiation."""

    def __init__(self, backtrace: Backtrace) -> None:
        self.backtrace = backtrace
        self.base_indexes = Stack[int]()
        self.parents = Stack[int]()
        # The following stacks are valid only at root nodes.
        self.causes = Stack[int]()
        # The superstate symbol that the set matched, or NULL.
        self.values = Stack[Symbol]()
        self.connected = Stack[int]()

    def reset_sets(self) -> None:
        """Create a singleton set for each variable of each backtraced instantiation."""
        self.base_indexes.size = self.parents.size = 0
        for index in range(self.backtrace.visited.size):
            self.base_indexes.push(self.parents.size)
            for _ in range(self.backtrace.visited.items[index].rule.variable_count):
                self.parents.push(self.parents.size)
        self.causes.fill_items(self.parents.size, 0)
        self.values.fill_items(self.parents.size, NULL)
        self.connected.fill_items(self.parents.size, 0)

    def create_identity(self, cause: int) -> int:
        """Return a new identity, literalized with `cause` unless that is 0."""
        self.parents.push(self.parents.size)
        self.causes.push(cause)
        self.values.push(NULL)
        self.connected.push(0)
        return self.parents.size - 1

    @never_raises
    def find_root(self, identity: int) -> int:
        """Return the root of the set of `identity`, with path halving."""
        parents = self.parents.items
        while parents[identity] != identity:
            parents[identity] = parents[parents[identity]]
            identity = parents[identity]
        return identity

    @never_raises
    def get_identity(self, instantiation: Instantiation, term: Symbol) -> int:
        """Return the root identity of `term` in `instantiation`, or NO_IDENTITY for a constant."""
        if term.kind != VARIABLE:
            return NO_IDENTITY
        return self.find_root(
            self.base_indexes.items[instantiation.mark - self.backtrace.first_mark] + term.integer
        )

    @never_raises
    def merge_sets(self, first: int, second: int) -> None:
        """Merge the set of `second` into the set of `first`, preserving any literalization."""
        first = self.find_root(first)
        second = self.find_root(second)
        self.parents.items[second] = first
        self.literalize_identity(first, self.causes.items[second])

    @never_raises
    def literalize_identity(self, identity: int, cause: int) -> None:
        """Record `cause` for the root `identity`, unless it is NO_IDENTITY or has a cause."""
        if identity != NO_IDENTITY and not self.causes.items[identity]:
            self.causes.items[identity] = cause

    def unify_condition(
        self, instantiation: Instantiation, condition: Condition, source: Preference
    ) -> None:
        """Unify `condition` of `instantiation` with the action that created `source`."""
        producer = source.instantiation
        action = source.action
        test_cause = encode_cause(instantiation, TESTED)
        self.unify_terms(
            self.get_identity(instantiation, condition.id), test_cause, producer, action.id
        )
        self.unify_field(
            self.get_identity(instantiation, condition.attribute),
            test_cause,
            producer,
            action.attribute,
        )
        test_cause = (
            condition.literalization_cause if condition.literalization_cause else test_cause
        )
        self.unify_field(
            self.get_identity(instantiation, condition.value), test_cause, producer, action.value
        )

    def unify_field(
        self, identity: int, test_cause: int, producer: Instantiation, expression: Expression
    ) -> None:
        """Unify `identity` with `expression` of `producer`.

        A call literalizes it and the arguments.
        """
        if expression.symbol:
            self.unify_terms(identity, test_cause, producer, expression.symbol)
        else:
            self.literalize_identity(identity, encode_cause(producer, COMPUTED))
            self.literalize_arguments(producer, expression)

    def unify_terms(
        self, identity: int, test_cause: int, producer: Instantiation, term: Symbol
    ) -> None:
        """Merge `identity` with that of `term` in `producer`.

        A constant literalizes the other side.
        """
        producer_identity = self.get_identity(producer, term)
        if identity == NO_IDENTITY:
            self.literalize_identity(producer_identity, test_cause)
        elif producer_identity == NO_IDENTITY:
            self.literalize_identity(identity, encode_cause(producer, WRITTEN))
        else:
            self.merge_sets(identity, producer_identity)

    def literalize_arguments(self, instantiation: Instantiation, call: Expression) -> None:
        """Literalize every variable in the arguments of `call`, recursively."""
        argument = call.arguments
        while argument:
            if argument.symbol:
                self.literalize_identity(
                    self.get_identity(instantiation, argument.symbol),
                    encode_cause(instantiation, COMPUTED),
                )
            else:
                self.literalize_arguments(instantiation, argument)
            argument = argument.next

    def literalize_marked_variables(self, instantiation: Instantiation) -> None:
        """Literalize the variables that the rule of `instantiation` marks with $."""
        constraint = instantiation.rule.scope.constraints
        while constraint:
            if constraint.relation == LITERAL:
                self.literalize_identity(
                    self.get_identity(instantiation, constraint.left),
                    encode_cause(instantiation, MARKED),
                )
            constraint = constraint.next


@never_raises
def encode_cause(instantiation: Instantiation, reason: int) -> int:
    """Pack `reason` and the number of the rule responsible for `instantiation` into one integer."""
    return 8 * get_creator_number(instantiation.rule) + reason
