"""Average the scores of several multi-label estimators."""

from collections.abc import Mapping
from functools import reduce
from operator import and_
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from skml_ext._core.foreign import capabilities, fit_any, label_scores
from skml_ext._core.holdout import holdout_splits, rows_worth
from skml_ext._core.params import ESTIMATOR, number
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import stored
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost, run_members
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext._core.validation import check_features
from skml_ext.base import held_out_scores
from skml_ext.ensemble._base import Wrapper
from skml_ext.ensemble._recommended import recommended_members, with_choices_fixed

# Pulls fitted weights towards equal ones, as a share of the members' mean squared error, and
# more firmly when few rows are held out.
_LEAST_SHRINKAGE, _SHRINKAGE_ROWS = 0.02, 20


@stored("SoftVoting")
class SoftVoting(Wrapper):
    """The weighted mean of several estimators' scores. A label is predicted above 0.5.

    With no arguments it is the recommended model: `MaxLDBP` with ML-FAM voters, tuned on training
    rows, helped by a short `BoosTexter` and, on up to 8000 rows, a `RankSVM`.

    Parameters
    ----------
    estimators : list of estimators or of (name, estimator), or dict, optional
        Any that take a 0/1 label matrix. Named members' parameters can be set as `name__parameter`.
        Scores are probabilities, else the logistic of the decision function, else the votes.
    weights : "auto" or sequence of float, optional
        "auto" minimises the squared error on held-out training rows. By default, the recommended
        model uses "auto" and given estimators count equally.
    random_state : int or RandomState, optional
        Seeds every member. If None, members keep the seeds they have.
    n_jobs : int, optional
    verbose : int, default=0

    Attributes
    ----------
    estimators_ : list
    named_estimators_ : dict
    weights_ : ndarray
        They add up to 1.

    Examples
    --------
    >>> from skml_ext import SoftVoting
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> SoftVoting(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
    """

    def __init__(
        self,
        estimators: Any = None,
        *,
        weights: Any = None,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimators = estimators
        self.weights = weights
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _named(self) -> dict[str, Any]:
        """The given members by name; none if they are not given as documented."""
        given = self.estimators
        items = list(given.items()) if isinstance(given, Mapping) else given
        if not isinstance(items, list | tuple):
            return {}
        named: dict[str, Any] = dict(
            tuple(item)
            if isinstance(item, list | tuple) and len(item) == 2
            else (f"member{i}", item)
            for i, item in enumerate(items)
        )
        is_valid = len(named) == len(items) and all(
            isinstance(name, str) and ESTIMATOR.accepts(member) for name, member in named.items()
        )
        return named if is_valid and not named.keys() & vars(self).keys() else {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters and, if `deep`, each named member and its own."""
        params = super().get_params(deep)
        for name, member in self._named().items() if deep else ():
            params[name] = member
            params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, replace a member by its name, or set a member's parameters."""
        self.estimators = params.pop("estimators", self.estimators)
        named = self._named()
        if replaced := {name: params.pop(name) for name in named if name in params}:
            self.estimators = list((named | replaced).items())
        return super().set_params(**params)

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        if self.estimators is None:
            return check_features(self, X, reset=reset)
        return super()._check_features(X, reset=reset)

    def _fit(self, X: Matrix, targets: Targets) -> None:
        Y = targets.dense
        named = recommended_members(X, Y, self.n_jobs) if self.estimators is None else self._named()
        if not named:
            raise ValueError(
                "The 'estimators' parameter of SoftVoting must be None or a list of estimators or "
                f"of (name, estimator) pairs with distinct names; got {self.estimators!r}."
            )
        weights = self._given_weights(len(named))
        split_seed, *seeds = draw_seeds(self.random_state, len(named) + 1)
        splits = _weighing_splits(X, Y, split_seed) if weights is None else []
        jobs = [(member, X, targets, splits) for member in map(self._seeded, named.values(), seeds)]
        models, errors = zip(*run_members(self, _fit_and_test, jobs, "member"), strict=True)
        self.estimators_ = list(models)
        self.named_estimators_ = dict(zip(named, models, strict=True))
        if splits:
            shrinkage = _LEAST_SHRINKAGE + _SHRINKAGE_ROWS / sum(len(held) for _, held in splits)
            weights = least_squares_weights(np.reshape(errors, (len(models), -1)), shrinkage)
        elif weights is None:
            weights = np.ones(len(models))
        self.weights_ = weights / weights.sum()

    def _given_weights(self, count: int) -> Array | None:
        if self.weights is None:
            return None if self.estimators is None else np.ones(count)
        if isinstance(self.weights, str) and self.weights == "auto":
            return None
        weights = np.ravel(self.weights).tolist()
        if len(weights) != count or not all(map(number(0).accepts, weights)) or not any(weights):
            raise ValueError(
                f"The 'weights' parameter of SoftVoting must be None, 'auto' or {count} numbers of "
                f"at least 0, not all 0; got {self.weights!r}."
            )
        return np.array(weights, dtype=float)

    def _scores(self, X: Matrix) -> Array:
        pairs = zip(self.weights_, self.estimators_, strict=True)
        total = sum(w * label_scores(model, X, self.n_labels_) for w, model in pairs if w > 0)
        return np.clip(total, 0, 1)

    def _row_cost(self) -> RowCost:
        return RowCost(2**18, self.n_labels_)

    @property
    def _capabilities(self) -> Capabilities:  # type: ignore[override]
        if not (members := self._named().values()):
            return Capabilities(thread_safe=True)
        return reduce(and_, map(capabilities, members))


def _weighing_splits(X: Matrix, Y: Array, seed: int) -> list[tuple[Array, Array]]:
    enough = rows_worth(700, Y.shape[1])
    return holdout_splits(X, seed, n_folds=4, enough_held_out=enough, most_rows=12_000)


def _fit_and_test(
    member: Any, X: Matrix, targets: Targets, splits: list[tuple[Array, Array]]
) -> tuple[Any, Array]:
    """The member fitted on all rows, and the errors of its copies on the rows held out."""
    model = fit_any(member, X, targets)
    held_out = held_out_scores(with_choices_fixed(model), X, targets, splits)
    return model, held_out.outputs - held_out.targets.dense if held_out else np.empty(0)


def least_squares_weights(errors: Array, shrinkage: float) -> Array:
    """Weights, in proportion, that make the mean of the members' `errors` smallest."""
    products = np.einsum("ik,jk->ij", errors, errors)
    ridge = shrinkage * products.diagonal().mean() + 1e-12
    # Minimising wᵀPw − 2Σw over w ≥ 0 gives the optimum on the simplex, up to scale.
    root = np.linalg.cholesky((products + ridge * np.eye(len(errors))) / ridge)
    return nnls(root.T, np.linalg.solve(root, np.ones(len(errors))))[0]
