"""Adds and removes WMEs on behalf of code outside the kernel."""

from cogarch.errors import CommandError
from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.records import (
    Symbol,
)
from cogarch.kernel.base.values import Element, Identifier, Value
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.io.wme_queries import WmeQueries
from cogarch.kernel.rules.builder import derive_identifier_letter
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory


class WmeEditor:
    """Edits working memory. Edits take effect at the next commit."""

    def __init__(self, wme_queries: WmeQueries) -> None:
        self.wme_queries = wme_queries
        self.goal_stack: GoalStack = wme_queries.goal_stack
        self.memory: WorkingMemory = wme_queries.memory
        self.symbols: SymbolTable = wme_queries.symbols

    def resolve_edit_target(self, identifier: Identifier, attribute: Value) -> Symbol:
        """Return the symbol for `identifier`.

        Raise CommandError if `attribute` is a state's ^operator.
        """
        id_symbol = self.symbols.resolve_identifier(identifier)
        if id_symbol.goal is not NULL and attribute == "operator":
            raise CommandError(
                f"Only a decision can add ^operator to the state {identifier}."
                " Propose the operator in a rule."
            )
        return id_symbol

    def add_wme(self, identifier: Identifier, attribute: Value, value: Value) -> None:
        """Add the WME (`identifier` ^`attribute` `value`) with architectural support."""
        id_symbol = self.resolve_edit_target(identifier, attribute)
        attribute_symbol = self.symbols.intern_value(attribute)
        try:
            value_symbol = self.symbols.intern_value(value)
            self.memory.add_architectural_wme(id_symbol, attribute_symbol, value_symbol)
            self.symbols.release_symbol(value_symbol)
        finally:
            self.symbols.release_symbol(attribute_symbol)

    def add_identifier(self, identifier: Identifier, attribute: Value) -> Identifier:
        """Add a new identifier under `attribute` of `identifier`, and return it."""
        id_symbol = self.resolve_edit_target(identifier, attribute)
        attribute_symbol = self.symbols.intern_value(attribute)
        new_identifier: Identifier = self.symbols.get_value(
            self.goal_stack.add_architectural_object(
                id_symbol, attribute_symbol, derive_identifier_letter(attribute)
            )
        )
        self.symbols.release_symbol(attribute_symbol)
        return new_identifier

    def require_removable(self, element: Element) -> None:
        """Raise CommandError if `element` is a structural WME."""
        wme = self.wme_queries.find_wme_record(element)
        if wme and wme.is_in_slot_list and self.goal_stack.is_structural(wme):
            raise CommandError(
                f"({element.identifier} ^{element.attribute} {element.value})"
                " belongs to the architecture."
            )

    def remove_wme(self, identifier: Identifier, attribute: Value, value: Value) -> bool:
        """Remove the WME (`identifier` ^`attribute` `value`), whatever its support.

        Return whether it existed. Raise CommandError if it is structural.
        """
        element = Element(identifier, attribute, value)
        self.require_removable(element)
        wme = self.wme_queries.find_wme_record(element)
        if not wme or not wme.is_in_slot_list:
            return False
        wme.is_architectural = False
        self.goal_stack.instantiations.retract_wme_preferences(wme)
        return True
