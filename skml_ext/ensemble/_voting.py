"""Combine the scores of several multi-label estimators."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from skml_ext._compute.native import one_native_thread
from skml_ext._core.foreign import capabilities, is_ours, label_scores
from skml_ext._core.holdout import HeldOut, Split
from skml_ext._core.params import ESTIMATOR, number
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import stored
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost, run_members
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext._core.validation import check_features
from skml_ext.ensemble import _recipe
from skml_ext.ensemble._base import Wrapper
from skml_ext.ensemble._gaps import filled, typical_values
from skml_ext.ensemble._rare_labels import kinder_cut
from skml_ext.ensemble._stack import Stack, log_odds
from skml_ext.ensemble._trials import fit_and_test, on_common_rows, with_both_classes
from skml_ext.linear._linear_br import split_sizes

# Pulls fitted weights towards equal ones, as a share of the members' mean squared error, and
# more firmly when few rows are held out.
_LEAST_SHRINKAGE, _SHRINKAGE_ROWS = 0.02, 20
# Keeps the log-odds of a mean of 0 or 1 finite.
_FLOOR = 1e-4


@stored("SoftVoting")
class SoftVoting(Wrapper):
    """A weighted vote of several estimators. With no arguments, it is the recommended model.

    That model tries `LinearBR`, `LabelForest`, `MaxLDBP`, boosted trees and kernel ridge
    regression, as far as the data's size allows. A logistic regression on held-out training rows
    weighs their log-odds, and drops those that add nothing. It takes missing features, unknown
    labels and weights.

    Given estimators get X as it came, texts and tables too, and their scores are averaged.
    Either way, held-out rows then calibrate the result and set the cut.

    Parameters
    ----------
    estimators : list of estimators or of (name, estimator), or dict, optional
        Any that take a 0/1 label matrix. Named members' parameters can be set as `name__parameter`.
        Scores are probabilities, else the logistic of the decision function, else the votes.
    weights : "auto" or sequence of float, optional
        For given estimators, which otherwise count equally. "auto" minimises the squared error on
        held-out training rows.
    threshold : "auto", str or float, default="auto"
        How scores become labels: "auto" aims at micro F1, and a metric's name at that metric.
        "method" cuts at 0.5; with fixed weights it holds nothing out, and gives the plain mean.
    random_state : int, RandomState or None, default=None
        Seeds every member. If None, members keep the seeds they have.
    n_jobs : int, optional
        Threads.
    verbose : int, default=0
        Print progress.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    named_estimators_ : dict
        The same, by name.
    weights_ : ndarray
        Their shares, which add up to 1.

    See Also
    --------
    LinearBR : Much sooner, and nearly as good on text.
    TableClassifier : This model on a raw table or texts.

    References
    ----------
    Wolpert, "Stacked generalization", Neural Networks 5, 1992.

    Examples
    --------
    >>> from skml_ext import SoftVoting
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> SoftVoting(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
    """

    _calibrated = True
    # Only the recommended model has these.
    stack_: Stack | None = None
    typical_values_: Array | None = None

    def __init__(
        self,
        estimators: Any = None,
        *,
        weights: Any = None,
        threshold: float | str = "auto",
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
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Add each named member, and its own parameters.

        Returns
        -------
        dict
            The values, by name.
        """
        params = super().get_params(deep)
        for name, member in self._named().items() if deep else ():
            params[name] = member
            params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters.

        Parameters
        ----------
        **params : dict
            The vote's own, a member by its name, or a member's as `name__parameter`.

        Returns
        -------
        self
            The vote.
        """
        self.estimators = params.pop("estimators", self.estimators)
        named = self._named()
        if replaced := {name: params.pop(name) for name in named if name in params}:
            self.estimators = list((named | replaced).items())
        return super().set_params(**params)

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        if self.estimators is None:
            return check_features(self, X, reset=reset, allow_nan=True)
        return super()._check_features(X, reset=reset)

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        if self.estimators is None:
            self.typical_values_ = typical_values(X)
            if targets.weights is not None:
                # The recipe's penalties are meant for rows that weigh about 1.
                targets = replace(targets, weights=targets.weights / targets.weights.mean())
            named = _recipe.candidates(filled(X, self.typical_values_), targets, self.n_jobs)
        elif not (named := self._named()):
            raise ValueError(
                "The 'estimators' parameter of SoftVoting must be None or a list of estimators or "
                f"of (name, estimator) pairs with distinct names; got {self.estimators!r}."
            )
        weights = self._given_weights(len(named))
        seed, *seeds = draw_seeds(self.random_state, len(named) + 1)
        members = tuple(map(self._seeded, named.values(), seeds))
        splits: list[Split] | None = None
        if weights is None or self.threshold != "method" or self._given_splits:
            splits = self._splits(X, seed, **split_sizes(targets))
            splits = splits if all(map(is_ours, members)) else with_both_classes(splits, targets)
        jobs = [(*pair, targets, splits) for pair in self._with_inputs(members, X)]
        members, trials = zip(*run_members(self, fit_and_test, jobs, "member"), strict=True)
        tests = on_common_rows(trials)
        if weights is None and self.estimators is None:
            floors = _recipe.floors(named, targets)
            self.stack_, kept = Stack.learn(
                tests, floors, targets, _recipe.LEAST_WORTH, _recipe.PULL, seed
            )
            weights = self.stack_.weights.mean(axis=1)
            tests = [tests[place] for place in kept if tests]
        else:
            kept = np.arange(len(members))
            weights = _fitted_weights(tests, len(members)) if weights is None else weights
        self.estimators_ = [members[place] for place in kept]
        self.named_estimators_ = {list(named)[place]: members[place] for place in kept}
        self.weights_ = weights / weights.sum()
        if not tests:
            return None
        return tests[0]._replace(outputs=self._combined(test.outputs for test in tests))

    def _fit_and_settle(self, X: Matrix, targets: Targets) -> HeldOut | None:
        # The kernel member calls BLAS, which rounds by its number of threads.
        with one_native_thread() if self.estimators is None else nullcontext():
            return super()._fit_and_settle(X, targets)

    def _settle(self, held_out: HeldOut | None, *, never_empty: bool) -> None:
        super()._settle(held_out, never_empty=never_empty)
        if self.threshold == "auto" and held_out and self.cut_ and self.calibration_:
            scores = self._as_scores(held_out.outputs)
            self.cut_ = kinder_cut(self.cut_, scores, held_out.targets, _recipe.MACRO_WEIGHT)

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

    def _with_inputs(self, members: Sequence[Any], X: Matrix) -> list[tuple[Any, Matrix]]:
        whole = X if self.typical_values_ is None else filled(X, self.typical_values_)
        return [
            (m, X if whole is X or capabilities(m).missing_features else whole) for m in members
        ]

    def _member_scores(self, X: Matrix) -> Iterator[Array]:
        pairs = self._with_inputs(self.estimators_, X)
        for weight, (model, rows) in zip(self.weights_, pairs, strict=True):
            if self.stack_ is not None:
                # X is checked, and this is one block of it.
                yield model._scores(rows)
            else:
                yield label_scores(model, rows, self.n_labels_) if weight else np.zeros(1)

    def _mean(self, scores: Iterable[Array]) -> Array:
        return np.clip(sum(map(np.multiply, self.weights_, scores)), 0, 1)

    def _combined(self, scores: Iterable[Array]) -> Array:
        return log_odds(self._mean(scores), _FLOOR) if self.stack_ is None else self.stack_(scores)

    def _margins(self, X: Matrix) -> Array:
        return self._combined(self._member_scores(X))

    def _scores(self, X: Matrix) -> Array:
        if self.stack_ is None and self.calibration_ is None:
            return self._mean(self._member_scores(X))
        return super()._scores(X)

    def _row_cost(self) -> RowCost:
        if self.stack_ is None:
            return RowCost(2**18, self.n_labels_)
        works, values = zip(*(model._row_cost() for model in self.estimators_), strict=True)
        return RowCost(sum(works) + 256 * self.n_labels_, max(values))

    @property
    def _capabilities(self) -> Capabilities:  # type: ignore[override]
        members = self._named().values()
        shared = reduce(and_, map(capabilities, members)) if members else _recipe.CAPABILITIES
        return replace(shared, probabilities=shared.probabilities or self.threshold != "method")


def _fitted_weights(tests: list[HeldOut], count: int) -> Array:
    if not tests:
        return np.ones(count)
    truth = tests[0].targets
    cells = truth.cell_weights()
    scale = 1 if cells is None else np.sqrt(cells / (cells.max() or 1))
    errors = np.array([np.ravel((test.outputs - truth.dense) * scale) for test in tests])
    return least_squares_weights(errors, _LEAST_SHRINKAGE + _SHRINKAGE_ROWS / len(truth))


def least_squares_weights(errors: Array, shrinkage: float) -> Array:
    """Weights, in proportion, that make the mean of the members' `errors` smallest."""
    products = np.einsum("ik,jk->ij", errors, errors)
    ridge = shrinkage * products.diagonal().mean() + 1e-12
    # Minimising wᵀPw − 2Σw over w ≥ 0 gives the optimum on the simplex, up to scale.
    root = np.linalg.cholesky((products + ridge * np.eye(len(errors))) / ridge)
    return nnls(root.T, np.linalg.solve(root, np.ones(len(errors))))[0]
