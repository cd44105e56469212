"""The scaled float32 working copy of X that the ART and network kernels read.

Its layout follows the share of non-zeros in the training data, not the container they came in, so
the same data gives the same model dense or sparse, and the copy's size follows the non-zeros.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.jit import frozen, kernel, subroutine
from skml_ext._compute.rows import Rows, SparseRows, compress
from skml_ext._compute.simd import aligned_zeros, padded
from skml_ext._core.memory import require_memory
from skml_ext._core.state import require_state, stored
from skml_ext._core.types import Array, Matrix

_DENSE_FROM = 0.25
# Up to this width, a dense row costs no more than the bookkeeping of a sparse one.
_ALWAYS_DENSE_WIDTH = 32


@stored("column_summary")
class ColumnSummary(NamedTuple):
    low: Array
    high: Array
    nonzeros: Array
    n_rows: int

    @property
    def suits_sparse_rows(self) -> bool:
        width = len(self.low)
        share = self.nonzeros.sum() / (self.n_rows * width)
        return bool(width > _ALWAYS_DENSE_WIDTH and share < _DENSE_FROM)


def summarise_columns(X: Matrix) -> ColumnSummary:
    n_rows, width = X.shape
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    nonzeros = np.zeros(width, dtype=np.int64)
    if sp.issparse(X):
        _summarise_sparse(frozen(X.indices), frozen(X.data), low, high, nonzeros)
        has_zero = nonzeros < n_rows
        np.minimum(low, 0, out=low, where=has_zero)
        np.maximum(high, 0, out=high, where=has_zero)
    else:
        _summarise_dense(frozen(X), low, high, nonzeros)
    return ColumnSummary(low, high, nonzeros, n_rows)


@stored("scaler")
@dataclass(frozen=True)
class Scaler:
    """Maps x to (clip(x, low, high) − origin) · factor, column by column, in float64."""

    low: Array
    high: Array
    origin: Array
    factor: Array
    sparse: bool

    @cached_property
    def _map(self) -> Array:
        return np.array([self.low, self.high, self.origin, self.factor])

    @cached_property
    def _zero_image(self) -> Array:
        return ((np.clip(0, self.low, self.high) - self.origin) * self.factor).astype(np.float32)

    @cached_property
    def _filled(self) -> tuple[Array, Array]:
        """The columns where 0 does not stay 0, and each column's place among them, or −1."""
        filled = np.flatnonzero(self._zero_image)
        places = np.full(len(self.low), -1)
        places[filled] = np.arange(len(filled))
        return filled, places

    @property
    def unit_lengths(self) -> Array:
        """The length of one scaled unit in each column's own units; 0 for a constant column."""
        return np.divide(1, self.factor, out=np.zeros(len(self.low)), where=self.factor > 0)

    def conversion_to(self, other: "Scaler") -> tuple[Array, Array]:
        """The factor and shift that turn this scaler's output into the other's."""
        factor = np.where(other.factor == self.factor, 1, self.unit_lengths * other.factor)
        return factor, (self.origin - other.origin) * other.factor

    def transform(self, X: Matrix) -> Rows:
        require_state(self._map.shape == (4, X.shape[1]), "scaler")
        return self._sparse_rows(X) if self.sparse else self._dense_rows(X)

    def _dense_rows(self, X: Matrix) -> Array:
        shape = X.shape[0], padded(X.shape[1])
        require_memory(4 * shape[0] * shape[1], "The scaled copy of X", "Use fewer rows.")
        rows = aligned_zeros(*shape)
        if sp.issparse(X):
            rows[:, : X.shape[1]] = self._zero_image
            _scatter(frozen(X.indptr), frozen(X.indices), frozen(X.data), frozen(self._map), rows)
        else:
            _scale_dense(frozen(X), frozen(self._map), rows)
        return rows

    def _sparse_rows(self, X: Matrix) -> SparseRows:
        given = (X.indptr, X.indices, X.data) if sp.issparse(X) else compress(frozen(X))
        filled, places = self._filled
        most = len(given[2]) + X.shape[0] * len(filled)
        starts = np.zeros(X.shape[0] + 1, dtype=np.int64)
        rows = SparseRows(starts, np.empty(most, np.int32), np.empty(most, np.float32))
        inputs = map(frozen, (*given, self._map, self._zero_image, filled, places))
        _scale_sparse(rows, *inputs)
        return SparseRows(starts, rows.columns[: starts[-1]], rows.values[: starts[-1]])


def range_scaler(low: Array, high: Array, *, sparse: bool) -> Scaler:
    """Give each range length 1, measured from its point nearest 0, so that zeros stay zeros."""
    half = high / 2 - low / 2
    # A column that differs only by rounding is constant: scaling it would magnify noise.
    varies = half > 2 * np.finfo(float).eps * np.maximum(abs(low), abs(high)) + 1e-300
    factor = np.divide(0.5, half, out=np.zeros(len(low)), where=varies)
    return Scaler(low, high, np.clip(0, low, high), factor, sparse)


@kernel
def _summarise_dense(X: Array, low: Array, high: Array, nonzeros: Array) -> None:
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value = X[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]
            nonzeros[column] += value != 0


@kernel
def _summarise_sparse(
    columns: Array, values: Array, low: Array, high: Array, nonzeros: Array
) -> None:
    for entry in range(len(values)):
        column, value = columns[entry], values[entry]
        low[column] = value if value < low[column] else low[column]
        high[column] = value if value > high[column] else high[column]
        nonzeros[column] += 1


@subroutine
def _scaled(value: float, column: int, mapping: Array) -> float:
    value = mapping[0, column] if value < mapping[0, column] else value
    value = mapping[1, column] if value > mapping[1, column] else value
    return (value - mapping[2, column]) * mapping[3, column]


@kernel
def _scale_dense(X: Array, mapping: Array, rows: Array) -> None:
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            rows[row, column] = _scaled(X[row, column], column, mapping)


@kernel
def _scatter(starts: Array, columns: Array, values: Array, mapping: Array, rows: Array) -> None:
    for row in range(len(rows)):
        for entry in range(starts[row], starts[row + 1]):
            rows[row, columns[entry]] = _scaled(values[entry], columns[entry], mapping)


@kernel
def _scale_sparse(
    rows: SparseRows,
    starts: Array,
    columns: Array,
    values: Array,
    mapping: Array,
    zero_image: Array,
    filled: Array,
    places: Array,
) -> None:
    end = 0
    for row in range(len(starts) - 1):
        first = end
        for place in range(len(filled)):
            rows.columns[end], rows.values[end] = filled[place], zero_image[filled[place]]
            end += 1
        for entry in range(starts[row], starts[row + 1]):
            column = columns[entry]
            at = first + places[column]
            if at < first:
                at = end
                end += 1
            rows.columns[at], rows.values[at] = column, _scaled(values[entry], column, mapping)
        rows.starts[row + 1] = end
