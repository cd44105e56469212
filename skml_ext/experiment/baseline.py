"""The baseline in every table."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from skml_ext._core.holdout import rows_worth
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import count_samples
from skml_ext.base import Capabilities, HeldOut, MultiLabelClassifier, Targets

BASELINE = "Label frequency"
_ROWS_FOR_CUT = 20_000


@stored("LabelFrequency")
class LabelFrequency(MultiLabelClassifier):
    """Score each label by its share of the training rows in which it is known.

    It never looks at the features, so X may hold anything.

    Parameters
    ----------
    threshold : "method", "auto", str or float, default="method"
        How scores become labels. The method's own cut takes those above one half.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_labels,)
        The scores of every row.
    """

    _capabilities = Capabilities(**dict.fromkeys(vars(Capabilities()), True))

    def __init__(self, threshold: str | float = "method") -> None:
        self.threshold = threshold

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        return np.zeros((count_samples(X), 1))

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        self.frequencies_ = targets.frequencies
        if self.threshold == "method":
            return None
        # One number per label cannot remember a row, so none has to be held out.
        rows = np.arange(0, len(X), 1 + len(X) // rows_worth(_ROWS_FOR_CUT, self.n_labels_))
        return HeldOut(self._scores(X[rows]), targets.take(rows), rows)

    def _scores(self, X: Matrix) -> Array:
        return np.tile(self.frequencies_, (len(X), 1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags
