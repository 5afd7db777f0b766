"""Adds rules and justifications to the Rete network, and replans rules when estimates change."""

from typing import Final

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.records import MATCHING, RULES, BetaNode, Instantiation, Rule, Token
from cogarch.kernel.instantiations.match_set import MatchSet, attach_to_token
from cogarch.kernel.rete.beta_nodes import BetaNodeManager
from cogarch.kernel.rete.join_plans import JoinPlanBuilder, compute_plan_hash
from cogarch.kernel.rete.matcher import Matcher
from cogarch.kernel.rete.planner import Planner
from cogarch.kernel.rete.tokens import TokenManager
from cogarch.kernel.rules.rule_registry import RuleRegistry

# Scales the interval between plan reviews, to amortize their cost.
REPLAN_TOKENS_PER_CONDITION: Final = 20
MIN_REPLAN_TOKENS: Final = 2000


class Network:
    """The entry point to the Rete network. Also enforces the `max_matches` limit."""

    def __init__(
        self,
        planner: Planner,
        plan_builder: JoinPlanBuilder,
        matcher: Matcher,
        tokens: TokenManager,
        match_set: MatchSet,
        rule_registry: RuleRegistry,
        dispatcher: EventDispatcher,
    ) -> None:
        self.planner = planner
        self.plan_builder = plan_builder
        self.matcher = matcher
        self.tokens = tokens
        self.match_set = match_set
        self.rule_registry = rule_registry
        self.dispatcher = dispatcher
        self.nodes = BetaNodeManager(planner, matcher)
        self.condition_count = 0
        self.match_limit_message = ""  # Set when a rule is excised for exceeding `max_matches`.
        self.max_matches = 3_000_000
        self.root: BetaNode = self.nodes.create_root_node()
        # Holds the private tokens of all justifications.
        self.justification_node: BetaNode = self.nodes.create_root_node()
        self.tokens.create_token(self.root, NULL, NULL).is_expanded = True
        self.tokens.tokens_until_replan = MIN_REPLAN_TOKENS

    def add_rule(self, rule: Rule) -> None:
        """Plan and install `rule`. Its matches are complete after the next `propagate_tokens`."""
        self.condition_count += rule.condition_count
        self.tokens.tokens_until_replan += REPLAN_TOKENS_PER_CONDITION * rule.condition_count
        self.install_rule(rule, self.planner.plan_rule(rule))

    def remove_rule(self, rule: Rule) -> None:
        """Remove `rule` from the network, and queue the retraction of its fired matches."""
        self.condition_count -= rule.condition_count
        self.uninstall_rule(rule)

    def install_rule(self, rule: Rule, plan: BetaNode) -> None:
        """Attach `plan`, the planner's latest result, for `rule`, and add existing matches."""
        condition_order = self.planner.condition_order
        rule.plan_hash = compute_plan_hash(plan)
        rule.token_depth = condition_order.size
        rule.condition_indexes = self.plan_builder.rule_builder.integer_arrays.allocate_array(
            rule.token_depth
        )
        for depth in range(rule.token_depth):
            rule.condition_indexes[depth] = condition_order.items[rule.token_depth - 1 - depth]
        node = rule.node = self.nodes.attach_plan(self.root, plan)
        node.reference_count += 1
        node.rules = RULES.insert_item(node.rules, rule)
        token = node.tokens
        while token:
            if token.is_expanded:
                self.match_set.add_match(token, rule)
            token = token.next_at_node

    def uninstall_rule(self, rule: Rule) -> None:
        """Remove the matches of `rule`, and release the nodes of its join plan."""
        node = rule.node
        token = node.tokens
        while token:
            self.match_set.remove_rule_match(token, rule)
            token = token.next_at_node
        node.rules = RULES.remove_item(node.rules, rule)
        rule.node = NULL
        unshared_node = node
        while unshared_node.parent and unshared_node.reference_count == 1:
            rule.past_attempt_count += unshared_node.attempt_count
            unshared_node = unshared_node.parent
        self.plan_builder.rule_builder.integer_arrays.free_array(
            rule.condition_indexes, rule.token_depth
        )
        self.nodes.release_node(node)

    def propagate_tokens(self) -> None:
        """Process queued tokens until none remain, checking the join plans periodically."""
        while self.matcher.process_token_queue():
            self.check_plans_and_limit()

    def check_plans_and_limit(self) -> None:
        """Replan all rules if the estimates changed, and otherwise enforce `max_matches`.

        Fired instantiations are suspended during replanning, so they do not fire again.
        """
        if self.matcher.estimates_changed:
            self.matcher.estimates_changed = False
            self.match_set.suspends_all = True
            for number in range(self.rule_registry.rules_by_number.size):
                rule = self.rule_registry.rules_by_number.items[number]
                if rule and rule.node:
                    self.replan_rule(rule)
            self.match_set.suspends_all = False
        elif self.exceeds_match_limit():
            self.excise_largest_rule()
        self.tokens.tokens_until_replan = (
            MIN_REPLAN_TOKENS + REPLAN_TOKENS_PER_CONDITION * self.condition_count
        )

    def exceeds_match_limit(self) -> bool:
        """Return whether the live tokens and pending instantiations exceed `max_matches`.

        Pending instantiations are weighted by mean length. Those retained only for backtracing are
        not counted.
        """
        instantiations = self.match_set.instantiations
        mean_wme_count = instantiations.matched_wme_count // max(1, instantiations.pool.live_count)
        return (
            self.tokens.pool.live_count + self.match_set.pending_count * (mean_wme_count // 16)
            > self.max_matches
        )

    def replan_rule(self, rule: Rule) -> None:
        """Plan `rule` again, and reinstall it if the plan differs."""
        plan = self.planner.plan_rule(rule)
        if compute_plan_hash(plan) == rule.plan_hash:
            self.plan_builder.free_plan(plan)
        else:
            self.uninstall_rule(rule)
            self.install_rule(rule, plan)

    def excise_largest_rule(self) -> None:
        """Excise the rule that has the most tokens, report an error, and halt the agent."""
        token_counts: dict[int, int] = {}
        largest_rule: Rule = NULL
        max_token_count: int = -1
        for number in range(self.rule_registry.rules_by_number.size):
            rule = self.rule_registry.rules_by_number.items[number]
            if rule and rule.node:
                token_count: int = 0
                node = rule.node
                while node:
                    token_count += count_tokens(node, token_counts)
                    node = node.parent
                if token_count > max_token_count:
                    largest_rule = rule
                    max_token_count = token_count
        if largest_rule:
            self.match_limit_message = (
                f"{self.rule_registry.format_rule_label(largest_rule.number, 0)} was excised: the"
                f" number of partial matches exceeds the limit of {self.max_matches:,}, and this"
                " rule has the most. Make it more selective, or raise `soar max-matches`."
            )
            self.dispatcher.report_error(self.match_limit_message)
            self.dispatcher.is_halted = True
            self.remove_rule(largest_rule)
            self.rule_registry.unregister_rule(largest_rule)

    def attach_justification(self, instantiation: Instantiation, negation_rule: Rule) -> None:
        """Match the justification `instantiation` through a private token chain.

        It retracts when one of its WMEs is removed or a negation of `negation_rule` is violated.
        """
        token = instantiation.justification_token = self.tokens.create_token(
            self.justification_node, NULL, NULL
        )
        for index in range(instantiation.wme_count):
            token = self.tokens.create_token(
                self.justification_node, token, instantiation.wmes[index]
            )
        if negation_rule.scope.negations:
            instantiation.negation_rule = negation_rule
            negation_rule.reference_count += 1
            root = self.nodes.create_root_node()
            negation_rule.node = self.nodes.attach_plan(root, self.planner.plan_rule(negation_rule))
            negation_rule.node.reference_count += 1
            self.tokens.extend_token(root, token, NULL)
            self.propagate_tokens()
            token = negation_rule.node.tokens
        if token:
            instantiation.stage = MATCHING
            attach_to_token(instantiation, token)
        else:
            self.match_set.queue_retraction(instantiation, False)

    def detach_instantiation(self, instantiation: Instantiation) -> None:
        """End the match of `instantiation`.

        For a justification, also free its private tokens and nodes.
        """
        justification_token = instantiation.justification_token
        negation_rule = instantiation.negation_rule
        self.match_set.finish_instantiation(instantiation)
        if justification_token:
            self.tokens.remove_token_subtree(justification_token, False)
        if negation_rule:
            node = negation_rule.node
            while node.parent:
                node = self.nodes.remove_step(node)
            self.plan_builder.free_node(node)
            self.plan_builder.rule_builder.release_rule(negation_rule)


def count_tokens(node: BetaNode, cache: dict[int, int]) -> int:
    """Return the number of tokens at `node` and in its subnetwork, memoized in `cache`."""
    if node.serial_hash not in cache:
        token_count: int = 0
        token: Token = node.tokens
        while token:
            token_count += 1
            token = token.next_at_node
        subnetwork_node = node.subnetwork
        while subnetwork_node:
            token_count += count_tokens(subnetwork_node, cache)
            subnetwork_node = subnetwork_node.successor
        cache[node.serial_hash] = token_count
    return cache[node.serial_hash]


NETWORK_PARAMETERS: FieldGetters[Network] = {
    "soar max-matches": lambda network: network.max_matches,
}
