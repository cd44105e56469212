"""The single-target members of a transformation: fitting one, and reading its answer."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from skml_ext._core.foreign import classes_and_confidences, fit_any
from skml_ext._core.seeds import seeded_clone
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix
from skml_ext.neural import NeuralClassifier


@dataclass(frozen=True)
class Learner:
    """Makes fitted copies of the base classifier."""

    classifier: Any

    def fit(self, X: Matrix, target: Array, seed: int) -> Any:
        if (target == target[0]).all():
            return Constant(target[0])
        if type(self.classifier) is NeuralClassifier and self.classifier.random_state is None:
            # Cloning would take a tenth of a small fit, and hold the GIL.
            member = copy(self.classifier)
            member.random_state = seed
        else:
            member = seeded_clone(self.classifier, seed, override=False)
        return fit_any(member, X, target.astype(np.intp))


@stored("constant")
class Constant:
    """Stands in for a member whose target has one class, which many classifiers refuse."""

    def __init__(self, value: int) -> None:
        self.classes_ = np.array([value])


def answer_of(member: Any, X: Matrix) -> tuple[Array, Array]:
    """A member's classes for X, and its confidence in each class from 0 up."""
    if isinstance(member, Constant):
        value = int(member.classes_[0])
        return np.full(X.shape[0], value), np.tile(np.arange(2) == value, (X.shape[0], 1)) * 1.0
    return classes_and_confidences(member, X)
