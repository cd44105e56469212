"""Why an ART model gave some rows their scores."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._core.memory import require_memory
from skml_ext._core.text import printable
from skml_ext._core.types import Array, Matrix
from skml_ext.art._artmap import Readout
from skml_ext.art._rules import RuleBook, distance_outside, labels_text, sides_at

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PRINTED_ROWS, _PRINTED_PROTOTYPES, _PRINTED_FEATURES = 5, 5, 3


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
        `scores`.
    outside : DataFrame
        The features that put a row outside those boxes, farthest first: `row`, `prototype`,
        `feature`, `value`, `low`, `high` and `distance`. The distance is a share of the feature's
        range, after the value is clipped to that range as it is for prediction.
    """

    def __init__(
        self, book: RuleBook, X: Matrix, readout: Readout, predictions: Array, scores: Array
    ) -> None:
        self._book, self._X = book, X.copy()
        index = pd.RangeIndex(len(scores), name="row")
        self.scores = pd.DataFrame(scores, index, book.label_names)
        self.predictions = pd.DataFrame(predictions.astype(int), index, book.label_names)

        rows, numbers, activations = _fired(book, X, readout)
        need = len(rows) * (16 * len(book.label_names) + 200)
        require_memory(need, f"Explaining {len(scores):,} rows", "Explain fewer at a time.")
        distinct, which = np.unique(numbers, return_inverse=True)
        self._fired = {number: book.prototype(number) for number in distinct.tolist()}
        voter, support, labels, label_shares, n_rows, *_ = zip(*self._fired.values(), strict=True)

        n_voters = len(book.artmap.voters)
        votes, ballot = (
            activations * np.take(n_rows, which),
            rows * n_voters + np.take(voter, which),
        )
        totals = n_voters * np.bincount(ballot, votes)[ballot]
        weights = np.divide(votes, totals, out=np.zeros(len(votes)), where=totals > 0)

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
        shares = weights[:, None] * np.array(label_shares)[which]
        self.shares = pd.DataFrame(shares, pairs, book.label_names)

    @cached_property
    def outside(self) -> pd.DataFrame:
        return self._outside(self.prototypes.index)

    def _outside(self, pairs: pd.MultiIndex) -> pd.DataFrame:
        parts = []
        for row, number in pairs:
            features, *measures = self._against(row, number)
            distance = measures[-1]
            beyond = np.argsort(-distance, kind="stable")[: np.count_nonzero(distance)]
            labelled = np.full(len(beyond), row), np.full(len(beyond), number), features[beyond]
            parts.append([*labelled, *(measure[beyond] for measure in measures)])
        names = ["row", "prototype", "feature", "value", "low", "high", "distance"]
        table = dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
        table["feature"] = np.array(self._book.feature_names, dtype=object)[table["feature"]]
        return pd.DataFrame(table)

    def _values(self, row: int, features: Array) -> tuple[Array, Array]:
        """A row's values as given, and as the model sees them."""
        scaler, given = self._book.scaler, self._X[row]
        values = (given.toarray().ravel() if sp.issparse(given) else given)[features]
        clipped = np.clip(values, scaler.low[features], scaler.high[features])
        scaled = (clipped - scaler.origin[features]) * scaler.factor[features]
        return values, scaled.astype(np.float32)

    def _against(self, row: int, number: int) -> tuple[Array, ...]:
        """The features where a row or a box is not zero, with value, low, high and distance."""
        box = self._fired[number].box
        features = np.union1d(np.append(box.features, 0), self._X[row].nonzero()[-1])
        (values, scaled), ends = self._values(row, features), sides_at(box, features)
        low, high = (self._book.in_user_units(features, end) for end in ends)
        return features, values, low, high, distance_outside(scaled, *ends)

    def plot(
        self,
        row: int = 0,
        *,
        max_prototypes: int = 4,
        max_features: int = 10,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a row against its heaviest boxes, on the features where it lies farthest outside."""
        from skml_ext.art._plot import draw_boxes

        if row not in self.scores.index:
            raise ValueError(f"row must be from 0 to {len(self.scores) - 1}; got {row!r}.")
        heaviest = self.prototypes.loc[row].head(max_prototypes)
        book, farness = self._book, np.zeros(len(self._book.feature_names))
        for number, weight in heaviest["weight"].items():
            features, *_, distance = self._against(row, number)
            farness[features] += weight * distance
        shown = np.argsort(-farness, kind="stable")[:max_features]
        by_number = np.sort(shown)
        back = np.searchsorted(by_number, shown)
        start = ((book.scaler.low - book.scaler.origin) * book.scaler.factor)[shown]
        boxes = {
            f"#{number}, {weight:.0%} of the vote: {labels_text(labels)}": [
                end[back] - start for end in sides_at(self._fired[number].box, by_number)
            ]
            for number, weight, labels in heaviest[["weight", "labels"]].itertuples()
        }
        values, scaled = self._values(row, shown)
        names = [
            f"{printable(book.feature_names[feature])} = {value:.4g}"
            for feature, value in zip(shown, values, strict=True)
        ]
        return draw_boxes(self._headline(row), names, scaled - start, boxes, ax)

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
                beyond = self._outside([pair])["feature"]
                where = "inside"
                if len(beyond):
                    where = "outside on " + ", ".join(map(printable, beyond[:_PRINTED_FEATURES]))
                    where += _and_more(len(beyond) - _PRINTED_FEATURES)
                labels = labels_text(self._fired[pair[1]].labels)
                lines.append(f"  {weight:4.0%} #{pair[1]} ({labels}): {where}")
            if len(fired) > _PRINTED_PROTOTYPES:
                lines.append(f" {_and_more(len(fired) - _PRINTED_PROTOTYPES)} prototypes")
        if len(self.scores) > _PRINTED_ROWS:
            lines.append(f"...{_and_more(len(self.scores) - _PRINTED_ROWS)} rows")
        return "\n".join(lines)


def _and_more(count: int) -> str:
    return f" and {count} more" if count > 0 else ""


def _fired(book: RuleBook, X: Matrix, readout: Readout) -> tuple[Array, ...]:
    """The row, prototype and activation of every vote."""
    scaled, parts = book.scaler.transform(X), []
    for voter, first in enumerate(book.first_of_voter[:-1]):
        for block, fired in book.artmap.fire(voter, scaled, readout):
            lengths = np.diff(fired.starts[: block.stop - block.start + 1])
            rows = np.repeat(np.arange(block.start, block.stop), lengths)
            parts.append(
                (rows, first + fired.columns[: len(rows)], fired.values[: len(rows)].copy())
            )
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
