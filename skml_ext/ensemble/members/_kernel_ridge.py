"""The vote's member for smooth functions of many features."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.products import as_panels, multiply
from skml_ext._core.holdout import HeldOut, Split, gather, row_keys
from skml_ext._core.memory import require_memory
from skml_ext._core.params import number, one_of
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import require_state, stored, with_attributes
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import MultiLabelClassifier
from skml_ext.ensemble.members._centres import PEAK, Centres, SplitRows, full_columns
from skml_ext.ensemble.members._cholesky import Cholesky
from skml_ext.linear._feature_map import SCALINGS, FeatureMap, Survey
from skml_ext.linear._linear_br import split_sizes
from skml_ext.metrics import pr_auc_micro

_LEAST_RIDGE = 0.02
# Outputs below 0 or above 1 still rank, so they are bent into that range over this width.
_BEND = 0.02
# Scalings are compared on this many fitted and held-out rows.
_TRIAL_ROWS, _TRIAL_HELD_OUT = 768, 300


@stored("KernelRidge")
class KernelRidge(MultiLabelClassifier):
    """Ridge regression of all labels at once, under the kernel exp(−distance).

    Its cost grows with the cube of the distinct rows, and hardly with the labels. The kernel's
    sharp peak and long tail suit most data at one width, so that is not searched.

    Parameters
    ----------
    scaling : {"auto", "standard", "ranks", "tfidf", "none"}, default="auto"
        As in `LinearBR`. "auto" tries "none" and whichever other suits X.
    sharpness : float, default=1.5
        The root mean squared distance between rows.
    ridge : float, default=0.15
        The penalty.
    focus : float, default=0.35
        Each feature is weighted by the label variance that it explains, to this power.
    threshold : "method", "auto", str or float, default="method"
        How scores become labels.
    random_state : int, RandomState or None, default=None
        Picks the held-out rows.
    """

    _rules = {
        "scaling": one_of("auto", *SCALINGS),
        "sharpness": number(0.01, 10),
        "ridge": number(_LEAST_RIDGE),
        "focus": number(0, 2),
    }
    _capabilities = Capabilities(unknown_labels=True, sample_weight=True, thread_safe=True)

    def __init__(
        self,
        scaling: str = "auto",
        *,
        sharpness: float = 1.5,
        ridge: float = 0.15,
        focus: float = 0.35,
        threshold: float | str = "method",
        random_state: Seed = None,
    ) -> None:
        self.scaling = scaling
        self.sharpness = sharpness
        self.ridge = ridge
        self.focus = focus
        self.threshold = threshold
        self.random_state = random_state

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        splits = self._splits(X, *draw_seeds(self.random_state, 1), **split_sizes(targets))
        survey, keys, everyone = Survey(X), row_keys(X), np.arange(len(targets))
        names = [self.scaling] if self.scaling != "auto" else [survey.usual_scaling, "none"]
        views = [_View(name, survey, targets, keys) for name in dict.fromkeys(names)]
        view = max(views, key=lambda v: self._quality(v, splits)) if views[1:] else views[0]
        self.scaling_, self.feature_map_, self.is_full_ = view.name, view.mapping, view.is_full
        outputs = []
        for fit, held in splits[:-1]:
            outputs.append(_FactoredFit(self, view, fit, held).predict(len(held)))
        # With the other rows last, one factor serves for the last split and for all the rows.
        fit, held = splits[-1] if splits else (everyone, everyone[:0])
        others = np.append(held, np.setdiff1d(everyone, np.append(fit, held)))
        regression = _FactoredFit(self, view, fit, others)
        outputs += [regression.predict(len(held))] if splits else []
        self.centres_, self.intercept_ = regression.centres, targets.frequencies
        self.coef_ = regression.coefficients()
        return gather(outputs, targets, splits)

    def _quality(self, view: "_View", splits: list[Split]) -> float:
        trials: list[Split] = []
        for fit, held in splits:
            if sum(len(rows) for _, rows in trials) < _TRIAL_HELD_OUT:
                trials.append((fit[:_TRIAL_ROWS], held[: 2 * _TRIAL_HELD_OUT]))
        outputs = [_FactoredFit(self, view, fit, held).predict(len(held)) for fit, held in trials]
        test = gather(outputs, view.targets, trials)
        if test is None or not test.targets.positive_counts.any():
            return 0
        return pr_auc_micro(test.targets, test.outputs)

    @cached_property
    def _panels_(self) -> Array:
        return as_panels(self.coef_)

    def _margins(self, X: Matrix) -> Array:
        rows, centres = SplitRows.of(self.feature_map_(X), self.is_full_), self.centres_
        values = centres(rows.weighted(centres.factors, centres.length), len(self.coef_))
        sums = multiply(values, np.arange(len(values)), self._panels_)
        return _log_odds(sums[:, : self.n_labels_] + self.intercept_)

    def _row_cost(self) -> RowCost:
        return RowCost(len(self.coef_) * (self.n_labels_ + 256), len(self.coef_) + self.n_labels_)

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_panels_"}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        if "centres_" in state:
            require_state(state["is_full_"].shape == (state["n_features_in_"],), "set of columns")
            state["feature_map_"].check(state["n_features_in_"])
            state["centres_"].check(len(state["coef_"]), state["is_full_"])
        return with_attributes(cls, state)


class _View:
    """The training data under one scaling. Equal rows have equal `keys`."""

    def __init__(self, name: str, survey: Survey, targets: Targets, keys: Array) -> None:
        self.name, self.targets, self.keys = name, targets, keys
        self.mapping, rows = FeatureMap.learn(name, survey, targets.weights)
        self.is_full = full_columns(rows, survey.X.shape[1])
        self.rows = SplitRows.of(rows, self.is_full)


class _FactoredFit:
    """The factored kernel matrix of the distinct rows of `fit`, and then of `others`."""

    def __init__(self, owner: KernelRidge, view: _View, fit: Array, others: Array) -> None:
        first, second = (np.unique(view.keys[r], return_inverse=True)[1] for r in (fit, others))
        self._n_fit, self._places = first.max() + 1, second
        rows, groups = np.append(fit, others), np.append(first, self._n_fit + second)
        self._fit_targets, self._targets = view.targets.take(fit), view.targets.take(rows)
        self._means, self._known, weights = _merged(self._targets, groups)
        count = len(weights)
        require_memory(2 * count**2, f"A kernel matrix of {count:,} rows", "Use fewer rows.")
        worth = view.rows.take(fit).relevance(self._fit_targets)
        factors = (worth / (worth.max() or 1) + 1e-6) ** owner.focus
        distinct = view.rows.take(rows[np.unique(groups, return_index=True)[1]])
        self.centres = _spread_out(distinct, factors, view.name == "tfidf", owner.sharpness)
        self._ridges = np.clip(owner.ridge / weights, _LEAST_RIDGE, 1e9)
        self._factor = Cholesky(self._lower_rows, [self._n_fit, count])

    def _lower_rows(self, start: int, stop: int) -> Array:
        values = self.centres(self.centres.rows.take(slice(start, stop)), stop)
        values[np.arange(stop - start), np.arange(start, stop)] = PEAK + self._ridges[start:stop]
        return values

    def predict(self, count: int) -> Array:
        """Log-odds for the first `count` of the other rows, from the rows of `fit` alone."""
        prior = self._fit_targets.frequencies
        predicted = self._factor.extend(self._residuals(self._n_fit, prior))
        return _log_odds(predicted[self._places[:count]] + prior)

    def coefficients(self) -> Array:
        """Those of all the rows."""
        return self._factor.solve(self._residuals(len(self._means), self._targets.frequencies))

    def _residuals(self, count: int, prior: Array) -> Array:
        residuals = (self._means[:count] - prior).astype(np.float32)
        if self._known is None:
            return residuals
        return self._factor.filled(residuals, ~self._known[:count])


def _spread_out(rows: SplitRows, factors: Array, same_length: bool, distance: float) -> Centres:
    """Weigh the columns, and scale the rows to a root mean squared `distance` from each other."""
    scale = distance / np.sqrt(2 * max(rows.weighted(factors, same_length).variance(), 1e-9))
    # Rounding follows the rows' length, which may be far above their spread if none is centred.
    length = min(scale, 2 * distance) if same_length else 0.0
    return Centres(rows.weighted(factors * scale, length), factors * scale, float(length))


def _merged(targets: Targets, groups: Array) -> tuple[Array, Array | None, Array]:
    """For each group of equal rows: its labels' means, which are known, and its weight."""
    weights = targets.row_weights
    adding = sp.csr_matrix((weights, (groups, np.arange(len(groups)))))
    totals, sums = np.bincount(groups, weights), (adding @ targets.sparse).toarray()
    if targets.known is None:
        return sums / totals[:, None], None, totals
    counts = adding @ targets.known
    return sums / np.where(counts > 0, counts, 1), counts > 0, totals


def _log_odds(outputs: Array) -> Array:
    return np.arcsinh(outputs / (2 * _BEND)) - np.arcsinh((1 - outputs) / (2 * _BEND))
