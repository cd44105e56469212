"""Coordinate descent on Rank-SVM's dual.

A row has one variable for each pair of a relevant and an irrelevant label, from 0 to the row's cap.
Its coefficient for a label is the sum of its variables where that label is the relevant one, less
the sum where it is the irrelevant one.
"""

from typing import NamedTuple

import numpy as np

from skml_ext._jit import kernel, subroutine
from skml_ext._simd import LANES, fma, load, store
from skml_ext._types import Array


class Pairs(NamedTuple):
    labels: Array  # each row's labels, the relevant ones first
    n_relevant: Array
    caps: Array
    starts: Array  # of each row's variables
    variables: Array


@subroutine
def _row_losses(pairs: Pairs, row: int, ranked: Array) -> tuple[float, float]:
    """The row's hinge loss and its share of the duality gap, from its scores in label order."""
    n_relevant = pairs.n_relevant[row]
    lower = ranked[n_relevant:]
    loss = covered = 0.0
    for upper in range(n_relevant):
        variables = pairs.variables[pairs.starts[row] + upper * len(lower) :]
        for other in range(len(lower)):
            violation = 1 - ranked[upper] + lower[other]
            loss += max(violation, 0.0)
            covered += variables[other] * violation
    return pairs.caps[row] * loss, pairs.caps[row] * loss - covered


@kernel
def measure(pairs: Pairs, rows: Array, scores: Array) -> tuple[float, float]:
    """The hinge loss and the duality gap of some rows."""
    ranked = np.empty(pairs.labels.shape[1])
    loss = gap = 0.0
    for at in range(len(rows)):
        for place in range(len(ranked)):
            ranked[place] = scores[at, pairs.labels[rows[at], place]]
        row_loss, row_gap = _row_losses(pairs, rows[at], ranked)
        loss += row_loss
        gap += row_gap
    return loss, gap


@subroutine
def _descend_row(pairs: Pairs, row: int, curvature: float, ranked: Array, moves: Array) -> None:
    """Optimise each of the row's variables in turn, adding the coefficients' changes to `moves`."""
    n_relevant, cap, rate = pairs.n_relevant[row], pairs.caps[row], 0.5 / curvature
    lower, lower_moves = ranked[n_relevant:], moves[n_relevant:]
    for upper in range(n_relevant):
        variables = pairs.variables[pairs.starts[row] + upper * len(lower) :]
        score = ranked[upper]
        for other in range(len(lower)):
            old, violation = variables[other], 1 - score + lower[other]
            if (old == 0 and violation <= 0) or (old == cap and violation >= 0):
                continue
            variables[other] = min(max(old + rate * violation, 0.0), cap)
            step = np.float64(variables[other]) - old
            score += step * curvature
            lower[other] -= step * curvature
            moves[upper] += step
            lower_moves[other] -= step
        ranked[upper] = score


@kernel
def descend(
    pairs: Pairs, gram: Array, rows: Array, scores: Array, coefficients: Array, panels: Array
) -> float:
    """Visit `rows`, whose current `scores` are given, and return the gap that they had.

    `panels` is the float32 copy of `coefficients` that the next scores are computed from.
    """
    n_labels, width = pairs.labels.shape[1], scores.shape[1]
    ranked, moves = np.empty(n_labels), np.empty(n_labels)
    change = np.zeros(width, dtype=np.float32)
    gap = 0.0
    for at in range(len(rows)):
        row, labels = rows[at], pairs.labels[rows[at]]
        for place in range(n_labels):
            ranked[place], moves[place] = scores[at, labels[place]], 0.0
        row_gap = _row_losses(pairs, row, ranked)[1]
        if row_gap <= 0:
            continue
        gap += row_gap
        _descend_row(pairs, row, np.float64(gram[row, row]), ranked, moves)
        for place in range(n_labels):
            label = labels[place]
            change[label] = moves[place]
            coefficients[row, label] += moves[place]
            panels[label // LANES, row, label % LANES] = coefficients[row, label]
        for later in range(at + 1, len(rows)):
            similarity = gram[row, rows[later]]
            for start in range(0, width, LANES):
                position = later * width + start
                store(
                    scores, position, fma(similarity, load(change, start), load(scores, position))
                )
    return gap
