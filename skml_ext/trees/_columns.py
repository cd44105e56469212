"""X as trees read it: in the order of each feature to find cuts, and by row to apply them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.rows import SparseRows, frozen_rows
from skml_ext._core.types import Array, Matrix

# Below this share of non-zeros, it is quicker to work on them alone.
_SPARSE_BELOW = 0.25


class SortedColumns(NamedTuple):
    """The non-zeros of X by feature, then by value. NaN comes last."""

    starts: Array
    rows: Array
    values: Array


def count_non_zeros(X: Matrix) -> int:
    return int(X.nnz if sp.issparse(X) else np.count_nonzero(X))


def is_mostly_zero(X: Matrix) -> bool:
    return count_non_zeros(X) < _SPARSE_BELOW * X.shape[0] * X.shape[1]


def sort_columns(X: Matrix) -> SortedColumns:
    """The same data gives the same result in any container."""
    if is_mostly_zero(X):
        X = sp.csc_matrix(X)
        order = np.lexsort((X.data, np.repeat(np.arange(X.shape[1]), np.diff(X.indptr))))
        starts, rows, values = X.indptr, X.indices[order], X.data[order]
    else:
        columns = X.T.toarray(order="C") if sp.issparse(X) else np.ascontiguousarray(X.T)
        rows = np.argsort(columns, axis=1)
        values = np.take_along_axis(columns, rows, axis=1)
        stored = values != 0
        starts, rows, values = (
            np.append(0, stored.sum(axis=1).cumsum()),
            rows[stored],
            values[stored],
        )
    return SortedColumns(starts.astype(np.int64), rows.astype(np.int32), values)


def for_lookup(X: Matrix) -> SparseRows:
    """A checked X in one type for both containers: dense values come with no row starts."""
    starts, columns, values = (X.indptr, X.indices, X.data) if sp.issparse(X) else ((), (), X)
    arrays = np.asarray(starts, np.int64), np.asarray(columns, np.int32), values.ravel()
    return frozen_rows(SparseRows(*arrays))
