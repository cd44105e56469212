"""Training schedules. Each changes a network in place, and adds each epoch's E to its curve."""

import numpy as np

from skml_ext.neural import _kernels as kernels
from skml_ext.neural._curve import Curve
from skml_ext.neural._network import Objective, Perceptron

# The paper's a, b and φ.
_GROWTH, _SHRINKAGE, _VOGL_RATIO = 1.05, 0.7, 1.04
# A rare label, or one that has long been absent, saturates its output. A floor under the slope of
# tanh lets its few positive rows wake it.
LEAST_SLOPE = 0.5
# Fewer rows than this get more epochs, for as many updates.
_ROWS_PER_PASS, _MOST_STRETCH = 1000, 8


def annealed_sgd(
    objective: Objective,
    network: Perceptron,
    alpha: float,
    rate: float,
    least_slope: float,
    passes: int,
    rng: np.random.Generator,
) -> None:
    """A few epochs at a rate that falls to nothing, with no check of E."""
    n_rows = objective.n_rows
    n_epochs = round(passes * min(_MOST_STRETCH, max(1, _ROWS_PER_PASS / n_rows)))
    for epoch in range(n_epochs):
        now = rate * (1 - epoch / n_epochs)
        objective.sweep(network, rng.permutation(n_rows), now, alpha / n_rows, least_slope)


def constant_sgd(
    objective: Objective,
    network: Perceptron,
    alpha: float,
    rate: float,
    rng: np.random.Generator,
    curve: Curve,
) -> None:
    while not curve.finished:
        order = rng.permutation(objective.n_rows)
        curve.add(objective.sweep(network, order, rate, alpha / objective.n_rows))


def adaptive_sgd(
    objective: Objective,
    network: Perceptron,
    alpha: float,
    rate: float,
    error_ratio: float,
    rng: np.random.Generator,
    curve: Curve,
) -> None:
    """Algorithm 1: an epoch stands only if E, on the new weights, has fallen."""
    weights, kept = network.weights, network.weights.copy()
    error = objective.error(weights, network.shape, alpha)
    while not curve.finished:
        objective.sweep(network, rng.permutation(objective.n_rows), rate, alpha / objective.n_rows)
        new_error = objective.error(weights, network.shape, alpha)
        if new_error < error:
            kept[:], error = weights, new_error
            rate *= _GROWTH
        else:
            weights[:] = kept
            # Written so that NaN shrinks the rate too. The floor keeps it clear of subnormals.
            if new_error == error or not new_error < error_ratio * error:
                rate = max(rate * _SHRINKAGE, 1e-12)
        curve.add(error)


def vogl(
    objective: Objective,
    network: Perceptron,
    alpha: float,
    rate: float,
    momentum: float,
    curve: Curve,
) -> None:
    """One step an epoch, with momentum. E may rise a little, so the network keeps the best."""
    weights, gradient, trial, trial_gradient, step = (network.spare() for _ in range(5))
    weights[:] = network.weights
    lowest = error = objective.error(weights, network.shape, alpha, gradient)
    while not curve.finished:
        with np.errstate(over="ignore", invalid="ignore"):
            step = momentum * step - rate * gradient
            step[abs(step) < kernels.NEGLIGIBLE] = 0
            np.add(weights, step, out=trial)
        new_error = objective.error(trial, network.shape, alpha, trial_gradient)
        if new_error <= _VOGL_RATIO * error:
            rate *= _GROWTH if new_error < error else 1
            weights, trial, gradient, trial_gradient = trial, weights, trial_gradient, gradient
            error = new_error
        else:
            rate *= _SHRINKAGE
            step[:] = 0
        if error < lowest:
            network.weights[:], lowest = weights, error
        curve.add(error)
