"""What ML-kNN and DML-kNN share: counting labels among neighbours, and Bayes' rule."""

import numpy as np

from skml_ext._compute.jit import frozen
from skml_ext._compute.rows import Rows, SparseRows, count_rows, frozen_rows, take_rows
from skml_ext._compute.simd import padded
from skml_ext._compute.space import SCALE_RULE, Space
from skml_ext._core.memory import require_memory
from skml_ext._core.params import integer, number
from skml_ext._core.progress import Progress
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost, jobs_for, map_in_threads
from skml_ext._core.types import Array, Matrix
from skml_ext.base import MultiLabelClassifier
from skml_ext.neighbors import _kernels


def nearest(space: Space, rows: Rows, k: int, own: Array | None = None) -> Array:
    """The k training rows nearest to each row, other than its `own`. Earlier rows win ties.

    scikit-learn's search breaks ties by the container and the batch, so results would too.
    """
    found = np.empty((count_rows(rows), k), dtype=np.int64)
    if k == 0:
        return found
    own = np.full(len(found), -1) if own is None else own
    if isinstance(rows, SparseRows):
        columns = frozen_rows(space.columns)
        _kernels.nearest_sparse(frozen_rows(rows), columns, frozen(space.norms), own, found)
    else:
        norms = np.full(padded(len(space.norms)), np.inf, dtype=np.float32)
        norms[: len(space.norms)] = space.norms
        training = frozen_rows(space.rows)
        _kernels.nearest_dense(frozen(rows), training, space.products(rows), norms, own, found)
    return found


class NeighborCountClassifier(MultiLabelClassifier):
    """A subclass learns from the training rows' counts, and turns new counts into scores."""

    _rules = {"k": integer(1), "s": number(0, 1e100, above=True), "scale": SCALE_RULE}
    _capabilities = Capabilities(thread_safe=True)

    k: int
    s: float
    scale: bool | str
    n_jobs: int | None

    def _fit(self, X: Matrix, targets: Targets) -> None:
        Y = targets.dense
        n_rows, n_labels = Y.shape
        self.k_, self.s_ = min(int(self.k), n_rows - 1), float(self.s)
        require_memory(
            5 * Y.size + self._table_bytes(n_rows, n_labels),
            f"Counting {n_labels:,} labels among {self.k_:,} neighbours of {n_rows:,} rows",
            "Use a smaller k, fewer rows or fewer labels.",
        )
        self.space_ = Space.learn(X, self.scale)
        self.rescaled_ = self.space_.rescaled
        self.labels_ = Y.copy()
        n_relevant = Y.sum(axis=0, dtype=np.int64)
        self.class_counts_ = np.column_stack([n_rows - n_relevant, n_relevant])
        self._learn(self._training_counts(), frozen(self.labels_))

    def _table_bytes(self, n_rows: int, n_labels: int) -> int:
        raise NotImplementedError

    def _learn(self, counts: Array, Y: Array) -> None:
        raise NotImplementedError

    def _score_counts(self, counts: Array) -> Array:
        raise NotImplementedError

    def _training_counts(self) -> Array:
        counts = np.empty(self.labels_.shape, dtype=np.int32)
        n_rows, step = len(counts), self._row_cost().block_rows

        def fill(start: int) -> int:
            own = np.arange(start, min(start + step, n_rows))
            counts[own] = self._count(take_rows(self.space_.rows, own), own)
            return start + len(own)

        progress = Progress(self, "row", n_rows)
        n_jobs = jobs_for(n_rows * self._row_cost().work, self.n_jobs)
        for done in map_in_threads(fill, range(0, n_rows, step), n_jobs):
            progress.update(done)
        return counts

    def _count(self, rows: Rows, own: Array | None = None) -> Array:
        neighbors = nearest(self.space_, rows, self.k_, own)
        counts = np.zeros((len(neighbors), self.n_labels_), dtype=np.int32)
        _kernels.count_labels(neighbors, frozen(self.labels_), counts)
        return counts

    def _scores(self, X: Matrix) -> Array:
        return self._score_counts(self._count(self.space_.scaler.transform(X)))

    def _row_cost(self) -> RowCost:
        return self.space_.row_cost

    def _posterior(self, tallies: Array, n_outcomes: int) -> Array:
        """P(label | evidence), from how many rows without and with it showed that evidence.

        `tallies` has shape (..., labels, 2).
        """
        s, totals = self.s_, self.class_counts_
        joint = (s + tallies) * ((s + totals) / (s * n_outcomes + totals))
        return joint[..., 1] / (joint[..., 0] + joint[..., 1])
