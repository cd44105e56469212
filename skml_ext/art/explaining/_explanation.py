"""Why an ART model gave some rows their scores."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._compute.rows import Rows, SparseRows, count_rows
from skml_ext._core.memory import require_memory
from skml_ext._core.text import printable
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import dense
from skml_ext.art._counts import known_share
from skml_ext.art._network import Box
from skml_ext.art._voting import Readout, least_kept, vote_weight
from skml_ext.art.explaining._rules import RuleBook, distance_outside, labels_text, sides_at

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PRINTED_ROWS, _PRINTED_PROTOTYPES, _PRINTED_FEATURES = 5, 5, 3
_REMEDY = "Explain fewer rows at a time."


class _Comparison(NamedTuple):
    """A row against a box, on the features where either is not zero; all scaled."""

    features: Array
    values: Array
    ends: Array


class Explanation:
    """The prototypes behind each row's scores. Rows are numbered by their position in X.

    It is a snapshot: later training does not change it. `print` gives a summary.

    Attributes
    ----------
    scores, predictions : DataFrame
        What `predict_proba` and `predict` return, with a column per label.
    prototypes : DataFrame
        The prototypes that fired, indexed by (row, prototype) with the heaviest first: `voter`,
        `activation` (T; 1 for FAM's winner), `weight` (its part of the vote), `support`, `labels`.
    shares : DataFrame
        Each one's share of each label's score, on the same index. A row's shares add up to its
        `scores`. Under the graded rule, each includes its part of the label frequencies.
    shared : DataFrame
        The features that a row and one of those boxes both have, such as words, strongest first:
        `row`, `prototype`, `feature`, `value`, `low`, `high` and `overlap`.
    outside : DataFrame
        The features that put a row outside those boxes, farthest first: `row`, `prototype`,
        `feature`, `value`, `low`, `high` and `distance`. The distance is as the model sees it:
        scaled, clipped and weighted. On text, the row's own words come first.
    """

    def __init__(
        self, book: RuleBook, X: Matrix, readout: Readout, predictions: Array, scores: Array
    ) -> None:
        self._book, self._X = book, X.copy()
        self._rows = book.axes.rows(X)
        index = pd.RangeIndex(len(scores), name="row")
        self.scores = pd.DataFrame(scores, index, book.label_names)
        self.predictions = pd.DataFrame(predictions.astype(int), index, book.label_names)

        rows, numbers, activations, votes = _fired(book, self._rows, readout)
        distinct, which = np.unique(numbers, return_inverse=True)
        self._fired = {number: book.prototype(number) for number in distinct.tolist()}
        voter, support, labels, counts, *_ = zip(*self._fired.values(), strict=True)

        n_voters, table = len(book.artmap.voters), book.artmap.label_counts(0)[0]
        positive, n_rows, known = table.split(np.array(counts))
        positive = positive + readout.prior_rows * n_rows * table.frequencies
        known = known + readout.prior_rows * n_rows
        ballot = rows * n_voters + np.take(voter, which)
        tally = sp.csr_matrix((votes, (ballot, which)))

        def part_of(own: Array, whole: Array) -> Array:
            return known_share(votes[:, None] * own[which], n_voters * (tally @ whole)[ballot])

        weights, shares = part_of(n_rows, n_rows).ravel(), part_of(positive, known)
        order = np.lexsort((-weights, rows))
        which, weights = which[order], weights[order]
        pairs = pd.MultiIndex.from_arrays([rows[order], numbers[order]], names=["row", "prototype"])
        columns = {
            "voter": np.take(voter, which),
            "activation": activations[order],
            "weight": weights,
            "support": np.take(support, which),
            "labels": [labels[k] for k in which],
        }
        self.prototypes = pd.DataFrame(columns, pairs)
        self.shares = pd.DataFrame(shares[order], pairs, book.label_names)

    @cached_property
    def shared(self) -> pd.DataFrame:
        """The features that each row has in common with its boxes."""
        return self._table(self._shared, "overlap")

    @cached_property
    def outside(self) -> pd.DataFrame:
        """The features that put each row outside its boxes."""
        return self._table(self._outside, "distance")

    def _shared(self, pair: _Comparison) -> tuple[Array, Array]:
        """The places of the features in common, in order, and the measure of each place."""
        features, values, ends = pair
        overlap = np.minimum(abs(values), abs(ends).max(axis=0))
        both = self._book.is_present(features, values) & self._book.is_present(features, ends).any(
            0
        )
        return np.lexsort((-overlap, ~both))[: both.sum()], overlap

    def _outside(self, pair: _Comparison) -> tuple[Array, Array]:
        distance = distance_outside(pair.values, *pair.ends)
        absent = ~self._book.is_present(pair.features, pair.values) & self._book.axes.like_words
        return np.lexsort((-distance, absent, distance == 0))[
            : np.count_nonzero(distance)
        ], distance

    def _table(
        self, select: Callable[[_Comparison], tuple[Array, Array]], name: str
    ) -> pd.DataFrame:
        pairs, axes, parts = self.prototypes.index, self._book.axes, []
        widths = [len(self._fired[number].box.features) for _, number in pairs]
        require_memory(128 * sum(widths), "A line for every box and feature", _REMEDY)
        for row, number in pairs:
            places, measure = select(pair := self._compare(row, number))
            features = pair.features[places]
            given = self._given(row, features, pair.values[places])
            labelled = np.full(len(places), row), np.full(len(places), number), features
            parts.append([*labelled, given, *pair.ends[:, places], measure[places]])
        names = ["row", "prototype", "feature", "value", "low", "high", name]
        table = dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
        for end in ("low", "high"):
            table[end] = axes.in_user_units(table["feature"], table[end])
        table["feature"] = np.array(self._book.feature_names, dtype=object)[table["feature"]]
        return pd.DataFrame(table)

    def _given(self, row: int, features: Array, scaled: Array) -> Array:
        """A row's values in the units of the rules."""
        return scaled if self._book.axes.in_shares else dense(self._X[row]).ravel()[features]

    def _scaled(self, row: int) -> Box:
        """A row as the box of one point."""
        rows = self._rows
        if isinstance(rows, SparseRows):
            entries = slice(*rows.starts[row : row + 2])
            return Box(rows.columns[entries], rows.values[entries], rows.values[entries])
        values = rows[row, : self._book.axes.n_axes]
        return Box(np.arange(len(values)), values, values)

    def _compare(self, row: int, number: int) -> _Comparison:
        box, point = self._fired[number].box, self._scaled(row)
        features = np.union1d(box.features, point.features)
        return _Comparison(features, sides_at(point, features)[0], sides_at(box, features))

    def plot(
        self,
        row: int = 0,
        *,
        max_prototypes: int = 4,
        max_features: int = 10,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a row against its heaviest boxes.

        Parameters
        ----------
        row : int, default=0
            Its position in X.
        max_prototypes : int, default=4
            How many boxes.
        max_features : int, default=10
            How many features: those on which it lies farthest outside, or on text the words that
            it has most in common with the boxes.
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib Axes
            The drawing.
        """
        from skml_ext.art.explaining._plot import draw_boxes

        if row not in self.scores.index:
            raise ValueError(f"row must be from 0 to {len(self.scores) - 1}; got {row!r}.")
        heaviest, axes = self.prototypes.loc[row].head(max_prototypes), self._book.axes
        interest = np.zeros((2, axes.n_axes))
        for number, weight in heaviest["weight"].items():
            pair = self._compare(row, number)
            for total, select in zip(interest, (self._outside, self._shared), strict=True):
                places, measure = select(pair)
                total[pair.features[places]] += weight * measure[places]
        every = np.arange(axes.n_axes)
        scaled = sides_at(self._scaled(row), every)[0]
        keys = [-interest[0], -interest[1], ~self._book.is_present(every, scaled)]
        shown = np.lexsort(keys if axes.like_words else keys[:1])[:max_features]
        if axes.like_words and (telling := interest[:, shown].any(axis=0) | ~keys[2][shown]).any():
            shown = shown[telling]
        start, end = axes.ends[:, shown]
        length = np.where(end > start, end - start, 1)
        boxes = {
            f"#{number}, {weight:.0%} of the vote: {labels_text(labels)}": (
                (sides_at(self._fired[number].box, shown) - start) / length
            )
            for number, weight, labels in heaviest[["weight", "labels"]].itertuples()
        }
        names = [
            f"{printable(self._book.feature_names[feature])} = {value:.4g}"
            for feature, value in zip(shown, self._given(row, shown, scaled[shown]), strict=True)
        ]
        position = (scaled[shown] - start) / length
        return draw_boxes(self._headline(row), names, position, boxes, axes.scaling, ax)

    def _where(self, row: int, number: int) -> str:
        pair = self._compare(row, number)
        beyond = pair.features[self._outside(pair)[0]]
        if self._book.axes.like_words and len(common := pair.features[self._shared(pair)[0]]):
            return f"both have {self._listed(common)}"
        return f"outside on {self._listed(beyond)}" if len(beyond) else "inside"

    def _listed(self, features: Array) -> str:
        names = (printable(self._book.feature_names[k]) for k in features[:_PRINTED_FEATURES])
        return ", ".join(names) + _and_more(len(features) - _PRINTED_FEATURES)

    def _headline(self, row: int) -> str:
        scores = self.scores.iloc[row][self.predictions.iloc[row].to_numpy() == 1]
        ranked = scores.sort_values(ascending=False, kind="stable").items()
        return f"Row {row}: {labels_text(tuple(f'{name} ({score:.2f})' for name, score in ranked))}"

    def __repr__(self) -> str:
        lines = []
        for row in self.scores.index[:_PRINTED_ROWS]:
            lines.append(self._headline(row))
            fired = self.prototypes.loc[[row]]
            for pair, weight in fired["weight"].head(_PRINTED_PROTOTYPES).items():
                where = self._where(*pair)
                labels = labels_text(self._fired[pair[1]].labels)
                lines.append(f"  {weight:4.0%} #{pair[1]} ({labels}): {where}")
            if len(fired) > _PRINTED_PROTOTYPES:
                lines.append(f" {_and_more(len(fired) - _PRINTED_PROTOTYPES)} prototypes")
        if len(self.scores) > _PRINTED_ROWS:
            lines.append(f"...{_and_more(len(self.scores) - _PRINTED_ROWS)} rows")
        return "\n".join(lines)


def _and_more(count: int) -> str:
    return f" and {count} more" if count > 0 else ""


def _fired(book: RuleBook, scaled: Rows, readout: Readout) -> tuple[Array, ...]:
    """The row, prototype, activation and weight of every vote."""
    parts, n_votes = [], 0
    for network, first in zip(book.artmap.voters, book.first_of_voter, strict=False):
        for block, fired in network.fire(scaled, readout):
            own = np.arange(block.stop - block.start)
            rows = np.repeat(own, np.diff(fired.starts[: len(own) + 1]))
            n_votes += len(rows)
            need = n_votes * (32 * len(book.label_names) + 200)
            require_memory(need, f"Explaining {count_rows(scaled):,} rows", _REMEDY)
            numbers, values = first + fired.prototypes[: len(rows)], fired.activations[: len(rows)]
            least = least_kept(readout, fired.lowest[rows], fired.highest[rows])
            weights = vote_weight(readout.rule, values, least)
            parts.append((block.start + rows, numbers, values.copy(), weights.copy()))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
