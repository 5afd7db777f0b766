"""A log of past firings, since the kernel frees an instantiation when it is no longer needed."""

from collections import deque
from typing import NamedTuple

from cogarch.explain.matching import Bindings, find_known_value, make_typed_key
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.events import Fired
from cogarch.kernel.base.values import Element, PreferenceInfo
from cogarch.language import walk
from cogarch.language.model import Call, MakeAction, Pattern, Rule

MAX_RECORDS = 100_000


class FiringRecord(NamedTuple):
    """One firing of a rule."""

    rule: str
    episode: int  # Number of agent initializations, starting at 1.
    decision: int  # Decision count within that episode.
    elements: tuple[Element, ...]


class FiringLog:
    """Records the last MAX_RECORDS firings while it is enabled."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.records: deque[FiringRecord] = deque(maxlen=MAX_RECORDS)
        self.is_enabled = False
        # If positive, the log disables itself after this many firings.
        self.remaining_firings = 0

    def set_enabled(self, is_enabled: bool, max_firings: int = 0) -> None:
        """Start or stop recording. A positive `max_firings` stops it after that many firings."""
        if is_enabled != self.is_enabled:
            update_listener = (
                self.kernel.add_listener if is_enabled else self.kernel.remove_listener
            )
            update_listener(Fired, self.record_firing)
        self.is_enabled, self.remaining_firings = is_enabled, max_firings

    def record_firing(self, event: Fired) -> None:
        episode, decision = self.kernel.get_epoch(), self.kernel.get_decision_count()
        self.records.append(FiringRecord(event.rule, episode, decision, event.elements))
        self.remaining_firings -= 1
        if not self.remaining_firings:
            self.set_enabled(False)

    def find_firings(self, rule_name: str, decision: int | None = None) -> list[FiringRecord]:
        """Return the firings of `rule_name`: all, or those after `decision` in this episode."""
        timestamp = self.kernel.get_epoch(), decision
        return [
            record
            for record in self.records
            if record.rule == rule_name and (decision is None or record[1:3] == timestamp)
        ]


def find_matched_elements(
    kernel: Kernel, preference: PreferenceInfo, decision: int | None, log: FiringLog
) -> tuple[Element, ...] | None:
    """Return the elements matched by the firing in `log` that created `preference`.

    Returns None unless exactly one firing after `decision` could have created it.
    """
    if decision is None or not kernel.has_rule(preference.rule):
        return None
    records = log.find_firings(preference.rule, decision)
    rule = kernel.find_rule_source(preference.rule)
    # Skips learned rules, whose printed condition order differs from the element order.
    if rule:
        records = [record for record in records if can_create_preference(rule, record, preference)]
    return records[0].elements if len(records) == 1 else None


def can_create_preference(rule: Rule, record: FiringRecord, preference: PreferenceInfo) -> bool:
    """Return whether an action of `rule` yields `preference` with the bindings of `record`."""
    patterns = [condition for condition in rule.conditions if isinstance(condition, Pattern)]
    bindings: Bindings = {
        variable.name: value
        for pattern, element in zip(patterns, record.elements, strict=False)
        for test, value in zip(
            (pattern.identifier, pattern.attribute, pattern.value), element[:3], strict=True
        )
        for variable in walk.get_bound_variables(test)
    }
    for action in rule.actions:
        if isinstance(action, MakeAction) and action.sign == preference.sign:
            parts = action.identifier, action.attribute, action.value
            known_values = [
                None if isinstance(part, Call) else find_known_value((part,), bindings)
                for part in parts
            ]
            pairs = zip(known_values, preference[:3], strict=True)
            if all(
                value is None or make_typed_key(value) == make_typed_key(actual)
                for value, actual in pairs
            ):
                return True
    return False
