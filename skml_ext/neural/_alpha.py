"""Choose the L2 weight on held-out training rows, along a warm-started path."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from skml_ext._core.holdout import rows_worth
from skml_ext._core.targets import Targets
from skml_ext._core.threads import map_in_threads
from skml_ext._core.types import Array
from skml_ext.neural._curve import Curve
from skml_ext.neural._lbfgs import lbfgs
from skml_ext.neural._network import Objective
from skml_ext.neural._solvers import LEAST_SLOPE, annealed_sgd
from skml_ext.thresholds import Calibration

_MOST_HALVINGS = 14
MOST_STEPS = _MOST_HALVINGS + 2
_EPOCHS_PER_STEP = 30
# benchmarks/tuning/maxldbp.py chose these three, and SgdFold's correction.
_SHARE_OF_E = 0.05
_SGD_RATE, _SGD_PASSES = 0.01, 3
# The best alpha grows a little more slowly than the noise it holds down, which goes as √rows.
GROWTH_WITH_ROWS = 0.4


class Fold:
    """A network that follows the path on some rows by L-BFGS, and is judged by E on the others."""

    # Fully trained networks do best a little below the alpha that the path's short fits prefer.
    correction = 0.8

    def __init__(self, fit: Objective, held: Objective, seed: Sequence[int]) -> None:
        self.fit, self.held, self._rng = fit, held, np.random.default_rng(seed)
        self.network = fit.new_network(self._rng)
        self.best = self.network.copy()
        self._jolt = 0.5 * self.network.weights
        for layer in self.network.layers(self._jolt):
            layer[-1] = 0

    def pull(self) -> float:
        """Roughly the alpha above which only the biases survive, from the gradient at the start."""
        gradient = self.network.spare()
        self.fit.error(self.network.weights, self.network.shape, 0.0, gradient)
        slopes, outgoing = self.network.layers(gradient)[0][:-1], self.network.layers()[1][:-1]
        spread = math.sqrt(np.square(outgoing).sum() / outgoing.shape[1])
        return math.sqrt(np.square(slopes).sum() / min(4, outgoing.shape[1])) / spread

    def step(self, alpha: float) -> Array:
        """Move on to `alpha`, and return the held-out margins."""
        # A unit that a higher alpha has switched off has no gradient: jolt it awake.
        self.network.weights += self._jolt
        self._descend(alpha)
        return self.network.output_sums(self.held.rows)

    def _descend(self, alpha: float) -> None:
        lbfgs(self.fit, self.network, alpha, Curve(_EPOCHS_PER_STEP, tol=1e-4, patience=4))

    @staticmethod
    def error(folds: Sequence["Fold"], margins: list[Array]) -> float:
        return sum(fold.held.error(fold.network.weights, fold.network.shape, 0.0) for fold in folds)


class SgdFold(Fold):
    """Follows the path as a fit with a head start would, and is judged once calibrated.

    On words and many labels, a few passes by row get further than a hundred of L-BFGS.
    """

    correction = 1.0

    def _descend(self, alpha: float) -> None:
        for rate, slope in ((_SGD_RATE, LEAST_SLOPE), (_SGD_RATE / 2, 0.0)):
            annealed_sgd(self.fit, self.network, alpha, rate, slope, _SGD_PASSES, self._rng)

    @staticmethod
    def error(folds: Sequence[Fold], margins: list[Array]) -> float:
        truth = Targets.stack([fold.held.truth for fold in folds])
        loss = Calibration.lowest_loss(np.vstack(margins), truth, folds[0].held.loss.class_weight)
        # Calibration flattens a network that has learned only noise. E tells it from a quiet one.
        return loss + _SHARE_OF_E * Fold.error(folds, margins) / max(truth.known_counts.sum(), 1)


class Choice(NamedTuple):
    alpha: float
    error: float
    # Each fold's, at the best step of the path.
    margins: list[Array]


def search_sizes(n_targets: int, n_outputs: int) -> dict[str, int]:
    """How much to hold out, as `holdout_splits` takes it."""
    enough = rows_worth(1500 // n_targets, n_outputs)
    return {"n_folds": 4, "enough_held_out": enough, "most_rows": 12_000}


def unsearched_alpha(n_rows: int) -> float:
    """A middling value, for when there is nothing to hold out."""
    return 2 * n_rows**GROWTH_WITH_ROWS


def choose_alpha(
    folds: Sequence[Fold], n_rows: int, n_jobs: int | None, report: Callable[[float, float], None]
) -> Choice:
    """The one alpha with the least held-out error over the folds, scaled up to `n_rows`."""
    top = max((fold.pull() for fold in folds), default=0.0)
    if not top > 0:
        return Choice(unsearched_alpha(n_rows), math.inf, [])
    best = Choice(top, math.inf, [])

    def held_out_error(alpha: float) -> float:
        nonlocal best
        margins = list(map_in_threads(lambda fold: fold.step(alpha), folds, n_jobs))
        error = folds[0].error(folds, margins)
        report(alpha, error)
        best = Choice(alpha, error, margins) if error < best.error else best
        return error

    errors: list[float] = []
    while len(errors) < _MOST_HALVINGS and not _has_bottomed_out(errors):
        errors.append(held_out_error(top / 2 ** len(errors)))
        if errors[-1] == min(errors):
            for fold in folds:
                fold.best.weights[:] = fold.network.weights
    alpha, sides = top / 2 ** int(np.argmin(errors)), []
    for side in (1 / math.sqrt(2), math.sqrt(2)):
        for fold in folds:
            fold.network.weights[:] = fold.best.weights
        sides.append(held_out_error(alpha * side))
    alpha *= math.sqrt(2) ** _lowest_point(sides[0], min(errors), sides[1])
    growth = (n_rows / folds[0].fit.n_rows) ** GROWTH_WITH_ROWS
    return best._replace(alpha=folds[0].correction * alpha * growth)


def _has_bottomed_out(errors: list[float]) -> bool:
    """Whether the error has clearly turned up, or has fallen and then lain flat for two steps."""
    if len(errors) < 3:
        return False
    gained = errors[0] - min(errors)
    # The path also starts flat, while the network is still switched off: that is no bottom.
    is_flat = gained > 0.01 * errors[0] and min(errors[:-2]) - min(errors) < 0.01 * gained
    return is_flat or errors[-1] - min(errors) > 0.005 * errors[0]


def _lowest_point(before: float, at: float, after: float) -> float:
    """Where a parabola through errors at −1, 0 and 1 is lowest, within that range."""
    bend = before - 2 * at + after
    if bend > 0:
        return min(1.0, max(-1.0, (before - after) / (2 * bend)))
    return float(np.sign(before - after))
