"""Linear models, ByCase dispatch and Q networks."""

import pickle

import numpy as np
import pytest

from cogarch import ActionError
from cogarch.models import ByCase, DivergedError, Linear, ModelError, QLearner, Transition

SCALES = {"x": (10, 20), "y": (0, -4)}


def test_linear_model_recovers_plane_coefficients():
    rows = np.random.default_rng(0).uniform(-9, 9, (50, 2))
    model = Linear.fit(("x", "y"), rows, rows @ [2, -3] + 7, ridge=1e-9)
    assert model(10, 1) == pytest.approx(24)


def test_linear_model_without_inputs_predicts_the_mean():
    assert Linear.fit((), [(), ()], [1, 4])() == 2.5


def test_by_case_dispatches_and_reports_unknown_case():
    model = ByCase({"up": Linear(("x",), (1,), 1), "down": Linear(("x",), (1,), -1)})
    assert (model("up", 5), model("down", 5)) == (6, 4)
    with pytest.raises(ActionError, match="case must be one of up, down, not left"):
        model("left", 5)


def test_update_matches_numerical_gradient_with_momentum():
    learner = QLearner(SCALES, "ab", hidden=3, seed=4)
    weights = learner._weights.copy()

    def compute_q_value(flat_weights, x, y):
        hidden = flat_weights[:9].reshape(3, 3) @ [(x - 10) / 10, y / -4, 1]
        return flat_weights[9:12] @ (1 / (1 + np.exp(-hidden))) + flat_weights[12]

    next_value = max(compute_q_value(network_weights, 11, 1) for network_weights in weights)
    target, velocity = -0.5 + 0.9 * next_value, 0
    for _ in range(3):
        perturbations = np.eye(13) * 1e-6
        differences = [
            compute_q_value(weights[1] + vector, 13, -2)
            - compute_q_value(weights[1] - vector, 13, -2)
            for vector in perturbations
        ]
        velocity = (
            0.1 * velocity
            + 0.5 * (target - compute_q_value(weights[1], 13, -2)) * np.array(differences) / 2e-6
        )
        weights[1] += velocity
    learner.learn([Transition((13, -2), "b", -0.5, (11, 1))], updates=3)
    model = learner.model()
    assert [model(action, 17, 3) for action in "ab"] == pytest.approx(
        [compute_q_value(vector, 17, 3) for vector in weights]
    )


def test_learn_shuffled_converges_to_discounted_values():
    transitions = [
        Transition([0], "go", 0, [1]),
        Transition([0], "stop", 0.2, None),
        Transition([1], "go", 1, None),
        Transition([1], "stop", 0.2, None),
    ]
    learner = QLearner({"position": (0, 1)}, ["go", "stop"], rate=0.2)
    learner.learn_shuffled(transitions, epochs=1500)
    model = pickle.loads(pickle.dumps(learner.model()))
    values = [model(transition.action, *transition.before) for transition in transitions]
    assert values == pytest.approx([0.9, 0.2, 1, 0.2], abs=0.02)


def test_model_snapshot_is_unaffected_by_later_training():
    learner = QLearner(SCALES, "ab")
    model, untrained_model = learner.model(), QLearner(SCALES, "ab").model()
    learner.learn([Transition((13, -2), "a", 1, None)])
    assert model("a", 13, -2) == untrained_model("a", 13, -2) != learner.model()("a", 13, -2)


def test_model_raises_after_divergence():
    learner = QLearner(SCALES, "a", rate=50)
    learner.learn([Transition((13, -2), "a", 1, None)], updates=500)
    with pytest.raises(DivergedError):
        learner.model()


def test_unknown_action_error_names_the_action():
    learner = QLearner(SCALES, "ab")
    with pytest.raises(ModelError, match="'c' is not one of the actions"):
        learner.learn([Transition((1, 2), "c", 0, None)])
    with pytest.raises(ActionError, match="invalid values c 1 2"):
        learner.model()("c", 1, 2)
