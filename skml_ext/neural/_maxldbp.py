"""Max label distance back-propagation."""

import math

from skml_ext._core.params import number
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Matrix, Seed
from skml_ext.base import OnlineClassifier
from skml_ext.neural import _solvers as solvers
from skml_ext.neural._alpha import GROWTH_WITH_ROWS, unsearched_alpha
from skml_ext.neural._base import NETWORK_RULES, SOLVER_RULE, MultiLabelNetwork
from skml_ext.neural._curve import Curve
from skml_ext.neural._kernels import Loss
from skml_ext.neural._lbfgs import lbfgs
from skml_ext.neural._network import Objective, Perceptron
from skml_ext.neural._standardise import Moments

# Online, η falls with the square root of the rows seen, counted in units of this many.
_ROWS_PER_SLOWING = 500
# A label that has long been absent saturates its output. Without a floor under the slope of tanh,
# it would take thousands of rows to wake when the label appears.
_LEAST_ONLINE_SLOPE = 0.5


@stored("MaxLDBP")
class MaxLDBP(MultiLabelNetwork, OnlineClassifier):
    """MaxLDBP (Liu et al., 2015): a network that widens the gap between a row's labels.

    One hidden layer and the outputs y use tanh, and the targets t are ±1. With Y a row's relevant
    labels and N the rest, training minimises::

        E = Σ_rows [½ Σ_j (y_j − t_j)² + λ exp(−½ (min_Y y − max_N y))] + ½ alpha ‖W‖²

    Inputs are standardised in `fit`. A label is predicted where its output is above 0, and
    `predict_proba` is (1 + y) / 2.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        "auto" is twice the number of labels, rounded up to a multiple of 16, from 32 to 128.
    alpha : float or "auto", default="auto"
        The L2 weight, on a sum over rows; biases are free. "auto" chooses it on held-out training
        rows in `fit`; in `partial_fit` it grows with the rows seen, as a first chunk is too little
        to choose on.
    distance_weight : float, default=0.5
        λ.
    solver : {"sgd", "lbfgs"}, default="sgd"
        "sgd" is the paper's Algorithm 1: an update after every row, and an epoch that fails to
        lower E is undone. "lbfgs" minimises the same E with whole-data gradients.
    learning_rate_init : float, default=0.01
        The first η of Algorithm 1 and of `partial_fit`.
    error_ratio : float, default=1
        φ. An undone epoch shrinks η if it raised E by this factor. The paper's 1.04 stalls.
    max_iter : int, default=1000
        The most epochs, or evaluations of E for L-BFGS.
    tol : float, default=1e-4
        Stop when E falls by less than this share per epoch, over ten epochs. 0 runs every epoch.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        Threads for the alpha search and large predictions.
    verbose : int, default=0

    Attributes
    ----------
    alpha_ : float
    n_hidden_, n_iter_ : int
    loss_curve_ : list of float
        E after each epoch, or each chunk's E after `partial_fit`.
    coefs_, intercepts_ : list of ndarray

    Examples
    --------
    >>> from skml_ext import MaxLDBP
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> MaxLDBP(random_state=0).fit(X, y).predict([[2], [7]])
    array([[1, 0],
           [1, 1]])
    """

    _rules = {
        **NETWORK_RULES,
        "distance_weight": number(0),
        "solver": SOLVER_RULE,
        "error_ratio": number(1),
    }
    _fixed_once_fitted = ("n_hidden",)

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        distance_weight: float = 0.5,
        solver: str = "sgd",
        learning_rate_init: float = 0.01,
        error_ratio: float = 1.0,
        max_iter: int = 1000,
        tol: float = 1e-4,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.distance_weight = distance_weight
        self.solver = solver
        self.learning_rate_init = learning_rate_init
        self.error_ratio = error_ratio
        self.max_iter = max_iter
        self.tol = tol
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _loss(self) -> Loss:
        return False, float(self.distance_weight)

    def _descend(
        self, objective: Objective, network: Perceptron, alpha: float, curve: Curve
    ) -> None:
        if self.solver == "lbfgs":
            lbfgs(objective, network, alpha, curve)
        else:
            rate = float(self.learning_rate_init)
            solvers.adaptive_sgd(
                objective, network, alpha, rate, self.error_ratio, self.rng_, curve
            )

    def _partial_fit(self, X: Matrix, targets: Targets, *, first: bool) -> None:
        """One epoch on the chunk, whatever the solver.

        Algorithm 1 cannot judge η by one chunk's error, so η falls with the rows seen instead.
        """
        Y = targets.dense
        if first:
            objective = self._start_network(X, Y)
            self.alpha_ = unsearched_alpha(len(Y)) if self.alpha == "auto" else float(self.alpha)
            self.loss_curve_ = []
            moments, scaler, alpha = self.moments_, self.scaler_, self.alpha_
        else:
            moments = self.moments_.merged(Moments.of(X, self.moments_.sparse))
            scaler = moments.scaler()
            objective = Objective(scaler.transform(X), X.shape[1], Y, self.n_hidden_, self._loss())
            growth = (moments.columns.n_rows / self.moments_.columns.n_rows) ** GROWTH_WITH_ROWS
            alpha = self.alpha_ * growth if self.alpha == "auto" else float(self.alpha)

        n_seen = moments.columns.n_rows
        rate = self.learning_rate_init / math.sqrt(1 + n_seen / _ROWS_PER_SLOWING)
        network = self.network_.copy()
        order = self.rng_.permutation(len(Y))
        error = objective.sweep(network, order, rate, alpha / n_seen, _LEAST_ONLINE_SLOPE)
        self._refuse_divergence(error, network)
        self.network_, self.moments_, self.scaler_, self.alpha_ = network, moments, scaler, alpha
        self.loss_curve_.append(error)
        self.n_iter_ = len(self.loss_curve_)
