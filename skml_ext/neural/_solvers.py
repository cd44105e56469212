"""Training schedules. Each changes a network in place and yields E after every epoch."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from skml_ext._simd import aligned_zeros
from skml_ext.neural import _kernels as kernels
from skml_ext.neural._network import Network, Problem

# The paper's a, b and φ.
_GROWTH, _SHRINKAGE, _VOGL_RATIO = 1.05, 0.7, 1.04
_LBFGS_MEMORY = 7
_SUFFICIENT_DECREASE = 1e-4


def constant_sgd(
    problem: Problem, network: Network, alpha: float, rate: float, rng: np.random.Generator
) -> Iterator[float]:
    while True:
        yield problem.sweep(network, rng.permutation(problem.n_rows), rate, alpha / problem.n_rows)


def adaptive_sgd(
    problem: Problem,
    network: Network,
    alpha: float,
    rate: float,
    error_ratio: float,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Algorithm 1: an epoch stands only if E, on the new weights, has fallen."""
    weights, kept = network.weights, network.weights.copy()
    error = problem.error(weights, network.shape, alpha)
    while True:
        problem.sweep(network, rng.permutation(problem.n_rows), rate, alpha / problem.n_rows)
        new_error = problem.error(weights, network.shape, alpha)
        if new_error < error:
            kept[:], error = weights, new_error
            rate *= _GROWTH
        else:
            weights[:] = kept
            # Written so that NaN shrinks the rate too. The floor keeps it clear of subnormals.
            if new_error == error or not new_error < error_ratio * error:
                rate = max(rate * _SHRINKAGE, 1e-12)
        yield error


def vogl(
    problem: Problem, network: Network, alpha: float, rate: float, momentum: float
) -> Iterator[float]:
    """One step an epoch, with momentum. E may rise a little, so the network keeps the best."""
    weights, gradient, trial, trial_gradient, step = (network.spare() for _ in range(5))
    weights[:] = network.weights
    lowest = error = problem.error(weights, network.shape, alpha, gradient)
    while True:
        with np.errstate(over="ignore", invalid="ignore"):
            step = momentum * step - rate * gradient
            step[abs(step) < kernels.NEGLIGIBLE] = 0
            np.add(weights, step, out=trial)
        new_error = problem.error(trial, network.shape, alpha, trial_gradient)
        if new_error <= _VOGL_RATIO * error:
            rate *= _GROWTH if new_error < error else 1
            weights, trial, gradient, trial_gradient = trial, weights, trial_gradient, gradient
            error = new_error
        else:
            rate *= _SHRINKAGE
            step[:] = 0
        if error < lowest:
            network.weights[:], lowest = weights, error
        yield error


def lbfgs(problem: Problem, network: Network, alpha: float) -> Iterator[float]:
    """L-BFGS with a backtracking line search.

    SciPy's holds the GIL, needs float64, and takes longer over a step than E takes to evaluate.
    """
    weights, shape = network.weights, network.shape
    gradient, trial, trial_gradient = (network.spare() for _ in range(3))
    history = aligned_zeros(2 * _LBFGS_MEMORY, weights.size)
    curvatures = np.zeros((_LBFGS_MEMORY, 2))
    error = problem.error(weights, shape, alpha, gradient)
    while True:
        steepness = math.sqrt(np.square(gradient, dtype=float).sum()) + 1e-30
        trial[:] = weights - np.float32(0.1 / steepness) * gradient
        n_pairs, slope, failures = 0, -0.1 * steepness, 0
        # A search that keeps failing has met a kink or rounding: start again from the gradient.
        while failures < 12:
            new_error = problem.error(trial, shape, alpha, trial_gradient)
            if new_error < error + _SUFFICIENT_DECREASE * min(slope, 0):
                error, failures = new_error, 0
                n_pairs, slope = kernels.lbfgs_advance(
                    weights, gradient, trial, trial_gradient, history, curvatures, n_pairs
                )
            else:
                bend = new_error - error - slope
                share = min(0.5, max(0.1, -slope / (2 * bend))) if bend > 0 else 0.1
                trial[:] = weights + share * (trial - weights)
                slope, failures = slope * share, failures + 1
            yield error


def run(
    epochs: Iterator[float],
    max_iter: int,
    tol: float,
    patience: int,
    report: Callable[[int, float, bool], None] = lambda epoch, error, last: None,
) -> tuple[list[float], bool]:
    """Return E by epoch, and whether it converged.

    It has converged when `patience` epochs lower the best E by less than the share `tol` each.
    """
    curve: list[float] = []
    best: list[float] = []
    for error in islice(epochs, max_iter):
        curve.append(error)
        if not math.isfinite(error):
            break
        # Epochs spent finding a usable step size are no sign of convergence.
        if len(best) != 1 or error != best[0] or len(curve) > 10 * patience:
            best.append(min(error, best[-1]) if best else error)
        converged = (
            tol > 0
            and len(best) > patience
            and best[-patience - 1] - best[-1] <= tol * patience * best[-1]
        )
        report(len(curve), error, converged)
        if converged:
            return curve, True
    return curve, False
