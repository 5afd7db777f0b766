"""Queries of goals, preferences, candidates and matches, with plain Python values as results."""

from typing import Any

from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.events import Impasse, Selected
from cogarch.kernel.base.records import (
    NO_IMPASSE,
    TOP_LEVEL,
    BetaNode,
    Instantiation,
    InstantiationQueue,
)
from cogarch.kernel.base.values import Element, Identifier, PreferenceInfo, Value
from cogarch.kernel.decision.decider import Decider, describe_impasse, describe_selection
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.io.wme_queries import WmeQueries
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.rules.translation import build_preference_info
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory


class DecisionQueries:
    """Reads the state of the decision procedure and of the matcher."""

    def __init__(
        self, decider: Decider, rule_registry: RuleRegistry, wme_queries: WmeQueries
    ) -> None:
        self.decider = decider
        self.rule_registry = rule_registry
        self.wme_queries = wme_queries
        self.goal_stack: GoalStack = decider.goal_stack
        self.memory: WorkingMemory = decider.goal_stack.memory
        self.symbols: SymbolTable = decider.goal_stack.symbols

    def list_states(self) -> list[Identifier]:
        """Return the state identifiers, top state first."""
        levels = range(TOP_LEVEL, self.goal_stack.goals_by_level.size)
        return [self.symbols.get_value(self.goal_stack.get_goal(level).id) for level in levels]

    def describe_goal_stack(self) -> list[Impasse | Selected]:
        """Return the current impasses and operator selections, top state first."""
        decisions: list[Impasse | Selected] = []
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            goal = self.goal_stack.get_goal(level)
            decisions.append(describe_impasse(self.goal_stack, goal, 0))
            if goal.operator_wme:
                decisions.append(describe_selection(self.goal_stack, goal, 0))
        return decisions

    def list_preference_sources(
        self, identifier: Identifier, attribute: Value, selected_value: Any = None
    ) -> list[tuple[PreferenceInfo, Any, Any]]:
        """Return (preference, decision number, matched WMEs) for `attribute` on `identifier`.

        If `selected_value` is not None, include only the preferences for that value.
        """
        is_operator_slot = (
            attribute == "operator" and self.symbols.resolve_identifier(identifier).goal is not NULL
        )
        slot = self.wme_queries.find_slot(identifier, attribute, is_operator_slot)
        sources: list[tuple[PreferenceInfo, Any, Any]] = []
        value_filter = self.wme_queries.find_filter_symbol(selected_value)
        if slot is NULL or value_filter is NULL:
            return sources
        wme = slot.wmes if selected_value is None else self.memory.find_wme(slot, value_filter)
        while wme:
            if wme.is_o_supported:
                value = self.symbols.get_value(wme.value)
                rule_name = self.rule_registry.names[wme.creator_rule_number]
                preference_info = PreferenceInfo(
                    identifier, attribute, value, "+", None, True, rule_name
                )
                sources.append((preference_info, wme.creation_decision, None))
            preference = wme.preferences
            while preference:
                preference_info = build_preference_info(
                    self.symbols, self.rule_registry, preference
                )
                instantiation = preference.instantiation
                sources.append(
                    (preference_info, instantiation.decision, self.get_matched_wmes(instantiation))
                )
                preference = preference.next
            wme = wme.next if selected_value is None else NULL
        return sources[::-1]

    def get_matched_wmes(self, instantiation: Instantiation) -> tuple[Element, ...] | None:
        """Return the WMEs that `instantiation` matched, or None if they are no longer retained."""
        # Its WMEs may have been freed.
        if instantiation.token is NULL and instantiation.sources is NULL:
            return None
        elements = []
        for index in range(instantiation.wme_count):
            elements.append(self.memory.convert_to_element(instantiation.wmes[index]))
        return tuple(elements)

    def list_candidates(self, state: Identifier) -> list[tuple[Value, float, float | None]]:
        """Return (operator, value, probability) for each candidate of `state`.

        The probability is None if the preferences produce an impasse.
        """
        goal = self.symbols.resolve_identifier(state).goal
        if goal is NULL:
            return []
        preference_semantics = self.decider.preference_semantics
        exploration = self.decider.exploration
        impasse = preference_semantics.run_preference_semantics(goal, False)
        preference_semantics.compute_values()
        candidate_count: int = preference_semantics.candidates.size
        total_weight = (
            exploration.compute_weights(preference_semantics.candidates) if candidate_count else 0.0
        )
        rows: list[tuple[Value, float, float | None]] = []
        for index in range(candidate_count):
            probability = (
                exploration.weights.items[index] / total_weight
                if total_weight > 0
                else 1.0 / candidate_count
            )
            if exploration.policy in ("first", "last"):
                selected_index = 0 if exploration.policy == "first" else candidate_count - 1
                probability = 1.0 if index == selected_index else 0.0
            candidate = preference_semantics.candidates.items[index]
            operator = self.symbols.get_value(candidate.wme.value)
            rows.append((operator, candidate.value, probability if impasse == NO_IMPASSE else None))
        preference_semantics.clear_candidates()
        return rows

    def list_goal_dependencies(self) -> list[tuple[Identifier, Element]]:
        """Return (state, WME) for each WME in a GDS, with the highest state that depends on it."""
        dependencies = []
        wmes = self.memory.collect_wmes()
        for index in range(wmes.size):
            wme = wmes.items[index]
            goal = self.goal_stack.find_dependent_goal(wme)
            if goal:
                dependencies.append(
                    (self.symbols.get_value(goal.id), self.memory.convert_to_element(wme))
                )
        return dependencies

    def collect_queue_entries(
        self, queue: InstantiationQueue, state: Identifier, entries: list[tuple[str, Identifier]]
    ) -> None:
        """Append (rule name, `state`) to `entries` for each instantiation in `queue`."""
        instantiation = queue.head
        while instantiation:
            entries.append((self.rule_registry.names[instantiation.rule.number], state))
            instantiation = instantiation.next

    def get_match_set(self) -> dict[str, list[tuple[str, Identifier]]]:
        """Return (rule name, state) for the pending firings, by support, and retractions."""
        entries: dict[str, list[tuple[str, Identifier]]] = {"o": [], "i": [], "retractions": []}
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            goal = self.goal_stack.get_goal(level)
            state = self.symbols.get_value(goal.id)
            self.collect_queue_entries(goal.application_queue, state, entries["o"])
            self.collect_queue_entries(goal.elaboration_queue, state, entries["i"])
            self.collect_queue_entries(goal.retraction_queue, state, entries["retractions"])
        return entries

    def list_matches(self, name: str) -> list[tuple[Element, ...]]:
        """Return the complete matches of the rule `name`, with one WME per positive condition."""
        rule = self.rule_registry.get_rule(name)
        matches = []
        token = rule.node.tokens
        while token:
            elements = {}
            current_token = token
            for depth in range(rule.token_depth):
                if rule.condition_indexes[depth] >= 0:
                    elements[rule.condition_indexes[depth]] = self.memory.convert_to_element(
                        current_token.wme
                    )
                current_token = current_token.parent
            matches.append(tuple([elements[index] for index in range(rule.condition_count)]))
            token = token.next_at_node
        return matches

    def get_match_costs(self) -> dict[str, tuple[int, float]]:
        """Return, by rule name, the live token count and the rule's share of all join attempts."""
        # By node hash: the counts of live tokens, join attempts, and rules that share the node.
        node_statistics: dict[int, list[int]] = {}
        paths: dict[str, list[int]] = {}
        for name in self.rule_registry.numbers:
            paths[name] = []
            self.collect_node_statistics(
                self.rule_registry.get_rule(name).node, NULL, node_statistics, paths[name]
            )
        costs = {}
        for name, node_hashes in paths.items():
            token_count: int = 0
            attempt_share: float = self.rule_registry.get_rule(name).past_attempt_count
            for node_hash in node_hashes:
                token_count += node_statistics[node_hash][0]
                attempt_share += node_statistics[node_hash][1] / node_statistics[node_hash][2]
            costs[name] = (token_count, attempt_share)
        return costs

    def collect_node_statistics(
        self,
        node: BetaNode,
        end_node: BetaNode,
        node_statistics: dict[int, list[int]],
        path: list[int],
    ) -> None:
        """Add the nodes from `node` up to `end_node` to `node_statistics` and `path`.

        The subnetworks of negative nodes are included.
        """
        while node is not end_node and node.parent:
            if node.serial_hash not in node_statistics:
                token_count: int = 0
                token = node.tokens
                while token:
                    token_count += 1
                    token = token.next_at_node
                node_statistics[node.serial_hash] = [token_count, node.attempt_count, 0]
            node_statistics[node.serial_hash][2] += 1
            path.append(node.serial_hash)
            last_inner_node = node.subnetwork
            while last_inner_node and last_inner_node.successor:
                last_inner_node = last_inner_node.successor
            if last_inner_node:
                self.collect_node_statistics(
                    last_inner_node.output_node if last_inner_node.output_node else last_inner_node,
                    node,
                    node_statistics,
                    path,
                )
            node = node.parent
