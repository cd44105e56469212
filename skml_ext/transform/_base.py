"""What the problem transformations share: the base learner, its seeds, and members' answers."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.utils import Tags, get_tags

from skml_ext._core.foreign import as_accepted, seeded_clone
from skml_ext._core.params import ESTIMATOR, NONE
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.threads import map_row_blocks, run_members
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext._core.validation import check_features
from skml_ext.base import MultiLabelClassifier
from skml_ext.neural import NeuralClassifier

Result = TypeVar("Result")

_MOST_SEARCH_TARGETS = 6
_VALUES_PER_BLOCK = 2**21


@dataclass(frozen=True)
class Learner:
    """Makes fitted copies of the base classifier."""

    classifier: Any

    def fit(self, X: Matrix, target: Array, seed: int) -> Any:
        if (target == target[0]).all():
            return Constant(target[0])
        if type(self.classifier) is NeuralClassifier and self.classifier.random_state is None:
            # Cloning would take a tenth of a small fit, and hold the GIL.
            member = copy(self.classifier)
            member.random_state = seed
        else:
            member = seeded_clone(self.classifier, seed, override=False)
        return member.fit(as_accepted(member, X), target.astype(np.intp))


class Constant:
    """Stands in for a member whose target has one class, which many classifiers refuse."""

    def __init__(self, value: int) -> None:
        self.classes_ = np.array([value])


def ask(member: Any, X: Matrix) -> tuple[Array, Array]:
    """A member's classes for X, and its confidence in each class from 0 up."""
    if isinstance(member, Constant):
        value = int(member.classes_[0])
        return np.full(X.shape[0], value), np.tile(np.arange(2) == value, (X.shape[0], 1)) * 1.0
    if type(member) is NeuralClassifier:
        confidences = member.predict_proba(X)
        return confidences.argmax(axis=1), confidences
    X = as_accepted(member, X)
    predicted = np.asarray(member.predict(X)).astype(np.intp).ravel()
    if hasattr(member, "predict_proba"):
        return predicted, member.predict_proba(X)
    if hasattr(member, "decision_function"):
        margins = member.decision_function(X)
        if margins.ndim == 1:
            return predicted, expit(margins[:, None] * [-1, 1])
        if margins.shape[1] == len(member.classes_):
            return predicted, softmax(margins, axis=1)
    return predicted, np.eye(len(member.classes_))[predicted]


class Transformation(MultiLabelClassifier):
    """A multi-label model made of single-target members."""

    _rules = {"classifier": NONE | ESTIMATOR}

    def __init__(
        self,
        classifier: Any = None,
        *,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.classifier = classifier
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

    def _answer(self, X: Matrix) -> tuple[Array, Array]:
        """The labels and scores of a block of rows."""
        raise NotImplementedError

    def _predict_with_scores(self, X: Matrix) -> tuple[Array, Array]:
        block_rows = max(256, _VALUES_PER_BLOCK * X.shape[0] // max(X.size, 1))
        both = map_row_blocks(
            lambda block: np.stack(self._answer(block), axis=1), X, block_rows, self.n_jobs
        )
        return both[:, 0] > 0, np.clip(both[:, 1], 0, 1)

    def _scores(self, X: Matrix) -> Array:
        return self._predict_with_scores(X)[1]

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        return check_features(self, X, reset=reset, allow_nan=self._takes_nan())

    def _takes_nan(self) -> bool:
        first = self.classifier
        while hasattr(first, "steps"):
            first = first.steps[0][1]
        return hasattr(first, "__sklearn_tags__") and get_tags(first).input_tags.allow_nan

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_nan()
        return tags


def _spread_of(targets: Sequence[Array]) -> list[Array]:
    """A few targets that stand for all, from the most balanced to the most lopsided."""
    majorities = np.array([np.bincount(target).max() / len(target) for target in targets])
    ranked = np.argsort(majorities, kind="stable")[: max(1, np.count_nonzero(majorities < 1))]
    count = min(len(ranked), _MOST_SEARCH_TARGETS)
    return [targets[part[(len(part) - 1) // 2]] for part in np.array_split(ranked, count)]
