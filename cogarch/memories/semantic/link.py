"""The ^smem link of each state: detection of new commands and construction of their results.

Compiled, so that an elaboration cycle without a new command runs no interpreted code. While a
command is processed, an identifier is referred to by a handle: an index into `identifiers`.
"""

from typing import Any, Final

from cogarch.errors import ActionError
from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import FLOAT, IDENTIFIER, TOP_LEVEL, Goal, Symbol, Wme
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.io.memory_port import MemoryPort
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.memories.activation import WorkingMemoryActivation

# The state's serial, then a (WME count, newest timetag) fingerprint for ^store and one for all
# other commands.
LINK_STATE_SIZE: Final = 5
RETRIEVED_LETTER: Final = 76  # ord("L")


class SemanticLink:
    """Reads commands from working memory and writes their results."""

    def __init__(
        self, port: MemoryPort, activation: WorkingMemoryActivation, command_callback: Any
    ) -> None:
        self.port = port
        self.activation = activation
        self.command_callback = command_callback  # Receives the rows of each new command.
        self.goal_stack: GoalStack = port.goal_stack
        self.symbols: SymbolTable = port.symbols
        self.store_symbol: Symbol = self.symbols.intern_value("store")
        self.query_symbol: Symbol = self.symbols.intern_value("query")
        self.neg_query_symbol: Symbol = self.symbols.intern_value("neg-query")
        self.math_query_symbol: Symbol = self.symbols.intern_value("math-query")
        # LINK_STATE_SIZE integers per goal level, describing the last command processed.
        self.link_states = Stack[int]()
        # By handle: the result, the command, then each identifier read or created.
        self.identifiers = Stack[Symbol]()
        self.wme_count = 0
        self.newest_timetag = 0

    def process_store_commands(self) -> None:
        """Process changed ^store commands. Runs after each elaboration cycle."""
        self.process_commands(True)

    def process_other_commands(self) -> None:
        """Process changed commands other than ^store. Runs after the output phase."""
        self.process_commands(False)

    def process_commands(self, is_store_pass: bool) -> None:
        """Process each goal's changed commands: ^store if `is_store_pass`, else the others."""
        goal = self.goal_stack.bottom
        while goal:
            command = self.port.find_link_wme(goal, self.goal_stack.predefined.command)
            if command and self.update_fingerprint(goal, command.value, is_store_pass):
                self.port.retract_results(goal)
                if self.wme_count:
                    self.process_command(goal, command.value)
            goal = goal.parent

    def update_fingerprint(self, goal: Goal, command: Symbol, is_store_pass: bool) -> bool:
        """Store the fingerprint of `command` for `goal`, and return whether it changed."""
        self.wme_count = self.newest_timetag = 0
        slot = command.slots
        while slot:
            wme = slot.wmes
            while wme:
                if wme.is_present and (wme.attribute is self.store_symbol) == is_store_pass:
                    self.accumulate_fingerprint(wme, self.get_fingerprint_depth(wme.attribute))
                wme = wme.next
            slot = slot.next
        offset = self.get_link_state_offset(goal) + (1 if is_store_pass else 3)
        link_states = self.link_states
        if (
            link_states.items[offset] == self.wme_count
            and link_states.items[offset + 1] == self.newest_timetag
        ):
            return False
        link_states.items[offset] = self.wme_count
        link_states.items[offset + 1] = self.newest_timetag
        return True

    @never_raises
    def get_fingerprint_depth(self, attribute: Symbol) -> int:
        """Return how many levels of WMEs below command `attribute` belong to the fingerprint."""
        if (
            attribute is self.store_symbol
            or attribute is self.query_symbol
            or attribute is self.neg_query_symbol
        ):
            return 1
        return 2 if attribute is self.math_query_symbol else 0

    def accumulate_fingerprint(self, root_wme: Wme, depth: int) -> None:
        """Add `root_wme` and `depth` levels below it to `wme_count` and `newest_timetag`."""
        self.wme_count += 1
        self.newest_timetag = max(self.newest_timetag, root_wme.timetag)
        slot = root_wme.value.slots if depth and root_wme.value.kind == IDENTIFIER else NULL
        while slot:
            wme = slot.wmes
            while wme:
                if wme.is_present and not slot.is_acceptable:
                    self.accumulate_fingerprint(wme, depth - 1)
                wme = wme.next
            slot = slot.next

    def get_link_state_offset(self, goal: Goal) -> int:
        """Return the offset of `goal` in `link_states`, resetting its entry if the goal is new."""
        offset = goal.level * LINK_STATE_SIZE
        while self.link_states.size < offset + LINK_STATE_SIZE:
            self.link_states.push(0)
        if self.link_states.items[offset] != goal.id.serial:
            self.link_states.items[offset] = goal.id.serial
            for index in range(offset + 1, offset + LINK_STATE_SIZE):
                self.link_states.items[index] = 0
        return offset

    def get_fingerprints(self) -> list[int]:
        """Return each state's fingerprints, top first, so that a copy repeats no command."""
        fingerprints = []
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            offset = self.get_link_state_offset(self.goal_stack.get_goal(level))
            for index in range(offset + 1, offset + LINK_STATE_SIZE):
                fingerprints.append(self.link_states.items[index])
        return fingerprints

    def set_fingerprints(self, fingerprints: list[int]) -> None:
        """Restore the `fingerprints` that `get_fingerprints` returned."""
        fingerprint_index: int = 0
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            offset = self.get_link_state_offset(self.goal_stack.get_goal(level))
            for index in range(offset + 1, offset + LINK_STATE_SIZE):
                self.link_states.items[index] = fingerprints[fingerprint_index]
                fingerprint_index += 1

    def process_command(self, goal: Goal, command: Symbol) -> None:
        """Pass the rows of `command` to the callback, and add its WMEs to the result of `goal`."""
        result = self.port.find_link_wme(goal, self.goal_stack.predefined.result)
        if not result:
            return
        self.identifiers.size = 0
        self.identifiers.push(result.value)
        self.identifiers.push(command)
        try:
            self.command_callback(self.read_rows(1, True))
            if self.port.output_triples.size:
                self.port.assert_queued_wmes(goal)
        finally:
            self.port.release_temporaries()

    def read_rows(self, handle: int, is_cue: bool) -> list[tuple[int, Any, Any, int]]:
        """Return the WMEs of `handle` as (timetag, attribute, value, value handle), oldest first.

        A constant is a store key and has the value handle 0. An identifier is None as an attribute;
        as a value it is its concept's number, or 0. If `is_cue`, the WMEs become grounds of the
        result.
        """
        rows = []
        slot = self.identifiers.items[handle].slots
        while slot:
            wme = slot.wmes
            while wme:
                if wme.is_present and not slot.is_acceptable:
                    if is_cue:
                        self.port.grounds.push(wme)
                    attribute = self.convert_symbol_to_key(wme.attribute)
                    if wme.value.kind == IDENTIFIER:
                        rows.append(
                            (wme.timetag, attribute, wme.value.lti_number, self.identifiers.size)
                        )
                        self.identifiers.push(wme.value)
                    else:
                        rows.append(
                            (wme.timetag, attribute, self.convert_symbol_to_key(wme.value), 0)
                        )
                wme = wme.next
            slot = slot.next
        rows.sort()
        return rows

    def convert_symbol_to_key(self, symbol: Symbol) -> Any:
        """Return the store key for `symbol`, or None if it is an identifier."""
        if symbol.kind == IDENTIFIER:
            return None
        return (symbol.float_value,) if symbol.kind == FLOAT else self.symbols.get_value(symbol)

    def convert_value_to_key(self, value: object) -> Any:
        """Return the store key for `value`. Raises ActionError unless it is a valid constant."""
        symbol = self.symbols.intern_value(value)
        key = self.convert_symbol_to_key(symbol)
        self.symbols.release_symbol(symbol)
        if key is None:
            raise ActionError(f"{value} is not a constant")
        return key

    def intern_key(self, key: Any) -> Symbol:
        """Return the symbol for the store key `key`. The port holds it until the result is sent."""
        return self.port.intern_temporary(key[0] if type(key) is tuple else key)

    def get_identifier_serial(self, handle: int) -> int:
        """Return the serial of the identifier at `handle`. All its handles have the same serial."""
        return self.identifiers.items[handle].serial

    def get_concept_number(self, handle: int) -> int:
        """Return the number of the concept linked to the identifier at `handle`, or 0."""
        return self.identifiers.items[handle].lti_number

    def set_concept_number(self, handle: int, number: int) -> None:
        """Link the identifier at `handle` to concept `number`."""
        self.identifiers.items[handle].lti_number = number

    def add_result_object(self, attribute: str, handle: int) -> None:
        """Add `attribute` to the result, with the identifier at `handle` as its value."""
        self.port.queue_wme(
            self.identifiers.items[0],
            self.port.intern_temporary(attribute),
            self.identifiers.items[handle],
        )

    def install_concept(self, root: Any, depth: int, is_linked: bool) -> None:
        """Add the concept `root` and `depth` levels of facts to the result, breadth first.

        Each concept gets a new identifier, which is linked to it if `is_linked`.
        """
        handles: dict[Any, int] = {root: self.create_concept_identifier(root, is_linked)}
        frontier = [root]
        result_attribute = "retrieved"
        while frontier and depth > 0:
            next_frontier = []
            for concept in frontier:
                handle: int = handles[concept]
                self.add_result_object(result_attribute, handle)
                owner = self.identifiers.items[handle]
                for attribute, value in concept.facts:
                    if type(value) is type(root):
                        if value not in handles:
                            handles[value] = self.create_concept_identifier(value, is_linked)
                            next_frontier.append(value)
                        handle = handles[value]
                        self.port.queue_wme(
                            owner, self.intern_key(attribute), self.identifiers.items[handle]
                        )
                    else:
                        self.port.queue_wme(
                            owner, self.intern_key(attribute), self.intern_key(value)
                        )
            frontier = next_frontier
            result_attribute = "depth-retrieved"
            depth -= 1

    def create_concept_identifier(self, concept: Any, is_linked: bool) -> int:
        """Create an identifier, linked to `concept` if `is_linked`, and return its handle."""
        identifier = self.symbols.create_identifier(RETRIEVED_LETTER)
        self.port.temporaries.push(identifier)
        identifier.lti_number = concept.number if is_linked else 0
        self.identifiers.push(identifier)
        return self.identifiers.size - 1

    def collect_spreading_sources(self, uses_wme_activation: bool) -> dict[int, float]:
        """Return a strength for each concept that is linked to an identifier with WMEs, by number.

        It is the total strength of those WMEs if `uses_wme_activation`, and otherwise 0.
        """
        strengths: dict[int, float] = {}
        activation = self.activation
        wmes = self.port.memory.collect_wmes()
        for index in range(wmes.size):
            wme = wmes.items[index]
            if wme.id.lti_number:
                strength: float = strengths.get(wme.id.lti_number, 0.0)
                if uses_wme_activation and wme.activation_index:
                    strength += activation.compute_strength(
                        activation.usages.items[wme.activation_index], activation.cycle
                    )
                strengths[wme.id.lti_number] = strength
        return strengths

    def count_link_references(self) -> dict[int, dict[int, int]]:
        """Return this cycle's WME reference counts by source, then target concept (0 for none)."""
        counts_by_source: dict[int, dict[int, int]] = {}
        activation = self.activation
        for index in range(activation.touched_indices.size):
            usage = activation.usages.items[activation.touched_indices.items[index]]
            if usage is not NULL and usage.wme.id.lti_number:
                counts_by_target = counts_by_source.setdefault(usage.wme.id.lti_number, {})
                target_number = (
                    usage.wme.value.lti_number if usage.wme.value.kind == IDENTIFIER else 0
                )
                # Count 1 for a new WME, whose pending references include inherited ones.
                counts_by_target[target_number] = counts_by_target.get(target_number, 0) + (
                    usage.pending_references if usage.history_length else 1
                )
        return counts_by_source

    def unlink_all_identifiers(self) -> None:
        """Unlink every identifier from its concept, because the store has been replaced."""
        wmes = self.port.memory.collect_wmes()
        for index in range(wmes.size):
            wme = wmes.items[index]
            wme.id.lti_number = 0
            if wme.value.kind == IDENTIFIER:
                wme.value.lti_number = 0
