"""The single-target members of a transformation: fitting one, and reading its answer."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from skml_ext._core.foreign import classes_and_confidences, fit_any
from skml_ext._core.seeds import seeded_clone
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.threads import take_samples
from skml_ext._core.types import Array, Matrix
from skml_ext.neural._classifier import NeuralClassifier, TargetColumn
from skml_ext.neural._inputs import Inputs


@dataclass(frozen=True)
class Learner:
    """Makes fitted copies of the base classifier."""

    classifier: Any

    @property
    def is_network(self) -> bool:
        return type(self.classifier) is NeuralClassifier

    def prepared(self, X: Matrix, weights: Array | None) -> Matrix | Inputs:
        """X as `fit` takes it. Networks share one scaled copy."""
        return Inputs.standardised(X, weights) if self.is_network else X

    def fit(self, X: Matrix | Inputs, column: TargetColumn, seed: int) -> Any:
        """Learn from the rows whose class is known."""
        X, (classes, weights, _) = known_rows(X, column)
        if not len(classes) or (classes == classes[0]).all():
            return Constant(classes[0] if len(classes) else 0)
        if self.is_network and self.classifier.random_state is None:
            # Cloning would take a tenth of a small fit, and hold the GIL.
            member = copy(self.classifier)
            member.random_state = seed
        else:
            member = seeded_clone(self.classifier, seed, override=False)
        if isinstance(X, Inputs):
            return member._fit_on(X, classes.astype(np.intp), weights)
        return fit_any(member, X, classes.astype(np.intp), weights)


def column_of(targets: Targets, label: int) -> TargetColumn:
    known = None if targets.known is None else targets.known[:, label]
    return TargetColumn(targets.dense[:, label], targets.weights, known)


def known_rows(X: Any, column: TargetColumn) -> tuple[Any, TargetColumn]:
    classes, weights, known = column
    if known is None or known.all():
        return X, column
    rows = np.flatnonzero(known)
    X = X.take(rows) if isinstance(X, Inputs) else take_samples(X, rows)
    return X, TargetColumn(classes[rows], None if weights is None else weights[rows])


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
    if type(member) is NeuralClassifier:
        # Reading its tags would take longer than its answer for a row.
        confidences = member.predict_proba(X)
        return confidences.argmax(axis=1), confidences
    return classes_and_confidences(member, X)
