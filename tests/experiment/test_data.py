"""What `compare` does with names, unknown labels, weights, copies and very many labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from skml_ext import BR, compare, load_results
from skml_ext.base import Capabilities, MultiLabelClassifier
from skml_ext.experiment.reporting.wording import cautions
from skml_ext.experiment.running import plan
from skml_ext.experiment.running.stratify import StratifiedFolds
from skml_ext.metrics import METRICS
from skml_ext.preprocessing import TableEncoder


class Spy(MultiLabelClassifier):
    """Takes everything that numbers can be, and keeps what it was given."""

    _capabilities = Capabilities(
        missing_features=True, unknown_labels=True, sample_weight=True, sparse_labels=True
    )
    seen = []

    def _fit(self, X, targets):
        self.seen.append((X, targets))
        self.coef_ = (targets.sparse.T @ np.nan_to_num(sp.csr_matrix(X).toarray())).T

    def _margins(self, X):
        return np.tanh(np.nan_to_num(sp.csr_matrix(X).toarray()) @ self.coef_ / 1e4)


@pytest.mark.parametrize(("n_labels", "n_folds"), [(2, 3), (9, 10), (60, 4)])
def test_folds_are_those_of_the_iterative_stratification_package(n_labels, n_folds):
    y = (np.random.default_rng(0).random((150, n_labels)) < 1 / n_labels).astype(int)
    ours = StratifiedFolds(n_folds, 7).split(y, sp.csr_matrix(y))
    theirs = MultilabelStratifiedKFold(n_folds, shuffle=True, random_state=7).split(y, y)
    assert [test.tolist() for _, test in ours] == [test.tolist() for _, test in theirs]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_test_columns_match_by_name(data, figures, frame):
    def named(table, rows, prefix, order=1):
        return frame({f"{prefix}{j}": table[rows, j] for j in range(table.shape[1])[::order]})

    def run(test):
        return figures(compare([RidgeClassifier()], *train, test=test))

    (X, y), rest = data, slice(80, None)
    train = named(X, slice(80), "x"), named(y, slice(80), "y")
    in_order = named(X, rest, "x"), named(y, rest, "y")
    assert run((named(X, rest, "x", -1), named(y, rest, "y", -1))) == run(in_order)
    with pytest.raises(ValueError, match="features: only the training rows have 'x0'"):
        run((named(X, rest, "z"), in_order[1]))
    with pytest.raises(ValueError, match="labels: only the training rows have 'y0'"):
        run((in_order[0], named(y, rest, "z")))


def test_only_known_cells_count(data, figures, tmp_path):
    X, y = data
    hidden = np.random.default_rng(0).random(y.shape) < 0.3
    results = compare([Spy()], X, np.ma.masked_array(y, hidden), cv=3, out=tmp_path)
    for other in (np.ma.masked_array(y ^ hidden, hidden), np.where(hidden, np.nan, y)):
        again = compare([Spy()], X, other, cv=3)
        assert figures(again) == figures(results)
        assert again.tests().equals(results.tests())
    assert figures(load_results(tmp_path)) == figures(results)
    run = results.outcomes()["Spy"][0]
    errors = (run.predicted != y[run.rows])[~hidden[run.rows]]
    assert run.metrics["hamming_loss"] == pytest.approx(errors.mean())
    assert "of the label cells are unknown" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.warns(FitFailedWarning, match="ridge cannot learn from unknown labels"):
        compare({"ridge": RidgeClassifier()}, X, other, cv=2)


def test_weights_count_in_fitting_and_in_the_metrics(data):
    X, y = data
    weights = np.arange(120) % 3
    methods = {"ridge": RidgeClassifier(), "kNN": KNeighborsClassifier()}
    results = compare(methods, X, y, sample_weight=weights, cv=[(range(80), range(80, 120))])
    predicted = RidgeClassifier().fit(X[:80], y[:80], weights[:80]).predict(X[80:])
    wanted = np.average((predicted != y[80:]).mean(axis=1), weights=weights[80:])
    assert results.summary().at["ridge", "hamming_loss"] == pytest.approx(wanted)
    assert results.outcomes()["kNN"][0].n_train == np.count_nonzero(weights[:80])
    assert "except that kNN cannot be fitted with them" in " ".join(cautions(results, "data"))


def test_a_model_that_takes_nan_gets_it(data):
    X = np.where(np.eye(120, 12), np.nan, data[0])
    results = compare([Spy(), RidgeClassifier()], X, data[1], cv=[(range(80), range(80, 120))])
    assert np.isnan(Spy.seen[-1][0]).sum() == 12
    assert "training rows, for RidgeClassifier." in cautions(results, "data")[0]


@pytest.mark.parametrize("wrap", [OneVsRestClassifier, MultiOutputClassifier])
def test_scikit_learns_wrappers_pass_nan_on(data, wrap):
    inner = wrap(HistGradientBoostingClassifier(max_iter=1))
    methods = [inner, GridSearchCV(Spy(), {}, cv=2, scoring="f1_micro")]
    results = compare(methods, np.where(np.eye(120, 12), np.nan, data[0]), data[1], cv=2)
    assert results.failures.empty
    assert not any(method.imputed for method in results.record.methods)
    assert results.summary().log_loss.notna().tolist() == [True, False, True]


@pytest.mark.parametrize(("container", "imputed"), [(np.array, False), (sp.csr_matrix, True)])
def test_scikit_learns_trees_get_nan_where_they_take_it(data, container, imputed):
    X = container(np.where(np.eye(120, 12), np.nan, data[0]))
    results = compare([ExtraTreesClassifier(2)], X, data[1], cv=2)
    assert results.failures.empty
    assert results.record.methods[0].imputed == imputed


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix, pd.DataFrame])
def test_the_share_of_copied_test_rows_is_told(data, container):
    X, y = data
    test = container(X[70:110].astype(int)), y[70:110]
    results = compare([RidgeClassifier()], container(X[:80]), y[:80], test=test)
    assert "25.0% of the test rows have a copy" in results.to_html()


def test_log_loss_is_for_probabilities_alone(data):
    methods = {
        "logistic": OneVsRestClassifier(LogisticRegression()),
        "ridge": RidgeClassifier(),
        "ranks": Spy(),
    }
    results = compare(methods, data, cv=2, metric="log_loss")
    assert results.summary().log_loss.notna().tolist() == [True, False, False, True]
    assert results.tests().method.tolist() == ["logistic"]
    assert "ridge and ranks gave no probabilities" in cautions(results, "data")[-1]
    run = results.outcomes()["logistic"][0]
    wanted = log_loss(run.truth.ravel(), run.scores.clip(1e-4, 1 - 1e-4).ravel())
    assert run.metrics["log_loss"] == pytest.approx(wanted)


def test_a_metric_at_any_k(data):
    results = compare([ExtraTreesClassifier(2)], data, cv=2, metric="recall_at_4")
    assert results.summary().recall_at_4.nunique() == 1
    assert "recall at 4" in results.verdict()


def test_many_labels_stay_sparse_and_keep_exact_figures(monkeypatch, tmp_path, figures):
    X = np.random.default_rng(0).normal(size=(90, 5))
    y = sp.csr_matrix(X @ np.random.default_rng(1).normal(size=(5, 250)) > 3.5)
    whole = compare([Spy()], X, y, cv=2)
    assert sp.issparse(Spy.seen[-1][1].positives)
    monkeypatch.setattr(plan, "MOST_SCORES", 0)
    compare([Spy()], X, y, cv=2, out=tmp_path)
    abridged = load_results(tmp_path)
    assert figures(abridged) == figures(whole)
    pd.testing.assert_frame_equal(abridged.per_label(), whole.per_label())
    run = abridged.outcomes()["Spy"][0]
    assert run.scores.nnz == 100 * len(run.rows)
    assert run.measure(METRICS["ndcg_at_5"]) == pytest.approx(run.metrics["ndcg_at_5"])
    assert abridged.tests().p_value[0] == pytest.approx(whole.tests().p_value[0], abs=0.01)


def test_a_hierarchy_binds_every_method_and_the_truth(data):
    X, y = data[0], pd.DataFrame(data[1], columns=list("abcd"))
    methods = [BR(LogisticRegression()), KNeighborsClassifier()]
    results = compare(methods, X[:80], y[:80], test=(X[80:], y[80:]), parents={"a": ["d"]})
    for (run,) in results.outcomes().values():
        for cells in (run.truth, run.predicted, run.scores):
            assert (cells[:, 0] <= cells[:, 3]).all()
    assert (y.a > y.d)[80:].any()


@pytest.fixture(scope="module")
def tickets(data):
    """A raw table. Its text tells the labels, and its last rows alone have one colour and word."""
    y = data[1]
    texts = [" ".join(f"we saw word{j} in the" for j in np.flatnonzero(row)) + " end" for row in y]
    X = pd.DataFrame({"text": texts, "colour": ["red", "blue"] * 60, "size": data[0][:, 0]})
    X.loc[100:, "colour"], X.loc[3, "size"] = "mauve", np.nan
    return X, y


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, lambda X: X.text.tolist()])
def test_raw_tables_and_texts_are_encoded_for_the_methods_that_need_it(tickets, form):
    own = make_pipeline(TableEncoder(), RidgeClassifier())
    methods = {"ridge": RidgeClassifier(), "bayes": BR(GaussianNB()), "own": own}
    results = compare(methods, form(tickets[0]), tickets[1], cv=2)
    assert [method.encoded for method in results.record.methods] == [True, True, False, False]
    assert (results.summary().f1_micro[:3] > 0.85).all()
    assert results.summary().at["ridge", "auc_micro"] == results.summary().at["own", "auc_micro"]


def test_test_rows_do_not_shape_the_training_columns(tickets):
    X, y = tickets
    odd = X[100:].assign(text="unheard of", size=["1"] * 19 + ["large"])
    compare([Spy()], X[:100], y[:100], test=(odd, y[100:]))
    alone = TableEncoder(keep_missing=True).fit_transform(X[:100])
    np.testing.assert_array_equal(*(sp.csr_matrix(X).toarray() for X in (Spy.seen[-1][0], alone)))


def test_lists_of_tags_are_labels(data, figures):
    X, y = data[0], data[1] * (np.arange(120)[:, None] >= [0, 0, 0, 80])
    tags = [[f"y{j}" for j in np.flatnonzero(row)] for row in y]
    by_tags, by_columns = (
        compare([Spy()], X[:80], labels[:80], test=(X[80:], labels[80:])) for labels in (tags, y)
    )
    assert figures(by_tags) == figures(by_columns)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_row_numbers_in_a_frame_are_not_a_feature(frame):
    X = frame({"id": range(20), "size": np.linspace(0, 1, 20)})
    Spy.seen.clear()
    y = np.eye(2)[[0, 1] * 10]
    results = compare({"spy": Spy()}, X, y, cv=2)
    assert {seen.shape[1] for seen, _ in Spy.seen} == {1}
    assert results.record.remarks == ["The encoder left out the identifiers of data: 'id'."]
    with pytest.raises(ValueError, match="only identifiers: 'id'"):
        compare({"spy": Spy()}, X[["id"]], y, cv=2)


def test_a_verdict_claims_no_lead_over_a_method_that_failed():
    X = np.random.default_rng(0).normal(size=(200, 3))
    methods = {"ridge": RidgeClassifier(), "broken": KNeighborsClassifier(-1)}
    with pytest.warns(FitFailedWarning):
        verdict = compare(methods, X, X > 0, cv=5).verdict()
    assert "clearly ahead of every other method that has a score." in verdict
