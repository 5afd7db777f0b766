"""Breakpoints, which stop a run at the end of the phase in which an event or a match occurs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from cogarch.commands.context import Context
from cogarch.commands.syntax import (
    expand_prefix,
    join_rule_text,
    parse_query_conditions,
    require_argument_count,
)
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import CommandError
from cogarch.explain.matching import WorkingMemoryView, find_known_value
from cogarch.explain.notation import format_element
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.events import Added, Fired, Impasse, Learned, Removed, Selected
from cogarch.kernel.base.values import Element, Value
from cogarch.language import walk
from cogarch.language.model import MakeAction, Test

IMPASSE_TYPES = ("tie", "conflict", "constraint-failure", "no-change")
EVENT_TYPES = frozendict(rule=Fired, operator=Selected, impasse=Impasse, chunk=Learned)


class Breakpoint(NamedTuple):
    """A condition on which a run stops."""

    kind: str  # "rule", "operator", "impasse", "chunk" or "pattern"
    subject: str  # A name or, for "pattern", condition text. Empty matches every event.

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}".strip()

    def describe_hit(self, event: Fired | Selected | Impasse | Learned) -> str | None:
        """Return a description of `event` if it triggers this breakpoint, otherwise None."""
        match event:
            case Fired(rule) if rule == self.subject:
                return f"{rule} fired"
            case Selected(operator=operator, name=name) if self.subject in ("", str(name)):
                return f"{operator} ({name}) was selected"
            case Impasse(state=state, attribute=attribute, impasse=impasse_type) if (
                self.subject in ("", impasse_type)
            ):
                return f"{attribute} {impasse_type} impasse, {state}"
            case Learned(rule):
                return f"{rule} was learned"
        return None


def parse_breakpoint(context: Context, arguments: list[str]) -> Breakpoint:
    """Parse the `arguments` of `break`. Warn about an operator name that no rule proposes."""
    if arguments[0].lstrip("-").startswith(("(", "{")):
        parse_query_conditions(join_rule_text(arguments))
        return Breakpoint("pattern", join_rule_text(arguments))
    kind, *operands = arguments if arguments[0] in EVENT_TYPES else ["rule", *arguments]
    require_argument_count(
        operands, kind == "rule", kind != "chunk", "break RULE, or see `help break`"
    )
    subject = operands[0].strip("|") if operands else ""
    if kind == "rule":
        subject = context.resolve_rule_name(subject)
    elif kind == "impasse" and subject:
        subject = expand_prefix(subject, IMPASSE_TYPES, "impasse")
    elif kind == "operator" and subject not in ("", *(names := set(iter_operator_names(context)))):
        context.runtime.printer.write_warning(
            f"No rule proposes an operator named {subject}.{format_suggestion(subject, names)}"
        )
    return Breakpoint(kind, subject)


def iter_operator_names(context: Context) -> Iterator[str]:
    """Yield the constant `^name` of each operator that a loaded rule proposes."""
    for rule in context.kernel.list_rule_sources():
        make_actions = [action for action in rule.actions if isinstance(action, MakeAction)]
        operator_variables = [
            action.value for action in make_actions if action.attribute == "operator"
        ]
        for action in make_actions:
            if action.identifier in operator_variables and action.attribute == "name":
                yield from [action.value] if isinstance(action.value, str) else ()


class BreakpointTable:
    """The numbered breakpoints of a session, and their hits in the current run."""

    def __init__(self) -> None:
        self.by_number: dict[int, Breakpoint] = {}
        self.last_number = 0
        # By breakpoint number; reset at the start of each run.
        self.hit_messages: dict[int, str] = {}

    def add_breakpoint(self, breakpoint: Breakpoint) -> int:
        """Add `breakpoint` and return its number. Numbers are never reused."""
        self.last_number += 1
        self.by_number[self.last_number] = breakpoint
        return self.last_number

    def remove_breakpoints(self, numbers: list[int]) -> None:
        """Remove the breakpoints in `numbers`, or none if one is unknown (CommandError)."""
        if unknown_numbers := set(numbers) - self.by_number.keys():
            raise CommandError(
                f"There is no breakpoint {min(unknown_numbers)}. `break` lists them."
            )
        for number in set(numbers):
            del self.by_number[number]

    @contextmanager
    def enable_breakpoints(self, context: Context) -> Iterator[None]:
        """Clear the hits, and attach the breakpoints to the kernel of `context` in the block."""
        kernel, self.hit_messages = context.kernel, {}
        with ExitStack() as cleanup:

            def add_listener(event_type: type, listener: Callable[[Any], None]) -> None:
                kernel.add_listener(event_type, listener)
                cleanup.callback(kernel.remove_listener, event_type, listener)

            for number, breakpoint in self.by_number.items():
                if breakpoint.kind != "pattern":
                    add_listener(EVENT_TYPES[breakpoint.kind], self.create_listener(kernel, number))
                    continue
                watcher = PatternWatcher(
                    context, breakpoint.subject, partial(self.record_hit, kernel, number)
                )
                add_listener(Added, watcher.handle_wme_change)
                add_listener(Removed, watcher.handle_wme_change)
                kernel.add_phase_callback("every", watcher.check_new_matches)
                cleanup.callback(kernel.remove_phase_callback, "every", watcher.check_new_matches)
            yield

    def record_hit(self, kernel: Kernel, number: int, description: str) -> None:
        """Record the first hit of breakpoint `number` as `description`, and stop `kernel`."""
        self.hit_messages.setdefault(number, f"Breakpoint {number}: {description}.")
        kernel.request_stop()

    def create_listener(self, kernel: Kernel, number: int) -> Callable[[Any], None]:
        """Return an event listener that records the hits of breakpoint `number`."""

        def handle_event(event: Any) -> None:
            if description := self.by_number[number].describe_hit(event):
                self.record_hit(kernel, number, description)

        return handle_event


class PatternWatcher:
    """Calls `on_hit` when conditions gain a match.

    Existing matches do not trigger it, so the next run can continue past a hit.
    """

    def __init__(
        self, context: Context, condition_text: str, on_hit: Callable[[str], None]
    ) -> None:
        self.context, self.on_hit = context, on_hit
        self.conditions, self.object_names = parse_query_conditions(condition_text)
        self.patterns = list(walk.iter_patterns(self.conditions))
        self.previous_matches = set(self.find_matches())
        self.is_stale = False

    def find_matches(self) -> list[tuple[Element, ...]]:
        """Return the elements of each current match of the conditions."""
        try:
            bindings = self.context.resolve_identifiers(self.object_names)
        except CommandError:  # A named identifier was removed or does not exist yet.
            return []
        matches = WorkingMemoryView(self.context.kernel).find_matches(self.conditions, bindings)
        return [match.elements for match in matches]

    def handle_wme_change(self, event: Added | Removed) -> None:
        """Mark the matches stale if the element in `event` could pass one of the patterns.

        Matching can scan all of working memory, so it runs only after a relevant change.
        """
        _, attribute, value, *_ = event.element
        self.is_stale = self.is_stale or any(
            can_match(pattern.attribute, attribute) and can_match(pattern.value, value)
            for pattern in self.patterns
        )

    def check_new_matches(self) -> None:
        """If the matches are stale, recompute them and report the first new one to `on_hit`."""
        if not self.is_stale:
            return
        matches, self.is_stale = self.find_matches(), False
        if new_matches := [match for match in matches if match not in self.previous_matches]:
            match_text = " ".join(format_element(element, False) for element in new_matches[0])
            self.on_hit(f"a new match, {match_text}")
        self.previous_matches = set(matches)


def can_match(test: Test, value: Value) -> bool:
    """Return False only if `test` requires a constant other than `value`."""
    return find_known_value(test, {}) in (None, value)
