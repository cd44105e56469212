"""Feature ranges that survive sentinels and typing errors.

A value is an outlier when it and a few others lie beyond a gap several times as wide as all the
rest. Long tails have no such gap and keep their range, and so do indicators, however rare.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.scaling import ColumnSummary, summarise_columns
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import dense

_GAP_IN_WIDTHS = 3
# Outliers are clipped this many widths beyond the rest, and so can still be told from it.
_MARGIN = 0.25
_SAMPLED_ROWS = 64
_VALUES_PER_SORT = 2**21
_RECENT_ROWS = 64


def robust_columns(X: Matrix) -> ColumnSummary:
    """`summarise_columns`, with each range drawn in from its outliers."""
    columns = summarise_columns(X)
    low, high = _ranges(X, columns)[1]
    return columns._replace(low=low, high=high)


def clipped(X: Matrix, low: Array, high: Array) -> Matrix:
    """A copy of a checked X within the ranges. A sparse X keeps its zeros."""
    if not sp.issparse(X):
        return np.clip(X, low, high)
    X = X.copy()
    np.clip(X.data, low[X.indices], high[X.indices], out=X.data)
    X.eliminate_zeros()
    return X


@stored("stream_bounds")
@dataclass(frozen=True)
class StreamBounds:
    """Ranges that follow a stream. `core` is as `low` and `high`, less the margin for outliers.

    A chunk may be one row, so it is judged among the rows just before it. A lasting shift soon
    fills those, and is then no outlier.
    """

    low: Array
    high: Array
    core: Array
    recent: Matrix
    n_rows: int

    @classmethod
    def of(cls, X: Matrix) -> Self:
        core, (low, high) = _ranges(X, summarise_columns(X))
        return cls(low, high, core, sp.csr_matrix(X[-_RECENT_ROWS:]), X.shape[0])

    @classmethod
    def after_fit(cls, low: Array, high: Array, n_rows: int) -> Self:
        """Continue from ranges whose rows are gone."""
        none = sp.csr_matrix((0, len(low)))
        return cls(low, high, np.array([low, high]), none, max(n_rows, _RECENT_ROWS))

    def extended(self, X: Matrix) -> Self:
        """The ranges after one more chunk. They never shrink, but among the very first rows."""
        before = self.recent if self.n_rows < _RECENT_ROWS else sp.vstack([self.core, self.recent])
        rows = sp.vstack([before, sp.csr_matrix(X)], "csr") if sp.issparse(X) else None
        rows = np.vstack([before.toarray(), X]) if rows is None else rows
        recent = sp.csr_matrix(rows[-min(_RECENT_ROWS, self.recent.shape[0] + X.shape[0]) :])
        columns, n_rows = summarise_columns(rows), self.n_rows + X.shape[0]
        if self.n_rows < _RECENT_ROWS:
            core, bounds = _ranges(rows, columns)
        elif ((columns.low >= self.low) & (columns.high <= self.high)).all():
            return type(self)(self.low, self.high, self.core, recent, n_rows)
        else:
            core, bounds = _ranges(rows, columns, self.core)
            bounds = np.array([np.minimum(bounds[0], self.low), np.maximum(bounds[1], self.high)])
        return type(self)(bounds[0], bounds[1], core, recent, n_rows)


@np.errstate(over="ignore", invalid="ignore")
def _ranges(X: Matrix, columns: ColumnSummary, trusted: Array | None = None) -> tuple[Array, Array]:
    """The (low, high) of the columns without their outliers, and those with a margin for them."""
    whole = np.array([columns.low, columns.high])
    core, bounds = whole.copy(), whole.copy()
    if columns.suits_sparse_rows:
        X = sp.csr_matrix(X)
        suspects = _sparse_suspects(X, columns)
    else:
        suspects = _dense_suspects(X, whole)
    if not len(suspects):
        return core, bounds
    part = sp.csc_matrix(X[:, suspects])
    for place, column in enumerate(suspects):
        values = part.data[part.indptr[place] : part.indptr[place + 1]]
        inside = None if trusted is None else trusted[:, column]
        core[:, column], bounds[:, column] = _without_outliers(values, X.shape[0], inside)
    # A whole row of one sentinel also reaches columns that are otherwise constant.
    for side in (0, 1):
        found, counts = np.unique(whole[side, core[side] != whole[side]], return_counts=True)
        for sentinel in found[(counts >= max(3, X.shape[1] / 10)) & (found != 0)]:
            left = np.flatnonzero(
                (core[side] == sentinel) & (columns.nonzeros <= X.shape[0] / 20 + 1)
            )
            core[side, left] = bounds[side, left] = 0
    return core, bounds


def _sparse_suspects(X: Matrix, columns: ColumnSummary) -> Array:
    """Columns whose largest values are far above their smallest, with next to nothing between."""
    sizes, largest = abs(X.data), np.maximum(-columns.low, columns.high)
    smallest = largest.copy()
    np.minimum.at(smallest, X.indices, sizes)
    is_suspect = largest > 8 * smallest
    if is_suspect.any():
        shares = sizes / largest[X.indices]
        between = np.bincount(X.indices[(shares > 0.25) & (shares < 1)], minlength=X.shape[1])
        is_suspect &= between <= 1 + columns.nonzeros // 100
    return np.flatnonzero(is_suspect | (columns.nonzeros > 0.9 * X.shape[0]))


def _dense_suspects(X: Matrix, whole: Array) -> Array:
    """Columns with a wide gap in them: by a sample first, and then by all the rows."""
    sample = _sorted_columns(X[:: 1 + X.shape[0] // _SAMPLED_ROWS])
    wide = 0.4 * (whole[1] - whole[0])
    tail = sample.shape[1] // 20
    inner = np.column_stack([whole[0], sample[:, tail : sample.shape[1] - tail], whole[1]])
    suspects = np.flatnonzero(np.diff(inner).max(axis=1) > wide)
    if not len(suspects):
        return suspects
    kept = []
    for block in np.array_split(suspects, 1 + len(suspects) * X.shape[0] // _VALUES_PER_SORT):
        gaps = np.diff(_sorted_columns(X[:, block]))
        widest = gaps.max(axis=1, initial=0)
        finest = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
        kept.append(block[(widest > wide[block]) & (widest > 2 * _GAP_IN_WIDTHS * finest)])
    return np.concatenate(kept)


def _sorted_columns(X: Matrix) -> Array:
    return np.sort(np.ascontiguousarray(dense(X).T))


def _without_outliers(nonzeros: Array, n_rows: int, trusted: Array | None) -> tuple[Array, Array]:
    n_zeros = n_rows - len(nonzeros)
    values, repeats = np.unique(np.append(nonzeros, np.zeros(n_zeros)), return_counts=True)
    if (count := len(values)) < 3:
        return values[[0, -1]], values[[0, -1]]
    # The tightest half of the distinct values is no outlier, however often a sentinel repeats.
    half = max(2, count // 2)
    start = int(np.argmin(values[half - 1 :] - values[: count - half + 1]))
    inside = [values[start], values[start + half - 1], *(() if trusted is None else trusted)]
    many_zeros = n_zeros > max(1, n_rows / 10)
    inside += [0.0] * many_zeros
    high = _last_inlier(values, repeats, min(inside), max(inside))
    low = -_last_inlier(-values[::-1], repeats[::-1], -high, -min(inside))
    n_outliers = np.count_nonzero((nonzeros < low) | (nonzeros > high))
    stays_two_valued = np.count_nonzero((values >= low) & (values <= high)) == 2
    margin = 0 if stays_two_valued and n_outliers <= 1 + n_rows / 20 else _MARGIN * (high - low)
    # Counts stay counts: a sentinel gives them no sign that they lacked.
    below = 0 if many_zeros and low == 0 and n_outliers <= 1 + n_rows / 20 else margin
    bounds = max(low - below, values[0]), min(high + margin, values[-1])
    return np.array([low, high]), np.array(bounds)


def _last_inlier(ascending: Array, repeats: Array, low: float, high: float) -> float:
    """Walk up from `high` to the first wide gap that has only a few distinct values beyond it."""
    count = len(ascending)
    start = max(np.searchsorted(ascending, high), count - 1 - max(3, count // 10))
    tail, rows_beyond = ascending[start:], np.cumsum(repeats[:start:-1])[::-1]
    # Among a few values, wide gaps come by chance, and common levels are no outliers.
    wide = np.diff(tail) > (_GAP_IN_WIDTHS + 300 / count**2) * (tail[:-1] - low)
    wide &= (np.arange(len(wide), 0, -1) <= max(1, count // 10)) | (
        20 * rows_beyond <= repeats.sum()
    )
    return float(tail[np.argmax(wide)] if wide.any() else ascending[-1])
