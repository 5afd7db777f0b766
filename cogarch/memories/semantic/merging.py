"""Comparison and merging of two concept stores."""

from cogarch.memories.semantic.store import Concept, ConceptStore


def includes_store(store: ConceptStore, other_store: ConceptStore) -> bool:
    """Return whether `store` has all concept numbers, facts, aliases and uses of `other_store`."""
    for number, concept in other_store.concepts.items():
        counterpart = store.concepts.get(number)
        if counterpart is None or counterpart.last_use < concept.last_use:
            return False
        for attribute, value in concept.facts:
            mapped_value = store.concepts.get(value.number) if isinstance(value, Concept) else value
            if (attribute, mapped_value) not in counterpart.facts:
                return False
    return all(
        store.aliases.get(alias) is store.concepts[concept.number]
        for alias, concept in other_store.aliases.items()
    )


def merge_store(store: ConceptStore, other_store: ConceptStore) -> None:
    """Add the concepts and facts of `other_store` to `store`, without their activations.

    Concepts with the same alias are unified. Others keep their numbers if those are unused.
    """
    copies = {
        concept: store.aliases[alias]
        for alias, concept in other_store.aliases.items()
        if alias in store.aliases
    }
    for concept in other_store.concepts.values():
        if concept not in copies and concept.number not in store.concepts:
            copies[concept] = store.ensure_concept(concept.number)
    for concept in other_store.concepts.values():
        if concept not in copies:
            copies[concept] = store.create_concept()
    for alias, concept in other_store.aliases.items():
        if alias not in store.aliases:
            store.set_alias(copies[concept], alias)
    for concept, copy in copies.items():
        store.add_facts(
            copy,
            [
                (attribute, copies[value] if isinstance(value, Concept) else value)
                for attribute, value in concept.facts
            ],
        )
