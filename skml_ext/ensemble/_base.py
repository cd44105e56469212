"""What the wrappers share: they pass X on to multi-label members, texts and tables too."""

from typing import Any

from skml_ext._core.seeds import seeded_clone
from skml_ext._core.types import Matrix, Seed
from skml_ext._core.validation import check_raw_features
from skml_ext.base import MultiLabelClassifier


class Wrapper(MultiLabelClassifier):
    random_state: Seed
    n_jobs: int | None

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        # A member may be a pipeline that picks columns by name, or fills missing values.
        return check_raw_features(self, X, reset=reset)

    def _seeded(self, estimator: Any, seed: int) -> Any:
        return seeded_clone(estimator, seed, override=self.random_state is not None)
