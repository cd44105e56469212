from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from skml_ext import LinearBR, TableClassifier, feature_effects
from skml_ext._core.targets import check_targets
from skml_ext.inspection._mistakes import confusions, doubts

WORDS = [f"word{i}" for i in range(400)]


def numbers():
    X = np.random.default_rng(0).normal(size=(101, 6))
    return X, np.column_stack([X[:, 1] > 0.3, X[:, 4] < -0.3]).astype(int)


def strongest(effects):
    """The features that ever lead a label's explanation."""
    return effects.groupby(["row", "label"]).first().groupby("label").feature.agg(set).to_dict()


def test_a_linear_models_effects_are_its_terms():
    X, y = numbers()
    model = RidgeClassifier().fit(X, y)
    centre = np.quantile(X, [0.2, 0.8], axis=0).mean(axis=0)
    sparse = sp.csc_matrix(X * (abs(X) > 0.5))
    for rows, terms in ((X, X - centre), (sparse, sparse.toarray()), (X[:1] + 1, X[:1] + 1)):
        expected = [
            (row, f"y{label}", f"x{column}", pytest.approx(effects[column]))
            for row, margins in enumerate(model.decision_function(rows))
            for label in np.argsort(-margins)
            for effects in [terms[row] * model.coef_[label]]
            for column in np.argsort(-effects)[:3]
            if margins[label] > 0 and effects[column] > 0
        ]
        found = feature_effects(model, rows, top=3)[["row", "label", "feature", "effect"]]
        assert list(found.itertuples(index=False, name=None)) == expected


def test_blocks_and_a_background_change_nothing(monkeypatch):
    X, y = numbers()
    model = DecisionTreeClassifier(random_state=0).fit(X, y)
    expected = feature_effects(model, X)
    monkeypatch.setattr("skml_ext.inspection._effects._ROWS_PER_BLOCK", 7)
    monkeypatch.setattr("skml_ext.inspection._occlusion._VALUES_PER_CALL", 100)
    found = feature_effects(model, X[:15].tolist(), background=X)
    pd.testing.assert_frame_equal(found, expected[expected.row < 15])
    assert strongest(expected) == {"y0": {"x1"}, "y1": {"x4"}}


def test_names_ids_and_chosen_labels():
    X, y = numbers()
    X = pd.DataFrame(X, columns=list("abcdef"), index=[f"r{i}" for i in range(101)])
    y = pd.DataFrame(y, columns=["high", "low"])
    model = LinearBR(random_state=0).fit(X, y)
    effects = feature_effects(model, X, labels=y[["low", "high"]].assign(high=0))
    assert strongest(effects) == {"low": {"e"}}
    assert all(X.loc[line.row, line.feature] == line.value for line in effects.itertuples())
    assert feature_effects(model, X, labels=0 * y).empty
    with pytest.raises(ValueError, match="top must be"):
        feature_effects(model, X, top=0)


def test_a_single_target_classifier():
    X, y = numbers()
    model = LogisticRegression().fit(X, np.where(y[:, 0], "yes", "no"))
    assert strongest(feature_effects(model, X[y[:, 0] == 1], background=X)) == {"yes": {"x1"}}


def texts_with(words, glue=" "):
    rng = np.random.default_rng(0)
    y = rng.random((200, len(words))) < 0.3
    return [
        glue.join(rng.permutation([*rng.choice(WORDS, 8), *np.array(words)[row]])) for row in y
    ], y


def test_words_for_a_pipeline_even_in_a_long_document():
    texts, y = texts_with(["Refund", "crash"])
    model = make_pipeline(CountVectorizer(), RidgeClassifier()).fit(texts, y.astype(int))
    expected = {"y0": {"refund"}, "y1": {"crash"}}
    assert strongest(feature_effects(model, texts)) == expected
    long = [" ".join([*WORDS[:150], "crash", *WORDS[150:], "refund, REFUND"])]
    assert strongest(feature_effects(model, long, top=2, labels=[[1, 1]])) == expected


def test_words_in_any_script():
    words = ["किताब", "退款", "😡"]
    texts, y = texts_with(words)
    model = TableClassifier(LinearBR(), random_state=0).fit(texts, y)
    effects = feature_effects(model, pd.Series(texts), labels=y)
    assert strongest(effects) == {f"y{j}": {word} for j, word in enumerate(words)}


@pytest.mark.parametrize(
    ("frame", "ours"),
    [
        *product([pd.DataFrame, pl.DataFrame], [True, False]),
        (lambda columns: pd.DataFrame(columns).to_dict("records"), True),
    ],
)
def test_a_mixed_table(frame, ours):
    texts, y = texts_with(["refund"])
    rng = np.random.default_rng(1)
    amount, plan = rng.integers(100, size=200), rng.choice(["free", "gold", "team"], 200)
    X = frame({"text": texts, "amount": amount, "plan": plan.tolist()})
    y = np.column_stack([y, amount > 70, plan == "gold"])
    steps = (CountVectorizer(), "text"), ("passthrough", ["amount"]), (OneHotEncoder(), ["plan"])
    theirs = make_pipeline(
        FunctionTransformer(lambda X: pd.DataFrame({name: list(X[name]) for name in X.columns})),
        make_column_transformer(*steps),
        OneVsRestClassifier(DecisionTreeClassifier()),
    )
    model = (TableClassifier(LinearBR(), random_state=0) if ours else theirs).fit(X, y)
    # Ours remembers the usual values, so a few rows will do.
    rows = slice(15 if ours else 200)
    effects = feature_effects(model, X[rows], labels=y[rows])
    assert strongest(effects) == {"y0": {"text: refund"}, "y1": {"amount"}, "y2": {"plan"}}


def test_the_items_of_a_list():
    rng = np.random.default_rng(0)
    casts = [
        rng.choice(["Ann Lee", "Bo Diaz", "Cy O'Neil", "Di Fox", "Ed Wu", "Flo Ray"], 3, False)
        for _ in range(99)
    ]
    X, y = pd.DataFrame({"cast": map(", ".join, casts)}), [["Cy O'Neil" in cast] for cast in casts]
    model = TableClassifier(LinearBR(), kinds={"cast": "list"}, random_state=0).fit(X, y)
    assert strongest(feature_effects(model, X)) == {"y0": {"Cy O'Neil"}}


def test_confusions_and_doubts_count_known_cells_by_weight():
    y = [[1, 0, 0], [1, 0, 0], [1, np.nan, 0], [0, 0, 1], [0, 1, 0], [0, 1, 0]]
    truth = check_targets(y, sample_weight=[1, 2, 1, 1, 1, 0])
    scores = np.array([[4, 6, 0], [1, 9, 0], [2, 9, 0], [0, 0, 9], [0, 3, 6], [9, 0, 0]]) / 10
    pairs = confusions(truth, scores > 0.5)
    assert pairs.to_numpy().tolist() == [[0, 1, 3, 0.75], [1, 2, 1, 1]]
    rows = doubts(truth, sp.csr_matrix(scores > 0.5), scores)[["row", "unlikely", "lacking"]]
    assert rows.to_numpy().tolist() == [[1, 0, 1], [4, 1, 2], [0, 0, 1], [2, 0, -1]]
