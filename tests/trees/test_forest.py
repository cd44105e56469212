"""LabelForest, against naive walks, votes and gains."""

import dataclasses
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from skml_ext import LabelForest
from skml_ext._core.targets import check_targets
from skml_ext.trees._grove import Splits
from skml_ext.trees._planting import Planter, label_cells

LAYOUTS = pytest.mark.parametrize("density", [1, 0.15, 0], ids=["dense", "patchy", "sparse"])


def problem(density, seed=0, n_rows=160, missing=0.0, unknown=0.0):
    """A density of 0 stands for a patchy table with so many empty columns that it stays sparse."""
    rng, n_empty, density = np.random.default_rng(seed), 0 if density else 130, density or 0.15
    X = rng.normal(size=(n_rows, 20)).round(2)
    X[:, 1:] *= rng.random((n_rows, 19)) < density
    y = (X[:, :1] + X[:, 1:6] + 0.3 * rng.normal(size=(n_rows, 5)) > 0.6).astype(float)
    X[rng.random(X.shape) < missing] = np.nan
    y[rng.random(y.shape) < unknown] = np.nan
    return np.pad(X, [(0, 0), (0, n_empty)]), y


def goes_above(splits, split, X):
    feature, missing_above = divmod(splits.links[split, 2], 2)
    values = X[..., feature]
    return np.where(np.isnan(values), missing_above, values > splits.thresholds[split]) > 0


def walk(splits, node, row):
    while node >= 0:
        node = splits.links[node, int(goes_above(splits, node, row))]
    return -1 - node


def gain(y, weights, side, scales):
    """The fall in squared error, with unknown cells at their label's mean."""

    def error(rows):
        mean = np.average(filled[rows], axis=0, weights=weights[rows])
        return weights[rows] @ (filled[rows] - mean) ** 2 @ scales**2

    means = weights @ np.nan_to_num(y) / np.maximum(weights @ ~np.isnan(y), 1e-9)
    filled = np.where(np.isnan(y), means, y)
    return error(side | ~side) - error(side) - error(~side)


def grow(X, y, weights, scales, least=1, n_candidates=17):
    planter = Planter(X, label_cells(check_targets(y)), weights, scales, np.random.default_rng(0))
    bags = np.ones((3, len(y)), dtype=bool)
    grown = planter.grow(bags, np.arange(3), np.full(3, least), n_candidates)
    return *Splits.join([grown]), grown.gains


@LAYOUTS
@pytest.mark.parametrize("least", [1, 4])
def test_splits_gains_and_leaves_match_a_naive_account(density, least):
    X, y = problem(density, missing=0.04, unknown=0.2)
    rng = np.random.default_rng(1)
    weights, scales = rng.uniform(0.2, 1, len(y)), rng.uniform(0.5, 2, 5)
    splits, leaves, gains = grow(X, y, weights, scales, least)
    expected = np.zeros(X.shape[1])
    pending = [(root, tree, np.arange(len(y))) for tree, root in enumerate(splits.roots)]
    while pending:
        node, tree, rows = pending.pop()
        assert len(rows) >= least
        if node < 0:
            assert (leaves[rows, tree] == -1 - node).all()
            is_mixed = ((y[rows] == 1).any(axis=0) & (y[rows] == 0).any(axis=0)).any()
            assert least > 1 or not is_mixed or len(np.unique(np.nan_to_num(X[rows]), axis=0)) == 1
            continue
        above = goes_above(splits, node, X[rows])
        expected[splits.links[node, 2] // 2] += gain(y[rows], weights[rows], above, scales)
        pending += [(splits.links[node, side], tree, rows[above == side]) for side in (0, 1)]
    assert_allclose(gains, expected, rtol=1e-4)


@pytest.mark.parametrize("density", [0.5, 0], ids=["dense", "sparse"])
def test_the_best_candidate_wins(density):
    for seed in range(5):
        X, y = problem(density, seed, unknown=0.1)
        X, weights, scales = (X > 0.3).astype(float) + (density > 0.2), np.ones(len(y)), np.ones(5)
        splits, _, _ = grow(X, y, weights, scales, n_candidates=999)
        best = np.argmax([gain(y, weights, column > column.min(), scales) for column in X.T[:20]])
        assert (splits.links[splits.roots, 2] // 2 == best).all()


@LAYOUTS
def test_scores_are_the_known_cells_of_the_rows_that_share_a_leaf(density):
    X, y = problem(density, missing=0.04, unknown=0.2)
    new, _ = problem(density, seed=1, n_rows=20, missing=0.1)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    model = LabelForest(37, random_state=0).fit(X, y, sample_weight=weights)
    splits = model.splits_
    seen, found = (
        np.array([[walk(splits, root, row) for root in splits.roots] for row in rows])
        for rows in (X, new)
    )
    together = (found[:, None] == seen) * weights[:, None]
    nearness = (together / together.sum(axis=1, keepdims=True)).mean(axis=2)
    positive, known = np.nan_to_num(y), ~np.isnan(y)
    prior = weights @ positive / (weights @ known)
    expected = (nearness @ positive + 0.01 * prior) / (nearness @ known + 0.01)
    for container in np.asarray, sp.csr_matrix:
        assert_allclose(model.predict_proba(container(new)), expected, atol=1e-5)


@LAYOUTS
def test_containers_and_threads_change_nothing(density):
    X, y = problem(density, n_rows=900, missing=0.02, unknown=0.1)
    plain = LabelForest(48, random_state=0).fit(X, y)
    other = LabelForest(48, random_state=0, n_jobs=2).fit(sp.csr_matrix(X), sp.csr_matrix(y))
    assert_array_equal(plain.predict_proba(X), other.predict_proba(X))
    assert_array_equal(plain.feature_importances_, other.feature_importances_)
    assert plain.cut_ == other.cut_


@pytest.mark.parametrize("change", [np.exp, lambda x: 1e307 * x, lambda x: 1.7e9 + x / 1000])
def test_only_the_order_of_values_shapes_the_trees(change):
    X, y = problem(1)
    plain, changed = (LabelForest(8, random_state=0).fit(rows, y) for rows in (X, change(X)))
    assert_array_equal(plain.splits_.links, changed.splits_.links)


def test_adjacent_floats_are_told_apart():
    X = np.repeat([[1.0], [np.nextafter(1, 2)]], 20, axis=0)
    assert_array_equal(LabelForest(8, random_state=0).fit(X, X > 1).predict(X), X > 1)


@LAYOUTS
def test_being_missing_can_be_the_signal(density):
    X, _ = problem(density, n_rows=400)
    y = np.arange(400) % 4 == 0
    X[y, 3] = np.nan
    model = LabelForest(40, random_state=0).fit(X[:300], y[:300])
    assert roc_auc_score(y[300:], model.predict_proba(X[300:])) > 0.99
    assert model.feature_importances_.argmax() == 3
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_first_missed_in_prediction_follows_most_rows(sign):
    X = sign * (np.arange(100) < 10)[:, None]
    assert LabelForest(8, random_state=0).fit(X, X != 0).predict_proba([[np.nan]]) < 0.01


@pytest.mark.parametrize("copies", [1, 3])
def test_out_of_bag_scores_know_nothing_of_their_rows(copies):
    rng = np.random.default_rng(0)
    X, y = (np.tile(a, (copies, 1)) for a in (rng.random((300, 8)), rng.random((300, 4)) < 0.3))
    model = LabelForest(40, random_state=0)
    held = model._fit_on_splits(X, check_targets(y), None)
    assert_array_equal(held.rows, np.arange(len(y)))
    assert roc_auc_score(y, held.outputs) == pytest.approx(0.5, abs=0.06)
    assert roc_auc_score(y, model.predict_proba(X)) > 0.99


def test_an_ensemble_gets_scores_for_the_rows_that_it_holds_out():
    X, y = problem(1)
    rows, targets = np.random.default_rng(0).permutation(len(y)), check_targets(y)
    model = LabelForest(20, random_state=0)
    some = model._fit_on_splits(X, targets, [(rows[30:], rows[:30])])
    assert_array_equal(some.outputs, model._fit_on_splits(X, targets, None).outputs[rows[:30]])


def test_balanced_classes_lift_a_rare_label():
    X, _ = problem(1, n_rows=1200)
    y = X[:, :1] + np.random.default_rng(0).normal(size=(1200, 1)) > 2.2
    plain, balanced = (
        LabelForest(40, class_weight=weight, threshold="method", random_state=0)
        .fit(X[:600], y[:600])
        .predict(X[600:])[y[600:]]
        for weight in (None, "balanced")
    )
    assert plain.mean() < 0.3 < 0.6 < balanced.mean()


@pytest.mark.parametrize("X", [[[1.0]], [[0.0]] * 5, [[np.nan]] * 5, [[1.0], [2.0]]])
def test_rows_that_cannot_be_split_give_the_frequencies(X):
    y = np.tile([1, 0, np.nan], (len(X), 1))
    model = LabelForest(5, random_state=0).fit(X, y)
    assert_allclose(model.predict_proba([[3.0]]), [[1, 0, 0]], atol=1e-6)
    assert not model.feature_importances_.any()


@LAYOUTS
def test_weights_of_any_size_give_scores(density):
    X, y = problem(density, unknown=0.2)
    weights = 10.0 ** np.random.default_rng(0).uniform(-15, 15, len(y))
    scores = LabelForest(8, random_state=0).fit(X, y, sample_weight=weights).predict_proba(X)
    assert ((scores >= 0) & (scores <= 1)).all()


def test_memory_follows_the_labels_present():
    X, _ = problem(1, n_rows=2000)
    y = sp.csr_matrix((np.ones(2000), (np.arange(2000), 25 * np.arange(2000))))
    model = LabelForest(4, threshold=0.5, random_state=0)
    model.fit(X[:9], y[:9])
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.shape[0] * y.shape[1] / 4


def test_too_many_trees_are_refused_at_once():
    with pytest.raises(MemoryError, match="Lower n_estimators"):
        LabelForest(10**12).fit(*problem(1))


@pytest.mark.parametrize(("column", "value"), [(0, 0), (1, 10**6), (1, -(10**6)), (2, 40)])
def test_a_stored_forest_that_would_lead_a_walk_astray_is_refused(column, value):
    model = LabelForest(4, random_state=0).fit(*problem(1))
    links = model.splits_.links.copy()
    links[1, column] = value
    model.splits_ = dataclasses.replace(model.splits_, links=links)
    with pytest.raises(ValueError, match="inconsistent"):
        pickle.loads(pickle.dumps(model))
