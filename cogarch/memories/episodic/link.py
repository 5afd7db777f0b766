"""The ^epmem link of each state: detection of new commands and construction of their results."""

from bisect import bisect_left
from typing import Any

from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import TOP_LEVEL, Goal, Symbol
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.io.memory_port import MemoryPort, has_wmes
from cogarch.kernel.rules.builder import derive_identifier_letter
from cogarch.kernel.working_memory.change_log import ChangeLog, encode_identifier
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.memories.activation import WorkingMemoryActivation
from cogarch.memories.episodic.cues import Cue, CueEdge
from cogarch.memories.episodic.search import EpisodeSearch
from cogarch.memories.episodic.store import NO_NODE, ROOT_NODE, EpisodeStore, Row


class LinkState:
    """The command and retrieval history of one state's ^epmem link."""

    def __init__(self, state_serial: int) -> None:
        self.state_serial = state_serial
        self.fingerprint: Any = None  # Fingerprint of the last command processed.
        self.last_retrieved_time = 0  # The episode that ^next and ^previous are relative to.


class EpisodicLink:
    """Reads commands from working memory and writes their results.

    `command_callback` receives the rows of each new command, and builds the result by calling
    `install_episode` and the `add_*` methods.
    """

    def __init__(
        self, port: MemoryPort, activation: WorkingMemoryActivation, command_callback: Any
    ) -> None:
        self.port = port
        self.activation = activation
        self.command_callback = command_callback
        self.goal_stack: GoalStack = port.goal_stack
        self.symbols: SymbolTable = port.symbols
        self.change_log: ChangeLog = port.change_log
        self.link_states: dict[int, LinkState] = {}  # By goal level.
        # Valid only while a command is being processed.
        self.current_link_state = LinkState(0)
        self.result: Symbol = NULL
        self.needs_grounds = False
        self.retrieved_identifiers = Stack[Symbol]()
        self.index_by_node: dict[int, int] = {}  # Indices into `retrieved_identifiers`.

    def get_link_state(self, level: int) -> LinkState:
        """Return the link state of the goal at `level`, creating it if that goal is new."""
        state_serial: int = self.goal_stack.get_goal(level).id.serial
        link_state: LinkState | None = self.link_states.get(level)
        if link_state is None or link_state.state_serial != state_serial:
            link_state = LinkState(state_serial)
            self.link_states[level] = link_state
        return link_state

    def list_link_states(self) -> list[LinkState]:
        """Return the link state of each goal, top first."""
        return [
            self.get_link_state(level)
            for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size)
        ]

    def process_commands(self) -> None:
        """Process the command of each goal, from the bottom of the goal stack to the top."""
        goal = self.goal_stack.bottom
        while goal:
            command = self.port.find_link_wme(goal, self.goal_stack.predefined.command)
            if command and (has_wmes(command.value) or goal.level in self.link_states):
                self.process_command(goal, command.value)
            goal = goal.parent

    def process_command(self, goal: Goal, command: Symbol) -> None:
        """Replace the result of `goal` if the WMEs under `command` have changed."""
        fingerprint: Any = None
        if has_wmes(command):
            fingerprint = self.port.compute_fingerprint(self.symbols.get_value(command), -1)
        self.current_link_state = self.get_link_state(goal.level)
        if fingerprint == self.current_link_state.fingerprint:
            return
        self.port.retract_results(goal)
        result = self.port.find_link_wme(goal, self.goal_stack.predefined.result)
        if result is not NULL and fingerprint is not None and fingerprint[0] > 0:
            self.result = result.value
            self.needs_grounds = self.port.needs_grounds(goal)
            try:
                self.command_callback(self.read_rows(command))
                self.port.assert_queued_wmes(goal)
            finally:
                self.port.release_temporaries()
        # Set last, so that an interrupted command is retried.
        self.current_link_state.fingerprint = fingerprint

    def read_rows(self, identifier: Symbol) -> list[Row]:
        """Return the rows of `identifier`, and record its WMEs as grounds if required."""
        rows: list[Row] = self.change_log.list_rows(encode_identifier(identifier))
        slot = identifier.slots if self.needs_grounds or identifier.goal is not NULL else NULL
        while slot:
            wme = slot.wmes
            while wme:
                self.port.grounds.push(wme)
                if slot.is_acceptable:
                    rewrite_proposal_row(rows, wme.timetag)
                wme = wme.next
            slot = slot.next
        return rows

    def read_cue(self, positive_code: Any, negative_code: Any) -> Cue:
        """Build a cue from the objects `positive_code` and `negative_code` (0 for none)."""
        rows_by_code: dict[int, list[Row]] = {}
        pending_codes: list[int] = [positive_code, negative_code]
        while pending_codes:
            code = pending_codes.pop()
            if code and code not in rows_by_code:
                rows: list[Row] = self.read_rows(self.change_log.find_identifier(code))
                rows_by_code[code] = rows
                for row in rows:
                    pending_codes.append(row[4])
        return Cue(rows_by_code, positive_code, negative_code)

    def apply_activation_weights(self, cue: Cue) -> None:
        """Multiply each leaf weight of `cue` by its WME's activation.

        Activation must be enabled.
        """
        elements_by_timetag = {}
        for index in range(self.port.grounds.size):
            wme = self.port.grounds.items[index]
            elements_by_timetag[wme.timetag] = self.port.memory.convert_to_element(wme)
        leaf: CueEdge
        for leaf in cue.leaves:
            leaf.weight *= self.activation.compute_activation(elements_by_timetag[leaf.row[0]])

    def add_result_constant(self, attribute: Any, value: Any) -> None:
        """Add `attribute` with the constant `value` to the result."""
        self.port.queue_wme(
            self.result, self.port.intern_temporary(attribute), self.port.intern_temporary(value)
        )

    def add_result_object(self, attribute: Any, code: int) -> None:
        """Add `attribute` to the result, with the existing object `code` as its value."""
        self.port.queue_wme(
            self.result,
            self.port.intern_temporary(attribute),
            self.change_log.find_identifier(code),
        )

    def add_child_identifier(self, owner: Symbol, attribute: Any) -> Symbol:
        """Create and return an identifier as the value of `attribute` on `owner`."""
        identifier = self.symbols.create_identifier(derive_identifier_letter(attribute))
        self.port.temporaries.push(identifier)
        self.port.queue_wme(owner, self.port.intern_temporary(attribute), identifier)
        return identifier

    def install_episode(self, store: EpisodeStore, time: int) -> int:
        """Add episode `time` of `store` to the result, and return its number of WMEs."""
        self.current_link_state.last_retrieved_time = time
        self.add_result_constant("memory-id", time)
        self.add_result_constant("present-id", store.last_time + 1)
        self.index_by_node = {ROOT_NODE: 0}
        self.retrieved_identifiers.size = 0
        self.retrieved_identifiers.push(self.add_child_identifier(self.result, "retrieved"))
        wme_count: int = 0
        for node, attribute, value, child in store.build_episode(time):
            owner = self.get_node_identifier(node)
            if attribute is None:
                owner.lti_number = value
                continue
            wme_count += 1
            if child == NO_NODE:
                self.port.queue_wme(
                    owner, self.port.intern_temporary(attribute), self.port.intern_temporary(value)
                )
            elif child in self.index_by_node:
                self.port.queue_wme(
                    owner, self.port.intern_temporary(attribute), self.get_node_identifier(child)
                )
            else:
                self.index_by_node[child] = self.retrieved_identifiers.size
                self.retrieved_identifiers.push(self.add_child_identifier(owner, attribute))
        return wme_count

    def get_node_identifier(self, node: Any) -> Symbol:
        """Return the identifier that `install_episode` created for `node`."""
        index: int = self.index_by_node[node]
        return self.retrieved_identifiers.items[index]

    def add_match_metadata(self, cue: Cue, search: EpisodeSearch) -> None:
        """Add the scores and mapping of `search` for `cue` to the result.

        Call after `install_episode`.
        """
        perfect_score: float = search.perfect_score
        self.add_result_constant("cue-size", len(cue.leaves))
        self.add_result_constant("match-cardinality", search.cardinality)
        self.add_result_constant("match-score", search.score)
        self.add_result_constant(
            "normalized-match-score", search.score / perfect_score if perfect_score else 0.0
        )
        if search.uses_graph_match:
            self.add_result_constant("graph-match", 1 if search.is_graph_match else 0)
        if search.is_graph_match:
            self.add_mapping_entries(cue, self.add_child_identifier(self.result, "mapping"))

    def add_mapping_entries(self, cue: Cue, mapping: Symbol) -> None:
        """Add a ^node to `mapping` for each positive link of `cue`.

        As in Soar, only the first entry for each retrieved object has ^retrieved.
        """
        link: CueEdge
        mapped_nodes: set[int] = set()
        for link in cue.edges:
            if link.is_positive and link.target is not None:
                entry = self.add_child_identifier(mapping, "node")
                self.port.queue_wme(
                    entry,
                    self.port.intern_temporary("cue"),
                    self.change_log.find_identifier(link.target.code),
                )
                node = link.target.bound_node
                if node not in mapped_nodes:
                    mapped_nodes.add(node)
                    self.port.queue_wme(
                        entry,
                        self.port.intern_temporary("retrieved"),
                        self.get_node_identifier(node),
                    )


def rewrite_proposal_row(rows: list[Row], timetag: int) -> None:
    """Change the attribute of the row with `timetag` in `rows` from operator* to operator.

    As in Soar, an operator proposal in a cue matches a selected operator.
    """
    index: int = bisect_left(rows, (timetag,))
    if index < len(rows) and rows[index][0] == timetag:
        _, owner, _, value, child = rows[index]
        rows[index] = timetag, owner, "operator", value, child
