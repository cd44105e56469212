"""Search for the thresholds that do best on a metric. A score at its threshold is predicted."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from skml_ext._core.types import Array

# Takes true and predicted labels; greater is better.
Gain: TypeAlias = Callable[[Array, Array], float]

_CANDIDATES = 24
# With fewer positive rows, a label's own threshold would fit noise.
_FEWEST_POSITIVES = 10


def _cuts_after(descending: Array, counts: Array) -> Array:
    """For each count, a cut midway between that many highest scores, with ties, and the next."""
    ends = np.searchsorted(-descending, -descending[np.maximum(counts, 1) - 1], side="right")
    lowest_in, highest_out = descending[ends - 1], np.append(descending, descending[-1])[ends]
    cuts = np.maximum((lowest_in + highest_out) / 2, np.nextafter(highest_out, lowest_in))
    return np.where(counts > 0, cuts, np.nextafter(descending[0], np.inf))


def _best_cut(scores: Array, gain_at: Callable[[float], float], start: float, rounds: int) -> float:
    """Try ever finer grids of how many labels to predict. `start` stands unless it is beaten."""
    descending = np.sort(scores, axis=None)[::-1]
    best, best_gain, low, high = start, gain_at(start), 0, len(descending)
    for _ in range(rounds):
        counts = np.unique(np.geomspace(low + 1, high + 1, _CANDIDATES).round().astype(int) - 1)
        cuts = _cuts_after(descending, counts).tolist()
        gain_by_cut = {cut: gain_at(cut) for cut in set(cuts)}
        top = int(np.argmax([gain_by_cut[cut] for cut in cuts]))
        if gain_by_cut[cuts[top]] > best_gain:
            best, best_gain = cuts[top], gain_by_cut[cuts[top]]
        low, high = counts[max(top - 1, 0)], counts[min(top + 1, len(counts) - 1)]
    return best


def global_cut(scores: Array, Y: Array, gain: Gain) -> float:
    return _best_cut(scores, lambda cut: gain(Y, scores >= cut), 0.5, rounds=3)


def cardinality_cut(scores: Array, Y: Array) -> float:
    """The cut that predicts as many labels per row as the rows have."""
    descending, wanted = np.sort(scores, axis=None)[::-1], int(Y.sum())
    # Ties at the cut go in or out together.
    above_ties = np.count_nonzero(descending > descending[max(wanted, 1) - 1])
    cuts = _cuts_after(descending, np.array([wanted, above_ties]))
    return float(min(cuts, key=lambda cut: abs(np.count_nonzero(scores >= cut) - wanted)))


def label_cuts(scores: Array, Y: Array, gain: Gain, *, separable: bool) -> Array:
    """Start from the global cut and improve one label at a time.

    A `separable` metric is a mean over labels, so each needs only its own column.
    """
    cuts = np.full(Y.shape[1], global_cut(scores, Y, gain))
    predicted = scores >= cuts
    for label in np.flatnonzero(Y.sum(axis=0) >= _FEWEST_POSITIVES).tolist():
        judged = slice(label, label + 1) if separable else slice(None)

        def gain_at(cut: float, label: int = label, judged: slice = judged) -> float:
            predicted[:, label] = scores[:, label] >= cut
            return gain(Y[:, judged], predicted[:, judged])

        cuts[label] = _best_cut(scores[:, label], gain_at, cuts[label], rounds=1 + separable)
        predicted[:, label] = scores[:, label] >= cuts[label]
    return cuts
