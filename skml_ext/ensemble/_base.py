"""What the wrappers share: they pass X on to multi-label members, column names and all."""

from typing import Any

from sklearn.utils.validation import validate_data

from skml_ext._core.foreign import as_accepted, label_scores, seeded_clone
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext._core.validation import check_features
from skml_ext.base import MultiLabelClassifier


def fit_member(estimator: Any, X: Any, Y: Array) -> Any:
    estimator.fit(as_accepted(estimator, X), Y.astype(int))
    return estimator


def member_scores(model: Any, X: Any, n_labels: int) -> Array:
    return label_scores(model, as_accepted(model, X), n_labels)


def held_out_scores(estimator: Any, X: Any, Y: Array, split: tuple[Array, Array]) -> Array:
    fit_X, held_X = (X.iloc[rows] if hasattr(X, "iloc") else X[rows] for rows in split)
    return member_scores(fit_member(estimator, fit_X, Y[split[0]]), held_X, Y.shape[1])


class Wrapper(MultiLabelClassifier):
    random_state: Seed
    n_jobs: int | None

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        # A member may be a pipeline that picks columns by name, or fills missing values.
        if hasattr(X, "iloc") and X.ndim == 2:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return check_features(self, X, reset=reset, allow_nan=True)

    def _seeded(self, estimator: Any, seed: int) -> Any:
        return seeded_clone(estimator, seed, override=self.random_state is not None)
