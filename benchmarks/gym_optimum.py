"""Computes the optimal expected return of a Gymnasium environment from its transition table.

Run `python benchmarks/gym_optimum.py FrozenLake-v1 Taxi-v4`.
"""

import sys

import gymnasium


def compute_optimal_return(environment_id: str) -> float:
    """Return the optimal expected return of `environment_id`, by finite-horizon value iteration."""
    environment = gymnasium.make(environment_id)
    transitions = environment.unwrapped.P
    start_probabilities: list[float] = environment.unwrapped.initial_state_distrib.tolist()
    values = dict.fromkeys(transitions, 0.0)
    for _ in range(environment.spec.max_episode_steps):
        values = {
            state: max(
                sum(
                    probability * (reward + (0 if is_terminal else values[next_state]))
                    for probability, next_state, reward, is_terminal in outcomes
                )
                for outcomes in actions.values()
            )
            for state, actions in transitions.items()
        }
    return sum(probability * values[state] for state, probability in enumerate(start_probabilities))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(f"{name}: {compute_optimal_return(name):.2f}")
