"""Allocators, containers, record layouts, and the plain data that crosses the kernel boundary.

Data structures:
    `allocators` provides pools of records and arrays, and intrusive doubly linked lists.
    `containers` provides a stack, an intrusive hash table and a Shell sort. `records` defines the
    records that several components share. `event_dispatcher` delivers events and collects
    diagnostics. Code outside the kernel may import only the other modules, which use no records:
    `values`, `events`, `constants`, `limits`, `input_values` and `snapshot_types`.

Invariants:
    Compiled, a record is a C struct, and its annotation denotes a pointer that may be NULL.
    Uncompiled, any access to a freed record raises, so an uncompiled test run is a memory check.
    The fields of a new record are zero or NULL. Records cannot be stored in Python containers or
    closures: use `Stack` and `HashTable`. All compiled modules share one namespace.

Ownership:
    Each record's docstring names its owner, and each component owns the pools from which it
    allocates. A container owns its storage, but not its items. A record with a `reference_count`
    is freed when its last reference is released. The caller must release a "new reference", must
    not release a "borrowed reference", and gives up a reference that a function "consumes".
"""
