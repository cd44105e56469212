"""Training and scoring, shared by every neural estimator."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from skml_ext._compute.rows import Rows
from skml_ext._core.holdout import HeldOut, Split, gather
from skml_ext._core.params import Rule, integer, number, one_of
from skml_ext._core.progress import Progress
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import require_state
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import MultiLabelClassifier, require_fitted
from skml_ext.neural._alpha import MOST_STEPS, Choice, Fold, choose_alpha, search_sizes
from skml_ext.neural._curve import Curve
from skml_ext.neural._inputs import Inputs
from skml_ext.neural._network import Loss, Objective, Perceptron
from skml_ext.preprocessing._scalings import Scaling

NETWORK_RULES: Mapping[str, Rule] = {
    "n_hidden": integer(1) | one_of("auto"),
    "alpha": number(0) | one_of("auto"),
    "learning_rate_init": number(0, above=True),
    "max_iter": integer(1),
    "tol": number(0),
    "class_weight": one_of(None, "balanced"),
}
SOLVER_RULE = one_of("sgd", "lbfgs")


class NetworkMixin:
    """A subclass chooses the loss, the schedule and the default size of the hidden layer."""

    n_hidden: Any
    alpha: Any
    learning_rate_init: float
    max_iter: int
    tol: Any
    class_weight: str | None
    random_state: Seed
    n_jobs: int | None
    verbose: int

    _capabilities = Capabilities(
        unknown_labels=True, sample_weight=True, probabilities=True, thread_safe=True
    )
    _patience = 10

    first_step_: Scaling | None = None

    def _loss(self) -> Loss:
        return Loss(class_weight=self.class_weight)

    def _tol(self) -> float:
        return float(self.tol)

    def _descend(
        self, objective: Objective, network: Perceptron, alpha: float, curve: Curve
    ) -> None:
        raise NotImplementedError

    def _hidden_units_for(self, n_features: int, n_outputs: int) -> int:
        return min(128, max(32, in_sixteens(2 * n_outputs)))

    def _objective(self, rows: Rows, n_features: int, targets: Targets) -> Objective:
        """With weights that average 1, which step sizes count on. See `mean_weight`."""
        auto = self.n_hidden == "auto"
        n_hidden = self._hidden_units_for(n_features, targets.shape[1]) if auto else self.n_hidden
        if targets.weights is not None:
            targets = replace(targets, weights=targets.weights / mean_weight(targets))
        return Objective(rows, n_features, targets, int(n_hidden), self._loss())

    def _seed_generator(self) -> None:
        self.rng_ = np.random.default_rng(draw_seeds(self.random_state, 1)[0])

    def _start_network(self, inputs: Inputs, targets: Targets) -> Objective:
        self.moments_, self.scaler_ = inputs.moments, inputs.scaler
        objective = self._objective(inputs.rows, inputs.n_features, targets)
        self.network_ = objective.new_network(self.rng_)
        self.n_hidden_ = objective.n_hidden
        return objective

    def _search(self, folds: Sequence[Fold], targets: Targets, what: str = "alpha") -> Choice:
        progress, steps = Progress(self, f"{what} search", MOST_STEPS), count(1)

        def report(alpha: float, error: float) -> None:
            progress.update(next(steps), f"alpha {alpha:.4g}, held-out error {error:.6g}")

        choice = choose_alpha(folds, len(targets), self.n_jobs, report)
        return choice._replace(alpha=choice.alpha * mean_weight(targets))

    def _train_standardised(
        self, inputs: Inputs, targets: Targets, splits_for: Callable[[int], list[Split]]
    ) -> HeldOut | None:
        """Fit as the papers do, after a search for alpha if that is "auto"."""
        self._seed_generator()
        objective, held_out = self._start_network(inputs, targets), None
        seed = int(self.rng_.integers(2**31))
        if self.alpha == "auto":
            splits = splits_for(seed)
            self.alpha_, _, margins = self._search(folds_of([objective], splits, seed), targets)
            held_out = gather(margins, targets, splits) if margins else None
        else:
            self.alpha_ = float(self.alpha)
        self._train(objective, mean_weight(targets))
        return held_out

    def _train(self, objective: Objective, unit: float) -> None:
        progress = Progress(self, "epoch", self.max_iter)

        def report(epoch: int, error: float, last: bool) -> None:
            progress.update(epoch, f"error {unit * error:.6g}", last=last)

        curve = Curve(self.max_iter, self._tol(), self._patience, report if self.verbose else None)
        self._descend(objective, self.network_, self.alpha_ / unit, curve)
        self.loss_curve_ = [unit * error for error in curve.errors]
        self.n_iter_ = len(self.loss_curve_)
        self._refuse_divergence(self.loss_curve_[-1], self.network_)
        if self._tol() > 0 and not curve.converged:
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
        X = X if self.first_step_ is None else self.first_step_.apply(X)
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


def folds_of(objectives: Sequence[Objective], splits: Sequence[Split], seed: int) -> list[Fold]:
    return [
        Fold(objective.subset(fit), objective.subset(held), (seed, number, place))
        for number, objective in enumerate(objectives)
        for place, (fit, held) in enumerate(splits)
    ]


def mean_weight(targets: Targets) -> float:
    """E is this times the E of weights that average 1, if alpha is divided by it too."""
    return 1.0 if targets.weights is None else float(targets.weights.mean())


def in_sixteens(count: int) -> int:
    return -(-count // 16) * 16


def confidence(sums: Array) -> Array:
    """(1 + tanh) / 2."""
    return expit(2 * sums)


class MultiLabelNetwork(NetworkMixin, MultiLabelClassifier):
    """A network with one output per label."""

    _rules = NETWORK_RULES

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        inputs, sizes = Inputs.standardised(X, targets.weights), search_sizes(1, self.n_labels_)
        return self._train_standardised(inputs, targets, lambda s: self._splits(X, s, **sizes))

    def _margins(self, X: Matrix) -> Array:
        return self._sums(X)

    def _squash(self, margins: Array) -> Array:
        return confidence(margins)

    def _with_choices_fixed(self) -> Self:
        return super()._with_choices_fixed().set_params(alpha=self.alpha_)
