"""Records the net WME changes on watched identifiers between two reads.

Changes are reported as plain tuples, because constructing an Element costs more than recording it.
"""

from typing import Any, Final

from cogarch.errors import ActionError
from cogarch.kernel.base.allocators import never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import IDENTIFIER, Symbol, Wme
from cogarch.kernel.base.values import Identifier
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory

MIN_COMPACTION_THRESHOLD: Final = 1024
IDENTIFIER_CODE_BASE: Final = 128


class ChangeLog:
    """Reports WMEs as rows (timetag, identifier code, attribute, value, child).

    If the WME's value is a constant, `child` is 0. If it is an identifier, `child` is its code and
    `value` is its long-term identifier number or 0; in a removal, `value` is whether the child
    still has WMEs. The attribute of a proposal is `operator*`. A WME whose attribute is an
    identifier has no row.
    """

    def __init__(self, memory: WorkingMemory) -> None:
        self.memory = memory
        self.symbols: SymbolTable = memory.symbols
        self.changed_wmes = Stack[Wme]()  # Counted references.
        self.compaction_threshold = MIN_COMPACTION_THRESHOLD

    def encode_handle(self, identifier: Identifier) -> int:
        """Return the integer code of `identifier`.

        Raise StaleError if it has left working memory.
        """
        return encode_identifier(self.symbols.resolve_identifier(identifier))

    def find_identifier(self, identifier_code: int) -> Symbol:
        """Return a borrowed reference to the identifier with `identifier_code`, or NULL."""
        return self.symbols.find_identifier(
            identifier_code % IDENTIFIER_CODE_BASE, identifier_code // IDENTIFIER_CODE_BASE
        )

    def validate_constant(self, value: object) -> Any:
        """Return `value` as it would appear in a row.

        Raise ActionError if it is not a valid constant.
        """
        if isinstance(value, Identifier):
            raise ActionError(f"{value} is not a constant")
        symbol = self.symbols.intern_value(value)
        constant = self.symbols.get_value(symbol)
        self.symbols.release_symbol(symbol)
        return constant

    def list_rows(self, identifier_code: int) -> list[Any]:
        """Return the rows for the WMEs of the identifier with `identifier_code`, oldest first."""
        rows: list[Any] = []
        identifier = self.find_identifier(identifier_code)
        if identifier:
            slot = identifier.slots
            while slot:
                wme = slot.wmes
                while wme:
                    if wme.is_present:
                        self.append_row(wme, rows, False)
                    wme = wme.next
                slot = slot.next
            rows.sort()
        return rows

    def watch_identifier(self, identifier_code: int) -> list[Any]:
        """Start logging changes to the identifier `identifier_code`, and return its rows."""
        self.set_watched(identifier_code, True)
        return self.list_rows(identifier_code)

    def set_watched(self, identifier_code: int, is_watched: bool) -> None:
        """Enable or disable logging for the identifier with `identifier_code`, if it exists."""
        identifier = self.find_identifier(identifier_code)
        if identifier:
            identifier.is_watched = is_watched
            slot = identifier.slots
            while slot:
                wme = slot.wmes
                while wme:
                    wme.is_reported_present = is_watched and wme.is_present
                    wme = wme.next
                slot = slot.next

    def append_row(self, wme: Wme, rows: list[Any], is_removal: bool) -> None:
        """Append the row for `wme` to `rows`, unless its attribute is an identifier."""
        if wme.attribute.kind == IDENTIFIER:
            return
        attribute: Any = (
            "operator*" if wme.slot.is_acceptable else self.symbols.get_value(wme.attribute)
        )
        value = wme.value
        id_code: int = encode_identifier(wme.id)
        if value.kind != IDENTIFIER:
            rows.append((wme.timetag, id_code, attribute, self.symbols.get_value(value), 0))
        else:
            row_value: int = has_present_wmes(value) if is_removal else value.lti_number
            rows.append((wme.timetag, id_code, attribute, row_value, encode_identifier(value)))

    def log_change(self, wme: Wme) -> None:
        """Record that `wme` was added or removed, and retain it until it is reported."""
        if wme.is_logged:
            return
        if self.changed_wmes.size >= self.compaction_threshold:
            self.compact_log()
        wme.is_logged = True
        wme.reference_count += 1
        self.changed_wmes.push(wme)

    def compact_log(self) -> None:
        """Drop the WMEs that have no net change, so that transient WMEs do not accumulate."""
        retained_count: int = 0
        for index in range(self.changed_wmes.size):
            wme = self.changed_wmes.items[index]
            if wme.id.is_watched and wme.is_present != wme.is_reported_present:
                self.changed_wmes.items[retained_count] = wme
                retained_count += 1
            else:
                wme.is_logged = False
                wme.is_reported_present = wme.is_reported_present and wme.id.is_watched
                self.memory.release_wme(wme)
        self.changed_wmes.size = retained_count
        self.compaction_threshold = 2 * retained_count + MIN_COMPACTION_THRESHOLD

    def take_changes(self) -> tuple[list[Any], list[Any]]:
        """Return the rows added, oldest first, and the rows removed since the previous call."""
        added: list[Any] = []
        removed: list[Any] = []
        self.compact_log()
        for index in range(self.changed_wmes.size):
            wme = self.changed_wmes.items[index]
            self.append_row(wme, added if wme.is_present else removed, not wme.is_present)
            wme.is_reported_present = wme.is_present
        self.compact_log()
        added.sort()
        return added, removed


@never_raises
def encode_identifier(identifier: Symbol) -> int:
    """Pack the number and the letter of `identifier` into one integer."""
    return identifier.integer * IDENTIFIER_CODE_BASE + identifier.letter


@never_raises
def has_present_wmes(identifier: Symbol) -> bool:
    slot = identifier.slots
    while slot:
        wme = slot.wmes
        while wme:
            if wme.is_present:
                return True
            wme = wme.next
        slot = slot.next
    return False
