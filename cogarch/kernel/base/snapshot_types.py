"""A kernel's rules, goal stack, working memory and instantiations, as plain data.

Saved files store the items of each row by position, so their order is part of the file format.
"""

from typing import Any, NamedTuple

from cogarch.kernel.base.values import Value
from cogarch.language import model

MAX_COUNTER_VALUE = 2**46  # Sufficient for years of running, and far below 64-bit overflow.
# The rules that support ^item and ^non-numeric have the first rule indexes, and no rows.
BUILT_IN_RULE_COUNT = 2

# Bit flags of a WME row.
IS_PROPOSAL = 1
IS_ARCHITECTURAL = 2
IS_O_SUPPORTED = 4
IS_SELECTED = 8
IS_PRESENT = 16


class RuleRow(NamedTuple):
    """A rule that is registered, or that an instantiation or an RL update still refers to."""

    number: int  # 0 for a justification or a retrieval.
    kind: str  # "" if it is not registered.
    source: model.Rule | None
    # For a rule without `source`: (letter per variable, scope, actions, support, is template).
    body: Any
    firing_count: int
    has_interrupt: bool
    rl_value: tuple[float, float, int] | None  # Immediate value, future value and update count.
    last_fired_cycle: int = 0
    has_support_warning: bool = False
    is_retrieval: bool = False
    duplicate_count_decision: int = 0
    duplicate_count: int = 0
    source_rule_number: int = 0
    generation: int = 0
    lineage: tuple[int, ...] = ()
    function_usage_index: int = 0


class GoalRow(NamedTuple):
    """A state on the goal stack."""

    state: int
    impasse: int
    proposal: int  # The preference that made the selected operator a candidate.
    selection_knowledge: int
    has_changed_preferences: bool
    paused_elaboration: int = 0
    force_learn: bool = False
    dont_learn: bool = False
    has_learned_in_substate: bool = False


class InstantiationRow(NamedTuple):
    """An instantiation that is matched or queued, or that a preference or backtrace retains."""

    rule: int
    stage: int
    is_o_supported: bool
    level: int
    wmes: list[int]  # Empty if the instantiation no longer retains its WMEs.
    sources: list[int] | None  # Per WME, the preference that supported it.
    negation_rule: int
    blocks_chunking: bool
    has_goal: bool = True
    is_suspended: bool = False
    is_in_gds: bool = False
    selection_knowledge: int = -1
    chain_depth: int = 0
    decision: int = 0
    order: int = 0
    # The hash and the maximum timetag of a lost match, whose WMEs may have new timetags.
    match_hash: int = 0
    max_timetag: int = 0


class KernelSnapshot(NamedTuple):
    """Tables of rows. A row refers to a row of another table by index, and -1 means none."""

    epoch: int
    identifier_counters: list[int]  # Last identifier number assigned, per letter.
    symbols: list[Value]  # The top state is first.
    # (symbol, long-term identifier, last reachable level, rank, tree link, incoming links if there
    # are several, oldest first). A link is twice a WME's index, plus 1 for its attribute.
    identifiers: list[tuple[int, int, int, int, int, list[int]]]
    # (identifier, attribute, value, timetag, flags, level of the goal whose GDS has it or 0,
    # number of the rule that gave it o-support, decision in which it did), oldest first per slot
    wmes: list[tuple[int, int, int, int, int, int, int, int]]
    watched_identifiers: list[int]  # Those whose changes episodic memory records.
    changed_wmes: list[int]  # Added to or removed from those identifiers since the last episode.
    rule_names: list[str]  # By rule number, including excised rules.
    reserved_rule_numbers: dict[str, int]
    function_names: list[str]  # The functions that rule bodies call.
    rules: list[RuleRow]
    goals: list[GoalRow]
    highest_changed_level: int
    instantiations: list[InstantiationRow]
    # Whether `instantiations` has the matches that have not fired. If not, matching finds them.
    has_pending_instantiations: bool
    selection_knowledge: list[list[int]]  # Instantiations.
    # (instantiation, WME, kind, referent, index of its rule's action, is cancelled, is returned,
    # is in GDS, is consumed)
    preferences: list[tuple[int, int, int, int, int, bool, bool, bool, bool]]
    asserted_preferences: list[int]  # Oldest first per WME.
    forced_operator: Value | None
    # (attributes that the world set, timetag of the last command taken, reward identifier number)
    io_links: tuple[list[Value], int, int]
    reinforcement: Any  # From ReinforcementHook.export_state.
    activation: Any  # From ActivationHook.export_state.
