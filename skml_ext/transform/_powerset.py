"""Label powersets, over all labels and over random subsets."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.params import NONE, integer
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets, label_set_keys
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.neural._classifier import TargetColumn
from skml_ext.transform._base import Transformation
from skml_ext.transform._members import answer_of


def _classes_of(Y: Array) -> tuple[Array, Array]:
    """The distinct label sets, and each row's number among them."""
    _, first, codes = np.unique(label_set_keys(Y), return_index=True, return_inverse=True)
    return Y[first], codes


@stored("powerset")
@dataclass(frozen=True)
class Powerset:
    """A member whose classes are the rows of `label_sets`."""

    label_sets: Array
    classifier: Any

    def answer(self, X: Matrix) -> tuple[Array, Array]:
        predicted, confidences = answer_of(self.classifier, X)
        # A sparse product adds in a fixed order; BLAS would round by the shape of the batch.
        scores = sp.csr_array(self.label_sets.T) @ confidences[:, : len(self.label_sets)].T
        return self.label_sets[predicted], scores.T


@stored("LP")
class LP(Transformation):
    """Label powerset: one classifier, with each label set seen in training as a class.

    `predict` gives the most likely set. A label's score adds up the sets that hold it.

    Parameters
    ----------
    classifier : scikit-learn classifier, default=NeuralClassifier()
        Scores are its probabilities, else the logistic of its decision function, else its votes.
        A target with one class gets a constant predictor. A pipeline may take texts or a table.
    threshold : "method", "auto", metric name or float, default="method"
        How scores become labels: by the method's own cut; by one learned on held-out rows, for
        micro F1 or for the metric named; or from that score up.
    random_state : int or RandomState, optional
        Seeds the members, unless `classifier` has a seed of its own. If None, that seed is used.
    n_jobs : int, optional
        Threads for our classifiers, or processes for others.
    verbose : int, default=0
        1 prints progress, and 2 every step.

    Attributes
    ----------
    label_sets_ : ndarray of shape (classes, labels)
        The label set of each class.
    classifier_ : estimator
        The fitted member.
    alpha_ : float
        The members' L2 weight, if they are networks. "auto" is searched for once, not per member.

    See Also
    --------
    RAkEL : Powersets of a few labels each.

    Examples
    --------
    >>> from skml_ext import LP
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> LP(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
    """

    _takes_unknown_labels = False

    def _fit(self, X: Matrix, targets: Targets) -> None:
        Y = targets.dense
        search_seed, seed = self._seeds(2)
        self.label_sets_, codes = _classes_of(Y)
        column = TargetColumn(codes, targets.weights)
        learner, rows = self._learner(X, [column], search_seed)
        (self.classifier_,) = self._fit_all(learner.fit, [(rows, column, seed)], "model")

    def _members_answer(self, X: Matrix) -> tuple[Array, Array]:
        return Powerset(self.label_sets_, self.classifier_).answer(X)


def covering_subsets(
    n_labels: int, size: int, count: int, rng: np.random.Generator
) -> list[tuple[int, ...]]:
    """`count` distinct random sets of `size` labels, which leave no label out."""
    # A shuffle dealt into sets covers every label. The last set is topped up from the first.
    dealt = np.resize(rng.permutation(n_labels), (-(-n_labels // size), size))
    chosen = dict.fromkeys(tuple(sorted(subset)) for subset in dealt.tolist())
    if math.comb(n_labels, size) <= 4 * count:
        # Drawing at random would mostly find sets that are already taken.
        rest = [subset for subset in combinations(range(n_labels), size) if subset not in chosen]
        return [*chosen, *(rest[i] for i in rng.permutation(len(rest))[: count - len(chosen)])]
    while len(chosen) < count:
        chosen[tuple(sorted(rng.choice(n_labels, size, replace=False).tolist()))] = None
    return list(chosen)


@stored("RAkEL")
class RAkEL(Transformation):
    """Random k-labelsets (Tsoumakas et al., 2011): a label powerset on each of many label subsets.

    A label is predicted when at least half of the models that hold it predict it. Its score is
    those models' mean confidence, since votes alone would tie most labels.

    Parameters
    ----------
    classifier : scikit-learn classifier, default=NeuralClassifier()
        Scores are its probabilities, else the logistic of its decision function, else its votes.
        A target with one class gets a constant predictor. A pipeline may take texts or a table.
    labelset_size : int, default=3
        k. With fewer labels than that, one model holds them all.
    model_count : int, optional
        By default twice the number of labels. It is capped at the number of distinct subsets, and
        must be enough to cover every label.
    threshold : "method", "auto", metric name or float, default="method"
        How scores become labels: by the method's own cut; by one learned on held-out rows, for
        micro F1 or for the metric named; or from that score up.
    random_state : int or RandomState, optional
        Seeds the members, unless `classifier` has a seed of its own. If None, that seed is used.
    n_jobs : int, optional
        Threads for our classifiers, or processes for others.
    verbose : int, default=0
        1 prints progress, and 2 every step.

    Attributes
    ----------
    labelsets_ : ndarray of shape (models, k)
        Each model's labels.
    models_ : list
        Each has its `label_sets` and its fitted `classifier`.
    alpha_ : float
        The members' L2 weight, if they are networks. "auto" is searched for once, not per member.

    See Also
    --------
    LP : One powerset of all the labels.

    References
    ----------
    Tsoumakas, Katakis and Vlahavas (2011). Random k-labelsets for multilabel classification.

    Examples
    --------
    >>> from skml_ext import RAkEL
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> RAkEL(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
    """

    _rules = {
        **Transformation._rules,
        "labelset_size": integer(1),
        "model_count": NONE | integer(1),
    }
    _takes_unknown_labels = False

    def __init__(
        self,
        classifier: Any = None,
        *,
        labelset_size: int = 3,
        model_count: int | None = None,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            classifier,
            threshold=threshold,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.labelset_size = labelset_size
        self.model_count = model_count

    def _fit(self, X: Matrix, targets: Targets) -> None:
        Y = targets.dense
        n_labels = self.n_labels_
        size = min(self.labelset_size, n_labels)
        count = min(self.model_count or 2 * n_labels, math.comb(n_labels, size))
        if count * size < n_labels:
            raise ValueError(
                f"The 'model_count' parameter of RAkEL must be at least {-(-n_labels // size)} to "
                f"cover {n_labels} labels with labelset_size={size}; got {count}."
            )
        search_seed, subset_seed, *seeds = self._seeds(count + 2)
        rng = np.random.default_rng(subset_seed)
        self.labelsets_ = np.array(covering_subsets(n_labels, size, count, rng))
        label_sets, codes = zip(*(_classes_of(Y[:, s]) for s in self.labelsets_), strict=True)
        columns = [TargetColumn(classes, targets.weights) for classes in codes]
        learner, rows = self._learner(X, columns, search_seed)
        jobs = [(rows, column, seed) for column, seed in zip(columns, seeds, strict=True)]
        self.models_ = list(map(Powerset, label_sets, self._fit_all(learner.fit, jobs, "model")))

    def _members_answer(self, X: Matrix) -> tuple[Array, Array]:
        votes, scores = np.zeros((2, X.shape[0], self.n_labels_))
        for subset, model in zip(self.labelsets_, self.models_, strict=True):
            labels, confidences = model.answer(X)
            votes[:, subset] += labels
            scores[:, subset] += confidences
        n_models = np.bincount(self.labelsets_.ravel())
        return 2 * votes >= n_models, scores / n_models
