"""A fitted forest as plain arrays: its splits, and the label sets in its leaves."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._core.holdout import row_keys
from skml_ext._core.state import require_state, stored
from skml_ext._core.types import Array, Matrix
from skml_ext.trees import _forest_kernels as kernels
from skml_ext.trees._columns import for_lookup
from skml_ext.trees._planting import Grown

# The labels' frequencies get this share of a vote, so that labels with no vote do not all tie.
_PRIOR_SHARE = 0.01


@stored("forest_splits")
@dataclass(frozen=True)
class Splits:
    """The trees, numbered as one: `_forest_kernels.grow` describes the links."""

    roots: Array
    links: Array
    thresholds: Array

    @classmethod
    def join(cls, parts: list[Grown]) -> tuple[Self, Array]:
        """The splits, and the (rows, trees) leaves of the rows that they were grown on, or −1."""
        n_splits = np.concatenate([part.n_splits for part in parts])
        first_splits = (np.cumsum(n_splits) - n_splits).astype(np.int32)
        first_leaves = first_splits + np.arange(len(n_splits), dtype=np.int32)
        # A walk that ends at once still takes a step, so one spare split follows the rest.
        links = np.concatenate([*(part.links for part in parts), np.array([[-1, -1, 0]], np.int32)])
        to_splits, to_leaves = first_splits.repeat(n_splits), -first_leaves.repeat(n_splits)
        for children in links[:-1, 0], links[:-1, 1]:
            children += np.where(children < 0, to_leaves, to_splits)
        thresholds = np.concatenate([*(part.thresholds for part in parts), [0.0]])
        leaves = np.concatenate([part.leaves for part in parts]).T.copy()
        leaves += first_leaves * (leaves >= 0)
        return cls(np.where(n_splits, first_splits, -1 - first_leaves), links, thresholds), leaves

    @property
    def n_leaves(self) -> int:
        return len(self.links) - 1 + len(self.roots)

    def find_leaves(self, X: Matrix, leaves: Array | None = None) -> Array:
        """Each row's leaf in each tree. Those of `leaves` that are not negative stay."""
        if leaves is None:
            leaves = np.full((X.shape[0], len(self.roots)), -1, dtype=np.int32)
        scratch = np.zeros(X.shape[1]), np.empty((kernels.TREES_ABREAST, 2), dtype=np.int64)
        kernels.find_leaves(
            for_lookup(X), self.roots, self.links, self.thresholds, *scratch, leaves
        )
        return leaves

    def check(self, n_features: int) -> None:
        """Every walk must stay within the arrays, and end."""
        n_splits = len(self.links)
        children, tests = self.links[:, :2], self.links[:, 2]
        require_state(
            self.links.shape == (len(self.thresholds), 3)
            and all(((-self.n_leaves <= a) & (a < n_splits)).all() for a in (children, self.roots))
            and ((children < 0) | (children > np.arange(n_splits)[:, None])).all()
            and ((tests >= 0) & (tests < 2 * n_features)).all(),
            "forest",
        )


class LabelSets(NamedTuple):
    """The distinct rows of `label_cells`, and which of them each training row has."""

    cells: Any
    of_rows: Array

    @classmethod
    def find(cls, cells: Any) -> "LabelSets":
        _, firsts, numbers = np.unique(row_keys(cells), return_index=True, return_inverse=True)
        return cls(cells[firsts], numbers.astype(np.int32))


@stored("forest_leaves")
@dataclass(frozen=True)
class Leaves:
    """What the leaves hold. Each label set is stored once, however many leaves have it."""

    shares: Any  # CSR (leaves, label sets)
    cells: Any  # CSR (label sets, cells)
    frequencies: Array

    @classmethod
    def fill(
        cls, leaves: Array, n_leaves: int, sets: LabelSets, weights: Array, frequencies: Array
    ) -> Self:
        """From the training rows' (rows, trees) `leaves`, of which negative ones are skipped."""
        used = leaves >= 0
        starts = np.append(0, used.sum(axis=1).cumsum())
        entries = weights.repeat(np.diff(starts)), leaves[used], starts
        rows = sp.csc_matrix(entries, shape=(n_leaves, len(leaves))).tocsr()
        shape = n_leaves, sets.cells.shape[0]
        shares = sp.csr_matrix((rows.data, sets.of_rows[rows.indices], rows.indptr), shape=shape)
        shares.sum_duplicates()
        shares.data /= (shares @ np.ones(shape[1])).repeat(np.diff(shares.indptr))
        return cls(shares.astype(np.float32), sets.cells, frequencies)

    def scores(self, leaves: Array) -> Array:
        """Each label's share of the known cells in a row's leaves, with every leaf weighing 1."""
        votes = np.zeros((len(leaves), self.cells.shape[1]))
        contents = self.shares.indptr, self.shares.indices, self.shares.data
        kernels.add_votes(leaves, *contents, self.cells.indptr, self.cells.indices, votes)
        n_trees = np.count_nonzero(leaves >= 0, axis=1)[:, None]
        prior = _PRIOR_SHARE * np.maximum(n_trees, 1)
        scores = (votes[:, ::2] + prior * self.frequencies) / (n_trees + prior - votes[:, 1::2])
        return np.minimum(scores, 1, out=scores)

    def check(self, n_leaves: int, n_labels: int) -> None:
        for matrix in self.shares, self.cells:
            matrix.check_format()
        shapes = (n_leaves, self.cells.shape[0]), (self.shares.shape[1], 2 * n_labels), (n_labels,)
        require_state(shapes == tuple(part.shape for part in vars(self).values()), "forest")
