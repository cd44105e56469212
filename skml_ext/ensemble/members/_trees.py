"""The vote's member for thresholds on a few features among many."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.jit import frozen
from skml_ext._compute.rows import SparseRows, compress
from skml_ext._compute.simd import LANES, aligned_zeros, padded
from skml_ext._core.holdout import HeldOut, Split, gather
from skml_ext._core.params import integer, number
from skml_ext._core.progress import Progress
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import require_state, stored, with_attributes
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost, map_in_threads
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import MultiLabelClassifier
from skml_ext.ensemble._stack import frequency_log_odds
from skml_ext.ensemble.members import _tree_kernels as kernels
from skml_ext.ensemble.members._tree_kernels import LEAVES, MOST_BINS, BinnedColumns
from skml_ext.linear._linear_br import split_sizes
from skml_ext.linear._solver import label_panels, signed_costs
from skml_ext.preprocessing._relevance import relevance

_MOST_COLUMNS = 512
# A round looks at this share of the columns, within these bounds.
_SAMPLED_SHARE, _SAMPLED_COLUMNS = 0.3, (8, 96)
_ROUNDS_PER_STEP = 10
# A step must lower the held-out loss by this share, within two tries.
_LEAST_GAIN = 1e-3


@stored("BoostedTrees")
class BoostedTrees(MultiLabelClassifier):
    """Gradient-boosted trees of depth 3 for each label, stopped on held-out rows.

    Parameters
    ----------
    max_rounds : int, default=300
        The most trees for a label.
    learning_rate : float, default=0.15
        The share of a Newton step that a leaf takes.
    ridge : float, default=3.0
        What is added to a leaf's curvature.
    threshold : "method", "auto", str or float, default="method"
        How scores become labels.
    random_state : int, RandomState or None, default=None
        Picks the columns that each round tries.
    n_jobs : int, optional
        Threads.
    """

    _rules = {
        "max_rounds": integer(1),
        "learning_rate": number(0, 1, above=True),
        "ridge": number(1e-3),
    }
    _capabilities = Capabilities(
        missing_features=True,
        unknown_labels=True,
        sample_weight=True,
        probabilities=True,
        thread_safe=True,
    )

    def __init__(
        self,
        max_rounds: int = 300,
        *,
        learning_rate: float = 0.15,
        ridge: float = 3.0,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.max_rounds = max_rounds
        self.learning_rate = learning_rate
        self.ridge = ridge
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        # Labels of like frequency want a like number of rounds.
        order = np.argsort(-targets.positive_counts, kind="stable")
        panels = label_panels(self.n_labels_)
        split_seed, *seeds = draw_seeds(self.random_state, len(panels) + 1)
        splits = self._splits(X, split_seed, **split_sizes(targets))
        table = _LazyBins(X)
        progress = Progress(self, "label", self.n_labels_)
        self.intercept_ = frequency_log_odds(targets)

        def fit_panel(job: tuple[slice, int]) -> tuple[Any, ...]:
            labels, seed = job
            report = partial(progress.update, labels.stop)
            start = partial(_PanelBooster, self, table, targets.select(order[labels]), seed, report)
            n_steps, held_out = self._rehearse([start(fit) for fit, _ in splits], splits)
            booster = start(np.arange(len(targets)))
            trees = np.concatenate([booster.step() for _ in range(n_steps)])
            return held_out, *booster.by_label(trees, order[labels])

        jobs = list(zip(panels, seeds, strict=True))
        held_out, *parts = zip(*map_in_threads(fit_panel, jobs, self.n_jobs), strict=True)
        self.labels_, columns, self.trees_ = map(np.concatenate, parts)
        self.columns_, places = np.unique(columns, return_inverse=True)
        self.places_ = places.reshape(columns.shape).astype(np.int32)
        self.edges_ = np.array([table.binned(column).edges for column in self.columns_])
        outputs = [np.hstack(parts)[:, np.argsort(order)] for parts in zip(*held_out, strict=True)]
        return gather(outputs, targets, splits)

    def _rehearse(
        self, boosters: list["_PanelBooster"], splits: Sequence[Split]
    ) -> tuple[int, Any]:
        """The best number of steps, and each split's held-out margins there."""
        best, lowest, margins = 1, np.inf, []
        for n_steps in range(1, -(-self.max_rounds // _ROUNDS_PER_STEP) + 1):
            pairs = list(zip(boosters, (held for _, held in splits), strict=True))
            for booster in boosters:
                booster.step()
            loss = sum(booster.loss(held) for booster, held in pairs)
            if loss < lowest * (1 - _LEAST_GAIN):
                best, lowest = n_steps, loss
                margins = [booster.margins[held, : booster.n_labels] for booster, held in pairs]
            elif n_steps >= best + 2:
                break
        return best, margins

    def _margins(self, X: Matrix) -> Array:
        used = X[:, self.columns_]
        starts, columns, values = (
            (used.indptr, used.indices, used.data) if sp.issparse(used) else compress(used)
        )
        rows = starts.astype(np.int64), columns.astype(np.int64), frozen(values)
        model = frozen(self.edges_), frozen(self.trees_), frozen(self.labels_), frozen(self.places_)
        margins = aligned_zeros(padded(X.shape[0]) // LANES, self.n_labels_, LANES)
        kernels.add_trees(*rows, *model, aligned_zeros(len(self.edges_), LANES), margins)
        by_row = margins.transpose(0, 2, 1).reshape(-1, self.n_labels_)[: X.shape[0]]
        return np.add(by_row, self.intercept_, order="C")

    def _row_cost(self) -> RowCost:
        return RowCost(32 * len(self.trees_), self.n_labels_ + len(self.columns_))

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        if "trees_" in state:
            labels, places, n_columns = state["labels_"], state["places_"], len(state["columns_"])
            require_state(
                state["trees_"].shape == (len(labels), 2 * LEAVES)
                and places.shape == (len(labels), LEAVES)
                and state["edges_"].shape == (n_columns, MOST_BINS - 1)
                and 0 <= labels.min() <= labels.max() < state["n_labels_"]
                and 0 <= places.min() <= places.max() < n_columns,
                "set of boosted trees",
            )
        return with_attributes(cls, state)


class _BinnedColumn(NamedTuple):
    rows: Array
    bins: Array
    zero_bin: int
    n_bins: int
    edges: Array


class _LazyBins:
    """X by column. A column is put in bins when a booster first asks for it."""

    def __init__(self, X: Matrix) -> None:
        self.columns = sp.csc_matrix(X)
        self._starts, self._rows = (
            self.columns.indptr.tolist(),
            self.columns.indices.astype(np.uint32),
        )
        # A missing value lies below all others.
        self._values = np.fmax(self.columns.data, -np.inf)
        self._binned: dict[int, _BinnedColumn] = {}

    def most_telling(self, targets: Targets, rows: Array) -> Array:
        """The columns to search: all that are not empty, or those that say most about `rows`."""
        used = np.flatnonzero(np.diff(self.columns.indptr)) if self.columns.nnz else np.arange(1)
        if len(used) <= _MOST_COLUMNS:
            return used
        X = self._damped[rows]
        worth = relevance(SparseRows(X.indptr, X.indices, X.data), X.shape[1], targets.take(rows))
        return np.sort(used[np.argsort(-worth[used], kind="stable")[:_MOST_COLUMNS]])

    @cached_property
    def _damped(self) -> Any:
        """X by row, with no value that could swamp a correlation."""
        X = self.columns.tocsr()
        X.data = np.arcsinh(np.nan_to_num(X.data))
        return X

    def binned(self, column: int) -> _BinnedColumn:
        if column not in self._binned:
            entries = slice(self._starts[column], self._starts[column + 1])
            values = self._values[entries]
            ranked = np.zeros(min(len(values) + 1, self.columns.shape[0]))
            ranked[: len(values)] = values
            ranked.sort()
            edges, bins = np.full((1, MOST_BINS - 1), np.inf), np.empty(len(values), np.uint8)
            counts = kernels.bin_column(values, ranked, edges, bins)
            self._binned[column] = _BinnedColumn(self._rows[entries], bins, *counts, edges[0])
        return self._binned[column]


class _PanelBooster:
    """The trees of up to 16 labels, grown on some rows. It keeps the margins of all rows."""

    def __init__(
        self,
        owner: BoostedTrees,
        table: _LazyBins,
        targets: Targets,
        seed: int,
        report: Callable[[str], None],
        rows: Array,
    ) -> None:
        self.n_labels, self._rng = targets.shape[1], np.random.default_rng(seed)
        self._report, self._n_rounds = report, 0
        self._settings = float(owner.learning_rate), float(owner.ridge)
        self._all_costs, self._costs = signed_costs(targets), aligned_zeros(len(targets), LANES)
        self._costs[rows] = self._all_costs[rows]
        self.margins = aligned_zeros(len(targets), LANES)
        self.margins[:, : self.n_labels] = frequency_log_odds(targets.take(rows))
        self._used = table.most_telling(targets, rows)
        *entries, zero_bins, n_bins, _ = zip(*map(table.binned, self._used), strict=True)
        lengths, (owners, bins) = list(map(len, entries[0])), map(np.concatenate, entries)
        every = np.repeat(np.array(zero_bins, np.uint8), len(targets)).reshape(len(lengths), -1)
        every[np.repeat(np.arange(len(lengths)), lengths), owners] = bins
        self._columns = BinnedColumns(
            np.cumsum([0, *lengths]), owners, bins, np.array(zero_bins), np.array(n_bins), every
        )
        # Each row's nodes and state, then the nodes' totals, a histogram and the nodes' gains.
        self._scratch = (
            np.zeros((LANES, len(targets)), dtype=np.uint8),
            aligned_zeros(len(targets), kernels.STATE),
            aligned_zeros(LEAVES, kernels.PAIR),
            aligned_zeros(MOST_BINS * LEAVES, kernels.PAIR),
            aligned_zeros(LEAVES, LANES),
        )

    def step(self) -> Array:
        """Grow some more trees, and return them."""
        width = len(self._used)
        sampled = int(np.clip(_SAMPLED_SHARE * width, *_SAMPLED_COLUMNS))
        shuffled = self._rng.permuted(np.tile(np.arange(width), (_ROUNDS_PER_STEP, 1)), axis=1)
        trees = aligned_zeros(_ROUNDS_PER_STEP, 3, LEAVES, LANES)
        given = self._columns, shuffled[:, :sampled].copy(), self._costs, *self._settings
        kernels.boost(*given, self.margins, *self._scratch, trees)
        self._n_rounds += _ROUNDS_PER_STEP
        self._report(f"round {self._n_rounds}")
        return trees

    def loss(self, rows: Array) -> float:
        costs = self._all_costs[rows]
        errors = np.minimum(-np.sign(costs) * self.margins[rows], 60)
        return float((abs(costs) * np.log1p(np.exp(errors))).sum(dtype=np.float64))

    def by_label(self, trees: Array, labels: Array) -> tuple[Array, Array, Array]:
        """Each tree's label, its nodes' columns in X, and its cuts followed by its leaves."""
        trees = trees[..., : self.n_labels].transpose(0, 3, 1, 2).reshape(-1, 3, LEAVES)
        owners = np.resize(labels, len(trees))
        columns = np.take(self._used, trees[:, 0].astype(np.intp))
        return owners, columns, trees[:, 1:].reshape(len(trees), -1)
