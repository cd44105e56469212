"""LabelForest."""

from typing import Any, Self

import numpy as np

from skml_ext._core.holdout import HeldOut, copy_groups, rows_worth
from skml_ext._core.memory import require_memory
from skml_ext._core.params import integer, number, one_of
from skml_ext._core.progress import Progress
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import stored, with_attributes
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost, jobs_for, map_in_threads, map_row_blocks
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import MultiLabelClassifier
from skml_ext.trees._columns import count_non_zeros
from skml_ext.trees._grove import LabelSets, Leaves, Splits
from skml_ext.trees._planting import Grown, Planter, label_cells

# benchmarks/tuning/forest.py chose the family's constants.
# In each round of this many trees, every row is left out of one.
_ROUND = 4
# Rounds take turns with these least numbers of rows in a leaf, for each 50,000 rows begun.
_LEAF_SIZES, _ROWS_PER_STEP = np.array([1, 3]), 50_000
# A label's errors are divided by its variance to this power: rare labels count for more.
_VARIANCE_POWER = 0.5
_ROWS_PER_BATCH = 2**14
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 500, 20_000
_BYTES_PER_VALUE, _BYTES_PER_TREE_ROW, _BYTES_PER_LEAF = 32, 48, 40


@stored("LabelForest")
class LabelForest(MultiLabelClassifier):
    """Randomised trees, each of which predicts all the labels.

    A node tries one random cut in each of some random features, and takes the one that most lowers
    the labels' squared error. Cuts are drawn between ranks, so X needs no scaling, and may have
    outliers and NaN. Time and memory follow the labels that rows have, not the number of labels.

    Each tree grows on three quarters of the rows, with copies of a row kept together. The other
    quarter gives out-of-bag scores, from which `threshold` is learned, and then joins the leaves.

    Parameters
    ----------
    n_estimators : int, default=200
        The number of trees.
    max_features : int, float or "auto", default="auto"
        The features that a node tries, as a number or a share. Of d features, "auto" is 1.5 √d if
        X is mostly zeros, and otherwise a third, but at most 6 √d.
    min_samples_leaf : int or "auto", default="auto"
        The fewest rows in a leaf. "auto" is 1 in half of the trees and 3 in the rest, for every
        50,000 rows.
    class_weight : "balanced" or None, default=None
        "balanced" makes each label's positive and negative rows weigh the same in total, so that
        rare labels shape the trees as much as common ones, and score as high.
    threshold : "auto", str or float, default="auto"
        How scores become labels: "auto" aims at micro F1, a metric's name at that metric, and
        "method" cuts at 0.5.
    random_state : int, RandomState or None, default=None
        An integer gives the same forest for any `n_jobs`.
    n_jobs : int, optional
        Threads, to fit and to predict.
    verbose : int, default=0
        Print progress.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the fall in error; all 0 if no tree has a split.
    max_features_ : int
        The number of features tried.

    See Also
    --------
    C45 : One readable tree, for one target.
    sklearn.ensemble.ExtraTreesClassifier : The same idea, at a cost per label.

    References
    ----------
    Geurts, Ernst and Wehenkel, "Extremely randomized trees", Machine Learning 63, 2006.

    Examples
    --------
    >>> from skml_ext import LabelForest
    >>> X, y = [[size] for size in range(40)], [[size < 20, size >= 10] for size in range(40)]
    >>> LabelForest(random_state=0).fit(X, y).predict([[3], [15], [30]]).tolist()
    [[1, 0], [1, 1], [0, 1]]
    """

    _rules = {
        "n_estimators": integer(1),
        "max_features": one_of("auto") | integer(1) | number(0, 1, above=True),
        "min_samples_leaf": one_of("auto") | integer(1),
        "class_weight": one_of("balanced", None),
    }
    _capabilities = Capabilities(
        missing_features=True,
        unknown_labels=True,
        sample_weight=True,
        sparse_labels=True,
        probabilities=True,
        thread_safe=True,
    )

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        max_features: float | str = "auto",
        min_samples_leaf: int | str = "auto",
        class_weight: str | None = None,
        threshold: float | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.class_weight = class_weight
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        self._require_memory(X)
        rng = np.random.default_rng(draw_seeds(self.random_state, 1))
        cells, weights = label_cells(targets), targets.row_weights
        weights = np.maximum(weights / weights.max(), 1e-15)
        planter = Planter(X, cells, weights, self._label_scales(targets), rng)
        parts = self._grow(planter, X, rng)
        gains = sum(part.gains for part in parts)
        self.feature_importances_ = gains / (np.sum(gains) or 1)
        self.splits_, leaves = Splits.join(parts)
        del parts, planter
        negative, positive = targets.class_weights(self.class_weight)
        self.odds_factors_ = None if self.class_weight is None else positive / negative

        contents = self.splits_.n_leaves, LabelSets.find(cells), weights, targets.frequencies
        rows = self._rows_to_hold_out(leaves, rng)
        in_bag = Leaves.fill(leaves, *contents) if len(rows) else None
        was_in_bag = leaves[rows] >= 0
        leaves = map_row_blocks(
            lambda some: self.splits_.find_leaves(X[some[0] : some[-1] + 1], leaves[some]),
            np.arange(len(leaves)),
            RowCost(self._row_cost().work / _ROUND, self.n_estimators),
            self.n_jobs,
        )
        self.leaves_ = Leaves.fill(leaves, *contents)
        if in_bag is None:
            return None
        scores = self._balance(in_bag.scores(np.where(was_in_bag, -1, leaves[rows])))
        return HeldOut(scores, targets.take(rows), rows)

    def _require_memory(self, X: Matrix) -> None:
        per_row = _BYTES_PER_TREE_ROW + _BYTES_PER_LEAF / self._leaf_sizes(X.shape[0]).min()
        require_memory(
            _BYTES_PER_VALUE * count_non_zeros(X) + per_row * int(self.n_estimators) * X.shape[0],
            f"{self.n_estimators:,} trees on {X.shape[0]:,} rows",
            "Lower n_estimators, or use LinearBR.",
        )

    def _label_scales(self, targets: Targets) -> Array:
        variances = targets.frequencies * (1 - targets.frequencies)
        power = 1 if self.class_weight == "balanced" else _VARIANCE_POWER
        return np.maximum(4 * variances, 1e-6) ** (-power / 2)

    def _leaf_sizes(self, n_rows: int) -> Array:
        if self.min_samples_leaf == "auto":
            return _LEAF_SIZES * -(-n_rows // _ROWS_PER_STEP)
        return np.array([min(int(self.min_samples_leaf), n_rows)])

    def _grow(self, planter: Planter, X: Matrix, rng: np.random.Generator) -> list[Grown]:
        n_trees, (n_rows, n_features) = int(self.n_estimators), X.shape
        if isinstance(wanted := self.max_features, str):
            wanted = planter.usual_candidates()
        elif not integer(1).accepts(wanted):
            wanted = max(1, wanted * n_features)
        self.max_features_ = int(min(wanted, n_features))
        groups, trees = copy_groups(X), np.arange(n_trees)
        folds = np.arange(groups.max() + 1) % _ROUND if groups.any() else [_ROUND]
        rounds = rng.permuted(np.tile(np.array(folds, np.int8), (-(-n_trees // _ROUND), 1)), axis=1)
        seeds, sizes = rng.integers(2**63, size=n_trees), self._leaf_sizes(n_rows)

        def grow(batch: Array) -> Grown:
            bags = rounds[batch // _ROUND][:, groups] != batch[:, None] % _ROUND
            least = sizes[batch // _ROUND % len(sizes)]
            return planter.grow(bags, seeds[batch], least, self.max_features_)

        batches = np.array_split(trees, min(n_trees, -(-n_trees * n_rows // _ROWS_PER_BATCH)))
        n_jobs = jobs_for(n_trees * n_rows * self.max_features_ * 256, self.n_jobs)
        progress, parts = Progress(self, "tree", n_trees), []
        for batch, part in zip(batches, map_in_threads(grow, batches, n_jobs), strict=True):
            parts.append(part)
            progress.update(batch[-1] + 1)
        return parts

    def _rows_to_hold_out(self, leaves: Array, rng: np.random.Generator) -> Array:
        if self._given_splits:
            return np.concatenate([held for _, held in self._given_splits])
        if self.threshold == "method" or not isinstance(self.threshold, str):
            return np.arange(0)
        most = max(_FEWEST_HELD_OUT, rows_worth(_MOST_HELD_OUT, self.n_labels_))
        return np.sort(rng.permutation(np.flatnonzero((leaves < 0).any(axis=1)))[:most])

    def _scores(self, X: Matrix) -> Array:
        return self._balance(self.leaves_.scores(self.splits_.find_leaves(X)))

    def _balance(self, scores: Array) -> Array:
        if self.odds_factors_ is None:
            return scores
        weighted = scores * self.odds_factors_
        return weighted / (weighted + (1 - scores))

    def _row_cost(self) -> RowCost:
        # Long blocks let a tree serve many rows while it is in the cache.
        return RowCost(1024 * len(self.splits_.roots), self.n_labels_)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        if "splits_" in state:
            state["splits_"].check(state["n_features_in_"])
            state["leaves_"].check(state["splits_"].n_leaves, state["n_labels_"])
        return with_attributes(cls, state)
