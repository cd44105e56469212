"""DML-kNN."""

import numpy as np

from skml_ext._compute.jit import frozen
from skml_ext._core.params import integer
from skml_ext._core.state import stored
from skml_ext._core.types import Array
from skml_ext.neighbors import _kernels
from skml_ext.neighbors._base import NeighborCountClassifier


@stored("DMLkNN")
class DMLkNN(NeighborCountClassifier):
    """DML-kNN (Younes, Abdallah and Denœux, 2008): ML-kNN that heeds the other labels' counts.

    A training row is evidence for a label only if as many of its neighbours have that label as
    the new row's do, and its count for every other label is within `delta` of the new row's.

    Parameters
    ----------
    k : int, default=10
        The number of neighbours.
    delta : int, default=6
        How far the other labels' counts may differ. From `k` on, they are ignored.
    s, scale, n_jobs, verbose
        As in `MLkNN`.

    Attributes
    ----------
    k_, rescaled_
        As in `MLkNN`.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> y = [[1, 0], [1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    >>> DMLkNN(k=2, delta=1).fit(X, y).predict([[0.05], [0.9]])
    array([[1, 0],
           [0, 1]])
    """

    _rules = {**NeighborCountClassifier._rules, "delta": integer(0)}

    def __init__(
        self,
        k: int = 10,
        delta: int = 6,
        *,
        s: float = 1.0,
        scale: bool | str = "auto",
        threshold: float | str = "method",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.k = k
        self.delta = delta
        self.s = s
        self.scale = scale
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _table_bytes(self, n_rows: int, n_labels: int) -> int:
        return n_labels * (self.k_ + 3) * (n_rows // 8 + 8)

    def _learn(self, counts: Array, Y: Array) -> None:
        n_words = -(-len(Y) // 64)
        self.delta_ = min(int(self.delta), self.k_)
        self.rows_below_ = np.zeros((self.n_labels_, self.k_ + 2, n_words), dtype=np.int64)
        self.rows_relevant_ = np.zeros((self.n_labels_, n_words), dtype=np.int64)
        _kernels.index_counts(counts, Y, self.rows_below_, self.rows_relevant_)

    def _score_counts(self, counts: Array) -> Array:
        tallies = np.empty((*counts.shape, 2), dtype=np.int64)
        bit_sets = frozen(self.rows_below_), frozen(self.rows_relevant_)
        _kernels.tally_similar(counts, *bit_sets, self.delta_, tallies)
        return self._posterior(tallies, self.n_labels_)
