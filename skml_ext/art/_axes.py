"""The space that boxes live in: from the user's features to scaled, weighted axes, and back."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skml_ext._compute.bounds import StreamBounds, robust_columns
from skml_ext._compute.rows import Rows, SparseRows, with_padding
from skml_ext._compute.scaling import ColumnSummary, Scaler, range_scaler, summarise_columns
from skml_ext._core.state import require_state, stored
from skml_ext._core.types import Array, Matrix
from skml_ext.preprocessing._ranks import RankScaler
from skml_ext.preprocessing._scalings import is_mostly_zero, scalings_worth_trying
from skml_ext.preprocessing._tfidf import Tfidf, row_lengths

SCALINGS = ("range", "robust", "ranks", "tfidf", "shares")

# No feature is lost altogether: a rule must be able to say what a box holds.
_LEAST_WEIGHT = 1e-3
# Ranks go on in a straight line this many ranges beyond the training rows, for streams that drift.
_RANKS_REACH = 1e6
_FEW_ROWS = 64


def scalings_for(X: Matrix, columns: ColumnSummary) -> list[str]:
    """Those worth a trial, given X's `robust_columns`."""
    names = scalings_worth_trying(X, columns)
    # City-block distance favours short texts, however they were scaled before.
    if is_mostly_zero(columns) and "tfidf" not in names and columns.nonzeros.any():
        names.append("shares")
    return [*names, "robust"]


@stored("art_axes")
@dataclass(frozen=True)
class Axes:
    """X goes through `ranks` or `tfidf` if there is one, then `scaler`, and is times `weights`.

    Under "tfidf" and "shares" each row is then made to sum to 1. One more axis takes all of an
    empty row, which would otherwise be the nearest neighbour of every other.
    """

    scaling: str
    scaler: Scaler
    like_words: bool
    ranks: RankScaler | None = None
    tfidf: Tfidf | None = None
    weights: Array | None = None
    stream: StreamBounds | None = None

    @classmethod
    def learn(cls, X: Matrix, scaling: str, columns: ColumnSummary | None = None) -> Self:
        if columns is None:
            columns = summarise_columns(X) if scaling == "range" else robust_columns(X)
        like_words = is_mostly_zero(columns)
        if scaling == "ranks":
            ranks = _ranks_that_go_on(X, columns)
            low, high = ranks.ranks_[:, [1, -2]].T.copy()
            # A feature with many ties spans fewer ranks, and is not stretched for it.
            scaler = Scaler(low, high, low, np.ones(len(low)), sparse=False)
            return cls(scaling, scaler, like_words, ranks)
        if scaling == "tfidf":
            # A word that is new may yet be learned from a later chunk.
            tfidf = Tfidf.learn(columns._replace(high=np.maximum(columns.high, 1)), norm=1)
            return cls(scaling, _one_unit(X.shape[1], 1.0), True, tfidf=tfidf)
        if scaling == "shares":
            largest = float(np.maximum(columns.high, -columns.low).max())
            return cls(scaling, _one_unit(X.shape[1], max(largest, 1e-300)), like_words)
        scaler = range_scaler(columns.low, columns.high, sparse=columns.suits_sparse_rows)
        few = scaling == "robust" and X.shape[0] < _FEW_ROWS
        return cls(scaling, scaler, like_words, stream=StreamBounds.of(X) if few else None)

    @classmethod
    def within(cls, X: Matrix, low: Array, high: Array) -> Self:
        return cls.learn(X, "range", summarise_columns(X)._replace(low=low, high=high))

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        axes = cls(**state)
        require_state(axes.scaler.sparse or not axes.in_shares, "scaling")
        require_state(axes.weights is None or axes.weights.shape == (axes.n_axes,), "weighting")
        return axes

    @property
    def in_shares(self) -> bool:
        return self.scaling in ("tfidf", "shares")

    @property
    def n_axes(self) -> int:
        return len(self.scaler.low) + self.in_shares

    def rows(self, X: Matrix) -> Rows:
        return self.weighted(self.unweighted(X))

    def unweighted(self, X: Matrix) -> Rows:
        rows: Any = self.scaler.transform(self._prepared(X))
        return _as_shares(rows, self.n_axes - 1) if self.in_shares else rows

    def weighted(self, rows: Rows) -> Rows:
        if self.weights is None:
            return rows
        if not isinstance(rows, SparseRows):
            return rows * self._padded_weights
        rows = rows._replace(values=rows.values * self._padded_weights[rows.columns])
        return _as_shares(rows, self.n_axes - 1) if self.in_shares else rows

    def _prepared(self, X: Matrix) -> Matrix:
        first = self.ranks or self.tfidf
        return X if first is None else first.apply(X)

    @cached_property
    def _padded_weights(self) -> Array:
        return with_padding(self.lengths if self.weights is None else self.weights)

    @cached_property
    def lengths(self) -> Array:
        """How long each axis is, from one end of the feature's range to the other."""
        return np.ones(self.n_axes) if self.weights is None or self.in_shares else self.weights

    @cached_property
    def ends(self) -> Array:
        """Where each axis starts and ends."""
        if self.in_shares:
            return np.array([0 * self.lengths, self.lengths])
        scaler = self.scaler
        return (np.array([scaler.low, scaler.high]) - scaler.origin) * scaler.factor * self.lengths

    def in_user_units(self, axes: Array, scaled: Array) -> Array:
        """Undo the scaling, and round off what float32 added. Shares stay shares."""
        errors = 1 + 2.0**-22 * np.array([[0], [-1], [1]])
        values, below, above = self._unscaled(axes, scaled * errors)
        with np.errstate(all="ignore"):
            noise = np.maximum(abs(above - values), abs(below - values))
            shift = 10.0 ** -np.ceil(np.log10(2 * noise))
            rounded = np.round(values * shift) / shift
            return np.where(abs(rounded - values) <= noise, rounded, values)

    def _unscaled(self, axes: Array, scaled: Array) -> Array:
        if self.in_shares:
            return scaled
        values = self.scaler.origin[axes] + scaled / self.lengths[axes] * self._units[axes]
        return values if self.ranks is None else _values_at(self.ranks, axes, values)

    @cached_property
    def _units(self) -> Array:
        return self.scaler.unit_lengths

    @cached_property
    def bounds(self) -> Array:
        """The ends of the axes in the user's units."""
        if self.in_shares:
            return self.ends
        bounds = np.array([self.scaler.low, self.scaler.high])
        every = np.arange(self.n_axes)
        return bounds if self.ranks is None else _values_at(self.ranks, every, bounds)

    def following(self, X: Matrix, *, keep_units: bool) -> Self:
        """The axes that take in one more chunk. Their scaler is the same object if it will do.

        A tuned vigilance is a distance, and needs them to `keep_units` until a range has doubled.
        """
        old, stream = self.scaler, None
        if self.in_shares:
            return self
        if self.scaling == "range":
            columns = summarise_columns(X)
            low, high = np.minimum(old.low, columns.low), np.maximum(old.high, columns.high)
        else:
            stream = self.stream or StreamBounds.after_fit(old.low, old.high, _FEW_ROWS)
            stream = stream.extended(self._prepared(X))
            low, high = stream.low, stream.high
        if (low == old.low).all() and (high == old.high).all():
            return self if stream is None else replace(self, stream=stream)
        scaler = range_scaler(low, high, sparse=old.sparse)
        if keep_units or self.ranks is not None:
            kept = np.where(
                old.factor > 0, np.minimum(old.factor, 2 * scaler.factor), scaler.factor
            )
            scaler = replace(scaler, factor=np.where(scaler.factor > 0, kept, old.factor))
        return replace(self, scaler=scaler, stream=stream)

    def conversion_to(self, other: "Axes") -> tuple[Array, Array, Array]:
        """The factor, shift and limits that put a box on the other's axes, unmoved for the user."""
        old, new = self.scaler, other.scaler
        factor, shift = old.conversion_to(new)
        # A range shrinks when one of the very first rows turns out to be an outlier.
        shrunk = (new.low > old.low) | (new.high < old.high)
        return factor, shift * self.lengths, np.where(shrunk, other.ends, [[-np.inf], [np.inf]])


def _ranks_that_go_on(X: Matrix, columns: ColumnSummary) -> RankScaler:
    ranks, largest = RankScaler().fit(X), np.finfo(float).max
    with np.errstate(over="ignore"):
        widths = columns.high - columns.low
        reach = _RANKS_REACH * np.where(widths > 0, widths, np.maximum(abs(columns.high), 1))
        far = np.clip([ranks.knots_[:, 0] - reach, ranks.knots_[:, -1] + reach], -largest, largest)
    ranks.knots_ = np.column_stack([far[0], ranks.knots_, far[1]])
    first, last = ranks.ranks_[:, 0] - _RANKS_REACH, ranks.ranks_[:, -1] + _RANKS_REACH
    ranks.ranks_ = np.column_stack([first, ranks.ranks_, last])
    return ranks


def _values_at(ranks: RankScaler, columns: Array, levels: Array) -> Array:
    """`RankScaler.values_at`, for a level in each of many columns."""
    known = ranks.ranks_[columns]
    below = (known <= levels[..., None]).sum(axis=-1).clip(1, known.shape[1] - 1) - 1
    (low, high), (start, end) = (
        (table[columns, below], table[columns, below + 1]) for table in (ranks.ranks_, ranks.knots_)
    )
    share = (levels - low) / (high - low)
    # From the nearer knot, since the other may be very far off.
    half = end / 2 - start / 2
    return np.where(share < 0.5, start + 2 * share * half, end - 2 * (1 - share) * half)


def _one_unit(width: int, largest: float) -> Scaler:
    high = np.full(width, largest)
    return Scaler(-high, high, np.zeros(width), 1 / high, sparse=True)


def _as_shares(rows: SparseRows, empty_axis: int) -> SparseRows:
    starts, columns, values = rows
    sums = row_lengths(values.astype(np.float64), starts, norm=1)
    values = (values / np.repeat(np.where(sums > 0, sums, 1), np.diff(starts))).astype(np.float32)
    if len(places := starts[:-1][sums == 0]) == 0:
        return SparseRows(starts, columns, values)
    starts = starts + np.append(0, np.cumsum(sums == 0))
    return SparseRows(starts, np.insert(columns, places, empty_axis), np.insert(values, places, 1))


def feature_weights(relevances: Array, power: float) -> Array | None:
    if power == 0 or relevances.max() < 1e-12:
        return None
    weights = np.maximum((relevances / relevances.max()) ** power, _LEAST_WEIGHT)
    # In float32 they hardly depend on how BLAS rounded the sums.
    return weights.astype(np.float32).astype(np.float64)
