"""Fuzzy ARTMAP with label sets as classes."""

from typing import Any

from skml_ext._core.state import stored
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.art._artmap import Artmap
from skml_ext.art._base import ArtClassifier, Start
from skml_ext.art._kernels import Settings
from skml_ext.art._voting import WINNER_RULE, Readout


@stored("FAM")
class FAM(ArtClassifier):
    """Fuzzy ARTMAP (Carpenter et al., 1992), with each label set as a class.

    All prototypes compete for a row. A winner of the wrong class raises the vigilance above its
    own match, for that row only. The most active prototype alone predicts, so scores are 0 or 1
    unless `label_vigilance` is below 1.

    Parameters
    ----------
    vigilance : float, default=0
        ρ_a. A box's sides average at most 1 − `vigilance` of the features' ranges.
    label_vigilance : float, default=1
        ρ_b. At 1 each label set is a class; below 1, similar label sets share one.
    choice : float, default=0.0001
        α. Of two boxes that hold a row, it makes the smaller the more active.
    learning_rate : float, default=1
        β. The share of the way that a box grows towards a row.
    shuffle : bool, default=True
        False presents the rows as given.
    feature_bounds : (low, high), optional
        Fixed feature ranges, as numbers or arrays; values beyond them are clipped. By default they
        are the training ranges less any outliers, and `partial_fit` widens them as needed.
    threshold : "method", "auto", str or float, default="method"
        How scores become labels. The method's own cut is at 0.5.
    random_state : int or RandomState, optional
        Seeds the order of the rows.
    n_jobs : int, optional
        Threads for large predictions.
    verbose : int, default=0
        Above 0, print progress.

    Attributes
    ----------
    n_prototypes_ : int
        The number of boxes.
    feature_bounds_ : tuple of ndarray
        The lowest and highest value of each feature.

    See Also
    --------
    MLFAM : Several boxes vote, which ranks the labels.

    References
    ----------
    Carpenter, Grossberg, Markuzon, Reynolds and Rosen (1992). Fuzzy ARTMAP. IEEE Transactions on
    Neural Networks 3(5).

    Examples
    --------
    >>> from skml_ext import FAM
    >>> FAM(shuffle=False).fit([[0], [1], [9]], [[1, 0], [1, 0], [1, 1]]).predict([[2], [8]])
    array([[1, 0],
           [1, 1]])
    """

    _capabilities = Capabilities(thread_safe=True)
    _fixed_once_fitted = ("label_vigilance",)

    def __init__(
        self,
        vigilance: float = 0.0,
        *,
        label_vigilance: float = 1.0,
        choice: float = 1e-4,
        learning_rate: float = 1.0,
        shuffle: bool = True,
        feature_bounds: Any = None,
        threshold: float | str = "method",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.vigilance = vigilance
        self.label_vigilance = label_vigilance
        self.choice = choice
        self.learning_rate = learning_rate
        self.shuffle = shuffle
        self.feature_bounds = feature_bounds
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _start_model(self, X: Matrix, targets: Targets, *, grows: bool) -> Start:
        axes = self.axes_ = self._plain_axes(X, "robust")
        shape = axes.n_axes, self.n_labels_
        self.artmap_ = Artmap(*shape, sparse=axes.scaler.sparse, n_voters=1, per_prototype=False)
        return Start(axes.rows(X))

    def _settings(self) -> Settings:
        numbers = float(self.vigilance), float(self.choice), float(self.learning_rate)
        return Settings(self.axes_.n_axes, *numbers, match_tracking=True)

    def _readout(self) -> Readout:
        return Readout(float(self.choice), WINNER_RULE, 0.0)

    def _decide(self, scores: Array) -> Array:
        return scores >= 0.5
