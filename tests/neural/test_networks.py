import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning

from skml_ext import ABP, BPMLL, SBP, MaxLDBP, NeuralClassifier
from skml_ext._compute.scaling import summarise_columns
from skml_ext.metrics import average_precision, hamming_loss
from skml_ext.neural._standardise import Moments


@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
def test_defaults_do_well_on_yeast(yeast, solver):
    train, test = yeast
    model = MaxLDBP(solver=solver, random_state=0).fit(train.X, train.y)
    assert 70 < model.alpha_ < 280
    assert model.n_iter_ == len(model.loss_curve_) < 1000
    assert (np.diff(model.loss_curve_) <= 0).all()
    assert average_precision(test.y, model.predict_proba(test.X)) > 0.75


def test_defaults_learn_a_problem_with_no_linear_signal():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    y = np.c_[X[:, 0] * X[:, 1] > 0, (X**2).sum(axis=1) < 0.6]
    model = MaxLDBP(random_state=0).fit(X[:700], y[:700])
    assert hamming_loss(y[700:], model.predict(X[700:])) < 0.06
    single = NeuralClassifier(random_state=0).fit(X[:700], y[:700, 0])
    assert single.score(X[700:], y[700:, 0]) > 0.9


def test_alpha_is_higher_for_noise_than_for_signal(make_data):
    X, y = make_data(300, 20)
    clean = MaxLDBP(random_state=0).fit(X, y)
    noisy = MaxLDBP(random_state=0).fit(X, np.random.default_rng(0).permutation(y))
    assert noisy.alpha_ > 20 * clean.alpha_


@pytest.mark.parametrize(
    "model", [MaxLDBP(), MaxLDBP(solver="lbfgs"), SBP(), ABP(), BPMLL()], ids=str
)
def test_tol_zero_runs_every_epoch(model, make_data):
    assert model.set_params(alpha=5, max_iter=400, tol=0).fit(*make_data()).n_iter_ == 400


def test_stopping_short_warns(make_data):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        MaxLDBP(alpha=1, max_iter=3).fit(*make_data())


def test_divergence_is_an_error(make_data):
    with pytest.raises(ValueError, match="learning_rate_init"):
        SBP(alpha=0, learning_rate_init=1e38, random_state=0).fit(*make_data())


@pytest.mark.parametrize("cls", [MaxLDBP, ABP])
def test_adaptive_rates_recover_from_a_wild_start(cls, make_data):
    X, y = make_data()
    model = cls(alpha=1, learning_rate_init=1e3, random_state=0).fit(X, y)
    assert hamming_loss(y, model.predict(X)) < 0.1


def test_continuous_features_are_standardised_and_indicators_are_not(make_data):
    X = make_data(200, 3)[0] * [1, 1e6, 1] + [1.7e9, 0, 0]
    X[:, 2] = np.arange(200) == 7
    scaled = Moments.of(X).scaler().transform(X)[:, :3]
    assert_allclose(scaled.mean(axis=0), 0, atol=1e-5)
    assert_allclose(scaled.std(axis=0)[:2], 1, atol=1e-5)
    assert np.ptp(scaled[:, 2]) == pytest.approx(2)


@pytest.mark.parametrize("density", [1, 0.1])
def test_merged_moments_equal_those_of_all_rows(make_data, density):
    X = make_data(90, 40, density=density)[0]
    X[:30, 0], X[:, 1] = 5, X[:, 1] + 1e9
    whole, first, rest = (Moments.of(Z, None, summarise_columns(Z)) for Z in (X, X[:30], X[30:]))
    whole, merged = whole.scaler(), first.merged(rest).scaler()
    assert_allclose(merged.factor, whole.factor, rtol=1e-5)
    assert_allclose(merged.origin, whole.origin, rtol=0, atol=1e-5)


@pytest.mark.parametrize("chunk", [1, 50, 500])
def test_one_pass_online_beats_label_frequencies(yeast, chunk):
    (X, y, *_), test = yeast
    model = MaxLDBP(random_state=0)
    for start in range(0, len(X), chunk):
        model.partial_fit(X[start : start + chunk], y[start : start + chunk])
    baseline = average_precision(test.y, np.tile(y.mean(axis=0), (len(test.y), 1)))
    assert average_precision(test.y, model.predict_proba(test.X)) > baseline + 0.02


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_online_learning_takes_up_new_features_and_labels(make_data, container):
    X, y = make_data(3000, 2, 2)
    X[:, 1], y[:, 1] = 1000 * X[:, 1], X[:, 1] > 0
    X[:100, 1], y[:100, 1] = 0, 0
    model = MaxLDBP(random_state=0)
    for start in range(0, 2500, 100):
        model.partial_fit(container(X[start : start + 100]), y[start : start + 100])
    assert (model.predict(X[2500:]) == y[2500:])[:, 1].mean() > 0.9


def test_base_learner_handles_named_classes_and_one_class():
    X, codes = make_blobs(90, centers=3, cluster_std=0.3, random_state=0)
    y = np.array(["c", "a", "b"])[codes]
    model = NeuralClassifier(random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    model.fit(X, ["only"] * 90)
    assert model.predict(X[:2]).tolist() == ["only", "only"]
    assert model.predict_proba(X[:1]).tolist() == [[1]]
