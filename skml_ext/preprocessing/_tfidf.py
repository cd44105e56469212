"""Weigh counts by tf-idf."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.scaling import ColumnSummary
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix


@stored("tfidf")
@dataclass(frozen=True)
class Tfidf:
    """Damped counts times inverse document frequency, in rows of length 1 by the L`norm`.

    scikit-learn's transformer takes the logarithm of fractions too, which turns them negative,
    and cannot be stored as plain arrays. Values are clipped to `high`, against outliers.
    """

    idf: Array
    high: float
    norm: int = 2

    @classmethod
    def learn(cls, columns: ColumnSummary, norm: int = 2) -> Self:
        idf = 1 + np.log((1 + columns.n_rows) / (1 + columns.nonzeros))
        return cls(idf, float(columns.high.max()) or np.inf, norm)

    def apply(self, X: Matrix) -> Matrix:
        """A CSR matrix, from a checked X."""
        X = sp.csr_matrix(X)
        values = np.clip(X.data, 0, self.high)
        if values.max(initial=0) > 1:
            values = np.minimum(values, 1) + np.log(np.maximum(values, 1))
        values *= self.idf[X.indices]
        values /= np.repeat(
            np.maximum(row_lengths(values, X.indptr, self.norm), 1e-300), np.diff(X.indptr)
        )
        result = sp.csr_matrix((values, X.indices, X.indptr), shape=X.shape, copy=not values.all())
        if not values.all():
            result.eliminate_zeros()
        return result


def row_lengths(values: Array, starts: Array, norm: int = 2) -> Array:
    powers = np.append(values * values if norm == 2 else abs(values), 0)
    sums = np.add.reduceat(powers, starts)[:-1] * (np.diff(starts) > 0)
    return np.sqrt(sums) if norm == 2 else sums
