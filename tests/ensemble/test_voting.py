import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skml_ext import MLFAM, LinearBR, MaxLDBP, SoftVoting, TunedThreshold, metrics
from skml_ext._core.targets import check_targets
from skml_ext.ensemble._recipe import candidates
from skml_ext.ensemble._voting import least_squares_weights
from skml_ext.preprocessing._ranks import RankScaler


def test_voting_averages_every_kind_of_score(make_data):
    X, y = make_data(n_labels=4)
    y[:, 0] = 0
    members = [MLFAM(random_state=0), RandomForestClassifier(5, random_state=0), RidgeClassifier()]
    art, forest, ridge = (clone(member).fit(X, y) for member in members)
    parts = [
        art.predict_proba(X),
        np.column_stack([1 - table[:, 0] for table in forest.predict_proba(X)]),
        expit(ridge.decision_function(X)),
    ]
    for weights in (None, [1, 2, 5]):
        model = SoftVoting(members, weights=weights, threshold="method").fit(X, y)
        assert_allclose(model.predict_proba(X), np.average(parts, axis=0, weights=weights))
    assert not hasattr(members[0], "classes_")


def test_members_are_reached_by_name_and_seeded(make_data):
    X, y = make_data()
    model = SoftVoting([("a", MLFAM()), ("b", MLFAM())], random_state=0)
    model = clone(model.set_params(a__vigilance=0.9, b=MLFAM(0.9))).fit(X, y)
    a, b = model.named_estimators_.values()
    assert model.get_params()["b__vigilance"] == a.vigilance == b.vigilance == 0.9
    assert a.random_state != b.random_state
    assert_array_equal(clone(model).fit(X, y).predict_proba(X), model.predict_proba(X))


def test_fitted_weights_follow_the_members_errors():
    errors = np.random.default_rng(0).normal(size=(3, 20000)) * [[1], [2], [0]]
    errors[2] = 2 * errors[0]
    weights = least_squares_weights(errors, 0.02)
    assert_allclose(weights / weights.sum(), [0.8, 0.2, 0], atol=0.02)


def test_the_recommended_model_beats_its_network_on_yeast(yeast):
    train, test = yeast
    vote, network = (
        metrics.ranking_loss(test.y, cls(random_state=0).fit(*train[:2]).predict_proba(test.X))
        for cls in (SoftVoting, MaxLDBP)
    )
    assert vote < network


def test_the_recommended_model_scores_many_rows_as_it_does_few(make_data):
    X, y = make_data()
    model = SoftVoting(random_state=0, n_jobs=2).fit(X, y)
    many = model.predict_proba(np.tile(X, (30, 1)))
    assert_array_equal(many, np.tile(model.predict_proba(X), (30, 1)))


def test_ranks_match_scipys_and_interpolate_between_rows():
    X = np.random.default_rng(0).integers(0, 30, (100, 4)) ** 3.0
    scaler = RankScaler().fit(X)
    ranks = (rankdata(X, axis=0) - 0.5) / 100
    assert_allclose(scaler.transform(X), ranks)
    new = np.linspace(-9, 30000, 200)
    order = np.argsort(X[:, 0])
    found = scaler.transform(np.tile(new[:, None], 4))[:, 0]
    assert_allclose(found, np.interp(new, X[order, 0], ranks[order, 0]))


@pytest.mark.parametrize("wrap", [TunedThreshold, lambda m: SoftVoting([m], weights="auto")])
def test_members_get_the_dataframe_as_it_is(wrap):
    X = pd.DataFrame({"colour": ["red", "green"] * 15}, index=range(100, 130))
    y = np.array([[1, 0], [0, 1]] * 15)
    member = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"])), MLFAM())
    assert_array_equal(wrap(member).fit(X, y).predict(X), y)


def test_texts_reach_a_member_that_takes_them():
    texts = [f"{word} number {i}" for i in range(20) for word in ("oak", "elm")]
    y = np.array([[1, 0], [0, 1]] * 20)
    model = SoftVoting([make_pipeline(CountVectorizer(), LinearBR())], random_state=0).fit(texts, y)
    assert_array_equal(model.predict(["an elm", "an oak"]), [[0, 1], [1, 0]])


def test_a_member_that_needs_both_classes_still_gets_a_labels_only_positive(make_data):
    X, y = make_data()
    y[:, 0] = np.arange(len(y)) == 5
    model = SoftVoting([MultiOutputClassifier(LogisticRegression())], random_state=0).fit(X, y)
    assert (model.predict(X) == y).mean() > 0.9


@pytest.mark.parametrize("members", [None, [RidgeClassifier(alpha=500)]], ids=["ours", "given"])
def test_scores_are_calibrated(members):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 6))
    chances = expit(X @ rng.normal(size=(6, 5)) - 1.5)
    y = rng.random(chances.shape) < chances
    scores = SoftVoting(members, random_state=0).fit(X[:900], y[:900]).predict_proba(X[900:])
    for low, high in (0, 0.1), (0.1, 0.4), (0.4, 0.7), (0.7, 1):
        inside = (scores > low) & (scores <= high)
        assert abs(scores[inside].mean() - y[900:][inside].mean()) < 0.05


def test_held_out_rows_choose_the_members():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 30))
    boxes, planes = (
        SoftVoting(random_state=0).fit(X, y).named_estimators_.keys()
        for y in (abs(X[:, :4]) > 1, X @ rng.normal(size=(30, 4)) > 0)
    )
    assert "kernel_ridge" in planes - boxes
    assert "forest" in boxes - planes


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_a_missing_value_can_be_evidence_and_is_harmless_where_it_is_new(make_data, container):
    X, y = make_data(400, 5, 3)
    X[:, 4] = np.where(y[:, 0], np.nan, 1)
    model = SoftVoting(random_state=0).fit(container(X[:300]), y[:300])
    X[::2, 0] = np.nan
    assert metrics.auc_macro(y[300:, :1], model.predict_proba(container(X[300:]))[:, :1]) > 0.99


@pytest.mark.parametrize(
    ("n_rows", "width", "n_labels", "expected"),
    [
        (500, 50, 5, "kernel_ridge boosted_trees linear forest"),
        (3000, 50, 5, "maxldbp kernel_ridge boosted_trees linear forest"),
        (9000, 50, 300, "maxldbp boosted_trees linear forest"),
        (2000, 50, 5000, "kernel_ridge linear forest"),
        (30_000, 5000, 5000, "linear"),
    ],
)
def test_only_members_that_can_be_afforded_are_tried(n_rows, width, n_labels, expected):
    rng = np.random.default_rng(0)
    X = sp.random(n_rows, width, 50 / width, "csr", random_state=rng)
    y = sp.random(n_rows, n_labels, 1 / n_labels, random_state=rng) > 0
    assert list(candidates(X, check_targets(y), None)) == expected.split()
