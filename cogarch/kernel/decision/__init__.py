"""The decision cycle: elaboration, preference semantics, the goal stack and results.

Algorithms
    The cycle, preference semantics and impasses follow Laird, The Soar Cognitive Architecture
    (2012). The goal dependency set (GDS) is the dynamic hierarchical justification of Wray and
    Laird (2003). Backtracing follows Laird, Rosenbloom and Newell, "Chunking in Soar" (1986).

Control flow
    DecisionCycle sequences the phases. In the propose and apply phases, ElaborationCycle fires
    and retracts instantiations until quiescence. In the decide phase, Decider runs
    PreferenceSemantics and Exploration, then installs an operator or creates a substate.
    Committer applies the buffered changes to working memory and the Rete. When an instantiation
    modifies a superstate, Backtrace finds its grounds and ResultProcessor builds a justification
    or asks the chunking hook for a chunk.

Data structures
    GoalStack: Goal records, doubly linked and indexed by level. Each has three instantiation
        queues (elaborations, applications, retractions) and a slot of operator proposals.
    Candidate: one per proposed operator, with a bit mask of its preference types.
    GDS: no set is stored. Each WME holds the number of the highest goal that depends on it.
    Impasse types: the constants in `base/records.py` index IMPASSE_AUGMENTATIONS in
        `goal_stack.py`. PreferenceSemantics and Decider detect them. Only the types below
        OPERATOR_NO_CHANGE get ^item WMEs from ImpasseItems.

Invariants
    All instantiations of one elaboration cycle match the same working memory.
    A commit applies removals before additions, so no token joins a new WME with a removed one.
    Instantiations fire in sorted order, so behavior does not depend on the join plan.
    A decision changes one goal, the highest that needs a change, and removes its old substates.
    Removing a WME in a goal's GDS removes that goal and its substates in the same commit.
    An exception from a callback is recorded, and raised only once the kernel is consistent.

Ownership
    GoalStack owns the goals and their queues. A goal holds a reference to its state identifier,
    its proposal slot, the instantiation that proposed its operator, and its selection knowledge.
    PreferenceSemantics owns the candidates, which are valid until its next run. Backtrace holds
    no references, so its output is valid only until working memory changes.
"""
