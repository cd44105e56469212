"""MULAN's ways, where the figures that the papers print depend on them."""

import numpy as np

from skml_ext._core.types import Array

_MULTIPLIER = 0x5DEECE66D


def folds(n_rows: int, n_folds: int = 10) -> list[tuple[Array, Array]]:
    """The (training, test) rows of MULAN's cross-validation: a shuffle by Java's `Random(1)`."""
    order, state = np.arange(n_rows), 1 ^ _MULTIPLIER
    for place in range(n_rows - 1, 0, -1):
        state = (_MULTIPLIER * state + 11) % 2**48
        bits, bound = state >> 17, place + 1
        other = bits * bound >> 31 if bound.bit_count() == 1 else bits % bound
        order[[place, other]] = order[[other, place]]
    parts = np.array_split(order, n_folds)
    return [(np.concatenate(parts[:k] + parts[k + 1 :]), parts[k]) for k in range(n_folds)]
