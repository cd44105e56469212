"""Line a model's output up with the truth, and average over what is known."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.targets import Targets, check_targets
from skml_ext._core.types import Array


def check_predictions(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Targets, Any]:
    """The truth, and the predicted labels of its known cells: uint8, dense or CSR."""
    truth = check_targets(y_true, sample_weight=sample_weight, name="y_true")
    predicted = check_targets(y_pred, name="y_pred")
    _require_same_shape(truth, predicted.shape, "y_pred")
    order = column_order(_columns(y_true), _columns(y_pred), "y_true", "y_pred")
    predicted = predicted if order is None else predicted.select(order)
    if predicted.known is not None:
        _refuse_gaps(~predicted.known, truth, "y_pred must be binary, but it")
    cells = predicted.positives
    return truth, cells if truth.known is None else both(cells, truth.known.view(np.uint8))


def check_scores(y_true: Any, y_score: Any, sample_weight: Any) -> tuple[Targets, Any]:
    """The truth and float scores, dense or CSR, less the rows that weigh nothing."""
    truth = check_targets(y_true, sample_weight=sample_weight, name="y_true")
    scores = _as_floats(y_score)
    _require_same_shape(truth, scores.shape, "y_score")
    order = column_order(_columns(y_true), _columns(y_score), "y_true", "y_score")
    scores = scores if order is None else scores[:, order]
    if np.isnan(scores.min()):
        _refuse_gaps(scores != scores, truth, "y_score")
    if truth.weights is not None and not truth.weights.all():
        rows = np.flatnonzero(truth.weights)
        return truth.take(rows), scores[rows]
    return truth, scores


def column_order(wanted: Any, found: Any, wanted_in: str, found_in: str) -> Array | None:
    """Where each name of `wanted` is in `found`; None if the columns line up by position.

    Either may be None, or a frame's automatic numbering, which names nothing.
    """
    if wanted is None or found is None or (wanted := list(wanted)) == (found := list(found)):
        return None
    place = {name: position for position, name in enumerate(found)}
    if place.keys() == set(wanted):
        if len(place) == len(found) == len(wanted):
            return np.array([place[name] for name in wanted])
        raise ValueError(
            f"{wanted_in} and {found_in} order their columns differently, and a name is repeated."
        )
    if _is_numbering(wanted) or _is_numbering(found):
        return None
    differences = [
        f"only {where} has {', '.join(map(repr, only[:5]))}{', ...' * (len(only) > 5)}"
        for where, own, other in ((wanted_in, wanted, set(found)), (found_in, found, set(wanted)))
        if (only := [name for name in own if name not in other])
    ]
    raise ValueError(f"Labels are matched by name, but {', and '.join(differences)}.")


def both(first: Any, second: Any) -> Any:
    """The cells that are 1 in both; sparse if either is."""
    if not sp.issparse(first):
        return both(second, first) if sp.issparse(second) else first & second
    cells = sp.csr_matrix(first.multiply(second), copy=True)
    cells.eliminate_zeros()
    return cells


def mean_over_rows(values: Array, truth: Targets) -> float:
    """The weighted mean over the rows that have a known cell."""
    if truth.known is None and truth.weights is None:
        return float(values.mean())
    weights = truth.row_weights * (True if truth.known is None else truth.known.any(axis=1))
    return float((values * weights).sum() / weights.sum()) if weights.any() else np.nan


def mean_of_defined(values: Array) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _columns(table: Any) -> Any:
    return getattr(table, "columns", None)


def _is_numbering(names: list[Any]) -> bool:
    """Whether pandas or polars made the names up."""
    numbers = range(len(names))
    return names in (list(numbers), [f"column_{number}" for number in numbers])


def _as_floats(y_score: Any) -> Any:
    if sp.issparse(y_score):
        scores = y_score.reshape(-1, 1) if y_score.ndim == 1 else y_score
        return sp.csr_matrix(scores, dtype=np.float64)
    if np.ma.isMaskedArray(y_score):
        y_score = np.ma.filled(y_score.astype(np.float64), np.nan)
    is_single = isinstance(y_score, np.ndarray) and y_score.dtype == np.float32
    scores = np.asarray(y_score, dtype=np.float32 if is_single else np.float64)
    return scores[:, None] if scores.ndim == 1 else scores


def _require_same_shape(truth: Targets, shape: tuple[int, ...], name: str) -> None:
    if shape != truth.shape:
        raise ValueError(f"y_true has shape {truth.shape}, but {name} has shape {shape}.")


def _refuse_gaps(gaps: Any, truth: Targets, subject: str) -> None:
    rows, columns = gaps.nonzero()
    rows = rows if truth.known is None else rows[truth.known[rows, columns]]
    if len(rows):
        raise ValueError(f"{subject} contains NaN (row {rows[0]}) where y_true is known.")
