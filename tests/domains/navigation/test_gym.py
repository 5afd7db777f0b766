"""Tests of the navigation task's Gymnasium environment."""

import warnings

import pytest
lazy from gymnasium.utils.env_checker import check_env

from cogarch.domains.navigation.policies import choose_scripted_turn
from cogarch.domains.navigation.simulation import TURNS, NavigationError

gymnasium = pytest.importorskip("gymnasium")
ENVIRONMENT_ID = "cogarch.domains.navigation.gym:cogarch/Navigation-v0"


@pytest.mark.parametrize("conditions", [{}, {"motion": "seeking", "noise": 1.0, "mines": 3}])
def test_environment_passes_check_env_without_warnings(conditions):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(ENVIRONMENT_ID, **conditions).unwrapped)


def test_only_target_is_rewarded():
    environment = gymnasium.make(ENVIRONMENT_ID)
    for policy, expected_reward, expected_outcome in [
        (choose_scripted_turn, 1, "target"),
        (lambda _: 32, 0, "fuel"),
    ]:
        (readings, _), rewards, terminated = environment.reset(seed=1), [], False
        while not terminated:
            readings, reward, terminated, _, info = environment.step(
                [TURNS.index(policy(readings)), 2]
            )
            assert readings in environment.observation_space
            rewards.append(reward)
        assert (sum(rewards), rewards[-1], info) == (
            expected_reward,
            expected_reward,
            {"outcome": expected_outcome},
        )


@pytest.mark.parametrize("action", [1, [-1, 2], [1, 5]])
def test_action_outside_action_space_is_rejected(action):
    environment = gymnasium.make(ENVIRONMENT_ID).unwrapped
    environment.reset(seed=0)
    with pytest.raises(NavigationError, match="action must be"):
        environment.step(action)
