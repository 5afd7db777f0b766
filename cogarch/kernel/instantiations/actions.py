"""Executes an instantiation's actions: evaluates expressions and creates preferences."""

from typing import Any, Final

from cogarch.errors import ActionError
from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.records import (
    ACCEPTABLE,
    BINARY_INDIFFERENT,
    IDENTIFIER,
    INTEGER,
    NUMERIC_INDIFFERENT,
    REJECT,
    STRING,
    VARIABLE,
    Action,
    Expression,
    Instantiation,
    Preference,
    Symbol,
)
from cogarch.kernel.instantiations.instantiations import InstantiationManager
from cogarch.kernel.instantiations.support import get_value_at
from cogarch.kernel.rules.builder import derive_identifier_letter
from cogarch.kernel.rules.function_table import FunctionTable
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory

# Indexes into PREDEFINED_FUNCTIONS.
ADD: Final = 0
SUBTRACT: Final = 1
MULTIPLY: Final = 2
DIVIDE: Final = 3
REMAINDER: Final = 4
DEEP_COPY: Final = 5
WRITE: Final = 6
CRLF: Final = 7
LINK_STM_TO_LTM: Final = 8

FAST_FACTOR_LIMIT: Final = 0x4000_0000  # The product of two smaller factors fits in 60 bits.


class ActionExecutor:
    """Executes the right-hand side of one instantiation at a time."""

    def __init__(
        self,
        instantiations: InstantiationManager,
        rule_registry: RuleRegistry,
        dispatcher: EventDispatcher,
    ) -> None:
        self.symbols: SymbolTable = instantiations.symbols
        self.memory: WorkingMemory = instantiations.memory
        self.instantiations = instantiations
        self.rule_registry = rule_registry
        self.dispatcher = dispatcher
        self.functions = FunctionTable()
        self.instantiation: Instantiation = NULL
        self.action: Action = NULL
        self.last_preference: Preference = NULL
        # Per variable: the identifier created for it, or NULL.
        self.new_identifiers = Stack[Symbol]()
        # Counted references, released after the last action.
        self.temporaries = Stack[Symbol]()
        self.originals = Stack[Symbol]()
        self.copies = Stack[Symbol]()
        self.max_live_wmes = 0
        self.max_live_preferences = 0

    @never_raises
    def set_allocation_limits(self, max_wme_count: int, wme_count: int, max_matches: int) -> None:
        """Limit the WMEs and preferences that the next elaboration cycle may allocate.

        A single cycle could exhaust memory, so `max_wme_count` also applies within it. At least
        half of it is always available, because `wme_count` includes WMEs that the cycle will
        reject.
        """
        self.max_live_wmes = self.memory.wme_pool.live_count + max(
            max_wme_count - wme_count, max_wme_count // 2
        )
        self.max_live_preferences = self.instantiations.preference_pool.live_count + 2 * (
            max_wme_count + max_matches
        )

    @never_raises
    def exceeds_allocation_limits(self) -> bool:
        if self.memory.wme_pool.live_count > self.max_live_wmes:
            return True
        return self.instantiations.preference_pool.live_count > self.max_live_preferences

    def execute_actions(self, instantiation: Instantiation) -> None:
        """Execute the actions of `instantiation` in order.

        Its new preferences are not yet asserted.
        """
        self.instantiation = instantiation
        self.last_preference = NULL
        self.new_identifiers.size = 0
        action = instantiation.rule.actions
        while action:
            self.action = action
            if is_call_free(action) and self.resolve_term(action.id).kind == IDENTIFIER:
                self.execute_make_action(action)
            else:
                self.execute_guarded_action(action)
            action = action.next
        self.action = NULL
        while self.temporaries.size:
            self.symbols.release_symbol(self.temporaries.pop())

    def execute_guarded_action(self, action: Action) -> None:
        """Execute `action`, and report any exception to the dispatcher instead of raising it."""
        if not (action.id or self.functions.is_write_enabled) and is_output_only(action.value):
            return
        try:
            if not action.id:
                self.evaluate_expression(action.value)
            elif self.resolve_term(action.id).kind == IDENTIFIER:
                self.execute_make_action(action)
            else:
                identifier = self.symbols.get_value(self.resolve_term(action.id))
                raise ActionError(f"{identifier} is a constant, so it cannot be given an attribute")
        except ActionError as error:
            self.report_action_error(str(error))
        except BaseException as exception:
            self.dispatcher.report_exception(exception)

    def report_action_error(self, message: str) -> None:
        """Report the error `message` with the rule name and source line of the current action."""
        rule_label = self.rule_registry.format_rule_label(
            self.instantiation.rule.number, self.action.line
        )
        self.dispatcher.report_error(f"{rule_label}: {message}")

    def execute_make_action(self, action: Action) -> None:
        """Evaluate `action` and append its preference to the current instantiation.

        Preferences other than acceptable and reject are ignored unless they are for an operator.
        """
        identifier = self.resolve_term(action.id)
        attribute = self.evaluate_to_symbol(action.attribute)
        kind: int = action.kind
        value: Symbol = NULL
        if action.value.symbol or action.value.function_number <= DEEP_COPY or kind != ACCEPTABLE:
            value = self.evaluate_to_symbol(action.value)
        else:
            value = self.evaluate_to_symbol_or_object(action.value, attribute)
        referent: Symbol = NULL
        if action.referent:
            referent = self.evaluate_to_symbol(action.referent)
            if kind == BINARY_INDIFFERENT and referent.kind < STRING:
                kind = NUMERIC_INDIFFERENT
        is_operator_preference = attribute is self.symbols.operator and identifier.goal is not NULL
        if is_operator_preference or kind == ACCEPTABLE or kind == REJECT:
            wme = self.memory.acquire_wme(identifier, attribute, value, is_operator_preference)
            self.last_preference = self.instantiations.add_preference(
                self.instantiation, self.last_preference, wme, kind, referent
            )
            self.last_preference.action = action

    def add_temporary(self, symbol: Symbol) -> Symbol:
        """Consume a reference to `symbol`, hold it until the last action, and return `symbol`."""
        self.temporaries.push(symbol)
        return symbol

    def resolve_term(self, term: Symbol) -> Symbol:
        """Return the value of `term`. An unbound variable gets a new identifier on first use."""
        if term.kind != VARIABLE:
            return term
        location = self.instantiation.rule.variable_locations[term.integer]
        if location >= 0:
            return get_value_at(self.instantiation, location)
        if not self.new_identifiers.size:
            self.new_identifiers.fill_items(self.instantiation.rule.variable_count, NULL)
        if not self.new_identifiers.items[term.integer]:
            self.new_identifiers.items[term.integer] = self.add_temporary(
                self.symbols.create_identifier(-location)
            )
        return self.new_identifiers.items[term.integer]

    def evaluate_to_symbol(self, expression: Expression) -> Symbol:
        """Evaluate `expression` to a symbol that stays valid until after the last action."""
        if expression.symbol:
            return self.resolve_term(expression.symbol)
        if expression.function_number == DEEP_COPY:
            return self.copy_graph(self.evaluate_to_symbol(expression.arguments))
        first_argument = expression.arguments
        if (
            expression.function_number > REMAINDER
            or not first_argument
            or not first_argument.next
            or first_argument.next.next
        ):
            return self.add_temporary(
                self.symbols.intern_value(self.evaluate_required_value(expression))
            )
        left = self.evaluate_to_symbol(first_argument)
        right = self.evaluate_to_symbol(first_argument.next)
        if has_integer_fast_path(expression.function_number, left, right):
            result = compute_integer_result(expression.function_number, left.integer, right.integer)
            return self.add_temporary(self.symbols.intern_integer(result))
        arguments = [self.symbols.get_value(left), self.symbols.get_value(right)]
        return self.add_temporary(
            self.symbols.intern_value(self.call_function(expression.function_number, arguments))
        )

    def evaluate_to_symbol_or_object(self, call: Expression, attribute: Symbol) -> Symbol:
        """Evaluate `call` to a symbol. A dict becomes a new object, named after `attribute`."""
        value = self.evaluate_expression(call)
        if type(value) is dict:
            return self.create_object(value, attribute)
        return self.add_temporary(self.symbols.intern_value(self.require_value(value, call)))

    def evaluate_required_value(self, expression: Expression) -> Any:
        """Return the Python value of `expression`, which must be a constant or an identifier."""
        return self.require_value(self.evaluate_expression(expression), expression)

    def require_value(self, value: Any, call: Expression) -> Any:
        """Return `value`, the result of `call`. Raise ActionError if it is None or a dict.

        An ActionError stands for a result that has no encoding, and is raised.
        """
        if value is None:
            raise ActionError(f"{self.functions.names[call.function_number]} returns no value")
        if type(value) is dict:
            raise ActionError(
                f"{self.functions.names[call.function_number]} returns a new object, which can"
                " only be the value of an attribute, with no preference other than +"
            )
        if type(value) is ActionError:
            name = self.functions.names[call.function_number]
            raise ActionError(f"{name} returned an invalid {value}")
        return value

    def create_object(self, data: dict[Any, Any], attribute: Symbol) -> Symbol:
        """Create `data` as preferences of the current instantiation, and return its identifier.

        `data` is normalized: each value is a constant, an identifier, a dict or a list of these.
        The identifier is named after `attribute`.
        """
        # No action creates these WMEs, so a chunk could not reproduce them.
        self.instantiation.blocks_chunking = True
        queue = [data]  # The identifier of each dict is at the same index of `copies`.
        self.copies.size = 0
        self.copies.push(self.create_temporary_identifier(attribute))
        index: int = 0
        while index < len(queue) and not self.exceeds_allocation_limits():
            for name, values in queue[index].items():
                name_symbol = self.add_temporary(self.symbols.intern_value(name))
                for value in values if type(values) is list else [values]:
                    value_symbol: Symbol = NULL
                    if type(value) is dict:
                        queue.append(value)
                        value_symbol = self.create_temporary_identifier(name_symbol)
                        self.copies.push(value_symbol)
                    else:
                        value_symbol = self.add_temporary(self.symbols.intern_value(value))
                    self.add_element(self.copies.items[index], name_symbol, value_symbol)
            index += 1
        return self.copies.items[0]

    def create_temporary_identifier(self, attribute: Symbol) -> Symbol:
        """Create an identifier named after `attribute`, and hold it until the last action."""
        letter: int = derive_identifier_letter(self.symbols.get_value(attribute))
        return self.add_temporary(self.symbols.create_identifier(letter))

    def add_element(self, identifier: Symbol, attribute: Symbol, value: Symbol) -> None:
        """Append an acceptable preference without an action to the current instantiation."""
        wme = self.memory.acquire_wme(identifier, attribute, value, False)
        self.last_preference = self.instantiations.add_preference(
            self.instantiation, self.last_preference, wme, ACCEPTABLE, NULL
        )

    def evaluate_expression(self, expression: Expression) -> Any:
        """Return the Python value of `expression`, or None if its function returns no value."""
        if expression.symbol or expression.function_number == DEEP_COPY:
            return self.symbols.get_value(self.evaluate_to_symbol(expression))
        arguments = []
        argument = expression.arguments
        while argument:
            arguments.append(self.evaluate_required_value(argument))
            argument = argument.next
        return self.call_function(expression.function_number, arguments)

    def call_function(self, function_number: int, arguments: list[Any]) -> Any:
        """Call the function `function_number` with `arguments`.

        If it is undefined, call `undefined_call_handler`, or raise ActionError if there is none.
        """
        implementation = self.functions.implementations[function_number]
        if implementation is None:
            name = self.functions.names[function_number]
            if self.functions.undefined_call_handler is None:
                raise ActionError(f"there is no function {name}")
            return self.functions.undefined_call_handler(name)
        try:
            return implementation(*arguments)
        except (ArithmeticError, ValueError) as error:
            name = self.functions.names[function_number]
            if name not in self.functions.built_in_names:
                raise  # Exceptions from user-defined functions propagate unchanged.
            cause = "division by zero" if isinstance(error, ZeroDivisionError) else error
            raise ActionError(f"{name} failed: {cause}") from None

    def copy_graph(self, root: Symbol) -> Symbol:
        """Copy the graph reachable from `root` as preferences of the current instantiation.

        Return the copy of `root`.
        """
        # No condition tests the copied WMEs, so a chunk would be overgeneral.
        self.instantiation.blocks_chunking = True
        self.originals.size = self.copies.size = 0
        base_mark = self.symbols.reserve_marks(self.symbols.pool.live_count)
        root_copy = self.get_or_create_copy(root, base_mark)
        index: int = 0
        while index < self.originals.size and not self.exceeds_allocation_limits():
            slot = self.originals.items[index].slots
            while slot:
                wme = slot.wmes
                while wme:
                    if wme.is_present and not slot.is_acceptable:
                        attribute = self.get_or_create_copy(wme.attribute, base_mark)
                        value = self.get_or_create_copy(wme.value, base_mark)
                        self.add_element(self.copies.items[index], attribute, value)
                    wme = wme.next
                slot = slot.next
            index += 1
        return root_copy

    def get_or_create_copy(self, symbol: Symbol, base_mark: int) -> Symbol:
        """Return the copy of `symbol`, creating it on first use. A constant is its own copy.

        The mark of a copied identifier is `base_mark` plus its index in `originals`.
        """
        if symbol.kind != IDENTIFIER:
            return symbol
        if symbol.mark < base_mark:
            symbol.mark = base_mark + self.originals.size
            self.originals.push(symbol)
            self.copies.push(self.add_temporary(self.symbols.create_identifier(symbol.letter)))
        return self.copies.items[symbol.mark - base_mark]


@never_raises
def is_call_free(action: Action) -> bool:
    """Return whether `action` creates a preference without calling a function."""
    if action.id is NULL or action.attribute.symbol is NULL or action.value.symbol is NULL:
        return False
    return action.referent is NULL or action.referent.symbol is not NULL


@never_raises
def is_output_only(call: Expression) -> bool:
    """Return whether `call` is a `write` whose arguments are only terms and `crlf` calls."""
    argument = call.arguments
    while argument and (argument.symbol or argument.function_number == CRLF):
        argument = argument.next
    return call.function_number == WRITE and argument is NULL


@never_raises
def has_integer_fast_path(function_number: int, left: Symbol, right: Symbol) -> bool:
    """Return whether C arithmetic computes `function_number` of `left` and `right` exactly."""
    if left.kind != INTEGER or right.kind != INTEGER:
        return False
    if function_number == MULTIPLY:
        return max(left.integer, -left.integer, right.integer, -right.integer) < FAST_FACTOR_LIMIT
    return function_number <= SUBTRACT or (left.integer >= 0 and right.integer > 0)


@never_raises
def compute_integer_result(function_number: int, left: int, right: int) -> int:
    """Apply the arithmetic function `function_number` to `left` and `right`."""
    if function_number == ADD:
        return left + right
    if function_number == SUBTRACT:
        return left - right
    if function_number == MULTIPLY:
        return left * right
    return left // right if function_number == DIVIDE else left % right


@never_raises
def has_general_call(expression: Expression) -> bool:
    """Return whether `expression`, which may be NULL, calls anything but + - * div and mod."""
    if not expression or expression.symbol:
        return False
    argument = expression.arguments
    while argument:
        if not argument.symbol and has_general_call(argument):
            return True
        argument = argument.next
    return expression.function_number > REMAINDER


@never_raises
def is_arithmetic_only(action: Action) -> bool:
    """Return whether the preference of `action` needs no function but + - * div and mod."""
    return not (
        (not action.attribute.symbol and has_general_call(action.attribute))
        or (not action.value.symbol and has_general_call(action.value))
        or (action.referent is not NULL and has_general_call(action.referent))
    )
