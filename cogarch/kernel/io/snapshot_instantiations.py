"""Restores the instantiations and preferences of a snapshot, and reattaches them to the Rete."""

from typing import Any, Final

from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.containers import HASH_MASK, Stack
from cogarch.kernel.base.records import (
    BETTER,
    FINISHED,
    IDENTIFIER,
    MATCHING,
    NUMERIC_INDIFFERENT,
    PENDING,
    RETRACTING,
    STRING,
    TOP_LEVEL,
    VARIABLE,
    Action,
    Instantiation,
    InstantiationQueue,
    Preference,
    Rule,
    SelectionKnowledge,
    Symbol,
    get_condition_term,
    get_wme_field,
)
from cogarch.kernel.base.snapshot_tables import (
    SnapshotTables,
    require_consistent,
    require_count,
    require_index,
    require_integer,
)
from cogarch.kernel.base.snapshot_types import InstantiationRow, KernelSnapshot
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.decision.results import are_matched_wmes_present
from cogarch.kernel.instantiations.instantiations import InstantiationManager
from cogarch.kernel.instantiations.match_set import (
    SIGNATURE_MASK,
    MatchSet,
    initialize_match_fields,
)
from cogarch.kernel.io.snapshot_rules import is_registered
from cogarch.kernel.rete.network import Network
from cogarch.kernel.rules.rule_registry import RuleRegistry

MAX_SORT_ORDER: Final = 0x4000_0000_0000


class InstantiationReader:
    """Validates and builds the instantiations of one snapshot, whose other records are in `tables`.

    Holds a reference to each instantiation and SelectionKnowledge until `release_records`.
    """

    def __init__(self, tables: SnapshotTables, goal_stack: GoalStack) -> None:
        self.tables = tables
        self.goal_stack = goal_stack
        self.manager: InstantiationManager = goal_stack.instantiations
        self.network: Network = goal_stack.network
        self.match_set: MatchSet = goal_stack.match_set
        self.rule_registry: RuleRegistry = goal_stack.network.rule_registry
        self.instantiations = Stack[Instantiation]()
        self.preferences = Stack[Preference]()
        self.selection_knowledge = Stack[SelectionKnowledge]()
        self.empty_rule: Rule = goal_stack.instantiations.rule_builder.create_rule()

    def get_instantiation(self, index: Any) -> Instantiation:
        """Return the instantiation at `index`. Raise ValueError if there is none."""
        return self.instantiations.items[require_index(index, self.instantiations.size)]

    def get_preference(self, index: Any) -> Preference:
        """Return the preference at `index`, or NULL for -1. Raise ValueError if there is none."""
        if index == -1:
            return NULL
        return self.preferences.items[require_index(index, self.preferences.size)]

    def acquire_selection_knowledge(self, index: Any) -> SelectionKnowledge:
        """Return a new reference to the SelectionKnowledge at `index`, or NULL for -1."""
        if index == -1:
            return NULL
        knowledge = self.selection_knowledge.items[
            require_index(index, self.selection_knowledge.size)
        ]
        knowledge.reference_count += 1
        return knowledge

    def create_records(self, snapshot: KernelSnapshot) -> None:
        """Create the instantiations of `snapshot`, all FINISHED, and assert their preferences."""
        for row in snapshot.instantiations:
            self.instantiations.push(self.create_instantiation(row))
        self.create_preferences(snapshot.preferences)
        members = Stack[Instantiation]()
        for indexes in snapshot.selection_knowledge:
            members.size = 0
            for member_index in indexes:
                member = self.get_instantiation(member_index)
                require_consistent(member.sources is not NULL, "a backtrace needs sources")
                members.push(member)
            self.selection_knowledge.push(self.manager.create_selection_knowledge(members))
        for index in range(self.instantiations.size):
            self.restore_sources(self.instantiations.items[index], snapshot.instantiations[index])
        for preference_index in snapshot.asserted_preferences:
            preference = self.preferences.items[
                require_index(preference_index, self.preferences.size)
            ]
            require_consistent(
                preference.instantiation.goal is not NULL and not preference.is_asserted,
                "a preference must be asserted once, in an existing state",
            )
            self.manager.assert_preference(preference)

    def create_instantiation(self, row: InstantiationRow) -> Instantiation:
        """Return a new reference to the instantiation for `row`. Its sources are not yet set."""
        wme_indexes = row.wmes
        instantiation = self.manager.create_instantiation(
            self.tables.get_rule(row.rule), len(wme_indexes)
        )
        for index in range(instantiation.wme_count):
            instantiation.wmes[index] = self.tables.get_wme(wme_indexes[index])
        instantiation.stage = FINISHED
        instantiation.is_o_supported = bool(row.is_o_supported)
        instantiation.blocks_chunking = bool(row.blocks_chunking)
        instantiation.is_in_gds = bool(row.is_in_gds)
        instantiation.decision = require_count(row.decision)
        instantiation.order = require_integer(row.order, -MAX_SORT_ORDER, MAX_SORT_ORDER)
        level = instantiation.level = require_integer(row.level, TOP_LEVEL, HASH_MASK)
        if row.has_goal:
            instantiation.goal = self.goal_stack.get_goal(level)
        has_goal = instantiation.goal is not NULL
        require_consistent(
            has_goal or row.stage == FINISHED, "a match must belong to an existing state"
        )
        if row.sources is None:
            require_consistent(
                has_goal and (level == TOP_LEVEL or row.stage == PENDING),
                "an instantiation that has fired in a substate must have sources",
            )
        else:
            require_traceable(instantiation)
            if has_goal:
                self.manager.link_to_goal(instantiation)
            else:
                instantiation.sources = self.manager.source_arrays.allocate_array(
                    instantiation.wme_count
                )
        return instantiation

    def create_preferences(self, rows: list[Any]) -> None:
        """Create a preference for each of `rows`, which are grouped by instantiation."""
        last_preference: Preference = NULL
        actions = Stack[Action]()
        for row in rows:
            instantiation_index, wme_index, kind_code, referent_index, action_index = row[:5]
            instantiation = self.get_instantiation(instantiation_index)
            if not last_preference or last_preference.instantiation is not instantiation:
                require_consistent(
                    instantiation.preferences is NULL, "preferences must be grouped by their owner"
                )
                last_preference = NULL
                actions.size = 0
                action = instantiation.rule.actions
                while action:
                    actions.push(action)
                    action = action.next
            kind = require_index(kind_code, NUMERIC_INDIFFERENT + 1)
            referent: Symbol = self.tables.get_symbol(referent_index) if kind >= BETTER else NULL
            require_consistent(
                kind != NUMERIC_INDIFFERENT or referent.kind < STRING,
                "a numeric preference needs a number",
            )
            wme = self.tables.get_wme(wme_index)
            wme.reference_count += 1
            preference = last_preference = self.manager.add_preference(
                instantiation, last_preference, wme, kind, referent
            )
            self.preferences.push(preference)
            if action_index != -1:
                preference.action = actions.items[require_index(action_index, actions.size)]
            require_consistent(
                instantiation.level == TOP_LEVEL
                or instantiation.blocks_chunking
                or has_matching_action(preference),
                "a preference in a substate must have its action",
            )
            preference.is_cancelled = bool(row[5])
            preference.is_returned = bool(row[6])
            preference.is_in_gds = bool(row[7])
            preference.is_consumed = bool(row[8])

    def restore_sources(self, instantiation: Instantiation, row: InstantiationRow) -> None:
        """Store in `instantiation` what a backtrace follows from it, as listed in `row`."""
        source_indexes = row.sources
        if source_indexes is None:
            return
        for index in range(instantiation.wme_count):
            source = self.get_preference(source_indexes[index])
            self.manager.store_source(instantiation, index, source)
        instantiation.selection_knowledge = self.acquire_selection_knowledge(
            row.selection_knowledge
        )
        instantiation.chain_depth = require_index(row.chain_depth, HASH_MASK // 2)

    def restore_matches(self, snapshot: KernelSnapshot) -> None:
        """Add the rules to the Rete, and give each instantiation its stage in `snapshot`.

        An instantiation that has a match is suspended first, so that the match resumes it.
        """
        rows = snapshot.instantiations
        for index in range(self.instantiations.size):
            self.queue_instantiation(self.instantiations.items[index], rows[index])
        for number in range(self.rule_registry.rules_by_number.size):
            if self.rule_registry.rules_by_number.items[number]:
                self.network.add_rule(self.rule_registry.rules_by_number.items[number])
        self.network.propagate_tokens()
        if not snapshot.has_pending_instantiations:
            return
        # The original discarded the remaining matches, when it removed their states.
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            self.discard_instantiations(self.goal_stack.get_goal(level).elaboration_queue)
            self.discard_instantiations(self.goal_stack.get_goal(level).application_queue)
        for index in range(self.instantiations.size):
            if rows[index].stage == PENDING:
                self.queue_firing(self.instantiations.items[index])

    def queue_instantiation(self, instantiation: Instantiation, row: InstantiationRow) -> None:
        """Unless `row` is FINISHED, attach a justification or queue `instantiation` to retract."""
        stage = require_index(row.stage, FINISHED + 1)
        if stage == FINISHED:
            return
        instantiation.reference_count += 1
        rule = instantiation.rule
        if stage == RETRACTING:
            instantiation.hash = require_index(row.match_hash, SIGNATURE_MASK + 1)
            instantiation.max_timetag = require_count(row.max_timetag)
        else:
            goal = instantiation.goal
            initialize_match_fields(instantiation)
            instantiation.goal = goal
            instantiation.level = goal.level
        if stage == MATCHING and not is_registered(self.rule_registry, rule):
            if are_matched_wmes_present(instantiation):
                self.attach_justification(instantiation, row.negation_rule)
                return
        can_resume = stage != RETRACTING or bool(row.is_suspended)
        self.match_set.queue_retraction(
            instantiation, can_resume and instantiation.wme_count >= rule.condition_count
        )

    def attach_justification(self, instantiation: Instantiation, negation_index: Any) -> None:
        """Match the justification `instantiation`, with the rule at `negation_index` or -1."""
        rule = self.empty_rule if negation_index == -1 else self.tables.get_rule(negation_index)
        require_consistent(
            rule.condition_count == 0 and rule.number == 0 and rule.node is NULL,
            "each justification must have its own negations",
        )
        self.network.attach_justification(instantiation, rule)

    def discard_instantiations(self, queue: InstantiationQueue) -> None:
        while queue.head:
            self.match_set.finish_instantiation(queue.head)

    def queue_firing(self, instantiation: Instantiation) -> None:
        """Make `instantiation`, which its match has resumed, pending again."""
        require_consistent(
            instantiation.stage == MATCHING
            and instantiation.sources is NULL
            and instantiation.preferences is NULL,
            "a pending instantiation must have a match and must not have fired",
        )
        instantiation.stage = PENDING
        goal = instantiation.goal
        self.match_set.enqueue_instantiation(
            instantiation,
            goal.application_queue if instantiation.is_o_supported else goal.elaboration_queue,
        )

    def release_records(self) -> None:
        """Release the reader's references."""
        while self.selection_knowledge.size:
            self.manager.release_selection_knowledge(self.selection_knowledge.pop())
        while self.instantiations.size:
            self.manager.release_instantiation(self.instantiations.pop())
        self.manager.rule_builder.release_rule(self.empty_rule)


def require_traceable(instantiation: Instantiation) -> None:
    """Raise ValueError unless a backtrace can pair the WMEs of `instantiation` with conditions."""
    rule = instantiation.rule
    require_consistent(
        instantiation.wme_count == rule.condition_count
        or (rule.condition_count == 0 and instantiation.blocks_chunking),
        "an instantiation must have one WME per condition",
    )
    condition = rule.scope.conditions
    for index in range(rule.condition_count):
        for field in range(3):
            require_consistent(
                get_condition_term(condition, field).kind == VARIABLE
                or get_wme_field(instantiation.wmes[index], field).kind != IDENTIFIER,
                "only a variable can match an identifier",
            )
        condition = condition.next


def has_matching_action(preference: Preference) -> bool:
    """Return whether `preference` has an action with an expression for each of its fields."""
    action = preference.action
    if action is NULL or action.id is NULL:
        return False
    return preference.referent is NULL or action.referent is not NULL
