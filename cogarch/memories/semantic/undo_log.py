"""Rollback of store changes. Call each function before a change to obtain its undo callback."""

from collections.abc import Callable, Iterable
from itertools import islice

from cogarch.memories.semantic.clauses import Clause
from cogarch.memories.semantic.store import Concept, ConceptStore

UndoCallback = Callable[[], None]


def prepare_addition_undo(store: ConceptStore, clauses: Iterable[Clause]) -> UndoCallback:
    """Return a callback that reverts the upcoming addition of `clauses` to `store`."""
    last_serial, next_number = store.last_serial, store.next_number
    concept_count, alias_count = len(store.concepts), len(store.aliases)
    subjects = (
        store.find_concept(clause.subject.label)
        for clause in clauses
        if clause.subject.label is not None
    )
    weights = {concept: concept.weights for concept in subjects if concept}

    def undo_addition() -> None:
        new_concepts = list(islice(store.concepts.values(), concept_count, None))
        for concept in [*weights, *new_concepts]:
            store.remove_facts(
                concept,
                [fact for fact, fact_serial in concept.facts.items() if fact_serial > last_serial],
            )
            store.set_link_weights(concept, weights.get(concept))
        for concept in new_concepts:
            del store.concepts[concept.number]
        while len(store.aliases) > alias_count:
            store.aliases.popitem()
        store.next_number = next_number
        store.rebuild_rankings()

    return undo_addition


def prepare_removal_undo(store: ConceptStore, concepts: Iterable[Concept]) -> UndoCallback:
    """Return a callback that restores the facts and link weights of `concepts` in `store`."""
    saved_state = {concept: (dict(concept.facts), concept.weights) for concept in concepts}

    def undo_removal() -> None:
        last_serial = store.last_serial
        for concept, (facts, weights) in saved_state.items():
            store.remove_facts(concept, list(concept.facts))
            for fact, serial in facts.items():
                store.last_serial = serial - 1
                store.add_facts(concept, [fact])
            store.set_link_weights(concept, weights)
        store.last_serial = last_serial

    return undo_removal
