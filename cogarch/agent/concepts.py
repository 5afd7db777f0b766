"""Concepts as Python objects, and conversion of Python values for the concept store."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from cogarch.agent.conversion import build_nested_dict, ensure_sequence
from cogarch.agent.objects import Object, unwrap_value
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import ActionError, StaleError
from cogarch.language.model import Constant
from cogarch.memories.semantic import store as stored
from cogarch.memories.semantic.clauses import Clause, ConceptReference, add_clauses
from cogarch.memories.semantic.search import COMPARISONS, EXTREMUM_SIGNS, MathTest
from cogarch.memories.semantic.store import (
    MAX_CONCEPT_NUMBER,
    ConceptStore,
    Feature,
    Key,
    decode_key,
    encode_key,
)
from cogarch.runtime.runtime import Runtime

type Label = int | str  # A concept's number or alias.


class Concept:
    """A live view of a long-term identifier and its facts. Reading it does not count as a use."""

    __slots__ = ("stored_concept", "adapter")

    def __init__(self, adapter: StoreAdapter, stored_concept: stored.Concept) -> None:
        self.adapter = adapter
        self.stored_concept = stored_concept

    def __repr__(self) -> str:
        return repr(self.stored_concept)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Concept) and self.stored_concept is other.stored_concept

    def __hash__(self) -> int:
        return hash(self.stored_concept)

    @property
    def number(self) -> int:
        return self.stored_concept.number

    @property
    def activation(self) -> float | None:
        """The activation including current spread, or None if it was never activated."""
        with self.adapter.lock_store() as store:
            concept = self.adapter.get_stored_concept(store, self)
            return self.adapter.memory.ranked_store.make_activation_function()(concept)

    def items(self) -> list[tuple[Constant, Any]]:
        """Return all (attribute, value) pairs, oldest first."""
        adapter = self.adapter
        with adapter.lock_store() as store:
            facts = adapter.get_stored_concept(store, self).facts
            return [(decode_key(key), adapter.wrap_value(value)) for key, value in facts]

    def all(self, attribute: Constant) -> list[Any]:
        """Return all values of `attribute`, oldest first."""
        adapter, attribute_key = self.adapter, encode_key(attribute)
        with adapter.lock_store() as store:
            facts = adapter.get_stored_concept(store, self).facts
            return [
                adapter.wrap_value(value)
                for fact_attribute, value in facts
                if fact_attribute == attribute_key
            ]

    def get(self, attribute: Constant, default: Any = None) -> Any:
        """Return the value of `attribute`, or `default`.

        Raises ValueError if it has several values.
        """
        values = self.all(attribute)
        if len(values) > 1:
            raise ValueError(f"{self} has {len(values)} values for ^{attribute}. Use .all().")
        return values[0] if values else default

    def __getitem__(self, attribute: Constant) -> Any:
        if (value := self.get(attribute)) is None:
            suggestion = format_suggestion(str(attribute), map(str, self))
            raise KeyError(f"{self} has no ^{attribute}.{suggestion}")
        return value

    def __iter__(self) -> Iterator[Constant]:
        return iter(dict.fromkeys(attribute for attribute, _ in self.items()))

    def to_dict(self) -> dict[Constant, Any]:
        """Return the facts as a dict, with a list for a multi-valued attribute.

        Links remain Concepts.
        """
        return build_nested_dict(self, [(self, *item) for item in self.items()])


class StoreAdapter:
    """Locks the concept store of `runtime`, and converts between public and stored values."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.memory = runtime.memories.semantic

    @contextmanager
    def lock_store(self) -> Iterator[ConceptStore]:
        """Yield the store under the lock; then commit and, outside a run, raise a pending error."""
        with self.runtime.lock:
            yield self.memory.prepare_ranked_store().store
            if not (self.runtime.is_running and self.memory.options.lazy_commit):
                self.memory.persistent_store.commit_changes()
            if not self.runtime.is_running:
                self.runtime.raise_pending_exception()

    def wrap_value(self, value: Key | stored.Concept) -> Constant | Concept:
        """Convert the stored `value` to a public Concept or a constant."""
        return Concept(self, value) if isinstance(value, stored.Concept) else decode_key(value)

    def resolve_label(self, store: ConceptStore, name: object) -> Label:
        """Return the number or alias that `name` denotes in `store`; 0 for an unlinked object."""
        if isinstance(name, Concept):
            if name.adapter.runtime is not self.runtime:
                raise ValueError(f"{name} belongs to another agent.")
            if store.find_concept(name.number) is not name.stored_concept:
                raise StaleError(f"{name} was removed from semantic memory.")
            return name.number
        if isinstance(name, Object):
            return self.runtime.kernel.get_linked_lti(unwrap_value(self.runtime, name))
        if isinstance(name, Integral) and not isinstance(name, bool):
            return int(name)
        if isinstance(name, str):
            return str(self.convert_to_key(name))
        raise TypeError(f"A concept name must be a number or an alias, not {name!r:.60}.")

    def get_stored_concept(self, store: ConceptStore, name: object) -> stored.Concept:
        """Return the concept of `store` that `name` denotes. Raises KeyError if there is none."""
        if concept := store.find_concept(self.resolve_label(store, name)):
            return concept
        suggestion = format_suggestion(name, store.aliases) if isinstance(name, str) else ""
        raise KeyError(f"Semantic memory has no concept for {name!r}.{suggestion}")

    def create_reference(self, store: ConceptStore, name: object) -> ConceptReference:
        """Return a reference to the existing or new concept that `name` denotes in `store`."""
        label = self.resolve_label(store, name)
        if isinstance(label, int) and not 0 < label < MAX_CONCEPT_NUMBER:
            raise ValueError(
                f"{name} must be a concept, a linked object or an integer from 1 to 2**62 - 1."
            )
        return ConceptReference(label)

    def convert_to_key(self, value: object) -> Key:
        """Return the store key for `value`.

        Raises ValueError if working memory cannot represent it.
        """
        try:
            return self.memory.link.convert_value_to_key(value)  # type: ignore[no-any-return]
        except ActionError as error:
            raise ValueError(f"Semantic memory cannot store this value: {error}.") from None

    def add_mappings(
        self, store: ConceptStore, subject_facts: list[tuple[ConceptReference, Any]]
    ) -> None:
        """Validate each (subject, mapping) of `subject_facts`, then add them all to `store`."""
        clauses = []
        # Every occurrence of the same dict denotes the same concept.
        references_by_id: dict[int, ConceptReference] = {}
        # Nested dicts are appended during the iteration.
        for subject, mapping in subject_facts:
            if not isinstance(mapping, Mapping):
                raise TypeError(f"facts must be a dict, not {mapping!r:.60}.")
            references_by_id.setdefault(id(mapping), subject)
            facts: list[tuple[Key, Key | ConceptReference]] = []
            for attribute, values in mapping.items():
                attribute_key = self.convert_to_key(attribute)
                for value in ensure_sequence(values):
                    if isinstance(value, (str, int, float)):
                        value = self.convert_to_key(value)
                    elif isinstance(value, (Concept, Object)):
                        value = self.create_reference(store, value)
                    elif isinstance(value, Mapping):
                        if id(value) not in references_by_id:
                            references_by_id[id(value)] = ConceptReference()
                            subject_facts.append((references_by_id[id(value)], value))
                        value = references_by_id[id(value)]
                    elif not isinstance(value, ConceptReference):
                        value = self.convert_to_key(value)
                    facts.append((attribute_key, value))
            clauses.append(Clause(subject, facts, {}))
        # A KeyboardInterrupt must not leave the index partially updated.
        with self.runtime.interrupt_guard:
            add_clauses(store, clauses)

    def build_features(self, store: ConceptStore, cue: Mapping[Any, Any]) -> list[Feature]:
        """Convert the dict `cue` to features of `store`. The value `...` becomes None."""

        def convert_value(value: object) -> Key | stored.Concept | None:
            if isinstance(value, Concept | Object):
                return self.get_stored_concept(store, value)
            return None if value is ... else self.convert_to_key(value)

        return [
            (self.convert_to_key(attribute), convert_value(value))
            for attribute in cue
            for value in ensure_sequence(cue[attribute])
        ]

    def iter_math_tests(
        self, attribute: object, tests: str | Mapping[str, float]
    ) -> Iterator[MathTest]:
        """Yield a MathTest on `attribute` for each of `tests`.

        Raises ValueError if one is invalid.
        """
        operands_by_operator = {tests: 0} if isinstance(tests, str) else tests
        valid_operators = EXTREMUM_SIGNS if isinstance(tests, str) else COMPARISONS | EXTREMUM_SIGNS
        for operator_name, operand in operands_by_operator.items():
            bound = decode_key(self.convert_to_key(operand))
            if operator_name not in valid_operators or isinstance(bound, str):
                raise ValueError(
                    "A `math` test must be 'max', 'min' or a dict that maps one of"
                    f" {', '.join(COMPARISONS)} to a number, not {tests!r:.60}."
                )
            yield MathTest(self.convert_to_key(attribute), operator_name, bound)
