"""Instantiations: their lifetime, support calculation, the match set, and action execution.

Data structures:
    An `Instantiation` is one complete match of a rule, with its WMEs and the preferences that it
    created. In a substate it also stores the preference that supported each WME, for backtracing.
    `MatchSet` maintains three queues per goal: pending i-supported firings, pending o-supported
    firings, and retractions. `ActionExecutor` evaluates right-hand sides.

Invariants:
    The stages are PENDING, MATCHING, RETRACTING and FINISHED. A PENDING match that is removed never
    fires. A suspended instantiation returns from RETRACTING to MATCHING, without firing, if the
    same WMEs match again. An instantiation belongs to the lowest state that it tests. A WME's
    preferences are sorted by level, top state first. Top-state o-support is a flag on the WME,
    and retains no instantiation. Exceptions from user functions go to `EventDispatcher`, and never
    interrupt an elaboration cycle.

Ownership:
    Instantiations are reference counted: by the match, by each asserted preference, and by each
    instantiation, goal or `SelectionKnowledge` that can backtrace through them. An instantiation
    owns its preferences, and each preference references its WME and its referent. The matched WMEs
    are counted references only if `sources` is set or the instantiation is suspended. Source chains
    are freed iteratively.

Algorithm:
    Unless the rule declares its support, an instantiation has o-support if it tests the selected
    operator, modifies another object, and neither elaborates that operator nor proposes one.
    Otherwise it has i-support, and its preferences are retracted with its match.
"""
