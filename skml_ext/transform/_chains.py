"""Classifier chains, alone and bagged."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skml_ext._core.params import BOOLEAN, integer
from skml_ext._core.seeds import draw_seeds, parts
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.threads import take_samples
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.neural import NeuralClassifier
from skml_ext.transform._base import Transformation
from skml_ext.transform._links import LinkFitter, link_answer
from skml_ext.transform._members import Learner, column_of


@stored("chain")
@dataclass(frozen=True)
class Chain:
    """Members that each see X and the labels before theirs in `order`."""

    order: Array
    classifiers: list[Any]

    def answer(self, X: Matrix) -> tuple[Array, Array]:
        labels, scores = np.empty((2, X.shape[0], len(self.order)))
        for place, (label, member) in enumerate(zip(self.order, self.classifiers, strict=True)):
            labels[:, label], confidences = link_answer(member, X, labels[:, self.order[:place]])
            scores[:, label] = confidences[:, 1]
        return labels, scores


class Chained(Transformation):
    def _chain_learner(self, X: Matrix, targets: Targets, seed: int) -> Learner:
        columns = [column_of(targets, label) for label in range(self.n_labels_)]
        return self._learner(X, columns, seed)[0]

    def _may_pick_columns(self) -> bool:
        # Otherwise the labels join the numbers at once, and pass through the whole pipeline.
        return any(hasattr(part, "transformers") for part in parts(self.classifier))


@stored("CC")
class CC(Chained):
    """A classifier chain (Read et al., 2011): each label's classifier also sees the earlier labels.

    Members learn from the true earlier labels and predict from the chain's own, which also stand
    in for unknown ones. The output is in y's column order, whatever the chain's.

    Parameters
    ----------
    classifier : scikit-learn classifier, default=NeuralClassifier()
        Scores are its probabilities, else the logistic of its decision function, else its votes.
        A target with one class gets a constant predictor. A pipeline may take texts or a table.
    order : sequence of int or str, or "random", optional
        Every label once, by column number or name. By default, y's order.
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
    order_ : ndarray
        The labels' column numbers, in the chain's order.
    classifiers_ : list
        The fitted members, in that order.
    alpha_ : float
        The members' L2 weight, if they are networks. "auto" is searched for once, not per member.

    See Also
    --------
    ECC : Many chains in random orders.

    References
    ----------
    Read, Pfahringer, Holmes and Frank (2011). Classifier chains for multi-label classification.

    Examples
    --------
    >>> from skml_ext import CC
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> CC(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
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
        search_seed, order_seed, *seeds = self._seeds(self.n_labels_ + 2)
        self.order_ = self._checked_order(order_seed)
        links = LinkFitter(
            self._chain_learner(X, targets, search_seed), X, targets.select(self.order_)
        )
        if targets.known is None:
            self.classifiers_ = self._fit_all(links.fit, list(enumerate(seeds)), "label")
        else:
            self.classifiers_ = [links.fit(*link) for link in enumerate(seeds)]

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


def _fit_bagged_chain(
    learner: Learner, X: Any, targets: Targets, bootstrap: bool, seed: int
) -> Chain:
    rng, (n_rows, n_labels) = np.random.default_rng(seed), targets.shape
    order, seeds = rng.permutation(n_labels), draw_seeds(seed, n_labels)
    if bootstrap:
        rows = rng.integers(n_rows, size=n_rows)
        if learner.is_network:
            # The same loss from a third fewer rows.
            rows, repeats = np.unique(rows, return_counts=True)
            targets = replace(targets.take(rows), weights=repeats * targets.row_weights[rows])
        else:
            targets = targets.take(rows)
        X = take_samples(X, rows)
    links = LinkFitter(learner, X, targets.select(order))
    return Chain(order, [links.fit(*link) for link in enumerate(seeds)])


@stored("ECC")
class ECC(Chained):
    """An ensemble of classifier chains, each with a random order and its own sample of rows.

    A label's score is the chains' mean confidence, and it is predicted from 0.5 up.

    Parameters
    ----------
    classifier : scikit-learn classifier, default=NeuralClassifier(tol=0.0005)
        Scores are its probabilities, else the logistic of its decision function, else its votes.
        A target with one class gets a constant predictor. A pipeline may take texts or a table.
    n_chains : int, default=10
        The number of chains.
    bootstrap : bool, default=True
        False gives every chain all the rows.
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
    chains_ : list
        Each has its `order` and its fitted `classifiers`.
    alpha_ : float
        The members' L2 weight, if they are networks. "auto" is searched for once, not per member.

    See Also
    --------
    CC : One chain.

    References
    ----------
    Read, Pfahringer, Holmes and Frank (2011). Classifier chains for multi-label classification.

    Examples
    --------
    >>> from skml_ext import ECC
    >>> X, y = [[0], [1], [8], [9]] * 10, [[1, 0], [1, 0], [1, 1], [1, 1]] * 10
    >>> ECC(random_state=0).fit(X, y).predict([[1], [8]])
    array([[1, 0],
           [1, 1]])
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

    def _default_base(self) -> NeuralClassifier:
        # In a bag, the slow end of training gains nothing: see benchmarks/tuning/ecc.py.
        return NeuralClassifier(tol=5e-4)

    def _fit(self, X: Matrix, targets: Targets) -> None:
        search_seed, *seeds = self._seeds(self.n_chains + 1)
        learner = self._chain_learner(X, targets, search_seed)
        jobs = [(learner, X, targets, self.bootstrap, seed) for seed in seeds]
        self.chains_ = self._fit_all(_fit_bagged_chain, jobs, "chain")

    def _members_answer(self, X: Matrix) -> tuple[Array, Array]:
        scores = np.mean([chain.answer(X)[1] for chain in self.chains_], axis=0)
        return scores >= 0.5, scores
