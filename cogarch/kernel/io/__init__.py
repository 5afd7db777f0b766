"""Conversion between kernel records and plain Python data.

Components
    WmeQueries: finds WMEs and identifiers.
    DecisionQueries: lists goals, preferences, candidates, matches and match costs.
    WmeEditor: adds and removes WMEs.
    IoLinks: the input, output and reward links. An input update is a mark and sweep over working
        memory: mark the previous WMEs stale, unmark those still in the data, remove the rest.
        List items keep their identifiers by id, then by content hash, then by order.
    MemoryPort: the link of one long-term memory. It asserts a retrieval through a synthetic rule
        that tests the cue, so backtracing passes through retrievals.
    SnapshotWriter, SnapshotReader: convert the rules and the goal stack to and from KernelSnapshot,
        whose tables refer to each other by row index. RuleRowWriter, RuleRowReader and
        InstantiationReader handle their tables. The reader rebuilds the Rete by matching.
    InvariantChecker: recomputes levels, support counts and blocker counts, for tests.

Invariants
    Only MemoryPort and WmeQueries expose records, and only to compiled code. `Kernel` receives
    plain values, which stay safe to use after the records are freed.
    Edits are buffered until the next commit.
    Structural WMEs, to which the kernel stores pointers, cannot be removed by an edit or by input.
    Input is compared with working memory itself; no copy of the previous values is stored.
    Input is bounded in depth, length and WME count. Data over a limit raises ActionError.
    A snapshot has every field that affects the future, and nothing that depends on a join plan.
    A snapshot is untrusted: each index and kind is validated before a record uses it.

Ownership
    No component owns a record pool. A function that interns a symbol for a lookup releases it
    before it returns. MemoryPort holds its temporary symbols until `release_temporaries`.
    SnapshotReader holds the records that it creates until `release_records`. SnapshotWriter and
    InvariantChecker hold no references. An instance of these last three classes is used once.
"""
