"""The input, output and reward links: converts Python data to WMEs, and commands to Python data.

Input is compared with working memory directly, so there is no cached copy to become stale.
"""

from typing import Any

from cogarch.errors import ActionError
from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import HASH_MASK, Stack, combine_hashes
from cogarch.kernel.base.input_values import (
    check_input_depth,
    get_item_id,
    normalize_input_value,
    normalize_list_item,
)
from cogarch.kernel.base.records import IDENTIFIER, TOP_LEVEL, Slot, Symbol, Wme
from cogarch.kernel.base.values import Identifier
from cogarch.kernel.decision.cycle import INPUT, DecisionCycle
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.rules.builder import derive_identifier_letter
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory

MAX_HASH_READS_PER_WME = 10
RESPONSE_ATTRIBUTES = ("status", "result", "reason")


class IoLinks:
    """Updates input by mark and sweep, and reads commands from the output link.

    Invalid data raises ActionError. `error_path` then lists the attributes that lead to it,
    innermost first.
    """

    def __init__(self, decision_cycle: DecisionCycle) -> None:
        self.decision_cycle = decision_cycle
        self.goal_stack: GoalStack = decision_cycle.goal_stack
        self.memory: WorkingMemory = decision_cycle.goal_stack.memory
        self.symbols: SymbolTable = decision_cycle.goal_stack.symbols
        self.id_attribute: Symbol = self.symbols.intern_value("id")
        self.status_attribute: Symbol = self.symbols.intern_value("status")
        self.complete_value: Symbol = self.symbols.intern_value("complete")
        self.reward_attribute: Symbol = self.symbols.intern_value("reward")
        self.value_attribute: Symbol = self.symbols.intern_value("value")
        self.stale_wmes = Stack[Wme]()
        self.added_wmes = Stack[Wme]()  # Given architectural support by this update.
        self.copy_queue = Stack[Symbol]()
        self.base_mark = 0  # The mark of the stale WMEs.
        self.wme_budget = 0  # The number of WMEs that this update may still process.
        self.hash_budget = 0  # The number of values that this update may still hash.
        self.error_path: list[Any] = []
        # Set by the world. Other input-link attributes belong to the user.
        self.input_attributes: list[Any] = []
        self.last_command_timetag = 0
        self.reward_number = 0  # The number of the identifier under ^reward, or 0.

    def update_input_link(self, data: dict[Any, Any]) -> None:
        """Replace the world's previous input with `data`."""
        self.replace_attributes(self.goal_stack.input_link, self.input_attributes, data)
        self.input_attributes = list(data)

    def set_command_status(self, letter: int, number: int, data: Any) -> None:
        """Write `data` (default: ^status complete) on the command with `letter` and `number`."""
        command = self.symbols.find_identifier(letter, number)
        if not command or command.level > command.last_reachable_level:
            return
        if data is None and not self.memory.find_first_wme(command, self.status_attribute):
            self.memory.add_architectural_wme(command, self.status_attribute, self.complete_value)
        else:
            self.replace_attributes(
                command, list(RESPONSE_ATTRIBUTES), data or {"status": "complete"}
            )

    def replace_attributes(
        self, identifier: Symbol, attributes: list[Any], data: dict[Any, Any]
    ) -> None:
        """Replace the architectural WMEs under `attributes` of `identifier` with `data`.

        After an exception, the WMEs are as they were.
        """
        self.base_mark = self.symbols.reserve_marks(1)
        self.error_path = []
        self.wme_budget = self.decision_cycle.elaboration_cycle.max_wme_count
        self.hash_budget = MAX_HASH_READS_PER_WME * self.wme_budget
        for attribute in attributes:
            attribute_symbol = self.symbols.intern_value(attribute)
            self.mark_stale(self.memory.find_first_wme(identifier, attribute_symbol))
            self.symbols.release_symbol(attribute_symbol)
        try:
            self.write_attributes(identifier, data, 0)
        except BaseException:
            while self.added_wmes.size:
                self.memory.remove_architectural_support(self.added_wmes.pop())
            while self.stale_wmes.size:
                self.stale_wmes.pop().is_architectural = True
            raise
        finally:
            self.added_wmes.size = 0
            while self.stale_wmes.size:
                wme = self.stale_wmes.pop()
                if not wme.is_architectural:
                    self.memory.mark_dirty(wme)

    def consume_budget(self, wme_count: int, hash_count: int) -> None:
        """Subtract `wme_count` and `hash_count` from the budgets, or raise ActionError.

        A few dicts with shared references can expand to arbitrarily many WMEs.
        """
        self.wme_budget -= wme_count
        self.hash_budget -= hash_count
        if self.wme_budget < 0 or self.hash_budget < 0:
            limit = self.decision_cycle.elaboration_cycle.max_wme_count
            raise ActionError(f"the data has more than {limit:,} elements (`soar max-elements`)")

    def mark_stale(self, wme: Wme) -> None:
        """Mark stale the non-structural architectural WMEs of the list that starts at `wme`."""
        while wme:
            if wme.is_architectural and not self.goal_stack.is_structural(wme):
                wme.is_architectural = False
                wme.mark = self.base_mark
                self.stale_wmes.push(wme)
            wme = wme.next

    @never_raises
    def is_stale(self, wme: Wme) -> bool:
        return wme.mark == self.base_mark and not wme.is_architectural

    def write_attributes(self, identifier: Symbol, data: dict[Any, Any], depth: int) -> None:
        """Write each item of `data` as an attribute of `identifier`, at nesting level `depth`."""
        check_input_depth(depth)
        for attribute, value in data.items():
            try:
                attribute_symbol = self.symbols.intern_value(attribute)
                try:
                    self.write_value(
                        identifier, attribute_symbol, normalize_input_value(value), depth
                    )
                finally:
                    self.symbols.release_symbol(attribute_symbol)
            except ActionError:
                self.error_path.append(attribute)
                raise

    def write_value(
        self, identifier: Symbol, attribute_symbol: Symbol, value: Any, depth: int
    ) -> None:
        """Write `value` under `attribute_symbol` of `identifier`, reusing stale WMEs."""
        wme: Wme = NULL
        if type(value) is list:
            self.write_list(identifier, attribute_symbol, value, depth)
        elif type(value) is dict:
            wme = self.memory.find_first_wme(identifier, attribute_symbol)
            while wme and not (self.is_stale(wme) and wme.value.kind == IDENTIFIER):
                wme = wme.next
            self.write_object(identifier, attribute_symbol, wme, value, depth)
        elif value is not None:
            self.consume_budget(1, 0)
            symbol = self.symbols.intern_value(value)
            slot = self.memory.find_slot(identifier, attribute_symbol, self.symbols.wildcard, False)
            wme = self.memory.find_wme(slot, symbol) if slot else NULL
            if wme and self.is_stale(wme):
                wme.is_architectural = True
            elif not (wme and wme.is_architectural):
                self.added_wmes.push(
                    self.memory.add_architectural_wme(identifier, attribute_symbol, symbol)
                )
            self.symbols.release_symbol(symbol)

    def write_object(
        self, identifier: Symbol, attribute_symbol: Symbol, stale_wme: Wme, data: Any, depth: int
    ) -> None:
        """Write the dict `data` into the value of `stale_wme`, or into a new identifier if NULL."""
        self.consume_budget(1, 0)
        if stale_wme:
            stale_wme.is_architectural = True
            child = stale_wme.value
            slot = child.slots
            while slot:
                self.mark_stale(slot.wmes)
                slot = slot.next
        else:
            child = self.symbols.create_identifier(
                derive_identifier_letter(self.symbols.get_value(attribute_symbol))
            )
            self.added_wmes.push(
                self.memory.add_architectural_wme(identifier, attribute_symbol, child)
            )
            self.symbols.release_symbol(child)
        self.write_attributes(child, data, depth + 1)

    def write_list(
        self, identifier: Symbol, attribute_symbol: Symbol, items: list[Any], depth: int
    ) -> None:
        """Write `items` as the values of a multi-valued attribute of `identifier`.

        An object keeps its identifier if its id is equal or, without an id, if its content is
        unchanged. Changed objects without an id reuse the remaining identifiers in order.
        """
        objects = []
        for item in items:
            item = normalize_list_item(item)
            if type(item) is dict:
                objects.append(item)
            else:
                self.write_value(identifier, attribute_symbol, item, depth)
        if not objects:
            return
        indexes_by_key: dict[int, list[int]] = {}  # Indexes into `stale_wmes`, oldest last.
        reusable_indexes: list[int] = []
        wme: Wme = self.memory.find_first_wme(identifier, attribute_symbol)
        while wme:
            if self.is_stale(wme) and wme.value.kind == IDENTIFIER:
                key: int = self.compute_object_key(wme.value, depth)
                indexes_by_key.setdefault(key, []).append(self.stale_wmes.size)
                if key >= 0:
                    reusable_indexes.append(self.stale_wmes.size)
                self.stale_wmes.push(wme)
            wme = wme.next
        changed_items = []
        seen_ids = set()
        for item in objects:
            item_id = get_item_id(item)
            if item_id is not None:
                if (type(item_id), item_id) in seen_ids:
                    raise ActionError(f"two items have the id {item_id!r:.60}")
                seen_ids.add((type(item_id), item_id))
            matching_indexes = None
            if indexes_by_key:
                key = self.hash_data(item, depth) if item_id is None else -self.get_serial(item_id)
                matching_indexes = indexes_by_key.get(key)
            if matching_indexes:
                self.write_object(
                    identifier,
                    attribute_symbol,
                    self.stale_wmes.items[matching_indexes.pop()],
                    item,
                    depth,
                )
            elif item_id is None and reusable_indexes:
                changed_items.append(item)
            else:
                self.write_object(identifier, attribute_symbol, NULL, item, depth)
        for item in changed_items:
            wme = NULL
            while reusable_indexes and not (wme and not wme.is_architectural):
                wme = self.stale_wmes.items[reusable_indexes.pop()]
            self.write_object(
                identifier,
                attribute_symbol,
                NULL if wme and wme.is_architectural else wme,
                item,
                depth,
            )

    def get_serial(self, value: Any) -> int:
        """Return the serial number of the symbol for `value`."""
        symbol = self.symbols.intern_value(value)
        serial: int = symbol.serial
        self.symbols.release_symbol(symbol)
        return serial

    def compute_object_key(self, identifier: Symbol, depth: int) -> int:
        """Return the negated serial number of the ^id of `identifier`, or else its content hash."""
        wme = self.memory.find_first_wme(identifier, self.id_attribute)
        while wme and not wme.is_architectural:
            wme = wme.next
        if wme and wme.value.kind != IDENTIFIER:
            return -wme.value.serial
        return self.hash_symbol(identifier, depth)

    def hash_symbol(self, symbol: Symbol, depth: int) -> int:
        """Return the content hash of `symbol`, equal to `hash_data` of the data that created it."""
        if symbol.kind != IDENTIFIER:
            return symbol.serial & HASH_MASK
        check_input_depth(depth)
        hash_sum: int = 0
        slot = symbol.slots
        while slot:
            wme = slot.wmes
            while wme:
                if wme.is_architectural:
                    value_hash: int = self.hash_symbol(wme.value, depth + 1)
                    hash_sum += combine_hashes(
                        combine_hashes(slot.attribute.serial & HASH_MASK, 0), value_hash
                    )
                wme = wme.next
            slot = slot.next
        return hash_sum & HASH_MASK

    def hash_data(self, data: dict[Any, Any], depth: int) -> int:
        """Return an order-independent content hash of `data`, at nesting level `depth`."""
        check_input_depth(depth)
        hash_sum: int = 0
        for attribute, values in data.items():
            try:
                attribute_hash: int = combine_hashes(self.get_serial(attribute) & HASH_MASK, 0)
                values = normalize_input_value(values)
                for value in (
                    map(normalize_list_item, values) if type(values) is list else (values,)
                ):
                    self.consume_budget(0, 1)
                    if type(value) is dict:
                        hash_sum += combine_hashes(attribute_hash, self.hash_data(value, depth + 1))
                    elif value is not None:
                        hash_sum += combine_hashes(
                            attribute_hash, self.get_serial(value) & HASH_MASK
                        )
            except ActionError:
                self.error_path.append(attribute)
                raise
        return hash_sum & HASH_MASK

    def add_reward(self, amount: float) -> None:
        """Add `amount` to the top state's reward until the next operator selection.

        RL reads the reward link at every selection, so a reward that stayed would be counted again.
        """
        reward_link = self.goal_stack.get_goal(TOP_LEVEL).reward_link
        wme = self.find_reward_wme()
        previous_value_wme: Wme = (
            self.memory.find_first_wme(wme.value, self.value_attribute) if wme else NULL
        )
        if previous_value_wme:
            amount += self.symbols.convert_to_float(previous_value_wme.value)
        self.remove_reward()
        value = self.symbols.intern_value(amount)
        reward = self.goal_stack.add_architectural_object(
            reward_link, self.reward_attribute, ord("R")
        )
        self.memory.add_architectural_wme(reward, self.value_attribute, value)
        self.symbols.release_symbol(value)
        self.reward_number = reward.integer
        self.decision_cycle.decider.after_selection = self.remove_reward

    def find_reward_wme(self) -> Wme:
        """Return the ^reward WME that `add_reward` created, or NULL."""
        wme = self.memory.find_first_wme(
            self.goal_stack.get_goal(TOP_LEVEL).reward_link, self.reward_attribute
        )
        while wme and not (wme.is_architectural and wme.value.integer == self.reward_number):
            wme = wme.next
        return wme

    def remove_reward(self) -> None:
        if self.reward_number:
            wme = self.find_reward_wme()
            if wme:
                self.memory.remove_architectural_support(wme)
            self.reward_number = 0
            self.decision_cycle.decider.after_selection = None

    def restore_link_state(
        self, input_attributes: list[Any], last_command_timetag: int, reward_number: int
    ) -> None:
        """Set `input_attributes`, `last_command_timetag` and `reward_number` from a snapshot."""
        self.input_attributes = input_attributes
        self.last_command_timetag = last_command_timetag
        self.reward_number = reward_number
        if self.reward_number:
            self.decision_cycle.decider.after_selection = self.remove_reward

    def take_output_commands(self) -> list[Any]:
        """Return the new commands, oldest first, as (timetag, name, value, letter, number)."""
        commands = self.list_commands_since(self.last_command_timetag, False)
        if len(commands) < self.decision_cycle.committer.output_change_count:
            commands = self.list_commands_since(self.last_command_timetag, True)
        if len(commands) > 1:
            commands.sort()
        self.last_command_timetag = self.decision_cycle.committer.timetag
        return commands

    def list_commands_since(self, timetag: int, scan_all: bool) -> list[Any]:
        """Return the commands that are newer than `timetag`.

        Unless `scan_all` is true, stop at the first older WME of each slot: new WMEs are almost
        always at its head.
        """
        commands = []
        slot = self.goal_stack.output_link.slots
        while slot:
            wme = slot.wmes
            while wme and (scan_all or not wme.is_present or wme.timetag > timetag):
                if wme.is_present and wme.timetag > timetag:
                    command_name = self.symbols.get_value(wme.attribute)
                    value = wme.value
                    commands.append(
                        (
                            wme.timetag,
                            command_name,
                            self.convert_to_python(value),
                            value.letter,
                            value.integer,
                        )
                    )
                wme = wme.next
            slot = slot.next
        return commands

    def convert_to_python(self, root: Symbol) -> Any:
        """Convert `root` to a constant or to nested dicts, preserving shared references.

        A multi-valued attribute becomes a list.
        """
        if root.kind != IDENTIFIER:
            return self.symbols.get_value(root)
        base_mark: int = self.symbols.reserve_marks(self.symbols.table.size)
        copies: list[dict[Any, Any]] = [{}]
        self.copy_queue.size = 0
        self.copy_queue.push(root)
        root.mark = base_mark
        index: int = 0
        while index < self.copy_queue.size:
            slot = self.copy_queue.items[index].slots
            while slot:
                values = self.convert_slot_values(slot, base_mark, copies)
                if values:
                    attribute = self.symbols.get_value(slot.attribute)
                    if index or not (
                        slot.wmes.is_architectural and attribute in RESPONSE_ATTRIBUTES
                    ):
                        copies[index][attribute] = values[::-1] if len(values) > 1 else values[0]
                slot = slot.next
            index += 1
        return copies[0]

    def convert_slot_values(self, slot: Slot, base_mark: int, copies: list[Any]) -> list[Any]:
        """Return the values in `slot`.

        Each unvisited identifier is queued and gets a dict in `copies`.
        """
        values = []
        wme: Wme = NULL if slot.is_acceptable else slot.wmes
        while wme:
            value = wme.value
            if wme.is_present and value.kind == IDENTIFIER:
                if value.mark < base_mark:
                    value.mark = base_mark + self.copy_queue.size
                    self.copy_queue.push(value)
                    copies.append({})
                values.append(copies[value.mark - base_mark])
            elif wme.is_present:
                values.append(self.symbols.get_value(value))
            wme = wme.next
        return values

    def read_augmentations(self, identifier: Identifier, limit: int) -> list[Any]:
        """Return the (attribute, value) pairs of `identifier`; [] for a state or over `limit`."""
        symbol = self.symbols.resolve_identifier(identifier)
        pairs = []
        slot: Slot = NULL if symbol.goal else symbol.slots
        while slot:
            wme = slot.wmes
            while wme:
                if wme.is_present:
                    pairs.append(
                        (self.symbols.get_value(wme.attribute), self.symbols.get_value(wme.value))
                    )
                    if len(pairs) > limit:
                        return []
                wme = wme.next
            slot = slot.next
        return pairs

    def reset_links(self) -> None:
        """Remove the previous episode's substates, operator, reward, input and commands."""
        self.remove_reward()
        self.goal_stack.undo_decision(self.goal_stack.get_goal(TOP_LEVEL))
        self.clear_link(self.goal_stack.input_link)
        self.clear_link(self.goal_stack.output_link)
        self.decision_cycle.committer.commit_changes()
        self.decision_cycle.dispatcher.is_halted = False
        self.decision_cycle.phase = INPUT
        self.decision_cycle.elaborations_in_phase = -1

    def clear_link(self, link: Symbol) -> None:
        """Remove all non-structural WMEs of `link`."""
        slot = link.slots
        while slot:
            wme = slot.wmes
            while wme:
                if not self.goal_stack.is_structural(wme):
                    wme.is_architectural = False
                    self.goal_stack.instantiations.retract_wme_preferences(wme)
                wme = wme.next
            slot = slot.next
