"""The training rows as the forest's kernels read them, and the trees grown on them."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.rows import SparseRows
from skml_ext._compute.simd import LANES, aligned_zeros
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix
from skml_ext.trees import _forest_kernels as kernels
from skml_ext.trees._columns import is_mostly_zero
from skml_ext.trees._ranks import Ranks

# Features to try at a node, in square roots of their number. Dense ones cost little.
_SPARSE_ROOTS, _DENSE_ROOTS = 1.5, 6


class Grown(NamedTuple):
    """Trees, each with its own numbering of splits and leaves."""

    n_splits: Array
    links: Array
    thresholds: Array
    gains: Array
    leaves: Array  # (trees, rows): −1 for a row out of the bag


def label_cells(targets: Targets) -> Any:
    """A CSR matrix with a 1 in column 2j where a row has label j, and in 2j + 1 where unknown."""
    rows, labels = targets.sparse.nonzero()
    cells = 2 * labels
    if targets.known is not None:
        unknown_rows, unknown_labels = np.nonzero(~targets.known)
        rows, cells = np.append(rows, unknown_rows), np.append(cells, 2 * unknown_labels + 1)
    shape = len(targets), 2 * targets.shape[1]
    return sp.csr_matrix((np.ones(len(rows)), (rows, cells)), shape=shape)


class Planter:
    """Grows trees on one data set. Threads may share it."""

    def __init__(
        self, X: Matrix, cells: Any, weights: Array, scales: Array, rng: np.random.Generator
    ) -> None:
        starts, columns = cells.indptr.astype(np.int64), cells.indices.astype(np.int32)
        self._labels, self._scales = kernels.Cells(starts, columns, weights), scales
        self._n_rows, self._n_features = X.shape
        self._ranks = Ranks(X, rng)
        self._is_mostly_zero = is_mostly_zero(X)
        self._chances = rng.random(4096, dtype=np.float32)

    def usual_candidates(self) -> int:
        """The features to try at a node. Dense ones fill whole vectors."""
        root = self._n_features**0.5
        if self._is_mostly_zero:
            return round(_SPARSE_ROOTS * root)
        count = int(max(root, min(_DENSE_ROOTS * root, self._n_features / 3)))
        return count if count < LANES else count // LANES * LANES

    def grow(self, bags: Array, seeds: Array, leaf_sizes: Array, n_candidates: int) -> Grown:
        """A tree for each seed, on the rows that its row of the mask `bags` marks."""
        scratch, tally = self._scratch(), self._tally()
        pending = np.empty((self._n_rows, 4), dtype=np.int64)
        links = np.empty((bags.size, 3), dtype=np.int32)
        numbers = np.empty((bags.size, 2))
        leaves = np.full(bags.shape, -1, dtype=np.int32)
        in_order, n_splits, end = np.arange(len(scratch.draws)), [], 0
        for bag, seed, least, found in zip(bags, seeds, leaf_sizes, leaves, strict=True):
            scratch.draws[:] = in_order
            order, state = np.flatnonzero(bag), np.array([seed], dtype=np.uint64)
            given = self._ranks.rows, scratch, self._labels, tally, order, n_candidates, int(least)
            n_splits.append(kernels.grow(*given, state, pending, links[end:], numbers[end:], found))
            end += n_splits[-1]
        features = self._ranks.features[links[:end, 2] >> 1]
        links[:end, 2] = 2 * features + links[:end, 2] % 2
        thresholds = self._ranks.values_at(features, numbers[:end, 0])
        gains = np.bincount(features, numbers[:end, 1], minlength=self._n_features)
        return Grown(np.array(n_splits), links[:end].copy(), thresholds, gains, leaves)

    def _tally(self) -> kernels.Tally:
        n_labels = len(self._scales)
        return kernels.Tally(
            scales=self._scales,
            present=np.zeros(n_labels + 1, dtype=np.uint32),
            counts=np.zeros(2 * n_labels, dtype=np.int64),
            totals=np.zeros(2 * n_labels),
            worth=np.zeros(2 * n_labels),
            means=np.zeros(n_labels),
        )

    def _scratch(self) -> kernels.DenseScratch | kernels.SparseScratch:
        n_labels = len(self._scales)
        if not isinstance(self._ranks.rows, SparseRows):
            windows = np.zeros(-(-self._n_features // LANES), dtype=np.uint32)
            vectors = aligned_zeros(n_labels, LANES), aligned_zeros(5, LANES)
            return kernels.DenseScratch(windows, self._chances, *vectors)
        return kernels.SparseScratch(
            draws=np.zeros(self._n_features + 1, dtype=np.uint32),
            spans=np.zeros((self._n_features, 3), dtype=np.int64),
            rows=np.empty(len(self._ranks.rows.values), dtype=np.uint32),
            values=np.empty_like(self._ranks.rows.values),
            places=np.zeros(self._n_rows, dtype=np.uint32),
            sums=np.zeros(n_labels),
            touched=np.zeros(n_labels + 1, dtype=np.uint32),
        )
