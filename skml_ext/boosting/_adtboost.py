"""ADTBoost.MH."""

from skml_ext._core.state import stored
from skml_ext.boosting._base import RuleBooster


@stored("ADTBoost")
class ADTBoost(RuleBooster):
    """ADTBoost.MH (De Comité, Gilleron and Tommasi, 2003): an alternating decision tree.

    It is `BoosTexter` with preconditions. A round may put its test under the root or under either
    outcome of any earlier test, and Z counts the weight of the rows that do not get there.

    Parameters
    ----------
    n_rounds : int, default=50
        The number of tests.
    threshold, n_jobs, verbose : optional
        As in `BoosTexter`.

    Attributes
    ----------
    features_, thresholds_, outputs_
        As in `BoosTexter`, but row 0 of `outputs_` is the root's output.
    parents_ : ndarray of shape (n_rounds,)
        Each test's precondition, as a row of `outputs_`.

    See Also
    --------
    BoosTexter : Stumps with no preconditions.

    References
    ----------
    De Comité, Gilleron and Tommasi, "Learning multi-label alternating decision trees from texts and
    data", Machine Learning and Data Mining in Pattern Recognition, 2003.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> exactly_one = [[0], [1], [1], [0]]
    >>> ADTBoost(n_rounds=3).fit(X, exactly_one).predict(X).ravel()
    array([0, 1, 1, 0])
    """

    _nests = True

    def __init__(
        self,
        n_rounds: int = 50,
        *,
        threshold: float | str = "method",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_rounds = n_rounds
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.verbose = verbose
