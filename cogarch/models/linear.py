"""Ridge regression, and a composite model that dispatches on its first argument."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import mul
from typing import Any, Protocol

lazy from sklearn.linear_model import Ridge

from cogarch.language.model import Constant
from cogarch.models.model import ModelError
from cogarch.models.training_data import Rows, build_feature_matrix, convert_targets
from cogarch.models.values import ArgumentError, convert_arguments

MAX_MAGNITUDE = 1e150  # The sum of squares of larger values can overflow.


@dataclass(frozen=True)
class Linear:
    """A linear model. Call it with one number per input to get the prediction."""

    inputs: tuple[str, ...]
    weights: tuple[float, ...]
    intercept: float = 0.0

    @classmethod
    def fit(
        cls, inputs: Sequence[str], rows: Rows, targets: Iterable[float], ridge: float = 0.1
    ) -> Linear:
        """Fit ridge regression to `rows` and `targets`, with the column names `inputs`.

        `ridge` is the L2 penalty on the weights. The intercept is not penalized.
        """
        target_vector = convert_targets(targets, "target")
        features = build_feature_matrix(inputs, rows, len(target_vector))
        if not len(inputs):
            return cls((), (), float(target_vector.mean()))
        for name, column in zip((*inputs, "target"), (*features.T, target_vector), strict=True):
            if abs(value := column[row_index := abs(column).argmax()]) > MAX_MAGNITUDE:
                raise ModelError(
                    f"In example {row_index + 1}, {name} is {value}, which exceeds"
                    f" {MAX_MAGNITUDE} in magnitude. Scale it."
                )
        regressor = Ridge(ridge).fit(features, target_vector)
        return cls(tuple(inputs), tuple(regressor.coef_.tolist()), float(regressor.intercept_))

    def __call__(self, *values: Any) -> float:
        numbers = convert_arguments(self.inputs, values)
        return sum(map(mul, self.weights, numbers, strict=False), self.intercept)


class Model(Protocol):
    """A callable that maps input values to a rule constant."""

    def __call__(self, *values: Any) -> Constant: ...


@dataclass(frozen=True)
class ByCase:
    """Calls the entry of `models` that the first argument selects, with the other arguments."""

    models: Mapping[Any, Model]

    def __call__(self, case: Any = None, *values: Any) -> Constant:
        try:
            model = self.models[case]
        except KeyError, TypeError:
            valid_cases = ", ".join(map(str, self.models))
            raise ArgumentError(f"case must be one of {valid_cases}, not {case}") from None
        return model(*values)
