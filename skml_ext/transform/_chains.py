"""Classifier chains, alone and bagged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.params import BOOLEAN, integer
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.transform._base import Transformation
from skml_ext.transform._members import Learner, answer_of


def _with_labels(X: Matrix, labels: Array) -> Matrix:
    if not labels.shape[1]:
        return X
    if sp.issparse(X):
        return sp.hstack([X, sp.csr_matrix(labels, dtype=np.float64)], format="csr")
    return np.hstack([X, labels])


def _fit_link(learner: Learner, X: Matrix, ordered_Y: Array, place: int, seed: int) -> Any:
    return learner.fit(_with_labels(X, ordered_Y[:, :place]), ordered_Y[:, place], seed)


@stored("chain")
@dataclass(frozen=True)
class Chain:
    """Members that each see X and the labels before theirs in `order`."""

    order: Array
    classifiers: list[Any]

    def answer(self, X: Matrix) -> tuple[Array, Array]:
        labels, scores = np.empty((2, X.shape[0], len(self.order)))
        for place, (label, member) in enumerate(zip(self.order, self.classifiers, strict=True)):
            labels[:, label], confidences = answer_of(
                member, _with_labels(X, labels[:, self.order[:place]])
            )
            scores[:, label] = confidences[:, 1]
        return labels, scores


@stored("CC")
class CC(Transformation):
    """A classifier chain (Read et al., 2011): each label's classifier also sees the earlier labels.

    Members learn from the true earlier labels and predict from the chain's own. The output is in
    y's column order, whatever the chain's.

    Parameters
    ----------
    classifier : scikit-learn classifier, default=NeuralClassifier()
    order : sequence of int or str, or "random", optional
        Every label once, by column number or name. By default, y's order.
    random_state, n_jobs, verbose
        As in `BR`.

    Attributes
    ----------
    order_ : ndarray
    classifiers_ : list
        The fitted members, in the chain's order.
    alpha_ : float
        As in `BR`.
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        order: Any = None,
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
        self.order = order

    def _fit(self, X: Matrix, targets: Targets) -> None:
        Y = targets.dense
        search_seed, order_seed, *seeds = self._seeds(self.n_labels_ + 2)
        self.order_ = self._checked_order(order_seed)
        learner, ordered_Y = self._learner(X, list(Y.T), search_seed), Y[:, self.order_]
        jobs = [(learner, X, ordered_Y, place, seed) for place, seed in enumerate(seeds)]
        self.classifiers_ = self._fit_all(_fit_link, jobs, "label")

    def _checked_order(self, seed: int) -> Array:
        if self.order is None:
            return np.arange(self.n_labels_)
        if isinstance(self.order, str) and self.order == "random":
            return np.random.default_rng(seed).permutation(self.n_labels_)
        numbers = {name: i for i, name in enumerate(getattr(self, "label_names_", ()))}
        given = np.atleast_1d(np.array(self.order, dtype=object))
        order = np.array([numbers.get(x, x) if isinstance(x, str) else x for x in given])
        if order.dtype.kind not in "iu" or sorted(order.tolist()) != list(range(self.n_labels_)):
            raise ValueError(
                f"The 'order' parameter of CC must be None, 'random', or each of the "
                f"{self.n_labels_} labels once, by number or name; got {self.order!r}."
            )
        return order

    def _members_answer(self, X: Matrix) -> tuple[Array, Array]:
        return Chain(self.order_, self.classifiers_).answer(X)


def _fit_bagged_chain(learner: Learner, X: Matrix, Y: Array, bootstrap: bool, seed: int) -> Chain:
    rng = np.random.default_rng(seed)
    order, seeds = rng.permutation(Y.shape[1]), draw_seeds(seed, Y.shape[1])
    if bootstrap:
        rows = rng.integers(len(Y), size=len(Y))
        X, Y = X[rows], Y[rows]
    Y = Y[:, order]
    return Chain(order, [_fit_link(learner, X, Y, *link) for link in enumerate(seeds)])


@stored("ECC")
class ECC(Transformation):
    """An ensemble of classifier chains, each with a random order and its own sample of rows.

    A label's score is the chains' mean confidence, and it is predicted from 0.5 up.

    Parameters
    ----------
    classifier : scikit-learn classifier, default=NeuralClassifier()
    n_chains : int, default=10
    bootstrap : bool, default=True
        False gives every chain all the rows.
    random_state, n_jobs, verbose
        As in `BR`.

    Attributes
    ----------
    chains_ : list
        Each has its `order` and its fitted `classifiers`.
    alpha_ : float
        As in `BR`.
    """

    _rules = {**Transformation._rules, "n_chains": integer(1), "bootstrap": BOOLEAN}

    def __init__(
        self,
        classifier: Any = None,
        *,
        n_chains: int = 10,
        bootstrap: bool = True,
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
        self.n_chains = n_chains
        self.bootstrap = bootstrap

    def _fit(self, X: Matrix, targets: Targets) -> None:
        Y = targets.dense
        search_seed, *seeds = self._seeds(self.n_chains + 1)
        learner = self._learner(X, list(Y.T), search_seed)
        jobs = [(learner, X, Y, self.bootstrap, seed) for seed in seeds]
        self.chains_ = self._fit_all(_fit_bagged_chain, jobs, "chain")

    def _members_answer(self, X: Matrix) -> tuple[Array, Array]:
        scores = np.mean([chain.answer(X)[1] for chain in self.chains_], axis=0)
        return scores >= 0.5, scores
