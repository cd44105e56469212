import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from skml_ext import FAM, MLFAM

mpl.use("Agg")

MODELS = [
    MLFAM(0.8, random_state=0),
    MLFAM(0.8, n_voters=3, label_counts="prototype", random_state=0),
    MLFAM(0.8, label_vigilance=0.6, activation_rule="relative", random_state=0),
    FAM(random_state=0),
    MLFAM(random_state=0),
    MLFAM(scaling="shares", n_voters=2, random_state=0),
]


@pytest.fixture(params=["dense", "sparse"])
def data(request, make_data):
    X, y = make_data(90, 40, density=1 if request.param == "dense" else 0.1)
    X[:, 0] = 1.7e9 + 100 * X[:, 0]
    return X if request.param == "dense" else sp.csr_matrix(X), y


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_shares_add_up_to_the_scores(model, data):
    X, y = data
    explanation = model.fit(X[:70], y[:70]).explain(X[70:])
    assert_allclose(explanation.shares.groupby("row").sum(), model.predict_proba(X[70:]))
    assert_allclose(explanation.prototypes["weight"].groupby("row").sum(), 1)


def test_outside_lists_exactly_the_broken_intervals(data):
    X, y = data
    model = MLFAM(0.8, random_state=0).fit(X[:70], y[:70])
    rules, explanation = model.rules(None), model.explain(X[70:75])
    rows = np.clip(sp.csr_matrix(X[70:75]).toarray(), *model.feature_bounds_)
    listed = explanation.outside.groupby(["row", "prototype"])["feature"].agg(set)
    for row, number in explanation.prototypes.index:
        broken = {
            name
            for name, (low, high) in rules.loc[number, "intervals"].items()
            if not low - 1e-4 <= rows[row, int(name[1:])] <= high + 1e-4
        }
        assert listed[row, number] == broken


def test_every_training_row_satisfies_a_rule_with_its_labels(data):
    X, y = data
    rules = MLFAM(0.8, random_state=0).fit(X, y).rules(None)
    assert rules["support"].sum() == len(y)
    assert rules["support"].is_monotonic_decreasing
    boxes = np.array([[box[f"x{i}"] for i in range(40)] for box in rules["intervals"]])
    for row, labels in zip(sp.csr_matrix(X).toarray(), y, strict=True):
        holds = ((boxes[..., 0] - 1e-4 <= row) & (row <= boxes[..., 1] + 1e-4)).all(axis=1)
        assert tuple(f"y{j}" for j in np.flatnonzero(labels)) in set(rules["labels"][holds])


def test_a_rule_leads_with_the_feature_that_matters():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((200, 300))).add_prefix("noise")
    y = pd.DataFrame({"hot": rng.random(200) < 0.5})
    X["kelvin"] = np.where(y["hot"], 400, 280) + rng.integers(0, 6, 200)
    model = MLFAM(0, random_state=0).fit(X, y)
    text = model.rules_text(1)
    assert f"IF 400 <= kelvin <= 405 AND 300 more THEN hot ({y['hot'].sum()} rows)" in text
    assert "IF 280 <= kelvin <= 285 AND 300 more THEN no label" in text
    assert len(model.rules_text(max_rules=1).splitlines()) == 1


def test_an_explanation_outlives_further_training(make_data):
    X, y = make_data()
    model = MLFAM(random_state=0).fit(X[:40], y[:40])
    early, late = model.explain(X[40:]), model.explain(X[40:])
    expected = early.outside
    model.partial_fit(3 * X, y)
    assert late.outside.equals(expected)


def test_names_stay_text(make_data):
    X, y = make_data(40, 2, 2)
    names = {"feature_names": ["$\\bad{$", "two\nlines"], "label_names": ["\x1b[2J", "_$x^$"]}
    model = MLFAM(random_state=0).fit(X[:30], y[:30])
    explanation = model.explain(X[30:], **names)
    assert len(model.rules_text(**names).splitlines()) == model.n_prototypes_
    assert "\x1b" not in model.rules_text(**names) + str(explanation)
    figure = Figure()
    ax = explanation.plot(1, ax=figure.subplots())
    figure.draw_without_rendering()
    assert {tick.get_text().split(" = ")[0] for tick in ax.get_yticklabels()} == {
        "$\\bad{$",
        "two\\nlines",
    }
