"""The incremental matcher: a Rete network without alpha memories.

Algorithm:
    Rete (Forgy 1982), with tree-based token removal and conjunctive negations as in Doorenbos
    (1995). Working memory's slots replace the alpha memories: a token looks up the slots that can
    extend it and subscribes to them, so a new WME is joined only with subscribed tokens.

Data structures:
    `Planner` orders a rule's conditions into a join plan, and `BetaNodeManager` merges the plan
    into a tree of `BetaNode` records, sharing common prefixes. Sibling nodes with the same lookup
    share a `Join`, which selects among them by hashing on a constant or through an interval tree.
    Beyond MAX_DIRECT_JOINS, a dispatch join subscribes a token only to the attributes that its
    identifier has. A negative node counts the matches of its subnetwork as blockers. A
    justification is a private token chain, with nodes only for its negations.

Invariants:
    After `Network.propagate_tokens`, the token queue is empty, and a negative node's token has an
    output token if and only if it has no blockers. Tokens refer only to present WMEs. The join
    order affects only cost: replanning preserves fired instantiations.

Ownership:
    A token is owned by its parent, and owns its subscriptions, each of which references its slot.
    A token that is removed while queued is freed when it is dequeued. Nodes are reference counted
    by their children and rules, and joins by their nodes. A negative node owns its subnetwork and
    its output node, and a join owns its range tree.
"""
