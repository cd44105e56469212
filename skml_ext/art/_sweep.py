"""Judge a network on held-out rows at 16 activation thresholds at once, one in each lane."""

import numpy as np

from skml_ext._compute.jit import frozen, kernel, subroutine
from skml_ext._compute.rows import Rows, SparseRows, as_matrix
from skml_ext._compute.simd import (
    LANES,
    Vector,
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
    results, ballots = aligned_zeros(len(truth), 2, LANES), artmap.ballots(0, readout)
    n_columns = 2 * artmap.n_labels + 1
    by_column = as_matrix(ballots.counts, n_columns).tocsc()
    starts, places = by_column.indptr.astype(np.int64), LANES * by_column.indices.astype(np.int64)
    ballots = ballots._replace(counts=SparseRows(starts, places, by_column.data.astype(np.float32)))
    scratch = aligned_zeros(by_column.shape[0], LANES), aligned_zeros(n_columns, LANES)
    widest = readout._replace(threshold=float(thresholds.max()))
    for block, fired in artmap.voters[0].fire(rows, widest):
        given = fired, readout, readout.prior_rows, frozen(thresholds), ballots
        _sweep(*given, frozen(truth[block]), *scratch, results[block])
    return results[:, 0], results[:, 1]


@subroutine
def _weigh(
    fired: Fired, row: int, readout: Readout, thresholds: Array, ballots: Ballots, weights: Array
) -> None:
    """What each owner's vote weighs, at each threshold."""
    highest = fired.highest[row]
    # Measured down from T_max, since float32 could not tell the activations themselves apart.
    for lane in range(LANES):
        narrower = Readout(readout.choice, readout.rule, thresholds[lane])
        weights[0, lane] = highest - least_kept(narrower, fired.lowest[row], highest)
    reach = load(weights, 0)
    steepness = 1 / reach
    for owner in range(len(weights)):
        store(weights, owner * LANES, splat(0))
    for entry in range(fired.starts[row], fired.starts[row + 1]):
        value = element(fired.activations, entry)
        if readout.rule == GRADED_RULE:
            weight = maximum(fma(value - highest, steepness, 1), 0)
            weight = weight * weight
        else:
            weight = value * (1 - greater(highest - value, reach))
        prototype = element(fired.prototypes, entry)
        at = element(ballots.owners, prototype) * LANES
        store(weights, at, fma(weight, element(ballots.scales, prototype), load(weights, at)))


@subroutine
def _vote(weights: Array, counts: SparseRows, k: int) -> Vector:
    return load(weights, element(counts.columns, k)) * element(counts.values, k)


@subroutine
def _count_votes(weights: Array, counts: SparseRows, votes: Array) -> None:
    for column in range(len(votes)):
        total, start, end = splat(0), counts.starts[column], counts.starts[column + 1]
        for k in range(start, end - 1, 2):
            total += _vote(weights, counts, k) + _vote(weights, counts, k + 1)
        if (end - start) % 2:
            total += _vote(weights, counts, end - 1)
        store(votes, column * LANES, total)


@kernel
def _sweep(
    fired: Fired,
    readout: Readout,
    prior_rows: float,
    thresholds: Array,
    ballots: Ballots,
    truth: Array,
    weights: Array,
    votes: Array,
    results: Array,
) -> None:
    """`ballots` comes with its counts by column, and owners' places in `weights` for indices."""
    n_labels = truth.shape[1]
    for row in range(len(truth)):
        _weigh(fired, row, readout, thresholds, ballots, weights)
        _count_votes(weights, ballots.counts, votes)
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
