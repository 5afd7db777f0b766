"""Right-hand-side functions that aggregate the attribute values of an identifier."""

import math
from collections.abc import Callable

from cogarch.errors import ActionError
from cogarch.kernel.backend import Kernel
from cogarch.kernel.base.values import Identifier, Value


def compute_mean(numbers: list[float]) -> float:
    return math.fsum(numbers) / len(numbers)


def compute_standard_deviation(numbers: list[float]) -> float:
    """Return the population standard deviation of `numbers`."""
    mean = compute_mean(numbers)
    return math.sqrt(compute_mean([(number - mean) ** 2 for number in numbers]))


AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "set-sum": math.fsum,
    "set-multiply": math.prod,
    "set-min": min,
    "set-max": max,
    "set-range": lambda numbers: max(numbers) - min(numbers),
    "set-mean": compute_mean,
    "set-stdev": compute_standard_deviation,
}


def require_identifier(value: Value) -> Identifier:
    """Return `value`, or raise ActionError if it is a constant."""
    if isinstance(value, Identifier):
        return value
    raise ActionError(f"{value} is a constant, not an object")


def create_set_functions(kernel: Kernel) -> dict[str, Callable[..., Value]]:
    """Return the functions over the working memory of `kernel`, keyed by name."""

    def collect_path_values(root: Value, *path: Value) -> list[Value]:
        """Return the values at the end of the attribute sequence `path`, starting from `root`."""
        values: list[Value] = [require_identifier(root)]
        for attribute in path:
            owners = [owner for owner in values if isinstance(owner, Identifier)]
            values = [value for owner in owners for value in kernel.find_values(owner, attribute)]
        return values

    def create_aggregate_function(
        aggregate: Callable[[list[float]], float],
    ) -> Callable[..., Value]:
        """Return a function that applies `aggregate` to the numbers on a path ("NaN" if none)."""

        def aggregate_path_values(root: Value, attribute: Value, *path: Value) -> Value:
            values = collect_path_values(root, attribute, *path)
            numbers = [float(value) for value in values if isinstance(value, int | float)]
            return aggregate(numbers) if numbers else "NaN"

        return aggregate_path_values

    def get_numeric_values(owner: Value) -> list[int | float]:
        """Return the numeric values of all attributes of the identifier `owner`."""
        values = (element.value for element in kernel.find_wmes(require_identifier(owner)))
        return [value for value in values if isinstance(value, int | float)]

    return {
        **{name: create_aggregate_function(aggregate) for name, aggregate in AGGREGATES.items()},
        "set-count": lambda root, attribute, *path: len(
            collect_path_values(root, attribute, *path)
        ),
        "size": lambda owner: len(kernel.find_wmes(require_identifier(owner))),
        "sum": lambda owner: sum(get_numeric_values(owner)),
        "product": lambda owner: math.prod(get_numeric_values(owner)),
    }
