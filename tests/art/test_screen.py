"""The screen must give the very bits that the full scan does."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skml_ext import FAM, MLFAM
from skml_ext.art import _network
from skml_ext.art._screen import Screen

MODELS = {
    "range": MLFAM(0.75),
    "relative": MLFAM(0.75, activation_rule="relative", activation_threshold=0.004),
    "graded": MLFAM(0.75, activation_rule="graded", activation_threshold=0.1, choice=0.2),
    "winner": FAM(),
    "all fire": MLFAM(0.75, activation_threshold=3),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("width", "kind"), [(40, "real"), (21, "ties"), (48, "skewed")])
def test_skipping_boxes_changes_no_bit(make_data, monkeypatch, name, width, kind):
    X, y = make_data(9000 if name != "winner" else 1500, width, 3, seed=width)
    X = {"real": X, "ties": X.round(), "skewed": np.exp(X / 3)}[kind]
    queries = np.vstack([X[:150], X[:149] * 1.1 + 0.2, 0 * X[:1]])
    model = MODELS[name].set_params(random_state=0).fit(X, y)
    expected, shares = model.predict_proba(queries), model.explain(queries[:20]).shares

    answers, fire = [], Screen.fire
    monkeypatch.setattr(Screen, "fire", lambda *a: answers.append(fire(*a)) or answers[-1])
    monkeypatch.setattr(_network, "_SCREEN_FROM_BOXES", 1)
    monkeypatch.setattr(_network, "_SCANNED_BEFORE_SCREEN", 0)
    model.fit(X, y)
    assert_array_equal(model.predict_proba(queries), expected)
    assert model.explain(queries[:20]).shares.equals(shares)
    assert answers
    if kind == "real":
        assert any(answer is not None for answer in answers) == (name != "all fire")


def test_the_screen_follows_the_model(make_data, monkeypatch):
    X, y = make_data(5000, 40, 3)
    scanned = MLFAM(0.75, shuffle=False).fit(X[:4000], y[:4000]).partial_fit(2 * X[4000:], y[4000:])
    expected = [scanned.set_params(choice=a).predict_proba(X[:99]) for a in (1e-4, 0.5)]
    monkeypatch.setattr(_network, "_SCREEN_FROM_BOXES", 1)
    monkeypatch.setattr(_network, "_SCANNED_BEFORE_SCREEN", 0)
    model = MLFAM(0.75, shuffle=False).fit(X[:4000], y[:4000])
    model.predict(X[:99])
    model.partial_fit(2 * X[4000:], y[4000:])
    found = [model.set_params(choice=a).predict_proba(X[:99]) for a in (1e-4, 0.5)]
    assert_array_equal(found, expected)
