"""Translates rules from the language model into kernel records."""

from typing import Any

from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    BEST,
    BETTER,
    BINARY_INDIFFERENT,
    EQUAL,
    I_SUPPORT,
    IS_STATE,
    NUMERIC_INDIFFERENT,
    O_SUPPORT,
    ONE_OF,
    STRING,
    Expression,
    Preference,
    Rule,
    Scope,
    Symbol,
)
from cogarch.kernel.base.values import PreferenceInfo
from cogarch.kernel.rules.builder import RuleBuilder, add_negation, derive_identifier_letter
from cogarch.kernel.rules.function_table import FunctionTable
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.language import model

# Source syntax of each preference kind and each relation, indexed by its code.
PREFERENCE_SIGNS = ("+", "!", "-", "~", ">", "<", "=", ">", "<", "=", "=")
RELATION_SIGNS = ("=", "<>", "<", ">", "<=", ">=", "<=>", "@", "!@", "state", "<<", "@+", "@-", "$")


class Translator:
    """Builds a Rule record from a `model.Rule`.

    During translation, a term is identified by its index in `terms`. The `variable_indexes`
    parameter of the methods maps variable names to these indexes.
    """

    def __init__(self, rule_builder: RuleBuilder, functions: FunctionTable) -> None:
        self.rule_builder = rule_builder
        self.functions = functions
        self.symbols: SymbolTable = rule_builder.symbols
        self.terms = Stack[Symbol]()  # Counted references.
        self.letters = Stack[int]()
        self.choices = Stack[Symbol]()

    def translate_rule(self, source: model.Rule) -> Rule:
        """Return a new reference to an unregistered rule built from `source`."""
        rule = self.rule_builder.create_rule()
        self.letters.size = 0
        variable_indexes: dict[str, int] = {}
        try:
            self.add_conditions(rule.scope, source.conditions, variable_indexes)
            for action in source.actions:
                self.add_action(rule, action, variable_indexes)
        except BaseException:
            self.rule_builder.release_rule(rule)
            raise
        finally:
            while self.terms.size:
                self.symbols.release_symbol(self.terms.pop())
        self.rule_builder.finalize_rule(rule, self.letters)
        if "o-support" in source.flags:
            rule.support = O_SUPPORT
        elif "i-support" in source.flags:
            rule.support = I_SUPPORT
        rule.is_template = "template" in source.flags
        rule.has_interrupt = "interrupt" in source.flags
        return rule

    def create_variable(self, name: str) -> int:
        """Create a variable with the letter of `name`, and return its index in `terms`."""
        variable = self.symbols.get_variable(self.letters.size)
        variable.reference_count += 1
        self.letters.push(derive_identifier_letter(name))
        self.terms.push(variable)
        return self.terms.size - 1

    def intern_term(self, term: model.Term, variable_indexes: dict[str, int]) -> int:
        """Return the index of `term` in `terms`, adding it unless it is a known variable."""
        if not isinstance(term, model.Variable):
            self.terms.push(self.symbols.intern_value(term))
            return self.terms.size - 1
        if term.name not in variable_indexes:
            variable_indexes[term.name] = self.create_variable(term.name)
        return variable_indexes[term.name]

    def translate_term(self, term: model.Term, variable_indexes: dict[str, int]) -> Symbol:
        """Return a borrowed reference to the symbol for `term`."""
        term_index = self.intern_term(term, variable_indexes)
        return self.terms.items[term_index]

    def unify_equality_tests(
        self, scope: Scope, test: model.Test, variable_indexes: dict[str, int]
    ) -> int:
        """Return the index of the one term that represents the field tested by `test`.

        New variables in `test` become aliases of that term. Its other equality tests become EQUAL
        constraints in `scope`.
        """
        subject_index: int = -1
        unbound_names = []
        for conjunct in test:
            if isinstance(conjunct, model.Variable) and conjunct.name not in variable_indexes:
                unbound_names.append(conjunct.name)
            elif not isinstance(conjunct, (model.Comparison, model.Disjunction, model.UnaryTest)):
                term_index = self.intern_term(conjunct, variable_indexes)
                if subject_index < 0:
                    subject_index = term_index
                elif self.terms.items[term_index] is not self.terms.items[subject_index]:
                    other_term = self.terms.items[term_index]
                    self.rule_builder.add_constraint(
                        scope, self.terms.items[subject_index], EQUAL, other_term
                    )
        if subject_index < 0:
            subject_index = self.create_variable(unbound_names[0] if unbound_names else "")
        for name in unbound_names:
            variable_indexes[name] = subject_index
        return subject_index

    def add_conditions(
        self,
        scope: Scope,
        conditions: tuple[model.Condition, ...],
        variable_indexes: dict[str, int],
    ) -> None:
        """Translate `conditions` into `scope`.

        Variables first bound in a negation are local to it.
        """
        tests: list[tuple[int, model.Test]] = []
        for pattern in conditions:
            if isinstance(pattern, model.Pattern):
                identifier = self.unify_equality_tests(scope, pattern.identifier, variable_indexes)
                attribute = self.unify_equality_tests(scope, pattern.attribute, variable_indexes)
                value = self.unify_equality_tests(scope, pattern.value, variable_indexes)
                terms = self.terms.items
                self.rule_builder.add_condition(
                    scope, terms[identifier], terms[attribute], terms[value], pattern.acceptable
                )
                if pattern.is_state:
                    self.rule_builder.add_constraint(scope, terms[identifier], IS_STATE, NULL)
                tests.append((identifier, pattern.identifier))
                tests.append((attribute, pattern.attribute))
                tests.append((value, pattern.value))
        for term_index, test in tests:
            for conjunct in test:
                self.translate_constraint(
                    scope, self.terms.items[term_index], conjunct, variable_indexes
                )
        for negation in conditions:
            if isinstance(negation, model.Negation):
                negation_scope = self.rule_builder.scope_pool.allocate_record()
                add_negation(scope, negation_scope)
                self.add_conditions(negation_scope, negation.conditions, dict(variable_indexes))

    def translate_constraint(
        self, scope: Scope, subject: Symbol, conjunct: Any, variable_indexes: dict[str, int]
    ) -> None:
        """Add `conjunct` to `scope` as a constraint on `subject`, unless it is an equality test."""
        if isinstance(conjunct, model.Comparison):
            other_term = self.translate_term(conjunct.term, variable_indexes)
            self.rule_builder.add_constraint(
                scope, subject, RELATION_SIGNS.index(conjunct.relation), other_term
            )
        elif isinstance(conjunct, model.UnaryTest):
            self.rule_builder.add_constraint(
                scope, subject, RELATION_SIGNS.index(conjunct.sign), NULL
            )
        elif isinstance(conjunct, model.Disjunction):
            self.choices.size = 0
            for choice in conjunct.choices:
                self.choices.push(self.translate_term(choice, variable_indexes))
            self.rule_builder.add_constraint(scope, subject, ONE_OF, NULL)
            self.rule_builder.set_choices(scope.constraints, self.choices.items, self.choices.size)

    def add_action(
        self, rule: Rule, source: model.Action, variable_indexes: dict[str, int]
    ) -> None:
        """Translate `source` and append it to the actions of `rule`."""
        if isinstance(source, model.Call):
            action = self.rule_builder.add_action(rule, NULL, 0)
            action.value = self.translate_expression(source, variable_indexes)
        else:
            identifier = self.translate_term(source.identifier, variable_indexes)
            action = self.rule_builder.add_action(
                rule, identifier, PREFERENCE_SIGNS.index(source.sign)
            )
            action.attribute = self.translate_expression(source.attribute, variable_indexes)
            action.value = self.translate_expression(source.value, variable_indexes)
            if source.referent is not None:
                action.kind += BETTER - BEST
                referent = action.referent = self.translate_expression(
                    source.referent, variable_indexes
                )
                if action.kind == BINARY_INDIFFERENT and referent.symbol:
                    if referent.symbol.kind < STRING:
                        action.kind = NUMERIC_INDIFFERENT
        action.line = source.place.line if source.place else 0

    def translate_expression(
        self, source: model.Expression, variable_indexes: dict[str, int]
    ) -> Expression:
        if not isinstance(source, model.Call):
            return self.rule_builder.create_term_expression(
                self.translate_term(source, variable_indexes)
            )
        call = self.rule_builder.create_call_expression(self.functions.intern_name(source.function))
        last_argument: Expression = NULL
        for argument in source.arguments:
            last_argument = append_argument(
                call, last_argument, self.translate_expression(argument, variable_indexes)
            )
        return call


def append_argument(
    call: Expression, last_argument: Expression, argument: Expression
) -> Expression:
    """Append `argument` to `call` after `last_argument` (NULL for the first), and return it."""
    if last_argument:
        last_argument.next = argument
    else:
        call.arguments = argument
    return argument


def build_preference_info(
    symbols: SymbolTable, rule_registry: RuleRegistry, preference: Preference
) -> PreferenceInfo:
    """Return `preference` as plain data.

    For an RL rule, the referent is the rule's current value.
    """
    wme = preference.wme
    rule = preference.instantiation.rule
    referent = symbols.get_value(preference.referent) if preference.referent else None
    return PreferenceInfo(
        symbols.get_value(wme.id),
        symbols.get_value(wme.attribute),
        symbols.get_value(wme.value),
        PREFERENCE_SIGNS[preference.kind],
        rule.expected_current_reward + rule.expected_future_reward if rule.is_rl_rule else referent,
        preference.instantiation.is_o_supported,
        rule_registry.names[rule.number],
    )
