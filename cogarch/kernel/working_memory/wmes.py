"""Slots and WMEs: lookup, interning, and the list of WMEs whose support has changed."""

from cogarch.kernel.base.allocators import NULL, Pool, never_raises
from cogarch.kernel.base.containers import HASH_MASK, HashTable, Stack
from cogarch.kernel.base.records import (
    IDENTIFIER,
    SLOTS,
    WME_LINKS,
    WMES,
    Slot,
    Symbol,
    Wme,
    WmeLink,
)
from cogarch.kernel.base.values import Element
from cogarch.kernel.working_memory.symbols import SymbolTable, add_reference


class WorkingMemory:
    """Owns the Slot, Wme and WmeLink records.

    `acquire_slot` and `acquire_wme` return a new reference. The `find_*` methods return a borrowed
    one.
    """

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols
        self.wildcard: Symbol = symbols.wildcard
        self.slot_pool = Pool(Slot)
        self.slot_table = HashTable[Slot]()
        self.wme_pool = Pool(Wme)
        self.wme_table = HashTable[Wme]()
        self.link_pool = Pool(WmeLink)
        self.dirty_wmes = Stack[Wme]()
        self.collected_wmes = Stack[Wme]()

    @never_raises
    def find_slot(
        self, identifier: Symbol, attribute: Symbol, value: Symbol, is_acceptable: bool
    ) -> Slot:
        """Return the slot for `identifier`, `attribute`, `value` and `is_acceptable`, or NULL."""
        if not identifier.attribute_mask & compute_attribute_bit(attribute):
            return NULL
        slot = self.slot_table.get_bucket_head(compute_slot_hash(identifier, attribute, value))
        while slot:
            if slot.id is identifier and slot.attribute is attribute:
                if slot.value is value and slot.is_acceptable == is_acceptable:
                    break
            slot = slot.next_in_bucket
        return slot

    def acquire_slot(
        self, identifier: Symbol, attribute: Symbol, value: Symbol, is_acceptable: bool
    ) -> Slot:
        """Return a new reference to the slot with this key, creating the slot if necessary.

        An ordinary slot has the wildcard as `value`. Other combinations of wildcards select an
        index.
        """
        slot = self.find_slot(identifier, attribute, value, is_acceptable)
        if slot:
            slot.reference_count += 1
            return slot
        slot = self.slot_pool.allocate_record()
        slot.hash = compute_slot_hash(identifier, attribute, value)
        slot.reference_count = 1
        slot.id = add_reference(identifier)
        identifier.attribute_mask |= compute_attribute_bit(attribute)
        slot.attribute = add_reference(attribute)
        slot.value = add_reference(value)
        slot.is_acceptable = is_acceptable
        self.slot_table.insert_item(slot)
        if attribute is self.wildcard:
            identifier.wildcard_slot = slot
        elif identifier is self.wildcard and value is self.wildcard:
            attribute.attribute_index_slot = slot
        elif identifier is self.wildcard or value is self.wildcard:
            attribute.slot_count += 1
            slot_owner = self.get_slot_owner(slot)
            slot_owner.slots = SLOTS.insert_item(slot_owner.slots, slot)
        return slot

    @never_raises
    def get_slot_owner(self, slot: Slot) -> Symbol:
        """Return the symbol that lists `slot`: its identifier or, for an index, its attribute."""
        return slot.attribute if slot.id is self.wildcard else slot.id

    def release_slot(self, slot: Slot) -> None:
        """Release one reference to `slot`, and free it if that was the last."""
        slot.reference_count -= 1
        if not slot.reference_count:
            self.free_slot(slot)

    def free_slot(self, slot: Slot) -> None:
        """Unlink `slot`, release the symbols of its key, and free it."""
        self.slot_table.remove_item(slot)
        if slot.attribute is self.wildcard:
            slot.id.wildcard_slot = NULL
        elif slot.attribute.attribute_index_slot is slot:
            slot.attribute.attribute_index_slot = NULL
        elif slot.value is self.wildcard or slot.id is self.wildcard:
            slot.attribute.slot_count -= 1
            slot_owner = self.get_slot_owner(slot)
            slot_owner.slots = SLOTS.remove_item(slot_owner.slots, slot)
        self.symbols.release_symbol(slot.id)
        self.symbols.release_symbol(slot.attribute)
        self.symbols.release_symbol(slot.value)
        self.slot_pool.free_record(slot)

    @never_raises
    def find_wme(self, slot: Slot, value: Symbol) -> Wme:
        """Return the WME of `slot` that has `value`, whether or not it is present, or NULL."""
        if slot.inline_wme and slot.inline_wme.value is value:
            return slot.inline_wme
        wme = (
            self.wme_table.get_bucket_head(compute_wme_hash(slot, value))
            if slot.hashed_wme_count
            else NULL
        )
        while wme:
            if wme.value is value and wme.slot is slot:
                break
            wme = wme.next_in_bucket
        return wme

    def acquire_wme(
        self, identifier: Symbol, attribute: Symbol, value: Symbol, is_acceptable: bool
    ) -> Wme:
        """Return a new reference to the WME (`identifier`, `attribute`, `value`).

        Create the record if necessary. This does not add the WME to working memory.
        """
        slot = self.acquire_slot(identifier, attribute, self.wildcard, is_acceptable)
        wme = self.find_wme(slot, value)
        if wme:
            slot.reference_count -= 1
            wme.reference_count += 1
            return wme
        wme = self.wme_pool.allocate_record()
        wme.hash = compute_wme_hash(slot, value)
        wme.reference_count = 1
        wme.slot = slot
        wme.id = identifier
        wme.attribute = attribute
        wme.value = add_reference(value)
        if slot.inline_wme:
            slot.hashed_wme_count += 1
            self.wme_table.insert_item(wme)
        else:
            slot.inline_wme = wme
        return wme

    def release_wme(self, wme: Wme) -> None:
        """Release one reference to `wme`, and free it if that was the last."""
        wme.reference_count -= 1
        if not wme.reference_count:
            self.free_wme(wme)

    def free_wme(self, wme: Wme) -> None:
        """Unlink `wme`, release its value and its slot, and free it."""
        slot = wme.slot
        if slot.inline_wme is wme:
            slot.inline_wme = NULL
        else:
            slot.hashed_wme_count -= 1
            self.wme_table.remove_item(wme)
        self.symbols.release_symbol(wme.value)
        self.release_slot(slot)
        self.wme_pool.free_record(wme)

    def collect_wmes(self) -> Stack[Wme]:
        """Return all present WMEs, unordered. The result is valid until the next call or change."""
        self.collected_wmes.size = 0
        for bucket in range(self.slot_table.capacity):
            slot = self.slot_table.buckets[bucket]
            while slot:
                wme = slot.wmes
                while wme:
                    # Letter 0 is the hidden root that lists the states.
                    if wme.is_present and wme.id.letter:
                        self.collected_wmes.push(wme)
                    wme = wme.next
                slot = slot.next_in_bucket
        return self.collected_wmes

    @never_raises
    def find_first_wme(self, identifier: Symbol, attribute: Symbol) -> Wme:
        """Return the first WME in the slot of `identifier` and `attribute`, or NULL.

        The slot's list also contains WMEs that are not present.
        """
        slot = self.find_slot(identifier, attribute, self.wildcard, False)
        return slot.wmes if slot else NULL

    @never_raises
    def find_architectural_link(self, identifier: Symbol, attribute: Symbol) -> Wme:
        """Return the architectural link under `attribute` of `identifier`, or NULL."""
        wme = self.find_first_wme(identifier, attribute)
        while wme and not (wme.is_architectural and wme.value.kind == IDENTIFIER):
            wme = wme.next
        return wme

    def set_architectural_value(self, identifier: Symbol, attribute: Symbol, value: Symbol) -> None:
        """Make `value` the only architectural value of `attribute` on `identifier`.

        NULL removes all.
        """
        wme = self.find_first_wme(identifier, attribute)
        while wme:
            if wme.is_architectural and wme.value is not value:
                self.remove_architectural_support(wme)
            wme = wme.next
        if value:
            self.add_architectural_wme(identifier, attribute, value)

    def mark_dirty(self, wme: Wme) -> None:
        """Record that the support of `wme` has changed, so that the next commit re-evaluates it."""
        if wme.is_dirty:
            return
        wme.is_dirty = True
        wme.reference_count += 1
        self.dirty_wmes.push(wme)
        if not wme.is_in_slot_list:
            wme.is_in_slot_list = True
            wme.reference_count += 1
            slot = wme.slot
            # A subscription may have created the slot earlier, at a time that depends on the join
            # plan. The order of an identifier's slots must not.
            if not slot.wme_count and slot.previous:
                other_slots = SLOTS.remove_item(wme.id.slots, slot)
                wme.id.slots = SLOTS.insert_item(other_slots, slot)
            wme.attribute.multi_value_score += 2 if slot.wme_count else -1
            slot.wme_count += 1
            slot.wmes = WMES.insert_item(slot.wmes, wme)

    @never_raises
    def remove_from_slot_list(self, wme: Wme) -> None:
        """Remove the unsupported `wme` from its slot's list.

        The caller must hold a reference to it.
        """
        wme.is_in_slot_list = False
        wme.reference_count -= 1
        wme.slot.wme_count -= 1
        wme.attribute.multi_value_score -= 2 if wme.slot.wme_count else -1
        wme.slot.wmes = WMES.remove_item(wme.slot.wmes, wme)

    def add_architectural_wme(self, identifier: Symbol, attribute: Symbol, value: Symbol) -> Wme:
        """Give the WME (`identifier`, `attribute`, `value`) architectural support, and return it.

        The result is a borrowed reference, valid while the WME has that support.
        """
        wme = self.acquire_wme(identifier, attribute, value, False)
        wme.is_architectural = True
        self.mark_dirty(wme)
        self.release_wme(wme)
        return wme

    def remove_architectural_support(self, wme: Wme) -> None:
        wme.is_architectural = False
        self.mark_dirty(wme)

    def prepend_link(self, head: WmeLink, wme: Wme) -> WmeLink:
        """Allocate a link to `wme` before the list `head`, and return it as the new head."""
        link = self.link_pool.allocate_record()
        link.wme = wme
        return WME_LINKS.insert_item(head, link)

    def remove_link(self, head: WmeLink, link: WmeLink) -> WmeLink:
        """Remove `link` from the list `head`, free it, and return the new head."""
        head = WME_LINKS.remove_item(head, link)
        self.link_pool.free_record(link)
        return head

    def convert_to_element(self, wme: Wme) -> Element:
        """Return `wme` as an Element of plain Python values."""
        fields = (
            self.symbols.get_value(wme.id),
            self.symbols.get_value(wme.attribute),
            self.symbols.get_value(wme.value),
            wme.slot.is_acceptable,
            wme.timetag,
        )
        # Three times as fast as the NamedTuple constructor.
        return tuple.__new__(Element, fields)


@never_raises
def compute_attribute_bit(attribute: Symbol) -> int:
    """Return the bit that represents `attribute` in `Symbol.attribute_mask`."""
    bit: int = 1
    return bit << attribute.serial_hash % 31


@never_raises
def compute_slot_hash(identifier: Symbol, attribute: Symbol, value: Symbol) -> int:
    """Hash the slot key (`identifier`, `attribute`, `value`).

    The serial hashes are already well distributed. The sum is linear, so that consecutively created
    identifiers get adjacent buckets.
    """
    return (
        identifier.serial_hash + attribute.serial_hash * 1_640_531_527 + value.serial_hash * 67
    ) & HASH_MASK


@never_raises
def compute_wme_hash(slot: Slot, value: Symbol) -> int:
    return (slot.hash * 67 + value.serial_hash) & HASH_MASK


@never_raises
def is_supported(wme: Wme) -> bool:
    """Return whether `wme` has architectural support, o-support or any asserted preference."""
    return wme.is_architectural or wme.is_o_supported or wme.preferences is not NULL


@never_raises
def should_be_present(wme: Wme) -> bool:
    """Return whether `wme` is architectural, or is supported and not rejected."""
    return wme.is_architectural or (
        (wme.is_o_supported or wme.support_count > 0) and wme.reject_count == 0
    )
