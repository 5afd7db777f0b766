"""Semantic memory: long-term facts, stored outside working memory and retrieved by cue.

Data structures:

- `store.ConceptStore` holds `Concept`s (Soar's long-term identifiers). A fact is an (attribute,
  value) pair whose value is a constant or another concept. A feature is a fact, or (attribute,
  None) for any value.
- An inverted index maps each feature to its concepts. Above `MAX_UNRANKED_CONCEPTS` concepts, a
  feature also has a ranking by activation, with deferred insertion and lazy deletion.
- `ranked_store.RankedStore` combines a store with its `ConceptActivator` and `ActivationSpreader`.
- `store.UncommittedChanges` lists what the next database commit must write.

Invariants:

- Every fact is indexed under both of its features, and the index has no empty entry.
- Fact serials are unique and increase with each addition. They break ties in activation.
- A ranking entry is valid only if its activation and serial equal the concept's current ones.
- All activations in a store are computed in its one `activation_mode`. The clock counts uses of
  concepts, not decisions.
- A float key is wrapped in a tuple, so that 1.0 and 1 are different values.
- Working memory refers to a concept only by its number. Input is parsed and validated in full
  before the store is modified.

Algorithms: a query scans the concepts of the cue's most selective feature in order of activation
(Derbinsky, Laird and Smith, 2010). The activation modes are recency, frequency and the base-level
equation of ACT-R (Derbinsky and Laird, 2011). Spreading activation is a bounded best-first
traversal from each source, computed only when needed (after Jones, Wandzel and Laird, 2016).
"""
