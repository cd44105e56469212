"""Judge a network on held-out rows at 16 activation thresholds at once, one in each lane."""

import numpy as np

from skml_ext._compute.jit import frozen, kernel, subroutine
from skml_ext._compute.rows import Rows
from skml_ext._compute.simd import (
    LANES,
    aligned_zeros,
    element,
    fma,
    greater,
    load,
    maximum,
    splat,
    store,
)
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.art._artmap import Artmap
from skml_ext.art._voting import GRADED_RULE, Ballots, Fired, Readout, least_kept

_UNKNOWN = 2


def sweep(
    artmap: Artmap, rows: Rows, targets: Targets, readout: Readout, thresholds: Array
) -> tuple[Array, Array]:
    """The first voter's average precision and squared error, each as (rows, thresholds)."""
    truth = targets.dense
    if targets.known is not None:
        truth = np.where(targets.known, truth, np.uint8(_UNKNOWN))
    results, ballots = aligned_zeros(len(truth), 2, LANES), artmap.ballots(0)
    # The last row is scratch space.
    votes = aligned_zeros(2 * artmap.n_labels + 2, LANES)
    widest = readout._replace(threshold=float(thresholds.max()))
    for block, fired in artmap.voters[0].fire(rows, widest):
        given = fired, readout, readout.prior_rows, frozen(thresholds), ballots
        _sweep(*given, frozen(truth[block]), votes, results[block])
    return results[:, 0], results[:, 1]


@subroutine
def _count_votes(
    fired: Fired, row: int, readout: Readout, thresholds: Array, ballots: Ballots, votes: Array
) -> None:
    counts, highest, spare = ballots.counts, fired.highest[row], len(votes) - 1
    for column in range(spare):
        store(votes, column * LANES, splat(0))
    # Measured down from T_max, since float32 could not tell the activations themselves apart.
    for lane in range(LANES):
        narrower = Readout(readout.choice, readout.rule, thresholds[lane])
        votes[spare, lane] = highest - least_kept(narrower, fired.lowest[row], highest)
    reach = load(votes, spare * LANES)
    steepness = 1 / reach
    for entry in range(fired.starts[row], fired.starts[row + 1]):
        value = element(fired.activations, entry)
        if readout.rule == GRADED_RULE:
            weight = maximum(fma(value - highest, steepness, 1), 0)
            weight = weight * weight
        else:
            weight = value * (1 - greater(highest - value, reach))
        owner = element(ballots.owners, element(fired.prototypes, entry))
        for k in range(element(counts.starts, owner), element(counts.starts, owner + 1)):
            at = element(counts.columns, k) * LANES
            store(votes, at, fma(weight, element(counts.values, k), load(votes, at)))


@kernel
def _sweep(
    fired: Fired,
    readout: Readout,
    prior_rows: float,
    thresholds: Array,
    ballots: Ballots,
    truth: Array,
    votes: Array,
    results: Array,
) -> None:
    n_labels = truth.shape[1]
    for row in range(len(truth)):
        _count_votes(fired, row, readout, thresholds, ballots, votes)
        n_rows, error = load(votes, n_labels * LANES), splat(0)
        prior = prior_rows * n_rows
        for label in range(n_labels):
            positive = fma(prior, ballots.frequencies[label], load(votes, label * LANES))
            known = n_rows - load(votes, (n_labels + 1 + label) * LANES) + prior
            score = positive / maximum(maximum(known, positive), 1e-30)
            if truth[row, label] == _UNKNOWN:
                score = splat(-1)
            else:
                error = fma(score - truth[row, label], score - truth[row, label], error)
            store(votes, label * LANES, score)
        precision, n_true = splat(0), 0
        for label in range(n_labels):
            if truth[row, label] == 1:
                score, rank, hits = load(votes, label * LANES), splat(0), splat(0)
                for other in range(n_labels):
                    as_high = 1 - greater(score, load(votes, other * LANES))
                    rank, hits = rank + as_high, fma(as_high, truth[row, other] & 1, hits)
                precision, n_true = precision + hits / rank, n_true + 1
        store(results, 2 * row * LANES, precision / n_true if n_true else splat(1))
        store(results, (2 * row + 1) * LANES, error)
