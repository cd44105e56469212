"""Standardise inputs, from statistics that can be merged chunk by chunk."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.bounds import StreamBounds, robust_columns
from skml_ext._compute.jit import kernel
from skml_ext._compute.rows import SparseRows
from skml_ext._compute.scaling import ColumnSummary, Scaler, range_scaler, summarise_columns
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix
from skml_ext.preprocessing._scalings import is_mostly_zero

# New values are clipped this many training ranges out, which also holds down a sentinel.
_REACH = 0.5


@stored("moments")
class Moments(NamedTuple):
    """Column means and variances, in units of each column's range so that nothing overflows."""

    columns: ColumnSummary
    mean: Array
    variance: Array
    mostly_zero: bool

    @classmethod
    def of(
        cls, X: Matrix, weights: Array | None = None, columns: ColumnSummary | None = None
    ) -> Self:
        """Of X clipped to the ranges of `columns`, by default its `robust_columns`."""
        columns = robust_columns(X) if columns is None else columns
        rows = range_scaler(columns.low, columns.high, sparse=columns.suits_sparse_rows).transform(
            X
        )
        weights = np.ones(X.shape[0]) if weights is None else weights / weights.mean()
        sums, squares = np.zeros((2, X.shape[1]))
        if isinstance(rows, SparseRows):
            _add_sparse_powers(rows, weights, sums, squares)
        else:
            _add_dense_powers(rows, weights, sums, squares)
        mean = sums / X.shape[0]
        return cls(
            columns, mean, np.maximum(squares / X.shape[0] - mean**2, 0), is_mostly_zero(columns)
        )

    def _ranges(self) -> Scaler:
        return range_scaler(
            self.columns.low, self.columns.high, sparse=self.columns.suits_sparse_rows
        )

    def extended(
        self, X: Matrix, weights: Array | None, bounds: StreamBounds | None
    ) -> tuple["Moments", StreamBounds]:
        """Take in a chunk of a stream, with its outliers clipped."""
        low, high, _, n_rows = self.columns
        bounds = bounds or StreamBounds.after_fit(low, high, n_rows)
        wider = bounds.extended(X)
        if (wider.low > bounds.low).any() or (wider.high < bounds.high).any():
            # An outlier among the very first rows has shown itself. Those rows are still at hand.
            X = sp.vstack([bounds.recent, sp.csr_matrix(X)], "csr")
            return Moments.of(X)._replace(mostly_zero=self.mostly_zero), wider
        own = summarise_columns(X)
        low, high = (np.clip(edge, wider.low, wider.high) for edge in own[:2])
        return self.merged(Moments.of(X, weights, own._replace(low=low, high=high))), wider

    def merged(self, other: "Moments") -> "Moments":
        a, b = self.columns, other.columns
        low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
        columns = ColumnSummary(low, high, a.nonzeros + b.nonzeros, a.n_rows + b.n_rows)
        ranges = range_scaler(low, high, sparse=False)
        mean, square = np.zeros((2, len(low)))
        for part in (self, other):
            factor, shift = part._ranges().conversion_to(ranges)
            part_mean, share = part.mean * factor + shift, part.columns.n_rows / columns.n_rows
            mean += share * part_mean
            square += share * (part.variance * factor**2 + part_mean**2)
        return Moments(columns, mean, np.maximum(square - mean**2, 0), self.mostly_zero)

    def scaler(self) -> Scaler:
        """Centre each column and divide by its standard deviation, unless it is an indicator.

        The deviation would blow up a rare word or category until L2 no longer restrained it, so
        those columns get the step of a balanced one, which is 2.
        """
        ranges, columns = self._ranges(), self.columns
        # Only a column that sits at the two ends of its range reaches this variance.
        above_low = self.mean - (ranges.low - ranges.origin) * ranges.factor
        two_valued = self.variance >= above_low * (1 - above_low) * (1 - 1e-5)
        mean, spread = self.mean, np.where(two_valued, 0.5, np.sqrt(self.variance))
        if self.mostly_zero:
            # Mostly-zero columns are not centred, which would fill them in.
            share = np.maximum(columns.nonzeros, 1) / columns.n_rows
            typical_nonzero = np.sqrt((self.variance + mean**2) / share)
            spread = np.where(share < 0.5, typical_nonzero / 2, spread)
            mean = np.where(share < 0.5, 0, mean)
        usable = (ranges.factor > 0) & (spread > 0)
        factor = np.divide(ranges.factor, spread, out=np.zeros(len(mean)), where=usable)
        origin = ranges.origin + mean * ranges.unit_lengths
        with np.errstate(over="ignore"):
            reach = np.minimum(_REACH * ranges.unit_lengths, np.finfo(float).max)
            return Scaler(ranges.low - reach, ranges.high + reach, origin, factor, ranges.sparse)


@kernel
def _add_dense_powers(rows: Array, weights: Array, sums: Array, squares: Array) -> None:
    for row in range(len(rows)):
        weight = weights[row]
        for column in range(len(sums)):
            value = np.float64(rows[row, column])
            sums[column] += weight * value
            squares[column] += weight * value * value


@kernel
def _add_sparse_powers(rows: SparseRows, weights: Array, sums: Array, squares: Array) -> None:
    for row in range(len(weights)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            value = np.float64(rows.values[entry])
            sums[rows.columns[entry]] += weights[row] * value
            squares[rows.columns[entry]] += weights[row] * value * value
