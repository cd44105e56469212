"""Solve with a kernel matrix, of which only the lower half is ever made."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from skml_ext._core.types import Array

_BLOCK_ROWS = 256
_MOST_FILLING_STEPS, _FILLING_TOL = 25, 0.02


class Cholesky:
    """A float32 factor L, by blocks of rows. Its first rows factor the matrix's first rows.

    It is built from matrix products, which unlike LAPACK's wrappers let threads and Ctrl-C through.
    """

    def __init__(self, lower_rows: Callable[[int, int], Array], stops: Sequence[int]) -> None:
        """`lower_rows(a, b)` is the matrix's `[a:b, :b]`. Solving may end at any of `stops`."""
        # Each block has its start, its stop, its part left of the diagonal, and that one's inverse.
        self._blocks: list[tuple[int, int, Array, Array]] = []
        for start, stop in pairwise(sorted({*range(0, max(stops), _BLOCK_ROWS), *stops})):
            rows = lower_rows(start, stop)
            for a, b, left, inverse in self._blocks:
                rows[:, a:b] = (rows[:, a:b] - rows[:, :a] @ left.T) @ inverse.T
            left = rows[:, :start]
            corner = np.linalg.cholesky(rows[:, start:] - left @ left.T)
            inverse = np.ascontiguousarray(lapack.strtri(corner, lower=True)[0])
            self._blocks.append((start, stop, left, inverse))

    def forward(self, values: Array) -> Array:
        """L⁻¹ times `values`, which has a row for each of the first rows."""
        result = np.empty_like(values)
        for start, stop, left, inverse in self._blocks:
            if stop <= len(values):
                result[start:stop] = inverse @ (values[start:stop] - left @ result[:start])
        return result

    def solve(self, values: Array) -> Array:
        """The inverse of the matrix's first rows and columns, times `values`."""
        result = self.forward(values)
        for start, stop, left, inverse in reversed(self._blocks):
            if stop <= len(values):
                result[start:stop] = inverse.T @ result[start:stop]
                result[:start] -= left.T @ result[start:stop]
        return result

    def extend(self, values: Array) -> Array:
        """What a regression on the first rows' `values` predicts for the other rows."""
        solved, count = self.forward(values), len(values)
        later = [left[:, :count] @ solved for start, _, left, _ in self._blocks if start >= count]
        return np.vstack(later)

    def filled(self, values: Array, unknown: Array) -> Array:
        """`values`, with each unknown cell as its column's known cells predict it.

        Such a cell gets a coefficient of 0, as if its row were left out for that column alone.
        Conjugate gradients find them, for all columns at once.
        """
        values = values * ~unknown
        rest = -self.solve(values) * unknown
        direction, size = rest, _dots(rest, rest)
        goal = size * _FILLING_TOL**2
        for _ in range(_MOST_FILLING_STEPS):
            if (size <= goal).all():
                break
            image = self.solve(direction) * unknown
            step = size / (_dots(direction, image) + 1e-20)
            values, rest = values + step * direction, rest - step * image
            size, before = _dots(rest, rest), size
            direction = rest + size / (before + 1e-20) * direction
        return values


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b)
