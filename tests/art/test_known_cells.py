"""Unknown labels and row weights in ML-FAM's counts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skml_ext import MLFAM
from skml_ext.metrics import auc_macro


@pytest.mark.parametrize("rule", ["range", "graded"])
def test_a_score_is_the_weighted_share_of_known_cells(make_data, rule):
    X, y = make_data(60, 3, 3)
    rng = np.random.default_rng(0)
    known, weights = rng.random(y.shape) < 0.7, rng.random(60) + 0.5
    settings = {"activation_rule": rule, "activation_threshold": 0.4, "label_counts": "prototype"}
    model = MLFAM(1, shuffle=False, **settings)
    model.partial_fit(X[:1], y[:1], sample_weight=weights[:1]).predict(X[:1])
    known[0] = True
    model.partial_fit(X[1:], np.where(known, y, np.nan)[1:], sample_weight=weights[1:])
    why = model.explain(X[:9] + 0.2)
    # At vigilance 1 the prototypes are the rows, and `weight` holds each one's own weight.
    votes = why.prototypes["weight"].unstack(fill_value=0).reindex(columns=range(60), fill_value=0)
    prior, frequencies = 0.05 * (rule == "graded"), weights @ (y * known) / (weights @ known)
    cells = votes.to_numpy() @ known + prior
    expected = (votes.to_numpy() @ (y * known) + prior * frequencies) / cells.clip(1e-300)
    assert_allclose(why.scores, expected, atol=1e-9)
    assert_allclose(why.shares.groupby("row").sum(), expected, atol=1e-9)


@pytest.mark.parametrize("vigilance", [0.7, "auto"])
def test_a_whole_weight_equals_repeating_the_row(make_data, vigilance):
    X, y = make_data(120)
    weights = np.random.default_rng(0).integers(1, 4, 120)
    model = MLFAM(vigilance, shuffle=False, random_state=0)
    weighted = model.fit(X, y, sample_weight=weights).predict_proba(X + 0.2)
    model.fit(np.repeat(X, weights, axis=0), np.repeat(y, weights, axis=0))
    assert_allclose(model.predict_proba(X + 0.2), weighted)


def test_marking_unknowns_beats_filling_them_with_zero(make_data):
    X, y = make_data(900, 4, 3)
    unknown = (X[:600, :3] > 0) & (np.random.default_rng(0).random((600, 3)) < 0.8)
    marked, filled = (
        MLFAM(random_state=0).fit(X[:600], np.where(unknown, value, y[:600])).predict_proba(X[600:])
        for value in (np.nan, 0)
    )
    assert auc_macro(y[600:], marked) > auc_macro(y[600:], filled) + 0.03


def test_an_unknown_cell_is_no_label_in_a_rule():
    model = MLFAM(0.7, shuffle=False).fit([[0], [1], [9]], [[1, np.nan], [1, np.nan], [0, 1]])
    assert model.rules()["labels"].tolist() == [("y0",), ("y1",)]
    assert model.predict_proba([[0]]).tolist() == [[1, 0]]
