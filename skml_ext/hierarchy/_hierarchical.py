"""`Hierarchical`."""

from collections.abc import Sized
from typing import Any, Self

from sklearn.base import clone

from skml_ext._core.params import Rule
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import HeldOut, Targets
from skml_ext.hierarchy._around import AroundOneModel
from skml_ext.hierarchy._graph import LabelGraph
from skml_ext.thresholds import top_k

_PARENTS = Rule(
    "a list of each label's parents, or a mapping from labels to their parents",
    lambda value: isinstance(value, Sized) and not isinstance(value, str | bytes),
)


@stored("Hierarchical")
class Hierarchical(AroundOneModel):
    """Makes any model respect a tree or an acyclic graph of labels.

    A label implies its ancestors, so y may list only the most specific ones. A label's score is
    raised to its highest descendant's, so none scores above a parent, and a predicted label brings
    its ancestors.

    Parameters
    ----------
    estimator : estimator, optional
        By default `SoftVoting()`. It sees X as it is given here.
    parents : list or mapping
        For each column of y, the positions of its parents. Or a mapping from a label's name to its
        parents' names, as `datasets.load_hierarchy` gives; y is then a DataFrame, and a label that
        is not listed is a root.
    threshold : "auto", "method", float or the name of a label-set metric, default="auto"
        How scores become labels. "auto" aims at micro F1, unless `estimator` was given a threshold.
    random_state : int or RandomState, optional
        Seeds `estimator`. If None, that keeps the seed it has.
    n_jobs : int, optional
        Passed on to an `estimator` of this package.
    verbose : int, default=0
        Likewise.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of `estimator`.
    parents_ : list of list of int
        The positions of each label's parents.

    See Also
    --------
    skml_ext.datasets.load_hierarchy : Read the parents from a Clus or MULAN file.

    References
    ----------
    C. Vens, J. Struyf, L. Schietgat, S. Džeroski and H. Blockeel, "Decision trees for hierarchical
    multi-label classification", Machine Learning 73, 2008.

    Examples
    --------
    >>> import pandas as pd
    >>> from skml_ext import Hierarchical
    >>> X = [[0], [1], [8], [9]] * 10
    >>> y = pd.DataFrame({"tree": 0, "oak": [1, 1, 0, 0] * 10, "fern": [0, 0, 1, 1] * 10})
    >>> Hierarchical(parents={"oak": ["tree"]}, random_state=0).fit(X, y).predict_tags([[0], [9]])
    [['tree', 'oak'], ['fern']]
    """

    _rules = {**AroundOneModel._rules, "parents": _PARENTS}

    def __init__(
        self,
        estimator: Any = None,
        *,
        parents: Any,
        threshold: Any = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.parents = parents
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def parents_(self) -> list[list[int]]:
        """The positions of each label's parents."""
        return self.graph_.parents

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        names = getattr(self, "label_names_", None)
        self.graph_ = LabelGraph.read(self.parents, self.n_labels_, names)
        held_out = self._fit_inner(X, self.graph_.complete(targets))
        return held_out and held_out._replace(outputs=self.graph_.lifted(held_out.outputs))

    def _hold_out(self, X: Matrix, targets: Targets) -> HeldOut | None:
        return super()._hold_out(X, self.graph_.complete(targets))

    def _with_choices_fixed(self) -> Self:
        return clone(self).set_params(parents=self.parents_)

    def _scores(self, X: Matrix) -> Array:
        # In benchmarks/tuning/hierarchy.py this beats lowering children to their parents.
        return self.graph_.lifted(self._inner_scores(X))

    def _answer(self, X: Matrix) -> tuple[Array, Array]:
        if self.cut_ is None:
            labels, scores = self._inner_answer(X)
            return self.graph_.with_ancestors(labels), self.graph_.lifted(scores)
        scores = self._scores(X)
        return self._labels_for(scores), scores

    def _labels_for(self, scores: Array) -> Array:
        return self.graph_.with_ancestors(super()._labels_for(scores))

    def _top_k(self, X: Matrix, k: int) -> tuple[Array, Array]:
        # Lifting makes ties, of which the earlier column wins: that must be the parent.
        order = self.graph_.downwards
        labels, scores = top_k(self._scores(X)[:, order], k)
        return order[labels], scores
