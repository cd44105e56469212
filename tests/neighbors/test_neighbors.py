import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skml_ext._compute.products import as_panels, multiply
from skml_ext._compute.space import Space
from skml_ext._core import threads
from skml_ext.datasets import load_dataset
from skml_ext.metrics import hamming_loss, one_error
from skml_ext.neighbors import DMLkNN, MLkNN
from skml_ext.neighbors._base import nearest

both = pytest.mark.parametrize("Model", [MLkNN, DMLkNN])


def features(kind, rng, n_rows):
    """Values that float32 holds exactly, so that the naive search sees the same ties."""
    if kind == "real":
        return rng.normal(size=(n_rows, 21)).astype(np.float32).astype(float)
    if kind == "grid":
        return rng.integers(0, 3, (n_rows, 3)).astype(float)
    if kind == "clusters":  # far apart beside their size: dot products cancel
        return rng.integers(0, 9, (n_rows, 4)) + 2.0**20 * rng.integers(0, 2, (n_rows, 1))
    words = (rng.random((n_rows, 60)) < 0.04).astype(float)
    if kind == "dated words":
        words[:, 7] = 1.7e9 + rng.integers(0, 8, n_rows) / 4
    return words


def naive_neighbors(queries, X, k, leave_out=False):
    distances = cdist(queries, X, "sqeuclidean")
    if leave_out:
        np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


def naive_posteriors(X, Y, queries, k, s, delta=None):
    seen = Y[naive_neighbors(X, X, k, leave_out=True)].sum(axis=1)
    counts = Y[naive_neighbors(queries, X, k)].sum(axis=1)
    n_outcomes = k + 1 if delta is None else Y.shape[1]
    result = np.empty(counts.shape)
    for row, label in np.ndindex(counts.shape):
        alike = seen[:, label] == counts[row, label]
        if delta is not None:
            alike &= (abs(seen - counts[row]) <= delta).all(axis=1)
        joint = [
            (s + has.sum())
            / (2 * s + len(Y))
            * (s + has[alike].sum())
            / (s * n_outcomes + has.sum())
            for has in (Y[:, label] == 0, Y[:, label] == 1)
        ]
        result[row, label] = joint[1] / sum(joint)
    return result


@pytest.mark.parametrize("kind", ["real", "grid", "clusters", "words", "dated words"])
@pytest.mark.parametrize(("n_rows", "k"), [(2, 1), (17, 16), (150, 1), (150, 7), (150, 40)])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_search_matches_naive(kind, n_rows, k, container):
    rng = np.random.default_rng(k)
    X, queries = features(kind, rng, n_rows), features(kind, rng, 30)
    space = Space.learn(container(X), scale=False)
    found = nearest(space, space.scaler.transform(container(queries)), k)
    assert_array_equal(found, naive_neighbors(queries, X, k))
    found = nearest(space, space.rows, k, own=np.arange(n_rows))
    assert_array_equal(found, naive_neighbors(X, X, k, leave_out=True))


@pytest.mark.parametrize("shape", [(1, 1, 1), (9, 33, 17), (20, 5, 48)])
def test_multiply_matches_numpy(shape):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=shape[:2]).astype(np.float32), rng.normal(size=shape[1:])
    which = rng.permutation(len(left))
    product = multiply(left, which, as_panels(right))
    assert_allclose(product[:, : shape[2]], left[which] @ right, atol=1e-5)
    assert not product[:, shape[2] :].any()


@pytest.mark.parametrize("kind", ["real", "grid", "words"])
@pytest.mark.parametrize("delta", [None, 0, 2, 9])
def test_posteriors_match_naive(kind, delta):
    rng = np.random.default_rng(1)
    X, queries = features(kind, rng, 140), features(kind, rng, 25)
    Y = (rng.random((140, 5)) < [0, 0.1, 0.5, 0.8, 1]).astype(int)
    model = MLkNN(5, s=0.5) if delta is None else DMLkNN(5, delta, s=0.5)
    expected = naive_posteriors(X, Y, queries, 5, 0.5, delta)
    assert_allclose(model.fit(X, Y).predict_proba(queries), expected)


@pytest.mark.parametrize(("k", "expected"), [(8, (0.1968, 0.2475)), (9, (0.1974, 0.2530))])
def test_yeast(k, expected):
    train, test = load_dataset("yeast", "train"), load_dataset("yeast", "test")
    labels, scores = MLkNN(k).fit(train.X, train.y).predict_with_proba(test.X)
    assert_allclose([hamming_loss(test.y, labels), one_error(test.y, scores)], expected, atol=1e-4)


@both
@pytest.mark.parametrize("kind", ["real", "words", "dated words"])
def test_scores_ignore_container_batch_and_jobs(Model, kind, monkeypatch):
    monkeypatch.setattr(threads, "_VALUES_PER_BLOCK", 1)
    monkeypatch.setattr(threads, "_THREADS_FROM_WORK", 1)
    rng = np.random.default_rng(2)
    X, Y = features(kind, rng, 200) / 3, rng.integers(0, 2, (200, 3))
    model = Model().fit(X, Y)
    scores = model.predict_proba(X)
    threaded = pickle.loads(pickle.dumps(Model(n_jobs=2).fit(sp.csr_matrix(X), Y)))
    assert_array_equal(threaded.predict_proba(sp.csr_matrix(X)), scores)
    assert_array_equal(model.predict_proba(X[77:78]), scores[77:78])


def test_auto_scaling():
    rng = np.random.default_rng(3)
    X = rng.random((300, 3))
    Y = X[:, :1] > 0.5
    mixed = X * [1e-3, 1e4, 1] + [1.7e9, 0, 0]
    assert MLkNN().fit(mixed, Y).score(mixed, Y) > 0.9
    assert MLkNN(scale=False).fit(mixed, Y).score(mixed, Y) < 0.7
    assert not MLkNN().fit(X, Y).rescaled_
    uneven = X * [1, 1, 0.001]
    assert MLkNN().fit(uneven, Y).rescaled_
    assert not MLkNN().fit(uneven / np.linalg.norm(uneven, axis=1, keepdims=True), Y).rescaled_


@both
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [0, 1e-310, 1, 1e308])
@pytest.mark.parametrize("n_rows", [1, 3, 40])
@pytest.mark.parametrize("scale", [True, False])
def test_extreme_data_gives_probabilities(Model, size, n_rows, scale):
    rng = np.random.default_rng(4)
    X, Y = size * rng.uniform(-1, 1, (n_rows, 2)), rng.integers(0, 2, (n_rows, 2))
    model = Model(scale=scale).fit(X, Y)
    scores = model.predict_proba([[0, 0], [1e300, -1.7e308], *X])
    assert model.k_ == min(10, n_rows - 1)
    assert ((scores > 0) & (scores < 1)).all()


@both
def test_model_keeps_its_own_data(Model):
    rng = np.random.default_rng(5)
    X, Y = rng.random((30, 4)), rng.integers(0, 2, (30, 2), dtype=np.uint8)
    model, queries = Model(3).fit(X, Y), X.copy()
    scores = model.predict_proba(queries)
    X[:], Y[:] = 0, 0
    assert_array_equal(model.predict_proba(queries), scores)


@pytest.mark.parametrize(
    ("name", "value"), [("k", 0), ("k", 2.5), ("delta", -1), ("s", 0), ("scale", "yes")]
)
def test_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        DMLkNN(**{name: value}).fit([[0], [1]], [[0], [1]])


def test_oversized_job_is_refused():
    with pytest.raises(MemoryError, match=r"would need [\d,.]+ GiB"):
        DMLkNN(k=10**6).fit(np.zeros((10**6, 1)), np.zeros((10**6, 16), dtype=bool))


@pytest.mark.parametrize("kind", ["real", "words"])
@pytest.mark.parametrize("Model", [MLkNN, lambda k: DMLkNN(k, delta=k)], ids=["ML", "DML"])
def test_each_label_is_learned_from_the_rows_that_know_it(kind, Model):
    rng = np.random.default_rng(6)
    X, queries = features(kind, rng, 150), features(kind, rng, 25)
    # With k + 1 labels both methods smooth alike. The rarest label makes the search go far.
    Y = np.where(rng.random((150, 5)) < [0.9, 0.3, 0.2, 0.1, 0], np.nan, rng.random((150, 5)) < 0.4)
    scores = Model(4).fit(X, Y).predict_proba(queries)
    for label in range(1, 5):
        known = ~np.isnan(Y[:, label])
        alone = naive_posteriors(X[known], Y[known, label, None].astype(int), queries, 4, 1)
        assert_allclose(scores[:, label], alone.ravel())


@both
def test_a_label_that_no_row_knows_is_never_predicted(Model):
    X = np.arange(20.0)[:, None]
    model = Model(3).fit(X, np.c_[X > 9, np.full(20, np.nan)])
    assert_array_equal(model.predict_proba(X)[:, 1], 0)
    assert_array_equal(model.predict(X[[0, -1]])[:, 0], [0, 1])


def test_weights_count_in_the_tallies_whatever_their_scale():
    rng = np.random.default_rng(7)
    X, Y, weights = features("real", rng, 90), rng.integers(0, 2, (90, 1)), rng.random(90) + 0.1
    counts, unit = Y[naive_neighbors(X, X, 3, leave_out=True), 0].sum(axis=1), weights.mean()
    tallies = np.array([np.bincount(counts, weights * (Y[:, 0] == v), 4) / unit for v in (0, 1)])
    totals = tallies.sum(axis=1, keepdims=True)
    joint = (1 + totals) * (1 + tallies) / (4 + totals)
    for scale in (1, 1e-6):
        model = MLkNN(3).fit(X, Y, sample_weight=scale * weights)
        assert_allclose(model.posteriors_[:, 0], joint[1] / joint.sum(axis=0))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("labels_", lambda labels: labels[:5]),
        ("labels_", lambda labels: labels + 7),
        ("k_", lambda k: 500),
        ("rows_below_", lambda bits: bits[:, :2]),
    ],
)
def test_a_state_that_would_lead_a_kernel_astray_is_refused(name, damage):
    rng = np.random.default_rng(8)
    model = DMLkNN(3).fit(rng.random((30, 2)), rng.integers(0, 2, (30, 2)))
    setattr(model, name, damage(getattr(model, name)))
    with pytest.raises(ValueError, match="inconsistent"):
        pickle.loads(pickle.dumps(model))
