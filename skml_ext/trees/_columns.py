"""X as trees read it: in the order of each feature to find cuts, and by row to apply them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.rows import SparseRows, frozen_rows
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import dense

# Below this share of non-zeros, it is quicker to work on them alone.
_SPARSE_BELOW = 0.25
# Few enough to stay in the cache.
_VALUES_PER_SORT = 2**14


class SortedColumns(NamedTuple):
    """The non-zeros of X by feature, then by value. NaN comes last."""

    starts: Array
    rows: Array
    values: Array


def count_non_zeros(X: Matrix) -> int:
    return int(X.nnz if sp.issparse(X) else np.count_nonzero(X != 0))


def is_mostly_zero(X: Matrix) -> bool:
    return count_non_zeros(X) < _SPARSE_BELOW * X.shape[0] * X.shape[1]


def sort_columns(X: Matrix) -> SortedColumns:
    """The same data gives the same result in any container."""
    if is_mostly_zero(X):
        X = sp.csc_matrix(X)
        order = np.lexsort((X.data, np.repeat(np.arange(X.shape[1]), np.diff(X.indptr))))
        rows = X.indices[order].astype(np.int32)
        return SortedColumns(X.indptr.astype(np.int64), rows, X.data[order])
    X, (n_rows, n_features) = dense(X), X.shape
    starts = np.append(0, np.count_nonzero(X, axis=0).cumsum())
    rows, values = np.empty(starts[-1], dtype=np.int32), np.empty(starts[-1])
    step = max(8, _VALUES_PER_SORT // n_rows)
    for first in range(0, n_features, step):
        block = X[:, first : first + step].T.copy()
        order = block.argsort(axis=1)
        found = block.take(order + np.arange(0, block.size, n_rows)[:, None])
        stored, span = found != 0, slice(starts[first], starts[first + len(block)])
        rows[span], values[span] = order[stored], found[stored]
    return SortedColumns(starts, rows, values)


def for_lookup(X: Matrix) -> SparseRows:
    """A checked X in one type for both containers: dense values come with no row starts."""
    starts, columns, values = (X.indptr, X.indices, X.data) if sp.issparse(X) else ((), (), X)
    arrays = np.asarray(starts, np.int64), np.asarray(columns, np.int32), values.ravel()
    return frozen_rows(SparseRows(*arrays))
