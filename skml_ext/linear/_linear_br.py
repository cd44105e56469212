"""LinearBR."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skml_ext._compute.simd import aligned_zeros, padded
from skml_ext._core.holdout import HeldOut, Split, gather, rows_worth
from skml_ext._core.memory import require_memory
from skml_ext._core.params import integer, number, one_of
from skml_ext._core.progress import Progress
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import require_state, stored, with_attributes
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost, jobs_for, map_in_threads
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import MultiLabelClassifier, require_fitted
from skml_ext.linear._feature_map import SCALINGS, FeatureMap, Survey
from skml_ext.linear._search import best_C
from skml_ext.linear._solver import ROUGH_TOL, Panel, TrainingSet, label_panels, margins_of
from skml_ext.thresholds import squash

_HELD_OUT_CELLS, _FEWEST_HELD_OUT = 2**22, 500
# About what calibration finds, for data too small to hold any out.
_LOG_ODDS_PER_MARGIN = 4


@stored("LinearBR")
class LinearBR(MultiLabelClassifier):
    """A linear support vector machine for each label, 16 labels to a pass over the rows.

    It minimises ½ (‖w‖² + b²) + C Σ max(0, 1 − y (w · x + b))², as `LinearSVC` does, on rows
    scaled to a mean squared length of 1. The scaling, C, the probabilities and the cut come from
    held-out training rows. It suits text, and keeps a sparse y of thousands of labels sparse.

    Parameters
    ----------
    C : "auto" or float, default="auto"
        The weight of the loss. "auto" doubles it until held-out rows stop gaining.
    scaling : {"auto", "tfidf", "standard", "ranks", "none"}, default="auto"
        What is done to each feature; "none" divides them all by one number. "auto" tries "none",
        "tfidf" on counts, and "standard" on anything else that is not scaled already. Outliers
        are clipped in every case.
    class_weight : "balanced" or None, default=None
        "balanced" makes each label's positive and negative rows weigh the same in total.
    tol : float, default=1e-3
        Stop when a pass raises no label's dual objective by more than this share.
    max_iter : int, default=1000
        The most passes. Reaching it gives a `ConvergenceWarning`.
    threshold : "auto", str or float, default="auto"
        How scores become labels: "auto" aims at micro F1, a metric's name at that metric, and
        "method" cuts at a margin of 0.
    random_state : int, RandomState or None, default=None
        Picks the held-out rows and the order of the passes.
    n_jobs : int, optional
        Threads, each with 16 labels at a time.
    verbose : int, default=0
        Print progress.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        `decision_function` is `X @ coef_.T + intercept_`, but for outliers. If `scaling_` is
        "tfidf" or "ranks", X stands for those.
    intercept_ : ndarray of shape (n_labels,)
        The margins at X = 0.
    C_ : float
        The C in use.
    scaling_ : str
        The scaling in use.
    n_iter_ : int
        The most passes that any label took.

    See Also
    --------
    BR : Any classifier for each label.
    SoftVoting : This model with others, for more accuracy.

    References
    ----------
    Hsieh et al., "A dual coordinate descent method for large-scale linear SVM", ICML 2008.

    Examples
    --------
    >>> from skml_ext import LinearBR
    >>> X = [[a, b] for a in range(8) for b in range(8)]
    >>> y = [[a > 3, b > 3] for a, b in X]
    >>> LinearBR(random_state=0).fit(X, y).predict([[7, 0], [6, 6]]).tolist()
    [[1, 0], [1, 1]]
    """

    _rules = {
        "C": one_of("auto") | number(0, 1e15, above=True),
        "scaling": one_of("auto", *SCALINGS),
        "class_weight": one_of("balanced", None),
        "tol": number(0),
        "max_iter": integer(1),
    }
    _capabilities = Capabilities(
        unknown_labels=True,
        sample_weight=True,
        sparse_labels=True,
        probabilities=True,
        thread_safe=True,
    )
    _calibrated = True

    def __init__(
        self,
        C: float | str = "auto",
        *,
        scaling: str = "auto",
        class_weight: str | None = None,
        tol: float = 1e-3,
        max_iter: int = 1000,
        threshold: float | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.scaling = scaling
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def coef_(self) -> Array:
        require_fitted(self)
        weights, factor = self.weights_[:-1, : self.n_labels_].T, self.feature_map_.scaler.factor
        return weights if (factor == 1).all() else weights * factor

    @property
    def intercept_(self) -> Array:
        require_fitted(self)
        scaler, weights = self.feature_map_.scaler, self.weights_[:, : self.n_labels_]
        shifted = np.flatnonzero(scaler.origin)
        return weights[-1] - (scaler.origin * scaler.factor)[shifted] @ weights[shifted]

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        require_memory(
            4 * (X.shape[1] + 1) * padded(self.n_labels_),
            f"A weight for each of {X.shape[1]:,} features and {self.n_labels_:,} labels",
            "Leave out the rarest features or labels.",
        )
        split_seed, seed = draw_seeds(self.random_state, 2)
        splits = self._splits(X, split_seed, **split_sizes(targets))
        training = self._choose(X, targets, splits, seed)
        self.weights_ = aligned_zeros(X.shape[1] + 1, padded(self.n_labels_))
        margins = [np.empty((len(held), self.n_labels_), dtype=np.float32) for _, held in splits]

        def fit_panel(labels: slice) -> int | None:
            costs, width = training.costs(labels), labels.stop - labels.start
            panel = Panel(training, costs, seed)
            for number_, (fit, held) in enumerate(splits):
                panel = Panel(training, costs, seed) if number_ else panel
                panel.solve(fit, self.C_, max(self.tol, ROUGH_TOL), self.max_iter)
                margins[number_][:, labels] = panel.margins(held)[:, :width]
            passes = panel.solve(np.arange(len(targets)), self.C_, self.tol, self.max_iter)
            self.weights_[:, labels] = panel.weights[:, :width]
            return passes

        panels, progress = label_panels(self.n_labels_), Progress(self, "label", self.n_labels_)
        n_jobs, passes = jobs_for(training.work(self.n_labels_), self.n_jobs), []
        for labels, taken in zip(panels, map_in_threads(fit_panel, panels, n_jobs), strict=True):
            passes.append(taken)
            progress.update(labels.stop)
        self.n_iter_ = max(taken or self.max_iter for taken in passes)
        if None in passes:
            warnings.warn(
                f"LinearBR stopped at max_iter={self.max_iter} passes. Raise it, or lower C.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return gather(margins, targets, splits)

    def _choose(
        self, X: Matrix, targets: Targets, splits: Sequence[Split], seed: int
    ) -> TrainingSet:
        """Set the scaling and C, and return the rows under that scaling."""
        survey, given = Survey(X), None if self.C == "auto" else float(self.C)
        names = [self.scaling] if self.scaling != "auto" else _scalings_to_try(survey)

        def attempt(name: str) -> tuple[float, float, str, FeatureMap, TrainingSet]:
            feature_map, rows = FeatureMap.learn(name, survey, targets.weights)
            training = TrainingSet(rows, X.shape[1], targets, self.class_weight)
            C, quality = given or 1.0, 0.0
            if splits and (given is None or len(names) > 1):
                C, quality = best_C(training, splits, given, seed, self.n_jobs)
            return quality, C, name, feature_map, training

        best = max(map(attempt, names), key=lambda result: result[0])
        _, self.C_, self.scaling_, self.feature_map_, training = best
        return training

    def _with_choices_fixed(self) -> Self:
        return super()._with_choices_fixed().set_params(C=self.C_, scaling=self.scaling_)

    def _margins(self, X: Matrix) -> Array:
        margins = margins_of(self.feature_map_(X), self.weights_)
        return margins[:, : self.n_labels_].astype(np.float64)

    def _squash(self, margins: Array) -> Array:
        return squash(margins, _LOG_ODDS_PER_MARGIN)

    def _row_cost(self) -> RowCost:
        return RowCost(min(self.n_features_in_, 128) * padded(self.n_labels_), self.n_labels_)

    def _state(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "weights_" in state:
            state["weights_"] = self.weights_[:, : self.n_labels_]
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        if "weights_" in state:
            weights, shape = state["weights_"], (state["n_features_in_"] + 1, state["n_labels_"])
            require_state(weights.shape == shape, "table of weights")
            state["feature_map_"].check(state["n_features_in_"])
            state = state | {"weights_": aligned_zeros(shape[0], padded(shape[1]))}
            state["weights_"][:, : shape[1]] = weights
        return with_attributes(cls, state)


def split_sizes(targets: Targets) -> dict[str, int]:
    """Hold out a fifth of the rows at a time, or less where their scores would fill the memory."""
    n_rows, n_labels = targets.shape
    n_folds = max(5, n_rows // max(_FEWEST_HELD_OUT, _HELD_OUT_CELLS // n_labels))
    enough = max(_FEWEST_HELD_OUT, rows_worth(1000, n_labels))
    return {"n_folds": n_folds, "enough_held_out": enough, "most_rows": n_rows}


def _scalings_to_try(survey: Survey) -> list[str]:
    if survey.holds_counts:
        return ["tfidf", "none" if survey.is_scaled_already else "standard"]
    return ["none"] if survey.is_scaled_already else ["standard", "none"]
