"""Tracks the WMEs added and removed since a run began, at a cost proportional to the changes."""

from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.events import Removed
from cogarch.kernel.base.values import Element


class ChangeTracker:
    """The difference between current working memory and its contents at construction.

    Timetags identify additions. A listener records removals until their count exceeds half the
    initial WME count; the remaining initial WMEs are then copied once, which is cheaper.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.start_timetag = kernel.get_timetag()
        # Every removed WME and, after the copy, some that are still present.
        self.removal_candidates: list[Element] = []
        self.removals_until_copy = kernel.get_wme_count() // 2
        self.is_listening = True
        kernel.add_listener(Removed, self.record_removal)

    def record_removal(self, event: Removed) -> None:
        """Record the WME in `event` if it predates the run.

        When `removals_until_copy` is exhausted, copy the remaining initial WMEs and stop listening.
        """
        if event.element.timetag <= self.start_timetag:
            self.removal_candidates.append(event.element)
        self.removals_until_copy -= 1
        if self.removals_until_copy == -1:
            # Further WMEs of this commit are already removed, but not yet reported.
            self.kernel.defer_call(self.copy_remaining_elements)

    def copy_remaining_elements(self) -> None:
        if self.is_listening:
            self.removal_candidates += self.kernel.find_wmes_by_timetag(0, self.start_timetag)
            self.stop_listening()

    def stop_listening(self) -> None:
        if self.is_listening:
            self.is_listening = False
            self.kernel.remove_listener(Removed, self.record_removal)

    def list_removed_elements(self) -> list[Element]:
        """Return the initial WMEs that have been removed, in timetag order."""
        remaining = (
            [] if self.is_listening else self.kernel.find_wmes_by_timetag(0, self.start_timetag)
        )
        by_timetag = {element.timetag: element for element in self.removal_candidates}
        return [
            by_timetag[timetag]
            for timetag in sorted(by_timetag.keys() - {element.timetag for element in remaining})
        ]

    def list_added_elements(self) -> list[Element]:
        """Return the current WMEs that were added since construction."""
        return self.kernel.find_wmes_by_timetag(self.start_timetag + 1, self.kernel.get_timetag())
