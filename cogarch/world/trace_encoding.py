"""Encodes decisions, commands and perceptions as JSON values that are comparable between runs.

Identifier names are omitted, because a rule change that preserves behavior can renumber them.
"""

from functools import lru_cache
from typing import Any

from cogarch.errors import ActionError
from cogarch.explain.notation import format_value
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.events import Impasse, Selected
from cogarch.kernel.base.input_values import (
    MAX_INPUT_DEPTH,
    normalize_constant,
    normalize_input_value,
    normalize_list_item,
)
from cogarch.kernel.base.values import Identifier
from cogarch.saving.portable_paths import remove_directories

MAX_DESCRIBED_ELEMENTS = 16  # A larger object is compared only by `choice_comparison`.
SCALAR_TYPES = (str, int, float)
OBJECT_PLACEHOLDER = "<object>"

# Number within the episode, goal level, kind, name, and values by attribute path.
Decision = list[Any]


def encode_decision(kernel: Kernel, event: Selected | Impasse, first_decision: int) -> Decision:
    """Encode the decision `event`, numbered relative to `first_decision`.

    An operator is described by its constant values and those of the objects that it links to.
    """
    number = event.decision - first_decision
    if isinstance(event, Impasse):
        return [number, event.level, "impasse", f"{event.attribute} {event.impasse}", {}]
    if not isinstance(event.operator, Identifier):
        return [number, event.level, "operator", format_value(event.operator), {}]
    values_by_path: dict[str, list[str]] = {}
    for attribute, value in kernel.read_augmentations(event.operator, MAX_DESCRIBED_ELEMENTS):
        if not isinstance(value, Identifier):
            values_by_path.setdefault(format_symbol(attribute), []).append(format_symbol(value))
            continue
        for child_attribute, constant in kernel.read_augmentations(value, MAX_DESCRIBED_ELEMENTS):
            if not isinstance(constant, Identifier):
                path = f"{format_symbol(attribute)}.{format_symbol(child_attribute)}"
                values_by_path.setdefault(path, []).append(format_symbol(constant))
    details = {path: " ".join(sorted(values_by_path[path])) for path in sorted(values_by_path)}
    return [number, event.level, "operator", details.pop("name", ""), details]


def is_same_decision(first: Decision, second: Decision) -> bool:
    """Return whether the decisions `first` and `second` are equivalent.

    An attribute that only one of the operators has is treated as an elaboration and ignored.
    """
    return first[:4] == second[:4] and all(
        second[4].get(path, value) == value for path, value in first[4].items()
    )


def format_decision(decision: Decision) -> str:
    """Format the encoded `decision` for a divergence report."""
    _, level, kind, name, details = decision
    if kind == "impasse":
        return f"an impasse ({name}) at level {level}"
    details_text = "".join(f" ^{path} {value}" for path, value in details.items())
    level_text = f" at level {level}" if level > 1 else ""
    return f"operator {name or 'with no name'}{details_text}{level_text}"


@lru_cache(maxsize=4096, typed=True)
def format_symbol(value: Any) -> str:
    """Format `value` in rule syntax, or return OBJECT_PLACEHOLDER if it is an identifier."""
    return OBJECT_PLACEHOLDER if isinstance(value, Identifier) else format_value(value)


def format_command(name: Any, arguments: Any, depth: int = 2) -> str:
    """Format the command `name` with `arguments`, expanding at most `depth` levels of objects."""
    return f"^{format_symbol(name)} {format_argument(arguments, depth)}"


def format_argument(value: Any, depth: int) -> str:
    """Format `value` in a canonical order, expanding at most `depth` levels of objects."""
    if type(value) is list:
        return " ".join(sorted(format_argument(item, depth) for item in value))
    if type(value) is not dict:
        return format_symbol(value)
    if not depth:
        return OBJECT_PLACEHOLDER
    return f"({' '.join(sorted(format_command(*pair, depth - 1) for pair in value.items()))})"


def flatten_argument(argument: Any) -> tuple[tuple[int, str, str], ...]:
    """Return the (object index, attribute, value) triples of a command's `argument`, at any depth.

    Objects are numbered in a canonical breadth-first order, so `argument` may be cyclic.
    """
    objects: list[dict[Any, Any]] = [{"": argument}]
    indices: dict[int, int] = {}
    triples = []
    for index, contents in enumerate(objects):
        pairs = [
            (format_symbol(attribute), value)
            for attribute, values in contents.items()
            for value in (values if type(values) is list else [values])
        ]
        for attribute, value in sorted(pairs, key=lambda pair: format_command(pair[0], pair[1], 1)):
            if type(value) is not dict:
                triples.append((index, attribute, format_symbol(value)))
                continue
            if id(value) not in indices:
                indices[id(value)] = len(objects)
                objects.append(value)
            triples.append((index, attribute, f"<object {indices[id(value)]}>"))
    return tuple(triples)


def encode_perception(value: Any) -> Any:
    """Encode the perception `value` as JSON data.

    A dict with a non-string or empty key becomes `{"": [[key, value], ...]}`.
    """
    value = normalize_input_value(value)
    if type(value) is list:
        return [
            item if type(item) in SCALAR_TYPES else encode_perception(normalize_list_item(item))
            for item in value
        ]
    if type(value) is not dict:
        return value
    if all(type(key) is str and key for key in value):
        return {
            key: item if type(item) in SCALAR_TYPES else encode_perception(item)
            for key, item in value.items()
        }
    return {"": [[normalize_constant(key), encode_perception(item)] for key, item in value.items()]}


def decode_perception(value: Any, depth: int = 0) -> Any:
    """Invert `encode_perception` for `value` at nesting `depth`. Raise ValueError if too deep."""
    if depth > 2 * MAX_INPUT_DEPTH + 2:
        raise ValueError("a perception is nested too deeply")
    if type(value) is list:
        return [
            item if type(item) in SCALAR_TYPES else decode_perception(item, depth + 1)
            for item in value
        ]
    if type(value) is dict:
        pairs = value.get("", value.items())
        return {
            key: item if type(item) in SCALAR_TYPES else decode_perception(item, depth + 1)
            for key, item in pairs
        }
    return value


def encode_call_result(result: Any) -> Any:
    """Encode `result`, from `encode_function_result`, as JSON data.

    A new object becomes a list of [owner, attribute, value] elements. `owner` is 0 for the root,
    and the value `{}` creates the object with the next index.
    """
    if isinstance(result, Identifier):
        return [result.letter, result.number]
    if isinstance(result, ActionError):
        return {"invalid": remove_directories(str(result))}
    if type(result) is not dict:
        return result
    objects, elements = [result], []
    for owner, contents in enumerate(objects):
        for attribute, values in contents.items():
            for value in values:
                if type(value) is dict:
                    objects.append(value)
                encoded_value = {} if type(value) is dict else encode_call_result(value)
                elements.append([owner, encode_call_result(attribute), encoded_value])
    return {"elements": elements}


def decode_call_result(data: Any, epoch: int) -> Any:
    """Invert `encode_call_result` for `data`, with identifiers of `epoch`, or raise ValueError."""
    match data:
        case None:
            return None
        case {"invalid": str(message)}:
            return ActionError(message)
        case {"elements": list(elements)}:
            objects: list[dict[Any, list[Any]]] = [{}]
            for element in elements:
                match element:
                    case [int(owner), attribute, value] if 0 <= owner < len(objects):
                        values = objects[owner].setdefault(decode_symbol(attribute, epoch), [])
                        if value == {}:
                            objects.append({})
                        values.append(objects[-1] if value == {} else decode_symbol(value, epoch))
                    case _:
                        raise ValueError(f"{element!r:.60} is not an element")
            return objects[0]
    return decode_symbol(data, epoch)


def decode_symbol(data: Any, epoch: int) -> Any:
    """Return the constant, or the identifier of `epoch`, that `data` encodes."""
    match data:
        case str() | int() | float():
            return data
        case [str(letter), int(number)] if len(letter) == 1 and 0 <= number < 2**62:
            return Identifier(letter, number, epoch)
    raise ValueError(f"{data!r:.60} is not a constant or an identifier")


def format_call_key(name: str, arguments: tuple[Any, ...]) -> str:
    """Return the key in `Recording.calls` for a call of the function `name` with `arguments`."""
    return f"({' '.join([name, *map(format_symbol, arguments)])})"
