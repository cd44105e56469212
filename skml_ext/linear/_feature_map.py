"""The ways from X to rows of length about 1, on which linear and kernel models are fitted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.bounds import robust_columns
from skml_ext._compute.rows import SparseRows, as_matrix
from skml_ext._compute.scaling import ColumnSummary, Scaler, range_scaler, summarise_columns
from skml_ext._core.memory import require_memory
from skml_ext._core.state import require_state, stored
from skml_ext._core.types import Array, Matrix
from skml_ext.preprocessing._scalings import (
    Scaling,
    has_unit_rows,
    is_mostly_zero,
    learn_scaling,
    scalings_worth_trying,
)

SCALINGS = "tfidf", "standard", "ranks", "none"
# New values may lie this many training ranges outside a column that had no outlier.
_REACH = 3
_BYTES_PER_VALUE = 48


class Survey:
    """What the choice of a map needs to know of X."""

    def __init__(self, X: Matrix) -> None:
        self.X, self.seen = X, summarise_columns(X)
        self.is_mostly_zero = is_mostly_zero(self.seen)

    @cached_property
    def columns(self) -> ColumnSummary:
        """As `seen`, but without outliers."""
        return robust_columns(self.X)

    @cached_property
    def holds_counts(self) -> bool:
        if not self.is_mostly_zero or self.columns.low.min() < 0 or not self.columns.high.any():
            return False
        values = self.X.data if sp.issparse(self.X) else self.X[self.X != 0]
        return bool(np.mean(values == np.round(values)) > 0.99)

    @cached_property
    def is_scaled_already(self) -> bool:
        """Whether mostly-zero columns are all within ±1, as indicators and tf-idf are."""
        if not self.is_mostly_zero:
            return False
        return bool(0.01 < max(-self.columns.low.min(), self.columns.high.max()) <= 1)

    @cached_property
    def usual_scaling(self) -> str:
        """The one to try besides "none", or "none" itself."""
        if self.is_scaled_already and not self.holds_counts:
            return "none"
        if "ranks" in scalings_worth_trying(self.X, self.seen):
            return "ranks"
        return "tfidf" if self.holds_counts else "standard"


@stored("feature_map")
@dataclass(frozen=True)
class FeatureMap:
    """Ranks or tf-idf, if any, and then a shift and a factor for each column."""

    first: Scaling | None
    scaler: Scaler

    @classmethod
    def learn(cls, name: str, survey: Survey, weights: Array | None) -> tuple[Self, SparseRows]:
        """One of the `SCALINGS`, and the training rows under it."""
        X, columns, seen, first = survey.X, survey.columns, survey.seen, None
        if name in ("tfidf", "ranks"):
            first = learn_scaling(name, X, columns)
            X = first.apply(X)
            columns = seen = summarise_columns(X)
        n_values = int(columns.nonzeros.sum())
        require_memory(_BYTES_PER_VALUE * n_values, "The scaled copy of X", "Use fewer rows.")
        scaler = range_scaler(columns.low, columns.high, sparse=True)
        if name == "tfidf" or (name == "none" and survey.is_scaled_already and has_unit_rows(X)):
            scaler = replace(scaler, origin=0 * scaler.origin, factor=np.ones(X.shape[1]))
        else:
            scaler = _centred(scaler, X, columns, weights, by_column=name == "standard")
        mapping = cls(first, _reaching_out(scaler, seen))
        return mapping, _sparse_rows(mapping.scaler, X)

    def __call__(self, X: Matrix) -> SparseRows:
        return _sparse_rows(self.scaler, X if self.first is None else self.first.apply(X))

    def check(self, width: int) -> None:
        parts = self.scaler.low, self.scaler.high, self.scaler.origin, self.scaler.factor
        fits = self.scaler.sparse and all(part.shape == (width,) for part in parts)
        require_state(fits, "scaling")


def _sparse_rows(scaler: Scaler, X: Matrix) -> SparseRows:
    return cast(SparseRows, scaler.transform(X))


def _centred(
    ranges: Scaler, X: Matrix, columns: ColumnSummary, weights: Array | None, *, by_column: bool
) -> Scaler:
    """Centre the columns that are mostly filled, and give rows a mean squared length of 1."""
    rows = as_matrix(_sparse_rows(ranges, X), X.shape[1])
    shares = np.ones(X.shape[0]) if weights is None else weights
    shares = shares / shares.sum()
    means, squares = shares @ rows, shares @ rows.power(2) if rows.nnz else np.zeros(X.shape[1])
    is_filled = (2 * columns.nonzeros > columns.n_rows) | (not is_mostly_zero(columns))
    centres = means * is_filled
    squares = np.maximum(squares - centres**2, 0)
    # A whole range may be too long for a float.
    halves = (ranges.high / 2 - ranges.low / 2) * (ranges.factor > 0)
    if by_column:
        # By its deviation, a rare word or category would outgrow the penalty. It keeps its range.
        bottom = (ranges.low - ranges.origin) * ranges.factor
        is_indicator = squares >= (means - bottom) * (1 - means + bottom) * (1 - 1e-4)
        factors = np.where(is_filled & ~is_indicator, np.maximum(squares, 1e-12) ** -0.5, 2)
    else:
        factors = halves / (halves.max() or 1)
    factors /= np.sqrt((factors**2 * squares).sum()) or 1
    origin = ranges.origin + 2 * centres * halves
    return replace(ranges, origin=origin, factor=ranges.factor * factors)


@np.errstate(over="ignore")
def _reaching_out(scaler: Scaler, seen: ColumnSummary) -> Scaler:
    reach = _REACH * (scaler.high - scaler.low)
    low = np.where(scaler.low <= seen.low, scaler.low - reach, scaler.low)
    return replace(
        scaler, low=low, high=np.where(scaler.high >= seen.high, scaler.high + reach, scaler.high)
    )
