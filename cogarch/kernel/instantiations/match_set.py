"""The match set: instantiations that are pending firing or retraction, queued by goal."""

from typing import Final

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import HashTable
from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.records import (
    COMPUTED_SUPPORT,
    FINISHED,
    INSTANTIATIONS_OF_TOKEN,
    MATCHING,
    O_SUPPORT,
    PENDING,
    QUEUED_INSTANTIATIONS,
    RETRACTING,
    TOP_LEVEL,
    Instantiation,
    InstantiationQueue,
    Rule,
    Symbol,
    Token,
)
from cogarch.kernel.instantiations.instantiations import InstantiationManager
from cogarch.kernel.instantiations.support import (
    ELABORATES_OPERATOR,
    MODIFIES_STATE,
    compute_action_effects,
    find_tested_operator,
)
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.working_memory.symbols import SymbolTable

SIGNATURE_MASK: Final = 0x0FFF_FFFF_FFFF_FFFF


class MatchSet:
    """Receives added and removed matches from the Rete network, and maintains the goals' queues.

    A fired instantiation whose match is blocked by a negation, or removed by replanning, is
    suspended until it retracts. If the same WMEs match again before then, it resumes without firing
    again.
    """

    def __init__(
        self,
        symbols: SymbolTable,
        instantiations: InstantiationManager,
        rule_registry: RuleRegistry,
        dispatcher: EventDispatcher,
    ) -> None:
        self.instantiations = instantiations
        self.rule_registry = rule_registry
        self.dispatcher = dispatcher
        self.operator: Symbol = symbols.operator
        self.suspended = HashTable[Instantiation]()
        self.pending_count = 0
        # No goal above this level has a queued instantiation.
        self.highest_pending_level = TOP_LEVEL
        self.suspends_all = False

    def add_match(self, token: Token, rule: Rule) -> None:
        """Queue an instantiation of `rule` for the match `token`, or resume a suspended one."""
        instantiation = self.instantiations.create_instantiation(rule, rule.condition_count)
        current_token = token
        for depth in range(rule.token_depth):
            if rule.condition_indexes[depth] >= 0:
                instantiation.wmes[rule.condition_indexes[depth]] = current_token.wme
            current_token = current_token.parent
        initialize_match_fields(instantiation)
        if self.suspended.size:
            suspended = self.find_suspended(instantiation)
            if suspended:
                self.instantiations.release_instantiation(instantiation)
                self.dequeue_instantiation(suspended)
                suspended.stage = MATCHING
                attach_to_token(suspended, token)
                return
        if not instantiation.goal:  # Its state has been removed.
            self.instantiations.release_instantiation(instantiation)
            return
        attach_to_token(instantiation, token)
        instantiation.is_o_supported = self.compute_o_support(instantiation)
        goal = instantiation.goal
        self.enqueue_instantiation(
            instantiation,
            goal.application_queue if instantiation.is_o_supported else goal.elaboration_queue,
        )
        if rule.has_interrupt:
            self.dispatcher.is_interrupted = True
            self.dispatcher.interrupting_rule = self.rule_registry.names[rule.number]

    def compute_o_support(self, instantiation: Instantiation) -> bool:
        """Return whether `instantiation` has o-support. Warn once per rule about mixed effects."""
        rule = instantiation.rule
        if rule.support != COMPUTED_SUPPORT:
            return rule.support == O_SUPPORT
        operator = find_tested_operator(instantiation)
        if not operator:
            return False
        effects = compute_action_effects(instantiation, operator, self.operator)
        if effects == MODIFIES_STATE | ELABORATES_OPERATOR and not rule.has_support_warning:
            rule.has_support_warning = True
            self.dispatcher.report_warning(
                f"{self.rule_registry.format_rule_label(rule.number, 0)} modifies both its"
                " operator and another object, so all of its actions get i-support. Split it, or"
                " mark it :o-support."
            )
        return effects == MODIFIES_STATE

    @never_raises
    def find_suspended(self, new_match: Instantiation) -> Instantiation:
        """Return the suspended instantiation with the rule and WMEs of `new_match`, or NULL."""
        instantiation = self.suspended.get_bucket_head(new_match.hash)
        while instantiation:
            if instantiation.rule is new_match.rule and instantiation.hash == new_match.hash:
                index: int = 0
                while (
                    index < new_match.wme_count
                    and instantiation.wmes[index] is new_match.wmes[index]
                ):
                    index += 1
                if (
                    index == new_match.wme_count
                    and instantiation.max_timetag == new_match.max_timetag
                ):
                    break
            instantiation = instantiation.next_in_bucket
        return instantiation

    def remove_match(self, instantiation: Instantiation, is_blocked: bool) -> None:
        """Discard `instantiation` if it has not fired, and otherwise queue its retraction.

        The caller has already unlinked it from its token. `is_blocked` means that a negation
        removed the match, in which case the instantiation is suspended.
        """
        instantiation.token = NULL
        if instantiation.stage == PENDING:
            self.finish_instantiation(instantiation)
        else:
            self.queue_retraction(instantiation, is_blocked or self.suspends_all)

    def remove_rule_match(self, token: Token, rule: Rule) -> None:
        """Remove the match of `rule` at `token`, if there is one."""
        instantiation = token.instantiations
        while instantiation and instantiation.rule is not rule:
            instantiation = instantiation.next_of_token
        if instantiation:
            detach_from_token(instantiation)
            self.remove_match(instantiation, False)

    def queue_retraction(self, instantiation: Instantiation, can_resume: bool) -> None:
        """Queue `instantiation` for retraction, and suspend it if `can_resume`."""
        instantiation.stage = RETRACTING
        self.enqueue_instantiation(instantiation, instantiation.goal.retraction_queue)
        if can_resume:
            instantiation.is_suspended = True
            self.suspended.insert_item(instantiation)
            for index in range(instantiation.wme_count):
                instantiation.wmes[index].reference_count += 1

    def finish_instantiation(self, instantiation: Instantiation) -> None:
        """End the match of `instantiation` at any stage, and release the match's reference."""
        if instantiation.token:
            detach_from_token(instantiation)
        self.dequeue_instantiation(instantiation)
        instantiation.stage = FINISHED
        self.instantiations.release_instantiation(instantiation)

    @never_raises
    def enqueue_instantiation(
        self, instantiation: Instantiation, queue: InstantiationQueue
    ) -> None:
        instantiation.queue = queue
        queue.head = QUEUED_INSTANTIATIONS.insert_item(queue.head, instantiation)
        self.pending_count += 1
        self.highest_pending_level = min(self.highest_pending_level, instantiation.level)

    def dequeue_instantiation(self, instantiation: Instantiation) -> None:
        """Remove `instantiation` from its queue and from the suspended table, if it is in them."""
        if instantiation.is_suspended:
            instantiation.is_suspended = False
            self.suspended.remove_item(instantiation)
            for index in range(instantiation.wme_count):
                self.instantiations.memory.release_wme(instantiation.wmes[index])
        if not instantiation.queue:
            return
        instantiation.queue.head = QUEUED_INSTANTIATIONS.remove_item(
            instantiation.queue.head, instantiation
        )
        instantiation.queue = NULL
        self.pending_count -= 1


@never_raises
def initialize_match_fields(instantiation: Instantiation) -> None:
    """Set the hash, maximum timetag, goal and level of `instantiation` from its WMEs."""
    weight: int = 1
    for index in range(instantiation.wme_count):
        wme = instantiation.wmes[index]
        instantiation.hash = (instantiation.hash + wme.timetag * weight) & SIGNATURE_MASK
        weight = (weight * 25173 + 13850) & 0xFFFF
        instantiation.max_timetag = max(instantiation.max_timetag, wme.timetag)
        goal = wme.id.goal
        if goal and goal.level > instantiation.level:
            instantiation.goal = goal
            instantiation.level = goal.level


@never_raises
def attach_to_token(instantiation: Instantiation, token: Token) -> None:
    instantiation.token = token
    token.instantiations = INSTANTIATIONS_OF_TOKEN.insert_item(token.instantiations, instantiation)


@never_raises
def detach_from_token(instantiation: Instantiation) -> None:
    instantiation.token.instantiations = INSTANTIATIONS_OF_TOKEN.remove_item(
        instantiation.token.instantiations, instantiation
    )
    instantiation.token = NULL
