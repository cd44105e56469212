import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from skml_ext._core import threads
from skml_ext.boosting import ADTBoost, BoosTexter, _search
from skml_ext.datasets import load_dataset
from skml_ext.metrics import hamming_loss, one_error
from skml_ext.thresholds import squash

both = pytest.mark.parametrize("Model", [BoosTexter, ADTBoost])


def problem(kind, seed, n_rows=60, n_labels=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    if kind == "grid":
        X = X.round()
    elif kind == "signed sparse":
        X *= rng.random(X.shape) < 0.3
    elif kind == "words":
        X = (X > 0.8).astype(float)
    scores = X @ rng.normal(size=(6, n_labels)) + rng.normal(size=(n_rows, n_labels))
    return X, (scores > np.linspace(-1, 3, n_labels)).astype(int)


def class_weights(weights, Y, rows):
    return (weights * Y)[rows].sum(axis=0), (weights * (1 - Y))[rows].sum(axis=0)


def naive_z(weights, Y, inside, above):
    sides = [class_weights(weights, Y, inside & side) for side in (~above, above)]
    return sum(2 * np.sqrt(plus * minus).sum() for plus, minus in sides) + weights[~inside].sum()


def naive_output(weights, Y, rows, total):
    plus, minus = class_weights(weights, Y, rows)
    return np.log((plus + 1 / total) / (minus + 1 / total)) / 2


def replay(model, X, Y, cells=1):
    """Check every round against a search of all stumps in float64, and return the margins."""
    nests = isinstance(model, ADTBoost)
    nodes = [np.ones(len(X), dtype=bool)]
    cells = cells * np.ones(Y.shape)
    root = naive_output(cells / cells.sum(), Y, nodes[0], cells.sum()) * nests
    margins = np.tile(root, (len(X), 1))
    assert_allclose(model.outputs_[0], root, atol=1e-5)
    for rule, parent in enumerate(model.parents_):
        weights = cells * np.exp((1 - 2 * Y) * margins)
        weights /= weights.sum()
        least = min(
            naive_z(weights, Y, inside, column > value)
            for inside in (nodes if nests else nodes[:1])
            for column in X.T
            for value in np.unique(column[inside])
        )
        above = X[:, model.features_[rule]] > model.thresholds_[rule]
        assert naive_z(weights, Y, nodes[parent], above) == pytest.approx(least, abs=1e-5)
        for rows in (nodes[parent] & ~above, nodes[parent] & above):
            output = naive_output(weights, Y, rows, cells.sum())
            assert_allclose(model.outputs_[len(nodes)], output, atol=1e-4)
            margins[rows] += output
            nodes.append(rows)
    return margins


@pytest.mark.parametrize("model", [BoosTexter(6), ADTBoost(4)], ids=repr)
@pytest.mark.parametrize("kind", ["real", "grid", "signed sparse", "words"])
@pytest.mark.parametrize("n_labels", [1, 4, 19])
def test_every_round_takes_the_best_stump(model, kind, n_labels):
    X, Y = problem(kind, n_labels, n_labels=n_labels)
    margins = replay(model.fit(X, Y), X, Y)
    assert_allclose(model.predict_proba(X), squash(margins, 2), atol=1e-4)


@pytest.mark.parametrize("model", [BoosTexter(6), ADTBoost(4)], ids=repr)
@pytest.mark.parametrize("kind", ["real", "words"])
def test_only_known_cells_count_and_each_by_its_rows_weight(model, kind):
    X, Y = problem(kind, 0, n_labels=19)
    rng = np.random.default_rng(0)
    known, weights = rng.random(Y.shape) < 0.7, rng.uniform(0.5, 4, len(Y))
    known[:, 5] = known[7] = False
    model.fit(X, np.where(known, Y, np.nan), sample_weight=weights)
    margins = replay(model, X, Y, known * weights[:, None])
    assert_allclose(model.decision_function(X), margins, atol=1e-3)


@both
def test_whole_weights_are_copies_and_small_ones_lose_nothing(Model):
    X, Y = problem("real", 3)
    counts = np.random.default_rng(0).integers(4, size=len(Y))
    copied = Model(8).fit(X.repeat(counts, axis=0), Y.repeat(counts, axis=0))
    assert_allclose(Model(8).fit(X, Y, sample_weight=counts).outputs_, copied.outputs_, atol=1e-4)
    small = Model(8).fit(X, Y, sample_weight=np.full(len(Y), 1e-9))
    assert_allclose(small.outputs_, Model(8).fit(X, Y).outputs_, atol=1e-4)


@both
@pytest.mark.parametrize("kind", ["real", "signed sparse"])
@pytest.mark.parametrize("n_labels", [1, 19])
def test_bounds_never_hide_the_best_cut(Model, kind, n_labels, monkeypatch):
    X, Y = problem(kind, 0, n_rows=600, n_labels=n_labels)
    pruned = Model(40).fit(X, Y)
    monkeypatch.setattr(_search._kernels, "bound_gains", lambda *given: given[-1].fill(np.inf))
    assert_array_equal(Model(40).fit(X, Y).outputs_, pruned.outputs_)


@pytest.mark.parametrize(
    ("model", "published"), [(BoosTexter(1000), (0.237, 0.302)), (ADTBoost(50), (0.213, 0.245))]
)
def test_yeast(model, published):
    train, test = load_dataset("yeast", "train"), load_dataset("yeast", "test")
    labels, scores = model.fit(train.X, train.y).predict_with_proba(test.X)
    assert hamming_loss(test.y, labels) <= published[0] + 0.01
    assert one_error(test.y, scores) <= published[1] + 0.02


@both
@pytest.mark.parametrize("kind", ["real", "signed sparse", "words"])
def test_scores_ignore_container_batch_and_jobs(Model, kind, monkeypatch):
    monkeypatch.setattr(threads, "_THREADS_FROM_WORK", 0)
    X, Y = problem(kind, 1, n_rows=600)
    X = np.hstack([X, X])
    model = Model(15).fit(X, Y)
    scores = model.predict_proba(X)
    threaded = pickle.loads(pickle.dumps(Model(15, n_jobs=3).fit(sp.csr_matrix(X), Y)))
    assert_array_equal(threaded.predict_proba(sp.csr_matrix(X)), scores)
    assert_array_equal(model.predict_proba(X[555:556]), scores[555:556])
    assert model.features_.max() < 6, "the first of two equal features wins"


@both
@pytest.mark.parametrize(
    "values", [(1.7e9, 1.7e9 + 1e-3), (1, np.nextafter(1, 2)), (1e308, 1.7e308), (-5e-324, 0)]
)
def test_any_two_values_can_be_told_apart(Model, values):
    X, Y = np.repeat(values, 3)[:, None], np.repeat([0, 1], 3)[:, None]
    assert_array_equal(Model(2).fit(X, Y).predict(X), Y)


@both
@pytest.mark.parametrize("n_rows", [1, 8])
def test_constant_features_give_the_frequent_labels(Model, n_rows):
    Y = np.array([[1, 0, 1, 0]] * 6 + [[1, 0, 0, 1]] * 2)[:n_rows]
    model = Model(5).fit(np.full((n_rows, 2), 3.0), Y)
    assert_array_equal(model.predict([[3, 3], [1e300, -1e300]]), [[1, 0, 1, 0]] * 2)
    assert "if" not in model.rules_text()


def test_long_fits_keep_scores_apart():
    X = np.arange(40.0)[:, None]
    Y = np.hstack([X > 10, X > 20, X > 35, X >= 0])
    model = BoosTexter(2000).fit(X, Y)
    scores = model.predict_proba(X)
    assert_array_equal(model.predict(X), Y)
    assert len(set(scores[-1])) == 4
    assert ((scores > 0) & (scores < 1)).all()


@pytest.mark.parametrize("slope", [2, 6])
def test_squash_keeps_order(slope):
    sizes = np.logspace(-6, 100, 200)
    assert (np.diff(squash(np.concatenate([-sizes[::-1], [0], sizes]), slope)) > 0).all()
    assert squash(np.zeros(1), slope) == 0.5


def test_rules_are_nested_and_names_stay_text():
    X = pd.DataFrame({"a\nb": [0, 0, 1, 1], "{c}\x1b[2J": [0, 1, 0, 1]})
    model = ADTBoost(3).fit(X, pd.DataFrame({"odd\r": [0, 1, 1, 0]}))
    lines = model.rules_text().split("\n")
    assert lines[0] == r"(1) if a\nb <= 0.5: odd\r +0"
    assert lines[1].startswith(r"    (2) if {c}\x1b[2J <= 0.5: odd\r -")
    assert len(lines) == 6
    with pytest.raises(ValueError, match="max_labels"):
        model.rules_text(max_labels=0)


@both
def test_refusals_and_progress(Model, capsys):
    X, Y = problem("real", 2)
    with pytest.raises(ValueError, match="'n_rounds' parameter"):
        Model(0).fit(X, Y)
    with pytest.raises(MemoryError, match=r"would need [\d,.]+ GiB"):
        Model(10**13).fit(X, Y)
    Model(3, verbose=1).fit(X, Y)
    assert "round 3/3" in capsys.readouterr().out
