"""The one way from scores to labels."""

from dataclasses import dataclass

import numpy as np

from skml_ext._core.params import number, one_of
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.metrics import METRICS
from skml_ext.thresholds._search import Aim, cardinality_cut, gain_of, global_cut, label_cuts

LABEL_SET_METRICS = [name for name, metric in METRICS.items() if not metric.needs_scores]
THRESHOLD_RULE = one_of("auto", "method") | number(0, 1) | one_of(*LABEL_SET_METRICS)


@stored("cut")
@dataclass(frozen=True)
class Cut:
    """Predicts the labels that score at least their threshold, and a row's best if `keeps_best`."""

    thresholds: Array | float
    keeps_best: bool = False

    def __call__(self, scores: Array) -> Array:
        labels = scores >= self.thresholds
        if self.keeps_best:
            labels[np.arange(len(scores)), scores.argmax(axis=1)] = True
        return labels


def learn_cut(
    scores: Array, targets: Targets, aim: Aim, *, never_empty: bool = False, strategy: str = "auto"
) -> Cut:
    """The cut of held-out scores that does best on `aim`.

    Where rows are `never_empty`, "auto" keeps each row's best label, and a metric does if that
    serves it. `strategy` is as in `TunedThreshold`.
    """
    best = Cut(np.inf, keeps_best=True)(scores) if never_empty else None
    if aim == "auto":
        return Cut(global_cut(scores, targets, "f1_micro", best), never_empty)
    if strategy == "cardinality":
        return Cut(cardinality_cut(scores, targets))
    if strategy == "per_label" or (strategy == "auto" and str(aim).endswith("_macro")):
        return Cut(label_cuts(scores, targets, aim))
    cuts = [Cut(global_cut(scores, targets, aim, best), never_empty)]
    if never_empty:
        cuts.append(Cut(global_cut(scores, targets, aim)))
    gain = gain_of(aim, targets)
    return max(cuts, key=lambda cut: gain(cut(scores)))


def top_k(scores: Array, k: int) -> tuple[Array, Array]:
    """Each row's k best labels and their scores, best first. Of equals, the earlier comes first."""
    n_labels = scores.shape[1]
    if 4 * k >= n_labels:
        labels = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    else:
        # Partitioning values is several times faster than partitioning their positions.
        lowest = np.partition(scores, n_labels - k, axis=1)[:, n_labels - k, None]
        rows, columns = np.divmod(np.flatnonzero(scores >= lowest), n_labels)
        order = np.lexsort((-scores[rows, columns], rows))
        labels = columns[
            order[np.searchsorted(rows, np.arange(len(scores)))[:, None] + np.arange(k)]
        ]
    return labels, np.take_along_axis(scores, labels, axis=1)
