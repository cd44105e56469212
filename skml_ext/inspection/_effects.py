"""`feature_effects`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._core.foreign import call_on, raw_scores, steps_of
from skml_ext._core.params import integer
from skml_ext._core.targets import check_targets
from skml_ext._core.types import Array
from skml_ext._core.validation import count_samples, dense
from skml_ext.inspection._occlusion import strongest_parts
from skml_ext.inspection._sources import parts_maker
from skml_ext.metrics._inputs import column_order

_ROWS_PER_BLOCK = 512
_COLUMNS = {
    "row": int,
    "label": int,
    "score": float,
    "feature": str,
    "value": object,
    "effect": float,
}


def feature_effects(
    model: Any, X: Any, top: int = 5, *, labels: Any = None, background: Any = None
) -> pd.DataFrame:
    """The words or features behind each predicted label, for any fitted model.

    A feature's effect is how far the label's score falls when that feature alone is taken away
    from the row. A word or a list's item is erased, and an entry of a sparse matrix is set to 0.
    A number gives way to a low and to a high value of its column (the 20th and 80th percentiles),
    any other cell to its column's two commonest values, and the two falls are averaged.

    Effects describe the model, not causes. They need not add up to the score, and features that
    repeat one another each get less than they would alone.

    Parameters
    ----------
    model : estimator
        From any library, a pipeline included.
    X : array-like, sparse matrix, DataFrame or list of texts
        The rows to explain, in a form that the model takes.
    top : int, default=5
        The most features to give for a row and label. Only those that raise the score are given.
    labels : array-like or sparse matrix of shape (rows, labels), optional
        1 for each label to explain. By default, the predicted ones.
    background : like X, optional
        Rows to take each column's usual values from, such as the training rows. A
        `TableClassifier` remembers its own. For other models the default is X; if that has under
        20 rows, 0 stands in for every number.

    Returns
    -------
    DataFrame
        A line for each row, label and feature, the surest label and strongest feature first:
        `row` (X's index, or the position), `label`, its `score`, the `feature` (a word or a
        column's name), the cell's `value` (None for a word) and the `effect`.

    See Also
    --------
    skml_ext.MLFAM.explain : The exact account of one ML-FAM prediction.

    Examples
    --------
    >>> from skml_ext import TableClassifier, feature_effects
    >>> texts = ["please refund me", "the app is slow", "refund the app", "please help me"] * 10
    >>> tags = [["billing"], ["bug"], ["billing"], []] * 10
    >>> model = TableClassifier(random_state=0).fit(texts, tags)
    >>> feature_effects(model, ["I want a refund"], top=1)[["label", "feature"]]
         label feature
    0  billing  refund
    """
    if not (rule := integer(1)).accepts(top):
        raise ValueError(f"top must be {rule.wording}; got {top!r}.")
    wanted, names = _predicted(model, X) if labels is None else _asked_for(model, X, labels)
    score = partial(_scores, model, wanted.shape[1])
    parts_of = parts_maker(model, X, background)
    lines = []
    for start in range(0, wanted.shape[0], _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        parts, rows = parts_of(block)
        lines += _lines(parts, score(rows), wanted[block].toarray(), score, top, start)
    effects = pd.DataFrame(lines, columns=list(_COLUMNS), dtype=object).astype(_COLUMNS)
    if all(isinstance(value, float) for value in effects["value"]):
        effects = effects.astype({"value": float})
    effects = effects.sort_values(["row", "score"], ascending=[True, False], ignore_index=True)
    if isinstance(X, pd.DataFrame | pd.Series):
        effects["row"] = X.index.to_flat_index()[effects["row"]]
    return effects.assign(label=names[effects["label"]])


def _lines(
    parts: Any, scores: Array, wanted: Array, score: Callable[[Any], Array], top: int, start: int
) -> list[tuple[Any, ...]]:
    return [
        (start + row, label, scores[row, label], *parts.describe(part), effect)
        for row, label, part, effect in strongest_parts(parts, scores, wanted, score, top)
    ]


def _scores(model: Any, n_labels: int, X: Any) -> Array:
    return raw_scores(model, X, n_labels)[0]


def _predicted(model: Any, X: Any) -> tuple[Any, Array]:
    """The predicted labels as a CSR matrix, and their names."""
    predicted = call_on(model, model.predict, X)
    if np.ndim(predicted) == 1 and np.ndim(getattr(model, "classes_", 0)) == 1:
        # A single-target classifier: its classes are the labels, or the second if it has two.
        classes = np.asarray(model.classes_)[int(len(model.classes_) == 2) :]
        return sp.csr_matrix(dense(predicted)[:, None] == classes), classes
    return _asked_for(model, X, predicted)


def _asked_for(model: Any, X: Any, labels: Any) -> tuple[Any, Array]:
    wanted = check_targets(labels, count_samples(X), name="labels")
    names = getattr(steps_of(model)[-1], "label_names_", None)
    order = column_order(names, getattr(labels, "columns", None), "the model", "labels")
    if names is None:
        names = [f"y{label}" for label in range(wanted.shape[1])]
    return (wanted if order is None else wanted.select(order)).sparse, np.asarray(names, object)
