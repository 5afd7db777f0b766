"""Episodic memory's callbacks in the decision cycle, its settings and its snapshots."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import index
from typing import Any

from cogarch.common.fields import BoundField
from cogarch.errors import CommandError
from cogarch.kernel.backend import Kernel, MemoryPort
from cogarch.kernel.base.events import MemoryUsed
from cogarch.memories.backend import (
    EpisodeRecorder,
    EpisodeStore,
    EpisodicCommandHandler,
    WorkingMemoryActivation,
)
from cogarch.memories.base import LongTermMemory, PhaseCallbacks
from cogarch.memories.episodic.options import EpisodicOptions, split_exclusions
from cogarch.memories.episodic.persistence import PersistentEpisodeStore
from cogarch.memories.episodic.serialization import deserialize_store, serialize_store
from cogarch.memories.episodic.store import ROOT_NODE, Edge, Row
from cogarch.memories.episodic.timers import Timers


class EpisodicMemory(LongTermMemory):
    """Records episodes of the top state and processes the commands on ^epmem."""

    def __init__(
        self,
        port: MemoryPort,
        activation: WorkingMemoryActivation,
        kernel: Kernel,
        options: EpisodicOptions,
    ) -> None:
        super().__init__(port, activation, kernel)
        self.options = options
        self.change_log = port.change_log
        self.persistent_store = PersistentEpisodeStore(options, kernel.report_warning)
        self.command_handler = EpisodicCommandHandler(port, activation)
        self.timers = Timers(
            _total=BoundField(self, lambda memory: memory.process_cycle),
            epmem_storage=BoundField(self, lambda memory: memory.record_episode),
            epmem_trigger=BoundField(self, lambda memory: memory.is_triggered),
            epmem_init=BoundField(self, lambda memory: memory.persistent_store.open_database),
            epmem_api=BoundField(self, lambda memory: memory.command_handler.link.command_callback),
            epmem_query=BoundField(self, lambda memory: memory.command_handler.run_search),
            epmem_ncb_retrieval=BoundField(
                self, lambda memory: memory.command_handler.install_episode
            ),
        )
        # None unless it is synchronized with working memory.
        self.recorder: EpisodeRecorder | None = None
        self.exclusions = options.exclusions
        # Node IDs by object code, saved while there is no recorder.
        self.paused_nodes: dict[int, int] = {}
        self.paused_store: EpisodeStore | None = None
        self.newest_output_timetag = 0
        self.present_id = 1

    def get_phase_callbacks(self) -> PhaseCallbacks:
        persistent_store = self.persistent_store
        after_run = persistent_store.commit_changes if persistent_store.path else None
        process_cycle = self.process_cycle if self.options.learning else None
        if self.options.phase == "output":
            return PhaseCallbacks(after_output=process_cycle, after_run=after_run)
        return PhaseCallbacks(after_decision=process_cycle, after_run=after_run)

    def apply_settings(self) -> None:
        self.persistent_store.apply_settings()
        self.command_handler.uses_graph_match = self.options.graph_match
        self.command_handler.uses_activation = self.options.balance < 1
        self.timers.set_level(self.options.timers)
        if not self.options.learning or self.options.exclusions != self.exclusions:
            self.exclusions = self.options.exclusions
            self.pause_recording()

    def process_cycle(self) -> None:
        """Record an episode if triggered, update ^present-id and process new commands."""
        store = self.persistent_store.prepare_store()
        if self.is_triggered():
            self.record_episode(store)
            if self.persistent_store.database:
                self.persistent_store.commit_if_due()
        if self.present_id != store.last_time + 1:
            self.update_present_id()
        self.command_handler.process_commands(store)

    def is_triggered(self) -> bool:
        """Return whether to record in this cycle.

        Resets `force` and updates `newest_output_timetag`.
        """
        options = self.options
        if options.force != "off":
            force_mode, options.force = options.force, "off"
            return force_mode == "remember"
        if options.trigger != "output":
            return options.trigger == "dc"
        previous_timetag = self.newest_output_timetag
        _, newest_timetag = self.port.compute_fingerprint(self.kernel.get_output_link(), 1)
        self.newest_output_timetag = max(previous_timetag, newest_timetag)
        return newest_timetag > previous_timetag

    def record_episode(self, store: EpisodeStore) -> int:
        """Append the current top state to `store` as an episode, and return its time."""
        if self.recorder and self.recorder.store is store:
            changed_edges = self.recorder.apply_changes(*self.change_log.take_changes())
        else:
            changed_edges = self.resume_recording(store)
        time = store.append_episode(changed_edges)
        if self.kernel.has_listener(MemoryUsed):
            self.command_handler.emit_trace(f"Recorded episode {time}.")
        return time

    def resume_recording(self, store: EpisodeStore) -> set[int]:
        """Start a new recorder, and return the delta from the newest episode of `store`."""
        self.pause_recording()
        known_nodes = self.paused_nodes if self.paused_store is store else {}
        self.recorder = self.create_recorder(store)
        return self.recorder.begin_recording(self.get_top_state_code(), known_nodes)

    def create_recorder(self, store: EpisodeStore) -> EpisodeRecorder:
        """Return a new recorder of working memory into `store`."""
        return EpisodeRecorder(
            store,
            split_exclusions(self.exclusions),
            self.change_log.watch_identifier,
            self.unwatch_object,
        )

    def pause_recording(self) -> None:
        """Stop tracking working-memory changes. The next episode then reads the whole top state."""
        if self.recorder:
            self.paused_nodes, self.paused_store = self.recorder.nodes_by_code, self.recorder.store
            self.recorder = None
            for code in self.paused_nodes:
                self.change_log.set_watched(code, False)
            self.change_log.take_changes()

    def unwatch_object(self, code: int) -> list[Row]:
        """Stop tracking object `code`; return its rows as removals with non-empty children."""
        self.change_log.set_watched(code, False)
        rows = self.change_log.list_rows(code)
        return [
            (timetag, code, attribute, 1 if child else value, child)
            for timetag, _, attribute, value, child in rows
        ]

    def add_episode(self, rows_by_code: Mapping[int, Sequence[Row]], root_code: int) -> int:
        """Append the episode in `rows_by_code` whose root is `root_code`, and return its time."""
        self.pause_recording()
        store = self.persistent_store.prepare_store()
        recorder = EpisodeRecorder(
            store,
            split_exclusions(self.exclusions),
            rows_by_code.__getitem__,
            rows_by_code.__getitem__,
        )
        return store.append_episode(recorder.begin_recording(root_code, {}))

    def get_episode(self, time: int) -> list[Edge]:
        """Return the edges of episode `time`. Raises CommandError if it does not exist."""
        store = self.persistent_store.prepare_store()
        if not 0 < time <= store.last_time:
            range_hint = (
                f"Valid times are from 1 to {store.last_time}."
                if store.last_time
                else "The store is empty."
            )
            raise CommandError(f"Episode {time} does not exist. {range_hint}")
        return store.build_episode(time)

    def get_top_state_code(self) -> int:
        return self.change_log.encode_handle(self.kernel.list_states()[0])

    def update_present_id(self) -> None:
        """Set ^epmem.present-id on every state to the time of the next episode."""
        self.present_id = self.persistent_store.prepare_store().last_time + 1
        self.port.set_present_id(self.present_id)

    def initialize_store(self) -> None:
        """Reinitialize the store and the counters, for `epmem --init`."""
        if self.persistent_store.path:
            self.persistent_store.initialize_store()
        else:
            self.persistent_store.clear_store()
        self.command_handler.reset_counters()
        self.update_present_id()

    def reset_state(self) -> None:
        self.pause_recording()
        self.paused_nodes = {}
        self.newest_output_timetag = 0
        self.command_handler.reset_counters()
        if not self.options.append:
            self.persistent_store.clear_store()
            self.update_present_id()

    def take_snapshot(self) -> Any:
        store = self.persistent_store.peek_store()
        link_states = self.command_handler.link.list_link_states()
        if self.recorder and self.recorder.store is not store:
            self.pause_recording()
        nodes, nodes_store = self.paused_nodes, self.paused_store
        if self.recorder:
            nodes, nodes_store = self.recorder.nodes_by_code, self.recorder.store
        return serialize_store(store) | {
            "nodes": sorted(nodes.items()) if nodes_store is store else [],
            "recorder": self.recorder.export_state() if self.recorder else None,
            "answered": [link_state.fingerprint for link_state in link_states],
            "recalled": [link_state.last_retrieved_time for link_state in link_states],
            "newest output": self.newest_output_timetag,
            "present": self.present_id,
            "counts": dict(self.command_handler.counters),
        }

    def restore_snapshot(self, snapshot: Any) -> None:
        self.paused_store = store = deserialize_store(snapshot)
        self.persistent_store.set_store(store)
        self.paused_nodes = dict(snapshot["nodes"])
        nodes, counters = set(self.paused_nodes.values()), self.command_handler.counters
        counters.update({name: index(snapshot["counts"][name]) for name in counters})
        integers = [snapshot["newest output"], snapshot["present"], *snapshot["recalled"], *nodes]
        if not all(type(value) is int and 0 <= value < 2**62 for value in integers):
            raise ValueError("episodic times, timetags and nodes must be integers in [0, 2**62)")
        if not all(type(code) is int and 0 < code < 2**63 for code in self.paused_nodes):
            raise ValueError("episodic object codes must be integers in [1, 2**63)")
        if len(nodes) < len(self.paused_nodes) or max(nodes, default=0) >= store.node_count:
            raise ValueError("each episodic object must map to a distinct node of the store")
        if self.paused_nodes and self.paused_nodes.get(self.get_top_state_code()) != ROOT_NODE:
            raise ValueError("the top state must map to node 0 of episodic memory")
        if snapshot["recorder"] is not None:
            self.recorder = self.create_recorder(store)
            self.recorder.restore_state(self.paused_nodes, *snapshot["recorder"])
        link_states = self.command_handler.link.list_link_states()
        for link_state, fingerprint, time in zip(
            link_states, snapshot["answered"], snapshot["recalled"], strict=True
        ):
            link_state.fingerprint = tuple(fingerprint) if fingerprint else None
            link_state.last_retrieved_time = time
        self.newest_output_timetag, self.present_id = integers[:2]
        self.port.set_present_id(self.present_id)

    def prepare_merge(self, snapshot: Any) -> Callable[[], None]:
        try:
            other_store = deserialize_store(snapshot)
        except (ValueError, TypeError, LookupError) as error:
            raise CommandError(f"The episodic memory to absorb is damaged ({error}).") from error
        self.persistent_store.prepare_store()
        return partial(self.append_episodes, other_store)

    def append_episodes(self, other_store: EpisodeStore) -> None:
        """Append the episodes of `other_store` after the existing ones."""
        self.pause_recording()
        self.persistent_store.current_store.append_store(other_store)
        self.update_present_id()
        self.persistent_store.commit_changes()
