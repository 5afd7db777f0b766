"""Chunking and reinforcement learning (RL), attached through `kernel/decision/hooks.py`.

Algorithms
    Chunking is explanation-based generalization of a backtrace (Laird, Rosenbloom and Newell,
    "Chunking in Soar", 1986), with the identity analysis of Soar 9.6. IdentitySets unifies each
    condition with the action that produced its WME. Grounding collects the superstate conditions
    and connects them to one state. Generalizer writes the rule, and Chunker registers it.
    RL follows Nason and Laird, "Soar-RL" (2005): Sarsa(lambda) or Watkins's Q(lambda) with
    accumulating eligibility traces (Sutton and Barto, Reinforcement Learning: An Introduction).

Data structures
    IdentitySets: union-find with one node per variable of each backtraced instantiation.
    GroundCondition: one test of a superstate WME, with an identity for each field.
    RlStateData: per goal level, the previous operator's RL rules, the reward and the traces.
    TemplateInstance: a hash table entry from a template and its constants to the generated rule.
    Origin: a chunk's source firings and literalized constants, as plain data.

Invariants
    A chunk's conditions correspond by index to the backtrace's grounds, and its actions to the
    results. Every positive condition is connected to the root state.
    An identity set that matched a constant becomes a variable unless it was literalized.
    An RL rule's value is the sum of its immediate and future components. Removing a substate
    updates only the immediate component; a halt updates both.
    A chunk or template rule that duplicates an existing rule is not registered.

Ownership
    `generalize_backtrace` returns a new reference, which the caller releases. Grounding owns its
    GroundCondition records and frees them after each rule. RlStateData holds a reference to each
    rule that it lists, so a rule may be excised before its update. TemplateExpander owns its
    TemplateInstance records, which store rule numbers and hold no references.
"""
