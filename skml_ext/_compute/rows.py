"""The two layouts of the float32 rows that kernels read."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.jit import frozen
from skml_ext._compute.simd import aligned_zeros, padded
from skml_ext._core.types import Array


class SparseRows(NamedTuple):
    """CSR rows whose columns may be in any order."""

    starts: Array
    columns: Array
    values: Array


# Dense rows are padded with zeros to whole vectors.
Rows: TypeAlias = Array | SparseRows


def count_rows(rows: Rows) -> int:
    return len(rows.starts) - 1 if isinstance(rows, SparseRows) else len(rows)


def count_values(rows: Rows) -> int:
    return len(rows.values) if isinstance(rows, SparseRows) else rows.size


def take_rows(rows: Rows, which: Array) -> Rows:
    if not isinstance(rows, SparseRows):
        return rows[which]
    lengths = np.diff(rows.starts)[which]
    starts = np.concatenate([[0], np.cumsum(lengths)])
    entries = np.repeat(rows.starts[which] - starts[:-1], lengths) + np.arange(starts[-1])
    return SparseRows(starts, rows.columns[entries], rows.values[entries])


def with_padding(values: Array) -> Array:
    """A float32 copy whose last axis is filled up to whole vectors."""
    rows = aligned_zeros(*values.shape[:-1], padded(values.shape[-1]))
    rows[..., : values.shape[-1]] = values
    return rows


def as_matrix(rows: Rows, width: int) -> Any:
    """The rows as an array without padding, or as a CSR matrix of their own."""
    if isinstance(rows, SparseRows):
        return sp.csr_matrix(rows[::-1], shape=(count_rows(rows), width), copy=True)
    return rows[:, :width]


def frozen_rows(rows: Rows) -> Any:
    return SparseRows(*map(frozen, rows)) if isinstance(rows, SparseRows) else frozen(rows)


def compress(X: Array) -> tuple[Array, Array, Array]:
    """CSR arrays of a dense X, several times sooner than SciPy builds a matrix."""
    positions = np.flatnonzero(X != 0)
    starts = np.searchsorted(positions, np.arange(len(X) + 1) * X.shape[1])
    return starts, positions % X.shape[1], X.ravel()[positions]
