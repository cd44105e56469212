"""DML-kNN."""

from typing import Any

import numpy as np

from skml_ext._compute.jit import frozen
from skml_ext._core.params import integer
from skml_ext._core.state import stored
from skml_ext._core.tags import Capabilities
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
    s : float, default=1.0
        Laplace smoothing.
    scale : "auto" or bool, default="auto"
        As in `MLkNN`.
    threshold : "method", "auto", str or float, default="method"
        How scores become labels. The method's own cut is at 0.5.
    n_jobs : int, optional
        Threads for the neighbour search.
    verbose : int, default=0
        Above 0, print progress.

    Attributes
    ----------
    k_ : int
        `k`, or the number of training rows less one if that is smaller.
    rescaled_ : bool
        Whether the features were divided by their ranges.

    See Also
    --------
    MLkNN : Judges each label by its own count alone.

    References
    ----------
    Younes, Abdallah and Denœux (2008). Multi-label classification algorithm derived from k-nearest
    neighbor rule with label dependencies. European Signal Processing Conference.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> y = [[1, 0], [1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    >>> DMLkNN(k=2, delta=1).fit(X, y).predict([[0.05], [0.9]])
    array([[1, 0],
           [0, 1]])
    """

    _rules = {**NeighborCountClassifier._rules, "delta": integer(0)}
    _capabilities = Capabilities(unknown_labels=True, probabilities=True, thread_safe=True)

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

    def _learn(self, counts: Array, Y: Array, weights: Array) -> None:
        n_words = -(-len(Y) // 64)
        self.delta_ = min(int(self.delta), self.k_)
        self.rows_below_ = np.zeros((self.n_labels_, self.k_ + 2, n_words), dtype=np.int64)
        self.rows_relevant_ = np.zeros((self.n_labels_, n_words), dtype=np.int64)
        unknown = np.zeros_like(self.rows_relevant_)
        _kernels.index_counts(counts, Y, self.rows_below_, self.rows_relevant_, unknown)
        self.rows_unknown_ = unknown

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(attributes)
        if "rows_relevant_" in attributes and "rows_unknown_" not in attributes:
            self.rows_unknown_ = np.zeros_like(self.rows_relevant_)

    def _is_consistent(self) -> bool:
        shape = self.n_labels_, -(-len(self.labels_) // 64)
        return (
            super()._is_consistent()
            and self.rows_relevant_.shape == self.rows_unknown_.shape == shape
            and self.rows_below_.shape == (shape[0], self.k_ + 2, shape[1])
            and self.delta_ >= 0
        )

    def _score_counts(self, counts: Array) -> Array:
        tallies = np.empty((*counts.shape, 2), dtype=np.int64)
        bit_sets = frozen(self.rows_below_), frozen(self.rows_relevant_), frozen(self.rows_unknown_)
        _kernels.tally_similar(counts, *bit_sets, self.delta_, tallies)
        return self._posterior(tallies, self.n_labels_)
