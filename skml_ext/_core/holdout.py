"""Held-out training rows, for the settings that estimators choose for themselves."""

import numpy as np

from skml_ext._core.types import Array

_USUAL_LABELS = 20


def rows_worth(n_rows: int, n_labels: int) -> int:
    """The rows that hold as much evidence as `n_rows` would with a usual number of labels."""
    return max(1, n_rows * _USUAL_LABELS // max(_USUAL_LABELS, n_labels))


def holdout_splits(
    n_rows: int, seed: int, *, n_folds: int, enough_held_out: int, most_rows: int
) -> list[tuple[Array, Array]]:
    """Shuffled (fit, held-out) row numbers: the folds it takes to hold out enough rows.

    Only `most_rows` rows take part, which caps the cost of a search on large data.
    """
    rows = np.random.default_rng(seed).permutation(n_rows)[:most_rows]
    folds = np.array_split(rows, min(n_folds, len(rows)))
    if len(folds) < 2:
        return []
    needed = min(len(folds), -(-enough_held_out // len(folds[0])))
    return [(np.concatenate(folds[:k] + folds[k + 1 :]), folds[k]) for k in range(needed)]
