"""Metrics of predicted label sets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.metrics._inputs import both, check_predictions, mean_of_defined, mean_over_rows


def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Share of (row, label) pairs that are predicted wrong.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; lower is better.
    """
    truth, predicted = check_predictions(y_true, y_pred, sample_weight)
    cells = truth.known_counts.sum()
    wrong = _total(_mistakes(truth, predicted), None, truth.weights)
    return float(wrong / cells) if cells else np.nan


def subset_accuracy(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Share of rows whose whole label set is predicted right.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    truth, predicted = check_predictions(y_true, y_pred, sample_weight)
    return mean_over_rows(_total(_mistakes(truth, predicted), 1, None) == 0, truth)


def example_accuracy(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Mean over rows of |true ∩ predicted| / |true ∪ predicted|, the Jaccard index.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _by_row(Counts.jaccard, y_true, y_pred, sample_weight)


def example_precision(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Mean over rows of the share of predicted labels that are true.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _by_row(Counts.precision, y_true, y_pred, sample_weight)


def example_recall(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Mean over rows of the share of true labels that are predicted.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _by_row(Counts.recall, y_true, y_pred, sample_weight)


def example_f1(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Mean over rows of the harmonic mean of precision and recall.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _by_row(Counts.f1, y_true, y_pred, sample_weight)


def precision_micro(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Precision over all (row, label) pairs.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _micro(Counts.precision, y_true, y_pred, sample_weight)


def recall_micro(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Recall over all (row, label) pairs.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _micro(Counts.recall, y_true, y_pred, sample_weight)


def f1_micro(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """F1 over all (row, label) pairs.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _micro(Counts.f1, y_true, y_pred, sample_weight)


def precision_macro(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Mean precision of the labels that have a positive row.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _macro(Counts.precision, y_true, y_pred, sample_weight)


def recall_macro(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Mean recall of the labels that have a positive row.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _macro(Counts.recall, y_true, y_pred, sample_weight)


def f1_macro(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Mean F1 of the labels that have a positive row.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the predicted ones.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _macro(Counts.f1, y_true, y_pred, sample_weight)


@dataclass(frozen=True)
class Counts:
    """True, predicted and correctly predicted labels: per row, per label or in all."""

    true: Array
    predicted: Array
    correct: Array

    @classmethod
    def of(cls, truth: Targets, predicted: Any, axis: int | None) -> "Counts":
        """Count along `axis`. Sums over rows are weighted."""
        cells = truth.positives, predicted, both(truth.positives, predicted)
        return cls(*(_total(part, axis, truth.weights) for part in cells))

    def precision(self) -> Array:
        return _ratio(self.correct, self.predicted)

    def recall(self) -> Array:
        return _ratio(self.correct, self.true)

    def f1(self) -> Array:
        return _ratio(2 * self.correct, self.true + self.predicted)

    def jaccard(self) -> Array:
        return _ratio(self.correct, self.true + self.predicted - self.correct)

    def of_each_label(self, ratio: "_Ratio") -> Array:
        return np.where(self.true == 0, np.nan, ratio(self))


_Ratio = Callable[[Counts], Array]


def _ratio(part: Array, whole: Array) -> Array:
    return part / (whole + (whole == 0))


def _mistakes(truth: Targets, predicted: Any) -> Any:
    if sp.issparse(truth.positives) or sp.issparse(predicted):
        return truth.sparse != sp.csr_matrix(predicted)
    return truth.positives ^ predicted


def _total(cells: Any, axis: int | None, weights: Array | None) -> Any:
    is_sparse = sp.issparse(cells)
    if axis == 1:
        return cells.getnnz(axis=1) if is_sparse else np.einsum("ij->i", cells, dtype=np.int32)
    if weights is not None:
        sums = cells.T @ weights if is_sparse else np.einsum("i,ij->j", weights, cells)
        return sums.sum() if axis is None else sums
    if is_sparse:
        return cells.getnnz(axis=axis)
    return np.count_nonzero(cells) if axis is None else np.einsum("ij->j", cells, dtype=np.int64)


def _by_row(ratio: _Ratio, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    truth, predicted = check_predictions(y_true, y_pred, sample_weight)
    counts = Counts.of(truth, predicted, axis=1)
    return mean_over_rows(np.where(counts.true + counts.predicted == 0, 1, ratio(counts)), truth)


def _micro(ratio: _Ratio, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    return float(ratio(Counts.of(*check_predictions(y_true, y_pred, sample_weight), axis=None)))


def _macro(ratio: _Ratio, y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    counts = Counts.of(*check_predictions(y_true, y_pred, sample_weight), axis=0)
    return mean_of_defined(counts.of_each_label(ratio))
