"""What it takes to stand around one model, which is the vote unless another is given."""

from inspect import signature
from typing import Any

from skml_ext._core.foreign import capabilities, fit_any, label_scores, predicted_labels
from skml_ext._core.params import ESTIMATOR, NONE
from skml_ext._core.seeds import draw_seeds, seeded_clone
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import Capabilities, HeldOut, MultiLabelClassifier, RowCost, Targets
from skml_ext.ensemble import SoftVoting, TunedThreshold


class AroundOneModel(MultiLabelClassifier):
    """Fits a copy of `estimator` as `estimator_`, and takes and gives whatever that does."""

    estimator: Any
    random_state: Seed
    n_jobs: int | None
    verbose: int

    _rules = {"estimator": NONE | ESTIMATOR}

    @property
    def _capabilities(self) -> Capabilities:  # type: ignore[override]
        return capabilities(self._given())

    def _given(self) -> Any:
        return self.estimator if ESTIMATOR.accepts(self.estimator) else SoftVoting()

    def _threshold(self) -> Any:
        """A threshold that was set on the inner model goes before the default here."""
        inner = self._given()
        if self.threshold != "auto" or not isinstance(inner, MultiLabelClassifier):
            return self.threshold
        parameter = signature(type(inner)).parameters.get("threshold")
        if parameter is None or isinstance(inner, TunedThreshold):
            return inner._threshold()
        return "auto" if inner._threshold() == parameter.default else inner._threshold()

    def _fit_inner(self, X: Matrix, targets: Targets) -> HeldOut | None:
        """Return the held-out scores that the fit made, if it is one of ours."""
        (seed,) = draw_seeds(self.random_state, 1)
        inner = seeded_clone(self._given(), seed, override=self.random_state is not None)
        self.estimator_ = inner
        if not isinstance(inner, MultiLabelClassifier):
            fit_any(inner, X, targets)
            return None
        settings = {"n_jobs": self.n_jobs, "verbose": self.verbose or None}
        settings["threshold"] = self._threshold()
        own = inner.get_params(deep=False)
        inner.set_params(**{k: v for k, v in settings.items() if k in own and v is not None})
        return inner._fit_on_splits(X, targets, self._given_splits)

    def _inner_scores(self, X: Matrix) -> Array:
        return label_scores(self.estimator_, X, self.n_labels_)

    def _inner_answer(self, X: Matrix) -> tuple[Array, Array]:
        if isinstance(inner := self.estimator_, MultiLabelClassifier):
            return inner._in_blocks(inner._answer, inner._checked(X))
        return predicted_labels(inner, X, self.n_labels_), self._inner_scores(X)

    def _labels_for(self, scores: Array) -> Array:
        """The labels of held-out scores, under a learned cut."""
        return (self.cut_ or self._decide)(scores)

    def _row_cost(self) -> RowCost:
        # Large blocks, which the inner model shares between its threads.
        return RowCost(0, self.n_labels_ / 16)
