"""Max label distance back-propagation."""

import math
from dataclasses import replace
from typing import Self

from skml_ext._compute.bounds import StreamBounds, robust_columns
from skml_ext._core.holdout import HeldOut, Split, gather
from skml_ext._core.params import number, one_of
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import OnlineClassifier
from skml_ext.neural import _solvers as solvers
from skml_ext.neural._alpha import GROWTH_WITH_ROWS, Choice, SgdFold, search_sizes, unsearched_alpha
from skml_ext.neural._base import NETWORK_RULES, SOLVER_RULE, MultiLabelNetwork, mean_weight
from skml_ext.neural._curve import Curve
from skml_ext.neural._inputs import Inputs, feature_weights, weighted, weighted_scaler
from skml_ext.neural._lbfgs import lbfgs
from skml_ext.neural._network import Loss, Objective, Perceptron
from skml_ext.preprocessing._scalings import scalings_worth_trying

# Online, η falls with the square root of the rows seen, counted in units of this many.
_ROWS_PER_SLOWING = 500
# benchmarks/tuning/maxldbp.py chose these. E's last digits gain nothing on held-out rows.
_HEAD_START_PASSES, _TOL_AFTER_HEAD_START = 8, 2e-3


@stored("MaxLDBP")
class MaxLDBP(MultiLabelNetwork, OnlineClassifier):
    """MaxLDBP (Liu et al., 2015): a network that widens the gap between a row's labels.

    One hidden layer and the outputs y use tanh, and the targets t are ±1. With Y a row's relevant
    labels and N the rest, training minimises::

        E = Σ_rows [½ Σ_j (y_j − t_j)² + λ exp(−½ (min_Y y − max_N y))] + ½ alpha ‖W‖²

    With no arguments it chooses its scaling, alpha and cut on held-out training rows, which also
    calibrate `predict_proba`. `MaxLDBP(scaling="standard", threshold="method")` is the paper's.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        "auto" is twice the number of labels, rounded up to a multiple of 16, from 32 to 128.
    alpha : float or "auto", default="auto"
        The L2 weight, on a sum over rows; biases are free. "auto" chooses it on held-out rows.
        In `partial_fit` it grows with the rows seen, as a first chunk is too little to choose on.
    scaling : {"auto", "standard", "values", "ranks", "tfidf"}, default="auto"
        "standard" standardises each feature, as the paper does. The last three take the values,
        their ranks or their tf-idf, favour the features that the labels follow, and give training
        a head start in which saturated outputs still learn. "auto" tries those that suit the data,
        along with alpha; with a given alpha, or in a stream, it is "standard".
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
    tol : float or "auto", default="auto"
        Stop when E falls by less than this share per epoch, over ten epochs. 0 runs every epoch.
        "auto" is 0.002 after a head start, and otherwise 0.0001.
    class_weight : "balanced", optional
        Give each label's positive and negative rows the same total weight.
    threshold : "auto", "method", metric name or float, default="auto"
        How scores become labels. "auto" aims at micro F1, and gives each row a label if every
        training row had one. "method" predicts the outputs above 0.
    random_state : int or RandomState, optional
        Seeds the weights, the order of the rows and the held-out rows.
    n_jobs : int, optional
        Threads for the search and large predictions.
    verbose : int, default=0
        1 prints progress, and 2 every step.

    Attributes
    ----------
    alpha_ : float
        The L2 weight. With `scaling_`, it repeats the fit without the search.
    scaling_ : str
        The scaling.
    n_hidden_, n_iter_ : int
        The numbers of hidden units and of epochs.
    loss_curve_ : list of float
        E after each epoch, or each chunk's E after `partial_fit`.
    coefs_, intercepts_ : list of ndarray
        The two layers' weights and biases.

    See Also
    --------
    SoftVoting : The recommended model.
    MLFAM : A model that can be read.

    References
    ----------
    Liu, Bao, Zhao and Cao (2015). A label distance maximum-based classifier for multi-label
    learning.

    Examples
    --------
    >>> from skml_ext import MaxLDBP
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> MaxLDBP(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
    """

    _rules = {
        **NETWORK_RULES,
        "scaling": one_of("auto", "standard", "values", "ranks", "tfidf"),
        "distance_weight": number(0),
        "solver": SOLVER_RULE,
        "error_ratio": number(1),
        "tol": number(0) | one_of("auto"),
    }
    _fixed_once_fitted = ("n_hidden", "scaling")
    _calibrated = True

    scaling_ = "standard"
    feature_weights_: Array | None = None
    bounds_: StreamBounds | None = None

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        scaling: str = "auto",
        distance_weight: float = 0.5,
        solver: str = "sgd",
        learning_rate_init: float = 0.01,
        error_ratio: float = 1.0,
        max_iter: int = 1000,
        tol: float | str = "auto",
        class_weight: str | None = None,
        threshold: float | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.scaling = scaling
        self.distance_weight = distance_weight
        self.solver = solver
        self.learning_rate_init = learning_rate_init
        self.error_ratio = error_ratio
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _loss(self) -> Loss:
        return Loss(False, float(self.distance_weight), self.class_weight)

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        self.rows_seen_ = len(targets), float(targets.row_weights.sum())
        if self.scaling == "standard" or (self.scaling == "auto" and self.alpha != "auto"):
            return super()._fit(X, targets)
        self._seed_generator()
        columns, seed = robust_columns(X), int(self.rng_.integers(2**31))
        if self.alpha == "auto":
            is_free = self.scaling == "auto"
            names = [*scalings_worth_trying(X, columns), "values"] if is_free else [self.scaling]
            splits = self._splits(X, seed, **search_sizes(1, self.n_labels_))
            tried = (Inputs.learn(name, X, columns, targets.weights) for name in names)
            choices = ((self._try(inputs, targets, splits, seed), inputs) for inputs in tried)
            (self.alpha_, _, margins), inputs = min(choices, key=lambda pair: pair[0].error)
            held_out = gather(margins, targets, splits) if margins else None
        else:
            inputs = Inputs.learn(self.scaling, X, columns, targets.weights)
            self.alpha_, held_out = float(self.alpha), None
        weights = self.feature_weights_ = feature_weights(inputs.rows, X.shape[1], targets)
        scaler, rows = weighted_scaler(inputs.scaler, weights), weighted(inputs.rows, weights)
        objective = self._start_network(replace(inputs, scaler=scaler, rows=rows), targets)
        self.scaling_, self.first_step_ = inputs.name, inputs.first_step
        self._train(objective, mean_weight(targets))
        return held_out

    def _try(self, inputs: Inputs, targets: Targets, splits: list[Split], seed: int) -> Choice:
        """Search for alpha under one scaling. Held-out rows have no say in its feature weights."""
        whole, folds = self._objective(inputs.rows, self.n_features_in_, targets), []
        for place, split in enumerate(splits):
            fit, held = map(whole.subset, split)
            weights = feature_weights(fit.rows, fit.n_features, fit.truth)
            fit.rows, held.rows = weighted(fit.rows, weights), weighted(held.rows, weights)
            folds.append(SgdFold(fit, held, (seed, place)))
        return self._search(folds, targets, inputs.name)

    def _tol(self) -> float:
        if self.tol != "auto":
            return float(self.tol)
        return 1e-4 if self.scaling_ == "standard" else _TOL_AFTER_HEAD_START

    def _with_choices_fixed(self) -> Self:
        return super()._with_choices_fixed().set_params(scaling=self.scaling_)

    def _descend(
        self, objective: Objective, network: Perceptron, alpha: float, curve: Curve
    ) -> None:
        task, rate = (objective, network, alpha), float(self.learning_rate_init)
        if self.scaling_ != "standard":
            solvers.annealed_sgd(*task, rate, solvers.LEAST_SLOPE, _HEAD_START_PASSES, self.rng_)
            rate /= 3
        if self.solver == "lbfgs":
            lbfgs(*task, curve)
        else:
            solvers.adaptive_sgd(*task, rate, self.error_ratio, self.rng_, curve)

    def _partial_fit(self, X: Matrix, targets: Targets, *, first: bool) -> None:
        """One epoch on the chunk, whatever the solver.

        Algorithm 1 cannot judge η by one chunk's error, so η falls with the rows seen instead.
        """
        if first:
            self._start_stream(X, targets)
        before = self.rows_seen_
        n_seen, weight_seen = before[0] + len(targets), before[1] + targets.row_weights.sum()
        unit = weight_seen / n_seen
        if self.alpha != "auto":
            alpha = float(self.alpha)
        elif first:
            alpha = unit * unsearched_alpha(n_seen)
        else:
            alpha = self.alpha_ * (n_seen / before[0]) ** GROWTH_WITH_ROWS
        X = X if self.first_step_ is None else self.first_step_.apply(X)
        moments, bounds, scaler = self.moments_, self.bounds_, self.scaler_
        if moments is not None and not first:
            moments, bounds = moments.extended(X, targets.weights, bounds)
            scaler = weighted_scaler(moments.scaler(), self.feature_weights_)
        targets = replace(targets, weights=targets.row_weights / unit).simplified()
        objective = Objective(
            scaler.transform(X), X.shape[1], targets, self.n_hidden_, self._loss()
        )

        rate = self.learning_rate_init / math.sqrt(1 + n_seen / _ROWS_PER_SLOWING)
        network, order = self.network_.copy(), self.rng_.permutation(len(targets))
        error = objective.sweep(network, order, rate, alpha / weight_seen, solvers.LEAST_SLOPE)
        self._refuse_divergence(error, network)
        self.network_, self.moments_, self.scaler_, self.alpha_ = network, moments, scaler, alpha
        self.bounds_, self.rows_seen_ = bounds, (n_seen, float(weight_seen))
        self.loss_curve_.append(unit * error)
        self.n_iter_ = len(self.loss_curve_)

    def _start_stream(self, X: Matrix, targets: Targets) -> None:
        self._seed_generator()
        self.scaling_ = "standard" if self.scaling == "auto" else self.scaling
        inputs = Inputs.learn(self.scaling_, X, robust_columns(X), targets.weights)
        self._start_network(inputs, targets)
        self.first_step_, self.loss_curve_, self.rows_seen_ = inputs.first_step, [], (0, 0.0)
        if inputs.first_step is None:
            self.bounds_ = StreamBounds.of(X)
