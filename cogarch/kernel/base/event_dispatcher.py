"""Dispatches events to listeners, and collects diagnostics and stop requests."""

from collections.abc import Callable
from typing import Any

from cogarch.common.fields import FieldGetters
from cogarch.errors import attach_error
from cogarch.kernel.base.events import (
    Added,
    Fired,
    Impasse,
    PhaseBegan,
    PreferenceChanged,
    Removed,
    Retracted,
    Selected,
    Waited,
)

MAX_STORED_MESSAGES = 100


class EventDispatcher:
    """Holds one agent's listeners, warnings, errors, pending exception and stop flags."""

    def __init__(self) -> None:
        self.listeners: dict[type, list[Callable[[Any], object]]] = {}
        # Cached flags, so that hot paths avoid a dictionary lookup when there is no listener.
        self.has_decision_listeners = False
        self.has_phase_listeners = False
        self.has_firing_listeners = False
        self.has_wme_listeners = False
        self.has_preference_listeners = False
        # Events of a decision or a commit. Listeners receive them when the commit is complete.
        self.commit_events: list[object] = []
        self.is_resetting = False  # A reset takes two commits, with no top state between them.
        # Events of learning and the memories. Listeners receive them after the elaboration cycle.
        self.deferred_events: list[object] = []
        self.warnings: dict[str, None] = {}
        self.errors: dict[str, None] = {}
        self.pending_exception: BaseException | None = None
        self.is_halted = False
        self.is_interrupted = False
        # Name of the last :interrupt rule that matched in this run.
        self.interrupting_rule = ""

    def add_listener(self, event_type: type, listener: Callable[[Any], object]) -> None:
        """Register `listener` for `event_type`.

        The list is copied, so this is safe during dispatch.
        """
        self.listeners[event_type] = [*self.listeners.get(event_type, ()), listener]
        self.update_listener_flags()

    def remove_listener(self, event_type: type, listener: Callable[[Any], object]) -> None:
        """Unregister `listener`, which must be registered for `event_type`."""
        remaining = list(self.listeners.pop(event_type))
        remaining.remove(listener)
        if remaining:
            self.listeners[event_type] = remaining
        self.update_listener_flags()

    def update_listener_flags(self) -> None:
        self.has_decision_listeners = (
            self.has_listeners(Selected)
            or self.has_listeners(Impasse)
            or self.has_listeners(Waited)
        )
        self.has_phase_listeners = self.has_listeners(PhaseBegan)
        self.has_firing_listeners = self.has_listeners(Fired) or self.has_listeners(Retracted)
        self.has_wme_listeners = self.has_listeners(Added) or self.has_listeners(Removed)
        self.has_preference_listeners = self.has_listeners(PreferenceChanged)

    def has_listeners(self, event_type: object) -> bool:
        return event_type in self.listeners

    def emit_event(self, event: object) -> None:
        """Call each listener for the type of `event`.

        A listener's exception is stored, not raised.
        """
        for listener in self.listeners.get(type(event), ()):
            try:
                listener(event)
            except BaseException as exception:
                self.report_exception(exception)

    def emit_commit_events(self) -> None:
        """Emit `commit_events`, unless a reset is in progress."""
        if not self.is_resetting:
            events = self.commit_events
            self.commit_events = []
            for event in events:
                self.emit_event(event)

    def emit_deferred_events(self) -> None:
        events = self.deferred_events
        self.deferred_events = []
        for event in events:
            self.emit_event(event)

    def report_exception(self, exception: BaseException) -> None:
        """Store `exception` from user code, as a note of the pending exception if there is one.

        It is raised after the elaboration cycle, when the kernel's invariants hold again.
        """
        self.pending_exception = attach_error(self.pending_exception, exception)

    def report_warning(self, message: str) -> None:
        """Store the warning `message`, unless it is a duplicate or exceeds the limit."""
        if len(self.warnings) < MAX_STORED_MESSAGES:
            self.warnings[message] = None

    def report_error(self, message: str) -> None:
        """Store the error `message`, unless it is a duplicate or MAX_STORED_MESSAGES is reached."""
        if len(self.errors) < MAX_STORED_MESSAGES:
            self.errors[message] = None


EVENT_DISPATCHER_COUNTERS: FieldGetters[EventDispatcher] = {
    "halted": lambda dispatcher: dispatcher.is_halted,
}
