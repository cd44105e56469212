"""Iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011) on a sparse y.

It makes the folds of the iterative-stratification package, which needs a dense y and takes time
in the square of the number of labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skml_ext._core.types import Array


@dataclass
class StratifiedFolds:
    """Folds that share out each label's positive rows evenly. y is a CSR matrix."""

    n_splits: int
    random_state: int | None = None

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        random = np.random.RandomState(self.random_state)
        order = random.permutation(y.shape[0])
        folds = _folds(y[order], self.n_splits, random)[np.argsort(order)]
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def _folds(y: Any, n_folds: int, random: np.random.RandomState) -> Array:
    by_label, share = y.tocsc(), 1 / n_folds
    unplaced = np.diff(by_label.indptr)
    labels_wanted = np.outer(share * unplaced, np.ones(n_folds))
    rows_wanted = [share * y.shape[0]] * n_folds
    folds = np.full(y.shape[0], -1)

    def any_of(options: Any) -> int:
        return int(options[random.randint(len(options)) if len(options) > 1 else 0])

    def place(row: int, wanted: list[float]) -> None:
        needs = list(zip(wanted, rows_wanted, strict=True))
        most = max(needs)
        folds[row] = fold = any_of([fold for fold, need in enumerate(needs) if need == most])
        labels = y.indices[y.indptr[row] : y.indptr[row + 1]]
        labels_wanted[labels, fold] -= 1
        unplaced[labels] -= 1
        rows_wanted[fold] -= 1

    while unplaced.any():
        rarest = any_of(np.flatnonzero(unplaced == unplaced[unplaced > 0].min()))
        rows = by_label.indices[by_label.indptr[rarest] : by_label.indptr[rarest + 1]]
        for row in rows[folds[rows] < 0]:
            place(row, labels_wanted[rarest].tolist())
    for row in np.flatnonzero(folds < 0).tolist():
        place(row, rows_wanted)
    return folds
