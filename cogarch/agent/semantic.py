"""The Python API of semantic memory."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

lazy import networkx

from cogarch.agent.concepts import Concept, Label, StoreAdapter
from cogarch.agent.conversion import Link, build_graph, iter_graph_links
from cogarch.agent.objects import Object
from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.common.integers import normalize_integer
from cogarch.common.interrupts import defer_interrupts
from cogarch.language.model import Constant
from cogarch.memories.semantic.clauses import ConceptReference
from cogarch.memories.semantic.search import SemanticCue
from cogarch.runtime.runtime import Runtime


class SemanticMemoryView:
    """An agent's concepts, indexed by number or alias.

    A call with invalid arguments has no effect.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._memory = runtime.memories.semantic
        self._adapter = StoreAdapter(runtime)

    def __repr__(self) -> str:
        with self._adapter.lock_store() as store:
            concept_count, fact_count = len(store.concepts), store.fact_count
        return f"<Semantic memory with {concept_count} concepts and {fact_count} facts>"

    def __len__(self) -> int:
        with self._adapter.lock_store() as store:
            return len(store.concepts)

    def __iter__(self) -> Iterator[Concept]:
        with self._adapter.lock_store() as store:
            concepts = [store.concepts[number] for number in sorted(store.concepts)]
        return iter([Concept(self._adapter, concept) for concept in concepts])

    def __contains__(self, name: Label | Object) -> bool:
        with self._adapter.lock_store() as store:
            return store.find_concept(self._adapter.resolve_label(store, name)) is not None

    def __getitem__(self, name: Label | Object) -> Concept:
        """Return the concept for `name`: a number, an alias or a linked working-memory object."""
        with self._adapter.lock_store() as store:
            return Concept(self._adapter, self._adapter.get_stored_concept(store, name))

    @property
    def aliases(self) -> dict[str, Concept]:
        with self._adapter.lock_store() as store:
            return {
                alias: Concept(self._adapter, concept) for alias, concept in store.aliases.items()
            }

    def add(self, facts: Mapping[Any, Any], to: Label | Concept | None = None) -> Concept:
        """Add `facts` to the concept `to` and return it. Create it if `to` is None or unused.

        A dict value becomes a linked concept, and a list becomes multiple values.
        """
        with self._adapter.lock_store() as store:
            subject = (
                ConceptReference() if to is None else self._adapter.create_reference(store, to)
            )
            self._adapter.add_mappings(store, [(subject, facts)])
            return Concept(self._adapter, subject.resolve_concept(store))

    @pause_garbage_collection()
    def add_triples(self, triples: Iterable[tuple[Label | Concept, Any, Any]]) -> None:
        """Call the equivalent of `add({attribute: value}, to=subject)` for each of `triples`."""
        with self._adapter.lock_store() as store:
            subject_facts = [
                (self._adapter.create_reference(store, subject), {attribute: value})
                for subject, attribute, value in triples
            ]
            self._adapter.add_mappings(store, subject_facts)

    @pause_garbage_collection()
    def add_graph(self, graph: networkx.Graph[Any], link: str = "link") -> dict[Hashable, Concept]:
        """Add a concept for each node of `graph`, with its data as facts; return them by node.

        A string node becomes an alias. An edge becomes a link named by its `attribute` data, or
        else by `link`; an undirected edge becomes two. Other edge data is discarded, since links
        have no facts.
        """
        with self._adapter.lock_store() as store:
            references = {
                node: ConceptReference(node if isinstance(node, str) else None) for node in graph
            }
            subject_facts = [
                (references[node], node_data) for node, node_data in graph.nodes(data=True)
            ]
            for source, attribute, target in iter_graph_links(graph, link):
                subject_facts.append((references[source], {attribute: references[target]}))
            self._adapter.add_mappings(store, subject_facts)
            return {
                node: Concept(self._adapter, reference.resolve_concept(store))
                for node, reference in references.items()
            }

    def triples(self) -> list[tuple[Concept, Constant, Any]]:
        """Return every fact as (concept, attribute, value)."""
        with self._adapter.lock_store(), pause_garbage_collection():
            return [
                (concept, attribute, value)
                for concept in self
                for attribute, value in concept.items()
            ]

    def graph(self) -> networkx.MultiDiGraph[Label]:
        """Return a copy in the format of `add_graph`.

        Each node is a concept's alias, or else its number.
        """
        with self._adapter.lock_store():
            nodes: dict[Concept, Label] = {concept: concept.number for concept in self}
            nodes.update({concept: alias for alias, concept in self.aliases.items()})
            triples = (
                (node, attribute, Link(nodes[value]) if isinstance(value, Concept) else value)
                for concept, node in nodes.items()
                for attribute, value in concept.items()
            )
            return build_graph(nodes.values(), triples)

    def query(
        self,
        cue: Mapping[Any, Any],
        *,
        without: Mapping[Any, Any] | None = None,
        prohibit: Label | Concept | Iterable[Label | Concept] = (),
        math: Mapping[Any, str | Mapping[str, float]] | None = None,
        limit: int | None = None,
    ) -> list[Concept]:
        """Return at most `limit` matches of `cue`, most active first, without recording a use.

        Concepts that have a fact in `without` or are in `prohibit` are excluded. In a cue, `...`
        matches any value. `math` has the form {"age": {"less": 30}, "height": "max"}.
        """
        if not cue:
            raise ValueError(
                f"cue must have at least one attribute, as in {{'name': ...}}, not {cue!r}."
            )
        limit, prohibit = normalize_integer(limit), normalize_integer(prohibit)
        if limit is not None and limit < 0:
            raise ValueError(f"limit must be a non-negative integer or None, not {limit}.")
        prohibited = [prohibit] if isinstance(prohibit, (int, str, Concept, Object)) else prohibit
        with self._adapter.lock_store() as store:
            combined_cue = SemanticCue(
                self._adapter.build_features(store, cue),
                self._adapter.build_features(store, without or {}),
                {self._adapter.get_stored_concept(store, name).number for name in prohibited},
                [
                    test
                    for name, tests in (math or {}).items()
                    for test in self._adapter.iter_math_tests(name, tests)
                ],
            )
            match_limit = limit or len(store.concepts)
            matches = self._memory.ranked_store.find_concepts(combined_cue, match_limit)
            return [Concept(self._adapter, concept) for concept in matches[:limit]]

    def remove(self, name: Label | Concept, facts: Mapping[Any, Any] | None = None) -> None:
        """Remove the facts of concept `name` that match the cue `facts`, or all if it is None.

        The concept and the links to it remain.
        """
        with self._adapter.lock_store() as store, defer_interrupts():
            concept = self._adapter.get_stored_concept(store, name)
            if facts is None:
                store.remove_facts(concept, list(concept.facts))
            else:
                features = self._adapter.build_features(store, facts)
                store.remove_facts(concept, concept.find_facts(features))

    def clear(self) -> None:
        """Erase every concept, including those in the database file."""
        with self._runtime.lock:
            self._memory.persistent_store.clear_store()

    def backup(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a database to `path`, for `smem path`.

        Replace an existing file only if `overwrite`.
        """
        with self._runtime.lock:
            self._memory.persistent_store.save_backup(Path(path), overwrite)
