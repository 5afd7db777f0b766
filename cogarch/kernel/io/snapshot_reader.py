"""Restores a snapshot.

A snapshot is untrusted input. The reader builds each record through the component that owns it,
and first validates every index, and every property that the kernel assumes without a test.
"""

from typing import Any, Final

from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.containers import HASH_MASK
from cogarch.kernel.base.records import (
    IDENTIFIER,
    NO_IMPASSE,
    STATE_NO_CHANGE,
    TOP_LEVEL,
    UNREACHABLE_LEVEL,
    WME_LINKS,
    Goal,
    Symbol,
    Wme,
    WmeLink,
)
from cogarch.kernel.base.snapshot_tables import (
    SnapshotTables,
    require_consistent,
    require_count,
    require_index,
    require_integer,
)
from cogarch.kernel.base.snapshot_types import (
    IS_ARCHITECTURAL,
    IS_O_SUPPORTED,
    IS_PRESENT,
    IS_PROPOSAL,
    GoalRow,
    KernelSnapshot,
)
from cogarch.kernel.base.values import Identifier
from cogarch.kernel.decision.commit import Committer
from cogarch.kernel.decision.cycle import PAUSED_APPLYING
from cogarch.kernel.decision.decider import Decider
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.io.io_links import IoLinks
from cogarch.kernel.io.snapshot_instantiations import InstantiationReader
from cogarch.kernel.io.snapshot_rules import RuleRowReader, require_letter
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.rules.translation import Translator
from cogarch.kernel.working_memory.symbols import SymbolTable, add_reference
from cogarch.kernel.working_memory.wmes import WorkingMemory

MAX_RANK: Final = 0x2000_0000_0000_0000


class SnapshotReader:
    """Reads one snapshot. Holds a reference to each record in `tables` until it has finished."""

    def __init__(self, decider: Decider, io_links: IoLinks, translator: Translator) -> None:
        self.decider = decider
        self.io_links = io_links
        self.translator = translator
        self.committer: Committer = decider.committer
        self.goal_stack: GoalStack = decider.goal_stack
        self.memory: WorkingMemory = decider.committer.memory
        self.symbols: SymbolTable = decider.goal_stack.symbols
        self.rule_registry: RuleRegistry = decider.goal_stack.network.rule_registry
        self.tables = SnapshotTables(0)
        self.instantiation_reader = InstantiationReader(self.tables, self.goal_stack)

    def restore_snapshot(self, snapshot: KernelSnapshot) -> None:
        """Restore `snapshot` into a new kernel, whose registry has only the snapshot's names.

        Raise ValueError if `snapshot` is inconsistent, which leaves the kernel unusable.
        """
        self.goal_stack.remove_state_wmes(self.goal_stack.bottom)
        self.committer.commit_changes()
        self.goal_stack.pop_goal()
        self.restore_symbols(snapshot)
        self.restore_rules(snapshot)
        require_consistent(len(snapshot.goals) > 0, "there must be a top state")
        for goal_row in snapshot.goals:
            self.push_goal(goal_row)
        for wme_row in snapshot.wmes:
            self.add_wme(wme_row[0], wme_row[1], wme_row[2], require_index(wme_row[4], HASH_MASK))
        self.instantiation_reader.create_records(snapshot)
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            self.restore_goal(self.goal_stack.get_goal(level), snapshot.goals[level - TOP_LEVEL])
        self.committer.apply_pending_changes()
        self.restore_wme_fields(snapshot.wmes)
        self.restore_identifiers(snapshot.identifiers)
        self.restore_change_log(snapshot)
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            goal = self.goal_stack.get_goal(level)
            require_consistent(
                goal.proposal is NULL or goal.proposal.wme.is_present,
                "a selected operator must be proposed",
            )
            goal.has_changed_preferences = bool(
                snapshot.goals[level - TOP_LEVEL].has_changed_preferences
            )
        self.goal_stack.instantiations.highest_changed_level = require_integer(
            snapshot.highest_changed_level, TOP_LEVEL, HASH_MASK
        )
        self.instantiation_reader.restore_matches(snapshot)
        self.decider.forced_operator = snapshot.forced_operator
        attributes, last_command_timetag, reward_number = snapshot.io_links
        self.io_links.restore_link_state(
            list(attributes), require_count(last_command_timetag), require_count(reward_number)
        )
        self.goal_stack.reinforcement_hook.restore_state(self.tables, snapshot.reinforcement)
        self.committer.activation_hook.restore_state(self.tables, snapshot.activation)
        self.release_records()

    def add_persistent_wmes(self, symbols: list[Any], elements: list[tuple[int, int, int]]) -> None:
        """Add o-supported WMEs, given as `elements`: triples of indexes into `symbols`.

        The first symbol maps to the top state, and every other identifier to a new one.
        """
        self.tables.symbols.push(add_reference(self.goal_stack.get_goal(TOP_LEVEL).id))
        for value in symbols[1:]:
            if isinstance(value, Identifier):
                symbol = self.symbols.create_identifier(require_letter(value.letter))
            else:
                symbol = self.symbols.intern_value(value)
            self.tables.symbols.push(symbol)
        for identifier, attribute, value in elements:
            self.add_wme(identifier, attribute, value, IS_O_SUPPORTED)
        self.committer.commit_changes()
        self.release_records()

    def release_records(self) -> None:
        """Release the reader's references."""
        self.instantiation_reader.release_records()
        while self.tables.rules.size:
            self.rule_registry.rule_builder.release_rule(self.tables.rules.pop())
        while self.tables.wmes.size:
            self.memory.release_wme(self.tables.wmes.pop())
        while self.tables.symbols.size:
            self.symbols.release_symbol(self.tables.symbols.pop())

    def restore_symbols(self, snapshot: KernelSnapshot) -> None:
        """Restore the identifier counters and the symbols of `snapshot`."""
        self.symbols.epoch = snapshot.epoch
        for index in range(26):
            self.symbols.identifier_counters.items[ord("A") + index] = require_count(
                snapshot.identifier_counters[index]
            )
        values = snapshot.symbols
        self.tables.symbols.fill_items(len(values), NULL)
        # In reverse, so that a reachable identifier hides a namesake that a rule has retained
        # since before a reset.
        for index in range(len(values) - 1, -1, -1):
            value = values[index]
            if isinstance(value, Identifier):
                symbol = self.symbols.create_numbered_identifier(
                    require_letter(value.letter), require_count(value.number)
                )
            else:
                symbol = self.symbols.intern_value(value)
            self.tables.symbols.items[index] = symbol

    def restore_rules(self, snapshot: KernelSnapshot) -> None:
        """Create the rules of `snapshot`. They are not yet in the Rete."""
        self.tables.rules.push(self.decider.items.rule)
        self.tables.rules.push(self.decider.non_numeric_items.rule)
        for index in range(self.tables.rules.size):
            self.tables.rules.items[index].reference_count += 1
        reader = RuleRowReader(
            self.tables, self.rule_registry, self.translator, snapshot.function_names
        )
        for row in snapshot.rules:
            self.tables.rules.push(reader.restore_rule(row))

    def push_goal(self, row: GoalRow) -> None:
        """Push the goal for `row`, without its WMEs."""
        state = self.tables.get_symbol(row.state)
        require_consistent(
            state.kind == IDENTIFIER and state.goal is NULL, "each state must be a new identifier"
        )
        impasse: int = NO_IMPASSE
        if self.goal_stack.bottom:
            impasse = require_integer(row.impasse, NO_IMPASSE + 1, STATE_NO_CHANGE + 1)
        goal = self.goal_stack.push_empty_goal(add_reference(state), impasse)
        goal.paused_elaboration = require_index(row.paused_elaboration, PAUSED_APPLYING + 1)
        goal.force_learn = bool(row.force_learn)
        goal.dont_learn = bool(row.dont_learn)
        goal.has_learned_in_substate = bool(row.has_learned_in_substate)

    def add_wme(
        self, identifier_index: Any, attribute_index: Any, value_index: Any, flags: int
    ) -> None:
        """Create the WME for three symbol indexes, with the support that `flags` specifies."""
        identifier = self.tables.get_symbol(identifier_index)
        attribute = self.tables.get_symbol(attribute_index)
        require_consistent(identifier.kind == IDENTIFIER, "a constant has no attributes")
        is_proposal: bool = flags & IS_PROPOSAL != 0
        wme = self.memory.acquire_wme(
            identifier, attribute, self.tables.get_symbol(value_index), is_proposal
        )
        self.tables.wmes.push(wme)
        self.memory.mark_dirty(wme)
        wme.is_architectural = wme.is_architectural or flags & IS_ARCHITECTURAL != 0
        wme.is_o_supported = wme.is_o_supported or flags & IS_O_SUPPORTED != 0
        if is_proposal:
            require_consistent(
                attribute is self.symbols.operator
                and not (wme.is_architectural or wme.is_o_supported),
                "a proposal must be an ^operator that only preferences support",
            )

    def restore_goal(self, goal: Goal, row: GoalRow) -> None:
        """Find the structural WMEs of `goal`, and install the operator in `row`."""
        predefined = self.goal_stack.predefined
        goal.superstate_wme = self.get_structural_wme(goal.id, predefined.superstate)
        require_consistent(
            goal.superstate_wme.value is (goal.parent.id if goal.parent else predefined.nil),
            "^superstate must be the state above",
        )
        goal.reward_link = self.get_structural_link(goal.id, predefined.reward_link)
        if not goal.parent:
            io = self.get_structural_link(goal.id, predefined.io)
            self.goal_stack.input_link = self.get_structural_link(io, predefined.input_link)
            self.goal_stack.output_link = self.get_structural_link(io, predefined.output_link)
        proposal = self.instantiation_reader.get_preference(row.proposal)
        if proposal:
            require_consistent(
                proposal.wme.slot is goal.proposal_slot, "a selected operator must be proposed"
            )
            self.goal_stack.install_operator(goal, proposal)
            goal.selection_knowledge = self.instantiation_reader.acquire_selection_knowledge(
                row.selection_knowledge
            )

    def get_structural_wme(self, identifier: Symbol, attribute: Symbol) -> Wme:
        """Return the oldest WME for `attribute` of `identifier`, which must be architectural."""
        wme = self.memory.find_first_wme(identifier, attribute)
        while wme and wme.next:
            wme = wme.next
        require_consistent(
            wme is not NULL and wme.is_architectural, "a state must have its architectural WMEs"
        )
        return wme

    def get_structural_link(self, identifier: Symbol, attribute: Symbol) -> Symbol:
        """Return the value of `get_structural_wme`, which must be an identifier of its own."""
        link = self.get_structural_wme(identifier, attribute).value
        require_consistent(
            link.kind == IDENTIFIER and link.goal is NULL and link is not identifier,
            "an architectural link must be an object",
        )
        return link

    def restore_wme_fields(self, rows: list[Any]) -> None:
        """Give the committed WMEs the timetags, GDS membership and creators in `rows`.

        A present WME that `rows` has as absent gets a new timetag. In format 2, which omits
        substates, a preference from a substate may have masked it.
        """
        present_wmes = self.memory.collect_wmes()
        for index in range(present_wmes.size):
            present_wmes.items[index].timetag = 0
        self.committer.timetag = 0
        for index in range(self.tables.wmes.size):
            wme = self.tables.wmes.items[index]
            _, _, _, timetag, flags, gds_level, creator_number, creation_decision = rows[index]
            if flags & IS_PRESENT or not wme.is_present:
                wme.timetag = require_count(timetag)
            if wme.is_present:
                self.committer.timetag = max(self.committer.timetag, wme.timetag)
            if gds_level:
                wme.gds_goal_number = self.goal_stack.get_goal(
                    require_integer(gds_level, TOP_LEVEL + 1, self.goal_stack.goals_by_level.size)
                ).number
            wme.creator_rule_number = require_index(
                creator_number, self.rule_registry.rules_by_number.size
            )
            wme.creation_decision = require_integer(
                creation_decision, -HASH_MASK - 1, HASH_MASK + 1
            )
        timetags: set[int] = set()
        for index in range(present_wmes.size):
            wme = present_wmes.items[index]
            if not wme.timetag:
                self.committer.timetag += 1
                wme.timetag = self.committer.timetag
            timetags.add(wme.timetag)
        require_consistent(len(timetags) == present_wmes.size, "timetags must be unique")

    def restore_identifiers(self, rows: list[Any]) -> None:
        """Restore the long-term identifiers and the spanning tree in `rows`.

        The tree determines the conditions that connect a chunk, and the order of garbage removal.
        """
        for symbol_index, lti_number, last_level, rank, tree_link, incoming_links in rows:
            identifier = self.tables.get_symbol(symbol_index)
            require_consistent(identifier.kind == IDENTIFIER, "a constant has no links")
            identifier.lti_number = require_index(lti_number, 2 * MAX_RANK)
            if identifier.level == UNREACHABLE_LEVEL:
                identifier.last_reachable_level = require_integer(
                    last_level, TOP_LEVEL, UNREACHABLE_LEVEL + 1
                )
            elif tree_link != -1 and not identifier.goal:
                identifier.tree_link = self.get_incoming_link(identifier, tree_link)
                identifier.rank = require_integer(rank, -MAX_RANK, MAX_RANK)
            for link_code in incoming_links:
                link = self.get_incoming_link(identifier, link_code)
                other_links = WME_LINKS.remove_item(identifier.incoming_links, link)
                identifier.incoming_links = WME_LINKS.insert_item(other_links, link)
        for index in range(self.tables.symbols.size):
            symbol = self.tables.symbols.items[index]
            if symbol.kind == IDENTIFIER and symbol.level != UNREACHABLE_LEVEL:
                self.require_valid_identifier(symbol)

    def restore_change_log(self, snapshot: KernelSnapshot) -> None:
        """Watch the identifiers that `snapshot` watches, and log its unreported changes."""
        for symbol_index in snapshot.watched_identifiers:
            self.tables.get_symbol(symbol_index).is_watched = True
        for index in range(self.tables.wmes.size):
            wme = self.tables.wmes.items[index]
            wme.is_reported_present = wme.is_present and wme.id.is_watched
        for wme_index in snapshot.changed_wmes:
            wme = self.tables.get_wme(wme_index)
            wme.is_reported_present = not wme.is_present
            self.committer.change_log.log_change(wme)

    def get_incoming_link(self, identifier: Symbol, link_code: Any) -> WmeLink:
        """Return the link for `link_code`. Raise ValueError unless it leads to `identifier`."""
        code = require_count(link_code)
        wme = self.tables.get_wme(code >> 1)
        link = wme.attribute_link if code & 1 else wme.value_link
        require_consistent(
            link is not NULL and (wme.attribute if code & 1 else wme.value) is identifier,
            "a link must lead to its identifier",
        )
        return link

    def require_valid_identifier(self, identifier: Symbol) -> None:
        """Raise ValueError unless the reachable `identifier` has a valid name and tree link."""
        require_consistent(
            identifier.integer <= self.symbols.identifier_counters.items[identifier.letter]
            and self.symbols.find_identifier(identifier.letter, identifier.integer) is identifier,
            "each identifier must have its own name",
        )
        if not identifier.goal:
            source = identifier.tree_link.wme.id
            require_consistent(
                source.level == identifier.level and source.rank < identifier.rank,
                "tree links must lead away from a state",
            )
