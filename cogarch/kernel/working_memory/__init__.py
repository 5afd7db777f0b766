"""Symbols, working-memory elements (WMEs), identifier levels, and the change log.

Data structures:
    `SymbolTable` interns constants, identifiers and variables. `WorkingMemory` groups WMEs into
    slots, keyed by identifier, attribute and acceptable flag. Slots with the wildcard symbol in
    other key fields are the matcher's indexes. `Reachability` maintains a spanning tree of links
    under each state. `ChangeLog` records the net changes on watched identifiers.

Invariants:
    Equal symbols are one record, and so are equal WMEs, so both compare by identity. A Wme record
    is in working memory only while `is_present`. A change of support only marks the WME dirty; the
    next commit adds or removes it. After a commit, an identifier's level is that of the highest
    state that reaches it, and the WMEs of unreachable identifiers have been removed. An
    identifier's rank exceeds the rank of the source of its `tree_link`.

Ownership:
    Symbols, slots and WMEs are reference counted. A WME references its slot and its value, and a
    slot references the symbols of its key. A slot's WME list, the dirty list and the change log
    each hold one reference to their WMEs. Tokens hold none. A WME owns its links. An `Identifier`
    handle holds no reference, and is validated on each use.

Algorithm:
    Removing a link outside the spanning tree costs O(1). Removing a tree link starts a backward
    breadth-first search, which stops at the first source whose rank proves that it is not a
    descendant. This also collects cyclic garbage, without a traversal of all of working memory.
"""
