"""Experiments in any world, the two bundled studies, and the `runner` package that all use."""

from cogarch.experiments.runner.errors import StudyError, TrialError
lazy from cogarch.experiments.custom.design import Source, Transfer
lazy from cogarch.experiments.custom.results import ExperimentResults
lazy from cogarch.experiments.custom.study import run_experiment
lazy from cogarch.experiments.custom.study_file import run_experiment_file

__all__ = [
    "ExperimentResults",
    "Source",
    "StudyError",
    "Transfer",
    "TrialError",
    "run_experiment",
    "run_experiment_file",
]
