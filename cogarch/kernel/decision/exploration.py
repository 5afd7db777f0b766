"""Exploration policies, which select one of several indifferent candidates."""

import math
from random import Random

from cogarch.common.fields import FieldGetters
from cogarch.kernel.base.containers import Stack
from cogarch.kernel.decision.preference_semantics import Candidate


class DecaySchedule:
    """An exploration parameter with exponential or linear decay per decision."""

    def __init__(self, value: float) -> None:
        self.value = value
        self.policy = "exponential"
        self.exponential_rate = 1.0
        self.linear_rate = 0.0

    def decay_value(self) -> None:
        if self.policy == "exponential":
            self.value *= self.exponential_rate
        else:
            self.value = max(0.0, self.value - self.linear_rate)


class Exploration:
    """Implements the softmax, epsilon-greedy, Boltzmann, first and last policies."""

    def __init__(self, random_generator: Random) -> None:
        self.random = random_generator.random
        self.policy = "softmax"
        self.epsilon = DecaySchedule(0.1)
        self.temperature = DecaySchedule(25.0)
        self.auto_reduce = False
        self.weights = Stack[float]()

    def decay_parameters(self) -> None:
        self.epsilon.decay_value()
        self.temperature.decay_value()

    def select_candidate(self, candidates: Stack[Candidate]) -> Candidate:
        """Select one of `candidates` by the current policy; uniformly if all weights are zero."""
        if self.policy == "first":
            return candidates.items[0]
        if self.policy == "last":
            return candidates.items[candidates.size - 1]
        total_weight = self.compute_weights(candidates)
        sample: float = self.random()
        if total_weight <= 0:
            return candidates.items[int(sample * candidates.size)]
        sample *= total_weight
        selected_index: int = 0
        for index in range(candidates.size):
            if self.weights.items[index] > 0:
                selected_index = index
                sample -= self.weights.items[index]
                if sample < 0:
                    break
        return candidates.items[selected_index]

    def compute_weights(self, candidates: Stack[Candidate]) -> float:
        """Fill `weights` with unnormalized probabilities of `candidates`. Return their sum."""
        best_value = find_best_candidate(candidates).value
        tie_count: int = 0
        for index in range(candidates.size):
            tie_count += candidates.items[index].value == best_value
        is_softmax: bool = self.policy == "softmax"
        is_boltzmann: bool = not is_softmax and self.policy == "boltzmann"
        epsilon = 0.0 if is_boltzmann else self.epsilon.value
        self.weights.size = 0
        total_weight = 0.0
        for index in range(candidates.size):
            value = candidates.items[index].value
            weight: float = epsilon / candidates.size
            if is_softmax:
                weight = max(0.0, value)
            elif is_boltzmann and self.temperature.value > 0:
                weight = math.exp((value - best_value) / self.temperature.value)
            elif value == best_value:
                weight += (1 - epsilon) / tie_count
            self.weights.push(weight)
            total_weight += weight
        return total_weight


def find_best_candidate(candidates: Stack[Candidate]) -> Candidate:
    """Return the first of `candidates` that has the maximum value."""
    best = candidates.items[0]
    for index in range(1, candidates.size):
        if candidates.items[index].value > best.value:
            best = candidates.items[index]
    return best


EXPLORATION_PARAMETERS: FieldGetters[Exploration] = {
    "decide policy": lambda exploration: exploration.policy,
    "decide auto-reduce": lambda exploration: exploration.auto_reduce,
    "decide epsilon": lambda exploration: exploration.epsilon.value,
    "decide epsilon reduction": lambda exploration: exploration.epsilon.policy,
    "decide epsilon exponential": lambda exploration: exploration.epsilon.exponential_rate,
    "decide epsilon linear": lambda exploration: exploration.epsilon.linear_rate,
    "decide temperature": lambda exploration: exploration.temperature.value,
    "decide temperature reduction": lambda exploration: exploration.temperature.policy,
    "decide temperature exponential": lambda exploration: exploration.temperature.exponential_rate,
    "decide temperature linear": lambda exploration: exploration.temperature.linear_rate,
}
