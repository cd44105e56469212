"""What ML-kNN and DML-kNN share: counting labels among neighbours, and Bayes' rule."""

from typing import Any, Self

import numpy as np

from skml_ext._compute.jit import frozen
from skml_ext._compute.rows import Rows, SparseRows, count_rows, frozen_rows, take_rows
from skml_ext._compute.simd import padded
from skml_ext._compute.space import SCALE_RULE, Space
from skml_ext._core.memory import require_memory
from skml_ext._core.params import integer, number
from skml_ext._core.progress import Progress
from skml_ext._core.state import require_state, with_attributes
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost, jobs_for, map_in_threads
from skml_ext._core.types import Array, Matrix
from skml_ext.base import MultiLabelClassifier
from skml_ext.neighbors import _kernels

# With unknown labels, the search for k rows that know one goes at most this many times as far.
_MOST_REACH = 20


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

    k: int
    s: float
    scale: bool | str
    n_jobs: int | None

    # How many neighbours are looked at, if some do not know a label.
    reach_: int | None = None

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = with_attributes(cls, state)
        if "labels_" in state:
            require_state(model._is_consistent(), cls.__name__)
        return model

    def _is_consistent(self) -> bool:
        """Whether the kernels would stay within their arrays."""
        n_rows, reach, labels = len(self.space_.norms), self.reach_, self.labels_
        return bool(
            labels.shape == (n_rows, self.n_labels_)
            and labels.dtype == np.uint8
            and labels.max() <= (1 if reach is None else _kernels.UNKNOWN)
            and 0 <= self.k_ <= (self.k_ if reach is None else reach) < n_rows
            and self.class_counts_.shape == (self.n_labels_, 2)
            and (self.class_counts_ >= 0).all()
        )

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
        if targets.known is not None:
            self.labels_[~targets.known] = _kernels.UNKNOWN
            rarest = max(targets.known.mean(axis=0).min(), 2 / _MOST_REACH)
            self.reach_ = min(int(2 * self.k_ / rarest), n_rows - 1)
        # Weights average 1, so that their scale does not change what the smoothing does.
        unit = targets.row_weights.mean()
        relevant, known = targets.positive_counts / unit, targets.known_counts / unit
        self.class_counts_ = np.column_stack([(known - relevant).clip(0), relevant])
        self._learn(self._training_counts(), frozen(self.labels_), targets.row_weights / unit)

    def _table_bytes(self, n_rows: int, n_labels: int) -> int:
        raise NotImplementedError

    def _learn(self, counts: Array, Y: Array, weights: Array) -> None:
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
        neighbors = nearest(self.space_, rows, self.reach_ or self.k_, own)
        counts = np.zeros((len(neighbors), self.n_labels_), dtype=np.int32)
        if self.reach_ is None:
            _kernels.count_labels(neighbors, frozen(self.labels_), counts)
        else:
            shares = self.class_counts_[:, 1] / self.class_counts_.sum(axis=1).clip(1e-300)
            _kernels.count_known_labels(neighbors, frozen(self.labels_), self.k_, shares, counts)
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
        # A label that no row knows gives no reason to predict it.
        return joint[..., 1] / (joint[..., 0] + joint[..., 1]) * totals.any(axis=1)
