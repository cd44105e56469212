"""Dot products between rows that round alike whatever rows come with them, as BLAS's do not."""

from typing import Any, TypeAlias

import numpy as np

from skml_ext._compute.jit import frozen, kernel, subroutine
from skml_ext._compute.rows import SparseRows
from skml_ext._compute.simd import LANES, aligned_zeros, element, fma, load, padded, splat, store
from skml_ext._core.types import Array

_TILE_ROWS = 8
Eight: TypeAlias = tuple[Any, ...]


def as_panels(matrix: Array) -> Array:
    """Cut a matrix into float32 panels of 16 columns, as `multiply` takes it."""
    depth, width = matrix.shape
    panels = aligned_zeros(padded(width) // LANES, depth, LANES)
    for panel, start in zip(panels, range(0, width, LANES), strict=True):
        panel[:, : width - start] = matrix[:, start : start + LANES]
    return panels


def multiply(left: Array, which: Array, panels: Array) -> Array:
    """`left[which] @ panels`."""
    result = np.empty((len(which), len(panels) * LANES), dtype=np.float32)
    _multiply(frozen(left), which, frozen(panels), result)
    return result


@subroutine
def add_tile(
    A: Array, rows: Eight, stride: int, B: Array, b: int, step: int, depth: int, sums: Eight
) -> Eight:
    """Add eight rows of A, times one vector's width of B, to sums that stay in registers.

    The rows start at the positions `rows`, with elements `stride` apart. B's vectors start at `b`,
    `step` apart.
    """
    a0, a1, a2, a3, a4, a5, a6, a7 = rows
    s0, s1, s2, s3, s4, s5, s6, s7 = sums
    for k in range(depth):
        vector, at = load(B, b + k * step), k * stride
        s0 = fma(element(A, a0 + at), vector, s0)
        s1 = fma(element(A, a1 + at), vector, s1)
        s2 = fma(element(A, a2 + at), vector, s2)
        s3 = fma(element(A, a3 + at), vector, s3)
        s4 = fma(element(A, a4 + at), vector, s4)
        s5 = fma(element(A, a5 + at), vector, s5)
        s6 = fma(element(A, a6 + at), vector, s6)
        s7 = fma(element(A, a7 + at), vector, s7)
    return s0, s1, s2, s3, s4, s5, s6, s7


@kernel
def _multiply(left: Array, which: Array, panels: Array, result: Array) -> None:
    """Fill `result` with `left[which] @ panels`, eight rows by one panel at a time."""
    depth, stride, width, last = panels.shape[1], left.shape[1], result.shape[1], len(which) - 1
    zero = splat(0.0)
    for panel in range(len(panels)):
        for r0 in range(0, len(which), _TILE_ROWS):
            # A short tile repeats its last row.
            r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
            r4, r5, r6 = min(r0 + 4, last), min(r0 + 5, last), min(r0 + 6, last)
            r7 = min(r0 + 7, last)
            starts = (
                which[r0] * stride, which[r1] * stride, which[r2] * stride, which[r3] * stride,
                which[r4] * stride, which[r5] * stride, which[r6] * stride, which[r7] * stride,
            )  # fmt: skip
            zeros = zero, zero, zero, zero, zero, zero, zero, zero
            sums = add_tile(left, starts, 1, panels, panel * depth * LANES, LANES, depth, zeros)
            for place in range(_TILE_ROWS):
                store(result, min(r0 + place, last) * width + panel * LANES, sums[place])


@subroutine
def add_products(rows: SparseRows, row: int, columns: SparseRows, totals: Array) -> None:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        feature, value = rows.columns[entry], totals.dtype.type(rows.values[entry])
        for other in range(columns.starts[feature], columns.starts[feature + 1]):
            totals[columns.columns[other]] += value * columns.values[other]


@kernel
def multiply_sparse(rows: SparseRows, columns: SparseRows, result: Array) -> None:
    for row in range(len(result)):
        add_products(rows, row, columns, result[row])
