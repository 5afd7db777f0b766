"""Concepts and their facts, with an inverted index ordered by activation."""

from bisect import insort
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from cogarch.language.model import Constant

MAX_CONCEPT_NUMBER = 2**62
# A feature with more concepts keeps a ranking; otherwise each query sorts them.
MAX_UNRANKED_CONCEPTS = 8

# A float is wrapped in a tuple, because 1.0 and 1 are equal as dictionary keys.
type Key = str | int | tuple[float]
type Fact = tuple[Key, Key | Concept]
# A value of None matches any value.
type Feature = tuple[Key, Key | Concept | None]
type Rank = tuple[float, int, int]  # (activation, fact serial, concept number)


def encode_key(constant: Constant) -> Key:
    """Return the store key for `constant`."""
    return (constant,) if isinstance(constant, float) else constant


def decode_key(key: Key) -> Constant:
    """Return the constant that `key` represents."""
    return key[0] if isinstance(key, tuple) else key


class Concept:
    """A node of semantic memory: Soar's long-term identifier."""

    __slots__ = (
        "activation",
        "prohibition_state",
        "facts",
        "first_use",
        "last_use",
        "number",
        "recent_uses",
        "use_count",
        "weights",
    )

    def __init__(self, number: int) -> None:
        self.number = number
        # The values are serials, which are greater for newer facts.
        self.facts: dict[Fact, int] = {}
        self.activation: float | None = None  # None ranks below every number.
        self.use_count = self.first_use = self.last_use = self.prohibition_state = 0
        self.recent_uses: tuple[int, ...] = ()  # Clock times, newest first.
        # By target concept number. None means uniform weights.
        self.weights: dict[int, float] | None = None

    def __repr__(self) -> str:
        return f"@{self.number}"

    def get_linked_concepts(self) -> list[Concept]:
        """Return the values of this concept's facts that are concepts."""
        return [value for _, value in self.facts if isinstance(value, Concept)]

    def find_facts(self, features: Iterable[Feature]) -> list[Fact]:
        """Return this concept's facts that match any of `features`."""
        unique_features: dict[Any, None] = dict.fromkeys(features)
        if all(value is not None for _, value in unique_features):
            return [fact for fact in unique_features if fact in self.facts]
        return [
            fact
            for fact in self.facts
            if fact in unique_features or (fact[0], None) in unique_features
        ]


class UncommittedChanges:
    """The changes to a store that have not been written to its database."""

    def __init__(self) -> None:
        self.modified_concepts: set[Concept] = set()
        self.added_facts: dict[int, tuple[Concept, Fact]] = {}
        self.removed_serials: list[int] = []
        self.added_aliases: list[str] = []

    def record_removal(self, serial: int) -> None:
        """Record the removal of the fact with `serial`."""
        self.added_facts.pop(serial, None)
        self.removed_serials.append(serial)

    def __bool__(self) -> bool:
        return bool(
            self.modified_concepts or self.added_facts or self.removed_serials or self.added_aliases
        )


class ConceptStore:
    """The concepts, their aliases and the index from features to concepts."""

    def __init__(self) -> None:
        self.concepts: dict[int, Concept] = {}
        self.aliases: dict[str, Concept] = {}
        # The postings of each feature: fact serials by concept number, oldest first.
        self.feature_index: dict[Feature, dict[int, int]] = {}
        # Concepts that have an activation, least active first. Stale entries are deleted when a
        # query reaches them.
        self.rankings: dict[Feature, list[Rank]] = {}
        # Merged into `rankings` only when a query needs them.
        self.pending_ranks: dict[Feature, list[Rank]] = {}
        # Facts removed or re-ranked since the last `rebuild_rankings`.
        self.stale_rank_count = 0
        self.next_number = 1
        self.last_serial = 0
        self.fact_count = 0
        self.clock = 1  # Incremented at each use of a concept.
        # The mode in which the stored activations were computed.
        self.activation_mode = "recency"
        # Incremented whenever a link or a link weight may have changed.
        self.link_revision = 0
        self.uncommitted_changes: UncommittedChanges | None = None

    def create_concept(self) -> Concept:
        """Create a concept with the first unused number from `next_number` on."""
        while self.next_number in self.concepts:
            self.next_number += 1
        return self.ensure_concept(self.next_number)

    def ensure_concept(self, number: int) -> Concept:
        """Return the concept with `number`, creating it if needed."""
        concept = self.concepts.get(number)
        if concept is None:
            concept = self.concepts[number] = Concept(number)
            self.mark_modified(concept)
        return concept

    def ensure_aliased_concept(self, alias: str) -> Concept:
        """Return the concept with `alias`, creating it if needed."""
        if alias not in self.aliases:
            self.set_alias(self.create_concept(), alias)
        return self.aliases[alias]

    def set_alias(self, concept: Concept, alias: str) -> None:
        """Make `alias` refer to `concept`."""
        self.aliases[alias] = concept
        if self.uncommitted_changes is not None:
            self.uncommitted_changes.added_aliases.append(alias)

    def find_concept(self, label: int | str) -> Concept | None:
        """Return the concept whose number or alias is `label`, or None."""
        return self.aliases.get(label) if isinstance(label, str) else self.concepts.get(label)

    def mark_modified(self, concept: Concept) -> None:
        """Include `concept` in the next commit, if there is a database."""
        if self.uncommitted_changes is not None:
            self.uncommitted_changes.modified_concepts.add(concept)

    def add_facts(self, concept: Concept, facts: Iterable[Fact]) -> None:
        """Add `facts` to `concept` and to the index, skipping duplicates."""
        existing_facts = concept.facts
        number = concept.number
        index = self.feature_index
        changes = self.uncommitted_changes
        activation = concept.activation
        for fact in facts:
            if fact in existing_facts:
                continue
            existing_facts[fact] = serial = self.last_serial = self.last_serial + 1
            self.fact_count += 1
            if changes is not None:
                changes.added_facts[serial] = concept, fact
            if type(fact[1]) is Concept:
                self.set_link_weights(concept, None)
            for feature in (fact, (fact[0], None)):
                postings = index.get(feature)
                if postings is None:
                    index[feature] = {number: serial}
                    continue
                if number in postings:
                    del postings[number]
                postings[number] = serial
                if len(postings) == MAX_UNRANKED_CONCEPTS + 1:
                    self.rankings[feature], self.pending_ranks[feature] = (
                        self.compute_ranking(postings),
                        [],
                    )
                elif activation is not None and len(postings) > MAX_UNRANKED_CONCEPTS:
                    self.pending_ranks[feature].append((activation, serial, number))

    def remove_facts(self, concept: Concept, facts: Collection[Fact]) -> None:
        """Remove `facts`, which must all be present, from `concept` and from the index."""
        for fact in facts:
            serial = concept.facts.pop(fact)
            self.fact_count -= 1
            self.stale_rank_count += 1
            self.remove_posting(fact, concept.number)
            if self.uncommitted_changes is not None:
                self.uncommitted_changes.record_removal(serial)
            if type(fact[1]) is Concept:
                self.set_link_weights(concept, None)
        emptied_attributes = {fact_attribute for fact_attribute, _ in facts}
        for fact_attribute, _ in reversed(concept.facts):
            emptied_attributes.discard(fact_attribute)
            if not emptied_attributes:
                break
        for attribute in emptied_attributes:
            self.remove_posting((attribute, None), concept.number)
        self.rebuild_rankings_if_stale()

    def retain_facts(self, concept: Concept, retained_facts: Collection[Fact]) -> None:
        """Remove the facts of `concept` not in `retained_facts`; give the others new serials.

        Call before storing `concept` again. It is unranked until the next `set_activation`.
        """
        if obsolete_facts := [fact for fact in concept.facts if fact not in retained_facts]:
            self.remove_facts(concept, obsolete_facts)
        facts = concept.facts
        number = concept.number
        index = self.feature_index
        changes = self.uncommitted_changes
        for serial, fact in enumerate(facts, self.last_serial + 1):
            if changes is not None:
                changes.record_removal(facts[fact])
                changes.added_facts[serial] = concept, fact
            facts[fact] = index[fact][number] = index[fact[0], None][number] = serial
        self.last_serial += len(facts)
        concept.activation = None
        if concept.weights:
            self.set_link_weights(concept, None)

    def remove_posting(self, feature: Feature, number: int) -> None:
        """Remove concept `number` from the postings of `feature`."""
        postings = self.feature_index[feature]
        del postings[number]
        if not postings:
            del self.feature_index[feature]
        elif len(postings) == MAX_UNRANKED_CONCEPTS:
            del self.rankings[feature], self.pending_ranks[feature]

    def set_link_weights(self, concept: Concept, weights: dict[int, float] | None) -> None:
        """Set the link `weights` of `concept` (None for uniform), and invalidate cached spread."""
        self.link_revision += 1
        if weights != concept.weights:
            concept.weights = weights
            self.mark_modified(concept)

    def set_activation(self, concept: Concept, activation: float) -> None:
        """Set the `activation` of `concept`, and queue a new entry for each of its rankings."""
        self.mark_modified(concept)
        if activation == concept.activation:
            return
        concept.activation = activation
        number, pending_by_feature, previous_attribute = concept.number, self.pending_ranks, None
        for fact, serial in concept.facts.items():
            if (pending_ranks := pending_by_feature.get(fact)) is not None:
                pending_ranks.append((activation, serial, number))
            if fact[0] != previous_attribute:
                previous_attribute = fact[0]
                feature = previous_attribute, None
                if (pending_ranks := pending_by_feature.get(feature)) is not None:
                    pending_ranks.append((activation, self.feature_index[feature][number], number))
        self.stale_rank_count += len(concept.facts)
        self.rebuild_rankings_if_stale()

    def rebuild_rankings_if_stale(self) -> None:
        """Rebuild the rankings if `stale_rank_count` is large relative to `fact_count`."""
        if self.stale_rank_count > 2 * self.fact_count + 1000:
            self.rebuild_rankings()

    def rebuild_rankings(self) -> None:
        """Recompute every ranking from the index, discarding stale and pending entries."""
        self.rankings = {
            feature: self.compute_ranking(self.feature_index[feature]) for feature in self.rankings
        }
        self.pending_ranks = {feature: [] for feature in self.rankings}
        self.stale_rank_count = 0

    def merge_pending_ranks(self, feature: Feature) -> list[Rank]:
        """Merge the pending entries of `feature` into its ranking, and return the ranking."""
        ranking, pending_ranks = self.rankings[feature], self.pending_ranks[feature]
        if 32 * len(pending_ranks) > len(ranking):
            ranking += pending_ranks
            ranking.sort()
        else:
            for rank in pending_ranks:
                insort(ranking, rank)
        pending_ranks.clear()
        return ranking

    def compute_ranking(self, postings: dict[int, int]) -> list[Rank]:
        """Return the ranks of the activated concepts in `postings`, in ascending order."""
        concepts = self.concepts
        return sorted(
            (activation, serial, number)
            for number, serial in postings.items()
            if (activation := concepts[number].activation) is not None
        )

    def iter_by_activation(self, feature: Feature) -> Iterator[Concept]:
        """Yield the concepts that have `feature`, most active first.

        On a tie, the newer fact is first.
        """
        postings, concepts = self.feature_index[feature], self.concepts
        ranking = (
            self.merge_pending_ranks(feature)
            if len(postings) > MAX_UNRANKED_CONCEPTS
            else self.compute_ranking(postings)
        )
        previous_concept = None
        for index in range(len(ranking) - 1, -1, -1):
            activation, serial, number = ranking[index]
            concept = concepts[number]
            is_current = concept.activation == activation and postings.get(number) == serial
            if is_current and concept is not previous_concept:
                yield concept
                previous_concept = concept
            else:
                del ranking[index]
        for number in reversed(postings):
            if (concept := concepts[number]).activation is None:
                yield concept
