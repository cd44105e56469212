"""Making a C4.5 tree, and the plain arrays that it ends as."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
from scipy.special import xlogy

from skml_ext._core.memory import require_memory
from skml_ext._core.state import require_state, stored
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import dense
from skml_ext.trees import _c45_kernels as kernels
from skml_ext.trees._columns import count_non_zeros, for_lookup, is_mostly_zero, sort_columns

_BYTES_PER_VALUE = 48
_LONGEST_TABLE = 2**22
_REMEDY = "Use fewer rows or classes, or raise min_samples_leaf."


@stored("c45_tree")
@dataclass(frozen=True)
class Tree:
    """Nodes from the root down. A node's children follow one another."""

    links: Array  # (nodes, 3): the feature, the first child and the number of children
    thresholds: Array  # NaN for a nominal test
    counts: Array  # (nodes, classes)
    weights: Array

    @classmethod
    def learn(
        cls,
        X: Matrix,
        classes: Array,
        weights: Array,
        n_values: Array,
        least: float,
        confidence: float,
    ) -> Self:
        """Grow and prune. Nominal features hold 1 to their `n_values`; numeric ones have 0."""
        require_memory(_BYTES_PER_VALUE * count_non_zeros(X), "Sorting X", "Use fewer rows.")
        builder = _Builder(X if is_mostly_zero(X) else dense(X), classes, weights)
        builder.grow(n_values, least)
        builder.prune(confidence)
        nodes = builder.work.nodes[: builder.work.sizes[1]]
        links = np.column_stack([nodes["feature"], nodes["first_child"], nodes["n_children"]])
        kept, spans = [0], links[:, 1:].tolist()
        for first, count in (spans[at] for at in kept):
            kept += range(first, first + count)
        links, counts = links[kept], builder.work.counts[kept]
        links[:, 1] = 1 + np.cumsum(links[:, 2]) - links[:, 2]
        is_leaf = links[:, 2] == 0
        links[is_leaf] = 0
        thresholds = np.where(is_leaf, 0, nodes["threshold"][kept])
        return cls(links, thresholds, counts, counts.sum(axis=1))

    def among(self, classes: Array, n_classes: int) -> Self:
        """The same tree, with its classes at these places among more."""
        counts = np.zeros((len(self.counts), n_classes))
        counts[:, classes] = self.counts
        return replace(self, counts=counts)

    def frequencies(self, X: Matrix) -> Array:
        result = np.zeros((X.shape[0], self.counts.shape[1]))
        stack = np.empty(len(self.links) + 1, dtype=np.int64), np.empty(len(self.links) + 1)
        tree = self.links, self.thresholds, self.counts, self.weights
        kernels.add_frequencies(for_lookup(X), X.shape[1], *tree, *stack, result)
        return result

    def check(self, n_values: Array, n_features: int) -> None:
        """Every walk must stay within the arrays, and end."""
        (features, firsts, sizes), n_nodes = self.links.T, len(self.links)
        inner = np.flatnonzero(sizes)
        require_state(
            all(len(part) == n_nodes > 0 for part in vars(self).values())
            and len(n_values) == n_features
            and ((features >= 0) & (features < n_features)).all()
            and (sizes == np.where(np.isnan(self.thresholds), n_values[features], 2))[inner].all()
            and (firsts == 1 + np.cumsum(sizes) - sizes)[inner].all()
            and (firsts[inner] > inner).all()
            and sizes.sum() == n_nodes - 1,
            "tree",
        )


class _Builder:
    """Runs the kernels, and finds them the room that they ask for."""

    def __init__(self, X: Matrix, classes: Array, weights: Array) -> None:
        self._X, (n_rows, self._n_features) = for_lookup(X), X.shape
        self._columns, self._weights = sort_columns(X), weights
        rows = np.zeros(n_rows, dtype=kernels.ROW)
        rows["target"] = classes
        rows["n_entries"] = np.bincount(self._columns.rows, minlength=n_rows)
        self.work = kernels.Work(
            nodes=np.zeros(256, dtype=kernels.NODE),
            counts=np.zeros((256, classes.max() + 1)),
            members=np.zeros(3 * n_rows, dtype=kernels.MEMBER),
            rows=rows,
            stack=np.zeros(512, dtype=np.int64),
            sizes=np.array([1, 1]),
        )

    def grow(self, n_values: Array, least: float) -> None:
        n_rows, n_entries = len(self._weights), len(self._columns.rows)
        entries = np.empty(2 * n_entries + 1, dtype=kernels.ENTRY)
        entries["row"][:n_entries] = self._columns.rows
        entries["place"][:n_entries] = np.arange(n_entries, dtype=np.uint32)
        self.work.nodes["end_entry"][0] = self.work.nodes["free_entry"][0] = n_entries
        total = self._weights.sum()
        in_mean = n_values < np.where(n_values, 0.3 * max(total, n_rows) - kernels.EQUAL, 1)
        whole = np.arange(min(total + 1, _LONGEST_TABLE))
        search = kernels.SplitSearch(
            n_values=n_values,
            in_mean=in_mean | ~in_mean.any(),
            table=xlogy(whole, whole) / np.log(2),
            sides=np.zeros(2 * self.work.counts.shape[1] + 1, dtype=kernels.SIDES),
            cuts=np.zeros(n_rows + 1, dtype=kernels.CUT),
            tests=np.zeros(self._n_features + 1, dtype=kernels.TEST),
        )
        self._start(n_rows)
        while status := kernels.grow(self._X, self._columns, search, self.work, entries, least):
            entries = _doubled(entries) if status == kernels.NEEDS_ENTRIES else entries
            self._make_room(status)

    def prune(self, confidence: float) -> None:
        is_complete = not np.isnan(self._columns.values).any()
        rule = confidence, -NormalDist().inv_cdf(confidence), is_complete
        self._start(len(self._weights))
        while status := kernels.prune(self._X, self._n_features, self.work, rule):
            self._make_room(status)

    def _start(self, n_rows: int) -> None:
        """Stack the root, with all the rows."""
        members, root = self.work.members[:n_rows], self.work.nodes[0]
        members["row"], members["weight"] = np.arange(n_rows), self._weights
        root["end"] = root["free"] = n_rows
        self.work.stack[0], self.work.sizes[0] = 0, 1

    def _make_room(self, status: int) -> None:
        short = {
            kernels.NEEDS_NODES: ("nodes", "counts", "stack"),
            kernels.NEEDS_ROWS: ("members",),
        }
        larger = {name: _doubled(getattr(self.work, name)) for name in short.get(status, ())}
        self.work = self.work._replace(**larger)


def _doubled(array: Array) -> Array:
    require_memory(2 * array.nbytes, "The tree", _REMEDY)
    larger = np.zeros((2 * len(array), *array.shape[1:]), dtype=array.dtype)
    larger[: len(array)] = array
    return larger
