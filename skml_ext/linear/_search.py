"""Choose C on held-out rows."""

from collections.abc import Sequence

import numpy as np

from skml_ext._core.holdout import Split
from skml_ext._core.threads import jobs_for, map_in_threads
from skml_ext._core.types import Array
from skml_ext.linear._solver import ROUGH_TOL, Panel, TrainingSet, label_panels
from skml_ext.metrics import pr_auc_micro

# C runs through powers of two, from where the loss of all rows weighs about this much.
_LEAST_TOTAL_COST, _HIGHEST_POWER = 32, 5
_MOST_LABELS, _MOST_PASSES = 96, 40
_LEAST_GAIN = 5e-4


def best_C(
    training: TrainingSet,
    splits: Sequence[Split],
    given: float | None,
    seed: int,
    n_jobs: int | None,
) -> tuple[float, float]:
    """The best C, or the one `given`, and the area under its held-out precision-recall curve."""
    targets = training.targets
    # Of many labels, an even sample from the commonest to the rarest stands for all.
    by_count = np.argsort(-targets.positive_counts, kind="stable")
    labels = np.sort(by_count[:: -(-len(by_count) // _MOST_LABELS)])
    truth = targets.take(np.concatenate([held for _, held in splits])).select(labels)
    if not 0 < truth.positive_counts.sum() < truth.known_counts.sum():
        return given or 1.0, 0.0
    costs = [training.costs(labels[part]) for part in label_panels(len(labels))]
    jobs = [(Panel(training, part, seed), *split) for split in splits for part in costs]
    n_jobs = jobs_for(training.work(len(labels)), n_jobs)

    def quality_at(C: float) -> float:
        def advance(job: tuple[Panel, Array, Array]) -> Array:
            panel, fit, held = job
            panel.solve(fit, C, ROUGH_TOL, _MOST_PASSES)
            return panel.margins(held)

        parts = map_in_threads(advance, jobs, n_jobs)
        margins = np.block([[next(parts) for _ in costs] for _ in splits])
        return pr_auc_micro(truth, margins[:, : len(labels)])

    lowest_power = min(-3, round(np.log2(_LEAST_TOTAL_COST / len(targets))))
    ladder = 2.0 ** np.arange(lowest_power, _HIGHEST_POWER + 1) / targets.row_weights.mean()
    best, highest, misses = 1.0, -1.0, 0
    for C in [given] if given else ladder:
        quality, misses = quality_at(C), misses + 1
        if quality > highest * (1 + _LEAST_GAIN):
            best, highest, misses = float(C), quality, 0
        # A flat start may be followed by a rise, unless the fall is already clear.
        elif misses >= (1 if quality < 0.98 * highest else 3):
            break
    return best, highest
