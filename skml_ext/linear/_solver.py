"""Train linear models for 16 labels at a time."""

import numpy as np

from skml_ext._compute.jit import frozen
from skml_ext._compute.rows import SparseRows, count_rows, frozen_rows
from skml_ext._compute.simd import LANES, aligned_zeros, padded
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.linear._kernels import descend, fill_margins
from skml_ext.preprocessing._tfidf import row_lengths

# Held-out scores are as good at this tolerance as at any finer one.
ROUGH_TOL = 0.02
_USUAL_SWEEPS = 20


def label_panels(n_labels: int) -> list[slice]:
    """The labels that share a vector."""
    return [slice(start, min(start + LANES, n_labels)) for start in range(0, n_labels, LANES)]


def signed_costs(targets: Targets, class_weight: str | None = None) -> Array:
    """A vector for each row of a panel: each cell's weight, negated for a negative."""
    costs = aligned_zeros(len(targets), LANES)
    used = costs[:, : targets.shape[1]]
    used[:] = -1
    used[targets.positives.nonzero()] = 1
    if (weights := targets.cell_weights(class_weight)) is not None:
        used *= weights
    return costs


def margins_of(rows: SparseRows, weights: Array, which: Array | None = None) -> Array:
    """`rows[which] @ weights[:-1] + weights[-1]`, for a width of whole vectors."""
    which = np.arange(count_rows(rows)) if which is None else which
    margins = np.empty((len(which), weights.shape[1]), dtype=np.float32)
    fill_margins(frozen_rows(rows), frozen(which), frozen(weights), margins)
    return margins


class TrainingSet:
    """Scaled training rows and their targets."""

    def __init__(
        self, rows: SparseRows, width: int, targets: Targets, class_weight: str | None
    ) -> None:
        self.rows, self.width, self.targets = frozen_rows(rows), width, targets
        # With the intercept's feature, which is 1.
        self.norms = 1 + row_lengths(rows.values, rows.starts).astype(np.float32) ** 2
        self._class_weight = class_weight

    def costs(self, labels: Array | slice) -> Array:
        return signed_costs(self.targets.select(labels), self._class_weight)

    def work(self, n_labels: int) -> int:
        return _USUAL_SWEEPS * len(self.rows.values) * padded(n_labels)


class Panel:
    """The models of one panel of labels. Each `solve` starts from where the last one ended."""

    def __init__(self, training: TrainingSet, costs: Array, seed: int) -> None:
        self._rows, self._norms, self._costs = training.rows, training.norms, costs
        self._duals, self._rng = aligned_zeros(len(costs), LANES), np.random.default_rng(seed)
        self.weights = aligned_zeros(training.width + 1, LANES)

    def margins(self, which: Array) -> Array:
        return margins_of(self._rows, self.weights, which)

    def solve(self, which: Array, C: float, tol: float, max_iter: int) -> int | None:
        """Fit the rows `which`, which must include all fitted before. Return the passes taken.

        It stops when a pass over all of them raises no label's dual objective by more than `tol`
        of it, and returns None if `max_iter` passes come first.
        """
        gains, order = np.zeros(LANES, dtype=np.float32), which.copy()
        for passes in range(1, max_iter + 1):
            self._rng.shuffle(order)
            given = self._rows, self._norms, order, self._costs, 2.0 * C
            n_active = descend(*given, self._duals, self.weights, gains)
            # At the optimum, the duals add up to twice the objective.
            if (gains > tol * np.einsum("ij->j", self._duals)).any():
                order = order[:n_active]
            elif len(order) < len(which):
                order = which.copy()
            else:
                return passes
        return None
