"""What the problem transformations share: the base learner, its seeds, and members' answers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from skml_ext._core.foreign import capabilities, steps_of
from skml_ext._core.params import ESTIMATOR, NONE
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.tags import Capabilities
from skml_ext._core.threads import RowCost, run_members
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext._core.validation import check_features, check_raw_features, holds_text, is_frame
from skml_ext.base import MultiLabelClassifier
from skml_ext.neural import NeuralClassifier
from skml_ext.neural._classifier import TargetColumn
from skml_ext.transform._members import Learner

Result = TypeVar("Result")

_MOST_SEARCH_TARGETS = 6


class Transformation(MultiLabelClassifier):
    """A multi-label model made of single-target members."""

    _rules = {"classifier": NONE | ESTIMATOR}
    _takes_unknown_labels = True

    passes_raw_ = False

    def __init__(
        self,
        classifier: Any = None,
        *,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.classifier = classifier
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `classifier__alpha` and the like also reach the default base learner.

        Parameters
        ----------
        **params : dict
            The new values.

        Returns
        -------
        self
            The estimator.
        """
        nested = any(name.startswith("classifier__") for name in params)
        if nested and params.get("classifier", self.classifier) is None:
            params = {**params, "classifier": self._default_base()}
        return super().set_params(**params)

    def _seeds(self, count: int) -> list[int]:
        """Without a seed of its own, the model follows its base classifier's."""
        inherited = getattr(self.classifier, "random_state", None)
        return draw_seeds(inherited if self.random_state is None else self.random_state, count)

    def _default_base(self) -> NeuralClassifier:
        return NeuralClassifier()

    def _base(self) -> Any:
        return self.classifier if ESTIMATOR.accepts(self.classifier) else self._default_base()

    def _learner(
        self, X: Matrix, columns: Sequence[TargetColumn], seed: int
    ) -> tuple[Learner, Any]:
        """Settle the base classifier, and prepare X. A network's alpha is searched for once."""
        learner = Learner(classifier := clone(self._base()))
        prepared = learner.prepared(X, columns[0].weights)
        if learner.is_network:
            classifier._check_params()
            if classifier.alpha == "auto":
                searcher = clone(classifier).set_params(n_jobs=self.n_jobs)
                classifier.alpha = searcher._shared_alpha(X, prepared, _spread_of(columns), seed)
            self.alpha_ = classifier.alpha
        return learner, prepared

    def _with_choices_fixed(self) -> Self:
        twin = super()._with_choices_fixed()
        return twin.set_params(classifier__alpha=self.alpha_) if hasattr(self, "alpha_") else twin

    def _fit_all(
        self, fit: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], unit: str
    ) -> list[Result]:
        # Our classifiers release the GIL; others may not.
        return run_members(self, fit, jobs, unit, threads=self._capabilities.thread_safe)

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        if reset:
            self.passes_raw_ = self._capabilities.raw_input and (
                holds_text(X) or (is_frame(X) and self._may_pick_columns())
            )
        if self.passes_raw_:
            return check_raw_features(self, X, reset=reset)
        # A pipeline that lets NaN in says for itself what becomes of it.
        allow_nan = self._capabilities.missing_features or (
            self.classifier is not None
            and capabilities(steps_of(self.classifier)[0]).missing_features
        )
        return check_features(self, X, reset=reset, allow_nan=allow_nan)

    def _may_pick_columns(self) -> bool:
        """Whether even a table of numbers should reach the members with its names."""
        return len(steps_of(self.classifier)) > 1

    def _scores(self, X: Matrix) -> Array:
        return self._own_answer(X)[1]

    def _own_answer(self, X: Matrix) -> tuple[Array, Array]:
        labels, scores = self._members_answer(X)
        return labels > 0, np.clip(scores, 0, 1)

    def _members_answer(self, X: Matrix) -> tuple[Array, Array]:
        raise NotImplementedError

    def _row_cost(self) -> RowCost:
        # Each member costs a call, so blocks are as long as may be.
        return RowCost(2**14, 0)

    @property
    def _capabilities(self) -> Capabilities:  # type: ignore[override]
        base = self._base()
        takes = capabilities(base)
        # A tree takes a table's categories, though no texts.
        raw_input = takes.raw_input or get_tags(base).input_tags.categorical
        return replace(takes, raw_input=raw_input, unknown_labels=self._takes_unknown_labels)


def _spread_of(columns: Sequence[TargetColumn]) -> list[TargetColumn]:
    """A few targets that stand for all, from the most balanced to the most lopsided."""
    counts = [np.bincount(column.classes, column.known) for column in columns]
    majorities = np.array([count.max() / count.sum() if count.any() else 1 for count in counts])
    ranked = np.argsort(majorities, kind="stable")[: max(1, np.count_nonzero(majorities < 1))]
    count = min(len(ranked), _MOST_SEARCH_TARGETS)
    return [columns[part[(len(part) - 1) // 2]] for part in np.array_split(ranked, count)]
