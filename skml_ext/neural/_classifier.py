"""The network as a plain scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skml_ext._core.memory import require_memory
from skml_ext._core.migration import restore_old_estimator
from skml_ext._core.params import check_params
from skml_ext._core.state import stored
from skml_ext._core.tags import declare
from skml_ext._core.threads import map_row_blocks
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext._core.validation import check_features
from skml_ext.base import fresh_fit, require_fitted
from skml_ext.neural import _solvers as solvers
from skml_ext.neural._base import NETWORK_RULES, SOLVER_RULE, NetworkMixin, confidence
from skml_ext.neural._curve import Curve
from skml_ext.neural._lbfgs import lbfgs
from skml_ext.neural._network import Objective, Perceptron
from skml_ext.neural._standardise import Moments

_SIDES = np.array([-1.0, 1.0])


@stored("NeuralClassifier")
class NeuralClassifier(NetworkMixin, ClassifierMixin, BaseEstimator):
    """`MaxLDBP`'s network without the distance term, for one binary or multi-class target.

    It is the default base learner of `BR`, `CC`, `LP`, `ECC` and `RAkEL`. Two classes share one
    output; more get one each. A target with one class gives a constant predictor.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        "auto" is the number of outputs, rounded up to a multiple of 16, and at most 128.
    solver : {"lbfgs", "sgd"}, default="lbfgs"
    alpha, learning_rate_init, max_iter, tol, random_state, n_jobs, verbose
        As in `MaxLDBP`.

    Attributes
    ----------
    classes_ : ndarray
    alpha_, n_hidden_, n_iter_, loss_curve_, coefs_, intercepts_
        As in `MaxLDBP`.

    Examples
    --------
    >>> from skml_ext import NeuralClassifier
    >>> model = NeuralClassifier(random_state=0).fit([[0], [1], [8], [9]] * 10, list("aabb") * 10)
    >>> model.predict([[2], [7]]).tolist()
    ['a', 'b']
    """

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
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the classes y of the rows of X."""
        with fresh_fit(self):
            self._check_params()
            X = check_features(self, X, reset=True)
            self.classes_, Y = _outputs_for(_check_target(y, X.shape[0]))
            if len(self.classes_) > 1:
                self._train(X, Y)
            else:
                self.alpha_ = 0.0 if self.alpha == "auto" else float(self.alpha)
                self.loss_curve_, self.n_iter_ = [], 0
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return each row's confidence in each of `classes_`. Rows add up to 1."""
        require_fitted(self)
        X = check_features(self, X, reset=False)
        if len(self.classes_) == 1:
            return np.ones((X.shape[0], 1))
        return map_row_blocks(self._confidences, X, self._row_cost(), self.n_jobs)

    def _confidences(self, X: Matrix) -> Array:
        sums = self._sums(X)
        return confidence(sums * _SIDES) if len(self.classes_) == 2 else _shares(sums)

    def predict(self, X: Any) -> Array:
        """Return each row's most likely class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def shared_alpha(self, X: Matrix, targets: Sequence[Array], seed: int) -> float:
        """The one L2 weight that best suits several targets of a checked X, for an ensemble."""
        self._check_params()
        rows = Moments.of(X).scaler().transform(X)
        objectives = [self._objective(rows, X.shape[1], _outputs_for(y)[1]) for y in targets]
        return self._alpha_for(X, objectives, seed)

    def _check_params(self) -> None:
        check_params(self, {**NETWORK_RULES, "solver": SOLVER_RULE})

    def _hidden_units_for(self, n_features: int, n_outputs: int) -> int:
        return min(128, -(-n_outputs // 16) * 16)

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


def _check_target(y: Any, n_rows: int) -> Array:
    if y is None:
        raise ValueError("NeuralClassifier requires y to be passed, but the target y is None.")
    # scikit-multilearn hands over a label as a sparse column.
    y = y.toarray().squeeze(axis=1) if sp.issparse(y) and y.shape[1:] == (1,) else y
    y = column_or_1d(np.asarray(y), warn=True)
    if len(y) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}.")
    if y.dtype.kind not in "biu":
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    return y


def _outputs_for(y: Array) -> tuple[Array, Array]:
    """The classes, and a 0/1 column for each output."""
    classes, codes = np.unique(y, return_inverse=True)
    outputs = np.arange(len(classes)) if len(classes) > 2 else np.array([1])
    require_memory(6 * len(y) * len(outputs), "The targets", "Use fewer rows or classes.")
    return classes, (codes[:, None] == outputs).view(np.uint8)
