"""A cut for each row, learned as a function of its scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skml_ext._core.state import stored
from skml_ext._core.types import Array

_OUTSIDE_MARGIN = 0.1
_SCORES_PER_BLOCK = 2**15


def best_row_cuts(scores: Array, Y: Array, known: Array | None = None) -> Array:
    """For each row, the cut through its sorted scores that leaves the fewest wrong labels."""
    order = np.argsort(scores, axis=1)
    ranked = np.take_along_axis(scores, order, axis=1)
    # Raising the cut past a label adds an error if it is relevant and removes one if it is not.
    steps = 2 * np.take_along_axis(Y, order, axis=1).astype(np.int32) - 1
    if known is not None:
        steps *= np.take_along_axis(known, order, axis=1)
    errors = np.pad(np.cumsum(steps, axis=1), ((0, 0), (1, 0)))
    # No cut can separate equal scores.
    errors[:, 1:-1][ranked[:, 1:] == ranked[:, :-1]] = Y.shape[1] + 1
    cuts = np.hstack(
        [
            ranked[:, :1] - _OUTSIDE_MARGIN,
            (ranked[:, 1:] + ranked[:, :-1]) / 2,
            ranked[:, -1:] + _OUTSIDE_MARGIN,
        ]
    )
    return cuts[np.arange(len(cuts)), errors.argmin(axis=1)]


@stored("linear_threshold")
@dataclass(frozen=True)
class LinearThreshold:
    """The learned threshold of BP-MLL and Rank-SVM: a row's cut is linear in its scores."""

    coef: Array
    intercept: float

    @classmethod
    def learn(
        cls, scores: Array, Y: Array, known: Array | None = None, weights: Array | None = None
    ) -> Self:
        design = np.column_stack([scores, np.ones(len(scores))])
        step = 1 + _SCORES_PER_BLOCK // Y.shape[1]
        blocks = (slice(start, start + step) for start in range(0, len(Y), step))
        cuts = np.concatenate(
            [best_row_cuts(scores[b], Y[b], None if known is None else known[b]) for b in blocks]
        )
        if known is not None or weights is not None:
            roots = np.sqrt(np.ones(len(Y)) if weights is None else weights)
            roots *= True if known is None else known.any(axis=1)
            design, cuts = design * roots[:, None], cuts * roots
        # Directions that hold only rounding noise must count as null for the minimum norm.
        solution = np.linalg.lstsq(design, cuts, rcond=1e-6)[0]
        return cls(solution[:-1], float(solution[-1]))

    def margins(self, scores: Array) -> Array:
        """How far each score is above its row's cut."""
        # Not a BLAS product, whose rounding depends on the other rows.
        return scores - ((scores * self.coef).sum(axis=1, keepdims=True) + self.intercept)
