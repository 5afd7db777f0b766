"""Working-memory activation: the recency and frequency with which rules use each persistent WME.

Activation is the logarithm of the strength, which is the sum of age ** -decay over a WME's
references. Testing an i-supported WME, or one that a long-term memory retrieved, counts as a
reference to the persistent WMEs that support it.
"""

import heapq
import math
from typing import Any, Final

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.allocators import NULL, Array, ArrayPool, Pool, Record, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import (
    ACCEPTABLE,
    TOP_LEVEL,
    Instantiation,
    InstantiationQueue,
    Preference,
    Symbol,
    Wme,
)
from cogarch.kernel.base.snapshot_tables import (
    SnapshotTables,
    require_consistent,
    require_count,
    require_index,
)
from cogarch.kernel.base.values import Element
from cogarch.kernel.decision.goal_stack import GoalStack
from cogarch.kernel.decision.hooks import ActivationHook
from cogarch.kernel.instantiations.instantiations import InstantiationManager, find_first_support
from cogarch.kernel.io.memory_port import MemoryPort
from cogarch.kernel.io.wme_queries import WmeQueries
from cogarch.kernel.working_memory.wmes import WorkingMemory

# Number of most recent cycles with references that are stored exactly.
WME_HISTORY_LENGTH: Final = 10
UNREACHABLE_CYCLE: Final = 0x100_0000_0000  # Exceeds the cycle count of any run.
UNTRACKED_ACTIVATION = 1.0
NO_ACTIVATION = -1e9


class UsageRecord(Record):
    """The reference history of one WME.

    Holds a reference to `wme`. Owned by WorkingMemoryActivation.
    """

    wme: Wme
    history: Array[int]  # (cycle, reference count) pairs, newest first.
    history_length: int
    total_references: int
    first_cycle: int  # Cycle of the first reference.
    pending_references: int  # References in the current cycle, not yet in `history`.
    # Lower bound on the cycle in which the WME is forgotten; 0 if unscheduled or already forgotten.
    due_cycle: int
    is_touched: bool


class WorkingMemoryActivation(ActivationHook):
    """Kernel hook that counts references to persistent WMEs and removes those that decay."""

    def __init__(self, wme_queries: WmeQueries) -> None:
        ActivationHook.__init__(self)
        self.wme_queries = wme_queries
        self.goal_stack: GoalStack = wme_queries.goal_stack
        self.memory: WorkingMemory = wme_queries.memory
        self.instantiations: InstantiationManager = wme_queries.goal_stack.instantiations
        self.usage_pool = Pool(UsageRecord)
        self.history_arrays = ArrayPool[int]()
        # Indexed by the WME's usage index. Entry 0 is NULL and means untracked.
        self.usages = Stack[UsageRecord]()
        self.usages.push(NULL)
        self.free_indices = Stack[int]()
        self.touched_indices = Stack[int]()
        # Min-heap of (due cycle, timetag, index in `usages`). An index depends on the join plans.
        self.forgetting_queue: list[tuple[int, int, int]] = []
        self.supporting_wmes = Stack[Wme]()
        self.traversal_stack = Stack[Wme]()
        self.traversal_mark = 0
        self.cycle = 1
        # 1 once the current cycle's references are recorded, until the cycle ends; otherwise 0.
        self.cycle_offset = 0
        self.forgotten_count = 0
        self.decay = 0.5
        self.threshold = 2.0
        self.uses_petrov_approximation = False
        self.is_forgetting_enabled = False
        self.forgets_only_linked = False
        self.is_forgetting_simulated = False
        self.on_forgetting: Any = None
        # The long-term memories' ports, by the creator ID that their WMEs carry.
        self.ports: dict[int, MemoryPort] = {}

    def handle_elaboration_start(self) -> None:
        """Count a reference to each WME tested by an instantiation that is about to fire."""
        for level in range(TOP_LEVEL, self.goal_stack.goals_by_level.size):
            self.add_tested_references(self.goal_stack.get_goal(level).elaboration_queue)
            self.add_tested_references(self.goal_stack.get_goal(level).application_queue)

    def add_tested_references(self, queue: InstantiationQueue) -> None:
        """Count a reference to each WME that an instantiation in `queue` matched."""
        instantiation = queue.head
        while instantiation:
            for index in range(instantiation.wme_count):
                self.add_wme_reference(instantiation.wmes[index])
            instantiation = instantiation.next

    def handle_assertion(self, preference: Preference) -> None:
        """Count acceptable `preference` as a reference to its WME, and track an o-supported WME."""
        wme = preference.wme
        if (
            preference.kind != ACCEPTABLE
            or wme.slot.is_acceptable
            or preference.instantiation.rule.is_retrieval
        ):
            return
        # The top state ignores a duplicate o-supported preference.
        if wme.is_o_supported and preference.instantiation.is_o_supported:
            return
        if preference.instantiation.is_o_supported and not wme.activation_index:
            initial_references = self.compute_initial_references(preference.instantiation)
            self.track_wme(wme).pending_references = initial_references
            # The WME was i-supported; its history starts when a rule next tests it.
            if wme.is_present:
                return
        if wme.activation_index or wme.is_present:
            self.add_wme_reference(wme)

    def handle_wme_removal(self, wme: Wme) -> None:
        """Free the usage record of `wme` and release the record's reference to `wme`."""
        usage = self.usages.items[wme.activation_index]
        self.usages.items[wme.activation_index] = NULL
        self.free_indices.push(wme.activation_index)
        wme.activation_index = 0
        self.history_arrays.free_array(usage.history, 2 * WME_HISTORY_LENGTH)
        self.usage_pool.free_record(usage)
        self.memory.release_wme(wme)

    def track_wme(self, wme: Wme) -> UsageRecord:
        """Allocate and return a usage record for `wme`. The record holds a reference to `wme`."""
        usage = self.usage_pool.allocate_record()
        usage.wme = wme
        usage.history = self.history_arrays.allocate_array(2 * WME_HISTORY_LENGTH)
        wme.reference_count += 1
        if not self.free_indices.size:
            self.free_indices.push(self.usages.size)
            self.usages.push(NULL)
        wme.activation_index = self.free_indices.pop()
        self.usages.items[wme.activation_index] = usage
        return usage

    def add_wme_reference(self, wme: Wme) -> None:
        """Add a pending reference to `wme` or, if it is i-supported, to each supporting WME."""
        self.begin_traversal()
        self.collect_supporting_wmes(wme)
        for index in range(self.supporting_wmes.size):
            supporting_wme = self.supporting_wmes.items[index]
            # A persistent WME is untracked if it was added while activation was off.
            if supporting_wme.activation_index or has_persistent_support(supporting_wme):
                usage = (
                    self.usages.items[supporting_wme.activation_index]
                    if supporting_wme.activation_index
                    else self.track_wme(supporting_wme)
                )
                usage.pending_references += 1
                if not usage.is_touched:
                    usage.is_touched = True
                    self.touched_indices.push(supporting_wme.activation_index)

    def begin_traversal(self) -> None:
        """Reserve a new traversal mark and clear `supporting_wmes`."""
        self.traversal_mark = self.memory.symbols.reserve_marks(1)
        self.supporting_wmes.size = 0

    def collect_supporting_wmes(self, start_wme: Wme) -> None:
        """Append to `supporting_wmes` the WMEs without i-support that `start_wme` depends on.

        If `start_wme` has no i-support and is not a retrieval result, append `start_wme` itself.
        """
        self.traversal_stack.push(start_wme)
        while self.traversal_stack.size:
            wme = self.traversal_stack.pop()
            if wme.mark == self.traversal_mark:
                continue
            wme.mark = self.traversal_mark
            support = (
                wme.id.goal.proposal if is_selected_operator_wme(wme) else find_first_support(wme)
            )
            if (
                wme.is_o_supported
                and not wme.activation_index
                and wme.creator_rule_number in self.ports
            ):
                port: MemoryPort = self.ports[wme.creator_rule_number]
                port.collect_grounds(wme, self.traversal_stack)
            elif wme.activation_index or has_persistent_support(wme) or not support:
                self.supporting_wmes.push(wme)
            # Without a token or sources, the instantiation's WMEs may have been freed.
            elif support.instantiation.token or support.instantiation.sources is not NULL:
                for index in range(support.instantiation.wme_count):
                    self.traversal_stack.push(support.instantiation.wmes[index])

    def compute_initial_references(self, instantiation: Instantiation) -> int:
        """Return the truncated mean strength of the WMEs that support `instantiation`."""
        self.begin_traversal()
        for index in range(instantiation.wme_count):
            self.collect_supporting_wmes(instantiation.wmes[index])
        total_strength: float = 0.0
        wme_count: int = 0
        for index in range(self.supporting_wmes.size):
            usage = self.usages.items[self.supporting_wmes.items[index].activation_index]
            if not usage or usage.history_length:
                total_strength += (
                    self.compute_strength(usage, self.cycle + self.cycle_offset)
                    if usage
                    else math.e
                )
                wme_count += 1
        return int(total_strength / wme_count) if wme_count else 0

    def compute_strength(self, usage: UsageRecord, cycle: int) -> float:
        """Return the sum of age ** -decay over the references in `usage`, as of `cycle`."""
        strength: float = 0.0
        exact_references: int = 0
        age: int = 0
        for index in range(usage.history_length):
            age = cycle - usage.history[2 * index]
            exact_references += usage.history[2 * index + 1]
            if age > 0:
                strength += usage.history[2 * index + 1] * math.pow(age, -self.decay)
        lifetime = cycle - usage.first_cycle
        if (
            self.uses_petrov_approximation
            and usage.total_references > exact_references
            and lifetime > age > 0
        ):
            strength += (usage.total_references - exact_references) * compute_mean_strength(
                age, lifetime, self.decay
            )
        return strength

    def record_pending_references(self) -> None:
        """Move the pending references into the histories, before this cycle's retrievals."""
        self.cycle_offset = 1
        while self.touched_indices.size:
            usage = self.usages.items[self.touched_indices.pop()]
            if usage and not usage.wme.is_present:
                self.handle_wme_removal(usage.wme)
            elif usage and usage.is_touched:
                record_usage_references(usage, self.cycle)
                self.schedule_decay_check(usage, self.cycle + self.compute_minimum_lifetime())

    def compute_minimum_lifetime(self) -> int:
        """Return the number of cycles for which one reference keeps a WME above the threshold."""
        if self.threshold >= self.decay * math.log(UNREACHABLE_CYCLE):
            return UNREACHABLE_CYCLE
        return int(math.exp(self.threshold / self.decay))

    def schedule_decay_check(self, usage: UsageRecord, due_cycle: int) -> None:
        """Queue a check of `usage` at `due_cycle`, unless forgetting is off or one precedes it."""
        if self.is_forgetting_enabled and not 0 < usage.due_cycle <= due_cycle:
            usage.due_cycle = due_cycle
            entry = (due_cycle, usage.wme.timetag, usage.wme.activation_index)
            heapq.heappush(self.forgetting_queue, entry)
            if len(self.forgetting_queue) > 2 * self.usages.size:  # Most entries are stale.
                self.rebuild_forgetting_queue()

    def rebuild_forgetting_queue(self) -> None:
        """Rebuild `forgetting_queue` from the live usage records, dropping stale entries."""
        self.forgetting_queue = []
        for usage_index in range(self.usages.size):
            usage = self.usages.items[usage_index]
            if usage and usage.due_cycle:
                self.forgetting_queue.append((usage.due_cycle, usage.wme.timetag, usage_index))
        heapq.heapify(self.forgetting_queue)

    def reset_decay_checks(self) -> None:
        """Make every decay check due in the current cycle, after a change of settings."""
        self.instantiations.stores_all_sources = self.active
        for usage_index in range(self.usages.size):
            if self.usages.items[usage_index]:
                self.usages.items[usage_index].due_cycle = (
                    self.cycle if self.is_forgetting_enabled else 0
                )
        self.rebuild_forgetting_queue()

    def end_cycle(self) -> None:
        """Record pending references, forget the WMEs below the threshold and advance `cycle`."""
        self.record_pending_references()
        self.cycle_offset = 0
        while self.forgetting_queue and self.forgetting_queue[0][0] <= self.cycle:
            usage_index: int = self.forgetting_queue[0][2]
            due_cycle, timetag, _ = heapq.heappop(self.forgetting_queue)
            usage = self.usages.items[usage_index]
            if usage is not NULL and usage.due_cycle == due_cycle and usage.wme.timetag == timetag:
                usage.due_cycle = 0
                if (
                    usage.history_length
                    and usage.history[0] < self.cycle
                    and self.is_below_threshold(usage, self.cycle)
                ):
                    self.handle_decayed_wme(usage.wme)
                else:
                    self.schedule_decay_check(usage, self.predict_forgetting_cycle(usage))
        self.cycle += 1

    def is_below_threshold(self, usage: UsageRecord, cycle: int) -> bool:
        """Return whether the activation of `usage` at `cycle` is below the forgetting threshold."""
        minimum_strength: float = math.exp(-self.threshold)
        return self.compute_strength(usage, cycle) < minimum_strength

    def predict_forgetting_cycle(self, usage: UsageRecord) -> int:
        """Return the first cycle in which `usage` is below the threshold, by exponential search."""
        lower_bound: int = 0
        upper_bound: int = 1
        while upper_bound < UNREACHABLE_CYCLE and not self.is_below_threshold(
            usage, self.cycle + upper_bound
        ):
            lower_bound = upper_bound
            upper_bound *= 2
        while upper_bound - lower_bound > 1:
            midpoint = (lower_bound + upper_bound) // 2
            if self.is_below_threshold(usage, self.cycle + midpoint):
                upper_bound = midpoint
            else:
                lower_bound = midpoint
        return self.cycle + upper_bound

    def handle_decayed_wme(self, wme: Wme) -> None:
        """Forget `wme`, subject to `forgets_only_linked`.

        With that setting, only the WMEs of an identifier that is linked to a concept are forgotten,
        all together, once all have decayed.
        """
        if not self.forgets_only_linked:
            self.forget_wme(wme)
        elif wme.id.lti_number and self.collect_decayed_wmes(wme.id):
            for index in range(self.supporting_wmes.size):
                self.forget_wme(self.supporting_wmes.items[index])

    def collect_decayed_wmes(self, identifier: Symbol) -> bool:
        """Return whether all WMEs of `identifier` decayed; list them in `supporting_wmes`."""
        self.supporting_wmes.size = 0
        slot = identifier.slots
        while slot:
            wme = slot.wmes
            while wme:
                usage = self.usages.items[wme.activation_index]
                if not usage or not usage.history_length or usage.due_cycle:
                    return False
                self.supporting_wmes.push(wme)
                wme = wme.next
            slot = slot.next
        return True

    def forget_wme(self, wme: Wme) -> None:
        """Remove the o-support of `wme` and report it, unless forgetting is only simulated."""
        if self.is_forgetting_simulated or not has_persistent_support(wme):
            return
        self.forgotten_count += 1
        self.on_forgetting(self.memory.convert_to_element(wme))
        self.memory.mark_dirty(wme)
        wme.is_o_supported = False
        preference = wme.preferences
        while preference:
            next_preference = preference.next
            if preference.instantiation.is_o_supported:
                self.instantiations.retract_preference(preference)
            preference = next_preference

    def find_usage(self, element: Element) -> UsageRecord:
        """Return the usage record of `element`, or NULL if it is absent or untracked."""
        wme = self.wme_queries.find_wme_record(element)
        return self.usages.items[wme.activation_index] if wme else NULL

    def compute_activation(self, element: Element) -> float:
        """Return the activation of `element`, or UNTRACKED_ACTIVATION if it has no history."""
        usage = self.find_usage(element)
        if not usage or not (usage.history_length or usage.is_touched):
            return UNTRACKED_ACTIVATION
        strength = self.compute_strength(usage, self.cycle + self.cycle_offset)
        return math.log(strength) if strength > 0 else NO_ACTIVATION

    def get_reference_history(self, element: Element) -> list[int] | None:
        """Return the `serialize_usage` row of `element`, or None if it is untracked."""
        usage = self.find_usage(element)
        return self.serialize_usage(usage) if usage is not NULL else None

    def serialize_usage(self, usage: UsageRecord) -> list[int]:
        """Return `usage` as [timetag, is_touched, pending, total, first cycle, *history]."""
        row = [
            usage.wme.timetag,
            int(usage.is_touched),
            usage.pending_references,
            usage.total_references,
            usage.first_cycle,
        ]
        for index in range(2 * usage.history_length):
            row.append(usage.history[index])
        return row

    def export_state(self, tables: SnapshotTables) -> Any:
        """Return `cycle`, and a row of (WME index, due cycle, serialized usage) per tracked WME."""
        rows = []
        for usage_index in range(self.usages.size):
            usage = self.usages.items[usage_index]
            if usage:
                wme_index = tables.register_wme(usage.wme)
                rows.append((wme_index, usage.due_cycle, self.serialize_usage(usage)))
        rows.sort()
        return self.cycle, rows

    def restore_state(self, tables: SnapshotTables, state: Any) -> None:
        cycle, rows = state
        self.cycle = require_count(cycle)
        for wme_index, due_cycle, row in rows:
            wme = tables.get_wme(wme_index)
            require_consistent(not wme.activation_index, "a WME must have one reference history")
            usage = self.track_wme(wme)
            usage.due_cycle = require_count(due_cycle) if self.is_forgetting_enabled else 0
            self.deserialize_usage(usage, [require_count(number) for number in row])
        self.rebuild_forgetting_queue()

    def deserialize_usage(self, usage: UsageRecord, row: list[int]) -> None:
        """Set the fields of `usage` from `row`, which has the format of `serialize_usage`."""
        usage.pending_references, usage.total_references, usage.first_cycle = row[2:5]
        usage.history_length = require_index((len(row) - 5) // 2, WME_HISTORY_LENGTH + 1)
        for index in range(2 * usage.history_length):
            usage.history[index] = row[5 + index]
        if row[1]:
            usage.is_touched = True
            self.touched_indices.push(usage.wme.activation_index)

    def clear_usages(self) -> None:
        """Free every usage record and empty the forgetting queue."""
        for usage_index in range(self.usages.size):
            if self.usages.items[usage_index]:
                self.handle_wme_removal(self.usages.items[usage_index].wme)
        self.touched_indices.size = 0
        self.forgetting_queue = []


@never_raises
def record_usage_references(usage: UsageRecord, cycle: int) -> None:
    """Add the pending references of `usage` to its history entry for `cycle`."""
    if not usage.history_length:
        usage.first_cycle = cycle
    if not usage.history_length or usage.history[0] != cycle:
        usage.history_length = min(usage.history_length + 1, WME_HISTORY_LENGTH)
        for index in range(2 * usage.history_length - 1, 1, -1):
            usage.history[index] = usage.history[index - 2]
        usage.history[0] = cycle
        usage.history[1] = 0
    usage.history[1] += usage.pending_references
    usage.total_references += usage.pending_references
    usage.pending_references = 0
    usage.is_touched = False


def compute_mean_strength(minimum_age: float, maximum_age: float, decay: float) -> float:
    """Return the mean of age ** -`decay` from `minimum_age` to `maximum_age` (Petrov, 2006)."""
    if decay == 1:
        return math.log(maximum_age / minimum_age) / (maximum_age - minimum_age)
    power_difference = math.pow(maximum_age, 1 - decay) - math.pow(minimum_age, 1 - decay)
    return power_difference / ((1 - decay) * (maximum_age - minimum_age))


@never_raises
def is_selected_operator_wme(wme: Wme) -> bool:
    """Return whether `wme` is the selected operator of a goal."""
    return wme.id.goal is not NULL and wme.id.goal.operator_wme is wme


@never_raises
def has_persistent_support(wme: Wme) -> bool:
    """Return whether `wme` is persistent or has an o-supported acceptable preference."""
    if wme.is_o_supported or wme.slot.is_acceptable:
        return wme.is_o_supported
    preference = wme.preferences
    while preference and not (
        preference.instantiation.is_o_supported and preference.kind == ACCEPTABLE
    ):
        preference = preference.next
    return preference is not NULL


ACTIVATION_PARAMETERS: FieldGetters[WorkingMemoryActivation] = {
    "wma activation": lambda activation: activation.active,
    "wma decay-rate": lambda activation: activation.decay,
    "wma decay-thresh": lambda activation: activation.threshold,
    "wma petrov-approx": lambda activation: activation.uses_petrov_approximation,
    "wma forgetting": lambda activation: activation.is_forgetting_enabled,
    "wma forget-wme": lambda activation: activation.forgets_only_linked,
    "wma fake-forgetting": lambda activation: activation.is_forgetting_simulated,
}


ACTIVATION_COUNTERS: FieldGetters[WorkingMemoryActivation] = {
    "forgotten": lambda activation: activation.forgotten_count,
}
