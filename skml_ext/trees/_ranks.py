"""Features as ranks among their distinct values, which no outlier, offset or unit can disturb."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.rows import SparseRows
from skml_ext._compute.simd import LANES
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import dense
from skml_ext.trees._columns import count_non_zeros, is_mostly_zero, sort_columns

# Above this share of non-zeros, 16 whole columns are searched as soon as one's non-zeros.
_SPARSE_BELOW = 0.05
_VALUES_PER_SORT = 2**16


class Ranks:
    """float32 ranks of X, in which NaN stays NaN, and the way back to values.

    The density of X picks the layout of `rows`, whatever its container. Dense ranks count up from
    each feature's lowest value, and sparse ones up and down from its zeros. `features` says which
    each column holds: dense ones are shuffled, and the first 16 come again at the end, so that any
    16 neighbours are a random sample.
    """

    rows: Any

    def __init__(self, X: Matrix, rng: np.random.Generator) -> None:
        n_rows, n_features = X.shape
        if count_non_zeros(X) < _SPARSE_BELOW * n_rows * n_features:
            self.features = np.arange(n_features)
            ranks, zero_ranks, self._levels, sizes = _rank(X)
            ranks = ranks.tocsr()
            starts, columns = ranks.indptr.astype(np.int64), ranks.indices.astype(np.int32)
            self.rows = SparseRows(starts, columns, ranks.data)
            self._origins = np.cumsum(sizes) - sizes + zero_ranks
            return
        X = sp.csc_matrix(X) if is_mostly_zero(X) else dense(X)
        step, parts = max(8, _VALUES_PER_SORT * n_features // count_non_zeros(X)), []
        by_feature = np.empty((n_rows, n_features), dtype=np.float32)
        for start in range(0, n_features, step):
            ranks, zero_ranks, *rest = _rank(X[:, start : start + step])
            by_feature[:, start : start + step] = ranks.toarray() + zero_ranks.astype(np.float32)
            parts.append(rest)
        self.features = np.resize(rng.permutation(n_features), n_features + LANES)
        self.rows = by_feature.take(self.features, axis=1)
        self._levels, sizes = map(np.concatenate, zip(*parts, strict=True))
        self._origins = np.cumsum(sizes) - sizes

    def values_at(self, features: Array, ranks: Array) -> Array:
        """The values that divide the features as fractional ranks do. Infinity stays."""
        values, is_finite = ranks.copy(), np.isfinite(ranks)
        whole, share = np.divmod(ranks[is_finite], 1)
        place = self._origins[features[is_finite]] + whole.astype(np.int64)
        low, high = self._levels[place], self._levels[place + 1]
        between = low * (1 - share) + high * share
        # Between adjacent floats, that may round to the higher.
        values[is_finite] = np.where((low <= between) & (between < high), between, low)
        return values


def _rank(X: Matrix) -> tuple[Any, Array, Array, Array]:
    """Ranks counted from the zeros, as CSC; the zeros' own ranks; the levels; their numbers."""
    starts, rows, values = sort_columns(X)
    lengths = np.diff(starts)
    is_new = np.ones(len(values) + 1, dtype=bool)
    is_new[1:-1] = values[1:] > values[:-1]
    is_new[starts] = True
    is_new = is_new[:-1]
    n_levels, n_negative = (np.append(0, np.cumsum(m)) for m in (is_new, is_new & (values < 0)))
    has_zero, firsts = lengths < X.shape[0], n_levels[starts]
    zero_ranks = np.diff(n_negative[starts]) * has_zero
    ranks = n_levels[1:] - np.repeat(firsts[:-1] + zero_ranks + 1, lengths)
    ranks = (ranks + (np.repeat(has_zero, lengths) & (values > 0))).astype(np.float32)
    ranks[np.isnan(values)] = np.nan
    levels = np.insert(values[is_new], (firsts[:-1] + zero_ranks)[has_zero], 0)
    matrix = sp.csc_matrix((ranks, rows, starts), shape=X.shape)
    return matrix, zero_ranks, levels, np.diff(firsts) + has_zero
