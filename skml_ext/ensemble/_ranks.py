"""Replace feature values by their ranks among the training rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from skml_ext._compute.jit import frozen, kernel
from skml_ext._compute.scaling import ColumnSummary
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import check_features, dense

_MOST_KNOTS = 128
_MOST_ROWS = 8192


def ranks_would_matter(X: Matrix, columns: ColumnSummary) -> bool:
    """Not if every column is two-valued."""
    sample = _sample(X)
    return bool(((sample > columns.low) & (sample < columns.high)).any())


def _sample(X: Matrix) -> Array:
    return dense(X[np.linspace(0, X.shape[0] - 1, min(X.shape[0], _MOST_ROWS)).astype(int)])


@stored("rank_scaler")
class RankScaler(TransformerMixin, BaseEstimator):
    """Spread each feature evenly over [0, 1], so that a long tail does not squash the rest.

    scikit-learn's `QuantileTransformer` loops over features in Python, and ranks the same data
    differently dense and sparse.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        ranked = np.sort(_sample(check_features(self, X, reset=True)).T, axis=1)
        places = np.linspace(0, ranked.shape[1] - 1, min(ranked.shape[1], _MOST_KNOTS))
        self.knots_ = np.ascontiguousarray(ranked[:, places.round().astype(int)])
        # Equal knots share the middle of their ranks.
        sums = [np.searchsorted(k, k) + np.searchsorted(k, k, side="right") for k in self.knots_]
        self.ranks_ = np.array(sums) / (2 * len(places))
        return self

    def transform(self, X: Any) -> Array:
        X = dense(check_features(self, X, reset=False))
        ranks = np.empty(X.shape)
        _interpolate(frozen(X), frozen(self.knots_), frozen(self.ranks_), ranks)
        return ranks

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@kernel
def _interpolate(X: Array, knots: Array, levels: Array, ranks: Array) -> None:
    last = knots.shape[1] - 1
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value, below, left = X[row, column], 0, last + 1
            while left > 1:
                half = left // 2
                below += half * (knots[column, below + half] <= value)
                left -= half
            rank, low = levels[column, below], knots[column, below]
            if below < last and value > low:
                share = (value / 2 - low / 2) / (knots[column, below + 1] / 2 - low / 2)
                rank += share * (levels[column, below + 1] - rank)
            ranks[row, column] = rank
