import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from skml_ext import Hierarchical, LinearBR, TableClassifier, TunedThreshold, metrics
from skml_ext.persistence import load_model, save_model
from skml_ext.preprocessing import TableEncoder

FILLER = ["the", "my", "please", "today", "again", "app", "it", "is", "was", "very", "help", "now"]


@pytest.fixture(scope="module")
def tickets():
    """A word decides one label, a number another, and a category the third."""
    rng = np.random.default_rng(0)
    refund, amount = rng.random(200) < 0.4, rng.uniform(0, 100, 200)
    plan = rng.choice(["free", "gold", "team"], 200)
    texts = [
        " ".join(rng.permutation([*rng.choice(FILLER, 6), *["refund"] * int(r)])) for r in refund
    ]
    X = pd.DataFrame({"text": texts, "amount": amount, "plan": plan})
    return X, pd.DataFrame({"billing": refund, "large": amount > 60, "vip": plan == "gold"}).astype(
        int
    )


def tags_of(y):
    return [list(y.columns[row == 1]) for row in y.to_numpy()]


def quick(estimator=None, **settings):
    return TableClassifier(estimator or LinearBR(), random_state=0, **settings)


@pytest.fixture(scope="module")
def model(tickets):
    return quick().fit(*tickets)


def test_the_default_learns_words_numbers_and_categories_and_is_saved(tickets, tmp_path):
    X, y = tickets
    model = TableClassifier(random_state=0).fit(X[:150], y[:150])
    assert metrics.f1_macro(y[150:], model.predict(X[150:])) > 0.9
    save_model(model, tmp_path / "model.skml")
    for twin in (load_model(tmp_path / "model.skml"), pickle.loads(pickle.dumps(model))):
        assert (twin.predict_proba(X) == model.predict_proba(X)).all()
        assert twin.predict_tags(X) == model.predict_tags(X)


def test_it_equals_the_encoder_and_the_model_in_a_pipeline(tickets, model):
    pipeline = make_pipeline(clone(model.encoder_), clone(model.estimator_)).fit(*tickets)
    assert (pipeline.predict(tickets[0]) == model.predict(tickets[0])).all()
    assert (pipeline.decision_function(tickets[0]) == model.decision_function(tickets[0])).all()


@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.Series,
        pl.Series,
        lambda tags: [set(row) for row in tags],
        lambda tags: [row * 2 or None for row in tags],
        lambda tags: pd.DataFrame({"tags": [np.array(row, dtype=object) for row in tags]}),
    ],
)
def test_lists_of_tags_equal_columns(tickets, model, form):
    X, y = tickets
    twin = quick().fit(X, form(tags_of(y)))
    assert twin.predict_tags(X) == model.predict_tags(X)
    assert twin.score(X, form(tags_of(y))) == model.score(X, y)


def test_numbers_as_tags_and_scorers_on_tags(tickets):
    X, y = tickets
    tags = tags_of(y.set_axis([10, 2, 7], axis=1))
    assert quick().fit(X, tags).label_names_.tolist() == ["2", "7", "10"]
    scorer = metrics.get_scorer("f1_micro")
    assert cross_val_score(quick(), X, tags, cv=KFold(2), scoring=scorer).min() > 0.8


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a|b", "b"], "Split it"),
        ([["a"], [1.5, "b"]], "has 1.5"),
        ([[0, 2], [1, 0]], "must be binary"),
        ([set(), set()], "No row of y has a tag"),
        ([["a"], ["b"], []], "inconsistent numbers"),
    ],
)
def test_a_wrong_y_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(["one text", "another text"], y)


def test_columns_match_by_name_in_any_container_and_block(tickets, model, monkeypatch):
    X = tickets[0]
    expected = model.predict_proba(X)
    monkeypatch.setattr("skml_ext._core.threads._VALUES_PER_BLOCK", 1)
    sizes, transform = [], TableEncoder.transform
    monkeypatch.setattr(
        TableEncoder, "transform", lambda e, X: sizes.append(len(X)) or transform(e, X)
    )
    shuffled = X[["plan", "text", "amount"]].assign(note="new")
    for rows in (shuffled, pl.DataFrame(X.to_dict("list")), X.to_dict("records")):
        assert (model.predict_proba(rows) == expected).all()
    assert max(sizes) == 64
    with pytest.raises(ValueError, match="amount"):
        model.predict(X.drop(columns="amount"))
    with pytest.raises(ValueError, match=r"\[text\]"):
        model.predict("a refund")


def test_a_zero_weight_drops_a_row_from_the_encoder_too(tickets):
    X, y = tickets
    weighted = quick().fit(X, y, sample_weight=np.arange(200) < 120)
    assert (weighted.predict_proba(X) == quick().fit(X[:120], y[:120]).predict_proba(X)).all()


def test_unknown_labels_are_not_taken_for_false(tickets):
    X, y = tickets
    hidden = y.mask(np.random.default_rng(0).random(y.shape) < 0.5)
    assert metrics.recall_micro(y, quick().fit(X, hidden).predict(X)) > 0.9


@pytest.mark.parametrize(
    "inner",
    [LinearBR(), TunedThreshold(LinearBR()), OneVsRestClassifier(LogisticRegression())],
    ids=repr,
)
def test_threshold_and_the_estimate(tickets, inner):
    X, y = tickets
    model = quick(inner, threshold=0.9).fit(X, sp.csr_matrix(y))
    assert (model.predict(X).toarray() == (model.predict_proba(X) >= 0.9)).all()
    noise = np.random.default_rng(0).random(y.shape) < 0.3
    estimate = quick(inner, threshold="example_f1").fit(X, noise).held_out_metrics_
    assert "example_f1" in estimate
    assert 0.35 < estimate["auc_macro"] < 0.62


def test_a_tuned_cut_inside_is_kept(tickets):
    model = quick(TunedThreshold(LinearBR(), "recall_micro")).fit(tickets[0], tickets[1][::-1])
    assert model.estimator_.threshold == "method"
    assert model.predict(tickets[0]).mean() > 0.9


def test_a_hierarchy_by_name_inside(tickets):
    X, y = tickets
    inner = Hierarchical(LinearBR(), parents={"vip": ["large"]})
    tags = quick(inner, threshold="f1_macro").fit(X, tags_of(y)).predict_tags(X)
    assert {"large" in row for row in tags if "vip" in row} == {True}
