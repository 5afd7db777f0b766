"""Decides whether a result produces a chunk, names the chunk and records its origin."""

from typing import Final

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import HASH_MASK, Stack
from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.events import Learned
from cogarch.kernel.base.records import TOP_LEVEL, VARIABLE, Goal, Instantiation, Rule
from cogarch.kernel.decision.backtrace import Backtrace
from cogarch.kernel.decision.hooks import ChunkingHook
from cogarch.kernel.rules.builder import get_creator_number
from cogarch.kernel.rules.function_table import FunctionTable
from cogarch.kernel.rules.rule_registry import RuleRegistry
from cogarch.learning.function_usage import FunctionUsageTracker
from cogarch.learning.generalization import MAX_CHUNK_TESTS, Generalizer
from cogarch.learning.hidden_dependencies import HiddenDependencyFinder
from cogarch.learning.origins import (
    LITERALIZATION_REASONS,
    LiteralizedConstant,
    Origin,
    SourceFiring,
)

ALWAYS: Final = 1
ONLY_FORCED: Final = 2
MAX_LINEAGE_SIZE: Final = 2000  # Integers stored per rule, two for each firing.


class Chunker(ChunkingHook):
    """The chunking hook: applies the `chunk` settings and registers the learned rules."""

    def __init__(
        self,
        backtrace: Backtrace,
        rule_registry: RuleRegistry,
        functions: FunctionTable,
        dispatcher: EventDispatcher,
    ) -> None:
        ChunkingHook.__init__(self)
        self.backtrace = backtrace
        self.rule_registry = rule_registry
        self.dispatcher = dispatcher
        self.generalizer = Generalizer(rule_registry.rule_builder, backtrace)
        self.dependency_finder = HiddenDependencyFinder(backtrace, functions)
        self.function_tracker = FunctionUsageTracker(backtrace, functions)
        self.reported_messages: set[str] = set()
        self.lineage = Stack[int]()
        self.bottom_only = False
        self.allows_local_negations = True
        self.allows_retrievals = True
        self.interrupts_on_chunk = False
        self.uses_numbered_names = False
        self.max_chunks = 50
        self.max_duplicates = 3
        self.decision = -1
        self.attempt_count = 0  # Reset at each decision.
        self.chunk_count = 0
        self.duplicate_count = 0
        # By rule number, for chunks restored from a saved agent.
        self.origins: dict[int, Origin] = {}
        rule_registry.renumbering_callbacks.append(self.renumber_origins)

    def renumber_origins(self, new_numbers: list[int]) -> None:
        """Rekey `origins` by `new_numbers`, and delete those whose new number is 0."""
        self.origins = {
            new_numbers[old]: origin for old, origin in self.origins.items() if new_numbers[old]
        }

    @never_raises
    def is_learning_enabled(self, goal: Goal) -> bool:
        """Return whether the chunking mode and `bottom_only` allow learning in `goal`."""
        if self.bottom_only and goal.has_learned_in_substate:
            return False
        if self.mode == ALWAYS:
            return True
        return goal.force_learn if self.mode == ONLY_FORCED else not goal.dont_learn

    def generalize_backtrace(self, instantiation: Instantiation) -> Rule:
        """Build the chunk or justification rule for `instantiation`. See ChunkingHook."""
        backtrace = self.backtrace
        self.skips_justification = self.is_duplicate = False
        should_learn = self.is_learning_enabled(instantiation.goal)
        if backtrace.has_local_negation and not self.allows_local_negations:
            backtrace.blocks_chunking = True
        if backtrace.has_retrieval and not self.allows_retrievals:
            backtrace.blocks_chunking = True
        if backtrace.blocks_chunking or not (should_learn or backtrace.level > TOP_LEVEL):
            return NULL
        if self.dependency_finder.find_dependency():
            backtrace.blocks_chunking = True
            if should_learn:
                self.report_hidden_dependency()
            return NULL
        rule = self.generalizer.build_rule()
        if not rule:
            if should_learn and self.generalizer.is_too_large():
                rule_number = get_creator_number(instantiation.rule)
                self.dispatcher.report_warning(
                    f"{self.rule_registry.format_rule_label(rule_number, 0)}"
                    f" created a result whose chunk would have over {MAX_CHUNK_TESTS:,} tests, so"
                    " no chunk was learned."
                )
            return NULL
        source_rule = instantiation.rule
        rule.source_rule_number = (
            source_rule.source_rule_number if source_rule.source_rule_number else source_rule.number
        )
        rule.generation = source_rule.generation + 1
        is_within_limits = should_learn and self.try_count_attempt(instantiation)
        # Also checked beyond the limits: only a duplicate's results need no justification.
        if should_learn and self.rule_registry.find_duplicate(rule):
            self.skips_justification = True
            # As in Soar, beyond the limits the substate also asserts its copy of the results.
            self.is_duplicate = is_within_limits
            if is_within_limits:
                self.duplicate_count += 1
                source_rule.duplicate_count += 1
            self.rule_registry.rule_builder.release_rule(rule)
            return NULL
        self.record_lineage(rule)
        self.function_tracker.record_backtrace(rule)
        if is_within_limits:
            self.register_chunk(rule, instantiation.goal)
        return rule

    def handle_substate_firing(self, instantiation: Instantiation) -> None:
        self.function_tracker.record_firing(instantiation)

    def handle_reset(self) -> None:
        self.attempt_count = 0

    def report_hidden_dependency(self) -> None:
        """Warn about the dependency in `dependency_finder`, once for each rule and description."""
        finder = self.dependency_finder
        message = (
            f"{self.rule_registry.format_rule_label(finder.rule_number, 0)} {finder.description}."
            " A chunk cannot test that, so none is learned from the results that depend on it."
            " To learn one, compute or test the value in the superstate."
        )
        if message not in self.reported_messages:
            self.reported_messages.add(message)
            self.dispatcher.report_warning(message)

    def try_count_attempt(self, instantiation: Instantiation) -> bool:
        """Count a chunk attempt for `instantiation`.

        Return False if a per-decision limit is exceeded.
        """
        if self.decision != instantiation.decision:
            self.decision = instantiation.decision
            self.attempt_count = 0
        rule = instantiation.rule
        if rule.duplicate_count_decision != instantiation.decision & HASH_MASK:
            rule.duplicate_count_decision = instantiation.decision & HASH_MASK
            rule.duplicate_count = 0
        if rule.duplicate_count >= self.max_duplicates:
            return False
        self.attempt_count += 1
        if self.attempt_count == self.max_chunks + 1:
            self.dispatcher.report_warning(
                f"More than {self.max_chunks} chunks were attempted in one decision, and the excess"
                " chunks were not learned. To learn them, increase `chunk max-chunks`."
            )
        return self.attempt_count <= self.max_chunks

    def register_chunk(self, rule: Rule, goal: Goal) -> None:
        """Name and register the chunk `rule`; flag the superstates of `goal` for bottom-only."""
        self.chunk_count += 1
        name = self.generate_chunk_name(rule)
        self.rule_registry.register_rule(rule, name, "chunk")
        while goal.parent and not goal.parent.has_learned_in_substate:
            goal = goal.parent
            goal.has_learned_in_substate = True
        if self.interrupts_on_chunk:
            self.dispatcher.is_interrupted = True
        if self.dispatcher.has_listeners(Learned):
            self.dispatcher.deferred_events.append(Learned(name))

    def generate_chunk_name(self, rule: Rule) -> str:
        """Return an unused name for the chunk `rule`, in the configured naming style."""
        if self.uses_numbered_names:
            prefix = "chunk"
            number: int = self.chunk_count
        else:
            generation_suffix = f"x{rule.generation}" if rule.generation > 1 else ""
            source_name = self.rule_registry.names[rule.source_rule_number]
            prefix = f"chunk{generation_suffix}*{source_name}*t{self.decision}"
            number = self.attempt_count
        while f"{prefix}-{number}" in self.rule_registry.numbers:
            number += 1
        return f"{prefix}-{number}"

    def record_lineage(self, rule: Rule) -> None:
        """Store in `rule` the rule number and decision number of each backtraced instantiation."""
        self.lineage.size = 0
        for index in range(self.backtrace.visited.size):
            instantiation = self.backtrace.visited.items[index]
            if instantiation.rule.number:
                self.lineage.push(instantiation.rule.number)
                self.lineage.push(instantiation.decision)
            # A justification contributes its own lineage.
            elif self.lineage.size < MAX_LINEAGE_SIZE:
                for lineage_index in range(instantiation.rule.lineage_size):
                    self.lineage.push(instantiation.rule.lineage[lineage_index])
        rule.lineage_size = min(self.lineage.size, MAX_LINEAGE_SIZE)
        rule.lineage = self.rule_registry.rule_builder.integer_arrays.allocate_array(
            rule.lineage_size
        )
        for index in range(rule.lineage_size):
            rule.lineage[index] = self.lineage.items[index]

    def set_origin(self, name: str, origin: Origin) -> None:
        """Record `origin` for the chunk `name`, which was loaded and not learned."""
        self.origins[self.rule_registry.numbers[name]] = origin
        if origin.functions:
            self.function_tracker.set_usage(self.rule_registry.get_rule(name), origin.functions)

    def get_origin(self, name: str) -> Origin | None:
        """Return the origin of the rule `name`, or None if it was not learned."""
        rule = self.rule_registry.get_rule(name)
        if not rule.lineage_size:
            return self.origins.get(rule.number)
        names = self.rule_registry.names
        symbols = self.rule_registry.rule_builder.symbols
        sources = []
        for index in range(0, rule.lineage_size, 2):
            sources.append(SourceFiring(names[rule.lineage[index]], rule.lineage[index + 1]))
        constants = []
        condition = rule.scope.conditions
        while condition:
            if condition.literalization_cause:
                is_variable = condition.attribute.kind == VARIABLE
                attribute = None if is_variable else symbols.get_value(condition.attribute)
                reason = LITERALIZATION_REASONS[condition.literalization_cause & 7]
                value = symbols.get_value(condition.value)
                constants.append(
                    LiteralizedConstant(
                        attribute, value, names[condition.literalization_cause >> 3], reason
                    )
                )
            condition = condition.next
        return Origin(tuple(sources), tuple(constants), self.function_tracker.get_usage(rule))


CHUNKING_PARAMETERS: FieldGetters[Chunker] = {
    "chunk mode": lambda chunker: chunker.mode,
    "chunk bottom-only": lambda chunker: chunker.bottom_only,
    "chunk naming-style": lambda chunker: chunker.uses_numbered_names,
    "chunk max-chunks": lambda chunker: chunker.max_chunks,
    "chunk max-dupes": lambda chunker: chunker.max_duplicates,
    "chunk interrupt": lambda chunker: chunker.interrupts_on_chunk,
    "chunk allow-local-negations": lambda chunker: chunker.allows_local_negations,
    "chunk automatically-create-singletons": lambda chunker: (
        chunker.generalizer.grounding.singletons.is_automatic
    ),
    "chunk allow-opaque": lambda chunker: chunker.allows_retrievals,
    "chunk add-ltm-links": lambda chunker: chunker.generalizer.adds_ltm_links,
}


CHUNKING_COUNTERS: FieldGetters[Chunker] = {
    "chunks": lambda chunker: chunker.chunk_count,
    "duplicates": lambda chunker: chunker.duplicate_count,
    "chunk attempts": lambda chunker: chunker.attempt_count,
    "chunk attempt decision": lambda chunker: chunker.decision,
}
