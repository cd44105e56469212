"""Multi-label Fuzzy ARTMAP."""

from typing import Any, Self

import numpy as np

from skml_ext._compute.rows import Rows
from skml_ext._core.params import integer, number, one_of
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.art._artmap import Artmap, Readout
from skml_ext.art._base import ArtClassifier
from skml_ext.art._kernels import RANGE_RULE, RELATIVE_RULE
from skml_ext.art._vigilance import choose_vigilance

_PAPER_VIGILANCE = 0.7
_ACTIVATION_RULES = {"range": RANGE_RULE, "relative": RELATIVE_RULE}
_MOST_SEARCH_VOTERS = 3


@stored("MLFAM")
class MLFAM(ArtClassifier):
    """ML-FAM (Sapozhnikova, 2009): boxes in feature space that vote for label sets.

    One pass over the rows grows boxes, each tied to one label set. A new row activates every box
    by T = |A ∧ W| / (α + |W|), and the most active boxes pool their label counts. The defaults are
    the paper's. `rules` and `explain` read the model, and `partial_fit` continues it.

    Parameters
    ----------
    vigilance : float or "auto", default=0.7
        ρ_a. A box's sides average at most 1 − `vigilance` of the features' ranges. "auto" chooses
        it on held-out training rows (of the first chunk, in `partial_fit`).
    label_vigilance : float, default=1
        ρ_b. At 1 each label set has its own boxes; below 1, similar label sets share them.
    choice : float, default=0.0001
        α. Of two boxes that hold a row, it makes the smaller the more active.
    learning_rate : float, default=1
        β. The share of the way that a box grows towards a row.
    activation_threshold : float, default=0.05
        t. Higher values let more boxes vote.
    label_threshold : float, default=0.6
        s. A label is predicted when its score is above this share of the row's highest.
    activation_rule : {"range", "relative"}, default="range"
        "range" keeps boxes with (T_max − T) / T_max ≤ t (T_max − T_min), which gives the paper's
        results. "relative" is the rule as printed, (T_max − T) / T_max < t, which does not.
    label_counts : {"labelset", "prototype"}, default="labelset"
        Whether a box votes with all the rows of its label set, or only with its own (ML-ARAM).
    n_voters : int, default=1
        How many networks to train, each in its own row order, and average.
    shuffle : bool, default=True
        False presents the rows as given, to the first voter.
    feature_bounds : (low, high), optional
        Fixed feature ranges, as numbers or arrays; values beyond them are clipped. By default they
        are the training ranges, which `partial_fit` widens as needed.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        Threads for voters, the vigilance search and large predictions.
    verbose : int, default=0

    Attributes
    ----------
    n_prototypes_ : int
        The number of boxes, over all voters.
    vigilance_ : float
    feature_bounds_ : tuple of ndarray

    Examples
    --------
    >>> from skml_ext import MLFAM
    >>> model = MLFAM(shuffle=False).fit([[0], [1], [9]], [[1, 0], [1, 0], [1, 1]])
    >>> model.predict([[2], [8]])
    array([[1, 0],
           [1, 1]])
    >>> print(model.rules_text(feature_names=["size"], label_names=["red", "ripe"]))
    #0: IF 0 <= size <= 1 THEN red (2 rows)
    #1: IF size = 9 THEN red, ripe (1 row)
    """

    _rules = {
        **ArtClassifier._rules,
        "vigilance": number(0, 1) | one_of("auto"),
        "activation_threshold": number(0),
        "label_threshold": number(0, 1),
        "activation_rule": one_of(*_ACTIVATION_RULES),
        "label_counts": one_of("labelset", "prototype"),
        "n_voters": integer(1),
    }
    _match_tracking = False
    _fixed_once_fitted = ("label_vigilance", "label_counts", "n_voters")

    def __init__(
        self,
        vigilance: float | str = _PAPER_VIGILANCE,
        *,
        label_vigilance: float = 1.0,
        choice: float = 1e-4,
        learning_rate: float = 1.0,
        activation_threshold: float = 0.05,
        label_threshold: float = 0.6,
        activation_rule: str = "range",
        label_counts: str = "labelset",
        n_voters: int = 1,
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
        self.activation_threshold = activation_threshold
        self.label_threshold = label_threshold
        self.activation_rule = activation_rule
        self.label_counts = label_counts
        self.n_voters = n_voters
        self.shuffle = shuffle
        self.feature_bounds = feature_bounds
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _new_artmap(self, n_voters: int | None = None) -> Artmap:
        return Artmap(
            self.n_features_in_,
            self.n_labels_,
            sparse=self.scaler_.sparse,
            n_voters=n_voters or self.n_voters,
            per_prototype=self.label_counts == "prototype",
        )

    def _readout(self) -> Readout:
        rule = _ACTIVATION_RULES[self.activation_rule]
        return Readout(float(self.choice), rule, float(self.activation_threshold))

    def _vigilance_for(self, X: Matrix, rows: Rows, Y: Array, *, first: bool) -> float:
        if self.vigilance != "auto":
            return float(self.vigilance)
        if not first:
            return self.vigilance_
        seed = int(self.rng_.integers(2**31))

        def fit_and_score(vigilance: float, fit_rows: Rows, fit_Y: Array, held: Rows) -> Array:
            artmap = self._new_artmap(min(self.n_voters, _MOST_SEARCH_VOTERS))
            rng = np.random.default_rng(seed)
            orders = [rng.permutation(len(fit_Y)) for _ in artmap.voters]
            settings = self._settings(vigilance)
            artmap.learn(fit_rows, fit_Y, orders, settings, float(self.label_vigilance))
            return artmap.scores(held, self._readout())

        chosen = choose_vigilance(fit_and_score, X, rows, Y, seed, self.n_jobs)
        return _PAPER_VIGILANCE if chosen is None else chosen

    def _with_choices_fixed(self) -> Self:
        return super()._with_choices_fixed().set_params(vigilance=self.vigilance_)

    def _decide(self, scores: Array) -> Array:
        return scores > self.label_threshold * scores.max(axis=1, keepdims=True)
