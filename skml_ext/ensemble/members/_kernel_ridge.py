"""The vote's member for smooth functions of many features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.products import as_panels, multiply, multiply_sparse
from skml_ext._compute.rows import SparseRows, frozen_rows
from skml_ext._compute.simd import LANES, padded
from skml_ext._core.holdout import HeldOut, gather, row_keys
from skml_ext._core.memory import require_memory
from skml_ext._core.params import number, one_of
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import require_state, stored, with_attributes
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.base import MultiLabelClassifier
from skml_ext.ensemble.members._cholesky import Cholesky
from skml_ext.ensemble.members._relevance import explained_variance
from skml_ext.linear._feature_map import SCALINGS, FeatureMap, Survey, as_matrix
from skml_ext.linear._linear_br import split_sizes
from skml_ext.preprocessing._tfidf import row_lengths

# A column this full is multiplied sooner with its zeros than without.
_DENSE_FROM = 0.12
# Added to squared distances, so that rounding near 0 cannot make the matrix indefinite.
_BLUR = 1e-3
_LEAST_RIDGE = 0.02
# Outputs below 0 or above 1 still rank, so they are bent into that range over this width.
_BEND = 0.02


@stored("centres")
@dataclass(frozen=True)
class Centres:
    """Training rows, and the kernel exp(−distance) from any row to each of them.

    Rows are first multiplied by `factors`, and then brought to `length` unless that is 0.
    """

    rows: Any
    factors: Array
    length: float

    def __call__(self, rows: Any, stop: int) -> Array:
        """For `rows` that are weighted already, and the first `stop` centres."""
        common, panels, rare, columns, norms = self._layout
        which = np.arange(rows.shape[0])
        products = multiply(rows[:, common].toarray(), which, panels[: padded(stop) // LANES])
        exponents = products[:, :stop] * np.float32(-2)
        if len(columns.values):
            products = np.zeros((len(which), len(norms)), dtype=np.float32)
            multiply_sparse(_as_rows(rows[:, rare]), columns, products)
            exponents -= 2 * products[:, :stop]
        exponents += norms[:stop]
        exponents += _squared_lengths(rows)[:, None]
        # Beyond 30, products with the kernel would turn subnormal and slow.
        np.sqrt(np.clip(exponents + np.float32(_BLUR), _BLUR, 30**2, out=exponents), out=exponents)
        return np.exp(np.negative(exponents, out=exponents), out=exponents)

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array, SparseRows, Array]:
        counts = np.bincount(self.rows.indices, minlength=self.rows.shape[1])
        is_common = counts >= _DENSE_FROM * self.rows.shape[0]
        common, rare = np.flatnonzero(is_common), np.flatnonzero(~is_common)
        panels, columns = as_panels(self.rows[:, common].toarray().T), self.rows[:, rare].tocsc()
        return common, panels, rare, _as_rows(columns), _squared_lengths(self.rows)


def _as_rows(matrix: Any) -> SparseRows:
    starts, columns = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
    return frozen_rows(SparseRows(starts, columns, matrix.data))


def _squared_lengths(rows: Any) -> Array:
    return (row_lengths(rows.data.astype(np.float64), rows.indptr) ** 2).astype(np.float32)


def _weighted(rows: Any, factors: Array, length: float) -> Any:
    values = rows.data * factors[rows.indices]
    if length:
        lengths = np.maximum(row_lengths(values, rows.indptr), 1e-30)
        values *= np.repeat(length / lengths, np.diff(rows.indptr))
    return sp.csr_matrix((values.astype(np.float32), rows.indices, rows.indptr), rows.shape)


@stored("KernelRidge")
class KernelRidge(MultiLabelClassifier):
    """Ridge regression of all labels at once, under the kernel exp(−distance).

    Its cost grows with the cube of the distinct rows, and hardly with the labels. The kernel's
    sharp peak and long tail suit most data at one width, so nothing is searched.

    Parameters
    ----------
    scaling : {"standard", "ranks", "tfidf", "none"}, default="standard"
        As in `LinearBR`.
    sharpness : float, default=2.0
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
        "scaling": one_of(*SCALINGS),
        "sharpness": number(0.01, 10),
        "ridge": number(_LEAST_RIDGE),
        "focus": number(0, 2),
    }
    _capabilities = Capabilities(unknown_labels=True, sample_weight=True, thread_safe=True)

    def __init__(
        self,
        scaling: str = "standard",
        *,
        sharpness: float = 2.0,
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
        self.feature_map_, scaled = FeatureMap.learn(self.scaling, Survey(X), targets.weights)
        rows, keys, outputs = as_matrix(scaled, X.shape[1]), row_keys(X), []
        everyone = np.arange(len(targets))
        for fit, held in splits or [(everyone, everyone[:0])]:
            # With the other rows last, one factor serves for the split and for all the rows.
            others = np.setdiff1d(everyone, fit)
            groups = np.empty(len(targets), dtype=np.intp)
            groups[fit] = np.unique(keys[fit], return_inverse=True)[1]
            n_fit = groups[fit].max() + 1
            groups[others] = n_fit + np.unique(keys[others], return_inverse=True)[1]
            self.centres_ = self._centres(rows, targets, fit, groups)
            means, known, weights = _merged(targets, groups)
            factor = self._factor(weights, n_fit)
            if len(held):
                prior = targets.take(fit).frequencies
                predicted = factor.extend(_residuals(factor, means[:n_fit], known, prior))
                outputs.append(_log_odds(predicted[groups[held] - n_fit] + prior))
        self.intercept_ = targets.frequencies
        self.coef_ = factor.solve(_residuals(factor, means, known, self.intercept_))
        return gather(outputs, targets, splits)

    def _centres(self, rows: Any, targets: Targets, fit: Array, groups: Array) -> Centres:
        relevance = explained_variance(rows, targets, fit, 1)
        factors = (relevance / (relevance.max() or 1) + 1e-6) ** self.focus
        distinct, length = rows[np.unique(groups, return_index=True)[1]], self.scaling == "tfidf"
        weighted = _weighted(distinct, factors, length)
        shares = np.full(weighted.shape[0], 1 / weighted.shape[0])
        variance = shares @ _squared_lengths(weighted) - np.square(shares @ weighted).sum()
        scale = self.sharpness / np.sqrt(2 * max(variance, 1e-9))
        if length:
            # Rounding is relative to the rows' length, which is not their spread.
            scale = min(scale, 2 * self.sharpness)
        return Centres(weighted * np.float32(scale), factors * scale, length * scale)

    def _factor(self, weights: Array, n_fit: int) -> Cholesky:
        count = len(weights)
        require_memory(2 * count**2, f"A kernel matrix of {count:,} rows", "Use fewer rows.")
        ridges = np.clip(self.ridge / weights, _LEAST_RIDGE, 1e9)

        def lower_rows(start: int, stop: int) -> Array:
            values = self.centres_(self.centres_.rows[start:stop], stop)
            values[np.arange(stop - start), np.arange(start, stop)] += ridges[start:stop]
            return values

        return Cholesky(lower_rows, [n_fit, count])

    @cached_property
    def _panels_(self) -> Array:
        return as_panels(self.coef_)

    def _margins(self, X: Matrix) -> Array:
        rows, centres = as_matrix(self.feature_map_(X), X.shape[1]), self.centres_
        values = centres(_weighted(rows, centres.factors, centres.length), len(self.coef_))
        sums = multiply(values, np.arange(len(values)), self._panels_)
        return _log_odds(sums[:, : self.n_labels_] + self.intercept_)

    def _row_cost(self) -> RowCost:
        return RowCost(len(self.coef_) * (self.n_labels_ + 256), len(self.coef_) + self.n_labels_)

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_panels_"}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        if "centres_" in state:
            rows, width = state["centres_"].rows, state["n_features_in_"]
            state["feature_map_"].check(width)
            require_state(rows.shape == (len(state["coef_"]), width), "set of centres")
            rows.check_format()
        return with_attributes(cls, state)


def _merged(targets: Targets, groups: Array) -> tuple[Array, Array | None, Array]:
    """For each group of equal rows: its labels' means, which are known, and its weight."""
    weights = targets.row_weights
    adding = sp.csr_matrix((weights, (groups, np.arange(len(groups)))))
    totals, sums = np.bincount(groups, weights), adding @ targets.dense
    if targets.known is None:
        return sums / totals[:, None], None, totals
    counts = adding @ targets.known
    return sums / np.where(counts > 0, counts, 1), counts > 0, totals


def _residuals(factor: Cholesky, means: Array, known: Array | None, prior: Array) -> Array:
    residuals = (means - prior).astype(np.float32)
    return residuals if known is None else factor.filled(residuals, ~known[: len(means)])


def _log_odds(outputs: Array) -> Array:
    return np.arcsinh(outputs / (2 * _BEND)) - np.arcsinh((1 - outputs) / (2 * _BEND))
