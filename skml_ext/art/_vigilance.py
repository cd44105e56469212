"""Choose ML-FAM's vigilance on held-out training rows."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.rows import Rows, SparseRows, take_rows
from skml_ext._core.holdout import holdout_splits, rows_worth
from skml_ext._core.threads import map_in_threads
from skml_ext._core.types import Array, Matrix
from skml_ext.metrics import average_precision

# The largest box allowed, in typical distances between two rows. A grid of vigilances would not
# do: the useful ones lie near 0.7 on dense data and above 0.99 on sparse text.
_BOX_SIZES = (8, 5, 3.5, 2.5, 2, 1.5, 1.1, 0.7, 0.35)
_CLEAR_FALL = 0.015


def typical_distance(rows: Rows, pairs: tuple[Array, Array], n_features: int) -> float:
    """The mean city-block distance over pairs of rows."""
    first, second = (
        sp.csr_matrix(tuple(part[::-1]), shape=(len(pairs[0]), n_features))
        if isinstance(part, SparseRows)
        else part
        for part in (take_rows(rows, which) for which in pairs)
    )
    return float(abs(first - second).astype(np.float64).sum()) / len(pairs[0])


def choose_vigilance(
    fit_and_score: Callable[[float, Rows, Array, Rows], Array],
    X: Matrix,
    rows: Rows,
    Y: Array,
    seed: int,
    n_jobs: int | None,
) -> float | None:
    """The vigilance with the best held-out average precision, or None for a single row."""
    enough, n_features = rows_worth(1200, Y.shape[1]), X.shape[1]
    splits = holdout_splits(X, seed, n_folds=5, enough_held_out=enough, most_rows=10_000)
    if not splits:
        return None
    sample = np.concatenate(splits[0])[:1000]
    distance = typical_distance(rows, (sample, np.roll(sample, 1)), n_features)
    candidates = np.unique(np.clip(1 - np.array(_BOX_SIZES) * distance / n_features, 0, 1))
    folds = [(take_rows(rows, fit), Y[fit], take_rows(rows, held)) for fit, held in splits]
    truth = Y[np.concatenate([held for _, held in splits])]

    def quality(vigilance: float) -> float:
        scores = np.vstack([fit_and_score(vigilance, *fold) for fold in folds])
        return average_precision(truth, scores)

    qualities = []
    for value in map_in_threads(quality, candidates.tolist(), n_jobs):
        qualities.append(value)
        # Past its peak the quality keeps falling, and the networks only grow slower.
        if value < max(qualities) - _CLEAR_FALL:
            break
    # Of equals, the lowest vigilance gives the smallest model.
    return float(candidates[np.argmax(qualities)])
