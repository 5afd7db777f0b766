"""An event listener that prints the trace for the enabled topics."""

from typing import NamedTuple

from cogarch.explain.matching import TypedKey, make_typed_key
from cogarch.explain.notation import (
    format_decision,
    format_element,
    format_preference,
    format_value,
)
from cogarch.kernel.base import events
from cogarch.kernel.base.values import Element
from cogarch.language.printing import format_rule
from cogarch.runtime.runtime import Runtime

STORE_MESSAGE_PREFIX = "<=SMEM"
RULE_TOPICS = ("user", "default", "chunks", "justifications", "templates")
TOPICS_BY_LEVEL = (("decisions",), ("phases", "gds"), RULE_TOPICS, ("wmes",), ("preferences",))
EVENT_TYPES_BY_TOPIC: frozendict[str, tuple[type, ...]] = frozendict(
    {
        "decisions": (events.Selected, events.Impasse, events.Waited),
        "phases": (events.PhaseBegan,),
        "gds": (events.StateRemoved,),
        **dict.fromkeys((*RULE_TOPICS, "watched"), (events.Fired, events.Retracted)),
        "wmes": (events.Added, events.Removed),
        "preferences": (events.PreferenceChanged,),
        "learning": (events.Learned,),
        "rl": (events.ValueUpdated,),
        **dict.fromkeys(("smem", "epmem"), (events.MemoryUsed,)),
        "wma": (events.Forgotten,),
    }
)


class WmeFilter(NamedTuple):
    """A `wm watch` filter: a pattern over WME additions or removals."""

    change: str  # "adds" or "removes"
    # Identifier, attribute and value. None is a wildcard.
    fields: tuple[TypedKey | None, ...]

    def __str__(self) -> str:
        identifier, attribute, value = (format_value(key[1]) if key else "*" for key in self.fields)
        return f"wme filter: ({identifier} ^{attribute} {value}) {self.change}"

    def matches_change(self, change: str, element: Element) -> bool:
        """Return whether this filter selects `change` ("adds" or "removes") of `element`."""
        pairs = zip(self.fields, element[:3], strict=True)
        return change == self.change and all(
            key in (None, make_typed_key(value)) for key, value in pairs
        )


class Tracer:
    """Context manager that prints kernel events for the enabled topics. Reentrant."""

    def __init__(self, runtime: Runtime) -> None:
        self.kernel = runtime.kernel
        self.printer = runtime.printer
        self.semantic_options = runtime.memories.semantic_options
        self.topics = {"decisions"}
        self.watched_rules: set[str] = set()
        # An ordered set. If not empty, only matching WMEs are traced.
        self.filters: dict[WmeFilter, None] = {}
        self.nesting_depth = 0
        self.subscribed_types: set[type] = set()
        self.wme_detail = "nowmes"
        self.prints_learned_rules = False

    def set_level(self, level: int) -> None:
        """Enable the topics of trace `level`. Only level 0 disables learning and memory topics."""
        retained_topics = (
            self.topics & {"learning", "rl", "smem", "epmem", "wma"} if level else set()
        )
        self.topics = retained_topics.union(*TOPICS_BY_LEVEL[:level])

    def copy_options_from(self, other: Tracer) -> None:
        """Copy the topics, watched rules, filters and detail options of `other`."""
        self.topics, self.watched_rules = set(other.topics), set(other.watched_rules)
        self.filters, self.wme_detail = dict(other.filters), other.wme_detail
        self.prints_learned_rules = other.prints_learned_rules

    def enable_tracing(self) -> Tracer:
        """Return a context manager that prints the trace inside its `with` block."""
        return self

    def __enter__(self) -> None:
        self.nesting_depth += 1
        self.update_subscriptions()

    def __exit__(self, *_: object) -> None:
        self.nesting_depth -= 1
        self.update_subscriptions()
        self.printer.end_line()

    def update_subscriptions(self) -> None:
        """Listen to the events of the current topics, or to none outside a `with` block."""
        if not (self.nesting_depth or self.subscribed_types):
            return
        event_types = self.collect_event_types() if self.nesting_depth else set()
        for event_type in self.subscribed_types - event_types:
            self.kernel.remove_listener(event_type, self.print_event)
        for event_type in event_types - self.subscribed_types:
            self.kernel.add_listener(event_type, self.print_event)
        self.subscribed_types = event_types

    def collect_event_types(self) -> set[type]:
        """Return the types of the events that the current options can print."""
        topics = self.topics | {"watched"} if self.watched_rules else self.topics
        event_types = {event_type for topic in topics for event_type in EVENT_TYPES_BY_TOPIC[topic]}
        if self.semantic_options.learning and self.should_mark_stores():
            event_types.add(events.MemoryUsed)
        return event_types

    def should_mark_stores(self) -> bool:
        """Return whether to print @ for each stored concept, as parsers of Soar's trace expect."""
        return self.printer.continues_trace_line and "decisions" in self.topics

    def print_event(self, event: events.Event) -> None:
        if (
            isinstance(event, events.MemoryUsed)
            and event.message.startswith(STORE_MESSAGE_PREFIX)
            and self.should_mark_stores()
        ):
            self.printer.write_text("@")
        if text := self.format_event(event):
            self.printer.write_trace(text)

    def should_trace_rule(self, rule_name: str) -> bool:
        """Return whether `rule_name` is watched, or its rule type is an enabled topic."""
        kernel = self.kernel
        kind = (
            kernel.get_rule_info(rule_name).kind if kernel.has_rule(rule_name) else "justifications"
        )
        return rule_name in self.watched_rules or not self.topics.isdisjoint((kind, kind + "s"))

    def should_trace_wme(self, change: str, element: Element) -> bool:
        """Return whether `change` of `element` passes the WME filters."""
        return not self.filters or any(
            wme_filter.matches_change(change, element) for wme_filter in self.filters
        )

    def format_event(self, event: events.Event) -> str | None:
        """Return the trace text for `event`, or None if the trace options exclude it."""
        match event:
            case events.Selected() | events.Impasse():
                return format_decision(event)
            case events.Waited(bottom):
                return format_decision(bottom)
            case events.PhaseBegan(phase):
                return f"--- {phase} phase ---"
            case events.Fired(rule, elements) if self.should_trace_rule(rule):
                if self.wme_detail == "timetags":
                    timetags = (str(wme.timetag) for wme in elements)
                    return " ".join([f"Firing {rule}", *timetags])
                printed_elements = elements if self.wme_detail == "fullwmes" else ()
                return "\n ".join([f"Firing {rule}", *map(format_element, printed_elements)])
            case events.Retracted(rule) if self.should_trace_rule(rule):
                return f"Retracting {rule}"
            case events.Added(element) if self.should_trace_wme("adds", element):
                return f"=>WM: {format_element(element)}"
            case events.Removed(element) if self.should_trace_wme("removes", element):
                return f"<=WM: {format_element(element)}"
            case events.PreferenceChanged(preference, asserted):
                return f"{'+' if asserted else '-'} {format_preference(preference)}"
            case events.StateRemoved(state, cause):
                return f"Removing state {state}: it depended on {format_element(cause)}"
            case events.Learned(rule):
                if self.prints_learned_rules:
                    return format_rule(self.kernel.get_rule(rule)).rstrip()
                return f"Learning new rule {rule}"
            case events.ValueUpdated(rule, old_value, new_value):
                return f"RL update {rule}: {old_value:g} -> {new_value:g}"
            case events.MemoryUsed(memory, message) if memory in self.topics:
                return message
            case events.Forgotten(element):
                return f"Forgetting {format_element(element)}"
        return None
