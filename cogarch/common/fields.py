"""References to attributes, written as lambdas so that mypy checks the attribute names."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

# Maps a parameter or counter name to a function of the form `lambda owner: owner.first.second`.
type FieldGetters[Owner] = Mapping[str, Callable[[Owner], object]]


class AttributeRecorder:
    """Proxy that appends the name of each attribute read from it to the list in `__names__`."""

    def __init__(self, attribute_names: list[str]) -> None:
        self.__names__ = attribute_names

    def __getattr__(self, name: str) -> AttributeRecorder:
        self.__names__.append(name)
        return self


class BoundField:
    """Readable and writable reference to the attribute of `owner` that `getter` returns.

    `getter` must consist only of attribute reads: `set_value` calls it with an
    `AttributeRecorder` to find the attribute to assign.
    """

    __slots__ = ("_getter", "_owner")

    def __init__[Owner](self, owner: Owner, getter: Callable[[Owner], object]) -> None:
        self._owner = owner
        self._getter: Callable[[Any], object] = getter

    def get_value(self) -> Any:
        """Return the current value of the attribute."""
        return self._getter(self._owner)

    def set_value(self, value: object) -> None:
        """Assign `value` to the attribute."""
        attribute_names: list[str] = []
        self._getter(AttributeRecorder(attribute_names))
        name = attribute_names.pop()
        setattr(reduce(getattr, attribute_names, self._owner), name, value)


def bind_fields[Owner](owner: Owner, getters: FieldGetters[Owner]) -> dict[str, BoundField]:
    """Return a `BoundField` of `owner` for each entry of `getters`, under the same key."""
    return {name: BoundField(owner, getter) for name, getter in getters.items()}
