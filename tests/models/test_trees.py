"""Decision trees: fitting, pruning and export as rules."""

from itertools import product

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from cogarch import Agent, CogarchWarning
from cogarch.models import ModelError, Tree, pruning, tree_rules

INPUTS = ("a", "b", "c")


def generate_examples(seed, example_count=400, noise_probability=0.15):
    """Return `example_count` random rows, and labels randomized with `noise_probability`."""
    generator = np.random.default_rng(seed)
    rows = generator.integers(-50, 50, (example_count, 3)).astype(float)
    labels = np.where((rows[:, 0] > 10) & (rows[:, 1] < 20), "yes", "no")
    noise_mask = generator.random(example_count) < noise_probability
    random_labels = generator.choice(["yes", "no", "maybe"], example_count)
    return rows, np.where(noise_mask, random_labels, labels).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_tree_predictions_match_scikit_learn(seed):
    rows, labels = generate_examples(seed)
    reference = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=seed)
    reference.fit(rows, labels)
    tree = Tree.fit(INPUTS, rows, labels, seed=seed)
    test_rows = generate_examples(seed + 10)[0] / 2  # Halving makes some values equal a threshold.
    assert [tree(*row) for row in test_rows.tolist()] == reference.predict(test_rows).tolist()
    assert tree.size == reference.get_n_leaves()


def test_exported_rules_produce_exactly_the_tree_prediction():
    rows, labels = generate_examples(0)
    tree = Tree.fit(("a", "inner.b", "odd name"), rows, labels)
    agent = Agent()
    agent.add_rules(tree_rules(tree, "answer"))
    for a, b, c in (generate_examples(1, 100)[0] / 2).tolist():
        agent.reset()
        for name, value in {"a": a, "inner": {"b": b}, "odd name": c}.items():
            agent.input_link.add(name, value)
        agent.run(phases=2)
        assert agent.state.all("answer") == [tree(a, b, c)]


def test_exported_rules_predict_for_each_proposed_operator():
    rows = list(product(range(6), (-1, 1))) * 2
    tree = Tree.fit(
        ("position", "step"), rows, [max(position + step, 3) for position, step in rows]
    )
    agent = Agent()
    agent.add_rules(tree_rules(tree, "next", from_operator=["step"]))
    agent.add_rules(
        """sp {propose (state <s> ^superstate nil)
           --> (<s> ^operator <a> + <b> + ^option <a> <b>) (<a> ^step -1) (<b> ^step 1)}"""
    )
    for position, expected in [(0, {-1: 3, 1: 3}), (5, {-1: 4, 1: 6})]:
        agent.reset()
        agent.input_link.add("position", position)
        agent.run(phases=2)
        assert {
            operator["step"]: operator["next"] for operator in agent.state.all("option")
        } == expected


def test_single_leaf_tree_exports_an_unconditional_rule():
    agent = Agent()
    agent.add_rules(tree_rules(Tree.fit(["a"], [[1], [2]], ["a |b} c"] * 2), "answer"))
    agent.run(phases=2)
    assert agent.state["answer"] == "a |b} c"


@pytest.mark.parametrize(
    "fit",
    [
        lambda *data: pruning.cart(*data),
        lambda *data: pruning.by_description_length(Tree.fit(*data)),
    ],
)
def test_pruning_recovers_target_concept_from_noisy_labels(fit):
    tree = fit(INPUTS, *generate_examples(0))
    rows, labels = generate_examples(1, noise_probability=0)
    assert tree.size == 3
    assert np.mean([tree(*row) == label for row, label in zip(rows, labels, strict=True)]) > 0.97


def test_pessimistic_pruning_removes_only_low_gain_splits():
    rows = [[0]] * 9 + [[1]] * 5
    high_gain_tree = Tree.fit(["a"], rows, [*"xxxxxxxxy", *"yyyyy"])
    low_gain_tree = Tree.fit(["a"], rows, [*"xxxxxxyyy", *"xxxyy"])
    assert [
        pruning.by_pessimistic_error(tree).size for tree in (low_gain_tree, high_gain_tree)
    ] == [1, 2]
    assert low_gain_tree.size == 2


@pytest.mark.parametrize(
    ("rows", "labels"),
    [([], []), ([[1, 2]], [1]), ([[np.nan]], [1]), ([["x"]], [1]), ([[1], [2]], [1])],
)
def test_invalid_examples_are_rejected(rows, labels):
    with pytest.raises(ModelError):
        Tree.fit(["a"], rows, labels)


@pytest.mark.parametrize(
    ("arguments", "expected_cause"), [("1", "got 1"), ("x y z", "got invalid values x y z")]
)
def test_argument_error_names_the_rule_and_the_inputs(arguments, expected_cause):
    agent = Agent(functions={"guess": Tree.fit(INPUTS, *generate_examples(0))})
    agent.add_rules(f"sp {{ask (state <s> ^superstate nil) --> (<s> ^answer (guess {arguments}))}}")
    with pytest.warns(CogarchWarning, match=rf"ask.*3 values \(a b c\), but {expected_cause}"):
        agent.run(1)


def test_incremental_pruning_equals_direct_pruning_without_unreachable_nodes():
    def prune_tree(tree, leaf_penalty):
        return tree.prune_by_cost(
            lambda class_counts: pruning.count_errors(class_counts) + leaf_penalty
        )

    unpruned_tree = Tree.fit(INPUTS, *generate_examples(0))
    pruned_tree = prune_tree(unpruned_tree, 0.75)
    assert prune_tree(prune_tree(unpruned_tree, 0.25), 0.75) == pruned_tree
    assert 5 < len(pruned_tree.nodes) == 2 * pruned_tree.size - 1 < len(unpruned_tree.nodes)


def test_single_fold_recovers_target_concept_on_large_dataset():
    rows, labels = generate_examples(0, example_count=pruning.SINGLE_FOLD_THRESHOLD)
    assert pruning.cart(INPUTS, rows, labels).size == 3
