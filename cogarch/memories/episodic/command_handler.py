"""Validation and execution of the commands on ^epmem.command."""

from typing import Any

from cogarch.kernel.base.event_dispatcher import EventDispatcher
from cogarch.kernel.base.events import MemoryUsed
from cogarch.kernel.io.memory_port import MemoryPort
from cogarch.memories.activation import WorkingMemoryActivation
from cogarch.memories.episodic.cues import Cue, CueEdge
from cogarch.memories.episodic.link import EpisodicLink
from cogarch.memories.episodic.search import EpisodeSearch
from cogarch.memories.episodic.store import EpisodeStore, Row

# Soar's statistic names. From ncb-wmes on, they describe the last retrieval or query.
EPISODIC_COUNTER_NAMES = (
    "retrievals queries nexts prevs ncb-wmes qry-pos qry-neg qry-ret qry-card qry-lits"
)


class EpisodicCommandHandler:
    """Executes the retrieve, next, previous and query commands, and counts them."""

    def __init__(self, port: MemoryPort, activation: WorkingMemoryActivation) -> None:
        self.activation = activation
        self.dispatcher: EventDispatcher = port.elaboration_cycle.dispatcher
        self.link = EpisodicLink(port, activation, self.handle_command)
        self.store = EpisodeStore()
        self.uses_graph_match = True
        self.uses_activation = False
        self.counters: dict[str, int] = dict.fromkeys(EPISODIC_COUNTER_NAMES.split(), 0)
        # Instance attributes, so that Timers can replace them with timed wrappers.
        self.run_search: Any = EpisodeSearch.find_best_episode
        self.install_episode: Any = self.link.install_episode

    def reset_counters(self) -> None:
        self.counters = dict.fromkeys(self.counters, 0)

    def process_commands(self, store: EpisodeStore) -> None:
        """Execute each state's new command against `store`."""
        self.store = store
        self.link.process_commands()

    def handle_command(self, rows: list[Row]) -> None:
        """Execute the command whose WMEs are `rows`, or add ^status bad-cmd if it is malformed."""
        if len(rows) == 1:
            _, _, attribute, value, child = rows[0]
            if attribute == "retrieve" and not child and type(value) is int and value > 0:
                self.counters["retrievals"] += 1
                self.handle_retrieve(value)
                return
            if child and attribute in ("next", "previous"):
                self.handle_next_or_previous(attribute == "next", child)
                return
        if not self.handle_query(rows):
            self.link.add_result_constant("status", "bad-cmd")
            self.emit_trace("The command is malformed.")

    def handle_retrieve(self, time: Any) -> bool:
        """Add episode `time` to the result, or ^retrieved no-memory. Return whether it exists."""
        if 0 < time <= self.store.last_time:
            self.counters["ncb-wmes"] = self.install_episode(self.store, time)
            self.emit_trace(f"Retrieved episode {time}.")
            return True
        self.counters["ncb-wmes"] = 0
        self.link.current_link_state.last_retrieved_time = 0
        self.link.add_result_constant("retrieved", "no-memory")
        self.emit_trace("The requested episode does not exist.")
        return False

    def handle_next_or_previous(self, is_next: bool, command_code: int) -> None:
        """Retrieve the episode after (`is_next`) or before the last one retrieved.

        The object `command_code` becomes the value of ^success or ^failure.
        """
        self.counters["nexts" if is_next else "prevs"] += 1
        last_time: int = self.link.current_link_state.last_retrieved_time
        is_found = self.handle_retrieve(last_time + (1 if is_next else -1) if last_time else 0)
        self.link.add_result_object("success" if is_found else "failure", command_code)

    def handle_query(self, rows: list[Row]) -> bool:
        """Execute `rows` as a query.

        Return False, without searching, if they are not a valid query.
        """
        search = self.create_search(self.store)
        cue_codes: dict[Any, int] = {}
        time_constraints: dict[Any, list[int]] = {"before": [], "after": [], "prohibit": []}
        for _, _, attribute, value, child in rows:
            if child and attribute in ("query", "neg-query") and attribute not in cue_codes:
                cue_codes[attribute] = child
            elif child or type(value) is not int or attribute not in time_constraints:
                return False
            elif value:  # As in Soar, 0 means no bound.
                time_constraints[attribute].append(value)
        upper_bounds, lower_bounds = time_constraints["before"], time_constraints["after"]
        if "query" not in cue_codes or (
            upper_bounds and lower_bounds and min(upper_bounds) <= max(lower_bounds)
        ):
            return False
        for time in upper_bounds:
            search.limit_before(time)
        for time in lower_bounds:
            search.limit_after(time)
        search.prohibited_times = time_constraints["prohibit"]
        self.execute_query(search, cue_codes["query"], cue_codes.get("neg-query", 0))
        return True

    def create_search(self, store: EpisodeStore) -> EpisodeSearch:
        """Return an unconstrained search of `store` with the current graph-match setting."""
        return EpisodeSearch(store, self.uses_graph_match, self.raise_pending_interrupt)

    def raise_pending_interrupt(self) -> None:
        """Raise a deferred KeyboardInterrupt, because a graph match can take exponential time."""
        if isinstance(self.dispatcher.pending_exception, KeyboardInterrupt):
            raise self.dispatcher.pending_exception

    def execute_query(self, search: EpisodeSearch, positive_code: int, negative_code: int) -> None:
        """Run `search` for the cue objects `positive_code` and `negative_code`, and add the result.

        `negative_code` is 0 if there is no negative cue.
        """
        cue = self.link.read_cue(positive_code, negative_code)
        if self.uses_activation and self.activation.active:
            self.link.apply_activation_weights(cue)
        is_found = self.run_search(search, cue)
        self.update_query_counters(cue)
        self.link.add_result_object("success" if is_found else "failure", positive_code)
        if negative_code:
            self.link.add_result_object("success" if is_found else "failure", negative_code)
        if not is_found:
            self.emit_trace("No episode matches the cue.")
            return
        self.counters["qry-ret"] = search.time
        self.counters["qry-card"] = search.cardinality
        self.counters["ncb-wmes"] = self.install_episode(self.store, search.time)
        self.link.add_match_metadata(cue, search)
        if self.dispatcher.has_listeners(MemoryUsed):
            self.emit_trace(
                f"Retrieved episode {search.time}, with cardinality {search.cardinality} and score"
                f" {search.score:g}{', by graph match' if search.is_graph_match else ''}."
            )

    def update_query_counters(self, cue: Cue) -> None:
        """Count one query and record the numbers of positive and negative edges in `cue`."""
        cue_edge: CueEdge
        positive_count: int = 0
        for cue_edge in cue.edges:
            positive_count += cue_edge.is_positive
        self.counters["queries"] += 1
        self.counters["qry-lits"] = len(cue.edges)
        self.counters["qry-pos"] = positive_count
        self.counters["qry-neg"] = len(cue.edges) - positive_count

    def emit_trace(self, message: Any) -> None:
        """Queue `message` as a MemoryUsed event if that event has a listener."""
        if self.dispatcher.has_listeners(MemoryUsed):
            self.dispatcher.deferred_events.append(MemoryUsed("epmem", message))
