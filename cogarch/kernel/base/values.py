"""Identifiers, WMEs and preferences as plain Python values, for use outside the kernel."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cogarch.language.model import Constant


@dataclass(frozen=True, slots=True, order=True)
class Identifier:
    """A handle that names an identifier, such as S1, without holding a reference to it."""

    letter: str
    number: int
    # Distinguishes S2 from the S2 before a reset.
    epoch: int = field(default=0, compare=False)

    def __repr__(self) -> str:
        return f"{self.letter}{self.number}"


Value = Constant | Identifier


class Element(NamedTuple):
    """One working-memory element (WME)."""

    identifier: Identifier
    attribute: Value
    value: Value
    acceptable: bool = False
    timetag: int = 0


class PreferenceInfo(NamedTuple):
    """One preference, with its support (`persistent` means o-support) and its rule's name."""

    identifier: Identifier
    attribute: Value
    value: Value
    sign: str
    referent: Value | None
    persistent: bool
    rule: str


class RuleInfo(NamedTuple):
    """The properties of one rule that are not part of its text."""

    kind: str  # "user", "default", "chunk" or "template".
    firing_count: int
    is_rl_rule: bool
    interrupts: bool


class KernelStatistics(NamedTuple):
    """The last three fields are current sizes. The others count events since the last reset."""

    decision_count: int
    impasse_count: int
    elaboration_cycle_count: int
    firing_count: int
    justification_count: int
    wme_addition_count: int
    wme_removal_count: int
    wme_count: int
    rule_count: int
    chunk_count: int
