"""The networks that the MaxLDBP paper compares itself with."""

from dataclasses import replace

import numpy as np

from skml_ext._core.params import number
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.neural import _solvers as solvers
from skml_ext.neural._base import NETWORK_RULES, MultiLabelNetwork
from skml_ext.neural._curve import Curve
from skml_ext.neural._network import Loss, Objective, Perceptron
from skml_ext.thresholds import LinearThreshold


@stored("SBP")
class SBP(MultiLabelNetwork):
    """Standard back-propagation: squared error, a constant η, and an update after every row.

    Parameters and attributes are as in `MaxLDBP`, except that `loss_curve_` holds the error summed
    during each epoch.
    """

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        learning_rate_init: float = 0.01,
        max_iter: int = 1000,
        tol: float = 1e-4,
        class_weight: str | None = None,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _descend(
        self, objective: Objective, network: Perceptron, alpha: float, curve: Curve
    ) -> None:
        rate = float(self.learning_rate_init)
        solvers.constant_sgd(objective, network, alpha, rate, self.rng_, curve)


@stored("ABP")
class ABP(SBP):
    """Adaptive back-propagation (Vogl et al., 1988): one update an epoch, with momentum.

    A fall in the squared error multiplies η by 1.05. A rise beyond 1.04 times undoes the step,
    multiplies η by 0.7 and drops the momentum. The weights with the lowest error are kept.

    Parameters
    ----------
    momentum : float, default=0.9
    n_hidden, alpha, learning_rate_init, max_iter, tol, random_state, n_jobs, verbose
        As in `MaxLDBP`. Convergence is judged over 50 epochs, as the error rises and falls.
    """

    _rules = {**NETWORK_RULES, "momentum": number(0, 1)}
    _patience = 50

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        learning_rate_init: float = 0.01,
        momentum: float = 0.9,
        max_iter: int = 1000,
        tol: float = 1e-4,
        class_weight: str | None = None,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            n_hidden,
            alpha=alpha,
            learning_rate_init=learning_rate_init,
            max_iter=max_iter,
            tol=tol,
            class_weight=class_weight,
            threshold=threshold,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.momentum = momentum

    def _descend(
        self, objective: Objective, network: Perceptron, alpha: float, curve: Curve
    ) -> None:
        rate, momentum = float(self.learning_rate_init), float(self.momentum)
        solvers.vogl(objective, network, alpha, rate, momentum, curve)


@stored("BPMLL")
class BPMLL(SBP):
    """BP-MLL (Zhang and Zhou, 2006): a pairwise ranking loss and a learned threshold.

    With Y a row's relevant labels and N the rest, its loss is::

        (Σ_Y exp(−y)) (Σ_N exp(y)) / (|Y| |N|)

    A row's threshold is linear in its outputs, and `predict_proba` is above 0.5 where an output is
    above the threshold.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        "auto" is a fifth of the number of features, from 8 to 256.
    learning_rate_init : float, default=0.05
    max_iter : int, default=200
    tol : float, default=0
    alpha, random_state, n_jobs, verbose
        As in `MaxLDBP`.
    """

    _capabilities = replace(SBP._capabilities, probabilities=False)

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        learning_rate_init: float = 0.05,
        max_iter: int = 200,
        tol: float = 0.0,
        class_weight: str | None = None,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            n_hidden,
            alpha=alpha,
            learning_rate_init=learning_rate_init,
            max_iter=max_iter,
            tol=tol,
            class_weight=class_weight,
            threshold=threshold,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )

    def _loss(self) -> Loss:
        return Loss(pairwise=True, class_weight=self.class_weight)

    def _hidden_units_for(self, n_features: int, n_outputs: int) -> int:
        return min(256, max(8, round(n_features / 5)))

    def _fit(self, X: Matrix, targets: Targets) -> None:
        super()._fit(X, targets)
        outputs = self._in_blocks(lambda rows: np.tanh(self._sums(rows)), X)
        self.threshold_ = LinearThreshold.learn(
            outputs, targets.dense, targets.known, targets.weights
        )

    def _margins(self, X: Matrix) -> Array:
        return self.threshold_.margins(np.tanh(self._sums(X)))
