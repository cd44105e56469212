"""Tune the cut between predicted and other labels."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from skml_ext._core.holdout import holdout_splits
from skml_ext._core.params import ESTIMATOR, Rule, integer, one_of
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.threads import run_members
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.ensemble._base import Wrapper, fit_member, held_out_scores, member_scores
from skml_ext.ensemble._cuts import Gain, cardinality_cut, global_cut, label_cuts
from skml_ext.metrics import METRICS

_ON_LABELS = {name: m.function for name, m in METRICS.items() if not m.needs_scores}
_ON_SCORES = [m.function for m in METRICS.values() if m.needs_scores]
_SPLITTER = Rule("a splitter", lambda cv: hasattr(cv, "get_n_splits"))
_SPLITS = Rule("a list of (train, test) rows", lambda cv: isinstance(cv, list) and len(cv) > 0)


class TunedThreshold(Wrapper):
    """Predict with the threshold that does best on a metric, judged on out-of-fold scores.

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
    cv : int, splitter or list of (train, test), default=5
        An integer gives that many shuffled folds.
    random_state : int or RandomState, optional
        Seeds the folds and the estimator.
    n_jobs : int, optional
    verbose : int, default=0

    Attributes
    ----------
    estimator_ : estimator
        Fitted on all the rows. `predict_proba` gives its scores unchanged.
    thresholds_ : ndarray of shape (n_labels,)
        A label is predicted where its score is at least its threshold.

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
        "cv": integer(2) | _SPLITTER | _SPLITS,
    }

    def __init__(
        self,
        estimator: Any,
        metric: str | Callable[[Array, Array], float] = "f1_micro",
        *,
        strategy: str = "auto",
        cv: Any = 5,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.strategy = strategy
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, X: Matrix, Y: Array) -> None:
        split_seed, seed = draw_seeds(self.random_state, 2)
        gain, splits = self._gain(Y), self._splits(X, Y, split_seed)
        self.estimator_ = fit_member(self._seeded(self.estimator, seed), X, Y)
        self.thresholds_ = np.full(self.n_labels_, 0.5)
        if splits:
            jobs = [(self._seeded(self.estimator, seed), X, Y, split) for split in splits]
            scores = np.vstack(run_members(self, held_out_scores, jobs, "fold"))
            truth = Y[np.concatenate([held for _, held in splits])]
            self.thresholds_[:] = self._cuts(scores, truth, gain)

    def _splits(self, X: Matrix, Y: Array, seed: int) -> list[tuple[Array, Array]]:
        if isinstance(self.cv, Integral):
            n = len(Y)
            return holdout_splits(n, seed, n_folds=int(self.cv), enough_held_out=2 * n, most_rows=n)
        return list(self.cv if isinstance(self.cv, list) else self.cv.split(X, Y))

    def _gain(self, Y: Array) -> Gain:
        function = _ON_LABELS[self.metric] if isinstance(self.metric, str) else self.metric
        sign = -1 if function(Y, Y) < function(Y, 1 - Y) else 1
        return lambda truth, predicted: sign * function(truth, predicted.view(np.uint8))

    def _cuts(self, scores: Array, Y: Array, gain: Gain) -> float | Array:
        name = next((n for n, f in _ON_LABELS.items() if self.metric in (n, f)), "")
        is_macro = name.endswith("_macro")
        if self.strategy == "cardinality":
            return cardinality_cut(scores, Y)
        if self.strategy == "per_label" or (self.strategy == "auto" and is_macro):
            return label_cuts(scores, Y, gain, separable=is_macro or name == "hamming_loss")
        return global_cut(scores, Y, gain)

    def _scores(self, X: Matrix) -> Array:
        return member_scores(self.estimator_, X, self.n_labels_)

    def _decide(self, scores: Array) -> Array:
        return scores >= self.thresholds_
