"""The estimator contract, written once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if
from skmultilearn.base import MLClassifierBase

from skml_ext._compute.native import one_native_thread
from skml_ext._core.foreign import fit_any, label_scores
from skml_ext._core.holdout import HeldOut, Split, hold_out, holdout_splits, rows_worth
from skml_ext._core.migration import restore_old_estimator
from skml_ext._core.params import Rule, check_params, integer
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.tags import Capabilities, declare
from skml_ext._core.targets import Targets, check_targets, require_support
from skml_ext._core.threads import FEWEST_BLOCK_ROWS, RowCost, map_row_blocks, take_samples
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import (
    check_features,
    check_raw_features,
    column_names,
    display_names,
)
from skml_ext.metrics import subset_accuracy
from skml_ext.thresholds import THRESHOLD_RULE, Calibration, Cut, learn_cut, top_k


@contextmanager
def fresh_fit(estimator: Any) -> Iterator[None]:
    """Clear the fitted attributes for a new fit, and put them back if it fails or is stopped."""
    state = vars(estimator)
    before = dict(state)
    for name in before:
        if name.endswith("_"):
            del state[name]
    try:
        yield
    except BaseException:
        state.clear()
        state.update(before)
        raise


def require_fitted(estimator: Any) -> None:
    if not hasattr(estimator, "classes_"):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet: call fit first.")


def held_out_scores(
    estimator: Any, X: Any, targets: Targets, splits: Sequence[Split], n_jobs: int | None = None
) -> HeldOut | None:
    """The scores that copies of any library's estimator give the rows that they did not see."""

    def scores_for(fit: Array, held: Array) -> Array:
        model = fit_any(clone(estimator), take_samples(X, fit), targets.take(fit))
        return label_scores(model, take_samples(X, held), targets.shape[1])

    return hold_out(scores_for, targets, splits, n_jobs)


class MultiLabelClassifier(MLClassifierBase):
    """Base of every multi-label estimator.

    A subclass lists its parameters' rules in `_rules` and what it takes in `_capabilities`, and
    implements `_fit`. Prediction has three steps, each on one block of rows: `_margins`, if the
    method has any; `_squash` of those, or else `_scores`; and `_decide`, the method's own cut.

    The hooks get X as a C-ordered float64 array or a canonical CSR matrix, and y as `Targets`, and
    must not write to either. Every attribute that `_fit` sets ends with an underscore.

    Attributes
    ----------
    n_features_in_, n_labels_ : int
        The widths of X and y.
    feature_names_in_, label_names_ : ndarray of str
        Only when X, or y, was a DataFrame.
    classes_ : ndarray of shape (n_labels, 2)
        0 and 1, for each label.
    cut_ : Cut or None
        The `thresholds` that `threshold` led to, and whether a row `keeps_best` label in any case.
        None for the method's own cut.
    """

    _rules: Mapping[str, Rule] = {}
    _capabilities = Capabilities()
    # Whether held-out margins turn into probabilities, in place of `_squash`.
    _calibrated = False
    _margins: Callable[..., Array]
    _given_splits: list[Split] | None = None

    threshold: Any = "method"
    cut_: Cut | None = None
    calibration_: Calibration | None = None

    # scikit-multilearn's versions know only `copyable_attrs`, so `clone` would drop parameters.
    get_params = BaseEstimator.get_params
    set_params = BaseEstimator.set_params
    __setstate__ = restore_old_estimator

    def __init__(self) -> None:
        """Skip scikit-multilearn's constructor, which sets attributes that are not parameters."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows of X and their labels, forgetting any earlier fit.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The features, as they are: scaling is learned here.
        y : array, DataFrame or sparse matrix of shape (rows, labels)
            0 or 1. NaN, or a mask, means unknown.
        sample_weight : array of shape (rows,), optional
            A weight of 0 leaves the row out.

        Returns
        -------
        self
            The fitted model.
        """
        with fresh_fit(self):
            X, targets = self._start(X, y, sample_weight)
            # BLAS's own threads would spin on the cores that ours need.
            has_threads = getattr(self, "n_jobs", None) not in (None, 1)
            with (
                one_native_thread()
                if has_threads and self._capabilities.thread_safe
                else nullcontext()
            ):
                self._fit_and_settle(X, targets)
        return self

    @available_if(lambda self: hasattr(self, "_margins"))
    def decision_function(self, X: Any) -> Array:
        """Give the unsquashed scores, which rank labels as `predict_proba` does.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.

        Returns
        -------
        ndarray of shape (rows, labels)
            The margins.
        """
        return self._in_blocks(self._margins, self._checked(X))

    def predict_proba(self, X: Any) -> Array:
        """Score every label of every row.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.

        Returns
        -------
        ndarray of shape (rows, labels)
            Scores from 0 to 1.
        """
        return self._in_blocks(self._scores, self._checked(X))

    def predict(self, X: Any) -> Any:
        """Choose each row's labels.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.

        Returns
        -------
        ndarray or CSR matrix of shape (rows, labels)
            0 or 1; sparse if `fit` had a sparse y.
        """
        return self._in_blocks(lambda rows: self._as_given(self._answer(rows)[0]), self._checked(X))

    def predict_with_proba(self, X: Any) -> tuple[Any, Array]:
        """Do what `predict` and `predict_proba` do, in one pass.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.

        Returns
        -------
        labels : ndarray or CSR matrix of shape (rows, labels)
            As from `predict`.
        scores : ndarray of shape (rows, labels)
            As from `predict_proba`.
        """
        labels, scores = self._in_blocks(self._answer, self._checked(X))
        return self._as_given(labels), scores

    def predict_top_k(self, X: Any, k: int) -> tuple[Array, Array]:
        """Find each row's best labels, in memory that does not grow with the number of labels.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.
        k : int
            How many, or all the labels if they are fewer.

        Returns
        -------
        labels : ndarray of shape (rows, k)
            Column numbers, best first.
        scores : ndarray of shape (rows, k)
            Their values in `predict_proba`.
        """
        if not integer(1).accepts(k):
            raise ValueError(f"k must be an integer of at least 1; got {k!r}.")
        return self._in_blocks(lambda rows: self._top_k(rows, k), self._checked(X))

    def predict_tags(self, X: Any, top_k: int | None = None) -> list[list[str]]:
        """Name each row's labels.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.
        top_k : int, optional
            Give this many, best first, in place of those that `predict` chooses.

        Returns
        -------
        list of list of str
            The names of y's columns, or y0, y1... if it had none.
        """
        names = np.array(self._label_names(), dtype=object)
        if top_k is not None:
            return names[self.predict_top_k(X, top_k)[0]].tolist()
        labels = self._sparse_labels(X)
        return [row.tolist() for row in np.split(names[labels.indices], labels.indptr[1:-1])]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure subset accuracy.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.
        y : array, DataFrame or sparse matrix of shape (rows, labels)
            Their true labels.
        sample_weight : array of shape (rows,), optional
            Their weights.

        Returns
        -------
        float
            The share of rows whose whole label set is predicted right.
        """
        predicted = self._sparse_labels(X)
        truth = check_targets(y, predicted.shape[0], sample_weight)
        self._check_same_labels(y, truth)
        return subset_accuracy(truth, predicted)

    # What a method implements.

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        """Return the held-out margins, or else scores, if tuning has made any."""
        raise NotImplementedError

    def _squash(self, margins: Array) -> Array:
        return expit(margins)

    def _scores(self, X: Matrix) -> Array:
        return (self.calibration_ or self._squash)(self._margins(X))

    def _decide(self, scores: Array) -> Array:
        return scores > 0.5

    def _own_answer(self, X: Matrix) -> tuple[Array, Array]:
        """The method's own labels, and the scores. Override it if they do not follow from those."""
        if self.calibration_ is None:
            scores = self._scores(X)
            return self._decide(scores), scores
        margins = self._margins(X)
        return self._decide(self._squash(margins)), self.calibration_(margins)

    def _row_cost(self) -> RowCost:
        return RowCost(0, self.n_labels_)

    def _with_choices_fixed(self) -> Self:
        """An unfitted copy that takes over what this fit searched for, and so fits sooner."""
        return clone(self)

    def _threshold(self) -> Any:
        return self.threshold

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        takes = self._capabilities
        check = check_raw_features if takes.raw_input else check_features
        return check(self, X, reset=reset, allow_nan=takes.missing_features)

    # Fitting.

    def _start(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Targets]:
        """Check the parameters and the first data, and record its shape and names."""
        check_params(self, {"threshold": THRESHOLD_RULE, **self._rules})
        X, targets = self._with_targets(self._check_features(X, reset=True), y, sample_weight)
        self.n_labels_ = targets.shape[1]
        self.classes_ = np.tile([0, 1], (self.n_labels_, 1))
        self.sparse_output_ = sp.issparse(y.positives if isinstance(y, Targets) else y)
        if (names := column_names(y)) is not None:
            self.label_names_ = names
        return X, targets

    def _with_targets(self, X: Matrix, y: Any, sample_weight: Any) -> tuple[Matrix, Targets]:
        targets = check_targets(y, X.shape[0], sample_weight)
        if targets.weights is not None and not targets.weights.all():
            kept = np.flatnonzero(targets.weights)
            X, targets = take_samples(X, kept), targets.take(kept)
        targets = targets.simplified()
        require_support(targets, self._capabilities, type(self).__name__)
        return X, targets

    def _splits(self, X: Matrix, seed: int, **sizes: int) -> list[Split]:
        """The splits to tune on: `holdout_splits`, unless an ensemble has given its own."""
        given = self._given_splits
        return holdout_splits(X, seed, **sizes) if given is None else given

    def _fit_and_settle(self, X: Matrix, targets: Targets) -> HeldOut | None:
        held_out, rule = self._fit(X, targets), self._threshold()
        wanted = rule != "method" and (isinstance(rule, str) or self._calibrated)
        if held_out is None and (wanted or self._given_splits):
            held_out = self._hold_out(X, targets)
        self._settle(held_out, never_empty=rule != "method" and targets.every_row_has_a_label)
        return held_out

    def _hold_out(self, X: Matrix, targets: Targets) -> HeldOut | None:
        """Held-out outputs for a fit that made none of its own, from copies of it."""
        # With no seed to follow, the model stays free of chance.
        (seed,) = draw_seeds(getattr(self, "random_state", 0), 1)
        enough = rows_worth(1000, self.n_labels_)
        splits = self._splits(X, seed, n_folds=4, enough_held_out=enough, most_rows=20_000)

        def outputs_for(fit: Array, held: Array) -> Array:
            twin = self._with_choices_fixed()
            twin.threshold = "method"
            twin.fit(take_samples(X, fit), targets.take(fit))
            return twin._in_blocks(twin._outputs, twin._checked(take_samples(X, held)))

        return hold_out(outputs_for, targets, splits)

    def _outputs(self, X: Matrix) -> Array:
        return getattr(self, "_margins", self._scores)(X)

    def _settle(self, held_out: HeldOut | None, *, never_empty: bool) -> None:
        """Learn the calibration and the cut."""
        rule = self._threshold()
        if held_out is not None and self._calibrated:
            self.calibration_ = Calibration.learn(held_out.outputs, held_out.targets)
        if not isinstance(rule, str):
            self.cut_ = Cut(float(rule))
        elif rule == "method":
            self.cut_ = None
        elif held_out is None:
            self.cut_ = Cut(0.5, keeps_best=never_empty)
        else:
            scores = self._as_scores(held_out.outputs)
            self.cut_ = learn_cut(scores, held_out.targets, rule, never_empty=never_empty)

    def _as_scores(self, outputs: Array) -> Array:
        if not hasattr(self, "_margins"):
            return outputs
        return (self.calibration_ or self._squash)(np.asarray(outputs, dtype=np.float64))

    def _fit_on_splits(
        self, X: Any, targets: Targets, splits: list[Split] | None
    ) -> HeldOut | None:
        """Fit, tuning on an ensemble's splits if given, and return the held-out scores."""
        self._given_splits = splits
        try:
            with fresh_fit(self):
                held_out = self._fit_and_settle(*self._start(X, targets, None))
        finally:
            del self._given_splits
        return held_out and held_out._replace(outputs=self._as_scores(held_out.outputs))

    # Predicting.

    def _checked(self, X: Any) -> Matrix:
        require_fitted(self)
        return self._check_features(X, reset=False)

    def _in_blocks(self, function: Callable[[Matrix], Any], X: Matrix) -> Any:
        if X.shape[0] <= FEWEST_BLOCK_ROWS:
            return function(X)
        n_jobs = getattr(self, "n_jobs", None) if self._capabilities.thread_safe else 1
        return map_row_blocks(function, X, self._row_cost(), n_jobs)

    def _answer(self, X: Matrix) -> tuple[Array, Array]:
        """A block's labels and scores."""
        if self.cut_ is None:
            return self._own_answer(X)
        scores = self._scores(X)
        return self.cut_(scores), scores

    def _top_k(self, X: Matrix, k: int) -> tuple[Array, Array]:
        return top_k(self._scores(X), k)

    def _sparse_labels(self, X: Any) -> Any:
        return self._in_blocks(lambda rows: sp.csr_matrix(self._answer(rows)[0]), self._checked(X))

    def _as_given(self, labels: Array) -> Any:
        if self.sparse_output_:
            return sp.csr_matrix(labels, dtype=int)
        return labels.astype(int, copy=False)

    # Names and tags.

    def _check_same_labels(self, y: Any, targets: Targets) -> None:
        if (n_labels := targets.shape[1]) != self.n_labels_:
            raise ValueError(f"y has {n_labels} labels, but the model has {self.n_labels_}.")
        names = column_names(y)
        if names is not None and hasattr(self, "label_names_"):
            for given, known in zip(names, self.label_names_, strict=True):
                if given != known:
                    raise ValueError(f"y has column {given!r} where the model has {known!r}.")

    def _label_names(self, given: Any = None) -> list[str]:
        require_fitted(self)
        names = getattr(self, "label_names_", None) if given is None else given
        return display_names(names, "label_names", "y", self.n_labels_)

    def _names(self, feature_names: Any = None, label_names: Any = None) -> tuple[list[str], ...]:
        """Feature and label names for display: those given, else those seen, else x0... y0..."""
        labels = self._label_names(label_names)
        seen = getattr(self, "feature_names_in_", None) if feature_names is None else feature_names
        return display_names(seen, "feature_names", "x", self.n_features_in_), labels

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        # scikit-multilearn's mixin order hides the classifier tags.
        tags = BaseEstimator.__sklearn_tags__(self)
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags(multi_class=False, multi_label=True)
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return declare(tags, self._capabilities)
