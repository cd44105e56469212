"""scikit-learn's kernel functions, between new rows and the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skml_ext._compute.rows import Rows
from skml_ext._compute.space import Space
from skml_ext._core.state import stored
from skml_ext._core.types import Array

# Kernel values stop here, so that sums of them fit in float32.
LARGEST = 1e25
# Below this exponent, products with the kernel would turn subnormal and slow.
_LEAST_EXPONENT = -40
# Up to this size, float32 gets the terms of an exponent right to about 1e-4.
_FLOAT32_EXPONENTS = 500


@stored("similarity")
@dataclass(frozen=True)
class Similarity:
    """A kernel function. `gamma` is in the units of the space."""

    space: Space
    kind: str
    gamma: float
    degree: int
    coef0: float

    @classmethod
    def over(cls, space: Space, kind: str, gamma: float | str, degree: int, coef0: float) -> Self:
        if kind == "linear":
            factor = space.unit * space.unit
        elif gamma == "scale":
            factor = 1 / (space.total_variance() or 1)
        else:
            given = 1 / len(space.scaler.low) if gamma == "auto" else float(gamma)
            factor = given * space.unit * space.unit
        return cls(space, kind, min(factor, LARGEST), int(degree), float(coef0))

    def __call__(self, rows: Rows) -> Array:
        """A float32 row for each of `rows`, and a column for each training row."""
        with np.errstate(over="ignore"):
            return self._of_distances(rows) if self.kind == "rbf" else self._of_products(rows)

    def _of_distances(self, rows: Rows) -> Array:
        # A narrow kernel magnifies what cancels in |a|² + |b|² − 2 a·b.
        narrow = self.gamma * self.space.norms.max() > _FLOAT32_EXPONENTS
        exponents = self.space.squared_distances(rows, precise=narrow)
        exponents *= -self.gamma
        np.clip(exponents, _LEAST_EXPONENT, 0, out=exponents)
        return np.exp(exponents, out=exponents).astype(np.float32, copy=False)

    def _of_products(self, rows: Rows) -> Array:
        values = self.space.products(rows)[:, : len(self.space.norms)] * self.gamma
        if self.kind != "linear":
            values += self.coef0
            values = _power(values, self.degree) if self.kind == "poly" else np.tanh(values)
        return np.clip(values, -LARGEST, LARGEST, out=values)


def _power(base: Array, exponent: int) -> Array:
    """By repeated squaring, which is many times faster than `**`."""
    result = base.copy()
    for bit in f"{exponent:b}"[1:]:
        result *= result
        if bit == "1":
            result *= base
    return result
