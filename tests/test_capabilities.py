"""Every estimator takes what its tags declare, and refuses the rest."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from skml_ext import C45, LabelForest, MaxLDBP, TunedThreshold, metrics
from skml_ext._core.foreign import capabilities
from skml_ext.base import Targets

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_missing_features(model, make_data):
    X, y = make_data(60, 5, 3)
    holed = pd.DataFrame(X, columns=list("abcde"))
    holed.iloc[::7, 2] = np.nan
    if get_tags(model).capabilities.missing_features:
        assert np.isfinite(model.fit(holed, y).predict_proba(holed)).all()
        return
    with pytest.raises(ValueError, match="NaN in column 'c'"):
        model.fit(holed, y)
    with pytest.raises(ValueError, match="NaN in column 'c'"):
        model.fit(holed.fillna(0), y).predict(holed)
    with pytest.raises(ValueError, match="NaN in column 2"):
        model.fit(sp.csr_matrix(holed.to_numpy()), y)


def test_the_value_under_a_mask_changes_nothing(model, make_data):
    X, y = make_data(200, 4, 4)
    mask = np.random.default_rng(1).random(y.shape) < 0.4
    mask[0], mask[:, 3] = True, True
    if not get_tags(model).capabilities.unknown_labels:
        for given in (np.ma.array(y, mask=mask), np.where(mask, np.nan, y)):
            with pytest.raises(ValueError, match=r"unknown labels.*MaxLDBP"):
                model.fit(X, given)
        return
    labels, scores = model.fit(X, np.ma.array(y, mask=mask)).predict_with_proba(X)
    for given in (
        np.ma.array(np.where(mask, 1 - y, y), mask=mask),
        np.ma.array(np.where(mask, 7, y), mask=mask),
        np.where(mask, np.nan, y),
        pd.DataFrame(y).astype("Int64").mask(mask),
    ):
        assert_array_equal(model.fit(X, given).predict_proba(X), scores)
        assert_array_equal(model.predict(X), labels)
    assert metrics.auc_macro(np.where(mask, y, np.nan)[:, :3], scores[:, :3]) > 0.75
    # Taken for zeros, the unknown cells would pull every score down.
    assert scores[:, :3].mean() > clone(model).fit(X, y * ~mask).predict_proba(X)[:, :3].mean()


def test_a_zero_weight_equals_a_dropped_row(any_estimator, make_data):
    model, (X, y) = any_estimator, make_data(90, 4, 3)
    y = y if get_tags(model).classifier_tags.multi_label else y[:, 0]
    weights, kept = np.random.default_rng(1).integers(1, 4, len(X)), np.arange(len(X)) % 4 > 0
    if not get_tags(model).capabilities.sample_weight:
        with pytest.raises(ValueError, match="cannot use sample_weight"):
            model.fit(X, y, sample_weight=weights)
        weights = np.ones(len(X))
    expected = clone(model).fit(X[kept], y[kept], sample_weight=weights[kept]).predict_proba(X)
    wild = np.where(kept[:, None], X, 1e6)
    assert_array_equal(model.fit(wild, y, sample_weight=weights * kept).predict_proba(X), expected)
    for wrong in (-weights, weights[1:], 0 * weights, weights * np.nan):
        with pytest.raises(ValueError, match="sample_weight"):
            model.fit(X, y, sample_weight=wrong)


def test_heavy_rows_have_more_say(model, make_data):
    if not get_tags(model).capabilities.sample_weight:
        pytest.skip("It takes no weights.")
    X, y = make_data(200, 2, 2)
    X = np.random.default_rng(1).permutation(X)
    plain = clone(model).fit(X, y).predict_proba(X)[:, 0].mean()
    assert (
        model.fit(X, y, sample_weight=1 + 9 * y[:, 0]).predict_proba(X)[:, 0].mean() > plain + 0.05
    )


def test_a_sparse_y_stays_sparse_where_declared(model, monkeypatch):
    if not get_tags(model).capabilities.sparse_labels:
        pytest.skip("It makes y dense.")
    X = sp.random(2400, 500, density=0.004, random_state=0, format="csr")
    y, as_dense = X.ceil(), Targets.dense.func
    monkeypatch.setattr(
        Targets, "dense", property(lambda t: as_dense(t) if len(t) < 2400 else pytest.fail("dense"))
    )
    assert sp.issparse(model.fit(X, y).predict(X))


def test_whole_weights_equal_repeated_rows_in_a_network(make_data):
    X, y = make_data(60, 4, 3)
    weights = np.random.default_rng(1).integers(1, 4, len(X))
    model = MaxLDBP(alpha=20, solver="lbfgs", tol=1e-8, threshold="method", random_state=0)
    repeated = clone(model).fit(np.repeat(X, weights, 0), np.repeat(y, weights, 0))
    model.fit(X, y, sample_weight=weights)
    assert model.loss_curve_[-1] == pytest.approx(repeated.loss_curve_[-1], rel=1e-3)
    assert_allclose(model.predict_proba(X), repeated.predict_proba(X), atol=0.02)


def test_weights_are_routed(make_data):
    X, y = make_data()
    weights = 1 + 9 * y[:, 0]
    train, test = np.arange(60), np.arange(60, 80)
    expected = MaxLDBP(random_state=0).fit(X[train], y[train], weights[train]).predict_proba(X)
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            MaxLDBP(random_state=0)
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=False)
        )
        result = cross_validate(
            model,
            X,
            y,
            cv=[(train, test)],
            params={"sample_weight": weights},
            return_estimator=True,
        )
    assert_array_equal(result["estimator"][0].predict_proba(X), expected)


def test_a_pipeline_takes_nan_if_its_steps_pass_it_on_or_fill_it_in():
    assert capabilities(
        make_pipeline(StandardScaler(), SimpleImputer(), MaxLDBP())
    ).missing_features
    assert capabilities(make_pipeline(StandardScaler(), C45())).missing_features
    assert not capabilities(make_pipeline(StandardScaler(), LogisticRegression())).missing_features


def test_a_search_takes_what_its_estimator_does(make_data):
    X, y = make_data()
    search = GridSearchCV(
        LabelForest(5), {"min_samples_leaf": [1, 3]}, cv=KFold(2), error_score="raise"
    )
    takes = capabilities(search)
    assert (takes.missing_features, takes.unknown_labels, takes.sample_weight) == (True, True, True)
    X[0, 0], y = np.nan, np.where(X[:, 1:4] > 1, np.nan, y)
    assert TunedThreshold(search, cv=2).fit(X, y, np.arange(len(X))).predict(X).shape == y.shape
