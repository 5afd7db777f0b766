"""Working-memory activation, semantic memory, episodic memory and their SQLite persistence.

Data structures:

- `manager.MemoryManager` owns one agent's memories. It creates each `base.LongTermMemory` on
  first use, so an agent that uses none imports neither their stores nor `sqlite3`.
- `activation.WorkingMemoryActivation` owns one `UsageRecord` per tracked WME. Each record holds a
  reference to its WME and releases it when the WME is removed.
- `persistence.PersistentStore` keeps a memory's store in RAM and optionally mirrors it in a
  `database.Database`, which is a SQLite file.

Invariants:

- A disabled memory registers no per-cycle callback. At each point of the cycle, callbacks run in
  this order: semantic memory, recording of activation references, episodic memory, forgetting.
- A long-term memory adds and removes WMEs only through its `MemoryPort`.
- Queries read only the in-memory store. A database is read once, when it is opened, and has one
  owner at a time. Each commit is one transaction.
- Databases and snapshots are untrusted input and are validated on load.

Algorithms: activation is the base-level learning equation of ACT-R (Anderson and Lebiere, 1998),
with the optional approximation of old references by Petrov (2006). Forgetting predicts each WME's
removal cycle by doubling and binary search (Derbinsky and Laird, 2012).
"""
