"""L-BFGS with a backtracking line search.

SciPy's holds the GIL, needs float64, and takes longer over a step than E takes to evaluate.
"""

from typing import Any

import numpy as np

from skml_ext._compute.jit import kernel, subroutine
from skml_ext._compute.simd import LANES, aligned_zeros, fma, load, store
from skml_ext._core.types import Array
from skml_ext.neural._curve import Curve, record
from skml_ext.neural._kernels import dot, flushed, objective
from skml_ext.neural._network import Objective, Perceptron

_MEMORY = 7
_SUFFICIENT_DECREASE = 1e-4
# A search that keeps failing has met a kink or rounding, and starts again from the gradient.
_MOST_FAILURES = 12
# Multiplications between returns to Python, where Ctrl-C is noticed: about a tenth of a second.
_WORK_PER_CALL = 2**30


def lbfgs(goal: Objective, network: Perceptron, alpha: float, curve: Curve) -> None:
    """An epoch is one evaluation of E and its gradient."""
    weights, shape = network.weights, network.shape
    gradient, trial, trial_gradient = (network.spare() for _ in range(3))
    history, curvatures = aligned_zeros(2 * _MEMORY, weights.size), np.zeros((_MEMORY, 2))
    arrays = weights, gradient, trial, trial_gradient, history, curvatures
    state = goal.error(weights, shape, alpha, gradient), 0.0, 0, _MOST_FAILURES
    cost = goal.multiplications() + 4 * _MEMORY * weights.size
    data = goal.rows, goal.targets, shape, goal.terms, float(alpha), goal.scratch
    while not curve.finished:
        table = curve.room_for(min(256, 1 + _WORK_PER_CALL // cost))
        state, n_epochs, converged = _epochs(data, arrays, state, table, curve.n_epochs, curve.rule)
        curve.reach(n_epochs, converged)


@kernel
def _epochs(
    data: Any,
    arrays: tuple[Array, Array, Array, Array, Array, Array],
    state: tuple[float, float, int, int],
    table: Array,
    epoch: int,
    rule: tuple[float, int],
) -> tuple[tuple[float, float, int, int], int, bool]:
    """Run until `table` is full or E has converged, so that threads seldom need the GIL."""
    rows, targets, shape, loss, alpha, scratch = data
    weights, gradient, trial, trial_gradient, history, curvatures = arrays
    (error, slope, n_pairs, failures), converged = state, False
    while epoch < len(table) and not converged:
        if failures == _MOST_FAILURES:
            steepness = np.sqrt(dot(gradient, 0, gradient, 0, gradient.size)) + 1e-30
            for k in range(0, weights.size, LANES):
                store(trial, k, fma(-0.1 / steepness, load(gradient, k), load(weights, k)))
            n_pairs, slope, failures = 0, -0.1 * steepness, 0
        new_error = objective(rows, targets, trial, shape, loss, alpha, scratch, trial_gradient)
        if new_error < error + _SUFFICIENT_DECREASE * min(slope, 0.0):
            error, failures = new_error, 0
            n_pairs, slope = _advance(
                weights, gradient, trial, trial_gradient, history, curvatures, n_pairs
            )
        else:
            bend = new_error - error - slope
            share = min(0.5, max(0.1, -slope / (2 * bend))) if bend > 0 else 0.1
            for k in range(0, weights.size, LANES):
                store(trial, k, fma(share, load(trial, k) - load(weights, k), load(weights, k)))
            slope, failures = slope * share, failures + 1
        converged = record(table, epoch, error, rule[0], rule[1])
        epoch += 1
    return (error, slope, n_pairs, failures), epoch, converged


@subroutine
def _add_multiple(out: Array, factor: float, source: Array, at: int) -> None:
    for k in range(0, out.size, LANES):
        store(out, k, fma(factor, load(source, at + k), load(out, k)))


@subroutine
def _advance(
    weights: Array,
    gradient: Array,
    trial: Array,
    trial_gradient: Array,
    history: Array,
    curvatures: Array,
    n_pairs: int,
) -> tuple[int, float]:
    """Move to `trial`, remember the step, and put the next point to try in `trial`.

    `history` is a ring of steps and their changes in gradient. Returns how many pairs have been
    remembered, and the slope of E along the new step.
    """
    size, memory = weights.size, len(curvatures)
    step = 2 * size * (n_pairs % memory)
    for k in range(0, size, LANES):
        store(history, step + k, load(trial, k) - load(weights, k))
        store(history, step + size + k, flushed(load(trial_gradient, k) - load(gradient, k)))
        store(weights, k, load(trial, k))
        store(gradient, k, load(trial_gradient, k))
        store(trial, k, -load(gradient, k))
    curvature = dot(history, step, history, step + size, size)
    change = dot(history, step + size, history, step + size, size)
    if curvature > 1e-10 * change and change > 0:
        curvatures[n_pairs % memory, 0] = curvature
        n_pairs += 1
        scale = curvature / change
    else:
        # E bends down along this step, so forget the past and stride twice as far downhill.
        n_pairs = 0
        length = dot(history, step, history, step, size)
        scale = 2 * np.sqrt(length / (dot(gradient, 0, gradient, 0, size) + 1e-30))

    oldest = max(0, n_pairs - memory)
    for pair in range(n_pairs - 1, oldest - 1, -1):
        slot = pair % memory
        curvatures[slot, 1] = dot(history, 2 * size * slot, trial, 0, size) / curvatures[slot, 0]
        _add_multiple(trial, -curvatures[slot, 1], history, 2 * size * slot + size)
    for k in range(0, size, LANES):
        store(trial, k, scale * load(trial, k))
    for pair in range(oldest, n_pairs):
        slot = pair % memory
        along = dot(history, 2 * size * slot + size, trial, 0, size) / curvatures[slot, 0]
        _add_multiple(trial, curvatures[slot, 1] - along, history, 2 * size * slot)
    slope = dot(gradient, 0, trial, 0, size)
    for k in range(0, size, LANES):
        store(trial, k, flushed(load(weights, k) + load(trial, k)))
    return n_pairs, slope
