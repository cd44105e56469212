"""ML-kNN."""

import numpy as np

from skml_ext._core.state import stored
from skml_ext._core.tags import Capabilities
from skml_ext._core.types import Array
from skml_ext.neighbors import _kernels
from skml_ext.neighbors._base import NeighborCountClassifier


@stored("MLkNN")
class MLkNN(NeighborCountClassifier):
    """ML-kNN (Zhang and Zhou, 2007): Bayes' rule on how many neighbours have each label.

    Distances are Euclidean, and the earlier training row wins a tie. While fitting, a row is not
    its own neighbour, but its duplicates are. Each label is counted among the nearest rows that
    know it. Row weights count in the priors and likelihoods, and not in the search.

    Parameters
    ----------
    k : int, default=10
        The number of neighbours.
    s : float, default=1.0
        Laplace smoothing.
    scale : "auto" or bool, default="auto"
        Whether to divide each feature by its training range, less outliers. "auto" does so when one
        range is over 10 times another, unless the rows have length 1.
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
    posteriors_ : ndarray of shape (k_ + 1, n_labels)
        The probability of each label, by the number of neighbours that have it.

    See Also
    --------
    DMLkNN : Also heeds the counts of the other labels.

    References
    ----------
    Zhang and Zhou (2007). ML-KNN: a lazy learning approach to multi-label learning. Pattern
    Recognition 40(7).

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> y = [[1, 0], [1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    >>> MLkNN(k=2).fit(X, y).predict_proba([[0.05]])
    array([[0.8, 0.2]])
    """

    _capabilities = Capabilities(
        unknown_labels=True, sample_weight=True, probabilities=True, thread_safe=True
    )

    def __init__(
        self,
        k: int = 10,
        s: float = 1.0,
        *,
        scale: bool | str = "auto",
        threshold: float | str = "method",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.k = k
        self.s = s
        self.scale = scale
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _table_bytes(self, n_rows: int, n_labels: int) -> int:
        return 64 * n_labels * (self.k_ + 1)

    def _learn(self, counts: Array, Y: Array, weights: Array) -> None:
        tallies = np.zeros((self.n_labels_, self.k_ + 1, 3))
        _kernels.tally_counts(counts, Y, weights, tallies)
        self.posteriors_ = self._posterior(tallies[..., :2].swapaxes(0, 1), self.k_ + 1)

    def _score_counts(self, counts: Array) -> Array:
        return self.posteriors_[counts, np.arange(self.n_labels_)]
