"""Each label's own results."""

from typing import Any

import numpy as np

from skml_ext._core.types import Array
from skml_ext._core.validation import column_names
from skml_ext.metrics._inputs import check_predictions
from skml_ext.metrics._ranking import Ranking
from skml_ext.metrics._scores import by_label
from skml_ext.metrics._sets import Counts


def per_label(
    y_true: Any, y_pred: Any, y_score: Any, label_names: Any = None, *, sample_weight: Any = None
) -> dict[str, Array]:
    """Each label's own results, in the order of `y_true`.

    Parameters
    ----------
    y_true, y_pred, y_score : array-like or sparse matrix of shape (rows, labels)
        The true labels, NaN where unknown; the predicted ones; and the scores.
    label_names : sequence of str, optional
        By default the column names of whichever argument is a DataFrame.
    sample_weight : array-like of shape (rows,), optional
        The rows' weights.

    Returns
    -------
    dict of ndarray of shape (labels,)
        `label` if the labels have names, then `positives`, `precision`, `recall`, `f1` and `auc`;
        NaN where a macro average would leave the label out. `pandas.DataFrame` makes it a table.

    Examples
    --------
    >>> y = [[1, 0], [1, 1]]
    >>> table = per_label(y, [[1, 0], [0, 1]], y, label_names=["oak", "elm"])
    >>> table["label"].tolist(), table["recall"].tolist()
    (['oak', 'elm'], [0.5, 1.0])
    """
    counts = Counts.of(*check_predictions(y_true, y_pred, sample_weight), axis=0)
    named = [names for y in (y_true, y_pred, y_score) if (names := column_names(y)) is not None]
    if column_names(y_true) is None and len({tuple(names) for names in named}) > 1:
        raise ValueError("y_pred and y_score differ in their columns, and y_true has no names.")
    if label_names is not None:
        named = [np.array(list(label_names), dtype=object)]
        if len(named[0]) != len(counts.true):
            raise ValueError(
                f"label_names has {len(named[0])} names for {len(counts.true)} labels."
            )
    return ({"label": named[0]} if named else {}) | {
        "positives": counts.true,
        "precision": counts.of_each_label(Counts.precision),
        "recall": counts.of_each_label(Counts.recall),
        "f1": counts.of_each_label(Counts.f1),
        "auc": by_label(Ranking.auc, y_true, y_score, sample_weight),
    }
