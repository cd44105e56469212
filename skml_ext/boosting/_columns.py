"""The features of the training rows, sorted once."""

import numpy as np
import scipy.sparse as sp

from skml_ext._core.types import Array, Matrix
from skml_ext.boosting._kernels import Sweeps


class TrainingColumns:
    """X by feature. Dense and sparse input take the same form, and so give the same stumps."""

    def __init__(self, X: Matrix) -> None:
        self._matrix = sp.csc_matrix(X)
        self.n_rows, self.n_features = X.shape

    def values(self, feature: int) -> Array:
        stored = slice(*self._matrix.indptr[feature : feature + 2])
        values = np.zeros(self.n_rows)
        values[self._matrix.indices[stored]] = self._matrix.data[stored]
        return values

    def sweeps(self) -> Sweeps:
        matrix = self._matrix
        counts = np.diff(matrix.indptr)
        mostly_zero = 2 * counts < self.n_rows
        # The many features whose median is 0 are sorted together.
        stored = np.repeat(mostly_zero, counts)
        rows, values = matrix.indices[stored], matrix.data[stored]
        sweep_of = 2 * np.repeat(np.flatnonzero(mostly_zero), counts[mostly_zero]) + (values > 0)
        order = np.lexsort((-abs(values), sweep_of))
        parts = [_entries(sweep_of[order], rows[order], values[order])]
        for feature in np.flatnonzero(~mostly_zero).tolist():
            parts.append(self._sweep_to_median(feature))
        sweep_of, rows, is_cut = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        order = np.argsort(sweep_of, kind="stable")
        starts = np.searchsorted(sweep_of[order], np.arange(2 * self.n_features + 1))
        return Sweeps(starts, rows[order], is_cut[order])

    def _sweep_to_median(self, feature: int) -> tuple[Array, Array, Array]:
        values = self.values(feature)
        order = np.argsort(values, kind="stable")
        median = values[order[self.n_rows // 2]]
        rows = np.concatenate([order[values[order] < median], order[values[order] > median][::-1]])
        return _entries(2 * feature + (values[rows] > median), rows, values[rows])


def _entries(sweep_of: Array, rows: Array, values: Array) -> tuple[Array, Array, Array]:
    is_cut = np.ones(len(rows), dtype=bool)
    is_cut[:-1] = (values[1:] != values[:-1]) | (sweep_of[1:] != sweep_of[:-1])
    return sweep_of.astype(np.int32), rows.astype(np.int32), is_cut
