"""The vote's own members and its stack, against naive versions."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from skml_ext._core.holdout import HeldOut
from skml_ext._core.targets import check_targets
from skml_ext.ensemble._rare_labels import kinder_cut
from skml_ext.ensemble._stack import CellSample, Stack, regress
from skml_ext.ensemble.members import _kernel_ridge, _tree_kernels
from skml_ext.ensemble.members._cholesky import Cholesky
from skml_ext.ensemble.members._kernel_ridge import KernelRidge
from skml_ext.ensemble.members._trees import BoostedTrees
from skml_ext.metrics import auc_macro, f1_macro, f1_micro, log_loss
from skml_ext.thresholds import learn_cut


def naive_boosting(X, y, weights, rounds, rate=0.15, ridge=3):
    positives = weights @ y
    margins = np.full(len(y), np.log((positives + 0.5) / (weights.sum() - positives + 0.5)))
    tests = [column > value for column in X.T for value in np.unique(column)[:-1]]
    for _ in range(rounds):
        scores = expit(margins)
        slopes, curvatures = weights * (y - scores), weights * scores * (1 - scores)

        def step(rows, slopes=slopes, curvatures=curvatures):
            return slopes[rows].sum() / (curvatures[rows].sum() + ridge)

        def gain(parts, slopes=slopes, step=step):
            return sum(step(rows) * slopes[rows].sum() for rows in parts)

        nodes = [np.ones(len(y), bool)]
        for _ in range(3):
            pairs = (max(((n & ~t, n & t) for t in tests), key=gain) for n in nodes)
            nodes = [child for pair in pairs for child in pair]
        for rows in nodes:
            margins[rows] += rate * step(rows)
    return margins


def test_boosted_trees_match_a_naive_booster():
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 3, (300, 4)) * (rng.random((300, 4)) < [1, 1, 0.5, 0.2]) * 1.0
    X[rng.random(300) < 0.2, 0] = np.nan
    y = rng.random((300, 18)) < expit(np.nan_to_num(X, nan=3) @ rng.normal(size=(4, 18)) - 1)
    known, weights = rng.random(y.shape) < 0.8, rng.uniform(0.5, 2, 300)
    model = BoostedTrees(10, random_state=0).fit(X, np.where(known, y, np.nan), weights)
    margins = model.decision_function(X)
    for label in (0, 9, 17):
        rows = known[:, label]
        expected = naive_boosting(np.nan_to_num(X, nan=-9), y[:, label], weights * rows, 10)
        assert_allclose(margins[rows, label], expected[rows], atol=1e-4)
    assert_array_equal(model.decision_function(sp.csr_matrix(X)), margins)


@pytest.mark.parametrize("seed", range(20))
def test_bins_follow_the_edges_and_set_zeros_and_gaps_apart(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers(1, 2000)).round(rng.integers(4)) + 1e-5
    values[rng.random(len(values)) < rng.random() / 2] = -np.inf
    edges, bins = np.full((1, 31), np.inf), np.empty(len(values), np.uint8)
    zero, count = _tree_kernels.bin_column(values, np.sort(np.append(values, 0)), edges, bins)
    assert_array_equal(bins, np.searchsorted(edges[0], values))
    assert_array_equal(np.unique(np.append(bins, zero)), np.arange(count))
    assert zero not in bins
    assert not set(bins[values == -np.inf]) & set(bins[values > -np.inf])


def test_boosted_trees_find_a_few_telling_columns_among_thousands():
    rng = np.random.default_rng(0)
    X = (rng.random((900, 2000)) < 0.05) * 1.0
    y = X[:, [7, 1500]] + X[:, [900, 1999]] > 0
    model = BoostedTrees(40, random_state=0).fit(X[:600], y[:600])
    assert auc_macro(y[600:], model.predict_proba(X[600:])) > 0.99


def test_the_factor_solves_extends_and_fills_as_plain_algebra_does():
    rng = np.random.default_rng(0)
    points, values = rng.normal(size=(600, 8)), rng.normal(size=(600, 3)).astype(np.float32)
    matrix = np.exp(-cdist(points, points) / 2) + 0.15 * np.eye(600)
    factor = Cholesky(lambda a, b: matrix[a:b, :b].astype(np.float32), [400, 600])
    assert_allclose(factor.solve(values), np.linalg.solve(matrix, values), atol=1e-3)
    expected = matrix[400:, :400] @ np.linalg.solve(matrix[:400, :400], values[:400])
    assert_allclose(factor.extend(values[:400]), expected, atol=1e-3)
    unknown = rng.random(values.shape) < [0, 0.2, 0.7]
    for found, column, gaps in zip(
        factor.filled(values, unknown).T, values.T, unknown.T, strict=True
    ):
        solved = np.linalg.solve(matrix[~gaps][:, ~gaps], column[~gaps])
        assert_allclose(found, np.where(gaps, matrix[:, ~gaps] @ solved, column), atol=0.1)


def test_kernel_ridge_matches_its_formula_with_copies_and_weights():
    rng = np.random.default_rng(0)
    distinct = rng.uniform(1, 2, (80, 50)) * (rng.random((80, 50)) < np.linspace(0.03, 0.4, 50))
    X, y = distinct[np.append(np.arange(80), np.arange(30))], rng.random((110, 3)) < 0.4
    weights, new = rng.uniform(0.5, 2, 110), (distinct[:9] + distinct[9:18]) / 2
    model = KernelRidge("none", focus=0, random_state=0).fit(X, y, weights)
    unit = (1.5**2) / (2 * distinct.var(axis=0).sum())

    def kernel(rows):
        return np.exp(-np.sqrt(unit * cdist(rows, X, "sqeuclidean") + 1e-3))

    prior = np.average(y, axis=0, weights=weights)
    outputs = prior + kernel(new) @ np.linalg.solve(kernel(X) + np.diag(0.15 / weights), y - prior)
    assert_allclose(model.decision_function(new), _kernel_ridge._log_odds(outputs), atol=2e-3)


@pytest.mark.parametrize("member", [KernelRidge("standard"), BoostedTrees(10, random_state=0)])
def test_held_out_scores_do_not_depend_on_the_held_out_labels(member):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 600)), rng.random((100, 1)) < 0.5
    splits, changed = [(np.arange(70), np.arange(70, 100))], np.vstack([y[:70], ~y[70:]])
    a, b = (member._fit_on_splits(X, check_targets(Y), splits).outputs for Y in (y, changed))
    assert_array_equal(a, b)


def test_the_stacks_regression_is_a_logistic_one():
    rng = np.random.default_rng(0)
    features, weights = np.vstack([rng.normal(size=(3, 900)), np.ones(900)]), rng.random(900)
    truth = rng.random(900) < expit([1, -2, 0, 1] @ features)
    coef = regress(features, CellSample(None, None, truth, weights), np.zeros(4), 2).coef
    peer = LogisticRegression(C=0.5, tol=1e-8).fit(features[:3].T, truth, weights)
    assert_allclose(coef, [*peer.coef_[0], *peer.intercept_], atol=0.02)


@pytest.fixture(scope="module")
def evidence():
    """Two independent halves of the true log-odds, for labels from common to rare."""
    rng = np.random.default_rng(0)
    halves = 1.5 * rng.normal(size=(2, 6000, 30)) - np.linspace(0.5, 4, 30)
    chances = expit(halves.sum(axis=0))
    return halves, chances, check_targets(rng.random(chances.shape) < chances)


def test_the_stack_adds_up_evidence_and_drops_noise(evidence):
    halves, chances, truth = evidence
    noise = np.random.default_rng(1).normal(size=chances.shape)
    tests = [HeldOut(expit(part), truth, np.arange(6000)) for part in (halves[0], noise, halves[1])]
    stack, kept = Stack.learn(tests, np.zeros(3), truth, 5e-4, 3, 0)
    assert_array_equal(kept, [0, 2])
    assert_allclose(stack.weights.mean(axis=1), 1, atol=0.05)
    assert log_loss(truth, expit(stack(expit(halves)))) < 1.002 * log_loss(truth, chances)


def test_the_kinder_cut_finds_rare_labels_but_never_at_micro_f1s_cost(evidence):
    _, chances, truth = evidence
    cut = learn_cut(chances, truth, "auto")
    before, after = cut(chances), kinder_cut(cut, chances, truth, 0.1)(chances)
    assert f1_macro(truth, after) > f1_macro(truth, before) + 0.003
    assert f1_micro(truth, after) > f1_micro(truth, before) - 0.002
    cut = learn_cut(chances**0.2, truth, "auto")
    assert kinder_cut(cut, chances**0.2, truth, 0.1) is cut
