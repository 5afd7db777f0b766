"""Semantic memory's callbacks in the decision cycle, its settings and its snapshots."""

import sqlite3
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

from cogarch.errors import ActionError, CommandError
from cogarch.kernel.backend import Kernel, MemoryPort
from cogarch.kernel.base.values import Identifier, Value
from cogarch.memories.backend import SemanticLink, WorkingMemoryActivation
from cogarch.memories.base import LongTermMemory, PhaseCallbacks
from cogarch.memories.semantic import tables
from cogarch.memories.semantic.command_handler import (
    COMMAND_HANDLE,
    Row,
    SemanticCommandHandler,
    parse_command,
)
from cogarch.memories.semantic.merging import merge_store
from cogarch.memories.semantic.options import SemanticOptions
from cogarch.memories.semantic.persistence import PersistentConceptStore
from cogarch.memories.semantic.ranked_store import RankedStore
from cogarch.memories.semantic.store import ConceptStore
lazy from cogarch.memories.semantic.schema import Count, validate_value

TIMER_NAMES_BY_COMMAND = frozendict(
    {
        "query": "smem_query",
        "retrieve": "smem_ncb_retrieval",
        "store": "smem_storage",
        "store-new": "smem_storage",
        "prohibit": "smem_api",
    }
)


class SemanticMemory(LongTermMemory):
    """Connects the ^smem link, the command handler and the persistent concept store."""

    def __init__(
        self,
        port: MemoryPort,
        activation: WorkingMemoryActivation,
        kernel: Kernel,
        options: SemanticOptions,
    ) -> None:
        super().__init__(port, activation, kernel)
        self.options = options
        self.link = SemanticLink(port, activation, self.handle_command)
        self.command_handler = SemanticCommandHandler(self.link, kernel)
        self.persistent_store = PersistentConceptStore(options, kernel.report_warning)
        self.persistent_store.on_store_replaced = self.handle_store_replaced
        self.ranked_store = RankedStore(
            self.persistent_store.current_store, options, self.link.collect_spreading_sources
        )
        # The value of `initial_variable_id` at the last `apply_settings`.
        self.initial_concept_number = 1
        self.timer_seconds = dict.fromkeys(("_total", *TIMER_NAMES_BY_COMMAND.values()), 0.0)

    def get_phase_callbacks(self) -> PhaseCallbacks:
        persistent_store = self.persistent_store
        after_run = persistent_store.commit_changes if persistent_store.path else None
        if not self.options.learning:
            return PhaseCallbacks(after_run=after_run)
        has_only_commands = not (persistent_store.path or self.options.spreading_edge_updating)
        after_output = self.link.process_other_commands if has_only_commands else self.end_decision
        return PhaseCallbacks(
            after_elaboration=self.link.process_store_commands,
            after_output=after_output,
            after_run=after_run,
        )

    def handle_command(self, rows: list[Row]) -> None:
        """Execute the command whose WMEs are `rows`, or add ^bad-cmd if it is malformed."""
        ranked_store = self.prepare_ranked_store()
        if (request := parse_command(rows)) is None:
            self.link.add_result_object("bad-cmd", COMMAND_HANDLE)
            return
        command_name, command = request
        start_time = perf_counter()
        self.command_handler.handlers[command_name](ranked_store, command)
        if self.options.timers != "off":
            elapsed_seconds = perf_counter() - start_time
            self.timer_seconds["_total"] += elapsed_seconds
            self.timer_seconds[TIMER_NAMES_BY_COMMAND[command_name]] += elapsed_seconds
        if not self.options.lazy_commit:
            self.persistent_store.commit_changes()

    def end_decision(self) -> None:
        """Process commands, update link weights if enabled, and commit if a commit is due."""
        self.link.process_other_commands()
        if self.options.spreading_edge_updating:
            ranked_store = self.ranked_store
            for number, reference_counts in self.link.count_link_references().items():
                if number in ranked_store.store.concepts:
                    ranked_store.spreader.update_link_weights(
                        ranked_store.store.concepts[number], reference_counts
                    )
        self.persistent_store.commit_if_due()

    def apply_settings(self) -> None:
        options = self.options
        self.persistent_store.apply_settings()
        if options.initial_variable_id != self.initial_concept_number:
            self.initial_concept_number = options.initial_variable_id
            self.ranked_store.store.next_number = options.initial_variable_id
        self.ranked_store.activator.apply_activation_mode()
        self.ranked_store.spreader.share_cache = {}
        self.persistent_store.commit_changes()

    def detach_database(self) -> None:
        """Commit and close the database, and keep its contents in memory."""
        self.persistent_store.detach_database()

    def prepare_ranked_store(self) -> RankedStore:
        """Return the ranked store after adopting or erasing a pending file.

        Call before every use.
        """
        if not self.persistent_store.is_ready:
            self.persistent_store.prepare_store()
        return self.ranked_store

    def handle_store_replaced(self, store: ConceptStore) -> None:
        """Unlink identifiers from the previous store's concepts, and switch to `store`."""
        if self.ranked_store.store.concepts:
            self.link.unlink_all_identifiers()
        store.next_number = max(store.next_number, self.initial_concept_number)
        self.ranked_store = RankedStore(store, self.options, self.link.collect_spreading_sources)

    def reset_state(self) -> None:
        self.command_handler.counters = dict.fromkeys(self.command_handler.counters, 0)
        self.ranked_store.activator.update_count = 0
        if self.persistent_store.path and not self.options.append:
            self.persistent_store.clear_store()

    def get_statistics(self) -> dict[str, object]:
        """Return the values of `smem --stats`, by Soar's names."""
        ranked_store = self.prepare_ranked_store()
        return {
            "db-lib-version": sqlite3.sqlite_version,
            **self.command_handler.counters,
            "act_updates": ranked_store.activator.update_count,
            "nodes": len(ranked_store.store.concepts),
            "edges": ranked_store.store.fact_count,
            "trajectories_total": ranked_store.spreader.traversed_link_count,
        }

    def take_snapshot(self) -> Any:
        return {
            "tables": tables.serialize_store(self.persistent_store.peek_store()),
            "answered": self.link.get_fingerprints(),
            "counts": dict(self.command_handler.counters),
        }

    def restore_snapshot(self, snapshot: Any) -> None:
        self.persistent_store.set_store(tables.deserialize_store(**snapshot["tables"]))
        self.link.set_fingerprints(
            [validate_value(value, Count, "a fingerprint") for value in snapshot["answered"]]
        )
        counters = self.command_handler.counters
        for name in counters:
            counters[name] = validate_value(snapshot["counts"][name], Count, f"the count of {name}")

    def prepare_merge(self, snapshot: Any) -> Callable[[], None]:
        try:
            other_store = tables.deserialize_store(**snapshot["tables"])
        except (ValueError, TypeError, LookupError) as error:
            raise CommandError(f"The semantic memory to absorb is damaged ({error}).") from error
        self.prepare_ranked_store()
        return partial(self.merge_concepts, other_store)

    def merge_concepts(self, other_store: ConceptStore) -> None:
        """Merge `other_store` into the store. An empty store adopts its concepts unchanged."""
        store = self.ranked_store.store
        if store.concepts:
            merge_store(store, other_store)
        else:
            self.persistent_store.replace_store(other_store)
        self.persistent_store.commit_changes()

    def get_concept_number(self, value: Value) -> Value:
        """Return the number of the concept linked to `value`.

        Raises ActionError if there is none.
        """
        number = self.port.get_long_term_id(value) if isinstance(value, Identifier) else 0
        if not number:
            raise ActionError(f"{value} is not linked to a concept in semantic memory")
        return number

    def link_identifier(self, value: Value, label: Value) -> None:
        """Link the identifier `value` to the concept whose number or alias is `label`."""
        if not isinstance(value, Identifier):
            raise ActionError(f"{value} is not an identifier, so it cannot be linked")
        concept = (
            self.prepare_ranked_store().store.find_concept(label)
            if isinstance(label, int | str)
            else None
        )
        if concept is None:
            raise ActionError(f"semantic memory has no @{label}")
        self.port.set_long_term_id(value, concept.number)
