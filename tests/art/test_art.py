"""FAM and ML-FAM against the definitions, written out with complement coding."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from skml_ext import FAM, MLFAM
from skml_ext.metrics import average_precision, hamming_loss

CHOICE = 1e-4
LAYOUTS = {
    "dense": {"n_features": 19},
    "sparse": {"n_features": 60, "density": 0.1, "signed": False},
    "sparse, signed": {"n_features": 60, "density": 0.1},
}
VIGILANCE = {"dense": 0.7, "sparse": 0.85, "sparse, signed": 0.9}


def coded(X, train):
    low, span = train.min(axis=0), np.ptp(train, axis=0)
    a = np.clip(np.divide(X - low, span, out=np.zeros_like(X), where=span > 0), 0, 1)
    return np.hstack([a, 1 - a])


def activations(A, W):
    return np.minimum(A, W).sum(axis=1) / (CHOICE + np.sum(W, axis=1))


def naive_art(rows, classes, vigilance, rate, match_tracking=False):
    weights, linked, winners = [], [], []
    for A, wanted in zip(rows, classes, strict=True):
        floor, winner = vigilance, None
        for j in np.argsort(-activations(A, weights), kind="stable") if weights else []:
            match = np.minimum(A, weights[j]).sum() / (len(A) / 2)
            if match >= floor and linked[j] == wanted:
                winner = j
                weights[j] = rate * np.minimum(A, weights[j]) + (1 - rate) * weights[j]
                break
            if match >= floor and match_tracking:
                floor = match + 1e-10
        if winner is None:
            winner = len(weights)
            weights.append(A)
            linked.append(wanted)
        winners.append(winner)
    return np.array(weights), np.array(linked), np.array(winners)


def naive_nodes(y, vigilance=1.0, rate=1.0):
    return naive_art(np.hstack([y, 1 - y]) * 1.0, [0] * len(y), vigilance, rate)[2]


def naive_mlfam_scores(X, y, test, model):
    nodes = naive_nodes(y, model.label_vigilance, model.learning_rate)
    W, linked, winners = naive_art(coded(X, X), nodes, model.vigilance, model.learning_rate)
    own = model.label_counts == "prototype"
    members = [winners == j if own else nodes == node for j, node in enumerate(linked)]
    counts, sizes = np.array([y[m].sum(axis=0) for m in members]), np.sum(members, axis=1)
    scores = []
    for A in coded(test, X):
        T, t = activations(A, W), model.activation_threshold_
        gap = (T.max() - T) / T.max()
        weights = T * (gap < t if model.activation_rule == "relative" else gap <= t * np.ptp(T))
        prior = 0
        if model.activation_rule == "graded":
            weights = np.maximum(T - (T.max() - t * (T.max() - T.mean())), 0) ** 2
            prior = 0.05 * weights @ sizes
        scores.append((weights @ counts + prior * y.mean(axis=0)) / (weights @ sizes + prior))
    return np.array(scores), len(W)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"learning_rate": 0.6},
        {"label_vigilance": 0.6},
        {"label_counts": "prototype", "activation_threshold": 0.3},
        {"activation_rule": "relative", "activation_threshold": 0.02},
        {"activation_rule": "graded", "activation_threshold": 0.3},
    ],
    ids=str,
)
def test_mlfam_matches_its_definition(make_data, layout, settings):
    X, y = make_data(203, n_labels=4, **LAYOUTS[layout])
    model = MLFAM(VIGILANCE[layout], shuffle=False, **settings).fit(X[:150], y[:150])
    expected, n_prototypes = naive_mlfam_scores(X[:150], y[:150], X[150:], model)
    assert model.scaler_.sparse == (layout != "dense")
    assert 16 < model.n_prototypes_ == n_prototypes < 140
    assert_allclose(model.predict_proba(X[150:]), expected, atol=1e-5)
    cut = 0.6 * expected.max(axis=1, keepdims=True)
    clear = abs(expected - cut) > 1e-5
    assert_array_equal(model.predict(X[150:])[clear], (expected > cut)[clear])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rate", [1.0, 0.6])
@pytest.mark.parametrize("seed", range(2))
def test_fam_matches_its_definition(make_data, layout, rate, seed):
    X, y = make_data(203, seed=seed, **LAYOUTS[layout])
    train, nodes = X[:150], naive_nodes(y[:150])
    W, linked, _ = naive_art(coded(train, train), nodes, 0, rate, match_tracking=True)
    best = [linked[activations(A, W).argmax()] for A in coded(X, train)]
    model = FAM(learning_rate=rate, shuffle=False).fit(train, y[:150])
    assert model.n_prototypes_ == len(W)
    assert_array_equal(model.predict(X), [y[np.argmax(nodes == node)] for node in best])


def test_yeast_in_file_order_gives_the_reference_networks(yeast):
    train, test = yeast
    for model, n_prototypes, loss in [(MLFAM(0.7), 359, 0.2078), (FAM(), 804, 0.2359)]:
        fitted = model.set_params(shuffle=False).fit(train.X, train.y)
        assert fitted.n_prototypes_ == n_prototypes
        assert hamming_loss(test.y, fitted.predict(test.X)) == pytest.approx(loss, abs=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("cls", [FAM, MLFAM])
@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_chunks_equal_one_fit(make_data, layout, cls, chunk):
    X, y = make_data(150, n_labels=4, **LAYOUTS[layout])
    settings = {"vigilance": VIGILANCE[layout], "shuffle": False, "feature_bounds": (-3, 3)}
    whole, online = cls(**settings).fit(X, y), cls(**settings)
    for start in range(0, len(X), chunk):
        online.partial_fit(sp.csr_matrix(X[start : start + chunk]), y[start : start + chunk])
        if start % 5 == 0:
            online.predict(X[:1])
            online = pickle.loads(pickle.dumps(online))
    assert_array_equal(online.predict_proba(X[::-1] + 0.1), whole.predict_proba(X[::-1] + 0.1))
    assert online.rules().equals(whole.rules())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_wider_chunk_leaves_old_boxes_where_they_were(make_data, layout):
    X, y = make_data(60, **LAYOUTS[layout])
    X[:, 0], X[:, 1] = X[:, 0] + 50, 7
    model = MLFAM(VIGILANCE[layout], shuffle=False).fit(X, np.c_[y, np.zeros(60)])
    before = model.rules(None)["intervals"]
    far = -4 * X[:10]
    far[:5, :2] = 0
    model.partial_fit(far, np.c_[y[:10], np.ones(10)])
    after = model.rules(None)["intervals"]
    for number, intervals in before.items():
        moved = [after[number][name] for name in intervals]
        assert_allclose(moved, list(intervals.values()), atol=1e-4)
    assert_allclose(model.feature_bounds_[0], np.vstack([X, far]).min(axis=0))
    assert model.predict(far)[:, -1].all()
    assert not model.predict(X)[:, -1].any()
    # Sizes were remapped too: a row inside its box activates it fully.
    top = model.explain(X).prototypes["activation"].groupby("row").max()
    assert_allclose(top, 1, atol=1e-4)


def test_fixed_bounds_clip_and_stay():
    model = MLFAM(0.7, feature_bounds=([0], [1])).partial_fit([[0.2]], [[1, 0]])
    model.partial_fit([[9]], [[0, 1]])
    assert_array_equal(model.feature_bounds_, [[0], [1]])
    assert model.rules().loc[1, "intervals"] == {"x0": (1, 1)}


def test_a_bad_chunk_changes_nothing(make_data):
    X, y = make_data()
    model = MLFAM(random_state=0).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="2 labels"):
        model.partial_fit(9 * X, y[:, :2])
    with pytest.raises(ValueError, match="features"):
        model.partial_fit(X[:, :2], y)
    with pytest.raises(ValueError, match="n_voters"):
        model.set_params(n_voters=3).partial_fit(X, y)
    assert_array_equal(model.predict_proba(X), before)


def test_a_row_that_activates_nothing_gets_no_label():
    model = MLFAM(0.7, feature_bounds=(0, 1)).fit([[0]], [[1, 1]])
    assert model.predict([[1]]).tolist() == [[0, 0]]
    assert model.explain([[1]]).shares.to_numpy().tolist() == [[0, 0]]


def test_voters_improve_the_ranking(yeast):
    train, test = yeast
    one, many = (
        average_precision(test.y, model.fit(train.X, train.y).predict_proba(test.X))
        for model in (MLFAM(0.7, random_state=0), MLFAM(0.7, n_voters=20, random_state=0))
    )
    assert many > one + 0.01


def test_automatic_vigilance_adapts_to_sparse_text(public_data):
    train, test = public_data("medical")
    paper, tuned = (MLFAM(v, random_state=0).fit(train.X, train.y) for v in (0.7, "auto"))
    assert tuned.vigilance_ > 0.95
    scores = [average_precision(test.y, m.predict_proba(test.X)) for m in (paper, tuned)]
    assert scores[1] > scores[0]


DAMAGE = {
    "a list that loops": lambda m: m.artmap_.voters[0].prototypes.older.fill(5),
    "a node beyond the counts": lambda m: m.artmap_.voters[0].prototypes.node.fill(10**6),
    "a side of no box": lambda m: m.artmap_.voters[0]._sides.prototype.fill(10**6),
    "a side of no feature": lambda m: m.artmap_.voters[0]._sides.feature.fill(-2),
    "a count of no label": lambda m: m.artmap_.label_counts(0)[0].table.columns.fill(99),
    "another width": lambda m: setattr(m.artmap_.voters[0], "n_features", 600),
    "other labels": lambda m: setattr(m, "n_labels_", 9),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_state_that_would_lead_a_kernel_astray_is_refused(make_data, damage):
    model = MLFAM(0.9).fit(*make_data(50, **LAYOUTS["sparse"]))
    DAMAGE[damage](model)
    with pytest.raises(ValueError, match="inconsistent"):
        pickle.loads(pickle.dumps(model))
