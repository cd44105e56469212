"""The network's kernels against float64 NumPy, and its gradients against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from skml_ext._compute.scaling import Scaler
from skml_ext.base import Targets
from skml_ext.neural import _lbfgs
from skml_ext.neural import _solvers as solvers
from skml_ext.neural._curve import Curve
from skml_ext.neural._lbfgs import lbfgs
from skml_ext.neural._network import Loss, Objective

LOSSES = {"squared": Loss(), "distance": Loss(False, 0.7), "pairwise": Loss(True)}


def forward(layers, X):
    first, second = layers
    return np.tanh(np.tanh(X @ first[:-1] + first[-1]) @ second[:-1] + second[-1])


def naive_error(layers, X, Y, loss, alpha):
    total = 0.5 * alpha * sum((layer[:-1] ** 2).sum() for layer in layers)
    for y, labels in zip(forward(layers, X), Y == 1, strict=True):
        if loss[0]:
            pairs = np.exp(y[~labels][None, :] - y[labels][:, None])
            total += pairs.mean() if pairs.size else 0
            continue
        total += 0.5 * ((y - np.where(labels, 1, -1)) ** 2).sum()
        if labels.any() and not labels.all():
            total += loss[1] * np.exp(-0.5 * (y[labels].min() - y[~labels].max()))
    return total


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_unknown_cells_drop_out_and_weights_repeat_rows(loss):
    X, Y, plain, network, layers = setup(20, 4, 3, 5, loss, False)
    rng = np.random.default_rng(1)
    known, weights = rng.random(Y.shape) < 0.7, rng.integers(1, 4, len(Y))
    known[2] = False
    objective = Objective(plain.rows, 4, Targets(Y * known, known, weights * 1.0), 3, loss)

    def error(layers):
        return sum(
            naive_error(
                [layers[0], layers[1][:, known[row]]], X[[row]], Y[[row]][:, known[row]], loss, 0
            )
            for row in np.repeat(np.arange(len(Y)), weights)
        )

    gradient = network.spare()
    assert objective.error(network.weights, network.shape, 0.0, gradient) == pytest.approx(
        error(layers), rel=1e-5
    )
    for found, slope in zip(
        network.layers(gradient), finite_differences(layers, error=error), strict=True
    ):
        assert_allclose(found, slope, atol=2e-4)


def finite_differences(layers, *arguments, error=naive_error):
    slopes = [np.zeros_like(layer) for layer in layers]
    for layer, slope in zip(layers, slopes, strict=True):
        for at in np.ndindex(layer.shape):
            for sign in (1, -1):
                layer[at] += sign * 1e-6
                slope[at] += sign * error(layers, *arguments) / 2e-6
                layer[at] -= sign * 1e-6
    return slopes


def setup(n_rows, n_features, n_hidden, n_labels, loss, sparse):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features)) * (rng.random((n_rows, n_features)) < 0.6)
    Y = (rng.random((n_rows, n_labels)) < 0.4).astype(np.uint8)
    Y[0], Y[1] = 0, 1
    ones = np.ones(n_features)
    rows = Scaler(-9 * ones, 9 * ones, 0 * ones, ones, sparse).transform(X)
    problem = Objective(rows, n_features, Targets(Y), n_hidden, loss)
    network = problem.new_network(rng)
    for layer in network.layers():
        layer[:] = rng.normal(size=layer.shape) * 0.3
    return X, Y, problem, network, [layer.astype(float) for layer in network.layers()]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize(
    "sizes", [(75, 9, 3, 4), (11, 3, 17, 1), (10, 2, 9, 18), (9, 3, 70, 2)], ids=str
)
def test_error_outputs_and_gradient(sizes, loss, sparse):
    X, Y, problem, network, layers = setup(*sizes, loss, sparse)
    gradient = network.spare()
    error = problem.error(network.weights, network.shape, 0.3, gradient)
    assert error == pytest.approx(naive_error(layers, X, Y, loss, 0.3), rel=1e-5)
    assert error == problem.error(network.weights, network.shape, 0.3)
    assert_allclose(np.tanh(network.output_sums(problem.rows)), forward(layers, X), atol=2e-6)
    expected = finite_differences(layers, X, Y, loss, 0.3)
    for found, slope in zip(network.layers(gradient), expected, strict=True):
        assert_allclose(found, slope, atol=2e-4)
    assert np.count_nonzero(gradient) <= sum(layer.size for layer in layers)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize(
    ("sizes", "row_alpha"),
    [((9, 7, 3, 4), 0.1), ((5, 5, 17, 18), 0.1), ((30, 2, 2, 3), 9.0), ((9, 3, 70, 2), 0.1)],
)
def test_an_epoch_is_one_gradient_step_per_row(sizes, row_alpha, loss, sparse):
    X, Y, problem, network, layers = setup(*sizes, loss, sparse)
    order, rate = np.random.default_rng(1).permutation(len(X)), 0.05
    for row in order:
        slopes = finite_differences(layers, X[[row]], Y[[row]], loss, 0)
        for layer, slope in zip(layers, slopes, strict=True):
            layer -= rate * slope
            layer[:-1] /= 1 + rate * row_alpha
    problem.sweep(network, order, rate, row_alpha)
    for found, expected in zip(network.layers(), layers, strict=True):
        assert_allclose(found, expected, rtol=1e-3, atol=2e-6)


def errors_of(n_epochs, solver, *arguments):
    curve = Curve(n_epochs, 0, 10)
    solver(*arguments, curve)
    return curve.errors


def test_a_slow_start_is_not_taken_for_convergence():
    curve, errors = Curve(1000, 1e-3, 3), iter([9] * 20 + [8, 7, 6] + [5] * 99)
    while not curve.finished:
        curve.add(next(errors))
    assert curve.converged
    assert curve.errors == [9] * 20 + [8, 7, 6] + [5] * 4


def test_lbfgs_is_the_same_however_often_it_returns_to_python(monkeypatch):
    def errors():
        *_, problem, network, _ = setup(60, 5, 4, 3, LOSSES["distance"], False)
        return errors_of(300, lbfgs, problem, network, 1.0)

    at_once = errors()
    monkeypatch.setattr(_lbfgs, "_WORK_PER_CALL", 1)
    assert errors() == at_once


def test_lbfgs_reaches_scipys_minimum():
    X, Y, problem, network, layers = setup(40, 3, 2, 2, LOSSES["squared"], False)
    curve = errors_of(200, lbfgs, problem, network, 1.0)

    def error(flat):
        return naive_error([flat[:8].reshape(4, 2), flat[8:].reshape(3, 2)], X, Y, (False, 0), 1.0)

    start = np.concatenate([layer.ravel() for layer in layers])
    assert curve[-1] == pytest.approx(minimize(error, start).fun, rel=1e-4)
    assert curve[-1] < 0.9 * naive_error(layers, X, Y, (False, 0), 1.0)


@pytest.mark.parametrize("ratio", [1.0, 1.04])
def test_algorithm_1_keeps_undoes_and_adapts_as_defined(ratio):
    *_, problem, network, _ = setup(60, 5, 4, 3, LOSSES["distance"], False)
    twin, rng, rate = network.copy(), np.random.default_rng(0), 0.3
    errors, outcomes = [problem.error(twin.weights, twin.shape, 2.0)], set()
    for _ in range(40):
        trial = twin.copy()
        problem.sweep(trial, rng.permutation(60), rate, 2.0 / 60)
        new = problem.error(trial.weights, trial.shape, 2.0)
        factor = 1.05 if new < errors[-1] else 0.7 if new >= ratio * errors[-1] else 1
        twin, rate = trial if new < errors[-1] else twin, rate * factor
        errors.append(min(new, errors[-1]))
        outcomes.add(factor)
    arguments = problem, network, 2.0, 0.3, ratio, np.random.default_rng(0)
    assert errors_of(40, solvers.adaptive_sgd, *arguments) == errors[1:]
    assert outcomes == ({1.05, 0.7} if ratio == 1 else {1.05, 0.7, 1})


def test_vogl_steps_as_defined():
    X, Y, problem, network, layers = setup(12, 2, 2, 2, LOSSES["squared"], False)
    arguments, rate, steps, errors = (X, Y, (False, 0), 0.5), 1.0, [0, 0], []
    error = naive_error(layers, *arguments)
    for _ in range(15):
        slopes = finite_differences(layers, *arguments)
        steps = [0.9 * step - rate * slope for step, slope in zip(steps, slopes, strict=True)]
        trial = [layer + step for layer, step in zip(layers, steps, strict=True)]
        new = naive_error(trial, *arguments)
        if new > 1.04 * error:
            rate, steps = 0.7 * rate, [0, 0]
        else:
            layers, rate, error = trial, rate * (1.05 if new < error else 1), new
        errors.append(error)
    assert len(set(errors)) < len(errors)
    curve = errors_of(15, solvers.vogl, problem, network, 0.5, 1.0, 0.9)
    assert_allclose(curve, errors, rtol=1e-3)
