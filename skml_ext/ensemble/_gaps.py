"""Fill in missing features, for the members that take none."""

import numpy as np
import scipy.sparse as sp

from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import dense

_SAMPLED_ROWS = 1000


def typical_values(X: Matrix) -> Array:
    """Each column's median, on a sample of the rows; 0 if it has no value there."""
    sample, medians = X[:: 1 + X.shape[0] // _SAMPLED_ROWS], np.zeros(X.shape[1])
    is_set = sample != 0
    # In the other columns most values are 0.
    columns = np.flatnonzero(2 * np.ravel(is_set.sum(axis=0)) >= sample.shape[0])
    ranked = np.sort(dense(sample[:, columns]), axis=0)
    middles = np.count_nonzero(~np.isnan(ranked), axis=0) // 2
    medians[columns] = np.nan_to_num(ranked[middles, np.arange(len(columns))])
    return medians


def filled(X: Matrix, typical: Array) -> Matrix:
    """X itself, if nothing is missing."""
    gaps = np.isnan(X.data if sp.issparse(X) else X)
    if not gaps.any():
        return X
    if not sp.issparse(X):
        return np.where(gaps, typical, X)
    X = X.copy()
    X.data[gaps] = typical[X.indices[gaps]]
    X.eliminate_zeros()
    return X
