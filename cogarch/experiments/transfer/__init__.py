"""Gorski and Laird's transfer study, for bundled or user-defined agents and maps."""

from cogarch.experiments.runner.errors import StudyError
from cogarch.experiments.transfer.learners import Learner, load_learner
from cogarch.experiments.transfer.results import Study
from cogarch.experiments.transfer.study import run_study

__all__ = ["Learner", "Study", "StudyError", "load_learner", "run_study"]
