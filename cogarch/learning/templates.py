"""Generates an RL rule for each match of a template on a new set of constants."""

from typing import Any, Final

from cogarch.kernel.base.allocators import NULL, Int32, Pool, Record, never_raises
from cogarch.kernel.base.containers import HashTable, Stack, combine_hashes
from cogarch.kernel.base.events import Learned
from cogarch.kernel.base.records import (
    IDENTIFIER,
    NUMERIC_INDIFFERENT,
    VARIABLE,
    Condition,
    Expression,
    Instantiation,
    Rule,
    Scope,
    Symbol,
    get_condition_term,
)
from cogarch.kernel.base.snapshot_tables import SnapshotTables, require_consistent
from cogarch.kernel.decision.negations import are_relations_equal
from cogarch.kernel.instantiations.support import get_bound_value, get_value_at
from cogarch.kernel.rete.network import Network
from cogarch.kernel.rules.builder import DEFAULT_LETTER, RuleBuilder, substitute_term
from cogarch.kernel.rules.rule_registry import RuleRegistry

REUSED: Final = -1
MIN_SAMPLE_SIZE: Final = 1000  # A template with fewer rules is not checked for reuse.


class TemplateInstance(Record):
    """Maps a template and its matched constants to the generated rule.

    Owned by TemplateExpander.
    """

    next_in_bucket: TemplateInstance
    hash: Int32  # Combines the template's hash and the constants.
    template_number: Int32
    rule_number: Int32
    only_decision: int  # The one decision in which the rule was matched, or REUSED.


class TemplateExpander:
    """Generates RL rules from template instantiations, without duplicates."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.rule_registry: RuleRegistry = network.rule_registry
        self.rule_builder: RuleBuilder = network.rule_registry.rule_builder
        self.terms = Stack[Symbol]()
        self.letters = Stack[int]()
        self.conditions = Stack[Condition]()
        self.pool = Pool(TemplateInstance)
        self.instances = HashTable[TemplateInstance]()
        # The generated rule that owns the parts that the template's other rules share.
        self.parts_owner_by_template: dict[int, int] = {}
        self.rule_count = 0
        self.rule_registry.renumbering_callbacks.append(self.renumber_instances)

    def renumber_instances(self, new_numbers: list[int]) -> None:
        """Apply `new_numbers` to all entries, and free those that have a number that maps to 0."""
        self.parts_owner_by_template = {
            new_numbers[template_number]: new_numbers[owner_number]
            for template_number, owner_number in self.parts_owner_by_template.items()
            if new_numbers[template_number]
        }
        for bucket in range(self.instances.capacity):
            instance = self.instances.buckets[bucket]
            while instance:
                next_instance = instance.next_in_bucket
                instance.template_number = new_numbers[instance.template_number]
                instance.rule_number = new_numbers[instance.rule_number]
                if not (instance.template_number and instance.rule_number):
                    self.instances.remove_item(instance)
                    self.pool.free_record(instance)
                instance = next_instance

    def expand_template(self, instantiation: Instantiation) -> None:
        """Generate an RL rule for the template `instantiation`, unless an equivalent exists."""
        if not instantiation.preferences or instantiation.preferences.kind != NUMERIC_INDIFFERENT:
            return
        hash_code = hash_constants(instantiation)
        instance = self.instances.get_bucket_head(hash_code)
        while instance:
            if instance.hash == hash_code and instance.template_number == instantiation.rule.number:
                generated_rule = self.rule_registry.rules_by_number.items[instance.rule_number]
                if has_equivalent_match(generated_rule, instantiation):
                    if instance.only_decision != instantiation.decision:
                        instance.only_decision = REUSED
                    return
            instance = instance.next_in_bucket
        previous_rule_count = self.rule_count
        rule_number = self.generate_rule(instantiation)
        rule = self.rule_registry.rules_by_number.items[rule_number]
        if rule:  # Otherwise it exceeded `soar max-matches`.
            is_new = self.rule_count > previous_rule_count
            self.record_instance(
                instantiation.rule, rule, instantiation.decision if is_new else REUSED
            )
            # Checking only at powers of two keeps the amortized cost constant.
            if is_new and self.rule_count & (self.rule_count - 1) == 0:
                self.check_reuse(instantiation.rule)

    def check_reuse(self, template: Rule) -> None:
        """Warn if over 95% of the rules of `template` have been matched in only one decision."""
        instance_count: int = 0
        single_use_count: int = 0
        for bucket in range(self.instances.capacity):
            instance = self.instances.buckets[bucket]
            while instance:
                if instance.template_number == template.number:
                    instance_count += 1
                    single_use_count += 0 if instance.only_decision == REUSED else 1
                instance = instance.next_in_bucket
        if instance_count >= MIN_SAMPLE_SIZE and 20 * single_use_count > 19 * instance_count:
            self.network.dispatcher.report_warning(
                f"{self.rule_registry.format_rule_label(template.number, 0)} is a template whose"
                " RL rules are almost never used twice, so they learn nothing. It probably tests"
                " a float or a counter: discretize that value with (floor ...), or test"
                " ^observation-tile in a Gymnasium world."
            )

    def record_instance(self, template: Rule, rule: Rule, only_decision: int) -> None:
        """Map `template` and its constants to `rule`, which was matched in `only_decision`."""
        if rule.condition_count != template.condition_count:  # No match can be equivalent.
            return
        hash_code = self.hash_rule_constants(template, rule)
        instance = self.instances.get_bucket_head(hash_code)
        while instance and not (instance.hash == hash_code and instance.rule_number == rule.number):
            instance = instance.next_in_bucket
        if not instance:
            instance = self.pool.allocate_record()
            instance.hash = hash_code
            self.instances.insert_item(instance)
        instance.template_number = template.number
        instance.rule_number = rule.number
        instance.only_decision = only_decision

    def hash_rule_constants(self, template: Rule, rule: Rule) -> int:
        """Return `hash_constants` for the matches of `template` that generate `rule`."""
        self.conditions.size = 0
        condition = rule.scope.conditions
        while condition:
            self.conditions.push(condition)
            condition = condition.next
        hash_code: int = template.hash
        for index in range(template.variable_count):
            location = template.variable_locations[index]
            constant_hash: int = 0
            if location >= 0:
                term = get_condition_term(self.conditions.items[location >> 2], location & 3)
                constant_hash = term.serial_hash if term.kind < IDENTIFIER else 0
            hash_code = combine_hashes(hash_code, constant_hash)
        return hash_code

    def export_instances(self, tables: SnapshotTables) -> list[tuple[int, int]]:
        """Return the indexes in `tables` of each template and generated rule that both exist."""
        rows = []
        for bucket in range(self.instances.capacity):
            instance = self.instances.buckets[bucket]
            while instance:
                template = self.rule_registry.rules_by_number.items[instance.template_number]
                rule = self.rule_registry.rules_by_number.items[instance.rule_number]
                if template and rule:
                    rows.append((tables.register_rule(template), tables.register_rule(rule)))
                instance = instance.next_in_bucket
        rows.sort()
        return rows

    def restore_instances(self, tables: SnapshotTables, rows: Any) -> None:
        """Validate and load `rows`, from `export_instances`. Their indexes refer to `tables`."""
        for template_index, rule_index in rows:
            rule = tables.get_rule(rule_index)
            require_consistent(
                self.rule_registry.rules_by_number.items[rule.number] is rule
                and rule.is_rl_rule
                and rule.actions.value.symbol is not NULL,
                "a template must generate an RL rule",
            )
            self.record_instance(tables.get_rule(template_index), rule, REUSED)

    def generate_rule(self, instantiation: Instantiation) -> int:
        """Add the RL rule for `instantiation`. Return its number, or that of a duplicate."""
        rule = self.specialize_template(instantiation)
        duplicate = self.rule_registry.find_duplicate(rule)
        if not duplicate:
            name = self.generate_rule_name(instantiation.rule)
            self.rule_registry.register_rule(rule, name, "user")
            self.share_parts(rule, instantiation.rule.number)
            self.network.add_rule(rule)
            self.network.propagate_tokens()
            if self.network.dispatcher.has_listeners(Learned):
                self.network.dispatcher.deferred_events.append(Learned(name))
        rule_number: int = duplicate.number if duplicate else rule.number
        self.rule_builder.release_rule(rule)
        return rule_number

    def share_parts(self, rule: Rule, template_number: int) -> None:
        """Make `rule` share storage with the first rule of `template_number`, if possible."""
        owner_number: int = self.parts_owner_by_template.get(template_number, 0)
        parts_owner = self.rule_registry.rules_by_number.items[owner_number]
        if not parts_owner:
            self.parts_owner_by_template[template_number] = rule.number
        elif can_share_parts(rule, parts_owner):
            self.rule_builder.share_parts(rule, parts_owner)

    def generate_rule_name(self, template: Rule) -> str:
        """Return an unused name of the form rl*NAME*COUNT for a rule generated from `template`."""
        while True:
            self.rule_count += 1
            name = f"rl*{self.rule_registry.names[template.number]}*{self.rule_count}"
            if name not in self.rule_registry.numbers:
                return name

    def specialize_template(self, instantiation: Instantiation) -> Rule:
        """Return a copy of the template with the constants of `instantiation` substituted."""
        template = instantiation.rule
        self.terms.size = self.letters.size = 0
        base_mark = self.rule_builder.symbols.reserve_marks(template.variable_count)
        for index in range(template.variable_count):
            variable = self.rule_builder.symbols.get_variable(index)
            value = get_bound_value(instantiation, variable)
            # Variables bound to the same identifier are merged.
            if value and value.kind == IDENTIFIER:
                value.mark = value.mark if value.mark >= base_mark else base_mark + index
                value = self.rule_builder.symbols.get_variable(value.mark - base_mark)
            self.terms.push(value if value else variable)
            self.letters.push(DEFAULT_LETTER)
        rule = self.rule_builder.create_rule()
        self.rule_builder.copy_scope_into(rule.scope, template.scope, self.terms.items)
        self.remove_constant_constraints(rule.scope)
        preference = instantiation.preferences
        source_action = preference.action
        action = self.rule_builder.add_action(
            rule, substitute_term(source_action.id, self.terms.items), NUMERIC_INDIFFERENT
        )
        action.attribute = self.rule_builder.create_term_expression(preference.wme.attribute)
        action.value = self.specialize_operand(source_action.value, preference.wme.value)
        action.referent = self.rule_builder.create_term_expression(preference.referent)
        self.rule_builder.finalize_rule(rule, self.letters)
        return rule

    def specialize_operand(self, expression: Expression, value: Symbol) -> Expression:
        """Return the substituted term of `expression`, or the constant `value` if it is a call."""
        return self.rule_builder.create_term_expression(
            substitute_term(expression.symbol, self.terms.items) if expression.symbol else value
        )

    def remove_constant_constraints(self, scope: Scope) -> None:
        """Remove the constraints of `scope` that have no variable.

        The match shows that they hold.
        """
        constraint = scope.constraints
        scope.constraints = NULL
        while constraint:
            next_constraint = constraint.next
            right = constraint.right
            if constraint.left.kind == VARIABLE or (right and right.kind == VARIABLE):
                constraint.next = scope.constraints
                scope.constraints = constraint
            else:
                self.rule_builder.free_constraint(constraint)
            constraint = next_constraint


@never_raises
def get_bound_constant(instantiation: Instantiation, location: int) -> Symbol:
    """Return the constant at `location` in `instantiation`, or NULL if it is not a constant."""
    value = get_value_at(instantiation, location)
    return NULL if value and value.kind == IDENTIFIER else value


@never_raises
def hash_constants(instantiation: Instantiation) -> int:
    """Hash the rule of `instantiation` and the constants that it binds."""
    hash_code: int = instantiation.rule.hash
    for index in range(instantiation.rule.variable_count):
        value = get_bound_constant(instantiation, instantiation.rule.variable_locations[index])
        hash_code = combine_hashes(hash_code, value.serial_hash if value else 0)
    return hash_code


@never_raises
def has_equivalent_match(rule: Rule, template_instantiation: Instantiation) -> bool:
    """Return whether `rule` (or NULL) has a match equivalent to `template_instantiation`."""
    token = rule.node.tokens if rule else NULL
    while token:
        instantiation = token.instantiations
        while instantiation:
            if instantiation.rule is rule and is_equivalent_match(
                instantiation, template_instantiation
            ):
                return True
            instantiation = instantiation.next_of_token
        token = token.next_at_node
    return False


@never_raises
def is_equivalent_match(
    instantiation: Instantiation, template_instantiation: Instantiation
) -> bool:
    """Return whether `instantiation` and `template_instantiation` have equivalent bindings.

    They must bind the same state, operator and constants.
    """
    proposal = template_instantiation.preferences.wme
    action = instantiation.rule.actions
    if (
        get_bound_value(instantiation, action.id) is not proposal.id
        or instantiation.wme_count != template_instantiation.wme_count
    ):
        return False
    if get_bound_value(instantiation, action.value.symbol) is not proposal.value:
        return False
    for index in range(template_instantiation.rule.variable_count):
        location = template_instantiation.rule.variable_locations[index]
        constant = get_bound_constant(instantiation, location)
        if constant is not get_bound_constant(template_instantiation, location):
            return False
    return True


@never_raises
def can_share_parts(rule: Rule, parts_owner: Rule) -> bool:
    """Return whether `rule` has the same action, locations and constraints as `parts_owner`.

    Both come from one template, so only their terms can differ.
    """
    action = rule.actions
    owner_action = parts_owner.actions
    if (
        action.id is not owner_action.id
        or action.attribute.symbol is not owner_action.attribute.symbol
    ):
        return False
    if action.value.symbol is not owner_action.value.symbol:
        return False
    if action.referent.symbol is not owner_action.referent.symbol:
        return False
    for index in range(rule.variable_count):
        if rule.variable_locations[index] != parts_owner.variable_locations[index]:
            return False
    constraint = rule.scope.constraints
    owner_constraint = parts_owner.scope.constraints
    while constraint and owner_constraint and are_relations_equal(constraint, owner_constraint):
        if (
            constraint.left is not owner_constraint.left
            or constraint.right is not owner_constraint.right
        ):
            return False
        constraint = constraint.next
        owner_constraint = owner_constraint.next
    return constraint is owner_constraint
