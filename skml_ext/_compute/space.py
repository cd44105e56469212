"""The training rows, kept for dot products and distances with new rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from skml_ext._compute.bounds import clipped, robust_columns
from skml_ext._compute.products import as_panels, multiply, multiply_sparse
from skml_ext._compute.rows import (
    Rows,
    SparseRows,
    count_rows,
    count_values,
    frozen_rows,
    with_padding,
)
from skml_ext._compute.scaling import Scaler, range_scaler, summarise_columns
from skml_ext._core.memory import require_memory
from skml_ext._core.params import BOOLEAN, one_of
from skml_ext._core.state import stored
from skml_ext._core.threads import RowCost
from skml_ext._core.types import Array, Matrix

SCALE_RULE = one_of("auto") | BOOLEAN

_COMPARABLE_RANGES = 10
# New values are clipped this many training ranges out, so that float32 holds their squares.
_REACH = 1e9


@stored("space")
@dataclass(frozen=True)
class Space:
    """Training rows as float32, scaled to lengths of about 1.

    Attributes
    ----------
    scaler : Scaler
        Brings new rows into the space.
    rescaled : bool
        Whether each feature was divided by its own range.
    unit : float
        What a length of 1 here is in the user's units, if not rescaled.
    rows : dense or sparse rows
    columns : dense or sparse rows
        The transpose; in panels of 16 training rows if dense.
    norms : ndarray
        The rows' squared lengths.
    """

    scaler: Scaler
    rescaled: bool
    unit: float
    rows: Rows
    columns: Rows
    norms: Array

    @classmethod
    def learn(cls, X: Matrix, scale: bool | str, *, may_shift: bool = True) -> Self:
        whole = summarise_columns(X)
        summary = robust_columns(X) if scale else whole
        is_clipped = (summary.low > whole.low) | (summary.high < whole.high)
        if is_clipped.any():
            X = clipped(X, summary.low, summary.high)
        scaler, unit = (
            range_scaler(summary.low, summary.high, sparse=summary.suits_sparse_rows),
            1.0,
        )
        rescaled = _needs_rescaling(X, scaler) if isinstance(scale, str) else bool(scale)
        if not rescaled:
            scaler, unit = _in_one_unit(scaler, may_shift, keep_constant=not scale)
        scaler = _reaching_out(scaler, is_clipped)
        rows = scaler.transform(X)
        require_memory(8 * count_values(rows), "Keeping the training rows", "Use fewer rows.")
        return cls(scaler, rescaled, unit, rows, _transpose(rows, X.shape[1]), squared_norms(rows))

    def _state(self) -> dict[str, Any]:
        rows, width = self.rows, len(self.scaler.low)
        plain = tuple(rows) if isinstance(rows, SparseRows) else rows[:, :width]
        return {"scaler": self.scaler, "rescaled": self.rescaled, "unit": self.unit, "rows": plain}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        plain, width = state["rows"], len(state["scaler"].low)
        if state["scaler"].sparse:
            rows: Rows = SparseRows(*plain)
            matrix = sp.csr_matrix(plain[::-1], shape=(len(plain[0]) - 1, width), copy=True)
            matrix.check_format(full_check=True)
        else:
            rows = with_padding(plain.reshape(-1, width))
        return cls(
            **{**state, "rows": rows}, columns=_transpose(rows, width), norms=squared_norms(rows)
        )

    @property
    def row_cost(self) -> RowCost:
        """Of one new row's products with all the training rows."""
        n_rows = len(self.norms)
        return RowCost(count_values(self.rows) + 16 * n_rows, n_rows)

    def products(self, rows: Rows) -> Array:
        """Each of `rows` times each training row, padded to whole vectors if dense."""
        if not isinstance(rows, SparseRows):
            return multiply(rows, np.arange(len(rows)), frozen_rows(self.columns))
        return self._sparse_products(rows, np.float32)

    def _sparse_products(self, rows: SparseRows, dtype: type) -> Array:
        result: Array = np.zeros((count_rows(rows), len(self.norms)), dtype=dtype)
        multiply_sparse(frozen_rows(rows), frozen_rows(self.columns), result)
        return result

    def squared_distances(self, rows: Rows, *, precise: bool) -> Array:
        """From each of `rows` to each training row; in float32 and by products unless `precise`."""
        if not precise:
            result = self.products(rows)[:, : len(self.norms)]
        elif isinstance(rows, SparseRows):
            result = self._sparse_products(rows, np.float64)
        else:
            return cdist(rows, self.rows, "sqeuclidean")
        result = result * -2
        result += self.norms.astype(result.dtype)
        result += squared_norms(rows).astype(result.dtype)[:, None]
        return result

    def total_variance(self) -> float:
        """The mean squared distance of a training row from their centre."""
        if isinstance(self.rows, SparseRows):
            sums = np.bincount(self.rows.columns, self.rows.values)
        else:
            sums = self.rows.sum(axis=0, dtype=np.float64)
        return max(0.0, float(self.norms.mean() - np.square(sums / len(self.norms)).sum()))


def squared_norms(rows: Rows) -> Array:
    if not isinstance(rows, SparseRows):
        return np.square(rows, dtype=np.float64).sum(axis=1)
    owners = np.repeat(np.arange(count_rows(rows)), np.diff(rows.starts))
    squares = np.square(rows.values, dtype=np.float64)
    return np.bincount(owners, squares, count_rows(rows)).astype(np.float64)


def _transpose(rows: Rows, width: int) -> Rows:
    if not isinstance(rows, SparseRows):
        return as_panels(rows[:, :width].T)
    shape = count_rows(rows), width
    columns = sp.csr_matrix((rows.values, rows.columns, rows.starts), shape=shape).tocsc()
    # Unsigned positions spare the kernels a test for negative ones.
    return SparseRows(
        columns.indptr.astype(np.uint64), columns.indices.astype(np.uint32), columns.data
    )


def _needs_rescaling(X: Matrix, by_range: Scaler) -> bool:
    """Whether the features look as if they were in different units."""
    factors = by_range.factor[by_range.factor > 0]
    if len(factors) == 0 or factors.max() <= _COMPARABLE_RANGES * factors.min():
        return False
    if by_range.low.min() < -1 or by_range.high.max() > 1:
        return True
    # Rows of length 1, such as tf-idf, have been scaled on purpose.
    norms = np.asarray((X.multiply(X) if sp.issparse(X) else X * X).sum(axis=1))
    return not np.allclose(norms[norms > 0], 1, atol=1e-3)


def _in_one_unit(by_range: Scaler, may_shift: bool, keep_constant: bool) -> tuple[Scaler, float]:
    """Divide all features by one number. The shift removes offsets before they can cancel."""
    origin = by_range.origin * may_shift
    used = (by_range.factor > 0) | keep_constant
    largest = np.maximum(by_range.high - origin, origin - by_range.low)[used].max(initial=0)
    # A power of two rounds nothing, so equal distances stay equal.
    unit = 2.0 ** float(np.clip(np.ceil(np.log2(largest or 1)), -1000, 1023))
    return replace(by_range, origin=origin, factor=used / unit), unit


def _reaching_out(scaler: Scaler, is_clipped: Array) -> Scaler:
    """Let new values lie outside the training range, as far as float32 can follow.

    A column that had outliers will have more, and stays clipped.
    """
    with np.errstate(over="ignore"):
        reach = np.minimum(_REACH * scaler.unit_lengths, np.finfo(float).max)
        low = np.where(is_clipped, scaler.low, scaler.origin - reach)
        return replace(
            scaler, low=low, high=np.where(is_clipped, scaler.high, scaler.origin + reach)
        )
