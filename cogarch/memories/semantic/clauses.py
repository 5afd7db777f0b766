"""Parsed and validated facts that have not yet been added to a store."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cogarch.memories.semantic.store import Concept, ConceptStore, Key


class ConceptReference:
    """A reference to a concept. `label` is its number, its alias, or None for a new concept."""

    __slots__ = ("concept", "label")

    def __init__(self, label: int | str | None = None) -> None:
        self.label = label
        self.concept: Concept | None = None

    def resolve_concept(self, store: ConceptStore) -> Concept:
        """Return the referenced concept, creating it in `store` on the first call if needed."""
        if self.concept is None:
            if self.label is None:
                self.concept = store.create_concept()
            elif isinstance(self.label, str):
                self.concept = store.ensure_aliased_concept(self.label)
            else:
                self.concept = store.ensure_concept(self.label)
        return self.concept


class Clause(NamedTuple):
    """The facts and link weights to add to one concept."""

    subject: ConceptReference
    facts: list[tuple[Key, Any]]  # Each value is a Key or a ConceptReference.
    weights: dict[ConceptReference, float]


def add_clauses(store: ConceptStore, clauses: Sequence[Clause]) -> None:
    """Add `clauses` to `store`.

    Explicit subject numbers are reserved before new ones are allocated.
    """
    for clause in clauses:
        if isinstance(clause.subject.label, int):
            clause.subject.resolve_concept(store)
    for subject, facts, weights in clauses:
        references = [value for _, value in facts if type(value) is ConceptReference]
        for reference in references:
            if isinstance(reference.label, int):
                reference.resolve_concept(store)
        concept = subject.resolve_concept(store)
        if references:
            facts = [
                (
                    attribute,
                    value.resolve_concept(store) if type(value) is ConceptReference else value,
                )
                for attribute, value in facts
            ]
        store.add_facts(concept, facts)
        if weights:
            weights_by_number = {
                reference.resolve_concept(store).number: weights[reference] for reference in weights
            }
            store.set_link_weights(concept, (concept.weights or {}) | weights_by_number)
