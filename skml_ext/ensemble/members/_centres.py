"""Rows split by how full their columns are, and the kernel exp(−distance) between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.products import as_panels, multiply, multiply_sparse
from skml_ext._compute.rows import SparseRows, as_matrix, count_rows, frozen_rows
from skml_ext._compute.simd import LANES, padded
from skml_ext._core.state import require_state, stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.preprocessing._relevance import relevance
from skml_ext.preprocessing._tfidf import row_lengths

# A column this full is multiplied sooner with its zeros than without.
_DENSE_FROM = 0.12
# Added to squared distances, so that rounding near 0 cannot make the matrix indefinite.
_BLUR = 1e-3
# Beyond this distance, products with the kernel would turn subnormal and slow.
_FARTHEST = 30
# The kernel between a row and itself.
PEAK = float(np.exp(-np.sqrt(_BLUR)))


def full_columns(rows: SparseRows, width: int) -> Array:
    return np.bincount(rows.columns, minlength=width) >= _DENSE_FROM * count_rows(rows)


@stored("split_rows")
class SplitRows(NamedTuple):
    """Float32 rows: an array of the full columns, and a CSR matrix of the rest."""

    full: Array
    rest: Any

    @classmethod
    def of(cls, rows: SparseRows, is_full: Array) -> Self:
        matrix = as_matrix(rows, len(is_full))
        return cls(matrix[:, is_full].toarray(), matrix[:, ~is_full])

    def take(self, rows: Array | slice) -> "SplitRows":
        return SplitRows(self.full[rows], self.rest[rows])

    def squared_lengths(self) -> Array:
        rest = row_lengths(self.rest.data, self.rest.indptr)
        return (np.square(self.full).sum(axis=1) + rest**2).astype(np.float32)

    def variance(self) -> float:
        centre = np.append(self.full.sum(axis=0), self.rest.sum(axis=0)) / len(self.full)
        return float(self.squared_lengths().mean() - np.square(centre).sum())

    def relevance(self, targets: Targets) -> Array:
        rest = SparseRows(self.rest.indptr, self.rest.indices, self.rest.data)
        parts = (self.full, self.full.shape[1]), (rest, self.rest.shape[1])
        return np.concatenate([relevance(rows, width, targets) for rows, width in parts if width])

    def weighted(self, factors: Array, length: float) -> "SplitRows":
        """Multiply the columns by `factors`, then bring rows to `length` unless that is 0."""
        first, second = np.split(factors.astype(np.float32), [self.full.shape[1]])
        parts = self.rest.data * second[self.rest.indices], self.rest.indices, self.rest.indptr
        rows = SplitRows(self.full * first, sp.csr_matrix(parts, self.rest.shape))
        if length:
            stretch = np.float32(length) / np.sqrt(np.maximum(rows.squared_lengths(), 1e-30))
            rows.full[:] *= stretch[:, None]
            rows.rest.data *= np.repeat(stretch, np.diff(rows.rest.indptr))
        return rows


@stored("centres")
@dataclass(frozen=True)
class Centres:
    """Training rows, already `weighted` with `factors` and `length`."""

    rows: SplitRows
    factors: Array
    length: float

    def __call__(self, rows: SplitRows, stop: int) -> Array:
        """The kernel from weighted `rows` to the first `stop` centres."""
        panels, columns, norms = self._layout
        which = np.arange(len(rows.full))
        values = multiply(rows.full, which, panels[: padded(stop) // LANES])[:, :stop]
        if len(columns.values):
            products = np.zeros((len(which), len(norms)), dtype=np.float32)
            multiply_sparse(_as_rows(rows.rest), columns, products)
            values += products[:, :stop]
        values = values * np.float32(-2)
        values += norms[:stop]
        values += rows.squared_lengths()[:, None] + np.float32(_BLUR)
        np.sqrt(np.clip(values, _BLUR, _FARTHEST**2, out=values), out=values)
        return np.exp(np.negative(values, out=values), out=values)

    @cached_property
    def _layout(self) -> tuple[Array, SparseRows, Array]:
        full, rest = self.rows
        return as_panels(full.T), _as_rows(rest.tocsc()), self.rows.squared_lengths()

    def check(self, count: int, is_full: Array) -> None:
        shapes = [(count, int(is_full.sum())), (count, int((~is_full).sum()))]
        require_state([part.shape for part in self.rows] == shapes, "set of centres")
        self.rows.rest.check_format()


def _as_rows(matrix: Any) -> SparseRows:
    starts, columns = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
    return frozen_rows(SparseRows(starts, columns, matrix.data))
