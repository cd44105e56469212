"""ML-FAM with no arguments: its search, its units, streams, and data that is not clean."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from skml_ext import FAM, MLFAM
from skml_ext._core.targets import check_targets
from skml_ext.art import _search
from skml_ext.art._axes import Axes
from skml_ext.art._sweep import sweep
from skml_ext.metrics import average_precision, f1_micro
from skml_ext.preprocessing._relevance import relevance


@pytest.fixture(scope="module")
def split(yeast):
    train = yeast[0]
    return train.X[:1000], train.y[:1000], train.X[1000:], train.y[1000:]


@pytest.fixture(scope="module")
def tuned(split):
    return MLFAM(random_state=0).fit(*split[:2])


def precision(model, split):
    return average_precision(split[3], model.predict_proba(split[2]))


def texts(n_rows=400, seed=0):
    """Word counts of very uneven length, and some empty. Label j has the words 5j to 5j + 4."""
    rng = np.random.default_rng(seed)
    y = np.eye(4, dtype=int)[rng.integers(4, size=n_rows)]
    rates = np.hstack([0.5 * np.repeat(y, 5, axis=1), np.full((n_rows, 180), 0.04)])
    X = rng.poisson(rates * rng.choice([0, 1, 2, 6], (n_rows, 1), p=[0.03, 0.37, 0.4, 0.2]))
    return sp.csr_matrix(X.astype(float)), y


def streamed(model, X, y, first, step):
    for start, end in zip(
        [0, *range(first, len(y), step)], [*range(first, len(y), step), None], strict=True
    ):
        model.partial_fit(X[start:end], y[start:end])
    return model


@pytest.mark.parametrize("rule", ["graded", "range", "relative"])
@pytest.mark.parametrize("counts", ["prototype", "labelset"])
@pytest.mark.parametrize("unknown", [0, 0.3])
def test_the_sweep_equals_sixteen_predictions(make_data, rule, counts, unknown):
    X, y = make_data(130, 40, 5, density=0.1 if counts == "labelset" else 1)
    y = np.where(np.random.default_rng(0).random(y.shape) < unknown, np.nan, y)
    model = MLFAM(0.9, activation_rule=rule, label_counts=counts).fit(X[:100], y[:100])
    held, thresholds = check_targets(y[100:]), np.linspace(0.02, 0.9, 16)
    rows = model.axes_.rows(X[100:])
    precisions, errors = sweep(model.artmap_, rows, held, model._readout(), thresholds)
    for lane in (0, 7, 15):
        scores = model.set_params(activation_threshold=thresholds[lane]).predict_proba(X[100:])
        assert_allclose(errors[:, lane], np.nansum((scores - y[100:]) ** 2, axis=1), atol=1e-4)
        expected = average_precision(y[100:], scores.round(9))
        assert precisions[:, lane].mean() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize("unknown", [0, 0.3])
def test_relevance_is_the_variance_explained(make_data, density, unknown):
    X, y = make_data(80, 40, density=density)
    rng = np.random.default_rng(0)
    weights, y = rng.integers(1, 4, 80), np.where(rng.random(y.shape) < unknown, np.nan, y)
    found = relevance(Axes.learn(X, "range").rows(X), 40, check_targets(y, 80, weights))
    X, y = np.repeat(X, weights, axis=0), np.repeat(y, weights, axis=0)
    covariances = X.T @ np.nan_to_num(y - np.nanmean(y, axis=0)) / len(X)
    assert_allclose(found, (covariances**2).sum(axis=1) / X.var(axis=0), rtol=1e-4)


def test_it_beats_the_papers_settings_with_fewer_boxes_than_rows(split, tuned):
    paper = MLFAM(0.7, random_state=0).fit(*split[:2])
    assert precision(tuned, split) > precision(paper, split) + 0.01
    assert f1_micro(split[3], tuned.predict(split[2])) > f1_micro(split[3], paper.predict(split[2]))
    assert tuned.n_prototypes_ < 800
    assert tuned.predict(split[2]).any(axis=1).all()


def test_clear_clusters_get_a_box_each():
    rng = np.random.default_rng(0)
    y = np.eye(3, dtype=int)[rng.integers(3, size=300)]
    assert MLFAM(random_state=0).fit(10 * y + rng.random((300, 3)), y).n_prototypes_ == 3


def test_weights_find_the_features_that_matter():
    X = np.random.default_rng(0).normal(size=(700, 60))
    model = MLFAM(random_state=0).fit(X[:500], X[:500, :2] > 0)
    assert set(np.argsort(model.feature_weights_)[-2:]) == {0, 1}
    assert (model.predict(X[500:]) == (X[500:, :2] > 0)).mean() > 0.93


def test_one_label_is_tuned_too():
    X = np.random.default_rng(0).random((900, 2))
    y = (np.sin(9 * X[:, :1]) * np.sin(9 * X[:, 1:]) > 0).astype(int)
    assert MLFAM(random_state=0).fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.88


@pytest.mark.parametrize("scaled", [False, True], ids=["counts", "unit rows"])
def test_text_is_read_in_shares_and_rules_lead_with_its_words(scaled):
    X, y = texts()
    if scaled:
        X = sp.diags(1 / np.sqrt(X.multiply(X).sum(axis=1).A1.clip(1))) @ X
    model = MLFAM(random_state=0, scaling=None if not scaled else "shares").fit(X[:300], y[:300])
    assert model.choices_["scaling"] == ("shares" if scaled else "tfidf")
    assert average_precision(y[300:], model.predict_proba(X[300:])) > 0.93
    rules = model.rules()
    assert rules["rule"].str.contains("as shares of the row's").all()
    assert all(high > 0 for box in rules["intervals"] for _, high in box.values())
    assert rules["rule"].str.contains("no known word").any()
    for labels, box in rules[["labels", "intervals"]].head(4).to_numpy():
        assert f"y{int(next(iter(box))[1:]) // 5}" in labels

    row = 300 + int(X[300:].getnnz(axis=1).argmax())
    why, words = model.explain(X[row]), {f"x{word}" for word in X[row].indices}
    assert set(why.shared["feature"]) <= words
    assert why.outside["feature"].iloc[0] in words
    assert f"both have {why.shared['feature'].iloc[0]}" in str(why).splitlines()[1]


def test_the_papers_rules_on_text_lead_with_words_too():
    rules = MLFAM(0.7, random_state=0).fit(*texts()).rules()
    assert all(next(iter(box.values()))[1] > 0 for box in rules["intervals"].head(4))


@pytest.mark.parametrize("scaling", ["robust", "ranks"])
def test_rules_are_in_the_users_units(scaling):
    rng = np.random.default_rng(0)
    X = np.c_[
        rng.lognormal(5, 0.5, 200).round(1),
        1.7e9 + rng.integers(0, 999, 200),
        rng.random(200) < 0.1,
    ]
    model = MLFAM(0.9, scaling=scaling, weight_power=0.5, random_state=0).fit(X, X[:, :1] > 150)
    for column, name in enumerate(["x0", "x1", "x2"]):
        ends = [box[name] for box in model.rules(None)["intervals"]]
        assert np.isin(ends, X[:, column]).all()
    assert_allclose(model.feature_bounds_, [X.min(axis=0), X.max(axis=0)], rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize(
    "given",
    [
        {"scaling": "range"},
        {"weight_power": 0.25},
        {"activation_threshold": 0.031},
        {"activation_rule": "range", "label_counts": "labelset"},
        {"choice": 0.01},
    ],
    ids=str,
)
def test_what_the_user_sets_is_not_searched(make_data, given):
    model = MLFAM(random_state=0, **given).fit(*make_data(120))
    assert given.items() <= model.choices_.items()


def test_the_cut_follows_the_parameters(make_data):
    X, y = make_data(120)
    assert MLFAM().fit(X, y).cut_ is not None
    assert MLFAM(0.7).fit(X, y).cut_ is None
    assert MLFAM(0.7, threshold="auto").fit(X, y).cut_ is not None
    labels, scores = MLFAM(label_threshold=0.9).fit(X, y).predict_with_proba(X + 0.3)
    assert_array_equal(labels, scores > 0.9 * scores.max(axis=1, keepdims=True))


def test_its_choices_make_the_same_model(make_data):
    X, y = make_data(150)
    model = MLFAM(shuffle=False, random_state=0).fit(X, y)
    twin = MLFAM(shuffle=False, **model.choices_).fit(X, y)
    assert_array_equal(twin.predict_proba(X + 0.1), model.predict_proba(X + 0.1))


def test_repeated_rows_change_nothing(split, tuned):
    X, y, held, _ = split
    thrice = MLFAM(random_state=0).fit(np.tile(X, (3, 1)), np.tile(y, (3, 1)))
    assert thrice.choices_ == pytest.approx(tuned.choices_)
    assert thrice.rules(1)["support"].sum() == 3000
    assert_allclose(thrice.predict_proba(held), tuned.predict_proba(held), atol=1e-4)


def test_an_ensemble_gets_scores_for_its_own_splits(make_data):
    X, y = (np.repeat(part, 2, axis=0) for part in make_data(100))
    splits = [(np.arange(50, 200), np.arange(50)), (np.arange(150), np.arange(199, 149, -1))]
    held_out = MLFAM(random_state=0)._fit_on_splits(X, check_targets(y), splits)
    assert_array_equal(held_out.rows, np.concatenate([held for _, held in splits]))
    assert average_precision(y[held_out.rows], held_out.outputs) > 0.85


@pytest.mark.parametrize("cls", [MLFAM, FAM])
@pytest.mark.parametrize("sentinel", [-999, 1e30])
def test_a_sentinel_row_costs_little(split, cls, sentinel):
    X, y = split[0].copy(), split[1]
    clean = precision(cls(random_state=0).fit(X, y), split)
    X[5] = sentinel
    assert precision(cls(random_state=0).fit(X, y), split) > clean - 0.02


@pytest.mark.parametrize("cls", [MLFAM, FAM])
@pytest.mark.parametrize(("first", "where"), [(1, 0), (300, 5), (300, 500)])
def test_a_typing_error_in_a_stream_hides_no_feature(cls, first, where):
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y, X[where, 0] = X > 0, 9999
    model = streamed(cls(random_state=0), X[:700], y[:700], first, 25)
    assert (model.predict(X[700:]) == y[700:]).mean() > 0.94


def test_a_stream_is_tuned_on_its_first_chunk(split, tuned):
    X, y = split[:2]
    model = MLFAM(random_state=0).partial_fit(X[:300], y[:300])
    choices = dict(model.choices_)
    assert streamed(model, X[300:], y[300:], 100, 100).choices_ == choices
    assert precision(model, split) > precision(tuned, split) - 0.02


@pytest.mark.parametrize("start", ["one row", "one label set"])
def test_a_poor_first_chunk_is_tuned_again(split, tuned, start):
    X, y = split[:2]
    first = 1
    if start == "one label set":
        first, same = 150, np.flatnonzero((y == y[2]).all(axis=1))
        X, y = np.vstack([X[:first] / 9, X]), np.vstack([y[np.resize(same, first)], y])
    model = streamed(MLFAM(random_state=0), X, y, first, 37)
    assert precision(model, split) > precision(tuned, split) - 0.025
    assert model.rules(1)["support"].sum() == len(y)
    assert not model.early_chunks_


@pytest.mark.parametrize("scaling", ["robust", "ranks", "tfidf"])
def test_a_stream_learns_features_that_its_first_chunk_lacked(scaling):
    X, y = texts(900)
    order = np.argsort(y[:700, 3], kind="stable")
    model = streamed(MLFAM(scaling=scaling, random_state=0), X[order], y[order], 300, 100)
    assert model.predict_proba(X[700:])[y[700:, 3] == 1, 3].mean() > 2 * y[:, 3].mean() * 0.7


@pytest.mark.parametrize("scaling", ["robust", "ranks"])
def test_boxes_stay_put_while_a_stream_drifts(make_data, scaling):
    X, y = make_data(150, 3, 2)
    model = MLFAM(scaling=scaling, random_state=0).partial_fit(X, np.c_[y, np.zeros(150)])
    before = model.rules(None)["intervals"]
    model.partial_fit(X + 30, np.c_[y, np.ones(150)])
    after = model.rules(None)["intervals"]
    for number, box in before.items():
        assert_allclose([after[number][name] for name in box], list(box.values()), atol=1e-3)
    assert (model.predict_proba(X + 30)[:, 2] > 0.8).all()
    assert (model.predict_proba(X)[:, 2] < 0.2).all()


@pytest.mark.parametrize("learnable", [True, False])
def test_a_search_on_a_sample_gives_up_quality_only_where_it_has_some(monkeypatch, learnable):
    monkeypatch.setattr(_search, "most_search_rows", lambda X: 300)
    allowed, rule = [], _search.Search._allowed_loss
    monkeypatch.setattr(
        _search.Search, "_allowed_loss", lambda *a: allowed.append(rule(*a)) or allowed[-1]
    )
    X = np.random.default_rng(0).normal(size=(900, 6))
    model = MLFAM(random_state=0).fit(X[:, :3], X[:, :3] > 0 if learnable else X[:, 3:] > 0)
    assert model.rules(1)["support"].sum() == 900
    assert allowed[0] == 0.02 if learnable else allowed[0] < 0.005
