"""Explains an element by tracing back through the firings that support it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cogarch.errors import SourceLocation, StaleError
from cogarch.explain.explanation import Explanation
from cogarch.explain.firing_log import FiringLog, find_matched_elements
from cogarch.explain.notation import format_element
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Element, Identifier, PreferenceInfo, Value

MAX_DEPTH = 50
MEMORY_NAMES = frozendict(smem="semantic", epmem="episodic")


class Support(NamedTuple):
    """A preference, and the firing that created it."""

    preference: PreferenceInfo
    location: SourceLocation | None  # Source location of the rule.
    decision: int | None  # Decision count when the rule fired.
    matched: tuple[Element, ...] | None  # None if the firing was not recorded.

    def format_heading(self) -> str:
        """Format the rule name, source location and decision of the firing."""
        rule = self.preference.rule
        name = "the justification of a substate's result" if rule == "justification" else rule
        if rule in MEMORY_NAMES:
            name = f"a retrieval from {MEMORY_NAMES[rule]} memory"
        is_in_file = self.location and not self.location.file.startswith("<")
        location_text = f" ({self.location})" if is_in_file else ""
        decision_text = "" if self.decision is None else f", fired after decision {self.decision}"
        return name + location_text + decision_text


@dataclass(frozen=True, repr=False)
class WhyElement(Explanation):
    """The origin of an element, and the firings that support it."""

    element: Element
    origin: str  # A key of ORIGIN_DESCRIPTIONS.
    supports: tuple[Support, ...] = ()
    # The explanation of each matched element, keyed by its timetag.
    grounds: dict[int, WhyElement] = field(default_factory=dict)

    def iter_lines(self) -> Iterator[str]:
        yield f"{format_element(self.element, False)} {ORIGIN_DESCRIPTIONS[self.origin]}"
        yield from self.iter_support_lines()
        if any(support.matched is None for support in self.supports):
            yield "  The matched elements were not recorded. `explain all on` records firings."

    def iter_support_lines(self) -> Iterator[str]:
        """Yield each support with its matched elements, and recursively their supports."""
        for support in self.supports:
            yield f"  Made by {support.format_heading()}{', matching:' if support.matched else '.'}"
            for element in support.matched or ():
                ground = self.grounds.get(element.timetag)
                origin_text = f"  [{ground.origin.replace('gone', 'since gone')}]" if ground else ""
                yield f"    {format_element(element, False)}{origin_text}"
                yield from (
                    f"    {line}" for line in (ground.iter_support_lines() if ground else ())
                )


ORIGIN_DESCRIPTIONS = frozendict(
    {
        "i-support": "has i-support: it stays while a rule that makes it still matches.",
        "o-support": (
            "has o-support: it stays until a rule removes it, or its object or state goes."
        ),
        "input": "was added externally, by a world, by Python or by `wm add`.",
        "architecture": "was created by the architecture.",
        "smem": "was retrieved from semantic memory.",
        "epmem": "was retrieved from episodic memory.",
        "gone": "was removed from working memory.",
    }
)
STATE_ATTRIBUTES = "type superstate io reward-link epmem smem operator".split()
SUBSTATE_ATTRIBUTES = """attribute impasse choices quiescence item item-count non-numeric
    non-numeric-count""".split()
LINK_ATTRIBUTES = "input-link output-link command result present-id".split()


def list_supports(
    kernel: Kernel, identifier: Identifier, attribute: Value, value: Value | None = None
) -> list[Support]:
    """Return the supports of `identifier` ^`attribute`, only for `value` unless None."""
    supports = []
    for preference, decision, matched in kernel.list_preferences(identifier, attribute, value):
        source_rule = kernel.find_rule_source(preference.rule)
        supports.append(
            Support(preference, source_rule.place if source_rule else None, decision, matched)
        )
    return supports


def explain_element(
    kernel: Kernel, element: Element, depth: int = 1, log: FiringLog | None = None
) -> WhyElement:
    """Explain `element` through `depth` levels of firings, expanding each element only once.

    `log` supplies the matched elements of firings that the kernel has already freed.
    """
    visited_timetags = {element.timetag}

    def explain_recursively(element: Element, depth: int) -> WhyElement:
        origin = find_external_origin(kernel, element)
        if origin is not None:
            return WhyElement(element, origin)
        supports = list_supports(kernel, *element[:3])
        supports = [support for support in supports if support.preference.sign in "+!"]
        is_persistent = any(support.preference.persistent for support in supports)
        origin = "o-support" if is_persistent else "i-support"
        if supports and all(support.preference.rule in MEMORY_NAMES for support in supports):
            return WhyElement(element, supports[0].preference.rule)
        if not depth:
            return WhyElement(element, origin)
        if log:
            supports = [
                support._replace(
                    matched=support.matched
                    or find_matched_elements(kernel, support.preference, support.decision, log)
                )
                for support in supports
            ]
        matched = {
            matched_element.timetag: matched_element
            for support in supports
            for matched_element in support.matched or ()
        }
        new_timetags = matched.keys() - visited_timetags
        visited_timetags.update(new_timetags)
        grounds = {
            timetag: explain_recursively(
                matched_element, depth - 1 if timetag in new_timetags else 0
            )
            for timetag, matched_element in matched.items()
        }
        return WhyElement(element, origin, tuple(supports), grounds)

    return explain_recursively(element, min(depth, MAX_DEPTH))


def find_external_origin(kernel: Kernel, element: Element) -> str | None:
    """Return "input", "architecture" or "gone" for `element`, or None if preferences support it."""
    try:
        if element not in kernel.find_wmes(*element[:3]):
            return "gone"
    except StaleError:
        return "gone"
    identifier = element.identifier
    if element.acceptable or not kernel.is_architectural_wme(*element[:3]):
        return None
    if element.attribute not in (*STATE_ATTRIBUTES, *SUBSTATE_ATTRIBUTES, *LINK_ATTRIBUTES):
        return "input"
    states = kernel.list_states()
    links = [
        link
        for state in states
        for attribute in ("io", "epmem", "smem")
        for link in kernel.find_values(state, attribute)
    ]
    architectural_slots = (
        (STATE_ATTRIBUTES, states),
        (SUBSTATE_ATTRIBUTES, states[1:]),
        (LINK_ATTRIBUTES, links),
    )
    is_architectural = any(
        element.attribute in attributes and identifier in identifiers
        for attributes, identifiers in architectural_slots
    )
    return "architecture" if is_architectural else "input"
