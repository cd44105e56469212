"""Multi-label metrics, each a function of `(y_true, y_pred)` or `(y_true, y_score)`.

Every argument has shape (rows, labels) and may be dense or sparse. The edge cases, stated once:

- **Ties.** No metric depends on column order. Ranking loss, average precision and coverage put
  a label below all that tie with it, as scikit-learn does. AUC counts a tie as half. One-error is
  the expectation over random tie-breaking.
- **A row with no label** has ranking loss 0, average precision 1 and coverage 0, as in
  scikit-learn, and one-error 1. It scores 1 on the example-based metrics if no label is predicted
  for it, and otherwise 0. Any other ratio with nothing to divide by is 0.
- **A label with no positive row** is left out of the macro averages, and out of macro AUC also if
  it has no negative row. That depends on `y_true` alone, so every method is judged on the same
  labels. With no label left, the result is NaN.
- **Coverage** is scikit-learn's, which is the literature's plus one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import make_scorer

from skml_ext._core.types import Array
from skml_ext._core.validation import check_labels

__all__ = [
    "METRICS",
    "Metric",
    "auc_macro",
    "auc_micro",
    "average_precision",
    "coverage",
    "example_accuracy",
    "example_f1",
    "example_precision",
    "example_recall",
    "f1_macro",
    "f1_micro",
    "get_metric",
    "get_scorer",
    "hamming_loss",
    "one_error",
    "per_label",
    "pr_auc_macro",
    "precision_macro",
    "precision_micro",
    "ranking_loss",
    "recall_macro",
    "recall_micro",
    "subset_accuracy",
]


def hamming_loss(y_true: Any, y_pred: Any) -> float:
    """Share of (row, label) pairs that are predicted wrong."""
    truth, predicted = _check_predictions(y_true, y_pred)
    return float(np.count_nonzero(truth != predicted) / truth.size)


def subset_accuracy(y_true: Any, y_pred: Any) -> float:
    """Share of rows whose whole label set is predicted right."""
    truth, predicted = _check_predictions(y_true, y_pred)
    return float((truth == predicted).all(axis=1).mean())


def example_accuracy(y_true: Any, y_pred: Any) -> float:
    """Mean over rows of |true ∩ predicted| / |true ∪ predicted|, the Jaccard index."""
    return _count(y_true, y_pred, axis=1).mean_over_rows(_Counts.jaccard)


def example_precision(y_true: Any, y_pred: Any) -> float:
    """Mean over rows of the share of predicted labels that are true."""
    return _count(y_true, y_pred, axis=1).mean_over_rows(_Counts.precision)


def example_recall(y_true: Any, y_pred: Any) -> float:
    """Mean over rows of the share of true labels that are predicted."""
    return _count(y_true, y_pred, axis=1).mean_over_rows(_Counts.recall)


def example_f1(y_true: Any, y_pred: Any) -> float:
    """Mean over rows of the harmonic mean of precision and recall."""
    return _count(y_true, y_pred, axis=1).mean_over_rows(_Counts.f1)


def precision_micro(y_true: Any, y_pred: Any) -> float:
    """Precision over all (row, label) pairs."""
    return float(_count(y_true, y_pred, axis=None).precision())


def recall_micro(y_true: Any, y_pred: Any) -> float:
    """Recall over all (row, label) pairs."""
    return float(_count(y_true, y_pred, axis=None).recall())


def f1_micro(y_true: Any, y_pred: Any) -> float:
    """F1 over all (row, label) pairs."""
    return float(_count(y_true, y_pred, axis=None).f1())


def precision_macro(y_true: Any, y_pred: Any) -> float:
    """Mean precision of the labels that have a positive row."""
    return _mean_of_defined(_count(y_true, y_pred, axis=0).of_each_label(_Counts.precision))


def recall_macro(y_true: Any, y_pred: Any) -> float:
    """Mean recall of the labels that have a positive row."""
    return _mean_of_defined(_count(y_true, y_pred, axis=0).of_each_label(_Counts.recall))


def f1_macro(y_true: Any, y_pred: Any) -> float:
    """Mean F1 of the labels that have a positive row."""
    return _mean_of_defined(_count(y_true, y_pred, axis=0).of_each_label(_Counts.f1))


def one_error(y_true: Any, y_score: Any) -> float:
    """Share of rows whose top-scored label is not true.

    Examples
    --------
    >>> one_error([[1, 0, 0], [0, 1, 0]], [[0.9, 0.1, 0.2], [0.5, 0.5, 0.1]])
    0.25
    """
    truth, scores = _check_scores(y_true, y_score)
    top = scores == scores.max(axis=1, keepdims=True)
    return float(((top & ~truth).sum(axis=1) / top.sum(axis=1)).mean())


def coverage(y_true: Any, y_score: Any) -> float:
    """Mean number of top-scored labels that it takes to include all of a row's true ones."""
    truth, scores = _check_scores(y_true, y_score)
    lowest_true = np.where(truth, scores, np.inf).min(axis=1, keepdims=True)
    return float(((scores >= lowest_true).sum(axis=1) * truth.any(axis=1)).mean())


def ranking_loss(y_true: Any, y_score: Any) -> float:
    """Mean over rows of the share of (true, false) label pairs that are in the wrong order."""
    return float(np.nan_to_num(_Ranking(*_check_scores(y_true, y_score)).loss(), nan=0).mean())


def average_precision(y_true: Any, y_score: Any) -> float:
    """Mean over rows, and over a row's true labels, of the precision at that label's rank."""
    precisions = _Ranking(*_check_scores(y_true, y_score)).average_precision()
    return float(np.nan_to_num(precisions, nan=1).mean())


def auc_micro(y_true: Any, y_score: Any) -> float:
    """Area under the ROC curve of all (row, label) pairs."""
    truth, scores = _check_scores(y_true, y_score)
    return float(_Ranking(truth.reshape(1, -1), scores.reshape(1, -1)).auc()[0])


def auc_macro(y_true: Any, y_score: Any) -> float:
    """Mean area under the ROC curve of the labels that have positive and negative rows."""
    return _mean_of_defined(_rank_rows_by_label(y_true, y_score).auc())


def pr_auc_macro(y_true: Any, y_score: Any) -> float:
    """Mean area under the precision-recall curve of the labels that have a positive row."""
    return _mean_of_defined(_rank_rows_by_label(y_true, y_score).average_precision())


def per_label(y_true: Any, y_pred: Any, y_score: Any) -> dict[str, Array]:
    """Each label's own results.

    Returns
    -------
    dict of ndarray of shape (labels,)
        `positives`, `precision`, `recall`, `f1` and `auc`; NaN where a macro average would leave
        the label out.
    """
    counts = _count(y_true, y_pred, axis=0)
    return {
        "positives": counts.true,
        "precision": counts.of_each_label(_Counts.precision),
        "recall": counts.of_each_label(_Counts.recall),
        "f1": counts.of_each_label(_Counts.f1),
        "auc": _rank_rows_by_label(y_true, y_score).auc(),
    }


@dataclass(frozen=True)
class Metric:
    """A metric and how to read it.

    Attributes
    ----------
    function : callable
        Takes `(y_true, y_score)` if `needs_scores`, and otherwise `(y_true, y_pred)`.
    title : str
        Its name in tables and plots.
    needs_scores, greater_is_better : bool
    """

    function: Callable[[Any, Any], float]
    title: str
    needs_scores: bool = False
    greater_is_better: bool = True

    @property
    def scorer(self) -> Any:
        """The metric as a scikit-learn scorer. A loss is negated, as scikit-learn expects."""
        response = ("predict_proba", "decision_function") if self.needs_scores else "predict"
        return make_scorer(
            self.function, response_method=response, greater_is_better=self.greater_is_better
        )


METRICS: dict[str, Metric] = {
    metric.function.__name__: metric
    for metric in (
        Metric(average_precision, "Average precision", needs_scores=True),
        Metric(ranking_loss, "Ranking loss", needs_scores=True, greater_is_better=False),
        Metric(one_error, "One-error", needs_scores=True, greater_is_better=False),
        Metric(coverage, "Coverage", needs_scores=True, greater_is_better=False),
        Metric(hamming_loss, "Hamming loss", greater_is_better=False),
        Metric(subset_accuracy, "Subset accuracy"),
        Metric(example_accuracy, "Example accuracy"),
        Metric(example_precision, "Example precision"),
        Metric(example_recall, "Example recall"),
        Metric(example_f1, "Example F1"),
        Metric(precision_micro, "Micro precision"),
        Metric(recall_micro, "Micro recall"),
        Metric(f1_micro, "Micro F1"),
        Metric(auc_micro, "Micro AUC", needs_scores=True),
        Metric(precision_macro, "Macro precision"),
        Metric(recall_macro, "Macro recall"),
        Metric(f1_macro, "Macro F1"),
        Metric(auc_macro, "Macro AUC", needs_scores=True),
        Metric(pr_auc_macro, "Macro PR AUC", needs_scores=True),
    )
}


def get_metric(name: str) -> Metric:
    """Look `name` up in `METRICS`, or raise a ValueError that lists the names."""
    if name not in METRICS:
        raise ValueError(f"Unknown metric {name!r}. Choose from: {', '.join(METRICS)}.")
    return METRICS[name]


def get_scorer(name: str) -> Any:
    """Return the metric called `name` as a scikit-learn scorer, for any `scoring=` argument."""
    return get_metric(name).scorer


@dataclass(frozen=True)
class _Counts:
    """True, predicted and correctly predicted labels: per row, per label or in all."""

    true: Array
    predicted: Array
    correct: Array

    def precision(self) -> Array:
        return self.correct / np.maximum(self.predicted, 1)

    def recall(self) -> Array:
        return self.correct / np.maximum(self.true, 1)

    def f1(self) -> Array:
        return 2 * self.correct / np.maximum(self.true + self.predicted, 1)

    def jaccard(self) -> Array:
        return self.correct / np.maximum(self.true + self.predicted - self.correct, 1)

    def mean_over_rows(self, ratio: Callable[["_Counts"], Array]) -> float:
        return float(np.where(self.true + self.predicted == 0, 1, ratio(self)).mean())

    def of_each_label(self, ratio: Callable[["_Counts"], Array]) -> Array:
        return np.where(self.true == 0, np.nan, ratio(self))


class _Ranking:
    """Where each row's true entries stand in that row. Results are NaN where undefined.

    Sorting values is many times faster than sorting indices, and few entries are true, so their
    ranks are searched for in the sorted rows.
    """

    def __init__(self, truth: Array, scores: Array) -> None:
        rows, columns = np.divmod(np.flatnonzero(truth), truth.shape[1])
        self._rows = rows
        self._values = scores[rows, columns]
        self._width = truth.shape[1]
        self._n_true = np.bincount(rows, minlength=len(truth))
        self._n_pairs = self._n_true * (self._width - self._n_true)
        self._sorted = np.array(scores, order="C")
        self._sorted.sort(axis=1)

    def loss(self) -> Array:
        at_least, true_at_least = self._count_at_least()
        return self._share(at_least - true_at_least, self._n_pairs)

    def average_precision(self) -> Array:
        at_least, true_at_least = self._count_at_least()
        return self._share(true_at_least / at_least, self._n_true)

    def auc(self) -> Array:
        twice_beaten = self._count_below(np.less) + self._count_below(np.less_equal)
        # Pairs of two true entries add n_true² to a row's sum.
        return self._share(twice_beaten - self._n_true[self._rows], 2 * self._n_pairs)

    def _count_below(self, below: np.ufunc) -> Array:
        """One binary search for all true entries at once."""
        flat, start = self._sorted.ravel(), self._rows * self._width
        position, remaining = start.copy(), self._width
        while remaining > 1:
            half = remaining // 2
            position += half * below(flat[position + half], self._values)
            remaining -= half
        return position - start + below(flat[position], self._values)

    def _count_at_least(self) -> tuple[Array, Array]:
        """How many entries, and how many true ones, score at least as high as each true entry."""
        below = self._count_below(np.less)
        places = self._rows * self._width + below
        true_below = np.searchsorted(np.sort(places), places)
        return self._width - below, np.cumsum(self._n_true)[self._rows] - true_below

    def _share(self, terms: Array, totals: Array) -> Array:
        sums = np.bincount(self._rows, weights=terms, minlength=len(totals))
        return sums / np.where(totals > 0, totals, np.nan)


def _rank_rows_by_label(y_true: Any, y_score: Any) -> _Ranking:
    truth, scores = _check_scores(y_true, y_score)
    return _Ranking(truth.T, scores.T)


def _count(y_true: Any, y_pred: Any, axis: int | None) -> _Counts:
    truth, predicted = _check_predictions(y_true, y_pred)
    return _Counts(truth.sum(axis), predicted.sum(axis), (truth & predicted).sum(axis))


def _mean_of_defined(values: Array) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _as_bool(labels: Any, name: str) -> Array:
    if type(labels) is np.ndarray and labels.dtype == bool and labels.ndim == 2 and labels.size:
        return labels
    return check_labels(labels, name=name).view(bool)


def _check_predictions(y_true: Any, y_pred: Any) -> tuple[Array, Array]:
    return _same_shape(_as_bool(y_true, "y_true"), _as_bool(y_pred, "y_pred"), "y_pred")


def _check_scores(y_true: Any, y_score: Any) -> tuple[Array, Array]:
    scores = np.asarray(y_score.toarray() if sp.issparse(y_score) else y_score, dtype=np.float64)
    if np.isnan(scores).any():
        raise ValueError("y_score contains NaN.")
    if scores.ndim == 1:
        scores = scores[:, None]
    return _same_shape(_as_bool(y_true, "y_true"), scores, "y_score")


def _same_shape(truth: Array, other: Array, name: str) -> tuple[Array, Array]:
    if other.shape != truth.shape:
        raise ValueError(f"y_true has shape {truth.shape}, but {name} has shape {other.shape}.")
    return truth, other
