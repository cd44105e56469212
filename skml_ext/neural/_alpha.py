"""Choose the L2 weight on held-out training rows, along a warm-started path."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from skml_ext._holdout import holdout_splits
from skml_ext._parallel import map_in_threads
from skml_ext._types import Array
from skml_ext.neural._network import Problem
from skml_ext.neural._solvers import lbfgs, run

MOST_STEPS = 14
_STEP = 2.0
_EPOCHS_PER_STEP = 30


class _Fold:
    """A network that follows the path on some rows, and is judged on the others."""

    def __init__(self, problem: Problem, split: tuple[Array, Array], seed: Sequence[int]) -> None:
        self.fit, self.held = map(problem.subset, split)
        self.network = self.fit.new_network(np.random.default_rng(seed))
        self._jolt = 0.5 * self.network.weights
        for layer in self.network.layers(self._jolt):
            layer[-1] = 0

    def pull(self) -> float:
        """About the data's pull on small weights. An alpha above it leaves only the biases."""
        gradient = self.network.spare()
        self.fit.error(self.network.weights, self.network.shape, 0.0, gradient)
        slopes, outgoing = self.network.layers(gradient)[0][:-1], self.network.layers()[1][:-1]
        spread = math.sqrt(np.square(outgoing).sum() / outgoing.shape[1])
        return math.sqrt(np.square(slopes).sum()) / spread

    def held_out_error(self, alpha: float) -> float:
        # A unit that a higher alpha has switched off has no gradient: jolt it awake.
        self.network.weights += self._jolt
        run(lbfgs(self.fit, self.network, alpha), _EPOCHS_PER_STEP, tol=1e-4, patience=4)
        return self.held.error(self.network.weights, self.network.shape, 0.0)


def unsearched_alpha(n_rows: int) -> float:
    """For too few rows to hold any out."""
    return math.sqrt(n_rows)


def choose_alpha(
    problems: Sequence[Problem],
    seed: int,
    n_jobs: int | None = None,
    report: Callable[[int, float, float], None] = lambda step, alpha, error: None,
) -> float:
    """The one alpha with the least held-out error over `problems`, which share their rows."""
    n_rows = problems[0].n_rows
    splits = holdout_splits(
        n_rows, seed, n_folds=4, enough_held_out=1500 // len(problems), most_rows=12_000
    )
    folds = [
        _Fold(problem, split, (seed, p, s))
        for p, problem in enumerate(problems)
        for s, split in enumerate(splits)
    ]
    alpha = max((fold.pull() for fold in folds), default=0.0) / _STEP
    if not alpha > 0:
        return unsearched_alpha(n_rows)

    top, errors = alpha, []
    for step in range(MOST_STEPS):
        alpha = top / _STEP**step
        errors.append(sum(map_in_threads(lambda f, a=alpha: f.held_out_error(a), folds, n_jobs)))
        report(step + 1, alpha, errors[-1])
        if _has_bottomed_out(errors):
            break
    # The noise that alpha must hold down grows with the square root of the number of rows.
    return top / _STEP ** _lowest_point(errors) * math.sqrt(n_rows / folds[0].fit.n_rows)


def _has_bottomed_out(errors: list[float]) -> bool:
    """The path starts flat, while the network is still switched off: that is no bottom."""
    if len(errors) < 3:
        return False
    gained, last_gain = errors[0] - min(errors), min(errors[:-1]) - errors[-1]
    return last_gain < -0.01 * errors[0] or (gained > 0.01 * errors[0] and last_gain < gained / 500)


def _lowest_point(errors: list[float]) -> float:
    """The step with the least error, refined by a parabola through its neighbours."""
    best = int(np.argmin(errors))
    if not 0 < best < len(errors) - 1:
        return best
    before, at, after = errors[best - 1 : best + 2]
    return best + (before - after) / (2 * (before - 2 * at + after))
