"""Features as ranks among their distinct values, which no outlier, offset or unit can disturb."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.rows import SparseRows
from skml_ext._core.types import Array, Matrix
from skml_ext.trees._columns import is_mostly_zero, sort_columns

_VALUES_PER_SORT = 2**18


class Ranks:
    """float32 ranks of X, in which NaN stays NaN, and the way back to values.

    The density of X picks the layout of `rows`, whatever its container. Dense ranks count up from
    each feature's lowest value, and sparse ones up and down from its zeros.
    """

    rows: Any

    def __init__(self, X: Matrix) -> None:
        if is_mostly_zero(X):
            ranks, zero_ranks, self._levels, sizes = _rank(X)
            ranks.data -= np.repeat(zero_ranks, np.diff(ranks.indptr))
            ranks = ranks.tocsr()
            starts, columns = ranks.indptr.astype(np.int64), ranks.indices.astype(np.int32)
            self.rows = SparseRows(starts, columns, ranks.data)
            self._origins = np.cumsum(sizes) - sizes + zero_ranks
            return
        X = X.toarray() if sp.issparse(X) else X
        self.rows, step, parts = np.empty(X.shape, np.float32), -(-_VALUES_PER_SORT // len(X)), []
        for start in range(0, X.shape[1], step):
            block = X[:, start : start + step]
            ranks, zero_ranks, *rest = _rank(block)
            self.rows[:, start : start + step] = np.where(block == 0, zero_ranks, ranks.toarray())
            parts.append(rest)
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
    """The non-zeros' ranks as a CSC matrix, the zeros' ranks, the levels, and their numbers."""
    starts, rows, values = sort_columns(X)
    lengths = np.diff(starts)
    is_new = np.ones(len(values) + 1, dtype=bool)
    is_new[1:-1] = values[1:] > values[:-1]
    is_new[starts] = True
    is_new = is_new[:-1]
    n_levels, n_negative = (np.append(0, np.cumsum(m)) for m in (is_new, is_new & (values < 0)))
    has_zero, firsts = lengths < X.shape[0], n_levels[starts]
    zero_ranks = np.diff(n_negative[starts]) * has_zero
    ranks = n_levels[1:] - np.repeat(firsts[:-1] + 1, lengths)
    ranks = (ranks + (np.repeat(has_zero, lengths) & (values > 0))).astype(np.float32)
    ranks[np.isnan(values)] = np.nan
    levels = np.insert(values[is_new], (firsts[:-1] + zero_ranks)[has_zero], 0)
    matrix = sp.csc_matrix((ranks, rows, starts), shape=X.shape)
    return matrix, zero_ranks, levels, np.diff(firsts) + has_zero
