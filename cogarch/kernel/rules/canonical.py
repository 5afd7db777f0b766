"""Computes a canonical form of a rule that ignores variable names and condition order.

The rule is encoded as facts about nodes. Nodes are colored by color refinement (one-dimensional
Weisfeiler-Leman), facts are sorted by color, and nodes are numbered in order of first occurrence.
Equal forms always imply equivalent rules.
"""

from typing import Final

from cogarch.kernel.base.allocators import NULL, Pool, Record
from cogarch.kernel.base.containers import HASH_MASK, Sorter, Stack, combine_hashes
from cogarch.kernel.base.records import (
    GREATER,
    GREATER_OR_EQUAL,
    NOT_EQUAL,
    SAME_TYPE,
    VARIABLE,
    Expression,
    Rule,
    Scope,
    Symbol,
)

# Fact labels. The relation is added to CONSTRAINT_FACT, and the preference kind to ACTION_FACT.
CONDITION_FACT: Final = 0
NEGATION_FACT: Final = 2
CHOICE_FACT: Final = 3
CALL_FACT: Final = 4
ARGUMENT_FACT: Final = 5
EFFECT_FACT: Final = 6
CONSTRAINT_FACT: Final = 10
ACTION_FACT: Final = 30
REFINEMENT_ROUNDS: Final = 3


class Fact(Record):
    """A labeled tuple of four encoded terms. Owned by Canonicalizer.

    A term is 0 if absent, 2n + 1 for node n, and an even number for a constant.
    """

    order: int
    hash: int
    label: int
    first_term: int
    second_term: int
    third_term: int
    fourth_term: int
    is_symmetric: bool


class Canonicalizer:
    """Hashes and compares rules.

    Nodes are the variables, then the negations, calls and disjunctions.
    """

    def __init__(self) -> None:
        self.pool = Pool(Fact)
        self.facts = Stack[Fact]()
        self.sorter = Sorter[Fact]()
        self.colors = Stack[int]()
        self.neighbor_sums = Stack[int]()
        self.numbering = Stack[int]()
        self.form = Stack[int]()
        self.ignores_rl_values = True
        self.node_count = 0
        self.numbered_count = 0

    def compute_rule_hash(self, rule: Rule) -> int:
        """Return a hash of `rule` that is equal for equivalent rules."""
        self.build_colored_facts(rule)
        hash_code: int = rule.is_template + 2 * rule.support
        while self.facts.size:
            fact = self.facts.pop()
            hash_code += fact.order
            self.pool.free_record(fact)
        return hash_code & HASH_MASK

    def are_equivalent(self, rule: Rule, other_rule: Rule) -> bool:
        """Return whether `rule` and `other_rule` have equal canonical form, type and support."""
        if rule.is_template != other_rule.is_template or rule.support != other_rule.support:
            return False
        self.form.size = 0
        self.append_canonical_form(rule)
        form_length = self.form.size
        self.append_canonical_form(other_rule)
        index: int = 0 if self.form.size == 2 * form_length else form_length + 1
        while (
            index < form_length and self.form.items[index] == self.form.items[form_length + index]
        ):
            index += 1
        return index == form_length

    def build_colored_facts(self, rule: Rule) -> None:
        """Encode `rule` into `facts`, refine colors, and store each fact's color in `order`."""
        self.node_count = rule.variable_count
        self.encode_scope(rule.scope, 0)
        self.encode_actions(rule)
        self.colors.fill_items(self.node_count, 1)
        for _ in range(REFINEMENT_ROUNDS):
            self.refine_colors()
        for index in range(self.facts.size):
            self.facts.items[index].order = self.compute_fact_color(self.facts.items[index])

    def add_fact(
        self, label: int, first_term: int, second_term: int, third_term: int, fourth_term: int
    ) -> Fact:
        fact = self.pool.allocate_record()
        fact.hash = self.facts.size
        fact.label = label
        fact.first_term = first_term
        fact.second_term = second_term
        fact.third_term = third_term
        fact.fourth_term = fourth_term
        self.facts.push(fact)
        return fact

    def allocate_node(self) -> int:
        """Return the encoded term of a new node."""
        self.node_count += 1
        return 2 * self.node_count - 1

    def encode_scope(self, scope: Scope, scope_node: int) -> None:
        """Add the facts of `scope`.

        `scope_node` is the node of its negation, or 0 at the top level.
        """
        condition = scope.conditions
        while condition:
            self.add_fact(
                CONDITION_FACT + condition.is_acceptable,
                encode_term(condition.id),
                encode_term(condition.attribute),
                encode_term(condition.value),
                scope_node,
            )
            condition = condition.next
        constraint = scope.constraints
        while constraint:
            relation = constraint.relation
            left = encode_term(constraint.left)
            right = encode_term(constraint.right)
            if constraint.choice_count:
                right = self.allocate_node()
                for index in range(constraint.choice_count):
                    self.add_fact(CHOICE_FACT, right, encode_term(constraint.choices[index]), 0, 0)
            if relation == GREATER or relation == GREATER_OR_EQUAL:
                left, right, relation = right, left, relation - 1
            fact = self.add_fact(CONSTRAINT_FACT + relation, left, right, 0, scope_node)
            fact.is_symmetric = relation == NOT_EQUAL or relation == SAME_TYPE
            constraint = constraint.next
        negation = scope.negations
        while negation:
            node = self.allocate_node()
            self.add_fact(NEGATION_FACT, node, 0, 0, scope_node)
            self.encode_scope(negation, node)
            negation = negation.next

    def encode_actions(self, rule: Rule) -> None:
        """Add the facts for the actions of `rule`."""
        # Calls such as `write` have side effects, so their order is significant.
        effect_index: int = 0
        action = rule.actions
        while action:
            value = self.encode_expression(action.value)
            if action.id:
                attribute = self.encode_expression(action.attribute)
                # The learned value of an RL rule is not part of its identity.
                referent = (
                    0
                    if rule.is_rl_rule and self.ignores_rl_values
                    else self.encode_expression(action.referent)
                )
                self.add_fact(
                    ACTION_FACT + action.kind, encode_term(action.id), attribute, value, referent
                )
            else:
                effect_index += 2
                self.add_fact(EFFECT_FACT, value, effect_index, 0, 0)
            action = action.next

    def encode_expression(self, expression: Expression) -> int:
        """Return the encoded term of `expression`, adding facts if it is a function call."""
        if not expression:
            return 0
        if expression.symbol:
            return encode_term(expression.symbol)
        node = self.allocate_node()
        self.add_fact(CALL_FACT, node, 2 * expression.function_number, 0, 0)
        position: int = 0
        argument = expression.arguments
        while argument:
            position += 2
            self.add_fact(ARGUMENT_FACT, node, position, self.encode_expression(argument), 0)
            argument = argument.next
        return node

    def get_term_color(self, term: int) -> int:
        """Return the current color of the node `term`, or the fixed color of a constant."""
        return self.colors.items[term >> 1] if term & 1 else term >> 1 & HASH_MASK

    def compute_fact_color(self, fact: Fact) -> int:
        """Hash the label and the term colors of `fact`.

        Sort its operands first if it is symmetric.
        """
        if fact.is_symmetric:
            if self.get_term_color(fact.first_term) > self.get_term_color(fact.second_term):
                fact.first_term, fact.second_term = fact.second_term, fact.first_term
        prefix_hash = combine_hashes(
            self.get_term_color(fact.first_term) ^ fact.label, self.get_term_color(fact.second_term)
        )
        return combine_hashes(
            prefix_hash,
            combine_hashes(
                self.get_term_color(fact.third_term), self.get_term_color(fact.fourth_term)
            ),
        )

    def refine_colors(self) -> None:
        """Run one round of color refinement: combine each node's color with those of its facts."""
        self.neighbor_sums.fill_items(self.node_count, 0)
        neighbor_sums = self.neighbor_sums.items
        for index in range(self.facts.size):
            fact = self.facts.items[index]
            color = self.compute_fact_color(fact)
            if fact.first_term & 1:
                neighbor_sums[fact.first_term >> 1] += color
            if fact.second_term & 1:
                neighbor_sums[fact.second_term >> 1] += color if fact.is_symmetric else color * 3
            if fact.third_term & 1:
                neighbor_sums[fact.third_term >> 1] += color * 5
            if fact.fourth_term & 1:
                neighbor_sums[fact.fourth_term >> 1] += color * 7
        for index in range(self.node_count):
            self.colors.items[index] = combine_hashes(
                self.colors.items[index], neighbor_sums[index] & HASH_MASK
            )

    def renumber_term(self, term: int) -> int:
        """Return `term` with its node numbered in order of first occurrence.

        Constants are unchanged.
        """
        if not term & 1:
            return term
        if not self.numbering.items[term >> 1]:
            self.numbered_count += 1
            self.numbering.items[term >> 1] = 2 * self.numbered_count - 1
        return self.numbering.items[term >> 1]

    def append_canonical_form(self, rule: Rule) -> None:
        """Append the canonical form of `rule` to `form`."""
        self.build_colored_facts(rule)
        self.sorter.sort_items(self.facts.items, self.facts.size)
        self.numbering.fill_items(self.node_count, 0)
        self.numbered_count = 0
        for index in range(self.facts.size):
            fact = self.facts.items[index]
            self.form.push(self.renumber_term(fact.first_term) * 64 + fact.label)
            self.form.push(self.renumber_term(fact.second_term))
            self.form.push(self.renumber_term(fact.third_term))
            self.form.push(self.renumber_term(fact.fourth_term))
            self.pool.free_record(fact)
        self.facts.size = 0


def encode_term(symbol: Symbol) -> int:
    """Return the encoding of `symbol` as a term of a Fact."""
    if symbol is NULL:
        return 0
    if symbol.kind == VARIABLE:
        return 2 * symbol.integer + 1
    return 2 * symbol.serial
