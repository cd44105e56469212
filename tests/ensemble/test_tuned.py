import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as sklearn_metrics
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_predict

from skml_ext import MLFAM, TunedThreshold, metrics
from skml_ext.base import Targets
from skml_ext.thresholds import learn_cut


def test_thresholds_come_from_out_of_fold_scores(make_data):
    X, y = make_data()
    base, folds = MLFAM(0.7, shuffle=False), KFold(4)
    scores = cross_val_predict(base, X, y, cv=folds, method="predict_proba")
    model = TunedThreshold(base, cv=folds).fit(X, y)
    cut = learn_cut(scores, Targets(y.astype(np.uint8)), "f1_micro")
    assert_allclose(model.thresholds_, cut.thresholds)
    assert_array_equal(model.predict_proba(X), base.fit(X, y).predict_proba(X))


def test_a_fitted_model_is_tuned_on_the_rows_given(make_data):
    X, y = make_data(200)
    y = pd.DataFrame(y, columns=list("abc"))
    with pytest.raises(NotFittedError):
        TunedThreshold(MLFAM(0.7), cv="prefit").fit(X, y)
    base = MLFAM(0.7, shuffle=False).fit(X[:100], y[:100])
    model = TunedThreshold(base, "hamming_loss", cv="prefit").fit(X[100:], y[100:])
    scores = base.predict_proba(X[100:])
    assert_array_equal(model.predict_proba(X[100:]), scores)
    least = min(metrics.hamming_loss(y[100:], scores >= cut) for cut in np.unique(scores))
    assert metrics.hamming_loss(y[100:], model.predict(X[100:])) == least
    with pytest.raises(ValueError, match="columns"):
        model.fit(X, y[list("cba")])


def test_a_loss_is_minimised_however_it_is_given(make_data):
    X, y = make_data()
    by_name, by_function = (
        TunedThreshold(MLFAM(0.7), metric, random_state=0).fit(X, y).thresholds_
        for metric in ("hamming_loss", sklearn_metrics.hamming_loss)
    )
    assert_array_equal(by_name, by_function)
    for metric in ("ranking_loss", metrics.ranking_loss):
        with pytest.raises(ValueError, match="metric"):
            TunedThreshold(MLFAM(), metric).fit(X, y)


def test_tuning_mends_mlfams_hamming_loss_on_plant(public_data):
    train, test = public_data("plant")
    own = MLFAM(0.7, n_voters=5, random_state=0)
    tuned = TunedThreshold(own, "hamming_loss", random_state=0)
    losses = [metrics.hamming_loss(test.y, m.fit(*train[:2]).predict(test.X)) for m in (own, tuned)]
    assert losses[1] < 0.095 < 0.12 < losses[0]
