"""Among the cuts that are as good for micro F1, prefer one that also finds rare labels."""

import numpy as np

from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.metrics import f1_micro
from skml_ext.thresholds import Cut

_STEPS = 8
# No label's threshold falls below this share of the common one.
_LOWEST = 0.4
# Micro F1 may fall by this many standard errors on the held-out rows.
_NOISE = 0.5


def kinder_cut(cut: Cut, probabilities: Array, targets: Targets, macro_weight: float) -> Cut:
    """The cut with the best expected micro F1 + `macro_weight` · macro F1, unless `cut` beats it.

    For true probabilities, F1 is best at a threshold of half of itself. The sum is best at a mean
    of the label's and the common threshold, which leans to the label's own the rarer it is.
    """
    cells = targets.cell_weights()
    cells = np.broadcast_to(1.0, targets.shape) if cells is None else cells
    expected = probabilities * cells
    totals, thresholds = expected.sum(axis=0) + 1e-12, cut.thresholds
    for _ in range(_STEPS):
        chosen = probabilities >= thresholds
        sizes, hits = cells.sum(axis=0, where=chosen) + totals, expected.sum(axis=0, where=chosen)
        common, lean = hits.sum() / sizes.sum(), macro_weight * sizes.mean() / sizes
        thresholds = np.maximum((common + lean * hits / sizes) / (1 + lean), _LOWEST * common)
    kinder = Cut(thresholds, cut.keeps_best)
    before, after = (f1_micro(targets, rule(probabilities)) for rule in (cut, kinder))
    noise = np.sqrt(before * (1 - before) / max(targets.positives.sum(), 1))
    return kinder if common > 0 and after >= before - _NOISE * noise else cut
