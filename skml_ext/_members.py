"""Work with any scikit-learn classifier as a member of a larger model."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit
from sklearn.base import clone
from sklearn.utils import get_tags

from skml_ext._memory import require_memory
from skml_ext._random import draw_seeds
from skml_ext._types import Array, Matrix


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


def label_scores(model: Any, X: Any) -> Array:
    """A fitted multi-label model's scores from 0 to 1, whichever way it gives them."""
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(X)
        if isinstance(scores, list):
            pairs = zip(scores, model.classes_, strict=True)
            return np.column_stack([p[:, np.asarray(c) == 1].sum(axis=1) for p, c in pairs])
        return dense(scores).astype(np.float64, copy=False)
    if hasattr(model, "decision_function"):
        return expit(dense(model.decision_function(X)))
    return dense(model.predict(X)).astype(np.float64)
