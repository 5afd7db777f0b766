"""The NRL Navigation task: an underwater vehicle in a field of mines."""

from cogarch.domains.navigation.simulation import Conditions
from cogarch.domains.navigation.world import Navigation

make_world = Navigation

__all__ = ["Conditions", "Navigation", "make_world"]
