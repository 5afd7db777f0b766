"""Trace events. The kernel constructs only the event types that have a listener."""

from typing import NamedTuple, cast

from cogarch.kernel.base.values import Element, Identifier, PreferenceInfo, Value


def allow_attributes[Class: type](event_class: Class) -> Class:
    """Return a subclass of the named tuple `event_class` that accepts a trace's attributes."""
    namespace = {"__doc__": event_class.__doc__, "__module__": __name__}
    return cast(Class, type(event_class.__name__, (event_class,), namespace))


@allow_attributes
class Selected(NamedTuple):
    """An operator was selected in `state`."""

    decision: int
    level: int
    state: Identifier
    operator: Value
    name: Value | None


@allow_attributes
class Impasse(NamedTuple):
    """An impasse created a substate."""

    decision: int
    level: int
    state: Identifier  # The new substate.
    attribute: str
    impasse: str


@allow_attributes
class Waited(NamedTuple):
    """A decision changed nothing, with `soar wait-snc` on."""

    bottom: Impasse  # The lowest state, with the number of this decision.


@allow_attributes
class PhaseBegan(NamedTuple):
    """A phase of the decision cycle started."""

    phase: str


@allow_attributes
class Fired(NamedTuple):
    """A rule fired. `elements` are the elements that it matched."""

    rule: str
    elements: tuple[Element, ...]


@allow_attributes
class Retracted(NamedTuple):
    """A firing of `rule` was retracted."""

    rule: str


@allow_attributes
class Added(NamedTuple):
    """An element was added to working memory."""

    element: Element


@allow_attributes
class Removed(NamedTuple):
    """An element was removed from working memory."""

    element: Element


@allow_attributes
class PreferenceChanged(NamedTuple):
    """A preference was asserted or, if `asserted` is false, retracted."""

    preference: PreferenceInfo
    asserted: bool


@allow_attributes
class StateRemoved(NamedTuple):
    """The substate `state` was removed because `cause`, in its goal dependency set, was removed."""

    state: Identifier
    cause: Element


@allow_attributes
class Learned(NamedTuple):
    """A rule was learned."""

    rule: str


@allow_attributes
class ValueUpdated(NamedTuple):
    """Reinforcement learning changed the value of `rule` from `before` to `after`."""

    rule: str
    before: float
    after: float


@allow_attributes
class Forgotten(NamedTuple):
    """The activation of `element` fell below the forgetting threshold."""

    element: Element


@allow_attributes
class MemoryUsed(NamedTuple):
    """Semantic or episodic memory performed a storage or retrieval operation."""

    memory: str  # "smem" or "epmem".
    message: str


Event = (
    Selected
    | Impasse
    | Waited
    | PhaseBegan
    | Fired
    | Retracted
    | Added
    | Removed
    | PreferenceChanged
    | StateRemoved
    | Learned
    | ValueUpdated
    | Forgotten
    | MemoryUsed
)
