"""Seeds and counts accept any integer-like value."""

import numpy as np
import pytest

from cogarch import Agent
from cogarch.domains.navigation.simulation import Simulation
from cogarch.domains.urban import generate_map
from cogarch.models.networks import QLearner
from cogarch.models.pruning import cart
from cogarch.world import Connection, World


class IntegerLike:
    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


def collect_results(convert):
    agent = Agent(seed=convert(3))
    results = [agent.runtime.random_generator.random(), agent.run(convert(2)).decisions]
    agent.seed(convert(4))
    agent.semantic.add_triples([(name, "kind", "dog") for name in "abc"])
    connection = Connection(Agent(), World(), seed=convert(5))
    return [
        *results,
        agent.runtime.random_generator.random(),
        repr(agent.semantic.query({"kind": "dog"}, limit=convert(1), prohibit=convert(3))),
        str(agent.why(depth=convert(2))),
        connection.run_episodes(convert(2), max_decisions=convert(2)),
        repr(connection.start(seed=convert(6))),
        Simulation(convert(7)).readings,
        generate_map(convert(120), convert(8)).areas,
    ]


@pytest.mark.parametrize("convert", [np.int64, np.int8, np.uint8, np.array, IntegerLike])
def test_integer_like_argument_acts_as_an_int(convert):
    assert collect_results(convert) == collect_results(int)


def test_models_accept_numpy_seeds():
    rows, labels = [[number] for number in range(20)], ["low"] * 10 + ["high"] * 10
    assert str(cart(["x"], rows, labels, np.int32(3))) == str(cart(["x"], rows, labels, 3))
    learners = [QLearner({"x": (0, 1)}, ["go"], seed=seed) for seed in (np.int32(3), 3)]
    assert np.array_equal(learners[0]._weights, learners[1]._weights)
