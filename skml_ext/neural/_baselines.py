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

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        "auto" is twice the number of labels, rounded up to a multiple of 16, from 32 to 128.
    alpha : float or "auto", default="auto"
        The L2 weight, on a sum over rows; biases are free. "auto" chooses it on held-out rows.
    learning_rate_init : float, default=0.01
        The step size η.
    max_iter : int, default=1000
        The most epochs.
    tol : float, default=1e-4
        Stop when E falls by less than this share per epoch, over ten epochs. 0 runs every epoch.
    class_weight : "balanced", optional
        Give each label's positive and negative rows the same total weight.
    threshold : "method", "auto", metric name or float, default="method"
        How scores become labels: by the method's own cut; by one learned on held-out rows, for
        micro F1 or for the metric named; or from that score up.
    random_state : int or RandomState, optional
        Seeds the weights, the order of the rows and the held-out rows.
    n_jobs : int, optional
        Threads for the alpha search and large predictions.
    verbose : int, default=0
        1 prints progress, and 2 every step.

    Attributes
    ----------
    alpha_, n_hidden_, n_iter_, loss_curve_, coefs_, intercepts_
        As in `MaxLDBP`, but `loss_curve_` holds the error summed during each epoch.

    See Also
    --------
    MaxLDBP : The same network, with a distance term and an adaptive η.

    Examples
    --------
    >>> from skml_ext import SBP
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> SBP(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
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
    n_hidden : int or "auto", default="auto"
        "auto" is twice the number of labels, rounded up to a multiple of 16, from 32 to 128.
    alpha : float or "auto", default="auto"
        The L2 weight, on a sum over rows; biases are free. "auto" chooses it on held-out rows.
    learning_rate_init : float, default=0.01
        The step size η.
    momentum : float, default=0.9
        The share of the last step that the next one keeps.
    max_iter : int, default=1000
        The most epochs.
    tol : float, default=1e-4
        Stop when E falls by less than this share per epoch, over 50 epochs. 0 runs every epoch.
    class_weight : "balanced", optional
        Give each label's positive and negative rows the same total weight.
    threshold : "method", "auto", metric name or float, default="method"
        How scores become labels: by the method's own cut; by one learned on held-out rows, for
        micro F1 or for the metric named; or from that score up.
    random_state : int or RandomState, optional
        Seeds the weights, the order of the rows and the held-out rows.
    n_jobs : int, optional
        Threads for the alpha search and large predictions.
    verbose : int, default=0
        1 prints progress, and 2 every step.

    Attributes
    ----------
    alpha_, n_hidden_, n_iter_, loss_curve_, coefs_, intercepts_
        As in `MaxLDBP`.

    See Also
    --------
    SBP : The same loss, with an update after every row.

    References
    ----------
    Vogl et al. (1988). Accelerating the convergence of the back-propagation method.

    Examples
    --------
    >>> from skml_ext import ABP
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> ABP(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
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
    alpha : float or "auto", default="auto"
        The L2 weight, on a sum over rows; biases are free. "auto" chooses it on held-out rows.
    learning_rate_init : float, default=0.05
        The step size η.
    max_iter : int, default=200
        The most epochs.
    tol : float, default=0
        Stop when E falls by less than this share per epoch, over ten epochs. 0 runs every epoch.
    class_weight : "balanced", optional
        Weigh a row by how rare its labels are, as the loss has no term for one label.
    threshold : "method", "auto", metric name or float, default="method"
        How scores become labels: by the method's own cut; by one learned on held-out rows, for
        micro F1 or for the metric named; or from that score up.
    random_state : int or RandomState, optional
        Seeds the weights, the order of the rows and the held-out rows.
    n_jobs : int, optional
        Threads for the alpha search and large predictions.
    verbose : int, default=0
        1 prints progress, and 2 every step.

    Attributes
    ----------
    alpha_, n_hidden_, n_iter_, loss_curve_, coefs_, intercepts_
        As in `MaxLDBP`.

    See Also
    --------
    RankSVM : A kernel machine with a ranking loss and the same threshold.

    References
    ----------
    Zhang and Zhou (2006). Multilabel neural networks with applications to functional genomics and
    text categorization.

    Examples
    --------
    >>> from skml_ext import BPMLL
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> BPMLL(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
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
