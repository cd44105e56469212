"""Training and scoring, shared by every neural estimator."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from skml_ext._compute.rows import Rows
from skml_ext._compute.simd import padded
from skml_ext._core.params import Rule, integer, number, one_of
from skml_ext._core.progress import Progress
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import require_state
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import MultiLabelClassifier, require_fitted
from skml_ext.neural._alpha import MOST_STEPS, choose_alpha
from skml_ext.neural._curve import Curve
from skml_ext.neural._kernels import Loss
from skml_ext.neural._network import Objective, Perceptron
from skml_ext.neural._standardise import Moments

NETWORK_RULES: Mapping[str, Rule] = {
    "n_hidden": integer(1) | one_of("auto"),
    "alpha": number(0) | one_of("auto"),
    "learning_rate_init": number(0, above=True),
    "max_iter": integer(1),
    "tol": number(0),
}
SOLVER_RULE = one_of("sgd", "lbfgs")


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

    _capabilities = Capabilities(thread_safe=True)
    _patience = 10

    def _loss(self) -> Loss:
        return False, 0.0

    def _descend(
        self, objective: Objective, network: Perceptron, alpha: float, curve: Curve
    ) -> None:
        raise NotImplementedError

    def _hidden_units_for(self, n_features: int, n_outputs: int) -> int:
        return min(128, max(32, padded(2 * n_outputs)))

    def _objective(self, rows: Rows, n_features: int, Y: Array) -> Objective:
        auto = self.n_hidden == "auto"
        n_hidden = self._hidden_units_for(n_features, Y.shape[1]) if auto else int(self.n_hidden)
        return Objective(rows, n_features, Y, n_hidden, self._loss())

    def _start_network(self, X: Matrix, Y: Array) -> Objective:
        self.moments_ = Moments.of(X)
        self.scaler_ = self.moments_.scaler()
        self.rng_ = np.random.default_rng(draw_seeds(self.random_state, 1)[0])
        objective = self._objective(self.scaler_.transform(X), X.shape[1], Y)
        self.network_ = objective.new_network(self.rng_)
        self.n_hidden_ = objective.n_hidden
        return objective

    def _alpha_for(self, X: Matrix, objectives: list[Objective], seed: int) -> float:
        if self.alpha != "auto":
            return float(self.alpha)
        progress = Progress(self, "alpha search", MOST_STEPS)

        def report(step: int, alpha: float, error: float) -> None:
            progress.update(step, f"alpha {alpha:.4g}, held-out error {error:.6g}")

        return choose_alpha(objectives, X, seed, self.n_jobs, report)

    def _train(self, X: Matrix, Y: Array) -> None:
        objective = self._start_network(X, Y)
        self.alpha_ = self._alpha_for(X, [objective], int(self.rng_.integers(2**31)))
        progress = Progress(self, "epoch", self.max_iter)

        def report(epoch: int, error: float, last: bool) -> None:
            progress.update(epoch, f"error {error:.6g}", last=last)

        curve = Curve(self.max_iter, self.tol, self._patience, report if self.verbose else None)
        self._descend(objective, self.network_, self.alpha_, curve)
        self.loss_curve_ = curve.errors
        self.n_iter_ = len(self.loss_curve_)
        self._refuse_divergence(self.loss_curve_[-1], self.network_)
        if self.tol > 0 and not curve.converged:
            warnings.warn(
                f"{type(self).__name__} had not converged after max_iter={self.max_iter} epochs.",
                ConvergenceWarning,
                stacklevel=2,
            )

    def _refuse_divergence(self, error: float, network: Perceptron) -> None:
        if not (math.isfinite(error) and np.isfinite(network.weights).all()):
            raise ValueError(
                f"{type(self).__name__} diverged: its error is not finite. Lower "
                f"learning_rate_init (now {self.learning_rate_init:g}) or alpha."
            )

    def _sums(self, X: Matrix) -> Array:
        """The outputs before their tanh, whose saturation would lose their order."""
        require_state(self.network_.shape[0] == X.shape[1], "network")
        return self.network_.output_sums(self.scaler_.transform(X)).astype(np.float64)

    def _row_cost(self) -> RowCost:
        n_features, _, n_hidden, n_outputs = self.network_.shape
        n_values = 256 if self.scaler_.sparse else n_features
        return RowCost((n_values + n_outputs + 64) * n_hidden, n_values // 2 + n_outputs)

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

    def _fit(self, X: Matrix, targets: Targets) -> None:
        self._train(X, targets.dense)

    def _margins(self, X: Matrix) -> Array:
        return self._sums(X)

    def _squash(self, margins: Array) -> Array:
        return confidence(margins)

    def _with_choices_fixed(self) -> Self:
        return super()._with_choices_fixed().set_params(alpha=self.alpha_)
