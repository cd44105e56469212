"""The baseline in every table."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skml_ext._core.types import Array
from skml_ext._core.validation import check_labels

BASELINE = "Label frequency"


class LabelFrequency(ClassifierMixin, BaseEstimator):
    """Score each label by its share of the training rows, and predict those above one half.

    It never looks at the features, so X may hold anything.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_labels,)
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Count the labels in y."""
        self.frequencies_ = check_labels(y).mean(axis=0)
        self.classes_ = np.tile([0, 1], (len(self.frequencies_), 1))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the training frequencies for every row."""
        return np.tile(self.frequencies_, (np.shape(X)[0], 1))

    def predict(self, X: Any) -> Array:
        """Return the labels that most training rows have, for every row."""
        return (self.predict_proba(X) > 0.5).astype(int)
