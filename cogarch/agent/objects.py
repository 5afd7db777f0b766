"""Working memory as Python objects: live views of identifiers."""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any

from cogarch.agent.conversion import Link, Triple, build_nested_dict
from cogarch.common.suggestions import format_suggestion
from cogarch.errors import ActionError
from cogarch.kernel.base.input_values import (
    MAX_INPUT_DEPTH,
    normalize_constant,
    normalize_input_value,
    normalize_list_item,
)
from cogarch.kernel.base.values import Element, Identifier, Value
from cogarch.language.model import Constant
from cogarch.runtime.runtime import Runtime
lazy from cogarch.display.notebook import render_object_html  # Imports matplotlib.

# The values of each attribute. A value that is a dict is the contents of a new object.
type Contents = dict[Any, list[Any]]


class Object:
    """A live view of an identifier. Access raises StaleError after it leaves working memory."""

    __slots__ = ("runtime", "identifier")

    def __init__(self, runtime: Runtime, identifier: Identifier) -> None:
        self.runtime = runtime
        self.identifier = identifier

    def __repr__(self) -> str:
        return repr(self.identifier)

    def _repr_html_(self) -> str:
        return render_object_html(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Object) and self._get_identity_key() == other._get_identity_key()

    def __hash__(self) -> int:
        return hash(self._get_identity_key())

    def _get_identity_key(self) -> tuple[int, Identifier, int]:
        """Return the key for equality and hashing: runtime, identifier and reset epoch."""
        return id(self.runtime), self.identifier, self.identifier.epoch

    def all(self, attribute: Constant | Object) -> list[Any]:
        """Return all values of `attribute` in timetag order."""
        runtime = self.runtime
        if attribute is None:  # The kernel query would treat None as a wildcard.
            raise TypeError("attribute must be a string, a number or an Object, not None.")
        with runtime.lock:
            values = runtime.kernel.find_values(self.identifier, unwrap_value(runtime, attribute))
        return [wrap_value(runtime, value) for value in values]

    def get(self, attribute: Constant | Object, default: Any = None) -> Any:
        """Return the single value of `attribute`, or `default`.

        Raise ValueError if it has several.
        """
        values = self.all(attribute)
        if len(values) > 1:
            raise ValueError(f"{self} has {len(values)} values for ^{attribute}. Use .all().")
        return values[0] if values else default

    def __getitem__(self, attribute: Constant | Object) -> Any:
        value = self.get(attribute)
        if value is None:
            suggestion = format_suggestion(str(attribute), map(str, self))
            raise KeyError(f"{self} has no ^{attribute}.{suggestion}")
        return value

    def __contains__(self, attribute: Constant | Object) -> bool:
        return bool(self.all(attribute))

    def __iter__(self) -> Iterator[Any]:
        return iter(dict.fromkeys(attribute for attribute, _ in self.items()))

    def elements(self) -> list[Element]:
        """Return this identifier's elements, including acceptable preferences for operators."""
        with self.runtime.lock:
            return self.runtime.kernel.find_wmes(self.identifier)

    def items(self) -> list[tuple[Any, Any]]:
        """Return the (attribute, value) pairs, excluding acceptable preferences for operators."""
        return [
            (wrap_value(self.runtime, element.attribute), wrap_value(self.runtime, element.value))
            for element in self.elements()
            if not element.acceptable
        ]

    def to_dict(self) -> dict[Any, Any]:
        """Return a deep copy as nested dicts, with a list for each multi-valued attribute.

        An identifier that is reachable by several paths maps to one shared dict.
        """
        return build_nested_dict(self, self._iter_reachable_triples())

    def _iter_reachable_triples(self) -> Iterator[Triple]:
        """Yield the (owner, attribute, value) triples of all objects reachable from this one."""
        visited, pending = {self}, [self]
        while pending:
            owner = pending.pop()
            for attribute, value in owner.items():
                if isinstance(value, Object):
                    if value not in visited:
                        visited.add(value)
                        pending.append(value)
                    value = Link(value)
                yield owner, attribute, value

    def add(self, attribute: Constant | Object, value: Any) -> Any:
        """Add `value` under `attribute` and return the added value. Rules cannot remove it.

        `value` is encoded as a world's perception is: a dict, tuple or array becomes a new object,
        a list, set or range adds one element per item and returns a list, and None adds nothing.
        """
        try:
            added_values = self._edit_atomically(
                lambda: self._add_contents(copy_contents(self.runtime, {attribute: value}))
            )
        except ActionError as error:
            raise ValueError(f"Cannot add {error}.") from None
        if isinstance(value, (list, range, set, frozenset)):
            return added_values
        return added_values[0] if added_values else None

    def _edit_atomically(self, edit: Callable[[], Any]) -> Any:
        """Return `edit()`, with Ctrl-C deferred until its changes are committed."""
        runtime = self.runtime
        with runtime.lock:
            # One guard spans the edit and the commit, because each guard makes two system calls.
            with runtime.interrupt_guard, runtime.edit_working_memory():
                result = runtime.interrupt_guard.call_uninterrupted(edit)
            if not runtime.is_running:
                runtime.raise_pending_exception()
        return result

    def _add_contents(self, contents: Contents) -> list[Any]:
        """Add the validated `contents` to this object, and return the values added directly."""
        runtime, kernel = self.runtime, self.runtime.kernel
        added_values = []
        pending = [(self.identifier, contents)]
        while pending:
            owner, owner_contents = pending.pop()
            for attribute, values in owner_contents.items():
                for value in values:
                    if type(value) is dict:
                        pending.append((kernel.add_identifier(owner, attribute), value))
                        value = pending[-1][0]
                    else:
                        kernel.add_wme(owner, attribute, value)
                    if owner_contents is contents:
                        added_values.append(wrap_value(runtime, value))
        return added_values

    def remove(self, attribute: Constant | Object, value: Constant | Object | None = None) -> None:
        """Remove `value` from `attribute`, or all values if it is None.

        Raise KeyError if it is absent.
        """
        self._edit_atomically(
            lambda: self._remove_values(
                attribute, self.all(attribute) if value is None else [value]
            )
        )

    def _remove_values(self, attribute: Constant | Object, values: list[Any]) -> None:
        """Remove each of `values` from `attribute`. Raise KeyError if one is absent."""
        runtime = self.runtime
        name = unwrap_value(runtime, attribute)
        for value in values:
            if not runtime.kernel.remove_wme(self.identifier, name, unwrap_value(runtime, value)):
                raise KeyError(f"{self} has no ^{attribute} {value}.")


def copy_contents(runtime: Runtime, mapping: dict[Any, Any], max_depth: float = inf) -> Contents:
    """Return a validated copy of `mapping`, in the encoding of a world's perception.

    Adding the copy runs no user code and cannot fail. Raise ActionError, with a text that starts
    with the path, if `mapping` is invalid, cyclic, or exceeds `max_depth` or `soar
    max-elements`.
    """
    remaining_count = limit = runtime.kernel.get_parameter("soar max-elements")
    root_contents: Contents = {}
    ancestor_attributes: dict[int, object] = {}  # By the ancestor's `id`, root first.
    # An attribute, its value, the normalized value and its copy. None ends the descendants.
    pending: list[tuple[object, object, Any, Contents | None]] = [
        (None, mapping, mapping, root_contents)
    ]
    while pending:
        source_attribute, source, item, contents = pending.pop()
        if contents is None:
            del ancestor_attributes[id(source)]
            continue
        ancestor_attributes[id(source)] = source_attribute
        pending.append((None, source, None, None))
        for attribute, values in item.items():
            try:
                copies = contents.setdefault(validate_symbol(runtime, attribute), [])
                for child_source, value in normalize_values(values):
                    if (remaining_count := remaining_count - 1) < 0:
                        raise ActionError(
                            f"the data has more than {limit:,} elements (`soar max-elements`)"
                        )
                    if type(value) is not dict:
                        copies.append(validate_symbol(runtime, value))
                    elif id(child_source) in ancestor_attributes:
                        raise ActionError("the data is cyclic. Link Objects to create a cycle")
                    elif len(ancestor_attributes) > max_depth:
                        raise ActionError(f"the data is nested more than {max_depth} levels deep")
                    else:
                        copies.append({})
                        pending.append((attribute, child_source, value, copies[-1]))
            except ActionError as error:
                path = [*ancestor_attributes.values(), attribute][1:]
                raise ActionError(f"^{'.'.join(map(str, path[:8]))}: {error}") from None
    return root_contents


def normalize_values(values: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each of the `values` of one attribute, and its normalized form, unless that is None."""
    normalized = values if isinstance(values, Object) else normalize_input_value(values)
    if type(normalized) is list:
        for item in normalized:
            if item is not None:
                yield item, item if isinstance(item, Object) else normalize_list_item(item)
    elif normalized is not None:
        yield values, normalized


def validate_symbol(runtime: Runtime, value: Any) -> Any:
    """Return `value` as a constant or an identifier, or raise ActionError."""
    value = unwrap_value(runtime, value)
    runtime.kernel.has_symbol(value)
    return value if isinstance(value, Identifier) else normalize_constant(value)


def encode_function_result(runtime: Runtime, result: Any) -> Any:
    """Return a user function's `result` as None, a constant, an identifier or `Contents`.

    If it has no encoding, return the ActionError: the kernel raises it if a rule uses the result.
    """
    if result is None or type(result) in (str, int, float):
        return result
    if isinstance(result, Object):
        return unwrap_value(runtime, result)
    try:
        result = normalize_list_item(result)
    except ActionError as error:
        return ActionError(f"value: {error}")
    try:
        return copy_contents(runtime, result, MAX_INPUT_DEPTH) if type(result) is dict else result
    except ActionError as error:
        return error


def wrap_value(runtime: Runtime, value: Value) -> Constant | Object:
    """Return `value` as an Object of `runtime` if it is an identifier, otherwise unchanged."""
    return Object(runtime, value) if isinstance(value, Identifier) else value


def unwrap_value(runtime: Runtime, value: Any) -> Any:
    """Return the identifier of `value` if it is an Object, otherwise `value` unchanged.

    Raise ValueError if the Object does not belong to `runtime`.
    """
    if not isinstance(value, Object):
        return value
    if value.runtime is not runtime:
        raise ValueError(f"{value} belongs to another agent.")
    return value.identifier


def convert_element_to_triple(element: Element) -> Triple:
    """Return `element` as a triple whose nodes are identifier names, for `Agent.graph`."""
    owner, attribute, value, is_acceptable, timetag = element
    name = f"{attribute} +" if is_acceptable else str(attribute)
    if isinstance(value, Identifier):
        return repr(owner), name, Link(repr(value), {"timetag": timetag})
    return repr(owner), name, value
