import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from skml_ext import LinearBR, load_model, save_model
from skml_ext._core.targets import Targets
from skml_ext.metrics import average_precision, log_loss, recall_macro


def documents(n_rows, n_labels, seed=0):
    """Counts of words that tell of the labels, drowned in common words and uneven lengths."""
    rng = np.random.default_rng(seed)
    y = rng.random((n_rows, n_labels)) < 2 / n_labels
    rates = 0.02 + y @ (rng.random((n_labels, 200)) < 0.03) * 0.5
    rates[:, :8] = 10 * rng.random((n_rows, 8))
    counts = rng.poisson(rates * rng.lognormal(size=(n_rows, 1)))
    return sp.csr_matrix(counts, dtype=float), y.astype(int)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_it_finds_linear_svcs_optimum_for_each_labels_known_and_weighted_rows(class_weight):
    X, y = documents(150, 19)
    X, rng = normalize(X > 0), np.random.default_rng(1)
    known, weights = rng.random(y.shape) < 0.8, rng.integers(1, 4, len(y))
    model = LinearBR(0.7, class_weight=class_weight, tol=1e-10, random_state=0)
    model.fit(X, np.where(known, y, np.nan), sample_weight=weights)
    for label, rows in enumerate(known.T):
        repeated = np.repeat(np.flatnonzero(rows), weights[rows])
        peer = LinearSVC(C=0.7, class_weight=class_weight, tol=1e-8)
        peer.fit(X[repeated], y[repeated, label])
        assert_allclose(model.coef_[label], peer.coef_[0], atol=1e-3)
        assert_allclose(model.intercept_[label], peer.intercept_[0], atol=1e-3)


@pytest.mark.parametrize("scaling", ["standard", "none"])
def test_the_coefficients_are_in_the_users_units(make_data, scaling):
    X, y = make_data(200, 5, 3)
    X = X * [1, 10, 0.1, 5, 2] + [0, 1e4, -3, 0, 7]
    model = LinearBR(scaling=scaling, random_state=0).fit(X[:150], y[:150])
    expected = X[150:] @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(X[150:]), expected, atol=1e-4)


def test_tfidf_is_chosen_where_it_helps_and_scores_are_calibrated():
    X, y = documents(1500, 12)
    model = LinearBR(random_state=0).fit(X[:900], y[:900])
    plain = LinearBR(scaling="none", random_state=0).fit(X[:900], y[:900])
    scores = model.predict_proba(X[900:])
    assert model.scaling_ == "tfidf"
    assert log_loss(y[900:], scores) < log_loss(y[900:], plain.predict_proba(X[900:]))
    for low, high in (0, 0.1), (0.1, 0.5), (0.5, 1):
        inside = (scores > low) & (scores <= high)
        assert abs(scores[inside].mean() - y[900:][inside].mean()) < 0.06


def test_noise_gets_a_smaller_c_than_a_clean_rule():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60))
    margins = X @ rng.normal(size=(60, 8))
    noisy = margins + 15 * rng.normal(size=margins.shape)
    clean, rough = (LinearBR(random_state=0).fit(X, m > 0).C_ for m in (margins, noisy))
    assert rough < clean


@pytest.mark.parametrize("harm", ["sentinel", "copies"])
def test_a_sentinel_or_repeated_rows_cost_little(harm):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 80))
    y = X[:, :20] @ rng.normal(size=(20, 8)) + 4 * rng.normal(size=(1200, 8)) > 3
    if harm == "sentinel":
        harmed = np.vstack([X[:200], np.full(80, -999)]), y[:201]
    else:
        harmed = np.tile(X[:200], (3, 1)), np.tile(y[:200], (3, 1))
    clean, found = (
        average_precision(y[300:], LinearBR(random_state=0).fit(*data).predict_proba(X[300:]))
        for data in ((X[:200], y[:200]), harmed)
    )
    assert found > clean - 0.02


def test_balancing_finds_more_of_the_rare_labels():
    X, y = documents(900, 30)
    plain, balanced = (
        LinearBR(0.1, class_weight=weight, threshold="method").fit(X[:500], y[:500])
        for weight in (None, "balanced")
    )
    recalls = [recall_macro(y[500:], model.predict(X[500:])) for model in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.2


def test_a_sparse_y_is_never_filled_in(monkeypatch):
    X, y = documents(3000, 40)
    sizes, fill_in = [], Targets.dense.func

    def watched(targets):
        sizes.append(targets.shape[0] * targets.shape[1])
        return fill_in(targets)

    expected = LinearBR(random_state=0).fit(X, y).predict(X)
    monkeypatch.setattr(Targets, "dense", property(watched))
    found = LinearBR(random_state=0, n_jobs=2).fit(X, sp.csr_matrix(y)).predict(X)
    assert max(sizes) < y.size / 2
    assert_array_equal(found.toarray(), expected)


def test_a_range_too_long_for_a_float_is_scaled_like_any_other(make_data):
    X, y = make_data()
    X /= abs(X).max()
    small, huge = (
        LinearBR(random_state=0).fit(X * s, y).predict_proba(X * s) for s in (1, 1.5e308)
    )
    assert_allclose(huge, small, atol=1e-3)


def test_too_few_passes_warn(make_data):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        LinearBR(1, max_iter=1).fit(*make_data(50, 4, 2))


def test_the_saved_weights_have_no_padding(tmp_path):
    X, y = documents(100, 3)
    model = LinearBR(random_state=0).fit(X, y)
    assert model._state()["weights_"].shape == (201, 3)
    save_model(model, tmp_path / "model")
    assert_array_equal(load_model(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="inconsistent"):
        LinearBR._from_state(model._state() | {"weights_": np.zeros((7, 3), np.float32)})
