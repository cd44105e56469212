"""Prototypes as rules in the user's names and units."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from skml_ext._compute.scaling import Scaler
from skml_ext._core.params import NONE, integer
from skml_ext._core.text import printable
from skml_ext._core.types import Array
from skml_ext.art._artmap import Artmap
from skml_ext.art._network import Box

# A rule's intervals are ranked against the best supported prototypes of other label sets.
_MOST_RIVALS = 128
# For sparse rows, "feature = 0" can be telling only for a feature that many rivals have.
_MOST_ABSENT_FEATURES = 32


class Prototype(NamedTuple):
    voter: int
    support: int
    labels: tuple[str, ...]
    label_shares: Array
    rows_behind_vote: int
    node: int
    box: Box


def sides_at(box: Box, features: Array) -> tuple[Array, Array]:
    """A box's low and high ends at sorted `features`."""
    places = np.searchsorted(features, box.features).clip(max=len(features) - 1)
    found = features[places] == box.features
    low, high = np.zeros((2, len(features)))
    low[places[found]], high[places[found]] = box.low[found], box.high[found]
    return low, high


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
        self, artmap: Artmap, scaler: Scaler, feature_names: list[str], label_names: list[str]
    ) -> None:
        self.artmap, self.scaler = artmap, scaler
        self.feature_names, self.label_names = feature_names, label_names
        self.units = scaler.unit_lengths
        self.first_of_voter = np.cumsum([0, *(network.count for network in artmap.voters)])
        self._counts = [artmap.label_counts(voter) for voter in range(len(artmap.voters))]

    def prototype(self, number: int) -> Prototype:
        voter = int(np.searchsorted(self.first_of_voter, number, side="right")) - 1
        network, own = self.artmap.voters[voter], number - self.first_of_voter[voter]
        counts, owners = self._counts[voter]
        n_rows = int(counts[owners[own], -1])
        shares = counts[owners[own], :-1] / n_rows
        labels = tuple(self.label_names[label] for label in np.flatnonzero(shares >= 0.5))
        support, node = int(network.prototypes.support[own]), int(network.prototypes.node[own])
        return Prototype(voter, support, labels, shares, n_rows, node, network.box(own))

    def in_user_units(self, features: Array, scaled: Array) -> Array:
        """Undo the scaling, and round off what float32 added."""
        units, origin = self.units[features], self.scaler.origin[features]
        values = origin + scaled * units
        with np.errstate(all="ignore"):
            shift = 10.0 ** (6 - np.ceil(np.log10(units)))
            rounded = np.round(values * shift) / shift
        is_noise = abs(rounded - values) <= 2**-23 * abs(scaled) * units
        return np.where(is_noise, rounded, values)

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
        features = rivals.telling_features(prototype)
        if limit is None:
            features = np.append(features, np.setdiff1d(np.arange(len(self.units)), features))
        features = features[:limit]
        by_number = np.sort(features)
        back = np.searchsorted(by_number, features)
        low, high = (
            self.in_user_units(features, end[back]).tolist()
            for end in sides_at(prototype.box, by_number)
        )
        names = [self.feature_names[feature] for feature in features]
        conditions = " AND ".join(map(interval_text, names, low, high, self.units[features]))
        if unsaid := len(self.units) - len(features):
            conditions += f" AND {unsaid} more"
        rows = "1 row" if prototype.support == 1 else f"{prototype.support} rows"
        text = f"IF {conditions} THEN {labels_text(prototype.labels)} ({rows})"
        intervals = dict(zip(names, zip(low, high, strict=True), strict=True))
        return prototype.voter, prototype.support, prototype.labels, intervals, text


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
