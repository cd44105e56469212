import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skml_ext import MLFAM, MaxLDBP, SoftVoting, TunedThreshold, metrics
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
