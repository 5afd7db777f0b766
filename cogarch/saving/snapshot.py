"""Captures and restores the complete state of an agent as plain data."""

from typing import Any, NamedTuple

from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.common.parameters import SettingValue
from cogarch.kernel.base.constants import PHASES
from cogarch.kernel.base.snapshot_types import MAX_COUNTER_VALUE, KernelSnapshot
from cogarch.language.model import Rule
from cogarch.learning.origins import Origin
from cogarch.runtime.runtime import Runtime
from cogarch.runtime.settings import SETTING_DEFINITIONS, Settings


class SavedRule(NamedTuple):
    """An exported rule with its firing count, interrupt flag, RL value and chunk origin."""

    rule: Rule
    firing_count: int
    interrupts: bool
    # Immediate component, future component and update count.
    rl_value: tuple[float, float, int] | None
    origin: Origin | None


class Snapshot(NamedTuple):
    """The complete state of an agent. The field names are keys in the saved-agent format."""

    kernel: KernelSnapshot
    origins: list[tuple[int, Origin]]  # By rule number, for chunks that were not learned here.
    function_usage: Any  # From FunctionUsageTracker.export_state.
    settings: dict[str, SettingValue]
    singletons: dict[str, tuple[str, str]]
    closed_channels: list[int]
    tallies: dict[str, Any]
    generator: tuple[Any, ...]
    # Snapshots of the instantiated long-term memories, by name.
    memories: dict[str, Any]


def export_rule(runtime: Runtime, name: str) -> SavedRule:
    """Return the rule `name` of `runtime` with its counters and learned state."""
    rule_info = runtime.kernel.get_rule_info(name)
    return SavedRule(
        runtime.kernel.get_rule(name),
        rule_info.firing_count,
        rule_info.interrupts,
        runtime.reinforcement.get_rule_value(name) if rule_info.is_rl_rule else None,
        runtime.chunker.get_origin(name),
    )


def restore_learned_state(runtime: Runtime, name: str, saved_rule: SavedRule) -> None:
    """Copy the RL value and the chunk origin of `saved_rule`, if any, to the rule `name`."""
    if saved_rule.rl_value:
        runtime.reinforcement.set_rule_value(name, *saved_rule.rl_value)
    if saved_rule.origin:
        runtime.chunker.set_origin(name, saved_rule.origin)


@pause_garbage_collection()
def take_snapshot(runtime: Runtime) -> Snapshot:
    """Return the complete state of `runtime`. Raise BusyError during a run."""
    with runtime.lock:
        runtime.require_not_running("be saved or copied")
        # First, because a memory may stop watching working memory.
        memories = {
            name: memory.take_snapshot()
            for name, memory in runtime.memories.get_created_memories().items()
        }
        return Snapshot(
            runtime.kernel.take_snapshot(),
            sorted(runtime.chunker.origins.items()),
            runtime.chunker.function_tracker.export_state(),
            {
                name: value
                for name, value in Settings(runtime).items()
                if SETTING_DEFINITIONS[name].is_saved
            },
            dict(runtime.chunker.generalizer.grounding.singletons.patterns),
            sorted(runtime.effects.disabled_channels),
            runtime.get_counters(),
            runtime.random_generator.getstate(),
            memories,
        )


@pause_garbage_collection()
def restore_snapshot(runtime: Runtime, snapshot: Snapshot) -> None:
    """Load `snapshot` into the newly constructed `runtime`, which is unusable on failure."""
    kernel = runtime.kernel
    if not all(SETTING_DEFINITIONS[name].is_saved for name in snapshot.settings):
        raise ValueError("a saved setting refers to a file")
    initial_counters: dict[str, Any] = runtime.get_counters()
    kernel.restore_rule_names(snapshot.kernel)
    Settings(runtime).update(snapshot.settings)
    memories = {name: runtime.memories.get_memory(name) for name in snapshot.memories}
    for row in snapshot.kernel.rules:
        if row.source is not None:
            runtime.library.validate_rule_calls(row.source)
    kernel.restore_snapshot(snapshot.kernel)
    runtime.chunker.origins = dict(snapshot.origins)
    runtime.chunker.function_tracker.restore_state(
        snapshot.function_usage,
        max((row.function_usage_index for row in snapshot.kernel.rules), default=0),
    )
    for name, memory in memories.items():
        memory.restore_snapshot(snapshot.memories[name])
    kernel.commit_changes()
    for name, initial_value in initial_counters.items():
        counter_value = snapshot.tallies[name]
        if type(counter_value) is not type(initial_value) or (
            type(initial_value) is int
            and not min(0, initial_value) <= counter_value < MAX_COUNTER_VALUE
        ):
            raise ValueError(f"counter {name!r} has the invalid value {counter_value!r:.40}")
    runtime.restore_counters(snapshot.tallies)
    if kernel.get_phase() not in range(len(PHASES)):
        raise ValueError("the phase index is out of range")
    runtime.chunker.generalizer.grounding.singletons.patterns = dict(snapshot.singletons)
    runtime.effects.disabled_channels = set(snapshot.closed_channels)
    runtime.random_generator.setstate(snapshot.generator)
    runtime.memories.register_phase_callbacks()
