"""What the problem transformations share: the base learner, its seeds, and members' answers."""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import clone

from skml_ext._core.foreign import capabilities
from skml_ext._core.params import ESTIMATOR, NONE
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.tags import Capabilities
from skml_ext._core.threads import RowCost, run_members
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import MultiLabelClassifier
from skml_ext.neural import NeuralClassifier
from skml_ext.transform._members import Learner

Result = TypeVar("Result")

_MOST_SEARCH_TARGETS = 6


class Transformation(MultiLabelClassifier):
    """A multi-label model made of single-target members."""

    _rules = {"classifier": NONE | ESTIMATOR}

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
        """Set parameters. `classifier__alpha` and the like also reach the default base learner."""
        nested = any(name.startswith("classifier__") for name in params)
        if nested and params.get("classifier", self.classifier) is None:
            params = {**params, "classifier": NeuralClassifier()}
        return super().set_params(**params)

    def _seeds(self, count: int) -> list[int]:
        """Without a seed of its own, the model follows its base classifier's."""
        inherited = getattr(self.classifier, "random_state", None)
        return draw_seeds(inherited if self.random_state is None else self.random_state, count)

    def _learner(self, X: Matrix, targets: Sequence[Array], seed: int) -> Learner:
        """Settle the base classifier. A network's L2 weight is searched for once, here."""
        classifier = NeuralClassifier() if self.classifier is None else clone(self.classifier)
        if isinstance(classifier, NeuralClassifier):
            if classifier.alpha == "auto":
                searcher = clone(classifier).set_params(n_jobs=self.n_jobs)
                classifier.alpha = searcher.shared_alpha(X, _spread_of(targets), seed)
            self.alpha_ = classifier.alpha
        return Learner(classifier)

    def _fit_all(
        self, fit: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], unit: str
    ) -> list[Result]:
        # The network releases the GIL; other classifiers may not.
        return run_members(self, fit, jobs, unit, threads=hasattr(self, "alpha_"))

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
        takes = capabilities(NeuralClassifier() if self.classifier is None else self.classifier)
        return Capabilities(missing_features=takes.missing_features, thread_safe=takes.thread_safe)


def _spread_of(targets: Sequence[Array]) -> list[Array]:
    """A few targets that stand for all, from the most balanced to the most lopsided."""
    majorities = np.array([np.bincount(target).max() / len(target) for target in targets])
    ranked = np.argsort(majorities, kind="stable")[: max(1, np.count_nonzero(majorities < 1))]
    count = min(len(ranked), _MOST_SEARCH_TARGETS)
    return [targets[part[(len(part) - 1) // 2]] for part in np.array_split(ranked, count)]
