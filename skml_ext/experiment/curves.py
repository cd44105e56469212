"""The ROC, precision-recall and reliability curves of all known (row, label) pairs."""

import numpy as np

from skml_ext._core.targets import Targets
from skml_ext._core.types import Array

RATES = np.linspace(0, 1, 201)
_BIN_EDGES = np.linspace(0, 1, 11)[1:-1]
_MOST_CUTS = 1000


class _Scores:
    """The scores of one class, sorted. Only weights call for the slower sort of indices."""

    def __init__(self, scores: Array, cells: Array, row_weights: Array | None) -> None:
        self.values, self._weights = scores[cells].astype(np.float64, copy=False), None
        if row_weights is None:
            self.values.sort()
        else:
            order = np.argsort(self.values)
            self.values = self.values[order]
            self._weights = np.repeat(row_weights, cells.sum(axis=1))[order]

    def weight_above(self, cuts: Array) -> Array:
        """For each cut in turn, the weight above it, and the weight at or above it."""
        places = np.column_stack([np.searchsorted(self.values, cuts, s) for s in ("right", "left")])
        if self._weights is None:
            return len(self.values) - places.ravel()
        return np.append(np.cumsum(self._weights[::-1])[::-1], 0)[places.ravel()]

    def by_bin(self) -> Array:
        """The weight of each tenth of the range of probabilities, and its weighted sum."""
        ends = np.searchsorted(self.values, _BIN_EDGES)
        bins = np.split(self.values, ends)
        if self._weights is None:
            return np.array([(len(part), part.sum()) for part in bins]).T
        pairs = zip(bins, np.split(self._weights, ends), strict=True)
        return np.array([(weights.sum(), part @ weights) for part, weights in pairs]).T


def curves(targets: Targets, scores: Array) -> dict[str, Array]:
    """Measure the curves of one test set.

    `roc` and `precision` hold a value for each of `RATES`, or NaN without both classes.
    `reliability` holds each bin's weight, sum of scores and weight of positives.
    """
    is_true = targets.dense.view(bool)
    is_false = ~is_true if targets.known is None else targets.known & ~is_true
    positives, negatives = (_Scores(scores, c, targets.weights) for c in (is_true, is_false))
    true_bins, false_bins = positives.by_bin(), negatives.by_bin()
    reliability = np.vstack([true_bins + false_bins, true_bins[0]])
    n_true, n_false = true_bins[0].sum(), false_bins[0].sum()
    if not n_true or not n_false:
        return {"roc": RATES * np.nan, "precision": RATES * np.nan, "reliability": reliability}
    values = positives.values
    cuts = np.unique(values[:: 1 + len(values) // _MOST_CUTS])[::-1]
    true, false = positives.weight_above(cuts), negatives.weight_above(cuts)
    roc = np.interp(RATES, [0, *(false / n_false), 1], [0, *(true / n_true), 1])
    # Tied scores come in together, so precision steps where the ROC curve has a straight line.
    true, false = true[1::2], false[1::2]
    first = np.searchsorted(true / true[-1], np.maximum(RATES, 1e-12))
    precision = true[first] / (true[first] + false[first])
    return {"roc": roc, "precision": precision, "reliability": reliability}
