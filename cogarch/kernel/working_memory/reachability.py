"""Maintains each identifier's level: the level of the highest state from which it is reachable.

Each reachable identifier has one `tree_link`, and these links form a spanning tree under each
state. Only the removal of a tree link requires a search, which runs backwards from its target.
"""

from typing import Final

from cogarch.kernel.base.allocators import NULL, never_raises
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.base.records import IDENTIFIER, UNREACHABLE_LEVEL, Symbol, Wme, WmeLink
from cogarch.kernel.working_memory.symbols import SymbolTable, add_reference
from cogarch.kernel.working_memory.wmes import WorkingMemory

STATE_RANK: Final = -0x1000_0000_0000_0000
MIN_PATH_RANK: Final = -0x400_0000_0000_0000  # Far below the rank of any new identifier.
GARBAGE_CANDIDATE_MARK: Final = -1


class Reachability:
    """Updates levels incrementally as links change, and detects unreachable identifiers."""

    def __init__(self, symbols: SymbolTable, memory: WorkingMemory) -> None:
        self.symbols = symbols
        self.memory = memory
        # Counted references to identifiers whose tree link was removed.
        self.orphans = Stack[Symbol]()
        # Counted references; garbage unless a later link reaches them.
        self.garbage_candidates = Stack[Symbol]()
        self.frontier = Stack[Symbol]()
        # Parallel arrays of the backward search: each identifier, its link towards the start, the
        # index of that link's target, and its distance from the start.
        self.visited = Stack[Symbol]()
        self.path_links = Stack[WmeLink]()
        self.path_indexes = Stack[int]()
        self.distances = Stack[int]()

    def link_wme(self, wme: Wme) -> None:
        """Add `wme` to the incoming links of each identifier in its value or attribute field."""
        if wme.id.level == UNREACHABLE_LEVEL and wme.id.mark != GARBAGE_CANDIDATE_MARK:
            # Avoids adding the identifier once for each of its WMEs.
            wme.id.mark = GARBAGE_CANDIDATE_MARK
            self.garbage_candidates.push(add_reference(wme.id))
        if wme.value.kind == IDENTIFIER and not wme.value_link:
            wme.value_link = self.add_incoming_link(wme, wme.value)
        if wme.attribute.kind == IDENTIFIER and not wme.attribute_link:
            wme.attribute_link = self.add_incoming_link(wme, wme.attribute)

    def add_incoming_link(self, wme: Wme, target: Symbol) -> WmeLink:
        """Create and return a link from `wme` to `target`, and promote `target` if necessary."""
        link = self.memory.prepend_link(target.incoming_links, wme)
        target.incoming_links = link
        self.promote_subgraph(target, link)
        return link

    def unlink_wme(self, wme: Wme) -> None:
        """Remove `wme` from the incoming links of its value and its attribute."""
        if wme.value_link:
            self.remove_incoming_link(wme.value_link, wme.value)
            wme.value_link = NULL
        if wme.attribute_link and wme.attribute.kind == IDENTIFIER:
            self.remove_incoming_link(wme.attribute_link, wme.attribute)
            wme.attribute_link = NULL

    def remove_incoming_link(self, link: WmeLink, target: Symbol) -> None:
        """Free `link`, and mark `target` as an orphan if `link` was its tree link."""
        if target.tree_link is link:
            self.mark_orphan(target)
        target.incoming_links = self.memory.remove_link(target.incoming_links, link)

    def mark_orphan(self, identifier: Symbol) -> None:
        """Clear the tree link of `identifier` and queue it for `resolve_orphans`."""
        identifier.tree_link = NULL
        self.orphans.push(add_reference(identifier))

    def promote_subgraph(self, target: Symbol, link: WmeLink) -> None:
        """Promote `target` and all that it reaches, if `link` comes from a higher state."""
        self.promote_identifier(target, link)
        while self.frontier.size:
            slot = self.frontier.pop().slots
            while slot:
                wme = slot.wmes
                while wme:
                    if wme.value_link:
                        self.promote_identifier(wme.value, wme.value_link)
                    if wme.attribute_link and wme.attribute.kind == IDENTIFIER:
                        self.promote_identifier(wme.attribute, wme.attribute_link)
                    wme = wme.next
                slot = slot.next

    def promote_identifier(self, target: Symbol, link: WmeLink) -> None:
        """Make `link` the tree link of the non-state `target`, if it comes from a higher state."""
        source = link.wme.id
        if source.level < target.level and not target.goal:
            target.level = source.level
            target.last_reachable_level = source.level
            target.tree_link = link
            target.rank = 0 if source.goal else source.rank + 1
            self.frontier.push(target)

    def resolve_orphans(self) -> None:
        """Reattach or demote each orphan.

        Unreachable identifiers remain in `garbage_candidates`.
        """
        while self.orphans.size:
            identifier = self.orphans.pop()
            if not identifier.tree_link and identifier.level != UNREACHABLE_LEVEL:
                if not self.reattach_orphan(identifier):
                    self.demote_visited()
            self.symbols.release_symbol(identifier)

    def reattach_orphan(self, start: Symbol) -> bool:
        """Reattach `start` to the spanning tree of its level, and return whether that succeeded.

        Search incoming links breadth-first for a state, or for a source whose rank proves that it
        is not a descendant of `start`.
        """
        mark = self.symbols.reserve_marks(1)
        self.visited.size = self.path_links.size = self.path_indexes.size = self.distances.size = 0
        self.visit_identifier(start, mark, NULL, -1, 0)
        index: int = 0
        while index < self.visited.size:
            distance = self.distances.items[index]
            link = self.visited.items[index].incoming_links
            while link:
                source = link.wme.id
                if source.level == start.level and source.mark != mark:
                    if source.goal or source.rank < start.rank - distance:
                        self.attach_path(index, link, start.rank)
                        return True
                    self.visit_identifier(source, mark, link, index, distance + 1)
                link = link.next
            index += 1
        return False

    def visit_identifier(
        self, identifier: Symbol, mark: int, link: WmeLink, target_index: int, distance: int
    ) -> None:
        """Add `identifier` to the search. `link` leads from it to `visited` at `target_index`."""
        identifier.mark = mark
        self.visited.push(identifier)
        self.path_links.push(link)
        self.path_indexes.push(target_index)
        self.distances.push(distance)

    @never_raises
    def attach_path(self, index: int, link: WmeLink, start_rank: int) -> None:
        """Turn `link` and the search path from `visited` at `index` to the start into tree links.

        Assign the lowest valid ranks, at most `start_rank`, so that the next search along this path
        terminates immediately.
        """
        rank: int = MIN_PATH_RANK if link.wme.id.goal else link.wme.id.rank
        while index >= 0:
            identifier = self.visited.items[index]
            identifier.tree_link = link
            rank = identifier.rank = min(rank + 1, start_rank - self.distances.items[index])
            link = self.path_links.items[index]
            index = self.path_indexes.items[index]

    def demote_visited(self) -> None:
        """Mark the visited identifiers unreachable; promote those that a lower state reaches."""
        for index in range(self.visited.size):
            self.visited.items[index].level = UNREACHABLE_LEVEL
            self.visited.items[index].tree_link = NULL
        for index in range(self.visited.size):
            self.garbage_candidates.push(add_reference(self.visited.items[index]))
            self.mark_children_orphaned(self.visited.items[index])
        for index in range(self.visited.size):
            link = self.visited.items[index].incoming_links
            while link:
                self.promote_subgraph(self.visited.items[index], link)
                link = link.next

    def mark_children_orphaned(self, identifier: Symbol) -> None:
        """Mark as an orphan each identifier whose tree link starts at `identifier`."""
        slot = identifier.slots
        while slot:
            wme = slot.wmes
            while wme:
                if wme.value_link and wme.value.tree_link is wme.value_link:
                    self.mark_orphan(wme.value)
                if wme.attribute_link and wme.attribute.tree_link is wme.attribute_link:
                    self.mark_orphan(wme.attribute)
                wme = wme.next
            slot = slot.next
