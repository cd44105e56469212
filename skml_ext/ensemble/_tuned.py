"""Tune the cut between predicted and other labels."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from skml_ext._core.foreign import capabilities, fit_any, label_scores, steps_of
from skml_ext._core.holdout import HeldOut, Split, gather
from skml_ext._core.params import ESTIMATOR, Rule, integer, one_of
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import stored
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import run_members
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import held_out_scores
from skml_ext.ensemble._base import Wrapper
from skml_ext.metrics import METRICS
from skml_ext.thresholds import learn_cut

_ON_LABELS = {name: m.function for name, m in METRICS.items() if not m.needs_scores}
_ON_SCORES = [m.function for m in METRICS.values() if m.needs_scores]
_SPLITTER = Rule("a splitter", lambda cv: hasattr(cv, "get_n_splits"))
_SPLITS = Rule("a list of (train, test) rows", lambda cv: isinstance(cv, list) and len(cv) > 0)


@stored("TunedThreshold")
class TunedThreshold(Wrapper):
    """Predict with the threshold that does best on a metric, judged on out-of-fold scores.

    It is for other libraries' estimators, and for validation sets. This package's own take
    `threshold=`, which costs less.

    Parameters
    ----------
    estimator : multi-label estimator
        Scores are its probabilities, else the logistic of its decision function.
    metric : str or callable, default="f1_micro"
        The name of a metric on predicted labels in `skml_ext.metrics`, or any function of
        `(y_true, y_pred)`. A loss is recognised, and minimised.
    strategy : {"auto", "global", "per_label", "cardinality"}, default="auto"
        One threshold; one per label with at least ten positive rows; or the one that predicts as
        many labels per row as the data has, whatever `metric` is. "auto" is "per_label" for macro
        averages and otherwise "global".
    cv : int, splitter, list of (train, test) or "prefit", default=5
        An integer gives that many shuffled folds. With "prefit", `estimator` is already fitted and
        the rows given to `fit` are a validation set.
    threshold : "method", "auto", metric name or float, default="method"
        As on every estimator. The method here is the tuning, which any other value replaces.
    random_state : int or RandomState, optional
        Seeds the folds and the estimator.
    n_jobs : int, optional
        Threads for the folds.
    verbose : int, default=0
        1 prints progress, and 2 every step.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on all the rows. `predict_proba` gives its scores unchanged.
    thresholds_ : ndarray of shape (n_labels,)
        A label is predicted where its score is at least its threshold.

    See Also
    --------
    skml_ext.metrics : The metrics' names.

    Examples
    --------
    >>> from skml_ext import MLFAM, TunedThreshold
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> TunedThreshold(MLFAM(), metric="hamming_loss", random_state=0).fit(X, y).predict([[8]])
    array([[1, 1]])
    """

    _rules = {
        "estimator": ESTIMATOR,
        "metric": one_of(*_ON_LABELS)
        | Rule("a function of predicted labels", lambda m: callable(m) and m not in _ON_SCORES),
        "strategy": one_of("auto", "global", "per_label", "cardinality"),
        "cv": integer(2) | _SPLITTER | _SPLITS | one_of("prefit"),
    }

    def __init__(
        self,
        estimator: Any,
        metric: str | Callable[[Array, Array], float] = "f1_micro",
        *,
        strategy: str = "auto",
        cv: Any = 5,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.strategy = strategy
        self.cv = cv
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        held_out: HeldOut | None
        if isinstance(self.cv, str):
            check_is_fitted(self.estimator)
            self.estimator_ = deepcopy(self.estimator)
            self._require_its_labels()
            held_out = HeldOut(self._in_blocks(self._scores, X), targets, np.arange(len(targets)))
        else:
            held_out = self._cross_validate(X, targets)
        self.thresholds_ = np.full(self.n_labels_, 0.5)
        if held_out is not None:
            aim = next((n for n, f in _ON_LABELS.items() if self.metric in (n, f)), self.metric)
            cut = learn_cut(held_out.outputs, held_out.targets, aim, strategy=self.strategy)
            self.thresholds_[:] = cut.thresholds
        return held_out

    def _require_its_labels(self) -> None:
        ours, its = (
            getattr(m, "label_names_", None) for m in (self, steps_of(self.estimator_)[-1])
        )
        if ours is not None and its is not None and list(ours) != list(its):
            raise ValueError(f"y has columns {list(ours)}, but the estimator has {list(its)}.")

    def _cross_validate(self, X: Matrix, targets: Targets) -> HeldOut | None:
        split_seed, seed = draw_seeds(self.random_state, 2)
        splits, member = self._folds(X, targets, split_seed), self._seeded(self.estimator, seed)
        self.estimator_ = fit_any(clone(member), X, targets)
        folds = run_members(
            self, held_out_scores, [(member, X, targets, [s]) for s in splits], "fold"
        )
        return gather([fold.outputs for fold in folds if fold], targets, splits)

    def _folds(self, X: Matrix, targets: Targets, seed: int) -> list[Split]:
        if isinstance(self.cv, Integral):
            n = len(targets)
            return self._splits(X, seed, n_folds=int(self.cv), enough_held_out=2 * n, most_rows=n)
        return list(self.cv if isinstance(self.cv, list) else self.cv.split(X, targets.dense))

    @property
    def _capabilities(self) -> Capabilities:  # type: ignore[override]
        takes = (
            capabilities(self.estimator) if ESTIMATOR.accepts(self.estimator) else Capabilities()
        )
        if isinstance(self.cv, str):
            return replace(takes, unknown_labels=True, sample_weight=True, sparse_labels=False)
        return replace(takes, sparse_labels=False)

    def _scores(self, X: Matrix) -> Array:
        return label_scores(self.estimator_, X, self.n_labels_)

    def _decide(self, scores: Array) -> Array:
        return scores >= self.thresholds_
