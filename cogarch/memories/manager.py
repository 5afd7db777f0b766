"""Lazy creation of an agent's memories, and registration of their callbacks in the cycle."""

from collections.abc import Callable
from functools import partial

from cogarch.common.interrupts import call_all
from cogarch.kernel.backend import Kernel, KernelComponents, MemoryPort
from cogarch.kernel.base.events import Forgotten
from cogarch.kernel.base.values import Element, Value
from cogarch.memories.backend import WorkingMemoryActivation, attach_activation, create_memory_port
from cogarch.memories.base import LongTermMemory, PhaseCallbacks
from cogarch.memories.episodic.options import EpisodicOptions
from cogarch.memories.semantic.options import SemanticOptions
lazy from cogarch.memories.episodic.memory import EpisodicMemory
lazy from cogarch.memories.semantic.memory import SemanticMemory

MEMORY_NAMES = ("semantic", "episodic")


class MemoryManager:
    """Owns one agent's working-memory activation, long-term memories and their options."""

    def __init__(self, kernel: Kernel, components: KernelComponents) -> None:
        self.kernel = kernel
        self._create_port = partial(create_memory_port, components)
        self.semantic_options = SemanticOptions()
        self.episodic_options = EpisodicOptions()
        self._semantic: SemanticMemory | None = None
        self._episodic: EpisodicMemory | None = None
        self.activation = attach_activation(components)
        self.activation.on_forgetting = self.report_forgetting

    @property
    def semantic(self) -> SemanticMemory:
        """The semantic memory, imported and created on first access."""
        if self._semantic is None:
            dependencies = self.create_dependencies("smem")
            self._semantic = SemanticMemory(*dependencies, self.semantic_options)
        return self._semantic

    @property
    def episodic(self) -> EpisodicMemory:
        """The episodic memory, imported and created on first access."""
        if self._episodic is None:
            dependencies = self.create_dependencies("epmem")
            self._episodic = EpisodicMemory(*dependencies, self.episodic_options)
        return self._episodic

    def create_dependencies(
        self, link_name: str
    ) -> tuple[MemoryPort, WorkingMemoryActivation, Kernel]:
        """Create the port for `link_name` and return the first arguments of a LongTermMemory."""
        port = self._create_port(link_name)
        self.activation.ports[port.rule_number] = port
        return port, self.activation, self.kernel

    def get_memory(self, name: str) -> LongTermMemory:
        """Return the memory called `name`, creating it if needed. Raises LookupError if unknown."""
        if name not in MEMORY_NAMES:
            raise LookupError(f"memory name must be 'semantic' or 'episodic', not {name!r:.40}")
        return self.semantic if name == "semantic" else self.episodic

    def get_created_memories(self) -> dict[str, LongTermMemory]:
        """Return the memories that have been created so far, by name."""
        memories = {"semantic": self._semantic, "episodic": self._episodic}
        return {name: memory for name, memory in memories.items() if memory is not None}

    def commit_databases(self) -> None:
        """Commit the database of each created memory, even if another commit fails."""
        call_all(
            memory.persistent_store.commit_changes
            for memory in (self._semantic, self._episodic)
            if memory is not None
        )

    def get_rhs_functions(self) -> dict[str, Callable[..., Value | None]]:
        """Return the right-hand-side functions of semantic memory, by name."""
        return {
            "@": lambda value: self.semantic.get_concept_number(value),
            "link-stm-to-ltm": lambda value, number: self.semantic.link_identifier(value, number),
        }

    def apply_settings(self, component_name: str) -> None:
        """Apply a changed setting of `component_name`: "activation" or one of MEMORY_NAMES."""
        if component_name == "activation":
            self.synchronize_activation()
        else:
            self.get_memory(component_name).apply_settings()
        self.register_phase_callbacks()

    def register_phase_callbacks(self) -> None:
        """Set the decision cycle's callback lists to those that the current settings require."""
        ordered_callbacks: list[PhaseCallbacks] = []
        if self._semantic:
            ordered_callbacks.append(self._semantic.get_phase_callbacks())
        if self.activation.active:
            record_references = self.activation.record_pending_references
            ordered_callbacks.append(PhaseCallbacks(after_output=record_references))
        if self._episodic:
            ordered_callbacks.append(self._episodic.get_phase_callbacks())
        if self.activation.active:
            ordered_callbacks.append(PhaseCallbacks(after_output=self.activation.end_cycle))
        self.kernel.set_memory_callbacks(
            [entry.after_elaboration for entry in ordered_callbacks if entry.after_elaboration],
            [entry.after_decision for entry in ordered_callbacks if entry.after_decision],
            [entry.after_output for entry in ordered_callbacks if entry.after_output],
            [entry.after_run for entry in ordered_callbacks if entry.after_run],
        )

    def synchronize_activation(self) -> None:
        """Copy the kernel's cycle to activation, clear it if disabled, and reschedule checks."""
        self.activation.cycle = self.kernel.get_cycle_number()
        if not self.activation.active:
            self.activation.clear_usages()
        self.activation.reset_decay_checks()

    def report_forgetting(self, element: Element) -> None:
        """Queue a Forgotten event for `element` if that event has a listener."""
        if self.kernel.has_listener(Forgotten):
            self.kernel.post_event(Forgotten(element))

    def reset_memories(self) -> None:
        """Reset each memory after working memory is rebuilt.

        The caller must clear activation before it discards the previous working memory.
        """
        self.synchronize_activation()
        for memory in self.get_created_memories().values():
            memory.reset_state()
        self.kernel.commit_changes()
