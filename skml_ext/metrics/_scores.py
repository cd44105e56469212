"""Metrics of scores: how they rank a row's labels or a label's rows, and how well they bet."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.memory import require_memory
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.metrics._inputs import check_scores, mean_of_defined, mean_over_rows
from skml_ext.metrics._ranking import Ranking

DEFAULT_K = 5
_CLIP = 1e-4
_CELLS_PER_BLOCK = 2**20


def one_error(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Share of rows whose top-scored label is not true.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; lower is better.

    Examples
    --------
    >>> one_error([[1, 0, 0], [0, 1, 0]], [[0.9, 0.1, 0.2], [0.5, 0.5, 0.1]])
    0.25
    """
    return _by_row(Ranking.one_error, y_true, y_score, sample_weight)


def coverage(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Mean number of top-scored labels that it takes to include all of a row's true ones.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        Up to the number of labels; lower is better.
    """
    return _by_row(Ranking.coverage, y_true, y_score, sample_weight)


def ranking_loss(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Mean over rows of the share of (true, false) label pairs that are in the wrong order.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; lower is better.
    """
    return _by_row(Ranking.loss, y_true, y_score, sample_weight)


def average_precision(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Mean over rows, and over a row's true labels, of the precision at that label's rank.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _by_row(Ranking.average_precision, y_true, y_score, sample_weight, undefined=1)


def precision_at_k(
    y_true: Any, y_score: Any, k: int = DEFAULT_K, *, sample_weight: Any = None
) -> float:
    """Mean over rows of the share of the `k` top-scored labels that are true.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    k : int, default=5
        All of a row's known labels count if it has fewer.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.

    Examples
    --------
    >>> precision_at_k([[1, 0, 1], [0, 1, 0]], [[0.9, 0.1, 0.2], [0.5, 0.4, 0.1]], k=2)
    0.75
    """
    return _at_k(Ranking.precision_at, k, y_true, y_score, sample_weight)


def recall_at_k(
    y_true: Any, y_score: Any, k: int = DEFAULT_K, *, sample_weight: Any = None
) -> float:
    """Mean over rows of the share of true labels that are among the `k` top-scored.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    k : int, default=5
        All of a row's known labels count if it has fewer.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _at_k(Ranking.recall_at, k, y_true, y_score, sample_weight)


def ndcg_at_k(y_true: Any, y_score: Any, k: int = DEFAULT_K, *, sample_weight: Any = None) -> float:
    """Mean over rows of the discounted gain of the `k` top-scored labels, over the best possible.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    k : int, default=5
        All of a row's known labels count if it has fewer.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _at_k(Ranking.ndcg_at, k, y_true, y_score, sample_weight)


def auc_micro(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Area under the ROC curve of all (row, label) pairs.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _micro(Ranking.auc, y_true, y_score, sample_weight)


def auc_macro(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Mean area under the ROC curve of the labels that have positive and negative rows.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return mean_of_defined(by_label(Ranking.auc, y_true, y_score, sample_weight))


def pr_auc_micro(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Area under the precision-recall curve of all (row, label) pairs.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return _micro(Ranking.average_precision, y_true, y_score, sample_weight)


def pr_auc_macro(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Mean area under the precision-recall curve of the labels that have a positive row.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    return mean_of_defined(by_label(Ranking.average_precision, y_true, y_score, sample_weight))


def log_loss(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Mean cross-entropy of the (row, label) pairs, with probabilities kept 0.0001 from 0 and 1.

    Parameters
    ----------
    y_true, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown, and the scores.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    float
        In nats; lower is better.
    """
    truth, scores = check_scores(y_true, y_score, sample_weight)
    total = truth.row_weights @ _each_row(_cross_entropy, truth, scores)
    cells = truth.known_counts.sum()
    return float(total / cells) if cells else np.nan


_Measure = Callable[[Ranking], Array]


def by_label(measure: _Measure, y_true: Any, y_score: Any, sample_weight: Any) -> Array:
    """`measure` of each label's ranking of the rows."""
    truth, scores = check_scores(y_true, y_score, sample_weight)
    known = None if truth.known is None else truth.known.T
    blocks = _blocks(truth.positives.T, scores.T, known)
    return np.concatenate([measure(Ranking(*block, truth.weights)) for block in blocks])


def _by_row(
    measure: _Measure, y_true: Any, y_score: Any, sample_weight: Any, undefined: float = 0
) -> float:
    truth, scores = check_scores(y_true, y_score, sample_weight)
    values = _each_row(lambda *block: measure(Ranking(*block)), truth, scores)
    return mean_over_rows(np.where(np.isnan(values), undefined, values), truth)


def _at_k(measure: Callable[[Ranking, int], Array], k: int, *arguments: Any) -> float:
    if not isinstance(k, Integral) or isinstance(k, bool) or k < 1:
        raise ValueError(f"k must be a whole number of at least 1; got {k!r}.")
    return _by_row(lambda ranking: measure(ranking, k), *arguments)


def _micro(measure: _Measure, y_true: Any, y_score: Any, sample_weight: Any) -> float:
    truth, scores = check_scores(y_true, y_score, sample_weight)
    n_rows, n_labels = truth.shape
    cost = (10 + 8 * sp.issparse(scores) + 56 * (truth.weights is not None)) * n_rows * n_labels
    require_memory(cost, "Ranking all (row, label) pairs", "Use a macro average, or fewer rows.")
    weights = None if truth.weights is None else np.repeat(truth.weights, n_labels)
    parts = truth.positives, scores, truth.known
    (block,) = _blocks(*(None if part is None else part.reshape(1, -1) for part in parts))
    return float(measure(Ranking(*block, weights))[0])


def _cross_entropy(truth: Array, scores: Array, known: Array | None) -> Array:
    scores = scores if known is None else np.where(known, scores, 0.5)
    # A mean of probabilities can pass 1 by a rounding error.
    if scores.min() < -1e-6 or scores.max() > 1 + 1e-6:
        raise ValueError(
            "log_loss needs probabilities from 0 to 1, but y_score runs from "
            f"{scores.min():.3g} to {scores.max():.3g}."
        )
    of_truth = np.abs(np.subtract(scores, ~truth, dtype=np.float64)).clip(_CLIP, 1 - _CLIP)
    return -np.log(of_truth).sum(axis=1, where=True if known is None else known)


def _each_row(function: Callable[..., Array], truth: Targets, scores: Any) -> Array:
    blocks = _blocks(truth.positives, scores, truth.known)
    return np.concatenate([function(*block) for block in blocks])


def _blocks(
    positives: Any, scores: Any, known: Array | None
) -> Iterator[tuple[Array, Array, Array | None]]:
    """Dense blocks of rows, so that memory does not grow with a sparse input."""
    parts = [part.tocsr() if sp.issparse(part) else part for part in (positives, scores)]
    step = max(1, _CELLS_PER_BLOCK // scores.shape[1])
    for start in range(0, scores.shape[0], step):
        rows = slice(start, start + step)
        truth, values = (
            part[rows].toarray() if sp.issparse(part) else part[rows] for part in parts
        )
        yield truth.view(bool), values, None if known is None else known[rows]
