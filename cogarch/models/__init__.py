"""Domain-independent learned models that rules call as right-hand-side functions."""

from cogarch.models.export import tree_rules
from cogarch.models.linear import ByCase, Linear
from cogarch.models.model import ModelError, install
from cogarch.models.networks import DivergedError, QLearner, QNetworks, Transition
from cogarch.models.trees import Tree

__all__ = [
    "ByCase",
    "DivergedError",
    "Linear",
    "ModelError",
    "QLearner",
    "QNetworks",
    "Transition",
    "Tree",
    "install",
    "tree_rules",
]
