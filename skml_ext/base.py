"""The estimator contract, written once."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import ClassifierTags, Tags
from skmultilearn.base import MLClassifierBase

from skml_ext._core.params import Rule, check_params
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import check_features, check_labels, column_names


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


class MultiLabelClassifier(MLClassifierBase):
    """Base of every multi-label estimator.

    A subclass lists its parameters' rules in `_rules` and implements `_fit` and `_scores`. It
    overrides `_decide` unless a label is predicted where its score is above 0.5. The hooks get X
    as a C-ordered float64 array or a canonical CSR matrix and Y as a uint8 array, and must not
    write to either. Every attribute that `_fit` sets ends with an underscore.

    Attributes
    ----------
    n_features_in_, n_labels_ : int
    feature_names_in_, label_names_ : ndarray of str
        Only when X, or y, was a DataFrame.
    classes_ : ndarray of shape (n_labels, 2)
    """

    _rules: Mapping[str, Rule] = {}

    # scikit-multilearn's versions know only `copyable_attrs`, so `clone` would drop parameters.
    get_params = BaseEstimator.get_params
    set_params = BaseEstimator.set_params

    def __init__(self) -> None:
        """Skip scikit-multilearn's constructor, which sets attributes that are not parameters."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows of X and their 0/1 labels y, forgetting any earlier fit."""
        with fresh_fit(self):
            self._fit(*self._start(X, y))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return a dense (rows, labels) array of scores from 0 to 1."""
        return self._scores(self._checked(X))

    def predict(self, X: Any) -> Any:
        """Return 0/1 labels: a CSR matrix if `fit` had a sparse y, and an array otherwise."""
        return self._as_given(self._predict(self._checked(X)))

    def predict_with_proba(self, X: Any) -> tuple[Any, Array]:
        """Return what `predict` and `predict_proba` do, from one pass over X."""
        labels, scores = self._predict_with_scores(self._checked(X))
        return self._as_given(labels), scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose whole label set is predicted right."""
        predicted = self._predict(self._checked(X)).astype(np.uint8)
        truth = check_labels(y, len(predicted))
        self._check_same_labels(y, truth)
        return float(accuracy_score(truth, predicted, sample_weight=sample_weight))

    def _fit(self, X: Matrix, Y: Array) -> None:
        raise NotImplementedError

    def _scores(self, X: Matrix) -> Array:
        raise NotImplementedError

    def _decide(self, scores: Array) -> Array:
        return scores > 0.5

    def _predict_with_scores(self, X: Matrix) -> tuple[Array, Array]:
        """Override this in place of `_decide` when the labels do not follow from the scores."""
        scores = self._scores(X)
        return self._decide(scores), scores

    def _predict(self, X: Matrix) -> Array:
        return self._predict_with_scores(X)[0]

    def _start(self, X: Any, y: Any) -> tuple[Matrix, Array]:
        """Check the parameters and the first data, and record its shape and names."""
        check_params(self, self._rules)
        X = self._check_features(X, reset=True)
        Y = check_labels(y, X.shape[0])
        self.n_labels_ = Y.shape[1]
        self.classes_ = np.tile([0, 1], (self.n_labels_, 1))
        self.sparse_output_ = sp.issparse(y)
        if (names := column_names(y)) is not None:
            self.label_names_ = names
        return X, Y

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        return check_features(self, X, reset=reset)

    def _checked(self, X: Any) -> Matrix:
        require_fitted(self)
        return self._check_features(X, reset=False)

    def _check_same_labels(self, y: Any, Y: Array) -> None:
        if Y.shape[1] != self.n_labels_:
            raise ValueError(f"y has {Y.shape[1]} labels, but the model has {self.n_labels_}.")
        names = column_names(y)
        if names is not None and hasattr(self, "label_names_"):
            for given, known in zip(names, self.label_names_, strict=True):
                if given != known:
                    raise ValueError(f"y has column {given!r} where the model has {known!r}.")

    def _as_given(self, labels: Array) -> Any:
        if self.sparse_output_:
            return sp.csr_matrix(labels, dtype=int)
        return labels.astype(int, copy=False)

    def _names(self, feature_names: Any = None, label_names: Any = None) -> tuple[list[str], ...]:
        """Feature and label names for display: those given, else those seen, else x0... y0..."""
        require_fitted(self)
        result = []
        for argument, given, seen, prefix, count in (
            ("feature_names", feature_names, "feature_names_in_", "x", self.n_features_in_),
            ("label_names", label_names, "label_names_", "y", self.n_labels_),
        ):
            names = getattr(self, seen, None) if given is None else given
            if names is None:
                names = [f"{prefix}{i}" for i in range(count)]
            if len(names) != count:
                raise ValueError(f"{argument} has {len(names)} names; the model needs {count}.")
            result.append([str(name) for name in names])
        return tuple(result)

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
        tags.input_tags.sparse = True
        return tags


class OnlineClassifier(MultiLabelClassifier):
    """A multi-label estimator that can also learn chunk by chunk, through `_partial_fit`."""

    # Parameters that shape the fitted state, and so cannot change between chunks.
    _fixed_once_fitted: tuple[str, ...] = ()

    def _start(self, X: Any, y: Any) -> tuple[Matrix, Array]:
        self.fixed_params_ = {name: getattr(self, name) for name in self._fixed_once_fitted}
        return super()._start(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from one more chunk of rows.

        `classes` is accepted for scikit-learn's sake and ignored: y's columns are the labels.
        """
        if not self.__sklearn_is_fitted__():
            with fresh_fit(self):
                self._partial_fit(*self._start(X, y), first=True)
            return self
        check_params(self, self._rules)
        for name, value in self.fixed_params_.items():
            if getattr(self, name) != value:
                raise ValueError(f"{name} was {value!r} in the first fit: call fit to change it.")
        X = self._checked(X)
        Y = check_labels(y, X.shape[0])
        self._check_same_labels(y, Y)
        self._partial_fit(X, Y, first=False)
        return self

    def _partial_fit(self, X: Matrix, Y: Array, *, first: bool) -> None:
        raise NotImplementedError
