import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from skml_ext._core import threads
from skml_ext.datasets import load_dataset
from skml_ext.metrics import hamming_loss, one_error
from skml_ext.svm import RankSVM

pytestmark = pytest.mark.filterwarnings("error")

KERNELS = ["rbf", "poly", "linear", "sigmoid"]


def problem(seed, n_rows, n_labels=4, sparse=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 40 if sparse else 3))
    if sparse:
        X *= rng.random(X.shape) < 0.1
    scores = X @ rng.normal(size=(X.shape[1], n_labels)) + rng.normal(size=(n_rows, n_labels))
    return X, (scores > 0.3).astype(int)


def kernel_matrix(A, B, kernel, **settings):
    return pairwise_kernels(A, B, metric=kernel, filter_params=True, **settings)


def label_pairs(Y):
    """Each pair's row, its +1 and −1 over the labels, and its weight in the loss."""
    rows, upper, lower = np.nonzero(Y[:, :, None] > Y[:, None, :])
    identity = np.eye(Y.shape[1])
    return rows, identity[upper] - identity[lower], 1 / np.bincount(rows)[rows]


def scipy_optimum(K, Y, C):
    rows, signs, weights = label_pairs(Y)
    hessian = K[np.ix_(rows, rows)] * (signs @ signs.T)
    balance = signs.T[1:]  # the first label's constraint follows from the others
    result = minimize(
        lambda alpha: (alpha @ hessian @ alpha / 2 - alpha.sum(), hessian @ alpha - 1),
        np.zeros(len(rows)),
        jac=True,
        method="SLSQP",
        bounds=[(0, C * weight) for weight in weights],
        constraints={"type": "eq", "fun": lambda a: balance @ a, "jac": lambda _: balance},
        options={"ftol": 1e-9, "maxiter": 1000},
    )
    assert result.success
    return -result.fun


def primal_objective(model, X, Y, K):
    scores = model._label_scores(X)
    coefficients = np.hstack(list(model.coefficient_panels_))[:, : Y.shape[1]]
    rows, signs, weights = label_pairs(Y)
    hinges = np.maximum(0, 1 - (scores[rows] * signs).sum(axis=1))
    return np.sum(coefficients * (K @ coefficients)) / 2 + model.C_ * weights @ hinges


@pytest.mark.parametrize("kernel", KERNELS[:3])
@pytest.mark.parametrize("C", [0.05, 1, 10])
@pytest.mark.parametrize("tol", [1e-2, 1e-4])
def test_objective_is_within_tol_of_scipys_optimum(kernel, C, tol):
    X, Y = problem(0, 22)
    settings = {"gamma": 0.4, "degree": 2, "coef0": 1.0}
    K = kernel_matrix(X, X, kernel, **settings)
    model = RankSVM(C, kernel, tol=tol, scale=False, max_iter=5000, **settings).fit(X, Y)
    reached = primal_objective(model, X, Y, K)
    assert model.objective_ == pytest.approx(reached, rel=1e-4)
    assert -1e-5 <= 1 - scipy_optimum(K, Y, C) / reached <= model.duality_gap_ + 1e-5
    assert model.duality_gap_ <= tol


def test_optimum_with_more_labels_than_lanes():
    X = problem(1, 7)[0]
    Y = np.zeros((7, 19), dtype=int)
    Y[np.arange(7), [0, 0, 17, 18, 18, 5, 5]] = Y[0, 18] = 1
    K = kernel_matrix(X, X, "rbf", gamma=0.5)
    model = RankSVM(5, gamma=0.5, tol=1e-4, scale=False).fit(X, Y)
    assert primal_objective(model, X, Y, K) == pytest.approx(scipy_optimum(K, Y, 5), rel=2e-4)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("gamma", [0.3, "auto"])
def test_kernels_are_scikit_learns(kernel, sparse, gamma):
    X, Y = problem(2, 30, sparse=sparse)
    X[:, 0], X[:, 1] = 2, abs(X[:, 1]) + 1
    queries, settings = problem(3, 9, sparse=sparse)[0], {"degree": 5, "coef0": 0.5}
    model = RankSVM(kernel=kernel, gamma=gamma, tol=1e9, scale=False, **settings).fit(X, Y)
    values = model.similarity_(model.similarity_.space.scaler.transform(queries))
    expected = kernel_matrix(
        queries, X, kernel, gamma=None if gamma == "auto" else gamma, **settings
    )
    assert_allclose(values, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("sparse", [False, True])
def test_narrow_rbf_kernel_survives_cancellation(sparse):
    X, Y = problem(4, 30, sparse=sparse)
    X[::2, 0] += 3000
    similarity = RankSVM(gamma=1.0, scale=False).fit(X, Y).similarity_
    expected = kernel_matrix(X, X, "rbf", gamma=1.0)
    assert_allclose(similarity(similarity.space.rows), expected, atol=1e-3)


def test_one_label_is_an_ordinary_svm():
    X, Y = problem(5, 80, n_labels=1)
    model = RankSVM(1, gamma=0.5, tol=1e-5, scale=False).fit(X, Y)
    # The two labels' weights are w/2 and −w/2, which halves the penalty.
    expected = SVC(C=2, gamma=0.5, tol=1e-6).fit(X, Y.ravel()).decision_function(X)
    assert_allclose(model._label_scores(X) @ [1, -1], expected, atol=1e-2)
    assert_array_equal(model.predict(X).ravel(), expected > 0)


def test_yeast():
    train, test = load_dataset("yeast", "train"), load_dataset("yeast", "test")
    model = RankSVM(C=1, kernel="poly", degree=8, gamma=1, coef0=1, scale=False)
    labels, scores = model.fit(train.X, train.y).predict_with_proba(test.X)
    assert hamming_loss(test.y, labels) <= 0.207
    assert one_error(test.y, scores) <= 0.243


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("sparse", "n_labels"), [(False, 1), (False, 20), (True, 20)])
def test_scores_ignore_container_batch_and_jobs(kernel, sparse, n_labels, monkeypatch):
    monkeypatch.setattr(threads, "_VALUES_PER_BLOCK", 1)
    monkeypatch.setattr(threads, "_THREADS_FROM_WORK", 1)
    X, Y = problem(6, 150, n_labels, sparse)
    model = RankSVM(kernel=kernel, tol=0.05).fit(X, Y)
    scores = model.predict_proba(X)
    threaded = RankSVM(kernel=kernel, tol=0.05, n_jobs=2).fit(sp.csr_matrix(X), Y)
    assert_array_equal(pickle.loads(pickle.dumps(threaded)).predict_proba(sp.csr_matrix(X)), scores)
    assert_array_equal(np.vstack([model.predict_proba(row[None]) for row in X]), scores)


@pytest.mark.parametrize("kernel", KERNELS[:3])
@pytest.mark.parametrize("sparse", [False, True])
def test_large_offset_costs_nothing(kernel, sparse):
    X, Y = problem(7, 100, sparse=sparse)
    X[:, 0] = np.linspace(0, 4, 100)
    shifted = X.copy()
    shifted[:, 0] += 1.7e9
    scores = [RankSVM(kernel=kernel, tol=1e-2).fit(Z, Y)._label_scores(Z) for Z in (X, shifted)]
    assert_allclose(*scores, atol=1e-2)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("label_set", [[1], [0], [1, 0, 1], [0, 0, 0], [1, 1, 1]])
@pytest.mark.parametrize(("n_rows", "size"), [(1, 1), (30, 0), (30, 1)])
def test_a_single_label_set_is_predicted_everywhere(kernel, label_set, n_rows, size):
    X = problem(8, n_rows)[0] * size
    model = RankSVM(kernel=kernel).fit(X, [label_set] * n_rows)
    assert_array_equal(model.predict(X), [label_set] * n_rows)


def test_nested_label_sets_need_only_biases():
    X = problem(8, 30)[0]
    model = RankSVM().fit(X, X[:, :1] > [0, 1, -1])
    assert (model.n_iter_, model.objective_) == (1, 0)
    assert_array_equal(model.intercept_, [0, -1, 1])


@pytest.mark.parametrize("kernel", KERNELS)
def test_far_rows_get_finite_untied_scores(kernel):
    X, Y = problem(9, 60)
    model = RankSVM(kernel=kernel, degree=8, coef0=1, gamma=0.05).fit(X, Y)
    scores = model.predict_proba([[1e300, -1e300, 0], [1e5, 1, 1], [-1.7e308] * 3])
    assert ((scores > 0) & (scores < 1)).all()
    assert all(len(set(row)) == 4 for row in scores)


def test_unfinished_fit_warns_and_shows_progress(capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = RankSVM(C=100, max_iter=2, verbose=1).fit(*problem(10, 60))
    assert model.duality_gap_ > model.tol
    assert "epoch 2/2" in capsys.readouterr().out


def test_oversized_and_overflowing_kernels_are_refused():
    with pytest.raises(MemoryError, match=r"2,000,000 rows.* would need 14,9\d\d\.\d GiB"):
        RankSVM().fit(np.zeros((2 * 10**6, 1)), np.zeros((2 * 10**6, 2), dtype=bool))
    X, Y = problem(11, 20)
    with pytest.raises(ValueError, match="Lower gamma or degree"):
        RankSVM(kernel="poly", gamma=1, scale=False).fit(X + 1.7e9, Y)


@pytest.mark.parametrize(
    ("name", "value"),
    [("C", 0), ("kernel", "cubic"), ("degree", 1.5), ("gamma", -1), ("coef0", np.nan), ("tol", -1)],
)
def test_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        RankSVM(**{name: value}).fit([[0], [1]], [[0], [1]])
