"""The list of events that `Agent.trace` collects, and its conversion to a data frame."""

from collections.abc import Callable
from typing import Any

lazy import pandas

from cogarch.kernel.base.events import Impasse
from cogarch.kernel.base.values import Element, Identifier, PreferenceInfo
from cogarch.runtime.runtime import Runtime


class Trace(list[Any]):
    """A list of events, each with the attributes `episode` and `decision`.

    `episode` is the number of the episode in a world, and otherwise starts at 1 and counts resets.
    `decision` is the agent's decision count at the event.
    """

    def create_listener(self, runtime: Runtime) -> Callable[[Any], None]:
        """Return a listener for the events of `runtime` that annotates and appends each."""
        get_epoch, get_decision_count = runtime.kernel.get_epoch, runtime.kernel.get_decision_count

        def append_event(event: Any) -> None:
            episode = runtime.episode_number or get_epoch()
            event.__dict__ = {"episode": episode, "decision": get_decision_count()}
            self.append(event)

        return append_event

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with the episode, decision, type and fields of each event."""
        rows = [
            {"episode": event.episode, "decision": event.decision, "event": type(event).__name__}
            | flatten_fields(event)
            for event in self
        ]
        return pandas.DataFrame(rows, columns=None if rows else ["episode", "decision", "event"])


def flatten_fields(record: Any) -> dict[str, Any]:
    """Return the fields of the named tuple `record`, including those of a nested element.

    Identifiers become names such as "S1".
    """
    fields: dict[str, Any] = {}
    for name, value in record._asdict().items():
        if isinstance(value, Element | PreferenceInfo | Impasse):
            fields |= flatten_fields(value)
        else:
            fields[name] = repr(value) if isinstance(value, Identifier) else value
    return fields
