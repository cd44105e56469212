"""Standardise inputs, from statistics that can be merged chunk by chunk."""

from typing import NamedTuple, Self

import numpy as np

from skml_ext._compute.jit import kernel
from skml_ext._compute.rows import SparseRows
from skml_ext._compute.scaling import ColumnSummary, Scaler, range_scaler, summarise_columns
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix

# Far beyond where tanh saturates, and far within float32.
_MOST_DEVIATIONS = 1e6


@stored("moments")
class Moments(NamedTuple):
    """Column means and variances, in units of each column's range so that nothing overflows."""

    columns: ColumnSummary
    mean: Array
    variance: Array
    sparse: bool

    @classmethod
    def of(cls, X: Matrix, sparse: bool | None = None) -> Self:
        columns = summarise_columns(X)
        sparse = columns.suits_sparse_rows if sparse is None else sparse
        rows = range_scaler(columns.low, columns.high, sparse=sparse).transform(X)
        sums, squares = np.zeros((2, X.shape[1]))
        if isinstance(rows, SparseRows):
            _add_sparse_powers(rows.columns, rows.values, sums, squares)
        else:
            _add_dense_powers(rows, sums, squares)
        mean = sums / X.shape[0]
        return cls(columns, mean, np.maximum(squares / X.shape[0] - mean**2, 0), sparse)

    def _ranges(self) -> Scaler:
        return range_scaler(self.columns.low, self.columns.high, sparse=self.sparse)

    def merged(self, other: "Moments") -> "Moments":
        a, b = self.columns, other.columns
        low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
        columns = ColumnSummary(low, high, a.nonzeros + b.nonzeros, a.n_rows + b.n_rows)
        ranges = range_scaler(low, high, sparse=self.sparse)
        mean, square = np.zeros((2, len(low)))
        for part in (self, other):
            factor, shift = part._ranges().conversion_to(ranges)
            part_mean, share = part.mean * factor + shift, part.columns.n_rows / columns.n_rows
            mean += share * part_mean
            square += share * (part.variance * factor**2 + part_mean**2)
        return Moments(columns, mean, np.maximum(square - mean**2, 0), self.sparse)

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
        if self.sparse:
            # Mostly-zero columns are not centred, which would fill them in.
            share = np.maximum(columns.nonzeros, 1) / columns.n_rows
            typical_nonzero = np.sqrt((self.variance + mean**2) / share)
            spread = np.where(share < 0.5, typical_nonzero / 2, spread)
            mean = np.where(share < 0.5, 0, mean)
        usable = (ranges.factor > 0) & (spread > 0)
        factor = np.divide(ranges.factor, spread, out=np.zeros(len(mean)), where=usable)
        origin = ranges.origin + mean * ranges.unit_lengths
        with np.errstate(over="ignore"):
            reach = _MOST_DEVIATIONS * spread * ranges.unit_lengths
            return Scaler(origin - reach, origin + reach, origin, factor, self.sparse)


@kernel
def _add_dense_powers(rows: Array, sums: Array, squares: Array) -> None:
    for row in range(len(rows)):
        for column in range(len(sums)):
            value = np.float64(rows[row, column])
            sums[column] += value
            squares[column] += value * value


@kernel
def _add_sparse_powers(columns: Array, values: Array, sums: Array, squares: Array) -> None:
    for entry in range(len(values)):
        value = np.float64(values[entry])
        sums[columns[entry]] += value
        squares[columns[entry]] += value * value
