"""BoosTexter."""

from skml_ext._core.state import stored
from skml_ext.boosting._base import RuleBooster


@stored("BoosTexter")
class BoosTexter(RuleBooster):
    """BoosTexter (Schapire and Singer, 2000): real AdaBoost.MH over stumps shared by all labels.

    Each round tries every threshold of every feature, and takes the one with the least
    Z = 2 Σ_sides Σ_labels √(W⁺ W⁻). A side adds ½ ln((W⁺ + ε) / (W⁻ + ε)) to a label's margin,
    with ε = 1 / (known cells). Unknown cells weigh nothing, and others start at their row's weight.

    Parameters
    ----------
    n_rounds : int, default=500
        The number of stumps.
    threshold : str or float, default="method"
        How scores become labels: "method" takes margins above 0, "auto" aims at micro F1, and a
        metric's name at that metric.
    n_jobs : int, optional
        Threads for the search and for prediction, on large data.
    verbose : int, default=0
        Print progress.

    Attributes
    ----------
    features_, thresholds_ : ndarray of shape (n_rounds,)
        Each round's test. The threshold is infinite if no feature varies.
    outputs_ : ndarray of shape (2 * n_rounds + 1, n_labels)
        Round r adds row 2r + 1 up to its threshold and row 2r + 2 above it. Row 0 is zero.

    See Also
    --------
    ADTBoost : The same search, with tests under earlier tests.

    References
    ----------
    Schapire and Singer, "BoosTexter: a boosting-based system for text categorization", Machine
    Learning 39, 2000.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4]], [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> model = BoosTexter(n_rounds=1).fit(X, y)
    >>> print(model.rules_text(feature_names=["size"], label_names=["small", "big"]))
    (1) if size <= 2.5: small +0.549, big -0.549
    (1) if size > 2.5: small -0.549, big +0.549
    """

    _nests = False

    def __init__(
        self,
        n_rounds: int = 500,
        *,
        threshold: float | str = "method",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_rounds = n_rounds
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.verbose = verbose
