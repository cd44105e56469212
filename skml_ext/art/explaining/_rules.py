"""Prototypes as rules in the user's names and units."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from skml_ext._core.params import NONE, integer
from skml_ext._core.text import printable
from skml_ext._core.types import Array
from skml_ext.art._artmap import Artmap
from skml_ext.art._axes import Axes
from skml_ext.art._counts import known_share
from skml_ext.art._network import Box

# A rule's intervals are ranked against the best supported prototypes of other label sets.
_MOST_RIVALS = 128
# For sparse rows, "feature = 0" can be telling only for a feature that many rivals have.
_MOST_ABSENT_FEATURES = 32
_EMPTY_ROW = "(no known word)"
_UNITS = {"tfidf": ", as shares of the row's tf-idf,", "shares": ", as shares of the row's sum,"}


class Prototype(NamedTuple):
    voter: int
    support: int
    labels: tuple[str, ...]
    counts: Array
    node: int
    box: Box


def sides_at(box: Box, features: Array) -> Array:
    """A box's low and high ends at `features`."""
    ends = np.zeros((2, len(features)))
    _, wanted, own = np.intersect1d(features, box.features, assume_unique=True, return_indices=True)
    ends[:, wanted] = box.low[own], box.high[own]
    return ends


def distance_outside(values: Array, low: Array, high: Array) -> Array:
    return np.maximum(np.maximum(low - values, values - high), 0)


def interval_text(name: str, low: float, high: float, unit: float) -> str:
    """An interval, with digits enough to resolve a thousandth of the feature's range."""
    extra = np.log10(max(abs(low), abs(high), unit) / unit) if unit > 0 else 2
    start, end = (f"{bound:.{min(17, 4 + int(extra))}g}" for bound in (low, high))
    name = printable(name)
    return f"{name} = {start}" if start == end else f"{start} <= {name} <= {end}"


def labels_text(labels: tuple[str, ...]) -> str:
    return ", ".join(map(printable, labels)) or "no label"


class RuleBook:
    """Reads a fitted ARTMAP. Prototypes are numbered on from one voter to the next."""

    def __init__(
        self, artmap: Artmap, axes: Axes, feature_names: list[str], label_names: list[str]
    ) -> None:
        self.artmap, self.axes, self.label_names = artmap, axes, label_names
        self.feature_names = feature_names + [_EMPTY_ROW] * axes.in_shares
        self.first_of_voter = np.cumsum([0, *(network.count for network in artmap.voters)])
        self._counts = [artmap.label_counts(voter) for voter in range(len(artmap.voters))]
        self._zero = np.zeros(axes.n_axes, np.float32)
        if not axes.scaler.sparse:
            self._zero = np.ravel(axes.rows(np.zeros((1, axes.n_axes))))

    def prototype(self, number: int) -> Prototype:
        voter = int(np.searchsorted(self.first_of_voter, number, side="right")) - 1
        network, own = self.artmap.voters[voter], number - self.first_of_voter[voter]
        table, owners = self._counts[voter]
        positive, _, known = table.split(counts := table.of(owners[own]))
        held = np.flatnonzero(known_share(positive, known) >= 0.5)
        labels = tuple(self.label_names[label] for label in held)
        support, node = int(network.prototypes.support[own]), int(network.prototypes.node[own])
        return Prototype(voter, support, labels, counts, node, network.box(own))

    def is_present(self, features: Array, scaled: Array) -> Array:
        """Whether these scaled values stand for something other than 0."""
        return abs(scaled - self._zero[features]) > 1e-6 * self._zero[features].clip(0)

    def table(self, max_intervals: int | None, max_rules: int | None = None) -> pd.DataFrame:
        for name, limit in (("max_intervals", max_intervals), ("max_rules", max_rules)):
            if not (NONE | integer(1)).accepts(limit):
                raise ValueError(f"{name} must be a positive integer or None; got {limit!r}.")
        support = [net.prototypes.support[: net.count] for net in self.artmap.voters]
        numbers = np.argsort(-np.concatenate(support), kind="stable")
        rivals = _Rivals([self.prototype(number) for number in numbers[:_MOST_RIVALS]])
        rules = [self._rule(self.prototype(n), rivals, max_intervals) for n in numbers[:max_rules]]
        columns = ["voter", "support", "labels", "intervals", "rule"]
        return pd.DataFrame(rules, pd.Index(numbers[:max_rules], name="prototype"), columns)

    def _rule(self, prototype: Prototype, rivals: "_Rivals", limit: int | None) -> tuple:
        features, axes = rivals.telling_features(prototype), self.axes
        n_features, more = len(axes.scaler.low), "more"
        if axes.like_words:
            features = self._present_first(prototype.box, features)
        if limit is None:
            features = np.append(features, np.setdiff1d(np.arange(n_features), features))
        elif axes.like_words and (
            n_present := self._presence(prototype.box, features).astype(bool).sum()
        ):
            # Absent words would only bury those that are there.
            features, n_features, more = features[:n_present], n_present, "more present"
        features = features[:limit]
        low, high = (
            axes.in_user_units(features, e).tolist() for e in sides_at(prototype.box, features)
        )
        names = [self.feature_names[feature] for feature in features]
        start, end = axes.bounds[:, features]
        conditions = " AND ".join(map(interval_text, names, low, high, end - start))
        if (unsaid := n_features - len(features)) > 0:
            conditions += f" AND {unsaid} {more}"
        conditions += _UNITS.get(axes.scaling, "")
        rows = "1 row" if prototype.support == 1 else f"{prototype.support} rows"
        text = f"IF {conditions} THEN {labels_text(prototype.labels)} ({rows})"
        intervals = dict(zip(names, zip(low, high, strict=True), strict=True))
        return prototype.voter, prototype.support, prototype.labels, intervals, text

    def _presence(self, box: Box, features: Array) -> Array:
        """2 for a word that all the box's rows have, 1 if some do, and 0 if none."""
        return self.is_present(features, sides_at(box, features)).sum(axis=0)

    def _present_first(self, box: Box, features: Array) -> Array:
        presence = self._presence(box, features)
        # The axis of empty rows is none of the user's features: it is named only where it is used.
        shown = (presence > 0) | (features < len(self.axes.scaler.low))
        low, high = abs(sides_at(box, features))
        strength = np.where(presence == 2, low, high) * (
            self.axes.in_shares or self.axes.weights is not None
        )
        order = np.lexsort((-strength, -presence))
        return features[order[shown[order]]]


class _Rivals:
    """The centres of other boxes. An interval is telling when they lie far outside it."""

    def __init__(self, prototypes: list[Prototype]) -> None:
        self._features = np.unique(np.concatenate([[0], *(p.box.features for p in prototypes)]))
        centres = [np.mean(sides_at(p.box, self._features), axis=0) for p in prototypes]
        # The last row serves features that no rival has.
        self._centres = np.vstack([np.transpose(centres), np.zeros(len(prototypes))])
        self._nodes = np.array([p.node for p in prototypes])
        self._support = np.array([p.support for p in prototypes])
        presence = abs(self._centres[:-1]) @ self._support
        self._common = self._features[np.argsort(-presence, kind="stable")[:_MOST_ABSENT_FEATURES]]

    def telling_features(self, prototype: Prototype) -> Array:
        features = np.union1d(prototype.box.features, self._common)
        places = np.searchsorted(self._features, features).clip(max=len(self._features) - 1)
        centres = self._centres[np.where(self._features[places] == features, places, -1)]
        low, high = sides_at(prototype.box, features)
        weights = self._support * (self._nodes != prototype.node)
        separation = distance_outside(centres, low[:, None], high[:, None]) @ weights
        return features[np.lexsort((high - low, -separation))]
