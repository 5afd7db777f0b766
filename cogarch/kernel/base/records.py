"""Layouts of the records that several kernel components share.

Each docstring names the record's owner. A record with a `reference_count` is freed when its last
reference is released. The fields that matching reads come first, so that they share a cache line.
"""

from typing import Final

from cogarch.kernel.base.allocators import Array, Int32, IntrusiveList, Record, UInt8, never_raises

# Symbol kinds. Numeric kinds come first. An integer that exceeds 62 bits is a BIG_INTEGER.
INTEGER: Final = 0
FLOAT: Final = 1
BIG_INTEGER: Final = 2
STRING: Final = 3
IDENTIFIER: Final = 4
VARIABLE: Final = 5

TOP_LEVEL: Final = 1  # Level of the top state. Each substate adds 1.
# Level of an identifier that is reachable from no state.
UNREACHABLE_LEVEL: Final = 1_000_000_000

# Preference kinds.
ACCEPTABLE: Final = 0
REQUIRE: Final = 1
REJECT: Final = 2
PROHIBIT: Final = 3
BEST: Final = 4
WORST: Final = 5
UNARY_INDIFFERENT: Final = 6
BETTER: Final = 7
WORSE: Final = 8
BINARY_INDIFFERENT: Final = 9
NUMERIC_INDIFFERENT: Final = 10

# Relations. IS_STATE and all later relations are unary.
EQUAL: Final = 0
NOT_EQUAL: Final = 1
LESS: Final = 2
GREATER: Final = 3
LESS_OR_EQUAL: Final = 4
GREATER_OR_EQUAL: Final = 5
SAME_TYPE: Final = 6
SAME_LTI: Final = 7
DIFFERENT_LTI: Final = 8
IS_STATE: Final = 9
ONE_OF: Final = 10
HAS_LTI: Final = 11
HAS_NO_LTI: Final = 12
LITERAL: Final = 13

# Lifecycle stages of an instantiation.
PENDING: Final = 0
MATCHING: Final = 1
RETRACTING: Final = 2
FINISHED: Final = 3

# Join kinds, by the WME fields that form the lookup key.
JOIN_BY_SLOT: Final = 0  # Identifier and attribute.
JOIN_BY_IDENTIFIER: Final = 1
JOIN_BY_VALUE: Final = 2  # Attribute, and value if it is bound.
JOIN_BY_SCAN: Final = 3
JOIN_DISPATCH: Final = 4
NO_LOCATION: Final = -1  # Location of a constant or of an unbound variable.

# Support that a rule declares.
COMPUTED_SUPPORT: Final = 0
I_SUPPORT: Final = 1
O_SUPPORT: Final = 2

# Decision outcomes.
NO_IMPASSE: Final = 0
CONSTRAINT_FAILURE: Final = 1
CONFLICT: Final = 2
TIE: Final = 3
OPERATOR_NO_CHANGE: Final = 4
STATE_NO_CHANGE: Final = 5


class Symbol(Record):
    """An interned constant, identifier or variable. Reference counted; allocated by SymbolTable."""

    next_in_bucket: Symbol
    hash: Int32
    serial_hash: Int32  # Hash of `serial`, for use in the keys of other tables.
    reference_count: Int32
    kind: UInt8
    # Integer value, identifier number, variable index, or index of a boxed value.
    integer: int
    mark: int  # Scratch field for traversals. See SymbolTable.reserve_marks.
    # Fields of an identifier.
    goal: Goal
    slots: Slot
    attribute_mask: Int32  # Bloom filter of the attributes for which it has had a slot.
    wildcard_slot: Slot  # Holds the subscriptions to all attributes of this identifier.
    incoming_links: WmeLink
    tree_link: WmeLink  # Its edge in the spanning tree that proves it reachable at `level`.
    rank: int  # Greater than the rank of the source of `tree_link`.
    level: Int32
    last_reachable_level: Int32
    letter: UInt8
    lti_number: int  # Number of the linked long-term identifier (LTI), or 0.
    is_watched: bool  # Whether ChangeLog records changes to its WMEs.
    # Fields of an attribute.
    attribute_index_slot: Slot  # Holds the subscriptions to this attribute on any identifier.
    slot_count: Int32  # Number of slots with this attribute, including value index slots.
    fanout: Int32  # Approximate maximum number of values on one non-state identifier.
    state_fanout: Int32
    # Sum over its slots of -1 for the first value and 2 for each further value.
    multi_value_score: Int32
    has_state_values: bool
    # Approximate maximum number of identifiers per value; 0 if not indexed.
    value_fanin: Int32
    # Fields of a constant.
    float_value: float
    serial: int  # Creation sequence number.


class Slot(Record):
    """The WMEs with one identifier and attribute, and the subscriptions to them.

    With the wildcard symbol in other fields, the same record implements the matcher's other
    indexes. Reference counted; allocated by WorkingMemory.
    """

    next_in_bucket: Slot
    hash: Int32
    reference_count: Int32
    id: Symbol
    attribute: Symbol
    value: Symbol
    wmes: Wme
    inline_wme: Wme  # Stored outside the WME hash table, because most slots have one WME.
    subscriptions: Subscription
    wme_count: Int32
    hashed_wme_count: Int32  # Number of its WMEs in the WME hash table.
    value_subscription_count: UInt8  # Subscriptions here that filter by one value.
    redirected_subscription_count: Int32  # Subscriptions redirected to a per-value slot.
    is_acceptable: bool
    is_activated: bool  # Whether a WME of this slot has been added to the matcher.
    index_entries: WmeLink  # Replaces `wmes` when `id` is the wildcard.
    next: Slot
    previous: Slot


class Wme(Record):
    """An (identifier, attribute, value) triple, which is in working memory if `is_present`.

    Reference counted; allocated by WorkingMemory.
    """

    reference_count: Int32
    id: Symbol
    attribute: Symbol
    value: Symbol
    slot: Slot
    timetag: int
    next: Wme
    previous: Wme
    tokens: Token
    preferences: Preference  # Sorted by level, top state first, then newest first.
    value_link: WmeLink
    # In the incoming links of an identifier attribute, or else in the value index.
    attribute_link: WmeLink
    mark: int
    gds_goal_number: Int32  # Number of the highest goal whose GDS contains this WME, or 0.
    creator_rule_number: Int32  # Number of the rule that gave it o-support.
    creation_decision: Int32  # Decision in which it received o-support.
    support_count: Int32
    reject_count: Int32
    activation_index: Int32  # Index of its working-memory activation record, or 0 if untracked.
    is_o_supported: bool  # O-support from the top state, which stores no Preference.
    is_architectural: bool  # Created by the architecture or by input, so rules cannot reject it.
    is_present: bool
    is_in_slot_list: bool
    is_dirty: bool
    is_logged: bool  # Whether it is in ChangeLog's list of changed WMEs.
    is_reported_present: bool  # Value of `is_present` as last reported by ChangeLog.
    next_in_bucket: Wme
    hash: Int32


class WmeLink(Record):
    """A WME's node in an incoming-link list or a value index. Owned by the WME."""

    wme: Wme
    next: WmeLink
    previous: WmeLink


class Preference(Record):
    """One preference. Owned by its instantiation, to which it holds a reference while asserted."""

    wme: Wme  # For an operator preference, the acceptable-preference WME.
    referent: Symbol
    instantiation: Instantiation
    action: Action
    next_of_instantiation: Preference
    next: Preference
    previous: Preference
    kind: UInt8
    is_asserted: bool
    is_cancelled: bool
    is_returned: bool  # Whether it is a result that a justification or chunk has copied.
    is_in_gds: bool  # Traced into its goal's GDS, as are all older preferences of its WME.
    is_consumed: bool  # A reject that has already been applied, with o-support in a substate.


class Instantiation(Record):
    """One complete match of a rule, from its detection until no backtrace can reach it.

    Reference counted; allocated by InstantiationManager.
    """

    next_in_bucket: Instantiation
    hash: int  # Weighted sum of its WMEs' timetags. Also the secondary sort key.
    order: int
    rule: Rule
    token: Token
    next_of_token: Instantiation
    previous_of_token: Instantiation
    # One per positive condition. Counted references only if `sources` is set, or while suspended.
    wmes: Array[Wme]
    # Support of each WME. Stored in substates, or for activation.
    sources: Array[Preference]
    preferences: Preference
    selection_knowledge: SelectionKnowledge
    negation_rule: Rule  # Holds the negated conditions of a justification.
    justification_token: Token  # Root of a justification's private token chain.
    goal: Goal
    queue: InstantiationQueue
    next: Instantiation
    previous: Instantiation
    next_of_goal: Instantiation
    previous_of_goal: Instantiation
    decision: int
    max_timetag: int
    mark: int
    reference_count: Int32
    wme_count: Int32
    level: Int32
    # Length of the longest chain of same-goal instantiations that supports it.
    chain_depth: Int32
    stage: UInt8
    is_o_supported: bool
    is_suspended: bool
    is_in_gds: bool
    # Depends on something that a chunk cannot test, such as ^quiescence t.
    blocks_chunking: bool


class SelectionKnowledge(Record):
    """The instantiations whose preferences determined one operator selection.

    Reference counted; allocated by InstantiationManager.
    """

    instantiations: Array[Instantiation]
    mark: int
    instantiation_count: Int32
    reference_count: Int32


class InstantiationQueue(Record):
    """A list of instantiations that are pending firing or retraction. Owned by its goal."""

    head: Instantiation


class Goal(Record):
    """A state on the goal stack. Owned by GoalStack."""

    id: Symbol
    parent: Goal
    child: Goal
    elaboration_queue: InstantiationQueue
    application_queue: InstantiationQueue
    retraction_queue: InstantiationQueue
    instantiations: Instantiation
    proposal_slot: Slot
    superstate_wme: Wme
    reward_link: Symbol
    operator_wme: Wme
    proposal: Preference  # The preference that made the selected operator a candidate.
    selection_knowledge: SelectionKnowledge
    number: Int32  # Distinguishes it from previous goals at the same level.
    level: Int32
    impasse: UInt8
    paused_elaboration: UInt8
    # Whether its operator preferences changed since the last decision.
    has_changed_preferences: bool
    force_learn: bool
    dont_learn: bool
    has_learned_in_substate: bool


class Condition(Record):
    """A WME pattern in which each field is one constant or variable. Owned by its scope."""

    id: Symbol
    attribute: Symbol
    value: Symbol
    next: Condition
    literalization_cause: Int32  # In a learned rule, the reason why `value` was not variablized.
    is_acceptable: bool


class Constraint(Record):
    """A unary or binary relation on the terms of a scope. Owned by the scope."""

    left: Symbol
    right: Symbol
    choices: Array[Symbol]
    next: Constraint
    relation: UInt8
    choice_count: Int32


class Scope(Record):
    """The conditions of a rule or of one negation. Owned by the rule or the enclosing scope."""

    conditions: Condition
    last_condition: Condition
    constraints: Constraint
    negations: Scope
    next: Scope


class Expression(Record):
    """A constant or variable if `symbol` is set, else a call.

    Owned by its action or enclosing call.
    """

    symbol: Symbol
    arguments: Expression
    next: Expression
    function_number: Int32


class Action(Record):
    """Creates a preference or, if `id` is NULL, only evaluates `value`. Owned by its rule."""

    id: Symbol
    attribute: Expression
    value: Expression
    referent: Expression
    next: Action
    kind: UInt8
    line: Int32


class Rule(Record):
    """A rule in the kernel's representation. Allocated by RuleBuilder.

    Reference counted: RuleRegistry and each of the rule's instantiations hold a reference.
    """

    # Per token of a match, leaf first: its condition index, or -1.
    condition_indexes: Array[Int32]
    # Per variable: 4 * condition index + field, or the negated letter of a new identifier.
    variable_locations: Array[Int32]
    actions: Action
    next: Rule
    firing_count: int
    last_fired_cycle: int
    previous: Rule
    next_allocated: Rule
    previous_allocated: Rule
    node: BetaNode
    scope: Scope
    shared_parts_owner: Rule  # Counted reference to the rule that owns the parts that both share.
    next_in_bucket: Rule
    hash: Int32  # Hash of its canonical form.
    plan_hash: Int32
    past_attempt_count: int  # Match attempts at its unshared nodes under previous join plans.
    mark: int
    # Fields of an RL rule.
    expected_current_reward: float
    expected_future_reward: float
    update_count: int
    # Fields of a rule from which chunks are learned.
    duplicate_count_decision: Int32
    # Fields of a learned rule.
    # Flattened pairs of (rule number, decision in which it fired).
    lineage: Array[Int32]
    lineage_size: Int32
    function_usage_index: Int32  # See FunctionUsageTracker.
    source_rule_number: Int32  # Number of the rule that created the result.
    generation: Int32
    duplicate_count: Int32
    number: Int32  # Index in RuleRegistry, or 0 if the rule is not registered.
    reference_count: Int32
    condition_count: Int32
    variable_count: Int32
    token_depth: Int32
    support: UInt8
    is_template: bool
    is_rl_rule: bool
    has_interrupt: bool
    has_support_warning: bool
    is_retrieval: bool  # Whether it represents a retrieval from a long-term memory.


class JoinTest(Record):
    """A constraint compiled for one beta node. Owned by the node.

    Each operand is a constant or a location. A location is 4 * distance + field, where distance 0
    is the new WME, 1 is the WME of the parent token, and so on.
    """

    left: Symbol
    right: Symbol
    choices: Array[Symbol]
    next: JoinTest
    left_location: Int32
    right_location: Int32
    relation: UInt8
    choice_count: Int32


class Join(Record):
    """The WME lookup that the tokens of `parent` perform for one or more child nodes.

    Reference counted by those nodes; allocated by JoinPlanBuilder.
    """

    serial_hash: Int32
    id: Symbol
    attribute: Symbol
    constant_nodes: BetaNode
    variable_nodes: BetaNode
    range_tree: RangeTree  # Set only if `variable_nodes` is long.
    next: Join
    id_location: Int32
    attribute_location: Int32
    value_location: Int32
    kind: UInt8
    constant_node_count: Int32
    is_acceptable: bool
    value: Symbol
    # If set, it activates this join only for identifiers that have `attribute`.
    dispatch_join: Join
    previous: Join
    parent: BetaNode
    next_in_bucket: Join
    hash: Int32
    reference_count: Int32


class RangeTree(Record):
    """An interval tree of a join's `variable_nodes`, sorted by lower bound. Owned by the join.

    The tree is implicit: the middle of each index range is the root of the subtree for that range.
    """

    nodes: Array[BetaNode]
    lower_bounds: Array[float]
    max_upper_bounds: Array[float]  # Maximum upper bound in the subtree rooted at each index.
    size: Int32  # 0 until the tree is built.
    scan_count: Int32  # Linear scans of the nodes before the tree is built.


class BetaNode(Record):
    """One step of a join plan: a positive join, or a negative node if `join` is NULL.

    Reference counted by its children and rules; allocated by JoinPlanBuilder. A negative node owns
    its `subnetwork` and `output_node`.
    """

    join: Join
    value: Symbol
    tests: JoinTest
    joins: Join
    negative_nodes: BetaNode
    rules: Rule
    tokens: Token
    next: BetaNode
    output_node: BetaNode  # Of a negative node: receives its tokens while they are not blocked.
    attempt_count: int  # Total number of attempts to create a token here.
    negative_node_distance: Int32  # Nonzero only on the last node of a subnetwork.
    previous: BetaNode
    parent: BetaNode
    next_in_bucket: BetaNode
    hash: Int32
    serial_hash: Int32
    successor: BetaNode  # Next step of a join plan or of a subnetwork.
    subnetwork: BetaNode  # Of a negative node: the first step of the negated conditions.
    reference_count: Int32


class Token(Record):
    """A partial match. Owned by its parent token."""

    node: BetaNode
    parent: Token
    wme: Wme
    children: Token
    next: Token
    previous: Token
    next_of_wme: Token
    previous_of_wme: Token
    next_at_node: Token
    previous_at_node: Token
    subscriptions: Subscription
    instantiations: Instantiation
    output_token: Token
    blocker_count: Int32
    is_queued: bool
    is_expanded: bool
    is_removed: bool


class Subscription(Record):
    """A token's subscription to a slot. Owned by the token."""

    token: Token
    join: Join
    slot: Slot
    value: Symbol
    next: Subscription
    previous: Subscription
    next_of_token: Subscription
    original_slot: Slot  # Set if the subscription was redirected to a per-value slot.


SLOTS = IntrusiveList(Slot, "next", "previous")
WMES = IntrusiveList(Wme, "next", "previous")
WME_LINKS = IntrusiveList(WmeLink, "next", "previous")
PREFERENCES = IntrusiveList(Preference, "next", "previous")
QUEUED_INSTANTIATIONS = IntrusiveList(Instantiation, "next", "previous")
INSTANTIATIONS_OF_TOKEN = IntrusiveList(Instantiation, "next_of_token", "previous_of_token")
INSTANTIATIONS_OF_GOAL = IntrusiveList(Instantiation, "next_of_goal", "previous_of_goal")
RULES = IntrusiveList(Rule, "next", "previous")
ALLOCATED_RULES = IntrusiveList(Rule, "next_allocated", "previous_allocated")
JOINS = IntrusiveList(Join, "next", "previous")
BETA_NODES = IntrusiveList(BetaNode, "next", "previous")
CHILD_TOKENS = IntrusiveList(Token, "next", "previous")
TOKENS_OF_WME = IntrusiveList(Token, "next_of_wme", "previous_of_wme")
TOKENS_AT_NODE = IntrusiveList(Token, "next_at_node", "previous_at_node")
SUBSCRIPTIONS = IntrusiveList(Subscription, "next", "previous")


@never_raises
def get_wme_field(wme: Wme, field: int) -> Symbol:
    """Return the identifier, attribute or value of `wme`, for `field` 0, 1 or 2."""
    if field == 2:
        return wme.value
    return wme.attribute if field else wme.id


@never_raises
def get_condition_term(condition: Condition, field: int) -> Symbol:
    """Return the identifier, attribute or value term of `condition`, for `field` 0, 1 or 2."""
    if field == 2:
        return condition.value
    return condition.attribute if field else condition.id
