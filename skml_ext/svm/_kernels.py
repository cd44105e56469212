"""Block coordinate descent on Rank-SVM's dual.

A row has one variable for each pair of a relevant and an irrelevant label, from 0 to the row's cap.
Its coefficient for a label is the sum of its variables where that label is the relevant one, less
the sum where it is the irrelevant one.
"""

from typing import NamedTuple

import numpy as np

from skml_ext._compute.jit import kernel, subroutine
from skml_ext._compute.simd import (
    LANES,
    fma,
    greater,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
)
from skml_ext._core.types import Array

# A score so low that the variables in the padding stay at 0.
_PADDING_SCORE = -1e30
_MOST_NEWTON_STEPS = 30


class LabelPairs(NamedTuple):
    labels: Array  # each row's labels, the relevant ones first
    n_relevant: Array
    caps: Array
    starts: Array  # of each row's variables
    variables: Array  # for each relevant label, the irrelevant ones, padded to whole vectors


@subroutine
def _arrange(pairs: LabelPairs, row: int, scores: Array, ranked: Array) -> int:
    """Copy a row's scores in its label order, and return how many variables a relevant one has."""
    n_labels = pairs.labels.shape[1]
    for place in range(n_labels):
        ranked[place] = scores[pairs.labels[row, place]]
    store(ranked, n_labels, splat(_PADDING_SCORE))
    return (pairs.starts[row + 1] - pairs.starts[row]) // max(pairs.n_relevant[row], 1)


@subroutine
def _row_losses(pairs: LabelPairs, row: int, ranked: Array, width: int) -> tuple[float, float]:
    """The row's hinge loss and its share of the duality gap."""
    n_relevant, cap = pairs.n_relevant[row], pairs.caps[row]
    loss = gap = splat(0.0)
    for upper in range(n_relevant):
        for at in range(0, width, LANES):
            variables = load(pairs.variables, pairs.starts[row] + upper * width + at)
            violations = load(ranked, n_relevant + at) + (1 - ranked[upper])
            hinges = maximum(violations, 0.0)
            loss += hinges
            gap += fma(cap - variables, hinges, variables * (hinges - violations))
    return cap * lane_sum(loss), lane_sum(gap)


@kernel
def measure(pairs: LabelPairs, rows: Array, scores: Array) -> tuple[float, float]:
    """The hinge loss and the duality gap of some rows."""
    ranked = np.empty(pairs.labels.shape[1] + LANES, dtype=np.float32)
    loss = gap = 0.0
    for at in range(len(rows)):
        width = _arrange(pairs, rows[at], scores[at], ranked)
        row_loss, row_gap = _row_losses(pairs, rows[at], ranked, width)
        loss += row_loss
        gap += row_gap
    return loss, gap


@subroutine
def _total_step(variables: Array, targets: Array, cap: float) -> float:
    """The t by which the variables grow in all when each moves to clip(target − t, 0, cap).

    The equation is piecewise linear: Newton's method, with bisection as a safeguard.
    """
    step = low = high = tolerance = 0.0
    for attempt in range(_MOST_NEWTON_STEPS):
        growth = free = size = splat(0.0)
        for at in range(0, len(variables), LANES):
            moved = minimum(maximum(load(targets, at) - step, 0.0), cap)
            growth += moved - load(variables, at)
            free += greater(moved, 0.0) * greater(cap, moved)
            size += moved
        excess = lane_sum(growth) - step
        if attempt == 0:
            low, high, tolerance = min(excess, 0.0), max(excess, 0.0), 1e-3 * abs(excess)
        if abs(excess) <= tolerance + 1e-7 * lane_sum(size):
            break
        low, high = (step, high) if excess > 0 else (low, step)
        step += excess / (1 + lane_sum(free))
        if attempt > 0 and not low < step < high:
            step = (low + high) / 2
    return step


@subroutine
def _descend_row(
    pairs: LabelPairs, row: int, curvature: float, ranked: Array, targets: Array, moves: Array
) -> None:
    """Optimise the variables of each relevant label together, and note the coefficients' moves.

    They all pull on that label's score, so one at a time would take about a pass per label.
    """
    n_relevant, cap, width = pairs.n_relevant[row], pairs.caps[row], len(targets)
    for at in range(0, width, LANES):
        store(moves, n_relevant + at, splat(0.0))
    for upper in range(n_relevant):
        start = pairs.starts[row] + upper * width
        variables = pairs.variables[start : start + width]
        for at in range(0, width, LANES):
            violations = load(ranked, n_relevant + at) + (1 - ranked[upper])
            target = fma(violations, 1 / curvature, load(variables, at))
            store(targets, at, target + load(moves, n_relevant + at))
        step = _total_step(variables, targets, cap)
        growth = splat(0.0)
        for at in range(0, width, LANES):
            moved = minimum(maximum(load(targets, at) - step, 0.0), cap)
            change = moved - load(variables, at)
            store(variables, at, moved)
            store(moves, n_relevant + at, load(moves, n_relevant + at) - change)
            growth += change
        moves[upper] = lane_sum(growth)


@kernel
def descend(
    pairs: LabelPairs,
    gram: Array,
    penalty: float,
    rows: Array,
    scores: Array,
    coefficients: Array,
    panels: Array,
    sums: Array,
) -> float:
    """Visit `rows`, whose current `scores` are given, and return the gap that they had.

    The kernel is `gram + penalty`. `panels` is the float32 copy of `coefficients` that the next
    scores are computed from, and `sums` holds their sums over the rows.
    """
    n_labels, stride = pairs.labels.shape[1], scores.shape[1]
    scratch = np.empty((4, stride + LANES), dtype=np.float32)
    ranked, targets, moves, change = scratch[0], scratch[1], scratch[2], scratch[3]
    store(change, stride - LANES, splat(0.0))
    gap = 0.0
    for at in range(len(rows)):
        row = rows[at]
        width = _arrange(pairs, row, scores[at], ranked)
        row_gap = _row_losses(pairs, row, ranked, width)[1]
        if row_gap == 0:
            continue
        gap += row_gap
        # Only the sigmoid kernel or rounding can make the diagonal negative.
        curvature = max(gram[row, row], 0.0) + penalty
        _descend_row(pairs, row, curvature, ranked, targets[:width], moves)
        for place in range(n_labels):
            label = pairs.labels[row, place]
            change[label] = moves[place]
            coefficients[row, label] += moves[place]
            sums[label] += moves[place]
            panels[label // LANES, row, label % LANES] = coefficients[row, label]
        for later in range(at + 1, len(rows)):
            similarity = gram[row, rows[later]] + penalty
            for start in range(0, stride, LANES):
                position = later * stride + start
                moved = fma(similarity, load(change, start), load(scores, position))
                store(scores, position, moved)
    return gap
