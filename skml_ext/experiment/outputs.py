"""Get a label matrix and a score matrix from any fitted estimator."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline

from skml_ext._types import Array
from skml_ext._validation import check_labels


def labels_and_scores(model: Any, X: Any, n_labels: int) -> tuple[Array, Array, str]:
    """Return the predicted labels, their scores, and the name of the method that scored them."""
    if hasattr(type(model), "predict_with_proba"):
        labels, scores = model.predict_with_proba(X)
        source = "predict_proba"
    else:
        labels = model.predict(X)
        scores, source = _scores_if_any(model, X)
    labels = check_labels(labels, name="The output of predict").astype(bool)
    scores = _as_matrix(labels if scores is None else scores, labels)
    expected = (X.shape[0], n_labels)
    for name, output in (("predict", labels), (source, scores)):
        if output.shape != expected:
            raise ValueError(f"{name} returned shape {output.shape}, not {expected}.")
    if np.isnan(scores).any():
        raise ValueError(f"{source} returned NaN.")
    return labels, scores, source


def final_model(model: Any) -> Any:
    """The fitted classifier inside pipelines and parameter searches."""
    if isinstance(model, Pipeline):
        return final_model(model[-1])
    return final_model(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _scores_if_any(model: Any, X: Any) -> tuple[Any, str]:
    for source in ("predict_proba", "decision_function"):
        try:
            return getattr(model, source)(X), source
        except (AttributeError, NotImplementedError, TypeError) as error:
            # scikit-multilearn offers methods that its base classifier lacks, and its voting
            # ensembles decline with `raise NotImplemented(...)`, which is a TypeError.
            lacks = isinstance(error, AttributeError) and source in str(error)
            if not lacks and "NotImplemented" not in repr(error):
                raise
    return None, "predict"


def _as_matrix(scores: Any, labels: Array) -> Array:
    if sp.issparse(scores):
        scores = scores.toarray()
    if np.ndim(scores[0]) == 2 if isinstance(scores, list | tuple) else np.ndim(scores) == 3:
        # One table per label. A label with one class in training has one column, for that class.
        tables = [np.asarray(table) for table in scores]
        scores = np.column_stack(
            [table[:, 1] if table.shape[1] > 1 else labels[:, j] for j, table in enumerate(tables)]
        )
    scores = np.array(scores, dtype=np.float64)
    if scores.ndim == 1:
        return scores[:, None]
    is_binary_table = labels.shape[1] == 1 and scores.shape[1] == 2
    return scores[:, 1:] if is_binary_table else scores
