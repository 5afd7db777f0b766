"""Converts rule records to and from the rows of a snapshot.

A rule that has a source is translated from it again. Any other rule is stored as a body, which
preserves the order of its conditions, and thereby the order in which its instantiations fire:

    term        a symbol's index, or the bitwise complement of a variable's number
    expression  a term, or (index of a function name, [expression, ...])
    scope       ([condition, ...], [constraint, ...], [negated scope, ...])
    condition   (identifier, attribute, value, is acceptable, literalization cause)
    constraint  (left term, relation, right term or None, [choice, ...])
    action      (identifier, kind, attribute, value, referent, line); None for an absent item
"""

from typing import Any, Final

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import HASH_MASK, Stack
from cogarch.kernel.base.records import (
    BETTER,
    IDENTIFIER,
    IS_STATE,
    LITERAL,
    NUMERIC_INDIFFERENT,
    O_SUPPORT,
    STRING,
    VARIABLE,
    Expression,
    Rule,
    Scope,
    Symbol,
)
from cogarch.kernel.base.snapshot_tables import (
    SnapshotTables,
    require_consistent,
    require_count,
    require_float,
    require_index,
    require_integer,
)
from cogarch.kernel.base.snapshot_types import RuleRow
from cogarch.kernel.instantiations.actions import DEEP_COPY
from cogarch.kernel.rules.builder import DEFAULT_LETTER, RuleBuilder, add_negation
from cogarch.kernel.rules.function_table import FunctionTable
from cogarch.kernel.rules.rule_registry import RuleRegistry, has_rl_form
from cogarch.kernel.rules.translation import Translator, append_argument
from cogarch.language.limits import MAX_NESTING

# The status of a variable while a body is read.
VARIABLE_UNUSED: Final = 0
VARIABLE_IN_SCOPE: Final = 1
VARIABLE_OUT_OF_SCOPE: Final = 2  # Local to a negation that has ended.


class RuleRowWriter:
    """Builds rule rows, and registers their symbols in `tables`."""

    def __init__(
        self, tables: SnapshotTables, rule_registry: RuleRegistry, functions: FunctionTable
    ) -> None:
        self.tables = tables
        self.rule_registry = rule_registry
        self.functions = functions
        self.function_indexes: dict[str, int] = {}

    def build_row(self, rule: Rule) -> Any:
        """Return the RuleRow for `rule`."""
        has_entry = is_registered(self.rule_registry, rule)
        source = self.rule_registry.sources.get(rule.number) if has_entry else None
        lineage = []
        for index in range(rule.lineage_size):
            lineage.append(rule.lineage[index])
        fields = (
            rule.number,
            self.rule_registry.kinds[rule.number] if has_entry else "",
            source,
            self.encode_body(rule) if source is None else None,
            rule.firing_count,
            rule.has_interrupt,
            (rule.expected_current_reward, rule.expected_future_reward, rule.update_count)
            if rule.is_rl_rule
            else None,
            rule.last_fired_cycle,
            rule.has_support_warning,
            rule.is_retrieval,
            rule.duplicate_count_decision,
            rule.duplicate_count,
            rule.source_rule_number,
            rule.generation,
            tuple(lineage),
            rule.function_usage_index,
        )
        return tuple.__new__(RuleRow, fields)

    def encode_body(self, rule: Rule) -> Any:
        letters = []
        for index in range(rule.variable_count):
            location: int = rule.variable_locations[index]
            letters.append(chr(-location if location < 0 else DEFAULT_LETTER))
        actions = []
        action = rule.actions
        while action:
            actions.append(
                (
                    self.encode_term(action.id),
                    action.kind,
                    self.encode_expression(action.attribute),
                    self.encode_expression(action.value),
                    self.encode_expression(action.referent),
                    action.line,
                )
            )
            action = action.next
        scope = self.encode_scope(rule.scope)
        return "".join(letters), scope, actions, rule.support, rule.is_template

    def encode_term(self, term: Symbol) -> Any:
        if not term:
            return None
        return ~term.integer if term.kind == VARIABLE else self.tables.register_symbol(term)

    def encode_expression(self, expression: Expression) -> Any:
        if not expression:
            return None
        if expression.symbol:
            return self.encode_term(expression.symbol)
        arguments = []
        argument = expression.arguments
        while argument:
            arguments.append(self.encode_expression(argument))
            argument = argument.next
        name = self.functions.names[expression.function_number]
        return self.function_indexes.setdefault(name, len(self.function_indexes)), arguments

    def encode_scope(self, scope: Scope) -> Any:
        """Encode `scope`. Its constraints and negations are reversed, because reading prepends."""
        conditions = []
        condition = scope.conditions
        while condition:
            conditions.append(
                (
                    self.encode_term(condition.id),
                    self.encode_term(condition.attribute),
                    self.encode_term(condition.value),
                    condition.is_acceptable,
                    condition.literalization_cause,
                )
            )
            condition = condition.next
        constraints = []
        constraint = scope.constraints
        while constraint:
            choices = []
            for index in range(constraint.choice_count):
                choices.append(self.encode_term(constraint.choices[index]))
            left = self.encode_term(constraint.left)
            right = self.encode_term(constraint.right)
            constraints.append((left, constraint.relation, right, choices))
            constraint = constraint.next
        negations = []
        negation = scope.negations
        while negation:
            negations.append(self.encode_scope(negation))
            negation = negation.next
        return conditions, constraints[::-1], negations[::-1]


class RuleRowReader:
    """Validates rule rows and builds their records. `function_names` is the snapshot's list."""

    def __init__(
        self,
        tables: SnapshotTables,
        rule_registry: RuleRegistry,
        translator: Translator,
        function_names: list[str],
    ) -> None:
        self.tables = tables
        self.rule_registry = rule_registry
        self.rule_builder: RuleBuilder = rule_registry.rule_builder
        self.translator = translator
        self.function_names = function_names
        self.letters = Stack[int]()
        self.variable_statuses = Stack[int]()
        self.variables_in_scope = Stack[int]()
        self.choices = Stack[Symbol]()

    def require_rule_number(self, value: Any) -> int:
        """Return `value`. Raise ValueError unless the registry has a name for that rule number."""
        return require_index(value, self.rule_registry.rules_by_number.size)

    def restore_rule(self, row: RuleRow) -> Rule:
        """Return a new reference to the rule for `row`, and register it if `row` has a kind."""
        rule = (
            self.decode_body(row.body)
            if row.source is None
            else self.translator.translate_rule(row.source)
        )
        rule.number = self.require_rule_number(row.number)
        if row.kind:
            self.register_restored_rule(rule, row)
        if row.rl_value is not None:
            require_consistent(has_rl_form(rule), "only an RL rule may have a value")
            immediate_value, future_value, update_count = row.rl_value
            rule.is_rl_rule = True
            rule.expected_current_reward = require_float(immediate_value)
            rule.expected_future_reward = require_float(future_value)
            rule.update_count = require_count(update_count)
        rule.firing_count = require_count(row.firing_count)
        rule.last_fired_cycle = require_count(row.last_fired_cycle)
        rule.has_interrupt = bool(row.has_interrupt)
        rule.has_support_warning = bool(row.has_support_warning)
        rule.is_retrieval = bool(row.is_retrieval)
        rule.duplicate_count_decision = require_index(row.duplicate_count_decision, HASH_MASK)
        rule.duplicate_count = require_index(row.duplicate_count, HASH_MASK)
        rule.source_rule_number = self.require_rule_number(row.source_rule_number)
        rule.generation = require_index(row.generation, HASH_MASK)
        rule.function_usage_index = require_index(row.function_usage_index, HASH_MASK)
        self.restore_lineage(rule, row.lineage)
        return rule

    def register_restored_rule(self, rule: Rule, row: RuleRow) -> None:
        """Register `rule` under its saved number, with the kind and source in `row`."""
        registry = self.rule_registry
        name = registry.names[rule.number]
        require_consistent(
            rule.number > 0
            and name not in registry.numbers
            and row.kind in ("user", "default", "chunk", "template")
            and (row.source is None or row.source.name == name),
            "each rule must have a kind, and its own name and number",
        )
        require_consistent(has_tests(rule.scope), "a rule must have a condition")
        registry.find_duplicate(rule)
        registry.register_numbered_rule(rule, row.kind)
        if row.source is not None:
            registry.sources[rule.number] = row.source

    def restore_lineage(self, rule: Rule, lineage: Any) -> None:
        """Store `lineage`, flattened pairs of a rule number and a decision, in `rule`."""
        require_consistent(len(lineage) % 2 == 0, "a lineage must consist of pairs")
        if lineage:
            rule.lineage_size = len(lineage)
            rule.lineage = self.rule_builder.integer_arrays.allocate_array(rule.lineage_size)
            for index in range(0, rule.lineage_size, 2):
                rule.lineage[index] = self.require_rule_number(lineage[index])
                rule.lineage[index + 1] = require_integer(
                    lineage[index + 1], -HASH_MASK - 1, HASH_MASK + 1
                )

    def decode_body(self, body: Any) -> Rule:
        """Return a new reference to an unregistered rule built from `body`."""
        letters, scope, actions, support, is_template = body
        self.letters.size = self.variables_in_scope.size = 0
        for letter in letters:
            self.letters.push(require_letter(letter))
        self.variable_statuses.fill_items(self.letters.size, VARIABLE_UNUSED)
        rule = self.rule_builder.create_rule()
        self.decode_scope(rule.scope, scope, 0)
        for action in actions:
            self.decode_action(rule, action)
        self.rule_builder.finalize_rule(rule, self.letters)
        rule.support = require_index(support, O_SUPPORT + 1)
        rule.is_template = bool(is_template)
        return rule

    def decode_term(self, term: Any) -> Symbol:
        """Return a borrowed reference to the variable or constant for `term`."""
        index = require_integer(term, -self.letters.size, self.tables.symbols.size)
        if index >= 0:
            return self.tables.symbols.items[index]
        return self.rule_builder.symbols.get_variable(~index)

    def decode_tested_term(self, term: Any) -> Symbol:
        """Decode `term` for a condition or constraint, and bring a new variable into scope."""
        symbol = self.decode_term(term)
        if symbol.kind == VARIABLE:
            status = self.variable_statuses.items[symbol.integer]
            require_consistent(
                status != VARIABLE_OUT_OF_SCOPE, "two negations must not share a local variable"
            )
            if status == VARIABLE_UNUSED:
                self.variable_statuses.items[symbol.integer] = VARIABLE_IN_SCOPE
                self.variables_in_scope.push(symbol.integer)
        return symbol

    def decode_scope(self, scope: Scope, data: Any, depth: int) -> None:
        """Fill `scope`, at negation nesting level `depth`, from `data`."""
        require_consistent(depth <= 2 * MAX_NESTING, "negations are nested too deeply")
        conditions, constraints, negations = data
        outer_variable_count = self.variables_in_scope.size
        for identifier, attribute, value, is_acceptable, cause in conditions:
            condition = self.rule_builder.add_condition(
                scope,
                self.decode_tested_term(identifier),
                self.decode_tested_term(attribute),
                self.decode_tested_term(value),
                bool(is_acceptable),
            )
            require_consistent(condition.id.kind >= IDENTIFIER, "a constant has no attributes")
            condition.literalization_cause = require_index(
                cause, 8 * self.rule_registry.rules_by_number.size
            )
        for constraint in constraints:
            self.decode_constraint(scope, constraint)
        for negation_data in negations:
            negation = self.rule_builder.scope_pool.allocate_record()
            add_negation(scope, negation)
            self.decode_scope(negation, negation_data, depth + 1)
            require_consistent(has_tests(negation), "a negation must have a condition")
        while self.variables_in_scope.size > outer_variable_count:
            self.variable_statuses.items[self.variables_in_scope.pop()] = VARIABLE_OUT_OF_SCOPE

    def decode_constraint(self, scope: Scope, data: Any) -> None:
        """Prepend the constraint `data` to `scope`."""
        left, relation_code, right, choices = data
        relation = require_index(relation_code, LITERAL + 1)
        right_term: Symbol = NULL
        if relation < IS_STATE:
            right_term = self.decode_tested_term(right)
        self.rule_builder.add_constraint(scope, self.decode_tested_term(left), relation, right_term)
        self.choices.size = 0
        for choice in choices:
            self.choices.push(self.tables.get_symbol(choice))
        self.rule_builder.set_choices(scope.constraints, self.choices.items, self.choices.size)

    def decode_action(self, rule: Rule, data: Any) -> None:
        """Append the action `data` to `rule`."""
        identifier, kind, attribute, value, referent, line = data
        action = self.rule_builder.add_action(
            rule,
            NULL if identifier is None else self.decode_term(identifier),
            require_index(kind, NUMERIC_INDIFFERENT + 1),
        )
        action.line = require_index(line, HASH_MASK)
        action.value = self.decode_expression(value, 0)
        if not action.id:
            require_consistent(action.value.symbol is NULL, "an action must have an effect")
            return
        require_consistent(action.id.kind == VARIABLE, "an action must modify a variable")
        action.attribute = self.decode_expression(attribute, 0)
        if action.kind >= BETTER:
            action.referent = self.decode_expression(referent, 0)
        if action.kind == NUMERIC_INDIFFERENT:
            number = action.referent.symbol
            require_consistent(
                number is not NULL and number.kind < STRING, "a numeric preference needs a number"
            )

    def decode_expression(self, data: Any, depth: int) -> Expression:
        """Return the expression for `data`, at call nesting level `depth`."""
        if type(data) is int:
            return self.rule_builder.create_term_expression(self.decode_term(data))
        require_consistent(depth <= MAX_NESTING, "function calls are nested too deeply")
        function_index, arguments = data
        name = self.function_names[require_index(function_index, len(self.function_names))]
        call = self.rule_builder.create_call_expression(self.translator.functions.intern_name(name))
        last_argument: Expression = NULL
        for argument in arguments:
            last_argument = append_argument(
                call, last_argument, self.decode_expression(argument, depth + 1)
            )
        require_consistent(
            call.function_number != DEEP_COPY or last_argument is not NULL,
            "deep-copy must have an argument",
        )
        return call


@never_raises
def is_registered(rule_registry: RuleRegistry, rule: Rule) -> bool:
    return rule_registry.rules_by_number.items[rule.number] is rule


@never_raises
def has_tests(scope: Scope) -> bool:
    return scope.conditions is not NULL or scope.negations is not NULL


def require_letter(letter: Any) -> int:
    """Return the character code of `letter`. Raise ValueError unless it is one of A to Z."""
    return require_integer(ord(letter), ord("A"), ord("Z") + 1)
