"""Search for the thresholds that do best on a metric. A score at its threshold is predicted."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.metrics import METRICS

# The name of a metric on label sets, or any function of true and predicted labels.
Aim: TypeAlias = str | Callable[[Array, Array], float]

_CANDIDATES = 24
# With fewer positive rows, a label's own threshold would fit noise.
_FEWEST_POSITIVES = 10
# From the weights of the correct, the predicted and the true labels, so that one sweep down the
# sorted scores judges every cut.
_BY_COUNTS: dict[str, Callable[[Array, Array, float], Array]] = {
    "f1": lambda correct, predicted, true: 2 * correct / np.maximum(predicted + true, 1e-300),
    "precision": lambda correct, predicted, true: correct / np.maximum(predicted, 1e-300),
    "recall": lambda correct, predicted, true: correct,
    "hamming": lambda correct, predicted, true: 2 * correct - predicted,
}


def gain_of(aim: Aim, targets: Targets) -> Callable[[Array], float]:
    """The metric as a function of the predicted labels, turned so that greater is better."""
    if isinstance(aim, str):
        metric = METRICS[aim]
        sign = 1 if metric.greater_is_better else -1
        return lambda predicted: sign * metric.function(targets, predicted)
    y = targets.dense if targets.known is None else targets.as_y()
    options: Any = {} if targets.weights is None else {"sample_weight": targets.weights}
    sign = -1 if aim(y, targets.dense, **options) < aim(y, 1 - targets.dense, **options) else 1
    return lambda predicted: sign * aim(y, predicted.view(np.uint8), **options)


def global_cut(scores: Array, targets: Targets, aim: Aim, certain: Array | None = None) -> float:
    """One threshold for all labels. The `certain` cells are predicted whatever it is."""
    if isinstance(aim, str) and (aim.endswith("_micro") or aim == "hamming_loss"):
        return _swept_cut(scores, targets.dense, targets.cell_weights(), aim, certain)
    gain, certain_cells = gain_of(aim, targets), False if certain is None else certain
    return _best_cut(scores, lambda cut: gain((scores >= cut) | certain_cells), 0.5, rounds=3)


def label_cuts(scores: Array, targets: Targets, aim: Aim) -> Array:
    """Start from the global cut, and improve one label at a time."""
    Y, weights = targets.dense, targets.cell_weights()
    cuts = np.full(Y.shape[1], global_cut(scores, targets, aim))
    common = np.flatnonzero(Y.sum(axis=0) >= _FEWEST_POSITIVES).tolist()
    if isinstance(aim, str) and (aim.endswith("_macro") or aim == "hamming_loss"):
        for j in common:
            cuts[j] = _swept_cut(
                scores[:, j], Y[:, j], weights if weights is None else weights[:, j], aim
            )
        return cuts
    predicted, gain = scores >= cuts, gain_of(aim, targets)
    for label in common:

        def gain_at(cut: float, label: int = label) -> float:
            predicted[:, label] = scores[:, label] >= cut
            return gain(predicted)

        cuts[label] = _best_cut(scores[:, label], gain_at, cuts[label], rounds=1)
        predicted[:, label] = scores[:, label] >= cuts[label]
    return cuts


def cardinality_cut(scores: Array, targets: Targets) -> float:
    """The cut that predicts as many labels per row as the rows have."""
    return _swept_cut(scores, targets.dense, targets.cell_weights(), "cardinality")


def _swept_cut(
    scores: Array, Y: Array, weights: Array | None, aim: str, certain: Array | None = None
) -> float:
    """Judge a cut just below each positive's score, and one above them all."""
    scores = np.ravel(scores if certain is None else np.where(certain, np.inf, scores))
    is_positive = Y.ravel().view(bool)
    ascending, at_least = _tail_weights(scores, weights if weights is None else weights.ravel())
    positives, true_at_least = _tail_weights(
        scores[is_positive], None if weights is None else weights.ravel()[is_positive]
    )
    true, n_finite = true_at_least[0], np.searchsorted(ascending, np.inf)
    if n_finite == 0 or true == at_least[0]:
        return 0.5 if n_finite == 0 else min(0.0, float(ascending[0]))
    lowest_in = np.unique(np.append(ascending if aim == "cardinality" else positives, np.inf))[::-1]
    places = np.searchsorted(ascending, lowest_in)
    predicted, correct = at_least[places], true_at_least[np.searchsorted(positives, lowest_in)]
    if aim == "cardinality":
        best = int(np.argmin(abs(predicted - true)))
    else:
        best = int(np.argmax(_BY_COUNTS[aim.partition("_")[0]](correct, predicted, true)))
    return float(_cuts_after(ascending[:n_finite][::-1], np.array([n_finite - places[best]]))[0])


def _tail_weights(values: Array, weights: Array | None) -> tuple[Array, Array]:
    """The values in order, and the weight from each place to the end, which is followed by 0."""
    if weights is None:
        return np.sort(values), np.arange(len(values), -1, -1.0)
    order = np.flatnonzero(weights)
    order = order[np.argsort(values[order])]
    return values[order], np.append(np.cumsum(weights[order][::-1], dtype=np.float64)[::-1], 0)


def _cuts_after(descending: Array, counts: Array) -> Array:
    """For each count, a cut midway between that many highest scores, with ties, and the next."""
    ends = np.searchsorted(-descending, -descending[np.maximum(counts, 1) - 1], side="right")
    lowest_in, highest_out = descending[ends - 1], np.append(descending, descending[-1])[ends]
    cuts = np.maximum((lowest_in + highest_out) / 2, np.nextafter(highest_out, lowest_in))
    # To predict nothing, stay well clear of what the held-out rows scored.
    nothing = max(np.nextafter(descending[0], np.inf), (descending[0] + 1) / 2)
    return np.where(counts > 0, cuts, nothing)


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
