"""Training and scoring, shared by every neural estimator."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from skml_ext._compute.rows import Rows
from skml_ext._compute.simd import padded
from skml_ext._core.params import Rule, integer, number, one_of
from skml_ext._core.progress import Progress
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.threads import map_row_blocks
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import MultiLabelClassifier, require_fitted
from skml_ext.neural._alpha import MOST_STEPS, choose_alpha
from skml_ext.neural._curve import Curve
from skml_ext.neural._kernels import Loss
from skml_ext.neural._network import Network, Problem
from skml_ext.neural._standardise import Moments

NETWORK_RULES: Mapping[str, Rule] = {
    "n_hidden": integer(1) | one_of("auto"),
    "alpha": number(0) | one_of("auto"),
    "learning_rate_init": number(0, above=True),
    "max_iter": integer(1),
    "tol": number(0),
}
SOLVER_RULE = one_of("sgd", "lbfgs")

# Multiplications per block of a prediction: a few hundredths of a second.
_WORK_PER_BLOCK = 2**28


class NetworkMixin:
    """A subclass chooses the loss, the schedule and the default size of the hidden layer."""

    n_hidden: Any
    alpha: Any
    learning_rate_init: float
    max_iter: int
    tol: float
    random_state: Seed
    n_jobs: int | None
    verbose: int

    _patience = 10

    def _loss(self) -> Loss:
        return False, 0.0

    def _descend(self, problem: Problem, network: Network, alpha: float, curve: Curve) -> None:
        raise NotImplementedError

    def _hidden_units_for(self, n_features: int, n_outputs: int) -> int:
        return min(128, max(32, padded(2 * n_outputs)))

    def _problem(self, rows: Rows, n_features: int, Y: Array) -> Problem:
        auto = self.n_hidden == "auto"
        n_hidden = self._hidden_units_for(n_features, Y.shape[1]) if auto else int(self.n_hidden)
        return Problem(rows, n_features, Y, n_hidden, self._loss())

    def _start_network(self, X: Matrix, Y: Array) -> Problem:
        self.moments_ = Moments.of(X)
        self.scaler_ = self.moments_.scaler()
        self.rng_ = np.random.default_rng(draw_seeds(self.random_state, 1)[0])
        problem = self._problem(self.scaler_.transform(X), X.shape[1], Y)
        self.network_ = problem.new_network(self.rng_)
        self.n_hidden_ = problem.n_hidden
        return problem

    def _alpha_for(self, problems: list[Problem], seed: int) -> float:
        if self.alpha != "auto":
            return float(self.alpha)
        progress = Progress(self, "alpha search", MOST_STEPS)

        def report(step: int, alpha: float, error: float) -> None:
            progress.update(step, f"alpha {alpha:.4g}, held-out error {error:.6g}")

        return choose_alpha(problems, seed, self.n_jobs, report)

    def _train(self, X: Matrix, Y: Array) -> None:
        problem = self._start_network(X, Y)
        self.alpha_ = self._alpha_for([problem], int(self.rng_.integers(2**31)))
        progress = Progress(self, "epoch", self.max_iter)

        def report(epoch: int, error: float, last: bool) -> None:
            progress.update(epoch, f"error {error:.6g}", last=last)

        curve = Curve(self.max_iter, self.tol, self._patience, report if self.verbose else None)
        self._descend(problem, self.network_, self.alpha_, curve)
        self.loss_curve_ = curve.errors
        self.n_iter_ = len(self.loss_curve_)
        self._refuse_divergence(self.loss_curve_[-1], self.network_)
        if self.tol > 0 and not curve.converged:
            warnings.warn(
                f"{type(self).__name__} had not converged after max_iter={self.max_iter} epochs.",
                ConvergenceWarning,
                stacklevel=2,
            )

    def _refuse_divergence(self, error: float, network: Network) -> None:
        if not (math.isfinite(error) and np.isfinite(network.weights).all()):
            raise ValueError(
                f"{type(self).__name__} diverged: its error is not finite. Lower "
                f"learning_rate_init (now {self.learning_rate_init:g}) or alpha."
            )

    def _outputs(self, X: Matrix, squash: Callable[[Array], Array]) -> Array:
        """`squash` of the outputs before their tanh, whose saturation would lose their order."""
        network, scaler = self.network_, self.scaler_
        row_cost = network.shape[2] * (256 + network.shape[3]) if scaler.sparse else None
        block_rows = min(4096, max(64, _WORK_PER_BLOCK // (row_cost or network.weights.size)))
        return map_row_blocks(
            lambda block: squash(network.output_sums(scaler.transform(block)).astype(np.float64)),
            X,
            block_rows,
            self.n_jobs,
        )

    @property
    def coefs_(self) -> list[Array]:
        """The two layers' weights. The first applies to standardised inputs."""
        require_fitted(self)
        return [layer[:-1].copy() for layer in self.network_.layers()]

    @property
    def intercepts_(self) -> list[Array]:
        require_fitted(self)
        return [layer[-1].copy() for layer in self.network_.layers()]


def confidence(sums: Array) -> Array:
    """(1 + tanh) / 2."""
    return expit(2 * sums)


class MultiLabelNetwork(NetworkMixin, MultiLabelClassifier):
    """A network with one output per label."""

    _rules = NETWORK_RULES

    def _fit(self, X: Matrix, Y: Array) -> None:
        self._train(X, Y)

    def _scores(self, X: Matrix) -> Array:
        return self._outputs(X, self._confidence)

    def _predict(self, X: Matrix) -> Array:
        # Deciding block by block keeps no scores, and leaves no step to a single thread.
        return self._outputs(X, lambda sums: self._decide(self._confidence(sums)).astype(int))

    def _confidence(self, sums: Array) -> Array:
        return confidence(sums)
