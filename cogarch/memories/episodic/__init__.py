"""Episodic memory: records the top state over time and retrieves episodes by time or by cue.

Data structures:

- `store.EpisodeStore` is one graph of all episodes. Each distinct edge is stored once, with the
  sorted times at which it was added and removed. An episode is a delta: the IDs of the edges that
  were toggled. Periodic checkpoints bound the cost of reconstructing an episode.
- `recorder.EpisodeRecorder` maps working-memory objects to nodes and turns WME changes into deltas.
- `cues.Cue` is a directed acyclic graph of `CueNode`s and `CueEdge`s.
- `windows.EpisodeWindow` represents a set of episodes in a time range as the bits of an integer.

Invariants:

- Node 0 is the top state. Episode times start at 1; time 0 means no episode.
- The store is append-only, so edge IDs and times are stable and a commit writes only a suffix.
- An edge is present at a time if and only if an odd number of its toggle times are not later.
- A node represents at most one object per episode, and is reused after its object is removed.

Algorithms: the working-memory graph with temporal intervals, and the two-stage retrieval (a
surface match that scores the cue's leaves, then a graph match of perfect candidates) follow
Derbinsky and Laird (2009), "Efficiently Implementing Episodic Memory". Their interval walk is
replaced here by a bit-parallel search of windows. Graph match is a backtracking search for a
subgraph isomorphism.

The modules that `common.build` lists are part of the compiled unit. The others must import
their classes from `memories.backend`, which selects the compiled or uncompiled class.
"""
