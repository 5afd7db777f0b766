"""The scenario model and its transfer levels."""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

from cogarch.domains.urban.maps import AreaId, AreaPair, Map, MapError
from cogarch.domains.urban.routes import NO_BARRICADES, compute_move_counts

LEVEL_NAMES = frozendict({0: "memorization", 1: "reparameterization", 2: "extrapolation"})


class Problem(NamedTuple):
    """The area of the flag, and the gateways that are blocked by barricades."""

    flag: AreaId
    blocked: frozenset[AreaPair] = NO_BARRICADES


@dataclass(frozen=True)
class Scenario:
    """A source problem and a target problem that share a map and a start area."""

    map: Map
    start: AreaId
    source: Problem
    target: Problem

    def __post_init__(self) -> None:
        """Raise MapError if a flag is in the start area or is unreachable from it."""
        for name, (flag, blocked) in ("source", self.source), ("target", self.target):
            if flag == self.start:
                raise MapError(f"The {name}'s flag is in the start area, {flag}. Move one of them.")
            if flag not in compute_move_counts(self.map, self.start, blocked):
                cause = "barricades block every route"
                if flag not in compute_move_counts(self.map, self.start):
                    cause = "no gateways lead there"
                raise MapError(
                    f"The {name}'s flag in area {flag} is unreachable from the start in area"
                    f" {self.start}: {cause}."
                )

    @property
    def level(self) -> int:
        """2 if the problems differ in barricades, 1 if only in the flag, otherwise 0."""
        if self.source.blocked != self.target.blocked:
            return 2
        return int(self.source.flag != self.target.flag)


def validate_level(level: int) -> int:
    """Return `level`, or raise MapError if it is not the integer 0, 1 or 2."""
    if not isinstance(level, Integral) or isinstance(level, bool) or level not in LEVEL_NAMES:
        raise MapError(f"level must be 0, 1 or 2, not {level!r}.")
    return level
