"""Constructs and connects the components of one kernel."""

from random import Random

from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.decision.commit import Committer
from cogarch.kernel.decision.cycle import DecisionCycle
from cogarch.kernel.decision.decider import Decider
from cogarch.kernel.decision.elaboration import ElaborationCycle
from cogarch.kernel.decision.exploration import Exploration
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.decision.results import ResultProcessor
from cogarch.kernel.instantiations.actions import ActionExecutor
from cogarch.kernel.instantiations.instantiations import InstantiationManager
from cogarch.kernel.instantiations.match_set import MatchSet
from cogarch.kernel.io.decision_queries import DecisionQueries
from cogarch.kernel.io.io_links import IoLinks
from cogarch.kernel.io.wme_editor import WmeEditor
from cogarch.kernel.io.wme_queries import WmeQueries
from cogarch.kernel.rete.join_plans import JoinPlanBuilder
from cogarch.kernel.rete.matcher import Matcher
from cogarch.kernel.rete.network import Network
from cogarch.kernel.rete.planner import Planner
from cogarch.kernel.rete.tokens import TokenManager
from cogarch.kernel.rules.builder import RuleBuilder
from cogarch.kernel.rules.rendering import Renderer
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.kernel.rules.translation import Translator
from cogarch.kernel.working_memory.reachability import Reachability
from cogarch.kernel.working_memory.symbols import SymbolTable
from cogarch.kernel.working_memory.wmes import WorkingMemory


class KernelComponents:
    """The components of one kernel. Exploration draws from `random_generator`.

    The runtime creates one instance, and passes it to `Kernel` and to the functions in
    `learning.backend` and `memories.backend` that attach the extensions. Only those read its
    attributes. `Kernel` does not expose it, so no other code can reach a component.
    """

    def __init__(self, random_generator: Random) -> None:
        self.dispatcher = EventDispatcher()
        self.symbols = SymbolTable()
        self.memory = WorkingMemory(self.symbols)
        self.rule_builder = RuleBuilder(self.symbols)
        self.rule_registry = RuleRegistry(self.rule_builder)
        self.instantiations = InstantiationManager(self.symbols, self.memory, self.rule_builder)
        match_set = MatchSet(self.symbols, self.instantiations, self.rule_registry, self.dispatcher)
        tokens = TokenManager(self.memory, match_set)
        matcher = Matcher(self.symbols, self.memory, tokens, match_set)
        plan_builder = JoinPlanBuilder(self.symbols, self.rule_builder)
        planner = Planner(self.symbols, self.rule_builder, plan_builder)
        self.network = Network(
            planner, plan_builder, matcher, tokens, match_set, self.rule_registry, self.dispatcher
        )
        reachability = Reachability(self.symbols, self.memory)
        self.goal_stack = GoalStack(
            self.memory, reachability, self.instantiations, match_set, self.network
        )
        self.committer = Committer(self.goal_stack, self.dispatcher)
        self.actions = ActionExecutor(self.instantiations, self.rule_registry, self.dispatcher)
        self.result_processor = ResultProcessor(self.goal_stack)
        self.elaboration_cycle = ElaborationCycle(
            self.committer, self.actions, self.result_processor
        )
        self.exploration = Exploration(random_generator)
        self.decider = Decider(self.committer, self.exploration)
        self.decision_cycle = DecisionCycle(self.elaboration_cycle, self.decider)
        self.wme_queries = WmeQueries(self.goal_stack)
        self.decision_queries = DecisionQueries(self.decider, self.rule_registry, self.wme_queries)
        self.wme_editor = WmeEditor(self.wme_queries)
        self.io_links = IoLinks(self.decision_cycle)
        self.translator = Translator(self.rule_builder, self.actions.functions)
        self.renderer = Renderer(self.symbols, self.actions.functions)
        self.decision_cycle.reset_state()

    def count_live_records(self) -> dict[str, int]:
        """Return the number of allocated records or arrays in each pool that outlives a call."""
        memory, rules, instantiations = self.memory, self.rule_builder, self.instantiations
        plan_builder, range_index = self.network.plan_builder, self.network.matcher.range_index
        return {
            # Variables are cached, and never freed.
            "symbols": self.symbols.pool.live_count - self.symbols.variables.size,
            "slots": memory.slot_pool.live_count,
            "wmes": memory.wme_pool.live_count,
            "links": memory.link_pool.live_count,
            "rules": rules.pool.live_count,
            "scopes": rules.scope_pool.live_count,
            "conditions": rules.condition_pool.live_count,
            "constraints": rules.constraint_pool.live_count,
            "actions": rules.action_pool.live_count,
            "expressions": rules.expression_pool.live_count,
            "disjunction arrays": rules.choice_arrays.live_count,
            "rule index arrays": rules.integer_arrays.live_count,
            "instantiations": instantiations.pool.live_count,
            "preferences": instantiations.preference_pool.live_count,
            "selection knowledge": instantiations.selection_knowledge_pool.live_count,
            "wme arrays": instantiations.wme_arrays.live_count,
            "preference arrays": instantiations.source_arrays.live_count,
            "instantiation arrays": instantiations.instantiation_arrays.live_count,
            "tokens": self.network.tokens.pool.live_count,
            "subscriptions": self.network.tokens.subscription_pool.live_count,
            "beta nodes": plan_builder.node_pool.live_count,
            "joins": plan_builder.join_pool.live_count,
            "join tests": plan_builder.test_pool.live_count,
            "range trees": range_index.pool.live_count,
            "range node arrays": range_index.node_arrays.live_count,
            "range bound arrays": range_index.bound_arrays.live_count,
            "goals": self.goal_stack.pool.live_count,
            "queues": self.goal_stack.queue_pool.live_count,
        }
