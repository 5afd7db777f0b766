"""Converts between the values of Gymnasium's spaces and the data that rules read and write.

Rules see an array, a tuple or a sequence as an object with the attributes ^0, ^1 and so on, and a
dict or a named tuple as an object with its keys. An action is written as it would be perceived.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from cogarch.world.base import WorldError

ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
BOOLEAN_VALUES = frozendict(true=1, false=0)
MAX_ENUMERATED_ACTIONS = 729


def convert_observation(observation: Any) -> Any:
    """Replace each list in `observation` with a tuple, which keeps its order and duplicates."""
    if type(observation) in (list, tuple):
        return tuple(map(convert_observation, observation))
    if isinstance(observation, dict):
        return {key: convert_observation(value) for key, value in observation.items()}
    return observation


def convert_action(space: Space[Any], value: Any) -> Any:
    """Convert the command argument `value` to the data type of `space`.

    Raises ValueError, TypeError, LookupError or ArithmeticError if that would change the value.
    """
    match space:
        case spaces.Discrete():
            return int(convert_array(value, (), space.dtype))
        case spaces.Box() | spaces.MultiDiscrete() | spaces.MultiBinary():
            return convert_array(value, space.shape, space.dtype)
        case spaces.Dict():
            return {key: convert_action(space[key], item) for key, item in get_items(value)}
        case spaces.Tuple():
            return tuple(map(convert_action, space.spaces, list_items(value), strict=True))
        case spaces.Sequence(stack=True):
            return convert_batch(space.feature_space, value)
        case spaces.Sequence():
            return tuple(convert_action(space.feature_space, item) for item in list_items(value))
        case spaces.OneOf():
            index, item = list_items(value)
            return index, convert_action(space.spaces[index], item)
        case spaces.Graph():
            return convert_graph(space, **value)
    return value


def convert_graph(
    space: spaces.Graph, nodes: Any, edges: Any = None, edge_links: Any = None
) -> spaces.GraphInstance:
    """Return the member of `space` with these `nodes`, `edges` and `edge_links`."""
    if edges is not None:
        edges = convert_batch(space.edge_space, edges)
    if edge_links is not None:
        edge_links = convert_array(edge_links, (len(edge_links), 2), np.int32)
    return spaces.GraphInstance(convert_batch(space.node_space, nodes), edges, edge_links)


def convert_batch(space: Space[Any], value: Any) -> Any:
    """Convert `value` to any number of members of `space`, stacked as Gymnasium stacks them."""
    if isinstance(space, ARRAY_SPACES):
        return convert_array(value, (len(list_items(value)), *space.shape), space.dtype)
    if isinstance(space, spaces.Dict):
        return {key: convert_batch(space[key], item) for key, item in get_items(value)}
    if isinstance(space, spaces.Tuple):
        return tuple(map(convert_batch, space.spaces, list_items(value), strict=True))
    return tuple(convert_action(space, item) for item in list_items(value))


def convert_array(value: Any, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Convert `value`, nested or flat, to an array of `shape` and `dtype`.

    Only a floating-point `dtype` may round.
    """
    numbers = np.array(list_numbers(value), dtype=object)
    is_truncated_shape = numbers.size == 0 and numbers.shape == shape[: numbers.ndim]
    if numbers.ndim > 1 and numbers.shape != shape and not is_truncated_shape:
        raise ValueError(f"the shape is {numbers.shape}")
    numbers = numbers.reshape(shape)
    with np.errstate(over="raise"):
        array = numbers.astype(dtype)
    if array.dtype.kind != "f" and array.tolist() != numbers.tolist():
        raise ValueError(f"{array.dtype} cannot represent it")
    return array


def list_numbers(value: Any) -> Any:
    """Convert `value`, a number or nested objects of numbers, to a number or nested lists."""
    if type(value) is dict:
        return [list_numbers(item) for item in list_items(value)]
    return value if type(value) in (int, float) else BOOLEAN_VALUES[value]


def get_items(value: Any) -> Any:
    """Return the attribute-value pairs of `value`. Raise TypeError unless it is an object."""
    return dict.items(value)


def list_items(value: Any) -> list[Any]:
    """Return the values of ^0, ^1 and so on. Raise KeyError if `value` has another attribute."""
    return [value[index] for index in range(len(get_items(value)))]


def iter_leaves(space: Space[Any], value: Any) -> Iterator[tuple[Space[Any], Any]]:
    """Yield each part of `space` that is neither a Dict nor a Tuple, with its part of `value`."""
    if isinstance(space, spaces.Dict):
        for key, subspace in space.items():
            yield from iter_leaves(subspace, value[key])
    elif isinstance(space, spaces.Tuple):
        for subspace, item in zip(space.spaces, value, strict=True):
            yield from iter_leaves(subspace, item)
    else:
        yield space, value


def enumerate_actions(space: Space[Any]) -> Mapping[str, Any]:
    """Return a finite selection from the array space `space`, by names such as "-1 0.5".

    A Box contributes the minimum, midpoint and maximum of each dimension, with -1 and 1 for
    missing bounds. A discrete space contributes all its members.
    """
    match space:
        case spaces.Box():
            low = np.where(space.bounded_below, space.low, np.minimum(-1.0, space.high - 2.0))
            high = np.where(space.bounded_above, space.high, np.maximum(1.0, low + 2.0))
            grid = np.linspace(low.ravel(), high.ravel(), 3, axis=1).astype(space.dtype)
            axes: list[Any] = [np.unique(axis) for axis in grid]
        case spaces.MultiDiscrete():
            starts, counts = space.start.ravel().tolist(), space.nvec.ravel().tolist()
            axes = [range(start, start + n) for start, n in zip(starts, counts, strict=True)]
        case spaces.MultiBinary():
            axes = [range(2)] * prod(space.shape)
        case _:
            axes = []
    if not axes or prod(map(len, axes)) > MAX_ENUMERATED_ACTIONS:
        raise WorldError(
            f"The action space {space} cannot be listed as at most {MAX_ENUMERATED_ACTIONS} values"
            " of ^action. Wrap the environment so that its actions are Discrete."
        )
    return {
        " ".join(map(str, values)): np.array(values, space.dtype).reshape(space.shape)
        for values in product(*axes)
    }
