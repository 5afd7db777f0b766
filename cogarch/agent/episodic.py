"""The Python API of episodic memory."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from operator import index
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

lazy import networkx

from cogarch.agent.conversion import (
    Link,
    Triple,
    build_graph,
    build_nested_dict,
    ensure_sequence,
    iter_graph_links,
)
from cogarch.agent.objects import Object
from cogarch.common.integers import normalize_integer
from cogarch.errors import ActionError
from cogarch.language.model import Constant
from cogarch.memories.backend import Cue, EpisodeStore
from cogarch.memories.episodic.store import NO_NODE, ROOT_NODE, Edge, Row, make_exact_key
from cogarch.runtime.runtime import Runtime

type GraphSource = Mapping[Any, Any] | Object | networkx.Graph[Any]


class Recall(NamedTuple):
    """The result of a query: the values that rules read from ^epmem.result."""

    time: int
    score: float
    cardinality: int
    cue_size: int
    graph_match: bool


class EpisodicMemoryView:
    """An agent's episodes, indexed by time from 1. A negative time counts back from the newest."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._memory = runtime.memories.episodic

    def __repr__(self) -> str:
        return f"<Episodic memory with {len(self)} episodes>"

    def __len__(self) -> int:
        with self._runtime.lock:
            return self._memory.persistent_store.prepare_store().last_time

    def __iter__(self) -> Iterator[dict[Constant, Any]]:
        return map(self.__getitem__, range(1, len(self) + 1))

    def __getitem__(self, time: int) -> dict[Constant, Any]:
        """Return episode `time` as nested dicts, with a list for a multi-valued attribute.

        The result is a copy. An object with several parents is one shared dict.
        """
        return build_nested_dict(ROOT_NODE, convert_edges_to_triples(self._get_edges(time)))

    def graph(self, time: int) -> networkx.MultiDiGraph[int]:
        """Return a copy of episode `time` in the format of `Agent.graph`. Node 0 is the top state.

        `graph.graph["long-term"]` maps each node that was linked to a concept to the concept's
        number.
        """
        edges = self._get_edges(time)
        concept_numbers = {node: value for node, attribute, value, _ in edges if attribute is None}
        graph = build_graph([ROOT_NODE], convert_edges_to_triples(edges))
        graph.graph.update({"root": ROOT_NODE, "long-term": concept_numbers})
        return graph

    def record(self) -> int:
        """Record the current top state as an episode, and return its time."""
        with self._edit_store() as store:
            return self._memory.record_episode(store)

    def add(self, episode: GraphSource, root: Hashable = None) -> int:
        """Append `episode`, given as nested dicts or a graph, and return its time.

        A graph's top state is `root`, or by default its first node. `epmem exclusions` applies.
        """
        with self._edit_store():
            builder = RowBuilder(self._runtime)
            root_code = builder.read_source(episode, root)
            return self._memory.add_episode(builder.rows_by_code, root_code)

    def query(
        self,
        cue: GraphSource,
        *,
        without: GraphSource | None = None,
        before: int | None = None,
        after: int = 0,
        prohibit: int | Iterable[int] = (),
    ) -> Recall | None:
        """Return the newest of the best full or partial matches of `cue`, or None.

        Each leaf of `without` that matches lowers the score. In both, `...` matches any object.
        `before` and `after` are exclusive bounds on the time, and `prohibit` lists times to skip.
        """
        with self._runtime.lock:
            builder = RowBuilder(self._runtime)
            positive_code = builder.read_source(cue)
            negative_code = 0 if without is None else builder.read_source(without)
            combined_cue = Cue(builder.rows_by_code, positive_code, negative_code)
            store = self._memory.persistent_store.prepare_store()
            search = self._memory.command_handler.create_search(store)
            if before is not None:
                search.limit_before(index(before))
            search.limit_after(index(after))
            prohibited_times = prohibit if isinstance(prohibit, Iterable) else [prohibit]
            search.prohibited_times = list(map(index, prohibited_times))
            is_found = search.find_best_episode(combined_cue)
            if not is_found or not (search.cardinality or negative_code):
                return None
        cue_size = len(combined_cue.leaves)
        return Recall(
            search.time, search.score, search.cardinality, cue_size, search.is_graph_match
        )

    def clear(self) -> None:
        """Erase every episode, including those in the database file."""
        with self._edit_store():
            self._memory.persistent_store.clear_store()

    def backup(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a database to `path`, for `epmem path`.

        Replace an existing file only if `overwrite`.
        """
        with self._runtime.lock:
            self._memory.persistent_store.save_backup(Path(path), overwrite)

    def _get_edges(self, time: int) -> list[Edge]:
        """Return the edges of episode `time`. Raises IndexError if `time` is out of range."""
        with self._runtime.lock:
            episode_count, time = len(self), index(time)
            if not 0 < abs(time) <= episode_count:
                raise IndexError(
                    f"Episode {time} does not exist. Times start at 1, and the episode count is"
                    f" {episode_count}."
                )
            return self._memory.get_episode(time if time > 0 else episode_count + 1 + time)

    @contextmanager
    def _edit_store(self) -> Iterator[EpisodeStore]:
        """Yield the store under the lock and interrupt guard; then set ^present-id and commit."""
        with self._runtime.edit_working_memory(), self._runtime.interrupt_guard:
            self._runtime.kernel.commit_changes()
            yield self._memory.persistent_store.prepare_store()
            self._memory.update_present_id()
            if not (self._runtime.is_running and self._memory.options.lazy_commit):
                self._memory.persistent_store.commit_changes()


class RowBuilder:
    """Converts dicts, working-memory objects and graphs to rows, preserving object identity."""

    def __init__(self, runtime: Runtime) -> None:
        self.kernel = runtime.kernel
        self.rows_by_code: dict[int, list[Row]] = {}
        self.codes: dict[object, int] = {}
        # Never shrinks: it keeps the objects alive, so that no id() is reused.
        self.object_queue: list[tuple[int, Any]] = []
        self.processed_count = 0
        self.row_keys: set[Hashable] = set()

    def read_source(self, source: GraphSource, root: Hashable = None) -> int:
        """Add the rows of all objects reachable in `source`, and return the code of its root."""
        if isinstance(source, Mapping | Object):
            root_code = self.intern_object(source)
        elif isinstance(source, networkx.Graph):
            root_code = self.read_graph(source, root)
        else:
            raise TypeError(
                f"An episode or cue must be a dict or a networkx graph, not {source!r:.60}."
            )
        while self.processed_count < len(self.object_queue):
            owner, contents = self.object_queue[self.processed_count]
            self.processed_count += 1
            for attribute, values in contents.items():
                for value in ensure_sequence(values):
                    self.add_value(owner, attribute, value)
        return root_code

    def read_graph(self, graph: networkx.Graph[Any], root: Hashable) -> int:
        """Add the edges of `graph`, queue its node data, and return the code of `root`.

        If `root` is None, use the graph's default root, from which every node must be reachable.
        """
        root_node = graph.graph.get("root", next(iter(graph), None)) if root is None else root
        if root_node not in graph:
            raise ValueError(f"root must be a node of the graph, not {root_node!r}.")
        if root is not None:
            unreachable_count = 0
        else:
            unreachable_count = len(graph) - 1 - len(networkx.descendants(graph, root_node))
        if unreachable_count:
            raise ValueError(
                f"{unreachable_count} of the graph's nodes are unreachable from {root_node!r}."
                " Link them, or pass `root` to use only the nodes that are reachable from it."
            )
        codes = {node: self.intern_object(node_data) for node, node_data in graph.nodes(data=True)}
        concept_numbers = graph.graph.get("long-term", {})
        for owner, label, child in iter_graph_links(graph, "link"):
            attribute = "operator*" if label == "operator +" else self.convert_constant(label)
            concept_number = validate_concept_number(concept_numbers.get(child, 0))
            self.add_row(codes[owner], attribute, concept_number, codes[child])
        return codes[root_node]

    def intern_object(self, contents: Mapping[Any, Any] | Object) -> int:
        """Return the code of `contents`, assigning one and queueing the object if it is new."""
        key = contents if isinstance(contents, Object) else id(contents)
        if key not in self.codes:
            self.codes[key] = code = len(self.codes) + 1
            self.rows_by_code[code] = []
            self.object_queue.append((code, contents))
        return self.codes[key]

    def add_value(self, owner: int, attribute: object, value: Any) -> None:
        """Add a row to `owner` for `attribute` and `value`: a constant, an object or `...`."""
        attribute_constant = self.convert_constant(attribute)
        # The first test is a fast path: an isinstance test for Mapping is slow.
        is_constant = isinstance(value, str | int | float)
        if not is_constant and (value is ... or isinstance(value, Mapping | Object)):
            child = self.intern_object({} if value is ... else value)
            self.add_row(owner, attribute_constant, 0, child)
        else:
            self.add_row(owner, attribute_constant, self.convert_constant(value), 0)

    def add_row(self, owner: int, attribute: Constant, value: Constant, child: int) -> None:
        """Append a row for `owner`, `attribute`, `value` and `child`, unless it is a duplicate."""
        key = owner, make_exact_key(attribute), make_exact_key(value), child
        if key not in self.row_keys:
            self.row_keys.add(key)
            self.rows_by_code[owner].append((len(self.row_keys), owner, attribute, value, child))

    def convert_constant(self, value: object) -> Constant:
        """Convert `value` to a constant.

        Raises ValueError if working memory cannot represent it.
        """
        try:
            return self.kernel.normalize_constant(value)
        except ActionError as error:
            raise ValueError(f"An episode cannot store this value: {error}.") from None


def validate_concept_number(number: object) -> int:
    """Return `number` if it is a long-term identifier or 0. Otherwise raise ValueError."""
    number = normalize_integer(number)
    if type(number) is not int or not 0 <= number < 2**31:
        raise ValueError(
            f"A long-term identifier must be an integer from 0 to 2**31 - 1, not {number!r:.60}."
        )
    return number


def convert_edges_to_triples(edges: Iterable[Edge]) -> list[Triple]:
    """Return `edges` as triples, omitting the edges that store long-term identifiers."""
    return [
        (node, attribute, value if child == NO_NODE else Link(child))
        for node, attribute, value, child in edges
        if attribute is not None
    ]
