"""Queries of WMEs and identifiers, with plain Python values as results."""

from typing import Any

from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.records import (
    Slot,
    Symbol,
    Wme,
)
from cogarch.kernel.base.values import Element, Identifier, Value
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.rete.relations import evaluate_binary_relation
from cogarch.kernel.rules.translation import RELATION_SIGNS
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory


class WmeQueries:
    """Reads working memory. WMEs are listed oldest first."""

    def __init__(self, goal_stack: GoalStack) -> None:
        self.goal_stack = goal_stack
        self.memory: WorkingMemory = goal_stack.memory
        self.symbols: SymbolTable = goal_stack.symbols

    def get_input_link(self) -> Identifier:
        return self.symbols.get_value(self.goal_stack.input_link)  # type: ignore[no-any-return]

    def get_output_link(self) -> Identifier:
        return self.symbols.get_value(self.goal_stack.output_link)  # type: ignore[no-any-return]

    def find_identifier(self, letter: str, number: int) -> Identifier | None:
        """Return the identifier with `letter` and `number`, or None if it is not reachable."""
        symbol = self.symbols.find_identifier(ord(letter), number)
        if symbol and symbol.level <= symbol.last_reachable_level:
            return Identifier(letter, number, self.symbols.epoch)
        return None

    def find_filter_symbol(self, value: Any) -> Symbol:
        """Return the symbol for `value`: the wildcard for None, or NULL if it is not interned."""
        return self.symbols.wildcard if value is None else self.symbols.find_symbol(value)

    def collect_slot_wmes(self, slot: Slot, value: Symbol, elements: list[Element]) -> None:
        """Append to `elements` the present WMEs of `slot` that match `value` or a wildcard."""
        is_wildcard = value is self.symbols.wildcard
        wme = slot.wmes if is_wildcard else self.memory.find_wme(slot, value)
        while wme:
            if wme.is_present:
                elements.append(self.memory.convert_to_element(wme))
            wme = wme.next if is_wildcard else NULL

    def find_wmes(self, identifier: Any, attribute: Any, value: Any) -> list[Element]:
        """Return the WMEs that match `identifier`, `attribute` and `value`. None is a wildcard."""
        wildcard = self.symbols.wildcard
        id_symbol = wildcard if identifier is None else self.symbols.resolve_identifier(identifier)
        attribute_filter = self.find_filter_symbol(attribute)
        value_filter = self.find_filter_symbol(value)
        elements: list[Element] = []
        if attribute_filter is NULL or value_filter is NULL:
            return elements
        if id_symbol is not wildcard and attribute_filter is not wildcard:
            for is_acceptable in (False, True):
                slot = self.memory.find_slot(id_symbol, attribute_filter, wildcard, is_acceptable)
                if slot:
                    self.collect_slot_wmes(slot, value_filter, elements)
        elif id_symbol is not wildcard:
            slot = id_symbol.slots
            while slot:
                self.collect_slot_wmes(slot, value_filter, elements)
                slot = slot.next
        elif isinstance(value, Identifier):
            link = value_filter.incoming_links
            while link:
                wme = link.wme
                if wme.is_present and wme.id.letter and wme.value_link is link:
                    if attribute_filter is wildcard or wme.attribute is attribute_filter:
                        elements.append(self.memory.convert_to_element(wme))
                link = link.next
        else:
            wmes = self.memory.collect_wmes()
            for index in range(wmes.size):
                wme = wmes.items[index]
                if attribute_filter is wildcard or wme.attribute is attribute_filter:
                    if value_filter is wildcard or wme.value is value_filter:
                        elements.append(self.memory.convert_to_element(wme))
        elements.sort(key=get_element_timetag)
        return elements

    def list_values(self, identifier: Identifier, attribute: Value) -> list[Value]:
        """Return the values of `attribute` on `identifier`, without acceptable preferences."""
        return [
            element.value
            for element in self.find_wmes(identifier, attribute, None)
            if not element.acceptable
        ]

    def find_wmes_by_timetag(self, first_timetag: int, last_timetag: int) -> list[Element]:
        """Return the WMEs with timetags from `first_timetag` to `last_timetag`, inclusive."""
        elements = []
        wmes = self.memory.collect_wmes()
        for index in range(wmes.size):
            wme = wmes.items[index]
            if first_timetag <= wme.timetag <= last_timetag:
                elements.append(self.memory.convert_to_element(wme))
        return sorted(elements, key=get_element_timetag)

    def list_constants(self, include_values: bool) -> list[Value]:
        """Return the distinct constant attributes of all WMEs, and values if `include_values`."""
        constants: dict[int, Value] = {}
        wmes = self.memory.collect_wmes()
        for index in range(wmes.size):
            wme = wmes.items[index]
            self.collect_constant(wme.attribute, constants)
            if include_values:
                self.collect_constant(wme.value, constants)
        return list(constants.values())

    def collect_constant(self, symbol: Symbol, constants: dict[int, Value]) -> None:
        """Add `symbol` to `constants`, keyed by serial number, unless it is an identifier."""
        if not symbol.letter and symbol.serial not in constants:
            constants[symbol.serial] = self.symbols.get_value(symbol)

    def list_identifier_numbers(self, letter: str) -> list[int]:
        """Return the sorted numbers of the identifiers that start with `letter` and have WMEs."""
        letter_code: int = ord(letter)
        numbers = set()
        wmes = self.memory.collect_wmes()
        for index in range(wmes.size):
            wme = wmes.items[index]
            if wme.id.letter == letter_code:
                numbers.add(wme.id.integer)
        return sorted(numbers)

    def find_slot(self, identifier: Identifier, attribute: Value, is_acceptable: bool) -> Slot:
        """Return the slot for `identifier`, `attribute` and `is_acceptable`, or NULL."""
        id_symbol = self.symbols.resolve_identifier(identifier)
        symbol = self.symbols.intern_value(attribute)
        slot = self.memory.find_slot(id_symbol, symbol, self.symbols.wildcard, is_acceptable)
        self.symbols.release_symbol(symbol)
        return slot

    def find_wme_record(self, element: Element) -> Wme:
        """Return the Wme record for `element`, or NULL."""
        slot = self.find_slot(element.identifier, element.attribute, element.acceptable)
        value = self.symbols.intern_value(element.value)
        wme = self.memory.find_wme(slot, value) if slot else NULL
        self.symbols.release_symbol(value)
        return wme

    def is_architectural(self, identifier: Identifier, attribute: Value, value: Value) -> bool:
        """Return whether (`identifier` ^`attribute` `value`) has architectural support."""
        wme = self.find_wme_record(Element(identifier, attribute, value))
        return wme is not NULL and wme.is_architectural

    def get_long_term_id(self, identifier: Identifier) -> int:
        """Return the long-term identifier that `identifier` is linked to, or 0."""
        symbol = self.symbols.find_identifier(ord(identifier.letter), identifier.number)
        if symbol is NULL or identifier.epoch != self.symbols.epoch:
            return 0
        return symbol.lti_number

    def evaluate_relation(self, left: Value, relation: str, right: Value) -> bool:
        """Return whether `left` `relation` `right` holds, using the matcher's comparison."""
        left_symbol = self.symbols.intern_value(left)
        right_symbol = self.symbols.intern_value(right)
        is_satisfied = evaluate_binary_relation(
            self.symbols, left_symbol, RELATION_SIGNS.index(relation), right_symbol
        )
        self.symbols.release_symbol(left_symbol)
        self.symbols.release_symbol(right_symbol)
        return is_satisfied


def get_element_timetag(element: Element) -> int:
    return element.timetag
