"""Takes a snapshot of a kernel between two elaboration cycles.

The Rete is omitted, because it follows from the rules and working memory. No table depends on the
join plans, so equal kernels have equal snapshots.
"""

from typing import Any, Final

from cogarch.errors import ActionError
from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Sorter, Stack
from cogarch.kernel.base.records import (
    IDENTIFIER,
    RETRACTING,
    TOP_LEVEL,
    UNREACHABLE_LEVEL,
    Action,
    Goal,
    Instantiation,
    Preference,
    SelectionKnowledge,
    Symbol,
    Token,
    Wme,
    WmeLink,
)
from cogarch.kernel.base.snapshot_tables import SnapshotTables
from cogarch.kernel.base.snapshot_types import (
    BUILT_IN_RULE_COUNT,
    IS_ARCHITECTURAL,
    IS_O_SUPPORTED,
    IS_PRESENT,
    IS_PROPOSAL,
    IS_SELECTED,
    GoalRow,
    InstantiationRow,
    KernelSnapshot,
)
from cogarch.kernel.decision.decider import Decider
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.instantiations.instantiations import update_sort_order
from cogarch.kernel.io.io_links import IoLinks
from cogarch.kernel.io.snapshot_rules import RuleRowWriter
from cogarch.kernel.rules.function_table import FunctionTable
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.working_memory.change_log import ChangeLog
from cogarch.kernel.working_memory.symbols import SymbolTable

MAX_TABLE_SIZE: Final = 0x4000_0000


class SnapshotWriter:
    """Writes one snapshot: assigns an index to each live record, then builds the rows."""

    def __init__(self, decider: Decider, io_links: IoLinks, functions: FunctionTable) -> None:
        self.decider = decider
        self.io_links = io_links
        self.goal_stack: GoalStack = decider.goal_stack
        self.symbols: SymbolTable = decider.goal_stack.symbols
        self.rule_registry: RuleRegistry = decider.goal_stack.network.rule_registry
        self.base_mark: int = self.symbols.reserve_marks(MAX_TABLE_SIZE)
        self.tables = SnapshotTables(self.base_mark)
        self.rule_writer = RuleRowWriter(self.tables, self.rule_registry, functions)
        self.instantiations = Stack[Instantiation]()
        self.unsorted_instantiations = Stack[Instantiation]()
        self.sorter = Sorter[Instantiation]()
        self.selection_knowledge = Stack[SelectionKnowledge]()
        self.preferences = Stack[Preference]()
        # Indexes into `preferences`, by `compute_preference_key`. A Preference has no mark.
        self.preference_indexes: dict[int, list[int]] = {}
        self.reversed_wmes = Stack[Wme]()

    def take_snapshot(self) -> KernelSnapshot:
        """Return the snapshot. All changes must be committed."""
        self.register_rules()
        self.register_working_memory()
        self.register_instantiations()
        # Building a row can register the records of the tables that follow.
        reinforcement = self.goal_stack.reinforcement_hook.export_state(self.tables)
        activation = self.decider.committer.activation_hook.export_state(self.tables)
        changed_wmes = self.list_changed_wmes()
        goals = []
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            goals.append(self.build_goal_row(self.goal_stack.get_goal(level)))
        instantiations = []
        for index in range(self.instantiations.size):
            instantiations.append(self.build_instantiation_row(self.instantiations.items[index]))
        preferences = self.build_preference_rows()
        rules = []
        for index in range(BUILT_IN_RULE_COUNT, self.tables.rules.size):
            rules.append(self.rule_writer.build_row(self.tables.rules.items[index]))
        wmes = []
        for index in range(self.tables.wmes.size):
            wmes.append(self.build_wme_row(self.tables.wmes.items[index]))
        values = []
        identifiers = []
        watched_identifiers = []
        for index in range(self.tables.symbols.size):
            symbol = self.tables.symbols.items[index]
            values.append(self.symbols.get_value(symbol))
            if symbol.kind == IDENTIFIER:
                identifiers.append(self.build_identifier_row(symbol))
                if symbol.is_watched:
                    watched_identifiers.append(index)
        identifier_counters = []
        for letter in range(ord("A"), ord("Z") + 1):
            identifier_counters.append(self.symbols.identifier_counters.items[letter])
        forced_operator: Any = self.decider.forced_operator
        return KernelSnapshot(
            epoch=self.symbols.epoch,
            identifier_counters=identifier_counters,
            symbols=values,
            identifiers=identifiers,
            wmes=wmes,
            watched_identifiers=watched_identifiers,
            changed_wmes=changed_wmes,
            rule_names=list(self.rule_registry.names),
            reserved_rule_numbers=dict(self.rule_registry.reserved_numbers),
            function_names=list(self.rule_writer.function_indexes),
            rules=rules,
            goals=goals,
            highest_changed_level=self.goal_stack.instantiations.highest_changed_level,
            instantiations=instantiations,
            has_pending_instantiations=True,
            selection_knowledge=self.build_selection_knowledge_rows(),
            preferences=preferences,
            asserted_preferences=self.list_asserted_preferences(),
            forced_operator=forced_operator,
            io_links=self.build_io_links_row(),
            reinforcement=reinforcement,
            activation=activation,
        )

    def register_rules(self) -> None:
        """Register the built-in rules, then the registry's rules in load order."""
        self.tables.register_rule(self.decider.items.rule)
        self.tables.register_rule(self.decider.non_numeric_items.rule)
        for number in range(self.rule_registry.rules_by_number.size):
            self.tables.register_rule(self.rule_registry.rules_by_number.items[number])

    def register_working_memory(self) -> None:
        """Register the states and each WME that they reach, oldest first per identifier."""
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            self.tables.register_symbol(self.goal_stack.get_goal(level).id)
        index: int = 0
        while index < self.tables.symbols.size:
            symbol = self.tables.symbols.items[index]
            index += 1
            slot = symbol.slots if symbol.kind == IDENTIFIER else NULL
            while slot:
                wme = slot.wmes
                while wme:
                    self.reversed_wmes.push(wme)
                    wme = wme.next
                slot = slot.next
            while self.reversed_wmes.size:
                self.tables.register_wme(self.reversed_wmes.pop())

    def register_instantiations(self) -> None:
        """Register every live instantiation, with its preferences."""
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            self.register_goal_instantiations(self.goal_stack.get_goal(level))
        self.register_matches()
        for index in range(self.tables.wmes.size):
            preference = self.tables.wmes.items[index].preferences
            while preference:
                self.register_instantiation(preference.instantiation)
                preference = preference.next
        index = 0
        while index < self.instantiations.size:
            self.register_references(self.instantiations.items[index])
            index += 1

    def register_goal_instantiations(self, goal: Goal) -> None:
        """Register the instantiation list of `goal`, oldest first, which the reader preserves."""
        instantiation = goal.instantiations
        while instantiation:
            self.unsorted_instantiations.push(instantiation)
            instantiation = instantiation.next_of_goal
        while self.unsorted_instantiations.size:
            self.register_instantiation(self.unsorted_instantiations.pop())

    def register_matches(self) -> None:
        """Register the instantiations that are matched, retracting or retained by a goal."""
        found = self.unsorted_instantiations
        for number in range(self.rule_registry.rules_by_number.size):
            rule = self.rule_registry.rules_by_number.items[number]
            token = rule.node.tokens if rule else NULL
            while token:
                instantiation = token.instantiations
                while instantiation:
                    if instantiation.rule is rule:
                        found.push(instantiation)
                    instantiation = instantiation.next_of_token
                token = token.next_at_node
        self.collect_justifications()
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            instantiation = self.goal_stack.get_goal(level).retraction_queue.head
            while instantiation:
                found.push(instantiation)
                instantiation = instantiation.next
        for index in range(found.size):
            update_sort_order(found.items[index])
        self.sorter.sort_items(found.items, found.size)
        for index in range(found.size):
            self.register_instantiation(found.items[index])
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            goal = self.goal_stack.get_goal(level)
            if goal.proposal:
                self.register_instantiation(goal.proposal.instantiation)
            self.register_selection_knowledge(goal.selection_knowledge)

    def collect_justifications(self) -> None:
        """Push the matched justifications onto `unsorted_instantiations`."""
        tokens = Stack[Token]()
        token = self.goal_stack.network.justification_node.tokens
        while token:
            if not token.parent:
                tokens.push(token)
            token = token.next_at_node
        while tokens.size:
            token = tokens.pop()
            if token.instantiations:
                self.unsorted_instantiations.push(token.instantiations)
            token = token.children
            while token:
                tokens.push(token)
                token = token.next

    def register_instantiation(self, instantiation: Instantiation) -> int:
        """Return the index of `instantiation`, adding it if it has none."""
        # Backtracing uses the positive marks, so this class uses the negative ones.
        if -instantiation.mark < self.base_mark:
            instantiation.mark = -(self.base_mark + self.instantiations.size)
            self.instantiations.push(instantiation)
        return -instantiation.mark - self.base_mark

    def register_selection_knowledge(self, knowledge: SelectionKnowledge) -> int:
        """Return the index of `knowledge`, adding it if it has none, or -1 for NULL."""
        if not knowledge:
            return -1
        if knowledge.mark < self.base_mark:
            knowledge.mark = self.base_mark + self.selection_knowledge.size
            self.selection_knowledge.push(knowledge)
            for index in range(knowledge.instantiation_count):
                self.register_instantiation(knowledge.instantiations[index])
        return knowledge.mark - self.base_mark

    def register_references(self, instantiation: Instantiation) -> None:
        """Register the preferences of `instantiation`, and the instantiations that it retains."""
        preference = instantiation.preferences
        while preference:
            key = self.compute_preference_key(preference)
            self.preference_indexes.setdefault(key, []).append(self.preferences.size)
            self.preferences.push(preference)
            preference = preference.next_of_instantiation
        if instantiation.sources is not NULL:
            for index in range(instantiation.wme_count):
                if instantiation.sources[index]:
                    self.register_instantiation(instantiation.sources[index].instantiation)
        self.register_selection_knowledge(instantiation.selection_knowledge)

    def compute_preference_key(self, preference: Preference) -> int:
        """Combine the indexes of the instantiation and the WME of `preference`."""
        instantiation_index = self.register_instantiation(preference.instantiation)
        return instantiation_index * MAX_TABLE_SIZE + self.tables.register_wme(preference.wme)

    def find_preference_index(self, preference: Preference) -> int:
        """Return the index of the registered `preference`, or -1 for NULL."""
        index: int
        if preference:
            for index in self.preference_indexes[self.compute_preference_key(preference)]:
                if self.preferences.items[index] is preference:
                    return index
        return -1

    def build_goal_row(self, goal: Goal) -> GoalRow:
        return GoalRow(
            self.tables.register_symbol(goal.id),
            goal.impasse,
            self.find_preference_index(goal.proposal),
            self.register_selection_knowledge(goal.selection_knowledge),
            goal.has_changed_preferences,
            goal.paused_elaboration,
            goal.force_learn,
            goal.dont_learn,
            goal.has_learned_in_substate,
        )

    def build_instantiation_row(self, instantiation: Instantiation) -> Any:
        wmes = []
        sources = []
        has_sources = instantiation.sources is not NULL
        # Otherwise its WMEs may have been freed.
        if has_sources or instantiation.token is not NULL or instantiation.is_suspended:
            for index in range(instantiation.wme_count):
                wmes.append(self.tables.register_wme(instantiation.wmes[index]))
                if has_sources:
                    sources.append(self.find_preference_index(instantiation.sources[index]))
        is_retracting = instantiation.stage == RETRACTING
        fields = (
            self.tables.register_rule(instantiation.rule),
            instantiation.stage,
            instantiation.is_o_supported,
            instantiation.level,
            wmes,
            sources if has_sources else None,
            # A justification without a match may have released its negations.
            self.tables.register_rule(instantiation.negation_rule if instantiation.token else NULL),
            instantiation.blocks_chunking,
            instantiation.goal is not NULL,
            instantiation.is_suspended,
            instantiation.is_in_gds,
            self.register_selection_knowledge(instantiation.selection_knowledge),
            instantiation.chain_depth,
            instantiation.decision,
            instantiation.order,
            instantiation.hash if is_retracting else 0,
            instantiation.max_timetag if is_retracting else 0,
        )
        return tuple.__new__(InstantiationRow, fields)

    def build_selection_knowledge_rows(self) -> list[list[int]]:
        rows = []
        for knowledge_index in range(self.selection_knowledge.size):
            knowledge = self.selection_knowledge.items[knowledge_index]
            row = []
            for index in range(knowledge.instantiation_count):
                row.append(self.register_instantiation(knowledge.instantiations[index]))
            rows.append(row)
        return rows

    def build_preference_rows(self) -> list[Any]:
        rows = []
        instantiation: Instantiation = NULL
        action: Action = NULL
        action_index: int = 0
        for index in range(self.preferences.size):
            preference = self.preferences.items[index]
            if preference.instantiation is not instantiation:
                instantiation = preference.instantiation
                action = instantiation.rule.actions
                action_index = 0
            # An instantiation's preferences are in the order of their actions.
            while preference.action and action is not preference.action:
                action = action.next
                action_index += 1
            rows.append(
                (
                    self.register_instantiation(instantiation),
                    self.tables.register_wme(preference.wme),
                    preference.kind,
                    self.tables.register_symbol(preference.referent),
                    action_index if preference.action else -1,
                    preference.is_cancelled,
                    preference.is_returned,
                    preference.is_in_gds,
                    preference.is_consumed,
                )
            )
        return rows

    def list_asserted_preferences(self) -> list[int]:
        """Return the indexes of the asserted preferences, in an order that rebuilds each list."""
        indexes = []
        for index in range(self.tables.wmes.size):
            preference = self.tables.wmes.items[index].preferences
            while preference:
                indexes.append(self.find_preference_index(preference))
                preference = preference.next
        return indexes[::-1]

    def list_changed_wmes(self) -> list[int]:
        """Register the WMEs that have a net change in the change log, and return their indexes."""
        change_log: ChangeLog = self.decider.committer.change_log
        change_log.compact_log()
        indexes = []
        for index in range(change_log.changed_wmes.size):
            indexes.append(self.tables.register_wme(change_log.changed_wmes.items[index]))
        return indexes

    def build_wme_row(self, wme: Wme) -> Any:
        flags: int = IS_PRESENT if wme.is_present else 0
        if wme.slot.is_acceptable:
            flags |= IS_PROPOSAL
        if wme.is_architectural:
            flags |= IS_ARCHITECTURAL
        if wme.is_o_supported:
            flags |= IS_O_SUPPORTED
        if wme.id.goal and wme.id.goal.operator_wme is wme:
            flags |= IS_SELECTED
        dependent_goal = self.goal_stack.find_dependent_goal(wme)
        return (
            self.tables.register_symbol(wme.id),
            self.tables.register_symbol(wme.attribute),
            self.tables.register_symbol(wme.value),
            wme.timetag,
            flags,
            dependent_goal.level if dependent_goal else 0,
            wme.creator_rule_number,
            wme.creation_decision,
        )

    def build_identifier_row(self, identifier: Symbol) -> Any:
        links = []
        link = identifier.incoming_links
        if link and link.next:
            while link:
                if link.wme.id.letter:  # Excludes the hidden WMEs that list the states.
                    links.append(self.encode_link(link))
                link = link.next
            links.reverse()
        return (
            self.tables.register_symbol(identifier),
            identifier.lti_number,
            identifier.last_reachable_level,
            0 if identifier.level == UNREACHABLE_LEVEL else identifier.rank,
            self.encode_link(identifier.tree_link) if identifier.tree_link else -1,
            links,
        )

    @never_raises
    def encode_link(self, link: WmeLink) -> int:
        return 2 * (link.wme.mark - self.base_mark) + (link is link.wme.attribute_link)

    def build_io_links_row(self) -> tuple[list[Any], int, int]:
        attributes = []
        for attribute in self.io_links.input_attributes:
            try:
                attributes.append(self.decider.committer.change_log.validate_constant(attribute))
            except ActionError:  # The update rejected this attribute.
                continue
        return attributes, self.io_links.last_command_timetag, self.io_links.reward_number
