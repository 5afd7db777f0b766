"""Builds the justification or chunk instantiation that supports a result in its superstate."""

from typing import Final

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    ACCEPTABLE,
    FINISHED,
    REJECT,
    TOP_LEVEL,
    Instantiation,
    Preference,
    Rule,
)
from cogarch.kernel.decision.backtrace import Backtrace
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.decision.hooks import ChunkingHook
from cogarch.kernel.decision.negations import NegationCopier
from cogarch.kernel.instantiations.instantiations import InstantiationManager
from cogarch.kernel.instantiations.match_set import initialize_match_fields
from cogarch.kernel.instantiations.support import (
    MODIFIES_STATE,
    compute_preference_effects,
    find_tested_operator,
    get_bound_value,
)
from cogarch.kernel.rete.network import Network
from cogarch.kernel.rules.builder import RuleBuilder, get_creator_number

MIN_COMPRESSION_DEPTH: Final = 64  # Measured in instantiations.
# The compression budget per firing, which keeps its total cost linear.
VISITS_PER_FIRING: Final = 4


class ResultProcessor:
    """Backtraces results, creates justifications, and compresses long instantiation chains."""

    def __init__(self, goal_stack: GoalStack) -> None:
        self.goal_stack = goal_stack
        self.instantiations: InstantiationManager = goal_stack.instantiations
        self.rule_builder: RuleBuilder = goal_stack.instantiations.rule_builder
        self.network: Network = goal_stack.network
        self.backtrace = Backtrace(goal_stack)
        self.chunking_hook = ChunkingHook()
        self.negation_copier = NegationCopier(self.rule_builder)
        self.letters = Stack[int]()
        self.justification_count = 0
        self.compression_budget = 0

    def reset_counters(self) -> None:
        self.justification_count = 0
        self.chunking_hook.handle_reset()

    def support_results(self, fired: Stack[Instantiation]) -> None:
        """Summarize the last instantiation in `fired`, then each summary in turn.

        Each summary is pushed onto `fired`. Stops at the top state or when there are no results.
        """
        first_index = fired.size - 1
        instantiation = fired.items[first_index]
        self.chunking_hook.is_duplicate = False
        if self.chunking_hook.mode:
            self.chunking_hook.handle_substate_firing(instantiation)
        self.compression_budget += VISITS_PER_FIRING
        while instantiation and instantiation.level > TOP_LEVEL and has_results(instantiation):
            instantiation = self.summarize_results(instantiation)
            if instantiation:
                fired.push(instantiation)
        if self.chunking_hook.is_duplicate:
            for index in range(first_index, fired.size):
                self.cancel_results(fired.items[index])

    def summarize_results(self, instantiation: Instantiation) -> Instantiation:
        """Build a superstate instantiation that has the same results as `instantiation`.

        Return a new reference, or NULL if there are no grounds or no justification is needed.
        """
        backtrace = self.backtrace
        backtrace.find_results(instantiation)
        backtrace.find_grounds()
        if not backtrace.grounds.size:
            return NULL
        backtrace.find_negations()
        rule: Rule = NULL
        if self.chunking_hook.mode:
            rule = self.chunking_hook.generalize_backtrace(instantiation)
            if self.chunking_hook.skips_justification:
                return NULL
        if rule and rule.number:
            summary = self.create_result_instantiation(rule, instantiation)
            self.add_refracted_chunk(summary)
        else:
            negation_rule = self.build_negation_rule()
            negation_rule.source_rule_number = get_creator_number(instantiation.rule)
            summary = self.create_result_instantiation(
                rule if rule else negation_rule, instantiation
            )
            # Without a rule, a later backtrace has no variables to generalize.
            summary.blocks_chunking = backtrace.blocks_chunking or rule is NULL
            self.add_justification(summary, negation_rule)
            self.rule_builder.release_rule(negation_rule)
        if rule:
            self.rule_builder.release_rule(rule)
        return summary

    def cancel_results(self, instantiation: Instantiation) -> None:
        """Cancel the results of `instantiation` that an existing rule will also create.

        This prevents duplicate copies of the identifiers that they create.
        """
        preference = instantiation.preferences
        while preference:
            for index in range(self.backtrace.results.size):
                result = self.backtrace.results.items[index]
                if result.wme is preference.wme and result.kind == preference.kind:
                    preference.is_cancelled = True
            preference = preference.next_of_instantiation

    def compress_explanation(self, instantiation: Instantiation) -> None:
        """Replace a long chain of sources of `instantiation` with one summary of its grounds.

        Applies only with chunking off. Keeps memory bounded however long a substate exists.
        """
        if (
            instantiation.chain_depth < MIN_COMPRESSION_DEPTH
            or self.chunking_hook.mode
            or self.compression_budget < 0
        ):
            return
        self.backtrace.find_partial_grounds(instantiation)
        self.backtrace.find_negations()
        self.compression_budget -= self.backtrace.visited.size
        negation_rule = self.build_negation_rule()
        summary = self.create_ground_instantiation(negation_rule, instantiation.level)
        summary.stage = FINISHED
        summary.is_o_supported = summary.blocks_chunking = True
        wme = instantiation.wmes[0]
        wme.reference_count += 1
        preference = self.instantiations.add_preference(summary, NULL, wme, ACCEPTABLE, NULL)
        self.instantiations.replace_sources(instantiation, preference)
        self.instantiations.release_instantiation(summary)
        self.rule_builder.release_rule(negation_rule)

    def create_ground_instantiation(self, rule: Rule, level: int) -> Instantiation:
        """Create an instantiation of `rule` at `level` whose WMEs are the backtrace's grounds."""
        backtrace = self.backtrace
        instantiation = self.instantiations.create_instantiation(rule, backtrace.grounds.size)
        for index in range(instantiation.wme_count):
            instantiation.wmes[index] = backtrace.grounds.items[index]
        initialize_match_fields(instantiation)
        instantiation.level = level
        instantiation.goal = self.goal_stack.get_goal(level)
        if self.instantiations.should_store_sources(instantiation):
            self.instantiations.link_to_goal(instantiation)
            for index in range(instantiation.wme_count):
                self.instantiations.store_source(
                    instantiation, index, backtrace.sources.items[index]
                )
        return instantiation

    def create_result_instantiation(self, rule: Rule, original: Instantiation) -> Instantiation:
        """Create an instantiation of `rule` with the grounds and the results of `original`."""
        backtrace = self.backtrace
        instantiation = self.create_ground_instantiation(rule, backtrace.level)
        instantiation.decision = original.decision
        last_preference: Preference = NULL
        action = rule.actions
        for index in range(backtrace.results.size):
            result = backtrace.results.items[index]
            result.wme.reference_count += 1
            last_preference = self.instantiations.add_preference(
                instantiation, last_preference, result.wme, result.kind, result.referent
            )
            last_preference.is_consumed = result.is_consumed or (
                result.kind == REJECT and result.instantiation.is_o_supported
            )
            if action:
                last_preference.action = action
                action = action.next
        operator = find_tested_operator(instantiation)
        if operator:
            instantiation.is_o_supported = (
                compute_preference_effects(instantiation, operator) == MODIFIES_STATE
            )
        return instantiation

    def build_negation_rule(self) -> Rule:
        """Build a rule that contains only the backtrace's negations, with their variables bound."""
        negation_rule = self.rule_builder.create_rule()
        self.letters.size = 0
        for index in range(self.backtrace.negations.size):
            instantiation = self.backtrace.negation_instantiations.items[index]
            if (
                index == 0
                or instantiation is not self.backtrace.negation_instantiations.items[index - 1]
            ):
                self.negation_copier.terms.size = 0
                for variable in range(instantiation.rule.variable_count):
                    self.negation_copier.terms.push(
                        get_bound_value(
                            instantiation, self.rule_builder.symbols.get_variable(variable)
                        )
                    )
            self.negation_copier.copy_negation(
                self.backtrace.negations.items[index], negation_rule, self.letters
            )
        self.negation_copier.clear_copies()
        self.rule_builder.finalize_rule(negation_rule, self.letters)
        return negation_rule

    def add_justification(self, instantiation: Instantiation, negation_rule: Rule) -> None:
        """Make `instantiation` a justification.

        If i-supported, it retracts when `negation_rule` fails or a ground is removed.
        """
        self.justification_count += 1
        # Justifications have no rule number to be sorted by.
        instantiation.order = -self.justification_count
        instantiation.stage = FINISHED
        if not instantiation.is_o_supported and are_matched_wmes_present(instantiation):
            instantiation.reference_count += 1
            self.network.attach_justification(instantiation, negation_rule)

    def add_refracted_chunk(self, instantiation: Instantiation) -> None:
        """Add the chunk of `instantiation` to the Rete, with this match marked as already fired."""
        instantiation.reference_count += 1
        self.network.match_set.queue_retraction(instantiation, True)
        self.network.add_rule(instantiation.rule)
        self.network.propagate_tokens()


@never_raises
def are_matched_wmes_present(instantiation: Instantiation) -> bool:
    """Return whether every WME of `instantiation` is in working memory."""
    for index in range(instantiation.wme_count):
        if not instantiation.wmes[index].is_present:
            return False
    return True


@never_raises
def has_results(instantiation: Instantiation) -> bool:
    """Return whether `instantiation` has a preference on a superstate identifier."""
    preference = instantiation.preferences
    while preference and preference.wme.id.level >= instantiation.level:
        preference = preference.next_of_instantiation
    return preference is not NULL


RESULT_COUNTERS: FieldGetters[ResultProcessor] = {
    "justifications": lambda processor: processor.justification_count,
}
