"""Chooses the order in which a rule's conditions are joined.

The planner is greedy. It schedules filters first, then single-valued attributes, then the cheapest
multi-valued join: either forward through an attribute's values, or a reverse lookup from a bound
value to the identifiers that have it. The order affects only the cost of matching.
"""

from typing import Final

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    EQUAL,
    IDENTIFIER,
    IS_STATE,
    JOIN_BY_IDENTIFIER,
    JOIN_BY_SCAN,
    JOIN_BY_SLOT,
    JOIN_BY_VALUE,
    LITERAL,
    NO_LOCATION,
    VARIABLE,
    BetaNode,
    Condition,
    Constraint,
    JoinTest,
    Rule,
    Scope,
    Symbol,
    get_condition_term,
)
from cogarch.kernel.rete.join_plans import JoinPlanBuilder
from cogarch.kernel.rules.builder import RuleBuilder
from cogarch.kernel.working_memory.symbols import SymbolTable, add_reference

# Location of a variable that the current scope binds in a later step.
PENDING_LOCATION: Final = -2
MAX_FILTER_DISTANCE: Final = 6  # Distance assumed when no selective test is closer.
# Distance assumed for a variable that filters only at a later occurrence.
DEFERRED_FILTER_DISTANCE: Final = 2
SINGLE_VALUE_COST: Final = 10
MULTI_VALUE_COST: Final = 100
UNBOUND_IDENTIFIER_COST: Final = 0x1000_0000_0000
MAX_LOW_FANOUT: Final = 4
ESTIMATED_PROPOSAL_COUNT: Final = 4
ESTIMATED_ATTRIBUTE_COUNT: Final = 16
# A reverse lookup from a constant adds a cost to every token, so it requires a large fanout.
CONSTANT_LOOKUP_FANOUT: Final = 64
MAX_CONSTANT_LOOKUPS: Final = 64


class Planner:
    """Builds join plans from the fanout estimates that the matcher stores on attribute symbols."""

    def __init__(
        self, symbols: SymbolTable, rule_builder: RuleBuilder, plan_builder: JoinPlanBuilder
    ) -> None:
        self.rule_builder = rule_builder
        self.plan_builder = plan_builder
        self.operator: Symbol = symbols.operator
        # The matcher finds the states as the values of the hidden slot (root, state_attribute).
        self.root: Symbol = symbols.create_numbered_identifier(0, 0)
        self.state_attribute: Symbol = symbols.create_symbol(VARIABLE, 0, -2)
        self.root.level = 0
        self.constant_lookup_count = 0
        self.depth = 0
        self.negation_depth = 0
        self.last_step: BetaNode = NULL
        # Per variable: 4 * depth + field of its latest occurrence.
        self.variable_locations = Stack[int]()
        self.use_counts = Stack[int]()
        self.filter_distances = Stack[int]()
        self.may_be_state = Stack[int]()
        # Per token of the finished plan: its condition index, or -1.
        self.condition_order = Stack[int]()
        # Items not yet scheduled. A nested scope pushes its items above those of the enclosing
        # scope.
        self.conditions = Stack[Condition]()
        self.condition_indexes = Stack[int]()
        self.constraints = Stack[Constraint]()
        self.negations = Stack[Scope]()

    def plan_rule(self, rule: Rule) -> BetaNode:
        """Return the first step of a new join plan for `rule`, and set `condition_order`."""
        self.variable_locations.fill_items(rule.variable_count, NO_LOCATION)
        self.use_counts.fill_items(rule.variable_count, 0)
        self.filter_distances.fill_items(rule.variable_count, MAX_FILTER_DISTANCE)
        self.may_be_state.fill_items(rule.variable_count, 0)
        self.condition_order.size = 0
        self.depth = 0
        return self.plan_scope(rule.scope)

    def plan_scope(self, scope: Scope) -> BetaNode:
        """Schedule all items of `scope`, and return the first step."""
        condition_base = self.conditions.size
        constraint_base = self.constraints.size
        negation_base = self.negations.size
        head = self.plan_builder.node_pool.allocate_record()
        self.last_step = head
        self.push_scope_items(scope)
        while self.conditions.size > condition_base:
            index = self.select_forward_condition(condition_base)
            cost = self.estimate_forward_cost(self.conditions.items[index])
            if cost >= MULTI_VALUE_COST and (self.depth or self.negation_depth):
                self.schedule_negations(negation_base)
            if cost == UNBOUND_IDENTIFIER_COST:
                if self.schedule_state_lookup(condition_base, constraint_base):
                    continue
            if cost >= MULTI_VALUE_COST:
                index = self.select_reverse_condition(condition_base, index)
            self.schedule_condition(index, constraint_base)
        self.schedule_negations(negation_base)
        # A valid rule leaves no constraint unscheduled.
        self.constraints.size = constraint_base
        self.negations.size = negation_base
        first_step = head.successor
        self.plan_builder.node_pool.free_record(head)
        return first_step

    def push_scope_items(self, scope: Scope) -> None:
        """Push the items of `scope` for scheduling, and compute its variables' filter distances."""
        base = self.conditions.size
        condition = scope.conditions
        while condition:
            self.condition_indexes.push(self.conditions.size - base)
            self.conditions.push(condition)
            for field in range(3):
                term = get_condition_term(condition, field)
                if not self.is_bound(term):
                    self.variable_locations.items[term.integer] = PENDING_LOCATION
            # A reverse lookup requires a constant attribute.
            if condition.attribute.kind != VARIABLE:
                self.count_use(condition.value)
            if condition.attribute.has_state_values or condition.attribute.kind == VARIABLE:
                self.mark_possible_state(condition.value)
            condition = condition.next
        constraint = scope.constraints
        while constraint:
            if constraint.relation != LITERAL:
                self.constraints.push(constraint)
                if constraint.relation == IS_STATE:
                    self.mark_possible_state(constraint.left)
                elif constraint.right and constraint.right.kind == VARIABLE:
                    self.count_use(constraint.left)
                # The test applies as soon as the variable is bound.
                elif constraint.left.kind == VARIABLE:
                    self.filter_distances.items[constraint.left.integer] = -1
            constraint = constraint.next
        negation = scope.negations
        while negation:
            self.negations.push(negation)
            negation = negation.next
        for _ in range(2):
            for index in range(self.conditions.size - 1, base - 1, -1):
                condition = self.conditions.items[index]
                if condition.id.kind == VARIABLE:
                    current_distance = self.filter_distances.items[condition.id.integer]
                    distance = self.compute_filter_distance(condition)
                    self.filter_distances.items[condition.id.integer] = min(
                        current_distance, distance
                    )

    @never_raises
    def mark_possible_state(self, term: Symbol) -> None:
        """Record that `term`, if it is a variable, may be bound to a state."""
        if term.kind == VARIABLE:
            self.may_be_state.items[term.integer] = 1

    @never_raises
    def count_use(self, term: Symbol) -> None:
        if term.kind == VARIABLE:
            self.use_counts.items[term.integer] += 1

    @never_raises
    def compute_filter_distance(self, condition: Condition) -> int:
        """Return the number of links from `condition` to the nearest selective test."""
        value = condition.value
        local_use_count: int = condition.attribute.kind != VARIABLE
        if self.is_bound(value):
            return 0
        max_distance: int = (
            DEFERRED_FILTER_DISTANCE
            if self.use_counts.items[value.integer] > local_use_count
            else MAX_FILTER_DISTANCE
        )
        return min(max_distance, self.filter_distances.items[value.integer] + 1)

    @never_raises
    def is_bound(self, term: Symbol) -> bool:
        """Return whether `term` is a constant or a variable that a scheduled step binds."""
        return term.kind != VARIABLE or self.variable_locations.items[term.integer] >= 0

    @never_raises
    def estimate_fanout(self, condition: Condition) -> int:
        """Estimate the number of WMEs that match `condition` for one identifier."""
        if not self.is_bound(condition.attribute):
            return (
                ESTIMATED_PROPOSAL_COUNT
                if self.is_bound(condition.value)
                else ESTIMATED_ATTRIBUTE_COUNT
            )
        if condition.is_acceptable:
            return max(ESTIMATED_PROPOSAL_COUNT, self.operator.state_fanout)
        if condition.attribute is self.operator:
            return 1
        attribute = condition.attribute
        if attribute.kind == VARIABLE:
            return 2
        if condition.id.kind == VARIABLE and self.may_be_state.items[condition.id.integer]:
            return max(attribute.fanout, attribute.state_fanout)
        return attribute.fanout

    @never_raises
    def estimate_forward_cost(self, condition: Condition) -> int:
        """Estimate the cost of joining `condition` next, by a lookup from its identifier."""
        if not self.is_bound(condition.id):
            return UNBOUND_IDENTIFIER_COST
        if self.is_bound(condition.attribute) and self.is_bound(condition.value):
            return 1 if condition.value.kind == VARIABLE else 0
        fanout = self.estimate_fanout(condition)
        if (
            1 < fanout <= MAX_LOW_FANOUT
            and condition.attribute.multi_value_score < 0
            and not condition.is_acceptable
        ):
            # Most identifiers have only one value.
            return SINGLE_VALUE_COST + 1 + self.compute_filter_distance(condition)
        if fanout > 1:
            return MULTI_VALUE_COST + fanout * (1 + self.compute_filter_distance(condition))
        if condition.attribute is self.operator:
            return SINGLE_VALUE_COST - 1  # Rules typically diverge at the operator's name.
        return SINGLE_VALUE_COST + self.compute_filter_distance(condition)

    def select_forward_condition(self, base: int) -> int:
        """Return the index of the condition with the lowest forward cost, from `base` upwards."""
        best_index = base
        min_cost = self.estimate_forward_cost(self.conditions.items[base])
        for index in range(base + 1, self.conditions.size):
            condition = self.conditions.items[index]
            cost = self.estimate_forward_cost(condition)
            if cost < min_cost or (cost == min_cost and self.has_tie_priority(index, best_index)):
                best_index = index
                min_cost = cost
        return best_index

    @never_raises
    def has_tie_priority(self, first_index: int, second_index: int) -> bool:
        """Return whether condition `first_index` precedes `second_index` at equal cost.

        The older attribute goes first, so that rules with similar conditions share nodes.
        """
        first_attribute = self.conditions.items[first_index].attribute
        second_attribute = self.conditions.items[second_index].attribute
        if first_attribute is not second_attribute:
            return first_attribute.serial < second_attribute.serial
        return (
            self.condition_indexes.items[first_index] < self.condition_indexes.items[second_index]
        )

    def select_reverse_condition(self, base: int, forward_index: int) -> int:
        """Return the index of the cheapest reverse lookup from `base` on, or `forward_index`.

        If no condition is connected to a bound term, choose by `rank_unconnected_condition`.
        """
        best_index = forward_index
        min_cost: int = UNBOUND_IDENTIFIER_COST
        if self.is_bound(self.conditions.items[forward_index].id):
            min_cost = self.estimate_fanout(self.conditions.items[forward_index])
        allows_constant_lookup = (
            min_cost >= CONSTANT_LOOKUP_FANOUT and self.constant_lookup_count < MAX_CONSTANT_LOOKUPS
        )
        for index in range(base, self.conditions.size):
            condition = self.conditions.items[index]
            if self.can_use_reverse_lookup(condition):
                cost = 2 * max(1, condition.attribute.value_fanin) + 1
                if cost < min_cost and (allows_constant_lookup or condition.value.kind == VARIABLE):
                    best_index = index
                    min_cost = cost
            elif min_cost == UNBOUND_IDENTIFIER_COST:
                best_rank = self.rank_unconnected_condition(best_index)
                if self.rank_unconnected_condition(index) > best_rank:
                    best_index = index
        return best_index

    @never_raises
    def rank_unconnected_condition(self, index: int) -> int:
        """Rank condition `index`: 2 for a join on its attribute, 1 for an index, 0 for a scan."""
        condition = self.conditions.items[index]
        if condition.attribute.kind == VARIABLE:
            return 2 if self.is_bound(condition.attribute) else 0
        return is_indexable(condition)

    @never_raises
    def can_use_reverse_lookup(self, condition: Condition) -> bool:
        """Return whether `condition` is indexable, with a bound value and unbound identifier."""
        if not is_indexable(condition):
            return False
        return not self.is_bound(condition.id) and self.is_bound(condition.value)

    def append_step(self, step: BetaNode, condition_index: int) -> None:
        """Append `step` to the plan. `condition_index` is -1 if the step matches no condition."""
        self.last_step.successor = step
        self.last_step = step
        self.depth += 1
        if not self.negation_depth:
            self.condition_order.push(condition_index)

    def schedule_state_lookup(self, condition_base: int, constraint_base: int) -> bool:
        """Append a step that binds an unbound state variable, and return whether there was one.

        Prefer a variable that is not the value of another condition.
        """
        best_index: int = -1
        for index in range(constraint_base, self.constraints.size):
            constraint = self.constraints.items[index]
            if constraint.relation == IS_STATE and not self.is_bound(constraint.left):
                if best_index < 0 or not self.is_condition_value(constraint.left, condition_base):
                    best_index = index
        if best_index < 0:
            return False
        variable = self.constraints.items[best_index].left
        self.constraints.items[best_index] = self.constraints.pop()
        step = self.plan_builder.node_pool.allocate_record()
        step.join = self.plan_builder.create_join(JOIN_BY_SLOT)
        step.join.id = add_reference(self.root)
        step.join.attribute = add_reference(self.state_attribute)
        self.append_step(step, -1)
        self.variable_locations.items[variable.integer] = 4 * self.depth + 2
        self.schedule_constraints(step, constraint_base)
        return True

    @never_raises
    def is_condition_value(self, variable: Symbol, base: int) -> bool:
        """Return whether a condition from `base` on links another identifier to `variable`."""
        for index in range(base, self.conditions.size):
            condition = self.conditions.items[index]
            if condition.value is variable and condition.id is not variable:
                return True
        return False

    def schedule_condition(self, index: int, constraint_base: int) -> None:
        """Append a step for condition `index`, with the join kind that its bound terms allow."""
        condition = self.conditions.items[index]
        step = self.plan_builder.node_pool.allocate_record()
        self.append_step(step, self.condition_indexes.items[index])
        self.conditions.items[index] = self.conditions.pop()
        self.condition_indexes.items[index] = self.condition_indexes.pop()
        kind: int = JOIN_BY_VALUE if is_indexable(condition) else JOIN_BY_SCAN
        if self.is_bound(condition.id):
            kind = JOIN_BY_SLOT if self.is_bound(condition.attribute) else JOIN_BY_IDENTIFIER
        join = step.join = self.plan_builder.create_join(kind)
        join.is_acceptable = condition.is_acceptable
        key_fields: int = 0  # One bit for each field that is part of the lookup key.
        if kind == JOIN_BY_SLOT or kind == JOIN_BY_IDENTIFIER:
            key_fields |= 1
            join.id = self.acquire_constant(condition.id)
            join.id_location = self.compute_relative_location(condition.id)
        if kind == JOIN_BY_SCAN and self.is_bound(condition.attribute):
            join.attribute_location = self.compute_relative_location(condition.attribute)
        if kind == JOIN_BY_SLOT or kind == JOIN_BY_VALUE:
            key_fields |= 2
            join.attribute = self.acquire_constant(condition.attribute)
            join.attribute_location = self.compute_relative_location(condition.attribute)
            if self.is_bound(condition.value):
                key_fields |= 4
                join.value_location = self.compute_relative_location(condition.value)
                if kind == JOIN_BY_VALUE:
                    join.value = self.acquire_constant(condition.value)
                else:
                    step.value = self.acquire_constant(condition.value)
        for field in range(3):
            self.bind_term(
                step, get_condition_term(condition, field), field, key_fields >> field & 1 == 1
            )
        self.schedule_constraints(step, constraint_base)

    def bind_term(self, step: BetaNode, term: Symbol, field: int, is_key_field: bool) -> None:
        """Bind `term` to `field` of `step`. If bound, test equality unless `is_key_field`."""
        was_bound = self.is_bound(term)
        if was_bound and not is_key_field:
            test = self.plan_builder.add_join_test(step, EQUAL)
            test.left_location = field
            self.set_right_operand(test, term)
        # The nearest occurrence is the fastest to fetch, but one in a negation is not visible
        # outside it.
        if term.kind == VARIABLE and not (was_bound and self.negation_depth):
            self.variable_locations.items[term.integer] = 4 * self.depth + field

    @never_raises
    def acquire_constant(self, term: Symbol) -> Symbol:
        """Return a new reference to `term` if it is a constant, and otherwise NULL."""
        return NULL if term.kind == VARIABLE else add_reference(term)

    @never_raises
    def compute_relative_location(self, term: Symbol) -> int:
        """Return the location of `term` from the current step, or NO_LOCATION for a constant."""
        if term.kind != VARIABLE:
            return NO_LOCATION
        location = self.variable_locations.items[term.integer]
        return 4 * (self.depth - (location >> 2)) + (location & 3)

    @never_raises
    def set_right_operand(self, test: JoinTest, term: Symbol) -> None:
        test.right = self.acquire_constant(term)
        test.right_location = self.compute_relative_location(term)

    def schedule_constraints(self, step: BetaNode, base: int) -> None:
        """Add to `step` each unscheduled constraint from `base` on whose operands are bound."""
        for index in range(self.constraints.size - 1, base - 1, -1):
            constraint = self.constraints.items[index]
            if constraint.right and not self.is_bound(constraint.right):
                continue
            if self.is_bound(constraint.left):
                self.constraints.items[index] = self.constraints.pop()
                test = self.plan_builder.add_join_test(step, constraint.relation)
                test.left = self.acquire_constant(constraint.left)
                test.left_location = self.compute_relative_location(constraint.left)
                if constraint.right:
                    self.set_right_operand(test, constraint.right)
                test.choices = self.rule_builder.copy_choices(
                    constraint.choices, constraint.choice_count
                )
                test.choice_count = constraint.choice_count

    def schedule_negations(self, base: int) -> None:
        """Append each unscheduled negation, from `base` upwards, that has no pending variable."""
        for index in range(self.negations.size - 1, base - 1, -1):
            negation = self.negations.items[index]
            if not self.has_pending_variable(negation):
                self.negations.items[index] = self.negations.pop()
                self.schedule_negation(negation)

    def schedule_negation(self, negation: Scope) -> None:
        """Append a negative node and subnetwork for `negation`; unbind its local variables."""
        negative_node = self.plan_builder.node_pool.allocate_record()
        self.append_step(negative_node, -1)
        depth = self.depth
        self.negation_depth += 1
        negative_node.subnetwork = self.plan_scope(negation)
        self.negation_depth -= 1
        condition = negation.conditions
        while condition:
            for field in range(3):
                term = get_condition_term(condition, field)
                if (
                    term.kind == VARIABLE
                    and self.variable_locations.items[term.integer] >> 2 > depth
                ):
                    self.variable_locations.items[term.integer] = NO_LOCATION
            condition = condition.next
        self.last_step = negative_node
        self.depth = depth + 1  # The output node of the negative node also has a token.
        if not self.negation_depth:
            self.condition_order.push(-1)

    @never_raises
    def is_pending_variable(self, term: Symbol) -> bool:
        if term is NULL or term.kind != VARIABLE:
            return False
        return self.variable_locations.items[term.integer] == PENDING_LOCATION

    @never_raises
    def has_pending_variable(self, scope: Scope) -> bool:
        """Return whether `scope` uses a variable that an enclosing scope has yet to bind."""
        condition = scope.conditions
        while condition:
            for field in range(3):
                if self.is_pending_variable(get_condition_term(condition, field)):
                    return True
            condition = condition.next
        constraint = scope.constraints
        while constraint:
            if self.is_pending_variable(constraint.left):
                return True
            if self.is_pending_variable(constraint.right):
                return True
            constraint = constraint.next
        negation = scope.negations
        while negation and not self.has_pending_variable(negation):
            negation = negation.next
        return negation is not NULL


@never_raises
def is_indexable(condition: Condition) -> bool:
    """Return whether the value index of its attribute can serve `condition`."""
    attribute = condition.attribute
    return (
        not condition.is_acceptable and attribute.kind != VARIABLE and attribute.kind != IDENTIFIER
    )
