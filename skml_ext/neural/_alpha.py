"""Choose the L2 weight on held-out training rows, along a warm-started path."""

import math
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from skml_ext._core.holdout import holdout_splits, rows_worth
from skml_ext._core.threads import map_in_threads
from skml_ext._core.types import Array, Matrix
from skml_ext.neural._curve import Curve
from skml_ext.neural._lbfgs import lbfgs
from skml_ext.neural._network import Objective

_MOST_HALVINGS = 14
MOST_STEPS = _MOST_HALVINGS + 2
_EPOCHS_PER_STEP = 30
# The best alpha grows a little more slowly than the noise it holds down, which goes as √rows.
GROWTH_WITH_ROWS = 0.4
# In nested cross-validation on training sets, fully trained networks did best a little below the
# alpha that the path's short fits prefer: the same ranking, and a better F1.
_PATH_CORRECTION = 0.8


class _Fold:
    """A network that follows the path on some rows, and is judged on the others."""

    def __init__(
        self, objective: Objective, split: tuple[Array, Array], seed: Sequence[int]
    ) -> None:
        self.fit, self.held = map(objective.subset, split)
        self.network = self.fit.new_network(np.random.default_rng(seed))
        self._best = self.network.weights.copy()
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

    def mark_best(self) -> None:
        self._best[:] = self.network.weights

    def return_to_best(self) -> None:
        self.network.weights[:] = self._best

    def held_out_error(self, alpha: float) -> float:
        # A unit that a higher alpha has switched off has no gradient: jolt it awake.
        self.network.weights += self._jolt
        lbfgs(self.fit, self.network, alpha, Curve(_EPOCHS_PER_STEP, tol=1e-4, patience=4))
        return self.held.error(self.network.weights, self.network.shape, 0.0)


def unsearched_alpha(n_rows: int) -> float:
    """A middling value, for when there is nothing to hold out."""
    return 2 * n_rows**GROWTH_WITH_ROWS


def choose_alpha(
    objectives: Sequence[Objective],
    X: Matrix,
    seed: int,
    n_jobs: int | None = None,
    report: Callable[[int, float, float], None] = lambda step, alpha, error: None,
) -> float:
    """The one alpha with the least held-out error over `objectives`, which share their rows."""
    n_rows, n_outputs = objectives[0].Y.shape
    enough = rows_worth(1500 // len(objectives), n_outputs)
    splits = holdout_splits(X, seed, n_folds=4, enough_held_out=enough, most_rows=12_000)
    folds = [
        _Fold(objective, split, (seed, p, s))
        for p, objective in enumerate(objectives)
        for s, split in enumerate(splits)
    ]
    top = max((fold.pull() for fold in folds), default=0.0)
    if not top > 0:
        return unsearched_alpha(n_rows)
    steps = count(1)

    def held_out_error(alpha: float) -> float:
        error = sum(map_in_threads(lambda fold: fold.held_out_error(alpha), folds, n_jobs))
        report(next(steps), alpha, error)
        return error

    errors: list[float] = []
    while len(errors) < _MOST_HALVINGS and not _has_bottomed_out(errors):
        errors.append(held_out_error(top / 2 ** len(errors)))
        if errors[-1] == min(errors):
            for fold in folds:
                fold.mark_best()
    alpha, sides = top / 2 ** int(np.argmin(errors)), []
    for side in (1 / math.sqrt(2), math.sqrt(2)):
        for fold in folds:
            fold.return_to_best()
        sides.append(held_out_error(alpha * side))
    alpha *= math.sqrt(2) ** _lowest_point(sides[0], min(errors), sides[1])
    return _PATH_CORRECTION * alpha * (n_rows / folds[0].fit.n_rows) ** GROWTH_WITH_ROWS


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
