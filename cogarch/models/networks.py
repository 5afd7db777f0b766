"""Q-learning with one single-hidden-layer network per action."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy, dscal
from scipy.special import expit

from cogarch.common.integers import normalize_integer_arguments
from cogarch.language.model import Constant
from cogarch.models.model import ModelError
from cogarch.models.training_data import FloatArray, build_feature_matrix, convert_targets
from cogarch.models.values import are_python_numbers, convert_arguments, create_value_error

MAX_WEIGHT = 1e12


class DivergedError(ModelError):
    """Training diverged: a weight reached MAX_WEIGHT in magnitude, or is NaN."""


class Transition(NamedTuple):
    """One step of experience: the inputs `before` and `after` an `action`, and its `reward`."""

    before: Sequence[float]
    action: Constant
    reward: float
    after: Sequence[float] | None  # None for a terminal transition.


class QNetworks:
    """An immutable Q function.

    Call it with an action and one value per input to get the Q-value.
    """

    @normalize_integer_arguments
    def __init__(
        self,
        inputs: Sequence[str],
        actions: Sequence[Constant],
        hidden: FloatArray,
        output: FloatArray,
    ) -> None:
        """Store the weights `hidden` and `output`, indexed by action, with the bias last."""
        self.inputs = ("action", *inputs)
        self._action_indices = {action: action_index for action_index, action in enumerate(actions)}
        # Concatenate the networks, so that one forward pass evaluates every action.
        self._hidden_weights = hidden[..., :-1].reshape(-1, len(inputs))
        self._hidden_bias = hidden[..., -1].flatten()
        self._output_weights = (np.eye(len(actions))[..., None] * output[:, :-1]).reshape(
            len(actions), -1
        )
        self._output_bias: list[float] = output[:, -1].tolist()
        self._cached_pass: tuple[tuple[Any, ...] | None, list[float]] = (None, [])

    def __call__(self, action: Any = None, *values: Any) -> float:
        # Rules evaluate each action on the same inputs, so the last forward pass is cached.
        cached_values, outputs = self._cached_pass
        if not are_python_numbers(values) or values != cached_values:
            values = convert_arguments(self.inputs, values, (action,))
            weighted_sums = self._hidden_weights.dot(np.array(values, float)) + self._hidden_bias
            outputs = self._output_weights.dot(expit(weighted_sums)).tolist()
            self._cached_pass = (values, outputs)
        try:
            action_index = self._action_indices[action]
        except KeyError, TypeError:
            reason = f"action must be one of {', '.join(map(str, self._action_indices))}"
            raise create_value_error(self.inputs, (action, *values), reason) from None
        return outputs[action_index] + self._output_bias[action_index]


def convert_scales(inputs: Mapping[str, tuple[float, float]]) -> FloatArray:
    """Return the values that `inputs` scales to 0 and to 1, as the two rows of a matrix."""
    try:
        scales = build_feature_matrix(list(inputs), inputs, 2)
    except ModelError as error:
        raise ModelError(f"inputs must map each name to two finite numbers. {error}") from None
    for name, (start, end) in zip(inputs, scales.T, strict=True):
        if start == end:
            raise ModelError(f"The two scale values of {name} must differ, but both are {start}.")
    return scales


class QLearner:
    """Trains Q networks (sigmoid hidden units, linear output) by backpropagation with momentum.

    `inputs` maps each input name to the two raw values that are scaled to 0 and to 1.
    """

    @normalize_integer_arguments
    def __init__(
        self,
        inputs: Mapping[str, tuple[float, float]],
        actions: Sequence[Constant],
        *,
        hidden: int = 10,
        rate: float = 0.5,
        momentum: float = 0.1,
        discount: float = 0.9,
        first_weights: float = 0.3,
        seed: int = 0,
    ) -> None:
        self.inputs, self.actions = tuple(inputs), tuple(actions)
        self.rate, self.momentum, self.discount = rate, momentum, discount
        if not self.actions or len(set(self.actions)) < len(self.actions):
            raise ModelError(f"actions must be one or more distinct values, not {self.actions}.")
        self._input_offset, scale_end = convert_scales(inputs)
        self._input_range = scale_end - self._input_offset
        self._random_generator = Random(seed)
        # Each network's weights are one row, so an update is a single vector operation.
        self._hidden_shape = (hidden, len(inputs) + 1)
        weights_shape = (len(actions), hidden * (len(inputs) + 1) + hidden + 1)
        self._weights = (
            np.random.default_rng(abs(seed)).uniform(-1, 1, weights_shape) * first_weights
        )
        self._velocities = np.zeros(weights_shape)
        self._hidden_weights, self._output_weights = self._split_layers(self._weights)

    def _split_layers(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return views of the hidden-layer and output-layer parts of `weights`."""
        split_index = self._hidden_shape[0] * self._hidden_shape[1]
        hidden_weights, output_weights = weights[..., :split_index], weights[..., split_index:]
        return hidden_weights.reshape(*weights.shape[:-1], *self._hidden_shape), output_weights

    def learn(self, transitions: Iterable[Transition], *, updates: int = 1) -> None:
        """Train on `transitions` in order, with `updates` gradient steps per transition."""
        self._train_networks(self._prepare_samples(list(transitions)), updates)

    def learn_shuffled(self, transitions: Iterable[Transition], *, epochs: int = 1) -> None:
        """Train on `transitions` for `epochs` passes, shuffling them before each pass."""
        samples = self._prepare_samples(list(transitions))
        for _ in range(epochs):
            self._random_generator.shuffle(samples)
            self._train_networks(samples, 1)

    def _prepare_samples(self, transitions: Sequence[Transition]) -> list[Any]:
        """Validate `transitions`, and return (state, action index, reward, next state) tuples."""

        def scale_inputs(rows: list[Sequence[float]]) -> FloatArray:
            """Return `rows` scaled, with a constant column appended for the bias."""
            values = (
                build_feature_matrix(self.inputs, rows, len(transitions)) - self._input_offset
            ) / self._input_range
            return np.column_stack([values, np.ones(len(rows))])

        action_indices = {action: action_index for action_index, action in enumerate(self.actions)}

        def get_action_index(action: Any, example_number: int) -> int:
            try:
                return action_indices[action]
            except KeyError, TypeError:
                raise ModelError(
                    f"In example {example_number}, {action!r:.60} is not one of the actions"
                    f" {self.actions}."
                ) from None

        rewards = convert_targets([transition.reward for transition in transitions], "reward")
        states = scale_inputs([transition.before for transition in transitions])
        unused_row = [0] * len(self.inputs)
        next_states = scale_inputs(
            [unused_row if step.after is None else step.after for step in transitions]
        )
        return [
            (
                states[index],
                get_action_index(transition.action, index + 1),
                float(rewards[index]),
                None if transition.after is None else next_states[index],
            )
            for index, transition in enumerate(transitions)
        ]

    @np.errstate(all="ignore")  # model() reports divergence.
    def _train_networks(self, samples: list[Any], update_count: int) -> None:
        """Apply `update_count` gradient steps toward the TD target of each of `samples`."""
        # Call overhead dominates on these small arrays, so the loop uses few, in-place calls.
        gradient = np.ones(self._weights.shape[1])
        # The gradient of the linear output layer equals its input.
        hidden_gradient, output_gradient = self._split_layers(gradient)
        activations = output_gradient[:-1]
        delta_column = np.empty((len(activations), 1))
        deltas = delta_column[:, 0]
        next_outputs = np.ones_like(self._output_weights)
        next_activations = next_outputs[:, :-1]
        networks = [
            (weights, velocity, hidden_weights, output_weights, output_weights[:-1])
            for weights, velocity, hidden_weights, output_weights in zip(
                self._weights,
                self._velocities,
                self._hidden_weights,
                self._output_weights,
                strict=True,
            )
        ]
        for state, action_index, target, next_state in samples:
            if next_state is not None:
                expit(self._hidden_weights @ next_state, next_activations)
                target += self.discount * max(
                    np.vecdot(self._output_weights, next_outputs).tolist()
                )
            weights, velocity, hidden_weights, output_weights, unit_weights = networks[action_index]
            state_row = state[None]
            for _ in range(update_count):
                expit(hidden_weights.dot(state), activations)
                np.multiply(activations - activations * activations, unit_weights, deltas)
                delta_column.dot(state_row, hidden_gradient)
                dscal(self.momentum, velocity)
                daxpy(
                    gradient,
                    velocity,
                    len(velocity),
                    self.rate * (target - output_weights.dot(output_gradient)),
                )
                weights += velocity

    def model(self) -> QNetworks:
        """Return a snapshot of the networks that later training does not modify.

        Raises DivergedError.
        """
        if not (abs(self._weights) < MAX_WEIGHT).all():
            raise DivergedError("The networks diverged. Scale the inputs, or lower the rate.")
        weights = self._hidden_weights[..., :-1] / self._input_range
        bias = self._hidden_weights[..., -1] - weights @ self._input_offset
        return QNetworks(
            self.inputs, self.actions, np.dstack([weights, bias]), self._output_weights
        )
