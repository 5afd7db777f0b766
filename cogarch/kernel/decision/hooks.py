"""Extension points for learning and activation. Unless noted, only active hooks are called."""

from typing import Any

from cogarch.kernel.base.allocators import NULL
from cogarch.kernel.base.records import Goal, Instantiation, Preference, Rule, Wme
from cogarch.kernel.base.snapshot_tables import SnapshotTables
from cogarch.kernel.decision.preference_semantics import Candidate


class ReinforcementHook:
    """No-op base class of the reinforcement learner."""

    def __init__(self) -> None:
        self.active = False

    def handle_operator_selection(self, goal: Goal, selected: Candidate) -> None:
        """Handle the selection of `selected` in `goal`. The other candidates are still valid."""

    def handle_goal_removal(self, goal: Goal) -> None:
        """Handle the imminent removal of `goal`. Called even if the hook is inactive."""

    def handle_halt(self) -> None:
        """Handle a halt of the agent."""

    def handle_template_firing(self, instantiation: Instantiation) -> None:
        """Handle the firing of the template `instantiation`.

        Called even if the hook is inactive.
        """

    def export_state(self, tables: SnapshotTables) -> Any:
        """Return the hook's state as plain data, with its records registered in `tables`."""

    def restore_state(self, tables: SnapshotTables, state: Any) -> None:
        """Validate and load `state`, from `export_state`. Its indexes refer to `tables`."""


class ChunkingHook:
    """No-op base class of the chunker."""

    def __init__(self) -> None:
        self.mode = 0  # 0 disables the hook.
        self.skips_justification = False
        self.is_duplicate = False

    def handle_substate_firing(self, instantiation: Instantiation) -> None:
        """Handle the firing of `instantiation` in a substate, before its results are processed."""

    def handle_reset(self) -> None:
        """Handle a reset, which restarts the decision numbers. Called even if `mode` is 0."""

    def generalize_backtrace(self, instantiation: Instantiation) -> Rule:
        """Build a rule from the backtrace of `instantiation`. Return a new reference, or NULL.

        The rule's conditions correspond by index to the backtrace's grounds, and its actions to the
        results. A registered rule is a chunk; an unregistered one only explains a justification.
        Sets `skips_justification` if the results need no justification, and `is_duplicate` if an
        existing rule will create them.
        """
        return NULL


class ActivationHook:
    """No-op base class of working-memory activation."""

    def __init__(self) -> None:
        self.active = False

    def handle_elaboration_start(self) -> None:
        """Handle the start of an elaboration cycle. The pending instantiations are still queued."""

    def handle_assertion(self, preference: Preference) -> None:
        """Handle the assertion of `preference`, before working memory changes."""

    def handle_wme_removal(self, wme: Wme) -> None:
        """Handle the removal of `wme`. Called only if its activation is tracked."""

    def export_state(self, tables: SnapshotTables) -> Any:
        """Return the hook's state as plain data, with its records registered in `tables`."""

    def restore_state(self, tables: SnapshotTables, state: Any) -> None:
        """Validate and load `state`, from `export_state`. Its indexes refer to `tables`."""
