"""The paper's Table 1: four classifiers that predict a pilot's next turn from sensor readings."""

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cogarch.agent import FilePath
from cogarch.domains.navigation.simulation import SENSORS
from cogarch.experiments.navigation.csv_table import CsvTable, TraceError, normalize_column_name
from cogarch.experiments.navigation.traces import get_pilot_name, read_trace
from cogarch.experiments.runner.trials import run_trials
from cogarch.models import Tree, pruning, tree_rules
from cogarch.models.folds import shuffle_examples, split_folds
from cogarch.models.training_data import FloatArray, IndexArray, encode_labels

MIN_ROWS = 20
MAX_CLASSES = 65  # One class for each integer turn from -32 to 32.
HIDDEN_UNITS = 9
METHODS = ("cart", "entropy", "mdl", "network", "commonest")
# More rows increase the training time without improving so small a network.
MAX_NETWORK_ROWS = 20_000
# Below this row count, starting worker processes costs more than it saves.
MIN_PARALLEL_ROWS = 20_000
# The columns that order a trace in time, most significant first, with the sign of their change.
TIME_COLUMNS = frozendict(episode=1, step=1, time=1, fuel=-1)


class MethodResult(NamedTuple):
    """One method's cross-validated scores. `size` and `tree` come from a fit to all rows."""

    method: str
    accuracy_percent: float
    squared_error: float
    size: str
    tree: Tree | None


class TraceFit(NamedTuple):
    """The results of all methods on one trace."""

    pilot: str
    row_count: int
    target: str
    methods: dict[str, MethodResult]

    def generate_rules(self, method: str) -> str:
        """Return the tree of `method` as the text of a rule file.

        If the tree predicts the turn from sensors only, the file is a complete navigation agent.
        """
        result = self.methods[method]
        if result.tree is None:
            raise ValueError(f"{method} is not a tree, so it cannot be written as rules.")
        can_steer = self.target == "turn" and set(result.tree.inputs) <= set(SENSORS)
        return (
            f"# A tree ({method}) fitted to {self.row_count} decisions."
            f" Its held-out accuracy is {result.accuracy_percent:.1f}%.\n\n"
            + ("source navigation/fitted\n\n" if can_steer else "")
            + tree_rules(result.tree, f"fitted-{self.target}")
        )


def fit_network(rows: FloatArray, labels: list[float], seed: int) -> Any:
    """Fit a one-hidden-layer classifier to at most `MAX_NETWORK_ROWS` random `rows`."""
    if len(rows) > MAX_NETWORK_ROWS:
        generator = np.random.default_rng(seed % 2**32)
        indices = generator.choice(len(rows), MAX_NETWORK_ROWS, replace=False)
        rows, labels = rows[indices], [labels[index] for index in indices]
    classifier = MLPClassifier(
        (HIDDEN_UNITS,), "logistic", solver="lbfgs", alpha=0.1, random_state=seed % 2**32
    )
    with warnings.catch_warnings():
        # The iteration limit is intentional.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make_pipeline(StandardScaler(), classifier).fit(rows, list(map(str, labels)))


def fit_trees(
    inputs: Sequence[str], rows: FloatArray, labels: list[float], seed: int
) -> dict[str, Tree]:
    """Fit the three pruned trees and the majority-class baseline to `rows` and `labels`."""
    unpruned_tree = Tree.fit(inputs, rows, labels, seed=seed)
    return {
        "cart": pruning.cart(inputs, rows, labels, seed),
        "entropy": pruning.by_pessimistic_error(unpruned_tree),
        "mdl": pruning.by_description_length(unpruned_tree),
        "commonest": Tree.fit(inputs, np.zeros_like(rows), labels),
    }


def fit_trace(
    path: FilePath,
    *,
    inputs: Sequence[str] = SENSORS,
    target: str = "turn",
    seed: int = 0,
) -> TraceFit:
    """Cross-validate each method on the trace at `path`, predicting column `target` from `inputs`.

    Each fold has steps of each class that are consecutive in time, because consecutive steps are
    nearly identical examples. The order of the rows in the file has no effect.
    """
    column_counts = Counter(map(normalize_column_name, [*inputs, target]))
    if not inputs or len(column_counts) <= len(inputs):
        raise TraceError(
            "inputs must name at least one column, and inputs and target must all differ."
            f" Received inputs {list(inputs)} and target {target!r}."
        )
    # Generated rules must use the world's sensor names, regardless of the spelling in `inputs`.
    canonical_names = {normalize_column_name(name): name for name in (*SENSORS, "turn")}
    *inputs, target = (
        canonical_names.get(normalize_column_name(name), name) for name in (*inputs, target)
    )
    table = read_trace(path, [*inputs, target])
    rows = np.array([table.parse_numeric_column(name) for name in inputs], float).T
    labels = table.parse_numeric_column(target)
    if len(labels) < MIN_ROWS:
        raise TraceError(f"{path} has {len(labels)} rows, and a fit needs at least {MIN_ROWS}.")
    if not 2 <= (class_count := len(set(labels))) <= MAX_CLASSES:
        raise TraceError(
            f"In {path}, {target} has {class_count} distinct value{'s' * (class_count > 1)}."
            f" A fit needs from 2 to {MAX_CLASSES}."
        )
    _, class_indices = encode_labels(labels)
    time_columns = read_time_columns(table)
    order = shuffle_examples(np.column_stack([rows, *time_columns]), class_indices, seed)
    for column in reversed(time_columns):
        order = order[np.argsort(column[order], kind="stable")]
    rows, labels = rows[order], [labels[index] for index in order]
    folds = split_folds(class_indices[order])
    held_out_labels = [labels[index] for fold in folds for index in fold]
    predict = partial(predict_fold, inputs, rows, labels, seed)
    predictions = run_trials(predict, folds, jobs=None if len(rows) >= MIN_PARALLEL_ROWS else 1)
    full_trees = fit_trees(inputs, rows, labels, seed)
    results = {}
    for method in METHODS:
        predicted = [label for fold in predictions for label in fold[method]]
        results[method] = score_predictions(method, predicted, held_out_labels, full_trees)
    return TraceFit(get_pilot_name(table), len(labels), target, results)


def read_time_columns(table: CsvTable) -> list[FloatArray]:
    """Return the numeric `TIME_COLUMNS` of `table`, signed so that they increase with time."""
    columns = []
    for name, sign in TIME_COLUMNS.items():
        with suppress(TraceError):  # A column that is not fitted may contain any text.
            if name in table:
                columns.append(sign * np.array(table.parse_numeric_column(name), float))
    return columns


def predict_fold(
    inputs: Sequence[str],
    rows: FloatArray,
    labels: list[float],
    seed: int,
    test_indices: IndexArray,
) -> dict[str, list[Any]]:
    """Return each method's predictions for the rows at `test_indices`, fitted to the other rows."""
    training_rows = np.delete(rows, test_indices, axis=0)
    training_labels = np.delete(np.array(labels, object), test_indices).tolist()
    test_rows = rows[test_indices].tolist()
    if len(set(training_labels)) == 1:
        return dict.fromkeys(METHODS, training_labels[:1] * len(test_indices))
    trees = fit_trees(inputs, training_rows, training_labels, seed)
    predictions = {method: [tree(*row) for row in test_rows] for method, tree in trees.items()}
    network = fit_network(training_rows, training_labels, seed)
    return predictions | {"network": list(map(float, network.predict(test_rows)))}


def score_predictions(
    method: str, predicted: list[float], labels: list[float], full_trees: dict[str, Tree]
) -> MethodResult:
    """Return the accuracy and mean squared error of `predicted`, and the model size of `method`."""
    # Normalize by the largest turn: predicting left has squared error 1 if the label is straight,
    # and 4 if it is right.
    errors = (np.array(predicted) - labels) / max(map(abs, labels))
    size = f"{HIDDEN_UNITS} hidden units"
    if tree := full_trees.get(method):
        size = "1 leaf" if tree.size == 1 else f"{tree.size} leaves"
    return MethodResult(
        method, 100 * float(np.mean(errors == 0)), float(np.mean(errors**2)), size, tree
    )
