"""Dot products between rows that round alike whatever rows come with them, as BLAS's do not."""

import numpy as np

from skml_ext._compute.jit import frozen, kernel, subroutine
from skml_ext._compute.rows import SparseRows
from skml_ext._compute.simd import LANES, aligned_zeros, element, fma, load, padded, splat, store
from skml_ext._core.types import Array

_TILE_ROWS = 8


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


@kernel
def _multiply(left: Array, which: Array, panels: Array, result: Array) -> None:
    """Fill `result` with `left[which] @ panels`, eight rows by one panel at a time."""
    depth, stride, width, last = panels.shape[1], left.shape[1], result.shape[1], len(which) - 1
    for panel in range(len(panels)):
        for r0 in range(0, len(which), _TILE_ROWS):
            # A short tile repeats its last row.
            r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
            r4, r5, r6 = min(r0 + 4, last), min(r0 + 5, last), min(r0 + 6, last)
            r7 = min(r0 + 7, last)
            a0, a1, a2, a3 = which[r0], which[r1], which[r2], which[r3]
            a4, a5, a6, a7 = which[r4], which[r5], which[r6], which[r7]
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
            for step in range(depth):
                right = load(panels, (panel * depth + step) * LANES)
                s0 = fma(element(left, a0 * stride + step), right, s0)
                s1 = fma(element(left, a1 * stride + step), right, s1)
                s2 = fma(element(left, a2 * stride + step), right, s2)
                s3 = fma(element(left, a3 * stride + step), right, s3)
                s4 = fma(element(left, a4 * stride + step), right, s4)
                s5 = fma(element(left, a5 * stride + step), right, s5)
                s6 = fma(element(left, a6 * stride + step), right, s6)
                s7 = fma(element(left, a7 * stride + step), right, s7)
            for row, total in (
                (r0, s0), (r1, s1), (r2, s2), (r3, s3), (r4, s4), (r5, s5), (r6, s6), (r7, s7)
            ):  # fmt: skip
                store(result, row * width + panel * LANES, total)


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
