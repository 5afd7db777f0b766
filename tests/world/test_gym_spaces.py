"""Every Gymnasium space and dtype works for observations and actions, without loss."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from cogarch import Agent
from cogarch.world import Connection, World, WorldError
from cogarch.world.gym import GymWorld

INTEGER_DTYPES = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOAT_DTYPES = [np.float16, np.float32, np.float64]
VECTOR = spaces.Box(-1, 1, (2,))
SPACES = [
    *(spaces.Box(0, 100, (2, 3), dtype) for dtype in INTEGER_DTYPES + FLOAT_DTYPES),
    *(spaces.Discrete(100, start=27, dtype=dtype) for dtype in INTEGER_DTYPES),
    spaces.Box(0, 1, (3,), np.bool_),
    spaces.Box(-np.inf, np.inf, (), np.float32),
    spaces.Box(2**62, 2**62 + 9, (2,), np.int64),
    spaces.Discrete(10**6, start=-5),
    spaces.MultiDiscrete([[2, 3], [4, 5]], dtype=np.uint8),
    spaces.MultiBinary((2, 2)),
    spaces.Text(5, min_length=0, charset="1a |"),
    spaces.Dict(a_b=VECTOR, id=spaces.Tuple([spaces.Discrete(2), spaces.Text(3)])),
    spaces.Sequence(VECTOR),
    spaces.Sequence(VECTOR, stack=True),
    spaces.Sequence(spaces.Dict(a=VECTOR, b=spaces.Discrete(3)), stack=True),
    spaces.OneOf([spaces.Discrete(2), VECTOR]),
    spaces.Graph(VECTOR, spaces.Discrete(3)),
    spaces.Graph(spaces.Discrete(3), None),
]


class OneStepEnvironment(gymnasium.Env):
    """Shows `observation` and `info`, records the action, and terminates."""

    def __init__(self, space, observation=0, info=None):
        self.observation_space = self.action_space = space
        self.observation, self.info, self.actions = observation, info or {}, []

    def reset(self, *, seed=None, options=None):
        return self.observation, self.info

    def step(self, action):
        self.actions.append(action)
        return self.observation, np.array([1.5]), True, False, self.info


def send_action(environment, rule_action):
    """Return the action that `environment` receives when a rule executes `rule_action`."""
    agent = Agent()
    agent.add_rules(
        "sp {act (state <s> ^superstate nil ^io <io>)"
        " (<io> ^output-link <out> ^input-link.observation <observation>)"
        f" --> (<out> ^act <act>) {rule_action}}}"
    )
    assert Connection(agent, GymWorld(environment)).run_episode(max_decisions=5).reward == 1.5
    [action] = environment.actions
    return action


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_an_observation_sent_back_as_the_action_is_unchanged(space):
    space.seed(0)
    for _ in range(5):
        sample = space.sample()
        action = send_action(OneStepEnvironment(space, sample), "(<act> ^action <observation>)")
        if isinstance(space, spaces.Discrete):
            assert action == sample
        else:
            assert space.contains(action)
            expected = spaces.flatten(space, sample)
            assert data_equivalence(spaces.flatten(space, action), expected, exact=True)


@pytest.mark.parametrize("stack", [False, True])
def test_an_empty_sequence_is_an_object_without_attributes(stack):
    environment = OneStepEnvironment(spaces.Sequence(VECTOR, stack=stack))
    assert len(send_action(environment, "(<act> ^action <empty>)")) == 0


def test_a_list_observation_keeps_its_order_and_duplicates():
    environment = OneStepEnvironment(spaces.MultiDiscrete([3, 3, 3]), [2, 0, 2])
    assert send_action(environment, "(<act> ^action <observation>)").tolist() == [2, 0, 2]


@pytest.mark.parametrize(
    ("space", "elements"),
    [
        (spaces.Box(0, 100, (1,), np.int8), "(<a> ^0 300)"),
        (spaces.Box(0, 255, (1,), np.uint8), "(<a> ^0 -1)"),
        (spaces.Box(0, 9, (1,), np.int64), "(<a> ^0 1.5)"),
        (spaces.Box(0, 1, (1,), np.bool_), "(<a> ^0 2)"),
        (spaces.Box(-np.inf, np.inf, (1,), np.float16), "(<a> ^0 1.0e10)"),
        (spaces.Box(0, 9, (1,)), "(<a> ^0 |1|)"),
        (spaces.Box(0, 9, (1,)), "(<a> ^0 1 2)"),
        (spaces.Box(0, 9, (2,)), "(<a> ^0 1 ^2 1)"),
        (spaces.Box(0, 9, (1, 2)), "(<a> ^0 <x> ^1 <y>) (<x> ^0 1) (<y> ^0 1)"),
        (spaces.MultiDiscrete([100], dtype=np.int8), "(<a> ^0 300)"),
        (spaces.MultiBinary(1), "(<a> ^0 257)"),
        (spaces.Tuple([spaces.Discrete(2)]), "(<a> ^0 1 ^1 1)"),
        (spaces.OneOf([spaces.Discrete(2)]), "(<a> ^0 -1 ^1 1)"),
    ],
    ids=str,
)
def test_an_action_that_a_conversion_would_change_is_rejected(space, elements):
    with pytest.raises(WorldError, match="act.action must be in"):
        send_action(OneStepEnvironment(space), f"(<act> ^action <a>) {elements}")


def list_offered_actions(observation, info):
    agent = Agent()
    environment = OneStepEnvironment(spaces.Discrete(3, start=1), observation, info)
    Connection(agent, GymWorld(environment)).start()
    return sorted(agent.input_link.all("action"))


def test_an_action_mask_selects_the_offered_actions():
    assert list_offered_actions(1, {"action_mask": None}) == [1, 2, 3]
    assert list_offered_actions(1, {"action_mask": np.array([1, 0, 1], np.int8)}) == [1, 3]
    assert list_offered_actions({"action_mask": [False, True, False]}, {}) == [2]
    with pytest.raises(WorldError, match="must have 3 items, one for each action, not 2"):
        list_offered_actions(1, {"action_mask": [1, 0]})


@pytest.mark.parametrize("name", ["reset", "perceive", "tick", "draw", "close"])
def test_an_async_world_method_is_rejected(name):
    async def method(self, seed=None):
        pass

    with pytest.raises(WorldError, match=f"Slow.{name} is async"):
        Connection(Agent(), type("Slow", (World,), {name: method})())
