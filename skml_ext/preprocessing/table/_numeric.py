"""Fill the gaps in a table's numbers, and bring them to a scale that suits the other columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.bounds import robust_columns
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix

_MOSTLY_ZERO = 0.75
# Levels stop short of the extremes, so that a sentinel such as -999 flattens nothing.
_LEVELS = np.linspace(0.01, 0.99, 12)


@stored("table.Gaps")
@dataclass
class Gaps:
    """Each column's median, which fills its gaps, and the columns that had gaps to mark."""

    medians: Array
    marked: Array

    @classmethod
    def fit(cls, numbers: Matrix) -> Self:
        medians = np.zeros(numbers.shape[1])
        for position in _dense_columns(numbers):
            if (known := _known(numbers, position)).size:
                medians[position] = np.median(known)
        return cls(medians, np.unique(_gaps(numbers)[1]))

    def marks(self, numbers: Matrix) -> Matrix:
        rows, columns = _gaps(numbers)
        return sp.csr_matrix((np.ones(len(rows)), (rows, columns)), numbers.shape)[:, self.marked]

    def fill(self, numbers: Matrix) -> None:
        cells = numbers.data if sp.issparse(numbers) else numbers
        cells[~np.isfinite(cells)] = self.medians[_gaps(numbers)[1]]


@stored("table.Levels")
@dataclass
class Levels:
    """A column becomes its rank, from 0 to 1. One that is mostly 0 is only divided by its size."""

    divisors: Array
    ranked: Array
    levels: list[Array]

    @classmethod
    def fit(cls, numbers: Matrix) -> Self:
        finite = sp.csr_matrix(numbers, copy=True)
        finite.data[~np.isfinite(finite.data)] = 0
        finite.eliminate_zeros()
        ranges = robust_columns(finite)
        divisors = np.maximum(-ranges.low, ranges.high)
        ranked, levels = [], []
        for position in _dense_columns(numbers):
            if (known := _known(numbers, position)).size:
                found = np.unique(np.quantile(known, _LEVELS, method="nearest"))
                ranked.append(position)
                levels.append(
                    found if len(found) > 1 else np.unique(known[[known.argmin(), known.argmax()]])
                )
        divisors[ranked] = 1
        return cls(np.where(divisors > 0, divisors, 1), np.array(ranked, int), levels)

    def places(self, numbers: Matrix) -> Array:
        """Where each ranked number lies among its column's levels, counted from 0."""
        chosen = numbers[:, self.ranked]
        places = chosen.toarray() if sp.issparse(chosen) else chosen
        for column, levels in zip(places.T, self.levels, strict=True):
            found = np.interp(column, levels, np.arange(len(levels)))
            column[:] = np.where(np.isfinite(column), found, np.nan)
        return places

    def scale(self, numbers: Matrix) -> Matrix:
        ranks = self.places(numbers) / np.maximum(1, [len(levels) - 1 for levels in self.levels])
        if not sp.issparse(numbers):
            scaled = np.clip(numbers / self.divisors, -1, 1)
            scaled[:, self.ranked] = ranks
            return scaled
        others = np.setdiff1d(np.arange(numbers.shape[1]), self.ranked)
        divided = numbers[:, others]
        divided.data /= np.repeat(self.divisors[others], np.diff(divided.indptr))
        np.clip(divided.data, -1, 1, out=divided.data)
        order = np.argsort(np.concatenate([others, self.ranked]))
        return sp.hstack([divided, sp.csc_matrix(ranks)], format="csc")[:, order]

    def nearness(self, numbers: Matrix) -> Matrix:
        """A column for each level, shared between the two around a number.

        With these a linear model can prefer the middle of a range.
        """
        places = self.places(numbers)
        starts = np.cumsum([0, *map(len, self.levels)])
        rows, columns = np.nonzero(~np.isnan(places))
        shares, below = np.modf(places[rows, columns])
        below = starts[columns] + below.astype(int)
        cells = np.tile(rows, 2), np.concatenate([below, below + (shares > 0)])
        shape = len(places), starts[-1]
        return sp.coo_matrix((np.concatenate([1 - shares, shares]), cells), shape).tocsr()


def _gaps(numbers: Matrix) -> tuple[Array, Array]:
    """The rows and columns of NaN and infinities, in the order in which they are stored."""
    if not sp.issparse(numbers):
        return np.nonzero(~np.isfinite(numbers))  # type: ignore[return-value]
    entries = np.flatnonzero(~np.isfinite(numbers.data))
    return numbers.indices[entries], np.searchsorted(numbers.indptr, entries, side="right") - 1


def _dense_columns(numbers: Matrix) -> Array:
    n_filled = np.asarray((numbers != 0).sum(axis=0)).ravel()
    return np.flatnonzero(n_filled > (1 - _MOSTLY_ZERO) * numbers.shape[0])


def _known(numbers: Matrix, position: int) -> Array:
    column = numbers[:, [position]]
    column = column.toarray() if sp.issparse(column) else column
    return column[np.isfinite(column)]
