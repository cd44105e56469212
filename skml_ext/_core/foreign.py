"""Work with any scikit-learn classifier as a member of a larger model."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit
from sklearn.base import clone
from sklearn.utils import get_tags

from skml_ext._core.memory import require_memory
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.types import Array, Matrix


def seeded_clone(estimator: Any, seed: int, *, override: bool) -> Any:
    """An unfitted copy with every `random_state` in it set; unless `override`, the unset ones."""
    member = clone(estimator)
    settings = member.get_params(deep=True)
    names = sorted(name for name in settings if name.rpartition("__")[2] == "random_state")
    seeds = zip(names, draw_seeds(seed, len(names)), strict=True)
    chosen = {name: value for name, value in seeds if override or settings[name] is None}
    return member.set_params(**chosen) if chosen else member


def as_accepted(estimator: Any, X: Matrix) -> Matrix:
    """X, made dense if `estimator` takes nothing else."""
    if not sp.issparse(X) or get_tags(estimator).input_tags.sparse:
        return X
    what = f"A dense X for {type(estimator).__name__}"
    require_memory(8 * X.shape[0] * X.shape[1], what, "Use a classifier that takes sparse input.")
    return X.toarray()


def dense(matrix: Any) -> Array:
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def label_scores(model: Any, X: Any, n_labels: int) -> Array:
    """A fitted multi-label model's scores from 0 to 1, whichever way it gives them."""
    scores, source = raw_scores(model, X, n_labels)
    return expit(scores) if source == "decision_function" else scores


def raw_scores(model: Any, X: Any, n_labels: int, labels: Any = None) -> tuple[Array, str]:
    """A (rows, labels) array, and the name of the first method that could give it.

    `labels` is the output of `predict`, if the caller has it already.
    """

    def predicted() -> Array:
        return dense(model.predict(X) if labels is None else labels).reshape(-1, n_labels)

    scores, source = _scores_if_any(model, X)
    if scores is None or sp.issparse(scores):
        scores = predicted() if scores is None else dense(scores)
    if np.ndim(scores[0]) == 2 if isinstance(scores, list | tuple) else np.ndim(scores) == 3:
        # One table per label. A label with one class in training has one column, for that class.
        tables = [np.asarray(table) for table in scores]
        votes = predicted() if any(table.shape[1] == 1 for table in tables) else np.empty(0)
        scores = np.column_stack(
            [table[:, 1] if table.shape[1] > 1 else votes[:, j] for j, table in enumerate(tables)]
        )
    scores = np.array(scores, dtype=np.float64).reshape(len(scores), -1)
    if n_labels == 1 and scores.shape[1] == 2:
        scores = scores[:, 1:]
    elif (
        n_labels == 1
        and source == "predict_proba"
        and np.shape(getattr(model, "classes_", ())) == (1,)
    ):
        scores = predicted().astype(np.float64)
    if scores.shape != (X.shape[0], n_labels):
        raise ValueError(f"{source} returned shape {scores.shape}, not {(X.shape[0], n_labels)}.")
    if np.isnan(scores).any():
        raise ValueError(f"{source} returned NaN.")
    return scores, source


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
