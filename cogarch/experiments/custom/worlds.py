"""Creation of a new world for each run, in any process."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

lazy import gymnasium

from cogarch.experiments.runner.errors import StudyError
from cogarch.world import World, load_world
from cogarch.world.loader import import_source, instantiate_world

# Prefixes of the world names that identify an environment of a library, not a Python module.
LIBRARY_PREFIXES = ("gym:", "pettingzoo:")


class WorldFactory(NamedTuple):
    """A picklable function that creates the world `name` from the keyword arguments `options`."""

    name: str
    function: Callable[..., Any]
    options: Mapping[str, Any] = {}

    def create_world(self) -> World:
        """Return a new world. It gets a copy of `options`, because it may modify them."""
        return instantiate_world(self.name, self.function, deepcopy(dict(self.options)))

    def override_options(self, options: Mapping[str, Any]) -> WorldFactory:
        """Return a copy with `options`, in whose names a hyphen is an underscore."""
        keywords = {name.replace("-", "_"): value for name, value in options.items()}
        return self._replace(options={**self.options, **keywords})


def resolve_world(world: object) -> WorldFactory:
    """Return the factory of `world`: a name, a class, a function, or an instance to copy."""
    if isinstance(world, World):
        return WorldFactory(type(world).__name__, partial(copy_world, world))
    if callable(world):
        return WorldFactory(getattr(world, "__name__", type(world).__name__), world)
    if not isinstance(world, str):
        raise StudyError(
            f"world must be a name such as gym:Taxi-v4 or file.py:Class, a World class, or a"
            f" function that returns a World, not {world!r:.60}."
        )
    source, _, member_name = world.rpartition(":")
    if source and not world.startswith(LIBRARY_PREFIXES) and member_name.isidentifier():
        # Workers receive the class itself, so they do not need its file.
        if callable(member := getattr(import_source(source), member_name, None)):
            return WorldFactory(member_name, member)
    return WorldFactory(world, partial(load_named_world, world, find_gym_spec(world)))


def copy_world(world: World, /) -> World:
    return deepcopy(world)


def find_gym_spec(name: str) -> Any:
    """Return the registered Gymnasium specification of the world `name`, or None."""
    if not (name.startswith("gym:") and find_spec("gymnasium")):
        return None
    return gymnasium.registry.get(name.removeprefix("gym:"))


def load_named_world(name: str, gym_spec: Any, /, **options: Any) -> World:
    """Create the world `name`. Register `gym_spec` first, which a worker may not have done."""
    if gym_spec:
        gymnasium.registry[gym_spec.id] = gym_spec
    return load_world(name, **options)
