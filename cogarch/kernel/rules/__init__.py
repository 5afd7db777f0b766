"""Rule records: construction, registration, duplicate detection, and conversion.

Data structures:
    A `Rule` has a `Scope` and a list of actions. A scope has conditions, constraints and one
    nested scope per negation. `RuleBuilder` allocates these records. `RuleRegistry` indexes rules
    by name, number and canonical form. `Translator` converts from `language.model`, and `Renderer`
    converts back. `FunctionTable` maps the function numbers in expressions to implementations.

Invariants:
    Each field of a condition is one constant or variable; every other test is a constraint.
    Variables are numbered from 0 within a rule. Rule numbers increase in load order and are not
    reused; number 0 means unregistered, as for a justification. A rule passes through
    `find_duplicate`, which sets its hash, before it is registered. Rules with equal hashes are
    compared in full, so a hash collision never discards a rule.

Ownership:
    Rules are reference counted: the registry and each instantiation hold a reference. A rule owns
    its scopes and actions, except the parts that it shares with its `shared_parts_owner`. Each
    part holds a reference to its symbols.

Algorithm:
    `Canonicalizer` applies color refinement (one-dimensional Weisfeiler-Leman) to obtain a form
    that ignores variable names and condition order. Equal forms imply equivalent rules. The
    converse can fail for rules with symmetric structure.
"""
