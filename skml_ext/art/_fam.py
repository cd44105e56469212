"""Fuzzy ARTMAP with label sets as classes."""

from typing import Any

from skml_ext._core.state import stored
from skml_ext._core.types import Array, Seed
from skml_ext.art._artmap import Artmap, Readout
from skml_ext.art._base import ArtClassifier
from skml_ext.art._kernels import WINNER_RULE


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
    label_vigilance, choice, learning_rate, shuffle, feature_bounds, random_state, n_jobs, verbose
        As in `MLFAM`.

    Attributes
    ----------
    n_prototypes_ : int
    feature_bounds_ : tuple of ndarray

    Examples
    --------
    >>> from skml_ext import FAM
    >>> FAM(shuffle=False).fit([[0], [1], [9]], [[1, 0], [1, 0], [1, 1]]).predict([[2], [8]])
    array([[1, 0],
           [1, 1]])
    """

    _match_tracking = True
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

    def _new_artmap(self) -> Artmap:
        shape = self.n_features_in_, self.n_labels_
        return Artmap(*shape, sparse=self.scaler_.sparse, n_voters=1, per_prototype=False)

    def _readout(self) -> Readout:
        return Readout(float(self.choice), WINNER_RULE, 0.0)

    def _decide(self, scores: Array) -> Array:
        return scores >= 0.5
