"""Loads Python functions from user modules, for rules to call."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from cogarch.errors import CommandError
from cogarch.world.commands import to_rule_name
from cogarch.world.loader import import_source


def load_functions(sources: Iterable[str]) -> dict[str, Callable[..., Any]]:
    """Import each of `sources` and return its functions, keyed by their names in rules.

    A module exports the callables in its `__all__`, by default the public functions it defines.
    """
    functions: dict[str, Callable[..., Any]] = {}
    for source in sources:
        module = import_source(source)
        public_names = [
            name
            for name, function in inspect.getmembers(module, inspect.isfunction)
            if function.__module__ == module.__name__ and not name.startswith("_")
        ]
        members = {
            name: getattr(module, name, None) for name in getattr(module, "__all__", public_names)
        }
        exported = {
            to_rule_name(name): member for name, member in members.items() if callable(member)
        }
        if not exported:
            raise CommandError(f"{source} defines no functions. List imported ones in __all__.")
        functions |= exported
    return functions
