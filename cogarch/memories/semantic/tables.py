"""Conversion of a concept store to and from rows, for snapshots and databases, with validation."""

from collections.abc import Iterable, Sequence
from typing import Any

from cogarch.common.garbage_collection import pause_garbage_collection
from cogarch.language.limits import MAX_INTEGER_DIGITS
from cogarch.language.model import Constant
from cogarch.memories.semantic.activation import MAX_RECENT_USES
from cogarch.memories.semantic.store import (
    Concept,
    ConceptStore,
    Fact,
    Key,
    decode_key,
)
lazy from cogarch.memories.semantic import schema  # Imports msgspec.

type Row = Sequence[Any]
type FactTuple = tuple[int, int, Constant, Constant | None, int | None]
INTEGER_BOUND = 10**MAX_INTEGER_DIGITS


def serialize_state(store: ConceptStore) -> Row:
    """Return the row of the `state` table for `store`."""
    return store.clock, store.next_number, store.activation_mode


def serialize_concept(concept: Concept) -> Row:
    """Return the row of the `concepts` table for `concept`."""
    return (
        concept.number,
        concept.activation,
        concept.use_count,
        concept.first_use,
        concept.last_use,
        concept.prohibition_state,
        concept.recent_uses,
        sorted(concept.weights.items()) if concept.weights else (),
    )


def serialize_fact(serial: int, concept: Concept, fact: Fact) -> FactTuple:
    """Return the row of the `facts` table for `fact` of `concept`, which has `serial`."""
    attribute, value = fact
    if isinstance(value, Concept):
        return serial, concept.number, decode_key(attribute), None, value.number
    return serial, concept.number, decode_key(attribute), decode_key(value), None


def serialize_facts(store: ConceptStore) -> list[FactTuple]:
    """Return the rows for all facts of `store`, ordered by serial."""
    return sorted(
        serialize_fact(serial, concept, fact)
        for concept in store.concepts.values()
        for fact, serial in concept.facts.items()
    )


@pause_garbage_collection()
def serialize_store(store: ConceptStore) -> dict[str, Any]:
    """Return the tables of `store`, keyed by the parameter names of `deserialize_store`."""
    return {
        "state": serialize_state(store),
        "concepts": [serialize_concept(concept) for concept in store.concepts.values()],
        "facts": serialize_facts(store),
        "aliases": [(alias, concept.number) for alias, concept in store.aliases.items()],
    }


@pause_garbage_collection()
def deserialize_store(
    state: Row, concepts: Iterable[Row], facts: Iterable[Row], aliases: Iterable[Row]
) -> ConceptStore:
    """Build a store from the `state` row and the rows of `concepts`, `facts` and `aliases`.

    Raises ValueError, TypeError or LookupError if a row is invalid.
    """
    store = ConceptStore()
    state_row = schema.validate_row(state, schema.StateRow, "state")
    store.clock, store.next_number = state_row.clock, state_row.next_number
    store.activation_mode = state_row.activation_mode
    rows_by_concept = {
        store.ensure_concept(row.number): row
        for row in schema.iter_valid_rows(concepts, schema.ConceptRow, "concepts")
    }
    restore_facts(store, schema.iter_valid_rows(facts, schema.FactRow, "facts"))
    for concept, row in rows_by_concept.items():
        if row.activation is not None or row.prohibition_state or row.weights:
            restore_activation_state(concept, row, store.clock)
    store.rebuild_rankings()
    for alias_row in schema.iter_valid_rows(aliases, schema.AliasRow, "aliases"):
        store.aliases[alias_row.alias] = store.concepts[alias_row.concept]
    return store


def restore_facts(store: ConceptStore, rows: Iterable[schema.FactRow]) -> None:
    """Add the facts in `rows`, whose serials must increase, to the concepts of `store`."""
    concepts = store.concepts
    for row in rows:
        if row.serial <= store.last_serial:
            raise ValueError(f"facts.serial must exceed {store.last_serial}, not {row.serial}")
        store.last_serial = row.serial - 1
        value = validate_key(row.value) if row.link is None else concepts[row.link]
        store.add_facts(concepts[row.concept], ((validate_key(row.attribute), value),))


def restore_activation_state(concept: Concept, row: schema.ConceptRow, clock: int) -> None:
    """Set the activation, uses and link weights of `concept` from `row`.

    Raises ValueError unless all use times precede `clock`.
    """
    recent_uses = row.recent_uses[:MAX_RECENT_USES]
    if (newest_time := max(row.first_use, row.last_use, *recent_uses)) >= clock:
        raise ValueError(f"use times of {concept} must precede clock {clock}, not {newest_time}")
    concept.activation = row.activation
    concept.use_count = row.use_count
    concept.first_use = row.first_use
    concept.last_use = row.last_use
    concept.prohibition_state = row.prohibition_state
    concept.recent_uses = recent_uses
    concept.weights = dict(row.weights) or None


def validate_key(value: Constant | None) -> Key:
    """Return the store key for `value`. Raises ValueError if it is None or has too many digits."""
    # msgspec cannot express a bound that exceeds 64 bits.
    if type(value) is str or (type(value) is int and abs(value) < INTEGER_BOUND):
        return value
    if type(value) is float:
        return (value,)
    raise ValueError(
        f"a constant must be a string or a number within range, not this {type(value).__name__}"
    )
