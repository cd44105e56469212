"""The network as a plain scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from skml_ext._core.holdout import holdout_splits
from skml_ext._core.memory import require_memory
from skml_ext._core.migration import restore_old_estimator
from skml_ext._core.params import check_params
from skml_ext._core.state import stored
from skml_ext._core.tags import Capabilities, declare
from skml_ext._core.targets import Targets, check_classes, check_weights
from skml_ext._core.threads import FEWEST_BLOCK_ROWS, map_row_blocks
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext._core.validation import check_features
from skml_ext.base import fresh_fit, require_fitted
from skml_ext.neural import _solvers as solvers
from skml_ext.neural._alpha import search_sizes
from skml_ext.neural._base import (
    NETWORK_RULES,
    SOLVER_RULE,
    NetworkMixin,
    confidence,
    folds_of,
    in_sixteens,
)
from skml_ext.neural._curve import Curve
from skml_ext.neural._inputs import Inputs
from skml_ext.neural._lbfgs import lbfgs
from skml_ext.neural._network import Objective, Perceptron

_SIDES = np.array([-1.0, 1.0])


class TargetColumn(NamedTuple):
    """One target of an ensemble: each row's class and weight, and whether its class is known."""

    classes: Array
    weights: Array | None = None
    known: Array | None = None


@stored("NeuralClassifier")
class NeuralClassifier(NetworkMixin, ClassifierMixin, BaseEstimator):
    """`MaxLDBP`'s network without the distance term, for one binary or multi-class target.

    It is the default base learner of `BR`, `CC`, `LP`, `ECC` and `RAkEL`. Two classes share one
    output; more get one each. A target with one class gives a constant predictor.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        "auto" is the number of outputs, rounded up to a multiple of 16, and at most 128.
    alpha : float or "auto", default="auto"
        The L2 weight, on a sum over rows; biases are free. "auto" chooses it on held-out rows.
    solver : {"lbfgs", "sgd"}, default="lbfgs"
        As in `MaxLDBP`.
    learning_rate_init : float, default=0.01
        The step size η.
    max_iter : int, default=1000
        The most epochs.
    tol : float, default=1e-4
        Stop when E falls by less than this share per epoch, over ten epochs. 0 runs every epoch.
    class_weight : "balanced", optional
        Give the rows in and out of each class the same total weight.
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
    C45 : A decision tree as base learner.

    Examples
    --------
    >>> from skml_ext import NeuralClassifier
    >>> model = NeuralClassifier(random_state=0).fit([[0], [1], [8], [9]] * 10, list("aabb") * 10)
    >>> model.predict([[2], [7]]).tolist()
    ['a', 'b']
    """

    _capabilities = Capabilities(sample_weight=True, probabilities=True, thread_safe=True)
    __setstate__ = restore_old_estimator

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        solver: str = "lbfgs",
        learning_rate_init: float = 0.01,
        max_iter: int = 1000,
        tol: float = 1e-4,
        class_weight: str | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.solver = solver
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the classes of the rows of X.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The features.
        y : array of shape (rows,)
            The classes.
        sample_weight : array of shape (rows,), optional
            A weight of 0 leaves the row out.

        Returns
        -------
        self
            The fitted model.
        """
        with fresh_fit(self):
            self._check_params()
            X = check_features(self, X, reset=True)
            y, weights = (
                check_classes(self, y, X.shape[0]),
                check_weights(sample_weight, X.shape[0]),
            )
            if weights is not None and not weights.all():
                X, y, weights = (part[weights > 0] for part in (X, y, weights))
            self._fit_on(Inputs.standardised(X, weights), y, weights, X)
        return self

    def _fit_on(self, inputs: Inputs, y: Array, weights: Array | None, X: Matrix = None) -> Self:
        """Fit on rows that an ensemble has scaled once for all. Only the search needs X."""
        self.n_features_in_ = inputs.n_features
        self.classes_, targets = _outputs_for(TargetColumn(y, weights))
        if len(self.classes_) > 1:
            sizes = search_sizes(1, targets.shape[1])
            self._train_standardised(inputs, targets, lambda s: holdout_splits(X, s, **sizes))
        else:
            self.alpha_ = 0.0 if self.alpha == "auto" else float(self.alpha)
            self.loss_curve_, self.n_iter_ = [], 0
        return self

    def predict_proba(self, X: Any) -> Array:
        """Give each row's confidence in each of `classes_`.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.

        Returns
        -------
        ndarray of shape (rows, classes)
            Rows add up to 1.
        """
        require_fitted(self)
        X = check_features(self, X, reset=False)
        if len(self.classes_) == 1:
            return np.ones((X.shape[0], 1))
        if X.shape[0] <= FEWEST_BLOCK_ROWS:
            return self._confidences(X)
        return map_row_blocks(self._confidences, X, self._row_cost(), self.n_jobs)

    def _confidences(self, X: Matrix) -> Array:
        sums = self._sums(X)
        return confidence(sums * _SIDES) if len(self.classes_) == 2 else _shares(sums)

    def predict(self, X: Any) -> Array:
        """Choose each row's most likely class.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.

        Returns
        -------
        ndarray of shape (rows,)
            Members of `classes_`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _shared_alpha(
        self, X: Matrix, inputs: Inputs, columns: Sequence[TargetColumn], seed: int
    ) -> float:
        """The one L2 weight that best suits several targets, for an ensemble."""
        parts = [_outputs_for(column)[1] for column in columns]
        objectives = [self._objective(inputs.rows, X.shape[1], part) for part in parts]
        splits = holdout_splits(X, seed, **search_sizes(len(parts), parts[0].shape[1]))
        return self._search(folds_of(objectives, splits, seed), parts[0]).alpha

    def _check_params(self) -> None:
        check_params(self, {**NETWORK_RULES, "solver": SOLVER_RULE})

    def _hidden_units_for(self, n_features: int, n_outputs: int) -> int:
        return min(128, in_sixteens(n_outputs))

    def _descend(
        self, objective: Objective, network: Perceptron, alpha: float, curve: Curve
    ) -> None:
        if self.solver == "lbfgs":
            lbfgs(objective, network, alpha, curve)
        else:
            rate = float(self.learning_rate_init)
            solvers.adaptive_sgd(objective, network, alpha, rate, 1.0, self.rng_, curve)

    def __sklearn_tags__(self) -> Tags:
        return declare(super().__sklearn_tags__(), self._capabilities)


def _shares(sums: Array) -> Array:
    """Each class's confidence as a share of the row's. The clip keeps the total above 0."""
    confidences = confidence(np.maximum(sums, -300))
    return confidences / confidences.sum(axis=1, keepdims=True)


def _outputs_for(column: TargetColumn) -> tuple[Array, Targets]:
    """The classes, and a 0/1 column for each output."""
    classes, codes = np.unique(column.classes, return_inverse=True)
    outputs = np.arange(len(classes)) if len(classes) > 2 else np.array([1])
    require_memory(6 * len(codes) * len(outputs), "The targets", "Use fewer rows or classes.")
    positives, known = codes[:, None] == outputs, column.known
    if known is not None:
        known = np.repeat(known[:, None], len(outputs), axis=1)
        positives &= known
    return classes, Targets(positives.view(np.uint8), known, column.weights)
