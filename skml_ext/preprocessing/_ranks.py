"""Replace feature values by their ranks among the training rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from skml_ext._compute.jit import frozen, kernel
from skml_ext._compute.scaling import ColumnSummary
from skml_ext._compute.simd import element
from skml_ext._core.memory import require_memory
from skml_ext._core.state import require_state, stored
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import check_features, dense

_MOST_KNOTS = 128
_MOST_ROWS = 8192


def ranks_would_matter(X: Matrix, columns: ColumnSummary) -> bool:
    """Not if every column is two-valued."""
    sample = _sample(X)
    return bool(((sample > columns.low) & (sample < columns.high)).any())


def _sample(X: Matrix) -> Array:
    if X.shape[0] <= _MOST_ROWS:
        return dense(X)
    return dense(X[np.linspace(0, X.shape[0] - 1, _MOST_ROWS).astype(int)])


@stored("rank_scaler")
class RankScaler(TransformerMixin, BaseEstimator):
    """Spread each feature evenly over [0, 1], so that a long tail does not squash the rest.

    scikit-learn's `QuantileTransformer` loops over features in Python, and ranks the same data
    differently dense and sparse.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        ranked = np.array(_sample(check_features(self, X, reset=True)).T, order="C")
        ranked.sort()
        count = min(ranked.shape[1], _MOST_KNOTS)
        self.knots_ = ranked[
            :, np.linspace(0, ranked.shape[1] - 1, count).round().astype(int)
        ].copy()
        # Equal knots share the middle of their ranks.
        edges = np.pad(np.diff(self.knots_) > 0, ((0, 0), (1, 1)), constant_values=True)
        places = np.arange(count + 1)
        first = np.maximum.accumulate(np.where(edges, places, 0), axis=1)[:, :-1]
        end = np.minimum.accumulate(np.where(edges, places, count)[:, ::-1], axis=1)[:, -2::-1]
        self.ranks_ = (first + end) / (2 * count)
        return self

    def transform(self, X: Any) -> Array:
        return self.apply(check_features(self, X, reset=False))

    def apply(self, X: Matrix) -> Array:
        """`transform`, for a checked X."""
        require_state(
            self.knots_.shape == self.ranks_.shape and len(self.knots_) == X.shape[1], "ranks"
        )
        require_memory(8 * X.shape[0] * X.shape[1], "The ranks of X", "Use fewer rows.")
        ranks, below = np.empty(X.shape), np.empty(X.shape[1], np.uint64)
        knots, levels = (frozen(np.ascontiguousarray(part)) for part in (self.knots_, self.ranks_))
        _interpolate(frozen(dense(X)), knots, levels, below, ranks)
        return ranks

    def values_at(self, column: int, ranks: Array) -> Array:
        """Ranks of one column, back in its own units."""
        return np.interp(ranks, self.ranks_[column], self.knots_[column])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@kernel
def _interpolate(X: Array, knots: Array, levels: Array, places: Array, ranks: Array) -> None:
    """A row's binary searches advance together, so that none waits on a mispredicted branch."""
    last = knots.shape[1] - 1
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            places[column] = column * (last + 1)
        left = last + 1
        while left > 1:
            half = np.uint64(left // 2)
            for column in range(X.shape[1]):
                is_above = element(knots, places[column] + half) <= X[row, column]
                places[column] += half * np.uint64(is_above)
            left -= left // 2
        for column in range(X.shape[1]):
            value, below = X[row, column], np.int64(places[column])
            rank, low = element(levels, below), element(knots, below)
            if below < column * (last + 1) + last and value > low:
                share = (value / 2 - low / 2) / (element(knots, below + 1) / 2 - low / 2)
                rank += share * (element(levels, below + 1) - rank)
            ranks[row, column] = rank
