"""Multi-label Fuzzy ARTMAP."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.bounds import robust_columns
from skml_ext._compute.rows import Rows, take_rows
from skml_ext._core.holdout import HeldOut, Split
from skml_ext._core.params import NONE, integer, number, one_of
from skml_ext._core.state import stored
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import jobs_for
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.art import _search as search
from skml_ext.art._artmap import Artmap
from skml_ext.art._axes import SCALINGS, Axes, feature_weights, scalings_for
from skml_ext.art._base import ArtClassifier, Start
from skml_ext.art._kernels import Settings
from skml_ext.art._search import Search
from skml_ext.art._voting import GRADED_RULE, RANGE_RULE, RELATIVE_RULE, Readout
from skml_ext.base import require_fitted
from skml_ext.preprocessing._relevance import relevance
from skml_ext.thresholds import THRESHOLD_RULE

_PAPER: dict[str, Any] = {
    "scaling": "range",
    "weight_power": 0.0,
    "vigilance": 0.7,
    "choice": 1e-4,
    "activation_rule": "range",
    "activation_threshold": 0.05,
    "label_counts": "labelset",
}
_PAPER_LABEL_THRESHOLD = 0.6
_ACTIVATION_RULES = {"range": RANGE_RULE, "relative": RELATIVE_RULE, "graded": GRADED_RULE}
_MOST_HELD_OUT_VOTERS = 3
# A start of fewer rows than the first number is tuned anew as they double, up to the second. A
# start with one label set is too, up to the third.
_TINY_START, _SETTLED_START, _LONGEST_START = 100, 400, 10_000


@stored("MLFAM")
class MLFAM(ArtClassifier):
    """ML-FAM (Sapozhnikova, 2009): boxes in feature space that vote for labels.

    One pass over the rows grows boxes, each tied to one label set. A new row activates every box
    by T = |A ∧ W| / (α + |W|), and the most active boxes pool their label counts. `rules` and
    `explain` read the model, and `partial_fit` continues it.

    With `vigilance="auto"`, what is left at None is chosen on held-out training rows (of the first
    chunk, in `partial_fit`). With a number it is the paper's: `MLFAM(0.7)` is the paper's model.

    Parameters
    ----------
    vigilance : float or "auto", default="auto"
        ρ_a. A box's sides average at most 1 − `vigilance` of the axes. "auto" takes the lowest,
        and so the fewest boxes, that is as good as any within noise.
    scaling : {"range", "robust", "ranks", "tfidf", "shares"}, optional
        "range", the paper's, divides each feature by its training range, and "robust" by that
        range less outliers. "ranks" takes its rank among the training rows. "shares" makes each
        row sum to 1, and "tfidf" does so after weighing counts by tf-idf.
    weight_power : float, optional
        Each feature is weighted by this power of the labels' variance that it explains. The paper
        has 0.
    label_vigilance : float, default=1
        ρ_b. At 1 each label set has its own boxes; below 1, similar label sets share them.
    choice : float, optional
        α. The higher it is, the more a box's size counts against it. The paper has 0.0001.
    learning_rate : float, default=1
        β. The share of the way that a box grows towards a row.
    activation_threshold : float, optional
        t. Higher values let more boxes vote. The paper has 0.05.
    label_threshold : float, optional
        s, for the method's own cut: a label is predicted when its score is above this share of the
        row's highest. The paper has 0.6.
    activation_rule : {"range", "relative", "graded"}, optional
        "range" keeps boxes with (T_max − T) / T_max ≤ t (T_max − T_min), which gives the paper's
        results. "relative" is the rule as printed, (T_max − T) / T_max < t, which does not. Both
        weigh votes by T. "graded", which self-tuning uses, keeps T_max − T ≤ t (T_max − T_mean),
        weighs a vote by the square of its lead over that cut, and adds a twentieth part of label
        frequencies.
    label_counts : {"labelset", "prototype"}, optional
        Whether a box votes with all the rows of its label set, as in the paper, or only with its
        own, as in ML-ARAM and when self-tuned.
    n_voters : int, default=1
        How many networks to train, each in its own row order, and average.
    shuffle : bool, default=True
        False presents the rows as given, to the first voter.
    feature_bounds : (low, high), optional
        Fixed ranges for "range" scaling, as numbers or arrays; values beyond them are clipped. By
        default they are learned, and `partial_fit` widens them as needed.
    threshold : "auto", "method", str or float, optional
        How scores become labels: by the best cut for micro F1, the method's own, the best for a
        named metric, or at a number. By default "auto", or "method" if `vigilance` or
        `label_threshold` is a number.
    random_state : int or RandomState, optional
        Seeds the order of the rows, and which are held out.
    n_jobs : int, optional
        Threads for voters, a large search and large predictions.
    verbose : int, default=0
        Above 0, print progress.

    Attributes
    ----------
    n_prototypes_ : int
        The number of boxes, over all voters.
    choices_ : dict
        `scaling`, `weight_power`, `vigilance`, `choice`, `activation_rule`, `activation_threshold`
        and `label_counts`, as the first fit set them.
    vigilance_, activation_threshold_ : float
        The values in use.
    feature_weights_ : ndarray of shape (n_features,)
        At most 1.
    feature_bounds_ : tuple of ndarray
        The lowest and highest value of each feature, in the units of the rules.

    See Also
    --------
    FAM : One box decides alone.
    MLkNN : Counts labels among the nearest rows, and has no rules.

    References
    ----------
    Sapozhnikova (2009). ART-based neural networks for multi-label classification. Advances in
    Intelligent Data Analysis VIII.

    Examples
    --------
    >>> from skml_ext import MLFAM
    >>> model = MLFAM(0.7, shuffle=False).fit([[0], [1], [9]], [[1, 0], [1, 0], [1, 1]])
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
        "scaling": NONE | one_of(*SCALINGS),
        "weight_power": NONE | number(0),
        "choice": NONE | number(0, above=True),
        "activation_threshold": NONE | number(0),
        "label_threshold": NONE | number(0, 1),
        "activation_rule": NONE | one_of(*_ACTIVATION_RULES),
        "label_counts": NONE | one_of("labelset", "prototype"),
        "n_voters": integer(1),
        "threshold": NONE | THRESHOLD_RULE,
    }
    _capabilities = Capabilities(unknown_labels=True, sample_weight=True, thread_safe=True)
    _fixed_once_fitted = ("label_vigilance", "label_counts", "n_voters", "scaling", "weight_power")

    choices_: dict[str, Any]
    # The rows of a start too small to tune on, as (X, positives, known, weights) for each chunk.
    early_chunks_: tuple[tuple[Any, ...], ...] = ()

    def __init__(
        self,
        vigilance: float | str = "auto",
        *,
        scaling: str | None = None,
        weight_power: float | None = None,
        label_vigilance: float = 1.0,
        choice: float | None = None,
        learning_rate: float = 1.0,
        activation_threshold: float | None = None,
        label_threshold: float | None = None,
        activation_rule: str | None = None,
        label_counts: str | None = None,
        n_voters: int = 1,
        shuffle: bool = True,
        feature_bounds: Any = None,
        threshold: float | str | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.vigilance = vigilance
        self.scaling = scaling
        self.weight_power = weight_power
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

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if "scaler_" in attributes:
            attributes["choices_"] = _PAPER | {"vigilance": attributes["vigilance_"]}
        super().__setstate__({"scaling": None} | attributes)

    @property
    def activation_threshold_(self) -> float:
        """The activation threshold in use."""
        require_fitted(self)
        return self._readout().threshold

    @property
    def feature_weights_(self) -> Array:
        """The weight of each feature, at most 1."""
        require_fitted(self)
        weights = np.ones(self.n_features_in_) if self.axes_.weights is None else self.axes_.weights
        return weights[: self.n_features_in_].copy()

    def _given(self, name: str, otherwise: Any) -> Any:
        value = getattr(self, name)
        return otherwise if value is None or value == "auto" else value

    def _setting(self, name: str) -> Any:
        return self._given(name, self.choices_[name])

    def _settings(self) -> Settings:
        return self._settings_on(self.axes_, self._setting("vigilance"), self._setting("choice"))

    def _settings_on(self, axes: Axes, vigilance: float, choice: float) -> Settings:
        numbers = float(vigilance), float(self._given("choice", choice)), float(self.learning_rate)
        return Settings(axes.n_axes, *numbers, match_tracking=False)

    def _readout(self) -> Readout:
        return self._readout_at(self.choices_["choice"], self._setting("activation_threshold"))

    def _readout_at(self, choice: float, threshold: float) -> Readout:
        rule = _ACTIVATION_RULES[self._setting("activation_rule")]
        return Readout(float(self._given("choice", choice)), rule, float(threshold))

    def _new_artmap(self, axes: Axes, n_voters: int) -> Artmap:
        layout: dict[str, Any] = {"sparse": axes.scaler.sparse, "n_voters": n_voters}
        own_counts = self._setting("label_counts") == "prototype"
        return Artmap(axes.n_axes, self.n_labels_, **layout, per_prototype=own_counts)

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        held_out = super()._fit(X, targets)
        if self.vigilance == "auto" and len(targets) < _TINY_START:
            self.early_chunks_ = (_as_chunk(X, targets),)
        return held_out

    def _partial_fit(self, X: Matrix, targets: Targets, *, first: bool) -> HeldOut | None:
        tiny = first and self.vigilance == "auto" and _is_poor_start(targets, _TINY_START)
        if not (tiny or self.early_chunks_):
            return super()._partial_fit(X, targets, first=first)
        chunks = (*self.early_chunks_, _as_chunk(X, targets))
        sizes = [part[0].shape[0] for part in chunks]
        if not first and sum(sizes) >= 2 * sizes[0]:
            X, targets, first = *_joined(chunks), True
            chunks = (_as_chunk(X, targets),) if _is_poor_start(targets, _SETTLED_START) else ()
        held_out = super()._partial_fit(X, targets, first=first)
        self.early_chunks_ = chunks
        return held_out

    def _start_model(self, X: Matrix, targets: Targets, *, grows: bool) -> Start:
        if self.feature_bounds is not None and self.scaling not in (None, "range"):
            raise ValueError(f"feature_bounds needs scaling='range' or None; got {self.scaling!r}.")
        if self.vigilance != "auto":
            axes = self._plain_axes(X, self._given("scaling", "range"))
            return Start(self._adopt(_PAPER, axes, axes.unweighted(X), targets))
        if (distinct := search.distinct_rows(X, targets)) is None:
            return self._tuned_start(X, targets, self._given_splits, grows=grows)
        # Copies count as weight and nothing else, so repeating all rows changes no choice.
        first, places = distinct
        merged = replace(targets.take(first), weights=np.bincount(places, targets.row_weights))
        given = self._given_splits
        splits = given and [
            (np.unique(places[fit]), np.unique(places[held])) for fit, held in given
        ]
        rows, held_out, _ = self._tuned_start(X[first], merged, splits, grows=grows)
        if held_out is not None:
            position = np.full(len(first), -1)
            position[held_out.rows] = np.arange(len(held_out.rows))
            held = np.flatnonzero(position[places] >= 0)
            held = np.concatenate([part for _, part in given]) if given else held
            held_out = HeldOut(held_out.outputs[position[places[held]]], targets.take(held), held)
        return Start(take_rows(rows, places), held_out, places)

    def _tuned_start(
        self, X: Matrix, targets: Targets, splits: list[Split] | None, *, grows: bool
    ) -> Start:
        self.choices_ = _PAPER | {"activation_rule": "graded", "label_counts": "prototype"}
        seed, most = int(self.rng_.integers(2**31)), search.most_search_rows(X)
        to_judge, to_cut = search.rows_to_hold_out(targets)
        if splits is None:
            splits = self._splits(X, seed, n_folds=5, enough_held_out=to_cut, most_rows=most)
        given = self.activation_threshold
        trials = Search(
            X,
            targets,
            search.trimmed(splits, to_judge, most),
            self._candidate_axes(X),
            search.thresholds_for(len(targets), grows=grows) if given is None else [given],
            partial(self._trained, seed),
            self._readout_at,
            jobs_for(min(most, len(targets)) ** 2 * X.shape[1] / 8, self.n_jobs),
        )
        powers = search.WEIGHT_POWERS if self.weight_power is None else [self.weight_power]
        best, held_out = trials.best(powers, grows=grows), None
        if splits and (self._given_splits or self._threshold() != "method"):
            held_out = trials.held_out(best, splits, min(self.n_voters, _MOST_HELD_OUT_VOTERS))
        scaling, power, box_size = best.candidate
        axes = trials.axes[scaling]
        chosen = self.choices_ | {
            "scaling": scaling,
            "weight_power": power,
            "choice": search.choice_for(box_size, axes.n_axes),
            "activation_threshold": best.activation_threshold,
        }
        rows = self._adopt(chosen, axes, trials.all_rows(scaling), targets)
        self.choices_["vigilance"] = search.vigilance_for(box_size, rows, axes.n_axes)
        return Start(rows, held_out)

    def _candidate_axes(self, X: Matrix) -> dict[str, Axes]:
        if self.scaling is None and self.feature_bounds is None:
            columns = robust_columns(X)
            return {name: Axes.learn(X, name, columns) for name in scalings_for(X, columns)}
        axes = self._plain_axes(X, self._given("scaling", "range"))
        return {axes.scaling: axes}

    def _trained(
        self, seed: int, rows: Rows, targets: Targets, axes: Axes, n_voters: int, *numbers: float
    ) -> Artmap:
        artmap, settings = self._new_artmap(axes, n_voters), self._settings_on(axes, *numbers)
        orders = self._orders(np.random.default_rng(seed), len(targets), n_voters)
        artmap.learn(rows, targets, orders, settings, float(self.label_vigilance))
        return artmap

    def _adopt(self, choices: dict[str, Any], axes: Axes, rows: Rows, targets: Targets) -> Rows:
        """Start an empty model with these choices, where the user made none. Weigh the rows."""
        self.choices_ = {name: self._given(name, value) for name, value in choices.items()}
        if power := self.choices_["weight_power"]:
            weights = feature_weights(relevance(rows, axes.n_axes, targets), power)
            axes = replace(axes, weights=weights)
        self.axes_, self.artmap_ = axes, self._new_artmap(axes, self.n_voters)
        return axes.weighted(rows)

    def _with_choices_fixed(self) -> Self:
        return super()._with_choices_fixed().set_params(**self.choices_)

    def _threshold(self) -> Any:
        if self.threshold is not None:
            return self.threshold
        return "auto" if self.vigilance == "auto" and self.label_threshold is None else "method"

    def _decide(self, scores: Array) -> Array:
        share = self._given("label_threshold", _PAPER_LABEL_THRESHOLD)
        return scores > share * scores.max(axis=1, keepdims=True)


def _is_poor_start(targets: Targets, enough_rows: int) -> bool:
    """Whether the rows are too few to tune on, or as in a sorted file all have the same labels."""
    if len(targets) < enough_rows:
        return True
    return len(targets) < _LONGEST_START and bool((targets.dense == targets.dense[0]).all())


def _as_chunk(X: Matrix, targets: Targets) -> tuple[Any, ...]:
    parts = X, targets.dense, targets.known, targets.weights
    return tuple(None if part is None else part.copy() for part in parts)


def _joined(chunks: tuple[tuple[Any, ...], ...]) -> tuple[Matrix, Targets]:
    parts = [chunk[0] for chunk in chunks]
    X = (
        sp.vstack([*map(sp.csr_matrix, parts)])
        if any(map(sp.issparse, parts))
        else np.vstack(parts)
    )
    return X, Targets.stack([Targets(*chunk[1:]) for chunk in chunks])
